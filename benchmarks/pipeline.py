"""Every command and stage, on the example or on simulated data of the paper's size.

    python benchmarks/pipeline.py [--paper-size]

The example runs with params.yaml as it is. The paper's size runs the paper's preset on the
`frames` split with the fast decoders. The baseline for its studies is one `spikesight fit`
command for each of their results, which is what a shell loop would cost.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from measure import measure
from ruamel.yaml import YAML

PAPERS_STUDIES = ("areas", "regions", "matched", "cell_counts", "delays")
FILES = ["data/recording.npz", "--movie", "data/movie.npz"]
API = (
    "import spikesight; spikesight.fit('data/recording.npz', movie='data/movie.npz', "
    "area='VISp', split='frames')"
)


def use_paper_size(project, params):
    shutil.rmtree(project / "data")
    measure("simulate", ["python", "-m", "spikesight.simulation", "data", "--paper-size"], project)
    paper = YAML().load(project / "presets/paper.yaml")
    paper["data"], paper["split"]["kind"] = params["data"], "frames"
    paper["decoder"], paper["study_defaults"]["decoder"] = "auto", "quick"
    del paper["studies"]["kernels"]
    paper["studies"]["decoders"]["fits"][0]["decoder"].remove("paper")
    YAML().dump(paper, project / "params.yaml")
    return paper


def commands(project):
    def spikesight(label, *arguments):
        return measure(f"spikesight {label}", ["spikesight", *arguments], project)

    fit = ["fit", *FILES, "--area", "VISp", "--out", "fit"]
    spikesight("--help", "--help")
    spikesight("inspect", "inspect", *FILES)
    spikesight("fit, clips in five folds", *fit)
    spikesight("fit, clips in five folds, ridge", *fit, "--decoder", "ridge")
    one_fit = spikesight("fit, frames", *fit, "--split", "frames")
    spikesight("decode, from that fit", "decode", "fit", *FILES, "--out", "decoded")
    measure("Python: spikesight.fit, frames", ["python", "-c", API], project)
    return one_fit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper-size", action="store_true")
    large = parser.parse_args().paper_size
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        measure("spikesight init", ["spikesight", "init", "project"], folder)
        params = YAML().load(project / "params.yaml")
        if large:
            params = use_paper_size(project, params)

        studies = [f"study@{name}" for name in params["studies"]]
        costs = {
            stage: measure(f"dvc repro {stage}", ["dvc", "repro", "-q", stage], project)
            for stage in ("ingest", "prepare", "train", "evaluate", *studies, "report")
        }
        measure("dvc repro, with nothing to do", ["dvc", "repro", "-q"], project)
        one_fit = commands(project)

        seconds = sum(costs[f"study@{name}"].seconds for name in PAPERS_STUDIES)
        results = sum(len(pd.read_csv(project / f"plots/studies/{n}.csv")) for n in PAPERS_STUDIES)
        print(f"\nAll stages: {sum(cost.seconds for cost in costs.values()):.0f} s")
        print(f"The paper's studies but S2: {results} results in {seconds:.0f} s")
        if large:
            print(
                f"That is {results * one_fit.seconds / seconds:.1f} times faster than the baseline"
            )


if __name__ == "__main__":
    main()
