"""The same spikes, written by each format's own library, give the counts that were planted."""

import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pynwb
import pytest
import scipy.io
import scipy.sparse
from planted import (
    AREAS,
    COUNTS,
    IDS,
    MOVIE,
    ONSETS,
    RATE,
    SAMPLES,
    TIMES,
    assert_planted,
    frame_rows,
    spike_rows,
    write_phy,
)

from spikesight import InputError, read_recording


def read(source, **keywords):
    return read_recording(source, frame_times=frame_rows(), **keywords)


@pytest.mark.parametrize(
    ("name", "separator"), [("s.csv", ","), ("s.TSV", "\t"), ("s.txt", " "), ("s.csv.gz", ",")]
)
def test_table(tmp_path, name, separator):
    spike_rows().drop(columns="sample").to_csv(tmp_path / name, sep=separator, index=False)
    assert_planted(read(tmp_path / name), areas=True)


@pytest.mark.parametrize(
    ("header", "scale", "rate"),
    [("Spike time (ms)", 1000, None), ("sample", RATE, RATE), ("timestamps", RATE, RATE)],
)
def test_table_in_other_units(tmp_path, header, scale, rate):
    rows = spike_rows()
    table = pd.DataFrame({"clusterID": rows["unit"], header: rows["time"] * scale})
    table.to_csv(tmp_path / "s.csv")
    assert_planted(read(tmp_path / "s.csv", sampling_rate=rate))


@pytest.mark.parametrize("header", ["channel", "chan", "Channel Name"])
def test_units_numbered_afresh_on_each_channel_are_not_merged(header):
    rows = spike_rows().rename(columns={"unit": header}).assign(unit=1).drop(columns="area")
    with pytest.raises(InputError, match=rf"Unit 1 has `{header}`.*--id-column '{header}\+unit'"):
        read(rows)
    assert_planted(read(rows, id_column=header))
    one_cell = read(rows, id_column="unit")
    np.testing.assert_array_equal(one_cell.counts, COUNTS.sum(axis=2, keepdims=True))
    table = pd.DataFrame({header: IDS, "unit": 1, "area": AREAS})[::-1]
    joined = read(rows, id_column=f"{header}+unit", unit_table=table)
    assert list(joined.units.index) == [f"{channel}-1" for channel in IDS]
    assert list(joined.units["area"]) == AREAS
    np.testing.assert_array_equal(joined.counts, COUNTS)


def test_a_session_that_is_part_of_the_id_is_still_the_session():
    rows = spike_rows().rename(columns={"unit": "session"}).assign(unit=1.0)
    units = read(rows, id_column="session+unit").units
    assert units["session"].to_dict() == {f"{session}-1": str(session) for session in IDS}


def test_areas_of_spikes_are_kept_beside_one_session(tmp_path):
    rows = spike_rows()
    vectors = {"st": rows["time"], "clu": rows["unit"], "area": list(rows["area"])}
    np.savez(tmp_path / "s.npz", **vectors, session="m1")
    recording = read(tmp_path / "s.npz")
    assert_planted(recording, areas=True)
    assert set(recording.units["session"]) == {"m1"}


