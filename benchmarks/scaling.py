"""How one `spikesight fit` grows with the cells and the frames. All cells are simulated.

    python benchmarks/scaling.py [paper] [cells] [hour] [frames]

`frames` needs 20 GB of disk.
"""

import argparse
import tempfile
import time
from pathlib import Path

from ganglion import ganglion_cells
from measure import measure
from retinas import checks
from skimage.metrics import structural_similarity

import spikesight
from spikesight.simulation import AreaModel, make_movie, simulate

RIDGE = "--decoder ridge"


def film(n_cells, n_frames, repeats=10):
    movie, cells = make_movie(n_frames, 256), {"VISp": AreaModel(n_cells)}
    return simulate(movie, cells, n_repeats=repeats, tuning=False, spike_times=False)


def fit(folder, recording, *each):
    """The cost of a fit with each of these options."""
    recording.save(Path(folder, "recording.npz"), compress=False)
    size = f"{len(recording.units):,} cells, {recording.n_frames:,} frames"
    command = ["spikesight", "fit", "recording.npz", "--out", "fit"]
    return [measure(f"{size} {own}", [*command, *own.split()], folder) for own in each]


def paper(folder):
    recording = film(2015, 3600)
    fit(folder, recording, "", RIDGE, "--split frames")
    start = time.perf_counter()
    for shown, other in zip(recording.movie, recording.movie[::-1], strict=True):
        structural_similarity(shown / 255, other / 255, data_range=1)
    one_pass = time.perf_counter() - start
    print(f"One pass of scikit-image's SSIM: {one_pass:.1f} s")
    for window in (None, "0:0"):
        start = time.perf_counter()
        spikesight.fit(recording, decoder="ridge", window=window)
        seconds = time.perf_counter() - start
        print(f"Python, ridge, window {window}: {seconds:.1f} s, {seconds / one_pass:.1f} passes")


def cells(folder):
    fit(folder, film(20_000, 3600), "--max-folds 1", f"{RIDGE} --max-folds 1", "--split frames")


def hour(folder):
    """White noise of 40×40 at 60 Hz."""
    tenth, whole = (
        fit(folder, ganglion_cells(checks(n, 40), 60, 100), "") for n in (21_600, 216_000)
    )
    print(f"Ten times the frames take {whole[0].seconds / tenth[0].seconds:.1f}× the time")


def frames(folder):
    fit(folder, film(2000, 36_000), "")


def main():
    cases = {case.__name__: case for case in (paper, cells, hour, frames)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    for name in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as folder:
            cases[name](folder)


if __name__ == "__main__":
    main()
