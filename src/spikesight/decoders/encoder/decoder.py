"""The decoder for unseen footage, behind the decoders' interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...data.images import mean_frame, resample, shrink
from ...data.training_set import TrainingSet, filled, training_mean
from ..base import Decoder, Run
from .cells import Cells, rates
from .estimation import Timeline, estimate
from .inversion import Regression, features, refine
from .prior import spectral_basis

HISTORY = 15  # frames that a cell may remember
MAX_CELLS = 2000  # the most reliable are kept; the regression's cost grows with the cube
REAL_SHARES = (0.2, 0.6, 1.0)  # 1 is plain ridge, for cells that the model does not describe
PENALTIES = (0.7, 2.5, 8.0, 30.0, 120.0, 1e6)  # the last gives the mean frame
REFINEMENTS = (0.0, 0.35, 0.7, 1.0)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The steps are too small to gain much from more, and results would follow their number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Gaussian tails underflow, which is very slow on a CPU
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@dataclass(frozen=True, eq=False)
class Model:
    """The encoding model of one set of training rows, and what inverts it."""

    cells: Cells
    dispersion: Tensor
    basis: Tensor
    regression: Regression

    @classmethod
    def fit(
        cls,
        responses: np.ndarray,
        movie: Tensor,
        time: np.ndarray | None,
        lags: range,
        thorough: bool,
    ) -> "Model":
        timeline, now = _timeline(responses, movie, time, lags)
        cells = estimate(timeline, thorough)
        known = torch.from_numpy(filled(responses, np.float32(1)))
        # Before the first full history the model has no rate; such rows are not usable anyway.
        predicted = rates(cells, timeline.movie).T
        at = now[:, None] + torch.tensor(lags)
        usable = timeline.usable.any(0)[at.clamp(0, len(timeline.movie) - 1)].all(1)
        usable |= ~usable.any()
        expected = predicted[(at[usable] - timeline.history + 1).clamp(0, len(predicted) - 1)]
        dispersion = ((known[usable] - expected).square() / expected).mean((0, 1)) + 1e-3
        residuals = features(known[usable]) - features(expected)
        regression = Regression.of(cells, movie, known, residuals, lags)
        return cls(cells, dispersion, spectral_basis(movie), regression)


@dataclass(frozen=True, eq=False)
class ReceptiveFieldDecoder(Decoder):
    """Fits a receptive field to each cell, and inverts them under a natural-movie prior.

    units, mean: the columns used, and their mean counts.
    weights, offset: the linear estimate of the thumbnail.
    field, course, output, dispersion, basis: what refines it; `refinement` says how far.
    background: the grey level, and as much of the mean frame's fine detail as proved to last.
    """

    units: np.ndarray
    mean: np.ndarray
    lags: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    field: np.ndarray
    course: np.ndarray
    output: np.ndarray
    dispersion: np.ndarray
    basis: np.ndarray
    refinement: np.ndarray
    background: np.ndarray
    losses: np.ndarray

    @classmethod
    @_one_thread()
    def fit(cls, data: TrainingSet, settings: object, run: Run) -> Self:
        units = _most_reliable(data.responses[:, 0])
        mean = training_mean(data.responses[:, 0, units]) + np.float32(1e-6)
        lags = range(data.first_lag, data.first_lag + data.responses.shape[1])
        grey = float(data.thumbnails.mean())
        movie = torch.from_numpy(data.thumbnails - grey)
        losses = _validation_errors(data, units, mean, movie, lags)
        share, penalty, refinement = np.unravel_index(losses.argmin(), losses.shape)

        model = Model.fit(data.responses[:, :, units] / mean, movie, data.time, lags, True)
        weights, offset = model.regression.solve(REAL_SHARES[share], PENALTIES[penalty])
        return cls(
            units,
            mean,
            np.array(lags),
            weights.numpy(),
            offset.view(movie.shape[1:]).numpy(),
            **{name: part.numpy() for name, part in model.cells._asdict().items()},
            dispersion=model.dispersion.numpy(),
            basis=model.basis.numpy(),
            refinement=np.array(REFINEMENTS[refinement]),
            background=grey + _lasting_detail(data),
            losses=losses[np.isfinite(losses)],
        )

    @_one_thread()
    def predict(self, responses: np.ndarray) -> np.ndarray:
        known = torch.from_numpy(filled(responses[:, :, self.units] / self.mean, np.float32(1)))
        frames = (features(known) @ torch.from_numpy(self.weights)).view(-1, *self.offset.shape)
        frames += torch.from_numpy(self.offset)
        if self.refinement:
            *cells, dispersion, basis = map(
                torch.from_numpy,
                (self.field, self.course, self.output, self.dispersion, self.basis),
            )
            lags = range(self.lags[0], self.lags[-1] + 1)
            refined = refine(frames, known, Cells(*cells), dispersion, basis, lags)
            frames = frames.lerp(refined, float(self.refinement))
        return resample(frames.numpy(), self.background.shape) + self.background


def _most_reliable(counts: np.ndarray) -> np.ndarray:
    """Positions of the units whose counts (rows, units) carry over best from frame to frame."""
    mean = training_mean(counts)
    centred = filled(counts, mean) - mean
    carry = (centred[1:] * centred[:-1]).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-12)
    return np.sort(np.argsort(-carry, kind="stable")[:MAX_CELLS])


def _timeline(
    responses: np.ndarray, movie: Tensor, time: np.ndarray | None, lags: range
) -> tuple[Timeline, Tensor]:
    """Lay the training rows out in time, and say where each one falls.

    A lone missing frame is bridged by its neighbour. Longer gaps are cut out, and the counts
    that follow them are masked, since the frames which drove them are held out.
    """
    history = 1 if time is None else int(np.clip(len(time) // 20, 1, HISTORY))
    time = np.arange(len(movie)) if time is None else time
    frames = np.union1d(time, time[:-1][np.diff(time) == 2] + 1)
    source = np.searchsorted(time, frames, "right") - 1
    counts = np.full((len(frames), responses.shape[2]), np.nan, np.float32)
    for column, lag in enumerate(lags):
        present = np.isin(time + lag, frames)
        counts[np.searchsorted(frames, time[present] + lag)] = responses[present, column]
    settled = np.zeros(len(frames), bool)
    settled[history - 1 :] = frames[history - 1 :] - frames[: len(frames) - history + 1] < history
    usable = ~np.isnan(counts) & settled[:, None]
    usable[-1] |= ~usable.any()
    timeline = Timeline(
        movie[torch.from_numpy(source)],
        torch.from_numpy(np.ascontiguousarray(filled(counts, np.float32(1)).T)),
        torch.from_numpy(np.ascontiguousarray(usable.T, np.float32)),
        history,
    )
    return timeline, torch.from_numpy(np.searchsorted(frames, time))


def _validation_errors(
    data: TrainingSet, units: np.ndarray, mean: np.ndarray, movie: Tensor, lags: range
) -> np.ndarray:
    """The error at each (real share, penalty, refinement), from a quick fit to one inner fold."""
    fit_rows, check_rows = data.validation.folds[0]
    time = None if data.time is None else data.time[fit_rows]
    responses = data.validation.fit_responses[fit_rows][:, :, units] / mean
    model = Model.fit(responses, movie[fit_rows], time, lags, False)
    check = data.validation.check_responses[check_rows][:, :, units] / mean
    known, truth = torch.from_numpy(filled(check, np.float32(1))), movie[check_rows]

    def linear(share: int, penalty: int) -> Tensor:
        weights, offset = model.regression.solve(REAL_SHARES[share], PENALTIES[penalty])
        return (features(known) @ weights + offset).view(truth.shape)

    def error(frames: Tensor) -> float:
        # The geometric mean over frames, as in PSNR.
        return float(((frames - truth).square().mean((1, 2)) + 1e-3).log().mean().exp())

    errors = np.full((len(REAL_SHARES), len(PENALTIES), len(REFINEMENTS)), np.inf)
    for share, penalty in product(range(len(REAL_SHARES)), range(len(PENALTIES))):
        errors[share, penalty, 0] = error(linear(share, penalty))
    share, penalty, _ = map(int, np.unravel_index(errors.argmin(), errors.shape))
    start = linear(share, penalty)
    refined = refine(start, known, model.cells, model.dispersion, model.basis, lags)
    errors[share, penalty] = [error(start.lerp(refined, step)) for step in REFINEMENTS]
    return errors


def _lasting_detail(data: TrainingSet) -> np.ndarray:
    """The mean frame's detail that thumbnails lack, scaled by how much recurs when held out.

    All of it does under a fixed camera. In a film it is the trace of scenes that have passed.
    """

    def detail(rows: np.ndarray | None) -> np.ndarray:
        mean = mean_frame(data.frames, rows)
        return mean - resample(shrink(mean[None]), mean.shape)[0]

    seen, held_out = map(detail, data.validation.folds[0])
    recurs = np.clip((seen * held_out).sum() / ((seen * seen).sum() + 1e-12), 0, 1)
    return np.float32(recurs) * detail(None)
