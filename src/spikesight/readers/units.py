"""Build the table of units, and add a user's own columns to it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.anatomy import in_order
from ..data.recording import UNKNOWN_AREA, Recording
from ..util.errors import InputError
from .formats.columns import UNIT_COLUMNS, id_text, match_columns, text, unit_ids
from .formats.tables import read_table
from .formats.values import place, require_values
from .sources import name_of, naming

MAX_UNITS = 1_000_000

log = logging.getLogger(__name__)


def check_unit_count(n_units: int) -> None:
    if not 0 < n_units <= MAX_UNITS:
        raise InputError(
            f"There are {n_units:,} units. Check that this is the output of a spike sorter, with "
            f"between 1 and {MAX_UNITS:,} units."
        )


def describe_units(n_units: int, variables: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each unit, from those `variables` that have one value for each.

    Without ids, units are numbered from 0. One area or session may stand for all units.
    """
    check_unit_count(n_units)
    names = list(variables)
    known = {names[at]: name for name, at in match_columns(names, UNIT_COLUMNS).items()}
    columns: dict[str, Any] = {}
    for name, variable in variables.items():
        values = as_vector(variable)
        if values is not None and len(values) == 1 and known.get(name) in ("area", "session"):
            values = values.repeat(n_units)
        if values is not None and len(values) == n_units:
            is_text = values.dtype.kind not in "buif" or known.get(name) in ("area", "session")
            native = values.astype(values.dtype.newbyteorder("="))
            columns[known.get(name, name)] = [text(x) for x in values] if is_text else native
        elif name in known:
            raise InputError(
                f"`{name}` does not have one value for each of the {n_units} units. Check it, "
                "and that counts are (repeats, frames, units)."
            )
    ids = columns.pop("unit_id", None)
    index = pd.RangeIndex(n_units, name="unit_id") if ids is None else unit_ids(ids)
    areas = [area or UNKNOWN_AREA for area in columns.pop("area", [""] * n_units)]
    return pd.DataFrame({"area": areas, **columns}, index)


def as_vector(variable: Any) -> np.ndarray | None:
    """None unless `variable` is a row or column of numbers or of texts."""
    if isinstance(variable, list):
        items = [x.item() if isinstance(x, np.ndarray) and x.size == 1 else x for x in variable]
        items = [np.nan if isinstance(x, np.ndarray) and x.size == 0 else x for x in items]
        if not all(map(np.isscalar, items)):
            return None
        variable = np.array(items, object if any(isinstance(x, str) for x in items) else None)
    values = np.asarray(variable)
    if values.dtype.kind == "O" and not all(x is None or np.isscalar(x) for x in values.flat):
        return None
    is_flat = values.size == max(values.shape, default=1) and values.dtype.kind in "buifSUO"
    return values.ravel() if is_flat else None


def with_unit_table(recording: Recording, source: Any) -> Recording:
    """Add the columns of a user's table, matched by unit id. They replace those already there."""
    units = recording.units
    with naming(source):
        table = read_table(source, UNIT_COLUMNS)
        if "index" in table:  # the unnamed row labels that pandas and R write
            labels = table.pop("index")
            table["unit_id"] = table.get("unit_id", labels)
        if "unit_id" in table:
            table = _matched(table, units, name_of(source))
        elif not (units.index.equals(pd.RangeIndex(len(units))) and len(table) == len(units)):
            raise InputError(
                "No column is named `unit_id`, `unit` or `cluster_id`. Add one, so that rows can "
                "be matched to units."
            )
    units = units.copy()
    for name, column in table.set_axis(units.index).items():
        values = column.astype(object) if column.dtype == "category" else column
        units[name] = values.where(values.notna(), units[name]) if name in units else values
    if "session" in table:
        units["session"] = [text(session) or UNKNOWN_AREA for session in units["session"]]
    return replace(recording, units=units)


def _matched(table: pd.DataFrame, units: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table's rows in the order of `units`, empty where it has none."""
    require_values(table, "unit_id")
    wanted = pd.Index([id_text(unit) for unit in units.index])
    keys = table.pop("unit_id").astype(object).map(id_text)
    if "session" in table and not keys.isin(wanted).any():
        # Pooling has put the recording's name before ids that collide.
        keys = table["session"].astype(object).map(text) + ":" + keys
    used = keys.isin(wanted)
    is_shifted = not used.all() and set(keys) == {
        str(unit + 1) for unit in units.index if isinstance(unit, int)
    }
    if is_shifted or not used.any():
        remedy = "Use the ids of the recording."
        if is_shifted:
            remedy = "They look counted from 1: subtract 1."
        elif ":" in wanted[0]:
            remedy = "Give one table for each recording, or a `session` column with their names."
        raise InputError(
            f"The table has unit ids {', '.join(keys.iloc[:3])}, ... but the recording has "
            f"{', '.join(wanted[:3])}, ... {remedy}"
        )
    if (twice := keys.duplicated() & used).any():
        raise InputError(
            f"{place(twice)} lists unit {keys[twice].iloc[0]} again. Give each unit one row."
        )
    if absent := len(wanted) - used.sum():
        log.warning("%s has no row for %d of %d units.", name, absent, len(wanted))
    return table[used].set_axis(pd.Index(keys[used])).reindex(wanted)


def in_areas(recording: Recording, areas: Sequence[str]) -> Recording:
    present = set(recording.units["area"])
    if absent := [area for area in areas if area not in present]:
        raise InputError(
            f"No unit is in area {', '.join(absent)}. Choose from {', '.join(in_order(present))}."
        )
    keep = recording.units["area"].isin(areas).to_numpy()
    return recording if keep.all() else recording.select(keep)
