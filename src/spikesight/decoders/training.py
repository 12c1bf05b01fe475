"""Fit a decoder to each fold of a dataset."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from tqdm import tqdm

from ..data.dataset import Dataset
from ..data.images import mean_frame
from ..data.settings import FitSettings
from ..data.splits import Fold
from ..util.files import read_arrays, scratch_dir, write_arrays
from ..util.fingerprint import fingerprint
from ..util.interruption import in_threads
from .base import Decoder, TrainingSet
from .checkpoint import Checkpoint
from .registry import decoder_class, fit_decoder


def describe(settings: FitSettings) -> dict[str, Any]:
    """The decoder's name, and only those settings which it uses."""
    name = settings.decoder_name
    network = {"network": asdict(settings.network)} if name == "paper" else {}
    return {"decoder": name, "seed": settings.seed, **network}


def train(dataset: Dataset, settings: FitSettings, quiet: bool = False) -> Checkpoint:
    name, folds = settings.decoder_name, dataset.design.split.folds
    steps, unit = (settings.network.epochs, "epoch") if name == "paper" else (1, "fold")
    with tqdm(total=steps * len(folds), desc=name, unit=unit, disable=quiet or None) as bar:
        if name == "paper":
            decoders = _train_networks(dataset, settings, bar)
        else:

            def fitted(fold: Fold) -> Decoder:
                decoder = fit_decoder(
                    name, dataset.training_set(fold), settings.network, settings.seed
                )
                bar.update()
                return decoder

            # The other fast decoders fill the cores by themselves.
            threads = effective_n_jobs(None) if name == "receptive-field" else 1
            decoders = in_threads(fitted, folds, threads)
    preview = dataset.stimulus.preview.astype("float16")
    mean = mean_frame(dataset.stimulus.frames, np.unique(np.concatenate([f.train for f in folds])))
    return Checkpoint(
        dataset.design,
        decoders,
        dataset.test_counts,
        preview,
        mean,
        describe(settings),
        dataset.trials,
    )


def forget_training(dataset: Dataset, settings: FitSettings) -> None:
    """Delete the networks that `train` kept. Call it once their results are safe."""
    if settings.decoder_name == "paper":
        shutil.rmtree(_training_folder(dataset, settings), ignore_errors=True)


def _training_folder(dataset: Dataset, settings: FitSettings) -> Path:
    key = fingerprint(
        describe(settings),
        list(dataset.design.population.lags),
        dataset.counts["train"],
        dataset.stimulus.frames,
        *(fold.train for fold in dataset.design.split.folds),
    )
    return scratch_dir() / "training" / key


def _train_networks(dataset: Dataset, settings: FitSettings, bar: tqdm) -> list[Decoder]:
    """Networks take long, so finished folds and the one under way survive any failure."""
    folds, epochs = dataset.design.split.folds, settings.network.epochs
    folder = _training_folder(dataset, settings)

    def fitted(number: int, data: TrainingSet) -> Decoder:
        def progress(done: int, _: int, loss: float) -> None:
            bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
            bar.update(number * epochs + done - bar.n)

        finished = folder / f"finished-{number}.npz"
        if finished.exists():
            return decoder_class("paper").from_state(read_arrays(finished))
        resume = folder / f"partial-{number}.npz"
        decoder = fit_decoder("paper", data, settings.network, settings.seed, resume, progress)
        write_arrays(finished, decoder.state())
        resume.unlink(missing_ok=True)
        return decoder

    return [fitted(number, dataset.training_set(fold)) for number, fold in enumerate(folds)]
