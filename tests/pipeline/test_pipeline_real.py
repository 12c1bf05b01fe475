"""Real spikes through `dvc exp run -S`."""

import pytest
from pipeline_support import new_project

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
