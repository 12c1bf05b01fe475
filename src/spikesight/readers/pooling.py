"""Join recordings of one stimulus into one population, as the paper joins its 32 animals."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.recording import Recording, Validity, same_rate
from ..util.errors import InputError


def pool(recordings: Mapping[str, Recording]) -> Recording:
    """Put the units of named recordings side by side.

    The names become the `session` column where there is none. If unit ids collide, all become
    `<name>:<id>`. Repeats that a recording lacks are invalid for its units.
    """
    parts = list(recordings.values())
    if any(part.others for part in parts):
        if len({frozenset(part.stimuli) for part in parts}) > 1:
            raise InputError(f"{', '.join(recordings)} differ in their stimuli. Choose `stimulus`.")
        return Recording.of_stimuli(
            {
                stimulus: pool({name: part.stimuli[stimulus] for name, part in recordings.items()})
                for stimulus in parts[0].stimuli
            }
        )
    if len({(part.n_frames, part.bins) for part in parts}) > 1:
        lengths = ", ".join(f"{name} has {part.n_frames}" for name, part in recordings.items())
        raise InputError(f"Frame counts differ: {lengths}. Pool recordings of one stimulus only.")
    rates = {name: part.frame_rate for name, part in recordings.items() if part.frame_rate}
    if rates and not same_rate(min(rates.values()), max(rates.values())):
        found = ", ".join(f"{name} is at {rate:.4g} Hz" for name, rate in rates.items())
        raise InputError(f"Frame rates differ: {found}. Pool recordings of one stimulus only.")
    movies = [part for part in parts if part.movie is not None]
    others = [part.movie for part in movies if part.movie is not movies[0].movie]
    if any(not np.array_equal(movie, movies[0].movie) for movie in others):  # type: ignore[arg-type]
        raise InputError(
            f"{', '.join(recordings)} hold different movies. Pool recordings of one stimulus only."
        )
    collide = pd.concat([part.units[[]] for part in parts]).index.has_duplicates
    parts = [_labelled(name, part, collide) for name, part in recordings.items()]
    n_repeats = max(part.n_repeats for part in parts)

    def padded(array: np.ndarray, fill: float = 0) -> np.ndarray:
        missing = [(0, n_repeats - len(array))] + [(0, 0)] * (array.ndim - 1)
        return np.pad(array, missing, constant_values=fill) if len(array) < n_repeats else array

    validities = [part.recorded for part in parts]
    offsets = np.cumsum([0] + [validity.mask.shape[2] for validity in validities])
    mask = np.concatenate([padded(validity.mask) for validity in validities], axis=2)
    group = np.concatenate([v.group + at for v, at in zip(validities, offsets, strict=False)])
    intervals = [part.interval_counts for part in parts if part.interval_counts is not None]
    spikes = [part.example_spikes for part in parts if part.example_spikes is not None]
    return Recording(
        counts=np.concatenate([padded(part.counts) for part in parts], axis=2),
        units=pd.concat([part.units for part in parts]),
        movie=movies[0].movie if movies else None,
        framing=movies[0].framing if movies else None,
        validity=None if mask.all() else Validity(mask, group),
        frame_rate=float(np.median(list(rates.values()))) if rates else None,
        still_images=any(part.still_images for part in parts),
        simulated=any(part.simulated for part in parts),
        behaviour={
            f"{name}:{trace}": padded(values.astype(np.float32), np.nan)
            for name, part in zip(recordings, parts, strict=True)
            for trace, values in part.behaviour.items()
        },
        interval_counts=np.concatenate(intervals) if len(intervals) == len(parts) else None,
        example_spikes=pd.concat(spikes, ignore_index=True) if spikes else None,
        bins=parts[0].bins,
        name=parts[0].name,
        provenance={"recordings": {name: part.provenance for name, part in recordings.items()}},
    )


def _labelled(name: str, recording: Recording, rename: bool) -> Recording:
    units, spikes = recording.units, recording.example_spikes
    if "session" not in units:
        units = units.assign(session=name)
    if rename:
        units = units.rename(index=lambda unit: f"{name}:{unit}")
        if spikes is not None:
            spikes = spikes.assign(unit_id=[f"{name}:{unit}" for unit in spikes["unit_id"]])
    return replace(recording, units=units, example_spikes=spikes)
