"""Where independent jobs run. These choices are not parameters, and never change a result."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
import psutil

from .errors import InputError


def worker_count() -> int:
    """`SPIKESIGHT_WORKERS`, or the number of cores up to 8, since each worker needs memory."""
    chosen = os.environ.get("SPIKESIGHT_WORKERS")
    if chosen is None:
        return min(joblib.cpu_count(), 8)
    if not chosen.isdecimal() or int(chosen) < 1:
        raise InputError(f"SPIKESIGHT_WORKERS is {chosen!r}. Give a whole number from 1 up.")
    return int(chosen)


def even_share(n_jobs: int) -> int:
    """Threads for equal jobs. Five run at once on four cores, lest the last run alone."""
    allowed = joblib.effective_n_jobs(None)
    if allowed == 1 or allowed < joblib.cpu_count():
        return allowed
    return math.ceil(n_jobs / max(1, n_jobs // allowed))


def spare_memory(held: int) -> int:
    """Bytes left of the quarter of this machine's memory that is worth spending on speed."""
    return psutil.virtual_memory().total // 4 - held


@contextmanager
def all_threads() -> Iterator[None]:
    """Let a lone fit spread its folds and its scoring over the cores."""
    with joblib.parallel_config("threading", n_jobs=worker_count()):
        yield
