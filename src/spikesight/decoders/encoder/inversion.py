"""From responses back to thumbnails: a linear estimate, then one that the cells' model refines."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..ridge import lag_basis
from .cells import Cells, fire, rates, spatial_filters
from .optimising import descent
from .prior import synthetic_clips

RATE_FLOOR = 0.03
SYNTHETIC_CLIPS = 300
FRAMES_PER_CLIP = 24
STEPS = 30
PRIOR_SPREAD = 0.6  # the linear estimate's error, as a share of the movie's own variation
OUTLIER_DEVIANCE = 8.0


def features(responses: Tensor, exponent: float) -> Tensor:
    """(rows, temporal filters × cells), from (rows, lags, cells) in multiples of the mean."""
    basis = torch.from_numpy(lag_basis(responses.shape[1]))
    return (basis @ (responses + RATE_FLOOR) ** exponent).flatten(1)


class Moments(NamedTuple):
    """Means and uncentred second moments of features and frames."""

    feature_mean: Tensor
    frame_mean: Tensor
    gram: Tensor
    cross: Tensor

    @classmethod
    def of(cls, inputs: Tensor, frames: Tensor) -> "Moments":
        n = len(inputs)
        return cls(inputs.mean(0), frames.mean(0), inputs.T @ inputs / n, inputs.T @ frames / n)


@dataclass(frozen=True, eq=False)
class Regression:
    """What is needed to regress frames on responses, for any blend of real and synthetic data."""

    centre: Tensor
    noise: Tensor
    real: Moments
    synthetic: Moments
    residual_gram: Tensor
    exponent: float

    @classmethod
    def of(
        cls,
        cells: Cells,
        movie: Tensor,
        responses: Tensor,
        residuals: Tensor,
        lags: range,
        exponent: float,
    ) -> "Regression":
        """`responses` go with the frames of `movie`; `residuals` are features the model missed."""
        real = features(responses, exponent)
        centre = real.mean(0)
        noise = (residuals.square().mean(0) + 0.01 * real.var(0) + 1e-6).sqrt()
        synthetic, frames = _synthesise(cells, movie, lags, exponent)
        return cls(
            centre,
            noise,
            Moments.of((real - centre) / noise, movie.flatten(1)),
            Moments.of((synthetic - centre) / noise, frames),
            (residuals / noise).T @ (residuals / noise) / len(residuals),
            exponent,
        )

    def solve(self, real_share: float, penalty: float) -> tuple[Tensor, Tensor]:
        """Weights and offset: frames are `features(responses) @ weights + offset`."""
        pairs = zip(self.synthetic, self.real, strict=True)
        blend = Moments(*(torch.lerp(made, real, real_share) for made, real in pairs))
        gram = blend.gram - torch.outer(blend.feature_mean, blend.feature_mean)
        gram += 0.5 * (1 - real_share) * self.residual_gram
        gram.diagonal().add_(penalty + 1e-5 * gram.trace())
        cross = blend.cross - torch.outer(blend.feature_mean, blend.frame_mean)
        weights = torch.cholesky_solve(cross, torch.linalg.cholesky(gram))
        offset = blend.frame_mean - (blend.feature_mean + self.centre / self.noise) @ weights
        return weights / self.noise[:, None], offset


def _synthesise(cells: Cells, movie: Tensor, lags: range, exponent: float) -> tuple[Tensor, Tensor]:
    """The model cells' features for synthetic clips, and the frames that go with them."""
    rng, history = np.random.default_rng(0), cells.temporal_filter.shape[1]
    before, after = max(0, history - 1 - lags[0]), max(0, lags[-1])
    length = before + FRAMES_PER_CLIP + after
    at = torch.arange(30)[:, None] * length + before + torch.arange(0, FRAMES_PER_CLIP, 2)
    window = at.flatten()[:, None] + torch.tensor(lags) - (history - 1)
    inputs, frames = [], []
    for _ in range(SYNTHETIC_CLIPS // len(at)):
        clips = synthetic_clips(movie, len(at), length, rng)
        inputs.append(features(rates(cells, clips).T[window], exponent))
        frames.append(clips[at.flatten()].flatten(1))
    return torch.cat(inputs), torch.cat(frames)


def refine(
    start: Tensor, responses: Tensor, cells: Cells, dispersion: Tensor, basis: Tensor, lags: range
) -> Tensor:
    """The most probable frames near `start`, given the responses (rows, lags, cells).

    This uses what a linear decoder cannot: that a silent cell only bounds its input, and that a
    complex cell gives an edge's strength but not its sign. Over the window, the movie is taken to
    be the frame plus a steady change.
    """
    history, n_rows = cells.temporal_filter.shape[1], len(start)
    groups = torch.arange(len(lags)).tensor_split(min(3, len(lags)))
    counts = torch.stack([responses[:, group].mean(1).T for group in groups], 1)
    elapsed = (torch.tensor(lags)[:, None] + torch.arange(1 - history, 1)) / 6
    change = 0.7 * cells.temporal_filter @ elapsed.tanh().T
    gains = torch.stack(
        [
            cells.temporal_filter.sum(1, keepdim=True).expand(-1, len(groups)),
            torch.stack([change[:, group].mean(1) for group in groups], 1),
        ],
        2,
    )[:, None]
    weight = (
        torch.tensor([2.0 * len(group) for group in groups])[:, None] / dispersion[:, None, None]
    )

    filters = spatial_filters(cells.field, start.shape[1:])
    seen = torch.stack([filters @ start.flatten(1).T, torch.zeros(len(filters), n_rows)], 1)
    modes = filters @ (PRIOR_SPREAD * basis).T
    saturated = counts * (counts + 1e-6).log() - counts
    move = torch.zeros(len(basis), 2 * n_rows, requires_grad=True)
    optimiser = torch.optim.Adam([move], betas=(0.8, 0.99))
    for _ in descent(optimiser, 0.3, STEPS):
        signals = (seen.flatten(1) + modes @ move).view(-1, 2, 2, n_rows)
        rate = fire(gains @ signals, torch.ones(len(counts), 1), cells.output).view(counts.shape)
        deviance = (weight * (saturated - counts * rate.log() + rate)).sum(1).clamp(min=0)
        # A heavy tail, so that a cell whose model is wrong cannot overrule the others.
        misfit = OUTLIER_DEVIANCE * torch.log1p(deviance / OUTLIER_DEVIANCE)
        (misfit.sum() + move.square().sum()).backward()
    return start + (move.detach()[:, :n_rows].T @ (PRIOR_SPREAD * basis)).view(start.shape)