def test_phy_folder_and_its_params_are_never_run(tmp_path):
    folder = write_phy(tmp_path / "sorted")
    with (folder / "params.py").open("a") as file:
        file.write(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    assert_planted(read(folder))
    assert_planted(read(folder / "params.py"))
    assert not (tmp_path / "ran").exists()


def test_phy_curation_overrules_kilosort(tmp_path):
    folder = write_phy(tmp_path / "sorted")
    (folder / "cluster_KSLabel.tsv").write_text(
        "cluster_id\tKSLabel\n2\tmua\n7\tgood\n10\tgood\n31\tgood\n"
    )
    (folder / "cluster_group.tsv").write_text("cluster_id\tgroup\n")
    assert list(read(folder, labels="good").units.index) == [7, 10, 31]

    (folder / "cluster_group.tsv").write_text("cluster_id\tgroup\n2\tgood\n7\tnoise\n10\tmua\n")
    recording = read(folder)
    assert recording.units["label"].to_dict() == {2: "good", 10: "mua", 31: "unsorted"}
    np.testing.assert_array_equal(recording.counts, COUNTS[..., [0, 2, 3]])
    assert list(read(folder, labels=["good"]).units.index) == [2]
    with pytest.raises(InputError, match="labelled good, mua, noise, unsorted"):
        read(folder, labels=["good", "goood"])


def test_phy_without_a_rate(tmp_path):
    folder = write_phy(tmp_path / "sorted")
    (folder / "params.py").write_text("sample_rate = 3 * 10000\n")
    with pytest.raises(InputError, match=r"params\.py.*--sampling-rate"):
        read(folder)
    assert_planted(read(folder, sampling_rate=RATE))


def nwb_file(observed=None):
    nwb = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    group = nwb.create_electrode_group("probe", "", "brain", nwb.create_device("probe"))
    for area in AREAS[::-1]:
        nwb.add_electrode(group=group, location=area)
    nwb.add_unit_column("depth", "µm")
    for at, unit in enumerate(IDS):
        more = {"obs_intervals": observed[at]} if observed else {}
        nwb.add_unit(id=unit, spike_times=TIMES[unit], electrodes=[3 - at], depth=at * 10.0, **more)
    return nwb


def saved(nwb, folder):
    with pynwb.NWBHDF5IO(folder / "s.nwb", "w") as io:
        io.write(nwb)
    return folder / "s.nwb"


def test_nwb_with_its_own_frame_times(tmp_path):
    nwb, rows = nwb_file(), frame_rows()
    table = nwb.create_time_intervals("film")
    table.add_column("frame", "")
    for row in rows.itertuples():
        table.add_interval(row.start, row.stop, frame=row.frame)
    pictures = [pynwb.image.GrayscaleImage(name=str(at), data=x) for at, x in enumerate(MOVIE)]
    order = pynwb.base.ImageReferences(name="order_of_images", data=pictures)
    images = pynwb.base.Images(name="templates", images=pictures, order_of_images=order)
    nwb.add_stimulus_template(images)
    series = pynwb.image.IndexSeries(
        name="indexed",
        data=rows["frame"].to_numpy(np.uint32),
        indexed_images=images,
        unit="N/A",
        timestamps=rows["start"].to_numpy(),
    )
    nwb.add_stimulus(series)
    path = saved(nwb, tmp_path)

    assert list(read(path).units["depth"]) == [0, 10, 20, 30]
    for recording in (read(path), *(read_recording(path, stimulus=s) for s in ("film", "indexed"))):
        assert_planted(recording, areas=True)
    np.testing.assert_array_equal(recording.movie, MOVIE)
    with pytest.raises(InputError, match=r"s\.nwb.*film, indexed.*--stimulus"):
        read_recording(path)


def test_nwb_times_not_observed_are_not_zeros(tmp_path):
    start = frame_rows()["start"]
    nwb = nwb_file([[[0.0, 7.0], [7.0, 99.0]]] * 3 + [[[0.0, start[45] + 0.01]]])
    nwb.add_invalid_time_interval(start[3] + 0.01, start[4] + 0.01)
    recording = read(saved(nwb, tmp_path))
    expected = np.ones(COUNTS.shape, bool)
    expected[0, 3:5] = expected[2, 5:, 3] = False
    np.testing.assert_array_equal([recording.valid(repeat) for repeat in range(3)], expected)


def test_nwb_intervals_in_milliseconds_beside_frame_times_in_seconds(tmp_path):
    start = frame_rows()["start"] * 1000
    nwb = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    for unit in IDS:
        nwb.add_unit(id=unit, spike_times=TIMES[unit] * 1000, obs_intervals=[[0.0, start[45] + 9]])
    nwb.add_invalid_time_interval(start[3] + 9, start[4] + 9)
    recording = read(saved(nwb, tmp_path), sampling_rate=1000)
    expected = np.ones(COUNTS.shape, bool)
    expected[0, 3:5] = expected[2, 5:] = False
    np.testing.assert_array_equal([recording.valid(repeat) for repeat in range(3)], expected)


@pytest.mark.parametrize("column", ["max_electrode", "peak_channel_id", "waveform_mean"])
def test_nwb_area_is_at_the_peak_and_not_the_first_electrode(tmp_path, column):
    nwb = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    group = nwb.create_electrode_group("probe", "", "brain", nwb.create_device("probe"))
    for row, area in enumerate(AREAS[::-1]):
        nwb.add_electrode(id=100 + row, group=group, location=area)
    if column != "waveform_mean":
        nwb.add_unit_column(column, "")
    for unit, row in zip(IDS, [3, 2, 1, 0], strict=True):
        waveform = np.outer([0, -1, 0.5], 1 + np.eye(4)[row])
        peak = {"max_electrode": row, "peak_channel_id": 100 + row, "waveform_mean": waveform}
        keywords = {"electrodes": [0, 1, 2, 3], column: peak[column]}
        nwb.add_unit(id=unit, spike_times=TIMES[unit], **keywords)
    assert_planted(read(saved(nwb, tmp_path)), areas=True)


def cells(values):
    array = np.empty((1, len(values)), object)
    for at, value in enumerate(values):
        array[0, at] = value
    return array


def matlab_layouts():
    rows, trains = spike_rows(), [times[:, None] for times in TIMES.values()]
    ids = np.array(IDS, float)
    records = np.array(
        list(zip(ids, trains, AREAS, strict=True)),
        [("id", "O"), ("spikeTimes", "O"), ("area", "O")],
    )
    vectors = {"st": rows["time"].to_numpy(), "clu": rows["unit"].to_numpy(float)}
    return {
        "cells": {"spike_times": cells(trains), "unit_id": ids, "area": cells(AREAS)},
        "struct": {"spikes": {"times": cells(trains), "UID": ids, "region": cells(AREAS)}},
        "struct array": {"units": records},
        "vectors": {"sp": vectors, "area": cells(AREAS)},
        "counts": {"counts": COUNTS.astype(float), "unit_id": ids, "area": cells(AREAS)},
    }


@pytest.mark.parametrize("layout", matlab_layouts())
@pytest.mark.parametrize("version", ["7", "7.3"])
def test_matlab(tmp_path, layout, version):
    path, variables = str(tmp_path / "s.mat"), matlab_layouts()[layout]
    if version == "7":
        scipy.io.savemat(path, variables, do_compression=True)
    else:
        hdf5storage.savemat(path, variables, store_python_metadata=False)
    assert_planted((read_recording if layout == "counts" else read)(path), areas=True)


def test_a_grid_of_cells_is_not_taken_for_units(tmp_path):
    grid = cells(list(TIMES.values())).reshape(2, 2)
    scipy.io.savemat(tmp_path / "s.mat", {"spike_times": grid})
    with pytest.raises(InputError, match=r"s\.mat.*each trial's start"):
        read(tmp_path / "s.mat")


def test_numpy_files(tmp_path):
    rows = spike_rows()
    np.savez(tmp_path / "counts.npz", counts=COUNTS, unit_id=IDS, area=AREAS)
    assert_planted(read_recording(tmp_path / "counts.npz"), areas=True)
    np.savez(tmp_path / "times.npz", spike_times=rows["time"], spike_clusters=rows["unit"])
    assert_planted(read(tmp_path / "times.npz"))
    np.save(tmp_path / "counts.npy", COUNTS)
    np.testing.assert_array_equal(read_recording(tmp_path / "counts.npy").counts, COUNTS)


def test_python_containers_are_read_and_left_unchanged():
    backwards = {unit: times[::-1].copy() for unit, times in TIMES.items()}
    assert_planted(read(backwards))
    assert all((backwards[unit] == TIMES[unit][::-1]).all() for unit in IDS)
    assert_planted(read(spike_rows()), areas=True)
    assert_planted(read(SAMPLES, sampling_rate=RATE))
    np.testing.assert_array_equal(read(list(TIMES.values())).counts, COUNTS)


class TsGroupStandIn(dict):
    time_support = SimpleNamespace(start=[0.0], end=[99.0])
    metadata_columns = ("location",)

    def get_info(self, name):
        return AREAS


def test_stand_ins_for_pynapple_and_spikeinterface():
    group = TsGroupStandIn({unit: SimpleNamespace(t=times) for unit, times in TIMES.items()})
    sorting = SimpleNamespace(
        get_num_segments=lambda: 1,
        get_unit_ids=lambda: IDS,
        get_property_keys=lambda: ["brain_area"],
        get_property=lambda name: AREAS,
        get_sampling_frequency=lambda: RATE,
        get_unit_spike_train=lambda unit, return_times: (TIMES if return_times else SAMPLES)[unit],
    )
    assert_planted(read(group), areas=True)
    assert_planted(read(sorting), areas=True)


@pytest.mark.peers
def test_pynapple():
    import pynapple as nap

    trains = {unit: nap.Ts(times) for unit, times in TIMES.items()}
    group = nap.TsGroup(trains, metadata={"area": AREAS})
    assert_planted(read(group), areas=True)
    assert_planted(read(trains))
    np.testing.assert_array_equal(read(list(trains.values())).counts, COUNTS)
    np.testing.assert_array_equal(read(trains[2]).counts, COUNTS[..., :1])
    restricted = read(group.restrict(nap.IntervalSet([0, 10], [7, 20])))
    assert [restricted.valid(repeat).all() for repeat in range(3)] == [True, False, True]


@pytest.mark.peers
def test_spikeinterface():
    from spikeinterface import core

    sorting = core.NumpySorting.from_unit_dict(SAMPLES, RATE)
    sorting.set_property("brain_area", AREAS)
    assert_planted(read(sorting), areas=True)
    with pytest.raises(InputError, match="2 segments"):
        read(core.NumpySorting.from_unit_dict([SAMPLES, SAMPLES], RATE))


@pytest.mark.parametrize("suffix", [".nwb", ".mat", ".npz", ".npy", ".csv.gz"])
@pytest.mark.parametrize("share", [0, 0.05, 0.6])
def test_truncated_files_are_named(tmp_path, suffix, share):
    path = tmp_path / f"s{suffix}"
    {
        ".nwb": lambda: saved(nwb_file(), tmp_path),
        ".mat": lambda: scipy.io.savemat(path, {"counts": COUNTS}),
        ".npz": lambda: np.savez(path, counts=COUNTS),
        ".npy": lambda: np.save(path, COUNTS),
        ".csv.gz": lambda: spike_rows().to_csv(path),
    }[suffix]()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"{path.name}.*(is truncated|is empty)"):
        read(path)


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "s.npy", cells(list(TIMES.values())))
    with pytest.raises(InputError, match="never unpickled"):
        read(tmp_path / "s.npy")


