"""Each area's scores against its tuning (Fig 6) and its place in the hierarchy (Fig 7).

`points` has a row for each split, area and measure, with the measure's `value` and `sd`.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from . import marks
from .style import FAINT, INK, REFERENCES, SCORE_LABELS, WIDTH, Page, p_text, signed

MEASURE_LABELS = {
    "g_osi_sg": "OSI,\nstatic gratings",
    "g_osi_dg": "OSI,\ndrifting gratings",
    "g_dsi_dg": "DSI,\ndrifting gratings",
    "hierarchy_siegle": "Hierarchy score\n(Siegle 2021)",
    "hierarchy_harris": "Hierarchy score\n(Harris 2019)",
    "hierarchical_level": "Hierarchical\nlevel",
    "area_rf": "Receptive field\narea (deg²)",
    "rf_diameter": "Receptive field\ndiameter (deg)",
}
PALE = "#b5b5b5"
LARGEST_MARKER = 10  # points, for the largest SD


def draw_tuning(page: Page, points: pd.DataFrame) -> None:
    largest = points["sd"].max()
    scale = LARGEST_MARKER / largest if largest > 0 else 0
    for axes, rows, score in _panels(page, points, 1.25):
        for row in rows.itertuples():
            size = max(2.5, np.nan_to_num(row.sd) * scale)
            axes.plot(
                row.value, getattr(row, score), markersize=size, alpha=0.8, **marks.point(row)
            )
        for name in REFERENCES:
            axes.axhline(rows[f"{name}_{score}"].mean(), **marks.reference_line(name))
    sd = float(f"{largest:.1g}")
    size = Line2D([], [], color=FAINT, marker="o", ls="none", ms=sd * scale, label=f"SD of {sd:g}")
    marks.reference_key(page, [size] if scale else [])


def draw_hierarchy(page: Page, points: pd.DataFrame, correlations: pd.DataFrame) -> None:
    """Both tables have `matched`: whether the scores are those at one number of cells."""
    found = correlations.set_index(["split", "measure", "score", "matched"])
    for axes, rows, score in _panels(page, points, 1.45):
        lines = []
        for matched, own in rows.groupby("matched"):
            for row in own.itertuples():
                fill = "none" if matched else "full"  # so that no point hides another
                axes.plot(row.value, getattr(row, score), fillstyle=fill, **marks.point(row))
            key = own["split"].iloc[0], own["measure"].iloc[0], score, matched
            if key in found.index:
                ends = np.array([own["value"].min(), own["value"].max()])
                fitted = np.polyval(np.polyfit(own["value"], own[score], 1), ends)
                axes.plot(ends, fitted, color=PALE if matched else INK, linewidth=0.7, zorder=1)
                r, p = found.loc[key, ["r", "p_value"]]
                text = f"{'○' if matched else '●'} R {signed(r, 2)}"
                lines.append(text if np.isnan(p) else f"{text}, p {p_text(p)}")
        axes.axhline(rows[f"mean_frame_{score}"].mean(), **marks.reference_line("mean_frame"))
        axes.set_title("\n".join(lines), size=5.8, pad=2)
    handles = [Line2D([], [], color=INK, marker="o", label="All cells")]
    if points["matched"].any():
        counts = " or ".join(map(str, points.loc[points["matched"], "cells"].unique()))
        label = f"{counts} cells of each area, mean over draws"
        handles.append(Line2D([], [], color=PALE, marker="o", mec=INK, mfc="white", label=label))
    handles.append(Line2D([], [], **marks.reference_line("mean_frame")))
    page.figure.legend(handles=handles, loc="outside lower center", ncols=3)


def _panels(
    page: Page, points: pd.DataFrame, height: float
) -> Iterator[tuple[Axes, pd.DataFrame, str]]:
    """A band for each split, with a row for each score and a column for each measure."""
    splits = marks.by_split(points).values()
    measures = [name for name in MEASURE_LABELS if name in set(points["measure"])]
    width = max(WIDTH, 1.2 + 1.15 * len(measures))
    for band, rows in zip(
        page.bands([2 * height + 0.55] * len(splits), width), splits, strict=True
    ):
        page.head(band, marks.heading(rows))
        grid = band.subplots(2, len(measures), sharex="col", sharey="row", squeeze=False)
        for line, score in zip(grid, marks.scores_of(marks.split_of(rows))[:2], strict=True):
            line[0].set_ylabel(SCORE_LABELS[score])
            for axes, measure in zip(line, measures, strict=True):
                axes.margins(0.12)
                axes.locator_params(nbins=3)
                yield axes, rows[rows["measure"] == measure], score
        for axes, measure in zip(grid[-1], measures, strict=True):
            axes.set_xlabel(MEASURE_LABELS[measure])
        marks.population_key(band, rows)
