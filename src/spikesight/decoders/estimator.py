"""A user's own regressor, such as one of scikit-learn's, as a decoder."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.training_set import TrainingSet, filled, training_mean
from ..util.errors import InputError
from .base import Decoder, Run


@dataclass(frozen=True, eq=False)
class EstimatorDecoder(Decoder):
    """Fits mean counts (rows, lags × units) to pixels (rows, pixels) from 0 to 1."""

    estimator: Any
    fill: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def fit(cls, data: TrainingSet, settings: Any, run: Run) -> Self:
        """`settings` is the estimator. Each fold fits a copy, so none learns from another."""
        decoder = cls(deepcopy(settings), training_mean(data.responses), data.frames.shape[1:])
        pixels = data.frames.reshape(len(data.frames), -1) / np.float32(255)
        decoder.estimator.fit(decoder._features(data.responses), pixels)
        return decoder

    def predict(self, responses: np.ndarray) -> np.ndarray:
        pixels = np.asarray(self.estimator.predict(self._features(responses)), np.float32)
        expected = len(responses), self.shape[0] * self.shape[1]
        if pixels.shape != expected or not np.isfinite(pixels).all():
            raise InputError(
                f"{type(self.estimator).__name__}.predict gave an array of shape {pixels.shape}. "
                f"It should give finite numbers, with shape (rows, pixels): {expected}."
            )
        return pixels.reshape(-1, *self.shape)

    def _features(self, responses: np.ndarray) -> np.ndarray:
        return filled(responses, self.fill).reshape(len(responses), -1)
