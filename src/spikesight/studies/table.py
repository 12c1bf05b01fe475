"""A study's tidy table: a row for each fit, a column for each setting and score."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.population import resampled_animals
from ..data.region import Region
from ..decoders.settings import all_terms
from ..evaluation.result import Result
from .plan import Row

SETTINGS = [
    *("split", "label", "population", "tested_on", "areas", "cells", "all_cells", "window_start"),
    *("window_stop", "window_chosen", "delay", "trials", "shuffle", "source", "draw"),
    *("resample_animals", "resampled_animals", "decoder", "last_kernels", "preparation"),
    *("test_stimulus", "test_trials", "region"),
]
ENCODER = "encoder"  # stands for a split, where rows are judged by their encoders
UNNAMED = ("split", "source", "draw", "preparation")
SCORES = ("ssim", "psnr", "pixel_r", "scaled_score", "identification")
REFERENCES = ("no_spikes", "mean_frame", "nearest_frame")
RESULTS = [
    *("simulated", "still_images"),
    *(f"{score}{part}" for score in ("gain_db", *SCORES) for part in ("", "_low", "_high")),
    *("ssim_sd", "psnr_sd", "ssim_authors", "p_value"),
    *("encoding_r", "encoding_identification", "encoding_chance"),
    *("covered_share", "covered_gain_db", "covered_scaled_score"),
    *(f"{reference}_{score}" for reference in REFERENCES for score in SCORES),
]


def tabulate(results: Mapping[Row, Result], units: pd.DataFrame) -> pd.DataFrame:
    """Any other term that the study's entries set gets a column too."""
    others = {term: 0 for row in results for term in row.terms if term not in [*SETTINGS, "window"]}
    lines = [_line(row, result, units) for row, result in results.items()]
    return pd.DataFrame(lines, columns=[*SETTINGS, *others, *RESULTS])


def _line(row: Row, result: Result, units: pd.DataFrame) -> dict[str, Any]:
    settings, population, scores = row.settings, row.settings.population, result.scores
    terms = (
        {"last_kernels": ()} | asdict(population) | vars(settings.split) | settings.decoder_terms
    )
    line = scores | {term: _plain(value) for term, value in terms.items()}
    line |= {
        "label": row.label(),
        "population": row.population,
        "tested_on": row.tested_on.population if row.tested_on else "",
        "areas": " ".join(population.area),
        "cells": scores["cells"],
        "all_cells": population.cells is None,
        "resampled_animals": resampled_animals(units, population),
        "window_start": scores["window"][0] - (population.delay or 0),
        "window_stop": scores["window"][1] - (population.delay or 0),
        "window_chosen": population.chooses_window,
        "delay": population.delay or 0,
        "trials": population.trials or np.nan,
        "decoder": settings.decoder.name if settings.is_storable else str(settings.options),
        "ssim_sd": result.table["ssim"].std(),
        "psnr_sd": result.table["psnr"].std(),
    }
    for part in ("encoding", "covered"):
        line |= {f"{part}_{name}": value for name, value in scores.get(part, {}).items()}
    for score, interval in scores["intervals"].items():
        line[f"{score}_low"], line[f"{score}_high"] = interval or (np.nan, np.nan)
    for score in SCORES:
        line |= {f"{name}_{score}": values[score] for name, values in scores["references"].items()}
    return line


def _plain(value: Any) -> Any:
    if isinstance(value, Region):
        return str(value)
    return " ".join(map(str, value)) if isinstance(value, tuple) else value


def settings_in_words(table: pd.DataFrame) -> pd.DataFrame:
    """A phrase for each row and setting, the population, draw and preparation aside."""
    words = {
        "cells": [
            count(n, "cell") if not whole else "all cells"
            for n, whole in table[["cells", "all_cells"]].values
        ],
        "window": [
            "chosen window" if chosen else f"window {a}:{b}"
            for a, b, chosen in table[["window_start", "window_stop", "window_chosen"]].values
        ],
        "trials": ["all trials" if pd.isna(n) else count(int(n), "trial") for n in table["trials"]],
        "decoder": table["decoder"],
        "shuffle": np.where(table["shuffle"], "shuffled", ""),
        "resample_animals": np.where(table["resample_animals"], "animals resampled", ""),
    }
    for term in table.columns.intersection(all_terms()).difference([*words, *UNNAMED]):
        name = term.replace("_", " ")
        words[term] = ["" if pd.isna(x) or x == "" else f"{name} {_short(x)}" for x in table[term]]
    return pd.DataFrame(words, table.index)


def _short(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def count(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


class Scores(NamedTuple):
    """The scores that suit a split: the paper's two, one to rank by, and one beside that."""

    ssim: str
    error: str
    ranking: str
    second: str

    @property
    def panels(self) -> list[str]:
        """Three different ones."""
        return list(dict.fromkeys(self))[:3]


def scores_of(split: str) -> Scores:
    if split == ENCODER:
        return Scores("encoding_r", "encoding_identification", "encoding_r", "gain_db")
    if split == "repeats":  # many frames are exact, so PSNR would rank by how often it is capped
        return Scores("ssim", "scaled_score", "scaled_score", "identification")
    return Scores(
        "ssim", "psnr", "gain_db", "identification" if split == "frames" else "scaled_score"
    )
