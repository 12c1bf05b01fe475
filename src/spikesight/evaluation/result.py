"""What every fit, decoding and scoring returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..decoders.checkpoint import Checkpoint
from .encoding import FoldEncoder, ReceptiveFields
from .summary import printed

EXAMPLE_FRAMES = 6


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Reconstructions and their scores. Printing it gives the main ones.

    scores: the contents of `scores.json`.
    frame: the frame numbers of `image`, (n,).
    image: reconstructions, float32 (n, height, width) from 0 to 1.
    per_frame: each test frame's scores, and the references' in columns such as `no_spikes_psnr`.
        None if nothing could be scored.
    movie: every frame as shown, uint8 (frames, height, width).
    pixel_accuracy: the scaled score at each pixel, (height, width).
    frequency_accuracy: the same at 0, 1, 2… cycles per long side of the frame.
    per_trial: with `test_trials`, the scores of each `trial` (or set of them) and `frame`. Then
        `per_frame` is their mean, and `image` is from the first.
    region, covered: the pixels that were scored and that the cells cover, in most folds, as masks
        (height, width). `region` is None for the whole frame.
    checkpoint: what `decode` takes. Only a result of `fit` has one.
    encoders: each fold's model of the cells, if the decoder has one. See `FoldEncoder.predict`.
    receptive_fields: a `table` and `maps`, from the first fold's encoder.
    """

    scores: dict[str, Any]
    frame: np.ndarray
    image: np.ndarray
    per_frame: pd.DataFrame | None = None
    movie: np.ndarray | None = None
    pixel_accuracy: np.ndarray | None = None
    frequency_accuracy: np.ndarray | None = None
    checkpoint: Checkpoint | None = None
    encoders: Sequence[FoldEncoder] = ()
    receptive_fields: ReceptiveFields | None = None
    per_trial: pd.DataFrame | None = None
    region: np.ndarray | None = None
    covered: np.ndarray | None = None

    @property
    def table(self) -> pd.DataFrame:
        """`per_frame`, of a result that is known to have been scored."""
        assert self.per_frame is not None
        return self.per_frame

    def __repr__(self) -> str:
        return printed(self.scores, len(self.frame))


def example_frames(frames: np.ndarray) -> np.ndarray:
    """Evenly spaced frames, so that pictures of results are never the pick of the best."""
    positions = (np.arange(EXAMPLE_FRAMES) + 0.5) * len(frames) / EXAMPLE_FRAMES
    return np.unique(frames[positions.astype(int)])
