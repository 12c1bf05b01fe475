"""The natural scenes, and several stimuli read together."""

import os
import shutil

import h5py
import numpy as np
import pytest

from spikesight.data.framing import Framing
from spikesight.readers.allen import nwb, remote
from spikesight.readers.allen.cache import source_files
from spikesight.readers.allen.downloading import download
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen
from spikesight.readers.allen.templates import in_movie_grid
from spikesight.util.errors import InputError

from .bucket import SESSIONS, nwb_path, scene_path, serve, write_cache, write_nwb, write_scenes
from .planted import MOVIE_ONE, MOVIE_THREE, SCENES, scene_bins

DEFAULTS = AllenOptions()
ALL = [MOVIE_THREE, SCENES, MOVIE_ONE]


@pytest.fixture
def sessions(folder):
    return write_cache(folder, n_frames=24, all_stimuli=True)


def assert_planted(recording, sessions):
    assert list(recording.stimuli) == ALL
    for name, part in recording.stimuli.items():
        expected = np.concatenate([session.expected(name) for session in sessions], axis=2)
        np.testing.assert_array_equal(part.counts, expected)
        assert part.movie.shape == (part.n_frames, 32, 48)
        assert part.validity is None
        assert part.provenance["stimulus"] == name


def test_three_stimuli_give_the_planted_counts_from_one_pass(folder, sessions, monkeypatch):
    passes, spike_trains = [], nwb.spike_trains
    monkeypatch.setattr(nwb, "spike_trains", lambda *args: passes.append(1) or spike_trains(*args))
    recording = read_allen(folder, DEFAULTS, stimulus=ALL)
    assert_planted(recording, sessions)
    assert [part.n_frames for part in recording.stimuli.values()] == [24, 118, 60]
    assert read_allen(folder, DEFAULTS, stimulus=[MOVIE_ONE]).name == ""
    assert len(passes) == len(sessions)


def test_scenes_are_still_images_in_bins_of_a_frame(folder, sessions, tmp_path):
    recording = read_allen(nwb_path(folder, SESSIONS[0]), DEFAULTS, stimulus=SCENES)
    assert (recording.still_images, recording.bins, recording.name) == (True, 7, "")
    assert recording.frame_rate == pytest.approx(29.97)
    start, stop = scene_bins(sessions[0].presentations[SCENES])
    np.testing.assert_allclose(recording.behaviour["running_speed"].ravel(), start + stop, 1e-6)
    seen = write_scenes(tmp_path, (32, 48))
    assert np.abs(recording.movie.astype(int) - seen).mean() < 4


def test_a_scene_of_real_size_covers_the_papers_crop():
    (frame,) = in_movie_grid([np.full((918, 1174), 255, np.uint8)], {})
    rows, columns = np.nonzero(frame > 191)
    assert frame.shape == (304, 608)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (23, 280, 118, 489)
    assert frame[0, 0] == 127


def test_a_crop_takes_the_same_part_of_every_stimulus(folder, sessions):
    whole = read_allen(folder, DEFAULTS, stimulus=ALL)
    cropped = read_allen(folder, DEFAULTS, stimulus=ALL, framing=Framing(crop=16))
    for name, part in cropped.stimuli.items():
        np.testing.assert_array_equal(part.movie, whole.stimuli[name].movie[:, 8:24, 16:32])


def test_scenes_that_are_spoilt_or_cut_short_are_missing_as_a_whole(folder, sessions):
    session = sessions[0]
    table = session.presentations[SCENES]
    spoilt, short = table.index[table["frame"] == 5][1], table.index[table["frame"] == 9][-1]
    session.spoil(spoilt, spoilt, "probeB", SCENES)
    table.loc[short, "stop_time"] -= 0.1
    recording = read_allen(write_nwb(folder / "one.nwb", session), DEFAULTS, stimulus=ALL)
    scenes = recording.stimuli[SCENES]
    expected = np.ones((4, 118, 7, 12), bool)
    expected[1, 5, :, scenes.units["probe"] == "probeB"] = expected[3, 9] = False
    expected = expected.reshape(scenes.counts.shape)
    np.testing.assert_array_equal([scenes.valid(repeat) for repeat in range(4)], expected)
    np.testing.assert_array_equal(scenes.counts, session.expected(SCENES) * expected)
    assert recording.validity is None


