"""Agreement with the real AllenSDK, on simulated sessions that its own classes wrote."""

import numpy as np
import pandas as pd
import pytest

from spikesight import Recording
from spikesight.readers.allen.downloading import download
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen
from spikesight.util.errors import InputError

from .bucket import nwb_path, serve, write_cache
from .planted import MOVIE_ONE, MOVIE_THREE

pytest.importorskip("allensdk")

from allensdk.brain_observatory.ecephys.ecephys_session import EcephysSession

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
