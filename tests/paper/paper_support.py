"""A small planted problem for the network's tests."""

import numpy as np

from spikesight.data.training_set import TrainingSet, Validation


def gratings(rows=40, frame=(16, 16), lags=1, units=12, seed=0):
    """Gratings of random phase, and simulated cells that are tuned to the phase."""
    rng = np.random.default_rng(seed)
    phase = rng.uniform(0, 2 * np.pi, (rows, 1, 1))
    wave = np.cos(np.linspace(0, 2 * np.pi, frame[1]) + phase)
    frames = np.broadcast_to(128 + 100 * wave, (rows, *frame)).astype(np.uint8)
    preferred = np.linspace(0, 2 * np.pi, lags * units, endpoint=False).reshape(lags, units)
    responses = (rng.poisson(20 * (1 + np.cos(phase - preferred))) / 10).astype(np.float32)
    thumbnails = frames.astype(np.float32) / 255
    return TrainingSet(responses, frames, thumbnails, None, Validation([], responses, responses))
