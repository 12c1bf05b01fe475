"""Missing repeats, pooled sessions of different lengths, and choosing units."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikesight
from spikesight import InputError, read_recording
from spikesight.data.trials import Trials

FITS = [
    {"split": "repeats"},
    {"split": "repeats", "trials": 1, "cells": 20},
    {"split": "clips+repeats", "decoder": "ridge", "max_folds": 1},
]


def fitted(source, movie, **terms):
    return spikesight.fit(read_recording(source, movie=movie), **terms)


@pytest.mark.parametrize("terms", FITS)
@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_missing_repeat_is_as_if_it_had_never_been_shown(seeing, lost, terms):
    counts, movie = seeing.counts[:, :300, :40], seeing.movie[:300]
    valid = np.ones((6, 300), bool)
    valid[lost] = False
    with_hole = fitted({"counts": counts, "valid": valid}, movie, **terms)
    without = fitted(np.delete(counts, lost, axis=0), movie, **terms)
    np.testing.assert_array_equal(with_hole.image, without.image)


@pytest.mark.parametrize("terms", FITS)
def test_a_score_does_not_depend_on_cells_that_are_not_fitted(seeing, terms):
    short = {"counts": seeing.counts[:2, :300, :40], "area": "LGN"}
    long = {"counts": seeing.counts[:, :300, 40:], "area": "V1"}
    alone, *pooled = (
        fitted(source, seeing.movie[:300], area="LGN", **terms).image
        for source in (short, [short, long], [long, short])
    )
    for image in pooled:
        np.testing.assert_array_equal(image, alone)


def test_a_few_frames_of_another_repeat_change_little(seeing):
    valid = np.ones((3, 720), bool)
    valid[2, 10:] = False
    two, more = (
        fitted(source, seeing.movie, split="repeats").scores["scaled_score"]
        for source in (seeing.counts[:2], {"counts": seeing.counts[:3], "valid": valid})
    )
    assert 0.5 < two == pytest.approx(more, abs=0.03)


def test_cells_with_few_repeats_still_count_beside_cells_with_many(seeing):
    seen = {"counts": seeing.counts[:2, :300, :40]}
    blind = {"counts": np.random.default_rng(0).poisson(0.5, (6, 300, 50))}
    scores = fitted([seen, blind], seeing.movie[:300], split="repeats").scores
    assert scores["scaled_score"] > 0.1


def test_one_trial_of_every_picture_is_drawn_from_those_that_it_has(small):
    shown = np.arange(4)[:, None] < np.random.default_rng(0).integers(1, 5, 270)
    source = {"counts": small.counts, "valid": shown, "still_images": True}
    result = fitted(source, small.movie, trials=1, decoder="ridge")
    assert len(result.frame) == 270
    matches = (small.counts == result.checkpoint.test_counts).all(axis=2)
    assert (matches & shown).any(axis=0).all()


@given(st.integers(0, 999), st.integers(1, 4))
def test_halves_and_draws_use_what_each_cell_and_frame_has(seed, n):
    rng = np.random.default_rng(seed)
    mask = (rng.random((7, 20, 3)) < 0.7) & (rng.random((7, 1, 3)) < 0.7)
    trials = Trials((np.zeros((7, 20, 3)),), mask, np.arange(3))
    first, second = trials.alternate()
    np.testing.assert_array_equal(first.mask.astype(int) + second.mask, mask)
    assert (np.minimum(first.available, second.available)[trials.available > 1] > 0).all()
    drawn = trials.draw(n, [seed])
    assert not (drawn.mask & ~mask).any()
    np.testing.assert_array_equal(drawn.available, np.minimum(trials.available, n))


def test_recordings_at_other_rates_are_not_pooled():
    def pooled(*rates):
        return read_recording([{"counts": np.ones((1, 9, 2)), "frame_rate": r} for r in rates])

    with pytest.raises(InputError, match="recording1 is at 30 Hz, recording2 is at 60 Hz"):
        pooled(30, 60)
    assert pooled(29.97, 30).frame_rate == pytest.approx(30, abs=0.03)


def test_units_are_selected_by_id_or_mask(small):
    recording = replace(small, units=small.units.set_axis(np.arange(80)[::-1]), example_spikes=None)
    is_ca1 = recording.units["area"] == "CA1"
    ids = recording.units.index[is_ca1]
    for units in (ids, ids.astype(str).tolist(), is_ca1, is_ca1.to_numpy(), is_ca1.sort_index()):
        chosen = recording.select(units)
        pd.testing.assert_frame_equal(chosen.units, recording.units[is_ca1])
        np.testing.assert_array_equal(chosen.counts, small.counts[:, :, 60:])
    np.testing.assert_allclose(recording.mean_counts(units=[0]), small.counts[:, :, 79:].mean(0))


@pytest.mark.parametrize(
    ("units", "message"),
    [([3, 80], "no unit with id 80"), ([True, False], "each of the 80"), ([], "No unit")],
)
def test_a_bad_selection_is_named(small, units, message):
    with pytest.raises(InputError, match=message):
        small.select(units)


@pytest.mark.parametrize("n_repeats", [1, 2, 257, 258])
@pytest.mark.parametrize("columns", [np.r_[3:90, 100:200], np.r_[0:200:3], np.r_[100:200, 0:100]])
def test_the_mean_of_any_units_over_any_number_of_repeats_is_numpys(n_repeats, columns):
    counts = np.random.default_rng(0).integers(256, size=(n_repeats, 12, 200), dtype=np.uint8)
    counts[:, 0] = 255
    mean = Trials.of(read_recording(counts, count_axes="repeats,frames,units"), columns).mean()
    np.testing.assert_allclose(mean, counts[:, :, columns].mean(axis=0), rtol=1e-6)
