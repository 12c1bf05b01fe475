"""Encoders: from frames to each cell's expected count. One is parametric, and one reads a core."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ...data.images import resample, shrink
from ..base import Encoder
from .cells import Cells, rates, spatial_filters
from .core import core_features, core_input, grid_shape
from .estimation import Timeline
from .readout import Readout, fit_readout

ENSEMBLE = 4
LEAST_DISPERSION = 0.15  # as a share of the training data's; the model's own error stays


@dataclass(frozen=True, eq=False)
class CellEncoder(Encoder):
    """`Cells`, which watch thumbnails less their mean `grey`.

    dispersion: each cell's variance over its rate, both in multiples of its `mean` count.
    """

    field: np.ndarray
    temporal_filter: np.ndarray
    output: np.ndarray
    grey: np.ndarray
    mean: np.ndarray
    dispersion: np.ndarray
    offset: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, timeline: Timeline, grey: float, mean: np.ndarray, added: np.ndarray
    ) -> Self:
        """Measure the cells' noise. The counts to be decoded have `added` variance beyond that."""
        movie, counts, usable = timeline.batch(np.random.default_rng(0), 4096)
        expected = torch.cat([rates(cells.take(some), movie) for some in cells.groups()])
        seen = usable.sum(1).clamp(min=1)
        dispersion = ((counts - expected).square() / expected * usable).sum(1) / seen + 1e-3
        dispersion = (dispersion + torch.from_numpy(added / mean**2)).maximum(
            LEAST_DISPERSION * dispersion
        )
        residuals = (counts.sqrt() - expected.sqrt()) * torch.from_numpy(mean)[:, None].sqrt()
        offset = (residuals * usable).sum(1) / seen
        spread = (((residuals - offset[:, None]).square() * usable).sum(1) / seen + 1e-4).sqrt()
        own = (part.numpy() for part in (dispersion, offset, 1 / spread))
        return cls(*(part.numpy() for part in cells), np.float32(grey), mean, *own)  # type: ignore[call-arg]

    @property
    def cells(self) -> Cells:
        return Cells(*map(torch.from_numpy, (self.field, self.temporal_filter, self.output)))

    def _counts(self, frames: np.ndarray) -> np.ndarray:
        movie = torch.from_numpy(shrink(frames) - self.grey)
        return rates(self.cells, movie).T.numpy() * self.mean

    def whitened(self, counts: np.ndarray, expected: bool = False) -> np.ndarray:
        return (np.sqrt(counts) + expected * self.offset) * self.whitening

    def maps(self, shape: tuple[int, ...]) -> np.ndarray:
        """The Gabor function or blob that the cell prefers at the peak of its response."""
        phases = spatial_filters(self.cells.field, shape).view(-1, 2, *shape).numpy()
        peaks = np.abs(self.temporal_filter).argmax(axis=1)
        sign = np.sign(self.temporal_filter[np.arange(len(peaks)), peaks])
        return np.einsum("u,up,upyx->uyx", sign, self.output[:, :2], phases)


