"""Read spike times from a table with a row per spike, or from named arrays."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..options import DataOptions
from ..spikes import Spikes, by_unit, check_spike_count, from_trains, in_seconds
from ..units import as_vector, describe_units
from .columns import AREA, NUMBERED, SESSION, SPIKE_TIME, UNIT, named, ticks_per_second
from .counts import scalar
from .tables import read_table
from .trials import from_trials, is_grid

# Sorters often number units afresh on each of these.
SITES = {
    site: [site + end for end in ("_id", *NUMBERED)]
    for site in ("probe", "shank", "tetrode", "tt", "channel", "chan", "ch", "electrode")
}
COLUMNS = {"unit_id": UNIT, "time": SPIKE_TIME, "area": AREA, "session": SESSION, **SITES}
VARIABLES = {
    "frame_times": ("frame_onsets", "repeat_onsets"),
    "frame_rate": ("fps",),
    "simulated": (),
}


def from_table(source: Path | pd.DataFrame, sampling_rate: float | None) -> Spikes:
    table = read_table(
        source, COLUMNS, required=["unit_id", "time"], numbers=["time"], others=False
    )
    headers = table.attrs["headers"]
    ticks = ticks_per_second(headers["time"], sampling_rate) or sampling_rate
    ids, trains, rows = by_unit(in_seconds(table.pop("time"), ticks), table.pop("unit_id"))
    described = {name: _per_unit(table[name], headers[name], rows, ids) for name in table}
    return Spikes(trains, describe_units(len(ids), {"unit_id": ids, **described}), sampling_rate)


def _per_unit(labels: pd.Series, header: str, rows: np.ndarray, ids: pd.Index) -> list[str]:
    """The one label that the spikes of each unit carry; it need not be on all of them."""
    codes = labels.cat.codes.to_numpy()
    rows, codes = rows[codes >= 0], codes[codes >= 0]
    chosen = np.full(len(ids), -1)
    chosen[rows] = codes
    names = [*labels.cat.categories, ""]
    if (differs := chosen[rows] != codes).any():
        at = differs.argmax()
        raise InputError(
            f"Unit {ids[rows[at]]} has `{header}` {names[codes[at]]} in some rows and "
            f"{names[chosen[rows[at]]]} in others. If these are different cells, give each an id "
            "of its own. If they are one, correct or remove the column."
        )
    return [names[code] for code in chosen]


def from_variables(variables: Mapping[str, Any], name: str, options: DataOptions) -> Spikes:
    """From the times in `name`: a vector for each unit or trial, or one for all spikes."""
    rest = dict(variables)
    times, sampling_rate = rest.pop(name), options.sampling_rate
    known = {key: rest.pop(spelling) for key, spelling in named(rest, VARIABLES).items()}
    ticks = ticks_per_second(name, sampling_rate) or sampling_rate
    if is_grid(times):
        return from_trials(times, rest, ticks, options.count_axes, scalar(known, "frame_rate"))
    if isinstance(times, list):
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
        spikes = from_table(pd.DataFrame({"spike_time_s": times, **per_spike}), None)
        per_unit = {name: value for name, value in rest.items() if name not in per_spike}
        if named(per_unit, {"area": AREA, "session": SESSION}):
            spikes = replace(spikes, units=_described(spikes.units.index, per_unit))
    return replace(
        spikes,
        sampling_rate=sampling_rate,
        frame_times=known.get("frame_times"),
        frame_rate=scalar(known, "frame_rate"),
        simulated=bool(scalar(known, "simulated")),
    )


def _described(ids: pd.Index, variables: Mapping[str, Any]) -> pd.DataFrame:
    """Units described by vectors in ascending order of id, or beside a list of their own ids."""
    has_ids = named(variables, {"unit_id": UNIT})
    units = describe_units(len(ids), variables if has_ids else {**variables, "unit_id": ids})
    if set(units.index) != set(ids):
        raise InputError("The list of unit ids differs from the ids of the spikes. Correct it.")
    return units.loc[ids]
