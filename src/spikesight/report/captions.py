"""Phrases that captions share. Each says what the numbers are, and no more."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from ..studies.table import scores_of
from .marks import by_split, split_of
from .style import SPLIT_NAMES, signed

INTERVALS = "Bars are 95% intervals, from leaving out blocks of the movie in turn."
ENCODING = (
    "The encoder's scores are from the study `overview`: how well it predicts held-out responses, "
    "corrected for noise where there are repeats, and how often a response picks its own frame, "
    "with chance as a line."
)
# Each score's name, decimals and unit in a sentence.
WORDS = {
    "psnr": ("PSNR", 1, " dB"),
    "gain_db": ("gain over no spikes", 1, " dB"),
    "scaled_score": ("scaled score", 2, ""),
}


def listed(names: Iterable[Any], most: int = 8) -> str:
    words = [str(name) for name in dict.fromkeys(names)]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def each_split(table: pd.DataFrame, sentence: Callable[[pd.DataFrame], str]) -> str:
    return " ".join(
        f"{SPLIT_NAMES[split]}: {sentence(rows)}." for split, rows in by_split(table).items()
    )


def span(values: pd.Series, digits: int = 1) -> str:
    low, high = signed(values.min(), digits), signed(values.max(), digits)
    return low if low == high else f"{low} to {high}"


def score_span(values: pd.Series, score: str) -> str:
    _, digits, unit = WORDS[score]
    return span(values, digits) + unit


def window(table: pd.DataFrame) -> str:
    """The frames whose spikes decode a frame, if the fits agree on them."""
    if table["window_chosen"].any():
        return "Unless a window is set, each fit chooses its own from the training data."
    first, last = table["window_start"] + table["delay"], table["window_stop"] + table["delay"]
    if first.nunique() > 1 or last.nunique() > 1:
        return ""
    a, b = (f"t{lag.iloc[0]:+d}".replace("+0", "").replace("-", "−") for lag in (first, last))
    frames = f"frame {a}" if a == b else f"frames {a} to {b}"
    return f"Frame t is decoded from the spikes of {frames}."


def extremes(rows: pd.DataFrame) -> str:
    """The lowest and highest scores, beside the shuffled controls."""
    score = scores_of(split_of(rows)).ranking
    name, digits, unit = WORDS[score]
    fits, shuffled = rows[~rows["shuffle"]], rows[rows["shuffle"]]
    values, parts = fits[score].round(digits), []
    if values.nunique() > 1:
        low, high = (
            f"{signed(end, digits)}{unit} ({listed(fits['name'][values == end], 3)})"
            for end in (values.min(), values.max())
        )
        parts.append(f"{name} from {low} to {high}")
    elif len(fits):
        parts.append(f"{name} {score_span(values, score)}")
    if len(shuffled):
        parts.append(f"with shuffled spikes, {name} {score_span(shuffled[score], score)}")
    return "; ".join(parts)
