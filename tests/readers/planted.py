"""A small experiment whose counts are chosen first, and whose spikes are placed to match."""

import numpy as np
import pandas as pd

RATE = 30_000
FRAME = 1000  # samples
REPEATS, FRAMES = 3, 20
IDS = [2, 7, 10, 31]
AREAS = ["V1", "V1", "retina", "LGN"]

_rng = np.random.default_rng(0)
COUNTS = _rng.poisson(1.5, (REPEATS, FRAMES, len(IDS)))
MOVIE = _rng.integers(0, 256, (FRAMES, 12, 16), dtype=np.uint8)
# Two seconds pass between repeats.
ONSETS = 150_007 + 80_000 * np.arange(REPEATS)[:, None] + FRAME * np.arange(FRAMES)


def _samples(unit):
    """Spikes fall on frame edges too, where rounding would show, and between the repeats."""
    offsets = [FRAME, 1, *range(100, FRAME, 100)]
    inside = [
        onset + offset
        for onset, count in zip(ONSETS.flat, COUNTS[..., unit].flat, strict=True)
        for offset in offsets[:count]
    ]
    return np.sort([*inside, *(ONSETS[:, 0] - 5000), *ONSETS[:, 0], ONSETS.max() + 9000])


SAMPLES = {unit: _samples(at) for at, unit in enumerate(IDS)}
TIMES = {unit: samples / RATE for unit, samples in SAMPLES.items()}


def spike_rows():
    """Columns `unit`, `sample`, `time` and `area`, in order of time."""
    rows = pd.concat(
        pd.DataFrame({"unit": unit, "sample": SAMPLES[unit], "time": TIMES[unit], "area": area})
        for unit, area in zip(IDS, AREAS, strict=True)
    )
    return rows.sort_values("sample", kind="stable").reset_index(drop=True)


def frame_rows():
    return pd.DataFrame(
        {
            "frame": np.tile(np.arange(FRAMES), REPEATS),
            "start": ONSETS.ravel() / RATE,
            "stop": (ONSETS.ravel() + FRAME) / RATE,
        }
    )


def write_phy(folder):
    folder.mkdir(parents=True)
    rows = spike_rows()
    np.save(folder / "spike_times.npy", rows[["sample"]].to_numpy(np.uint64))
    np.save(folder / "spike_clusters.npy", rows["unit"].to_numpy(np.int32))
    (folder / "params.py").write_text("dat_path = 'raw.bin'\nsample_rate = 30000.\noffset = 0\n")
    return folder


def assert_planted(recording, areas=False):
    assert list(recording.units.index) == IDS
    np.testing.assert_array_equal(recording.counts, COUNTS)
    assert recording.validity is None
    if areas:
        assert list(recording.units["area"]) == AREAS
