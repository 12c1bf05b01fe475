import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import spikesight
from spikesight.cli import main
from spikesight.util.tables import write_table

FIT = ["fit", "spikes.npz", "--movie", "movie.npy", "--out", "out"]


@pytest.fixture
def folder(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("spikes.npz", counts=small.counts, area=small.units["area"].to_numpy(str))
    np.save("movie.npy", small.movie)
    return tmp_path


def test_fit_writes_what_the_python_api_returns(folder, capsys):
    (folder / "test.txt").write_text("200\n3\n77\n")
    options = "--area visp --cells 30 --window=-1:2 --crop 20 --size 10 --split frames --seed 4"
    main([*FIT, *options.split(), "--test-frames", "test.txt"])
    recording = spikesight.read_recording("spikes.npz", movie="movie.npy")
    terms = {"area": "visp", "cells": 30, "window": (-1, 2), "split": "frames", "seed": 4}
    result = spikesight.fit(recording, crop=20, size=10, test_frames=[3, 77, 200], **terms)

    assert json.loads((folder / "out/scores.json").read_text()) == json.loads(
        json.dumps(result.scores)
    )
    with np.load("out/reconstruction.npz") as saved:
        assert saved["frame"].tolist() == [3, 77, 200]
        assert (saved["image"].dtype, saved["image"].shape) == (np.float32, (3, 10, 10))
        np.testing.assert_array_equal(saved["image"], result.image)
    assert (folder / "out/reconstruction.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr()
    assert f"{result.scores['psnr']:.3f}" in printed.out
    assert printed.err == ""  # no progress bar in a log


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--area V1", "no area 'V1'. Choose from: VISp, CA1"),
        ("--area CA1 --cells 21", "CA1 has 20 cells, fewer than the 21"),
        ("--epochs 3", "`epochs` is a setting of the paper decoder.*no effect on receptive-field"),
        ("--cells 0", "cells` is 0"),
        ("--window 5", "such as 0:5"),
        ("--window 5:0", "run forwards"),
        ("--gap 200", "too little to train on"),
        ("--trials 3 --split repeats", "has 2 repeats to average"),
        ("--crop 100", "crop of at most 24"),
        ("--decoder paper --epochs 0", "`epochs` is 0"),
        ("--test-frames absent.txt", "absent.txt"),
        ("--still-images --window 0:3", "Still images have no next frame"),
        ("--out movie.npy", "movie.npy"),
    ],
)
def test_bad_options_get_one_message(folder, options, message):
    with pytest.raises(SystemExit, match=message):
        main([*FIT, *options.split()])
    assert not list(folder.glob("out/*"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda c: c[:, :-1], "cover 269 frames but the movie has 270"),
        (lambda c: np.where(c == 3, -1, c.astype(int)), "cannot be negative"),
        (lambda c: np.where(c == 3, np.nan, c), "NaN"),
    ],
)
def test_bad_counts_name_the_file(small, folder, damage, message):
    np.savez("spikes.npz", counts=damage(small.counts))
    with pytest.raises(SystemExit, match=rf"spikes\.npz.*{message}"):
        main(FIT)


def test_a_truncated_file_ends_without_a_traceback(folder):
    (folder / "spikes.npz").write_bytes((folder / "spikes.npz").read_bytes()[:5000])
    run = subprocess.run([sys.executable, "-m", "spikesight", *FIT], capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.count("\n") == 1
    assert "spikes.npz is truncated" in run.stderr


def test_an_input_is_never_overwritten(folder):
    (folder / "spikes.npz").rename("reconstruction.npz")
    before = (folder / "reconstruction.npz").read_bytes()
    with pytest.raises(SystemExit, match="would change the input"):
        main(["fit", "reconstruction.npz", "--movie", "movie.npy", "--out", "."])
    assert (folder / "reconstruction.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"cell": 5}, "Did you mean `cells`"),
        ({"cells": True}, "not true or false"),
        ({"decoder": "paper", "epochs": True}, "not true or false"),
        ({"cells": 2.5}, "valid integer"),
        ({"decoder": "lasso"}, "'template'"),
        ({"test_frames": [270]}, "counted from 0 to 269"),
        ({"test_frames": []}, "is empty"),
    ],
)
def test_mistyped_keywords(small, terms, message):
    with pytest.raises(spikesight.InputError, match=message):
        spikesight.fit(small, **terms)


def test_help_loads_no_heavy_library():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['numpy', 'pydantic', 'pandas', 'torch']))\n"
        "from spikesight.cli import main; main(['fit', '--help'])"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "--test-frames" in run.stdout


def test_names_in_tables_cannot_become_formulas(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"area": ["=1+1", "LGd"], "r": [-0.5, 1 / 3]}))
    assert (tmp_path / "t.csv").read_text() == "area,r\n'=1+1,-0.5\nLGd,0.3333\n"
