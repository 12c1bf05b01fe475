"""Open files of named arrays: `.npy`, `.npz` and `.mat`. Nothing is ever unpickled."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ...util.errors import InputError
from ...util.files import read_arrays
from ..sources import existing, readable
from .columns import plain_name

SUFFIXES = (".npz", ".mat")


def read_npy(path: Path) -> np.ndarray:
    """Mapped into memory, so that only what is used is read."""
    faults = ValueError, EOFError, TokenError
    hint = "Python objects are never unpickled: save one array of numbers with `numpy.save`."
    with readable(path, "a plain .npy array", *faults, hint=hint), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Reading `.npy`")  # saved by Python 2
        return np.lib.format.open_memmap(existing(path), mode="r")


def read_variables(path: Path) -> dict[str, Any]:
    """The contents of an `.npz` or `.mat` file, by name. A struct's are `struct.field`."""
    if path.suffix.lower() == ".mat":
        from .matlab import read_matlab

        return read_matlab(path)
    return read_arrays(path)


def choose(names: Collection[str], likely: Sequence[str], given: str | None, option: str) -> str:
    """The variable that the user named, or else the only likely one."""
    chosen = likely if given is None else [name for name in names if name == given.strip("/")]
    if len(chosen) != 1:
        held = ", ".join(list(chosen or names)[:30])
        remedy = f"Name the one to read with {option}." if held else "Check the path."
        raise InputError(f"The file holds {held or 'nothing of the kind'}. {remedy}")
    return chosen[0]


def in_order(array: np.ndarray, axes: str, wanted: Sequence[str], option: str) -> np.ndarray:
    """An array whose axes are named in `axes`, with the `wanted` ones. Any it lacks are 1 long."""
    given = plain_name(axes).replace("trials", "repeats").replace("color", "colour").split("_")
    if not len(given) == len(set(given) & set(wanted)) == array.ndim:
        raise InputError(
            f"{option} is {axes}, and the array has shape {array.shape}. Name each of its axes "
            f"once, from {', '.join(wanted)}."
        )
    given += [name for name in wanted if name not in given]
    padded = np.expand_dims(array, tuple(range(array.ndim, len(wanted))))
    return padded.transpose([given.index(name) for name in wanted])
