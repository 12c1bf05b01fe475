"""A cell's drive: its two phases through its temporal filter, mixed with their energy.

Fitting and inverting the cells spend most of their time here, so the gradient is written out.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...util.compiled import ZERO, compiled

ENERGY_FLOOR = np.float32(0.01)  # keeps the root's gradient finite


def drive(signals: Tensor, temporal_filter: Tensor, output: Tensor) -> Tensor:
    """(cells, time) from the first frame that has a full history.

    signals: the spatial filters' outputs, (cells × 2, time). The rest are as in `Cells`.
    """
    return _Drive.apply(signals.reshape(len(output), 2, -1), temporal_filter, output)


class _Drive(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.arrays = [x.detach().contiguous().numpy() for x in inputs]
        signals, temporal, output = context.arrays
        drives = torch.empty(len(signals), signals.shape[2] - temporal.shape[1] + 1)
        _forward(signals, temporal, output, drives.numpy())
        return drives

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, ...]:
        gradients = tuple(torch.zeros(x.shape) for x in context.arrays)
        arrays = [*context.arrays, *(x.contiguous().numpy() for x in (*slopes, *gradients))]
        _backward(*arrays)
        return gradients


@compiled
def _through_time(signals: np.ndarray, temporal: np.ndarray, phases: np.ndarray) -> None:
    for phase in range(2):
        for t in range(phases.shape[1]):
            phases[phase, t] = 0
        for lag in range(len(temporal)):
            weight = temporal[lag]
            for t in range(phases.shape[1]):
                phases[phase, t] += weight * signals[phase, t + lag]


@compiled
def _energy(even: float, odd: float) -> float:
    return np.sqrt(even * even + odd * odd + ENERGY_FLOOR)


@compiled
def _forward(
    signals: np.ndarray, temporal: np.ndarray, output: np.ndarray, drives: np.ndarray
) -> None:
    phases = np.empty((2, drives.shape[1]), np.float32)
    for cell in range(len(drives)):
        _through_time(signals[cell], temporal[cell], phases)
        a, b, c, threshold = output[cell, 0], output[cell, 1], output[cell, 2], output[cell, 3]
        for t in range(drives.shape[1]):
            even, odd = phases[0, t], phases[1, t]
            drives[cell, t] = a * even + b * odd + c * _energy(even, odd) + threshold


@compiled
def _backward(
    signals: np.ndarray,
    temporal: np.ndarray,
    output: np.ndarray,
    slopes: np.ndarray,
    by_signal: np.ndarray,
    by_temporal: np.ndarray,
    by_output: np.ndarray,
) -> None:
    """From the loss's `slopes` with respect to the drives, its gradients by the three inputs."""
    phases = np.empty((2, slopes.shape[1]), np.float32)
    by_phase = np.empty((2, slopes.shape[1]), np.float32)
    for cell in range(len(slopes)):
        _through_time(signals[cell], temporal[cell], phases)
        a, b, c = output[cell, 0], output[cell, 1], output[cell, 2]
        by_a = by_b = by_c = by_threshold = ZERO
        for t in range(slopes.shape[1]):
            even, odd, slope = phases[0, t], phases[1, t], slopes[cell, t]
            energy = _energy(even, odd)
            by_a, by_b = by_a + slope * even, by_b + slope * odd
            by_c, by_threshold = by_c + slope * energy, by_threshold + slope
            by_phase[0, t] = slope * (a + c / energy * even)
            by_phase[1, t] = slope * (b + c / energy * odd)
        by_output[cell, 0], by_output[cell, 1] = by_a, by_b
        by_output[cell, 2], by_output[cell, 3] = by_c, by_threshold
        for phase in range(2):
            for lag in range(temporal.shape[1]):
                weight, by_weight = temporal[cell, lag], ZERO
                for t in range(slopes.shape[1]):
                    by_weight += by_phase[phase, t] * signals[cell, phase, t + lag]
                    by_signal[cell, phase, t + lag] += weight * by_phase[phase, t]
                by_temporal[cell, lag] += by_weight
