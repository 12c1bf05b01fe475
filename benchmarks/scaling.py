"""How one `spikesight fit` grows with ten times the cells, and ten times the frames.

    python benchmarks/scaling.py

The baseline is the paper's VISp: 2000 simulated cells, 3600 frames of 256×256, 10 repeats.
It needs 16 GB of memory and 15 GB of disk.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

from measure import measure

from spikesight.data.framing import Framing
from spikesight.simulation import AreaModel, make_movie, simulate

SIZES = {"baseline": (2000, 3600), "10× cells": (20_000, 3600), "10× frames": (2000, 36_000)}
FITS = {
    "template, frames": "--split frames",
    "ridge, one fold of clips": "--decoder ridge --max-folds 1",
    "receptive-field, one fold of clips": "--max-folds 1",
}


def write(path, n_cells, n_frames):
    movie, cells = make_movie(n_frames, 256), {"VISp": AreaModel(n_cells)}
    recording = simulate(movie, cells, n_repeats=10, tuning=False, spike_times=False)
    replace(recording, framing=Framing()).save(path, compress=False)


def main():
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        for size, shape in SIZES.items():
            write(Path(folder, "recording.npz"), *shape)
            for fit, options in FITS.items():
                command = ["spikesight", "fit", "recording.npz", "--out", "fit", *options.split()]
                costs[size, fit] = measure(f"{size}: {fit}", command, folder)
    print()
    for (size, fit), (seconds, gigabytes) in list(costs.items())[len(FITS) :]:
        base = costs["baseline", fit]
        ratios = (
            f"{seconds / base.seconds:4.1f}× the time, {gigabytes / base.gigabytes:.1f}× the memory"
        )
        print(f"{size + ': ' + fit:52} {ratios}")


if __name__ == "__main__":
    main()
