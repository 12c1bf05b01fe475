"""Training on every training trial, and testing on one or a few at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikesight
from spikesight.data.trials import Trials
from spikesight.data.validity import Validity


@given(st.integers(0, 1000), st.integers(1, 4))
def test_sets_are_whole_disjoint_and_of_the_same_cells(seed, size):
    mask = np.random.default_rng(seed).random((7, 12, 3)) < 0.7
    sets = list(Trials((np.zeros((7, 12, 3)),), mask, np.arange(3)).in_sets(size))
    assert (sum(own.mask for own in sets) <= mask).all()
    np.testing.assert_array_equal(sets[0].available, size * (mask.sum(axis=0) >= size))
    for own in sets:
        tested = own.available.any(axis=1)
        np.testing.assert_array_equal(own.available[tested], sets[0].available[tested])


@pytest.mark.parametrize(("split", "trials"), [("clips", [0, 1, 2, 3]), ("clips+repeats", [1, 3])])
def test_each_trial_is_scored_as_it_would_be_alone(small, split, trials, tmp_path):
    terms = {"decoder": "ridge", "folds": 2, "window": "0:3", "split": split}
    result = spikesight.fit(small, test_trials=1, out=tmp_path, **terms)
    for number, trial in enumerate(trials):
        images = np.zeros(small.movie.shape)
        for fold, frames in enumerate(result.checkpoint.design.split.folds):
            counts = small.counts[trial].astype(np.float32)
            images[frames.test] = result.checkpoint.reconstruct(fold, counts, frames.test)
        error = ((images.clip(0, 1) - small.movie / 255) ** 2).mean(axis=(1, 2))
        np.testing.assert_allclose(result.per_trial.loc[number, "mse"], error, rtol=1e-4)
    saved = pd.read_csv(tmp_path / "per_trial.csv")
    assert len(saved) == len(trials) * 270
    assert saved["gain_db"].mean() == pytest.approx(result.scores["gain_db"], abs=1e-3)


def test_held_out_trials_change_no_decoder(small):
    counts = small.counts.copy()
    counts[1::2] = 0
    a, b = (
        spikesight.fit(r, split="repeats", test_trials=1).checkpoint.decoders[0].state()
        for r in (small, replace(small, counts=counts))
    )
    for name in a:
        np.testing.assert_array_equal(a[name], b[name])


def test_frames_with_too_few_trials_are_not_tested(small):
    mask = np.ones((4, 270), bool)
    mask[1:, :50] = False
    uneven = replace(small, validity=Validity.shared(mask, 80))
    result = spikesight.fit(uneven, decoder="ridge", window="0:0", test_trials=2, folds=2)
    assert result.frame.tolist() == list(range(50, 270))
    assert result.per_trial.groupby("trial").size().tolist() == [220, 220]


@pytest.mark.parametrize("terms", [{"decoder": "ridge"}, {}, {"window": "0:4"}])
def test_single_trials_score_between_no_spikes_and_their_mean(seeing, terms):
    gains = [
        spikesight.fit(seeing, max_folds=1, test_trials=n, **terms).scores["gain_db"]
        for n in (1, None)
    ]
    assert 0.3 < gains[0] < gains[1]


def test_a_shuffled_control_stays_shuffled(small):
    scores = spikesight.fit(small, split="repeats", shuffle=True, test_trials=1).scores
    assert scores["scaled_score"] < 0.02


def test_another_condition_is_decoded_trial_by_trial_too(small):
    fitted = spikesight.fit(small, decoder="ridge", folds=2, test_trials=1)
    again = spikesight.decode(fitted, small)
    assert again.scores["psnr"] == pytest.approx(fitted.scores["psnr"])
    assert again.scores["difference"]["psnr"] == pytest.approx(0, abs=1e-6)
