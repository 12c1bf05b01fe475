import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spikesight.data.anatomy import AREAS, REGIONS
from spikesight.data.recording import Recording
from spikesight.simulation import AREA_MODELS, AreaModel, make_movie, simulate
from spikesight.simulation.__main__ import main
from spikesight.simulation.tuning import DIRECTIONS, rf_area, selectivity
from spikesight.util.errors import InputError

DATA = Path(__file__).parents[1] / "data"
QUICK = {"tuning": False, "spike_times": False}
POISSON = {"noise": 0, "drift": 0, **QUICK}


@pytest.fixture(scope="module")
def movie():
    return np.load(DATA / "movie.npz")["movie"]


@pytest.fixture(scope="module")
def shipped():
    return Recording.load(DATA / "recording.npz")


def reliability(recording, area):
    """The mean correlation between a cell's responses in odd and in even repeats."""
    counts = recording.counts[:, :, recording.units["area"] == area]
    odd, even = counts[::2].sum(axis=0).T, counts[1::2].sum(axis=0).T
    return np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(odd, even, strict=True)])


def test_the_command_reproduces_the_shipped_example(tmp_path, monkeypatch, movie, shipped):
    monkeypatch.setattr(sys, "argv", ["simulation", str(tmp_path)])
    main()
    fresh = Recording.load(tmp_path / "recording.npz")
    # Rounding differs between processors and library versions, and can flip a random draw.
    assert np.abs(np.load(tmp_path / "movie.npz")["movie"] - movie.astype(int)).mean() < 0.1
    assert (fresh.counts == shipped.counts).mean() > 0.98
    assert fresh.provenance == shipped.provenance
    assert list(fresh.units) == list(shipped.units)
    assert fresh.simulated and fresh.movie is None and fresh.frame_rate == 30
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 7e6


def test_the_command_keeps_existing_files(tmp_path, monkeypatch, capsys):
    (tmp_path / "recording.npz").write_text("a lab's own")
    monkeypatch.setattr(sys, "argv", ["simulation", str(tmp_path)])
    with pytest.raises(SystemExit):
        main()
    assert "will not overwrite" in capsys.readouterr().err
    assert (tmp_path / "recording.npz").read_text() == "a lab's own"


def test_the_example_has_the_papers_areas_with_plausible_cells(shipped):
    by_area = shipped.units.assign(rate=30 * shipped.counts.mean(axis=(0, 1))).groupby("area")
    mean = by_area.mean(numeric_only=True)
    cortex = list(REGIONS["Visual cortex"])
    assert tuple(AREA_MODELS) == AREAS == tuple(shipped.units["area"].unique())
    assert by_area.size()[[*cortex, "LGd", "LP", "CA1"]].min() >= 100
    assert (by_area["session"].nunique() == 4).all()
    assert mean["rate"].between(4.5, 11).all()
    assert mean["area_rf"][["LGd", "VISp", "VISl", "VISam"]].is_monotonic_increasing
    assert mean["g_osi_dg"][cortex].min() > 2 * mean["g_osi_dg"][["LGd", "CA1"]].max()


def test_neighbouring_frames_are_alike_and_no_view_returns():
    frames = make_movie(2700, 24, seed=1).reshape(2700, -1)
    similarity = np.corrcoef(frames)
    assert np.median(np.diag(similarity, 1)) > 0.9
    assert np.triu(similarity, 60).max() < np.median(np.diag(similarity, 1))


def test_amplitude_falls_as_one_over_frequency(movie):
    windowed = (movie - movie.mean(axis=(1, 2), keepdims=True)) * np.outer(*[np.hanning(64)] * 2)
    amplitude = np.sqrt(np.mean(np.abs(np.fft.rfft2(windowed)) ** 2, axis=0))
    frequency = np.arange(2, 17)
    slope = np.polyfit(np.log(frequency), np.log(amplitude[frequency, frequency]), 1)[0]
    assert -1.8 < slope < -0.8


@pytest.mark.parametrize("size", [7, 33])
def test_the_seed_fixes_the_movie_at_any_length(size):
    short = make_movie(20, size, seed=3)
    assert short.shape == (20, size, size) and short.dtype == np.uint8
    assert np.array_equal(short, make_movie(150, size, seed=3)[:20])
    assert not np.array_equal(short, make_movie(20, size, seed=4))


def test_reliability_follows_drive_and_vanishes_without_it(movie):
    areas = {str(drive): AreaModel(40, drive) for drive in (0, 0.2, 0.5, 0.9)}
    recording = simulate(movie, areas, **QUICK)
    found = [reliability(recording, area) for area in areas]
    assert abs(found[0]) < 0.03
    assert np.diff(found).min() > 0.02


def test_cells_without_drive_ignore_the_movie(movie):
    first, second = (simulate(m, {"A": AreaModel(5, 0)}, **QUICK) for m in (movie, 255 - movie))
    assert np.array_equal(first.counts, second.counts)


