"""Experiments, comparisons and remotes, on the main fit."""

import json
import shlex

import numpy as np
import pytest
from pipeline_support import MAIN_FIT, shell_blocks, small_project, stages_run

from spikesight.decoders.checkpoint import Checkpoint

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = small_project(tmp_path_factory.mktemp("experiments"), with_code=True)
    assert stages_run(project.dvc("repro", "evaluate")) == MAIN_FIT
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


def test_a_parameter_reruns_only_what_depends_on_it(project):
    def changed(*settings):
        flags = [part for setting in settings for part in ("-S", setting)]
        stages = stages_run(project.dvc("exp", "run", "evaluate", *flags))
        return stages, project.json("metrics/scores.json")

    stages, scores = changed("population.area=LGd")
    assert (stages, scores["frames"]["cells"]) == (MAIN_FIT[1:], 16)

    stages, scores = changed("decoder=ridge")
    assert (stages, scores["frames"]["decoder"]) == (MAIN_FIT[2:], "ridge")

    stages, scores = changed("population.area=null", "population.cells=40", "population.window=1:5")
    assert (stages, scores["frames"]["cells"]) == (MAIN_FIT[1:], 40)
    design = Checkpoint.load(project / "work/checkpoints/frames.npz").design
    assert (design.population.area, design.population.window) == ((), (1, 5))

    stages, scores = changed("split.kind=repeats")
    assert (stages, list(scores)) == (MAIN_FIT[1:], ["repeats"])


def test_a_mask_is_tracked_and_a_plain_file_replaces_the_named_movie(project):
    output = project.dvc("exp", "run", "-S", "split.region=mask.npy", succeeds=False)
    assert "a mask should be a file in data/" in output
    project.set({"split.region": "data/mask.npy"})
    for rows in (8, 12):
        np.save(project / "data/mask.npy", np.repeat(np.arange(16)[:, None] < rows, 16, axis=1))
        project.dvc("exp", "run", "evaluate", "-S", "data.movie=data/movie.npz")
        assert project.json("metrics/scores.json")["frames"]["region"]["share"] == rows / 16


def test_temporary_and_queued_experiments_run_the_code_of_their_snapshot(project):
    stage = "src/spikesight/pipeline/evaluate.py"
    project.edit(stage, '"gain_db": scores', '"code": 1, "gain_db": scores')
    project.dvc("exp", "run", "evaluate", "--queue", "--name", "queued")
    project.edit(stage, '"code": 1', '"code": 2')
    # The workspace is now importable, as an editable install would make it.
    project.environment = project.environment | {"PYTHONPATH": str(project / "src")}
    project.dvc("exp", "run", "--run-all")

    # Once the copy is made, the first stage to run changes the workspace's code again.
    spoil = f'sed -i.old \'s/"code": 2/"code": 3/\' {shlex.quote(str(project / stage))}'
    command = "python -m src.spikesight.pipeline.evaluate"
    project.edit("dvc.yaml", f"cmd: {command}", f"cmd: {json.dumps([spoil, command])}")
    project.dvc("exp", "run", "evaluate", "--temp", "--name", "temporary")
    assert '"code": 3' in (project / stage).read_text()

    shown = json.loads(project.dvc("exp", "show", "--json"))[1]["experiments"]
    ran = {
        run["name"]: run["data"]["metrics"]["metrics/summary.json"]["data"]["frames"]["code"]
        for run in (experiment["revs"][0] for experiment in shown)
    }
    assert ran == {"queued": 1, "temporary": 2}
    assert "code" not in project.json("metrics/summary.json")["frames"]


def test_two_commits_compare_on_a_clone_and_a_checkpoint_survives_a_remote(project, tmp_path):
    before = project.json("metrics/summary.json")["frames"]["gain_db"]
    project.set({"population.area": "CA1"})
    project.dvc("repro", "evaluate")
    after = project.json("metrics/summary.json")["frames"]["gain_db"]
    assert after < before
    project.dvc("remote", "add", "--default", "store", tmp_path / "remote")
    project.commit()
    project.dvc("push", "train")
    clone = project.clone(tmp_path / "clone")

    diff = json.loads(clone.dvc("metrics", "diff", "HEAD~1", "HEAD", "--json"))
    gain = diff["metrics/summary.json"]["frames.gain_db"]
    assert (gain["old"], gain["new"]) == (before, after)

    targets = ["plots/per_frame.csv", "plots/reconstructions.png"]
    plots = json.loads(
        clone.dvc("plots", "diff", "HEAD~1", "HEAD", "--json", "--targets", *targets)
    )
    points = plots["data"][targets[0]][0]["content"]["data"]["values"]
    assert {point["rev"] for point in points} == {"HEAD~1", "HEAD"}
    assert len(plots["data"][targets[1]]) == 2

    lines = "".join(shell_blocks("pipeline.md")).splitlines()
    [documented] = [line for line in lines if line.startswith("dvc exp show")]
    table = clone.run(*shlex.split(documented, comments=True), "--num", "2")
    assert all(str(text) in table for text in ("VISp", "CA1", before, after))
    assert max(map(len, table.splitlines())) <= 100

    checkpoint = "work/checkpoints/frames.npz"
    assert not (clone / checkpoint).exists()
    clone.dvc("pull", "train")
    assert (clone / checkpoint).read_bytes() == (project / checkpoint).read_bytes()
    assert Checkpoint.load(clone / checkpoint).design.population.area == ("CA1",)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("network.epochs=abc", "`network.epochs` is 'abc'"),
        ("population.area=V7", "There is no area 'V7'. Choose from: VISp, LGd, CA1."),
        ("population.cells=25", "VISp has 24 cells"),
    ],
)
def test_a_bad_parameter_gets_one_message_before_any_training(project, setting, message):
    kept = set((project / ".scratch").rglob("*"))
    output = project.dvc("exp", "run", "-S", setting, succeeds=False)
    assert output.count("spikesight: ") == 1
    assert message in output
    assert "Traceback" not in output
    assert len(stages_run(output)) == 1
    assert set((project / ".scratch").rglob("*")) == kept
