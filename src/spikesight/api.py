"""The Python interface: `fit`, `decode`, `score`, `compare` and `run_study`. See docs/api.md."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .data.anatomy import REGIONS
from .data.dataset import Dataset, prepare
from .data.framing import Framing
from .data.recording import Recording
from .data.splits import Fold
from .decoders.checkpoint import Checkpoint
from .decoders.settings import FitSettings
from .decoders.training import train
from .evaluation.compare import Comparison, compare_preparations
from .evaluation.conditions import decode_recording
from .evaluation.evaluate import evaluate, evaluate_predictions
from .evaluation.preparations import has_repeats, paired
from .evaluation.result import Result
from .readers.allen.sdk import from_sessions
from .readers.formats.frame_list import read_frame_list
from .readers.options import DefaultLatency
from .readers.read import read_recording
from .report.destination import CHECKPOINT, check_destination, save_comparison, save_result
from .studies import runner
from .studies.plan import Study, plan
from .util.errors import InputError
from .util.files import PathLike
from .util.validation import Names, as_tuple, validated
from .util.workers import all_threads

# Attached here because the readers build on `Recording`, which so cannot import them.
Recording.from_allensdk = staticmethod(from_sessions)


@all_threads()
def fit(
    recording: Recording | PathLike,
    *,
    area: str | Sequence[str] | None = None,
    cells: int | None = None,
    window: str | tuple[int, int] | None = None,
    trials: int | None = None,
    split: str = "clips",
    test_frames: ArrayLike | PathLike | None = None,
    test_stimulus: str | None = None,
    test_trials: int | None = None,
    region: Any = None,
    decoder: Any = "auto",
    core: str | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    movie: Any = None,
    crop: int | None = None,
    size: int | None = None,
    **terms: Any,
) -> Result:
    """Train a decoder, and score it on held-out frames beside what needs no spikes.

    recording: from `read_recording`, or a file of counts, which may need `movie`.
    area: one name or several to pool. The default is all units.
    cells: the size of a random draw from them.
    window: "A:B" decodes frame t from the spikes of frames t+A to t+B. By default it is
        chosen from the training data.
    trials: the number of repeats to average. The default is all.
    split: "clips", "frames", "repeats" or "clips+repeats".
    test_frames: frame numbers from 0, or a file of them, to hold out in place of the folds.
    test_stimulus: of several, the stimulus to hold out whole. The others are trained on.
    test_trials: test on each mean of this many trials, and train on all training trials.
    region: score only (top, bottom, left, right), in pixels of the frames as they are scored;
        or a boolean mask (height, width); or "covered", for what the cells cover.
    decoder: a name, or any object with `fit(X, y)` and `predict(X)`, where X is mean counts
        (rows, lags × units) and y is (rows, pixels) from 0 to 1.
    core: the features of the default decoder's encoder, "filters" or "resnet18".
    seed: for every random choice.
    out: a folder to write the results to.
    crop, size: in pixels. Take the central square, and scale the long side.
    terms: the rest of docs/parameters.md, such as `gap`, `folds` and the decoder's own settings.
    """
    terms |= {"area": area, "cells": cells, "window": window, "trials": trials, "split": split}
    terms |= {"test_stimulus": test_stimulus, "test_trials": test_trials, "region": region}
    terms["core"] = core
    settings = fit_settings(terms | {"test_frames": test_frames, "decoder": decoder, "seed": seed})
    recording = _framed(recording, movie, crop, size)
    _check_out(out, recording, test_frames, has_checkpoint=settings.is_storable)
    dataset = _dataset(recording, settings)
    return _saved(evaluate(dataset, train(dataset, settings)), out)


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

    With the training movie, its held-out frames are scored in both conditions, on equal terms.
    With another movie, the footage that is new is scored.

    checkpoint: a result of `fit`, or the folder or file that it wrote.
    recording, movie, out: as for `fit`.
    latency: in seconds. Give it only if it is meant to differ from the fit's.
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
    _check_out(out, recording)
    return _saved(decode_recording(model, recording), out)


def folds(
    recording: Recording | PathLike,
    *,
    movie: Any = None,
    crop: int | None = None,
    size: int | None = None,
    **terms: Any,
) -> list[Fold]:
    """Each fold's `train` and `test` frame numbers, as `fit` with these keywords would use.

    Several stimuli are numbered end to end: any test stimulus first, and pictures last.
    """
    settings = fit_settings(terms)
    return _dataset(_framed(recording, movie, crop, size), settings).design.split.folds


@all_threads()
def score(
    recording: Recording | PathLike,
    frames: ArrayLike,
    images: ArrayLike,
    *,
    out: PathLike | None = None,
    movie: Any = None,
    crop: int | None = None,
    size: int | None = None,
    **terms: Any,
) -> Result:
    """Score predictions made elsewhere, with the references, intervals and p-value of `fit`.

    frames: the frame number of each image, (n,). They must include every test frame of the
        split, which `folds` gives. Any others are not scored.
    images: (n, height, width) or (n, pixels); floats from 0 to 1, or uint8.
    terms: the cells, window and split that the predictions were made with, as for `fit`.
    """
    for term in {"decoder", "test_trials"}.intersection(terms):
        raise InputError(
            f"`score` decodes nothing, so `{term}` would have no effect. Leave it out."
        )
    settings, recording = fit_settings(terms), _framed(recording, movie, crop, size)
    _check_out(out, recording, terms.get("test_frames"))
    dataset = _dataset(recording, settings)
    numbers, pictures = _checked_predictions(dataset, np.asarray(frames), np.asarray(images))
    result = evaluate_predictions(
        dataset,
        lambda _fold, _counts, chunk: pictures[numbers.get_indexer(chunk)],
        {"decoder": "external", "seed": settings.seed},
    )
    return _saved(result, out)


@all_threads()
def compare(
    conditions: Mapping[str, Any],
    *,
    out: PathLike | None = None,
    movie: Any = None,
    crop: int | None = None,
    size: int | None = None,
    **terms: Any,
) -> Comparison:
    """Score conditions of the same cells under the first one's decoder, and under their own.

    conditions: by name, the reference first. Each is a recording or a file of counts or, for
        several retinas or animals, a list or dict of them. Each of those, and each `session` in a
        recording, is fitted by itself and is one replicate.
    out, movie, crop, size, terms: as for `fit`. The split defaults to "clips+repeats", or to
        "clips" where a condition has one repeat.
    """
    settings = fit_settings(terms)
    if not isinstance(conditions, Mapping):
        raise InputError('Give the conditions by name: {"light": a, "electrical": b}.')
    opened: dict[str, dict[str, Recording]] = {}
    for name, given in conditions.items():
        if not isinstance(given, Mapping):
            listed = given if isinstance(given, list | tuple) else [given]
            given = {str(number): source for number, source in enumerate(listed, 1)}
        own = {str(key): _opened(x, movie, Framing(crop, size)) for key, x in given.items()}
        opened[str(name)] = {
            key: x if opened and x.movie is None else x.reframed(Framing(crop, size))
            for key, x in own.items()
        }
        for recording in own.values():
            _check_out(out, recording, terms.get("test_frames"))
    pairs = paired(opened, settings.seed)
    if terms.get("split") is None and not settings.split.test_stimulus and has_repeats(pairs):
        settings = fit_settings(terms | {"split": "clips+repeats"})
    comparison = compare_preparations(pairs, settings, reuse_fits=False)
    if out is not None:
        save_comparison(comparison, Path(out))
    return comparison


def run_study(
    recording: Recording | PathLike,
    fits: Sequence[Mapping[str, Any]],
    *,
    split: str | Sequence[str] = "clips",
    groups: Mapping[str, Sequence[str]] | None = None,
    matrix: bool = False,
    movie: Any = None,
    crop: int | None = None,
    size: int | None = None,
    **terms: Any,
) -> pd.DataFrame:
    """Run many fits in parallel, and return a row for each. docs/studies.md lists the columns.

    fits: a study's entries, as in params.yaml: `[{"area": "each", "cells": [10, 30, 100]}]`.
    split: one or several, each of which every entry is run on.
    groups: names that stand for several areas. The paper's three regions are known already.
    matrix: also test each population's decoder on every other population.
    terms: for every fit, unless its entry sets them.

    Fits that the recording cannot support are left out with a warning, which says why.
    """
    study = validated(Study, {"fits": [fits] if isinstance(fits, Mapping) else fits}, "run_study")
    named = {**REGIONS, **validated(dict[str, Names], groups or {}, "groups")}
    bases = [_with_test_frames(terms) | {"split": kind} for kind in as_tuple(split)]
    recording = _framed(recording, movie, crop, size)
    rows = plan(replace(study, matrix=matrix), bases, named, recording.units, "run_study")
    results = runner.run_study("study", study, rows, recording)
    reasons = " ".join(results.left_out["reason"].unique()[:3])
    if results.table.empty:
        raise InputError(f"None of the fits is possible. {reasons}")
    if reasons:
        warnings.warn(f"{len(results.left_out)} fits are left out. {reasons}", stacklevel=2)
    return results.linked_table()


def fit_settings(terms: Mapping[str, Any]) -> FitSettings:
    return FitSettings.of(_with_test_frames(terms))


def load_checkpoint(source: Result | Checkpoint | PathLike) -> Checkpoint:
    if isinstance(source, Result):
        if source.checkpoint is None:
            raise InputError("This result has no decoder. Give a result of `fit`.")
        return source.checkpoint
    if isinstance(source, Checkpoint):
        return source
    return Checkpoint.load(Path(source, CHECKPOINT) if Path(source).is_dir() else source)


def _with_test_frames(terms: Mapping[str, Any]) -> dict[str, Any]:
    named = terms.get("test_frames")
    if isinstance(named, str | os.PathLike):
        return {**terms, "test_frames": read_frame_list(named)}
    if named is not None and np.size(named) == 0:
        raise InputError("`test_frames` is empty. Name at least one frame, or leave it out.")
    return dict(terms)


def _dataset(recording: Recording, settings: FitSettings) -> Dataset:
    return prepare(recording, settings.population, settings.split, settings.seed)


def _framed(source: Any, movie: Any, crop: int | None, size: int | None) -> Recording:
    return _opened(source, movie, Framing(crop, size)).reframed(Framing(crop, size))


def _opened(source: Any, movie: Any, framing: Framing, latency: float = 0.0) -> Recording:
    if not isinstance(source, Recording):
        delay = DefaultLatency(latency)
        return read_recording(source, movie=movie, latency=delay, **asdict(framing))
    if movie is not None:
        raise InputError("Give `movie` to `read_recording`, or give the recording as a path.")
    return source


def _check_out(
    out: PathLike | None,
    recording: Recording,
    test_frames: Any = None,
    has_checkpoint: bool = False,
) -> None:
    inputs = [entry["path"] for entry in recording.provenance.get("inputs", [])]
    if isinstance(test_frames, str | os.PathLike):
        inputs.append(test_frames)
    if out is not None:
        check_destination(out, inputs, has_checkpoint)


def _saved(result: Result, out: PathLike | None) -> Result:
    if out is not None:
        save_result(result, Path(out))
    return result


def _checked_predictions(
    dataset: Dataset, frames: np.ndarray, images: np.ndarray
) -> tuple[pd.Index, np.ndarray]:
    high, wide = dataset.stimulus.frames.shape[1:]
    if frames.ndim != 1 or frames.dtype.kind not in "iu" or len(set(frames)) < len(frames):
        raise InputError("`frames` should be a list of frame numbers, each given once.")
    if images.shape not in ((len(frames), high, wide), (len(frames), high * wide)):
        raise InputError(
            f"`images` has shape {images.shape}. Give one picture for each of `frames`, at the "
            f"size that is scored: {(len(frames), high, wide)}."
        )
    pictures = images.reshape(-1, high, wide) / np.float32(255 if images.dtype == np.uint8 else 1)
    if not np.isfinite(pictures).all() or not -0.5 < pictures.mean() < 1.5:
        raise InputError("`images` should be finite, with 0 for black and 1 for white, or uint8.")
    if len(missing := np.setdiff1d(dataset.design.split.test_frames, frames)):
        raise InputError(
            f"`frames` lacks {len(missing)} of the split's test frames, such as {missing[0]}. "
            "Predict those that `spikesight.folds` gives, or name your own as `test_frames`."
        )
    return pd.Index(frames), pictures
