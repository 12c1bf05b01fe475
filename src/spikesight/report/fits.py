"""A study's results, averaged over draws, named and coloured for figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..evaluation.result import Result, example_frames
from ..studies.draws import Draws, pool_draws
from ..studies.results import StudyResults
from ..studies.table import settings_in_words
from .marks import Gallery, by_split
from .style import Symbol, on_pictures

MAX_PICTURES = 15  # reconstructions beside each frame


@dataclass(frozen=True, eq=False)
class Fits:
    """table: the study's own fits, with `name`, `colour`, `marker`, `draws` and `preparations`.
    transfers: the entries of its matrix.
    draws, results: by the index of those tables. A row's result is that of its first draw.
    """

    table: pd.DataFrame
    transfers: pd.DataFrame
    draws: dict[int, Draws]
    results: list[Result]

    @classmethod
    def of(
        cls, table: pd.DataFrame, study: StudyResults | None, symbols: Mapping[str, Symbol]
    ) -> "Fits":
        table = table.assign(
            split=list(map(on_pictures, table["split"], table["still_images"])),
            tested_on=table["tested_on"].astype(object).fillna(""),
        )
        is_own = table["tested_on"] == ""
        own, draws = pool_draws(table[is_own], study)
        own = own.assign(
            name=names(own),
            colour=[symbols[name].colour for name in own["population"]],
            marker=[symbols[name].marker for name in own["population"]],
        )
        return cls(own, table[~is_own], draws, study.results if study else [])

    def examples(self, rows: pd.DataFrame, n_frames: int = 3) -> Gallery:
        """Evenly spaced test frames of the first row, and each row that kept all of them."""
        frames = example_frames(self.results[rows.index[0]].table.index.to_numpy())
        step = max(1, len(frames) // n_frames)
        controls_first = rows.sort_values("shuffle", kind="stable", ascending=False)
        rows = rows[rows.index.isin(controls_first.index[:MAX_PICTURES])]
        return self.gallery(rows, frames[step // 2 :: step][:n_frames])

    def video(self, rows: pd.DataFrame) -> Gallery:
        """The run of first test frames that a study keeps for its video."""
        result = self.results[rows.index[0]]
        tested = result.table.index.to_numpy()[: len(result.frame)]
        return self.gallery(rows, result.frame[result.frame == tested])

    def gallery(self, rows: pd.DataFrame, frames: np.ndarray) -> Gallery:
        movie = self.results[rows.index[0]].movie
        assert movie is not None
        shown = [("Shown", movie[frames])]
        for index, name in rows["name"].items():
            result = self.results[index]
            is_alike = result.movie is movie
            if len(shown) <= MAX_PICTURES and is_alike and np.isin(frames, result.frame).all():
                images = result.image[np.searchsorted(result.frame, frames)]
                shown.append((name, np.rint(255 * images).astype(np.uint8)))
        images = np.stack([images for _, images in shown])
        return Gallery(rows["split"].iloc[0], [name for name, _ in shown], frames, images)


def names(table: pd.DataFrame, without: Sequence[str] = (), population: bool = True) -> pd.Series:
    """What tells each row from the others of its split, apart from the terms `without`."""
    named = pd.Series("", table.index)
    for rows in by_split(table).values():
        words = settings_in_words(rows).drop(columns=list(without))
        words = words[[term for term in words if term == "shuffle" or words[term].nunique() > 1]]
        for index, name in rows["population"].items():
            parts = [name if population else "", *words.loc[index]]
            named[index] = ", ".join(filter(None, parts)) or name
    return named


def encoded(fits: Fits | None) -> pd.DataFrame:
    """The unshuffled rows that have an encoder's scores, on the first split that has any."""
    if fits is None:
        return pd.DataFrame()
    rows = fits.table[fits.table["encoding_r"].notna() & ~fits.table["shuffle"]]
    return next(iter(by_split(rows).values()), rows)


def filmed(rows: pd.DataFrame, video: Sequence[str]) -> pd.DataFrame:
    return rows[rows["population"].isin(video) & ~rows["shuffle"]]
