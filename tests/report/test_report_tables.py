"""The report's derived numbers, against hand-counted cases, SciPy and planted truth."""

import numpy as np
import pandas as pd
import pytest
from report_support import SETTINGS, planted_fits
from scipy import stats

from spikesight.data.recording import Recording
from spikesight.data.validity import Validity
from spikesight.report import spike_statistics
from spikesight.report.contents import Contents
from spikesight.report.figures.pairs import add_pairs
from spikesight.report.fits import names
from spikesight.studies.correlations import area_measures, area_points, at_one_count, correlate
from spikesight.studies.draws import compare_pairs

SCENES = 20 + np.repeat([0.0, 9, 3, 7, 1, 8, 2, 5], 10)


def test_spike_statistics_of_a_hand_counted_case_skip_invalid_counts():
    counts = np.zeros((3, 2, 2), np.uint8)
    counts[:, :, 0] = [[1, 2], [3, 6], [5, 200]]
    valid = np.array([[True, True], [True, True], [True, False]])
    units = pd.DataFrame({"area": ["VISp", "VISp"], "session": ["a", "b"]})
    recording = Recording(counts, units, validity=Validity.shared(valid, 2), frame_rate=10.0)
    (row,) = spike_statistics.area_statistics(recording).itertuples()
    assert (row.cells, row.silent_cells, row.sessions) == (2, 1, 2)
    assert row.mean_count == pytest.approx(17 / 5 / 2)
    assert row.mean_rate_hz == pytest.approx(17)
    assert row.fano_median == pytest.approx((4 + 8) / (3 + 4))


def test_fano_factors_match_numpy_across_blocks_of_units(monkeypatch):
    monkeypatch.setattr(spike_statistics, "BLOCK_COUNTS", 150)
    counts = np.random.default_rng(0).poisson(30, (5, 50, 8)).astype(np.uint8)
    found = spike_statistics.unit_statistics(Recording(counts, pd.DataFrame({"area": ["a"] * 8})))
    expected = counts.var(axis=0, ddof=1).sum(axis=0) / counts.mean(axis=0).sum(axis=0)
    np.testing.assert_allclose(found["fano"], expected)


def test_unregistered_cells_have_no_position():
    units = pd.DataFrame(
        {f"{axis}_ccf_coordinate": [2000, -1000] for axis in spike_statistics.AXES}
    )
    found = spike_statistics.positions(Recording(np.ones((1, 1, 2)), units.assign(area="a")))
    assert found["left_right"].tolist() == [2.0]


def test_pairs_are_compared_frame_by_frame_and_only_at_equal_counts():
    noise = np.random.default_rng(0).normal(0, 0.1, (4, 3, 80))
    offsets = {"a": 0.5, "b": 0, "c": 0, "more": 3}
    planted = {
        name: SCENES + gain + own for (name, gain), own in zip(offsets.items(), noise, strict=True)
    }
    fits = planted_fits(planted, cells={"more": 99})
    table = fits.table.assign(name=fits.table["population"])
    pairs = compare_pairs(table, fits.draws, ["psnr"]).set_index(["first", "second"])
    assert list(pairs.index) == [("a", "b"), ("a", "c"), ("b", "c")]
    # Scenes differ far more than the areas, so that their own intervals overlap.
    assert table["psnr_low"].iloc[0] < table["psnr"].iloc[1]
    assert pairs["difference_low"]["a", "b"] < 0.5 < pairs["difference_high"]["a", "b"]
    assert (pairs["p_holm"] < 0.05).tolist() == [True, True, False]
    assert pairs["p_holm"].min() == pytest.approx(3 * pairs["p_value"].min())


@pytest.mark.parametrize("animals", [0, 6])
def test_draws_count_as_animals_only_if_they_resample_several(animals):
    levels = np.array([18.0, 20, 21, 25])
    table = planted_fits({"a": levels[:, None] + np.zeros(80)}, animals).table
    error = levels.std(ddof=1) if animals else stats.sem(levels)
    expected = stats.t.interval(0.95, 3, levels.mean(), error)
    np.testing.assert_allclose(table[["psnr_low", "psnr_high"]].iloc[0], expected)


def test_repeats_are_compared_by_the_scaled_score_and_not_by_capped_psnr():
    fits = planted_fits({"a": [SCENES + 1], "b": [SCENES]}, split="repeats")
    add_pairs(contents := Contents(), fits, "pairs", "Pairs")
    assert set(contents.tables["pairwise_comparisons"].rows["score"]) == {"scaled_score", "ssim"}


def test_correlations_match_scipy_and_use_each_areas_mean():
    areas, psnr = ["VISp", "VISl", "VISrl", "VISal", "VISpm"], np.array([25.0, 22, 23, 19, 18])
    osi = np.array([0.5, 0.3, 0.35, 0.32, 0.1])
    units = pd.DataFrame({"area": areas * 3, "g_osi_sg": [*osi - 0.1, *osi + 0.1, *[np.nan] * 5]})
    fits = pd.DataFrame({"population": areas, "psnr": psnr, "ssim": 0.5, "shuffle": False})
    fits = pd.concat([fits.assign(shuffle=True, psnr=0.0), fits])
    points = area_points(fits.assign(split="clips", source="spikes"), area_measures(units, {}))
    found = correlate(points.assign(matched=False)).set_index("measure")
    assert set(found.index) == {"g_osi_sg", "hierarchy_siegle", "hierarchy_harris"}
    assert set(found["score"]) == {"psnr"}  # a constant score has no correlation
    exact = stats.permutation_test(
        (osi,),
        lambda x: abs(stats.pearsonr(x, psnr)[0]),
        permutation_type="pairings",
        alternative="greater",
    )
    assert found["r"]["g_osi_sg"] == pytest.approx(stats.pearsonr(osi, psnr)[0])
    assert found["p_value"]["g_osi_sg"] == pytest.approx(exact.pvalue)


def test_the_matched_count_is_the_largest_that_most_areas_reach():
    table = pd.DataFrame({"population": list("ababa"), "cells": [10, 10, 20, 20, 40]})
    assert at_one_count(table)["cells"].tolist() == [20, 20]


def test_names_keep_only_what_tells_fits_apart():
    rows = [
        {"population": "a, epochs 3", "last_kernels": "5 3"},
        {"population": "c", "last_kernels": "5 7", "shuffle": True},
    ]
    table = pd.DataFrame([SETTINGS | {"split": "clips", "cells": 9, "epochs": 6} | r for r in rows])
    assert list(names(table)) == ["a, epochs 3, last kernels 5 3", "c, shuffled, last kernels 5 7"]
    assert list(names(table, ["last_kernels"])) == ["a, epochs 3", "c, shuffled"]


def test_repeated_reasons_are_grouped():
    fits = [("s", split, label, "Too few.") for split in ("frames", "clips") for label in "ab"]
    rows = Contents(fits_left_out=fits).left_out()
    assert rows.to_numpy().tolist() == [["s", "frames clips", "a; b", "Too few."]]
