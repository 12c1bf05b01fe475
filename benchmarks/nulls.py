"""Does anything score without a signal? Measured on simulated cells.

    python benchmarks/nulls.py [--runs 6] [--reference-data DIR] [PART ...]

noise: every decoder, split and three windows, on Poisson noise and on shuffled cells.
slow: blind cells that drift or fluctuate alike in every repeat, on `clips`.
windows: the p-value of windows that precede the frame, in white noise.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from blind import QUICK, blind_recording, white_noise_recording
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import spikesight
from spikesight.data.dataset import prepare
from spikesight.decoders.settings import FitSettings
from spikesight.decoders.training import train
from spikesight.evaluation.evaluate import evaluate
from spikesight.evaluation.information import information_p_value
from spikesight.evaluation.no_spikes import NoSpikes
from spikesight.evaluation.references import constant
from spikesight.evaluation.scores import score
from spikesight.simulation import AreaModel, make_movie, simulate

DECODERS = ("template", "ridge", "kernel-ridge", "receptive-field", "paper")
SPLITS = ("frames", "clips", "repeats", "clips+repeats")
WINDOWS = ("0:0", "0:5", None)  # the last is chosen from the training data
SLOW = ("drifting", "repeating 1 s", "repeating 3 s", "repeating 10 s")
SMALL_NETWORK = {"width": 1 / 32, "epochs": 3}


def fitted(recording, known, **terms):
    """The dataset and its scores. Fits with the same `known` stimuli share their references."""
    settings = FitSettings.of(terms | (SMALL_NETWORK if terms["decoder"] == "paper" else {}))
    dataset = prepare(recording, settings.population, settings.split, settings.seed, known)
    with threadpool_limits(1):
        return dataset, evaluate(dataset, train(dataset, settings, quiet=True)).scores


def above_constant(dataset, scores):
    """dB above the better of the mean frame and the smoothed one that `no_spikes` starts from."""
    stimulus, split = dataset.stimulus, dataset.design.split
    pictures = [NoSpikes.fit(stimulus, split, fold).picture for fold in split.folds]
    smooth = score(stimulus, split.folds, constant(pictures), np.arange(0)).table["psnr"]
    return scores["psnr"] - max(smooth.mean(), scores["references"]["mean_frame"]["psnr"])


def noise_run(seed, decoders=DECODERS, splits=SPLITS, windows=WINDOWS):
    movie, rows = make_movie(600, 16, seed), []
    seeing = simulate(movie, {"area": AreaModel(40)}, n_repeats=4, seed=seed, **QUICK)
    nulls = {"Poisson": blind_recording("independent", movie, seed), "shuffled": seeing}
    known = {}
    for null, decoder, split, window in product(nulls, decoders, splits, windows):
        terms = {"decoder": decoder, "split": split, "window": window}
        fit = fitted(nulls[null], known, shuffle=null == "shuffled", folds=3, seed=seed, **terms)
        rows.append(
            terms | {"null": null, "window": window or "chosen", "dB": above_constant(*fit)}
        )
    return rows


def slow_run(seed, name, movie, decoders=DECODERS[:4], kinds=SLOW):
    rows, known = [], {}
    for kind in kinds:
        recording = blind_recording(kind, movie, seed, cells=100, repeats=6)
        for decoder in decoders:
            _, scores = fitted(recording, known, decoder=decoder, window=WINDOWS[seed % 3])
            row = {"gain_db": scores["gain_db"], "above": scores["intervals"]["gain_db"][0] > 0}
            rows.append(row | {"movie": name, "cells": kind, "decoder": decoder})
    return rows


def window_run(seed, splits=SPLITS[:2] + SPLITS[3:]):
    recording, rows = white_noise_recording(seed, hold=1 + seed % 2), []
    known = {}
    for split, window in product(splits, ("-3:-1", "-1:-1", "12:15", "0:5")):
        settings = FitSettings.of({"split": split, "window": window})
        dataset = prepare(recording, settings.population, settings.split, seed, known)
        found = information_p_value(dataset, seed) < 0.05
        rows.append({"split": split, "window": window, "found": 100.0 * found})
    return rows


def table(calls):
    return pd.DataFrame([row for rows in Parallel(n_jobs=-1)(calls) for row in rows])


def movies(reference):
    yield "example", np.load(Path(__file__).parents[1] / "data/movie.npz")["movie"]
    if reference:
        counts, film = np.zeros((900, 1)), reference / "allen-movie-one/movie.mp4"
        yield "Allen", spikesight.read_recording(counts, movie=film, crop=256, size=32).movie


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["noise", "slow", "windows"])
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--reference-data", type=Path)
    options = parser.parse_args()
    seeds = range(options.runs)

    if "noise" in options.parts:
        rows = table(delayed(noise_run)(seed) for seed in seeds)
        print(f"Mean dB above the best constant picture, over {len(seeds)} movies")
        print(rows.pivot_table("dB", ["null", "decoder"], ["split", "window"]).round(2).to_string())
    if "slow" in options.parts:
        cases = product(movies(options.reference_data), seeds)
        rows = table(delayed(slow_run)(seed, *movie) for movie, seed in cases)
        print(f"\nMean gain_db of blind cells on `clips`, over {len(seeds)} populations")
        print(rows.pivot_table("gain_db", ["movie", "decoder"], "cells").round(2).to_string())
        print("Intervals above zero (%)")
        print((100 * rows.pivot_table("above", "movie", "decoder")).round(1).to_string())
    if "windows" in options.parts:
        rows = table(delayed(window_run)(seed) for seed in range(120 * options.runs))
        print(f"\np < 0.05 in {120 * len(seeds)} white-noise recordings (%); cells respond in 0:5")
        print(rows.pivot_table("found", "split", "window").round(1).to_string())


if __name__ == "__main__":
    main()
