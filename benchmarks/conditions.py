"""Are identical conditions called the same, and a halved gain different? On simulated cells.

python benchmarks/conditions.py [--runs 100] [--decoder quick]
"""

import argparse

import numpy as np
import pandas as pd
from blind import wander
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter

import spikesight
from spikesight.simulation import make_movie

FRAMES, SIZE, CELLS = 900, 16, 60
SPLITS = ("frames", "clips", "repeats", "clips+repeats")
REPEATS = ((6, 6), (4, 10), (8, 3), (4, 4))  # in the first and the second condition


def retina(seed):
    """A function that records ON and OFF cells for some repeats, at some gain.

    Each trial has a gain of its own, shared and private, and more that wanders over a second.
    """
    rng, movie = np.random.default_rng(seed), make_movie(FRAMES, SIZE, seed)
    light = gaussian_filter(movie / 255, (0, 1.2, 1.2)).reshape(FRAMES, -1)
    drive = light[:, rng.integers(SIZE**2, size=CELLS)] * rng.choice([-1, 1], CELLS)
    drive = np.roll((drive - drive.mean(axis=0)) / drive.std(axis=0), 1, axis=0)
    units = pd.DataFrame({"area": ["retina"] * CELLS}, np.arange(CELLS) + 100)

    def record(repeats, gain=1.0):
        slow = wander(rng, (repeats * FRAMES, CELLS + 1), 30).reshape(repeats, FRAMES, -1)
        noise = 0.2 * slow + 0.1 * rng.normal(size=(repeats, 1, CELLS + 1))
        rates = 0.1 + gain * 0.5 * np.logaddexp(0, 1.5 * drive)
        counts = rng.poisson(rates * np.exp(noise[..., 1:] + noise[..., :1]))
        return spikesight.Recording(counts, units, movie, frame_rate=30, simulated=True)

    return record


def run(seed, decoder="quick", splits=SPLITS):
    record, (n_first, n_second) = retina(seed), REPEATS[seed % len(REPEATS)]
    first, second = record(n_first), {"same": record(n_second), "halved": record(n_second, 0.5)}
    rows = []
    for split in splits:
        fitted = spikesight.fit(first, split=split, decoder=decoder, window="0:2", folds=3)
        for name, recording in second.items():
            difference = spikesight.decode(fitted, recording).scores["difference"]
            low, high = difference["intervals"]["psnr"]
            found = high < 0 or (name == "same" and low > 0)
            row = {"dB": difference["psnr"], "found (%)": 100.0 * found}
            rows.append(row | {"split": split, "second": name, "equal": n_first == n_second})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--decoder", default="quick")
    parser.add_argument("--split", action="append", choices=SPLITS)
    options = parser.parse_args()
    calls = (delayed(run)(n, options.decoder, options.split or SPLITS) for n in range(options.runs))
    table = pd.DataFrame([row for rows in Parallel(n_jobs=-1)(calls) for row in rows])
    print(f"PSNR of the second condition minus the first, in {options.runs} simulated retinas")
    for by in (["second", "split"], ["second", "split", "equal"]):
        print(table.groupby(by)[["dB", "found (%)"]].mean().round(2).to_string())


if __name__ == "__main__":
    main()
