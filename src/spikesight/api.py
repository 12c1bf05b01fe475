"""`spikesight.fit` and `spikesight.decode`."""

from dataclasses import asdict
from os import PathLike as OsPath
from pathlib import Path
from typing import Any

import numpy as np

from .data.framing import Framing
from .data.recording import Recording
from .data.settings import FitSettings
from .decoders.checkpoint import Checkpoint
from .decoders.training import forget_training
from .evaluation.conditions import decode_recording
from .evaluation.fitting import run_fit
from .evaluation.result import Result
from .readers import read_recording
from .readers.formats.frame_list import read_frame_list
from .readers.options import DefaultLatency
from .report.destination import CHECKPOINT, check_destination
from .util.errors import InputError
from .util.files import PathLike
from .util.workers import all_threads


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
        check_destination(out, [*_inputs(recording), *lists], is_fit=True)
    done = run_fit(recording, settings)
    result = Result.of(done.evaluation, done.dataset.stimulus.frames, done.checkpoint)
    if out is not None:
        result.save(out)
    forget_training(done.dataset, settings)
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
    latency: float | None = None,
) -> Result:
    """Reconstruct every frame from another recording of the same cells, matched by unit id.

    If the recording has the training movie, the held-out frames are scored in both conditions.
    If it has another movie, the footage that is new is scored. `checkpoint` is a result of `fit`,
    or the folder or file that it wrote. `latency`, in seconds, defaults to the fit's.
    """
    model = load_checkpoint(checkpoint)
    expected = model.design.latency if latency is None else latency
    recording = _opened(recording, movie, model.design.framing, expected or 0.0)
    if None not in (expected, recording.latency) and recording.latency != expected:
        whose = "the checkpoint was fitted with" if latency is None else "`latency` is"
        raise InputError(
            f"The spikes were counted with a latency of {recording.latency:g} s, and {whose} "
            f"{expected:g} s. Read them with that latency or, if the difference is meant, give "
            f"`decode` a latency of {recording.latency:g}."
        )
    if out is not None:
        check_destination(out, _inputs(recording), is_fit=False)
    result = decode_recording(model, recording)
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


def _opened(
    source: Recording | PathLike, movie: Any, framing: Framing, latency: float = 0.0
) -> Recording:
    if not isinstance(source, Recording):
        return read_recording(
            source, movie=movie, latency=DefaultLatency(latency), **asdict(framing)
        )
    if movie is not None:
        raise InputError("Give `movie` to `read_recording`, or give the recording as a path.")
    return source


def _inputs(recording: Recording) -> list[str]:
    return [entry["path"] for entry in recording.provenance.get("inputs", [])]
