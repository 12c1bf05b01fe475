"""The best that can be drawn without spikes, which is what a decoder has to beat.

It is a smoothed mean frame, blended with the training frames on either side as far as they are
near in time. Like a decoder's, its settings are chosen by inner validation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import fft, sparse

from ..data.images import mean_frame
from ..data.rows import Indexable, Rows
from ..data.splits import Fold, Split
from ..data.stimulus import Stimulus
from ..data.training_set import thinned, training_mean

BLURS = (0, 0.02, 0.05, 0.1, 0.2, 0.5)  # SD, as a share of the frame's side
CONTRASTS = (1, 0.8, 0.6, 0.4, 0.2, 0)
MEMORIES = (0, 5, 20, 60)  # frames over which each side's training frames are averaged
FADINGS = (0.3, 0.7, 1.5, 3, 6, 12, 25, 50, 100, 200)  # frames in which a side's weight falls by e
PICTURE_WEIGHTS = (1e-6, 0.003, 0.03, 0.1, 0.3, 1, 3, 10, 1e6)
CHECKED_FRAMES = 1600
ERROR_FLOOR = 1e-6  # 60 dB


class Smoothing(NamedTuple):
    blur: float = 0
    contrast: float = 1

    def gains(self, shape: tuple[int, ...]) -> np.ndarray:
        """For each cosine coefficient. The mean grey level is kept."""
        side = (shape[0] * shape[1]) ** 0.5
        y, x = (np.pi * self.blur * side * np.arange(n) / n for n in shape)
        gains = self.contrast * np.exp(-0.5 * (y[:, None] ** 2 + x**2))
        gains[0, 0] = 1
        return gains.astype(np.float32)

    def apply(self, image: np.ndarray) -> np.ndarray:
        if self == Smoothing():
            return image
        return fft.idctn(fft.dctn(image) * self.gains(image.shape))


class Blend(NamedTuple):
    """How the training frames before and after a frame are added to the constant picture."""

    memory: float
    blur: float
    fading: float
    picture_weight: float


@dataclass(frozen=True, eq=False)
class NoSpikes:
    """One fold's reference. With no `blend` it is the constant `picture` alone.

    frames: the training frames. train: their times. time: every frame's.
    """

    frames: Rows
    time: np.ndarray
    train: np.ndarray
    picture: np.ndarray
    blend: Blend | None

    @classmethod
    def fit(cls, stimulus: Stimulus, split: Split, fold: Fold) -> Self:
        frames, time = Rows.of(stimulus.frames, fold.train), stimulus.schedule.time
        mean = mean_frame(frames)
        if split.settings.kind == "repeats":  # the test frames are the training frames
            return cls(frames, time, time[fold.train], mean, None)
        thumbnails = Rows.of(stimulus.thumbnails, fold.train)
        inner = [
            Fold(fit, thinned(check)) for fit, check in split.inner_folds(fold, CHECKED_FRAMES)
        ]
        smoothing, blend = best_smoothing(thumbnails, inner), None
        if not (stimulus.still_images or split.settings.test_stimulus):
            blend = _best_blend(thumbnails, time[fold.train], inner, smoothing)
        return cls(frames, time, time[fold.train], smoothing.apply(mean), blend)

    def draw(self, frames: np.ndarray) -> np.ndarray:
        """float32 (frames, height, width)."""
        images = np.repeat(self.picture[None], len(frames), axis=0)
        if self.blend is None:
            return images
        _, _, fading, picture_weight = self.blend
        edges, distances = _sides(self.train, self.time[frames])
        weights = _weights(distances, fading, picture_weight).astype(np.float32)
        for side, direction in enumerate((-1, 1)):
            for edge in np.unique(edges[side][weights[side] > 1e-4]):
                change = self._change(edge, direction)
                for row in np.flatnonzero(edges[side] == edge):
                    images[row] += weights[side, row] * change
        return images

    @cached_property
    def _change(self) -> Callable[[int, int], np.ndarray]:
        """How the training frames from an edge on, in one direction, differ from the picture."""
        assert self.blend is not None
        frames, train, picture, blend = self.frames, self.train, self.picture, self.blend

        @lru_cache(8)  # a clip is drawn in several pieces
        def change(edge: int, direction: int) -> np.ndarray:
            rows, shares = _recent(train, edge, direction, blend.memory)
            return Smoothing(blend.blur).apply(
                np.tensordot(shares / 255, frames[rows], 1) - picture
            )

        return change


def best_smoothing(images: Indexable, folds: Sequence[Fold]) -> Smoothing:
    """The smoothing of the mean of some `images` that best predicts the others."""
    candidates = [Smoothing(*values) for values in product(BLURS, CONTRASTS)]
    gains = np.array([candidate.gains(images.shape[1:]).ravel() for candidate in candidates])
    losses = np.zeros(len(candidates))
    for fit, check in folds:
        pictures = gains * _spectra(training_mean(Rows.of(images, fit))[None])
        truth = _spectra(images[check])
        errors = (truth**2).sum(axis=1)[:, None] - 2 * truth @ pictures.T + (pictures**2).sum(1)
        losses += _log_error(errors, truth.shape[1]).sum(axis=0)
    return candidates[losses.argmin()]


def _best_blend(
    images: Indexable, time: np.ndarray, folds: Sequence[Fold], smoothing: Smoothing
) -> Blend:
    """The error is quadratic in the two sides' weights, so trying more of those is cheap."""
    shape = images.shape[1:]
    gains = np.array([Smoothing(blur).gains(shape).ravel() for blur in BLURS]).T
    weightings = list(product(FADINGS, PICTURE_WEIGHTS))
    losses = np.zeros((len(MEMORIES), len(weightings), len(BLURS)))
    for fit, check in folds:
        seen = Rows.of(images, fit)
        picture = smoothing.gains(shape).ravel() * _spectra(training_mean(seen)[None])[0]
        truth = _spectra(images[check]) - picture
        edges, distances = _sides(time[fit], time[check])
        weights = np.array([_weights(distances, *values) for values in weightings], np.float32)
        a, b = weights[:, 0, :, None], weights[:, 1, :, None]
        for row, memory in enumerate(MEMORIES):
            before, after = (
                _recent_means(seen, time[fit], edges[side], direction, memory) - picture
                for side, direction in enumerate((-1, 1))
            )
            errors = (
                (truth**2).sum(axis=1)[:, None]
                - 2 * (a * ((truth * before) @ gains) + b * ((truth * after) @ gains))
                + a**2 * (before**2 @ gains**2)
                + b**2 * (after**2 @ gains**2)
                + 2 * a * b * ((before * after) @ gains**2)
            )
            losses[row] += _log_error(errors, len(picture)).sum(axis=1)
    memory, weighting, blur = map(int, np.unravel_index(losses.argmin(), losses.shape))
    return Blend(MEMORIES[memory], BLURS[blur], *weightings[weighting])


