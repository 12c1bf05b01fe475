"""Where independent jobs run. These choices are not parameters, and never change a result."""

import os

import joblib

from .errors import InputError


def worker_count() -> int:
    """`SPIKESIGHT_WORKERS`, or the number of cores up to 8, since each worker needs memory."""
    chosen = os.environ.get("SPIKESIGHT_WORKERS")
    if chosen is None:
        return min(joblib.cpu_count(), 8)
    if not chosen.isdecimal() or int(chosen) < 1:
        raise InputError(f"SPIKESIGHT_WORKERS is {chosen!r}. Give a whole number from 1 up.")
    return int(chosen)
