"""What every decoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.rows import Indexable
from ..data.training_set import TrainingSet
from ..util.files import members

ENCODED_FRAMES = 1024  # at a time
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

    def predict_at(self, responses: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The same, for a decoder that can use the rows' ascending frame numbers."""
        return self.predict(responses)

    @property
    def encoder(self) -> "tuple[Encoder, np.ndarray] | None":
        """Its model of the cells, if it has one, and the columns that this describes."""
        return None

    def loss_curve(self) -> np.ndarray:
        """Mean squared error after each epoch, or for each setting that validation tried."""
        return self.state().get("losses", np.zeros(0))

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays from which `from_state` rebuilds the decoder."""
        return flat_state(self)

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        return cls(**state)


class Encoder(ABC):
    """A fitted map from frames to responses."""

    temporal_filter: np.ndarray

    @property
    def history(self) -> int:
        """How many frames a response depends on, its own included."""
        return self.temporal_filter.shape[-1]

    def predict(self, frames: Indexable) -> np.ndarray:
        """Expected counts (frames, units), from consecutive uint8 frames (frames, height, width).

        The first frame is taken to have been on the screen before.
        """
        rows = np.arange(1 - self.history, len(frames)).clip(0)
        starts = range(0, len(frames), ENCODED_FRAMES)
        pieces = (rows[at : at + ENCODED_FRAMES + self.history - 1] for at in starts)
        return np.concatenate([self._counts(frames[piece]) for piece in pieces])

    @abstractmethod
    def _counts(self, frames: np.ndarray) -> np.ndarray:
        """From the first frame that has a full history."""

    @abstractmethod
    def whitened(self, counts: np.ndarray, expected: bool = False) -> np.ndarray:
        """Observed or `expected` counts, on a scale where the noise is about white."""

    @abstractmethod
    def maps(self, shape: tuple[int, ...]) -> np.ndarray:
        """Each cell's receptive field, (units, *shape) for thumbnails of that shape."""


def flat_state(part: Any) -> dict[str, np.ndarray]:
    """A dataclass's arrays by name. A field that is a dictionary gives `field/key`."""
    state: dict[str, np.ndarray] = {}
    for field in fields(part):
        if isinstance(value := getattr(part, field.name), dict):
            state |= {f"{field.name}/{key}": array for key, array in value.items()}
        else:
            state[field.name] = np.asarray(value)
    return state


def restored(kind: Any, state: dict[str, np.ndarray]) -> Any:
    """From a `flat_state`. A field with a default may be absent, as in earlier formats."""
    needed = [field.name for field in fields(kind) if field.default is MISSING]
    plain = {name: array for name, array in state.items() if "/" not in name}
    return kind(**{name: members(state, name) for name in needed} | plain)
