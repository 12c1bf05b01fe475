"""Simulated cells that do not see the movie, for the benchmarks and tests of false findings."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import spikesight
from spikesight.simulation import AreaModel, simulate

QUICK = {"tuning": False, "spike_times": False}
KINDS = (
    *("independent", "model cells", "wander 1 s", "wander 10 s", "smooth", "adapting"),
    *("drifting", "repeating 1 s", "repeating 3 s", "repeating 10 s"),
)


def wander(rng, shape, frames):
    """Noise of unit variance that forgets itself in about this many frames."""
    carry = np.exp(-1 / frames)
    noise = rng.normal(size=(shape[0] + 5 * frames, *shape[1:]))
    return lfilter([(1 - carry**2) ** 0.5], [1, -carry], noise, axis=0)[5 * frames :]


def blind_recording(kind, movie, seed, cells=40, repeats=4):
    """All kinds but the first share noise. From `adapting` on, it recurs in every repeat."""
    rng, frames = np.random.default_rng(seed), len(movie)
    if kind == "model cells":
        areas = {"area": AreaModel(cells, drive=0)}
        return simulate(movie, areas, n_repeats=repeats, seed=seed, noise=2, drift=1, **QUICK)
    shape = (repeats * frames, cells + 1)
    if kind == "independent":
        gain = np.zeros(shape)
    elif kind == "smooth":
        gain = gaussian_filter1d(rng.normal(size=shape), 20, axis=0)
        gain /= gain.std()
    elif kind.startswith("wander"):
        gain = wander(rng, shape, 30 * int(kind.split()[1]))
    else:
        gain = np.tile(_in_every_repeat(kind, rng, frames, cells + 1), (repeats, 1))
    counts = rng.poisson(0.4 * np.exp(0.4 * (gain[:, 1:] + gain[:, :1])))
    units = pd.DataFrame({"area": ["area"] * cells})
    counts = counts.reshape(repeats, frames, cells)
    return spikesight.Recording(counts, units, movie, frame_rate=30, simulated=True)


def _in_every_repeat(kind, rng, frames, cells):
    if kind == "adapting":
        return 3 * np.exp(-np.arange(frames)[:, None] / rng.uniform(150, 900, cells)) - 1.5
    if kind == "drifting":
        return np.linspace(-1.5, 1.5, frames)[:, None] * rng.normal(size=cells)
    return 1.5 * wander(rng, (frames, cells), 30 * int(kind.split()[1]))


def white_noise_recording(seed, frames=3000, cells=30, repeats=2, hold=1):
    """Cells that follow one check of a checkerboard each, two and three frames later."""
    rng = np.random.default_rng(seed)
    checks = rng.integers(0, 2, (frames // hold, 4, 4), np.uint8).repeat(hold, axis=0)
    drive = (2.0 * checks.reshape(len(checks), -1) - 1)[:, rng.integers(16, size=cells)]
    drive = lfilter([0, 0, 1, -0.5], [1], drive * rng.choice([-1, 1], cells), axis=0)
    drift = 0.3 * wander(rng, (repeats * len(checks), cells), 300).reshape(repeats, -1, cells)
    counts = rng.poisson(0.5 * np.exp(drive + drift))
    movie = 255 * checks.repeat(3, axis=1).repeat(3, axis=2)
    units = pd.DataFrame({"area": ["retina"] * cells})
    return spikesight.Recording(counts, units, movie, frame_rate=60, simulated=True)
