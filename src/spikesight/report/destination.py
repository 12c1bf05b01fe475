"""The folder that `fit` and `decode` write: whole, from one run, and never over others' files."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ..util.errors import InputError
from ..util.files import HEADER, PathLike

CHECKPOINT = "checkpoint.npz"
IMAGES = "reconstruction.npz"
PICTURE = "reconstruction.png"
PER_FRAME = "per_frame.csv"
SCORES = "scores.json"
FILES = (CHECKPOINT, IMAGES, PICTURE, PER_FRAME, SCORES)  # scores last: they mark a whole folder
LOCK = ".spikesight.lock"


def check_destination(folder: PathLike, inputs: Iterable[PathLike], is_fit: bool) -> None:
    """Find out before the long work whether its results can be written, and harm nothing."""
    folder = Path(folder)
    written = {(folder / name).resolve() for name in FILES} | {folder.resolve()}
    for path in inputs:
        if Path(path).resolve() in written:
            raise InputError(f"Writing to {folder} would change the input {path}. Choose another.")
    with _staging(folder):
        _check_replaceable(folder, is_fit)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the results in `folder` if all goes well."""
    with _staging(folder) as staging:
        yield staging
        with FileLock(folder / LOCK):
            _check_replaceable(folder, (staging / CHECKPOINT).exists())
            (folder / SCORES).unlink(missing_ok=True)
            for name in FILES:
                if (staging / name).exists():
                    (staging / name).replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = TemporaryDirectory(prefix=".partial-", dir=folder)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder for the results."
        ) from None
    with staging as name:
        yield Path(name)


def _check_replaceable(folder: Path, is_fit: bool) -> None:
    for path in (folder / name for name in FILES):
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} was not written by spikesight, and would be replaced. Move it, or name "
                "another folder."
            )
    if not is_fit and (folder / CHECKPOINT).exists():
        raise InputError(f"{folder} holds a fit, whose scores would be lost. Name another folder.")


def _is_ours(path: Path) -> bool:
    try:
        if path.name == SCORES:
            return {"decoder", "cells", "simulated"} <= set(json.loads(path.read_bytes()))
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                names = set(archive.namelist())
            if path.name == IMAGES:
                return names == {"frame.npy", "image.npy"}
            return {f"{HEADER}.npy", "preview.npy"} <= names
        with path.open("rb") as file:
            start = file.read(64)
        if path.name == PER_FRAME:
            return start.startswith(b"frame,ssim,psnr,pixel_r,mse,")
        return start.startswith(b"\x89PNG") and _is_ours(path.with_name(IMAGES))
    except (OSError, ValueError, TypeError, zipfile.BadZipFile):
        return False
