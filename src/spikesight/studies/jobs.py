"""What a worker does: one training, scored on its own population and perhaps on others."""

from dataclasses import dataclass, field, replace

import numpy as np
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from ..data.dataset import prepare, stimulus_of
from ..data.recording import Recording
from ..data.settings import FitSettings
from ..data.stimulus import Stimulus
from ..decoders.checkpoint import Checkpoint
from ..decoders.training import forget_training
from ..evaluation.evaluate import evaluate
from ..evaluation.fitting import run_fit
from ..util.errors import InputError, UnsupportedFit
from ..util.fingerprint import fingerprint
from .outcome import Outcome

VIDEO_FRAMES = 300
_stimuli: dict[str, Stimulus] = {}  # lives as long as the worker, so that its fits share it


@dataclass
class Job:
    """key: of the fit itself. transfers: other populations to feed its decoder, by their keys."""

    key: str
    settings: FitSettings
    video: bool = False
    keep_weights: bool = False
    transfers: dict[str, FitSettings] = field(default_factory=dict)


@dataclass(frozen=True)
class Finished:
    """outcomes: by key; a string says why the recording could not support the fit."""

    job: Job
    outcomes: dict[str, Outcome | str]
    checkpoint: Checkpoint | None = None


def run_job(job: Job, recording: Recording, data_key: str, code_key: str) -> Finished:
    if fingerprint() != code_key:
        raise InputError(
            "A worker has other code or library versions than this process. Restart the workers "
            "in this project's folder and environment."
        )
    # The order of sums follows the thread count, which must not follow the worker count.
    with threadpool_limits(1, "blas"), parallel_config("sequential"):
        if data_key not in _stimuli:
            _stimuli.clear()
            _stimuli[data_key] = stimulus_of(recording)
        stimulus = _stimuli[data_key]
        try:
            fit = run_fit(recording, job.settings, stimulus, VIDEO_FRAMES * job.video, quiet=True)
        except UnsupportedFit as error:
            return Finished(job, dict.fromkeys([job.key, *job.transfers], str(error)))
        outcomes: dict[str, Outcome | str] = {
            job.key: Outcome.of(fit.evaluation, fit.training_seconds)
        }
        for key, other in job.transfers.items():
            try:
                fed = prepare(recording, other.population, other.split, other.seed, stimulus)
            except UnsupportedFit as error:
                outcomes[key] = str(error)
                continue
            mixed = replace(fit.dataset, counts={**fit.dataset.counts, "test": fed.test_counts})
            scored = evaluate(mixed, fit.checkpoint, np.arange(0), quiet=True)
            outcomes[key] = Outcome.of(scored, fit.training_seconds)
    forget_training(fit.dataset, job.settings)
    return Finished(job, outcomes, fit.checkpoint if job.keep_weights else None)
