"""All that a decoder may learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .rows import Indexable, Rows, by_chunks, chunks

CHECKED_ROWS = 400  # enough to choose a few settings; more only costs time
RUN_ROWS = 256
FAST_LAG, FAST_CORRELATION = 4, 0.15


@dataclass(frozen=True, eq=False)
class Validation:
    """Ways to hold out part of the training set that mirror how the test set was held out.

    Each fold is (rows to fit, rows to check). Responses to fit come from `lazy_fit` and responses
    to check from `lazy_check`, which differ when repeats are held out or fewer are tested on.
    """

    folds: Sequence[tuple[np.ndarray, np.ndarray]]
    lazy_fit: Indexable
    lazy_check: Indexable


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training rows of one fold.

    responses: mean spike counts, float32 (rows, lags, units), NaN where not recorded.
    frames: uint8 (rows, height, width).
    thumbnails: the frames scaled down, float32 from 0 to 1, for judging settings cheaply.
    lazy_responses and so on: the same three, but copied only as far as they are indexed.
    time: each row's frame number, ascending, with a leap between stimuli; None for still images,
        whose order means nothing.
    first_lag: how many frames after each row's frame its first response was counted.
    latency: the lag of the cells' strongest response; 0 if that is not known.
    whole_clips: the user set no window, so a frame may be decoded from its neighbours' rows too.
    is_known_movie: the test frames are these frames, or lie between them.
    trials: how many are averaged in training and in testing, if responses differ in that.
    """

    lazy_responses: Indexable
    lazy_frames: Indexable
    lazy_thumbnails: Indexable
    time: np.ndarray | None
    validation: Validation
    first_lag: int = 0
    latency: int = 0
    whole_clips: bool = False
    is_known_movie: bool = False
    trials: tuple[int, int] | None = None

    @cached_property
    def responses(self) -> np.ndarray:
        return self.lazy_responses[:]

    @cached_property
    def frames(self) -> np.ndarray:
        return self.lazy_frames[:]

    @cached_property
    def thumbnails(self) -> np.ndarray:
        return self.lazy_thumbnails[:]

    @property
    def exponent(self) -> float:
        """For counts. A square root evens out their noise, but its mean follows the number of
        trials averaged, so it serves only where that is the same throughout.
        """
        return 1.0 if self.trials else 0.5

    @property
    def as_tested(self) -> Indexable:
        """The responses, but as noisy as the test's where those are noisier."""
        is_noisier = self.trials and self.trials[1] < self.trials[0]
        return self.validation.lazy_check if is_noisier else self.lazy_responses

    def added_noise(self, counts: np.ndarray) -> np.ndarray:
        """The variance that each unit's test counts have beyond its training `counts`, which
        are the responses `at_first_lag`.
        """
        trained, tested = self.trials or (1, 1)
        if tested >= trained:  # there are no such means to measure, so take spikes as Poisson
            return training_mean(counts) * np.float32(1 / tested - 1 / trained)
        return training_mean((at_first_lag(self.validation.lazy_check) - counts) ** 2)

    def with_responses(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """`change` must treat each row by itself."""
        rows = np.arange(len(self.lazy_frames))
        return self._with(lambda own: Rows(lambda at: change(own[at]), rows), self.validation.folds)

    def at_most(self, n_rows: int) -> Self:
        """Evenly spread runs of rows, for a model that would gain little from more."""
        rows = np.arange(len(self.lazy_frames))
        if len(rows) <= n_rows:
            return self
        is_kept = np.isin(
            rows // RUN_ROWS, np.linspace(0, rows[-1], n_rows // RUN_ROWS) // RUN_ROWS
        )
        kept, renumbered = rows[is_kept], np.cumsum(is_kept) - 1
        folds = [
            (renumbered[fit[is_kept[fit]]], renumbered[check[is_kept[check]]])
            for fit, check in self.validation.folds
        ]
        return replace(
            self._with(lambda own: Rows.of(own, kept), folds),
            lazy_frames=Rows.of(self.lazy_frames, kept),
            lazy_thumbnails=Rows.of(self.lazy_thumbnails, kept),
            time=None if self.time is None else self.time[kept],
        )

    def _with(
        self, change: Callable[[Indexable], Rows], folds: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> Self:
        every = self.lazy_responses, self.validation.lazy_fit, self.validation.lazy_check
        changed = {id(own): change(own) for own in every}  # what was one object stays one
        responses, fit, check = (changed[id(own)] for own in every)
        return replace(self, lazy_responses=responses, validation=Validation(folds, fit, check))


def at_first_lag(responses: Indexable) -> np.ndarray:
    """(rows, units)"""
    return by_chunks(lambda part: part[:, 0], responses)


def thinned(rows: np.ndarray, n: int = CHECKED_ROWS) -> np.ndarray:
    """About `n` evenly spaced rows."""
    return rows[:: max(1, len(rows) // n)]


def is_fast(thumbnails: Indexable) -> bool:
    """Whether frames are unrelated to those a few before them, as in white noise."""
    changes = thumbnails[:4096]
    changes = changes - changes.mean(axis=0)
    products = changes[FAST_LAG:] * changes[:-FAST_LAG]
    return bool(products.sum() < FAST_CORRELATION * (changes[FAST_LAG:] ** 2).sum())


def training_mean(responses: Indexable) -> np.ndarray:
    """The mean over rows, ignoring NaN; 0 for a unit that was never recorded."""
    total, seen = np.zeros((2, *responses.shape[1:]))
    for rows in chunks(responses):
        run = responses[rows]
        if np.isnan(summed := run.sum(axis=0)).any():
            summed, seen = np.nansum(run, axis=0), seen - np.isnan(run).sum(axis=0)
        total, seen = total + summed, seen + len(run)
    return (total / np.maximum(seen, 1)).astype(np.float32)


def filled(responses: np.ndarray, fill: np.ndarray | np.float32) -> np.ndarray:
    """Responses with `fill` in place of counts that were not recorded."""
    missing = np.isnan(responses)
    return np.where(missing, fill, responses) if missing.any() else responses
