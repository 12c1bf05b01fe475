"""`spikesight.fit` and `spikesight.decode`."""

from os import PathLike as OsPath
from pathlib import Path
from typing import Any

import numpy as np

from . import conditions
from .checkpoint import Checkpoint
from .dataset import footage_of
from .errors import InputError
from .files import PathLike
from .fitting import run_fit
from .framing import Framing
from .readers import read_recording
from .readers.frame_list import read_frame_list
from .recording import Recording
from .results import CHECKPOINT, Result, check_destination
from .settings import FitSettings
from .workers import all_threads


@all_threads()
def fit(
    recording: Recording | PathLike,
    *,
    out: PathLike | None = None,
    movie: Any = None,
    crop: int | None = None,
    size: int | None = None,
    **terms: Any,
) -> Result:
    """Train a decoder, and score it on held-out frames beside the spike-free references.

    `terms` are the command's options: `area`, `cells`, `window`, `decoder`, `split`,
    `test_frames` (a file or frame numbers), `gap`, `seed`, and the rest of docs/parameters.md.
    Results are also written to the folder `out`, if one is given.
    """
    settings, lists = fit_settings(terms)
    recording = _opened(recording, movie, Framing(crop, size)).reframed(Framing(crop, size))
    if out is not None:
        check_destination(out, [*_inputs(recording), *lists])
    done = run_fit(recording, settings)
    result = Result.of(done.evaluation, done.dataset.footage.frames, done.checkpoint)
    if out is not None:
        result.save(out)
    return result


def fit_settings(terms: dict[str, Any]) -> tuple[FitSettings, list[PathLike]]:
    """The checked settings, where None means the default, and the files read to make them."""
    terms = {name: value for name, value in terms.items() if value is not None}
    named = terms.get("test_frames")
    if not isinstance(named, str | OsPath):
        if named is not None and np.size(named) == 0:
            raise InputError("`test_frames` is empty. Name at least one frame, or leave it out.")
        return FitSettings().with_terms(terms), []
    return FitSettings().with_terms(terms | {"test_frames": read_frame_list(named)}), [named]


@all_threads()
def decode(
    checkpoint: Result | Checkpoint | PathLike,
    recording: Recording | PathLike,
    *,
    out: PathLike | None = None,
    movie: Any = None,
) -> Result:
    """Reconstruct every frame from another recording of the same cells, matched by unit id.

    If the recording has the training movie, the held-out frames are scored in both conditions.
    If it has another movie, every frame is scored. `checkpoint` is a result of `fit`, or the
    folder or file that it wrote.
    """
    model = load_checkpoint(checkpoint)
    recording = _opened(recording, movie, model.design.framing)
    counts = conditions.matched_counts(model, recording)
    footage = None
    same_movie = recording.n_frames == len(model.preview)
    if recording.movie is not None:
        footage = footage_of(
            recording if recording.framing else recording.reframed(model.design.framing)
        )
        same_movie = conditions.is_training_movie(model, footage)
    if out is not None:
        if Path(out, CHECKPOINT).exists():
            raise InputError(f"{out} holds a fit, whose scores would be lost. Name another folder.")
        check_destination(out, _inputs(recording))

    images = conditions.reconstruct(model, counts, same_movie)
    scores, per_frame = {"cells": counts.shape[1], **model.settings}, None
    if footage:
        scored = (
            conditions.against_training_condition(model, counts, footage)
            if same_movie
            else conditions.against_other_movie(model, images, footage)
        )
        scores, per_frame = scored.scores | {"same_movie": same_movie}, scored.per_frame
    scores |= {
        "simulated": recording.simulated or model.design.simulated,
        "repeats": recording.n_repeats,
    }
    shown = footage.frames if footage else None
    result = Result(scores, np.arange(len(images)), images, per_frame, shown)
    if out is not None:
        result.save(out)
    return result


def load_checkpoint(source: Result | Checkpoint | PathLike) -> Checkpoint:
    if isinstance(source, Result):
        if source.checkpoint is None:
            raise InputError("This result is from `decode`. Give a result of `fit`.")
        return source.checkpoint
    if isinstance(source, Checkpoint):
        return source
    return Checkpoint.load(Path(source, CHECKPOINT) if Path(source).is_dir() else source)


def _opened(source: Recording | PathLike, movie: Any, framing: Framing) -> Recording:
    if not isinstance(source, Recording):
        return read_recording(source, movie=movie, crop=framing.crop, size=framing.size)
    if movie is not None:
        raise InputError("Give `movie` to `read_recording`, or give the recording as a path.")
    return source


def _inputs(recording: Recording) -> list[str]:
    return [entry["path"] for entry in recording.provenance.get("inputs", [])]
