"""The marks that figures of scores share.

Their tables have a row for each fit: a study's columns, and `name`, `colour` and `marker`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from .style import FAINT, REFERENCES, SCORE_LABELS, Page, montage, shortened, split_name, wrapped

ROW_HEIGHT = 0.15  # inches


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

    def draw(self, axes: Axes, width: float) -> None:
        beside = [f"Frame {frame}" for frame in self.frames]
        tiles = [list(row) for row in self.images.swapaxes(0, 1)]
        montage(axes, tiles, self.names, beside, self._letters(width))


def by_split(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(split): rows for split, rows in table.groupby("split", sort=False)}


def heading(rows: pd.DataFrame, narrow: bool = False) -> str:
    """One split's name, and its decoder if the rows share one."""
    decoders = rows["decoder"].unique()
    decoder = ("\n      " if narrow else ", ") + f"{decoders[0]} decoder"
    return split_name(rows["split"].iloc[0]) + decoder * (len(decoders) == 1)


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


class Scores(NamedTuple):
    """The scores that a split's figures show: the paper's two, and the one to judge by."""

    ssim: str
    error: str
    main: str


def scores_of(split: str) -> Scores:
    """On `repeats` many frames are exact, so PSNR would rank by how often it reaches its cap."""
    if split == "repeats":
        return Scores("ssim", "scaled_score", "identification")
    return Scores("ssim", "psnr", "gain_db")


def ranking_score(split: str) -> str:
    return "scaled_score" if split == "repeats" else "gain_db"


def split_of(rows: pd.DataFrame) -> str:
    return str(rows["split"].iloc[0])


def reference_line(name: str) -> dict[str, Any]:
    return REFERENCES[name] | {"color": FAINT, "linewidth": 0.9, "zorder": 1.5}


def reference_steps(axes: Axes, rows: pd.DataFrame, score: str) -> None:
    """Each row's own references, which differ if the rows hold out different frames."""
    if score == "gain_db":
        axes.axvline(0, **reference_line("no_spikes"))
    edges = np.repeat(np.arange(len(rows) + 1) - 0.5, 2)[1:-1]
    for name in REFERENCES:
        if f"{name}_{score}" in rows:
            axes.plot(
                np.repeat(rows[f"{name}_{score}"].to_numpy(), 2), edges, **reference_line(name)
            )


def reference_key(page: Page, others: Sequence[Line2D] = ()) -> None:
    lines = [Line2D([], [], **reference_line(name)) for name in REFERENCES]
    page.figure.legend(handles=[*lines, *others], loc="outside lower center", ncols=4)


def population_key(part: SubFigure, table: pd.DataFrame, **where: Any) -> None:
    """A legend of the table's names, to the right unless placed."""
    rows = list(table.drop_duplicates("name").itertuples())
    lines = [
        Line2D([], [], linestyle=getattr(row, "dashes", "none"), **point(row, row.shuffle))
        for row in rows
    ]
    where = where or {"loc": "outside right center", "ncols": -(-len(rows) // 26)}
    part.legend(lines, [shortened(row.name, 30) for row in rows], **where)


def plain_log(axis: Axis, subs: Sequence[float] = (1,)) -> None:
    """Label a logarithmic axis with ordinary numbers, since mathematical text is switched off."""
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
