"""How close each reconstruction is to its frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import fft

from ..data.coverage import cell_of_pixel
from ..data.images import shrink, thumbnail_shape
from ..data.rows import by_chunks
from ..data.splits import Fold
from ..data.stimulus import Stimulus
from ..util.compiled import compiled
from ..util.interruption import in_threads
from ..util.spill import large_zeros, release
from .intervals import Blocks, Estimate
from .metrics import MAX_PSNR, frame_scores

IDENTIFICATION_SECONDS = 1.0
CANDIDATE_FRAMES = 4096  # among which a frame is identified
CHUNK_PIXELS = 2**25  # drawn at a time
PIECE_PIXELS = 2**21  # scored by one thread at a time
CACHED_PIXELS = 2**18  # in one array operation, so that it stays in the processor's cache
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
    cell_error: each test frame's mean squared error under each pixel of its thumbnail.
    images: the clipped float32 images of the frames that were asked for.
    """

    table: pd.DataFrame
    pixel_error: np.ndarray
    spectral_error: np.ndarray
    cell_error: np.ndarray
    images: np.ndarray

    def summary(self, mean_frame_error: pd.Series, blocks: Blocks) -> dict[str, Any]:
        """Each score's mean over test frames, and under "intervals" its 95% interval."""
        estimates = {
            name: blocks.estimate(self.table[name]) for name in self.table if name != "mse"
        }
        return summarised(estimates, self.table["mse"], mean_frame_error, blocks)


def summarised(
    estimates: dict[str, Estimate], error: Any, mean_frame_error: Any, blocks: Blocks
) -> dict[str, Any]:
    """The values and intervals, with the scaled score's from each frame's squared errors."""
    values = {name: own.value for name, own in estimates.items()}
    intervals = {name: possible(name, own.interval()) for name, own in estimates.items()}
    ratio = blocks.log_ratio(error + 1e-12, mean_frame_error + 1e-12)
    values["scaled_score"], ends = 1 - math.exp(ratio.value), ratio.interval()
    intervals["scaled_score"] = ends and [1 - math.exp(min(end, 20)) for end in ends[::-1]]
    return values | {"intervals": intervals}


