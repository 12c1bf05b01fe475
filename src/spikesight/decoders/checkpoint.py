"""Fitted decoders, one for each fold, with all that is needed to apply them again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Design
from ..data.population import windowed
from ..data.trials import Trials
from ..util.files import PathLike, members, read_archive, write_archive
from .base import Decoder
from .registry import decoder_class

FORMAT_VERSION = 2
ARRAYS = ("test_counts", "preview", "mean_frame")
UNKNOWN_IN_FORMAT_1 = {"frame_rate": None, "still_images": False, "latency": None}


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """test_counts: the responses (frames, units) of the training condition that were held out.
    preview: a coarse copy of the movie, to tell whether another recording is of the same one.
    mean_frame: of the training frames, as a reference for other movies.
    settings: the decoder's name and what else it was fitted with.
    trials: the training condition's, to compare another with. Format 1 did not keep them.
    """

    design: Design
    decoders: list[Decoder]
    test_counts: np.ndarray
    preview: np.ndarray
    mean_frame: np.ndarray
    settings: dict[str, Any]
    trials: Trials | None

    def reconstruct(self, fold: int, counts: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Decode `frames` from mean counts (frames, units) with one fold's decoder."""
        return self.decoders[fold].predict(windowed(counts, frames, self.design.population.lags))

    def loss_curve(self) -> pd.DataFrame:
        """The loss after each epoch, or of each setting tried, averaged over folds."""
        curves = pd.DataFrame([decoder.loss_curve() for decoder in self.decoders])
        return pd.DataFrame({"step": curves.columns + 1, "loss": curves.mean()})

    def save(self, path: PathLike) -> None:
        header, arrays = self.design.stored()
        arrays |= {name: getattr(self, name) for name in ARRAYS}
        if self.trials:
            arrays |= {f"trials/{name}": array for name, array in vars(self.trials).items()}
        for fold, decoder in enumerate(self.decoders):
            arrays |= {f"decoder/{fold}/{name}": array for name, array in decoder.state().items()}
        write_archive(path, "checkpoint", FORMAT_VERSION, header | {"fit": self.settings}, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Checkpoint":
        header, arrays = read_archive(path, "checkpoint", FORMAT_VERSION)
        header = UNKNOWN_IN_FORMAT_1 | header
        design, kind = Design.from_stored(header, arrays), decoder_class(header["fit"]["decoder"])
        decoders = [
            kind.from_state(members(arrays, f"decoder/{fold}"))
            for fold in range(len(design.split.folds))
        ]
        trials = members(arrays, "trials")
        return cls(
            design,
            decoders,
            settings=header["fit"],
            trials=Trials(**trials) if trials else None,
            **{name: arrays[name] for name in ARRAYS},
        )
