"""Count spikes in each presentation of each frame. Every reader of spike times ends here."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.recording import INTERVAL_EDGES, Recording
from ...data.validity import Validity
from ...util.errors import InputError
from ..sources import check_limit

MAX_PRESENTATIONS = 50_000_000
EXAMPLE_UNITS = 10  # per area, as in the paper's Fig 1C
EXAMPLE_SECONDS = 10.0
GAP = 1.6  # an interval of this many frames is more than jitter


def frame_period(intervals: np.ndarray) -> float:
    """The mean of the ordinary intervals: film on a 60 Hz screen takes two or three refreshes."""
    median = np.quantile(intervals, 0.5, method="lower")
    return float(intervals[(intervals >= median / GAP) & (intervals <= median * GAP)].mean())


def check_size(n_repeats: int, n_frames: int) -> None:
    what = f"frames ({n_repeats:,} repeats of {n_frames:,})"
    check_limit(n_repeats * n_frames, MAX_PRESENTATIONS, what, "Check that frames count from 0.")


@dataclass(frozen=True, eq=False)
class Presentations:
    """One entry for each frame shown, in order of time. Times are in seconds.

    Each pair of `repeat` and `frame` occurs at most once; pairs that are absent were not shown.
    """

    repeat: np.ndarray
    frame: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    n_frames: int

    def __post_init__(self) -> None:
        check_size(int(self.repeat.max()) + 1, self.n_frames)

    @property
    def shown(self) -> np.ndarray:
        """(repeats, frames)"""
        shown = np.zeros((self.repeat.max() + 1, self.n_frames), bool)
        shown[self.repeat, self.frame] = True
        return shown

    @property
    def frame_rate(self) -> float:
        return 1 / frame_period(self.stop - self.start)


def bin_spikes(
    trains: Iterable[np.ndarray],
    units: pd.DataFrame,
    presentations: Presentations,
    latency: float = 0.0,
) -> Recording:
    """Count each unit's spikes in (start + latency, stop + latency] of every presentation.

    A spike on an edge belongs to the earlier frame, as in AllenSDK. `trains` yields the spike
    times of each row of `units`, one at a time so that they need not all be in memory. The
    caller marks which counts are valid.
    """
    shown = presentations.shown
    start, stop = presentations.start + latency, presentations.stop + latency
    # One frame's stop is mostly the next one's start, and need not be searched for twice.
    edges, edge = np.unique(np.concatenate([start, stop]), return_inverse=True)
    slot = presentations.repeat * presentations.n_frames + presentations.frame
    is_example = (units.groupby("area").cumcount() < EXAMPLE_UNITS).to_numpy()

    counts = np.zeros((len(units), shown.size), np.uint8)
    intervals = np.zeros((len(units), len(INTERVAL_EDGES) - 1), np.int32)
    example_ids, example_times = [], []
    for row, train in zip(range(len(units)), trains, strict=True):
        if not np.all(train[1:] >= train[:-1]):
            train = np.sort(train)
        first, last = np.searchsorted(train, edges, "right").take(edge).reshape(2, -1)
        count = last - first
        if count.max() > np.iinfo(counts.dtype).max:
            counts = counts.astype(np.min_scalar_type(count.max()))
        counts[row, slot] = count
        intervals[row] = _interval_histogram(train, first, count)
        if is_example[row]:
            onset = presentations.start[0]
            early = train[(train > onset) & (train <= min(onset + EXAMPLE_SECONDS, stop[-1]))]
            example_ids += [units.index[row]] * len(early)
            example_times += list(early - onset)

    return Recording(
        counts=np.ascontiguousarray(counts.T).reshape(*shown.shape, len(units)),
        units=units,
        frame_rate=presentations.frame_rate,
        interval_counts=intervals,
        example_spikes=pd.DataFrame({"unit_id": example_ids, "time": example_times}),
    )


def _interval_histogram(train: np.ndarray, first: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Intervals between successive spikes that both fall within presentations."""
    counted = np.repeat(first - np.cumsum(count) + count, count) + np.arange(count.sum())
    return np.histogram(np.diff(train[counted])[np.diff(counted) == 1], INTERVAL_EDGES)[0]
