"""Populations averaged over random draws of cells, and compared in pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from ..data.schedule import Part
from ..evaluation.intervals import Blocks, Estimate, blocks_of, holm, with_draws
from ..evaluation.result import Result
from ..evaluation.scores import possible
from .results import StudyResults
from .table import SCORES, settings_in_words

AVERAGED = ["gain_db", *SCORES]
PAIR_COLUMNS = [
    *("split", "score", "cells", "first", "second"),
    *("difference", "difference_low", "difference_high", "p_value"),
]


@dataclass(frozen=True, eq=False)
class Draws:
    """per_frame: each test frame's scores, averaged over draws.
    means: each draw's scores, or each preparation's, averaged over test frames.
    animals: how many the draws resample, if any. stimuli: the first, which is the one tested.
    """

    per_frame: pd.DataFrame
    means: pd.DataFrame
    animals: int
    blocks: Blocks
    stimuli: tuple[Part, ...]

    @classmethod
    def of(cls, study: StudyResults, rows: pd.DataFrame) -> "Draws":
        each = [_per_frame(study.results[index]) for index in rows.index]
        per_frame = pd.concat(each).groupby("frame").mean()
        means = pd.DataFrame([scores.mean() for scores in each])
        if rows["preparation"].nunique() > 1:  # they are the replicates, however often drawn from
            means = means.groupby(rows["preparation"].to_numpy()).mean()
        stimulus, animals = study.stimulus(rows.index[0]), int(rows["resampled_animals"].min())
        blocks = blocks_of(stimulus, per_frame.index.to_numpy())
        return cls(per_frame, means, animals, blocks, stimulus.schedule.parts[:1])

    def estimate(self, score: str, minus: "Draws | None" = None) -> Estimate:
        values = self.per_frame[score] - (minus.per_frame[score] if minus else 0)
        estimate = self.blocks.estimate(values)
        if not estimate.parts:  # draws alone say nothing of how a score varies over the movie
            return estimate
        for draws in filter(None, (self, minus)):
            estimate = with_draws(estimate, draws.means[score].tolist(), draws.animals)
        return estimate


def _per_frame(result: Result) -> pd.DataFrame:
    """Scores whose means over test frames are the fit's."""
    scaled = 1 - result.table["mse"] / max(result.table["mean_frame_mse"].mean(), 1e-12)
    return result.table.assign(scaled_score=scaled)[AVERAGED]


def pool_draws(
    table: pd.DataFrame, study: StudyResults | None
) -> tuple[pd.DataFrame, dict[int, Draws]]:
    """The first row of each set of fits that differ only in `draw` and `preparation`, with the
    set's mean scores.

    Also the draws, by that row's index. Those, and a mean's intervals, need the `study`.
    """
    keys = table[["split", "population", "tested_on"]].join(settings_in_words(table))
    pooled, lines = {}, {}
    for _, rows in table.groupby([keys[column] for column in keys], sort=False):
        first = rows.index[0]
        line = lines[first] = {**rows.iloc[0], "draws": rows["draw"].nunique()}
        line["preparations"] = rows.get("preparation", pd.Series()).nunique()
        if study:
            pooled[first] = Draws.of(study, rows)
        if len(rows) == 1:
            continue
        line["p_value"] = min(1, 2 * rows["p_value"].mean())  # valid however the draws overlap
        line |= rows.filter(regex="^(encoding|covered)_").mean().to_dict()
        for score in AVERAGED:
            interval = possible(score, pooled[first].estimate(score).interval()) if study else None
            line[score] = rows[score].mean()
            line[f"{score}_low"], line[f"{score}_high"] = interval or (np.nan, np.nan)
    return pd.DataFrame(
        list(lines.values()), list(lines), [*table, "draws", "preparations"]
    ), pooled


def compare_pairs(
    rows: pd.DataFrame, pooled: dict[int, Draws], scores: Sequence[str]
) -> pd.DataFrame:
    """First minus second, for the named rows of one split that have equally many cells.

    `p_holm` corrects over all pairs of one score.
    """
    lines = []
    for score in scores:
        for a, b in combinations(rows.itertuples(), 2):
            first, second = pooled[a.Index], pooled[b.Index]
            is_alike = a.cells == b.cells and first.stimuli == second.stimuli
            if is_alike and first.per_frame.index.equals(second.per_frame.index):
                estimate = first.estimate(score, second)
                low, high = estimate.interval() or (np.nan, np.nan)
                p = estimate.p_value() if estimate.parts else np.nan
                lines.append(
                    [a.split, score, a.cells, a.name, b.name, estimate.value, low, high, p]
                )
    pairs = pd.DataFrame(lines, columns=PAIR_COLUMNS)
    return pairs.assign(p_holm=holm_within(pairs, "score"))


def holm_within(table: pd.DataFrame, family: str) -> pd.Series:
    """Holm's correction of `p_value`, within rows that agree in the column `family`."""
    adjusted = pd.Series(np.nan, table.index)
    for _, p in table.dropna(subset="p_value").groupby(family)["p_value"]:
        adjusted[p.index] = holm(p.tolist())
    return adjusted
