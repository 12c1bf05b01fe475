"""Atomic writes, and archives of arrays that are never unpickled."""

import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from .errors import InputError

PathLike = str | os.PathLike[str]
HEADER = "spikesight"
MAX_ARCHIVE_BYTES = 16 * 2**30
MAPPED_BYTES = 2**24


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` on success."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: PathLike, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", newline="\n")


def write_arrays(path: PathLike, arrays: Mapping[str, Any], compress: bool = False) -> None:
    save = np.savez_compressed if compress else np.savez
    with atomic(path) as partial, partial.open("wb") as file:
        save(file, **arrays)


def read_arrays(path: PathLike, mapped: bool = False) -> dict[str, np.ndarray]:
    """Every array of an `.npz` file.

    If `mapped`, large ones stay in the file, where workers share them and no checksum is taken.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {MAX_ARCHIVE_BYTES // 2**30} GiB. "
                    "Save fewer units, or save counts as uint8."
                )
            read = _map_member if mapped else _read_member
            return {member.filename[:-4]: read(archive, member) for member in members}
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{path} is truncated or is not an .npz file ({error}). Copy or save it again."
        ) from None


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise InputError(
            f"{archive.filename}: cannot read `{member.filename[:-4]}` ({error}). Python objects "
            "are never unpickled: save numbers as numbers, and text with `.astype(str)`."
        ) from None


def _map_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    if member.compress_type != zipfile.ZIP_STORED or member.file_size < MAPPED_BYTES:
        return _read_member(archive, member)
    with Path(str(archive.filename)).open("rb") as file:
        file.seek(member.header_offset)
        file.seek(sum(struct.unpack("<26xHH", file.read(30))), os.SEEK_CUR)  # past name and extras
        np.lib.format.read_magic(file)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.itemsize > 1 or is_fortran:  # wider values would not be aligned
            return _read_member(archive, member)
        return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape))


def write_archive(
    path: PathLike,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    compress: bool = False,
) -> None:
    """Save one of spikesight's own formats: arrays, and a JSON header that names the format."""
    text = json.dumps({"format": kind, "format_version": version, **header})
    write_arrays(path, {HEADER: np.array(text.encode()), **arrays}, compress)


def take_header(
    path: PathLike, arrays: dict[str, np.ndarray], kind: str, version: int
) -> dict[str, Any]:
    """Remove the header from `arrays` and return it, if this release can read the file."""
    header = json.loads(arrays.pop(HEADER).item()) if HEADER in arrays else {}
    if header.pop("format", None) != kind:
        raise InputError(f"{path} is not a spikesight {kind}. Check the path.")
    if (found := header.pop("format_version")) > version:
        raise InputError(
            f"{path} has {kind} format {found}, and this release reads up to {version}. "
            "Upgrade spikesight."
        )
    return header


def read_archive(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = read_arrays(path)
    return take_header(path, arrays, kind, version), arrays


def members(arrays: Mapping[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    """The arrays named `group/<name>`, by name."""
    prefix = f"{group}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
