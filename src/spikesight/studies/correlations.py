"""Areas' scores against their tuning and their place in the hierarchy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..data.anatomy import HIERARCHY_SCORES
from ..evaluation.intervals import MAX_EXACT, exact_correlation
from .table import scores_of

TUNING = ("g_osi_sg", "g_osi_dg", "g_dsi_dg")
UNIT_MEASURES = (*TUNING, "area_rf")
USER_MEASURES = ("hierarchical_level", "rf_diameter")
MIN_AREAS = 3
COLUMNS = ["split", "measure", "score", "matched", "n_areas", "areas", "r", "p_value"]


def area_measures(
    units: pd.DataFrame, hierarchy: Mapping[str, Mapping[str, float]]
) -> pd.DataFrame:
    """Columns `area` (in lower case, as studies match it), `measure`, `value` and `sd`."""
    lines = []
    for measure in (name for name in UNIT_MEASURES if name in units):
        values = pd.to_numeric(units[measure], errors="coerce").astype(float)
        for area, own in values[np.isfinite(values)].groupby(units["area"].astype(str)):
            lines.append((str(area).lower(), measure, own.mean(), own.std()))
    for measure, published in {**HIERARCHY_SCORES, **hierarchy}.items():
        lines += [(area.lower(), measure, value, np.nan) for area, value in published.items()]
    return pd.DataFrame(lines, columns=["area", "measure", "value", "sd"])


def area_points(table: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Each area's first unshuffled fit on each split, once for each measure known of it."""
    rows = table[~table["shuffle"] & (table["source"] == "spikes")]
    rows = rows.assign(name=rows["population"], area=rows["population"].map(str.lower))
    rows = rows.drop_duplicates(["split", "area"])
    rows = rows.assign(order=range(len(rows)))
    return rows.merge(measures, on="area").sort_values("order", kind="stable")


def at_one_count(table: pd.DataFrame) -> pd.DataFrame:
    """The rows at the number of cells that most populations have; the largest, in a tie."""
    populations = table.groupby("cells")["population"].nunique()
    return table[table["cells"] == populations[::-1].idxmax()]


def correlate(points: pd.DataFrame) -> pd.DataFrame:
    """Pearson's R over areas. p is exact and uncorrected, and NaN past `MAX_EXACT` areas."""
    lines = []
    for (split, measure, matched), rows in points.groupby(
        ["split", "measure", "matched"], sort=False
    ):
        for score in scores_of(str(split))[:2]:
            if found := correlation_of(rows, score):
                lines.append(
                    [split, measure, score, matched, len(rows), " ".join(rows["name"]), *found]
                )
    return pd.DataFrame(lines, columns=COLUMNS)


def correlation_of(points: pd.DataFrame, score: str) -> tuple[float, float] | None:
    x, y = points["value"].tolist(), points[score].tolist()
    if len(x) < MIN_AREAS or min(np.ptp(x), np.ptp(y)) <= 1e-9:
        return None
    return exact_correlation(x, y) if len(x) <= MAX_EXACT else (np.corrcoef(x, y)[0, 1], np.nan)
