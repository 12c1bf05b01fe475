"""The default decoder against the ridge that one would write oneself, on model ganglion cells.

python benchmarks/ganglion.py
"""

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV

import spikesight
from spikesight.simulation import make_movie


def ganglion_cells(movie, rate, n_cells=120, seed=0):
    """ON and OFF cells with a surround, a biphasic temporal filter each, and one trial."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(movie.shape[1:])
    contrast = movie.reshape(len(movie), -1) / np.float32(255) - 0.5
    drive = np.empty((len(movie), n_cells))
    for cell in range(n_cells):
        centre, size = rng.uniform(1, np.array(y.shape) - 1), rng.uniform(0.8, 1.6)
        distance = ((y - centre[0]) ** 2 + (x - centre[1]) ** 2).ravel() / size**2
        field = np.exp(-distance / 2) - 0.1 * np.exp(-distance / 12)
        time = np.arange(16) / rate / rng.uniform(0.035, 0.06)
        lobe, rebound = ((t * np.exp(1 - t)) ** 6 for t in (time, time / 1.9))
        light = contrast @ field.astype(np.float32) * rng.choice([-1, 1])
        drive[:, cell] = lfilter(lobe - 0.4 * rebound, [1], light)
    drive = (drive - drive.mean(axis=0)) / drive.std(axis=0)
    counts = rng.poisson(0.02 + 0.4 * np.logaddexp(0, 2.5 * drive - 1))
    source = {"counts": counts, "simulated": True}
    return spikesight.read_recording(source, movie=movie, frame_rate=rate)


def own_ridge(recording, **terms):
    """The best of three windows, on every lag, with the penalty chosen by leave-one-out."""
    estimator = RidgeCV(np.logspace(0, 6, 13))
    fits = (
        spikesight.fit(recording, decoder=estimator, window=(0, last), **terms).scores
        for last in (3, 7, 11)
    )
    return max(scores["scaled_score"] for scores in fits)


def main():
    noise = 255 * np.random.default_rng(1).integers(0, 2, (14_400, 20, 20), np.uint8)
    for name, movie, rate in (("white noise", noise, 60), ("film", make_movie(3600, 32, 1), 30)):
        recording = ganglion_cells(movie, rate)
        scores = {
            decoder: spikesight.fit(recording, decoder=decoder, max_folds=1).scores["scaled_score"]
            for decoder in ("auto", "ridge")
        }
        scores["scikit-learn"] = own_ridge(recording, max_folds=1)
        print(f"{name}, R²:", ", ".join(f"{k} {v:.3f}" for k, v in scores.items()), flush=True)


if __name__ == "__main__":
    main()
