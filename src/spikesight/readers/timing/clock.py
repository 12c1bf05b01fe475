"""Put frame times on the clock of the spikes, and check from the responses that they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.recording import Recording
from ...util.errors import InputError
from ..formats.tables import read_table
from ..inspection import MAX_LAG_SECONDS, strongest_lag
from ..sources import naming
from .binning import Presentations

SYNC = {"frame_clock": ("stimulus_clock",), "spike_clock": ("ephys_clock",)}
CLEAR = 6.0  # standard errors
MOST_UNITS = 200
LEAST_DRIFT = 0.02  # seconds; latency itself changes by less with the state of the animal
MOST_LEAD = 0.05  # seconds by which a response may seem to precede its frame
REMEDY = "Give --clock-offset or --sync-pulses, or --skip-clock-check if the timing is right."


def on_spike_clock(shown: Presentations, offset: float | None, pulses: Any) -> Presentations:
    """Follow pairs of sync pulses, with their mean drift beyond the last, and add `offset`."""
    times = np.array([shown.start, shown.stop])
    if pulses is not None:
        with naming(pulses):
            table = read_table(pulses, SYNC, required=SYNC, numbers=SYNC).sort_values("frame_clock")
            own, other = table[list(SYNC)].to_numpy().T
            if len(own) < 2 or not (np.abs(np.diff(other - own)) < 0.1 * np.diff(own)).all():
                raise InputError(
                    "The pulses do not keep step on the two clocks. Give two or more rows, each "
                    "with the times of one pulse in seconds."
                )
        drift = (other[-1] - other[0]) / (own[-1] - own[0])
        times = drift * times + np.interp(times, own, other - drift * own)
    start, stop = times + (offset or 0)
    return replace(shown, start=start, stop=stop)


def check_order(trains: Sequence[np.ndarray]) -> None:
    """Times that rise, fall back and rise again, in most units, mean that a clock restarted."""
    restarted, n_busy = [], 0
    for train in (train[np.isfinite(train)] for train in trains):
        if len(train) >= 20:
            n_busy += 1
            fall = -np.diff(train)
            if np.mean(fall > 0) < 0.1 and fall.max() > np.ptp(train) / 4:
                restarted.append(train[fall.argmax()])
    if len(restarted) > n_busy / 2:
        raise InputError(
            f"Spike times restart after about {np.median(restarted):,.6g} s. Put all parts on one "
            "clock, or give --skip-clock-check if they are only out of order."
        )


def check_repeats(recording: Recording) -> None:
    """Stop if early and late repeats, or one and the others, agree best at a lag other than 0."""
    n_repeats, rate = recording.n_repeats, recording.frame_rate
    if n_repeats < 2 or recording.n_frames < 20 or recording.still_images:
        return
    units = np.argsort(recording.counts.sum(axis=(0, 1)))[-MOST_UNITS:]
    responses = np.array([_response(recording, repeat, units) for repeat in range(n_repeats)])
    total = responses.sum(axis=0)
    for n in sorted({1, max(1, n_repeats // 4), n_repeats // 2}):
        early, late = responses[:n].sum(axis=0), responses[-n:].sum(axis=0)
        _check_lag(early, late, rate, "Late repeats lag early ones")
    for repeat, response in enumerate(responses if n_repeats > 2 else []):
        _check_lag(total - response, response, rate, f"Repeat {repeat} lags the others")

    first, third, between = responses[::4], responses[2::4], responses[1::2]
    if n_repeats >= 4 and _is_clear(first.mean(0) * (third.mean(0) / 2 - between.mean(0))):
        raise InputError(
            "Only every other repeat agrees, so each may be half of one. If the onsets are both "
            "edges of a pulse, keep one. If two stimuli alternate, give --skip-clock-check."
        )


def _response(recording: Recording, repeat: int, units: np.ndarray) -> np.ndarray:
    """(frames, units), less what each frame shares with the last, and 0 where missing."""
    valid = recording.valid(repeat, units)
    counts = np.sqrt(recording.counts[repeat][:, units], dtype=np.float32) * valid
    counts = (counts - counts.sum(axis=0) / valid.sum(axis=0).clip(1).astype(np.float32)) * valid
    earlier = np.roll(counts, 1, axis=0)
    persistence = (counts * earlier).sum(axis=0) / (counts**2).sum(axis=0).clip(1e-9)
    return (counts - persistence * earlier) * valid


def _is_clear(terms: np.ndarray) -> bool:
    """Whether (frames, units) sum to more than 0. Units share noise, so a frame is one sample."""
    by_frame = terms.sum(axis=1)
    return bool(by_frame.mean() > CLEAR * by_frame.std() / np.sqrt(len(by_frame)) + 1e-6)


def _check_lag(one: np.ndarray, other: np.ndarray, rate: float | None, finding: str) -> None:
    spectrum = (np.fft.rfft(one, axis=0).conj() * np.fft.rfft(other, axis=0)).sum(axis=1)
    half = len(one) // 2
    lag = (int(np.fft.irfft(spectrum, len(one)).argmax()) + half) % len(one) - half
    if abs(lag) > LEAST_DRIFT * (rate or 0) and _is_clear(one * (np.roll(other, -lag, 0) - other)):
        seconds = f" ({lag / rate:.3g} s)" if rate else ""
        raise InputError(
            f"{finding} by {lag} frames{seconds}, so the clocks of spikes and frames drift or "
            f"jump, or an onset is wrong. {REMEDY}"
        )


def check_offset(recording: Recording) -> None:
    """An offset moves all repeats alike, so only the movie can show it."""
    lag, rate = strongest_lag(recording), recording.frame_rate
    if lag is None or not rate:
        return
    delay = lag / rate + (recording.latency or 0)
    if not -MOST_LEAD - 1 / rate <= delay <= MAX_LAG_SECONDS:
        raise InputError(
            f"Responses peak {delay:.3g} s after their frames, latency included, so the clocks of "
            f"spikes and frames differ by about that much. {REMEDY}"
        )
