"""Ridge regression from responses to pixels: linear, or with a radial basis kernel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..data.images import coarse, cosine_basis, mean_frame, mix, resample
from ..data.training_set import TrainingSet, filled, is_fast, thinned, training_mean
from .base import Decoder, Run

PENALTIES = np.r_[np.logspace(-3, 3, 13), 1e9]  # the last gives the mean frame
MAX_LANDMARKS = 2048  # exact up to this many frames or inputs; Nyström's approximation beyond
FRAMES_PER_FEATURE = 5  # past this, a fifth of the movie is cheaper to draw feature by feature
MAX_NOISE_PIXELS = 64 * 64  # a fast stimulus up to this size is regressed on its own pixels
CONTRASTS = np.linspace(0, 1, 5)  # of the mean frame, in each band
ROWS_AT_A_TIME = 8192


def lag_basis(n_lags: int, n_filters: int | None = None) -> np.ndarray:
    """Temporal filters that summarise a window, (filters, lags). By default, a few slow ones."""
    return cosine_basis(n_lags)[: n_filters or min(3, 1 + n_lags // 4)]


@dataclass(frozen=True, eq=False)
class Features:
    """Square-rooted, standardised responses, through a kernel if there are `landmarks`.

    centre: (temporal filters, units).
    decay: of the radial basis kernel; 0 for the linear kernel.
    landmarks, whitening: the kernel's feature map; empty where the inputs themselves are used.
    """

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    decay: np.ndarray
    landmarks: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, data: TrainingSet, decay: float) -> "Features":
        n_rows, n_lags, n_units = data.responses.shape
        n_filters = len(lag_basis(n_lags))
        if is_fast(data.thumbnails):  # every lag, as far as the solution stays exact
            n_filters = max(n_filters, MAX_LANDMARKS // n_units)
        fill, unset = training_mean(data.responses), np.zeros(0, np.float32)
        filtered = lag_basis(n_lags, n_filters) @ np.sqrt(filled(data.responses, fill))
        # One scale for all of a unit's filters, so that the faster, noisier ones count less.
        scale = (filtered[:, 0].std(axis=0) + 1e-6) * n_units**0.5
        model = Features(fill, filtered.mean(axis=0), scale, np.array(float(decay)), unset, unset)
        count = min(n_rows, MAX_LANDMARKS)
        if not decay and model.centre.size <= count:
            return model
        rows = np.linspace(0, n_rows - 1, count).round().astype(int)
        model = replace(model, landmarks=model._inputs(data.responses[rows]))
        root = np.linalg.cholesky(model._kernel(model.landmarks) + 1e-3 * np.eye(count))
        return replace(model, whitening=np.linalg.inv(root).T.astype(np.float32))

    def features(self, responses: np.ndarray) -> np.ndarray:
        inputs = self._inputs(responses)
        return self._kernel(inputs) @ self.whitening if self.landmarks.size else inputs

    def _inputs(self, responses: np.ndarray) -> np.ndarray:
        basis = lag_basis(responses.shape[1], len(self.centre))
        filtered = basis @ np.sqrt(filled(responses, self.fill))
        return ((filtered - self.centre) / self.scale).reshape(len(responses), -1)

    def _kernel(self, inputs: np.ndarray) -> np.ndarray:
        products = inputs @ self.landmarks.T
        if not self.decay:
            return products
        squares = (inputs**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        return np.exp(-np.minimum(float(self.decay) * (squares - 2 * products), 30))


class Solutions:
    """Ridge from `features` to the `rows` of `images`, at any penalty, in cosine coefficients."""

    def __init__(self, features: np.ndarray, images: np.ndarray, rows: np.ndarray) -> None:
        self.centre = features.mean(axis=0)
        features = features - self.centre
        values, self.axes = np.linalg.eigh(features.T @ features)
        self.values = values.clip(0)
        padded = np.c_[features, np.full(len(rows), 1 / len(rows), np.float32)]
        sums = np.zeros((padded.shape[1], *images.shape[1:]), np.float32)
        for at in range(0, len(rows), ROWS_AT_A_TIME):
            part = slice(at, at + ROWS_AT_A_TIME)
            sums += np.tensordot(padded[part].T, _levels(images[rows[part]]), 1)
        spectra = _spectra(sums)
        self.loadings, self.mean = self.axes.T @ spectra[:-1], spectra[-1]

    def changes(self, features: np.ndarray, penalty: float) -> np.ndarray:
        """From the mean, (rows, coefficients)."""
        return (features - self.centre) @ self.axes / (self.values + penalty) @ self.loadings

    def weights(self, penalties: np.ndarray) -> np.ndarray:
        return self.axes @ (self.loadings / (self.values[:, None] + penalties.astype(np.float32)))


@dataclass(frozen=True, eq=False)
class KernelRidgeDecoder(Features, Decoder):
    """Kept in dual form, as weights on the training frames, whose fine detail it so can recall.

    solution: from centred features to a weight for each training frame.
    """

    DECAYS: ClassVar[tuple[float, ...]] = (0.1, 0.4, 1.5)

    feature_mean: np.ndarray
    solution: np.ndarray
    frames: np.ndarray
    losses: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: object, run: Run) -> Self:
        candidates = [Features.of(data, decay) for decay in cls.DECAYS]
        errors = np.array([_dual_errors(candidate, data) for candidate in candidates])
        best, penalty = np.unravel_index(errors.argmin(), errors.shape)

        features = candidates[best].features(data.responses)
        mean = features.mean(axis=0)
        features -= mean
        gram = features.T @ features + PENALTIES[penalty] * np.eye(features.shape[1])
        solution = np.linalg.inv(gram).astype(np.float32) @ features.T
        return cls(*vars(candidates[best]).values(), mean, solution, data.frames, errors.ravel())  # type: ignore[call-arg]

    def predict(self, responses: np.ndarray) -> np.ndarray:
        features = self.features(responses) - self.feature_mean
        features = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
        # Mixing every training frame for every test frame would grow with their product.
        if len(self.frames) > FRAMES_PER_FEATURE * len(self.solution):
            return np.tensordot(features, self._feature_images, 1)
        return mix(self.frames, features @ self._frame_weights())

    def _frame_weights(self) -> np.ndarray:
        """The weight of each training frame for each feature, and last for the mean frame."""
        centred = self.solution - self.solution.mean(axis=1, keepdims=True)
        return np.pad(centred, ((0, 1), (0, 0)), constant_values=1 / len(self.frames))

    @cached_property
    def _feature_images(self) -> np.ndarray:
        return mix(self.frames, self._frame_weights())


class RecallingRidgeDecoder(KernelRidgeDecoder):
    """The linear kernel, for a known movie."""

    DECAYS = (0,)


def _dual_errors(model: Features, data: TrainingSet) -> np.ndarray:
    """The mean squared error at each penalty."""
    validation, targets = data.validation, coarse(data.thumbnails)[:, None]
    fit, errors = model.features(validation.fit_responses), []
    for fit_rows, check_rows in validation.folds:
        solutions, rows = Solutions(fit[fit_rows], targets, fit_rows), thinned(check_rows)
        check = model.features(validation.check_responses[rows])
        truth = _spectra(targets[rows]) - solutions.mean
        errors.append([(solutions.changes(check, p) - truth) ** 2 for p in PENALTIES.tolist()])
    return np.concatenate(errors, axis=1).mean(axis=(1, 2))


@dataclass(frozen=True, eq=False)
class RidgeDecoder(Features, Decoder):
    """With a penalty for each band of spatial frequency, since cells convey coarse ones best.

    weights: (features, height, width), at the size that was regressed.
    background: the mean frame, with as much of each band as lasts in held-out footage.
    """

    feature_mean: np.ndarray
    weights: np.ndarray
    background: np.ndarray
    losses: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: object, run: Run) -> Decoder:  # type: ignore[override]
        if data.is_known_movie:
            return RecallingRidgeDecoder.fit(data, settings, run)
        return cls.with_validation(data)[0]

    @classmethod
    def with_validation(cls, data: TrainingSet) -> tuple[Self, np.ndarray, np.ndarray]:
        """Also the first inner fold's background, and the changes that it predicts from that."""
        shape, validation = data.frames.shape[1:], data.validation
        is_noise = math.prod(shape) <= MAX_NOISE_PIXELS and is_fast(data.thumbnails)
        images = data.frames if is_noise else data.thumbnails
        model, band = Features.of(data, 0), _bands(images.shape[1:])
        fit, errors, inner = model.features(validation.fit_responses), [], []
        for fit_rows, check_rows in validation.folds:
            solutions = Solutions(fit[fit_rows], images, fit_rows)
            check = model.features(validation.check_responses[check_rows])
            errors.append(_band_errors(solutions, check, _spectra(images[check_rows]), band))
            inner.append((solutions, check))
        losses = _smoothed(np.sum(errors, axis=0))
        chosen = np.unravel_index(losses.reshape(-1, losses.shape[2]).argmin(0), losses.shape[:2])
        penalties, contrasts = PENALTIES[chosen[0]][band], CONTRASTS[chosen[1]][band]
        contrasts[0] = 1  # the grey level

        features = model.features(data.responses)
        whole = Solutions(features, images, np.arange(len(images)))
        mean = mean_frame(data.frames)
        detail = mean - resample(_images(whole.mean[None], images), shape)[0]
        background = resample(_images(whole.mean[None] * contrasts, images), shape)[0]
        background = (background + contrasts[-1] * detail).astype(np.float32)
        own = whole.centre, _images(whole.weights(penalties), images), background
        decoder = cls(*vars(model).values(), *own, losses.min(axis=1).mean(axis=1))  # type: ignore[call-arg]

        solutions, check = inner[0]
        changes = _images((check - solutions.centre) @ solutions.weights(penalties), images)
        return decoder, _images(solutions.mean[None] * contrasts, images)[0], changes

    def predict(self, responses: np.ndarray) -> np.ndarray:
        return resample(self.changes(responses), self.background.shape) + self.background

    def changes(self, responses: np.ndarray) -> np.ndarray:
        """From the background, at the size that was regressed."""
        return np.tensordot(self.features(responses) - self.feature_mean, self.weights, 1)

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Decoder:  # type: ignore[override]
        return RecallingRidgeDecoder(**state) if "solution" in state else cls(**state)


