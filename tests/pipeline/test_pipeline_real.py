"""Real spikes through `dvc exp run -S`."""

import pytest
from allen.bucket import serve
from pipeline_support import Project, isolated, new_project

from spikesight.data.anatomy import REGIONS

pytestmark = pytest.mark.slow


def experiment(project, target, **settings):
    flags = [part for name, value in settings.items() for part in ("-S", f"{name}={value}")]
    project.dvc("exp", "run", target, *flags)


def test_every_cortical_area_beats_every_hippocampal_one(reference_data, tmp_path):
    project, folder = new_project(tmp_path), reference_data / "allen-movie-one"
    settings = {
        "data.recording": f"'{folder / 'session_791319847_1s_bins.npz'}'",
        "data.movie": f"'{folder / 'movie_1s_means.npy'}'",
        "split.kind": "repeats",
    }
    experiment(project, "study@areas", **settings)
    table = project.study("areas").query("not shuffle").set_index("population")
    assert not table["simulated"].any()
    cortex, hippocampus = (table.loc[list(REGIONS[r])] for r in ("Visual cortex", "Hippocampus"))
    for score in ("ssim", "psnr"):
        assert cortex[score].min() > hippocampus[score].max()


def test_fifty_real_units_beat_the_published_network(reference_data, tmp_path):
    project, folder = new_project(tmp_path), reference_data / "allen-movie-one"
    settings = {
        "data.recording": f"'{folder / 'visp_50_units_one_trial.npz'}'",
        "data.movie": f"'{folder / 'movie.mp4'}'",
        "data.crop": 256,
        "split.kind": "frames",
        "split.test_frames": f"'{reference_data / 'yardstick/test_frames.txt'}'",
        "decoder": "template",
    }
    experiment(project, "evaluate", **settings)
    scores = project.json("metrics/scores.json")["frames"]
    assert (scores["cells"], scores["test_frames"]) == (50, 100)
    assert scores["ssim"] > 0.514
    assert scores["psnr"] > 14.13


def test_the_v4_preset_runs_on_its_download(reference_data, tmp_path):
    outside = Project(tmp_path, isolated(tmp_path / "home"))
    outside.run("spikesight", "init", "v4", "--preset", "v4")
    project = Project(tmp_path / "v4", outside.environment)
    with serve(reference_data / "macaque-v4") as server:
        project.run("spikesight", "download", "--v4", "downloads", "--base-url", server.url)
    experiment(project, "evaluate", **{"decoder": "ridge", "split.max_folds": 1})
    scores = project.json("metrics/scores.json")["clips"]
    assert (scores["cells"], scores["test_frames"], scores["simulated"]) == (89, 240, False)
    assert scores["scaled_score"] > 0.2
