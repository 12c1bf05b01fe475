"""Are covered regions, unseen stimuli and compared conditions judged rightly? On simulated cells.

python benchmarks/designs.py {regions,stimuli,conditions} [--runs N]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from blind import KINDS, QUICK, blind_recording
from joblib import Parallel, delayed
from retinas import Retina, checks

import spikesight
from spikesight.data.coverage import in_pixels
from spikesight.data.dataset import prepare
from spikesight.decoders.settings import FitSettings
from spikesight.simulation import AreaModel, make_movie, simulate

SIDE = 48


def covered(recording):
    settings = FitSettings.of({"max_folds": 1})
    split = prepare(recording, settings.population, settings.split, 0).design.split
    return in_pixels(split.choices[0].covered, recording.movie.shape[1:])


def regions_run(seed):
    rng, film = np.random.default_rng(seed), make_movie(1800, SIDE, seed)
    (top, left), (high, wide) = rng.integers(2, 24, 2), rng.integers(15, 23, 2)
    patch = np.zeros((SIDE, SIDE), bool)
    patch[top : top + high, left : left + wide] = True
    retina = Retina(patch.shape, 100, seed, (top, top + high, left, left + wide))
    # Model cortex, with simple and complex cells, to which the patch is the whole screen.
    cut = np.ascontiguousarray(film[:, top : top + high, left : left + wide])
    cortex = simulate(cut, {"area": AreaModel(100)}, seed=seed, **QUICK)
    planted = {
        "retina, film": retina.record(film, 4),
        "retina, white noise": retina.record(
            checks(3600, SIDE // 2, seed).repeat(2, 1).repeat(2, 2), 1
        ),
        "cortex, film": replace(cortex, movie=film),
    }
    rows = []
    for case, recording in planted.items():
        mask = covered(recording)
        rows.append({"case": case, "overlap": (mask & patch).sum() / (mask | patch).sum()})
    whole = covered(Retina(patch.shape, 300, seed).record(film, 4))
    rows.append({"case": "retina over the whole screen", "overlap": whole.mean()})
    for kind in KINDS:
        found = covered(blind_recording(kind, film, seed)).any()
        rows.append({"case": "blind", "found (%)": 100.0 * found})
    return rows


def stimuli_run(seed):
    """60 s once, then 5 s twenty times. The cells see both, only the first, or neither."""
    long, short = make_movie(1800, 24, seed), make_movie(150, 24, 1000 + seed)
    retina = Retina((24, 24), 60, seed)
    seen = retina.record(long, 1)
    kind = KINDS[seed % len(KINDS)]
    cases = {
        "seeing": (seen, retina.record(short, 20)),
        "blind to the test": (seen, blind_recording(kind, short, seed, 60, 20)),
        "blind": tuple(blind_recording(kind, m, seed, 60, n) for m, n in ((long, 1), (short, 20))),
    }
    rows = []
    for case, (a, b) in cases.items():
        joined = spikesight.join({"long": a, "short": b})
        scores = spikesight.fit(joined, test_stimulus="short", decoder="quick").scores
        row = {"gain_db": scores["gain_db"], "above 0 (%)": scores["intervals"]["gain_db"][0] > 0}
        rows.append(row | {"case": case, "p < 0.05 (%)": 100.0 * (scores["p_value"] < 0.05)})
        rows[-1]["above 0 (%)"] *= 100.0
    return rows


def conditions_run(seed, n_retinas=6, cases=("the same", "half the gain", "permuted"), **terms):
    movie = make_movie(900, 16, seed)
    retinas = [Retina((16, 16), 40, 100 * seed + n) for n in range(n_retinas)]
    first, second = ((4, 4), (4, 7), (6, 3))[seed % 3]
    changes = {
        "the same": {},
        "half the gain": {"gain": 0.5},
        "permuted": {"order": np.random.default_rng(seed).permutation(40)},
    }
    light, rows = [retina.record(movie, first) for retina in retinas], []
    for case in cases:
        other = [retina.record(movie, second, **changes[case]) for retina in retinas]
        terms = {"decoder": "quick", "folds": 3, "max_folds": None} | terms
        found = spikesight.compare({"light": light, "other": other}, **terms)
        rows.append(
            {"case": case, "retinas": n_retinas, "finding": found.scores["findings"]["other"]}
        )
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["regions", "stimuli", "conditions"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--retinas", type=int, default=6)
    options = parser.parse_args()
    run = globals()[f"{options.what}_run"]
    extra = [options.retinas] if options.what == "conditions" else []
    runs = Parallel(n_jobs=-1)(delayed(run)(seed, *extra) for seed in range(options.runs))
    table = pd.DataFrame([row for rows in runs for row in rows])
    if options.what == "conditions":
        print(
            pd.crosstab(table["finding"], table["case"], normalize="columns").round(2).to_string()
        )
    else:
        print(table.groupby("case", sort=False).agg(["mean", "min"]).round(2).to_string())


if __name__ == "__main__":
    main()