def _band_errors(
    solutions: Solutions, features: np.ndarray, truth: np.ndarray, band: np.ndarray
) -> np.ndarray:
    """The summed squared error, (penalties, contrasts of the mean, bands)."""
    offsets = CONTRASTS[:, None] * solutions.mean
    offsets[:, 0] = solutions.mean[0]
    errors = []
    for penalty in PENALTIES.tolist():
        rest = truth - solutions.changes(features, penalty)
        squares = (rest**2).sum(axis=0) - 2 * offsets * rest.sum(axis=0) + len(rest) * offsets**2
        errors.append([np.bincount(band, row) for row in squares])
    return np.array(errors)


def _smoothed(errors: np.ndarray) -> np.ndarray:
    """Relative to no prediction, and shared with neighbouring bands, since one alone is noisy."""
    relative = errors / (errors[-1].min(axis=0) + 1e-12)
    padded = np.pad(relative, ((0, 0), (0, 0), (1, 1)), "edge")
    return (padded[..., :-2] + 2 * relative + padded[..., 2:]) / 4


def _bands(shape: tuple[int, ...]) -> np.ndarray:
    """Each cosine coefficient's band. Bands are half an octave wide."""
    y, x = (np.arange(side) * max(shape) / side for side in shape)
    octaves = np.log2(1 + np.hypot(y[:, None], x)).ravel()
    return np.unique(np.rint(2 * octaves), return_inverse=True)[1]


def _levels(images: np.ndarray) -> np.ndarray:
    return images / np.float32(255) if images.dtype == np.uint8 else images


def _spectra(images: np.ndarray) -> np.ndarray:
    rows, columns = map(cosine_basis, images.shape[1:])
    return (rows @ _levels(images) @ columns.T).reshape(len(images), -1)


def _images(spectra: np.ndarray, like: np.ndarray) -> np.ndarray:
    rows, columns = map(cosine_basis, like.shape[1:])
    return rows.T @ spectra.astype(np.float32).reshape(-1, *like.shape[1:]) @ columns
