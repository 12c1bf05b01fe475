"""An encoding model: each cell's rate, from a localised space-time receptive field.

A cell filters the movie with a pair of Gabor functions in quadrature, which become a blob as
their frequency falls, and with a free temporal filter. Its rate is a rectified mixture of the two
outputs and of their energy, so it can be centre-surround, simple, complex or between.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .drive import drive
from .optimising import products

GROUP_CELLS = 512


class Cells(NamedTuple):
    """Parameters, with a row for each cell.

    field: centre (y, x) in pixels, log size, frequency (y, x) in radians per size, and how much
        of the response to uniform light is kept.
    temporal_filter: the weight of each recent frame, the current one last.
    output: weights of the two phases and the energy, threshold, log gain and log baseline.
    """

    field: Tensor
    temporal_filter: Tensor
    output: Tensor

    def take(self, rows: slice) -> "Cells":
        return Cells(*(part[rows] for part in self))

    def groups(self) -> list[slice]:
        """Rows that are few enough for their outputs to stay in the processor's cache."""
        return [slice(at, at + GROUP_CELLS) for at in range(0, len(self.field), GROUP_CELLS)]


def spatial_filters(field: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Both phases of each cell's filter, (cells × 2, pixels), built from separable parts."""
    size = field[:, 2:3].exp()
    parts = []
    for axis, side in enumerate(shape):
        distance = (torch.arange(side) - field[:, axis, None]) / size
        envelope = torch.exp(-0.5 * distance.square().clamp(max=40)) / size
        phase = field[:, 3 + axis, None] * distance
        parts.append((envelope * phase.cos(), envelope * phase.sin(), envelope))
    (cos_y, sin_y, blob_y), (cos_x, sin_x, blob_x) = parts
    rows = torch.stack([torch.stack([cos_y, -sin_y], 2), torch.stack([sin_y, cos_y], 2)], 1)
    columns = torch.stack([cos_x, sin_x, blob_x], 1)
    uniform = (rows.sum(2) * columns[:, None, :2].sum(3)).sum(2)
    surround = uniform * (1 - field[:, 5:]) / (blob_y.sum(1) * blob_x.sum(1) + 1e-6)[:, None]
    rows = torch.cat([rows, -surround[:, :, None, None] * blob_y[:, None, :, None]], 3)
    return (rows.flatten(1, 2) @ columns).reshape(2 * len(field), -1)


def seen_by(cells: Cells, movie: Tensor) -> Tensor:
    """The spatial filters' outputs, (cells × 2, time)."""
    return products(spatial_filters(cells.field, movie.shape[1:]), movie.flatten(1))


def fire(signals: Tensor, temporal_filter: Tensor, output: Tensor) -> Tensor:
    """Rates (cells, time), as multiples of each cell's mean. The arguments are `drive`'s."""
    rectified = functional.softplus(drive(signals, temporal_filter, output))
    return torch.addcmul(output[:, 5:].exp(), rectified, output[:, 4:5].exp())


def rates(cells: Cells, movie: Tensor) -> Tensor:
    return fire(seen_by(cells, movie), cells.temporal_filter, cells.output)


def poisson_loss(rate: Tensor, counts: Tensor, weight: Tensor) -> Tensor:
    """Each cell's negative log likelihood, from three arrays (cells, time)."""
    return ((rate - counts * rate.log()) * weight).sum(1)


def poisson_gradient(rate: Tensor, counts: Tensor, weight: Tensor) -> None:
    """`poisson_loss(…).sum().backward()`, without the cost of the loss itself."""
    rate.backward(torch.addcdiv(weight, weight * counts, rate.detach(), value=-1))
