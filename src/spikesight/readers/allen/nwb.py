"""The tables of a session NWB, read with h5py. An extract holds them under the same names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ...util.errors import InputError

# Each movie's template number. The first is the paper's.
MOVIES = {"natural_movie_three": 3, "natural_movie_one": 1, "natural_movie_one_more_repeats": 1}
SCENES, N_SCENES = "natural_scenes", 118
STIMULI = (*MOVIES, SCENES)
POSITIONS = (
    "anterior_posterior_ccf_coordinate",
    "dorsal_ventral_ccf_coordinate",
    "left_right_ccf_coordinate",
)

ELECTRODES = "general/extracellular_ephys/electrodes"
INVALID_TIMES = "intervals/invalid_times"
SPIKE_TIMES = "units/spike_times"
SPIKE_INDEX = "units/spike_times_index"
FETCHED = "units/fetched"  # only in extracts: whether each unit's spike times are there
RUNNING = (
    "processing/running/running_speed/timestamps",
    "processing/running/running_speed_end_times/timestamps",
    "processing/running/running_speed/data",
)
PUPIL = (
    "processing/raw_gaze_mapping/eye_area/timestamps",
    "processing/eye_tracking/pupil_ellipse_fits/width",
    "processing/eye_tracking/pupil_ellipse_fits/height",
)
_UNIT_COLUMNS = (
    "id",
    "peak_channel_id",
    "quality",
    "amplitude_cutoff",
    "presence_ratio",
    "isi_violations",
)
_ELECTRODE_COLUMNS = ("id", "valid_data", "location", "group_name", "x", "y", "z")
_PRESENTATION_COLUMNS = ("start_time", "stop_time", "frame")
_INVALID_COLUMNS = ("start_time", "stop_time", "tags", "tags_index")


@contextmanager
def opened(source: Any, name: Path | str | None = None) -> Iterator[h5py.File]:
    """Open a path, or a file object called `name`, read-only, and explain any damage."""
    try:
        with h5py.File(source, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        if getattr(error, "errno", None):  # absent, forbidden or locked, but not damaged
            raise InputError(
                f"Cannot read {name or source} ({error}). Check the path, the permissions, and "
                "that no other program is writing to it."
            ) from None
        raise InputError(
            f"{name or source} is truncated, damaged or not an Allen session ({error}). "
            "Move it out of the way and download it again."
        ) from None


def is_session(file: h5py.File) -> bool:
    """Allen's other projects share the layout, but not the movies."""
    has_layout = "units/peak_channel_id" in file and f"{ELECTRODES}/valid_data" in file
    return has_layout and any(stimulus in MOVIES for stimulus in stimuli(file))


def datasets_used(file: h5py.File) -> list[str]:
    """The names of everything that this module reads, apart from the spikes."""
    tables = {
        "units": _UNIT_COLUMNS,
        ELECTRODES: _ELECTRODE_COLUMNS,
        **{f"intervals/{name}_presentations": _PRESENTATION_COLUMNS for name in stimuli(file)},
        **({INVALID_TIMES: _INVALID_COLUMNS} if INVALID_TIMES in file else {}),
    }
    columns = [f"{table}/{column}" for table in tables for column in tables[table]]
    return ["identifier", *columns, *(name for name in RUNNING + PUPIL if name in file)]


def session_id(file: h5py.File) -> str:
    return str(_values(file["identifier"]))


def stimuli(file: h5py.File) -> list[str]:
    return [stimulus for stimulus in STIMULI if f"intervals/{stimulus}_presentations" in file]


def lacks_scenes(file: h5py.File) -> bool:
    """Whether this is an extract with only the movies' tables, of a session that had scenes too.

    Every session that showed movie three showed the scenes.
    """
    shown = stimuli(file)
    return FETCHED in file and "natural_movie_three" in shown and SCENES not in shown


def units(file: h5py.File) -> pd.DataFrame:
    """Every unit, noise included, in the file's order, with what its peak channel says of it."""
    channels = _table(file[ELECTRODES], _ELECTRODE_COLUMNS).set_index("id")
    channels = channels.rename(columns=dict(zip("xyz", POSITIONS, strict=True)))
    # AllenSDK merges subdivisions such as DG-mo into their structure.
    channels["area"] = channels["location"].str.split("-").str[0]
    channels["in_brain"] = ~channels["location"].isin(["", "None"])
    table = _table(file["units"], _UNIT_COLUMNS).set_index("id").rename_axis("unit_id")
    table["fetched"] = file[FETCHED][()] if FETCHED in file else True
    return table.join(channels.rename(columns={"group_name": "probe"}), on="peak_channel_id")


def spike_offsets(file: h5py.File) -> np.ndarray:
    """Row i of the unit table owns `spike_times[offsets[i]:offsets[i + 1]]`."""
    offsets = np.concatenate([[0], file[SPIKE_INDEX][()].astype(np.int64)])
    if (
        len(offsets) != len(file["units/id"]) + 1
        or offsets[-1] != len(file[SPIKE_TIMES])
        or (np.diff(offsets) < 0).any()
    ):
        raise OSError("its spike index does not fit its spike times")
    return offsets


def spike_trains(file: h5py.File, rows: np.ndarray) -> Iterator[np.ndarray]:
    offsets, times = spike_offsets(file), file[SPIKE_TIMES]
    return (times[offsets[row] : offsets[row + 1]] for row in rows)


def presentations(file: h5py.File, stimulus: str) -> pd.DataFrame:
    return _table(file[f"intervals/{stimulus}_presentations"], _PRESENTATION_COLUMNS)


def invalid_times(file: h5py.File) -> pd.DataFrame:
    """Columns `start_time`, `stop_time` and `tags`. A flawless session has no such table."""
    if INVALID_TIMES not in file:
        return pd.DataFrame()
    group = file[INVALID_TIMES]
    tags = np.split(_values(group["tags"]), group["tags_index"][()].astype(np.int64))[:-1]
    return _table(group, ("start_time", "stop_time")).assign(tags=[list(row) for row in tags])


def series(file: h5py.File, names: tuple[str, ...]) -> list[np.ndarray] | None:
    """Datasets sampled together, such as `RUNNING`; None if the session lacks them."""
    if not all(name in file for name in names):
        return None
    return [file[name][()] for name in names]


def _table(group: h5py.Group, columns: tuple[str, ...]) -> pd.DataFrame:
    values = {column: _values(group[column]) for column in columns}
    if len({len(column) for column in values.values()}) > 1:
        raise OSError(f"the columns of {group.name} differ in length")
    return pd.DataFrame(values)


def _values(dataset: h5py.Dataset) -> Any:
    return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[()]
