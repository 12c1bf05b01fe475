"""Small projects, and the real `git` and `dvc` to drive them."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from spikesight.pipeline.project import create_project
from spikesight.simulation import AREA_MODELS, make_movie, simulate

REPOSITORY = Path(__file__).parents[2]
MAIN_FIT = ["ingest", "prepare", "train", "evaluate"]
SMALL = {
    "split.kind": "frames",
    "decoder": "template",
    "studies": {
        "areas": {"fits": [{"area": "each"}]},
        "cell_counts": {"fits": [{"area": "VISp", "cells": [5, 10]}]},
    },
}


@cache
def small_recording(n_frames=108, n_repeats=4):
    sizes = {"VISp": 24, "LGd": 16, "CA1": 12}
    areas = {area: replace(AREA_MODELS[area], n_units=n) for area, n in sizes.items()}
    movie = make_movie(n_frames, 16)
    return simulate(movie, areas, n_repeats=n_repeats, n_animals=2, tuning=False)


def isolated(home):
    """Variables under which git and DVC neither read nor write the user's own settings."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "DVC_", "SPIKESIGHT_", "MAKE", "PYTHONPATH"))
    }
    return inherited | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": str(home / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "DVC_GLOBAL_CONFIG_DIR": str(home / "dvc"),
        "DVC_SITE_CACHE_DIR": str(home / "dvc-state"),
        "XDG_CACHE_HOME": str(home / "cache"),
        "MPLCONFIGDIR": os.environ.get("MPLCONFIGDIR", str(Path.home() / ".cache/matplotlib")),
        "SPIKESIGHT_WORKERS": "1",
        "OMP_NUM_THREADS": "1",  # other tests are using the other cores
        "no_proxy": "127.0.0.1",
    }


@dataclass
class Project:
    folder: Path
    environment: dict

    def __truediv__(self, name):
        return self.folder / name

    def run(self, *command, succeeds=True):
        """What the command printed."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    def dvc(self, *arguments, succeeds=True):
        return self.run("dvc", *arguments, succeeds=succeeds)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Record the results")

    def copy(self, folder):
        """With its outputs and DVC's cache, unlike a clone."""
        shutil.copytree(self.folder, folder)
        return replace(self, folder=folder)

    def clone(self, folder):
        self.run("git", "clone", ".", folder)
        return replace(self, folder=folder)

    def set(self, changes):
        """Edit params.yaml, by dotted names."""
        params = YAML().load(self / "params.yaml")
        for name, value in changes.items():
            *sections, last = name.split(".")
            section = params
            for part in sections:
                section = section[part]
            section[last] = value
        YAML().dump(params, self / "params.yaml")

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new))

    def json(self, name):
        return json.loads((self / name).read_text())

    def study(self, name):
        return pd.read_csv(self / f"plots/studies/{name}.csv")


def new_project(root, with_code=False):
    """As `init` makes it or, `with_code`, as this repository is."""
    project = Project(create_project(root / "project"), isolated(root / "home"))
    if with_code:
        shutil.copytree(
            REPOSITORY / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copyfile(REPOSITORY / "dvc.yaml", project / "dvc.yaml")
        (project / "spikesight.json").unlink()
        project.commit()
    project.set({"data.allen.download": False})  # even if this checkout has the paper's preset
    return project


def small_project(root, with_code=False):
    """The example's project, with a tiny simulated recording in `data/` and two small studies."""
    project, recording = new_project(root, with_code), small_recording()
    replace(recording, movie=None).save(project / "data/recording.npz")
    np.savez(project / "data/movie.npz", movie=recording.movie)
    project.set(SMALL)
    return project


def keys(values):
    """The names of settings. Those under `movie` are the stimuli's."""
    if not isinstance(values, dict):
        return None
    return {key: None if key == "movie" else keys(value) for key, value in values.items()}


def stages_run(output):
    return re.findall(r"^Running stage '(.+)':", output, re.MULTILINE)


def shell_blocks(page):
    """The `sh` code blocks of a page under docs/."""
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
