"""Tell which format a recording is in, and hand it to that format's reader."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data.recording import Recording
from ...util.errors import InputError
from ...util.files import HEADER
from ..options import DataOptions
from ..sources import existing, is_path
from ..spikes import Spikes
from . import arrays, phy
from .columns import SPIKE_TIME, UNIT_COLUMNS, named
from .counts import COUNTS, from_counts
from .nwb import read_nwb
from .objects import from_object
from .spike_tables import from_table, from_variables

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".gz", ".xlsx")
TIMES = {"spike_times": ("spike_trains", *SPIKE_TIME)}

# Spike times, or else counts with any movie that is stored beside them.
Opened = Spikes | tuple[Recording, Any]


def open_source(source: Any, options: DataOptions) -> Opened:
    path = existing(source) if is_path(source) else None
    suffix = path.suffix.lower() if path and path.is_file() else None
    if suffix not in (".nwb", *arrays.SUFFIXES):
        options.refuse("This is not a .mat, .npz or .nwb file", "variable")
    if path and phy.find_folder(path):
        return phy.read_phy(path, options.sampling_rate)
    if path and suffix == ".nwb":
        return read_nwb(path, options)
    if suffix in TABLE_SUFFIXES or isinstance(source, pd.DataFrame):
        return from_table(source, options.sampling_rate, options.spike_id_column)
    if suffix == ".npy" or isinstance(source, np.ndarray):
        counts = arrays.read_npy(path) if path else source
        return from_counts({"counts": counts}, options.count_axes)
    if path and suffix in arrays.SUFFIXES:
        variables = arrays.read_variables(path)
        if HEADER not in variables:
            return _from_variables(variables, options)
        source = Recording.load(path, variables)
    if isinstance(source, Recording):
        options.refuse("This is a Recording", "variable", "count_axes")
        return source, None
    if isinstance(source, Mapping) and "counts" in list(source):
        return from_counts(source, options.count_axes)
    if path is None:
        return from_object(source, options.sampling_rate)
    if (path / ".zgroup").exists() or (path / "zarr.json").exists():
        raise InputError(
            "This is a Zarr store, which is not read. Export it as HDF5 with pynwb's "
            "`NWBHDF5IO.export`, or load a sorting with SpikeInterface and pass that."
        )
    raise InputError(
        f"{path} holds no spikes that can be read. Name a Kilosort or Phy folder, which has "
        "spike_times.npy, an Allen cache, or a .nwb, .csv, .tsv, .xlsx, .mat, .npz or .npy file."
    )


def _from_variables(variables: dict[str, Any], options: DataOptions) -> Opened:
    """The spikes, described by the variables in their struct and in those around it."""
    structs: dict[str, dict[str, Any]] = {}  # by the prefix of their fields
    for path, value in variables.items():
        name = path.rpartition(".")[2]
        structs.setdefault(path.removesuffix(name), {})[name] = value
    found = {prefix: _likely_spikes(fields) for prefix, fields in structs.items()}
    outer = found.pop("", [])
    inner = [prefix + name for prefix, names in found.items() for name in names]
    # Many things have a `time`, but these names leave no doubt.
    is_plain = named(outer, {**COUNTS, "spike_times": ()})
    likely = outer if is_plain or not inner else inner
    path = arrays.choose(variables, likely, options.variable, "--variable")

    name = path.rpartition(".")[2]
    around = sorted(filter(path.startswith, structs), key=len)
    beside = {key: value for prefix in around for key, value in structs[prefix].items()}
    needed = name, *named(beside, UNIT_COLUMNS).values()
    if unread := [key for key in needed if beside[key] is None]:
        raise InputError(
            f"`{unread[0]}` is a MATLAB table, string, categorical or sparse array, which is not "
            "read. Convert it with `table2struct`, `cellstr` or `full`, or use `writetable`."
        )
    if _is_matrix(beside[name]) and not named([name], TIMES):
        counts = beside.pop(name)
        return from_counts({**beside, "counts": counts}, options.count_axes)
    return from_variables(beside, name, options)


def _likely_spikes(fields: dict[str, Any]) -> list[str]:
    """Counts, or else times. A vector named like counts is each unit's total."""
    matrices = [name for name, value in fields.items() if _is_matrix(value)]
    found = named(matrices, {"counts": (*COUNTS["counts"], "arr_0")}) | named(fields, TIMES)
    return list(found.values())[:1]


def _is_matrix(value: Any) -> bool:
    is_numeric = isinstance(value, np.ndarray) and value.dtype != object
    return is_numeric and (value.ndim > 2 or value.size > max(value.shape, default=1))
