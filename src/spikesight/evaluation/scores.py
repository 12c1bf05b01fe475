"""How close each reconstruction is to its frame, and how close one gets without spikes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import fft

from ..data.images import mean_frame, shrink
from ..data.splits import Fold, Split, nearest
from ..data.stimulus import Stimulus
from ..util.interruption import in_threads
from .intervals import Blocks
from .metrics import MAX_PSNR, frame_scores
from .no_spikes import NoSpikes

IDENTIFICATION_SECONDS = 1.0
CHUNK_PIXELS = 2**25  # drawn at a time
PIECE_PIXELS = 2**21  # scored by one thread at a time
CACHED_PIXELS = 2**16  # in one array operation, so that it stays in the processor's cache
BOUNDS = {
    "psnr": (0, MAX_PSNR),
    "gain_db": (-MAX_PSNR, MAX_PSNR),
    "identification": (0, 1),
    "scaled_score": (-np.inf, 1),
}

Predict = Callable[[int, np.ndarray], np.ndarray]  # (fold number, frame numbers) -> images


@dataclass(frozen=True, eq=False)
class Scored:
    """One way of drawing the test frames, scored.

    table: a row for each test frame, in order, indexed by frame number.
    pixel_error: the mean squared error at each pixel, (height, width).
    spectral_error: the same in each ring of spatial frequency, from 0 cycles per frame up.
    images: the clipped float32 images of the frames that were asked for.
    """

    table: pd.DataFrame
    pixel_error: np.ndarray
    spectral_error: np.ndarray
    images: np.ndarray

    def summary(self, mean_frame_error: pd.Series, blocks: Blocks) -> dict[str, Any]:
        """Each score's mean over test frames, and under "intervals" its 95% interval."""
        estimates = {
            name: blocks.estimate(self.table[name]) for name in self.table if name != "mse"
        }
        removed = mean_frame_error - self.table["mse"]
        estimates["scaled_score"] = blocks.estimate(removed, mean_frame_error + 1e-12)
        intervals = {name: possible(name, value.interval()) for name, value in estimates.items()}
        return {name: value.value for name, value in estimates.items()} | {"intervals": intervals}


