"""Ridge regression from responses to pixels: linear, or with a radial basis kernel."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import eigh, lapack

from ..data.images import coarse, cosine_basis, mean_frame, mix, resample
from ..data.rows import Indexable, Rows, by_chunks, chunks
from ..data.training_set import TrainingSet, Validation, filled, is_fast, thinned, training_mean
from .base import Decoder, Run

PENALTIES = np.r_[np.logspace(-3, 3, 13), 1e9]  # the last gives the mean frame
MAX_LANDMARKS = 2048  # exact up to this many frames or inputs; Nyström's approximation beyond
FRAMES_PER_FEATURE = 5  # past this, a fifth of the movie is cheaper to draw feature by feature
MAX_NOISE_PIXELS = 64 * 64  # a fast stimulus up to this size is regressed on its own pixels
CONTRASTS = np.linspace(0, 1, 5)  # of the mean frame, in each band
SAMPLE_ROWS = 4096  # enough for means, and to choose the penalties by


def lag_basis(n_lags: int, n_filters: int | None = None) -> np.ndarray:
    """Temporal filters that summarise a window, (filters, lags). By default, a few slow ones."""
    return cosine_basis(n_lags)[: n_filters or min(3, 1 + n_lags // 4)]


@dataclass(frozen=True, eq=False)
class Features:
    """Standardised responses, to the power `exponent`, through a kernel if there are `landmarks`.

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
    exponent: Any = field(default=0.5, kw_only=True)

    @classmethod
    def of(cls, data: TrainingSet, decay: float) -> "Features":
        n_rows, n_lags, n_units = data.lazy_responses.shape
        n_filters = len(lag_basis(n_lags))
        if is_fast(data.lazy_thumbnails):  # every lag, as far as the solution stays exact
            n_filters = max(n_filters, MAX_LANDMARKS // n_units)
        sample = Rows.of(data.as_tested, thinned(np.arange(n_rows), SAMPLE_ROWS))
        fill, unset = training_mean(data.lazy_responses), np.zeros(0, np.float32)
        basis = lag_basis(n_lags, n_filters)
        filtered = by_chunks(lambda part: basis @ filled(part, fill) ** data.exponent, sample)
        # One scale for all of a unit's filters, so that the faster, noisier ones count less.
        spread = filtered[:, 0].std(axis=0)
        scale = np.where(spread > 1e-6, spread, np.float32(np.inf)) * n_units**0.5
        own = filtered.mean(axis=0), scale, np.array(float(decay))
        model = Features(fill, *own, unset, unset, exponent=np.array(data.exponent))
        count = min(n_rows, MAX_LANDMARKS)
        if not decay and model.centre.size <= count:
            return model
        rows = np.linspace(0, n_rows - 1, count).round().astype(int)
        model = replace(
            model, landmarks=by_chunks(model._inputs, Rows.of(data.lazy_responses, rows))
        )
        root = np.linalg.cholesky(model._kernel(model.landmarks) + 1e-3 * np.eye(count))
        return replace(model, whitening=lapack.dtrtri(root, lower=True)[0].T.astype(np.float32))

    def features(self, responses: Indexable) -> np.ndarray:
        if not self.landmarks.size:
            return by_chunks(self._inputs, responses)
        return by_chunks(lambda part: self._kernel(self._inputs(part)) @ self.whitening, responses)

    def checked(self, validation: Validation, rows: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """The features of the `rows` to check, given those of all the responses to fit."""
        if validation.lazy_check is validation.lazy_fit:
            return fitted[rows]
        return self.features(Rows.of(validation.lazy_check, rows))

    def _inputs(self, responses: np.ndarray) -> np.ndarray:
        basis = lag_basis(responses.shape[1], len(self.centre))
        filtered = basis @ filled(responses, self.fill) ** float(self.exponent)
        return ((filtered - self.centre) / self.scale).reshape(len(responses), -1)

    def _kernel(self, inputs: np.ndarray) -> np.ndarray:
        products = inputs @ self.landmarks.T
        if not self.decay:
            return products
        squares = (inputs**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        return np.exp(-np.minimum(float(self.decay) * (squares - 2 * products), 30))


class Solutions:
    """Ridge from some `rows` of `features` to `images`, at any penalty, in cosine coefficients."""

    def __init__(self, features: np.ndarray, images: Indexable, rows: np.ndarray) -> None:
        own, n_features = Rows.of(features, rows), features.shape[1]
        self.centre = training_mean(own)
        gram = np.zeros((n_features, n_features), np.float32)
        sums = np.zeros((n_features + 1, *images.shape[1:]), np.float32)
        for part in chunks(own):
            centred, levels = own[part] - self.centre, _levels(images[rows[part]])
            gram += centred.T @ centred
            sums[:-1] += np.tensordot(centred.T, levels, 1)
            sums[-1] += levels.sum(axis=0) / len(rows)
        values, self.axes = eigh(gram, driver="evd", overwrite_a=True)  # numpy would use float64
        self.values, spectra = values.clip(0), _spectra(sums)
        self.loadings, self.mean = self.axes.T @ spectra[:-1], spectra[-1]
        self.gains = 1 / (self.values + PENALTIES[:, None].astype(np.float32))

    def errors(self, centred: np.ndarray, changes: np.ndarray, band: np.ndarray) -> np.ndarray:
        """The summed squared error in predicting `changes` from `centred` features, by penalty
        and band. It is a quadratic form, so no prediction need be made.
        """
        along_axes = centred @ self.axes
        gram, agreement = along_axes.T @ along_axes, along_axes.T @ changes * self.loadings
        unexplained, errors = (changes**2).sum(axis=0, dtype=float), []
        for own in band == np.unique(band)[:, None]:
            loadings = self.loadings.compress(own, axis=1)
            slopes = self.gains @ (gram * (loadings @ loadings.T)) - 2 * (agreement @ own)
            errors.append((slopes * self.gains).sum(axis=1, dtype=float) + unexplained @ own)
        return np.array(errors).T

    def mean_change(self, features: np.ndarray) -> np.ndarray:
        """Over these rows, (`PENALTIES`, coefficients)."""
        return (features.mean(axis=0) - self.centre) @ self.axes * self.gains @ self.loadings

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

        features = candidates[best].features(data.lazy_responses)
        mean = features.mean(axis=0)
        features -= mean
        gram = features.T @ features + PENALTIES[penalty] * np.eye(features.shape[1])
        solution = np.linalg.inv(gram).astype(np.float32) @ features.T
        own = {"feature_mean": mean, "solution": solution, "frames": data.frames}
        return cls(**vars(candidates[best]), **own, losses=errors.ravel())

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
    validation, targets = data.validation, coarse(data.lazy_thumbnails)[:, None]
    fit, errors, n_values = model.features(validation.lazy_fit), np.zeros(len(PENALTIES)), 0
    for fit_rows, check_rows in validation.folds:
        solutions, rows = Solutions(fit, targets, fit_rows), thinned(check_rows)
        check = model.checked(validation, rows, fit)
        truth = _spectra(targets[rows]) - solutions.mean
        errors += solutions.errors(check - solutions.centre, truth, np.zeros(truth.shape[1]))[:, 0]
        n_values += truth.size
    return errors / n_values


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
    def with_validation(cls, data: TrainingSet) -> tuple["RidgeDecoder", "RidgeDecoder"]:
        """Also the first inner fold's decoder, which draws at the size that was regressed."""
        shape, validation = data.lazy_frames.shape[1:], data.validation
        is_noise = math.prod(shape) <= MAX_NOISE_PIXELS and is_fast(data.lazy_thumbnails)
        images = data.lazy_frames if is_noise else data.lazy_thumbnails
        model, band = Features.of(data, 0), _bands(images.shape[1:])
        features, errors, inner = model.features(validation.lazy_fit), [], []
        for fit_rows, check_rows in validation.folds:
            inner.append(Solutions(features, images, fit_rows))
            rows = thinned(check_rows, SAMPLE_ROWS)
            check = model.checked(validation, rows, features)
            errors.append(_band_errors(inner[-1], check, _spectra(images[rows]), band))
        losses = _smoothed(np.sum(errors, axis=0))
        chosen = np.unravel_index(losses.reshape(-1, losses.shape[2]).argmin(0), losses.shape[:2])
        penalties, contrasts = PENALTIES[chosen[0]][band], CONTRASTS[chosen[1]][band]
        contrasts[0] = 1  # the grey level

        def decoder(solutions: Solutions) -> RidgeDecoder:
            return cls(
                **vars(model),
                feature_mean=solutions.centre,
                weights=_images(solutions.weights(penalties), images),
                background=_images(solutions.mean[None] * contrasts, images)[0],
                losses=losses.min(axis=1).mean(axis=1),
            )

        if data.lazy_responses is not validation.lazy_fit:
            features = model.features(data.lazy_responses)
        whole = Solutions(features, images, np.arange(len(images)))
        detail = mean_frame(data.lazy_frames) - resample(_images(whole.mean, images), shape)[0]
        small = decoder(whole)
        background = resample(small.background[None], shape)[0] + contrasts[-1] * detail
        return replace(small, background=background.astype(np.float32)), decoder(inner[0])

    def predict(self, responses: np.ndarray) -> np.ndarray:
        frames = resample(self.changes(responses), self.background.shape)
        frames += self.background
        return frames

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
    centre, in_band = truth.mean(axis=0), band[:, None] == np.unique(band)
    # The error about the rows' own mean is the same at every contrast.
    varying = solutions.errors(features - features.mean(axis=0), truth - centre, band)
    bias = centre - offsets - solutions.mean_change(features)[:, None]
    return varying[:, None] + len(truth) * (bias**2 @ in_band)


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


def _images(spectra: np.ndarray, like: Indexable) -> np.ndarray:
    rows, columns = map(cosine_basis, like.shape[1:])
    return rows.T @ spectra.astype(np.float32).reshape(-1, *like.shape[1:]) @ columns
