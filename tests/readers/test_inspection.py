from argparse import ArgumentParser

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from planted import AREAS, COUNTS, frame_rows, spike_rows
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from spikesight import read_recording
from spikesight.cli import inspect as command
from spikesight.readers.inspection import describe, inspect


def watching(latencies, persistence, seed=0):
    """Simulated cells that follow one pixel each, so many seconds late. None ignores the movie."""
    rng = np.random.default_rng(seed)
    noise = gaussian_filter(rng.normal(size=(600, 8, 8)), (0, 1, 1))
    light = lfilter([1], [1, -persistence], noise, axis=0)
    light /= light.std()
    start = 1 + np.arange(4 * 600) / 30
    trains, areas = [], []
    for area, latency in latencies.items():
        for pixel in rng.choice(64, 25):
            drive = light.reshape(600, -1)[:, pixel] * rng.choice([-1, 1])
            drive = rng.permutation(drive) if latency is None else drive
            onsets = start.repeat(rng.poisson(np.tile(np.maximum(1 + drive, 0), 4)))
            trains.append(onsets + rng.random(len(onsets)) / 30 + (latency or 0))
            areas.append(area)
    return {
        "source": trains,
        "movie": np.clip(128 + 30 * light, 0, 255),
        "frame_times": start,
        "unit_table": pd.DataFrame({"area": areas}),
    }


@pytest.mark.parametrize("persistence", [0, 0.9])
def test_planted_latencies_are_found(persistence):
    planted = {"early": 0.033, "between": 0.05, "late": 0.14, "blind": None}
    areas = inspect(read_recording(**watching(planted, persistence))).areas
    assert np.isnan(areas.loc["blind", "latency"])
    for area in ("early", "between", "late"):
        assert areas.loc[area, "latency"] / 30 == pytest.approx(planted[area], abs=0.01)


def test_a_latency_already_allowed_for_is_subtracted():
    inspection = inspect(read_recording(**watching({"V1": 0.1}, 0.9), latency=0.2))
    assert inspection.areas.loc["V1", "latency"] == pytest.approx(-3, abs=0.3)
    assert "Spikes lead the movie" in describe(inspection)


def test_rates_and_reliability_use_valid_counts_only():
    valid = np.ones((3, 20), bool)
    valid[1, :5] = False
    units = inspect(read_recording({"counts": COUNTS, "valid": valid})).units
    for unit in range(4):
        counts = COUNTS[..., unit]
        expected = np.corrcoef(counts[::2, 5:].mean(0), counts[1, 5:])[0, 1]
        assert units["reliability"][unit] == pytest.approx(expected)
        expected = np.ma.array(counts, mask=~valid).mean(0).mean()
        assert units["spikes_per_frame"][unit] == pytest.approx(expected)


def test_text_raster_shows_the_counts():
    counts = np.array([[0, 1, 2, 3, 4, 0]])[..., None]
    text = describe(inspect(read_recording({"counts": counts, "area": "V\x1b1", "simulated": 1})))
    assert "V?1 0 | .:+# |" in text
    assert "1 simulated" in text


@pytest.mark.parametrize("kind", ["times", "counts", "movie"])
def test_command(tmp_path, monkeypatch, capsys, kind):
    monkeypatch.chdir(tmp_path)
    spike_rows().replace("retina", r"$\odd$").to_csv("s.csv")
    frame_rows().to_csv("t.csv")
    np.savez("s.npz", counts=COUNTS[:1], area=AREAS)
    if kind == "movie":
        read_recording(**watching({"V1": 0.1}, 0.9)).save("s.npz")
    parser = ArgumentParser()
    command.add_arguments(parser)
    given = ["s.csv", "--frame-times", "t.csv"] if kind == "times" else ["s.npz"]
    command.run(parser.parse_args([*given, "--out", "look.png"]))
    row = next(x.split() for x in capsys.readouterr().out.split("\n") if x.split()[:1] == ["V1"])
    assert row[1] == ("25" if kind == "movie" else "2")
    if kind == "times":
        assert float(row[2]) == pytest.approx(30 * COUNTS[..., :2].mean(), abs=0.01)
    assert np.asarray(Image.open("look.png").convert("L")).std() > 10
