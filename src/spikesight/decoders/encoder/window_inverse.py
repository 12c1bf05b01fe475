"""One frame from its own window of spikes: a linear estimate, which the cells' model refines."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ...data.training_set import filled
from .cells import rates
from .encoders import CellEncoder
from .estimation import Timeline
from .inversion import Regression, features, refine
from .prior import MAX_FREQUENCY, spectral_basis

REAL_SHARES = (0.2, 0.6)
PENALTIES = (0.7, 2.5, 8.0, 30.0, 120.0)
REFINEMENTS = (0.0, 0.35, 0.7, 1.0)

Choice = tuple[float, float, float]  # one of each of those


@dataclass(frozen=True, eq=False)
class WindowInverse:
    """weights, offset: the linear estimate of the thumbnail, less the grey level.
    basis: the prior under which it is refined; `refinement` says how far.
    """

    weights: np.ndarray
    offset: np.ndarray
    basis: np.ndarray
    refinement: np.ndarray
    exponent: Any = 0.5

    @classmethod
    def of(cls, regression: Regression, movie: Tensor, choice: Choice) -> Self:
        weights, offset = regression.solve(*choice[:2])
        basis, _ = spectral_basis(movie, MAX_FREQUENCY)
        offset = offset.view(movie.shape[1:])
        own = np.array(choice[2]), regression.exponent
        return cls(weights.numpy(), offset.numpy(), basis.numpy(), *own)

    def predict(self, encoder: CellEncoder, responses: np.ndarray, first_lag: int) -> np.ndarray:
        known = _relative(encoder, responses)
        frames = features(known, float(self.exponent)) @ torch.from_numpy(self.weights)
        frames = frames.view(-1, *self.offset.shape) + torch.from_numpy(self.offset)
        if self.refinement:
            lags = range(first_lag, first_lag + responses.shape[1])
            dispersion, basis = map(torch.from_numpy, (encoder.dispersion, self.basis))
            refined = refine(frames, known, encoder.cells, dispersion, basis, lags)
            frames = frames.lerp(refined, float(self.refinement))
        return frames.numpy()


def regression_of(
    encoder: CellEncoder,
    timeline: Timeline,
    responses: np.ndarray,
    movie: Tensor,
    lags: range,
    exponent: float,
) -> Regression:
    """`responses` and `movie` are the rows that the timeline was made of."""
    known, predicted = _relative(encoder, responses), rates(encoder.cells, timeline.movie).T
    at = timeline.rows[:, None] + torch.tensor(lags)
    # Before the first full history the model has no rate; such rows are not usable anyway.
    usable = timeline.usable.any(0)[at.clamp(0, len(timeline.movie) - 1)].all(1)
    usable |= ~usable.any()
    expected = predicted[(at[usable] - timeline.history + 1).clamp(0, len(predicted) - 1)]
    residuals = features(known[usable], exponent) - features(expected, exponent)
    return Regression.of(encoder.cells, movie, known, residuals, lags, exponent)


def _relative(encoder: CellEncoder, responses: np.ndarray) -> Tensor:
    return torch.from_numpy(filled(responses / encoder.mean, np.float32(1)))
