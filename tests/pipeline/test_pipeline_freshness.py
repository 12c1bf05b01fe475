"""What reruns after a change, and the check that committed results are current."""

import shutil
import sys

import pytest
from pipeline_support import MAIN_FIT, REPOSITORY, small_project, stages_run

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = small_project(tmp_path_factory.mktemp("freshness"), with_code=True)
    stages = stages_run(project.dvc("repro"))
    assert stages == [*MAIN_FIT, "study@areas", "study@cell_counts", "report"]
    project.commit()
    return project


def make_fresh(project, succeeds):
    """The repository's own check, in this environment as it is."""
    installed = f"--assume-old={sys.prefix}/.installed"
    command = ["make", "-f", REPOSITORY / "Makefile", installed, f"VENV={sys.prefix}", "fresh"]
    return project.run(*command, succeeds=succeeds)


def trained(project):
    return {path.name for path in (project / ".scratch/fits").iterdir()}


def test_a_second_run_does_nothing(finished):
    output = finished.dvc("repro")
    assert "Data and pipelines are up to date" in output
    assert finished.run("git", "status", "--short") == ""


def test_changing_a_study_reruns_only_it_and_the_report(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    project.set({"studies.cell_counts.fits": [{"area": "VISp", "cells": [5, 10, 20]}]})
    output = project.dvc("repro")
    assert stages_run(output) == ["study@cell_counts", "report"]
    assert len(trained(project) - trained(finished)) == 1


@pytest.mark.parametrize("name", ["../../notes", "a$(touch MARK)", "a'; touch MARK; '"])
def test_a_studys_name_is_never_run_and_deletes_nothing(finished, tmp_path, name):
    project = finished.copy(tmp_path / "project")
    (project / "notes").mkdir()
    for path in ("notes/mine.txt", "notes.csv"):
        (project / path).write_text("mine")
    project.set({"studies": {name: {"fits": [{"area": "all"}]}}})
    for command in (["repro", "--single-item", "study"], ["exp", "run"]):
        assert name in project.dvc(*command, succeeds=False)
        assert (project / "notes/mine.txt").exists() and (project / "notes.csv").exists()
        assert not (project / "MARK").exists()


def test_changing_a_figure_refits_nothing(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    for module in (project / "src/spikesight/report/figures").glob("*.py"):
        module.write_bytes(module.read_bytes() + b"# restyled\n")
    assert stages_run(project.dvc("repro")) == ["evaluate", "report"]


def test_a_new_score_interval_caption_comment_or_other_decoder_trains_nothing(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    before = project.json("metrics/scores.json")["frames"]
    for name, old, new in [
        ("evaluation/metrics.py", "np.array([1, 2])", "np.array([1.5, 2])"),
        ("evaluation/intervals.py", "0.975", "0.995"),
        ("report/captions.py", "Bars are", "Lines are"),
        ("decoders/ridge.py", "MAX_LANDMARKS = 2048", "MAX_LANDMARKS = 1024"),
        ("decoders/template.py", '"""Recognise the', '# A comment.\n"""Find the'),
        ("decoders/training.py", "start = perf_counter()", 'raise SystemExit("trained")'),
    ]:
        project.edit(f"src/spikesight/{name}", old, new)
    assert {"train", "study@areas"} <= set(stages_run(project.dvc("repro")))
    after = project.json("metrics/scores.json")["frames"]
    assert after["ssim"] > before["ssim"]
    assert after["intervals"]["psnr"][1] > before["intervals"]["psnr"][1]
    assert project.study("areas")["ssim"][0] == after["ssim"]
    assert "Lines are" in (project / "report/index.html").read_text()

    project.edit("src/spikesight/decoders/template.py", "RATE_FLOOR = 0.7", "RATE_FLOOR = 0.6")
    assert "trained" in project.dvc("repro", "train", succeeds=False)


@needs_make
def test_a_fresh_clone_is_fresh(finished, tmp_path):
    make_fresh(finished.clone(tmp_path / "clone"), succeeds=True)


@needs_make
@pytest.mark.parametrize(
    ("changed", "stage"),
    [
        ("src/spikesight/decoders/template.py", "train"),
        ("params.yaml", "prepare"),
        ("data/movie.npz", "ingest"),
        ("metrics/summary.json", "evaluate"),
        ("plots/studies/areas.csv", "study@areas"),
        ("plots/figures/*.png", "report"),
    ],
)
def test_a_stale_clone_is_not(finished, tmp_path, changed, stage):
    clone = finished.clone(tmp_path / "clone")
    path = min(clone.folder.glob(changed))
    if changed == "params.yaml":
        clone.set({"population.cells": 10})
    else:
        path.write_bytes(path.read_bytes() + b"\n")
    assert f"'{stage}'" in make_fresh(clone, succeeds=False)
