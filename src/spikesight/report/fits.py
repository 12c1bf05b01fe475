"""A study's results, named and coloured for figures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.stimulus import Stimulus
from ..evaluation.evaluate import example_frames
from ..studies.outcome import Outcome, StudyResults
from .figures.marks import Gallery
from .figures.style import Symbol

MAX_PICTURES = 15  # reconstructions beside each frame
PLAIN_TERMS = {
    "shuffle": "shuffled",
    "trials None": "all trials",
    "cells None": "all cells",
    "source behaviour": "",
    "source spikes": "",
    "shuffle False": "",
}


@dataclass(frozen=True, eq=False)
class Fits:
    """table: the study's own fits, with `name`, `colour` and `marker`.
    transfers: the entries of its matrix. The index of both counts along `outcomes`.
    """

    table: pd.DataFrame
    transfers: pd.DataFrame
    outcomes: list[Outcome]
    stimulus: Stimulus

    @classmethod
    def of(cls, results: StudyResults, looks: Mapping[str, Symbol], stimulus: Stimulus) -> "Fits":
        is_own = results.table["tested_on"] == ""
        table = results.table[is_own]
        table = table.assign(
            name=names(table),
            colour=[looks[name].colour for name in table["population"]],
            marker=[looks[name].marker for name in table["population"]],
        )
        return cls(table, results.table[~is_own], results.outcomes, stimulus)

    def per_frame(self, index: int) -> pd.DataFrame:
        """Scores whose means over test frames are the fit's."""
        scores = self.outcomes[index].per_frame
        scaled = 1 - scores["mse"] / max(scores["mean_frame_mse"].mean(), 1e-12)
        return scores[["gain_db", "ssim", "psnr", "identification"]].assign(scaled_score=scaled)

    def examples(self, rows: pd.DataFrame, n_frames: int = 3) -> Gallery:
        """Evenly spaced test frames of the first row, and each row that kept all of them."""
        frames = example_frames(self.outcomes[rows.index[0]].per_frame.index.to_numpy())
        step = max(1, len(frames) // n_frames)
        controls_first = rows.sort_values("shuffle", kind="stable", ascending=False)
        rows = rows[rows.index.isin(controls_first.index[:MAX_PICTURES])]
        return self.gallery(rows, frames[step // 2 :: step][:n_frames])

    def video(self, rows: pd.DataFrame) -> Gallery:
        """The run of first test frames that a study keeps for its video."""
        outcome = self.outcomes[rows.index[0]]
        tested = outcome.per_frame.index.to_numpy()[: len(outcome.frame)]
        return self.gallery(rows, outcome.frame[outcome.frame == tested])

    def gallery(self, rows: pd.DataFrame, frames: np.ndarray) -> Gallery:
        shown = [("Shown", self.stimulus.frames[frames])]
        for index, name in rows["name"].items():
            outcome = self.outcomes[index]
            if len(shown) <= MAX_PICTURES and np.isin(frames, outcome.frame).all():
                shown.append((name, outcome.image[np.searchsorted(outcome.frame, frames)]))
        images = np.stack([images for _, images in shown])
        return Gallery(rows["split"].iloc[0], [name for name, _ in shown], frames, images)


def names(table: pd.DataFrame, without: Sequence[str] = (), population: bool = True) -> list[str]:
    """Each row's label, cut to what tells it from the others, apart from the terms `without`."""
    terms = [
        [
            term
            for term in re.split(r", (?=[a-z])", label.removeprefix(name))[1:]
            if term.split()[0] not in ("split", *without)
        ]
        for name, label in zip(table["population"], table["label"], strict=True)
    ]
    shared = set.intersection(*map(set, terms)) - {"shuffle"} if terms else set()
    lines = []
    for name, own in zip(table["population"], terms, strict=True):
        words = [_plain(term) for term in own if term not in shared]
        lines.append(", ".join(filter(None, [name * population, *words])) or name)
    return lines


def _plain(term: str) -> str:
    return PLAIN_TERMS.get(term, term.removeprefix("decoder ").replace("_", " "))


def with_interval(name: str, value: float, interval: Sequence[float] | None) -> dict[str, float]:
    low, high = interval or (np.nan, np.nan)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
