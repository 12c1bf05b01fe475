import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spikesight.readers.allen.cache import Cache
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen
from spikesight.readers.allen.units import quality_tests
from spikesight.util.errors import InputError

from .bucket import SESSIONS, write_nwb
from .planted import MOVIE_THREE, plant_movie, plant_session

N_FRAMES = 12
MOVIES = {MOVIE_THREE: plant_movie(N_FRAMES)}


@pytest.fixture
def session():
    return plant_session(SESSIONS[0], MOVIES)


@pytest.fixture
def read(tmp_path):
    def write_and_read(session, latency=0.0, **options):
        path = write_nwb(tmp_path / f"{len(list(tmp_path.iterdir()))}.nwb", session)
        return read_allen(path, AllenOptions(**options), latency=latency)

    return write_and_read


def valid_rows(recording):
    """(presentations, units)"""
    return np.concatenate([recording.valid(repeat) for repeat in range(recording.n_repeats)])


def missing_rows(recording, probe):
    column = list(recording.units["probe"]).index(probe)
    return np.flatnonzero(~valid_rows(recording)[:, column]).tolist()


def test_invalid_intervals_spare_the_units_that_they_do_not_concern(session, read):
    session.spoil(30, 32, "probeB")
    session.spoil(10, 13, "stimulus")
    session.spoil(31, 33, "all_probes")
    recording = read(session)
    assert missing_rows(recording, "probeA") == [10, 11, 12, 13, 31, 32, 33]
    assert missing_rows(recording, "probeB") == [10, 11, 12, 13, 30, 31, 32, 33]
    valid = valid_rows(recording).reshape(recording.counts.shape)
    np.testing.assert_allclose(recording.mean_counts(), session.expected().mean(0, where=valid))
    note = recording.provenance["sessions"][str(session.id)]
    assert note["invalid_presentations"] == {"probeA": 7, "probeB": 8}

    as_allensdk = read(session, invalid_times="allensdk")
    assert missing_rows(as_allensdk, "probeB") == [10, 11, 12, 13]


def test_touching_an_interval_spoils_a_presentation(session, read):
    edge = session.presentations[MOVIE_THREE]["stop_time"][4]
    session.invalid_times = [(edge, edge + 0.01, ["EcephysSession", "1", "stimulus"])]
    assert missing_rows(read(session), "probeA") == [4, 5]


def test_latency_moves_the_window_and_probe_outages_but_not_screen_faults(session, read):
    start = 10 + np.arange(48) / 32
    session.presentations[MOVIE_THREE][["start_time", "stop_time"]] = np.c_[start, start + 1 / 32]
    session.trains[session.good[0]] = np.array([start[2], start[2] + 0.001, start[4], start[4]])
    session.spoil(20, 20, "stimulus")
    session.spoil(30, 30, "all_probes")
    recording = read(session, latency=2 / 32)
    assert recording.counts[0, :4, 0].tolist() == [1, 2, 0, 0]
    assert missing_rows(recording, "probeA") == [20, 28]


def test_a_wholly_invalid_last_repeat_is_kept_as_missing(session, read):
    session.spoil(36, 47, "stimulus")
    recording = read(session)
    assert recording.n_repeats == 4
    np.testing.assert_allclose(recording.mean_counts(), session.expected()[:3].mean(axis=0))


def test_a_frame_with_no_valid_repeat_is_missing_and_not_silent(session, read):
    for repeat in range(4):
        session.spoil(repeat * N_FRAMES + 5, repeat * N_FRAMES + 5, "probeB")
    recording = read(session)
    expected = session.expected().mean(axis=0)
    expected[5, recording.units["probe"] == "probeB"] = np.nan
    np.testing.assert_allclose(recording.mean_counts(), expected)
    assert recording.provenance["sessions"][str(session.id)]["frames_without_valid_repeat"] == 1


def test_unsorted_trains_with_negative_times_give_the_same_counts(session, read):
    rng = np.random.default_rng(0)
    for unit, train in session.trains.items():
        session.trains[unit] = rng.permutation([*train, -1, -1, np.nan])
    np.testing.assert_array_equal(read(session).counts, session.expected())


