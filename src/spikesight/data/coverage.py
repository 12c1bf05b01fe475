"""Which part of the frame the cells cover, from training data alone. See docs/experiments.md.

A pixel's measure is the summed squared correlation between its local changes and the cells'
responses, from products between different blocks of time so that noise adds nothing to it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..util.errors import UnsupportedFit
from .region import COMMON, COVERED, whole_windows
from .splits import Split
from .stimulus import Stimulus
from .training_set import filled, is_fast, training_mean

FOLDS_KEPT, MAX_KEPT_ROWS = 5, 4096  # a study shares the features of short folds
BLOCKS, SURROGATES, LEVEL = 16, 499, 0.01
MAX_UNITS, MAX_VALUES = 256, 2**21  # frames × cells
SURROUND, SMOOTHING = 5 / 32, 1.5 / 32  # SDs, as shares of the frame's side
SHARE_OF_PEAK = 0.25
CHANGE_SECONDS = 0.2


def with_coverage(split: Split, stimulus: Stimulus, counts: np.ndarray) -> Split:
    """What each fold's training frames show to be covered; nothing, unless half of them do."""
    found = [
        covered_cells(stimulus, counts, fold.train, choices.lags, choices.latency)
        for fold, choices in zip(split.folds, split.choices, strict=True)
    ]
    is_clear = 2 * sum(cells.any() for cells in found) >= len(found)
    pairs = zip(split.choices, found, strict=True)
    return replace(split, choices=[own._replace(covered=cells & is_clear) for own, cells in pairs])


def with_region(split: Split, sources: Sequence[Split], shape: tuple[int, ...]) -> Split:
    """Give each fold its region. One that is found lies where all `sources` that cover any of the
    frame do, and a fold that has none is dropped.
    """
    if (region := split.settings.region) is None:
        return split
    if region.kind in (COVERED, COMMON):
        masks = [_common(fold.test, sources, shape) for fold in split.folds]
    else:
        masks = [region.mask(shape)] * len(split.folds)
    if not (kept := [number for number, mask in enumerate(masks) if mask.any()]):
        whose = "these cells" if region.kind == COVERED else "all of the populations"
        raise UnsupportedFit(
            f"No part of the frame stands out as covered by {whose}, so the region is empty. "
            "Score the whole frame, or give a box."
        )
    choices = [own._replace(region=mask) for own, mask in zip(split.choices, masks, strict=True)]
    return replace(split, choices=choices).with_folds(kept)


def _common(test: np.ndarray, sources: Sequence[Split], shape: tuple[int, ...]) -> np.ndarray:
    found = [
        choices.covered
        for source in sources
        for fold, choices in zip(source.folds, source.choices, strict=True)
        if choices.covered is not None and choices.covered.any() and np.isin(test, fold.test).any()
    ]
    mask = in_pixels(np.logical_and.reduce(found), shape) if found else np.zeros(shape, bool)
    while mask.any() and not whole_windows(mask).any():  # SSIM needs room for its window
        mask = ndimage.binary_dilation(mask, np.ones((3, 3)))
    return mask


def covered_cells(
    stimulus: Stimulus, counts: np.ndarray, train: np.ndarray, lags: range, latency: int
) -> np.ndarray:
    """A mask of the thumbnails' pixels. It is empty unless the measure stands out from chance."""
    counts = counts[:, :: math.ceil(counts.shape[1] / MAX_UNITS)]
    train = train[: MAX_VALUES // max(counts.shape[1], 100)]
    if len(train) < 2 * BLOCKS:
        return np.zeros(stimulus.thumbnails.shape[1:], bool)
    most = FOLDS_KEPT if len(train) <= MAX_KEPT_ROWS else 1
    rows, features = stimulus.latest(
        "coverage", most, train.tobytes(), lambda: _local_changes(stimulus, train)
    )
    if not stimulus.still_images and lags[0] < latency <= lags[-1]:
        lags = range(latency, latency + 1)
    responses = stimulus.schedule.windowed(counts, train, lags)
    responses = filled(responses, training_mean(responses)).mean(axis=1)
    responses = _standardised(responses[rows[0]] - (responses[rows[1]] if len(rows) > 1 else 0))

    blocks = zip(*(np.array_split(x, BLOCKS) for x in (features, responses)), strict=True)
    links = np.stack([a.T @ b / (np.linalg.norm(a) + 1e-6) ** 0.5 for a, b in blocks], axis=1)
    first, second = np.triu_indices(BLOCKS, 2)  # neighbouring blocks share noise and footage
    agreement = (links @ links.swapaxes(1, 2))[:, first, second]
    agreement = agreement.reshape(-1, *stimulus.thumbnails.shape[1:], len(first)).sum(axis=0)
    side = math.sqrt(math.prod(stimulus.thumbnails.shape[1:]))
    agreement = ndimage.gaussian_filter(agreement, (SMOOTHING * side, SMOOTHING * side, 0))

    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (BLOCKS, SURROGATES))
    flips = signs[first] * signs[second]
    strength, error = agreement.sum(axis=2), np.linalg.norm(agreement, axis=2) + 1e-20
    # Cells in a patch show in the best pixel, and weak ones everywhere in the sum.
    best, total = (agreement @ flips / error[..., None]).max((0, 1)), agreement.sum((0, 1)) @ flips
    p_values = np.mean(best >= (strength / error).max()), np.mean(total >= strength.sum())
    if min(p_values) >= LEVEL:
        return np.zeros(strength.shape, bool)
    is_clear = strength / error >= (strength / error).max() / 2
    is_strong = strength > np.maximum(SHARE_OF_PEAK * np.quantile(strength[is_clear], 0.9), error)
    # Islands with no clear pixel in them are chance.
    return ndimage.binary_fill_holes(
        ndimage.binary_propagation(is_clear & is_strong, mask=is_strong)
    )


def _local_changes(stimulus: Stimulus, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that make each sample, and its features (samples, kinds × pixels).

    In a film, far pixels and successive frames are alike. So each pixel's brightness and contrast
    are taken less their surround's, and less what they were a moment before.
    """
    images, rows = stimulus.thumbnails[train], np.arange(len(train))[None]
    if not stimulus.still_images and is_fast(images):
        return rows, _standardised(images.reshape(len(images), -1))

    surround = SURROUND * math.sqrt(images[0].size)

    def local(x: np.ndarray) -> np.ndarray:
        y_blur, x_blur = (
            ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), surround, 0)
            for side in x.shape[1:]
        )
        return x - y_blur @ x @ x_blur.T

    brightness = local(images)
    features = np.stack([brightness, local(np.abs(brightness))], axis=1).reshape(len(images), -1)
    time = stimulus.schedule.time[train]
    before = time - max(1, round(stimulus.in_frames(CHANGE_SECONDS)))
    _, earlier, later = np.intersect1d(time, before, True, return_indices=True)
    if not stimulus.still_images and len(later) >= 2 * BLOCKS:
        rows, features = np.stack([later, earlier]), features[later] - features[earlier]
    return rows, _standardised(features)


def _standardised(series: np.ndarray) -> np.ndarray:
    series = series - series.mean(axis=0)
    return series / (series.std(axis=0) + 1e-4)


def cell_of_pixel(side: int, n_cells: int) -> np.ndarray:
    """Along one axis, the thumbnail's pixel that each of the frame's lies in."""
    return ((np.arange(side) + 0.5) * n_cells / side).astype(int)


def in_pixels(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of the thumbnails' pixels, as one of the frame's."""
    return cells[np.ix_(*map(cell_of_pixel, shape, cells.shape))]