def score(stimulus: Stimulus, folds: Sequence[Fold], draw: Predict, keep: np.ndarray) -> Scored:
    """Score what `draw` makes of each fold's test frames, keeping the images of frames `keep`."""
    shape = stimulus.frames.shape[1:]
    images = np.empty((len(keep), *shape), np.float32)
    pixel_error, spectral_error, tables = np.zeros(shape), np.zeros(shape), []
    n_threads = effective_n_jobs(None)
    for number, fold in enumerate(folds):
        for frames in batches(fold.test, CHUNK_PIXELS // pixel_error.size):
            drawn = np.clip(draw(number, frames), 0, 1, dtype=np.float32)
            kept = np.isin(frames, keep)
            images[np.searchsorted(keep, frames[kept])] = drawn[kept]
            step = PIECE_PIXELS // pixel_error.size
            pairs = zip(batches(stimulus.frames[frames], step), batches(drawn, step), strict=True)
            pieces = in_threads(lambda pair: _score_frames(*pair), pairs, n_threads)
            pixel_error += sum(pixels for _, pixels, _ in pieces)
            spectral_error += sum(spectrum for _, _, spectrum in pieces)
            rows = [row for piece, _, _ in pieces for row in piece]
            columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
            columns["identification"] = _identified(stimulus, frames, drawn)
            tables.append(pd.DataFrame(columns, pd.Index(frames, name="frame")))
    table = pd.concat(tables).sort_index()
    return Scored(table, pixel_error / len(table), _rings(spectral_error) / len(table), images)


def batches(array: np.ndarray, size: int) -> list[np.ndarray]:
    size = max(1, size)
    return [array[at : at + size] for at in range(0, len(array), size)]


def _score_frames(
    frames: np.ndarray, images: np.ndarray
) -> tuple[list[dict[str, np.ndarray]], np.ndarray, np.ndarray]:
    """The frames' scores, and the summed squared error by pixel and by frequency."""
    rows, (pixels, spectrum) = [], np.zeros((2, *frames.shape[1:]), np.float32)
    step = CACHED_PIXELS // pixels.size
    for shown, drawn in zip(batches(frames, step), batches(images, step), strict=True):
        shown = shown / np.float32(255)
        rows.append(frame_scores(shown, drawn))
        error = shown - drawn
        pixels += np.einsum("fyx,fyx->yx", error, error)
        error = fft.dctn(error, axes=(1, 2), norm="ortho", overwrite_x=True)
        spectrum += np.einsum("fyx,fyx->yx", error, error)
    return rows, pixels, spectrum


def constant(pictures: Sequence[np.ndarray]) -> Predict:
    """Draw each fold's picture, whatever the frame."""
    return lambda fold, frames: np.broadcast_to(pictures[fold], (len(frames), *pictures[0].shape))


def references(stimulus: Stimulus, split: Split) -> dict[str, Scored]:
    """Scores that need no spikes. Fits that hold out the same frames share them."""
    folds = split.folds

    def neighbour(number: int, frames: np.ndarray) -> np.ndarray:
        return stimulus.frames[nearest(folds[number].train, frames)] / np.float32(255)

    def scored() -> dict[str, Scored]:
        best = [NoSpikes.fit(stimulus, split, fold) for fold in folds]
        draws: dict[str, Predict] = {
            "no_spikes": lambda number, frames: best[number].draw(frames),
            "mean_frame": constant([mean_frame(stimulus.frames, fold.train) for fold in folds]),
        }
        if not stimulus.still_images:
            draws["nearest_frame"] = neighbour
        return {name: score(stimulus, folds, draw, np.arange(0)) for name, draw in draws.items()}

    frames = tuple(part.tobytes() for fold in folds for part in fold)
    inner = split.settings.holds_out_clips, tuple(len(window.lags) for window in split.windows)
    return stimulus.shared(("references", frames, inner), scored)


def identification_tolerance(stimulus: Stimulus) -> int:
    """How many frames off still counts as identified: under 1 s, or none if time is unknown."""
    if stimulus.still_images or not stimulus.frame_rate:
        return 0
    return max(0, int(np.ceil(IDENTIFICATION_SECONDS * stimulus.frame_rate - 0.05)) - 1)


def scaled(error: Any, mean_frame_error: Any) -> Any:
    """0 for the mean frame's squared error, and 1 for none."""
    return (mean_frame_error - error) / np.maximum(mean_frame_error, 1e-12)


def possible(name: str, interval: tuple[float, float] | None) -> list[float] | None:
    """An interval, cut to the values that the score can take."""
    return None if interval is None else np.clip(interval, *BOUNDS.get(name, (-1, 1))).tolist()


def _identified(stimulus: Stimulus, frames: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Whether the frame of the whole movie that is most like each image is the right one."""

    def centred() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        movie = stimulus.thumbnails.reshape(len(stimulus.thumbnails), -1)
        centre = movie.mean(axis=0)
        movie = movie - centre
        return centre, movie, np.einsum("fp,fp->f", movie, movie) / 2

    centre, movie, half_norms = stimulus.shared("centred", centred)
    wanted = shrink(images).reshape(len(images), -1) - centre
    best = [
        (half_norms - part @ movie.T).argmin(axis=1)
        for part in batches(wanted, CHUNK_PIXELS // len(movie))
    ]
    return (np.abs(np.concatenate(best) - frames) <= identification_tolerance(stimulus)) * 1.0


def _rings(power: np.ndarray) -> np.ndarray:
    """Sum cosine-transform power into rings, one for each cycle per long side of the frame."""
    longest = max(power.shape)
    y, x = (np.arange(side) / side * longest / 2 for side in power.shape)
    ring = np.rint(np.hypot(y[:, None], x) + 1e-9).astype(int)
    return np.bincount(ring.ravel(), power.ravel())[: longest // 2]