def test_libraries_load_only_with_their_format(tmp_path):
    np.savez(tmp_path / "s.npz", counts=COUNTS)
    code = (
        "import sys, spikesight.cli.inspect, spikesight.readers.options\n"
        "assert not {'numpy', 'pandas'} & set(sys.modules)\n"
        "spikesight.read_recording(sys.argv[1])\n"
        "assert not {'av', 'scipy.io', 'tifffile', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "s.npz"], check=True)


def test_tprime_times_are_chosen_by_naming_them(tmp_path):
    folder = write_phy(tmp_path / "sorted")
    np.save(folder / "spike_times_sec_adj.npy", spike_rows()["time"] + 7)
    with pytest.raises(InputError, match="two clocks"):
        read(folder)
    assert_planted(read(folder / "spike_times.npy"))
    assert_planted(read(folder / "spike_times_sec_adj.npy", clock_offset=7))


@pytest.mark.parametrize("frame_scale", [1, 1000])
def test_nwb_with_units_in_a_module_and_a_movie_inside(tmp_path, frame_scale):
    nwb, rows = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC)), frame_rows()
    units = pynwb.misc.Units(name="sorted")
    for unit in IDS:
        units.add_unit(id=unit, spike_times=TIMES[unit] * 1000, obs_intervals=[[0.0, np.nan]])
    nwb.create_processing_module("ecephys", "").add(units)
    film = pynwb.image.ImageSeries(name="film", data=MOVIE, unit="grey", rate=30.0)
    nwb.add_stimulus_template(film)
    # Files of earlier NWB versions index a series, where later ones index a set of images.
    order = {"data": rows["frame"].to_numpy(np.uint32), "timestamps": rows["start"] * frame_scale}
    path = saved(nwb, tmp_path)
    with h5py.File(path, "a") as file:
        series = file.create_group("stimulus/presentation/shown")
        series.attrs["neurodata_type"] = "IndexSeries"
        series.update({**order, "indexed_timeseries": h5py.SoftLink("/stimulus/templates/film")})
    recording = read_recording(path, sampling_rate=1000)
    assert_planted(recording)
    np.testing.assert_array_equal(recording.movie, MOVIE)


