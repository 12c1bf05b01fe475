import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from study_support import run

import spikesight
from spikesight.decoders.checkpoint import Checkpoint
from spikesight.decoders.training import FoldFit
from spikesight.evaluation import references
from spikesight.studies import jobs
from spikesight.studies.backends import one_process_each, run_all
from spikesight.studies.results import StudyResults, packed
from spikesight.util.errors import TrainingError
from spikesight.util.scratch import scratch_dir

SWEEP = {"area": "VISp", "cells": [10, 20, 30, 40, 50], "draw": [0, 1, 2, 3]}
ON_LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
BOTH = ("frames", "clips")


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("SPIKESIGHT_WORKERS", "1")


@pytest.fixture
def fitted(monkeypatch):
    """Each fold that is really trained."""
    calls, real = [], FoldFit._trained
    monkeypatch.setattr(FoldFit, "_trained", lambda *a: calls.append(a[0]) or real(*a))
    return calls


def finished():
    return list(scratch_dir().glob("scores/[!.]*.npz"))


def wait_for_fits(count):
    deadline = time.monotonic() + 120
    while len(finished()) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start_sweep(small, folder):
    small.save(folder / "recording.npz")
    code = (
        "import sys, spikesight, study_support\n"
        "recording = spikesight.Recording.load(sys.argv[1] + '/recording.npz')\n"
        f"study_support.run(recording, {SWEEP}, splits={BOTH}).save(sys.argv[1] + '/results.npz')"
    )
    return subprocess.Popen([sys.executable, "-c", code, folder], cwd=Path(__file__).parent)


def serial_table(small, folder, monkeypatch):
    monkeypatch.delenv("SPIKESIGHT_SCHEDULER", raising=False)
    monkeypatch.setenv("SPIKESIGHT_SCRATCH", str(folder / "serial"))
    return run(small, SWEEP, splits=BOTH).table


def test_a_study_scores_as_the_python_api_does(small):
    row = run(small, {"area": "VISp", "cells": 30, "window": "0:2"}).table.iloc[0]
    scores = spikesight.fit(small, area="VISp", cells=30, window="0:2", split="frames").scores
    assert (row["psnr"], row["p_value"]) == pytest.approx(
        (scores["psnr"], scores["p_value"]), abs=1e-3
    )


def test_a_fit_runs_once_however_it_is_phrased(small, fitted):
    run(small, {"area": "VISp", "delay": 2})
    again = {"area": ["visp", "V"], "cells": [None, 60], "window": "2:2", "gap": 9}
    assert len(run(small, again, groups={"V": ["VISp"]}).table) == 4
    assert len(fitted) == 1


def test_an_area_may_be_named_by_a_number(small):
    numbered = replace(small, units=small.units.assign(area=["0"] * 10 + ["1"] * 70))
    assert run(numbered, {"area": 0}).table["cells"].tolist() == [10]


def test_other_settings_or_data_are_never_reused(small, fitted):
    counts, movie = small.counts.copy(), small.movie.copy()
    counts[0, :, 0] += 1
    movie[0, 0, 0] ^= 1
    swapped = small.units.assign(area=small.units["area"].to_numpy()[::-1])
    for change in (
        {},
        {"counts": counts},
        {"movie": movie},
        {"units": swapped},
        {"frame_rate": 9.0},
    ):
        run(replace(small, **change), {"area": "VISp"})
    changes = [{"seed": 1}, {"delay": 1}, {"trials": 2}, {"shuffle": True}, {"decoder": "ridge"}]
    run(small, *({"area": "VISp", **change} for change in changes))
    assert (len(finished()), len(fitted)) == (10, 9)  # the frame rate changes only scores


