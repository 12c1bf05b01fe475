"""A seeded part of benchmarks/nulls.py: cells with no signal must not score."""

import numpy as np
import pandas as pd
import pytest
from nulls import DECODERS, noise_run, slow_run, window_run

import spikesight
from spikesight.data.dataset import prepare, stimulus_of
from spikesight.data.settings import PopulationSettings
from spikesight.decoders.settings import FitSettings
from spikesight.evaluation.no_spikes import NoSpikes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("decoder", DECODERS[:3])
def test_noise_and_shuffles_do_not_beat_a_constant_picture(decoder):
    assert max(row["dB"] for row in noise_run(0, [decoder], windows=["0:5"])) <= 0.3


@pytest.mark.parametrize("decoder", DECODERS[3:])
def test_nor_do_they_with_a_slow_decoder_and_a_long_window(decoder):
    assert max(row["dB"] for row in noise_run(0, [decoder], ["frames"], ["0:5"])) <= 0.3


def test_blind_cells_that_fluctuate_alike_in_every_repeat_gain_nothing(seeing):
    rows = pd.DataFrame(slow_run(0, "", seeing.movie, ["template", "kernel-ridge"]))
    assert rows["gain_db"].mean() <= 0.2
    assert not rows["above"].any()


def test_the_p_value_is_of_the_window_that_was_asked_for():
    rows = pd.DataFrame([row for seed in range(40) for row in window_run(seed, ["clips"])])
    found = rows.groupby(rows["window"] == "0:5")["found"].mean()
    assert found[True] == 100
    assert found[False] <= 10


def no_spikes(movie, **split):
    recording = spikesight.read_recording(np.ones((2, len(movie), 1)), movie=movie)
    data = prepare(recording, PopulationSettings(), FitSettings.of(split).split, 0)
    fold = data.design.split.folds[0]
    return fold, NoSpikes.fit(stimulus_of(recording), data.design.split, fold).draw(fold.test)


def test_no_spikes_interpolates_a_steady_change():
    ramp = np.arange(250)[:, None, None] * np.random.default_rng(0).random((8, 8))
    fold, images = no_spikes(
        ramp.round().astype("u1"), split="frames", test_frames=range(5, 245, 9)
    )
    np.testing.assert_allclose(255 * images, ramp[fold.test], atol=1)


def test_no_spikes_keeps_a_fixed_background_and_drops_noise():
    rng = np.random.default_rng(0)
    background = rng.integers(60, 190, (8, 8))
    noise = rng.integers(-50, 51, (600, 8, 8))
    _, images = no_spikes((background + noise).astype("u1"))
    assert np.abs(255 * images - background).mean() < 2
    _, images = no_spikes((128 + noise).astype("u1"))
    assert np.abs(255 * images - 128).mean() < 0.5


def test_no_spikes_is_constant_where_time_is_what_is_decoded(small):
    _, images = no_spikes(small.movie, split="repeats")
    np.testing.assert_allclose(
        images, np.broadcast_to(small.movie.mean(0) / 255, images.shape), 1e-5
    )


def test_the_gain_is_psnr_above_no_spikes_and_leads_the_printed_result(small):
    result = spikesight.fit(small, decoder="ridge")
    scores = result.scores
    gain = scores["psnr"] - scores["references"]["no_spikes"]["psnr"]
    low, high = scores["intervals"]["gain_db"]
    assert low < scores["gain_db"] == pytest.approx(gain) and gain < high
    assert f"{gain:+.2f} dB" in repr(result).splitlines()[1]
    assert "tests the spikes, not the decoder" in repr(result)
