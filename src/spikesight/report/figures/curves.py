"""Scores against a setting: the number of cells (Fig 5), delay (S3), window or trials."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...studies.table import count, scores_of
from .. import marks
from ..captions import WORDS, each_split, listed, score_span
from ..contents import MAX_ROWS, Contents, Figure
from ..fits import Fits, names
from ..marks import Gallery, by_split, split_of, under_galleries
from ..style import REFERENCES, SCORE_LABELS, Page, side_by_side, width_for
from .dots import add_dots

DASHES = ("-", "--", "-.", ":")


class Setting(NamedTuple):
    """The horizontal axis. ticks: the label of each value of the table's `x`."""

    label: str
    ticks: Mapping[float, str]
    log: bool = False

    def label_axis(self, axes: Axes) -> None:
        if self.log:
            axes.set_xscale("log")
            marks.plain_log(axes.xaxis)
        axes.set_xticks(list(self.ticks), list(self.ticks.values()))
        axes.set_xlabel(self.label)


def add_curves(contents: Contents, fits: Fits, name: str, title: str, term: str) -> None:
    table, setting = as_lines(fits.table, term)
    if table["name"].nunique() > MAX_ROWS:
        add_dots(contents, fits, name, title)
        return
    galleries = _growing(fits, table) if term == "cells" else []
    caption = _caption(table, setting.ticks, term)
    if galleries:
        caption = f"Pictures are from {table['name'].iloc[0]}. {caption}"
        caption += " No cell is used twice, so a line ends where its cells run out."
    plot = partial(plot_curves, table=table, setting=setting, galleries=galleries)
    contents.figures.append(Figure(name, title, caption, plot))


def as_lines(table: pd.DataFrame, term: str) -> tuple[pd.DataFrame, Setting]:
    """The table with `x`, and with a `name` and `dashes` for each line."""
    x, setting = _horizontal(table, term)
    table = table.assign(x=x, name=names(table, without=[term]))
    lines = table.drop_duplicates("name")
    turn = lines.groupby("population").cumcount()
    dashes = {name: DASHES[n % len(DASHES)] for name, n in zip(lines["name"], turn, strict=True)}
    return table.assign(dashes=table["name"].map(dashes)), setting


def _growing(fits: Fits, table: pd.DataFrame) -> list[Gallery]:
    """The first population's reconstructions from more and more cells."""
    rows = table[table["name"] == table["name"].iloc[0]].sort_values("cells", kind="stable")
    rows = rows.assign(name=[count(cells, "cell") for cells in rows["cells"]])
    return [fits.examples(own, 2 if len(own) < 6 else 1) for own in by_split(rows).values()]


def _horizontal(table: pd.DataFrame, term: str) -> tuple[list[float], Setting]:
    if term in ("cells", "delay"):
        label = "Cells" if term == "cells" else "Delay of spikes after the frame (frames)"
        ticks = {value: str(value) for value in sorted(table[term].unique())}
        return table[term].tolist(), Setting(label, ticks, log=term == "cells")
    if term == "window":
        label = "Window of spikes (frames, first:last)"
        windows = table[["window_start", "window_stop", "window_chosen"]].to_numpy()
        keys = [
            (np.inf, 0, "chosen") if chosen else (b - a, a, f"{a}:{b}") for a, b, chosen in windows
        ]
    else:
        label = "Trials averaged"
        trials = table["trials"].astype(float)
        keys = [(np.inf, 0, "all") if np.isnan(n) else (n, 0, f"{n:g}") for n in trials]
    order = sorted(set(keys))
    ticks = {at: text for at, (*_, text) in enumerate(order)}
    return [order.index(key) for key in keys], Setting(label, ticks)


def _caption(table: pd.DataFrame, ticks: Mapping[float, str], term: str) -> str:
    def growth(rows: pd.DataFrame) -> str:
        score = scores_of(split_of(rows)).ranking
        lines = rows.sort_values("x", kind="stable").groupby("name")[score]
        change = score_span(lines.last() - lines.first(), score)
        return f"from a line's fewest {term} to its most, {WORDS[score][0]} changes by {change}"

    def peak(rows: pd.DataFrame) -> str:
        score = scores_of(split_of(rows)).ranking
        top = rows[rows[score] > rows.groupby("name")[score].transform("max") - 1e-6]
        best = top.sort_values("x", kind="stable").drop_duplicates("name")
        tie = " (first, where values tie)" if len(top) > len(best) else ""
        peaks = [f"{ticks[x]} for {listed(own['name'], 4)}" for x, own in best.groupby("x")]
        return f"{WORDS[score][0]} is highest{tie} at {term} {'; '.join(peaks)}"

    sentence = growth if term in ("cells", "trials") else peak
    text = f"{each_split(table, sentence)} Bars in the last row are 95% intervals."
    if (draws := table["draws"].max()) > 1:
        text += f" Points are means over up to {draws} draws."
    return text


def plot_curves(
    page: Page, table: pd.DataFrame, setting: Setting, galleries: list[Gallery]
) -> None:
    """A line for each name. Only the last score has intervals, which lines would hide."""
    lines = table.drop_duplicates("name")
    splits = by_split(table)
    (band,) = under_galleries(page, galleries, [4.6], width_for(len(splits)))
    key = (0.55 + 0.055 * min(30, table["name"].str.len().max())) * math.ceil(len(lines) / 26)
    each = max(2, (page.figure.get_figwidth() - key) / len(splits))
    *parts, margin = side_by_side(band, [each] * len(splits) + [key])
    for part, rows in zip(parts, splits.values(), strict=True):
        page.head(part, marks.heading(rows, narrow=True))
        scores = scores_of(split_of(rows)).panels
        panels = part.subplots(len(scores), sharex=True)
        for axes, score in zip(panels, scores, strict=True):
            plot_lines(axes, rows, score, with_intervals=score == scores[-1])
        setting.label_axis(panels[-1])
        part.align_ylabels(panels)
    marks.population_key(margin, table, loc="center", ncols=math.ceil(len(lines) / 26))
    marks.reference_key(page)


def plot_lines(axes: Axes, rows: pd.DataFrame, score: str, with_intervals: bool) -> None:
    for _, line in rows.sort_values("x", kind="stable").groupby("name", sort=False):
        first = next(line.itertuples())
        style = marks.point(first, first.shuffle)
        axes.plot(line["x"], line[score], linestyle=first.dashes, markersize=3.5, **style)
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
