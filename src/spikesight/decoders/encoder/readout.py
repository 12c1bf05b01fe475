"""Each cell's readout of a core: a spatial mask × channel weights × a temporal filter."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...util.interruption import stop_if_interrupted

ROUNDS = 3
PENALTIES = torch.logspace(-1.5, 2.5, 9)  # in units of the mean eigenvalue
VALUES_AT_A_TIME = 2**24  # cells × frames × channels


class Readout(NamedTuple):
    """mask: (cells, positions). weights: (cells, channels).
    temporal_filter: (cells, history), the current frame last.
    """

    mask: Tensor
    weights: Tensor
    temporal_filter: Tensor

    def drive(self, features: Tensor) -> Tensor:
        """(cells, time), from features (time, channels, positions) of consecutive frames."""
        kernels = (self.weights[:, :, None] * self.mask[:, None]).flatten(1)
        return (
            _delayed(kernels @ features.flatten(1).T, self.temporal_filter.shape[1])
            .mul(self.temporal_filter[:, None])
            .sum(2)
        )


def fit_readout(
    features: Tensor, responses: Tensor, usable: Tensor, grid: tuple[int, int], start: Tensor
) -> Readout:
    """Alternating ridge regression, with each cell's penalties from generalised cross-validation.

    features: centred, (time, channels, positions). responses: centred, (cells, time).
    usable: (cells, time), 1 for the responses to fit. start: a first temporal filter.
    """
    positions = torch.cartesian_prod(*(torch.arange(side * 1.0) for side in grid))
    smooth = torch.exp(-torch.cdist(positions, positions).square())
    step = max(1, VALUES_AT_A_TIME // (len(features) * features.shape[1]))
    parts = [
        _fit_cells(features, own * mask, mask[:, :, None], smooth, start)
        for own, mask in zip(responses.split(step), usable.split(step), strict=True)
    ]
    return Readout(*map(torch.cat, zip(*parts, strict=True)))


def _fit_cells(
    features: Tensor, responses: Tensor, usable: Tensor, smooth: Tensor, start: Tensor
) -> Readout:
    history, temporal = len(start), start.expand(len(responses), -1)

    def filtered(series: Tensor) -> Tensor:
        """Each cell's own (cells, time, inputs), through its temporal filter."""
        if history > 1:
            padded = functional.pad(series, (0, 0, history - 1, 0))[None]
            series = functional.conv2d(padded, temporal[:, None, :, None], groups=len(series))[0]
        return series * usable

    # The mask starts where the features say most about the responses that follow them.
    ahead = _delayed(responses.flip(1), history).flip(1) @ start
    strength = torch.einsum("tcp,ut->ucp", features, ahead).square().sum(1)
    mask = functional.normalize((strength - strength.amin(1, keepdim=True)).square() @ smooth)
    for done in range(ROUNDS + 1):
        stop_if_interrupted()
        by_channel = torch.einsum("tcp,up->utc", features, mask)
        weights = _ridge(filtered(by_channel), responses, usable)
        if done == ROUNDS:
            break
        if history > 1:
            drive = torch.einsum("utc,uc->ut", by_channel, weights)
            own = _ridge(_delayed(drive, history) * usable, responses, usable)
            temporal = functional.normalize(own)
        by_position = torch.einsum("tcp,uc->utp", features, weights) @ smooth
        mask = functional.normalize(_ridge(filtered(by_position), responses, usable) @ smooth)
    return Readout(mask, weights, temporal)


def _delayed(series: Tensor, history: int) -> Tensor:
    """(cells, time, history), with each moment last and zeros before the first."""
    return functional.pad(series, (history - 1, 0)).unfold(1, history, 1)


def _ridge(inputs: Tensor, targets: Tensor, usable: Tensor) -> Tensor:
    """For each cell, from inputs (cells, time, n) to targets (cells, time)."""
    values, axes = torch.linalg.eigh((inputs.mT @ inputs).double())
    values, axes = values.float().clamp(min=0), axes.float()
    loadings = (targets[:, None] @ inputs @ axes)[:, 0]
    inverse = 1 / (values + PENALTIES[:, None, None] * values.mean(1, keepdim=True) + 1e-12)
    explained = (loadings * inverse).square().mul(2 / inverse - values).sum(2)
    # Degrees of freedom count 1.4 times, since the other factors were fitted to the same data.
    free = 1 - 1.4 * (values * inverse).sum(2) / usable.sum((1, 2)).clamp(min=1)
    best = ((targets.square().sum(1) - explained) / free.clamp(min=0.05).square()).argmin(0)
    return (axes @ (loadings * inverse[best, torch.arange(len(best))])[:, :, None])[:, :, 0]
