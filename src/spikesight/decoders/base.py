"""What every decoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.training_set import TrainingSet

Progress = Callable[[int, int, float], None]  # steps done, steps in all, and the loss


class Run(NamedTuple):
    """resume: a file in which long training may save itself, and continue from if it exists."""

    seed: int = 0
    resume: Path | None = None
    progress: Progress | None = None


@dataclass(frozen=True, eq=False)
class Decoder(ABC):
    """A fitted map from responses to frames. A subclass is a frozen dataclass of arrays."""

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, settings: Any, run: Run) -> Self:
        """Learn from one fold. `settings` is the dataclass that the decoder was registered with."""

    @abstractmethod
    def predict(self, responses: np.ndarray) -> np.ndarray:
        """Frames, float32 (rows, height, width), from responses (rows, lags, units).

        Each row is decoded on its own. Black is 0 and white is 1; values are not clipped.
        """

    def loss_curve(self) -> np.ndarray:
        """Mean squared error after each epoch, or for each setting that validation tried."""
        return self.state().get("losses", np.zeros(0))

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays from which `from_state` rebuilds the decoder."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        return cls(**state)