def test_matlab_variables_are_named_or_found(tmp_path):
    trains = cells([times[:, None] for times in TIMES.values()])
    metrics = {"UID": IDS, "spikeCount": [9] * 4, "brainRegion": cells(AREAS)}
    scipy.io.savemat(tmp_path / "a.mat", {"t": 1, "m": {**metrics, "spikes": {"times": trains}}})
    assert_planted(read(tmp_path / "a.mat"), areas=True)
    scipy.io.savemat(tmp_path / "b.mat", {"rgc": trains, "psth": COUNTS.T, "unit_id": IDS})
    with pytest.raises(InputError, match=r"rgc, psth.*--variable"):
        read(tmp_path / "b.mat")
    assert_planted(read(tmp_path / "b.mat", variable="rgc"))
    axes = "units,frames,repeats"
    assert_planted(read_recording(tmp_path / "b.mat", variable="psth", count_axes=axes))


@pytest.mark.parametrize("axes", [None, "trials,units"])
def test_matlab_cells_of_units_by_trials(tmp_path, axes):
    trials = [
        (samples[(samples > onset) & (samples < onset + 30_000)] - onset) / 30
        for samples in SAMPLES.values()
        for onset in ONSETS[:, 0]
    ]
    grid = cells(trials).reshape(4, 3)
    variables = {"Spikes": grid.T if axes else grid, "unit_id": IDS, "simulated": True}
    scipy.io.savemat(tmp_path / "s.mat", variables)
    keywords = {"movie": MOVIE, "frame_rate": 30, "count_axes": axes}
    recording = read_recording(tmp_path / "s.mat", sampling_rate=1000, **keywords)
    assert_planted(recording)
    assert recording.simulated
    with pytest.raises(InputError, match="1000 for milliseconds"):
        read_recording(tmp_path / "s.mat", **keywords)


