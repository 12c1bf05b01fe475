"""All that a decoder may learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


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
    """

    responses: np.ndarray
    frames: np.ndarray
    thumbnails: np.ndarray
    time: np.ndarray | None
    validation: Validation
    first_lag: int = 0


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
