import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from planted import COUNTS, MOVIE, ONSETS, RATE, SAMPLES, TIMES, assert_planted, frame_rows

from spikesight import InputError, read_recording
from spikesight.readers.timing.frame_times import Playback, read_frame_times

ROWS = frame_rows()


def read(frame_times, spikes=TIMES, movie=MOVIE, **keywords):
    return read_recording(spikes, frame_times=frame_times, movie=movie, **keywords)


def valid(recording):
    return np.array([recording.valid(repeat)[:, 0] for repeat in range(recording.n_repeats)])


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        ROWS.drop(columns="stop"),
        ROWS.drop(columns="frame"),
        ROWS.sample(frac=1, random_state=0),
        ROWS.assign(frame=ROWS["frame"] + 1),
        ROWS.drop(columns="stop").assign(duration=1 / 30, repeat=np.repeat([1, 2, 3], 20)),
        pd.DataFrame({"Frame #": ROWS["frame"], "Onset (ms)": ROWS["start"] * 1000}),
        pd.DataFrame({"frame": ROWS["frame"], "start_sample": ONSETS.ravel()}),
        pd.concat([ROWS, pd.DataFrame({"frame": [-1], "start": [1.0], "stop": [2.0]})]),
        # Logged at every refresh of a 60 Hz screen.
        pd.concat([ROWS, ROWS.assign(start=ROWS["start"] + 1 / 60)]).drop(columns="stop"),
    ],
)
@pytest.mark.parametrize("movie", [MOVIE, None])
def test_tables(tmp_path, table, movie):
    table.to_csv(tmp_path / "t.csv", index=False)
    recording = read(tmp_path / "t.csv", SAMPLES, movie, sampling_rate=RATE)
    assert_planted(recording)
    assert recording.frame_rate == pytest.approx(30)


def test_plain_lists(tmp_path):
    onsets = ROWS["start"].to_numpy()
    np.savetxt(tmp_path / "column.txt", onsets, header="photodiode 1")
    np.savetxt(tmp_path / "row.csv", onsets[None], delimiter=",")
    np.save(tmp_path / "t.npy", onsets)
    scipy.io.savemat(tmp_path / "t.mat", {"frameTimes": onsets})
    for source in [*tmp_path.iterdir(), onsets, list(onsets), ROWS["start"]]:
        assert_planted(read(source))


def test_a_matrix_of_onsets_and_named_vectors(tmp_path):
    np.savez(tmp_path / "t.npz", **{name: ROWS[name] for name in ROWS})
    for source in (ONSETS / RATE, ONSETS.T / RATE, tmp_path / "t.npz"):
        assert_planted(read(source))


def test_repeat_onsets():
    onsets = ONSETS[:, 0] / RATE
    assert_planted(read(onsets, frame_rate=30))
    assert_planted(read(pd.DataFrame({"start": onsets, "stop": onsets + 20 / 30})))
    np.testing.assert_array_equal(read([onsets[0]], frame_rate=30).counts, COUNTS[:1])
    with pytest.raises(InputError, match="give --frame-rate"):
        read(onsets)
    with pytest.raises(InputError, match="too close for its repeats"):
        read(onsets, frame_rate=3)


@pytest.mark.parametrize("columns", [["frame", "start", "stop"], ["frame", "start"], ["start"]])
def test_dropped_frames_and_a_partial_last_repeat(columns):
    shown = np.ones((3, 20), bool)
    shown[0, 4] = shown[1, 10:12] = shown[2, 13:] = False
    recording = read(ROWS[columns][shown.ravel()])
    np.testing.assert_array_equal(valid(recording), shown)
    np.testing.assert_array_equal(recording.counts[shown], COUNTS[shown])


@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 2.0]), st.booleans())
def test_onsets_are_placed_rightly_or_not_at_all(seed, pause, skips):
    rng = np.random.default_rng(seed)
    repeat, frame = np.divmod(np.arange(6 * 200 - rng.choice([0, 77])), 200)
    start = (repeat * 200 + frame) / 30 + repeat * pause + rng.normal(0, 0.001, len(frame))
    faults = rng.choice(len(frame), rng.integers(0, 4), replace=False)
    if skips:
        frame, start = np.delete(frame, faults), np.delete(start, faults)
    else:
        start += np.isin(np.arange(len(frame)), faults).cumsum() / 30
    try:
        shown, _ = read_frame_times(start, Playback(200))
    except InputError:
        assert len(faults) > 0
    else:
        np.testing.assert_array_equal(shown.frame, frame[np.searchsorted(start, shown.start)])
        assert len(shown.frame) >= 0.75 * len(frame)


@pytest.mark.parametrize("lost", [range(850, 870), [800]])
def test_a_gap_in_the_last_repeat_does_not_shift_it(lost):
    repeat, frame = np.divmod(np.delete(np.arange(1000), lost), 200)
    shown, notes = read_frame_times(repeat * 10 + frame / 30, Playback(200))
    np.testing.assert_array_equal(shown.frame, frame[:800])
    assert notes["onsets_left_out"] == 200 - len(lost)


@pytest.mark.parametrize(("doubled", "stray"), [(199.02, -0.9), (0.02, 199.9)])
def test_a_doubled_onset_at_one_end_and_a_stray_at_the_other_do_not_shift_a_repeat(doubled, stray):
    repeat, frame = np.divmod(np.arange(1000), 200)
    start = repeat * 10 + frame / 30
    shown, _ = read_frame_times(np.r_[start, 10 + doubled / 30, 10 + stray / 30], Playback(200))
    np.testing.assert_array_equal(shown.start, start[repeat != 1])
    np.testing.assert_array_equal(shown.repeat * 200 + shown.frame, np.flatnonzero(repeat != 1))


