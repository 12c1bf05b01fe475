"""A point and an interval for each fit of a study."""

from functools import partial

import pandas as pd

from ...studies.table import scores_of
from .. import marks
from ..captions import INTERVALS, WORDS, each_split, extremes, listed, window
from ..contents import Contents, Figure
from ..fits import Fits, names
from ..marks import by_split, score_panels, split_of
from ..style import Page, signed


def add_dots(contents: Contents, fits: Fits, name: str, title: str) -> None:
    table = fits.table
    if table["population"].nunique() == 1 and table["name"].nunique() > 1:
        title = f"{title}: {table['population'].iloc[0]}"
        table = table.assign(name=names(table, population=False))
    table = contents.first_rows(title, table)
    has_behaviour = (table["source"] == "behaviour").any()
    caption = _behaviour_caption(table) if has_behaviour else _caption(table)
    contents.figures.append(Figure(name, title, caption, partial(plot_dots, table=table)))


def _caption(table: pd.DataFrame) -> str:
    return f"{each_split(table, extremes)} {INTERVALS} {window(table)}"


def _behaviour_caption(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        score = scores_of(split_of(rows)).ranking
        name, digits, unit = WORDS[score]
        parts = []
        for _, row in rows.iterrows():
            value, low, high = (signed(row[score + end], digits) for end in ("", "_low", "_high"))
            parts.append(f"{row['name']} {value}{unit} ({low} to {high})")
        return f"{name} for {listed(parts)}"

    return (
        f"{each_split(table, sentence)} Brackets and bars are 95% intervals. Behaviour is decoded "
        "from the recording's behavioural traces alone. Where it scores well, a score from spikes "
        "need not come from vision."
    )


def plot_dots(page: Page, table: pd.DataFrame) -> None:
    splits = by_split(table).values()
    bands = page.bands([0.85 + marks.ROW_HEIGHT * max(2, len(rows)) for rows in splits])
    for band, rows in zip(bands, splits, strict=True):
        page.head(band, marks.heading(rows))
        score_panels(band, rows, scores_of(split_of(rows)).panels)
    marks.reference_key(page)
