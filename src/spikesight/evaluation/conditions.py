"""Apply a checkpoint to another recording of the same cells."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.dataset import stimulus_of
from ..data.images import preview_shape, resample
from ..data.likeness import shared_footage
from ..data.population import behaviour_as_units
from ..data.recording import Recording, same_rate
from ..data.splits import Fold, distance_to
from ..data.stimulus import Stimulus
from ..data.trials import Trials
from ..decoders.checkpoint import Checkpoint
from ..util.errors import InputError
from .comparison import compare_conditions
from .evaluate import compared
from .no_spikes import best_smoothing
from .result import Result
from .scores import CHUNK_PIXELS, batches, constant, score


def decode_recording(checkpoint: Checkpoint, recording: Recording) -> Result:
    """Every frame's reconstruction, and scores for those that no decoder of it was trained on."""
    design = checkpoint.design
    if not same_rate(recording.frame_rate, design.frame_rate):
        raise InputError(
            f"The recording is at {recording.frame_rate:.4g} Hz, and the checkpoint was fitted at "
            f"{design.frame_rate:.4g} Hz, so their counts and windows differ in length. Give a "
            "recording at that rate, or fit again at this one."
        )
    trials = matched_trials(checkpoint, recording)
    counts, frames = trials.mean(), np.arange(recording.n_frames)
    details: dict[str, Any] = {
        **checkpoint.settings.described(),
        "cells": len(design.unit_ids),
        "simulated": recording.simulated or design.simulated,
        "repeats": recording.n_repeats,
        "latency": recording.latency,
        "training_latency": design.latency,
        "recognition": design.split.settings.is_recognition,
    }
    images = np.zeros((len(frames), *checkpoint.mean_frame.shape), np.float32)
    if recording.movie is None:
        source = frames if len(frames) == len(checkpoint.preview) else np.full(len(frames), -1)
        _reconstruct(checkpoint, counts, source, frames, images)
        details["not_scored"] = "There is no movie to score against."
        return Result(details, frames, images)

    stimulus = _stimulus_like_training(checkpoint, recording)
    source, similar = shared_footage(stimulus.preview, checkpoint.preview, stimulus.still_images)
    details |= {
        "same_movie": bool(2 * np.count_nonzero(source >= 0) > len(frames)),
        "shared_frames": int(similar.sum()),
    }
    if details["same_movie"]:
        scored = _score_training_movie(checkpoint, trials, stimulus, source)
        rest = np.setdiff1d(frames, scored.frame) if scored else frames
        _reconstruct(checkpoint, counts, source, rest, images)
        if scored:
            images[scored.frame] = scored.image
    else:
        _reconstruct(checkpoint, counts, source, frames, images)
        is_new = ~similar & ~np.isnan(counts).all(axis=1)
        if (source >= 0).any():
            is_new &= distance_to(frames[source >= 0], frames) > design.split.gap
        scored = _score_new_footage(checkpoint, images, stimulus, frames[is_new])
        details["recognition"] = False if scored else details["recognition"]
    if scored is None:
        details["not_scored"] = "Nothing is scored, since all of this footage was trained on."
        return Result(details, frames, images, None, stimulus.frames)
    return replace(
        scored,
        scores=scored.scores | details,
        frame=frames,
        image=images,
        movie=stimulus.frames,
        checkpoint=None,
    )


def matched_trials(checkpoint: Checkpoint, recording: Recording) -> Trials:
    """The counts of the checkpoint's cells, in the checkpoint's order."""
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
        named = ", ".join(missing[:5]) + (", ..." if len(missing) > 5 else "")
        raise InputError(
            f"The recording lacks {len(missing)} of the checkpoint's {len(columns)} units "
            f"({named}). Units are matched by id: sort both conditions together, or fit again on "
            "the units that they share."
        )
    return Trials.of(recording, columns)


