"""Put together the responses of the same cells to several stimuli."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..util.errors import InputError
from .recording import Recording, same_rate


def join(recordings: Mapping[str, Recording]) -> Recording:
    """One recording of several stimuli, each of which keeps its own repeats.

    recordings: by the name of the stimulus. Units are matched by id. Frames must have one shape,
        and counts one length of time bin.
    """
    if not isinstance(recordings, Mapping) or not recordings:
        raise InputError('Give recordings by the name of their stimulus: {"long": a, "short": b}.')
    for name, recording in recordings.items():
        if not (isinstance(name, str) and name and isinstance(recording, Recording)):
            raise InputError(f"{name!r} should be a name, with a result of `read_recording`.")
        if recording.others:
            raise InputError(f"`{name}` has several stimuli. Join those of its `stimuli` instead.")
    parts = with_same_units(recordings)
    _check_alike(parts)
    joined = Recording.of_stimuli(parts)
    inputs = [entry for part in parts.values() for entry in part.provenance.get("inputs", [])]
    return replace(
        joined,
        simulated=any(part.simulated for part in parts.values()),
        provenance=joined.provenance | ({"inputs": inputs} if inputs else {}),
    )


def with_same_units(recordings: Mapping[str, Recording]) -> dict[str, Recording]:
    """Each with the first one's order of units. None may lack a unit that another has."""
    ids = {name: recording.units.index.astype(str) for name, recording in recordings.items()}
    first = next(iter(ids))
    for name in ids:
        for has, lacks in ((first, name), (name, first)):
            if len(missing := ids[has].difference(ids[lacks], sort=False)):
                raise InputError(
                    f"`{lacks}` lacks {len(missing)} of the units of `{has}`, such as "
                    f"{missing[0]}. Units are matched by id: sort the spikes together, or keep "
                    "the shared units with `select`."
                )
    return {
        name: part if np.array_equal(ids[name], ids[first]) else part.select(ids[first])
        for name, part in recordings.items()
    }


def _check_alike(parts: Mapping[str, Recording]) -> None:
    shapes = {name: part.movie.shape[1:] for name, part in parts.items() if part.movie is not None}
    if len(set(shapes.values())) > 1:
        found = ", ".join(f"`{name}` is {high}×{wide}" for name, (high, wide) in shapes.items())
        raise InputError(
            f"The stimuli's frames differ in shape: {found}. Give each as it filled the same part "
            "of the screen, and bring them to one size with `size` or `crop`."
        )
    rates = {name: part.frame_rate for name, part in parts.items() if part.frame_rate}
    has_movie = not all(part.still_images for part in parts.values())
    untimed = [n for n, p in parts.items() if p.still_images and p.bins == 1 and n not in rates]
    if has_movie and untimed:
        raise InputError(
            f"`{untimed[0]}` has one count for each picture, over an unknown time. Count it in "
            "`bins` as long as the movie's frames."
        )
    if rates and not same_rate(min(rates.values()), max(rates.values())):
        found = ", ".join(f"`{name}` is at {rate:.4g} Hz" for name, rate in rates.items())
        raise InputError(
            f"The stimuli's rates differ: {found}. Repeat the slower one's frames to the faster "
            "rate, or count pictures in `bins` as long as the movie's frames."
        )
    latencies = {name: part.latency for name, part in parts.items() if part.latency is not None}
    if len(set(latencies.values())) > 1:
        found = ", ".join(f"`{name}` has {latency:g} s" for name, latency in latencies.items())
        raise InputError(f"The stimuli's latencies differ: {found}. Read them with one `latency`.")