@pytest.mark.parametrize(
    ("name", "n_frames", "rate", "last_ms"),
    [("Movie1Exp1", 360, 30, 12_000), ("NaturalImages1", 60, 4, 250)],
)
def test_a_labs_own_trials(reference_data, name, n_frames, rate, last_ms):
    path = reference_data / f"lab-files/{name}.mat"
    movie = np.resize(MOVIE, (n_frames, 12, 16))
    keywords = {"frame_rate": rate, "sampling_rate": 1000, "still_images": n_frames == 60}
    recording = read_recording(path, movie=movie, **keywords)
    stored = scipy.io.loadmat(path)["Spikes"]
    counted = np.vectorize(lambda times: np.sum((times > 0) & (times <= last_ms)))
    expected = sum(map(counted, stored.flat if n_frames == 60 else [stored]))
    np.testing.assert_array_equal(recording.counts.sum(axis=1), expected.T)


def test_a_sparse_matrix_is_not_taken_for_an_empty_one(tmp_path):
    scipy.io.savemat(tmp_path / "s.mat", {"raster": scipy.sparse.csc_matrix(COUNTS[0])})
    with pytest.raises(InputError, match=r"`raster` is .*sparse.*`full`"):
        read_recording(tmp_path / "s.mat", variable="raster")


def test_what_is_not_read_is_named(tmp_path):
    (tmp_path / "s.nwb").mkdir()
    (tmp_path / "s.nwb/zarr.json").write_text("{}")
    with pytest.raises(InputError, match=r"Zarr.*HDF5"):
        read(tmp_path / "s.nwb")
    with pytest.raises(InputError, match="dF/F"):
        read_recording(COUNTS - 0.5)
