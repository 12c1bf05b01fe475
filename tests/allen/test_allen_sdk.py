"""Agreement with the real AllenSDK, on simulated sessions that its own classes wrote."""

import numpy as np
import pandas as pd
import pytest

from spikesight import Recording
from spikesight.readers.allen.downloading import download
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen
from spikesight.readers.allen.templates import in_movie_grid
from spikesight.util.errors import InputError

from .bucket import SESSIONS, nwb_path, serve, write_cache
from .planted import MOVIE_ONE, MOVIE_THREE, N_SCENES, SCENE_EDGES, SCENES, plant_movie

pytest.importorskip("allensdk")

from allensdk.brain_observatory.ecephys.ecephys_session import EcephysSession
from allensdk.brain_observatory.stimulus_info import BrainObservatoryMonitor

from .sdk_files import offline_cache, sdk_counts, write_sdk_nwb

pytestmark = [pytest.mark.allensdk, pytest.mark.filterwarnings("ignore")]


def plant_faults(session):
    session.trains[session.good[1]] = np.array([1.0, 2.0])
    session.trains[session.good[2]] = session.trains[session.good[2]][::-1]
    session.trains[session.good[3]] = np.append(session.trains[session.good[3]], -1)
    if session.id % 2:
        session.spoil(5, 33, "stimulus")  # longer than a repeat
        session.spoil(50, 56, "probeB")
        session.spoil(70, 71, "all_probes")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A cache whose channels.csv relabels one unit and omits another, and its sessions."""
    folder = tmp_path_factory.mktemp("cache")
    planted = write_cache(folder, 24, edit=plant_faults, areas=("VISp", "CA1", "DG-mo", "grey"))
    for session in planted:
        write_sdk_nwb(nwb_path(folder, session.id), session)
    relabelled, omitted = planted[0].units.loc[planted[0].good[4:6], "peak_channel_id"]
    channels = pd.read_csv(folder / "channels.csv", index_col="id").drop(omitted)
    channels.loc[relabelled, "ecephys_structure_acronym"] = "LGd"
    channels.to_csv(folder / "channels.csv")
    return folder, planted


@pytest.fixture(scope="module")
def opened(written):
    folder, planted = written
    return [offline_cache(folder).get_session_data(session.id) for session in planted]


def assert_agrees(recording, session, movie, area_column):
    table, counts = sdk_counts(session, movie)
    assert list(recording.units.index) == list(counts.columns)
    assert list(recording.units["area"]) == list(session.units.loc[counts.columns, area_column])
    valid = np.stack([recording.valid(repeat).all(1) for repeat in range(recording.n_repeats)])
    assert list(np.nonzero(valid)[1]) == list(table["frame"])
    np.testing.assert_array_equal(recording.counts[valid], counts)


@pytest.mark.parametrize("movie", [MOVIE_THREE, MOVIE_ONE])
def test_a_cache_reads_as_allensdk_reads_it(written, opened, movie):
    for session in opened:
        options = AllenOptions(sessions=[session.ecephys_session_id], invalid_times="allensdk")
        recording = read_allen(written[0], options, stimulus=movie)
        assert_agrees(recording, session, movie, "ecephys_structure_acronym")


@pytest.mark.parametrize(
    "thresholds",
    [
        {},
        {"amplitude_cutoff_maximum": None, "presence_ratio_minimum": 0.9},
        {"isi_violations_maximum": None},
    ],
)
def test_a_lone_file_reads_as_allensdk_reads_it(written, tmp_path, thresholds):
    path = write_sdk_nwb(tmp_path / "sub-1_ses-700000001.nwb", written[1][0])
    recording = read_allen(path, AllenOptions(invalid_times="allensdk", **thresholds))
    session = EcephysSession.from_nwb_path(path, api_kwargs=dict(thresholds))
    assert_agrees(recording, session, MOVIE_THREE, "structure_acronym")


def test_a_range_download_reads_as_allensdk_reads_the_whole_file(written, opened, tmp_path):
    with serve(written[0]) as server:
        download(tmp_path / "local", AllenOptions(base_url=server.url))
    options = AllenOptions(sessions=[written[1][0].id], invalid_times="allensdk")
    recording = read_allen(tmp_path / "local", options)
    assert_agrees(recording, opened[0], MOVIE_THREE, "ecephys_structure_acronym")


def test_open_sessions_give_the_same_recording_as_their_files(written, opened):
    movie = offline_cache(written[0]).get_natural_movie_template(3)
    taken = Recording.from_allensdk(iter(opened), movie=movie, latency=0.04)
    read = read_allen(written[0], AllenOptions(), latency=0.04)
    np.testing.assert_array_equal(taken.counts, read.counts)
    np.testing.assert_array_equal(taken.mean_counts(), read.mean_counts())
    np.testing.assert_array_equal(taken.movie, read.movie)
    np.testing.assert_equal(taken.behaviour, read.behaviour)
    assert len(taken.behaviour) == 4
    pd.testing.assert_frame_equal(taken.units, read.units[taken.units.columns])


@pytest.fixture(scope="module")
def with_scenes(tmp_path_factory):
    """A cache of one session that saw every stimulus, and that session opened by AllenSDK."""

    def edit(session):
        # AllenSDK's bins are closed at both ends, so it would count a spike on an edge twice.
        session.trains = {unit: train - 1e-6 for unit, train in session.trains.items()}
        session.spoil(40, 45, "stimulus", SCENES)

    folder = tmp_path_factory.mktemp("scenes")
    (planted,) = write_cache(folder, 24, sessions=SESSIONS[:1], edit=edit, all_stimuli=True)
    write_sdk_nwb(nwb_path(folder, planted.id), planted)
    return folder, offline_cache(folder).get_session_data(planted.id), planted


def test_scenes_are_counted_as_allensdk_counts_them(with_scenes):
    folder, session, planted = with_scenes
    recording = read_allen(folder, AllenOptions(invalid_times="allensdk"), stimulus=SCENES)
    table = session.get_stimulus_table([SCENES]).query("frame >= 0")
    theirs = session.presentationwise_spike_counts(SCENE_EDGES, table.index, recording.units.index)

    shown = planted.presentations[SCENES]
    repeat = shown.groupby("frame").cumcount()[shown["start_time"].isin(table["start_time"])]
    rows = repeat.to_numpy(), table["frame"].to_numpy(int)
    ours = recording.counts.reshape(4, N_SCENES, 7, -1)
    np.testing.assert_array_equal(ours[rows], theirs)
    valid = recording.validity.mask.reshape(4, N_SCENES, -1)
    assert valid[rows].all()
    assert valid.any(axis=2).sum() == len(table) < 4 * N_SCENES


def test_an_open_session_gives_the_same_stimuli_as_its_file(with_scenes):
    folder, session, _ = with_scenes
    cache = offline_cache(folder)
    frames = {
        SCENES: [cache.get_natural_scene_template(number) for number in range(N_SCENES)],
        MOVIE_ONE: cache.get_natural_movie_template(1),
    }
    taken = Recording.from_allensdk(session, stimulus=list(frames), movie=frames)
    read = read_allen(folder, AllenOptions(), stimulus=list(frames))
    assert list(taken.stimuli) == list(frames)
    for name, part in read.stimuli.items():
        np.testing.assert_array_equal(taken.stimuli[name].mean_counts(), part.mean_counts())
        np.testing.assert_array_equal(taken.stimuli[name].movie, part.movie)
    for wrong in (frames[MOVIE_ONE], {MOVIE_THREE: frames[MOVIE_ONE]}):
        with pytest.raises(InputError, match="dictionary whose keys are among natural_scenes"):
            Recording.from_allensdk(session, stimulus=list(frames), movie=wrong)
    with pytest.raises(InputError, match="Give the 118"):
        Recording.from_allensdk(session, stimulus=SCENES, movie=frames[SCENES][:5])


def test_scenes_and_movie_frames_lie_alike_on_allensdks_monitor():
    scene = plant_movie(1, (115, 147))[0].repeat(8, axis=0).repeat(8, axis=1)[:918, :1174]
    (frame,) = in_movie_grid([scene], {})
    assert frame.shape == (304, 608)
    monitor = BrainObservatoryMonitor()
    shown = monitor.natural_scene_image_to_screen(scene).astype(int)

    def error(frame):
        return np.abs(monitor.natural_movie_image_to_screen(frame) - shown).mean()

    assert error(frame) < 1.5
    assert all(error(frame) < error(np.roll(frame, by, axis)) for by in (-1, 1) for axis in (0, 1))


def test_selections_are_taken_as_tables_masks_or_ids(written, opened):
    session = opened[1]
    is_visp = session.units["ecephys_structure_acronym"] == "VISp"
    ids = sorted(is_visp.index[is_visp])
    for units in (session.units[is_visp], is_visp, ids, np.array(ids), pd.Series(ids)):
        assert list(Recording.from_allensdk(opened, units).units.index) == ids
    metrics = offline_cache(written[0]).get_unit_analysis_metrics_for_session(written[1][1].id)
    recording = Recording.from_allensdk(session, metrics.loc[ids])
    assert list(recording.units["g_osi_sg"]) == list(written[1][1].units.loc[ids, "g_osi_sg"])
    with pytest.raises(InputError, match="6 of the units"):
        Recording.from_allensdk(opened[0], ids)
