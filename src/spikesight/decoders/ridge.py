"""Ridge regression from responses to pixels, with a linear or a radial basis kernel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..data.images import coarse, cosine_basis, mix
from ..data.training_set import TrainingSet, filled, training_mean
from .base import Decoder, Run

PENALTIES = np.r_[np.logspace(-3, 3, 13), 1e9]  # the last gives the mean frame
MAX_LANDMARKS = 2048  # exact up to this many frames or inputs; Nyström's approximation beyond
FRAMES_PER_FEATURE = 5  # past this, a fifth of the movie is cheaper to draw feature by feature


def lag_basis(n_lags: int) -> np.ndarray:
    """The few slow time courses that summarise a window, (courses, lags)."""
    return cosine_basis(n_lags)[: min(3, 1 + n_lags // 4)]


@dataclass(frozen=True, eq=False)
class RidgeDecoder(Decoder):
    """Kept in dual form, as weights on the training frames, which then stay uint8.

    decay: of the radial basis kernel; 0 for the linear kernel.
    landmarks, whitening: the kernel's feature map; empty where the inputs themselves are used.
    solution: from centred features to a weight for each training frame.
    """

    DECAYS: ClassVar[tuple[float, ...]] = (0,)

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    decay: np.ndarray
    landmarks: np.ndarray
    whitening: np.ndarray
    feature_mean: np.ndarray
    solution: np.ndarray
    frames: np.ndarray
    losses: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: object, run: Run) -> Self:
        fill, unset = training_mean(data.responses), np.zeros(0, np.float32)
        courses = _time_courses(data.responses, fill)
        # One scale for all of a unit's time courses, so that the faster, noisier ones count less.
        scale = (courses[:, 0].std(axis=0) + 1e-6) * courses.shape[2] ** 0.5
        blank = cls(
            fill, courses.mean(axis=0), scale, unset, unset, unset, unset, unset, data.frames, unset
        )

        candidates = [blank._with_kernel(data.responses, d) for d in cls.DECAYS]
        errors = np.array([candidate._validation_errors(data) for candidate in candidates])
        best, penalty = np.unravel_index(errors.argmin(), errors.shape)

        features = candidates[best]._features(data.responses)
        mean = features.mean(axis=0)
        features -= mean
        gram = features.T @ features + PENALTIES[penalty] * np.eye(features.shape[1])
        solution = np.linalg.inv(gram).astype(np.float32) @ features.T
        return replace(
            candidates[best], feature_mean=mean, solution=solution, losses=errors.ravel()
        )

    def predict(self, responses: np.ndarray) -> np.ndarray:
        features = self._features(responses) - self.feature_mean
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

    def _inputs(self, responses: np.ndarray) -> np.ndarray:
        courses = (_time_courses(responses, self.fill) - self.centre) / self.scale
        return courses.reshape(len(responses), -1)

    def _kernel(self, inputs: np.ndarray) -> np.ndarray:
        products = inputs @ self.landmarks.T
        if not self.decay:
            return products
        squares = (inputs**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        return np.exp(-np.minimum(float(self.decay) * (squares - 2 * products), 30))

    def _features(self, responses: np.ndarray) -> np.ndarray:
        inputs = self._inputs(responses)
        return self._kernel(inputs) @ self.whitening if self.landmarks.size else inputs

    def _with_kernel(self, responses: np.ndarray, decay: float) -> Self:
        model = replace(self, decay=np.asarray(decay, np.float64))
        count = min(len(responses), MAX_LANDMARKS)
        if not decay and self.centre.size <= count:
            return model
        rows = np.linspace(0, len(responses) - 1, count).round().astype(int)
        model = replace(model, landmarks=self._inputs(responses[rows]))
        root = np.linalg.cholesky(model._kernel(model.landmarks) + 1e-3 * np.eye(count))
        return replace(model, whitening=np.linalg.inv(root).T.astype(np.float32))

    def _validation_errors(self, data: TrainingSet) -> np.ndarray:
        """The mean squared error at each penalty, all from one eigendecomposition a fold."""
        validation, targets = data.validation, coarse(data.thumbnails)
        fit = self._features(validation.fit_responses)
        errors = np.zeros(len(PENALTIES))
        for fit_rows, check_rows in validation.folds:
            centre, mean = fit[fit_rows].mean(axis=0), targets[fit_rows].mean(axis=0)
            features = fit[fit_rows] - centre
            values, axes = np.linalg.eigh(features.T @ features)
            loadings = axes.T @ (features.T @ (targets[fit_rows] - mean))
            check = (self._features(validation.check_responses[check_rows]) - centre) @ axes
            for index, penalty in enumerate(PENALTIES.tolist()):
                predicted = check / (values.clip(0) + penalty) @ loadings + mean
                errors[index] += ((predicted - targets[check_rows]) ** 2).mean(axis=1).sum()
        return errors / sum(len(rows) for _, rows in validation.folds)


class KernelRidgeDecoder(RidgeDecoder):
    DECAYS = (0.1, 0.4, 1.5)


def _time_courses(responses: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """(rows, courses, units). The square root evens out the noise of counts."""
    return lag_basis(responses.shape[1]) @ np.sqrt(filled(responses, fill))
