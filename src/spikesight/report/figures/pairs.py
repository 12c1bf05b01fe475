"""Areas compared in pairs, at one number of cells."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ...studies.draws import compare_pairs
from ...studies.table import count, scores_of
from .. import marks
from ..captions import WORDS, each_split, listed, span
from ..contents import Contents, Figure, Table
from ..fits import Fits
from ..marks import by_split, score_panels, split_of
from ..style import SCORE_LABELS, Page, side_by_side, width_for


def add_pairs(contents: Contents, fits: Fits, name: str, title: str) -> None:
    table = fits.table.assign(
        animals_resampled=(fits.table["resampled_animals"] > 1) & (fits.table["draws"] > 1)
    )
    columns = ["split", "name", "cells", "draws", "animals_resampled"]
    contents.tables["matched_scores"] = Table(
        "Scores at matched cell counts",
        "Means over draws of cells, with 95% intervals. PSNR and its gain are in dB.",
        table[columns].join(table.filter(regex=r"^(gain_db|ssim|psnr|scaled_score)(_low|_high)?$")),
    )
    table = contents.first_rows(title, table)
    each = [
        compare_pairs(rows, fits.draws, [scores_of(split).error, "ssim"])
        for split, rows in by_split(table).items()
    ]
    if not (each := [pairs for pairs in each if len(pairs)]):
        contents.leave_out(title, "No two populations have the same number of cells.")
        return
    pairs = pd.concat(each, ignore_index=True)
    contents.tables["pairwise_comparisons"] = Table(
        "Pairwise comparisons",
        "First minus second on the same test frames, with uncorrected 95% intervals. Holm's "
        "correction is over all pairs of one split and score.",
        pairs,
    )
    shown = pairs[pairs["score"] != "ssim"]
    plot = partial(plot_pairs, table=table, pairs=shown)
    contents.figures.append(Figure(name, title, _caption(table, shown), plot))


def _caption(table: pd.DataFrame, compared: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        name = WORDS[rows["score"].iloc[0]][0]
        return f"{(rows['p_holm'] < 0.05).sum()} of {count(len(rows), 'pair')} differ in {name}"

    allowed = ["blocks of the movie"]
    if table["draws"].max() > 1:
        allowed.append("draws of cells")
    if table["animals_resampled"].any():
        allowed.append("resampled animals")
    return (
        f"Populations of {listed(table['cells'])} cells, each averaged over "
        f"{span(table['draws'], 0)} draws. {each_split(compared, sentence)} That is at p < 0.05, "
        f"with Holm's correction across pairs. The tests and 95% intervals allow for "
        f"{listed(allowed)}."
    )


def plot_pairs(page: Page, table: pd.DataFrame, pairs: pd.DataFrame) -> None:
    """Each population over its draws, and the pairs' differences in one score a split."""
    splits = by_split(table)
    n = max(3, *map(len, splits.values()))
    heights = [0.8 + marks.ROW_HEIGHT * n, min(3.6, 1.4 + 0.17 * n)]
    top, bottom = (
        side_by_side(band, [1] * len(splits))
        for band in page.bands(heights, width_for(len(splits)))
    )
    for part, rows in zip(top, splits.values(), strict=True):
        page.head(part, marks.heading(rows))
        score_panels(part, rows, ["ssim", scores_of(split_of(rows)).ranking])
    for part, (split, rows) in zip(bottom, splits.items(), strict=True):
        page.head(part, "Row minus column; outlined where Holm p < 0.05")
        own = pairs[pairs["split"] == split]
        plot_differences(part.subplots(), list(rows["name"]), own, scores_of(split).error)
    marks.reference_key(page)


def plot_differences(axes: Axes, populations: list[str], pairs: pd.DataFrame, score: str) -> None:
    """Row minus column, outlined where Holm's p is below 0.05."""
    difference, p = (
        pairs.pivot(index="first", columns="second", values=column).reindex(
            index=populations, columns=populations
        )
        for column in ("difference", "p_holm")
    )
    digits = 2 if pairs["difference"].abs().max() < 1 else 1
    marks.heat_map(axes, difference, 0, digits, f"Difference: {SCORE_LABELS[score]}")
    for row, column in zip(*np.nonzero((p < 0.05).to_numpy()), strict=True):
        axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, clip_on=False))