def score(
    stimulus: Stimulus,
    folds: Sequence[Fold],
    draw: Predict,
    keep: np.ndarray,
    regions: Sequence[np.ndarray | None] | None = None,
    is_quick: bool = False,
    with_spectrum: bool = True,
) -> Scored:
    """Score what `draw` makes of each fold's test frames, keeping the images of frames `keep`.

    regions: each fold's mask of the pixels that count in its table.
    is_quick: `draw` costs no more for being called on a few frames at a time, in any thread.
    with_spectrum: if not, `spectral_error` is empty, which saves time.
    """
    shape = stimulus.frames.shape[1:]
    tested = np.sort(np.concatenate([fold.test for fold in folds]))
    images = large_zeros((len(keep), *shape))
    pixel_error, spectral_error, tables = np.zeros(shape), np.zeros(shape), []
    cell_error = np.empty((len(tested), *thumbnail_shape(shape)), np.float16)

    def piece(number: int, pair: tuple[np.ndarray, np.ndarray | None]) -> tuple[Any, ...]:
        frames, region = pair[0], regions[number] if regions else None
        drawn = np.clip(draw(number, frames) if pair[1] is None else pair[1], 0, 1, dtype="f4")
        kept = np.isin(frames, keep)
        images[np.searchsorted(keep, frames[kept])] = drawn[kept]
        return _score_frames(stimulus, frames, drawn, region, with_spectrum)

    step = PIECE_PIXELS // pixel_error.size
    for number, fold in enumerate(folds):
        for frames in batches(fold.test, CHUNK_PIXELS // pixel_error.size):
            drawn = [] if is_quick else batches(draw(number, frames), step)
            pieces = zip_longest(batches(frames, step), drawn)
            scored = in_threads(partial(piece, number), pieces, effective_n_jobs(None))
            columns, cells, thumbnails, pixels, spectrum = zip(*scored, strict=True)
            release(images)
            pixel_error += sum(pixels)
            spectral_error += sum(spectrum)
            cell_error[np.searchsorted(tested, frames)] = np.concatenate(cells)
            region = regions[number] if regions else None
            found = _identified(stimulus, frames, np.concatenate(thumbnails), region)
            table = pd.DataFrame(_joined(columns), pd.Index(frames, name="frame"))
            tables.append(table.assign(identification=found))
    rings = _rings(spectral_error) if with_spectrum else np.zeros(0)
    errors = pixel_error / len(tested), rings / len(tested), cell_error
    return Scored(pd.concat(tables).sort_index(), *errors, images)


def averaged(each: Sequence[Scored]) -> Scored:
    """Over sets of test trials. The first has every test frame, and its images are kept."""
    first = each[0]
    if len(each) == 1:
        return first
    shares = np.array([len(own.table) for own in each]) / sum(len(own.table) for own in each)
    cell_error, n_sets = np.zeros(first.cell_error.shape, np.float32), np.zeros(len(first.table))
    for own in each:
        rows = first.table.index.get_indexer(own.table.index)
        cell_error[rows] += own.cell_error
        n_sets[rows] += 1
    return replace(
        first,
        table=pd.concat([own.table for own in each]).groupby("frame").mean(),
        pixel_error=np.tensordot(shares, [own.pixel_error for own in each], 1),
        spectral_error=np.tensordot(shares, [own.spectral_error for own in each], 1),
        cell_error=cell_error / n_sets[:, None, None],
    )


def batches(array: np.ndarray, size: int) -> list[np.ndarray]:
    size = max(1, size)
    return [array[at : at + size] for at in range(0, len(array), size)]


def _score_frames(
    stimulus: Stimulus,
    frames: np.ndarray,
    images: np.ndarray,
    region: np.ndarray | None,
    with_spectrum: bool,
) -> tuple[Any, ...]:
    """Each frame's scores, `cell_error` and thumbnail; then the squared error summed over frames,
    by pixel and by frequency.
    """
    shape, small = images.shape[1:], thumbnail_shape(images.shape[1:])
    band, across = cell_of_pixel(shape[0], small[0]), _pooling(shape[1], small[1])
    rows, (pixels, spectrum) = [], np.zeros((2, *shape), np.float32)
    bands = np.zeros((len(frames), small[0], shape[1]), np.float32)
    step = CACHED_PIXELS // pixels.size
    for own, drawn, sums in zip(*(batches(x, step) for x in (frames, images, bands)), strict=True):
        shown = stimulus.frames[own] / np.float32(255)
        rows.append(frame_scores(shown, drawn, region))
        _add_squared_errors(shown, drawn, band, pixels, sums)
        if with_spectrum:
            error = fft.dctn(shown - drawn, axes=(1, 2), norm="ortho", overwrite_x=True)
            spectrum += np.einsum("fyx,fyx->yx", error, error)
    cells = bands @ across.T / np.bincount(band).astype(np.float32)[:, None]
    return _joined(rows), cells, shrink(images), pixels, spectrum


@compiled
def _add_squared_errors(
    x: np.ndarray, y: np.ndarray, band: np.ndarray, pixels: np.ndarray, bands: np.ndarray
) -> None:
    """To `pixels` (height, width), and to `bands` (frames, bands, width) by each row's `band`."""
    for frame in range(len(x)):
        for row in range(len(band)):
            sums = bands[frame, band[row]]
            for column in range(len(sums)):
                error = x[frame, row, column] - y[frame, row, column]
                pixels[row, column] += error * error
                sums[column] += error * error


def _joined(rows: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _pooling(side: int, n_cells: int) -> np.ndarray:
    """The matrix (cells, pixels) that takes the mean in each cell along one axis."""
    is_inside = cell_of_pixel(side, n_cells) == np.arange(n_cells)[:, None]
    return (is_inside / is_inside.sum(axis=1, keepdims=True)).astype(np.float32)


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


def _identified(
    stimulus: Stimulus, frames: np.ndarray, thumbnails: np.ndarray, region: np.ndarray | None
) -> np.ndarray:
    """Whether the frame that is most like each thumbnail is the right one.

    The candidates are the frames of its own stimulus or, in a long one, of its own stretch.
    """
    schedule, found = stimulus.schedule, np.zeros(len(frames))
    pixels = slice(None) if region is None else shrink(region[None] * 1.0).ravel() > 0.5
    for part in np.unique(schedule.part[frames]):
        shown = schedule.frames_of(part)
        tolerance = identification_tolerance(stimulus) * (not schedule.parts[part].still_images)
        for stretch in np.array_split(shown, math.ceil(len(shown) / CANDIDATE_FRAMES)):
            if (own := (frames >= stretch[0]) & (frames <= stretch[-1])).any():
                candidates = stimulus.thumbnails[stretch[0] : stretch[-1] + 1]
                best = stretch[_closest(thumbnails[own], candidates, pixels)]
                found[own] = np.abs(best - frames[own]) <= tolerance
    return found


def _closest(images: np.ndarray, candidates: np.ndarray, pixels: Any) -> np.ndarray:
    images, candidates = (x.reshape(len(x), -1)[:, pixels] for x in (images, candidates))
    centre = candidates.mean(axis=0)
    candidates = candidates - centre
    half_norms = np.einsum("fp,fp->f", candidates, candidates) / 2
    return by_chunks(lambda part: (half_norms - (part - centre) @ candidates.T).argmin(1), images)


def _rings(power: np.ndarray) -> np.ndarray:
    """Sum cosine-transform power into rings, one for each cycle per long side of the frame."""
    longest = max(power.shape)
    y, x = (np.arange(side) / side * longest / 2 for side in power.shape)
    ring = np.rint(np.hypot(y[:, None], x) + 1e-9).astype(int)
    return np.bincount(ring.ravel(), power.ravel())[: longest // 2]
