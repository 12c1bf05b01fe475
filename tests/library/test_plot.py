"""Studies from Python, and their figures on the caller's axes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import spikesight
from spikesight import InputError, plot
from spikesight.decoders.registry import DECODERS


@pytest.fixture(scope="module")
def table(small):
    fits = [{"area": ["VISp", "CA1", "Both"], "cells": [8, 16], "draw": [0, 1, 2]}]
    groups = {"Both": ["VISp", "CA1"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPIKESIGHT_WORKERS", "1")
        return spikesight.run_study(small, fits, split="frames", groups=groups, matrix=True)


@pytest.fixture
def axes():
    return Figure().subplots()


def points(axes):
    return [line.get_xydata() for line in axes.lines if line.get_marker() != "None"]


def test_a_study_gives_what_single_fits_give(small, table):
    row = table.query("population == 'Both' and cells == 16 and draw == 2").iloc[0]
    scores = spikesight.fit(small, split="frames", cells=16, draw=2).scores
    assert row["gain_db"] == pytest.approx(scores["gain_db"], abs=1e-3)


def test_what_a_study_leaves_out_is_said(small):
    with pytest.warns(UserWarning, match="CA1 has 20 cells"):
        table = spikesight.run_study(small, [{"area": "each", "cells": 30}], split="frames")
    assert table["population"].tolist() == ["VISp"]


@pytest.mark.parametrize("from_file", [False, True])
def test_draws_are_averaged_in_the_score_that_is_chosen(table, axes, tmp_path, from_file):
    own = table.query("tested_on == ''")
    expected = own.groupby(["population", "cells"], sort=False)["ssim"].mean()
    if from_file:
        own.to_csv(tmp_path / "table.csv", index=False)
        own = pd.read_csv(tmp_path / "table.csv")
    assert plot.scores(own, "ssim", axes) is axes
    np.testing.assert_allclose([point[0, 0] for point in points(axes)], expected)
    assert axes.get_yticklabels()[1].get_text() == "VISp, 16 cells"
    assert (axes.get_title(), axes.texts[0].get_text()) == ("", "Simulated cells")

    lines = points(plot.curves(own, "cells", "ssim", Figure().subplots()))
    np.testing.assert_allclose(np.concatenate(lines), np.c_[[8, 16] * 3, expected])


def test_pairs_and_matrices_hold_the_tables_numbers(table, axes):
    rows = table.query("cells == 16 and tested_on == ''")
    means = rows.groupby("population")["psnr"].mean()
    grid = plot.pairs(rows, ax=axes).collections[0].get_array().reshape(3, 3)
    assert grid[0, 1] == pytest.approx(means["VISp"] - means["CA1"], abs=1e-4)
    grid = plot.matrix(table, ax=Figure().subplots()).collections[0].get_array().ravel()
    np.testing.assert_allclose(grid, table.query("tested_on != ''")["psnr"])

    measure = {"VISp": 3, "CA1": 1, "Both": 2}
    legend = plot.correlation(rows, measure, "psnr", Figure().subplots()).get_legend()
    assert f"R {means.corr(pd.Series(measure)):.2f}" in legend.get_title().get_text()
    assert len(plot.violins(rows, ax=Figure().subplots()).collections) == 1 + 3


def test_a_results_pictures(small, axes):
    result = spikesight.fit(small, split="frames")
    plot.reconstructions(result, result.frame[:1], axes)
    assert axes.get_yticklabels()[1].get_text() == "Recognised"
    np.testing.assert_allclose(axes.images[0].get_array()[-24:], 255 * result.image[0])
    shown = plot.pixel_accuracy(result, Figure().subplots()).images[0].get_array()
    np.testing.assert_array_equal(shown, result.pixel_accuracy)
    line = plot.frequency_accuracy(result, Figure().subplots()).lines[0]
    np.testing.assert_array_equal(line.get_ydata(), result.frequency_accuracy[1:])


def test_mistakes_are_named(table, axes):
    with pytest.raises(InputError, match="Choose from gain_db"):
        plot.scores(table, "r2", axes)
    with pytest.raises(InputError, match="rows of one split"):
        plot.scores(pd.concat([table, table.assign(split="clips")]), ax=axes)


def test_still_images_are_not_called_clips(small):
    assert "clip" not in repr(spikesight.fit(replace(small, still_images=True), decoder="ridge"))


def test_the_reference_page_runs_and_names_all_that_is_public(
    small, request, tmp_path, monkeypatch
):
    page = (request.config.rootpath / "docs/api.md").read_text(encoding="utf-8")
    figures = [
        name for name, f in vars(plot).items() if getattr(f, "__module__", "") == plot.__name__
    ]
    public = [*spikesight.__all__, *(f"plot.{name}" for name in figures if name[0] != "_")]
    assert [name for name in public if f"`{name}" not in page] == []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        DECODERS, "nearest", DECODERS["ridge"]
    )  # so that the page's entry is removed again
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    exec(code, {"recording": small, "spikesight": spikesight})
    assert (tmp_path / "cells.pdf").exists()
