"""Read spikes that are already counted in frames, and behaviour on the same grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data.recording import Recording
from ...data.validity import Validity
from ...util.errors import InputError
from ...util.files import MAX_ARCHIVE_BYTES
from ..sources import check_limit, existing, is_path
from ..units import describe_units
from .arrays import in_order, read_variables
from .columns import named

COUNTS = {"counts": ("spike_counts", "binned_spikes")}
AXES = ("repeats", "frames", "units")
FLAGS = ("simulated", "still_images")
NAMES = {**COUNTS, "frame_rate": ("fps",), **dict.fromkeys(("valid", "movie", *FLAGS), ())}


def from_counts(variables: Mapping[str, Any], axes: str | None) -> tuple[Recording, Any]:
    """From `counts` and the variables beside it. Also returns the movie among those, unread."""
    rest = dict(variables)
    known = {name: rest.pop(spelling) for name, spelling in named(variables, NAMES).items()}
    counts = np.asarray(known["counts"])
    if counts.ndim not in (2, 3) or counts.size == 0 or counts.dtype.kind not in "buif":
        raise InputError(
            f"The array is {counts.dtype} with shape {counts.shape}. Give counts with shape "
            "(repeats, frames, units), or spike times together with their units."
        )
    check_limit(counts.nbytes, MAX_ARCHIVE_BYTES, "bytes of counts", "Save them as uint8.")
    stored_shape, order = counts.shape, axes or ",".join(AXES[-counts.ndim :])
    counts = in_order(counts, order, AXES, "--count-axes")
    validity = None
    if "valid" in known:
        valid = np.asarray(known["valid"])
        is_full = valid.shape == stored_shape
        mask = in_order(valid, order, AXES, "") if is_full else np.atleast_2d(valid)[..., None]
        fits = is_full or mask.shape == (*counts.shape[:2], 1)
        if not (fits and (valid.dtype == bool or np.isin(valid, (0, 1)).all())):
            raise InputError(
                f"`valid` is {valid.dtype} with shape {valid.shape}. Give true or false for each "
                f"count, {stored_shape}, or for each repeat and frame, {counts.shape[:2]}."
            )
        mask = np.broadcast_to(mask.astype(bool), counts.shape)
        counts = np.where(mask, counts, counts.dtype.type(0))
        validity = None if mask.all() else Validity.per_unit(mask)
    dtype = np.uint8 if counts.dtype == bool else counts.dtype.newbyteorder("=")
    units = describe_units(counts.shape[2], rest)
    is_numbered = isinstance(units.index, pd.RangeIndex)
    recording = Recording(
        # A copy where the file is mapped, so that the recording outlives the file.
        counts=np.require(counts, dtype, ["C", "W"]),
        units=units,
        validity=validity,
        frame_rate=stored_rate(known),
        simulated=bool(scalar(known, "simulated")),
        still_images=bool(scalar(known, "still_images")),
        provenance={"units_numbered_by_column": True} if is_numbered else {},
    )
    if axes is None:
        check_axes(recording)
    return recording, known.get("movie")


def check_axes(recording: Recording) -> None:
    """Two repeats of one unit are more alike than two units are, unless the axes are swapped."""
    counts = recording.counts[:50, :2000, :50]
    if min(counts.shape) < 2:
        return
    valid = np.array([recording.valid(repeat, slice(50))[:2000] for repeat in range(len(counts))])
    sample = np.ma.array(np.sqrt(counts, dtype=np.float32), mask=~valid)
    between_repeats, between_units = ((np.diff(sample, axis=x) ** 2).mean((0, 2)) for x in (0, 2))
    excess = (0.95 * between_repeats - between_units).compressed()
    if len(excess) >= 10 and excess.mean() > 5 * excess.std() / np.sqrt(len(excess)):
        raise InputError(
            f"Read as {recording.n_repeats} repeats of {len(recording.units)} units, units are "
            "more alike than repeats, so the two may be swapped. Give the stored order with "
            "--count-axes, such as units,frames,repeats or repeats,frames,units."
        )


def scalar(variables: Mapping[str, Any], name: str) -> float | None:
    if name not in variables:
        return None
    value = np.asarray(variables[name])
    if value.size != 1 or value.dtype.kind not in "buif" or not np.isfinite(value).all():
        raise InputError(f"`{name}` is {value.dtype} with shape {value.shape}. Give one number.")
    return float(value.item())


def stored_rate(variables: Mapping[str, Any]) -> float | None:
    rate = scalar(variables, "frame_rate")
    if rate is not None and rate <= 0:
        raise InputError(f"`frame_rate` is {rate}. Give frames per second, above 0.")
    return rate


def read_behaviour(source: Any) -> dict[str, np.ndarray]:
    """From an `.npz` or `.mat` file, or a dict, of arrays (repeats, frames)."""
    traces = read_variables(existing(source)) if is_path(source) else source
    if is_path(source) and existing(source).suffix.lower() == ".mat":  # without structs or objects
        traces = {name: x for name, x in traces.items() if x is not None and "." not in name}
    if not isinstance(traces, Mapping) or not traces:
        raise InputError("Give behaviour as named arrays with shape (repeats, frames).")
    for name, trace in traces.items():
        if np.asarray(trace).dtype.kind not in "buif":
            raise InputError(f"`{name}` is not numeric. Remove it, or give numbers.")
    return {name: np.atleast_2d(np.asarray(trace, float)) for name, trace in traces.items()}
