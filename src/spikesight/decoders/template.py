"""Recognise the moment in a known movie, by matching responses to each training frame's."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..data.images import coarse, mix
from ..data.rows import by_chunks
from ..data.training_set import TrainingSet, filled, thinned, training_mean
from ..util.compiled import compiled
from .base import Decoder, Run

TIMESCALES = (0, 4, 12, 40, 150)  # frames over which responses are smoothed; 0 for not at all
TEMPERATURES = (0.25, 0.45, 0.7, 1, 1.5, 2.5, 5, 20, 1e6)  # the last gives the mean frame
RATE_FLOOR = 0.7  # of a unit's mean, so that one stray spike cannot rule a frame out
NEGLIGIBLE = -14.0  # log posterior, relative to the best frame's
MAX_LIKELIHOODS = 2**25  # held at a time
# In a movie of more pixels than this, frames with little weight are mixed in runs, as their mean.
MIXED_EXACTLY, LITTLE_WEIGHT, RUN_FRAMES = 2**26, 0.004, 16
SPARSE_SHARE = 0.1  # with fewer weights than this, a loop over them beats a matrix product


class Templates(NamedTuple):
    """The log likelihood of each training frame is `responses @ slope.T + offset`."""

    slope: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True, eq=False)
class TemplateDecoder(Decoder):
    """The posterior mean of the training frames, under a quasi-Poisson model of each unit.

    It can only mix frames that it has seen, so it measures recognition, not reconstruction.
    """

    slope: np.ndarray
    offset: np.ndarray
    fill: np.ndarray
    frames: np.ndarray
    losses: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: object, run: Run) -> Self:
        fill, validation = training_mean(data.responses), data.validation
        whole, reliability = _flat(data.responses, fill), None
        fit, check = (
            whole if own is data.lazy_responses else _flat(own[:], fill)
            for own in (validation.lazy_fit, validation.lazy_check)
        )
        if fit is not whole:
            reliability = _reliability(fit, check, validation.lazy_check[:])
        timescales = (0,) if data.time is None else TIMESCALES
        time = np.arange(len(fit)) if data.time is None else data.time
        targets = coarse(data.lazy_thumbnails)

        folds = []
        for fit_rows, every_check in validation.folds:
            check_rows = thinned(every_check)
            responses, seen, truth = fit[fit_rows], targets[fit_rows], targets[check_rows]
            errors = np.empty((len(timescales), len(TEMPERATURES), len(truth)))
            for row, timescale in enumerate(timescales):
                slope, offset = _templates(responses, time[fit_rows], timescale, reliability)
                likelihood = _relative(check[check_rows] @ slope.T + offset)
                for column, temperature in enumerate(TEMPERATURES):
                    drawn = _mixed(_posterior(likelihood, temperature), seen)
                    errors[row, column] = ((drawn - truth) ** 2).mean(axis=1)
            folds.append(errors)
        best, losses = _choose(np.concatenate(folds, axis=2))
        timescale, temperature = timescales[best[0]], TEMPERATURES[best[1]]
        if reliability is not None:
            reliability = 2 * reliability / (1 + reliability)  # Spearman-Brown: twice the repeats
        slope, offset = _templates(whole, time, timescale, reliability)
        slope /= temperature
        return cls(slope, offset / temperature, fill, data.frames, losses.ravel())

    def predict(self, responses: np.ndarray) -> np.ndarray:
        def drawn(part: np.ndarray) -> np.ndarray:
            weights = _posterior(_relative(part @ self.slope.T + self.offset))
            if self.frames.size <= MIXED_EXACTLY:
                return mix(self.frames, weights)
            heavy = np.where(weights > LITTLE_WEIGHT, weights, 0)
            light = np.add.reduceat(weights - heavy, range(0, len(self.frames), RUN_FRAMES), 1)
            images = _mixed(light, self._run_means)
            _add_mixed(heavy / 255, self.frames.reshape(len(self.frames), -1), images)
            return images.reshape(-1, *self.frames.shape[1:])

        flat = _flat(responses, self.fill)
        return by_chunks(drawn, flat, MAX_LIKELIHOODS // len(self.slope) * flat.shape[1])

    @cached_property
    def _run_means(self) -> np.ndarray:
        runs = np.split(self.frames, range(RUN_FRAMES, len(self.frames), RUN_FRAMES))
        means = np.empty((len(runs), *self.frames.shape[1:]), np.float32)
        for mean, run in zip(means, runs, strict=True):
            np.divide(run.sum(axis=0, dtype=np.uint16), 255 * len(run), out=mean, dtype=np.float32)
        return means.reshape(len(runs), -1)


def _mixed(weights: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """`weights @ pictures`. Good cells leave weight on only a few frames."""
    if np.count_nonzero(weights > 0) > SPARSE_SHARE * weights.size:
        return weights @ pictures
    images = np.zeros((len(weights), pictures.shape[1]), np.float32)
    _add_mixed(weights, pictures, images)
    return images


@compiled
def _add_mixed(weights: np.ndarray, pictures: np.ndarray, images: np.ndarray) -> None:
    for row in range(len(weights)):
        for picture in range(len(pictures)):
            weight = weights[row, picture]
            if weight != 0:
                for pixel in range(images.shape[1]):
                    images[row, pixel] += weight * np.float32(pictures[picture, pixel])


def _choose(errors: np.ndarray) -> tuple[tuple[np.intp, ...], np.ndarray]:
    """The best (timescale, temperature), and each one's loss, from each frame's squared error.

    The geometric mean, as in PSNR, keeps a few lost frames from blurring all the others. It also
    rewards lucky guesses, so a setting must first beat the mean frame by two standard errors.
    """
    losses = np.exp(np.log(errors + 1e-4).mean(axis=2))
    gain = errors[:, -1:] - errors
    sound = gain.mean(axis=2) >= 2 * gain.std(axis=2) / gain.shape[2] ** 0.5
    return np.unravel_index(np.where(sound, losses, np.inf).argmin(), losses.shape), losses


def _flat(responses: np.ndarray, fill: np.ndarray) -> np.ndarray:
    return filled(responses, fill).reshape(len(responses), -1)


def _relative(likelihood: np.ndarray) -> np.ndarray:
    """Log likelihoods less each row's best, in place."""
    likelihood -= likelihood.max(axis=1, keepdims=True)
    return likelihood


