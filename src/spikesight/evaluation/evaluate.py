"""Score a checkpoint on its held-out frames, beside the references and the null."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..data.dataset import Dataset
from ..data.stimulus import Stimulus
from ..decoders.checkpoint import Checkpoint
from .information import information_p_value
from .scores import Scored, identification_tolerance, possible, references, scaled, score

EXAMPLE_FRAMES = 6


@dataclass(frozen=True, eq=False)
class Evaluation:
    """scores: the contents of `scores.json`.
    per_frame: each test frame's scores, and the references' in columns such as `mean_frame_ssim`.
    pixel_accuracy, frequency_accuracy: the scaled score at each pixel, and at each whole number
        of cycles per long side of the frame.
    frame, image: the frame numbers whose reconstructions were kept, and those, from 0 to 1.
    """

    scores: dict[str, Any]
    per_frame: pd.DataFrame
    pixel_accuracy: np.ndarray
    frequency_accuracy: np.ndarray
    frame: np.ndarray
    image: np.ndarray


def example_frames(frames: np.ndarray) -> np.ndarray:
    """Evenly spaced frames, so that pictures of results are never the pick of the best."""
    positions = (np.arange(EXAMPLE_FRAMES) + 0.5) * len(frames) / EXAMPLE_FRAMES
    return np.unique(frames[positions.astype(int)])


def evaluate(
    dataset: Dataset,
    checkpoint: Checkpoint,
    keep: np.ndarray | None = None,
    quiet: bool = False,
) -> Evaluation:
    """Reconstruct and score every held-out frame, keeping the images of `keep` (default: all)."""
    design, stimulus = checkpoint.design, dataset.stimulus
    keep = design.split.test_frames if keep is None else keep
    split = design.split
    with tqdm(
        total=len(split.test_frames), desc="scoring", unit="frame", disable=quiet or None
    ) as bar:

        def draw(fold: int, frames: np.ndarray) -> np.ndarray:
            images = checkpoint.reconstruct(fold, dataset.test_counts, frames)
            bar.update(len(frames))
            return images

        scored = score(stimulus, split.folds, draw, keep)
        spike_free = references(stimulus, split)
    details = {
        "p_value": information_p_value(dataset, checkpoint.settings["seed"]),
        "simulated": design.simulated,
        "split": split.settings.kind,
        "recognition": split.settings.is_recognition,
        "folds": len(split.folds),
        "gap": split.gap,
        "test_frames": len(split.test_frames),
        "cells": len(design.unit_ids),
        "population": design.population.model_dump(mode="json"),
        **checkpoint.settings,
    }
    return compared(scored, spike_free, stimulus, keep, details)


def compared(
    scored: Scored,
    spike_free: dict[str, Scored],
    stimulus: Stimulus,
    kept: np.ndarray,
    details: dict[str, Any],
) -> Evaluation:
    """Set scores beside the spike-free references of the same frames."""
    baseline, blocks = spike_free["mean_frame"], stimulus.blocks(scored.table.index.to_numpy())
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
    tables = [reference.table.add_prefix(f"{name}_") for name, reference in spike_free.items()]
    return Evaluation(
        scores | details,
        pd.concat([scored.table.assign(gain_db=gain), *tables], axis=1),
        scaled(scored.pixel_error, baseline.pixel_error).astype(np.float32),
        scaled(scored.spectral_error, baseline.spectral_error).astype(np.float32),
        kept,
        scored.images,
    )
