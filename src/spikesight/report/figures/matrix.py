"""Figs 3 and 4: each population's decoder, tested on every other population."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...studies.table import scores_of
from .. import marks
from ..captions import WORDS, each_split, score_span, span
from ..contents import Contents, Figure
from ..fits import Fits
from ..marks import by_split, split_of
from ..style import SCORE_LABELS, Page, side_by_side, signed, width_for

MATRIX_NOTE = (
    "Off the diagonal, a decoder's inputs are given unrelated cells in an arbitrary order. Those "
    "scores are at chance by construction, or below it, since a confident wrong "
    "picture costs more than a blur. They do not show whether areas share a code."
)


def add_matrix(contents: Contents, fits: Fits, name: str, title: str) -> None:
    """Nothing is added for a study that asked for no matrix."""
    table = fits.transfers
    if table.empty:
        return
    crossed = table.groupby("split")["population"].transform("nunique") > 1
    if not crossed.any():
        contents.leave_out(title, "A matrix needs two populations, and only one could be fitted.")
        return
    table = table[crossed].drop_duplicates(["split", "population", "tested_on"])
    plot = partial(plot_transfer, table=table)
    contents.figures.append(Figure(name, title, _caption(table), plot))


def _caption(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        is_own = rows["population"] == rows["tested_on"]
        score = scores_of(split_of(rows)).error
        return (
            f"{WORDS[score][0]} {score_span(rows[score][is_own], score)} on the diagonal and "
            f"{score_span(rows[score][~is_own], score)} off it; "
            f"no spikes {score_span(rows[f'no_spikes_{score}'], score)}"
        )

    return (
        "Every population is cut by a random draw to the smallest one's size, "
        f"{span(table['cells'], 0)} cells. {each_split(table, sentence)} {MATRIX_NOTE}"
    )


def plot_transfer(page: Page, table: pd.DataFrame) -> None:
    """Rows are `population`, columns `tested_on`, and white is the score with no spikes."""
    splits = by_split(table)
    side = float(np.clip(1.3 + 0.19 * table["population"].nunique(), 2.1, 3.4))
    (band,) = page.bands([side * min(2, len(splits))], width_for(len(splits)))
    for part, rows in zip(side_by_side(band, [1] * len(splits)), splits.values(), strict=True):
        page.head(part, marks.heading(rows))
        panels = part.subplots(2) if len(splits) > 1 else part.subplots(1, 2)
        for axes, score in zip(panels, scores_of(split_of(rows))[:2], strict=True):
            plot_matrix(axes, rows, score)


def plot_matrix(axes: Axes, rows: pd.DataFrame, score: str) -> None:
    populations = list(dict.fromkeys([*rows["population"], *rows["tested_on"]]))
    grid = rows.pivot(index="population", columns="tested_on", values=score)
    level = 0 if score == "gain_db" else rows[f"no_spikes_{score}"].mean()
    digits = 1 if score in ("psnr", "gain_db") else 2
    grid = grid.reindex(index=populations, columns=populations)
    marks.heat_map(axes, grid, level, digits, SCORE_LABELS[score])
    axes.set(xlabel="Tested on", ylabel="Trained on")
    axes.set_title(f"White: no spikes, {signed(level, digits)}")
