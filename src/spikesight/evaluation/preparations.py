"""Each retina or animal's recordings of several conditions, put on equal terms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.joining import with_same_units
from ..data.population import preparations
from ..data.recording import Recording, same_rate
from ..data.trials import Trials, regrouped
from ..data.validity import Validity
from ..util.errors import InputError

Paired = dict[str, dict[str, Recording]]  # by preparation, then by condition


def paired(conditions: Mapping[str, Mapping[str, Recording]], seed: int) -> Paired:
    """From recordings by condition and name. A recording of several sessions is split by them.

    Preparations are paired by name, or else in order.
    """
    if len(conditions) < 2:
        raise InputError("There is nothing to compare. Give two conditions or more, by name.")
    each = {name: _by_session(recordings) for name, recordings in conditions.items()}
    first = next(iter(each.values()))
    if len({len(own) for own in each.values()}) > 1:
        found = ", ".join(f"`{name}` has {len(own)}" for name, own in each.items())
        raise InputError(f"Of preparations, {found}. Give every condition the same ones.")
    pairs = {}
    for number, preparation in enumerate(first):
        own = {
            name: found[preparation]
            if found.keys() == first.keys()
            else list(found.values())[number]
            for name, found in each.items()
        }
        try:
            pairs[preparation] = _on_equal_trials(_with_same_stimuli(with_same_units(own)), seed)
        except InputError as error:
            raise InputError(f"{preparation}: {error}" if len(first) > 1 else str(error)) from None
    return pairs


def _by_session(recordings: Mapping[str, Recording]) -> dict[str, Recording]:
    parts = {}
    for name, recording in recordings.items():
        if len(sessions := preparations(recording.units)) < 2:
            parts[name] = recording
            continue
        for session in sessions:
            own = recording.select(recording.units["session"].astype(str) == session)
            # Pooling puts the name of its file before each id, which differs between conditions.
            ids = own.units.index.astype(str).str.removeprefix(f"{session}:")
            label = f"{name}:{session}" if len(recordings) > 1 else session
            parts[label] = replace(own, units=own.units.set_axis(ids))
    return parts


def _with_same_stimuli(recordings: Mapping[str, Recording]) -> dict[str, Recording]:
    """Each with the first one's movies, which a recording that has none is taken to share."""
    (first, reference), *others = recordings.items()
    same = {first: reference}
    for name, recording in others:
        parts = recording.stimuli
        if len(parts) == 1 == len(reference.stimuli):
            parts = {reference.name: recording}
        if difference := _difference(reference, parts):
            raise InputError(f"`{name}` and `{first}` differ in {difference}")
        same[name] = Recording.of_stimuli(
            {
                n: replace(parts[n], movie=own.movie, framing=own.framing, units=reference.units)
                for n, own in reference.stimuli.items()
            }
        )
    return same


def _difference(reference: Recording, parts: Mapping[str, Recording]) -> str | None:
    if parts.keys() != reference.stimuli.keys():
        return "their stimuli. Give every condition the same ones."
    for name, a in reference.stimuli.items():
        b: Any = parts[name]
        is_same = b.movie is None or np.array_equal(np.asarray(a.movie), b.movie)
        if not is_same or (a.n_frames, a.bins) != (b.n_frames, b.bins):
            return "their frames. Read both with one movie, or use `decode` for another movie."
        if not same_rate(a.frame_rate, b.frame_rate):
            return f"frame rate: {b.frame_rate:.4g} and {a.frame_rate:.4g} Hz. Show both at one."
        if None not in (a.latency, b.latency) and a.latency != b.latency:
            return f"latency: {b.latency:g} and {a.latency:g} s. Read both with one."
        if a.blank != b.blank:
            return "their blanking. Read them together, with `read_conditions`."
    return None


def _on_equal_trials(recordings: Mapping[str, Recording], seed: int) -> dict[str, Recording]:
    """Each cell and frame keeps as many trials, drawn at random, as its poorest condition has."""
    columns = np.arange(len(next(iter(recordings.values())).units))
    every = regrouped(*(Trials.of(recording, columns) for recording in recordings.values()))
    fewest = np.minimum.reduce([trials.available for trials in every])
    equal = {}
    for (name, recording), trials in zip(recordings.items(), every, strict=True):
        used: list[Validity] = [own for _, own in trials.draw(fewest, [seed]).each_stimulus()]
        parts = zip(recording.stimuli.items(), used, strict=True)
        equal[name] = Recording.of_stimuli({n: replace(p, validity=own) for (n, p), own in parts})
    return equal


def has_repeats(pairs: Paired) -> bool:
    """Whether repeats can be held out in every preparation."""
    references = (next(iter(own.values())) for own in pairs.values())
    return all(
        Trials.of(part, np.arange(len(part.units))).typical > 1
        for recording in references
        for part in recording.stimuli.values()
    )
