"""Populations averaged over random draws of cells, and compared in pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from ..evaluation.intervals import Blocks, Estimate, holm, with_draws
from ..evaluation.scores import possible
from .figures.marks import scores_of
from .fits import Fits, names, with_interval

PAIR_COLUMNS = [
    *("split", "score", "cells", "first", "second"),
    *("difference", "difference_low", "difference_high", "p_value"),
]


@dataclass(frozen=True, eq=False)
class Draws:
    """per_frame: each test frame's scores, averaged over draws.
    means: each draw's scores, averaged over test frames.
    animals: how many the draws resample, if any.
    """

    per_frame: pd.DataFrame
    means: pd.DataFrame
    animals: int
    blocks: Blocks

    def estimate(self, score: str, minus: "Draws | None" = None) -> Estimate:
        values = self.per_frame[score] - (minus.per_frame[score] if minus else 0)
        estimate = self.blocks.estimate(values)
        if not estimate.parts:  # draws alone say nothing of how a score varies over the movie
            return estimate
        for draws in filter(None, (self, minus)):
            estimate = with_draws(estimate, draws.means[score].tolist(), draws.animals)
        return estimate


def pool_draws(fits: Fits, without: Sequence[str] = ()) -> tuple[pd.DataFrame, dict[int, Draws]]:
    """A row for each set of fits that differ only in `draw`, and the draws by that row's index."""
    table = fits.table.assign(name=names(fits.table, ["draw", *without]))
    pooled, lines = {}, {}
    for _, rows in table.groupby([table["split"], pd.Series(names(table, ["draw"]), table.index)]):
        each = [fits.per_frame(index) for index in rows.index]
        draws = pooled[rows.index[0]] = Draws(
            sum(each[1:], each[0]) / len(each),
            pd.DataFrame([scores.mean() for scores in each]),
            int(rows["resampled_animals"].min()),
            fits.stimulus.blocks(each[0].index.to_numpy()),
        )
        line: dict[str, float] = {
            "draws": len(each),
            "animals_resampled": draws.animals > 1 and len(each) > 1,
        }
        for score in draws.per_frame:
            estimate = draws.estimate(score)
            line |= with_interval(score, estimate.value, possible(score, estimate.interval()))
        lines[rows.index[0]] = line
    scores = pd.DataFrame(list(lines.values()), list(lines)).sort_index()
    return table.drop(columns=scores.columns, errors="ignore").join(scores, how="inner"), pooled


def compare_pairs(table: pd.DataFrame, pooled: dict[int, Draws]) -> pd.DataFrame:
    """First minus second, for rows with equally many cells and the same test frames.

    `p_holm` corrects over all pairs of one split and score.
    """
    lines = []
    for split, rows in table.groupby("split", sort=False):
        for score in (scores_of(str(split)).error, "ssim"):
            for a, b in combinations(rows.itertuples(), 2):
                first, second = pooled[a.Index], pooled[b.Index]
                if a.cells == b.cells and first.per_frame.index.equals(second.per_frame.index):
                    estimate = first.estimate(score, second)
                    values = with_interval("", estimate.value, estimate.interval()).values()
                    p = estimate.p_value() if estimate.parts else np.nan
                    lines.append([split, score, a.cells, a.name, b.name, *values, p])
    pairs = pd.DataFrame(lines, columns=PAIR_COLUMNS)
    return pairs.assign(p_holm=holm_within(pairs, ["split", "score"]))


def holm_within(table: pd.DataFrame, family: list[str]) -> pd.Series:
    """Holm's correction of `p_value`, within rows that agree in the columns `family`."""
    adjusted = pd.Series(np.nan, table.index)
    for _, p in table.dropna(subset="p_value").groupby(family)["p_value"]:
        adjusted[p.index] = holm(p.tolist())
    return adjusted
