"""Arrays that are kept on disk once they are too large to hold in memory."""

import math
import mmap
import shutil
import zipfile
from collections.abc import Mapping
from tempfile import TemporaryFile

import numpy as np

from .errors import InputError
from .files import PathLike, atomic
from .scratch import scratch_dir

MAX_BYTES = 2**30
PIECE_BYTES = 2**26


def large_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """float32. Its file, if it has one, goes when the array does."""
    if (size := 4 * math.prod(shape)) <= MAX_BYTES:
        return np.zeros(shape, np.float32)
    scratch_dir().mkdir(parents=True, exist_ok=True)
    if size > shutil.disk_usage(scratch_dir()).free:  # a mapped file that fills the disk is fatal
        raise InputError(
            f"The reconstructions take {size / 1e9:.1f} GB, and {scratch_dir()} has less free. "
            "Set SPIKESIGHT_SCRATCH to another disk, or lower `size` or `max_folds`."
        )
    with TemporaryFile(dir=scratch_dir()) as file:
        return np.memmap(file, np.float32, "w+", shape=shape)


def release(array: np.ndarray) -> None:
    """Give back the memory of the parts that have been used, if they are also on disk."""
    if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)


def write_in_pieces(path: PathLike, arrays: Mapping[str, np.ndarray]) -> None:
    """An `.npz` file, without ever having the whole of an array in memory."""
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for piece in np.array_split(array, 1 + array.nbytes // PIECE_BYTES):
                    file.write(piece.tobytes())
                    release(array)
