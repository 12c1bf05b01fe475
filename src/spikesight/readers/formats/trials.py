"""Read spike times that are kept trial by trial, each counted from its trial's start."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..spikes import NOT_SECONDS, Spikes, in_seconds
from ..units import describe_units
from .arrays import in_order

APART = 4096.0  # seconds between trials, once they are laid on one clock


def is_grid(cells: Any) -> bool:
    """Cells of units by trials, or a list with one such grid for each picture."""
    first = cells[0] if isinstance(cells, list) and cells else cells
    return isinstance(first, np.ndarray) and first.dtype == object and first.ndim > 1


def from_trials(cells: Any, described: Mapping[str, Any], ticks: Any, axes: str | None) -> Spikes:
    """Lay the trials on one clock, with their onsets as the frame times."""
    if len({np.shape(grid) for grid in cells}) > 1:
        raise InputError("The pictures differ in their units or trials. Save one size for all.")
    grid = np.asarray(cells)
    axes = axes or ("units,repeats" if grid.ndim == 2 else "frames,units,repeats")
    grid = in_order(grid, axes, ("units", "repeats", "frames"), "--count-axes")
    onsets = APART * np.arange(grid[0].size)
    trains, last_spikes = [], np.zeros(len(onsets))
    for row in grid:
        trials = [in_seconds(trial, ticks) for trial in row.flat]
        last_spikes = np.fmax(last_spikes, [trial.max(initial=0) for trial in trials])
        trains.append(np.concatenate([t + at for t, at in zip(trials, onsets, strict=True)]))
    if last_spikes.max() > APART / 2:
        raise InputError(f"A trial lasts {last_spikes.max():,.6g} s. {NOT_SECONDS}")
    table = pd.DataFrame({"start": onsets, "last_spike": last_spikes})
    if grid.shape[2] > 1:
        table["frame"] = np.arange(len(onsets)) % grid.shape[2]
    units = describe_units(len(grid), described)
    return Spikes(trains, units, frame_times=table, is_by_trial=True)


def trial_times(trials: pd.DataFrame, n_frames: int | None, rate: float | None) -> pd.DataFrame:
    """The frame times of `from_trials`, once it is known how long a trial's stimulus lasts."""
    n_frames = 1 if "frame" in trials else n_frames
    if not (n_frames and rate):
        raise InputError(
            "Spikes are timed from the start of each trial. Give the movie and --frame-rate, or "
            "for pictures --still-images and a --frame-rate of one over the time to count."
        )
    length, last_spike = n_frames / rate, trials["last_spike"]
    if last_spike.median() > 20 * length or last_spike.max() > 1.5 * last_spike.median() + length:
        raise InputError(
            f"Spikes come up to {last_spike.max():,.6g} s into trials of {length:.4g} s. Count "
            f"them from each trial's start. {NOT_SECONDS}"
        )
    return trials.assign(stop=trials["start"] + length)
