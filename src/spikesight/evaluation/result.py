"""What `fit` and `decode` return, and the folder that they write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..decoders.checkpoint import Checkpoint
from ..report import destination
from ..util.files import PathLike, write_arrays, write_json
from ..util.tables import write_table
from .evaluate import Evaluation
from .summary import printed


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """scores: the contents of `scores.json`.
    frame, image: frame numbers, and their reconstructions as float32 from 0 to 1.
    per_frame: the scores of each test frame; None if there was no movie to score against.
    movie: every original frame at the working size, uint8.
    checkpoint: what `decode` takes; None in a result of `decode`.
    """

    scores: dict[str, Any]
    frame: np.ndarray
    image: np.ndarray
    per_frame: pd.DataFrame | None
    movie: np.ndarray | None
    checkpoint: Checkpoint | None = None

    @classmethod
    def of(
        cls, scored: Evaluation, movie: np.ndarray, checkpoint: Checkpoint | None = None
    ) -> "Result":
        return cls(scored.scores, scored.frame, scored.image, scored.per_frame, movie, checkpoint)

    def save_images(self, path: PathLike) -> None:
        write_arrays(path, {"frame": self.frame, "image": self.image})

    def save(self, folder: PathLike) -> None:
        from ..report.figures.reconstructions import draw_results

        with destination.replacing(Path(folder)) as new:
            if self.checkpoint:
                self.checkpoint.save(new / destination.CHECKPOINT)
            self.save_images(new / destination.IMAGES)
            if self.per_frame is not None:
                write_table(new / destination.PER_FRAME, self.per_frame.reset_index())
            draw_results([self], new / destination.PICTURE)
            write_json(new / destination.SCORES, self.scores)

    def __repr__(self) -> str:
        return printed(self.scores, len(self.frame))
