import numpy as np
import pytest
from study_support import run

from spikesight.simulation import AreaModel, make_movie, simulate

pytestmark = pytest.mark.slow
QUICK = {"tuning": False, "spike_times": False}


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("SPIKESIGHT_WORKERS", "1")


@pytest.fixture(scope="module")
def graded():
    drives = {"strong": 0.9, "middling": 0.45, "weak": 0.2, "blind": 0}
    areas = {name: AreaModel(160, drive=drive) for name, drive in drives.items()}
    return simulate(make_movie(720, 24, seed=2), areas, noise=0, drift=0, **QUICK)


def test_areas_are_ordered_by_their_drive(graded):
    table = run(graded, {"area": "each", "cells": 50}, splits=("frames", "clips")).table
    for _, rows in table.groupby("split"):
        order = rows.sort_values("scaled_score", ascending=False)["population"]
        assert order.tolist() == ["strong", "middling", "weak", "blind"]


def test_quality_saturates_with_cell_count(graded):
    psnr = run(graded, {"area": "strong", "cells": [5, 20, 80, 160]}).table["psnr"].to_numpy()
    gain_per_doubling = np.diff(psnr) / [2, 2, 1]
    assert gain_per_doubling[0] > 1
    assert -0.2 < gain_per_doubling[-1] < gain_per_doubling[0] / 2


def test_shuffles_are_at_the_mean_frames_level(graded):
    splits = ("frames", "clips", "repeats")
    table = run(graded, {"area": "strong", "shuffle": True}, splits=splits).table
    np.testing.assert_allclose(table["psnr"], table["mean_frame_psnr"], atol=0.2)
    np.testing.assert_allclose(table["ssim"], table["mean_frame_ssim"], atol=0.03)


def test_the_delay_curve_peaks_at_the_latency():
    areas = {"early": AreaModel(150, latency=1), "late": AreaModel(150, latency=4)}
    recording = simulate(make_movie(1800, 16, seed=0)[::3], areas, **QUICK)
    table = run(recording, {"area": "each", "delay": list(range(7))}, splits=("clips",)).table
    assert table.set_index("delay").groupby("population")["psnr"].idxmax().to_dict() == {
        "early": 1,
        "late": 4,
    }


def test_averaging_trials_helps(graded):
    psnr = run(graded, {"area": "middling", "trials": [1, 3, None]}).table["psnr"]
    assert (psnr.diff().dropna() > 0.5).all()


def test_a_decoder_fed_other_cells_is_no_better_than_the_mean_frame(graded):
    groups = {"both": ["middling", "weak", "absent"]}
    table = run(graded, {"area": ["strong", "both"]}, groups=groups, matrix=True).table
    assert table["cells"].tolist() == [160, 320, 160, 160, 160, 160]
    matrix = table[table["tested_on"] != ""]
    gain, own = (
        matrix["psnr"] - matrix["mean_frame_psnr"],
        matrix["population"] == matrix["tested_on"],
    )
    assert gain[own].min() > 3
    assert gain[~own].max() < 0.3


def test_behaviour_alone_recognises_a_known_movie_but_not_unseen_footage(small):
    table = run(small, {"source": "behaviour"}, splits=("frames", "clips")).table.set_index("split")
    assert table["scaled_score"]["frames"] > 0.5 > 0.15 > table["scaled_score"]["clips"]


def test_guessing_among_a_few_frames_does_not_pass_for_decoding():
    """With 30 frames, one lucky guess in 30 is exact, which would add 1.5 dB to the mean."""
    recording = simulate(make_movie(900, 16, seed=0)[::30], {"a": AreaModel(200, rate=90)}, **QUICK)
    table = run(recording, {"shuffle": True, "draw": list(range(20))}, splits=("repeats",)).table
    assert abs((table["psnr"] - table["mean_frame_psnr"]).median()) < 0.1
