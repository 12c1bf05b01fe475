"""Fit the decoder to each dataset."""

import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from ..data.dataset import Dataset
from ..decoders.settings import FitSettings
from ..decoders.training import fold_fits, train
from ..studies.backends import local_workers
from ..util.progress import progress
from ..util.tables import write_table
from ..util.workers import worker_count
from . import layout
from .params import load_params
from .release import stage


def _train_fold(fit: FitSettings, number: int) -> None:
    """Its network is then in the scratch folder."""
    dataset = Dataset.load(layout.DATASETS / f"{fit.split.kind}.npz")
    fold_fits(dataset, fit, reuse_fits=True)[number].decoder  # noqa: B018


def _train_side_by_side(fits: list[FitSettings]) -> bool:
    """Networks need a process each, so `train` would leave cores or GPUs idle. False if not."""
    sizes = [
        len(Dataset.load(layout.DATASETS / f"{f.split.kind}.npz").design.split.folds) for f in fits
    ]
    calls = [
        delayed(_train_fold)(f, n) for f, size in zip(fits, sizes, strict=True) for n in range(size)
    ]
    with local_workers(min(worker_count(), len(calls)), [fits[0].options.width]):
        if effective_n_jobs(None) == 1:
            return False
        finished = Parallel(return_as="generator_unordered", batch_size=1)(calls)
        with progress("networks", len(calls)) as bar:
            for _ in finished:
                bar.update()
    return True


def main() -> None:
    fits, curves = load_params().main_fits([]), []
    is_network = fits[0].decoder.runs_on == "gpu"
    is_trained = is_network and _train_side_by_side(fits)
    for fit in fits:
        name = f"{fit.split.kind}.npz"
        checkpoint = train(
            Dataset.load(layout.DATASETS / name), fit, reuse_fits=True, quiet=is_trained
        )
        checkpoint.save(layout.CHECKPOINTS / name)
        labels = {"split": fit.split.kind, "simulated": checkpoint.design.simulated}
        curves.append(checkpoint.loss_curve().assign(**labels))
    write_table(layout.PLOTS / "loss.csv", pd.concat(curves))


if __name__ == "__main__":
    with stage():
        main()
