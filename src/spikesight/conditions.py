"""Apply a checkpoint to another recording of the same cells, and compare the two conditions."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from .checkpoint import Checkpoint
from .dataset import Dataset
from .decoders.images import coarse
from .errors import InputError
from .evaluation import Evaluation, compared, evaluate
from .footage import Footage
from .population import behaviour_as_units
from .recording import Recording
from .scores import CHUNK_PIXELS, score
from .splits import Fold
from .statistics import block_estimate

SAME_MOVIE = 0.9  # correlation of the changes over time, which survives re-encoding


def matched_counts(checkpoint: Checkpoint, recording: Recording) -> np.ndarray:
    """Mean counts (frames, units) of the checkpoint's cells, in the checkpoint's order."""
    design = checkpoint.design
    if design.population.source == "behaviour":
        recording = behaviour_as_units(recording)
    elif recording.provenance.get("units_numbered_by_column"):
        problem = "The recording has no `unit_id`, so its units are known only by column number"
        if len(recording.units) != design.recorded_units:
            raise InputError(
                f"{problem}, and it has {len(recording.units)} where the training recording had "
                f"{design.recorded_units}. Add `unit_id` to it."
            )
        warnings.warn(f"{problem}. Add ids unless the columns are the same cells.", stacklevel=3)
    columns = recording.units.index.astype(str).get_indexer(design.unit_ids)
    if missing := [unit for unit, at in zip(design.unit_ids, columns, strict=True) if at < 0]:
        raise InputError(
            f"The recording lacks {len(missing)} of the checkpoint's {len(columns)} units "
            f"({', '.join(missing[:5])}{', ...' * (len(missing) > 5)}). Units are matched by id: "
            "sort both conditions together, or fit again on the units that they share."
        )
    return recording.mean_counts(units=columns, dtype=np.float32)


def reconstruct(checkpoint: Checkpoint, counts: np.ndarray, same_movie: bool) -> np.ndarray:
    """Every frame, as the mean of the folds' decoders.

    In the training movie, a frame that one fold held out is decoded by that fold alone.
    """
    folds = checkpoint.design.split.folds
    weights = np.full((len(folds), len(counts)), 1 / len(folds), np.float32)
    for number, fold in enumerate(folds if same_movie else []):
        weights[:, fold.test] = 0
        weights[number, fold.test] = 1
    images = np.zeros((len(counts), *checkpoint.mean_frame.shape), np.float32)
    step = CHUNK_PIXELS // checkpoint.mean_frame.size
    for number, weight in enumerate(weights):
        wanted = np.flatnonzero(weight)
        for frames in (wanted[at : at + step] for at in range(0, len(wanted), step)):
            drawn = checkpoint.reconstruct(number, counts, frames)
            images[frames] += weight[frames, None, None] * drawn
    return images.clip(0, 1, out=images)


def is_training_movie(checkpoint: Checkpoint, footage: Footage) -> bool:
    if footage.frames.shape[1:] != checkpoint.mean_frame.shape:
        raise InputError(
            f"The movie's frames are {footage.frames.shape[1:]} pixels, and the checkpoint draws "
            f"{checkpoint.mean_frame.shape}. Give a movie of the shape that it was trained on."
        )
    if len(footage.frames) != len(checkpoint.preview):
        return False
    a, b = (
        (movie - movie.mean(axis=0)).ravel()
        for movie in (coarse(footage.thumbnails), checkpoint.preview.astype(np.float32))
    )
    return bool(a @ b >= SAME_MOVIE * np.linalg.norm(a) * np.linalg.norm(b))


def against_training_condition(
    checkpoint: Checkpoint, counts: np.ndarray, footage: Footage
) -> Evaluation:
    """Score both conditions on the frames that were held out, and their difference."""
    nothing = np.arange(0)
    trained = Dataset(checkpoint.design, footage, {"train": checkpoint.test_counts})
    before = evaluate(trained, checkpoint, nothing)
    after = evaluate(
        replace(trained, counts={**trained.counts, "test": counts}), checkpoint, nothing
    )
    names = ["ssim", "psnr", "pixel_r", "identification"]
    change = after.per_frame[names] - before.per_frame[names]
    estimates = {
        name: block_estimate(change.index.to_numpy(), change[name].to_numpy(), len(counts))
        for name in names
    }
    scores = after.scores | {
        "training_condition": {
            name: before.scores[name] for name in (*names, "scaled_score", "intervals")
        },
        "difference": {name: estimate.value for name, estimate in estimates.items()}
        | {"intervals": {name: estimate.interval() for name, estimate in estimates.items()}},
    }
    tables = [after.per_frame, before.per_frame[names].add_prefix("training_condition_")]
    return replace(after, scores=scores, per_frame=pd.concat(tables, axis=1))


def against_other_movie(checkpoint: Checkpoint, images: np.ndarray, footage: Footage) -> Evaluation:
    """Score every frame of a movie other than the training one, beside the mean training frame."""
    nothing, mean = np.arange(0), checkpoint.mean_frame
    folds = [Fold(nothing, np.arange(len(images)))]
    scored = score(footage, folds, lambda _, frames: images[frames], nothing)
    baseline = score(
        footage, folds, lambda _, f: np.broadcast_to(mean, (len(f), *mean.shape)), nothing
    )
    details = {"test_frames": len(images), "cells": len(checkpoint.design.unit_ids)}
    return compared(
        scored, {"mean_frame": baseline}, footage, nothing, details | checkpoint.settings
    )
