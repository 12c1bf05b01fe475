"""Projects of release 0.1.0, made and run by that release's own code, and the pin."""

import io
import json
import re
import shlex
import shutil
import subprocess
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from pipeline_support import (
    MAIN_FIT,
    REPOSITORY,
    SMALL,
    Project,
    isolated,
    small_project,
    small_recording,
    stages_run,
)

pytestmark = pytest.mark.slow
FIRST_RELEASE = "a732104"


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=REPOSITORY)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def made(first_release, tmp_path_factory):
    root = tmp_path_factory.mktemp("old")
    recording, environment = small_recording(), isolated(root / "home")
    areas = recording.units["area"].to_numpy(str)
    np.savez(root / "mine.npz", counts=recording.counts, movie=recording.movie, area=areas)
    old = Project(root, environment | {"PYTHONPATH": str(first_release / "src")})
    old.run("python", "-m", "spikesight", "init", "project", "mine.npz")
    project = Project(root / "project", environment)
    project.set(SMALL)
    project.dvc("repro")
    project.commit()
    return project


@pytest.fixture
def old(made, tmp_path):
    shutil.copy(made / "../mine.npz", tmp_path)
    return made.copy(tmp_path / "project")


def test_an_old_project_is_upgraded_in_one_commit_and_runs(old):
    old.edit("dvc.yaml", "\nplots:\n", "  mine:\n    cmd: echo mine\n\nplots:\n")
    old.edit("README.md", "Movie", "My movie")
    old.commit()
    old.set({"seed": 1})  # not committed
    before, commit = old.json("metrics/summary.json"), old.run("git", "rev-parse", "HEAD")

    assert "left alone: README.md" in old.run("spikesight", "upgrade", ".")
    assert old.run("git", "rev-parse", "HEAD~1") == commit
    assert old.run("git", "status", "--short") == " M params.yaml\n"
    changed = old.run("git", "diff", "--name-only", "HEAD~1", "HEAD").split()
    assert not [name for name in changed if re.match("params|data|metrics|plots|dvc.lock", name)]
    assert not (old / "src/spikesight").exists()
    assert "already" in old.run("spikesight", "upgrade", ".")

    old.set({"seed": 0})
    assert {*MAIN_FIT, "report", "mine"} <= set(stages_run(old.dvc("repro")))
    assert old.json("metrics/summary.json")["frames"]["psnr"] == before["frames"]["psnr"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("src/spikesight/scores.py", "60.0", r"was edited \(src/spikesight/scores.py\)"),
        ("dvc.yaml", "stages.train", "stages in dvc.yaml were edited"),
    ],
)
def test_edited_code_stops_an_upgrade(old, name, text, message):
    old.edit(name, text, f"{text}1")
    old.commit()
    assert re.search(message, old.run("spikesight", "upgrade", ".", succeeds=False))
    assert old.run("git", "status", "--short") == ""


def test_an_upgrade_that_fails_changes_nothing(old):
    failing = replace(old, environment=old.environment | {"GIT_AUTHOR_DATE": "no date"})
    assert "invalid date" in failing.run("spikesight", "upgrade", ".", succeeds=False)
    assert old.run("git", "status", "--short") == ""


def test_another_release_is_noticed_and_then_upgraded_to(tmp_path):
    project = small_project(tmp_path)
    pin = project.json("spikesight.json")
    (project / "spikesight.json").write_text(json.dumps(pin | {"code": "another"}))
    project.commit()
    assert "spikesight upgrade" in project.dvc("repro", "ingest", succeeds=False)
    project.run("spikesight", "upgrade", ".")
    assert project.json("spikesight.json") == pin
    assert stages_run(project.dvc("repro", "ingest")) == ["ingest"]


def test_the_first_releases_examples_still_run(first_release, tmp_path):
    """Its guides' commands are those of today's, which other tests run."""
    project, blocks = small_project(tmp_path), []
    for page in ("fitting.md", "example.md"):
        text = (first_release / "docs" / page).read_text(encoding="utf-8")
        blocks += re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert [language for language, _ in blocks] == ["sh", "python", "python"]
    script = [b if kind == "sh" else shlex.join(["python", "-c", b]) for kind, b in blocks]
    assert project.run("bash", "-euc", "\n".join(script)).count("24 simulated cells") == 2