def test_a_stray_before_the_last_repeat_does_not_pass_for_a_closing_edge():
    repeat, frame = np.divmod(np.arange(1000), 200)
    start = repeat * 10 + frame / 30
    shown, _ = read_frame_times(np.r_[start, 40 - 0.8 / 30], Playback(200))
    np.testing.assert_array_equal(shown.start, start[:800])
    for edges, held in [(np.arange(1001) / 30, False), (np.r_[start, start[-1] + 1 / 30], True)]:
        shown, _ = read_frame_times(edges, Playback(200, held_frames=held))
        np.testing.assert_array_equal(shown.start, edges[:-1])


def test_still_images_in_any_order():
    order = np.concatenate([np.random.default_rng(seed).permutation(20) for seed in range(3)])
    recording = read(ROWS.assign(frame=order), still_images=True)
    assert recording.still_images
    for repeat, images in enumerate(order.reshape(3, 20)):
        np.testing.assert_array_equal(recording.counts[repeat, images], COUNTS[repeat])
    with pytest.raises(InputError, match="--still-images"):
        read(ROWS.assign(frame=order))


def test_latency_delays_the_window():
    assert_planted(read(ROWS, {unit: t + 0.05 for unit, t in TIMES.items()}, latency=0.05))
    with pytest.raises(InputError, match="in seconds"):
        read(ROWS, latency=50)


def test_frames_after_the_recording_ended_are_not_zeros():
    late = ROWS[:20].assign(start=lambda t: t["start"] + 100, stop=lambda t: t["stop"] + 100)
    recording = read(pd.concat([ROWS, late], ignore_index=True))
    assert_planted(recording)
    assert recording.provenance["frames_outside_recording"] == 20


@pytest.mark.parametrize(
    ("spikes", "frame_times", "keywords", "cause"),
    [
        ({u: t * 1000 for u, t in TIMES.items()}, ROWS, {}, "look like milliseconds"),
        (SAMPLES, ROWS, {}, "look like sample numbers"),
        ({u: t + 500 for u, t in TIMES.items()}, ROWS, {}, "different clocks"),
        ({u: t % 1 + 4.5 for u, t in TIMES.items()}, ROWS, {}, "times restart"),
        (TIMES, ROWS, {"sampling_rate": RATE}, "need no --sampling-rate"),
        (TIMES, ROWS * [1, 1000, 1000], {}, "look like milliseconds"),
        (TIMES, ROWS["start"] * 1000, {}, "look like milliseconds"),
        (TIMES, ROWS["start"], {"frame_rate": 15}, "onsets come at 30 Hz"),
        (TIMES, ROWS["start"], {"movie": MOVIE[:17]}, "do not add up to repeats of 17"),
        (TIMES, 5 + np.arange(1, 60) / 30, {}, "1 short, at either end"),
        (TIMES, ROWS, {"movie": MOVIE[:17]}, "from 0 to 19, but the movie has 17"),
        (TIMES, ROWS.assign(stop=1 / 30), {}, "Row 1 stops before it starts"),
        (TIMES, pd.concat([ROWS, ROWS[:1]]), {}, "same time"),
        (TIMES, None, {}, "--frame-times"),
        (COUNTS, ROWS, {}, "already counted"),
    ],
)
def test_faults_name_their_cause(spikes, frame_times, keywords, cause):
    with pytest.raises(InputError, match=cause):
        read(frame_times, spikes, **keywords)


def test_frames_that_were_never_shown():
    early = read(ROWS[ROWS["frame"] < 18])
    np.testing.assert_array_equal(early.counts[:, :18], COUNTS[:, :18])
    assert not valid(early)[:, 18:].any()
    with pytest.raises(InputError, match="--first-frame"):
        read(ROWS[ROWS["frame"] > 0])
    late = read(ROWS[ROWS["frame"] > 0], first_frame=0)
    np.testing.assert_array_equal(late.counts[:, 1:], COUNTS[:, 1:])


def test_an_event_log_with_both_edges():
    rising = pd.DataFrame({"timestamp": ROWS["start"], "state": 1, "line": 2})
    log = pd.concat([rising, rising.assign(timestamp=ROWS["start"] + 0.01, state=0)])
    with pytest.raises(InputError, match="--edges"):
        read(log)
    assert_planted(read(log, edges="rising"))
    assert_planted(read(rising.assign(state=[1, 0] * 30), edges="both"))
    with pytest.raises(InputError, match="both edges"):
        read(log["timestamp"])


@pytest.mark.parametrize("rate", [24, 25])
def test_film_on_a_60_hz_screen(rate):
    start = np.ceil(np.arange(600) * 60 / rate - 1e-9) / 60
    kept = np.delete(np.arange(600), [77, 310])
    shown, _ = read_frame_times(start[kept], Playback(200, rate))
    np.testing.assert_array_equal(shown.repeat * 200 + shown.frame, kept)
    np.testing.assert_array_equal(shown.stop[:70], start[1:71])
    assert shown.frame_rate == pytest.approx(rate, abs=0.1)


def test_one_held_frame_could_be_a_lost_onset_and_a_closing_edge():
    start = (np.arange(600) + (np.arange(600) > 250)) / 30
    with pytest.raises(InputError, match="--held-frames"):
        read_frame_times(start, Playback(200))
    shown, _ = read_frame_times(start, Playback(200, held_frames=True))
    np.testing.assert_array_equal(shown.frame, np.arange(600) % 200)
