"""Split and draw among the repeats that each cell and frame really has."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .recording import Recording
from .validity import Validity


@dataclass(frozen=True, eq=False)
class Trials:
    """A population's counts (repeats, frames, units), and which of them are in use.

    mask: (repeats, frames, groups). group: each unit's, as in `Validity`.
    """

    counts: np.ndarray
    mask: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, recording: Recording, columns: np.ndarray) -> Self:
        """The recorded counts of the units at these positions."""
        counts = recording.counts
        if not np.array_equal(columns, np.arange(counts.shape[2])):
            counts = counts.take(columns, axis=2)
        validity = recording.validity or Validity.shared(
            np.ones(counts.shape[:2], bool), len(recording.units)
        )
        groups, group = np.unique(validity.group[columns], return_inverse=True)
        return cls(counts, validity.mask[:, :, groups], group)

    @property
    def available(self) -> np.ndarray:
        """The number of trials, (frames, groups)."""
        return self.mask.sum(axis=0)

    @property
    def typical(self) -> int:
        """The number of trials that most recorded frames have."""
        available = self.available
        return int(np.median(available[available > 0]))

    def mean(self) -> np.ndarray:
        """float32 (frames, units); NaN where there is no trial."""
        return Validity(self.mask, self.group).mean(self.counts, np.float32)

    def where(self, kept: np.ndarray) -> Self:
        return replace(self, mask=self.mask & kept)

    def alternate(self) -> tuple[Self, Self]:
        """Each cell's first, third… repeats and its second, fourth…, so that drift affects both.

        Repeats go whole to one side, since noise outlasts a frame. Only a frame whose trials
        would all fall on one side is dealt out by itself.
        """
        second = (self._order() % 2 == 1)[:, None]
        in_second = (self.mask & second).sum(axis=0)
        lopsided = (self.available > 1) & ((in_second == 0) | (in_second == self.available))
        second = np.where(lopsided, self._rank() % 2 == 1, second)
        return self.where(~second), self.where(second)

    def draw(self, n_trials: int | np.ndarray, seed: list[int]) -> Self:
        """At most `n_trials` of each frame, which may be (frames, groups), drawn at random."""
        order, n_repeats = self._order(), self.mask.any(axis=1).sum(axis=0)
        priority = order.copy()
        for n in np.unique(n_repeats):
            shuffled = np.argsort(np.random.default_rng(seed).permutation(n))
            own = (n_repeats == n) & (order < n)
            priority[own] = shuffled[order[own]]
        turn = np.argsort(priority, axis=0)[:, None]
        taken = np.take_along_axis(self.mask, turn, 0).cumsum(axis=0, dtype=np.uint32)
        return self.where(np.take_along_axis(taken <= n_trials, np.argsort(turn, axis=0), 0))

    def without(self, part: int, n_parts: int) -> Self:
        """Leave out one of `n_parts` equal parts of the trials, but never a frame's only one."""
        return self.where((self._rank() % n_parts != part) | (self.available == 1))

    def _rank(self) -> np.ndarray:
        """Each trial's place among those of its frame, from 0."""
        return self.mask.cumsum(axis=0, dtype=np.int32) - 1

    def _order(self) -> np.ndarray:
        """Each repeat's place among a group's, (repeats, groups): whole, partial, then absent."""
        frames = self.mask.sum(axis=1)
        kind = (2 * frames < frames.max(axis=0)).astype(int) + (frames == 0)
        return np.argsort(np.argsort(kind, axis=0, kind="stable"), axis=0)


def regrouped(first: Trials, second: Trials) -> tuple[Trials, Trials]:
    """Two recordings of the same cells, with the same groups so that their masks compare."""
    pairs, group = np.unique(np.c_[first.group, second.group], axis=0, return_inverse=True)
    return (
        Trials(first.counts, first.mask[:, :, pairs[:, 0]], group.ravel()),
        Trials(second.counts, second.mask[:, :, pairs[:, 1]], group.ravel()),
    )
