"""Read the units table of any NWB 2 file. h5py opens it in a fraction of pynwb's time."""

import logging
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..options import DataOptions
from ..sources import readable
from ..spikes import Spikes, check_spike_count, in_seconds
from ..timing.frame_times import COLUMNS as FRAME_COLUMNS
from ..units import describe_units, with_sorter_ids
from .arrays import choose
from .columns import AREA, named, text

ELECTRODES = "general/extracellular_ephys/electrodes"
# Where a series in `stimulus/presentation` keeps its pictures.
PICTURES = ("indexed_images", "indexed_timeseries/data")

log = logging.getLogger(__name__)


def read_nwb(path: Path, options: DataOptions) -> Spikes:
    hint = "Copy it again, or export it as HDF5 with pynwb."
    with readable(path, "NWB 2", OSError, LookupError, hint=hint), h5py.File(path, "r") as file:
        return _read(file, options)


def _read(file: h5py.File, options: DataOptions) -> Spikes:
    modules = file.get("processing", {}).items()
    places = ["units", *(f"processing/{name}/{table}" for name, m in modules for table in m)]
    tables = [place for place in places if f"{place}/spike_times" in file]
    if not tables:
        raise InputError(
            "The file has no units table with spike times; imaging and raw voltages are not read. "
            "Use the file that holds sorted spikes, or give deconvolved events as counts."
        )
    likely = ["units"] if "units" in tables else tables
    table = file[choose(tables, likely, options.variable, "--variable")]
    check_spike_count(table["spike_times"].size)
    columns = {name: column[()] for name, column in _plain_columns(table).items()}
    columns = {"unit_id": table["id"][()], **columns}
    if not named(columns, {"area": AREA}):
        columns["area"] = _locations(file, table)
    rate = options.sampling_rate
    trains = [in_seconds(train, rate) for train in _ragged(table, "spike_times")]
    frame_times, movies = _stimuli(file)
    rows = _ragged(table, "obs_intervals") if "obs_intervals" in table else []
    observed = [_closed(own) for own in rows]
    times = file.get("intervals/invalid_times", {"start_time": [], "stop_time": []})
    invalid = _closed(np.c_[times["start_time"][:], times["stop_time"][:]])
    # The file's other times share the spikes' unit if, as seconds, they would far outlast them.
    others = np.concatenate([invalid, *observed]) if frame_times is None else frame_times["start"]
    last_spike = max((train.max(initial=0) for train in trains), default=0)
    if rate and (others[np.isfinite(others)] > 20 * last_spike).any():
        observed, invalid = [own / rate for own in observed], invalid / rate
        if frame_times is not None:
            frame_times[frame_times.columns.intersection(["start", "stop", "duration"])] /= rate
    units = with_sorter_ids(describe_units(len(table["id"]), columns), "unit_name")
    return Spikes(trains, units, rate, frame_times, movies, observed or None, invalid)


def _closed(intervals: np.ndarray) -> np.ndarray:
    """NWB marks the open end of an interval with NaN."""
    intervals = intervals.reshape(-1, 2)
    return np.where(np.isnan(intervals), [-np.inf, np.inf], intervals)


def _plain_columns(table: h5py.Group) -> dict[str, h5py.Dataset]:
    """Those with one number or text in each row."""
    return {
        name: table[name]
        for name in map(text, np.atleast_1d(table.attrs.get("colnames", ())))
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


def _locations(file: h5py.File, table: h5py.Group) -> list[str]:
    """Where each unit's peak electrode is, or else all its electrodes, or else their group."""
    if f"{ELECTRODES}/location" in file:
        locations = np.array([text(place) for place in file[f"{ELECTRODES}/location"][()]])
        if "max_electrode" in table:
            return list(locations[table["max_electrode"][()].astype(np.int64)])
        if "peak_channel_id" in table:
            by_id = dict(zip(file[f"{ELECTRODES}/id"][()], locations, strict=True))
            return [by_id.get(channel, "") for channel in table["peak_channel_id"][()]]
        if "electrodes" in table:
            rows = _ragged(table, "electrodes")
            areas = [_at_peak(table, unit, locations[own]) for unit, own in enumerate(rows)]
            if n_unknown := areas.count(None):
                log.warning("%d units have electrodes in several areas, and no peak.", n_unknown)
            return [area or "" for area in areas]
    if "electrode_group" in table:
        return [text(file[group].attrs.get("location")) for group in table["electrode_group"][()]]
    return [""] * len(table["id"])


def _at_peak(table: h5py.Group, unit: int, locations: np.ndarray) -> str | None:
    """The location of the electrode with the largest mean waveform; None if that is not stored."""
    if len(set(locations)) < 2:
        return "".join(locations[:1])
    if "waveform_mean" not in table or table["waveform_mean"].ndim != 3:
        return None
    sizes = np.ptp(np.nan_to_num(table["waveform_mean"][unit]), axis=0)
    # Waveforms cover the unit's electrodes, with any padding after them.
    is_matched = len(sizes) >= len(locations) and sizes.any() and not sizes[len(locations) :].any()
    return locations[sizes.argmax()] if is_matched else None


def _stimuli(file: h5py.File) -> tuple[pd.DataFrame | None, dict[str, str]]:
    """The frame times of every stimulus that numbers its frames, and where its pictures are."""
    tables, movies = [], {}
    for name, table in file.get("intervals", {}).items():
        plain = _plain_columns(table)
        found = named(plain, FRAME_COLUMNS)
        if "frame" in found and plain[found["frame"]].dtype.kind in "uif":
            columns = {key: plain[column][()] for key, column in found.items()}
            tables.append(pd.DataFrame({"stimulus": name, **columns}))
    for name, series in file.get("stimulus/presentation", {}).items():
        if text(series.attrs.get("neurodata_type")) == "IndexSeries":
            frame, places = series["data"][()], [place for place in PICTURES if place in series]
        elif "data" in series and series["data"].ndim > 2 and series["data"].size:
            frame, places = np.arange(len(series["data"])), ["data"]
        else:
            continue
        if "timestamps" in series:
            start = series["timestamps"][()]
        else:
            first = series["starting_time"]
            start = first[()] + np.arange(len(frame)) / float(first.attrs["rate"])
        tables.append(pd.DataFrame({"stimulus": name, "frame": frame, "start": start}))
        if places:
            movies[name] = f"stimulus/presentation/{name}/{places[0]}"
    return pd.concat(tables, ignore_index=True) if tables else None, movies
