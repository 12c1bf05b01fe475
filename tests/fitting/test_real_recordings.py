"""Against recordings that cannot be shipped, and the published network's scores on them."""

import numpy as np
import pytest
from allen.bucket import serve

import spikesight
from spikesight.data.anatomy import REGIONS
from spikesight.data.dataset import prepare
from spikesight.data.settings import PopulationSettings, SplitSettings
from spikesight.evaluation.information import information_p_value
from spikesight.evaluation.metrics import frame_scores
from spikesight.readers.v4 import download_v4

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fit(reference_data):
    def fit(name, frames, **terms):
        movie = reference_data / "allen-movie-one/movie.mp4"
        test_frames = reference_data / f"yardstick/test_{frames}.txt"
        terms |= {"movie": movie, "crop": 256, "split": frames, "test_frames": test_frames}
        return spikesight.fit(reference_data / name, **terms).scores

    return fit


@pytest.mark.parametrize(
    ("name", "ssim", "psnr"),
    [
        ("yardstick/strong.npz", 0.836, 25.20 + 1.5),
        ("yardstick/weak.npz", 0.732, 20.65 + 1.5),
        ("allen-movie-one/visp_50_units_one_trial.npz", 0.514, 14.13),
    ],
)
def test_the_default_decoder_beats_the_published_network(fit, name, ssim, psnr):
    scores = fit(name, "frames")
    assert scores["ssim"] > ssim
    assert scores["psnr"] > psnr
    assert scores["references"]["mean_frame"]["psnr"] == pytest.approx(13.40, abs=0.01)


def test_unseen_footage_is_reconstructed(reference_data):
    movie, frames = reference_data / "allen-movie-one/movie.mp4", "yardstick/test_clips.txt"
    terms = {"movie": movie, "size": 608, "test_frames": reference_data / frames, "gap": 15}
    result = spikesight.fit(reference_data / "yardstick/strong.npz", **terms)
    centre = np.s_[:, 24:280, 176:432]
    scores = frame_scores(
        result.movie[result.frame][centre] / np.float32(255), result.image[centre]
    )
    assert scores["psnr"].mean() >= 17.7
    assert scores["ssim"].mean() >= 0.61


def test_weak_drive_is_detected(fit):
    assert fit("yardstick/weak.npz", "clips", gap=15, decoder="ridge")["p_value"] < 0.01


def test_no_spikes_beats_both_simpler_references(fit):
    for split in ("frames", "clips"):
        references = fit("yardstick/strong.npz", split, decoder="quick")["references"]
        best, *simpler = (reference["psnr"] for reference in references.values())
        assert best > max(simpler)


def test_cat_v1_is_significant_only_in_a_window_that_holds_the_response(reference_data):
    recording = spikesight.read_recording(reference_data / "cat-v1-bars/recording.npz")
    found = {}
    for window in ((-3, -1), (0, 0), (0, 5)):
        dataset = prepare(recording, PopulationSettings(window=window), SplitSettings(), 0)
        found[window] = information_p_value(dataset, 0) < 0.05
    assert found == {(-3, -1): False, (0, 0): False, (0, 5): True}


def test_single_trials_of_v4_lie_between_no_spikes_and_their_mean(reference_data, tmp_path):
    with serve(reference_data / "macaque-v4") as server:
        path = download_v4(tmp_path, 210325, server.url)
    single, mean = (spikesight.fit(path, max_folds=1, test_trials=n).scores for n in (1, None))
    assert 0 < single["intervals"]["gain_db"][0] < single["gain_db"] < mean["gain_db"] - 0.2


def test_every_cortical_area_beats_every_hippocampal_one(reference_data):
    folder = reference_data / "allen-movie-one"
    recording = spikesight.read_recording(
        folder / "session_791319847_1s_bins.npz", movie=folder / "movie_1s_means.npy", size=128
    )
    cortex, hippocampus = (
        [spikesight.fit(recording, area=area, split="repeats").scores for area in REGIONS[region]]
        for region in ("Visual cortex", "Hippocampus")
    )
    for name in ("ssim", "psnr"):
        assert min(scores[name] for scores in cortex) > max(scores[name] for scores in hippocampus)
