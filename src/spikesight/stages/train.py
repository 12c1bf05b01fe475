"""Fit the decoder to each dataset."""

import pandas as pd

from ..dataset import Dataset
from ..errors import plain_errors
from ..params import load_params
from ..tables import write_table
from ..training import train
from ..workers import all_threads
from . import layout


def main() -> None:
    curves = []
    for fit in load_params().main_fits([]):
        name = f"{fit.split.kind}.npz"
        checkpoint = train(Dataset.load(layout.DATASETS / name), fit)
        checkpoint.save(layout.CHECKPOINTS / name)
        labels = {"split": fit.split.kind, "simulated": checkpoint.design.simulated}
        curves.append(checkpoint.loss_curve().assign(**labels))
    write_table(layout.PLOTS / "loss.csv", pd.concat(curves))


if __name__ == "__main__":
    with plain_errors(), all_threads():
        main()
