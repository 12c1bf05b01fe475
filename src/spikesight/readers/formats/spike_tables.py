"""Read spike times from a table with a row per spike, or from named arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..options import DataOptions
from ..spikes import Spikes, by_unit, check_spike_count, from_trains, in_seconds
from ..units import as_vector, describe_units
from .columns import AREA, NUMBERED, SESSION, SPIKE_TIME, UNIT, named, ticks_per_second
from .counts import scalar, stored_rate
from .tables import read_table
from .trials import from_trials, is_grid

# Sorters often number units afresh on each of these.
SITES = {
    site: [site + end for end in ("_id", *NUMBERED)]
    for site in ("probe", "shank", "tetrode", "tt", "channel", "chan", "ch", "electrode")
}
COLUMNS: dict[str, Any] = {"unit_id": UNIT, "time": SPIKE_TIME, "area": AREA, "session": SESSION}
VARIABLES = {
    "frame_times": ("frame_onsets", "repeat_onsets"),
    "frame_rate": ("fps",),
    "simulated": (),
}


def from_table(source: Any, sampling_rate: float | None, id_column: str | None = None) -> Spikes:
    """With `id_column`, the user has said what tells cells apart, and sites are not looked at."""
    columns = COLUMNS if id_column else COLUMNS | SITES
    needed = ["unit_id", "time"]
    table = read_table(source, columns, needed, numbers=["time"], others=False, id_column=id_column)
    headers = table.attrs["headers"]
    ticks = ticks_per_second(headers["time"], sampling_rate) or sampling_rate
    ids, trains, rows = by_unit(in_seconds(table.pop("time"), ticks), table.pop("unit_id"))
    described = {name: _per_unit(table[name], headers, rows, ids) for name in table}
    units = describe_units(len(ids), {"unit_id": ids, **described})
    notes = {"id_column": id_column} if id_column else {}
    return Spikes(trains, units, sampling_rate, provenance=notes)


def _per_unit(labels: pd.Series, headers: dict[Any, str], rows: np.ndarray, ids: pd.Index) -> list:
    """The one label that the spikes of each unit carry; it need not be on all of them."""
    codes = labels.cat.codes.to_numpy()
    rows, codes = rows[codes >= 0], codes[codes >= 0]
    chosen = np.full(len(ids), -1)
    chosen[rows] = codes
    names = [*labels.cat.categories, ""]
    if (differs := chosen[rows] != codes).any():
        at = differs.argmax()
        joined = "+".join(headers[name] for name in (*SITES, "unit_id") if name in headers)
        remedy = "Give different cells different ids, or correct the column."
        if labels.name in SITES:
            remedy = (
                f"If these are different cells, give --id-column '{joined}'. If they are one, "
                f"give --id-column '{headers['unit_id']}'."
            )
        raise InputError(
            f"Unit {ids[rows[at]]} has `{headers[labels.name]}` {names[codes[at]]} in some rows "
            f"and {names[chosen[rows[at]]]} in others. {remedy}"
        )
    return [names[code] for code in chosen]


def from_variables(variables: Mapping[str, Any], name: str, options: DataOptions) -> Spikes:
    """From the times in `name`: a vector for each unit or trial, or one for all spikes."""
    rest = dict(variables)
    times, sampling_rate = rest.pop(name), options.sampling_rate
    known = {key: rest.pop(spelling) for key, spelling in named(rest, VARIABLES).items()}
    ticks = ticks_per_second(name, sampling_rate) or sampling_rate
    if is_grid(times):
        spikes = from_trials(times, rest, ticks, options.count_axes)
    elif isinstance(times, list):
        spikes = from_trains(times, rest, ticks)
    else:
        times = in_seconds(times, ticks)
        check_spike_count(len(times))
        vectors = {name: as_vector(value) for name, value in rest.items()}
        per_spike = {k: v for k, v in vectors.items() if v is not None and len(v) == len(times)}
        if not named(per_spike, {"unit_id": UNIT}):
            raise InputError(
                f"Nothing says which unit each of the {len(times):,} spikes belongs to. Save a "
                "`unit_id` or `spike_clusters` vector of the same length, or give --variable."
            )
        table = pd.DataFrame({"spike_time_s": times, **per_spike})
        spikes = from_table(table, None, options.spike_id_column)
        per_unit = {name: value for name, value in rest.items() if name not in per_spike}
        if named(per_unit, {"area": AREA, "session": SESSION}):
            spikes = replace(spikes, units=_described(spikes.units, per_unit))
    return replace(
        spikes,
        sampling_rate=sampling_rate,
        frame_times=spikes.frame_times if spikes.is_by_trial else known.get("frame_times"),
        frame_rate=stored_rate(known),
        simulated=bool(scalar(known, "simulated")),
    )


def _described(units: pd.DataFrame, variables: Mapping[str, Any]) -> pd.DataFrame:
    """Add vectors that are in ascending order of id, or beside a list of their own ids."""
    ids = {} if named(variables, {"unit_id": UNIT}) else {"unit_id": units.index}
    more = describe_units(len(units), {**variables, **ids})
    if set(more.index) != set(units.index):
        raise InputError("The list of unit ids differs from the ids of the spikes. Correct it.")
    return units.assign(**(more if named(variables, {"area": AREA}) else more.drop(columns="area")))