@dataclass(frozen=True, eq=False)
class CoreEncoder(Encoder):
    """The mean of several readouts of a core, which predict standardised roots of counts.

    mask, weights, temporal_filter: as in `Readout`, after a first axis for the ensemble.
    noise: the Cholesky factor of the covariance of held-out residuals.
    resnet: the core's weights; none for the filter bank.
    exponent: that makes the roots; see `TrainingSet`.
    """

    mask: np.ndarray
    weights: np.ndarray
    temporal_filter: np.ndarray
    feature_mean: np.ndarray
    feature_scale: np.ndarray
    root_mean: np.ndarray
    root_scale: np.ndarray
    noise: np.ndarray
    grid: np.ndarray
    resnet: dict[str, np.ndarray]
    exponent: Any = 0.5

    @classmethod
    def fit(
        cls,
        timeline: Timeline,
        images: Tensor,
        mean: np.ndarray,
        resnet: dict[str, np.ndarray],
        exponent: float,
        added: np.ndarray,
        members: int = ENSEMBLE,
    ) -> Self:
        """`images` are the timeline's frames, as `core_input` makes them. One member alone
        serves to try the core, but is not calibrated. `added` is as for `CellEncoder`.
        """
        features, usable = core_features(images, resnet), timeline.usable
        feature_mean = features.mean(0)
        feature_scale = (features - feature_mean).square().mean((0, 2)).sqrt()[:, None] + 1e-4
        features = (features - feature_mean) / feature_scale
        roots = (timeline.counts * torch.from_numpy(mean)[:, None]) ** exponent
        seen = usable.sum(1) + 1e-6
        root_mean = (roots * usable).sum(1) / seen
        roots = (roots - root_mean[:, None]) * usable
        root_scale = (roots.square().sum(1) / seen).sqrt() + 1e-4
        roots /= root_scale[:, None]

        # Each member leaves out some stretches of time, which give honest residuals.
        member = torch.arange(len(images)) * 2 * ENSEMBLE // len(images) % ENSEMBLE
        grid, held_out, readouts = grid_shape(images.shape[1:]), torch.zeros_like(roots), []
        for number in range(members):
            fitted = usable * (member != number)
            readouts.append(fit_readout(features, roots, fitted, grid, timeline.first_guess))
            held_out += readouts[-1].drive(features) * (usable - fitted)
        slope = ((held_out * roots).sum(1) / (held_out.square().sum(1) + 1e-6)).clamp(0, 1.2)
        slope = slope if members == ENSEMBLE else torch.ones_like(slope)
        residuals = roots - slope[:, None] * held_out
        covariance = residuals @ residuals.T / (seen[:, None] * seen).sqrt()
        # With few rows for each cell, the residuals' correlations are mostly chance.
        doubt = float(np.clip(len(roots) / float(seen.mean()), 0.1, 1))
        covariance = covariance.lerp(covariance.diag().diag(), doubt)
        covariance += (0.01 + torch.from_numpy(added).clamp(min=0) / root_scale**2).diag()
        mask, weights, temporal = map(torch.stack, zip(*readouts, strict=True))
        parts = mask, weights * slope[:, None], temporal, feature_mean, feature_scale
        own = (*parts, root_mean, root_scale, torch.linalg.cholesky(covariance), torch.tensor(grid))
        return cls(*(part.contiguous().numpy() for part in own), resnet, exponent)  # type: ignore[call-arg,arg-type]

    def drive(self, images: Tensor) -> Tensor:
        """Standardised responses (time, cells) to consecutive images from `core_input`."""
        features = core_features(images, self.resnet) - torch.from_numpy(self.feature_mean)
        features /= torch.from_numpy(self.feature_scale)
        members = zip(self.mask, self.weights, self.temporal_filter, strict=True)
        drives = [Readout(*map(torch.from_numpy, member)).drive(features) for member in members]
        return torch.stack(drives).mean(0).T

    def standardised(self, counts: np.ndarray) -> np.ndarray:
        return (counts ** float(self.exponent) - self.root_mean) / self.root_scale

    @property
    def _root_variance(self) -> np.ndarray:
        """What a count's mean has beyond the square of its root's."""
        return (self.noise**2).sum(axis=1) * self.root_scale**2 * bool(self.exponent < 1)

    def _counts(self, frames: np.ndarray) -> np.ndarray:
        drive = self.drive(core_input(frames))[self.history - 1 :].numpy()
        roots = (self.root_mean + self.root_scale * drive).clip(0)
        return roots ** (1 / float(self.exponent)) + self._root_variance

    def whitened(self, counts: np.ndarray, expected: bool = False) -> np.ndarray:
        standardised = self.standardised((counts - expected * self._root_variance).clip(0))
        return standardised @ np.linalg.inv(self.noise).T

    def maps(self, shape: tuple[int, ...]) -> np.ndarray:
        """Where the cell reads the core. A mask's sign means nothing, so each is made positive."""
        signs = np.sign(self.mask.sum(axis=2, keepdims=True))
        masks = (signs * self.mask).mean(axis=0).reshape(-1, *self.grid)
        return resample(masks, shape)
