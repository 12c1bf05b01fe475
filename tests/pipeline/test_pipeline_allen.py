"""The paper's preset on a small simulated cache, and inputs that DVC watches but does not hash."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from allen.bucket import SESSIONS, nwb_path, serve, write_cache, write_nwb
from pipeline_support import MAIN_FIT, new_project, stages_run
from ruamel.yaml import YAML

from spikesight.data.anatomy import AREAS
from spikesight.data.recording import Recording

pytestmark = pytest.mark.slow
WATCH = "watch@inputs"
SIZES = {"data.crop": 16, "network.width": 1 / 64, "network.epochs": 1}
# Runs DVC, and prints each file that DVC itself opens. Stages are other processes.
AUDITED = """
import sys
from dvc.cli import main
sys.addaudithook(lambda event, values: event == "open" and print("opened", values[0]))
sys.exit(main(sys.argv[1:]))
"""


def paper_project(root, source):
    project = new_project(root)
    shutil.copyfile(project / "presets/paper.yaml", project / "params.yaml")
    project.set(SIZES | source)
    return project


def ingested(project):
    return Recording.load(project / "work/recording.npz")


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    return folder, write_cache(folder, n_frames=90, areas=AREAS, units_per_area=2, all_stimuli=True)


def test_the_preset_runs_from_an_empty_folder_and_again_with_no_server(bucket, tmp_path):
    folder, sessions = bucket
    with serve(folder) as server:
        project = paper_project(tmp_path, {"data.allen.base_url": server.url})
        # One of its studies stands for all, which would train the network over a hundred times.
        studies = YAML().load(project / "params.yaml")["studies"]
        project.set({"studies": {"regions": studies["regions"]}})
        assert stages_run(project.dvc("repro")) == [*MAIN_FIT, "study@regions", "report"]

    expected = np.concatenate([session.expected() for session in sessions], axis=2)
    np.testing.assert_array_equal(ingested(project).counts, expected)
    scores = project.json("metrics/scores.json")
    assert [(kind, s["decoder"], s["cells"]) for kind, s in scores.items()] == [
        ("frames", "paper", 4),
        ("clips", "paper", 4),
    ]
    assert set(project.study("regions")["decoder"]) == {"paper"}
    assert stages_run(project.dvc("repro")) == [WATCH]
    assert "allen-cache" not in project.run("git", "status", "--short")

    first = (project / "work/recording.npz").read_bytes()
    for name in ("work", ".scratch", ".dvc/cache"):
        shutil.rmtree(project / name)
    assert stages_run(project.dvc("repro", "ingest")) == [WATCH, "ingest"]
    assert (project / "work/recording.npz").read_bytes() == first


def test_the_cross_stimulus_study_runs_and_experiments_change_stimulus_and_region(bucket, tmp_path):
    with serve(bucket[0]) as server:
        project = paper_project(tmp_path, {"data.allen.base_url": server.url})
        study = YAML().load(project / "params.yaml")["studies"]["stimuli"]
        study["fits"][0].update(cells=4, draw=[0, 1], decoder="ridge")  # as the small cache allows
        project.set({"studies": {"stimuli": study}, "decoder": "ridge"})
        project.dvc("repro")
    shown = {name: own.counts.shape[1] for name, own in ingested(project).stimuli.items()}
    assert shown == {"natural_movie_three": 90, "natural_movie_one": 60, "natural_scenes": 118 * 7}
    table = project.study("stimuli")
    assert len(table) == 2 * len(AREAS)
    assert (set(table["split"]), set(table["test_stimulus"])) == (
        {"stimuli"},
        {"natural_movie_one"},
    )
    assert (project / "plots/figures/stimuli.png").exists()
    assert len(pd.read_csv(project / "plots/tables/stimuli_correlations.csv")) == 2
    assert project.json("metrics/scores.json")["clips"]["stimuli"] == {"natural_movie_three": 90}
    project.commit()

    changes = "split.test_stimulus=natural_scenes", "split.region=[0,8,4,16]"
    project.dvc("exp", "run", "evaluate", "-S", changes[0], "-S", changes[1])
    [(split, scores)] = project.json("metrics/scores.json").items()
    assert (split, scores["test_frames"], scores["region"]["share"]) == ("stimuli", 118, 0.375)
    change = "studies.stimuli.fits.0.test_stimulus=natural_movie_three"
    project.dvc("exp", "run", "study@stimuli", "-S", change)
    table = project.study("stimuli")
    assert (set(table["test_stimulus"]), set(table["region"])) == (
        {"natural_movie_three"},
        {"box 0 8 4 16"},
    )


def test_a_cache_on_disk_is_never_hashed_and_never_leaves_stale_results(bucket, tmp_path):
    folder, sessions = bucket
    cache = shutil.copytree(folder, tmp_path / "cache")
    project = paper_project(tmp_path, {"data.recording": "../cache", "data.allen.download": False})

    output = project.run(sys.executable, "-c", AUDITED, "repro", "prepare")
    opened = [line for line in output.splitlines() if line.startswith("opened")]
    assert any(line.endswith("work/recording.npz") for line in opened)
    assert not [line for line in opened if "session_" in line or "natural_movie" in line]
    project.commit()
    total = ingested(project).counts.sum()

    # A temporary copy finds the same files by the same relative path, and sees no change.
    assert stages_run(project.dvc("exp", "run", "--temp", "prepare")) == [WATCH]

    # Replaced by a file of the same size, in which one unit's spikes all come too late.
    unit = sessions[0].good[0]
    sessions[0].trains[unit], train = sessions[0].trains[unit] + 1000, sessions[0].trains[unit]
    write_nwb(nwb_path(cache, SESSIONS[0]), sessions[0])
    sessions[0].trains[unit] = train
    assert (
        nwb_path(cache, SESSIONS[0]).stat().st_size == nwb_path(folder, SESSIONS[0]).stat().st_size
    )
    assert stages_run(project.dvc("exp", "run", "--temp", "ingest")) == [WATCH, "ingest"]
    assert stages_run(project.dvc("repro", "ingest")) == [WATCH]  # restored from the run cache
    assert ingested(project).counts.sum() == total - sessions[0].expected(ids=[unit]).sum()

    project.set({"data.allen.sessions": [SESSIONS[1]]})
    assert stages_run(project.dvc("repro", "ingest")) == [WATCH, "ingest"]
    np.testing.assert_array_equal(ingested(project).counts, sessions[1].expected())

    # The first commit's result is in the run cache, but was made from the file since replaced.
    project.run("git", "checkout", ".")
    project.dvc("repro", "ingest")
    assert ingested(project).counts.sum() == total - sessions[0].expected(ids=[unit]).sum()
