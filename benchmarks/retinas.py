"""Simulated retinas, for the benchmarks and tests of regions, stimuli and conditions."""

import numpy as np
import pandas as pd
from blind import wander
from scipy.signal import lfilter

import spikesight


class Retina:
    """ON and OFF cells with a surround and a biphasic filter, centred in a `patch` of the frame.

    Each trial has a gain of its own, shared and private, and more that wanders over a second.
    """

    def __init__(self, shape, n_cells=60, seed=0, patch=None):
        self.rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
        top, bottom, left, right = patch or (0, shape[0], 0, shape[1])
        centres = self.rng.uniform([top, left], [bottom - 1, right - 1], (n_cells, 2))
        sizes = self.rng.uniform(0.8, 1.4, n_cells) * max(1, shape[0] / 32)
        distance = (y.ravel()[:, None] - centres[:, 0]) ** 2 + (
            x.ravel()[:, None] - centres[:, 1]
        ) ** 2
        fields = np.exp(-distance / sizes**2 / 2) - 0.1 * np.exp(-distance / sizes**2 / 12)
        signs = self.rng.choice([-1, 1], n_cells)
        self.fields = (fields * signs / sizes**2).astype(np.float32)

    def drive(self, movie):
        light = (movie.reshape(len(movie), -1) / np.float32(255) - 0.5) @ self.fields
        return lfilter([0, 0.6, 1, 0.2, -0.4, -0.2], [1], light, axis=0)

    def record(self, movie, repeats, gain=1.0, order=slice(None)):
        """`gain` scales what the movie evokes. `order` gives each cell another one's response."""
        shape = repeats, len(movie), self.fields.shape[1] + 1
        slow = wander(self.rng, (repeats * len(movie), shape[2]), 30).reshape(shape)
        noise = 0.2 * slow + 0.1 * self.rng.normal(size=(repeats, 1, shape[2]))
        rates = 0.1 + gain * 0.4 * np.logaddexp(0, 1.5 * self.drive(movie)[:, order])
        counts = self.rng.poisson(rates * np.exp(noise[..., 1:] + noise[..., :1]))
        units = pd.DataFrame({"area": ["retina"] * counts.shape[2]}).rename_axis("unit_id")
        return spikesight.Recording(counts, units, movie, frame_rate=30, simulated=True)


def checks(n_frames, side, seed=0):
    return 255 * np.random.default_rng(seed).integers(0, 2, (n_frames, side, side), np.uint8)
