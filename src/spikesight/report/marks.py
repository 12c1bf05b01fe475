"""The marks that figures of scores share.

Their tables have a row for each fit: a study's columns, and `name`, `colour` and `marker`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from .style import (
    FAINT,
    REFERENCES,
    SCORE_LABELS,
    WIDTH,
    Page,
    montage,
    shortened,
    side_by_side,
    signed,
    split_name,
    wrapped,
)

ROW_HEIGHT = 0.15  # inches
MAX_SIDE_BY_SIDE = 6  # pictures in a gallery that takes half the page
MAX_ANNOTATED = 14


@dataclass(frozen=True, eq=False)
class Gallery:
    """images: uint8 (names, frames, height, width), the first being the movie as shown."""

    split: str
    names: list[str]
    frames: np.ndarray
    images: np.ndarray

    def height(self, width: float) -> float:
        """Inches needed at this width, with the labels."""
        _, rows, high, wide = self.images.shape
        lines = max(wrapped(name, self._letters(width)).count("\n") + 1 for name in self.names)
        return 0.38 + 0.11 * lines + rows * min(0.8, (width - 0.6) / len(self.names) * high / wide)

    def _letters(self, width: float) -> int:
        return int(np.clip(21 * (width - 0.6) / len(self.names), 8, 16))

    def plot(self, axes: Axes, width: float) -> None:
        beside = [f"Frame {frame}" for frame in self.frames]
        tiles = [list(row) for row in self.images.swapaxes(0, 1)]
        montage(axes, tiles, self.names, beside, self._letters(width))


def by_split(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(split): rows for split, rows in table.groupby("split", sort=False)}


def heading(rows: pd.DataFrame, narrow: bool = False) -> str:
    """One split's name, and its decoder if the rows share one."""
    decoders = rows["decoder"].unique()
    if len(decoders) > 1:
        return split_name(split_of(rows))
    joint = "\n      " if narrow else ", "
    return f"{split_name(split_of(rows))}{joint}{decoders[0]} decoder"


def point(row: Any, hollow: bool = False) -> dict[str, Any]:
    """How the marker of a table's row is drawn."""
    face = "white" if hollow else row.colour
    return {"color": row.colour, "marker": row.marker, "markerfacecolor": face}


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [shortened(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)


def dots(
    axes: Axes, rows: pd.DataFrame, score: str, shift: float = 0, hollow: bool = False
) -> None:
    """A point and its 95% interval on a line for each row. Shuffled controls are hollow."""
    y = np.arange(len(rows)) + shift
    if f"{score}_low" in rows:
        low, high = rows[f"{score}_low"], rows[f"{score}_high"]
        axes.hlines(y, low, high, colors=list(rows["colour"]), linewidth=1)
    for at, row in zip(y, rows.itertuples(), strict=True):
        axes.plot(getattr(row, score), at, **point(row, hollow or row.shuffle))
    axes.set_xlabel(SCORE_LABELS.get(score, ""))
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)


def split_of(rows: pd.DataFrame) -> str:
    return str(rows["split"].iloc[0])


def references(rows: pd.DataFrame, score: str) -> dict[str, pd.Series]:
    """Each row's score under the references that have one. Without spikes, a guess is at chance."""
    if score == "encoding_identification":
        return {"no_spikes": rows["encoding_chance"]}
    return {name: rows[f"{name}_{score}"] for name in REFERENCES if f"{name}_{score}" in rows}


def reference_line(name: str) -> dict[str, Any]:
    return REFERENCES[name] | {"color": FAINT, "linewidth": 0.9, "zorder": 1.5}


def reference_steps(axes: Axes, rows: pd.DataFrame, score: str) -> None:
    """Each row's own references, which differ if the rows hold out different frames."""
    if score == "gain_db":
        axes.axvline(0, **reference_line("no_spikes"))
    edges = np.repeat(np.arange(len(rows) + 1) - 0.5, 2)[1:-1]
    for name, values in references(rows, score).items():
        axes.plot(np.repeat(values.to_numpy(), 2), edges, **reference_line(name))


