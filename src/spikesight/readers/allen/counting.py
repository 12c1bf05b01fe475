"""From one session's tables to a Recording, whether h5py or AllenSDK read them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.joining import join
from ...data.recording import Recording
from ...data.validity import Validity
from ...util.errors import InputError
from ..pooling import pool
from ..timing.binning import EXAMPLE_SECONDS, EXAMPLE_UNITS, Presentations, bin_spikes
from .cache import TUNING
from .nwb import MOVIES, N_SCENES, POSITIONS, SCENES
from .options import AllenOptions

UNIT_COLUMNS = ("area", "session", "probe", *POSITIONS, *TUNING)
# A scene is counted in bins as long as a movie's frame, of which seven fit in its 250 ms.
SCENE_BINS, BIN_RATE = 7, 29.97


@dataclass(frozen=True, eq=False)
class Session:
    """The chosen units of one session, and what happened during the chosen stimuli.

    trains: the spike times of each row of `units`.
    presentations: for each stimulus, `start_time`, `stop_time` and `frame`, invalid ones included.
    invalid_times: `start_time`, `stop_time` and `tags`.
    running: the start and end of each sample, and the speed in cm/s.
    pupil: the time of each sample, and the semi-axes of the fitted ellipse in pixels.
    """

    name: str
    units: pd.DataFrame
    trains: Iterable[np.ndarray]
    presentations: Mapping[str, pd.DataFrame]
    invalid_times: pd.DataFrame
    running: Sequence[np.ndarray] | None
    pupil: Sequence[np.ndarray] | None


def choose_stimuli(name: object, shown: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    """Those `wanted`, or else the paper's movie or the only movie among those `shown`."""
    movies = [stimulus for stimulus in shown if stimulus in MOVIES]
    wanted = wanted or (movies if len(movies) == 1 else list(MOVIES)[:1])
    if absent := [stimulus for stimulus in wanted if stimulus not in shown]:
        raise InputError(
            f"{name} has no {absent[0]}. Its stimuli: {', '.join(shown) or 'none'}. Choose another "
            "stimulus, or other sessions with the Allen options `sessions` or `session_type`."
        )
    return wanted


def count_session(session: Session, options: AllenOptions, latency: float) -> dict[str, Recording]:
    """A recording for each stimulus."""
    units = session.units.assign(session=session.name)
    units = units[[column for column in UNIT_COLUMNS if column in units]]
    # Trains are read once. For one stimulus they need not all be in memory.
    trains = list(session.trains) if len(session.presentations) > 1 else session.trains
    session = replace(session, units=units, trains=trains)
    return {name: _count(session, name, options, latency) for name in session.presentations}


def _count(session: Session, stimulus: str, options: AllenOptions, latency: float) -> Recording:
    """Count the spikes of every repeat, and mark those that were not really recorded."""
    shown = _number_repeats(session, stimulus)
    bins = SCENE_BINS if stimulus == SCENES else 1
    windows = shown.in_bins(bins, BIN_RATE) if stimulus == SCENES else shown
    recording = bin_spikes(session.trains, session.units, windows, latency)

    group, probes = pd.factorize(session.units["probe"])
    mask = np.zeros((*shown.shown.shape, len(probes)), bool)
    invalid = {}
    for index, probe in enumerate(probes):
        valid = _valid(shown, session.invalid_times, probe, options, latency)
        mask[shown.repeat, shown.frame, index] = valid
        invalid[probe] = int((~valid).sum())
    provenance = {
        "presentations": len(shown.frame),
        "presentations_without_frame": len(session.presentations[stimulus]) - len(shown.frame),
        "invalid_presentations": invalid,
        "frames_without_valid_repeat": int((mask.sum(axis=0).min(axis=1) == 0).sum()),
    }
    mask = mask.repeat(bins, axis=1)  # as in AllenSDK, a scene is lost as a whole
    spoilt = ~mask.all(axis=2)
    recording.counts[spoilt] *= mask[spoilt][:, group]

    return replace(
        recording,
        validity=Validity(mask, group) if spoilt.any() else None,
        behaviour=_behaviour(session, windows),
        still_images=stimulus == SCENES,
        bins=bins,
        # Scenes are shuffled, so no stretch of time is the start of a repeat.
        example_spikes=None if stimulus == SCENES else recording.example_spikes,
        provenance=provenance,
    )


def join_sessions(
    counted: Mapping[str, Mapping[str, Recording]],
    sessions: Mapping[str, Mapping[str, Any]],
    options: AllenOptions,
    settings: Mapping[str, Any],
) -> dict[str, Recording]:
    """Pool what `count_session` gave for each session, into a recording for each stimulus.

    `sessions` and `settings` are what provenance says of them.
    """
    notes: dict[str, Any] = {name: dict(note, units_kept=0) for name, note in sessions.items()}
    kept: dict[str, dict[str, Recording]] = {}
    for name, recordings in counted.items():
        # Only the first stimulus is judged, so that adding others leaves the population as it is.
        first = next(iter(recordings.values()))
        silent = ~first.counts.any(axis=(0, 1)) & options.drop_silent_units
        notes[name]["units_dropped"] = notes[name]["units_dropped"] | {"silent": int(silent.sum())}
        notes[name]["units_kept"] = int((~silent).sum())
        if not silent.all():
            for stimulus, recording in recordings.items():
                part = recording.select(~silent) if silent.any() else recording
                kept.setdefault(stimulus, {})[name] = part
    if not kept:
        dropped = pd.DataFrame([note["units_dropped"] for note in notes.values()]).sum()
        reasons = ", ".join(f"{reason} {n:.0f}" for reason, n in dropped.items() if n)
        raise InputError(
            f"No unit is left in session {', '.join(notes)} (dropped: {reasons or 'none'}). "
            "Choose other areas or sessions, or looser thresholds."
        )

    joined = {}
    for stimulus, parts in kept.items():
        pooled = pool(parts) if len(parts) > 1 else next(iter(parts.values()))
        present = set(pooled.units["area"])
        empty = [area for area in settings.get("areas") or () if area not in present]
        own = {name: notes[name] | counted[name][stimulus].provenance for name in counted}
        provenance = {
            "source": "Allen Visual Coding Neuropixels",
            "stimulus": stimulus,
            **settings,
            "areas_without_units": empty,
            "sessions": notes | own,
        }
        joined[stimulus] = replace(pooled, example_spikes=_examples(pooled), provenance=provenance)
    if empty:
        warnings.warn(f"These sessions have no unit in {', '.join(empty)}.", stacklevel=2)
    return joined


