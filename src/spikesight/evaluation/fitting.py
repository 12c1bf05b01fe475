"""One whole fit, as the command, the Python API and the studies run it."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from ..data.dataset import Dataset, prepare
from ..data.recording import Recording
from ..data.settings import FitSettings
from ..data.stimulus import Stimulus
from ..decoders.checkpoint import Checkpoint
from ..decoders.registry import decoder_class
from ..decoders.training import train
from .evaluate import Evaluation, evaluate, example_frames


@dataclass(frozen=True, eq=False)
class Fit:
    dataset: Dataset
    checkpoint: Checkpoint
    evaluation: Evaluation
    training_seconds: float


def run_fit(
    recording: Recording,
    settings: FitSettings,
    stimulus: Stimulus | None = None,
    keep_first: int | None = None,
    quiet: bool = False,
) -> Fit:
    """Prepare, train and evaluate.

    All reconstructions are kept, or else the examples and the first `keep_first` test frames.
    """
    dataset = prepare(recording, settings.population, settings.split, settings.seed, stimulus)
    decoder_class(settings.decoder_name)  # importing torch is not training
    start = perf_counter()
    checkpoint = train(dataset, settings, quiet)
    seconds = perf_counter() - start
    frames = dataset.design.split.test_frames
    keep = np.union1d(frames[:keep_first], example_frames(frames))
    return Fit(dataset, checkpoint, evaluate(dataset, checkpoint, keep, quiet), seconds)
