"""How close each reconstruction is to its frame, and how close one gets without spikes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import fft
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from .decoders.images import mean_frame, shrink
from .footage import Footage
from .splits import Fold, nearest
from .statistics import block_interval

MAX_PSNR = 60.0  # dB; an exact frame's is infinite, and rounding to 8 bits alone leaves 59
AUTHORS_DATA_RANGE = 2  # what scikit-image before 0.20 assumed for floats
IDENTIFICATION_SECONDS = 1.0
CHUNK_PIXELS = 2**25  # drawn at a time
PIECE_PIXELS = 2**21  # scored by one thread at a time

Draw = Callable[[int, np.ndarray], np.ndarray]  # (fold number, frame numbers) -> images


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


def score_frame(truth: np.ndarray, image: np.ndarray, authors: bool = True) -> dict[str, float]:
    """Scores of one image from 0 to 1. `pixel_r` is 0 where either picture is uniform."""
    mse = float(np.mean((truth - image) ** 2, dtype=np.float64))
    psnr = peak_signal_noise_ratio(truth, image, data_range=1) if mse else MAX_PSNR
    a, b = (truth - truth.mean()).ravel(), (image - image.mean()).ravel()
    norm = float(a @ a) * float(b @ b)
    scores = {
        "ssim": structural_similarity(truth, image, data_range=1),
        "psnr": min(psnr, MAX_PSNR),
        "pixel_r": float(a @ b) / norm**0.5 if np.ptp(truth) and np.ptp(image) and norm else 0.0,
        "mse": mse,
    }
    if authors:
        scores["ssim_authors"] = structural_similarity(truth, image, data_range=AUTHORS_DATA_RANGE)
    return scores


def score(
    footage: Footage, folds: Sequence[Fold], draw: Draw, keep: np.ndarray, authors: bool = True
) -> Scored:
    """Score what `draw` makes of each fold's test frames, keeping the images of frames `keep`.

    `authors` adds SSIM in the paper's convention, which nearly doubles the time.
    """
    shape = footage.frames.shape[1:]
    images = np.empty((len(keep), *shape), np.float32)
    pixel_error, spectral_error, tables = np.zeros(shape), np.zeros(shape), []
    for number, fold in enumerate(folds):
        for frames in np.array_split(
            fold.test, -(-fold.test.size * pixel_error.size // CHUNK_PIXELS)
        ):
            drawn = np.clip(draw(number, frames), 0, 1, dtype=np.float32)
            kept = np.isin(frames, keep)
            images[np.searchsorted(keep, frames[kept])] = drawn[kept]
            pieces = Parallel()(
                delayed(_score_frames)(footage.frames[frames[rows]], drawn[rows], authors)
                for rows in np.array_split(np.arange(len(frames)), -(-drawn.size // PIECE_PIXELS))
            )
            rows = [row for piece, _, _ in pieces for row in piece]
            pixel_error += sum(pixels for _, pixels, _ in pieces)
            spectral_error += sum(spectrum for _, _, spectrum in pieces)
            table = pd.DataFrame(rows, index=pd.Index(frames, name="frame"), dtype=float)
            tables.append(table.assign(identification=_identified(footage, frames, drawn)))
    table = pd.concat(tables).sort_index()
    return Scored(table, pixel_error / len(table), _rings(spectral_error) / len(table), images)


def _score_frames(
    frames: np.ndarray, images: np.ndarray, authors: bool
) -> tuple[list[dict[str, float]], np.ndarray, np.ndarray]:
    """Each frame's scores, and the summed squared error by pixel and by frequency."""
    rows, (pixels, spectrum) = [], np.zeros((2, *frames.shape[1:]))
    for frame, image in zip(frames, images, strict=True):
        truth = frame / np.float32(255)
        rows.append(score_frame(truth, image, authors))
        pixels += (truth - image) ** 2
        spectrum += fft.dctn(truth - image, norm="ortho") ** 2
    return rows, pixels, spectrum


def references(footage: Footage, folds: Sequence[Fold]) -> dict[str, Scored]:
    """Scores that need no spikes. Fits that hold out the same frames share them."""

    def mean(number: int, frames: np.ndarray) -> np.ndarray:
        image = mean_frame(footage.frames, folds[number].train)
        return np.broadcast_to(image, (len(frames), *image.shape))

    def neighbour(number: int, frames: np.ndarray) -> np.ndarray:
        return footage.frames[nearest(folds[number].train, frames)] / np.float32(255)

    draws = {"mean_frame": mean} | ({} if footage.still_images else {"nearest_frame": neighbour})
    return footage.shared(
        tuple(part.tobytes() for fold in folds for part in fold),
        lambda: {name: score(footage, folds, draw, np.arange(0)) for name, draw in draws.items()},
    )


def identification_tolerance(footage: Footage) -> int:
    """How many frames off still counts as identified: under 1 s, or none if time is unknown."""
    if footage.still_images or not footage.frame_rate:
        return 0
    return max(0, int(np.ceil(IDENTIFICATION_SECONDS * footage.frame_rate - 0.05)) - 1)


def scaled(error: Any, mean_frame_error: Any) -> Any:
    """0 for the mean frame's squared error, and 1 for none."""
    return (mean_frame_error - error) / np.maximum(mean_frame_error, 1e-12)


def summarise(table: pd.DataFrame, mean_frame_table: pd.DataFrame, n_frames: int) -> dict[str, Any]:
    """Each score's mean over test frames, and under "intervals" its 95% confidence interval."""
    frames, baseline = table.index.to_numpy(), mean_frame_table["mse"].to_numpy()
    summary: dict[str, Any] = {}
    intervals = {}
    for name in table.columns.drop("mse"):
        summary[name] = float(table[name].mean())
        intervals[name] = block_interval(frames, table[name].to_numpy(), n_frames)
    summary["scaled_score"] = float(scaled(table["mse"].mean(), baseline.mean()))
    gain = baseline - table["mse"].to_numpy()
    intervals["scaled_score"] = block_interval(frames, gain, n_frames, baseline + 1e-12)
    return summary | {"intervals": {name: _possible(name, v) for name, v in intervals.items()}}


def _possible(name: str, interval: tuple[float, float] | None) -> list[float] | None:
    bounds = {"psnr": (0, MAX_PSNR), "identification": (0, 1), "scaled_score": (-np.inf, 1)}
    return None if interval is None else np.clip(interval, *bounds.get(name, (-1, 1))).tolist()


def _identified(footage: Footage, frames: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Whether the frame of the whole movie that is most like each image is the right one."""
    movie = footage.thumbnails.reshape(len(footage.thumbnails), -1)
    centre = movie.mean(axis=0)
    movie = movie - centre
    wanted = shrink(images).reshape(len(images), -1) - centre
    distance = (movie**2).sum(axis=1) - 2 * wanted @ movie.T
    return (np.abs(distance.argmin(axis=1) - frames) <= identification_tolerance(footage)) * 1.0


def _rings(power: np.ndarray) -> np.ndarray:
    """Sum cosine-transform power into rings, one for each cycle per long side of the frame."""
    longest = max(power.shape)
    y, x = (np.arange(side) / side * longest / 2 for side in power.shape)
    ring = np.rint(np.hypot(y[:, None], x) + 1e-9).astype(int)
    return np.bincount(ring.ravel(), power.ravel())[: longest // 2]
