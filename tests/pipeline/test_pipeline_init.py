"""`spikesight init`: what it writes, for which recordings, and what it leaves alone."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pipeline_support import REPOSITORY, keys, small_recording
from ruamel.yaml import YAML

from spikesight import join
from spikesight.cli import main
from spikesight.data.dataset import prepare
from spikesight.pipeline.params import load_params
from spikesight.readers.conditions import read_options
from spikesight.studies.plan import plan


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(repeats=4, frames=108, cells=52, **arrays):
    recording = small_recording()
    counts = recording.counts[:repeats, :frames, :cells]
    np.savez("mine.npz", counts=counts, movie=recording.movie[:frames], **arrays)


def git(*arguments):
    return subprocess.check_output(["git", "-C", "project", *arguments], text=True)


def test_everything_is_committed_even_if_git_has_no_user_name(capsys):
    Path("project").mkdir()
    main(["init", "project"])
    assert git("status", "--short", "--ignored") == ""
    assert {"dvc.yaml", "data/movie.npz", "spikesight.json"} <= set(git("ls-files").split())
    assert git("ls-files", "*.py") == ""
    printed = capsys.readouterr().out
    assert "dvc repro" in printed
    assert "git config --global user.name" in printed


@pytest.mark.parametrize("name", ["project", "project/notes.txt"])
def test_nothing_is_overwritten(name):
    Path("project").mkdir()
    Path("project/notes.txt").write_text("mine")
    with pytest.raises(SystemExit, match="not an empty folder"):
        main(["init", name])
    assert [path.read_text() for path in Path("project").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.npz"], "absent.npz does not exist"),
        (["--movie", "movie.mp4"], "none is named"),
        (["mine.npz"], "too little to train on"),
    ],
)
def test_a_bad_input_leaves_no_folder(arguments, message):
    save(repeats=1, frames=6)
    with pytest.raises(SystemExit, match=message):
        main(["init", "project", *arguments])
    assert not Path("project").exists()


@pytest.mark.parametrize("name", ["empty", "empty/new/project"])
def test_a_late_failure_is_undone(monkeypatch, name):
    Path("empty").mkdir()
    monkeypatch.setenv("GIT_AUTHOR_DATE", "no date")  # so the commit fails
    with pytest.raises(SystemExit, match="invalid date"):
        main(["init", name])
    assert list(Path("empty").iterdir()) == []


TWO_AREAS = ["ON: cells"] * 30 + ["17"] * 19 + ["tiny"] * 3
ALWAYS = {"areas", "overview", "decoders", "cell_counts"}


@pytest.mark.parametrize(
    ("design", "splits", "studies"),
    [
        (
            {"area": TWO_AREAS, "frame_rate": 60},
            ("frames",),
            {"matched", "comparison", "delays", "trials"},
        ),
        (
            {"area": ["VISp"] * 47 + ["CA1"] * 5, "repeats": 1},
            ("frames", "clips"),
            {"regions", "delays", "windows"},
        ),
        ({"still_images": True}, ("repeats", "clips"), {"trials"}),
        ({"still_images": True, "repeats": 1}, ("clips",), set()),
        ({"frames": 20, "frame_rate": 0.5, "cells": 2, "repeats": 2}, ("repeats", "clips"), set()),
    ],
)
def test_the_parameters_ask_only_what_the_recording_supports(design, splits, studies, monkeypatch):
    save(**design)
    main(["init", "project", "mine.npz"])
    monkeypatch.chdir("project")
    params = load_params()
    assert params.data.recording == "../mine.npz"
    assert [path.name for path in Path("data").iterdir()] == ["README.md"]
    assert params.split.kind == splits
    assert set(params.studies) == ALWAYS | studies

    recording, settings = read_options(params.data)[0], params.main_fits([])
    for name, study in params.studies.items():
        rows = plan(study, params.study_bases([]), params.groups, recording.units)
        # A sweep over cell counts passes the size of the smaller areas.
        assert name == "cell_counts" or not any(row.left_out for row in rows)
        settings += [row.settings for row in rows if not row.left_out]
    for fit in settings:
        assert fit.decoder.name != "paper"
        prepare(recording, fit.population, fit.split, fit.seed)


def test_the_most_repeated_of_several_stimuli_is_held_out(monkeypatch):
    recording = small_recording()
    long = replace(recording, counts=recording.counts[:1], behaviour={})
    short = replace(recording, movie=recording.movie.transpose(0, 2, 1)[:, ::-1])
    join({"short": short, "long": long}).save("mine.npz")
    main(["init", "project", "mine.npz"])
    monkeypatch.chdir("project")
    params, recording = load_params(), read_options(load_params().data)[0]
    for study in params.studies.values():
        for row in plan(study, params.study_bases([]), params.groups, recording.units):
            assert row.settings.split.test_stimulus == "short"
    [fit] = params.main_fits([])
    [fold] = prepare(recording, fit.population, fit.split, fit.seed).design.split.folds
    assert (len(fold.train), len(fold.test)) == (108, 108)


def test_the_parameters_have_the_examples_keys():
    save()
    main(["init", "project", "mine.npz"])
    example, made = (
        YAML().load(folder / "params.yaml") for folder in (REPOSITORY, Path("project"))
    )
    for params in (example, made):
        del params["groups"], params["studies"]
    assert keys(made) == keys(example)


def test_the_papers_preset_makes_a_project_of_its_own():
    main(["init", "project", "--preset", "paper"])
    assert load_params("project/params.yaml") == load_params(REPOSITORY / "presets/paper.yaml")
    assert git("ls-files", "data") == "data/README.md\n"
