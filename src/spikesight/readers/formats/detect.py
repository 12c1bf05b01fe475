"""Tell which format a recording is in, and hand it to that format's reader."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.recording import Recording
from ...util.errors import InputError
from ...util.files import HEADER
from ..sources import existing, is_path
from ..spikes import Spikes
from . import arrays, phy
from .columns import match_columns
from .counts import COUNTS, from_counts
from .objects import from_object
from .spike_tables import from_table, from_variables

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".gz")


def open_source(source: Any, sampling_rate: float | None) -> Recording | Spikes:
    """A `Recording` where spikes are already counted, and their times where they are not."""
    if is_path(source):
        return _open_file(existing(source), sampling_rate)
    if isinstance(source, Recording):
        return source
    if isinstance(source, np.ndarray):
        return from_counts({"counts": source})
    if isinstance(source, pd.DataFrame):
        return from_table(source, sampling_rate)
    if isinstance(source, Mapping) and "counts" in list(source):
        return from_counts(source)
    return from_object(source, sampling_rate)


def _open_file(path: Path, sampling_rate: float | None) -> Recording | Spikes:
    suffix = path.suffix.lower()
    if folder := phy.find_folder(path):
        return phy.read_phy(folder, sampling_rate)
    if path.is_dir():
        raise InputError(
            f"{path} is neither a Kilosort or Phy folder, with spike_times.npy, nor an Allen "
            "cache. Name the folder or file that holds the spikes."
        )
    if suffix == ".nwb":
        from .nwb import read_nwb

        return read_nwb(path)
    if suffix in TABLE_SUFFIXES:
        return from_table(path, sampling_rate)
    if suffix == ".npy":
        return from_counts({"counts": arrays.read_npy(path)})
    if suffix in arrays.SUFFIXES:
        variables = arrays.read_variables(path)
        if HEADER in variables:
            return Recording.load(path, variables)
        if match_columns(variables, COUNTS):
            return from_counts(variables)
        if list(variables) == ["arr_0"]:
            return from_counts({"counts": variables["arr_0"]})
        return from_variables(variables, sampling_rate)
    raise InputError(
        f"{path} is not a format that holds spikes. Give a Kilosort or Phy folder, or a file "
        "ending in .nwb, .csv, .tsv, .mat, .npz or .npy."
    )
