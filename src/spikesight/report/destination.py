"""The folder that a command writes: whole, from one run, and never over others' files."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from ..evaluation.compare import Comparison
from ..evaluation.result import Result
from ..util.errors import InputError
from ..util.files import HEADER, PathLike, write_arrays, write_json
from ..util.spill import write_in_pieces
from ..util.tables import write_table

CHECKPOINT = "checkpoint.npz"
IMAGES = "reconstruction.npz"
PICTURE = "reconstruction.png"
PER_FRAME, PER_TRIAL = "per_frame.csv", "per_trial.csv"
FIELDS, FIELD_MAPS, FIELD_PICTURE = (f"receptive_fields.{kind}" for kind in ("csv", "npz", "png"))
SCORES = "scores.json"
CONDITIONS, CONDITIONS_PICTURE, DIFFERENCES = "conditions.csv", "conditions.png", "differences.csv"
FILES = (
    *(CHECKPOINT, IMAGES, PICTURE, PER_FRAME, PER_TRIAL, FIELDS, FIELD_MAPS, FIELD_PICTURE),
    *(CONDITIONS, CONDITIONS_PICTURE, DIFFERENCES),
    SCORES,  # last, since it marks a whole folder
)
ARRAYS = {
    IMAGES: {"frame", "image"},
    FIELD_MAPS: {"unit_id", "map"},
    CHECKPOINT: {HEADER, "preview"},
}
HEADERS = {
    PER_FRAME: b"frame,ssim,psnr,pixel_r,mse,",
    PER_TRIAL: b"trial,frame,ssim,psnr,",
    FIELDS: b"unit_id,y,x,size,r\n",
    CONDITIONS: b"preparation,condition,decoder,cells,trials,gain_db,",
    DIFFERENCES: b"condition,decoder,score,difference,low,high,",
}
DRAWN_FROM = {PICTURE: IMAGES, FIELD_PICTURE: FIELD_MAPS, CONDITIONS_PICTURE: CONDITIONS}
LOCK = ".spikesight.lock"


def check_destination(folder: PathLike, inputs: Iterable[PathLike], has_checkpoint: bool) -> None:
    """Find out before the long work whether its results can be written, and harm nothing."""
    folder = Path(folder)
    written = {(folder / name).resolve() for name in FILES} | {folder.resolve()}
    for path in inputs:
        if Path(path).resolve() in written:
            raise InputError(f"Writing to {folder} would change the input {path}. Choose another.")
    with _staging(folder):
        _check_replaceable(folder, has_checkpoint)


def save_result(result: Result, folder: Path) -> None:
    # matplotlib takes a second to load.
    from .figures.receptive_fields import save_receptive_fields
    from .figures.reconstructions import save_results

    with _staging(folder) as new:
        if result.checkpoint and result.checkpoint.settings.is_storable:
            result.checkpoint.save(new / CHECKPOINT)
        save_images(result, new / IMAGES)
        if result.per_frame is not None:
            write_table(new / PER_FRAME, result.per_frame.reset_index())
        if result.per_trial is not None:
            write_table(new / PER_TRIAL, result.per_trial.reset_index())
        if fields := result.receptive_fields:
            write_table(new / FIELDS, fields.table.reset_index())
            ids = fields.table.index.to_numpy(str)
            write_arrays(new / FIELD_MAPS, {"unit_id": ids, "map": fields.maps})
            save_receptive_fields(result, fields, new / FIELD_PICTURE)
        save_results([result], new / PICTURE)
        write_json(new / SCORES, result.scores)
        _replace_files(folder, new)


def save_comparison(comparison: Comparison, folder: Path) -> None:
    from .figures.conditions import save_conditions

    with _staging(folder) as new:
        write_table(new / CONDITIONS, comparison.table)
        write_table(new / DIFFERENCES, comparison.differences)
        save_conditions(comparison, new / CONDITIONS_PICTURE)
        write_json(new / SCORES, comparison.scores)
        _replace_files(folder, new)


def _replace_files(folder: Path, new: Path) -> None:
    with FileLock(folder / LOCK):
        _check_replaceable(folder, (new / CHECKPOINT).exists())
        (folder / SCORES).unlink(missing_ok=True)
        for name in FILES:
            if (new / name).exists():
                (new / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def save_images(result: Result, path: Path) -> None:
    masks = {"region": result.region, "covered": result.covered}
    known = {name: mask for name, mask in masks.items() if mask is not None}
    write_in_pieces(path, {"frame": result.frame, "image": result.image, **known})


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


def _check_replaceable(folder: Path, has_checkpoint: bool) -> None:
    for path in (folder / name for name in FILES):
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} was not written by spikesight, and would be replaced. Move it, or name "
                "another folder."
            )
    if not has_checkpoint and (folder / CHECKPOINT).exists():
        raise InputError(f"{folder} holds a fit, whose scores would be lost. Name another folder.")


def _is_ours(path: Path) -> bool:
    try:
        if path.name == SCORES:
            return {"decoder", "cells", "simulated"} <= set(json.loads(path.read_bytes()))
        if path.name in ARRAYS:
            with zipfile.ZipFile(path) as archive:
                return {f"{name}.npy" for name in ARRAYS[path.name]} <= set(archive.namelist())
        with path.open("rb") as file:
            start = file.read(64)
        if path.name in HEADERS:
            return start.startswith(HEADERS[path.name])
        return start.startswith(b"\x89PNG") and _is_ours(path.with_name(DRAWN_FROM[path.name]))
    except (OSError, ValueError, TypeError, zipfile.BadZipFile):
        return False
