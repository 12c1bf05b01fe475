"""Small projects and planted studies for the report's tests."""

import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from spikesight.data.recording import Recording
from spikesight.data.schedule import Part
from spikesight.data.stimulus import Stimulus
from spikesight.evaluation.result import Result
from spikesight.pipeline import layout, report, study
from spikesight.report.fits import Fits
from spikesight.report.style import symbols
from spikesight.studies.results import StudyResults

N_FRAMES = 80
SETTINGS = {
    "tested_on": "",
    "all_cells": False,
    "window_start": 0,
    "window_stop": 0,
    "window_chosen": False,
    "trials": np.nan,
    "decoder": "ridge",
    "shuffle": False,
    "resample_animals": False,
    "still_images": False,
    "p_value": 0.5,
}


def recording_of(areas, shape=(12, 20), repeats=4, **fields):
    """Linear cells watching a drifting pattern. `areas` gives each area's number of cells."""
    rng = np.random.default_rng(0)
    phase = np.arange(N_FRAMES)[:, None, None] / 3 + rng.uniform(0, 6.3, shape)
    movie = (128 + 100 * np.sin(phase)).astype(np.uint8)
    units = pd.DataFrame({"area": np.repeat(list(areas), list(areas.values()))})
    pixels = rng.integers(movie[0].size, size=len(units))
    rates = movie.reshape(N_FRAMES, -1)[:, pixels] / 100
    counts = rng.poisson(rates, (repeats, *rates.shape)).astype(np.uint8)
    return Recording(counts, units, movie, **fields)


def run_project(folder, recording, studies, kind, groups=None, hierarchy=None):
    """Run the studies and the report in `folder`."""
    params = {
        "data": {"recording": "data/recording.npz"},
        "seed": 0,
        "population": {},
        "split": {"kind": kind, "gap": 1, "folds": 2},
        "decoder": "ridge",
        "network": {},
        "groups": groups or {},
        "study_defaults": {"decoder": "ridge"},
        "studies": studies,
        "report": {},
    }
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPIKESIGHT_WORKERS", "1")
        patch.setenv("SPIKESIGHT_SCRATCH", str(folder / "scratch"))
        (folder / "params.yaml").write_text(json.dumps(params))
        recording.save(layout.RECORDING)
        layout.TEST_FRAMES.write_text("[]")
        layout.HIERARCHY.write_text(json.dumps(hierarchy or {}))
        for name in studies:
            study.main(name)
        report.main()
    return folder


def planted_fits(psnr, animals=0, cells=None, split="clips"):
    """`psnr` gives each population's per-frame scores as (draws, frames)."""
    lines, results = [], []
    for name, draws in psnr.items():
        for values in draws:
            scores = pd.DataFrame({"psnr": values, "ssim": values / 100, "gain_db": values - 10})
            scores = scores.assign(identification=0.0, pixel_r=0.0, scaled_score=1 - 10 / values)
            scores = scores.assign(mse=1 / values, mean_frame_mse=0.1).rename_axis("frame")
            results.append(Result({"stimuli": {"": len(values)}}, np.empty(0), np.empty(0), scores))
            own = {"split": split, "population": name, "cells": (cells or {}).get(name, 10)}
            lines.append(
                SETTINGS
                | own
                | {
                    "resampled_animals": animals,
                    "draw": len(lines),
                    "preparation": None,
                    **scores.mean(),
                }
            )
    table = pd.DataFrame(lines).assign(psnr_low=np.nan, psnr_high=np.nan)
    stimulus = Stimulus(np.empty((len(values), 1, 1)), 30, [Part("", len(values))])
    return Fits.of(
        table, StudyResults(table, results, pd.DataFrame(), {("",): stimulus}), symbols(psnr)
    )
