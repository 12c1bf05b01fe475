"""Score predictions of the held-out frames, beside the references and the null."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..data.splits import Fold
from ..data.stimulus import Stimulus
from ..decoders.base import Decoder
from ..decoders.checkpoint import Checkpoint
from ..util.progress import progress
from .encoding import encoding_scores, fold_encoders
from .information import information_p_value
from .intervals import blocks_of
from .references import references
from .regions import with_regions
from .result import Result
from .scores import Scored, averaged, identification_tolerance, possible, scaled, score

Reconstruct = Callable[[int, np.ndarray, np.ndarray], np.ndarray]  # as `Checkpoint.reconstruct`


def evaluate(dataset: Dataset, checkpoint: Checkpoint) -> Result:
    result = evaluate_predictions(dataset, checkpoint.reconstruct, checkpoint.settings.described())
    return replace(with_encoding(result, dataset, checkpoint.decoders), checkpoint=checkpoint)


def with_encoding(result: Result, dataset: Dataset, decoders: Sequence[Decoder]) -> Result:
    """Add the scores of the folds' encoders, if they have any."""
    models = [decoder.encoder for decoder in decoders if decoder.encoder]
    if not models:
        return result
    encoders, schedule = fold_encoders(dataset, models), dataset.stimulus.schedule
    split = dataset.design.split
    is_of_movies = not schedule.is_picture[split.folds[0].train].all()
    if (schedule.is_picture[split.test_frames] == is_of_movies).any():
        return replace(result, encoders=encoders)  # no model predicts both movies and pictures
    encoding, fields = encoding_scores(dataset, encoders, result.scores["seed"])
    scores = result.scores | {"encoding": encoding}
    return replace(result, scores=scores, encoders=encoders, receptive_fields=fields)


def evaluate_predictions(
    dataset: Dataset,
    reconstruct: Reconstruct,
    decoder: dict[str, Any],
    keep: np.ndarray | None = None,
    quiet: bool = False,
    is_other_condition: bool = False,
) -> Result:
    """`decoder` describes what predicts. The images of frames `keep` are kept, or else all."""
    design, stimulus, split = dataset.design, dataset.stimulus, dataset.design.split
    keep = split.test_frames if keep is None else keep
    each = score_sets(dataset, reconstruct, decoder["seed"], keep, quiet)
    spike_free = references(stimulus, split)
    details = {
        "p_value": information_p_value(dataset, decoder["seed"], is_other_condition),
        "simulated": design.simulated,
        "split": split.settings.kind,
        "recognition": split.settings.is_recognition,
        "folds": len(split.folds),
        "gap": split.gap,
        "window": [split.lags[0], split.lags[-1]],
        "window_chosen": design.population.chooses_window and not stimulus.still_images,
        "untested_frames": split.untested_frames,
        "frame_rate": stimulus.frame_rate,
        "cells": len(design.unit_ids),
        "population": {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(design.population).items()
        },
        "stimuli": {part.name: part.n_frames for part in split.schedule.parts},
        "test_stimulus": split.settings.test_stimulus,
        "test_trials": split.settings.test_trials,
        **decoder,
    }
    scored = averaged(each)
    result = compared(scored, spike_free, stimulus, keep, details)
    if split.settings.test_trials:
        per_trial = pd.concat(dict(enumerate(own.table for own in each)), names=["trial"])
        blind = spike_free["no_spikes"].table["psnr"].reindex(per_trial.index, level="frame")
        result = replace(result, per_trial=per_trial.assign(gain_db=per_trial["psnr"] - blind))
    return with_regions(result, split, scored, spike_free, stimulus)


def score_sets(
    dataset: Dataset, reconstruct: Reconstruct, seed: int, keep: np.ndarray, quiet: bool = True
) -> list[Scored]:
    """The scores of each set of test trials, on the test frames that it has.

    A result that keeps no image is in no figure, so its spectrum is not taken.
    """
    split, each = dataset.design.split, list[Scored]()
    with progress("scoring", 0, quiet) as bar:
        for counts in dataset.test_sets(seed):
            is_tested = split.schedule.recorded(counts, split.lags) | (not each)
            folds = [Fold(fold.train, fold.test[is_tested[fold.test]]) for fold in split.folds]
            bar.total = bar.n + sum(len(fold.test) for fold in folds)

            def draw(fold: int, frames: np.ndarray, counts: np.ndarray = counts) -> np.ndarray:
                images = reconstruct(fold, counts, frames)
                bar.update(len(frames))
                return images

            if any(len(fold.test) for fold in folds):
                own = dataset.stimulus, folds, draw, keep[:0] if each else keep, split.regions
                each.append(score(*own, with_spectrum=len(keep) > 0))
    return each


def compared(
    scored: Scored,
    spike_free: dict[str, Scored],
    stimulus: Stimulus,
    kept: np.ndarray,
    details: dict[str, Any],
) -> Result:
    """Set scores beside the spike-free references of the same frames."""
    baseline, blocks = spike_free["mean_frame"], blocks_of(stimulus, scored.table.index.to_numpy())
    gain = scored.table["psnr"] - spike_free["no_spikes"].table["psnr"]
    estimate = blocks.estimate(gain)
    scores: dict[str, Any] = {"gain_db": estimate.value}
    scores |= scored.summary(baseline.table["mse"], blocks)
    interval = possible("gain_db", estimate.interval())
    scores["intervals"] = {"gain_db": interval} | scores["intervals"]
    scores["references"] = {
        name: reference.summary(baseline.table["mse"], blocks)
        for name, reference in spike_free.items()
    }
    scores["identification_tolerance_frames"] = identification_tolerance(stimulus)
    are_pictures = bool(stimulus.schedule.is_picture[scored.table.index].all())
    scores |= {"test_frames": len(gain), "still_images": are_pictures}
    tables = [reference.table.add_prefix(f"{name}_") for name, reference in spike_free.items()]
    spectrum = scored.spectral_error
    return Result(
        scores | details,
        kept,
        scored.images,
        pd.concat([scored.table.assign(gain_db=gain), *tables], axis=1),
        stimulus.frames,
        scaled(scored.pixel_error, baseline.pixel_error).astype(np.float32),
        scaled(spectrum, baseline.spectral_error[: len(spectrum)]).astype(np.float32),
    )