def _stimulus_like_training(checkpoint: Checkpoint, recording: Recording) -> Stimulus:
    design = checkpoint.design
    stimulus = stimulus_of(recording if recording.framing else recording.reframed(design.framing))
    if stimulus.frames.shape[1:] != checkpoint.mean_frame.shape:
        raise InputError(
            f"The movie's frames are {stimulus.frames.shape[1:]} pixels, and the checkpoint draws "
            f"{checkpoint.mean_frame.shape}. Give a movie of the shape that it was trained on."
        )
    rate, stills = stimulus.frame_rate, stimulus.still_images
    return Stimulus(stimulus.frames, rate or design.frame_rate, stills or design.still_images)


def _reconstruct(
    checkpoint: Checkpoint,
    counts: np.ndarray,
    source: np.ndarray,
    frames: np.ndarray,
    images: np.ndarray,
) -> None:
    """Draw `frames` into `images`, as the mean of the folds' decoders.

    A frame whose `source` in the training movie was held out is drawn by that fold alone.
    """
    folds = checkpoint.design.split.folds
    held_out = np.array([np.isin(source[frames], fold.test) for fold in folds])
    weights = np.where(held_out.any(axis=0), held_out, 1 / len(folds)).astype(np.float32)
    step = CHUNK_PIXELS // checkpoint.mean_frame.size
    for number, weight in enumerate(weights):
        for wanted in map(np.flatnonzero, (held_out[number], ~held_out.any(axis=0))):
            for rows in batches(wanted, step):
                drawn = checkpoint.reconstruct(number, counts, frames[rows])
                images[frames[rows]] += weight[rows, None, None] * drawn
    images.clip(0, 1, out=images)


def _training_previews(checkpoint: Checkpoint) -> np.ndarray:
    shape = preview_shape(checkpoint.mean_frame.shape)
    return checkpoint.preview.astype(np.float32).reshape(-1, *shape)


def _score_training_movie(
    checkpoint: Checkpoint, trials: Trials, stimulus: Stimulus, source: np.ndarray
) -> Result | None:
    """Lay the recording on the training movie's frames, compare, and number frames as it does."""
    own_frame = np.full(len(checkpoint.preview), -1)
    shown, first = np.unique(source, return_index=True)
    own_frame[shown[shown >= 0]] = first[shown >= 0]
    absent, movie = own_frame < 0, stimulus.frames[own_frame]
    # The references draw on training frames. Where those are absent, their previews stand in.
    for frame, preview in zip(
        np.flatnonzero(absent), _training_previews(checkpoint)[absent], strict=True
    ):
        movie[frame] = np.rint(255 * resample(preview[None], movie.shape[1:])[0].clip(0, 1))
    aligned = Trials(trials.counts[:, own_frame], trials.mask[:, own_frame], trials.group)
    scored = compare_conditions(
        checkpoint,
        aligned.where(~absent[:, None]),
        Stimulus(movie, stimulus.frame_rate, stimulus.still_images),
    )
    if scored is None:
        return None
    per_frame = scored.table.rename(index=dict(enumerate(own_frame))).sort_index()
    return replace(scored, per_frame=per_frame, frame=own_frame[scored.frame])


def _score_new_footage(
    checkpoint: Checkpoint, images: np.ndarray, stimulus: Stimulus, frames: np.ndarray
) -> Result | None:
    """Time in the training movie says nothing of another, so both references are constant."""
    if not len(frames):
        return None
    nothing, mean = np.arange(0), checkpoint.mean_frame
    folds = [Fold(nothing, frames)]
    # A constant picture for other footage is tuned by predicting each quarter from the rest.
    every = np.arange(len(checkpoint.preview))
    quarters = [Fold(np.setdiff1d(every, part), part) for part in np.array_split(every, 4)]
    smooth = best_smoothing(_training_previews(checkpoint), quarters).apply(mean)
    references = {
        name: score(stimulus, folds, constant([picture]), nothing)
        for name, picture in {"no_spikes": smooth, "mean_frame": mean}.items()
    }
    scored = score(stimulus, folds, lambda _, chunk: images[chunk], nothing)
    return compared(scored, references, stimulus, nothing, {})
