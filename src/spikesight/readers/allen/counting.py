"""From one session's tables to a Recording, whether h5py or AllenSDK read them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.recording import Recording
from ...data.validity import Validity
from ...util.errors import InputError
from ..pooling import pool
from ..timing.binning import EXAMPLE_SECONDS, EXAMPLE_UNITS, Presentations, bin_spikes
from .cache import TUNING
from .nwb import MOVIES, POSITIONS
from .options import AllenOptions

UNIT_COLUMNS = ("area", "session", "probe", *POSITIONS, *TUNING)


@dataclass(frozen=True, eq=False)
class Session:
    """The chosen units of one session, and what happened during one movie.

    trains: the spike times of each row of `units`.
    presentations: `start_time`, `stop_time` and `frame`, invalid ones included.
    invalid_times: `start_time`, `stop_time` and `tags`.
    running: the start and end of each sample, and the speed in cm/s.
    pupil: the time of each sample, and the semi-axes of the fitted ellipse in pixels.
    """

    name: str
    units: pd.DataFrame
    trains: Iterable[np.ndarray]
    presentations: pd.DataFrame
    invalid_times: pd.DataFrame
    running: Sequence[np.ndarray] | None
    pupil: Sequence[np.ndarray] | None


def choose_movie(name: object, shown: Sequence[str], stimulus: str | None) -> str:
    """`stimulus`, or else the paper's movie or the only one among those `shown`."""
    movie = stimulus or (shown[0] if len(shown) == 1 else next(iter(MOVIES)))
    if movie not in shown:
        raise InputError(
            f"{name} has no {movie}. Its movies: {', '.join(shown) or 'none'}. Choose another "
            "stimulus, or other sessions with the Allen options `sessions` or `session_type`."
        )
    return movie


def count_session(session: Session, options: AllenOptions, latency: float) -> Recording:
    """Count the spikes of every repeat, and mark those that were not really recorded."""
    presentations = _number_repeats(session)
    units = session.units.assign(session=session.name)
    units = units[[column for column in UNIT_COLUMNS if column in units]]
    recording = bin_spikes(session.trains, units, presentations, latency)

    group, probes = pd.factorize(units["probe"])
    mask = np.zeros((*presentations.shown.shape, len(probes)), bool)
    invalid = {}
    for index, probe in enumerate(probes):
        valid = _valid(presentations, session.invalid_times, probe, options, latency)
        mask[presentations.repeat, presentations.frame, index] = valid
        invalid[probe] = int((~valid).sum())
    spoilt = ~mask.all(axis=2)
    recording.counts[spoilt] *= mask[spoilt][:, group]

    return replace(
        recording,
        validity=Validity(mask, group) if spoilt.any() else None,
        behaviour=_behaviour(session, presentations),
        provenance={
            "presentations": len(presentations.frame),
            "presentations_without_frame": len(session.presentations) - len(presentations.frame),
            "invalid_presentations": invalid,
            "frames_without_valid_repeat": int((mask.sum(axis=0).min(axis=1) == 0).sum()),
        },
    )


def join_sessions(
    recordings: Mapping[str, Recording],
    sessions: Mapping[str, Mapping[str, Any]],
    options: AllenOptions,
    settings: Mapping[str, Any],
) -> Recording:
    """Pool counted sessions. `sessions` and `settings` are what provenance says of them."""
    notes = {name: dict(note) for name, note in sessions.items()}
    kept = {}
    for name, recording in recordings.items():
        silent = ~recording.counts.any(axis=(0, 1)) & options.drop_silent_units
        notes[name] |= recording.provenance
        notes[name]["units_dropped"] = notes[name]["units_dropped"] | {"silent": int(silent.sum())}
        if not silent.all():
            kept[name] = recording.select(~silent) if silent.any() else recording
    for name, note in notes.items():
        note["units_kept"] = len(kept[name].units) if name in kept else 0
    if not kept:
        dropped = pd.DataFrame([note["units_dropped"] for note in notes.values()]).sum()
        reasons = ", ".join(f"{reason} {n:.0f}" for reason, n in dropped.items() if n)
        raise InputError(
            f"No unit is left in session {', '.join(notes)} (dropped: {reasons or 'none'}). "
            "Choose other areas or sessions, or looser thresholds."
        )

    pooled = pool(kept) if len(kept) > 1 else next(iter(kept.values()))
    empty = [area for area in settings.get("areas") or () if area not in set(pooled.units["area"])]
    if empty:
        warnings.warn(f"These sessions have no unit in {', '.join(empty)}.", stacklevel=2)
    return replace(
        pooled,
        example_spikes=_examples(pooled),
        provenance={
            "source": "Allen Visual Coding Neuropixels",
            **settings,
            "areas_without_units": empty,
            "sessions": notes,
        },
    )


def _number_repeats(session: Session) -> Presentations:
    """The table has no repeat column: a repeat begins wherever the frame number falls back."""
    table = session.presentations[["start_time", "stop_time", "frame"]].astype(float)
    usable = np.isfinite(table).all(axis=1) & (table["frame"] >= 0)
    table = table[usable & (table["stop_time"] > table["start_time"])].sort_values("start_time")
    frame = table["frame"].to_numpy().astype(np.int64)
    repeat = np.cumsum(np.diff(frame, prepend=-1) <= 0)
    if not len(frame) or (repeat[-1] + 1.0) * (frame.max() + 1.0) > 4 * len(frame):
        raise InputError(
            f"The frame numbers of session {session.name} do not run through a movie. "
            "The file is damaged: download it again, or leave the session out."
        )
    start, stop = table["start_time"].to_numpy(), table["stop_time"].to_numpy()
    return Presentations(repeat, frame, start, stop, int(frame.max()) + 1)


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
