"""Every command and stage, on the example or on simulated data of the paper's size.

    python benchmarks/pipeline.py [--paper-size frames|clips] [--only STUDY ...]

The example runs with params.yaml as it is. The paper's size runs the paper's preset on one
split, with the fast decoders.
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


def use_paper_size(project, params, split):
    shutil.rmtree(project / "data")
    measure("simulate", ["python", "-m", "spikesight.simulation", "data", "--paper-size"], project)
    paper = YAML().load(project / "presets/paper.yaml")
    paper["data"], paper["split"]["kind"] = params["data"] | {"movie": "data/movie.npz"}, split
    paper["decoder"], paper["study_defaults"]["decoder"] = "auto", "quick"
    del paper["studies"]["kernels"], paper["studies"]["stimuli"]
    paper["studies"]["decoders"]["fits"][0]["decoder"].remove("paper")
    YAML().dump(paper, project / "params.yaml")
    return paper


def commands(project):
    def spikesight(label, *arguments):
        measure(f"spikesight {label}", ["spikesight", *arguments], project)

    fit = ["fit", *FILES, "--area", "VISp", "--out", "fit"]
    spikesight("--help", "--help")
    spikesight("inspect", "inspect", *FILES)
    spikesight("fit, clips in five folds", *fit)
    spikesight("fit, clips in five folds, ridge", *fit, "--decoder", "ridge")
    spikesight("fit, frames", *fit, "--split", "frames")
    spikesight("decode, from that fit", "decode", "fit", *FILES, "--out", "decoded")
    measure("Python: spikesight.fit, frames", ["python", "-c", API], project)
    both = [f"{name}={FILES[0]}" for name in "ab"]
    spikesight("compare, ridge", "compare", *both, *fit[2:-1], "compared", "--decoder", "ridge")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper-size", choices=["frames", "clips"])
    parser.add_argument("--only", nargs="+", metavar="STUDY", help="`paper` for the paper's five")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        measure("spikesight init", ["spikesight", "init", "project"], folder)
        params = YAML().load(project / "params.yaml")
        if options.paper_size:
            params = use_paper_size(project, params, options.paper_size)

        names = options.only or list(params["studies"])
        names = [n for name in names for n in (PAPERS_STUDIES if name == "paper" else [name])]
        stages = [f"study@{name}" for name in names]
        if not options.only:
            stages = ["prepare", "train", "evaluate", *stages, "report"]
        costs = {
            stage: measure(f"dvc repro {stage}", ["dvc", "repro", "-q", stage], project)
            for stage in ("ingest", *stages)
        }
        print(f"These stages: {sum(cost.seconds for cost in costs.values()):.0f} s")
        if set(PAPERS_STUDIES) <= set(names):
            seconds = sum(costs[f"study@{name}"].seconds for name in PAPERS_STUDIES)
            tables = (pd.read_csv(project / f"plots/studies/{n}.csv") for n in PAPERS_STUDIES)
            print(f"The paper's studies but S2: {sum(map(len, tables))} results in {seconds:.0f} s")
        if not options.only:
            measure("dvc repro, with nothing to do", ["dvc", "repro", "-q"], project)
            commands(project)


if __name__ == "__main__":
    main()
