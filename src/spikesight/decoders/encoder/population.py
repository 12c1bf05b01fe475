"""Fit an encoder and its inverse to one fold's cells, choosing among them by inner validation."""

import math
from itertools import product

import numpy as np
import torch

from ...data.images import resample
from ...data.rows import Indexable, Rows, by_chunks
from ...data.training_set import TrainingSet, at_first_lag, filled, thinned, training_mean
from ...util.once import once
from ..ridge import RidgeDecoder
from . import window_inverse
from .clip_inverse import ClipInverse
from .core import core_input
from .core_inverse import CoreInverse
from .encoders import CellEncoder, CoreEncoder
from .estimation import Timeline, estimate, improve
from .window_inverse import Choice, WindowInverse, regression_of

MAX_CELLS = 2000  # the most reliable are kept; the regression's cost grows with the cube
TRIAL_CELLS, TRIAL_FRAMES = 16, 1500  # on which the two encoders are compared
CLEARLY_BETTER, CLEAR_ERRORS = 0.02, 2.5  # in correlation, and in standard errors over cells
CHECKED_FRAMES, CHECKED_NOISE_FRAMES = 384, 3072
RUNS = 4
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
FULL_FIT = 4 / 3  # the final encoder has more data and more steps than the one that is validated


class Population:
    """The training set of its best `units`, laid out in time: whole, and its first inner fold."""

    def __init__(self, data: TrainingSet) -> None:
        counts = at_first_lag(data.lazy_responses)
        self.data, self.units = data, _most_reliable(counts)
        self.mean = training_mean(counts[:, self.units]) + np.float32(1e-6)
        self.added = data.added_noise(counts)[self.units]
        self.lags = range(data.first_lag, data.first_lag + data.lazy_responses.shape[1])
        thumbnails = data.lazy_thumbnails[:]
        self.grey = float(thumbnails.mean())
        self.movie = thumbnails - np.float32(self.grey)
        self.fit_rows, self.check_rows = data.validation.folds[0]
        self.whole = self._timeline(data.lazy_responses, np.arange(len(self.movie)))
        self.inner = self._timeline(data.validation.lazy_fit, self.fit_rows)

    def _timeline(self, responses: Indexable, rows: np.ndarray) -> Timeline:
        relative = self._of_units(responses, rows)
        relative /= self.mean
        return Timeline.of(self.data, relative, rows, self.grey)

    def _of_units(self, responses: Indexable, rows: np.ndarray) -> np.ndarray:
        return by_chunks(lambda part: part.take(self.units, axis=2), Rows.of(responses, rows))

    @once
    def quick_cells(self) -> CellEncoder:
        # Validation cannot mirror a test that is cleaner than the training data.
        own = self.grey, self.mean, self.added.clip(0)
        return CellEncoder.of(estimate(self.inner), self.inner, *own)

    def images(self, timeline: Timeline) -> torch.Tensor:
        return core_input(self.data.lazy_frames[timeline.source])

    def prefers_core(self) -> bool:
        """Whether the filter bank predicts held-out responses better than Gabor cells do."""
        if self.inner.is_fast:
            return False  # its pooling would lose the single checks that white noise maps
        cells = slice(None, None, math.ceil(len(self.units) / TRIAL_CELLS))
        trial = self.inner.head(TRIAL_FRAMES).of_cells(cells)
        counts = self.data.exponent, self.added[cells]
        core = CoreEncoder.fit(trial, self.images(trial), self.mean[cells], {}, *counts, members=1)
        check = self._timeline(self.data.validation.lazy_check, self.check_rows)
        check = check.head(TRIAL_FRAMES).of_cells(cells)
        frames = self.data.lazy_frames[check.source]
        by_core, by_gabor = core.predict(frames), self.quick_cells.predict(frames)[:, cells]
        lead = check.correlation(by_core) - check.correlation(by_gabor)
        return bool(lead.mean() > max(CLEARLY_BETTER, CLEAR_ERRORS * lead.std() / len(lead) ** 0.5))

    def core_and_inverse(
        self, resnet: dict[str, np.ndarray], seed: int
    ) -> tuple[CoreEncoder, CoreInverse]:
        images = self.images(self.whole)
        core = CoreEncoder.fit(
            self.whole, images, self.mean, resnet, self.data.exponent, self.added
        )
        return core, CoreInverse.fit(core, images, self.as_tested(), self.movie, self.lags, seed)

    def as_tested(self) -> np.ndarray:
        return self._of_units(self.data.as_tested, np.arange(len(self.movie)))

    def validate(
        self, ridge: RidgeDecoder, responses: Indexable
    ) -> tuple[Choice | None, np.ndarray, np.ndarray]:
        """The inverse's settings, its share and the ridge's, and the loss of each pair of shares.

        `ridge` is the inner fold's, and `responses` are what it is checked on.
        """
        choice, estimates, rows = self._inner_estimates()
        base = resample(ridge.background[None], self.movie.shape[1:]) - self.grey
        changes = resample(ridge.changes(responses[rows]), self.movie.shape[1:])
        parts, truth = np.stack([estimates - base, changes]), self.movie[rows] - base
        pairs = np.array(list(product(SHARES, repeat=2)), np.float32)
        losses = np.exp([_log_error(truth - np.tensordot(pair, parts, 1)) for pair in pairs])
        if self.inner.is_fast:  # so many independent frames allow least squares
            shares = np.linalg.lstsq(parts.reshape(2, -1).T, truth.ravel(), rcond=None)[0]
            return choice, shares.clip(0, 1.25), losses
        inverse, linear = pairs[losses.argmin()]
        inverse = min(1, inverse * FULL_FIT)
        return choice, np.array([inverse, min(linear, 1.25 - inverse)]), losses

    def _inner_estimates(self) -> tuple[Choice | None, np.ndarray, np.ndarray]:
        """From a quick fit to the inner fold: the inverse's best settings, and its estimates of
        some of the checked rows, and which.
        """
        model, validation = self.quick_cells, self.data.validation
        most = CHECKED_NOISE_FRAMES if self.inner.is_fast else CHECKED_FRAMES
        checked = thinned(self.check_rows)
        if self.data.whole_clips:  # runs from all over, since a few scenes would mislead
            runs = np.array_split(self.check_rows, math.ceil(len(self.check_rows) * RUNS / most))
            checked = np.concatenate(runs[:: max(1, len(runs) // RUNS)])
        responses = self._of_units(validation.lazy_check, checked)
        movie = torch.from_numpy(self.movie[self.fit_rows])
        if self.data.whole_clips and self.data.time is not None:
            inverse, time = ClipInverse.fit(movie), self.data.time[checked]
            return None, inverse.predict(model, responses, time, self.lags[0]), checked

        is_noisier = self.data.as_tested is validation.lazy_check
        source = validation.lazy_check if is_noisier else validation.lazy_fit
        fitted = self._of_units(source, self.fit_rows)
        regression = regression_of(model, self.inner, fitted, movie, self.lags, self.data.exponent)

        def estimated(choice: Choice) -> np.ndarray:
            return WindowInverse.of(regression, movie, choice).predict(
                model, responses, self.lags[0]
            )

        def error(estimates: np.ndarray) -> float:
            return _log_error(estimates - self.movie[checked])

        linear = product(window_inverse.REAL_SHARES, window_inverse.PENALTIES)
        share, penalty = min(linear, key=lambda pair: error(estimated((pair[0], pair[1], 0))))
        start, refined = (estimated((share, penalty, step)) for step in (0, 1))
        step = min(window_inverse.REFINEMENTS, key=lambda x: error(start + x * (refined - start)))
        return (share, penalty, step), start + step * (refined - start), checked

    def gabor_and_inverse(
        self, choice: Choice | None
    ) -> tuple[CellEncoder, ClipInverse | WindowInverse]:
        cells = improve(self.quick_cells.cells, self.whole)
        model = CellEncoder.of(cells, self.whole, self.grey, self.mean, self.added)
        movie = torch.from_numpy(self.movie)
        if choice is None:
            return model, ClipInverse.fit(movie)
        own = self.as_tested(), movie, self.lags, self.data.exponent
        regression = regression_of(model, self.whole, *own)
        return model, WindowInverse.of(regression, movie, choice)


def _most_reliable(counts: np.ndarray) -> np.ndarray:
    """Positions of the units whose counts (rows, units) carry over best from frame to frame."""
    mean = training_mean(counts)
    centred = filled(counts, mean) - mean
    carry = (centred[1:] * centred[:-1]).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-12)
    return np.sort(np.argsort(-carry, kind="stable")[:MAX_CELLS])


def _log_error(errors: np.ndarray) -> float:
    """What PSNR averages."""
    return float(np.log((errors**2).mean(axis=(1, 2)) + 1e-3).mean())