def test_rows_without_a_frame_are_missing_and_do_not_split_repeats(session, read):
    table = session.presentations[MOVIE_THREE]
    table.loc[[5, 12], "frame"] = -1
    table.loc[47, "frame"] = np.nan
    session.presentations[MOVIE_THREE] = table.sample(frac=1, random_state=0)
    recording = read(session)
    assert missing_rows(recording, "probeA") == [5, 12, 47]
    valid = valid_rows(recording).reshape(4, N_FRAMES, -1)
    np.testing.assert_array_equal(recording.counts, session.expected() * valid)


@pytest.mark.parametrize("frames", [-1.0, 7.0, np.arange(48) * 1e12])
def test_frame_numbers_that_make_no_movie_are_refused(session, read, frames):
    session.presentations[MOVIE_THREE]["frame"] = frames
    with pytest.raises(InputError, match="do not run through natural_movie_three"):
        read(session)


def test_silent_units_stay_unless_asked(session, read):
    session.trains[session.good[1]] = np.array([1.0, 2.0])
    session.trains[session.good[2]] = np.array([])
    assert list(read(session).units.index) == session.good
    recording = read(session, drop_silent_units=True)
    assert list(recording.units.index) == session.good[:1] + session.good[3:]
    assert recording.provenance["sessions"][str(session.id)]["units_dropped"]["silent"] == 2


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    latency=st.floats(-0.1, 0.2),
    outages=st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 7), st.sampled_from(["probeA", "all_probes"])),
        max_size=3,
    ),
)
def test_counts_equal_a_spike_by_spike_count(read, latency, outages):
    session = plant_session(SESSIONS[0], MOVIES, units_per_area=2)
    for first, length, label in outages:
        session.spoil(first, first + length, label)
    recording = read(session, latency)
    table = session.presentations[MOVIE_THREE]
    for column, unit in enumerate(session.good):
        train, probe = session.trains[unit], session.units.loc[unit, "probe"]
        for row, (start, stop) in enumerate(table[["start_time", "stop_time"]].values + latency):
            valid = not any(
                max(start, begin) <= min(stop, end) and tags[2] in (probe, "all_probes")
                for begin, end, tags in session.invalid_times
            )
            repeat, frame = divmod(row, N_FRAMES)
            assert recording.valid(repeat)[frame, column] == valid
            count = ((train > start) & (train <= stop)).sum()
            assert recording.counts[repeat, frame, column] == count * valid


def test_counts_equal_those_that_allensdk_saved(reference_data):
    folder = reference_data / "allensdk-session"
    expected = np.load(folder / "allensdk_synthetic_expected.npz")
    path = folder / "allensdk_synthetic_session.nwb"
    recording = read_allen(path, AllenOptions(invalid_times="allensdk"))
    assert list(recording.units.index) == list(expected["unit_id"])
    assert list(recording.units["area"]) == list(expected["unit_area"])
    assert list(recording.units["probe"]) == list(expected["unit_probe"])
    rows = np.flatnonzero(valid_rows(recording).all(axis=1))
    np.testing.assert_array_equal(rows, expected["table_row"])
    np.testing.assert_array_equal(recording.counts.reshape(72, -1)[rows], expected["counts"])
    assert missing_rows(read_allen(path, AllenOptions()), "probeB") == [
        *range(15, 19),
        *range(50, 57),
    ]


def test_the_real_tables_give_the_papers_sessions_and_units(reference_data):
    folder = reference_data / "allen-movie-one"
    units = pd.read_csv(folder / "cortex_unit_metrics.csv.gz")
    passed = pd.DataFrame(quality_tests(units, AllenOptions())).all(axis=1)
    assert units.loc[passed, "ecephys_structure_acronym"].value_counts().to_dict() == {
        "VISp": 2015,
        "VISl": 933,
        "VISrl": 1415,
        "VISal": 1553,
        "VISpm": 879,
        "VISam": 1506,
    }
    sessions = Cache(folder).sessions(AllenOptions())
    assert len(sessions) == 32
    assert set(sessions) == set(units["ecephys_session_id"])