def test_each_stimulus_keeps_its_own_repeats(folder, sessions):
    session = sessions[0]
    session.presentations[MOVIE_ONE] = session.presentations[MOVIE_ONE][:120]
    recording = read_allen(write_nwb(folder / "one.nwb", session), DEFAULTS, stimulus=ALL)
    assert [part.n_repeats for part in recording.stimuli.values()] == [4, 4, 2]


def test_silence_is_judged_on_the_first_stimulus(folder, sessions):
    session, options = sessions[0], AllenOptions(drop_silent_units=True)
    border = session.presentations[MOVIE_ONE]["start_time"][0]
    late, early = session.good[:2]
    session.trains[late] = session.trains[late][session.trains[late] > border]
    session.trains[early] = session.trains[early][session.trains[early] < border]
    path = write_nwb(folder / "one.nwb", session)
    for stimuli, dropped in ((ALL, late), (ALL[::-1], early)):
        kept = [unit for unit in session.good if unit != dropped]
        recording = read_allen(path, options, stimulus=stimuli)
        assert list(recording.units.index) == kept
        assert {part.counts.shape[2] for part in recording.stimuli.values()} == {len(kept)}


def test_every_stimulus_is_downloaded_and_then_no_server_is_needed(folder, sessions, tmp_path):
    local = tmp_path / "local"
    with serve(folder) as server:
        options = AllenOptions(download=True, base_url=server.url)
        download(local, options, stimulus=ALL)
    assert_planted(read_allen(local, options, stimulus=ALL), sessions)
    assert set(source_files(local, options, ALL)) == set(local.rglob("[!.]*.*"))


def test_an_extract_without_scenes_gains_only_their_table(folder, sessions, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "BLOCK_BYTES", 2**12)
    local = tmp_path / "local"
    with serve(folder) as server:
        options = AllenOptions(download=True, base_url=server.url)
        download(local, options)
        for path in local.rglob("*_spikes.h5"):
            with h5py.File(path, "r+") as file:
                del file["intervals/natural_scenes_presentations"]
        first = server.bytes_sent(".nwb")
        server.log.clear()
        assert read_allen(local, options).n_frames == 24
        assert not server.log
        with pytest.raises(InputError, match=r"spikes.h5 was downloaded without.*download: true"):
            read_allen(local, DEFAULTS, stimulus=ALL)
        assert_planted(read_allen(local, options, stimulus=ALL), sessions)
    assert server.bytes_sent(".nwb") < first / 3
    assert not list(local.rglob("*.part"))


def test_missing_and_truncated_scenes_are_named(folder, sessions):
    os.truncate(scene_path(folder, 7), 500)
    with pytest.raises(InputError, match=r"natural_scene_7.tiff is truncated"):
        read_allen(folder, DEFAULTS, stimulus=SCENES)
    scene_path(folder, 7).unlink()
    with pytest.raises(InputError, match=r"lacks 1 of the 118 .*scene_7.tiff.*download: true"):
        read_allen(folder, DEFAULTS, stimulus=SCENES)
    shutil.rmtree(scene_path(folder, 7).parent)
    assert read_allen(folder, DEFAULTS, stimulus=SCENES).movie is None


def test_a_scene_number_past_the_last_is_refused(folder, sessions):
    sessions[0].presentations[SCENES].loc[3, "frame"] = 118
    with pytest.raises(InputError, match="do not run through natural_scenes"):
        read_allen(write_nwb(folder / "one.nwb", sessions[0]), DEFAULTS, stimulus=SCENES)


@pytest.mark.parametrize(
    ("stimulus", "message"),
    [
        ([MOVIE_THREE, "gabors"], "'gabors' is not one of.*natural_scenes"),
        ([MOVIE_ONE, MOVIE_ONE], "named twice"),
        ([MOVIE_THREE, SCENES], "700000001.nwb has no natural_scenes"),
    ],
)
def test_stimuli_that_cannot_be_read_are_named(folder, stimulus, message):
    write_cache(folder, n_frames=24)
    with pytest.raises(InputError, match=message):
        read_allen(folder, DEFAULTS, stimulus=stimulus)
