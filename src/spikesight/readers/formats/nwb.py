"""Read the units table of any NWB 2 file. h5py opens it in a fraction of pynwb's time."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..spikes import Spikes, check_spike_count, in_seconds
from ..timing.frame_times import COLUMNS as FRAME_COLUMNS
from ..units import describe_units
from .columns import AREA, match_columns, text

ELECTRODES = "general/extracellular_ephys/electrodes"


def read_nwb(path: Path) -> Spikes:
    try:
        with h5py.File(path, "r") as file:
            return _read(file)
    except (OSError, KeyError, IndexError) as error:
        raise InputError(
            f"{path} is truncated or is not an NWB 2 file ({error}). Copy or save it again."
        ) from None


def _read(file: h5py.File) -> Spikes:
    if "units/spike_times" not in file:
        raise InputError(
            "The file has no units table with spike times. Use the file that holds sorted spikes."
        )
    table = file["units"]
    check_spike_count(table["spike_times"].size)
    columns = {name: column[()] for name, column in _plain_columns(table).items()}
    columns = {"unit_id": table["id"][()], **columns}
    if "quality" in columns and columns["quality"].dtype.kind in "OS":
        columns["label"] = columns.pop("quality")
    if not match_columns(columns, {"area": AREA}):
        columns["area"] = _locations(file)
    invalid = file.get("intervals/invalid_times")
    return Spikes(
        trains=[in_seconds(train, None) for train in _ragged(table, "spike_times")],
        units=describe_units(len(table["id"]), columns),
        frame_times=_frame_times(file),
        observed=_ragged(table, "obs_intervals") if "obs_intervals" in table else None,
        invalid=np.c_[invalid["start_time"][()], invalid["stop_time"][()]] if invalid else None,
    )


def _plain_columns(table: h5py.Group) -> dict[str, h5py.Dataset]:
    """Those with one number or text in each row."""
    return {
        name: table[name]
        for name in map(text, table.attrs.get("colnames", ()))
        if f"{name}_index" not in table
        and name != "unit_id"
        and table[name].ndim == 1
        and (table[name].dtype.kind in "buif" or h5py.check_string_dtype(table[name].dtype))
    }


def _ragged(table: h5py.Group, name: str) -> list[np.ndarray]:
    values = table[name][()]
    if f"{name}_index" not in table:
        return [np.atleast_1d(row) for row in values]
    return np.split(values, table[f"{name}_index"][()].astype(np.int64))[:-1]


def _locations(file: h5py.File) -> list[str]:
    """Where each unit's first or peak electrode is, or else its electrode group."""
    table = file["units"]
    if "electrodes" in table and f"{ELECTRODES}/location" in file:
        locations = file[f"{ELECTRODES}/location"][()]
        return [text(locations[at[0]]) if len(at) else "" for at in _ragged(table, "electrodes")]
    if "peak_channel_id" in table and f"{ELECTRODES}/location" in file:
        electrodes = file[ELECTRODES]
        by_id = dict(zip(electrodes["id"][()], electrodes["location"][()], strict=True))
        return [text(by_id.get(channel)) for channel in table["peak_channel_id"][()]]
    if "electrode_group" in table:
        return [text(file[group].attrs.get("location")) for group in table["electrode_group"][()]]
    return [""] * len(table["id"])


def _frame_times(file: h5py.File) -> pd.DataFrame | None:
    """Every interval table that numbers its frames, and every `IndexSeries`, by name."""
    tables = []
    for name, table in file.get("intervals", {}).items():
        plain = _plain_columns(table)
        found = {key: list(plain)[at] for key, at in match_columns(plain, FRAME_COLUMNS).items()}
        if "frame" in found and plain[found["frame"]].dtype.kind in "uif":
            columns = {key: plain[column][()] for key, column in found.items()}
            tables.append(pd.DataFrame({"stimulus": name, **columns}))
    for name, series in file.get("stimulus/presentation", {}).items():
        if text(series.attrs.get("neurodata_type")) == "IndexSeries":
            frame = series["data"][()]
            if "timestamps" in series:
                start = series["timestamps"][()]
            else:
                first = series["starting_time"]
                start = first[()] + np.arange(len(frame)) / float(first.attrs["rate"])
            tables.append(pd.DataFrame({"stimulus": name, "frame": frame, "start": start}))
    return pd.concat(tables, ignore_index=True) if tables else None