def _posterior(relative: np.ndarray, temperature: float = 1) -> np.ndarray:
    weights = relative / temperature
    matters = weights > NEGLIGIBLE
    np.exp(np.maximum(weights, NEGLIGIBLE, out=weights), out=weights)
    weights *= matters
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _reliability(a: np.ndarray, b: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """The correlation between two halves of the repeats. A unit with one half gets the mean."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    norms = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    correlation = ((a * b).sum(axis=0) / (norms + 1e-12)).clip(0, 1)
    measured = ~np.isnan(recorded).all(axis=0).ravel()
    return np.where(measured, correlation, correlation[measured].mean())


def _templates(
    responses: np.ndarray,
    time: np.ndarray,
    timescale: float,
    reliability: np.ndarray | None,
) -> Templates:
    """Estimate each unit's rate at each frame, trusting it as far as it is reliable."""
    mean = responses.mean(axis=0)
    rates = responses - mean
    variance = np.einsum("tu,tu->u", rates, rates) / len(rates) + 1e-12
    if timescale:
        signal = _slow_variance(rates, time, timescale) / variance
    else:
        signal = np.full_like(mean, 0.5) if reliability is None else reliability
    signal = signal.clip(0.002, 0.95)
    rates = _smooth(rates, time, timescale, signal) if timescale else rates * signal

    # Dividing by the Fano factor of the noise makes counts, rates and trial means all alike.
    weight = mean / (variance * (1 - signal))
    floor = RATE_FLOOR * mean + 1e-12
    rates += mean
    np.maximum(rates, 0, out=rates)
    rates += floor
    expected = rates @ weight
    rates /= mean + floor  # a constant for each unit, taken out for precision
    slope = np.log(rates, out=rates)
    slope *= weight
    return Templates(slope, slope @ floor - (expected - expected.mean()))


def _slow_variance(centred: np.ndarray, time: np.ndarray, timescale: float) -> np.ndarray:
    """The variance of the part of each unit's response that carries over to nearby frames."""
    covariance, norm = np.zeros(centred.shape[1], np.float32), 1e-12
    for step in (1, 2):
        carry = np.exp(-(time[step:] - time[:-step]) / timescale).astype(np.float32)
        covariance += np.einsum("t,tu,tu->u", carry, centred[step:], centred[:-step])
        norm += float(carry @ carry)
    return covariance / norm


def _smooth(
    centred: np.ndarray, time: np.ndarray, timescale: float, signal: np.ndarray
) -> np.ndarray:
    """The posterior mean of an Ornstein-Uhlenbeck signal that makes up `signal` of the variance.

    Its precision is tridiagonal, so this takes one sweep each way, for all units at once.
    """
    carry = np.exp(-np.diff(time) / timescale)
    precision = 1 / (1 - carry**2)
    diagonal = np.r_[1, precision] + np.r_[carry**2 * precision, 0]
    ratio = signal / (1 - signal)
    pivots, smooth = diagonal.astype(np.float32)[:, None] + ratio, centred * ratio
    _sweep((carry * precision).astype(np.float32), pivots, smooth)
    return smooth


@compiled
def _sweep(coupling: np.ndarray, pivots: np.ndarray, values: np.ndarray) -> None:
    n_rows, n_units = values.shape
    for row in range(n_rows - 1):
        for unit in range(n_units):
            factor = coupling[row] / pivots[row, unit]
            pivots[row + 1, unit] -= factor * coupling[row]
            values[row + 1, unit] += factor * values[row, unit]
    for unit in range(n_units):
        values[n_rows - 1, unit] /= pivots[n_rows - 1, unit]
    for row in range(n_rows - 2, -1, -1):
        for unit in range(n_units):
            values[row, unit] += coupling[row] * values[row + 1, unit]
            values[row, unit] /= pivots[row, unit]
