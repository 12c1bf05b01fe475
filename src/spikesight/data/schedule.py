"""The frames of one or more stimuli laid end to end, and which time bins go with each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

APART = 100_000  # frames between things that did not follow one another, past any gap or memory


class Part(NamedTuple):
    """One stimulus. Only still images can have several `bins` for each frame."""

    name: str
    n_frames: int
    bins: int = 1
    still_images: bool = False


class Schedule:
    """part: each frame's stimulus, by its place in `parts`.
    bin: each frame's first row in the counts.
    time: each frame's, ascending, with a leap wherever one frame did not lead to the next.
    """

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = tuple(parts)
        self.part = np.repeat(np.arange(len(parts)), [part.n_frames for part in parts])
        self.is_picture = np.array([part.still_images for part in parts])[self.part]
        self._bins = np.array([part.bins for part in parts])[self.part]
        self.bin = np.cumsum(self._bins) - self._bins
        self.frame_of_bin = np.arange(len(self.bin)).repeat(self._bins)
        starts_run = (np.diff(self.part, prepend=-1) > 0) | self.is_picture
        run = np.cumsum(starts_run) - 1
        edges = np.r_[self.bin[starts_run], self._bins.sum()]
        self._reach = edges[run], edges[run + 1]
        self.time = np.arange(len(run))
        if len(parts) > 1 or self.most_bins > 1:
            self.time = self.time + APART * run

    @property
    def most_bins(self) -> int:
        return max(part.bins for part in self.parts)

    def frames_of(self, part: int) -> np.ndarray:
        return np.flatnonzero(self.part == part)

    def bins_of(self, frames: np.ndarray) -> np.ndarray:
        """The rows of the counts during these ascending frames."""
        return np.flatnonzero(np.isin(self.frame_of_bin, frames))

    def in_frames(self) -> "Schedule":
        """The schedule of counts that are `per_frame`."""
        return Schedule([part._replace(bins=1) for part in self.parts])

    def per_frame(self, counts: np.ndarray) -> np.ndarray:
        """(frames, units), from counts (bins, units). A picture gets the mean of its bins."""
        if self.most_bins == 1:
            return counts
        return np.add.reduceat(counts, self.bin) / self._bins[:, None].astype(np.float32)

    def windowed(self, counts: np.ndarray, frames: np.ndarray, lags: range) -> np.ndarray:
        """The responses (frames, lags, units) that decode `frames`.

        They are NaN past the ends of a frame's own movie or picture.
        """
        source = self.bin[frames, None] + np.asarray(lags)
        first, stop = (edge[frames, None] for edge in self._reach)
        responses = counts[source.clip(0, len(counts) - 1)]
        responses[(source < first) | (source >= stop)] = np.nan
        return responses

    def recorded(self, counts: np.ndarray, lags: range) -> np.ndarray:
        """Whether any cell was recorded during each frame's window."""
        any_cell = np.where(np.isnan(counts).all(axis=1, keepdims=True), np.nan, 0.0)
        responses = self.windowed(any_cell, np.arange(len(self.bin)), lags)
        return ~np.isnan(responses).all(axis=(1, 2))