def test_references_are_scored_once_for_all_that_hold_out_the_same_frames(small, monkeypatch):
    calls, real = [], references._scored
    monkeypatch.setattr(references, "_scored", lambda *a: calls.append(a) or real(*a))

    def in_a_new_process(recording, **terms):
        jobs._stimuli.clear()
        shutil.rmtree(scratch_dir() / "scores", ignore_errors=True)
        return run(recording, {"area": "VISp", **terms}, splits=("clips",))

    first, again = in_a_new_process(small), in_a_new_process(small)
    assert len(calls) == 1
    pd.testing.assert_frame_equal(first.table, again.table, check_exact=True)
    for name, array in packed(first.results[0]).items():
        if name != "scores":  # which hold a time
            np.testing.assert_array_equal(packed(again.results[0])[name], array)

    in_a_new_process(replace(small, movie=255 - small.movie))
    in_a_new_process(replace(small, frame_rate=small.frame_rate * 1.01))
    in_a_new_process(small, region=[0, 12, 0, 24])
    assert len(calls) == 4


def test_a_network_is_scored_again_from_its_predictions_alone(small, fitted):
    entry = {"decoder": "paper", "width": 1 / 64, "epochs": 1}
    first = run(small, entry).table
    for folder in ("fits", "scores"):
        shutil.rmtree(scratch_dir() / folder)
    pd.testing.assert_frame_equal(run(small, entry).table, first)
    assert len(fitted) == 1


def test_the_scratch_folder_is_bounded_and_loses_weights_before_scores(small, monkeypatch):
    (scratch_dir() / "fits").mkdir(parents=True)
    (scratch_dir() / "fits/mine.npz").write_bytes(b"x")
    monkeypatch.setenv("SPIKESIGHT_SCRATCH_GB", "0.0002")
    run(small, {"area": "VISp", "cells": [30, 40, 50, 60]})
    assert sum(path.stat().st_size for path in scratch_dir().glob("fits/*")) < 200_000
    assert len(finished()) == 4
    assert (scratch_dir() / "fits/mine.npz").exists()


def test_a_decoders_setting_goes_to_the_decoders_of_the_entry_that_have_it(small):
    entry = {"decoder": ["ridge", "paper"], "width": 1 / 64, "epochs": 1}
    assert run(small, entry).table["epochs"].fillna(0).tolist() == [0, 1]
    with pytest.raises(spikesight.InputError, match="no effect on ridge"):
        run(small, entry | {"decoder": "ridge"})


def test_what_cannot_be_fitted_is_left_out_with_its_reason(small):
    results = run(
        small, {"area": ["VISp", "CA1", "LGd"], "cells": 30}, {"gap": 200}, splits=("clips",)
    )
    assert results.table["cells"].tolist() == [30]
    reasons = results.left_out.set_index("population")["reason"]
    assert "has 20 cells" in reasons["CA1"]
    assert "no area 'LGd'" in reasons["LGd"]
    assert "too little to train on" in reasons["All areas"]


def test_weights_and_video_are_kept_on_request_with_no_new_training(small, tmp_path, fitted):
    plain = run(small, {"area": "VISp"}, splits=("clips",))
    full = run(small, {"area": "VISp"}, splits=("clips",), weights=tmp_path / "w", video=["VISp"])
    assert len(Checkpoint.load(tmp_path / "w/checkpoint-0.npz").design.unit_ids) == 60
    assert [len(study.results[0].image) for study in (plain, full)] == [6, 270]
    pd.testing.assert_frame_equal(plain.table, full.table)
    assert len(fitted) == 5


def test_a_killed_study_resumes_without_repeating_a_fit(small, tmp_path, monkeypatch, fitted):
    study = start_sweep(small, tmp_path)
    wait_for_fits(5)
    study.kill()
    study.wait()
    before = finished()
    resumed = run(small, SWEEP, splits=BOTH).table
    assert 0 < len(fitted) <= 20 * 5 + 20 - 5 * len(before)  # the five-fold fits go first
    pd.testing.assert_frame_equal(
        resumed, serial_table(small, tmp_path, monkeypatch), check_exact=True
    )


