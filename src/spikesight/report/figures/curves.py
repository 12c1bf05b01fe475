"""Scores against a setting: the number of cells (Fig 5), delay (S3), window or trials."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from . import marks
from .populations import under_galleries
from .style import REFERENCES, SCORE_LABELS, Page, side_by_side, width_for

DASHES = ("-", "--", "-.", ":")


class Setting(NamedTuple):
    """The horizontal axis. ticks: the label of each value of the table's `x`."""

    label: str
    ticks: Mapping[float, str]
    log: bool = False


def draw_curves(
    page: Page, table: pd.DataFrame, setting: Setting, galleries: list[marks.Gallery]
) -> None:
    """A line for each name. Only the last score has intervals, which lines would hide."""
    lines = table.drop_duplicates("name")
    turn = lines.groupby("population").cumcount()
    dashes = {name: DASHES[n % len(DASHES)] for name, n in zip(lines["name"], turn, strict=True)}
    table = table.assign(dashes=table["name"].map(dashes))
    splits = marks.by_split(table)
    band = under_galleries(page, galleries, 4.6, width_for(len(splits)))
    key = (0.55 + 0.055 * min(30, table["name"].str.len().max())) * -(-len(lines) // 26)
    each = max(2, (page.figure.get_figwidth() - key) / len(splits))
    *parts, margin = side_by_side(band, [each] * len(splits) + [key])
    for part, rows in zip(parts, splits.values(), strict=True):
        page.head(part, marks.heading(rows, narrow=True))
        scores = marks.scores_of(marks.split_of(rows))
        panels = part.subplots(len(scores), sharex=True)
        for axes, score in zip(panels, scores, strict=True):
            _panel(axes, rows, score, with_intervals=score == scores.main)
        if setting.log:
            panels[-1].set_xscale("log")
            marks.plain_log(panels[-1].xaxis)
        panels[-1].set_xticks(list(setting.ticks), list(setting.ticks.values()))
        panels[-1].set_xlabel(setting.label)
        part.align_ylabels(panels)
    marks.population_key(margin, table, loc="center", ncols=-(-len(lines) // 26))
    marks.reference_key(page)


def _panel(axes: Axes, rows: pd.DataFrame, score: str, with_intervals: bool) -> None:
    for _, line in rows.sort_values("x", kind="stable").groupby("name", sort=False):
        first = next(line.itertuples())
        look = marks.point(first, first.shuffle)
        axes.plot(line["x"], line[score], linestyle=first.dashes, markersize=3.5, **look)
        if with_intervals:
            low, high = line[f"{score}_low"], line[f"{score}_high"]
            axes.vlines(line["x"], low, high, color=first.colour, alpha=0.55, linewidth=0.8)
    if score != "gain_db":
        for name in REFERENCES:
            level = rows.groupby("x")[f"{name}_{score}"].mean()
            if np.ptp(level.to_numpy()) < 1e-9:
                axes.axhline(level.iloc[0], **marks.reference_line(name))
            else:  # a longer window widens the gap, and so changes the training frames
                axes.plot(level.index, level, **marks.reference_line(name))
    else:
        axes.axhline(0, **marks.reference_line("no_spikes"))
    axes.set_ylabel(SCORE_LABELS[score])
    axes.locator_params(axis="y", nbins=4)
