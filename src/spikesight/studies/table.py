"""A study's tidy table: a row for each fit, a column for each setting and score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.population import resampled_animals
from .outcome import Outcome
from .plan import Row

SETTINGS = (
    *("split", "label", "population", "tested_on", "areas", "cells", "window_start"),
    *("window_stop", "delay", "trials", "shuffle", "source", "draw", "resample_animals"),
    *("resampled_animals", "decoder", "last_kernels", "simulated"),
)
SCORES = ("ssim", "psnr", "pixel_r", "scaled_score", "identification")
REFERENCES = ("no_spikes", "mean_frame", "nearest_frame")
COLUMNS = (
    *SETTINGS,
    *(f"{score}{part}" for score in ("gain_db", *SCORES) for part in ("", "_low", "_high")),
    *("ssim_sd", "psnr_sd", "ssim_authors", "p_value"),
    *(f"{reference}_{score}" for reference in REFERENCES for score in SCORES),
)


def tabulate(
    rows: Sequence[Row], outcomes: Sequence[Outcome], units: pd.DataFrame, timed: bool
) -> pd.DataFrame:
    lines = [_line(row, outcome, units) for row, outcome in zip(rows, outcomes, strict=True)]
    return pd.DataFrame(lines, columns=[*COLUMNS, *["seconds"] * timed])


def _line(row: Row, outcome: Outcome, units: pd.DataFrame) -> dict[str, Any]:
    population, scores = row.settings.population, outcome.scores
    line = scores | population.model_dump()
    line |= {
        "label": row.label,
        "population": row.population,
        "tested_on": row.tested_on.population if row.tested_on else "",
        "areas": " ".join(population.area),
        "cells": scores["cells"],
        "resampled_animals": resampled_animals(units, population),
        "window_start": population.window[0],
        "window_stop": population.window[1],
        "trials": population.trials or np.nan,
        "last_kernels": " ".join(map(str, scores.get("network", {}).get("last_kernels", ()))),
        "ssim_sd": outcome.per_frame["ssim"].std(),
        "psnr_sd": outcome.per_frame["psnr"].std(),
        "seconds": outcome.seconds,
    }
    for score, interval in scores["intervals"].items():
        line[f"{score}_low"], line[f"{score}_high"] = interval or (np.nan, np.nan)
    for score in SCORES:
        line |= {f"{name}_{score}": values[score] for name, values in scores["references"].items()}
    return line
