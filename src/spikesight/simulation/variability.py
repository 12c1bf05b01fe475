"""What changes from repeat to repeat: the animal's state, and each cell's excitability."""

from dataclasses import dataclass

import numpy as np
from scipy import signal, special

from .cells import FRAME_RATE

SHARED_SECONDS = (0.05, 0.15, 0.5)  # time constants of the fluctuations within an animal
PRIVATE_FRAMES = 6  # how long a cell's own excitability holds


@dataclass(frozen=True, eq=False)
class Animal:
    """Traces with one value for each frame shown, repeats end to end. None follows the movie."""

    running_speed: np.ndarray  # cm/s
    pupil_size: np.ndarray  # relative to the animal's usual size
    fluctuations: np.ndarray  # (3, frames shown), of unit variance

    @classmethod
    def draw(cls, n_shown: int, rng: np.random.Generator) -> "Animal":
        arousal = _wander(n_shown, 8.0, rng)
        running = special.expit(5 * (arousal - rng.uniform(0.2, 1.0)))
        speed = 25 * running * np.exp(0.2 * _wander(n_shown, 1.0, rng))
        pupil = np.exp(0.15 * arousal + 0.1 * _wander(n_shown, 4.0, rng))
        shared = np.stack([_wander(n_shown, seconds, rng) for seconds in SHARED_SECONDS])
        return cls(speed.astype(np.float32), pupil.astype(np.float32), shared)

    def gain(self, noise: float, drift: float, rng: np.random.Generator) -> np.ndarray:
        """Draw what multiplies the rate of one of this animal's cells. Its mean is 1."""
        n_shown = len(self.running_speed)
        private = rng.standard_normal(n_shown // PRIVATE_FRAMES + 2, np.float32)
        log_gain = noise * (
            rng.normal(0.1, 0.1, len(SHARED_SECONDS)).astype(np.float32) @ self.fluctuations
            + rng.normal(0.008, 0.008) * self.running_speed
            + rng.normal(0.2, 0.2) * self.pupil_size
            + 0.3 * private.repeat(PRIVATE_FRAMES)[rng.integers(PRIVATE_FRAMES) :][:n_shown]
        )
        log_gain += rng.normal(0, drift) / n_shown * np.arange(n_shown, dtype=np.float32)
        gain = np.exp(log_gain - log_gain.max())
        return gain / gain.mean()


def _wander(n: int, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """An Ornstein–Uhlenbeck process of unit variance, sampled once a frame."""
    memory = np.exp(-1 / (seconds * FRAME_RATE))
    steps = rng.standard_normal(n)
    steps[1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], steps).astype(np.float32)
