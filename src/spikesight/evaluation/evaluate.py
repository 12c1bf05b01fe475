"""Score predictions of the held-out frames, beside the references and the null."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..data.stimulus import Stimulus
from ..decoders.base import Decoder
from ..decoders.checkpoint import Checkpoint
from ..util.progress import progress
from .encoding import encoding_scores, fold_encoders
from .information import information_p_value
from .intervals import blocks_of
from .result import Result
from .scores import Predict, Scored, identification_tolerance, possible, references, scaled, score


def evaluate(dataset: Dataset, checkpoint: Checkpoint) -> Result:
    def predict(fold: int, frames: np.ndarray) -> np.ndarray:
        return checkpoint.reconstruct(fold, dataset.test_counts, frames)

    result = evaluate_predictions(dataset, predict, checkpoint.settings.described())
    return replace(with_encoding(result, dataset, checkpoint.decoders), checkpoint=checkpoint)


def with_encoding(result: Result, dataset: Dataset, decoders: Sequence[Decoder]) -> Result:
    """Add the scores of the folds' encoders, if they have any."""
    models = [decoder.encoder for decoder in decoders if decoder.encoder]
    if not models:
        return result
    encoders = fold_encoders(dataset, models)
    encoding, fields = encoding_scores(dataset, encoders, result.scores["seed"])
    scores = result.scores | {"encoding": encoding}
    return replace(result, scores=scores, encoders=encoders, receptive_fields=fields)


def evaluate_predictions(
    dataset: Dataset,
    predict: Predict,
    decoder: dict[str, Any],
    keep: np.ndarray | None = None,
    quiet: bool = False,
) -> Result:
    """`decoder` describes what predicts. The images of frames `keep` are kept, or else all."""
    design, stimulus, split = dataset.design, dataset.stimulus, dataset.design.split
    keep = split.test_frames if keep is None else keep
    with progress("scoring", len(split.test_frames), quiet) as bar:

        def counted(fold: int, frames: np.ndarray) -> np.ndarray:
            images = predict(fold, frames)
            bar.update(len(frames))
            return images

        scored = score(stimulus, split.folds, counted, keep)
        spike_free = references(stimulus, split)
    details = {
        "p_value": information_p_value(dataset, decoder["seed"]),
        "simulated": design.simulated,
        "split": split.settings.kind,
        "recognition": split.settings.is_recognition,
        "folds": len(split.folds),
        "gap": split.gap,
        "window": [split.lags[0], split.lags[-1]],
        "frame_rate": stimulus.frame_rate,
        "cells": len(design.unit_ids),
        "population": {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(design.population).items()
        },
        **decoder,
    }
    return compared(scored, spike_free, stimulus, keep, details)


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
    scores |= {"test_frames": len(gain), "still_images": stimulus.still_images}
    tables = [reference.table.add_prefix(f"{name}_") for name, reference in spike_free.items()]
    return Result(
        scores | details,
        kept,
        scored.images,
        pd.concat([scored.table.assign(gain_db=gain), *tables], axis=1),
        stimulus.frames,
        scaled(scored.pixel_error, baseline.pixel_error).astype(np.float32),
        scaled(scored.spectral_error, baseline.spectral_error).astype(np.float32),
    )
