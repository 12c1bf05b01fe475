"""Time reading a large spike table and a video, against the libraries underneath alone.

    python benchmarks/reading.py [--spikes 10000000]

The spikes and the video are simulated, and are written to a temporary folder.
"""

import argparse
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import pandas as pd

from spikesight import read_recording
from spikesight.data.framing import Framing
from spikesight.readers.stimuli import read_movie

UNITS, REPEATS, FRAMES, FRAME_RATE, SAMPLING_RATE = 1000, 10, 3600, 30, 30_000


def timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def report(name, seconds, floor_name, floor):
    print(f"{name}: {seconds:.2f} s, {seconds / floor:.1f} times {floor_name} ({floor:.2f} s)")


def spikes(folder, n_spikes):
    rng = np.random.default_rng(0)
    samples = np.sort(rng.integers(1, REPEATS * FRAMES * SAMPLING_RATE // FRAME_RATE, n_spikes))
    units = rng.integers(0, UNITS, n_spikes, dtype=np.int32)
    areas = pd.Categorical.from_codes(units % 3, ["VISp", "LGd", "CA1"])
    table = folder / "spikes.csv"
    rows = pd.DataFrame({"unit": units, "time": samples / SAMPLING_RATE, "area": areas})
    rows.to_csv(table, index=False)
    np.save(folder / "spike_times.npy", samples)
    np.save(folder / "spike_clusters.npy", units)
    (folder / "params.py").write_text(f"sample_rate = {SAMPLING_RATE}\n")
    shown = np.arange(REPEATS * FRAMES)
    frame_times = pd.DataFrame({"frame": shown % FRAMES, "start": shown / FRAME_RATE})

    floor, _ = timed(lambda: len(pd.read_csv(table)))
    for name, source in (("CSV", table), ("Phy folder", folder)):
        seconds, recording = timed(lambda s=source: read_recording(s, frame_times=frame_times))
        assert recording.counts.sum() == n_spikes
        report(f"{name}, {n_spikes:,} spikes to counts", seconds, "pandas.read_csv", floor)


def video(folder):
    path = str(folder / "movie.mp4")
    scene = np.random.default_rng(0).integers(0, 256, (38, 189), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=FRAME_RATE, height=304, width=608)
        for at in range(900):
            frame = av.VideoFrame.from_ndarray(scene[:, at : at + 608].copy(), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with av.open(path) as container:
        floor, _ = timed(lambda: sum(1 for _ in container.decode(video=0)))
    seconds, _ = timed(lambda: read_movie(path, Framing(crop=256)))
    report("Video, 900 frames of 304×608 cropped to 256", seconds, "decoding alone", floor)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spikes", type=int, default=10_000_000)
    n_spikes = parser.parse_args().spikes
    with tempfile.TemporaryDirectory() as scratch:
        spikes(Path(scratch), n_spikes)
        video(Path(scratch))
