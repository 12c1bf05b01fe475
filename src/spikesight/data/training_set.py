"""All that a decoder may learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

CHECKED_ROWS = 400  # enough to choose a few settings; more only costs time
FAST_LAG, FAST_CORRELATION = 4, 0.15


@dataclass(frozen=True, eq=False)
class Validation:
    """Ways to hold out part of the training set that mirror how the test set was held out.

    Each fold is (rows to fit, rows to check). Responses to fit come from `fit_responses` and
    responses to check from `check_responses`, which differ when repeats are held out.
    """

    folds: Sequence[tuple[np.ndarray, np.ndarray]]
    fit_responses: np.ndarray
    check_responses: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        """All that it adds to the training set."""
        rows = [part for fold in self.folds for part in fold]
        if self.fit_responses is self.check_responses:
            return rows
        return [*rows, self.fit_responses, self.check_responses]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training rows of one fold.

    responses: mean spike counts, float32 (rows, lags, units), NaN where not recorded.
    frames: uint8 (rows, height, width).
    thumbnails: the frames scaled down, float32 from 0 to 1, for judging settings cheaply.
    time: each row's frame number, ascending; None for still images, whose order means nothing.
    first_lag: how many frames after each row's frame its first response was counted.
    latency: the lag of the cells' strongest response; 0 if that is not known.
    whole_clips: the user set no window, so a frame may be decoded from its neighbours' rows too.
    is_known_movie: the test frames are these frames, or lie between them.
    """

    responses: np.ndarray
    frames: np.ndarray
    thumbnails: np.ndarray
    time: np.ndarray | None
    validation: Validation
    first_lag: int = 0
    latency: int = 0
    whole_clips: bool = False
    is_known_movie: bool = False


def thinned(rows: np.ndarray, n: int = CHECKED_ROWS) -> np.ndarray:
    """About `n` evenly spaced rows."""
    return rows[:: max(1, len(rows) // n)]


def is_fast(thumbnails: np.ndarray) -> bool:
    """Whether frames are unrelated to those a few before them, as in white noise."""
    changes = thumbnails[:4096] - thumbnails[:4096].mean(axis=0)
    products = changes[FAST_LAG:] * changes[:-FAST_LAG]
    return bool(products.sum() < FAST_CORRELATION * (changes[FAST_LAG:] ** 2).sum())


def training_mean(responses: np.ndarray) -> np.ndarray:
    """The mean over rows, ignoring NaN; 0 for a unit that was never recorded."""
    mean = responses.mean(axis=0, dtype=np.float64)
    if not np.isnan(mean).any():
        return mean.astype(np.float32)
    recorded = ~np.isnan(responses)
    total = np.where(recorded, responses, 0).sum(axis=0, dtype=np.float64)
    return (total / np.maximum(recorded.sum(axis=0), 1)).astype(np.float32)


def filled(responses: np.ndarray, fill: np.ndarray | np.float32) -> np.ndarray:
    """Responses with `fill` in place of counts that were not recorded."""
    missing = np.isnan(responses)
    return np.where(missing, fill, responses) if missing.any() else responses
