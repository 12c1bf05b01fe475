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
from .formats.columns import LABEL, UNIT, UNIT_COLUMNS, id_text, named, plain_name, text, unit_ids
from .formats.tables import read_table
from .formats.values import require_once, require_values
from .sources import check_limit, name_of, naming

MAX_UNITS = 1_000_000

log = logging.getLogger(__name__)


def check_unit_count(n_units: int) -> None:
    check_limit(n_units, MAX_UNITS, "units", "Check that this is the output of a spike sorter.")


def describe_units(n_units: int, variables: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each unit, from those `variables` that have one value for each.

    Without ids, units are numbered from 0. One area or session may stand for all units.
    """
    check_unit_count(n_units)
    known = {spelling: name for name, spelling in named(variables, UNIT_COLUMNS).items()}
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
                "and that counts are (repeats, frames, units), or give --count-axes."
            )
    ids = columns.pop("unit_id", None)
    index = pd.RangeIndex(n_units, name="unit_id") if ids is None else unit_ids(ids)
    areas = [area or UNKNOWN_AREA for area in columns.pop("area", [""] * n_units)]
    texts = [name for name, column in columns.items() if isinstance(column, list)]
    if label := named(texts, {"label": LABEL}).get("label"):
        columns["label"] = [value or "unsorted" for value in columns[label]]
    return pd.DataFrame({"area": areas, **columns}, index)


def with_sorter_ids(units: pd.DataFrame, column: str) -> pd.DataFrame:
    """Undo an export's renumbering, where `column` still has an id for every unit."""
    ids = unit_ids(units.get(column, units.index))
    if ids.equals(units.index) or ids.has_duplicates or "" in ids:
        return units
    return units.assign(file_id=units.index).set_axis(ids)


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


def with_unit_table(recording: Recording, source: Any, id_column: str | None) -> Recording:
    """Add the columns of a user's table, matched by unit id. They replace those already there."""
    units = recording.units
    header, _, target = (id_column or "").partition("=")
    with naming(source):
        table = _keyed_table(source, header)
        if "unit_id" in table:
            table = _matched(table, _ids_meant(table, units, target), name_of(source))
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


def _keyed_table(source: Any, header: str) -> pd.DataFrame:
    """With a `unit_id` column, unless no column could hold ids."""
    table = read_table(source, UNIT_COLUMNS, id_column=header)
    row_labels = table.pop("index") if "index" in table else None  # as pandas and R write them
    if "unit_id" in table:
        return table
    for name, values in table.items():
        has_fractions = values.dtype.kind == "f" and (values % 1).any()
        if 1 < values.nunique() == len(values) and not has_fractions and name not in UNIT_COLUMNS:
            raise InputError(
                f"No column is named `unit_id`, and `{name}` could hold ids. If it does, give "
                f"--id-column {name}. If not, add a `unit_id` column."
            )
    return table if row_labels is None else table.assign(unit_id=row_labels)


def _ids_meant(table: pd.DataFrame, units: pd.DataFrame, target: str) -> pd.Index:
    """Units may have several ids, such as the sorter's and an export's. Which are the table's?"""
    header = table.attrs["headers"].get("unit_id", "unit_id")
    others = [name for name in units if named([name], {"id": UNIT}) or name == target]
    kinds = {"unit_id": units.index, **{name: units[name] for name in others}}
    kinds = {name: pd.Index(map(id_text, ids)) for name, ids in kinds.items()}
    kinds = {name: ids for name, ids in kinds.items() if ids.is_unique}
    if target and target not in kinds:
        raise InputError(f"The units have no ids `{target}`. Choose from {', '.join(kinds)}.")
    namesakes = [name for name in list(kinds)[1:] if plain_name(name) == plain_name(header)]
    keys = set(map(id_text, table["unit_id"]))
    exact = [name for name, ids in kinds.items() if keys == set(ids)]
    overlapping = [name for name, ids in kinds.items() if keys & set(ids)]
    fitting = [target] if target else namesakes or exact or overlapping or ["unit_id"]
    if rivals := [name for name in fitting if not kinds[name].equals(kinds[fitting[0]])]:
        raise InputError(
            f"`{header}` could be the units' `{fitting[0]}` or their `{rivals[0]}`. Give "
            f"--id-column '{header}={fitting[0]}' or '{header}={rivals[0]}'."
        )
    return kinds[fitting[0]]


def _matched(table: pd.DataFrame, wanted: pd.Index, name: str) -> pd.DataFrame:
    """The table's rows in the order of the `wanted` ids, empty where it has none."""
    require_values(table, "unit_id")
    keys = table.pop("unit_id").astype(object).map(id_text)
    if "session" in table and not keys.isin(wanted).any():
        # Pooling has put the recording's name before ids that collide.
        keys = table["session"].astype(object).map(text) + ":" + keys
    used = keys.isin(wanted)
    from_one = {str(int(unit) + 1) for unit in wanted if unit.isdecimal()}
    is_shifted = not used.all() and set(keys) == from_one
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
    require_once("unit " + keys[used])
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
