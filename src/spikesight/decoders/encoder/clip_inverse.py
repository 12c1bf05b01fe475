"""The most probable clip, given a stretch of spikes and each cell's receptive field."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from joblib import effective_n_jobs
from torch import Tensor

from ...data.images import cosine_basis
from ...data.training_set import is_fast
from ...util.interruption import in_threads
from .cells import fire, poisson_gradient, spatial_filters
from .encoders import CellEncoder
from .optimising import descent, one_thread, products
from .prior import MAX_FREQUENCY, spectral_basis

PIECE_FRAMES, OVERLAP = 192, 16
STEPS = 100
LEARNING_RATE = 0.35
TRUST = 0.6  # in a slow movie, where the model's errors last as long as the scene
# Motion is smooth, so frames lose their likeness faster than one step's correlation implies.
SMOOTH_MOTION = 2.5
LONGEST_MEMORY = 0.98  # of the correlation between one frame and the next


@dataclass(frozen=True, eq=False)
class ClipInverse:
    """A Gaussian prior on the clip's cosine transform in space and time, from the training frames.

    basis: (modes, height, width), each scaled by its SD.
    carry: each mode's correlation from one frame to the next, which gives a Lorentzian spectrum.
    trust: the likelihood's weight.
    """

    basis: np.ndarray
    carry: np.ndarray
    trust: np.ndarray

    @classmethod
    def fit(cls, movie: Tensor) -> Self:
        fast = is_fast(movie.numpy())
        basis, ring = spectral_basis(movie, np.inf if fast else MAX_FREQUENCY)
        modes = (movie[:8192].flatten(1) @ basis.T).numpy()
        modes -= modes.mean(axis=0)
        power = np.bincount(ring, (modes**2).mean(axis=0)) + 1e-20
        correlation = np.bincount(ring, (modes[1:] * modes[:-1]).mean(axis=0)) / power
        carry = (correlation.clip(0) ** SMOOTH_MOTION).clip(max=LONGEST_MEMORY)[ring]
        return cls(
            basis.view(-1, *movie.shape[1:]).numpy(),
            carry.astype(np.float32),
            np.array(1 if fast else TRUST, np.float32),
        )

    def predict(
        self, encoder: CellEncoder, responses: np.ndarray, time: np.ndarray, first_lag: int
    ) -> np.ndarray:
        """Thumbnails, less the grey level, from responses (rows, lags, cells) at ascending times.

        Rows whose windows adjoin are solved together, in overlapping pieces.
        """
        basis = torch.from_numpy(self.basis)
        filters = spatial_filters(encoder.cells.field, basis.shape[1:]) @ basis.flatten(1).T
        n_lags = responses.shape[1]

        @one_thread()
        def solved(piece: np.ndarray) -> Tensor:
            reach = np.searchsorted(time, [time[piece[0]] - OVERLAP, time[piece[-1]] + OVERLAP + 1])
            rows = np.arange(*reach)
            rows = rows[run[rows] == run[piece[0]]]
            start = time[rows[0]] + min(first_lag, 0)
            length = time[rows[-1]] + max(first_lag + n_lags, 1) - start
            counts = np.full((length, responses.shape[2]), np.nan, np.float32)
            for lag in range(n_lags):
                counts[time[rows] + first_lag + lag - start] = responses[rows, lag]
            return self._solve(encoder, filters, counts / encoder.mean)[:, time[piece] - start].T

        run = np.cumsum(np.diff(time, prepend=time[0]) > n_lags)
        pieces = [
            piece
            for rows in np.split(np.arange(len(time)), np.flatnonzero(np.diff(run)) + 1)
            for piece in np.array_split(rows, math.ceil(np.ptp(time[rows]) / PIECE_FRAMES + 1e-6))
        ]
        coefficients = in_threads(solved, pieces, effective_n_jobs(None))
        return torch.tensordot(torch.cat(coefficients), basis, 1).numpy()

    def _solve(self, encoder: CellEncoder, filters: Tensor, relative: np.ndarray) -> Tensor:
        """Each mode's coefficient (modes, time), from counts (time, cells) over their mean."""
        cells, run_in = encoder.cells, encoder.history - 1
        weights = np.isfinite(relative) * (self.trust / encoder.dispersion)
        counts, weight = (torch.from_numpy(x.T.copy()) for x in (np.nan_to_num(relative), weights))
        length = run_in + len(relative)
        waves, carry = torch.from_numpy(cosine_basis(length)), torch.from_numpy(self.carry)[:, None]
        cosines = torch.cos(torch.arange(length) * math.pi / length)
        spread = ((1 - carry**2) / (1 - 2 * carry * cosines + carry**2)).sqrt()

        whitened = torch.zeros(len(carry), length, requires_grad=True)
        optimiser = torch.optim.Adam([whitened], betas=(0.85, 0.99), fused=True)
        for _ in descent(optimiser, LEARNING_RATE, STEPS):
            signals = products(filters, waves.T @ (whitened * spread).T)
            poisson_gradient(fire(signals, cells.temporal_filter, cells.output), counts, weight)
            (whitened.square().sum() / 2).backward()
        return ((whitened.detach() * spread) @ waves)[:, run_in:]
