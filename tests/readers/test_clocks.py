"""Spoilt pulses and clocks give the planted counts, missing frames or a refusal."""

import numpy as np
import pandas as pd
import pytest
from clocks import is_stopped
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from spikesight import InputError, read_recording
from spikesight.simulation import make_movie

REPEATS, FRAMES, UNITS, RATE = 6, 240, 30, 30
# The tolerance, in frames. Up to the latency that cells may have, an offset looks like one.
LEAD, LAG, DRIFT = 3, 16, 1.5

_rng = np.random.default_rng(0)
_light = gaussian_filter(_rng.normal(size=(FRAMES, 8, 8)), (1, 1, 1))
_light /= _light.std()
MOVIE = np.clip(128 + 40 * _light, 0, 255).astype(np.uint8)
_drive = _light.reshape(FRAMES, -1)[:, ::2][:, :UNITS]
COUNTS = _rng.poisson(np.exp(0.8 * _drive), (REPEATS, FRAMES, UNITS))


def experiment(pause):
    """The onsets (repeats, frames), and spikes in the middle of their frames."""
    onsets = 20 + (FRAMES / RATE + pause) * np.arange(REPEATS)[:, None] + np.arange(FRAMES) / RATE
    middles = onsets.ravel() + 0.5 / RATE
    return onsets, [np.repeat(middles, unit.ravel()) for unit in COUNTS.transpose(2, 0, 1)]


ONSETS, TRAINS = experiment(pause=2)


def read(trains=TRAINS, onsets=ONSETS, **keywords):
    return read_recording(trains, frame_times=np.ravel(onsets), movie=MOVIE, **keywords)


@settings(max_examples=120)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 2]))
def test_spoilt_pulses_never_put_counts_on_the_wrong_frame(seed, pause):
    rng = np.random.default_rng(seed)
    onsets, trains = experiment(pause)
    pulses = onsets.ravel()
    n_dropped, n_doubled, n_added = rng.integers(0, 3, 3)
    doubled = rng.choice(pulses, n_doubled) + rng.uniform(0.0001, 0.005, n_doubled)
    added = rng.uniform(pulses[0] - 1, pulses[-1] + 1, n_added)
    kept = np.delete(pulses, rng.choice(len(pulses), n_dropped))
    try:
        recording = read(trains, np.sort([*kept, *doubled, *added]), skip_clock_check=True)
    except InputError:
        assert n_dropped + n_doubled + n_added > 0
        return
    for repeat in range(recording.n_repeats):
        valid = recording.valid(repeat)
        np.testing.assert_array_equal(recording.counts[repeat][valid], COUNTS[repeat][valid])


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([0, 2]))
def test_a_clock_that_is_out_is_refused_and_then_mended(seed, pause):
    rng = np.random.default_rng(seed)
    onsets, trains = experiment(pause)
    shift, stretch = rng.choice([-1, 0, 1], 2) * 10 ** rng.uniform([-2, -4], [0.5, -2])

    def spike_clock(times):
        return times + shift + stretch * (times - 20)

    trains = [spike_clock(train) for train in trains]
    error = RATE * (spike_clock(onsets) - onsets)
    try:
        read(trains, onsets)
    except InputError:
        assert np.abs(error).max() > 0.5
    else:
        assert -LEAD < error.mean() < LAG
        assert np.abs(error - error.mean()).max() < DRIFT
    pulses = np.array([25.0, 40, 55])
    sync = pd.DataFrame({"frame_clock": pulses, "spike_clock": spike_clock(pulses)})
    np.testing.assert_array_equal(read(trains, onsets, sync_pulses=sync).counts, COUNTS)


def test_an_offset_is_estimated_and_can_be_given():
    late = [train + 1.5 for train in TRAINS]
    with pytest.raises(InputError, match=r"peak 1\.5 s after.*--clock-offset"):
        read(late)
    np.testing.assert_array_equal(read(late, clock_offset=1.5).counts, COUNTS)
    pooled = read([{0: TRAINS[0]}, {1: late[1]}], clock_offset=[0, 1.5])
    np.testing.assert_array_equal(pooled.counts, COUNTS[..., :2])


def test_one_shifted_repeat_is_found_in_counts():
    counts = COUNTS.copy()
    counts[3] = np.roll(counts[3], 2, axis=0)
    with pytest.raises(InputError, match="Repeat 3 lags the others by 2 frames"):
        read_recording(counts)
    np.testing.assert_array_equal(read_recording(counts, skip_clock_check=True).counts, counts)


def test_both_edges_of_an_even_pulse_are_noticed():
    rng = np.random.default_rng(0)
    trains = [np.sort(train + rng.uniform(-0.5, 0.5, len(train)) / RATE) for train in TRAINS]
    with pytest.raises(InputError, match="both edges"):
        read(trains, np.c_[ONSETS.ravel(), ONSETS.ravel() + 0.5 / RATE])


def test_sync_pulses_that_are_out_of_step_are_refused():
    sync = pd.DataFrame({"frame_clock": [1, 2, 3, 4], "spike_clock": [1, 2, 4, 5]})
    with pytest.raises(InputError, match="keep step"):
        read(sync_pulses=sync)


@pytest.mark.parametrize("drive", [0, 0.7])
def test_aligned_simulations_are_not_stopped(drive):
    movie = make_movie(150, 16, seed=1)
    assert not any(is_stopped(seed, movie, drive) for seed in range(15))


@pytest.mark.parametrize(
    ("name", "has_movie"),
    [
        ("allen-movie-one/session_791319847_1s_bins.npz", False),
        ("allen-movie-one/visp_50_units_one_trial.npz", True),
        ("yardstick/weak.npz", True),
        ("cat-v1-bars/recording.npz", False),
    ],
)
def test_real_recordings_are_not_stopped(reference_data, name, has_movie):
    stored = read_recording(reference_data / name)
    counts, rate = stored.counts[..., :100], stored.frame_rate or 30
    movie = reference_data / "allen-movie-one/movie.mp4" if has_movie else stored.movie
    repeat, frame = np.divmod(np.arange(counts[..., 0].size), stored.n_frames)
    start = (repeat * stored.n_frames + frame) / rate
    trains = [np.repeat(start + 0.5 / rate, x.ravel()) for x in counts.transpose(2, 0, 1)]
    times = pd.DataFrame({"frame": frame, "start": start})
    np.testing.assert_array_equal(
        read_recording(trains, frame_times=times, movie=movie).counts, counts
    )
