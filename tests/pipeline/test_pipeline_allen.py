"""The paper's preset on a small simulated cache, and inputs that DVC watches but does not hash."""

import shutil
import sys

import numpy as np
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
    return folder, write_cache(folder, n_frames=90, areas=AREAS, units_per_area=2)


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
