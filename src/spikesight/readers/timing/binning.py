"""Count spikes in each presentation of each frame. Every reader of spike times ends here."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.recording import INTERVAL_EDGES, Recording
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

    def in_bins(self, bins: int | None, rate: float | None = None) -> "Presentations":
        """Pictures cut into time bins from their onsets, as if each bin were a frame.

        Bins come at `rate`, and by default last as long as a picture. With no rate they divide it.
        """
        duration = 1 / self.frame_rate
        bins = bins or (max(1, int(duration * rate + 0.1)) if rate else 1)
        if bins == 1 and not rate:
            return self
        length = 1 / rate if rate else duration / bins
        if len(self.start) > 1 and (bins - 0.5) * length > np.median(np.diff(self.start)):
            raise InputError(
                f"{bins} bins of {length:.3g} s would run into the next picture. Give fewer `bins`."
            )
        edges = self.start[:, None] + length * np.arange(bins + 1)
        # No spike is counted for two pictures.
        edges = np.minimum(edges, np.r_[self.start[1:], np.inf][:, None])
        frame = (self.frame[:, None] * bins + np.arange(bins)).ravel()
        start, stop = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        kept, repeat = stop - start > length / 2, self.repeat.repeat(bins)
        return Presentations(
            repeat[kept], frame[kept], start[kept], stop[kept], self.n_frames * bins
        )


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
    # The edges that open and close each slot of `shown`. One that was not shown is empty.
    opens, closes = bounds = np.zeros((2, shown.size), np.intp)
    slot = presentations.repeat * presentations.n_frames + presentations.frame
    bounds[:, slot] = edge.reshape(2, -1)
    # Whether the stretch of time after each edge is part of a presentation.
    opened, closed = (np.bincount(bound, minlength=len(edges)) for bound in bounds)
    is_counted = np.cumsum(opened - closed) > 0
    is_example = (units.groupby("area").cumcount() < EXAMPLE_UNITS).to_numpy()

    counts = np.zeros((len(units), shown.size), np.uint8)
    intervals = np.zeros((len(units), len(INTERVAL_EDGES) - 1), np.int32)
    example_ids, example_times = [], []
    for row, train in zip(range(len(units)), trains, strict=True):
        if not np.all(train[1:] >= train[:-1]):
            train = np.sort(train)
        # Most cells fire less than once a frame, so spikes are looked up among edges.
        spikes = train[slice(*np.searchsorted(train, edges[[0, -1]], "right"))]
        next_edge = np.searchsorted(edges, spikes)
        so_far = np.bincount(next_edge, minlength=len(edges)).cumsum()
        count = so_far[closes] - so_far[opens]
        if count.max() > np.iinfo(counts.dtype).max:
            counts = counts.astype(np.min_scalar_type(count.max()))
        counts[row] = count
        intervals[row] = _interval_histogram(spikes, is_counted[next_edge - 1])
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


def _interval_histogram(spikes: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Intervals between successive spikes that both fall within presentations."""
    intervals = np.diff(spikes)[is_counted[1:] & is_counted[:-1]]
    shortest, longest = INTERVAL_EDGES[[0, -1]]
    intervals = intervals[(intervals >= shortest) & (intervals <= longest)]
    # The edges are even in the logarithm, which spares the sort in `np.histogram`.
    n_bins = len(INTERVAL_EDGES) - 1
    place = np.log(intervals / shortest) * (n_bins / np.log(longest / shortest))
    return np.bincount(np.minimum(place.astype(np.intp), n_bins - 1), minlength=n_bins)
