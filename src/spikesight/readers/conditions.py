"""Read several conditions of the same cells, and blank their artefacts alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.recording import Recording
from ..util.errors import InputError
from .assembly import Movies, timed_stimuli
from .formats.detect import open_source
from .options import DataOptions
from .pooling import pool
from .read import checked_options, each_source, read_checked, read_movies
from .sources import naming
from .spikes import Spikes
from .timing.binning import Presentations
from .timing.pulses import carried_over, read_pulses

Conditions = dict[str, dict[str, Recording]]  # by condition, then by preparation


def read_conditions(
    conditions: Mapping[str, Mapping[str, Any] | None], **shared: Any
) -> Conditions:
    """Recordings by condition and preparation, as `compare` takes them.

    conditions: each one's own keywords of `read_recording`, with `recording` for its source.
        A list of sources is one for each preparation, in the same order in every condition.
    shared: keywords for all of them.

    Every condition is blanked at the moments of the stimulus at which any of them has `pulses`.
    """
    options, blank = {}, shared.pop("blank", None)
    for name, own in conditions.items():
        keywords = {**shared, **(own or {}), "conditions": None}
        if "blank" in keywords or keywords.get("recording") is None:
            raise InputError(f"Give `{name}` a `recording`, and leave `blank` to all conditions.")
        keywords["blank"] = None if keywords.get("pulses") is None else blank
        options[name] = checked_options(keywords.pop("recording"), keywords, f"Condition `{name}`")
    blanks = {own.blank for own in options.values()} - {None}
    if blank is not None and not blanks:
        raise InputError("No condition has `pulses`, so `blank` would have no effect.")
    if len({len(own.recording) for own in options.values()}) > 1:
        found = ", ".join(f"`{name}` has {len(own.recording)}" for name, own in options.items())
        raise InputError(f"Of recordings, {found}. Give each one for every preparation.")

    common = read_movies(next(iter(options.values())))
    has_own = any("movie" in (own or {}) for own in conditions.values())
    movies = {name: read_movies(own) if has_own else common for name, own in options.items()}
    read: Conditions = {name: {} for name in options}
    for sources in zip(*map(each_source, options.values()), strict=True):
        each = dict(
            zip(options, (replace(own, recording=[x]) for _, x, own in sources), strict=True)
        )
        pulses = _pulses_for_all(each, movies) if blanks else {}
        for name, own in each.items():
            if blanks:
                own = replace(own, pulses=pulses[name], blank=next(iter(blanks)))
            read[name][sources[0][0]] = read_checked(own, movies[name])
    return read


def read_options(options: DataOptions) -> tuple[Recording, Conditions]:
    """The recording, and its `conditions` if it has any. It is then the first of those."""
    keywords = dict(vars(options))
    if not (wanted := keywords.pop("conditions")):
        checked = checked_options(keywords.pop("recording"), keywords)
        return read_checked(checked, read_movies(checked)), {}
    conditions = read_conditions(wanted, **keywords)
    first = next(iter(conditions.values()))
    recording = pool(first) if len(first) > 1 else next(iter(first.values()))
    inputs = [entry for part in first.values() for entry in part.provenance["inputs"]]
    return replace(recording, provenance=recording.provenance | {"inputs": inputs}), conditions


def _pulses_for_all(
    each: Mapping[str, DataOptions], movies: Mapping[str, Movies]
) -> dict[str, Any]:
    """For one preparation, each condition's own pulses, and the others' carried over to it."""
    shown: dict[str, dict[str, Presentations]] = {}
    pulses = {}
    for name, options in each.items():
        source = options.recording[0]
        with naming(source):
            if not isinstance(spikes := open_source(source, options), Spikes):
                raise InputError("The spikes are already counted, so none can be blanked.")
            timed = timed_stimuli(source, spikes, options, movies[name])
            shown[name] = {stimulus: times for stimulus, _, times, _ in timed}
        if options.pulses is not None:
            pulses[name] = read_pulses(options.pulses, spikes.sampling_rate)

    def carried(source: str, target: str) -> np.ndarray:
        pairs = [(shown[source][n], own) for n, own in shown[target].items() if n in shown[source]]
        times = np.concatenate([[], *(carried_over(pulses[source], *pair) for pair in pairs)])
        if not len(times):
            raise InputError(
                f"No pulse of `{source}` falls during its frames. Give their times in seconds, on "
                "the clock of the spikes."
            )
        return times

    return {
        name: np.concatenate([own if n == name else carried(n, name) for n, own in pulses.items()])
        for name in each
    }
