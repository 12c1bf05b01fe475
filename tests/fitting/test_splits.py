from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from blind import wander
from hypothesis import given
from hypothesis import strategies as st

from spikesight import InputError, Recording
from spikesight.data.dataset import Dataset, prepare
from spikesight.data.population import choose_units, resampled_animals
from spikesight.data.schedule import Part, Schedule
from spikesight.data.settings import PopulationSettings
from spikesight.data.validity import Validity
from spikesight.decoders.settings import FitSettings


def numbered(n_frames, n_repeats=4):
    """Unit 0 counts the frame number, and unit 1 the square of the repeat's."""
    frame, repeat = np.meshgrid(np.arange(n_frames), np.arange(n_repeats))
    counts = np.stack([frame, repeat**2], axis=2)
    return Recording(counts, pd.DataFrame({"area": ["a", "b"]}), np.zeros((n_frames, 8, 8), "u1"))


def dataset(recording, **terms):
    settings = FitSettings.of({"window": "0:0"} | terms)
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
        tested = set(
            split.schedule.windowed(data.test_counts, fold.test, lags)[:, :, 0].ravel().tolist()
        )
        assert not seen & (tested | set(fold.test.tolist()))
        for fit, check in training.validation.folds:
            assert np.abs(fold.train[fit][:, None] - fold.train[check]).min() > gap


def test_held_out_repeats_stay_out_of_training_and_validation():
    data = dataset(numbered(40, n_repeats=6), split="repeats")
    means = {part: counts[0, 1] for part, counts in data.counts.items()}
    expected = {"train": (0 + 4 + 16) / 3, "test": (1 + 9 + 25) / 3, "fit": 16 / 2, "check": 4}
    assert means == pytest.approx(expected)


def test_a_window_reads_later_frames_and_nothing_past_the_end():
    responses = Schedule([Part("", 5)]).windowed(
        np.arange(5.0)[:, None], np.array([0, 3]), range(-1, 3)
    )
    np.testing.assert_array_equal(responses[:, :, 0], [[np.nan, 0, 1, 2], [2, 3, 4, np.nan]])


def test_frames_that_were_never_recorded_are_neither_trained_on_nor_tested():
    shown = np.ones((4, 200), bool)
    shown[:, 50:60] = False
    data = dataset(replace(numbered(200), validity=Validity.shared(shown, 2)), split="clips", gap=0)
    used = np.concatenate([part for fold in data.design.split.folds for part in fold])
    assert set(used.tolist()) == set(range(200)) - set(range(50, 60))


def fading(n_frames, memory):
    """A movie whose frames' correlation falls by e in `memory` frames."""
    frames = wander(np.random.default_rng(0), (n_frames, 8, 8), memory)
    return replace(numbered(n_frames), movie=(128 + 25 * frames).clip(0, 255).astype("u1"))


def test_the_default_gap_follows_how_long_the_movie_stays_alike():
    assert dataset(fading(6000, 40)).design.split.gap == pytest.approx(40, abs=5)
    assert dataset(replace(fading(2000, 1), frame_rate=120.0)).design.split.gap == 60
    assert dataset(replace(fading(200, 40), still_images=True)).design.split.gap == 0


def test_the_default_gap_leaves_a_short_slow_movie_something_to_train_on():
    for fold in dataset(fading(600, 500)).design.split.folds:
        assert len(fold.train) >= (600 - len(fold.test)) / 2


@given(st.integers(300, 900), st.integers(-8, 8), st.integers(0, 4), st.integers(0, 9))
def test_frames_share_no_spike_with_training_or_in_validation(n, start, span, seed):
    data = dataset(numbered(n), split="frames", window=(start, start + span), seed=seed)
    (fold,) = data.design.split.folds
    assert np.abs(fold.train[:, None] - fold.test).min() == span + 1
    for fit, check in data.training_set(fold).validation.folds:
        assert np.abs(fold.train[fit][:, None] - fold.train[check]).min() > span


def test_a_window_that_leaves_frames_too_little_is_refused():
    with pytest.raises(InputError, match=r"share spikes.*shorter window"):
        dataset(numbered(900), split="frames", window="0:23")


def test_footage_that_the_movie_shows_twice_is_not_trained_on_when_held_out():
    recording = fading(1500, 5)
    recording.movie[1000:1100] = recording.movie[100:200] ^ 1  # as if encoded again
    (fold,) = dataset(recording, test_frames=range(100, 200), gap=10).design.split.folds
    assert fold.train.tolist() == np.r_[:90, 210:990, 1110:1500].tolist()
    looped = replace(recording, movie=np.tile(recording.movie[:150], (10, 1, 1)))
    with pytest.raises(InputError, match="Give the movie once"):
        dataset(looped)


def test_flicker_is_not_taken_for_repeated_footage():
    bars = np.random.default_rng(0).integers(0, 2, (3000, 1, 2), "u1")
    flicker = replace(numbered(3000), movie=255 * bars.repeat(8, axis=1).repeat(4, axis=2))
    (fold,) = dataset(flicker, test_frames=range(600), gap=0).design.split.folds
    assert len(fold.train) == 2400


def test_one_fold_of_a_long_movie_has_five_clips():
    (fold,) = dataset(numbered(3600), max_folds=1).design.split.folds
    assert (len(fold.test), np.count_nonzero(np.diff(fold.test) > 1) + 1) == (720, 5)


def test_scattered_test_frames_are_not_mistaken_for_clips():
    scattered = np.random.default_rng(0).choice(900, 100, replace=False)
    with pytest.raises(InputError, match=r"too little to train on.*`frames`"):
        dataset(numbered(900), test_frames=scattered)


@given(st.integers(1, 30), st.integers(0, 5), st.booleans())
def test_draws_are_nested_and_never_repeat_a_cell(cells, draw, resample):
    units = pd.DataFrame({"area": ["a", "b"] * 160, "session": np.arange(320) // 80})
    few, more = (
        choose_units(
            units, PopulationSettings(area=("A",), cells=n, draw=draw, resample_animals=resample), 0
        )
        for n in (cells, cells + 10)
    )
    assert len(set(few)) == cells
    assert set(few) < set(more) <= set(range(0, 320, 2))


def test_resampling_animals_varies_their_shares():
    units = pd.DataFrame({"area": "a", "session": np.arange(400) // 100})

    def spread(resample):
        settings = [
            PopulationSettings(cells=60, draw=n, resample_animals=resample) for n in range(40)
        ]
        return np.std([(choose_units(units, one, 0) < 100).sum() for one in settings])

    assert spread(True) > 2 * spread(False)


def test_animals_are_resampled_only_where_the_draws_can_vary():
    units = pd.DataFrame({"area": "CA3", "session": np.arange(45) % 4})
    settings = PopulationSettings(cells=40, resample_animals=True)
    with pytest.raises(InputError, match=r"much the same animals.*at most 11"):
        choose_units(units, settings, 0)
    assert len(choose_units(units.assign(session="one"), settings, 0)) == 40
    assert resampled_animals(units.assign(session="one"), settings) == 0


def test_a_dataset_reopens_whole(tmp_path):
    data = dataset(numbered(300), split="clips+repeats", window="0:2", area="a")
    data.save(tmp_path / "dataset.npz")
    again = Dataset.load(tmp_path / "dataset.npz")
    np.testing.assert_equal(again.counts, data.counts)
    np.testing.assert_equal(again.design.stored(), data.design.stored())
