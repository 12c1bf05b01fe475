"""Read MATLAB files, v7.3 included, as arrays, texts and lists."""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque, MatReadError

from ...util.files import MAX_ARCHIVE_BYTES
from ..sources import check_limit, readable
from .columns import text

MAX_DEPTH = 8  # cells in a v7.3 file can refer to themselves


def read_matlab(path: Path) -> dict[str, Any]:
    """The variables by name, with None for what cannot be read, such as MATLAB's objects.

    A row or column of cells becomes a list, and a struct array a list for each field.
    """
    faults = OSError, ValueError, TypeError, LookupError, MatReadError, zlib.error
    with readable(path, "a MATLAB file", *faults):
        return _flat(_read_v73(path) if h5py.is_hdf5(path) else _read_v5(path))


def _flat(struct: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in struct.items():
        path = prefix + name
        fields |= _flat(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return fields


def _cells(cells: list[Any], shape: tuple[int, ...]) -> Any:
    """A grid of cells, such as units by trials, must not pass for a list of units."""
    if len(cells) == max(shape, default=1):
        return cells
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def _texts(rows: list[str]) -> Any:
    return text("".join(rows)) if len(rows) < 2 else [text(row) for row in rows]


def _read_v5(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {name: _from_v5(x) for name, x in loadmat(file).items() if name[:2] != "__"}


def _from_v5(value: Any) -> Any:
    if isinstance(value, MatlabOpaque) or not isinstance(value, np.ndarray):
        return None
    if value.dtype.names:
        fields = value.flat[0] if value.size == 1 else value
        return {name: _from_v5(fields[name]) for name in value.dtype.names}
    if value.dtype.kind == "O":
        return _cells([_from_v5(cell) for cell in value.flat], value.shape)
    return _texts(value.ravel().tolist()) if value.dtype.kind == "U" else value


def _read_v73(path: Path) -> dict[str, Any]:
    n_bytes = 0

    def convert(node: Any, depth: int) -> Any:
        nonlocal n_bytes
        kind = text(node.attrs.get("MATLAB_class"))
        if {"MATLAB_object_decode", "MATLAB_sparse"} & set(node.attrs) or depth > MAX_DEPTH:
            return None
        if node.attrs.get("MATLAB_empty"):
            return "" if kind == "char" else np.empty(0)
        if isinstance(node, h5py.Group):
            return {name: convert(field, depth + 1) for name, field in node.items()}
        n_bytes += node.nbytes
        check_limit(n_bytes, MAX_ARCHIVE_BYTES, "bytes unpacked", "Save the spikes alone.")
        value = np.asarray(node[()]).T  # MATLAB's arrays are in column-major order
        if h5py.check_ref_dtype(node.dtype):
            return _cells([convert(file[cell], depth + 1) for cell in value.flat], value.shape)
        if kind == "char":
            return _texts(["".join(map(chr, row)) for row in np.atleast_2d(value).tolist()])
        return value

    with h5py.File(path, "r") as file:
        return {name: convert(node, 0) for name, node in file.items() if name[0] != "#"}