def reference_key(page: Page, others: Sequence[Line2D] = ()) -> None:
    lines = [Line2D([], [], **reference_line(name)) for name in REFERENCES]
    page.figure.legend(handles=[*lines, *others], loc="outside lower center", ncols=4)


def population_lines(table: pd.DataFrame) -> tuple[list[Line2D], list[str]]:
    """The handles and labels of a legend of the table's names."""
    rows = list(table.drop_duplicates("name").itertuples())
    lines = [
        Line2D([], [], linestyle=getattr(row, "dashes", "none"), **point(row, row.shuffle))
        for row in rows
    ]
    return lines, [shortened(row.name, 30) for row in rows]


def population_key(part: SubFigure, table: pd.DataFrame, **where: Any) -> None:
    """That legend, to the right unless placed."""
    columns = math.ceil(table["name"].nunique() / 26)
    part.legend(
        *population_lines(table), **where or {"loc": "outside right center", "ncols": columns}
    )


def plain_log(axis: Axis, subs: Sequence[float] = (1,)) -> None:
    """Label a logarithmic axis with ordinary numbers, since mathematical text is switched off."""
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def score_panels(part: SubFigure, rows: pd.DataFrame, scores: Sequence[str]) -> list[Axes]:
    panels = list(part.subplots(1, len(scores), squeeze=False)[0])
    name_rows(panels[0], list(rows["name"]))
    for axes, score in zip(panels, scores, strict=True):
        dots(axes, rows, score)
        reference_steps(axes, rows, score)
        if axes is not panels[0]:
            axes.set(ylim=panels[0].get_ylim(), yticks=[])
    return panels


def under_galleries(
    page: Page, galleries: list[Gallery], heights: list[float], width: float = WIDTH
) -> list[SubFigure]:
    """Draw the galleries at the top of the page, and return bands of `heights` below them."""
    if galleries and all(len(gallery.names) <= MAX_SIDE_BY_SIDE for gallery in galleries):
        each = width / len(galleries)
        top, *rest = page.bands([max(g.height(each) for g in galleries), *heights], width)
        parts = side_by_side(top, [1] * len(galleries))
    else:
        each = width
        bands = page.bands([*(gallery.height(each) for gallery in galleries), *heights], width)
        parts, rest = bands[: len(galleries)], bands[len(galleries) :]
    for part, gallery in zip(parts, galleries, strict=True):
        page.head(part, split_name(gallery.split))
        gallery.plot(part.subplots(), each)
    return rest


def heat_map(axes: Axes, grid: pd.DataFrame, centre: float, digits: int, label: str) -> None:
    values = grid.to_numpy(float)
    finite = values[np.isfinite(values)]
    reach = np.abs(finite - centre).max(initial=10.0**-digits)
    limits = {"vmin": centre - reach, "vmax": centre + reach}
    mesh = axes.pcolormesh(*[np.arange(len(grid))] * 2, values, cmap="RdBu", **limits)
    bar = axes.figure.colorbar(mesh, ax=axes, label=label, pad=0.02)
    if finite.size and np.ptp(finite):
        bar.ax.set_ylim(min(centre, finite.min()), max(centre, finite.max()))
    bar.ax.locator_params(nbins=5)
    names = [shortened(name, 20) for name in grid.index]
    axes.set_xticks(range(len(grid)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(grid)), names)
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=6)
    axes.spines[:].set_visible(False)
    if len(grid) > MAX_ANNOTATED:
        return
    size = 7 if len(grid) < 8 else 4.8 if len(grid) < 12 or digits < 2 else 4.2
    for row, column in zip(*np.nonzero(np.isfinite(values)), strict=True):
        axes.text(
            column,
            row,
            signed(values[row, column], digits),
            ha="center",
            va="center",
            size=size,
            color="white" if abs(values[row, column] - centre) > 0.62 * reach else "black",
            in_layout=False,
        )
