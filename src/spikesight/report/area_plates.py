"""Areas compared: in pairs, against tuning (Fig 6), and against the hierarchy (Fig 7)."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from ..evaluation.intervals import MAX_EXACT
from . import captions
from .contents import Contents, Plate, Table
from .correlations import (
    MIN_AREAS,
    TUNING,
    UNIT_MEASURES,
    USER_MEASURES,
    area_points,
    at_one_count,
    correlate,
)
from .draws import Draws, compare_pairs
from .figures.matrices import draw_pairs
from .figures.tuning import MEASURE_LABELS, draw_hierarchy, draw_tuning
from .study_plates import first_rows

PAIRS = "Areas in pairs, at matched cell counts"
FIG_6 = "Fig 6. Scores against selectivity"
FIG_7 = "Fig 7. Scores along the cortical hierarchy"


def add_pairs(contents: Contents, table: pd.DataFrame, pooled: dict[int, Draws]) -> None:
    columns = ["split", "name", "cells", "draws", "animals_resampled"]
    contents.tables["matched_scores"] = Table(
        "Scores at matched cell counts",
        "Means over draws of cells, with 95% intervals. PSNR and its gain are in dB.",
        table[columns].join(table.filter(regex=r"^(gain_db|ssim|psnr|scaled_score)(_low|_high)?$")),
    )
    table = first_rows(contents, PAIRS, table)
    pairs = compare_pairs(table, pooled)
    if pairs.empty:
        contents.leave_out(PAIRS, "No two populations have the same number of cells.")
        return
    contents.tables["pairwise_comparisons"] = Table(
        "Pairwise comparisons",
        "First minus second on the same test frames, with uncorrected 95% intervals. Holm's "
        "correction is over all pairs of one split and score.",
        pairs,
    )
    shown = pairs[pairs["score"] != "ssim"]
    draw = partial(draw_pairs, table=table, pairs=shown)
    contents.plates.append(Plate("pairs", PAIRS, captions.pairs(table, shown), draw))


def add_tuning(contents: Contents, table: pd.DataFrame, measures: pd.DataFrame) -> None:
    points = area_points(table, measures[measures["measure"].isin(TUNING)])
    for measure in (name for name in TUNING if name not in set(points["measure"])):
        contents.leave_out(f"Fig 6, {measure}", _why_unknown(measure))
    if points.empty:
        return
    caption = captions.tuning(points)
    fitted = table.loc[~table["shuffle"], "population"]
    if missing := [name for name in fitted if name not in set(points["name"])]:
        caption += f" There are no values for {captions.listed(missing)}."
    contents.plates.append(
        Plate("fig6_tuning", FIG_6, caption, partial(draw_tuning, points=points))
    )


def add_hierarchy(
    contents: Contents,
    table: pd.DataFrame,
    matched: pd.DataFrame | None,
    measures: pd.DataFrame,
    cortex: Sequence[str],
) -> None:
    """`matched` has scores averaged over draws of one number of cells, if there are any."""
    measures = measures[measures["area"].isin([area.lower() for area in cortex])]
    points = area_points(table, measures).assign(matched=False)
    if matched is not None:
        at_count = area_points(at_one_count(matched), measures).assign(matched=True)
        at_count = at_count[at_count["split"].isin(points["split"])]
        points = pd.concat([points, at_count], ignore_index=True)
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
    draw = partial(draw_hierarchy, points=points, correlations=correlations)
    contents.plates.append(
        Plate("fig7_hierarchy", FIG_7, captions.hierarchy(points, correlations), draw)
    )


def _why_unknown(measure: str) -> str:
    if measure in UNIT_MEASURES:
        return "The unit table has no such values for the areas fitted."
    if measure in USER_MEASURES:
        return "No values ship with spikesight. Give your own as `report.hierarchy_table`."
    return "The published scores do not cover these areas."
