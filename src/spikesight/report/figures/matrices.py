"""Populations against each other: decoders exchanged (Figs 3 and 4), and differences in pairs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from . import marks
from .populations import score_panels
from .style import SCORE_LABELS, Page, shortened, side_by_side, signed, width_for

MAX_ANNOTATED = 14
DIFFERENCES = {"psnr": "PSNR difference (dB)", "scaled_score": "Difference in scaled score"}


def draw_transfer(page: Page, table: pd.DataFrame) -> None:
    """Rows are `population`, columns `tested_on`, and white is the mean frame's score."""
    splits = marks.by_split(table)
    side = float(np.clip(1.3 + 0.19 * table["population"].nunique(), 2.1, 3.4))
    (band,) = page.bands([side * min(2, len(splits))], width_for(len(splits)))
    for part, rows in zip(side_by_side(band, [1] * len(splits)), splits.values(), strict=True):
        page.head(part, marks.heading(rows))
        names = list(dict.fromkeys([*rows["population"], *rows["tested_on"]]))
        panels = part.subplots(2) if len(splits) > 1 else part.subplots(1, 2)
        for axes, score in zip(panels, marks.scores_of(marks.split_of(rows))[:2], strict=True):
            grid = rows.pivot(index="population", columns="tested_on", values=score)
            level, digits = rows[f"mean_frame_{score}"].mean(), 1 if score == "psnr" else 2
            _matrix(axes, grid.reindex(index=names, columns=names), level, digits, score)
            axes.set(xlabel="Tested on", ylabel="Trained on")
            axes.set_title(f"White: the mean frame, {signed(level, digits)}")


def draw_pairs(page: Page, table: pd.DataFrame, pairs: pd.DataFrame) -> None:
    """Each population over its draws, and the pairs' differences in one score a split."""
    splits = marks.by_split(table)
    n = max(3, *map(len, splits.values()))
    heights = [0.8 + marks.ROW_HEIGHT * n, min(3.6, 1.4 + 0.17 * n)]
    top, bottom = (
        side_by_side(band, [1] * len(splits))
        for band in page.bands(heights, width_for(len(splits)))
    )
    for part, rows in zip(top, splits.values(), strict=True):
        page.head(part, marks.heading(rows))
        score_panels(part, rows, ["ssim", marks.ranking_score(marks.split_of(rows))])
    for part, (split, rows) in zip(bottom, splits.items(), strict=True):
        page.head(part, "Row minus column; outlined where Holm p < 0.05")
        names, own = list(rows["name"]), pairs[pairs["split"] == split]
        difference, p = (
            own.pivot(index="first", columns="second", values=column).reindex(
                index=names, columns=names
            )
            for column in ("difference", "p_holm")
        )
        axes, digits = part.subplots(), 2 if own["difference"].abs().max() < 1 else 1
        _matrix(axes, difference, 0, digits, DIFFERENCES[marks.scores_of(split).error])
        for row, column in zip(*np.nonzero((p < 0.05).to_numpy()), strict=True):
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, clip_on=False))
    marks.reference_key(page)


def _matrix(axes: Axes, grid: pd.DataFrame, centre: float, digits: int, label: str) -> None:
    values = grid.to_numpy(float)
    finite = values[np.isfinite(values)]
    reach = np.abs(finite - centre).max(initial=10.0**-digits)
    limits = {"vmin": centre - reach, "vmax": centre + reach}
    mesh = axes.pcolormesh(*[np.arange(len(grid))] * 2, values, cmap="RdBu", **limits)
    bar = axes.figure.colorbar(mesh, ax=axes, label=SCORE_LABELS.get(label, label), pad=0.02)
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
