"""The folder where finished work is kept for reuse. Deleting it loses only time."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from .errors import InputError
from .files import read_arrays

# What is cleared first comes first. Scores are small, and predictions give them without weights.
FOLDERS = ("fits", "references", "sessions", "predictions", "scores")
OUR_FILE = re.compile(r"[0-9a-f]{32,40}(\.\w+)?\.npz")
DEFAULT_GB = 50  # holds the predictions of every network in the paper's preset


def scratch_dir() -> Path:
    """In a pipeline it is anchored at the real repository, so temporary experiments share it."""
    if chosen := os.environ.get("SPIKESIGHT_SCRATCH"):
        return Path(chosen)
    if root := os.environ.get("DVC_ROOT"):
        return Path(root, ".scratch")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spikesight")


def reuse(path: Path) -> dict[str, np.ndarray] | None:
    """The arrays of a file in the scratch folder, if it is there and whole."""
    try:
        os.utime(path)  # so that it is cleared later
        return read_arrays(path)
    except (OSError, InputError):
        return None


def trim_scratch() -> None:
    """Delete what was used longest ago, down to the limit or to half of the room on the disk."""
    limit, files = _limit(), []
    for rank, folder in enumerate(FOLDERS):
        for path in scratch_dir().glob(f"{folder}/*.npz"):
            with suppress(FileNotFoundError):  # other processes trim too
                if OUR_FILE.fullmatch(path.name):
                    status = path.stat()
                    files.append((rank, status.st_mtime, status.st_size, path))
    if not (used := sum(size for _, _, size, _ in files)):
        return
    limit = min(limit, (used + shutil.disk_usage(scratch_dir()).free) / 2)
    for _, _, size, path in sorted(files):
        if used <= limit:
            break
        path.unlink(missing_ok=True)
        used -= size


def _limit() -> float:
    chosen = os.environ.get("SPIKESIGHT_SCRATCH_GB", str(DEFAULT_GB))
    if not re.fullmatch(r"\d+(\.\d*)?", chosen):
        raise InputError(f"SPIKESIGHT_SCRATCH_GB is {chosen!r}. Give a number of gigabytes.")
    return float(chosen) * 1e9