def _sides(train: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `train` just before and just after each frame, and their distances in time.

    Both are (2, frames). A side that has no training frame is infinitely far.
    """
    rows = np.searchsorted(train, frames) + np.array([[-1], [0]])
    edges = rows.clip(0, len(train) - 1)
    return edges, np.where(rows == edges, np.abs(train[edges] - frames), np.inf)


def _weights(distances: np.ndarray, fading: float, picture_weight: float) -> np.ndarray:
    nearness = np.exp(-(distances - 1) / fading)
    return nearness / (nearness.sum(axis=0) + picture_weight)


def _recent(
    time: np.ndarray, edge: int, direction: int, memory: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows from `edge` onwards in one direction, and their decaying shares of a mean."""
    rows = edge + direction * np.arange(int(2 * memory) + 1)
    rows = rows[(rows >= 0) & (rows < len(time))]
    shares = np.exp(-np.abs(time[rows] - time[edge]) / max(memory, 1))
    return rows, (shares / shares.sum()).astype(np.float32)


def _recent_means(
    images: Indexable, time: np.ndarray, edges: np.ndarray, direction: int, memory: float
) -> np.ndarray:
    distinct, which = np.unique(edges, return_inverse=True)
    recents = [_recent(time, edge, direction, memory) for edge in distinct]
    rows, shares = map(np.concatenate, zip(*recents, strict=True))
    used, columns = np.unique(rows, return_inverse=True)
    starts = np.cumsum([0, *(len(own) for own, _ in recents)])
    means = sparse.csr_array((shares, columns, starts)) @ images[used].reshape(len(used), -1)
    return _spectra(means.reshape(-1, *images.shape[1:]))[which]


def _spectra(images: np.ndarray) -> np.ndarray:
    return fft.dctn(images, axes=(1, 2), norm="ortho").reshape(len(images), -1)


def _log_error(summed: np.ndarray, n_pixels: int) -> np.ndarray:
    """What PSNR averages."""
    return np.log(np.maximum(summed / n_pixels, ERROR_FLOOR))
