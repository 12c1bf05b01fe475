import inspect
from argparse import ArgumentParser

import numpy as np
import pandas as pd
import pytest
from planted import AREAS, COUNTS, IDS, MOVIE, TIMES, assert_planted, frame_rows, write_phy

from spikesight import InputError, read_recording
from spikesight.cli import options
from spikesight.readers.conditions import read_options
from spikesight.readers.options import DataOptions
from spikesight.readers.read import source_files

UNITS = pd.DataFrame({"Cluster ID": IDS, "Region": AREAS, "OSI": [0.1, np.nan, 0.3, 0.4]})


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for animal in ("a", "b"):
        write_phy(tmp_path / animal / "kilosort")
    frame_rows().to_csv("times.csv", index=False)
    frame_rows()[:40].to_csv("short.csv", index=False)
    UNITS[::-1].to_csv("units.csv", index=False)
    np.save("movie.npy", MOVIE)
    return {"movie": "movie.npy", "frame_times": "times.csv", "unit_table": "units.csv"}


def test_python_command_and_parameters_agree(lab):
    parser = ArgumentParser()
    options.add_recording(parser)
    arguments = parser.parse_args(
        ["a/kilosort", *(f"--{name.replace('_', '-')}={path}" for name, path in lab.items())]
    )
    for recording in (
        read_recording("a/kilosort", **lab),
        read_recording(arguments.recording, **options.recording_keywords(arguments)),
        read_options(DataOptions(recording="a/kilosort", **lab))[0],
    ):
        assert_planted(recording, areas=True)
        np.testing.assert_array_equal(recording.units["osi"], UNITS["OSI"])
        np.testing.assert_array_equal(recording.movie, MOVIE)
    _, *keywords = inspect.signature(read_recording).parameters.values()
    defaults = {"recording": "x", **{keyword.name: keyword.default for keyword in keywords}}
    assert vars(DataOptions(recording="x")) == defaults | {"conditions": None}


def test_saved_recordings_are_reproducible_and_read_back(lab, tmp_path):
    read_recording("a/kilosort", **lab).save("first.npz")
    (tmp_path / "times.csv").touch()
    read_recording("a/kilosort", **lab).save("second.npz")
    assert (tmp_path / "first.npz").read_bytes() == (tmp_path / "second.npz").read_bytes()
    recording = read_recording("first.npz", crop=8, areas="V1")
    np.testing.assert_array_equal(recording.counts, COUNTS[..., :2])
    assert recording.movie.shape == (20, 8, 8)


def test_source_files_and_paths(lab):
    options = DataOptions(recording=["a/kilosort", "absent.nwb"], stimulus="film", **lab)
    assert {path.as_posix() for path in source_files(options)} == {
        *(f"a/kilosort/{name}" for name in ("spike_times.npy", "spike_clusters.npy", "params.py")),
        *("absent.nwb", *lab.values()),
    }
    moved = options.with_paths(lambda path: f"root/{path}")
    assert moved.recording == ["root/a/kilosort", "root/absent.nwb"]
    assert (moved.movie, moved.behaviour, moved.stimulus) == ("root/movie.npy", None, "film")


def test_pooling(lab):
    both, times = ["a/kilosort", "b/kilosort"], ["times.csv", "short.csv"]
    by_session = pd.concat([UNITS.assign(session=name) for name in both])
    for table in (["units.csv", UNITS], by_session):
        recording = read_recording(both, frame_times=times, unit_table=table, movie=MOVIE)
        assert list(recording.units.index) == [f"{name}:{unit}" for name in both for unit in IDS]
        assert list(recording.units["area"]) == AREAS * 2
        np.testing.assert_allclose(
            recording.mean_counts(), np.c_[COUNTS.mean(0), COUNTS[:2].mean(0)]
        )
    with pytest.raises(InputError, match="one table for each recording"):
        read_recording(both, **lab)
    with pytest.raises(InputError, match="one recording twice"):
        read_recording(["a/kilosort", "b/../a/kilosort"], **lab)
    with pytest.raises(InputError, match="2 recordings and 3 of `frame_times`"):
        read_recording(both, frame_times=["times.csv"] * 3)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"counts": COUNTS[:, :19], "movie": MOVIE[:19]}, "Frame counts differ"),
        ({"frame_rate": 25}, "Frame rates differ"),
        ({"movie": MOVIE[::-1]}, "different movies"),
    ],
)
def test_only_recordings_of_one_stimulus_are_pooled(other, cause):
    one = {"counts": COUNTS, "movie": MOVIE, "frame_rate": 30}
    with pytest.raises(InputError, match=cause):
        read_recording([one, one | other])


def test_unit_tables_match_by_id(tmp_path):
    recording = read_recording(TIMES, frame_times=frame_rows(), unit_table=UNITS[1:])
    assert list(recording.units["area"]) == ["unknown", *AREAS[1:]]
    in_order = pd.DataFrame({"area": AREAS})
    in_order[::-1].to_csv(tmp_path / "reversed.csv")
    for table in (in_order, in_order[::-1], tmp_path / "reversed.csv"):
        assert list(read_recording(COUNTS, unit_table=table).units["area"]) == AREAS
    for ids, cause in [([1, 2, 3, 4], "counted from 1"), ([0, 1, 1, 2], "lists unit 1 again")]:
        with pytest.raises(InputError, match=cause):
            read_recording(COUNTS, unit_table=in_order.assign(unit=ids))


