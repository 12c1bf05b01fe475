"""Drop spikes around stimulation pulses, and find the same moments in another condition."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..formats.arrays import read_npy
from ..formats.columns import ticks_per_second
from ..formats.tables import read_table
from ..sources import existing, is_path, naming
from ..spikes import Spikes, in_seconds
from .binning import Presentations

COLUMNS = {"time": ("pulse_time", "pulse", "onset", "start", "start_time", "timestamp", "t")}
REACH = 2.0  # seconds from a frame within which a pulse belongs to it


def read_pulses(source: Any, sampling_rate: float | None) -> np.ndarray:
    """Ascending times in seconds, from a table, a `.npy` file or an array."""
    with naming(source):
        if is_path(source) and existing(source).suffix.lower() == ".npy":
            source = read_npy(existing(source))
        if is_path(source) or isinstance(source, pd.DataFrame):
            table = read_table(source, COLUMNS, required=["time"], numbers=["time"], bare="time")
            ticks = ticks_per_second(table.attrs["headers"]["time"], sampling_rate)
            source = table["time"].to_numpy() / (ticks or 1)
        times = np.sort(in_seconds(source, None, "Pulse times"))
        if not (len(times) and np.isfinite(times).all()):
            raise InputError("Give at least one pulse time, and only finite ones.")
        return times


def blanked(spikes: Spikes, pulses: Any, blank: tuple[float, float] | None) -> Spikes:
    if pulses is None or blank is None:
        return spikes
    times, (before, after) = read_pulses(pulses, spikes.sampling_rate), blank
    last = max((train.max() for train in spikes.trains if len(train)), default=np.inf)
    if np.mean(times > last + REACH) > 0.5:
        with naming(pulses):
            raise InputError(
                f"The pulses run to {times[-1]:,.6g} s, and the spikes to {last:,.6g} s. Give "
                "their times in seconds, on the clock of the spikes."
            )

    def clean(train: np.ndarray) -> np.ndarray:
        first = np.searchsorted(times, train - after)
        return train[first == np.searchsorted(times, train + before, "right")]

    provenance = spikes.provenance | {"blank": [before, after]}
    return replace(spikes, trains=list(map(clean, spikes.trains)), provenance=provenance)


def carried_over(times: np.ndarray, source: Presentations, target: Presentations) -> np.ndarray:
    """When these pulses would have come in `target`: as long after the same frames.

    Its repeats take those of `source` in turn.
    """
    at = (np.searchsorted(source.start, times, "right") - 1).clip(0)
    # One that just precedes a repeat belongs to that, and not to the pause after the last.
    following = (at + 1).clip(max=len(source.start) - 1)
    at = np.where(source.start[following] - times < times - source.stop[at], following, at)
    pulses = pd.DataFrame(
        {"repeat": source.repeat[at], "frame": source.frame[at], "delay": times - source.start[at]}
    )
    pulses = pulses[(pulses["delay"] > -REACH) & (times < source.stop[at] + REACH)]
    repeat = target.repeat % (source.repeat.max() + 1)
    shown = pd.DataFrame({"repeat": repeat, "frame": target.frame, "start": target.start})
    both = shown.merge(pulses, on=["repeat", "frame"])
    return (both["start"] + both["delay"]).to_numpy()
