"""Each area's scores against its tuning (Fig 6) and its place in the hierarchy (Fig 7).

`points` has a row for each split, area and measure, with the measure's `value` and `sd`.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...data.anatomy import HIERARCHY_SOURCES
from ...evaluation.intervals import MAX_EXACT
from ...studies.correlations import (
    MIN_AREAS,
    TUNING,
    UNIT_MEASURES,
    USER_MEASURES,
    area_points,
    at_one_count,
    correlate,
)
from ...studies.table import ENCODER, count, scores_of
from .. import marks
from ..captions import each_split, listed, span
from ..contents import Contents, Figure, Table
from ..marks import by_split, split_of
from ..style import FAINT, INK, SCORE_LABELS, SPLIT_NAMES, WIDTH, Page, p_text, signed

FIG_6 = "Fig 6. Scores against selectivity"
FIG_7 = "Fig 7. Scores along the cortical hierarchy"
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


def add_tuning(contents: Contents, table: pd.DataFrame, measures: pd.DataFrame) -> None:
    points = area_points(table, measures[measures["measure"].isin(TUNING)])
    for measure in (name for name in TUNING if name not in set(points["measure"])):
        contents.leave_out(f"Fig 6, {measure}", _why_unknown(measure))
    if points.empty:
        return
    caption = _tuning_caption(points)
    fitted = table.loc[~table["shuffle"], "population"]
    if missing := [name for name in fitted if name not in set(points["name"])]:
        caption += f" There are no values for {listed(missing)}."
    contents.figures.append(
        Figure("fig6_tuning", FIG_6, caption, partial(plot_tuning, points=points))
    )


def add_hierarchy(
    contents: Contents,
    table: pd.DataFrame,
    matched: pd.DataFrame | None,
    measures: pd.DataFrame,
    cortex: Sequence[str],
    encoding: pd.DataFrame,
) -> None:
    """`matched` has scores averaged over draws of one number of cells, if there are any."""
    measures = measures[measures["area"].isin([area.lower() for area in cortex])]
    points = area_points(table, measures).assign(matched=False)
    if matched is not None:
        at_count = area_points(at_one_count(matched), measures).assign(matched=True)
        at_count = at_count[at_count["split"].isin(points["split"])]
        points = pd.concat([points, at_count], ignore_index=True)
    if len(encoding):
        points = pd.concat(
            [points, area_points(encoding, measures).assign(matched=False, split=ENCODER)]
        )
    correlations = correlate(points)
    too_few = f"A correlation needs {MIN_AREAS} areas of the group `Visual cortex` that differ in"
    if correlations.empty:
        contents.leave_out(FIG_7, f"{too_few} their scores and in a known measure.")
        return
    for measure in (name for name in MEASURE_LABELS if name not in set(correlations["measure"])):
        is_known = measure in set(measures["measure"])
        reason = f"{too_few} score and measure." if is_known else _why_unknown(measure)
        contents.leave_out(f"Fig 7, {measure}", reason)
    if not correlations["matched"].any():
        reason = f"{too_few} their scores in the study `comparison`."
        contents.leave_out("Fig 7, at matched counts", reason)
        points = points[~points["matched"]]
    if correlations["p_value"].isna().any():
        contents.leave_out("Fig 7, p-values", f"An exact test takes at most {MAX_EXACT} areas.")
    points = points[points["measure"].isin(correlations["measure"])]
    contents.tables["correlations"] = Table(
        "Correlations across cortical areas",
        "Pearson's R with exact, uncorrected permutation p-values. Matched rows use the scores "
        "at one number of cells, averaged over draws.",
        correlations,
    )
    plot = partial(plot_hierarchy, points=points, correlations=correlations)
    contents.figures.append(
        Figure("fig7_hierarchy", FIG_7, _hierarchy_caption(points, correlations), plot)
    )


def _why_unknown(measure: str) -> str:
    if measure in UNIT_MEASURES:
        return "The unit table has no such values for the areas fitted."
    if measure in USER_MEASURES:
        return "No values ship with spikesight. Give your own as `report.hierarchy_table`."
    return "The published scores do not cover these areas."


def _tuning_caption(points: pd.DataFrame) -> str:
    return (
        f"The scores of {count(points['name'].nunique(), 'area')} against the mean global "
        "orientation (OSI) and direction (DSI) selectivity of the cells that have a value. A "
        "marker's diameter is proportional to the SD over cells, down to a smallest size."
    )


def _hierarchy_caption(points: pd.DataFrame, correlations: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        return " and ".join(
            f"{(own['p_value'] < 0.05).sum()} of {len(own)} "
            + ("at matched counts" if matched else "with all cells")
            for matched, own in rows.groupby("matched")
        )

    text = (
        f"Pearson's R over {span(correlations['n_areas'], 0)} areas, with exact two-sided "
        "permutation p-values, not corrected for the number of panels."
    )
    if len(tested := correlations.dropna(subset="p_value")):
        text += f" Correlations with p < 0.05 follow. {each_split(tested, sentence)}"
    if cited := [HIERARCHY_SOURCES[n] for n in HIERARCHY_SOURCES if n in set(points["measure"])]:
        text += f" Hierarchy scores: {'. '.join(cited)}."
    return text


def plot_tuning(page: Page, points: pd.DataFrame) -> None:
    largest = points["sd"].max()
    scale = LARGEST_MARKER / largest if largest > 0 else 0
    for axes, rows, score in _panels(page, points, 1.25):
        for row in rows.itertuples():
            size = max(2.5, np.nan_to_num(row.sd) * scale)
            axes.plot(
                row.value, getattr(row, score), markersize=size, alpha=0.8, **marks.point(row)
            )
    sd = float(f"{largest:.1g}")
    size = Line2D([], [], color=FAINT, marker="o", ls="none", ms=sd * scale, label=f"SD of {sd:g}")
    marks.reference_key(page, [size] if scale else [])


def plot_hierarchy(page: Page, points: pd.DataFrame, correlations: pd.DataFrame) -> None:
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
        axes.set_title("\n".join(lines), size=5.8, pad=2)
    handles = [Line2D([], [], color=INK, marker="o", label="All cells")]
    if points["matched"].any():
        counts = " or ".join(map(str, points.loc[points["matched"], "cells"].unique()))
        label = f"{counts} cells of each area, mean over draws"
        handles.append(Line2D([], [], color=PALE, marker="o", mec=INK, mfc="white", label=label))
    marks.reference_key(page, handles)


def _panels(
    page: Page, points: pd.DataFrame, height: float
) -> Iterator[tuple[Axes, pd.DataFrame, str]]:
    """A band for each split, with a row for each score and a column for each measure.

    The references are drawn over each panel once the caller has filled it.
    """
    splits = by_split(points).values()
    measures = [name for name in MEASURE_LABELS if name in set(points["measure"])]
    width = max(WIDTH, 1.2 + 1.15 * len(measures))
    for band, rows in zip(
        page.bands([2 * height + 0.55] * len(splits), width), splits, strict=True
    ):
        is_encoder = split_of(rows) == ENCODER
        page.head(band, SPLIT_NAMES[ENCODER] if is_encoder else marks.heading(rows))
        grid = band.subplots(2, len(measures), sharex="col", sharey="row", squeeze=False)
        for line, score in zip(grid, scores_of(split_of(rows))[:2], strict=True):
            line[0].set_ylabel(SCORE_LABELS[score])
            for axes, measure in zip(line, measures, strict=True):
                axes.margins(0.12)
                axes.locator_params(nbins=3)
                own = rows[rows["measure"] == measure]
                yield axes, own, score
                for name, values in marks.references(own, score).items():
                    axes.axhline(values.mean(), **marks.reference_line(name))
        for axes, measure in zip(grid[-1], measures, strict=True):
            axes.set_xlabel(MEASURE_LABELS[measure])
        marks.population_key(band, rows)
