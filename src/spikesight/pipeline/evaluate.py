"""Score each checkpoint on what its split held out."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ..data.dataset import Dataset
from ..decoders.checkpoint import Checkpoint
from ..evaluation.evaluate import evaluate
from ..report.destination import save_images
from ..report.figures.reconstructions import save_results
from ..util.files import write_json
from ..util.tables import rounded, write_table
from . import layout
from .params import load_params
from .release import stage


def headline(scores: dict[str, Any]) -> dict[str, float]:
    """Few enough numbers for `dvc exp show`: the gain over no spikes, and what it rests on."""
    references = scores["references"]
    return {
        "gain_db": scores["gain_db"],
        "no_spikes": references["no_spikes"]["psnr"],
        **{name: scores[name] for name in ("ssim", "psnr", "scaled_score")},
        **{
            f"vs_{name}": scores["psnr"] - references[f"{name}_frame"]["psnr"]
            for name in ("mean", "nearest")
            if f"{name}_frame" in references
        },
    }


def main() -> None:
    results, tables = {}, []
    for kind in load_params().split.kinds:
        dataset = Dataset.load(layout.DATASETS / f"{kind}.npz")
        result = evaluate(dataset, Checkpoint.load(layout.CHECKPOINTS / f"{kind}.npz"))
        results[kind] = replace(result, checkpoint=None)  # a network's is a gigabyte
        save_images(result, layout.RECONSTRUCTIONS / f"{kind}.npz")
        if result.per_trial is not None:
            write_table(
                layout.RECONSTRUCTIONS / f"{kind}_trials.csv", result.per_trial.reset_index()
            )
        table = result.table.filter(regex="(ssim|psnr|gain_db)$").reset_index()
        tables.append(table.assign(split=kind, simulated=dataset.design.simulated))
        print(result)

    scores = {kind: result.scores for kind, result in results.items()}
    summary = {kind: headline(values) for kind, values in scores.items()}
    write_json(layout.METRICS / "scores.json", rounded(scores))
    write_json(
        layout.METRICS / "summary.json", rounded({"simulated": dataset.design.simulated} | summary)
    )
    write_table(layout.PLOTS / "per_frame.csv", pd.concat(tables))
    save_results(list(results.values()), layout.PLOTS / "reconstructions.png")


if __name__ == "__main__":
    with stage():
        main()
