"""Read spikes that are already counted in frames, and behaviour on the same grid."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.recording import Recording
from ...data.validity import Validity
from ...util.errors import InputError
from ...util.files import MAX_ARCHIVE_BYTES
from ..sources import existing, is_path, naming
from ..units import describe_units
from .arrays import in_order, read_variables
from .columns import named

COUNTS = {"counts": ("spike_counts", "binned_spikes")}
AXES = ("repeats", "frames", "units")
NAMES = {
    **COUNTS,
    "valid": (),
    "movie": (),
    "frame_rate": ("fps",),
    "simulated": (),
    "still_images": (),
}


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
    if counts.nbytes > MAX_ARCHIVE_BYTES:
        raise InputError(
            f"The counts are past the limit of {MAX_ARCHIVE_BYTES // 2**30} GiB. Use uint8."
        )
    if axes is None:
        counts = counts.reshape(-1, *counts.shape[-2:])
    else:
        if np.shape(known.get("valid", ())) == counts.shape:
            known["valid"] = in_order(np.asarray(known["valid"]), axes, AXES, "--count-axes")
        counts = in_order(counts, axes, AXES, "--count-axes")
    validity = None
    if "valid" in known:
        mask = _mask(np.asarray(known["valid"]), counts.shape)
        counts = np.where(mask, counts, counts.dtype.type(0))
        if not mask.all():
            validity = Validity.per_unit(np.broadcast_to(mask, counts.shape))
    frame_rate = scalar(known, "frame_rate")
    if frame_rate is not None and not frame_rate > 0:
        raise InputError(f"`frame_rate` is {frame_rate}. Give frames per second, above 0.")
    dtype = np.uint8 if counts.dtype == bool else counts.dtype.newbyteorder("=")
    units = describe_units(counts.shape[2], rest)
    recording = Recording(
        # A copy where the file is mapped, so that the recording outlives the file.
        counts=np.require(counts, dtype, ["C", "W"]),
        units=units,
        validity=validity,
        frame_rate=frame_rate,
        simulated=bool(scalar(known, "simulated")),
        still_images=bool(scalar(known, "still_images")),
        provenance={"units_numbered_by_column": True}
        if isinstance(units.index, pd.RangeIndex)
        else {},
    )
    if axes is None:
        check_axes(recording.counts)
    return recording, known.get("movie")


def check_axes(counts: np.ndarray) -> None:
    """Two repeats of one unit are more alike than two units are, unless the axes are swapped."""
    sample = np.sqrt(counts[:50, :2000, :50], dtype=np.float32)
    if min(sample.shape) < 2:
        return
    between_repeats, between_units = (
        np.mean(np.diff(sample, axis=axis) ** 2, axis=(0, 2)) for axis in (0, 2)
    )
    excess = 0.95 * between_repeats - between_units
    if len(excess) >= 10 and excess.mean() > 5 * excess.std() / np.sqrt(len(excess)):
        raise InputError(
            f"Read as {counts.shape[0]} repeats of {counts.shape[2]} units, the units are more "
            "alike than the repeats, so the two may be swapped. Give the stored order with "
            "--count-axes, such as units,frames,repeats or repeats,frames,units."
        )


def scalar(variables: Mapping[str, Any], name: str) -> float | None:
    if name not in variables:
        return None
    value = np.asarray(variables[name])
    if value.size != 1 or value.dtype.kind not in "buif" or not np.isfinite(value).all():
        raise InputError(f"`{name}` is {value.dtype} with shape {value.shape}. Give one number.")
    return float(value.item())


def _mask(valid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(repeats, frames, 1 or units)"""
    if valid.dtype.kind in "buif" and (valid.dtype == bool or np.isin(valid, (0, 1)).all()):
        if valid.shape == shape or (shape[0] == 1 and valid.shape == shape[1:]):
            return valid.reshape(shape).astype(bool)
        if valid.shape == shape[:2] or (shape[0] == 1 and valid.shape == shape[1:2]):
            return valid.reshape(*shape[:2], 1).astype(bool)
    raise InputError(
        f"`valid` is {valid.dtype} with shape {valid.shape}. Give true or false for each count, "
        f"{shape}, or for each repeat and frame, {shape[:2]}."
    )


def read_behaviour(source: Any) -> dict[str, np.ndarray]:
    """From an `.npz` or `.mat` file, or a dict, of arrays (repeats, frames)."""
    with naming(source):
        traces = read_variables(existing(source)) if is_path(source) else source
        if not isinstance(traces, Mapping) or not traces:
            raise InputError("Give behaviour as named arrays with shape (repeats, frames).")
        if is_path(source) and Path(source).suffix.lower() == ".mat":  # without structs or objects
            traces = {name: x for name, x in traces.items() if x is not None and "." not in name}
        for name, trace in traces.items():
            if np.asarray(trace).dtype.kind not in "buif":
                raise InputError(f"`{name}` is not numeric. Remove it, or give numbers.")
        return {name: np.atleast_2d(np.asarray(trace, float)) for name, trace in traces.items()}
