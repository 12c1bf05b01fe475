"""Do the p-values and intervals mean what they say? Measured on simulated recordings.

python benchmarks/calibration.py [--runs 240]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from blind import KINDS, QUICK, blind_recording, wander
from joblib import Parallel, delayed

import spikesight
from spikesight.data.dataset import prepare
from spikesight.data.settings import PopulationSettings, SplitSettings
from spikesight.evaluation.information import information_p_value
from spikesight.evaluation.intervals import Blocks, with_draws
from spikesight.simulation import AreaModel, make_movie, simulate

FRAMES, SIZE, REPEATS, CELLS = 900, 24, 4, 40
SPLITS = ("frames", "clips", "repeats", "clips+repeats")
HELD_OUT = {"whole movie": np.r_[:FRAMES], "one fold": np.r_[:90, 450:540], "one clip": np.r_[:90]}
NULLS = KINDS[:6]
MEMORY = 60  # frames, as intervals assume at 30 Hz


def null_run(seed):
    kind = NULLS[seed % len(NULLS)]
    recording = blind_recording(kind, make_movie(FRAMES, SIZE, seed), seed)
    population = PopulationSettings(window=((0, 0), (0, 5), None)[seed // len(NULLS) % 3])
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
        for name in ("ssim", "psnr", "scaled_score", "gain_db"):
            rows.append((f"new movies, {split}, {name}", scores[name], *scores["intervals"][name]))
    return rows


def series_run(seed):
    """Skewed scores that stay alike for 1 to 3 s, as they do through a scene."""
    rows = []
    for frames in (30, 90):
        scores = np.exp(0.3 * wander(np.random.default_rng(seed), (FRAMES,), frames))
        for tested, held_out in HELD_OUT.items():
            estimate = Blocks(held_out, FRAMES, MEMORY).estimate(scores[held_out])
            case = f"scores alike for {frames} frames, {tested}"
            rows.append((case, estimate.value, *estimate.interval()))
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
    estimate = Blocks(draws.index.to_numpy(), FRAMES, MEMORY).estimate(draws.mean(axis=1))
    estimate = with_draws(estimate, draws.mean().tolist(), animals=6)
    return [("new animals and movies, frames, psnr", estimate.value, *estimate.interval())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=240)
    seeds, parallel = range(parser.parse_args().runs), Parallel(n_jobs=-1)

    many = range(5 * len(seeds))  # these are cheap
    nulls = pd.DataFrame(parallel(delayed(null_run)(seed) for seed in many)).set_index("null")
    rates = pd.concat([nulls.groupby("null", sort=False).mean(), nulls.mean().to_frame("all").T])
    print(f"p < 0.05 in {len(many)} recordings with no visual signal (%)")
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
