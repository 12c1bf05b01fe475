"""Do the p-values and intervals mean what they say? Measured on simulated recordings.

python benchmarks/calibration.py [--runs 240]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import spikesight
from spikesight.dataset import prepare
from spikesight.settings import PopulationSettings, SplitSettings
from spikesight.significance import information_p_value
from spikesight.simulation import AreaModel, make_movie, simulate
from spikesight.statistics import block_estimate, block_interval, with_draws

FRAMES, SIZE, REPEATS, CELLS = 900, 24, 4, 40
SPLITS = ("frames", "clips", "repeats", "clips+repeats")
NULLS = ("independent", "model cells", "wander 1 s", "wander 10 s", "smooth", "adapting")
QUICK = {"tuning": False, "spike_times": False}


def wander(rng, shape, frames):
    """Noise of unit variance that forgets itself in about this many frames."""
    carry = np.exp(-1 / frames)
    noise = rng.normal(size=(shape[0] + 5 * frames, *shape[1:]))
    return lfilter([(1 - carry**2) ** 0.5], [1, -carry], noise, axis=0)[5 * frames :]


def blind_recording(kind, seed):
    """Cells that do not see the movie. All but the first kind share noise and drift."""
    rng, movie = np.random.default_rng(seed), make_movie(FRAMES, SIZE, seed)
    if kind == "model cells":
        cells = {"area": AreaModel(CELLS, drive=0)}
        return simulate(movie, cells, n_repeats=REPEATS, seed=seed, noise=2, drift=1, **QUICK)
    shape = (REPEATS * FRAMES, CELLS + 1)
    if kind == "independent":
        gain = np.zeros(shape)
    elif kind == "adapting":  # the same slow fall in every repeat, which averaging cannot remove
        decay = np.exp(-np.arange(FRAMES)[:, None] / rng.uniform(150, 900, CELLS + 1))
        gain = np.tile(3 * decay - 1.5, (REPEATS, 1))
    elif kind == "smooth":
        gain = gaussian_filter1d(rng.normal(size=shape), 20, axis=0)
        gain /= gain.std()
    else:
        gain = wander(rng, shape, 30 if kind == "wander 1 s" else 300)
    counts = rng.poisson(0.4 * np.exp(0.4 * (gain[:, 1:] + gain[:, :1])))
    units = pd.DataFrame({"area": ["area"] * CELLS})
    return spikesight.Recording(counts.reshape(REPEATS, FRAMES, CELLS), units, movie)


def null_run(seed):
    kind = NULLS[seed % len(NULLS)]
    recording = blind_recording(kind, seed)
    population = PopulationSettings(window=(0, 5 * (seed // len(NULLS) % 2)))
    datasets = {
        name: prepare(recording, population, SplitSettings(kind=name), 0) for name in SPLITS
    }
    return {"null": kind} | {n: information_p_value(d, seed) < 0.05 for n, d in datasets.items()}


def movie_run(seed):
    """The same cells watch another movie. The truth is their mean score over all movies."""
    movie = make_movie(FRAMES, SIZE, seed)
    recording = simulate(movie, {"area": AreaModel(CELLS)}, n_repeats=REPEATS, **QUICK)
    rows = []
    for split in SPLITS[:2]:
        scores = spikesight.fit(recording, split=split, decoder="quick", seed=seed).scores
        for name in ("ssim", "psnr", "scaled_score"):
            rows.append((f"new movies, {split}, {name}", scores[name], *scores["intervals"][name]))
    return rows


def series_run(seed):
    """Skewed scores that stay alike for 1 to 3 s, as they do through a scene."""
    rows = []
    for frames in (30, 90):
        scores = np.exp(0.3 * wander(np.random.default_rng(seed), (FRAMES,), frames))
        interval = block_interval(np.arange(FRAMES), scores, FRAMES)
        rows.append((f"scores alike for {frames} frames", scores.mean(), *interval))
    return rows


def animals_run(seed):
    """Six new animals of differing drive, and a new movie; six draws of a quarter of the cells."""
    drives = np.random.default_rng(seed).uniform(0.2, 0.9, 6)
    animals = {str(n): AreaModel(20, drive=drive) for n, drive in enumerate(drives)}
    recording = simulate(
        make_movie(FRAMES, SIZE, seed), animals, n_repeats=REPEATS, seed=seed, **QUICK
    )
    recording = replace(recording, units=recording.units.assign(session=recording.units["area"]))
    terms = {"split": "frames", "cells": 30, "resample_animals": True, "seed": seed}
    draws = pd.concat(
        [spikesight.fit(recording, draw=n, **terms).per_frame["psnr"] for n in range(6)], axis=1
    )
    estimate = block_estimate(draws.index.to_numpy(), draws.mean(axis=1).to_numpy(), FRAMES)
    estimate = with_draws(estimate, draws.mean().tolist(), animals_resampled=True)
    return [("new animals and movies, frames, psnr", estimate.value, *estimate.interval())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=240)
    seeds, parallel = range(parser.parse_args().runs), Parallel(n_jobs=-1)

    nulls = pd.DataFrame(parallel(delayed(null_run)(seed) for seed in seeds)).set_index("null")
    rates = pd.concat([nulls.groupby("null", sort=False).mean(), nulls.mean().to_frame("all").T])
    print(f"p < 0.05 in {len(seeds)} recordings with no visual signal (%)")
    print((100 * rates).round(1), flush=True)

    runs = [delayed(run)(seed) for run in (movie_run, series_run, animals_run) for seed in seeds]
    rows = [row for rows in parallel(runs) for row in rows]
    table = pd.DataFrame(rows, columns=["case", "value", "low", "high"])
    truth = table.groupby("case")["value"].transform("mean")
    covered = truth.between(table["low"], table["high"]).groupby(table["case"], sort=False).mean()
    print(f"\n95% intervals that cover the truth, in {len(seeds)} simulations each (%)")
    print((100 * covered).round(1).to_string())


if __name__ == "__main__":
    main()
