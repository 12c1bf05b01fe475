"""What a worker does: one training, scored on its own population and perhaps on others."""

from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version

import numpy as np
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from ..data.dataset import Dataset, Stimuli, divide, prepare
from ..data.recording import Recording
from ..decoders.settings import FitSettings
from ..decoders.training import FoldFit, fold_fits, train
from ..evaluation.evaluate import evaluate_predictions, with_encoding
from ..evaluation.references import share_references
from ..evaluation.result import Result, example_frames
from ..util.errors import InputError, UnsupportedFit
from ..util.fingerprint import code_fingerprint, fingerprint
from ..util.scratch import trim_scratch

VIDEO_FRAMES = 300
LIBRARIES = ("numpy", "pandas", "scipy", "torch")
_stimuli: dict[str, Stimuli] = {}  # lives as long as the worker, so that its fits share it


@dataclass
class Job:
    """key: of the fit itself. transfers: other populations to feed its decoder, by their keys."""

    key: str
    settings: FitSettings
    video: bool = False
    keep_weights: bool = False
    transfers: dict[str, FitSettings] = field(default_factory=dict)


@cache
def code_key(decoder_module: str | None) -> str:
    """Of all that can change a job's results."""
    modules = filter(None, ["studies.jobs", decoder_module])
    return fingerprint(*map(code_fingerprint, modules), *map(version, LIBRARIES))


def run_job(job: Job, recording: Recording, data_key: str, code: str) -> dict[str, Result | str]:
    """The results by key. A string says why the recording could not support the fit."""
    if code_key(job.settings.decoder.module) != code:
        raise InputError(
            "A worker has other code or library versions than this process. Restart the workers "
            "in this project's folder and environment."
        )
    # The order of sums follows the thread count, which must not follow the worker count.
    with threadpool_limits(1, "blas"), parallel_config("sequential"):
        if data_key not in _stimuli:
            _stimuli.clear()
            _stimuli[data_key] = {}
        results: dict[str, Result | str] = {}
        fits: list[FoldFit] = []
        for key, settings in {job.key: job.settings, **job.transfers}.items():
            try:
                dataset = (divide if fits else prepare)(
                    recording,
                    settings.population,
                    settings.split,
                    settings.seed,
                    _stimuli[data_key],
                )
            except UnsupportedFit as error:
                if not fits:
                    return dict.fromkeys([job.key, *job.transfers], str(error))
                results[key] = str(error)
                continue
            if fits:
                own = fits[0].dataset
                counts = {**own.counts, "test": dataset.test_counts}
                fed = replace(own, counts=counts, trials=dataset.trials)
                results[key] = _scored(fed, fits, np.arange(0))
            else:
                fits = fold_fits(dataset, settings, reuse_fits=True)
                results[key] = _own_result(job, dataset, fits)
    trim_scratch()
    return results


def _own_result(job: Job, dataset: Dataset, fits: list[FoldFit]) -> Result:
    frames = dataset.design.split.test_frames
    first = frames[:VIDEO_FRAMES] if job.video else frames[:0]
    result = _scored(dataset, fits, np.union1d(first, example_frames(frames)))
    if not fits[0].is_network:
        result = with_encoding(result, dataset, [fit.decoder for fit in fits])
        result = replace(result, encoders=(), receptive_fields=None)
    if job.keep_weights:
        return replace(result, checkpoint=train(dataset, job.settings, reuse_fits=True, quiet=True))
    return result


def _scored(dataset: Dataset, fits: list[FoldFit], keep: np.ndarray) -> Result:
    def predict(fold: int, counts: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return fits[fold].predict(counts, frames)

    share_references(dataset.stimulus, dataset.design.split, code_key(None))
    result = evaluate_predictions(dataset, predict, fits[0].settings.described(), keep, quiet=True)
    seconds = sum(fit.seconds for fit in fits)
    return replace(result, scores=result.scores | {"seconds": seconds}, movie=None, per_trial=None)
