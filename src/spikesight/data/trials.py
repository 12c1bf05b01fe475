"""Split and draw among the repeats that each cell and frame really has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .recording import Recording
from .validity import Validity

LONG_RUN = 64  # units


@dataclass(frozen=True, eq=False)
class Trials:
    """A population's counts (repeats, frames, units) of each stimulus, and which are in use.

    mask: (repeats, frames, groups), with the stimuli end to end and the most repeats of any.
    group: each unit's, as in `Validity`.
    """

    counts: tuple[np.ndarray, ...]
    mask: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, recording: Recording, columns: np.ndarray) -> Self:
        """The recorded counts of the units at these positions."""
        parts = list(recording.stimuli.values())
        counts = tuple(part.counts for part in parts)
        if not np.array_equal(columns, np.arange(len(recording.units))):
            counts = tuple(_of_units(own, columns) for own in counts)
        recorded, most = [part.recorded for part in parts], max(map(len, counts))
        groups, group = _joint_groups([validity.group[columns] for validity in recorded])
        masks = [
            np.pad(validity.mask[:, :, own], ((0, most - len(validity.mask)), (0, 0), (0, 0)))
            for validity, own in zip(recorded, groups, strict=True)
        ]
        return cls(counts, np.concatenate(masks, axis=1), group)

    def stored(self) -> dict[str, np.ndarray]:
        counts = {f"counts/{number}": own for number, own in enumerate(self.counts)}
        return {"mask": self.mask, "group": self.group, **counts}

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray]) -> Self:
        counts = tuple(own for name, own in arrays.items() if name.startswith("counts"))
        return cls(counts, arrays["mask"], arrays["group"])

    def each_stimulus(self) -> Iterator[tuple[np.ndarray, Validity]]:
        """Its counts, and which of them are in use."""
        edges = np.cumsum([own.shape[1] for own in self.counts])[:-1]
        for own, mask in zip(self.counts, np.split(self.mask, edges, axis=1), strict=True):
            yield own, Validity(mask[: len(own)], self.group)

    @property
    def available(self) -> np.ndarray:
        """The number of trials, (frames, groups)."""
        return self.mask.sum(axis=0)

    @property
    def typical(self) -> int:
        """The number of trials that most recorded frames have."""
        available = self.available
        return int(np.median(available[available > 0])) if available.any() else 0

    def mean(self) -> np.ndarray:
        """float32 (frames, units); NaN where there is no trial."""
        means = [used.mean(counts, np.float32) for counts, used in self.each_stimulus()]
        return np.concatenate(means) if len(means) > 1 else means[0]

    def reordered(self, bins: np.ndarray, lengths: Sequence[int]) -> Self:
        """With these of its bins in this order, as stimuli of these `lengths`."""
        starts = np.cumsum([0, *(own.shape[1] for own in self.counts)])
        counts, masks = [], []
        for wanted in np.split(bins.clip(0, starts[-1] - 1), np.cumsum(lengths)[:-1]):
            source = np.searchsorted(starts, wanted, "right") - 1
            part = np.bincount(source).argmax()  # each stimulus is made of one
            counts.append(self.counts[part].take(wanted - starts[part], axis=1, mode="clip"))
            masks.append(self.mask[:, wanted] & (source == part)[:, None])
        return replace(self, counts=tuple(counts), mask=np.concatenate(masks, axis=1))

    def during(self, bins: np.ndarray) -> Self:
        return self.where(np.isin(np.arange(self.mask.shape[1]), bins)[:, None])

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

    def in_sets(self, n_trials: int) -> Iterator[Self]:
        """Each frame's first `n_trials`, its next, and so on, as far as they make whole sets.

        Every set of a frame has the same cells: those with enough trials for one.
        """
        rank, whole = self._rank(), self.available // n_trials
        n_sets = np.where(whole > 0, whole, whole.max()).min(axis=1, keepdims=True) * (whole > 0)
        for number in range(n_sets.max()):
            yield self.where((rank // n_trials == number) & (number < n_sets))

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


def regrouped(*recorded: Trials) -> list[Trials]:
    """Recordings of the same cells, with the same groups so that their masks compare."""
    groups, group = _joint_groups([trials.group for trials in recorded])
    return [
        Trials(trials.counts, trials.mask[:, :, own], group)
        for trials, own in zip(recorded, groups, strict=True)
    ]


def _of_units(counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An area's units lie in runs, which are copied five times faster than single units."""
    runs = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
    if len(columns) < LONG_RUN * len(runs):
        return counts.take(columns, axis=2)
    return np.concatenate([counts[:, :, run[0] : run[-1] + 1] for run in runs], axis=2)


def _joint_groups(groupings: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Groups of units that are together in every grouping: what each was there, and each unit's."""
    groups, group = np.unique(np.stack(groupings), axis=1, return_inverse=True)
    return groups, group.ravel()
