from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from spikesight.data.dataset import prepare
from spikesight.data.settings import PopulationSettings, SplitSettings
from spikesight.evaluation.information import information_p_value
from spikesight.evaluation.intervals import Blocks, Estimate, exact_correlation, holm, with_draws

pytestmark = pytest.mark.slow
SPLITS = ["frames", "clips", "repeats", "clips+repeats"]


def wander(rng, shape, carry):
    noise = rng.normal(size=(shape[0] + 500, *shape[1:]))
    return lfilter([(1 - carry**2) ** 0.5], [1, -carry], noise, axis=0)[500:]


def p_value(recording, split, known=None, **population):
    data = prepare(
        recording,
        PopulationSettings(window=(0, 0), **population),
        SplitSettings(kind=split),
        0,
        known,
    )
    return information_p_value(data, 0)


def test_intervals_cover_the_truth_where_treating_frames_as_independent_fails():
    series = wander(np.random.default_rng(0), (900, 300), 0.97).T
    intervals = np.array([Blocks(np.arange(900), 900, 60).estimate(v).interval() for v in series])
    assert 0.88 <= np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) <= 0.99
    assert np.mean(np.abs(series.mean(axis=1)) < 2 * stats.sem(series, axis=1)) < 0.4


def test_equal_blocks_give_students_interval_on_their_means():
    values = np.random.default_rng(1).normal(size=1440)
    means = values.reshape(8, 180).mean(axis=1)
    estimate = Blocks(np.arange(1440), 1440, 60).estimate(values)
    expected = stats.t.interval(0.95, 7, means.mean(), stats.sem(means))
    np.testing.assert_allclose(estimate.interval(), expected, atol=0.05 * np.ptp(expected))
    assert estimate.p_value() == pytest.approx(stats.ttest_1samp(means, 0).pvalue, abs=0.03)


@pytest.mark.parametrize("frames", [np.r_[100:150], np.r_[:90, 450:540]])
def test_one_clip_or_one_fold_has_an_interval_that_covers_the_truth(frames):
    series = wander(np.random.default_rng(0), (900, 300), np.exp(-1 / 60)).T
    blocks = Blocks(frames, 900, 60)
    intervals = np.array([blocks.estimate(values[frames]).interval() for values in series])
    assert 0.92 <= np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) < 1
    assert blocks.freedom > 1


def test_consecutive_still_images_are_independent():
    blocks = Blocks(np.arange(50), 900, 0)
    assert (blocks.widening, blocks.freedom) == pytest.approx((1, 4))


def test_draws_combine_as_in_welchs_test():
    a, b = [1.0, 2.5, 2.0, 4.0], [0.5, 0.6, 0.1]
    difference = Estimate(np.mean(a) - np.mean(b), ())
    cells = with_draws(with_draws(difference, a), b)
    assert cells.p_value() == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert with_draws(difference, a, animals=6).error == pytest.approx(np.std(a, ddof=1))


def test_draws_of_few_animals_have_few_degrees_of_freedom():
    assert with_draws(Estimate(0, ()), np.arange(10.0), animals=3).freedom == pytest.approx(2)


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.6, 0.03]), [0.09, 0.04, 0.6, 0.09])


@given(st.integers(0, 1000))
def test_exact_correlation_agrees_with_scipy(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 5))
    every = stats.permutation_test(
        (x,),
        lambda v: abs(np.corrcoef(v, y)[0, 1]),
        permutation_type="pairings",
        alternative="greater",
    )
    assert exact_correlation(x, y) == pytest.approx((stats.pearsonr(x, y)[0], every.pvalue))


@pytest.mark.parametrize("split", SPLITS)
def test_vision_is_detected_and_shuffled_spikes_are_not(seeing, split):
    assert p_value(seeing, split) < 0.01
    shuffled = [p_value(seeing, split, shuffle=True, draw=n) for n in range(9)]
    assert np.median(shuffled) > 0.15


@pytest.mark.parametrize("split", SPLITS)
def test_drift_and_shared_noise_are_not_taken_for_vision(small, split):
    known, found = {}, []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        gain = wander(rng, (4 * 270, 81), (0.9, 0.99, 0.999)[seed % 3]).reshape(4, 270, 81)
        gain += np.linspace(-1, 1, 270)[:, None] * rng.normal(size=81)
        counts = rng.poisson(0.5 * np.exp(0.4 * (gain[..., 1:] + gain[..., :1])))
        found.append(p_value(replace(small, counts=counts), split, known) < 0.05)
    assert np.mean(found) <= 0.11  # 5%, and the chance in 100 runs


def test_only_the_held_out_frames_spikes_can_make_it_significant(seeing):
    split, found = SplitSettings(test_frames=tuple(range(200, 450))), []
    for seed in range(10):
        counts = seeing.counts.copy()
        if seed:
            counts[:, 200:450] = np.random.default_rng(seed).permuted(counts[:, 200:450], axis=1)
        data = prepare(replace(seeing, counts=counts), PopulationSettings(window=(0, 0)), split, 0)
        found.append(information_p_value(data, 0))
    assert found[0] < 0.01 < 0.15 < np.median(found[1:])
