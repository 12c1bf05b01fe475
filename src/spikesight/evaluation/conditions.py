"""Apply a checkpoint to another recording of the same cells."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data.dataset import parts_of, stimulus_of
from ..data.images import preview_shape, resample
from ..data.likeness import shared_footage
from ..data.population import behaviour_as_units, choose_stimuli
from ..data.recording import Recording, same_rate
from ..data.rows import chunks
from ..data.schedule import Schedule
from ..data.splits import Fold, distance_to
from ..data.stimulus import Stimulus
from ..data.trials import Trials
from ..decoders.checkpoint import Checkpoint
from ..util.errors import InputError
from ..util.spill import large_zeros, release
from .comparison import compare_conditions
from .evaluate import compared
from .no_spikes import best_smoothing
from .references import constant
from .result import Result
from .scores import CHUNK_PIXELS, batches, score


def decode_recording(checkpoint: Checkpoint, recording: Recording) -> Result:
    """Every frame's reconstruction, and scores for those that no decoder of it was trained on."""
    design = checkpoint.design
    if not same_rate(recording.frame_rate, design.frame_rate):
        raise InputError(
            f"The recording is at {recording.frame_rate:.4g} Hz, and the checkpoint was fitted at "
            f"{design.frame_rate:.4g} Hz, so their counts and windows differ in length. Give a "
            "recording at that rate, or fit again at this one."
        )
    if recording.blank != design.blank:
        raise InputError(
            "The recording and the checkpoint's were not blanked alike, which would pass for a "
            "difference between them. Use `spikesight compare`, which blanks every condition."
        )
    recording = _stimuli_as_fitted(checkpoint, recording)
    trials, schedule = matched_trials(checkpoint, recording), Schedule(parts_of(recording))
    counts, frames = trials.mean(), np.arange(len(schedule.time))
    draw = partial(_reconstruct, checkpoint, counts, schedule)
    details: dict[str, Any] = {
        **checkpoint.settings.described(),
        "cells": len(design.unit_ids),
        "simulated": recording.simulated or design.simulated,
        "repeats": recording.n_repeats,
        "latency": recording.latency,
        "training_latency": design.latency,
        "recognition": design.split.settings.is_recognition,
    }
    images = large_zeros((len(frames), *checkpoint.mean_frame.shape))
    if any(part.movie is None for part in recording.stimuli.values()):
        source = frames if len(frames) == len(checkpoint.preview) else np.full(len(frames), -1)
        draw(source, frames, images)
        details["not_scored"] = "There is no movie to score against."
        return Result(details, frames, images)

    stimulus = _stimulus_like_training(checkpoint, recording)
    source, similar = shared_footage(stimulus.preview, checkpoint.preview, stimulus.still_images)
    if len(frames) == len(checkpoint.preview) and np.allclose(
        stimulus.preview, checkpoint.preview, atol=1e-3
    ):
        source = frames  # even pictures among movies, which make no runs
    details |= {
        "same_movie": bool(2 * np.count_nonzero(source >= 0) > len(frames)),
        "shared_frames": int(similar.sum()),
    }
    if details["same_movie"]:
        scored = _score_training_movie(checkpoint, trials, stimulus, source)
        rest = np.setdiff1d(frames, scored.frame) if scored else frames
        draw(source, rest, images)
        if scored:
            for rows in chunks(scored.image):
                images[scored.frame[rows]] = scored.image[rows]
                release(images)
    else:
        draw(source, frames, images)
        is_new = ~similar & ~np.isnan(counts).all(axis=1)[schedule.bin]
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


def _stimuli_as_fitted(checkpoint: Checkpoint, recording: Recording) -> Recording:
    """Those of the recording's stimuli that were fitted, in that order; all if it has others."""
    fitted = checkpoint.design.split.schedule.parts
    names = [part.name for part in fitted if part.name in recording.stimuli]
    if names and recording.others:
        recording = choose_stimuli(recording, names, names[0] if names[1:] else None)
    if all(part.still_images for part in fitted):
        if recording.bins != fitted[0].bins:
            raise InputError(
                f"The recording has {recording.bins} `bins` for each picture, and the checkpoint "
                f"was fitted with {fitted[0].bins}. Count it in as many."
            )
        recording = recording.for_each_stimulus(lambda part: replace(part, still_images=True))
    return recording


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
    stimulus.frame_rate = stimulus.frame_rate or design.frame_rate
    return stimulus


def _reconstruct(
    checkpoint: Checkpoint,
    counts: np.ndarray,
    schedule: Schedule,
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
                drawn = checkpoint.reconstruct(number, counts, frames[rows], schedule)
                images[frames[rows]] += weight[rows, None, None] * drawn
                release(images)
    for rows in batches(frames, step):
        images[rows] = images[rows].clip(0, 1)
        release(images)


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
    schedule = checkpoint.design.split.schedule
    during = schedule.frame_of_bin
    bins = stimulus.schedule.bin[own_frame[during]] + np.arange(len(during)) - schedule.bin[during]
    aligned = trials.reordered(bins, [part.n_frames * part.bins for part in schedule.parts])
    stimulus = Stimulus(movie, stimulus.frame_rate, schedule.parts)
    scored = compare_conditions(checkpoint, aligned.where(~absent[during, None]), stimulus)
    if scored is None:
        return None
    per_frame = scored.table.rename(index=dict(enumerate(own_frame))).sort_index()
    per_trial = scored.per_trial
    if per_trial is not None:
        per_trial = per_trial.rename(index=dict(enumerate(own_frame)), level="frame").sort_index()
    return replace(scored, per_frame=per_frame, per_trial=per_trial, frame=own_frame[scored.frame])


def _score_new_footage(
    checkpoint: Checkpoint, images: np.ndarray, stimulus: Stimulus, frames: np.ndarray
) -> Result | None:
    """Time in the training movie says nothing of another, so both references are constant."""
    if not len(frames):
        return None
    nothing, mean = np.arange(0), checkpoint.mean_frame
    folds, split, details = [Fold(nothing, frames)], checkpoint.design.split, {}
    region = split.regions[0]
    if region is not None:
        details["region"] = {"kind": str(split.settings.region), "share": float(region.mean())}
    # A constant picture for other footage is tuned by predicting each quarter from the rest.
    every = np.arange(len(checkpoint.preview))
    quarters = [Fold(np.setdiff1d(every, part), part) for part in np.array_split(every, 4)]
    smooth = best_smoothing(_training_previews(checkpoint), quarters).apply(mean)
    references = {
        name: score(stimulus, folds, constant([picture]), nothing, [region])
        for name, picture in {"no_spikes": smooth, "mean_frame": mean}.items()
    }
    scored = score(stimulus, folds, lambda _, chunk: images[chunk], nothing, [region])
    return replace(compared(scored, references, stimulus, nothing, details), region=region)
