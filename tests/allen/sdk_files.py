"""Write a simulated session with pynwb and AllenSDK's own classes, and count it with AllenSDK."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pynwb
from allensdk.brain_observatory import nwb as sdk_nwb
from allensdk.brain_observatory.ecephys import nwb_util
from allensdk.brain_observatory.ecephys.ecephys_project_api import EcephysProjectFixedApi
from allensdk.brain_observatory.ecephys.ecephys_project_cache import EcephysProjectCache
from allensdk.brain_observatory.ecephys.write_nwb.__main__ import add_running_speed_to_nwbfile
from hdmf.common import VectorData, VectorIndex

from .planted import POSITIONS


def write_sdk_nwb(path, session):
    file = pynwb.NWBFile(
        session_description="Simulated",
        identifier=str(session.id),
        session_start_time=datetime(2019, 1, 1, tzinfo=UTC),
        stimulus_notes=session.session_type,
    )
    for (probe, probe_id), units in session.units.groupby(["probe", "probe_id"]):
        *_, group = nwb_util.add_probe_to_nwbfile(file, int(probe_id), 3e4, 1250.0, False, probe)
        channels = units[["peak_channel_id", "location", "probe_id", "valid_data", *POSITIONS]]
        channels = channels.set_axis(["id", "structure_acronym", *channels.columns[2:]], axis=1)
        channels = channels.assign(
            probe_channel_number=range(len(units)),
            probe_vertical_position=range(len(units)),
            probe_horizontal_position=0,
            structure_acronym=channels["structure_acronym"].replace("", "None"),  # pynwb refuses ""
            impedance=np.nan,
            filtering="none",
        )
        nwb_util.add_ecephys_electrodes(file, channels.to_dict("records"), group)
    file.units = _units(session)

    for index, (name, table) in enumerate(session.presentations.items()):
        columns = _columns(table.assign(stimulus_name=name, stimulus_index=float(index)))
        file.add_time_intervals(pynwb.epoch.TimeIntervals(f"{name}_presentations", columns=columns))
    sdk_nwb.add_invalid_times(
        file,
        [
            {"start_time": start, "end_time": stop, "type": kind, "id": owner, "label": label}
            for start, stop, (kind, owner, label) in session.invalid_times
        ],
    )
    if session.running is not None:
        add_running_speed_to_nwbfile(file, session.running.assign(net_rotation=0.0))
    if session.pupil is not None:
        _add_pupil(file, session.pupil)
    path.parent.mkdir(parents=True, exist_ok=True)
    with pynwb.NWBHDF5IO(str(path), "w") as io:
        io.write(file)
    return path


def _columns(table):
    return [VectorData(name, name, column.tolist()) for name, column in table.items()]


def _units(session):
    table = session.units[
        ["peak_channel_id", "quality", "amplitude_cutoff", "presence_ratio", "isi_violations"]
    ].assign(local_index=0, cluster_id=0, firing_rate=1.0)
    trains = [session.trains[unit] for unit in table.index]
    ends = np.cumsum([len(train) for train in trains])
    columns = _columns(table)
    for name, values, index in (
        ("spike_times", np.concatenate(trains), ends),
        ("spike_amplitudes", np.ones(ends[-1]), ends),
        ("waveform_mean", np.ones((len(table) * 384, 82)), 384 * np.arange(1, len(table) + 1)),
    ):
        column = VectorData(name, name, values)
        columns += [VectorIndex(f"{name}_index", index, target=column), column]
    return pynwb.misc.Units(name="units", id=table.index.tolist(), columns=columns)


def _add_pupil(file, pupil):
    fits = pupil[["width", "height"]].assign(center_x=0.0, center_y=0.0, phi=0.0)
    tracking = dict.fromkeys(("pupil_params", "cr_params", "eye_params"), fits)
    sdk_nwb.add_eye_tracking_ellipse_fit_data_to_nwbfile(file, tracking, pupil["timestamps"])
    gaze = fits[["center_x", "center_y"]]
    module = file.create_processing_module("raw_gaze_mapping", "Gaze")
    sdk_nwb.add_eye_gaze_data_interfaces(
        module, fits["phi"], fits["phi"], gaze, gaze, pupil["timestamps"]
    )


def offline_cache(folder):
    """An `EcephysProjectCache` that refuses to fetch anything."""
    return EcephysProjectCache(
        fetch_api=EcephysProjectFixedApi(), stream_writer=print, manifest=folder / "manifest.json"
    )


def sdk_counts(session, movie):
    """AllenSDK's table of presentations, and counts for its rows by ascending unit id."""
    table = session.get_stimulus_table([movie])
    spikes = session.presentationwise_spike_times(table.index.to_numpy(), session.units.index)
    counts = pd.pivot_table(
        spikes.assign(count=1),
        values="count",
        index="stimulus_presentation_id",
        columns="unit_id",
        aggfunc="sum",
        fill_value=0,
    )
    return table, counts.reindex(table.index, columns=sorted(session.units.index), fill_value=0)
