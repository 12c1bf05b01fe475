"""Read MATLAB files, v7.3 included, as arrays, texts and lists."""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque, MatReadError

from ...util.errors import InputError
from ...util.files import MAX_ARCHIVE_BYTES
from .columns import text

MAX_DEPTH = 4  # a struct of structs of cells of vectors


def read_matlab(path: Path) -> dict[str, Any]:
    """The variables by name, with None for objects that only MATLAB can open.

    A row or column of cells becomes a list, and a struct array a list for each field.
    """
    try:
        return _flat(_read_v73(path) if h5py.is_hdf5(path) else _read_v5(path))
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, MatReadError, zlib.error) as error:
        raise InputError(
            f"{path} is truncated or is not a MATLAB file ({error}). Copy or save it again."
        ) from None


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
    def convert(value: Any, depth: int) -> Any:
        if isinstance(value, MatlabOpaque):
            return None
        if not isinstance(value, np.ndarray) or depth > MAX_DEPTH:
            return np.empty(0)
        if value.dtype.names:
            if value.size == 1:
                return {name: convert(value[name].item(), depth + 1) for name in value.dtype.names}
            return {name: convert(value[name], depth) for name in value.dtype.names}
        if value.dtype.kind == "O":
            return _cells([convert(cell, depth + 1) for cell in value.flat], value.shape)
        return _texts(value.ravel().tolist()) if value.dtype.kind == "U" else value

    with path.open("rb") as file:
        variables = loadmat(file)
    return {name: convert(value, 0) for name, value in variables.items() if name[:2] != "__"}


def _read_v73(path: Path) -> dict[str, Any]:
    unread = MAX_ARCHIVE_BYTES

    def convert(node: Any, depth: int) -> Any:
        nonlocal unread
        kind = text(node.attrs.get("MATLAB_class"))
        if "MATLAB_object_decode" in node.attrs:
            return None
        if node.attrs.get("MATLAB_empty") or "MATLAB_sparse" in node.attrs or depth > MAX_DEPTH:
            return "" if kind == "char" else np.empty(0)
        if isinstance(node, h5py.Group):
            return {name: convert(field, depth + 1) for name, field in node.items()}
        unread -= node.nbytes
        if unread < 0:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_ARCHIVE_BYTES // 2**30} GiB. "
                "Save the spikes alone."
            )
        value = np.asarray(node[()]).T  # MATLAB's arrays are in column-major order
        if h5py.check_ref_dtype(node.dtype):
            return _cells([convert(file[cell], depth + 1) for cell in value.flat], value.shape)
        if kind == "char":
            return _texts(["".join(map(chr, row)) for row in np.atleast_2d(value).tolist()])
        return value

    with h5py.File(path, "r") as file:
        return {name: convert(node, 0) for name, node in file.items() if name[0] != "#"}
