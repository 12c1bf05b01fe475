"""Fit the decoder to each dataset."""

import pandas as pd

from ..data.dataset import Dataset
from ..decoders.training import forget_training, train
from ..util.errors import plain_errors
from ..util.tables import write_table
from ..util.workers import all_threads
from . import layout
from .params import load_params


def main() -> None:
    curves, trained = [], []
    for fit in load_params().main_fits([]):
        name = f"{fit.split.kind}.npz"
        dataset = Dataset.load(layout.DATASETS / name)
        checkpoint = train(dataset, fit)
        trained.append((dataset, fit))
        checkpoint.save(layout.CHECKPOINTS / name)
        labels = {"split": fit.split.kind, "simulated": checkpoint.design.simulated}
        curves.append(checkpoint.loss_curve().assign(**labels))
    write_table(layout.PLOTS / "loss.csv", pd.concat(curves))
    for dataset, fit in trained:
        forget_training(dataset, fit)


if __name__ == "__main__":
    with plain_errors(), all_threads():
        main()
