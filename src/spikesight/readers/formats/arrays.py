"""Open files of named arrays: `.npy`, `.npz` and `.mat`. Nothing is ever unpickled."""

from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ...util.errors import InputError
from ...util.files import read_arrays
from ..sources import existing

SUFFIXES = (".npz", ".mat")


def read_npy(path: Path) -> np.ndarray:
    """Mapped into memory, so that only what is used is read."""
    try:
        return np.lib.format.open_memmap(existing(path), mode="r")
    except InputError:
        raise
    except (ValueError, EOFError, TokenError) as error:
        raise InputError(
            f"{path} is truncated or is not a plain .npy array ({error}). Python objects are "
            "never unpickled: save one array of numbers with `numpy.save`."
        ) from None


def read_variables(path: Path) -> dict[str, Any]:
    """The contents of an `.npz` or `.mat` file, by name."""
    if path.suffix.lower() == ".mat":
        from .matlab import read_matlab

        return read_matlab(existing(path))
    return read_arrays(path)
