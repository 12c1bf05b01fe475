"""Intervals and comparisons that allow for neighbouring frames being alike."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from ..data.stimulus import Stimulus

# Few, long blocks: scores stay alike for whole scenes, and short blocks would hide that.
MIN_BLOCKS, MAX_BLOCKS = 5, 10
BLOCK_FRAMES = 180
SCENE_SECONDS = 2.0  # for which scores are taken to stay alike
MAX_EXACT = 9  # 362,880 permutations


class Estimate(NamedTuple):
    """A value, with its variance as independent parts (variance, degrees of freedom)."""

    value: float
    parts: tuple[tuple[float, float], ...]

    @property
    def error(self) -> float:
        return sum(variance for variance, _ in self.parts) ** 0.5

    @property
    def freedom(self) -> float:
        """Welch and Satterthwaite's degrees of freedom."""
        spread = sum(variance**2 / freedom for variance, freedom in self.parts)
        return self.error**4 / spread if spread else 1.0

    def plus(self, variance: float, freedom: float) -> "Estimate":
        return Estimate(self.value, (*self.parts, (variance, freedom)))

    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval, or None if nothing could be resampled."""
        if not self.parts:
            return None
        half = float(stdtrit(self.freedom, 0.975)) * self.error
        return self.value - half, self.value + half

    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        if not self.error:
            return 1.0
        return float(2 * stdtr(self.freedom, -abs(self.value) / self.error))


class Blocks:
    """Ascending test frames, grouped into stretches of the movie that can be resampled.

    Test frames that lie close together, such as one clip, are cut into stretches which are not
    independent. The interval is then widened for scores that stay alike for `memory` frames.
    """

    def __init__(
        self, frames: np.ndarray, n_frames: int, memory: float, least: int = MIN_BLOCKS
    ) -> None:
        self.share = len(frames) / n_frames
        n_blocks = np.clip(n_frames // BLOCK_FRAMES, least, MAX_BLOCKS)
        self.block = np.unique(frames * n_blocks // n_frames, return_inverse=True)[1]
        self.widening, self.freedom = 1.0, float(self.block[-1])
        if self.block[-1] + 1 < min(MIN_BLOCKS, len(frames)):
            self.block = np.arange(len(frames)) * min(MIN_BLOCKS, len(frames)) // len(frames)
            self.widening, self.freedom = _dependence(frames, self.block, memory)

    def estimate(self, values: ArrayLike) -> Estimate:
        """Of the mean."""
        return self._jackknife(np.divide, np.bincount(self.block, values), np.bincount(self.block))

    def log_ratio(self, top: ArrayLike, bottom: ArrayLike) -> Estimate:
        """Of `log(sum(top) / sum(bottom))`, which is less skewed than the ratio.

        Scenes cancel in a ratio. What is left owes as much to the training footage, which blocks
        share, so the variance grows with the share that is tested (after Nadeau and Bengio 2003).
        """

        def log_ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(a, 1e-12) / np.maximum(b, 1e-12))

        sums = (np.bincount(self.block, values) for values in (top, bottom))
        return self._jackknife(log_ratio, *sums, widening=1 + self.share)

    def _jackknife(
        self, statistic: Callable[..., Any], *sums: np.ndarray, widening: float = 1
    ) -> Estimate:
        """`statistic` is a function of totals, and `sums` are those within each block."""
        value, n = float(statistic(*(own.sum() for own in sums))), len(sums[0])
        if n < 2:
            return Estimate(value, ())
        variance = (n - 1) * np.var(statistic(*(own.sum() - own for own in sums)))
        return Estimate(value, ((float(variance) * widening * self.widening, self.freedom),))


def blocks_of(stimulus: Stimulus, frames: np.ndarray, least: int = MIN_BLOCKS) -> Blocks:
    """Blocks divide the stimuli that were tested, as far as the last of them."""
    last = stimulus.schedule.part[frames[-1]]
    memory = stimulus.in_frames(SCENE_SECONDS) * (not stimulus.schedule.is_picture[frames].all())
    return Blocks(frames, int(np.sum(stimulus.schedule.part <= last)), memory, least)


def _dependence(frames: np.ndarray, block: np.ndarray, memory: float) -> tuple[float, float]:
    """By what factor the blocks' spread understates the mean's variance, and Satterthwaite's
    degrees of freedom for that spread, if the correlation of scores decays exponentially.
    """
    parts = [frames[block == number] for number in range(block[-1] + 1)]
    parts = [part[:: max(1, len(part) // 40)] for part in parts]
    covariance = np.array(
        [[np.exp(-np.abs(a[:, None] - b) / max(memory, 0.01)).mean() for b in parts] for a in parts]
    )
    n, centred = len(parts), covariance - covariance.mean(axis=0)
    spread = np.trace(centred)
    return covariance.mean() * n * (n - 1) / spread, spread**2 / np.trace(centred @ centred)


def with_draws(estimate: Estimate, draws: Sequence[float], animals: int = 0) -> Estimate:
    """Add the uncertainty of which cells were used, from the values of repeated draws.

    More draws from the same animals average that away. More bootstrap draws of several `animals`
    do not: their spread is itself the standard error.
    """
    if len(draws) < 2:
        return estimate
    variance, freedom = float(np.var(draws, ddof=1)), len(draws) - 1
    if animals > 1:
        return estimate.plus(variance, min(freedom, animals - 1))
    return estimate.plus(variance / len(draws), freedom)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """p-values adjusted so that the chance of any false positive is controlled."""
    order = np.argsort(p_values)
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(stepped).clip(max=1)[np.argsort(order)]


def exact_correlation(x: Sequence[float], y: Sequence[float]) -> tuple[float, float]:
    """Pearson's R, and its two-sided p-value over every pairing of `x` with `y`."""
    if len(x) > MAX_EXACT:
        raise ValueError(f"An exact test takes at most {MAX_EXACT} points.")
    a, b = ((v - v.mean()) / v.std() for v in (np.asarray(x, float), np.asarray(y, float)))
    every = np.array(list(permutations(a))) @ b / len(a)  # the first is the order observed
    return float(every[0]), float(np.mean(np.abs(every) >= abs(every[0]) - 1e-12))