@pytest.mark.parametrize("latency", [0, 1, 2, 6])
def test_the_response_to_a_flash_peaks_at_the_latency(latency):
    flash = np.full((40, 40, 40), 128, np.uint8)
    flash[10] = np.kron(np.indices((4, 4)).sum(axis=0) % 2 * 200 + 28, np.ones((10, 10)))
    model = AreaModel(100, drive=1, latency=latency, rate=30)
    response = simulate(flash, {"A": model}, **POISSON).counts.sum(axis=(0, 2))
    assert response.argmax() == 10 + latency
    assert np.ptp(response[:10]) < 0.05 * response.max()  # nothing foretells the flash


def test_a_blank_movie_gives_poisson_counts_at_the_planted_rate():
    blank = np.zeros((100, 8, 8), np.uint8)
    counts = simulate(blank, {"A": AreaModel(400, rate=12)}, n_repeats=10, **POISSON).counts
    assert 30 * counts.mean() == pytest.approx(12, rel=0.1)
    assert np.mean(counts.var(axis=(0, 1)) / counts.mean(axis=(0, 1))) == pytest.approx(1, abs=0.02)


def test_noise_is_shared_within_an_animal_and_follows_its_running(movie):
    recording = simulate(movie, {"A": AreaModel(200, 0)}, n_repeats=20, n_animals=2, **QUICK)
    counts = recording.counts.reshape(-1, 200)
    one, two = (counts[:, recording.units["session"] == name] for name in ("mouse1", "mouse2"))
    half = one[:, :50].sum(axis=1)
    assert np.corrcoef(half, one[:, 50:].sum(axis=1))[0, 1] > 0.2
    assert abs(np.corrcoef(half, two.sum(axis=1))[0, 1]) < 0.1
    speed = recording.behaviour["mouse1:running_speed"]
    assert np.corrcoef(half, speed.ravel())[0, 1] > 0.15
    assert speed.mean(axis=0).var() < 0.2 * speed.var()  # not locked to the movie


def test_drift_changes_log_rates_by_the_planted_amount(movie):
    model = AreaModel(200, 0, rate=40)
    counts = simulate(movie, {"A": model}, n_repeats=2, noise=0, drift=1, **QUICK).counts
    first, second = counts.sum(axis=1)
    assert np.log(second / first).std() == pytest.approx(0.5, rel=0.15)  # half a session apart


def test_spike_times_agree_with_counts_and_switches_change_none(movie):
    areas = {"A": AreaModel(12), "B": AreaModel(3)}
    full, quick = simulate(movie, areas, seed=5), simulate(movie, areas, seed=5, **QUICK)
    assert np.array_equal(full.counts, quick.counts)
    assert not np.array_equal(full.counts, simulate(movie, areas, seed=6, **QUICK).counts)
    assert quick.interval_counts is None and "area_rf" not in quick.units
    assert full.example_spikes["unit_id"].nunique() == 13
    for unit, spikes in full.example_spikes.groupby("unit_id"):
        counted = np.histogram(spikes["time"], np.arange(301) / 30)[0]
        assert np.array_equal(counted, full.counts[0, :300, unit])


def test_measured_tuning_follows_what_was_planted(movie):
    plain = AreaModel(40, drive=1, orientation=1, direction=0, rf_size=6)
    areas = {
        "plain": plain,
        "concentric": replace(plain, orientation=0),
        "directional": replace(plain, direction=1),
        "wide": replace(plain, rf_size=12),
    }
    units = simulate(movie, areas, n_repeats=1, spike_times=False).units
    mean = units.groupby("area").mean(numeric_only=True)
    assert mean["g_osi_dg"]["concentric"] < 0.1 < 0.4 < mean["g_osi_dg"]["plain"]
    assert mean["g_osi_sg"]["concentric"] < mean["g_osi_sg"]["plain"]
    assert mean["g_dsi_dg"]["plain"] < 0.1 < 0.3 < mean["g_dsi_dg"]["directional"]
    assert mean["area_rf"]["wide"] > 1.3 * mean["area_rf"]["plain"]


def test_indices_on_cases_worked_by_hand():
    curves = np.array([[1] * 8, [3, 0, 0, 0, 1, 0, 0, 0], [3, 0, 1, 0, 3, 0, 1, 0], [0] * 8])
    np.testing.assert_allclose(selectivity(curves, 2 * DIRECTIONS), [0, 1, 0.5, np.nan], atol=1e-9)
    np.testing.assert_allclose(selectivity(curves, DIRECTIONS), [0, 0.5, 0, np.nan], atol=1e-9)
    counts = np.zeros((9, 9))
    assert np.isnan(rf_area(counts))
    counts[2:4, 2:4] = 10
    counts[6:8, 6:8] = 9  # a second, weaker field does not count
    assert rf_area(counts) == 400


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda movie: AreaModel(0), "n_units"),
        (lambda movie: AreaModel(5, drive=2), "drive"),
        (lambda movie: AreaModel(5, latency=1.5), "latency"),
        (lambda movie: AreaModel(5, rate=np.nan), "rate"),
        (lambda movie: make_movie(0, 16), "n_frames"),
        (lambda movie: simulate(movie / 255), "uint8"),
        (lambda movie: simulate(movie, {}), "no areas"),
        (lambda movie: simulate(movie, n_animals=0), "n_animals"),
        (lambda movie: simulate(movie, drift=-1), "drift"),
    ],
)
def test_bad_settings_are_named(movie, call, message):
    with pytest.raises(InputError, match=message):
        call(movie)