def join_stimuli(recordings: Mapping[str, Recording]) -> Recording:
    """A stimulus that is read alone needs no name."""
    return join(recordings) if len(recordings) > 1 else next(iter(recordings.values()))


def _number_repeats(session: Session, stimulus: str) -> Presentations:
    """The table has no repeat column.

    A movie's repeat begins wherever the frame number falls back. Scenes are shuffled among
    blanks, whose frame is -1, so each scene's repeats are counted by themselves.
    """
    table = session.presentations[stimulus][["start_time", "stop_time", "frame"]].astype(float)
    usable = np.isfinite(table).all(axis=1) & (table["frame"] >= 0)
    shortest = SCENE_BINS / BIN_RATE if stimulus == SCENES else 0
    usable &= table["stop_time"] > table["start_time"] + shortest
    table = table[usable].sort_values("start_time")
    frame = table["frame"].to_numpy().astype(np.int64)
    if stimulus == SCENES:
        repeat, n_frames = table.groupby(frame).cumcount().to_numpy(), N_SCENES
    else:
        repeat, n_frames = np.cumsum(np.diff(frame, prepend=-1) <= 0), frame.max(initial=0) + 1
    if (
        not len(frame)
        or frame.max() >= n_frames
        or (repeat.max() + 1.0) * n_frames > 4 * len(frame)
    ):
        raise InputError(
            f"The frame numbers of session {session.name} do not run through {stimulus}. "
            "The file is damaged: download it again, or leave the session out."
        )
    start, stop = table["start_time"].to_numpy(), table["stop_time"].to_numpy()
    return Presentations(repeat, frame, start, stop, int(n_frames))


def _valid(
    presentations: Presentations,
    invalid_times: pd.DataFrame,
    probe: str,
    options: AllenOptions,
    latency: float,
) -> np.ndarray:
    """Which presentations stay clear of invalid intervals. Touching one is enough to spoil it."""
    valid = np.ones(len(presentations.frame), bool)
    for interval in invalid_times.itertuples():
        tags = set(interval.tags)
        other_probe = "EcephysProbe" in tags and not tags & {probe, "all_probes"}
        if "stimulus" not in tags and (other_probe or options.invalid_times == "allensdk"):
            continue
        # The screen matters while a frame is shown, and a probe while its spikes are counted.
        shift = 0.0 if "stimulus" in tags else latency
        valid &= (presentations.start + shift > interval.stop_time) | (
            presentations.stop + shift < interval.start_time
        )
    return valid


def _behaviour(session: Session, presentations: Presentations) -> dict[str, np.ndarray]:
    def usable(series: Sequence[np.ndarray]) -> bool:
        return len({len(values) for values in series}) == 1 and len(series[0]) > 0

    traces = {}
    if session.running is not None and usable(session.running):
        start, end, speed = session.running
        traces["running_speed"] = _frame_means((start + end) / 2, speed, presentations)
    if session.pupil is not None and usable(session.pupil):
        time, width, height = session.pupil
        traces["pupil_size"] = _frame_means(time, np.pi * width * height, presentations)
    return traces


def _frame_means(time: np.ndarray, values: np.ndarray, shown: Presentations) -> np.ndarray:
    """(repeats, frames). Interpolated, because the eye camera is no faster than the movie."""
    timed = np.isfinite(time)
    moments = shown.start[:, None] + np.outer(shown.stop - shown.start, (np.arange(4) + 0.5) / 4)
    means = np.full(shown.shown.shape, np.nan, np.float32)
    means[shown.repeat, shown.frame] = np.interp(
        moments, time[timed], values[timed], left=np.nan, right=np.nan
    ).mean(axis=1)
    return means


def _examples(recording: Recording) -> pd.DataFrame | None:
    """A few trains for each area, none of them from a probe that was out at the time."""
    spikes = recording.example_spikes
    if spikes is None or recording.frame_rate is None:
        return None
    n_frames = int(np.ceil(EXAMPLE_SECONDS * recording.frame_rate))
    rows = np.flatnonzero(recording.units.index.isin(spikes["unit_id"]))
    rows = rows[recording.valid(0, rows)[:n_frames].all(axis=0)]
    examples = recording.units.iloc[rows].groupby("area").head(EXAMPLE_UNITS)
    return spikes[spikes["unit_id"].isin(examples.index)].reset_index(drop=True)
