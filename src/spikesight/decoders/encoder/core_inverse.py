"""A small network that learns to invert a core encoder, from pictures that only the model saw."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...data.images import cosine_basis
from ...data.training_set import filled
from ..network.hardware import best_device
from ..ridge import lag_basis
from .encoders import CoreEncoder
from .optimising import descent
from .prior import synthetic_clips

SYNTHETIC_ROWS, RESNET_ROWS = 8000, 4500  # a picture costs ResNet three times as much
ROWS_PER_CLIP = 25
FREQUENCIES = 16  # cosine coefficients each way; cells say next to nothing of finer detail
WIDTH, STEPS, LEARNING_RATE, WEIGHT_DECAY = 256, 1000, 3e-3, 0.05
SYNTHETIC_BATCH, REAL_BATCH = 224, 32


@dataclass(frozen=True, eq=False)
class CoreInverse:
    """layers: the weights and biases of a perceptron, from responses to cosine coefficients.
    basis: the thumbnail of each of those.
    """

    layers: dict[str, np.ndarray]
    basis: np.ndarray

    @classmethod
    def fit(
        cls,
        encoder: CoreEncoder,
        images: Tensor,
        responses: np.ndarray,
        thumbnails: np.ndarray,
        lags: range,
        seed: int,
    ) -> Self:
        """`images` are the core's input in order of time. `responses` go with `thumbnails`, which
        are less their grey level.
        """
        rows, columns = (cosine_basis(side)[:FREQUENCIES] for side in thumbnails.shape[1:])
        basis = np.einsum("ay,bx->abyx", rows, columns).reshape(-1, *thumbnails.shape[1:])
        real = (
            _inputs(encoder, responses),
            torch.from_numpy(np.tensordot(thumbnails, basis, ((1, 2), (1, 2)))),
        )
        drives, coefficients = _synthetic(encoder, images, lags, thumbnails.shape[1:], seed)
        layers = _trained((drives, coefficients), real, torch.from_numpy(encoder.noise), seed)
        return cls({str(number): layer.numpy() for number, layer in enumerate(layers)}, basis)

    def predict(self, encoder: CoreEncoder, responses: np.ndarray) -> np.ndarray:
        layers = [torch.from_numpy(self.layers[str(n)]) for n in range(len(self.layers))]
        return np.tensordot(_forward(layers, _inputs(encoder, responses)).numpy(), self.basis, 1)


def _inputs(encoder: CoreEncoder, responses: np.ndarray) -> Tensor:
    """(rows, temporal filters, cells)"""
    standardised = filled(encoder.standardised(responses), np.float32(0))
    return torch.from_numpy(lag_basis(responses.shape[1]) @ standardised)


def _synthetic(
    encoder: CoreEncoder, images: Tensor, lags: range, shape: tuple[int, ...], seed: int
) -> tuple[Tensor, Tensor]:
    """The encoder's noiseless inputs for altered training footage, and that footage's targets."""
    rng, basis = np.random.default_rng(seed), torch.from_numpy(lag_basis(len(lags)))
    n_rows = 1 if encoder.history == 1 else ROWS_PER_CLIP
    before, after = max(0, encoder.history - 1 - lags[0]), max(0, lags[-1])
    length, n_clips = before + n_rows + after, 500 // n_rows
    at = (torch.arange(n_clips)[:, None] * length + before + torch.arange(n_rows)).flatten()
    rows, columns = (
        torch.from_numpy(cosine_basis(side)[: min(small, FREQUENCIES)]) * (small / side) ** 0.5
        for side, small in zip(images.shape[1:], shape, strict=True)
    )
    wanted = RESNET_ROWS if encoder.resnet else SYNTHETIC_ROWS
    inputs, targets, grey = [], [], images.mean()
    for _ in range(math.ceil(min(wanted, 10 * len(images)) / len(at))):
        clips = synthetic_clips(images, n_clips, length, rng, natural=True)
        inputs.append(basis @ encoder.drive(clips)[at[:, None] + torch.tensor(lags)])
        targets.append((rows @ (clips[at] - grey) @ columns.T).flatten(1))
    return torch.cat(inputs), torch.cat(targets)


def _forward(layers: list[Tensor], inputs: Tensor) -> Tensor:
    x = inputs.flatten(1)
    for number in range(0, len(layers), 2):
        x = functional.linear(functional.gelu(x) if number else x, *layers[number : number + 2])
    return x


def _trained(
    synthetic: tuple[Tensor, Tensor], real: tuple[Tensor, Tensor], noise: Tensor, seed: int
) -> list[Tensor]:
    """Synthetic responses get fresh noise like the residuals in every batch; real ones, half."""
    random = torch.Generator().manual_seed(seed)
    unit = float(real[1].var(0, correction=0).sum().sqrt()) / 5 + 1e-6
    sizes, layers = [real[0][0].numel(), WIDTH, WIDTH, real[1].shape[1]], []
    for n_in, n_out in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
        weight = torch.randn(n_out, n_in, generator=random) / (3 * n_in) ** 0.5
        layers += [part.to(best_device()).requires_grad_() for part in (weight, torch.zeros(n_out))]
    optimiser = torch.optim.AdamW(layers, weight_decay=WEIGHT_DECAY, fused=True)
    amount = torch.cat([torch.ones(SYNTHETIC_BATCH), torch.full([REAL_BATCH], 0.5)])[:, None, None]
    for _ in descent(optimiser, LEARNING_RATE, STEPS, warm_up=50):
        made = torch.randint(len(synthetic[0]), [SYNTHETIC_BATCH], generator=random)
        seen = torch.randint(len(real[0]), [REAL_BATCH], generator=random)
        pairs = zip(synthetic, real, strict=True)
        inputs, targets = (torch.cat([s[made], r[seen]]) for s, r in pairs)
        inputs += amount * torch.randn(inputs.shape, generator=random) @ noise.T
        error = _forward(layers, inputs.to(best_device())) - targets.to(best_device()) / unit
        error.square().sum(1).mean().backward()
    trained = [layer.detach().cpu() for layer in layers]
    return [*trained[:-2], trained[-2] * unit, trained[-1] * unit]