def test_a_worker_that_grows_is_replaced_without_a_lost_job_or_a_warning(monkeypatch, recwarn):
    def grow(_):
        vars(sys).setdefault("held", []).append(np.ones(400_000_000, np.uint8))
        time.sleep(1.1)  # joblib looks once a second
        return os.getpid()

    monkeypatch.setenv("SPIKESIGHT_WORKERS", "2")
    processes = list(run_all([grow] * 6, None, []))
    assert len(processes) == 6
    assert len(set(processes)) > 2
    assert not [warning for warning in recwarn if "worker" in str(warning.message)]


def test_the_worker_count_changes_no_result(small, tmp_path, monkeypatch):
    decoders = ["template", "kernel-ridge", "receptive-field", "paper"]
    entry, tables = {"decoder": decoders, "width": 1 / 64, "epochs": 1}, []
    for workers in "12":
        monkeypatch.setenv("SPIKESIGHT_WORKERS", workers)
        monkeypatch.setenv("SPIKESIGHT_SCRATCH", str(tmp_path / workers))
        tables.append(run(small, entry).table)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_failed_training_loses_no_finished_fit(small):
    entry = {"decoder": "paper", "width": 1 / 64, "epochs": 2, "learning_rate": [0.001, 1e30]}
    with pytest.raises(TrainingError, match="learning_rate"):
        run(small, entry)
    assert len(finished()) == 1


def test_each_worker_process_gets_a_gpu_of_its_own(tmp_path):
    def device():
        (tmp_path / f"{os.getpid()}.pid").touch()
        for _ in range(6000):  # until both workers hold a job
            if len(list(tmp_path.glob("*.pid"))) == 2:
                break
            time.sleep(0.01)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with one_process_each(["3", "5"]):
        assert sorted(Parallel(batch_size=1)(delayed(device)() for _ in range(2))) == ["3", "5"]


def test_a_replaced_worker_takes_the_gpu_that_fell_idle(tmp_path):
    code = (
        "import os, sys; from spikesight.studies.backends import _claim\n"
        "_claim(['3', '5'], sys.argv[1]); print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True)\n"
        "sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as first:
        assert first.stdout.readline() == "3\n"
        for _ in range(2):
            with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as other:
                assert other.stdout.readline() == "5\n"
                other.kill()


def test_a_dask_cluster_is_followed_as_it_grows(monkeypatch):
    from distributed import LocalCluster

    def work(_):
        time.sleep(0.25)
        return os.getpid()

    with LocalCluster(n_workers=1, **ON_LOOPBACK) as cluster:
        monkeypatch.setenv("SPIKESIGHT_SCHEDULER", cluster.scheduler_address)
        running = run_all([work] * 60, None, [])
        used = {next(running)}
        cluster.scale(4)
        used.update(running)
    assert len(used - {os.getpid()}) == len(used) == 4


def test_a_long_study_reports_its_progress_in_a_log(small, monkeypatch, capsys):
    monkeypatch.setattr("spikesight.util.progress.LOG_SECONDS", 1e-4)
    run(small, {"cells": [5, 10]})
    log = capsys.readouterr().err
    assert "study: 50% after" in log and "\r" not in log


def test_a_dask_cluster_that_loses_every_worker_gives_the_serial_tables(
    small, tmp_path, monkeypatch
):
    from distributed import Client, LocalCluster

    with LocalCluster(n_workers=2, **ON_LOOPBACK) as cluster, Client(cluster) as client:
        victims = client.run(os.getpid).values()
        monkeypatch.setenv("SPIKESIGHT_SCHEDULER", cluster.scheduler_address)
        study = start_sweep(small, tmp_path)
        wait_for_fits(3)
        for victim in victims:
            os.kill(victim, signal.SIGKILL)
        assert len(finished()) < 40
        assert study.wait(120) == 0
        assert any(client.run(lambda: "spikesight.studies.jobs" in sys.modules).values())
    table = StudyResults.load(tmp_path / "results.npz", small, {}).table
    expected = serial_table(small, tmp_path, monkeypatch)
    np.testing.assert_array_equal(table.select_dtypes("number"), expected.select_dtypes("number"))
