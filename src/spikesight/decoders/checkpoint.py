"""Fitted decoders, one for each fold, with all that is needed to apply them again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..data.design import Design, completed
from ..data.schedule import Schedule
from ..data.trials import Trials
from ..util.files import PathLike, members, read_archive, write_archive
from .base import Decoder
from .settings import FitSettings, decoder_kind

FORMAT_VERSION = 3
ARRAYS = ("test_counts", "preview", "mean_frame")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """trials: the training condition's, to compare another with. Format 1 did not keep them.
    test_counts: the mean responses (frames, units) that were tested.
    preview: a coarse copy of the movie, to find its footage in another.
    mean_frame: of the training frames, as a reference for other movies.
    """

    design: Design
    settings: FitSettings
    decoders: list[Decoder]
    trials: Trials | None
    test_counts: np.ndarray
    preview: np.ndarray
    mean_frame: np.ndarray

    def reconstruct(
        self, fold: int, counts: np.ndarray, frames: np.ndarray, schedule: Schedule | None = None
    ) -> np.ndarray:
        """Decode `frames` from mean counts (bins, units) with one fold's decoder.

        `schedule` is that of the counts, if they are not of the stimuli that were fitted.
        """
        schedule = schedule or self.design.split.schedule
        responses = schedule.windowed(counts, frames, self.design.split.choices[fold].lags)
        return self.decoders[fold].predict_at(responses, schedule.time[frames])

    def tested_on(self, frames: np.ndarray) -> Self:
        """With only these of its test frames, and the folds that have any."""
        split, kept = self.design.split.tested_on(frames)
        design = replace(self.design, split=split)
        return replace(self, design=design, decoders=[self.decoders[number] for number in kept])

    def loss_curve(self) -> pd.DataFrame:
        """The loss after each epoch, or of each setting tried, averaged over folds."""
        curves = pd.DataFrame([decoder.loss_curve() for decoder in self.decoders])
        return pd.DataFrame({"step": curves.columns + 1, "loss": curves.mean()})

    def save(self, path: PathLike) -> None:
        header, arrays = self.design.stored()
        header["fit"] = self.settings.described()
        arrays |= {name: getattr(self, name) for name in ARRAYS}
        if self.trials:
            arrays |= {f"trials/{name}": array for name, array in self.trials.stored().items()}
        for fold, decoder in enumerate(self.decoders):
            arrays |= {f"decoder/{fold}/{name}": array for name, array in decoder.state().items()}
        write_archive(path, "checkpoint", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, arrays = read_archive(path, "checkpoint", FORMAT_VERSION)
        design, fit = Design.from_stored(completed(header, arrays), arrays), header["fit"]
        kind = decoder_kind(fit["decoder"], design.split.settings, str(path))
        settings = FitSettings.of({"decoder": kind.name, "seed": fit["seed"]}, str(path), fit)
        settings = replace(settings, population=design.population, split=design.split.settings)
        decoders = [
            kind.load().from_state(members(arrays, f"decoder/{fold}"))
            for fold in range(len(design.split.folds))
        ]
        trials = Trials.from_stored(own) if (own := members(arrays, "trials")) else None
        return cls(design, settings, decoders, trials, *(arrays[name] for name in ARRAYS))
