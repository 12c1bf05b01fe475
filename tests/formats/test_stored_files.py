"""Files written by a release open, whole, in every later one. Never regenerate a released folder.

`v1` holds a small simulated recording, a checkpoint of each decoder fitted to it, and
`expected.npz`, with the recording's mean counts and each decoder's reconstructions.
`v2` holds the like for three stimuli: a recording of format 2, and checkpoints of format 3.
"""

from pathlib import Path

import numpy as np
import pytest

import spikesight
from spikesight.data.framing import Framing
from spikesight.decoders.checkpoint import Checkpoint
from spikesight.util.files import read_arrays, write_archive, write_arrays

V1, V2 = (Path(__file__).parent / name for name in ("v1", "v2"))


def test_a_version_1_recording_opens_whole():
    recording = spikesight.read_recording(V1 / "recording.npz")
    with np.load(V1 / "expected.npz") as expected:
        np.testing.assert_array_equal(recording.mean_counts(), expected["mean_counts"])
    assert recording.movie.shape == (240, 12, 12)
    assert (recording.frame_rate, recording.simulated) == (30, True)
    assert recording.framing == Framing(size=12)
    assert recording.units["area"].tolist() == ["VISp"] * 24
    assert recording.units["g_osi_dg"].between(0, 1).all()
    assert not recording.valid(1)[:10].any()
    assert [trace.shape for trace in recording.behaviour.values()] == [(3, 240)] * 2
    assert recording.interval_counts.shape == (24, 40)
    assert recording.example_spikes["unit_id"].isin(recording.units.index).all()


@pytest.mark.parametrize("name", ["template", "ridge", "kernel-ridge", "receptive-field", "paper"])
def test_a_version_1_checkpoint_predicts_as_it_did(name):
    result = spikesight.decode(V1 / f"{name}.npz", V1 / "recording.npz")
    with np.load(V1 / "expected.npz") as expected:
        np.testing.assert_allclose(result.image[expected["frame"]], expected[name], atol=2e-3)
    assert "gain_db" in result.scores
    assert "Fit again" in result.scores["not_compared"]


def test_a_recording_of_several_stimuli_opens_whole():
    stimuli = spikesight.read_recording(V2 / "recording.npz").stimuli
    kinds = {name: (each.bins, each.still_images) for name, each in stimuli.items()}
    assert kinds == {"long": (1, False), "short": (1, False), "pictures": (3, True)}
    with np.load(V2 / "expected.npz") as expected:
        for name, each in stimuli.items():
            np.testing.assert_array_equal(each.counts, expected[f"{name}_counts"])
            np.testing.assert_array_equal(each.movie, expected[f"{name}_movie"])


@pytest.mark.parametrize("name", ["template", "ridge", "receptive-field"])
def test_a_version_3_checkpoint_predicts_as_it_did(name):
    result = spikesight.decode(V2 / f"{name}.npz", V2 / "recording.npz")
    with np.load(V2 / "expected.npz") as expected:
        np.testing.assert_allclose(result.image[result.table.index[::6]], expected[name], atol=2e-3)
        assert result.scores["gain_db"] == pytest.approx(expected[f"{name}_gain_db"], abs=0.05)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    write_archive(tmp_path / "future.npz", "checkpoint", 99, {}, {})
    with pytest.raises(
        spikesight.InputError, match=r"future\.npz has checkpoint format 99.*Upgrade"
    ):
        Checkpoint.load(tmp_path / "future.npz")


@pytest.mark.parametrize("compress", [False, True])
def test_arrays_that_stay_in_their_file_equal_those_saved(tmp_path, monkeypatch, compress):
    monkeypatch.setattr("spikesight.util.files.MAPPED_BYTES", 0)
    counts = np.random.default_rng(0).integers(0, 256, (3, 5, 7), np.uint8)
    saved = {"a/long name": counts, "turned": counts.T, "wide": counts * 1.5, "last": counts[0] > 9}
    write_arrays(tmp_path / "arrays.npz", saved, compress)
    found = read_arrays(tmp_path / "arrays.npz", mapped=True)
    np.testing.assert_equal(found, saved)
    assert isinstance(found["last"].base, np.memmap) != compress
