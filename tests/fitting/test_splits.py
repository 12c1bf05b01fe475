from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikesight import InputError, Recording
from spikesight.dataset import Dataset, prepare
from spikesight.population import choose_units, windowed
from spikesight.recording import Validity
from spikesight.settings import FitSettings, PopulationSettings


def numbered(n_frames, n_repeats=4):
    """Unit 0 counts the frame number, and unit 1 the square of the repeat's."""
    frame, repeat = np.meshgrid(np.arange(n_frames), np.arange(n_repeats))
    counts = np.stack([frame, repeat**2], axis=2)
    return Recording(counts, pd.DataFrame({"area": ["a", "b"]}), np.zeros((n_frames, 8, 8), "u1"))


def dataset(recording, **terms):
    settings = FitSettings().with_terms(terms)
    return prepare(recording, settings.population, settings.split, settings.seed)


def test_the_papers_split_is_3200_and_400():
    (fold,) = dataset(numbered(3600), split="frames").design.split.folds
    assert (len(fold.train), len(fold.test)) == (3200, 400)
    assert sorted([*fold.train, *fold.test]) == list(range(3600))


@given(
    st.integers(400, 900),
    st.integers(2, 6),
    st.integers(0, 15),
    st.integers(-8, 8),
    st.integers(0, 9),
)
def test_clips_test_every_frame_once_and_share_no_spike_with_training(n, folds, gap, start, span):
    data = dataset(numbered(n), split="clips", folds=folds, gap=gap, window=(start, start + span))
    lags, split = data.design.population.lags, data.design.split
    has_spikes = [t for t in range(n) if any(0 <= t + lag < n for lag in lags)]
    assert split.test_frames.tolist() == has_spikes
    for fold in split.folds:
        assert np.abs(fold.train[:, None] - fold.test).min() > gap
        training = data.training_set(fold)
        seen = set(training.responses[:, :, 0].ravel().tolist())
        tested = set(windowed(data.test_counts, fold.test, lags)[:, :, 0].ravel().tolist())
        assert not seen & (tested | set(fold.test.tolist()))
        for fit, check in training.validation.folds:
            assert np.abs(fold.train[fit][:, None] - fold.train[check]).min() > gap


def test_held_out_repeats_stay_out_of_training_and_validation():
    data = dataset(numbered(40, n_repeats=6), split="repeats")
    means = {part: counts[0, 1] for part, counts in data.counts.items()}
    expected = {"train": (0 + 4 + 16) / 3, "test": (1 + 9 + 25) / 3, "fit": 16 / 2, "check": 4}
    assert means == pytest.approx(expected)


def test_a_window_reads_later_frames_and_nothing_past_the_end():
    responses = windowed(np.arange(5.0)[:, None], np.array([0, 3]), range(-1, 3))
    np.testing.assert_array_equal(responses[:, :, 0], [[np.nan, 0, 1, 2], [2, 3, 4, np.nan]])


def test_frames_that_were_never_recorded_are_neither_trained_on_nor_tested():
    shown = np.ones((4, 200), bool)
    shown[:, 50:60] = False
    data = dataset(replace(numbered(200), validity=Validity.shared(shown, 2)), split="clips", gap=0)
    used = np.concatenate([part for fold in data.design.split.folds for part in fold])
    assert set(used.tolist()) == set(range(200)) - set(range(50, 60))


def test_the_default_gap_is_half_a_second():
    assert dataset(replace(numbered(2000), frame_rate=120.0)).design.split.gap == 60
    assert dataset(replace(numbered(200), still_images=True)).design.split.gap == 0


def test_scattered_test_frames_are_not_mistaken_for_clips():
    scattered = np.random.default_rng(0).choice(900, 100, replace=False)
    with pytest.raises(InputError, match=r"too little to train on.*`frames`"):
        dataset(numbered(900), test_frames=scattered)


@given(st.integers(1, 30), st.integers(0, 5), st.booleans())
def test_draws_are_nested_and_never_repeat_a_cell(cells, draw, resample):
    units = pd.DataFrame({"area": ["a", "b"] * 40, "session": np.arange(80) // 20})
    few, more = (
        choose_units(
            units, PopulationSettings(area="A", cells=n, draw=draw, resample_animals=resample), 0
        )
        for n in (cells, cells + 10)
    )
    assert len(set(few)) == cells
    assert set(few) < set(more) <= set(range(0, 80, 2))


def test_resampling_animals_varies_their_shares():
    units = pd.DataFrame({"area": "a", "session": np.arange(400) // 100})

    def spread(resample):
        settings = [
            PopulationSettings(cells=60, draw=n, resample_animals=resample) for n in range(40)
        ]
        return np.std([(choose_units(units, one, 0) < 100).sum() for one in settings])

    assert spread(True) > 2 * spread(False)


def test_a_dataset_reopens_whole(tmp_path):
    data = dataset(numbered(300), split="clips+repeats", window="0:2", area="a")
    data.save(tmp_path / "dataset.npz")
    again = Dataset.load(tmp_path / "dataset.npz")
    np.testing.assert_equal(again.counts, data.counts)
    np.testing.assert_equal(again.design.stored(), data.design.stored())
