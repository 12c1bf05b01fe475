"""The results folder, and interruption."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import pytest

import spikesight
from spikesight import InputError
from spikesight.decoders.checkpoint import Checkpoint
from spikesight.report.destination import FILES, save_result


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.fixture(scope="module")
def fitted(small):
    return spikesight.fit(small, split="frames")


@pytest.mark.parametrize("name", FILES)
def test_another_programs_file_is_never_replaced_or_deleted(small, fitted, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match=f"{name} was not written by spikesight"):
        spikesight.fit(small, split="frames", out=tmp_path)
    with pytest.raises(InputError, match="not written by spikesight"):
        spikesight.decode(fitted, replace(small, movie=None), out=tmp_path)
    assert contents(tmp_path) == {name: b'{"mine": 1}'}


def test_earlier_results_are_replaced_whole_or_not_at_all(small, fitted, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    save_result(fitted, tmp_path)
    before = contents(tmp_path)
    other = spikesight.fit(small, split="frames", area="CA1")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("spikesight.report.destination.write_json", None)
        save_result(other, tmp_path)
    assert contents(tmp_path) == before
    save_result(other, tmp_path)
    assert [name for name, data in contents(tmp_path).items() if data == before[name]] == [
        "notes.txt"
    ]


def test_a_folder_that_cannot_be_written_is_found_before_fitting(small, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("spikesight.api.train", None)
    with pytest.raises(InputError, match=r"Cannot write to .*results"):
        spikesight.fit(small, out=tmp_path / "file/results")


def test_two_runs_at_once_leave_one_runs_files(small, tmp_path):
    results = [spikesight.fit(small, split="frames", area=area) for area in ("VISp", "CA1")]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for _ in range(3):
            list(pool.map(save_result, results, [tmp_path] * 2))
            area = Checkpoint.load(tmp_path / "checkpoint.npz").design.population.area
            assert json.loads((tmp_path / "scores.json").read_text())["population"]["area"] == [
                *area
            ]


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_with_two_workers_ends_quietly(seeing, tmp_path):
    seeing.save(tmp_path / "recording.npz")
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from spikesight.decoders.encoder import population as d\n"
        "real = d.estimate; d.estimate = lambda *a: print(flush=True) or real(*a)\n"
        "from spikesight.cli import main; main(['fit', 'recording.npz', '--out', 'out'])"
    )
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
    environment = os.environ | {"SPIKESIGHT_WORKERS": "2"}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, **options) as fit:
        fit.stdout.readline()
        fit.send_signal(signal.SIGINT)
        _, errors = fit.communicate(timeout=60)
    assert (fit.returncode, errors) == (130, b"")