def test_npz_with_everything(tmp_path):
    valid = np.ones(COUNTS.shape, bool)
    valid[0, :, 1] = False
    extras = {"session": "m1", "osi": [1, 2, 3, 4], "frame_rate": 60, "simulated": True}
    np.savez(tmp_path / "r.npz", counts=np.where(valid, COUNTS, np.nan), valid=valid, **extras)
    np.savez(tmp_path / "b.npz", running_speed=np.ones((3, 20)))
    recording = read_recording(tmp_path / "r.npz", behaviour=tmp_path / "b.npz")
    np.testing.assert_allclose(recording.mean_counts()[:, 1], COUNTS[1:, :, 1].mean(0))
    assert recording.units.loc[3].to_dict() == {"area": "unknown", "session": "m1", "osi": 4}
    assert (recording.frame_rate, recording.simulated) == (60, True)
    assert list(recording.behaviour) == ["running_speed"]


@pytest.mark.parametrize(
    ("arrays", "keywords", "cause"),
    [
        ({"counts": -COUNTS}, {}, "negative"),
        ({"counts": COUNTS * np.nan}, {}, "NaN"),
        ({"counts": COUNTS}, {"movie": MOVIE[:19]}, "20 frames but the movie has 19"),
        ({"counts": COUNTS, "area": AREAS}, {"areas": ["V2"]}, "Choose from LGN, V1, retina"),
        ({"counts": COUNTS, "area": AREAS[:3]}, {}, "each of the 4 units"),
        ({"counts": COUNTS, "unit_id": [1, 1, 2, 3]}, {}, "occurs twice"),
        ({"counts": COUNTS, "valid": [True]}, {}, "`valid`"),
        ({"responses": COUNTS}, {}, "holds responses"),
        ({"counts": COUNTS}, {"latency": 0.05}, "already counted"),
    ],
)
def test_faults_name_the_file(tmp_path, arrays, keywords, cause):
    np.savez(tmp_path / "r.npz", **arrays)
    with pytest.raises(InputError, match=rf"r\.npz.*{cause}"):
        read_recording(tmp_path / "r.npz", **keywords)


def test_rows_are_not_matched_by_position_beside_possible_ids():
    table = pd.DataFrame({"Zelle": [3, 2, 1, 0], "area": AREAS[::-1]})
    with pytest.raises(InputError, match="--id-column zelle"):
        read_recording(COUNTS, unit_table=table)
    assert list(read_recording(COUNTS, unit_table=table, id_column="Zelle").units["area"]) == AREAS
    known = table.rename(columns={"Zelle": "Unit No"})
    assert list(read_recording(COUNTS, unit_table=known).units["area"]) == AREAS


def test_a_table_that_fits_two_kinds_of_id_is_refused():
    source = {"counts": COUNTS, "unit_id": [0, 1, 2, 3], "original_cluster_id": [1, 2, 3, 7]}

    def areas(ids, **keywords):
        table = pd.DataFrame({"cell": ids, "area": list("abcd")[: len(ids)]})
        return list(read_recording(source, unit_table=table, **keywords).units["area"])

    assert areas([1, 2, 3, 7]) == areas([0, 1, 2, 3]) == list("abcd")
    with pytest.raises(InputError, match="'cell=unit_id' or 'cell=original_cluster_id'"):
        areas([1, 2, 3])
    assert areas([1, 2, 3], id_column="cell=original_cluster_id") == [*"abc", "unknown"]
    assert areas([1, 2, 3], id_column="cell=unit_id") == ["unknown", *"abc"]


def test_swapped_counts_are_refused_until_their_order_is_given():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, size=(200, 12)), (4, 200, 12))
    with pytest.raises(InputError, match="--count-axes"):
        read_recording(counts.T)
    source = {"counts": counts.T, "valid": counts.T < 9}
    recording = read_recording(source, count_axes="units,frames,repeats")
    np.testing.assert_array_equal(recording.counts, counts * (counts < 9))


def test_missing_repeats_do_not_pass_for_swapped_axes():
    counts = np.random.default_rng(0).poisson(5, (4, 200, 12))
    valid = np.ones((4, 200), bool)
    valid[1] = False
    recording = read_recording({"counts": counts, "valid": valid})
    np.testing.assert_allclose(recording.mean_counts(), counts[[0, 2, 3]].mean(axis=0))


@pytest.mark.parametrize(
    "keywords",
    [
        {"variable": "x"},
        {"count_axes": "units,frames,repeats"},
        {"movie_axes": "height,width,frames"},
        {"grey_range": "0:2"},
        {"id_column": "cell"},
        {"edges": "rising"},
        {"held_frames": True},
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused(keywords):
    with pytest.raises(InputError, match=f"`{next(iter(keywords))}` would have no effect"):
        read_recording(TIMES, frame_times=frame_rows(), **keywords)
