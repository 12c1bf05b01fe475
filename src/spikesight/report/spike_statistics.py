"""What the recording says of each area, before any decoding."""

import numpy as np
import pandas as pd

from ..data.anatomy import REGIONS, in_order
from ..data.recording import Recording

AXES = ("anterior_posterior", "dorsal_ventral", "left_right")
BLOCK_COUNTS = 2**20  # of one repeat, held as floats at a time
RASTER_CELLS = 10  # for each area


def unit_statistics(recording: Recording) -> pd.DataFrame:
    """Each unit's `area`, mean `count` per valid frame, and `fano` factor.

    The Fano factor is the variance across valid repeats over the mean, each summed over the
    frames that have two repeats or more. It is NaN for a unit that is silent in those.
    """
    n_units, step = len(recording.units), max(1, BLOCK_COUNTS // recording.counts.shape[1])
    blocks = [_moments(recording, slice(at, at + step)) for at in range(0, n_units, step)]
    count, fano = np.concatenate(blocks, axis=1)
    area = recording.units["area"].astype(str)
    return pd.DataFrame({"area": area, "count": count, "fano": fano}, recording.units.index)


def _moments(recording: Recording, units: slice) -> tuple[np.ndarray, np.ndarray]:
    total, squares, seen = np.zeros((3, *recording.counts[0, :, units].shape), np.float32)
    for repeat in range(recording.n_repeats):
        valid = recording.valid(repeat, units)
        counts = np.multiply(recording.counts[repeat, :, units], valid, dtype=np.float32)
        total += counts
        squares += counts * counts
        seen += valid
    mean = np.where(seen > 1, total / seen.clip(min=1).astype(float), 0)
    variance = np.where(seen > 1, squares - total * mean, 0) / (seen - 1).clip(min=1)
    with np.errstate(invalid="ignore"):
        count = total.sum(axis=0, dtype=float) / seen.sum(axis=0, dtype=float)
        return count, variance.sum(axis=0) / mean.sum(axis=0)


def area_statistics(recording: Recording) -> pd.DataFrame:
    """A row for each area. Means, SDs and quartiles are over its cells."""
    units = unit_statistics(recording)
    region_of = {area: region for region, areas in REGIONS.items() for area in areas}
    sessions = recording.units.get("session", pd.Series(0, units.index))
    lines = []
    for area in in_order(set(units["area"])):
        own = units[units["area"] == area]
        quartiles = own["fano"].dropna().quantile([0.25, 0.5, 0.75])
        lines.append(
            {
                "area": area,
                "region": region_of.get(area, ""),
                "cells": len(own),
                "silent_cells": int((own["count"] == 0).sum()),
                "sessions": sessions[own.index].nunique(),
                "mean_count": own["count"].mean(),
                "sd_count": own["count"].std(),
                "mean_rate_hz": own["count"].mean() * (recording.frame_rate or np.nan),
                **dict(zip(("fano_q1", "fano_median", "fano_q3"), quartiles, strict=True)),
            }
        )
    return pd.DataFrame(lines)


def area_intervals(recording: Recording, areas: pd.Series) -> np.ndarray | None:
    """Inter-spike intervals (areas, bins), or None if the recording has none."""
    counts, area_of = recording.interval_counts, recording.units["area"].astype(str).to_numpy()
    if counts is None or not counts.any():
        return None
    return np.array([counts[area_of == area].sum(axis=0) for area in areas])


def positions(recording: Recording) -> pd.DataFrame | None:
    """`area` and the atlas coordinates in mm, of the cells that have them."""
    columns = recording.units.reindex(columns=[f"{axis}_ccf_coordinate" for axis in AXES])
    mm = columns.apply(pd.to_numeric, errors="coerce").set_axis(AXES, axis=1) / 1000
    known = ((mm >= 0) & (mm < np.inf)).all(axis=1)  # Allen marks unregistered cells with -1000
    return mm.assign(area=recording.units["area"].astype(str))[known] if known.any() else None


def raster(recording: Recording, areas: pd.Series) -> pd.DataFrame | None:
    """The example spikes' `time`, `area` and `row`, with the rows in the order of `areas`."""
    spikes = recording.example_spikes
    if spikes is None or spikes.empty:
        return None
    area_of = recording.units["area"].astype(str)
    examples = area_of[area_of.index.isin(spikes["unit_id"])]
    shown = pd.concat([examples[examples == area].head(RASTER_CELLS) for area in areas])
    row = shown.index.get_indexer(spikes["unit_id"])
    return spikes[row >= 0].assign(row=row[row >= 0], area=shown.to_numpy()[row[row >= 0]])
