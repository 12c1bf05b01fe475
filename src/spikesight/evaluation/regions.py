"""Say which part of the frame was scored, how much of it the cells cover, and the score there."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.coverage import cell_of_pixel, in_pixels
from ..data.splits import Split
from ..data.stimulus import Stimulus
from .intervals import blocks_of
from .metrics import psnr
from .result import Result
from .scores import Scored, summarised


def with_regions(
    result: Result, split: Split, scored: Scored, spike_free: dict[str, Scored], stimulus: Stimulus
) -> Result:
    shape, scores = stimulus.frames.shape[1:], dict(result.scores)
    region = covered = None
    if split.settings.region:
        regions = np.array(split.regions)
        scores["region"] = {"kind": str(split.settings.region), "share": float(regions.mean())}
        region = regions.mean(axis=0) >= 0.5
    if cells := [own.covered for own in split.choices if own.covered is not None]:
        masks = np.array([in_pixels(own, shape) for own in cells])
        covered, scores["covered"] = masks.mean(axis=0) >= 0.5, {"share": float(masks.mean())}
        if masks.any():
            scores["covered"] |= _scores_in(cells, split, scored, spike_free, stimulus)
    return replace(result, scores=scores, region=region, covered=covered)


def _scores_in(
    cells: list[np.ndarray],
    split: Split,
    scored: Scored,
    spike_free: dict[str, Scored],
    stimulus: Stimulus,
) -> dict[str, Any]:
    """Each test frame counts where its own fold's training frames were covered, if anywhere."""
    frames = scored.table.index.to_numpy()
    sides = zip(stimulus.frames.shape[1:], cells[0].shape, strict=True)
    area = np.outer(*(np.bincount(cell_of_pixel(*pair)) for pair in sides)).astype(np.float32)
    errors = np.full((3, len(frames)), np.nan)
    for fold, own in zip(split.folds, cells, strict=True):
        if own.any():
            rows, weights = np.searchsorted(frames, fold.test), area[own] / area[own].sum()
            for at, one in enumerate([scored, spike_free["no_spikes"], spike_free["mean_frame"]]):
                errors[at, rows] = one.cell_error[rows][:, own] @ weights
    has_region = ~np.isnan(errors[0])
    (error, blind, mean), blocks = errors[:, has_region], blocks_of(stimulus, frames[has_region])
    estimates = {
        "gain_db": blocks.estimate(psnr(error) - psnr(blind)),
        "psnr": blocks.estimate(psnr(error)),
    }
    return summarised(estimates, error, mean, blocks)
