"""The planted experiment in SpikeInterface, and a program that saves it with NeuroConv."""

import sys
from datetime import UTC, datetime

import numpy as np
from planted import AREAS, RATE, SAMPLES

LABELS = ["good", "mua", "good", "mua"]
CHANNELS = [3, 2, 0, 1]  # on which each unit is largest


def sorting_analyzer():
    """Areas are known only for the channels."""
    from spikeinterface import core

    traces = np.random.default_rng(0).normal(0, 1, (13 * RATE, 4)).astype(np.float32)
    for samples, channel in zip(SAMPLES.values(), CHANNELS, strict=True):
        traces[samples, channel] -= 100
    recording = core.NumpyRecording([traces], RATE)
    recording.set_dummy_probe_from_locations(np.c_[np.zeros(4), 20.0 * np.arange(4)])
    recording.set_channel_gains(1)
    recording.set_channel_offsets(0)
    recording.set_property("brain_area", np.array(AREAS)[np.argsort(CHANNELS)])
    sorting = core.NumpySorting.from_unit_dict(SAMPLES, RATE)
    sorting.set_property("quality", LABELS)
    analyzer = core.create_sorting_analyzer(sorting, recording, sparse=False)
    analyzer.compute(["random_spikes", "templates"], progress_bar=False)
    return analyzer


def write_nwb(path):
    import pynwb
    from neuroconv.tools.spikeinterface import add_sorting_analyzer_to_nwbfile

    nwb = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    add_sorting_analyzer_to_nwbfile(sorting_analyzer(), nwb)
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(nwb)


if __name__ == "__main__":
    write_nwb(sys.argv[1])
