"""Files from NeuroConv and SpikeInterface give back the planted counts, ids, areas and labels."""

import subprocess
from pathlib import Path

import pandas as pd
import pytest
import real_writers
from planted import AREAS, IDS, assert_planted, frame_rows

from spikesight import read_recording

pytestmark = pytest.mark.peers

NEUROCONV_PYTHON = Path(__file__).parents[2] / ".venv-neuroconv/bin/python"


def check(path):
    depths = pd.DataFrame({"cluster_id": IDS, "depth": [10.0, 20, 30, 40]})
    recording = read_recording(path, frame_times=frame_rows(), unit_table=depths[::-1])
    assert_planted(recording, areas=True)
    assert list(recording.units["label"]) == real_writers.LABELS
    assert list(recording.units["depth"]) == [10, 20, 30, 40]


@pytest.mark.skipif(not NEUROCONV_PYTHON.exists(), reason="`make test` installs NeuroConv")
def test_neuroconv(tmp_path):
    subprocess.run([NEUROCONV_PYTHON, real_writers.__file__, tmp_path / "s.nwb"], check=True)
    check(tmp_path / "s.nwb")


def test_spikeinterface_export_to_phy(tmp_path):
    from spikeinterface.exporters import export_to_phy

    analyzer = real_writers.sorting_analyzer()
    analyzer.sorting.set_property("brain_area", AREAS)
    export_to_phy(
        analyzer,
        tmp_path / "phy",
        compute_pc_features=False,
        compute_amplitudes=False,
        copy_binary=False,
        additional_properties=["quality", "brain_area"],
        verbose=False,
        progress_bar=False,
    )
    check(tmp_path / "phy")
