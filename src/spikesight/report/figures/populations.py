"""Scores of fits one under another: violins (Figs 2 to 4), or a point and interval each."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.mlab import GaussianKDE

from . import marks
from .style import WIDTH, Page, side_by_side, split_name, width_for

MAX_SIDE_BY_SIDE = 6  # pictures in a gallery that takes half the page


def draw_violins(
    page: Page,
    table: pd.DataFrame,
    per_frame: Mapping[int, pd.DataFrame],
    galleries: list[marks.Gallery],
) -> None:
    """Example frames, and scores over test frames. `per_frame` goes by the table's index."""
    splits = marks.by_split(table)
    height = 0.7 + 1.2 * marks.ROW_HEIGHT * max(3, *map(len, splits.values()))
    band = under_galleries(page, galleries, height, width_for(len(splits)))
    for part, rows in zip(side_by_side(band, [1] * len(splits)), splits.values(), strict=True):
        page.head(part, marks.heading(rows))
        scores = marks.scores_of(marks.split_of(rows))[:2]
        for axes, score in zip(score_panels(part, rows, scores), scores, strict=True):
            for at, row in enumerate(rows.itertuples()):
                _violin(axes, at, per_frame[row.Index][score].to_numpy(), row.colour)
    marks.reference_key(page)


def draw_dots(page: Page, table: pd.DataFrame) -> None:
    """A band for each split, with the training time if the table has it."""
    splits = marks.by_split(table).values()
    timing = ["seconds"] if "seconds" in table else []
    bands = page.bands([0.85 + marks.ROW_HEIGHT * max(2, len(rows)) for rows in splits])
    for band, rows in zip(bands, splits, strict=True):
        page.head(band, marks.heading(rows))
        score_panels(band, rows, [*marks.scores_of(marks.split_of(rows)), *timing])
    marks.reference_key(page)


def score_panels(part: SubFigure, rows: pd.DataFrame, scores: Sequence[str]) -> list[Axes]:
    panels = list(part.subplots(1, len(scores), squeeze=False)[0])
    marks.name_rows(panels[0], list(rows["name"]))
    for axes, score in zip(panels, scores, strict=True):
        marks.dots(axes, rows, score)
        marks.reference_steps(axes, rows, score)
        if axes is not panels[0]:
            axes.set(ylim=panels[0].get_ylim(), yticks=[])
        if score == "seconds":
            powers = np.log10(rows[score].clip(lower=1e-3))
            limits = 10 ** np.floor(powers.min() - 0.1), 10 ** np.ceil(powers.max() + 0.1)
            axes.set(xscale="log", xlim=limits)
            marks.plain_log(axes.xaxis)
    return panels


def under_galleries(
    page: Page, galleries: list[marks.Gallery], height: float, width: float = WIDTH
) -> SubFigure:
    """Draw the galleries at the top of the page, and return a band of `height` below them."""
    if galleries and all(len(gallery.names) <= MAX_SIDE_BY_SIDE for gallery in galleries):
        each = width / len(galleries)
        top, rest = page.bands([max(gallery.height(each) for gallery in galleries), height], width)
        parts = side_by_side(top, [1] * len(galleries))
    else:
        each = width
        *parts, rest = page.bands([*(gallery.height(each) for gallery in galleries), height], width)
    for part, gallery in zip(parts, galleries, strict=True):
        page.head(part, split_name(gallery.split))
        gallery.draw(part.subplots(), each)
    return rest


def _violin(axes: Axes, at: int, values: np.ndarray, colour: str) -> None:
    if np.ptp(values) < 1e-6:
        return
    grid = np.linspace(values.min(), values.max(), 64)
    density = GaussianKDE(values)(grid)
    half = 0.44 * density / density.max()
    axes.fill_between(grid, at - half, at + half, color=colour, alpha=0.3, linewidth=0)
