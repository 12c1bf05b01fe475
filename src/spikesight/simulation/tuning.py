"""Measure the model cells' tuning with the Allen Institute's stimuli and indices."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import ndimage

from .cells import FRAME_RATE, POINTS, Cells

CONTRAST = 0.8
ORIENTATIONS = np.deg2rad(np.arange(0, 180, 30))
DIRECTIONS = np.deg2rad(np.arange(0, 360, 45))
PATCH_SPACING = 10.0  # degrees, on a 9×9 grid; also each patch's radius


def measure_tuning(cells: Cells, rng: np.random.Generator) -> pd.DataFrame:
    """Allen's `g_osi_sg`, `g_osi_dg`, `g_dsi_dg` and `area_rf` (deg²), a row for each cell.

    Spikes are counted for as long as in Allen's protocol, so the indices carry sampling noise.
    """

    def spikes(stimulus: np.ndarray, seconds: float) -> np.ndarray:
        return rng.poisson(seconds * cells.rates(stimulus).mean(axis=-2))

    static = _preferred_curve(spikes(_static_gratings(), 50 * 0.25))
    drifting = _preferred_curve(spikes(_drifting_gratings(), 15 * 2.0))
    maps = spikes(_patches(), 15 * 0.25).sum(axis=2)
    return pd.DataFrame(
        {
            "g_osi_sg": selectivity(static, 2 * ORIENTATIONS),
            "g_osi_dg": selectivity(drifting, 2 * DIRECTIONS),
            "g_dsi_dg": selectivity(drifting, DIRECTIONS),
            "area_rf": [rf_area(counts) for counts in np.moveaxis(maps, -1, 0)],
        }
    )


def selectivity(curves: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """One minus the circular variance of curves (cells, angles); NaN for a silent cell."""
    with np.errstate(invalid="ignore"):
        return np.abs(curves @ np.exp(1j * angles)) / curves.sum(axis=1)


def rf_area(counts: np.ndarray) -> float:
    """In deg², the region around the smoothed map's peak that stays within one SD of it."""
    smooth = ndimage.gaussian_filter(counts.astype(float), 1)
    if smooth.max() == smooth.min():
        return np.nan
    regions, _ = ndimage.label(smooth > smooth.max() - smooth.std())
    return float(np.sum(regions == regions.flat[smooth.argmax()]) * PATCH_SPACING**2)


def _preferred_curve(counts: np.ndarray) -> np.ndarray:
    """From (conditions, angles, cells), each cell's curve in the condition that holds its peak."""
    return counts[counts.max(axis=1).argmax(axis=0), :, np.arange(counts.shape[2])]


def _gratings(angles: np.ndarray, cycles_per_degree: float, phases: np.ndarray) -> np.ndarray:
    """(angles, frames, points), from the phase of each frame in cycles."""
    along = (POINTS * np.exp(-1j * angles)[:, None, None]).real
    wave = np.cos(2 * np.pi * (cycles_per_degree * along - phases[:, None]))
    return (CONTRAST * wave).astype(np.float32)


@cache
def _static_gratings() -> np.ndarray:
    # Allen's finest, 0.32 cycles a degree, is beyond what the model's grid resolves.
    return np.stack(
        [
            _gratings(ORIENTATIONS, frequency, np.array([phase]))
            for frequency in (0.02, 0.04, 0.08, 0.16)
            for phase in (0, 0.25, 0.5, 0.75)
        ]
    )


@cache
def _drifting_gratings() -> np.ndarray:
    # At Allen's fastest, 15 Hz, a grating sampled at 30 Hz has no direction.
    one_second = np.arange(FRAME_RATE) / FRAME_RATE
    return np.stack([_gratings(DIRECTIONS, 0.04, hertz * one_second) for hertz in (1, 2, 4, 8)])


@cache
def _patches() -> np.ndarray:
    """One cycle of a drifting grating in a disc: (rows, columns, 3 angles, frames, points)."""
    axis = PATCH_SPACING * np.arange(-4, 5)
    discs = np.abs(POINTS - (axis + 1j * axis[:, None])[..., None]) <= PATCH_SPACING
    return discs[:, :, None, None] * _gratings(DIRECTIONS[:3], 0.08, np.arange(8) / 8)
