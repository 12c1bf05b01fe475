import os
import shutil
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest

from spikesight.data.framing import Framing
from spikesight.data.recording import INTERVAL_EDGES, Recording
from spikesight.readers.allen import reading
from spikesight.readers.allen.cache import is_allen, source_files
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen
from spikesight.util.errors import InputError

from .bucket import SESSIONS, nwb_path, template_path, write_cache, write_nwb, write_template
from .planted import MOVIE_ONE, MOVIE_THREE, POSITIONS, plant_movie, plant_session

DEFAULTS = AllenOptions()


def edit_csv(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


def state(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize(("stimulus", "number"), [(None, 3), (MOVIE_ONE, 1)])
def test_a_cache_gives_the_planted_counts_and_its_movie(folder, sessions, stimulus, number):
    before = state(folder)
    recording = read_allen(folder, DEFAULTS, stimulus=stimulus)
    expected = [session.expected(stimulus or MOVIE_THREE) for session in sessions]
    np.testing.assert_array_equal(recording.counts, np.concatenate(expected, axis=2))
    np.testing.assert_array_equal(recording.movie, np.load(template_path(folder, number)))
    assert recording.counts.dtype == np.uint8
    assert recording.validity is None
    assert recording.frame_rate == pytest.approx(1 / 0.03336)
    assert state(folder) == before


def test_the_unit_table_and_provenance_survive_saving(folder, sessions, tmp_path):
    read_allen(folder, DEFAULTS).save(tmp_path / "saved.npz")
    recording = Recording.load(tmp_path / "saved.npz")
    planted = pd.concat([s.units.loc[s.good].assign(session=str(s.id)) for s in sessions])
    planted = planted.rename(columns={"location": "area"})
    assert list(recording.units.index) == list(planted.index)
    tuning = ["g_osi_sg", "g_osi_dg", "g_dsi_dg", "area_rf", "p_value_rf"]
    for column in ["area", "session", "probe", *POSITIONS, *tuning]:
        assert list(recording.units[column]) == list(planted[column])
    note = recording.provenance["sessions"][str(SESSIONS[0])]
    assert {reason: n for reason, n in note["units_dropped"].items() if n} == {
        "invalid_channel": 1,
        "outside_brain": 1,
        "noise": 1,
        "amplitude_cutoff": 1,
        "presence_ratio": 1,
        "isi_violations": 2,
    }
    path = nwb_path(folder, SESSIONS[0])
    assert note["files"][path.name] == path.stat().st_size
    assert recording.provenance["filters"]["presence_ratio_minimum"] == 0.95


@pytest.mark.parametrize(
    ("change", "extra"),
    [
        ({"amplitude_cutoff_maximum": 0.2}, 2),
        ({"presence_ratio_minimum": None}, 2),
        ({"isi_violations_maximum": None}, 2),  # NaN still fails
    ],
)
def test_looser_thresholds_admit_more_units(folder, sessions, change, extra):
    assert len(read_allen(folder, AllenOptions(**change)).units) == 24 + extra


def test_channels_csv_overrules_the_nwb(folder, sessions, tmp_path):
    first, second, third = sessions[0].units.loc[sessions[0].good[:3], "peak_channel_id"]

    def relabel(table):
        table.loc[table["id"] == first, "ecephys_structure_acronym"] = "LGd"
        table.loc[table["id"] == third, "ecephys_structure_acronym"] = np.nan
        return table[table["id"] != second]

    edit_csv(folder / "channels.csv", relabel)
    path = nwb_path(folder, SESSIONS[0])
    assert list(read_allen(path, DEFAULTS).units["area"][:2]) == ["LGd", "unknown"]
    alone = read_allen(shutil.copy(path, tmp_path / "sub-1_ses-700000001.nwb"), DEFAULTS)
    assert list(alone.units.index) == sessions[0].good
    assert set(alone.units["area"]) == {"VISp", "CA1"}
    assert alone.movie is None


def test_tuning_comes_from_the_session_types_table_with_swapped_columns_repaired(folder, sessions):
    paths = sorted(folder.glob("session_*/*.csv"))
    table = pd.concat(map(pd.read_csv, paths))
    table = table.rename(columns={"p_value_rf": "on_screen_rf", "on_screen_rf": "p_value_rf"})
    table.to_csv(folder / "brain_observatory_1.1_analysis_metrics.csv", index=False)
    for path in paths:
        path.unlink()
    planted = pd.concat([session.units.loc[session.good] for session in sessions])
    assert list(read_allen(folder, DEFAULTS).units["p_value_rf"]) == list(planted["p_value_rf"])


def test_areas_match_exactly_and_absent_ones_are_reported(folder):
    write_cache(folder, n_frames=24, areas=("VISp", "VISpm", "DG-mo"))
    with pytest.warns(UserWarning, match="no unit in APN"):
        recording = read_allen(folder, DEFAULTS, areas=["VISp", "DG", "APN"])
    assert recording.units["area"].value_counts().to_dict() == {"VISp": 12, "DG": 12}
    assert recording.provenance["areas_without_units"] == ["APN"]
    with pytest.raises(InputError, match=r"No unit is left.*other_area 36"):
        read_allen(folder, DEFAULTS, areas=["APN"])
    with pytest.raises(InputError, match=r"'LGN'.*LGd"):
        read_allen(folder, DEFAULTS, areas=["VISp", "LGN"])


def test_a_session_without_the_wanted_area_is_passed_over(folder):
    def edit(session):
        if session.id == SESSIONS[0]:
            session.units["location"] = session.units["location"].replace("CA1", "grey")

    _, second = write_cache(folder, n_frames=24, edit=edit)
    recording = read_allen(folder, DEFAULTS, areas=["CA1"])
    assert set(recording.units["session"]) == {str(second.id)}
    assert recording.provenance["sessions"][str(SESSIONS[0])]["units_kept"] == 0


def test_a_session_without_the_movie_is_named(folder):
    def edit(session):
        if session.id == SESSIONS[1]:
            del session.presentations[MOVIE_THREE]

    write_cache(folder, n_frames=24, edit=edit)
    with pytest.raises(InputError, match=r"700000002.nwb has no natural_movie_three.*movie_one"):
        read_allen(folder, DEFAULTS)


def test_functional_connectivity_sessions_show_their_only_movie(folder):
    def edit(session):
        if session.id == SESSIONS[1]:
            session.session_type = "functional_connectivity"
            table = session.presentations[MOVIE_ONE]
            session.presentations = {"natural_movie_one_more_repeats": table}

    _, second = write_cache(folder, n_frames=24, edit=edit)
    recording = read_allen(folder, AllenOptions(session_type="functional_connectivity"))
    np.testing.assert_array_equal(recording.counts, second.expected(MOVIE_ONE))
    assert len(recording.movie) == 6


def test_a_cache_that_lacks_sessions_is_not_taken_for_the_whole(folder, sessions):
    nwb_path(folder, SESSIONS[0]).unlink()
    with pytest.raises(InputError, match=r"lacks 1 of the 2 .*sessions: \[700000002\]"):
        read_allen(folder, DEFAULTS)
    assert len(read_allen(folder, AllenOptions(sessions=[SESSIONS[1]])).units) == 12
    with pytest.raises(InputError, match="no session 123"):
        read_allen(folder, AllenOptions(sessions=[123]))


@pytest.mark.parametrize(
    ("name", "keep"),
    [
        ("session_700000002/session_700000002.nwb", 100_000),
        ("natural_movie_templates/natural_movie_3.h5", 1000),
        ("natural_movie_templates/natural_movie_3.h5", 0),
        ("channels.csv", 20),
        ("sessions.csv", 0),
    ],
)
def test_a_truncated_file_is_named_and_left_in_place(folder, sessions, name, keep):
    os.truncate(folder / name, keep)
    assert is_allen(folder)
    with pytest.raises(InputError, match=f"{name} is .*download it again"):
        read_allen(folder, DEFAULTS)
    assert (folder / name).stat().st_size == keep


def test_a_template_saved_by_python_2_is_read_quietly_and_framed(folder, sessions):
    frames = np.load(template_path(folder, 3))
    header = b"{'descr': '|u1', 'fortran_order': False, 'shape': (24L, 32L, 48L), }".ljust(85)
    template_path(folder, 3).write_bytes(b"\x93NUMPY\1\0V\0" + header + b"\n" + frames.tobytes())
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        recording = read_allen(folder, DEFAULTS, framing=Framing(crop=16))
    np.testing.assert_array_equal(recording.movie, frames[:, 8:24, 16:32])
    assert recording.framing == Framing(crop=16)


def test_a_template_of_another_length_is_refused(folder, sessions):
    write_template(folder, 3, plant_movie(25))
    with pytest.raises(InputError, match=r"natural_movie_3.h5 has shape \(25"):
        read_allen(folder, DEFAULTS)


def test_behaviour_is_averaged_over_each_frame(folder, sessions):
    table = sessions[0].presentations[MOVIE_THREE]
    middle = table[["start_time", "stop_time"]].mean(axis=1).to_numpy().reshape(4, 24)
    behaviour = read_allen(nwb_path(folder, SESSIONS[0]).parent, DEFAULTS).behaviour
    np.testing.assert_allclose(behaviour["running_speed"], 2 * middle, rtol=1e-6)
    np.testing.assert_allclose(behaviour["pupil_size"], 3 * np.pi * middle, rtol=1e-6)


def test_example_trains_and_intervals(tmp_path):
    session = plant_session(SESSIONS[0], {MOVIE_THREE: plant_movie(24)}, units_per_area=12)
    onset, unit = session.presentations[MOVIE_THREE]["start_time"][0], session.good[0]
    session.trains[unit] = onset + np.array([-0.5, 0.1, 0.115, 0.13, 0.43])
    recording = read_allen(write_nwb(tmp_path / "one.nwb", session), DEFAULTS)
    expected = np.histogram([0.015, 0.015, 0.3], INTERVAL_EDGES)[0]
    np.testing.assert_array_equal(recording.interval_counts[0], expected)
    trains = recording.example_spikes.groupby("unit_id")["time"]
    np.testing.assert_allclose(trains.get_group(unit), [0.1, 0.115, 0.13, 0.43])
    assert len(trains) == 20


def test_only_unfinished_or_replaced_sessions_are_counted_again(folder, sessions, monkeypatch):
    counted, count = [], reading.count_session

    def interrupted_once(session, *rest):
        counted.append(int(session.name))
        if len(counted) == 2:
            raise KeyboardInterrupt
        return count(session, *rest)

    monkeypatch.setattr(reading, "count_session", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        read_allen(folder, DEFAULTS)
    read_allen(folder, DEFAULTS)
    assert counted == [SESSIONS[0], SESSIONS[1], SESSIONS[1]]

    first = sessions[0]
    first.trains[first.good[0]] = first.trains[first.good[0]] + 1000
    write_nwb(nwb_path(folder, first.id), first)
    assert not read_allen(folder, DEFAULTS).counts[:, :, 0].any()
    assert counted[3:] == [SESSIONS[0]]
    read_allen(folder, DEFAULTS, latency=0.05)
    assert counted[4:] == list(SESSIONS)


def test_two_workers_give_the_planted_counts(folder, sessions, monkeypatch):
    monkeypatch.setenv("SPIKESIGHT_WORKERS", "2")
    expected = np.concatenate([session.expected() for session in sessions], axis=2)
    np.testing.assert_array_equal(read_allen(folder, DEFAULTS).counts, expected)


def test_source_files_cover_everything_that_was_read(folder, sessions):
    options = AllenOptions(sessions=[SESSIONS[1]])
    provenance = read_allen(folder, options).provenance
    read = {*provenance["files"], *provenance["sessions"][str(SESSIONS[1])]["files"]}
    assert {path.name for path in source_files(folder, options, MOVIE_THREE)} == read
    assert len(read) == 6
    assert folder / "new/sessions.csv" in source_files(folder / "new", DEFAULTS, None)


def test_allen_files_are_told_from_others(folder, sessions, tmp_path):
    path = nwb_path(folder, SESSIONS[0])
    renamed = shutil.copy(path, tmp_path / "renamed.nwb")
    assert all(map(is_allen, [folder, path, path.parent, renamed]))
    other = nwb_path(tmp_path / "lab", 1)
    other.parent.mkdir(parents=True)
    with h5py.File(other, "w") as file:
        file["units/spike_times"] = [1.0]
    others = [other, other.parent, tmp_path / "lab", folder / "channels.csv", tmp_path / "absent"]
    assert not any(map(is_allen, others))


@pytest.mark.parametrize(
    "options",
    [
        {"isi_violations_maximum": "abc"},
        {"isi_violations_maximum": True},
        {"presence_ratio_minimum": 95},
        {"sessions": []},
        {"sessions": True},
        {"download": "maybe"},
        {"base_url": "bucket"},
        {"session": [1]},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}[`.]"):
        AllenOptions.parse(options)
