"""Fit the decoder to each dataset."""

import pandas as pd

from ..data.dataset import Dataset
from ..decoders.training import train
from ..util.tables import write_table
from . import layout
from .params import load_params
from .release import stage


def main() -> None:
    curves = []
    for fit in load_params().main_fits([]):
        name = f"{fit.split.kind}.npz"
        checkpoint = train(Dataset.load(layout.DATASETS / name), fit, reuse_fits=True)
        checkpoint.save(layout.CHECKPOINTS / name)
        labels = {"split": fit.split.kind, "simulated": checkpoint.design.simulated}
        curves.append(checkpoint.loss_curve().assign(**labels))
    write_table(layout.PLOTS / "loss.csv", pd.concat(curves))


if __name__ == "__main__":
    with stage():
        main()
