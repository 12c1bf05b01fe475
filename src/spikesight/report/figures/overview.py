"""The opening figure: what each area's spikes recognise and reconstruct."""

import math
from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ...studies.draws import holm_within
from ...studies.table import count, scores_of
from .. import marks
from ..captions import INTERVALS, each_split, span, window
from ..contents import Contents, Figure
from ..fits import Fits, filmed
from ..marks import Gallery, by_split
from ..style import FAINT, INK, Page, p_text, side_by_side, width_for

OVERVIEW_PICTURES = 4
P_VALUE = (
    "p tests the spikes, not the decoder: whether they carry information about the held-out "
    "frames or, on `repeats`, recur from trial to trial."
)
QUESTIONS = {
    "frames": "Is a known movie recognised?",
    "repeats": "Is a known movie recognised in new trials?",
    "clips": "Is unseen footage reconstructed?",
    "stimuli": "Is an unseen stimulus reconstructed?",
    "pictures": "Are unseen pictures reconstructed?",
    "pictures+repeats": "Are unseen pictures reconstructed in new trials?",
    "clips+repeats": "Is unseen footage reconstructed in new trials?",
}


def add_overview(
    contents: Contents, fits: Fits, name: str, title: str, video: Sequence[str]
) -> None:
    table = fits.table.assign(p_holm=holm_within(fits.table, "split"))
    table, galleries = contents.first_rows(title, table), []
    for rows in by_split(table).values():
        chosen = filmed(rows, video)
        if chosen.empty:  # spread over the list, so that the pictures are not the pick of the best
            chosen = rows.iloc[:: math.ceil(len(rows) / OVERVIEW_PICTURES)]
        galleries.append(fits.examples(chosen.head(OVERVIEW_PICTURES), 2))
    plot = partial(plot_overview, table=table, galleries=galleries)
    contents.figures.append(Figure(name, title, _caption(table), plot))


def _caption(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        above = (rows["gain_db_low"] > 0).sum()
        text = (
            f"{above} of {count(len(rows), 'population')} beat what needs no spikes "
            f"({span(rows['no_spikes_psnr'])} dB) by more than their interval; "
            f"p < 0.05 in {(rows['p_holm'] < 0.05).sum()}"
        )
        if (uncorrected := (rows["p_value"] < 0.05).sum()) > (rows["p_holm"] < 0.05).sum():
            text += f" ({uncorrected} before correction)"
        return text

    text = (
        f"{each_split(table, sentence)} {P_VALUE} It has Holm's correction across populations. "
        f"{INTERVALS} {window(table)}"
    )
    if table["cells"].nunique() > 1:
        text += " Populations differ in size, so this is no ranking."
    return text


def plot_overview(page: Page, table: pd.DataFrame, galleries: list[Gallery]) -> None:
    """`table` also has `p_holm`."""
    splits = by_split(table)
    width = width_for(len(splits))
    each = width / len(splits)
    pictures = max(gallery.height(each) for gallery in galleries)
    scores = 0.85 + 1.25 * marks.ROW_HEIGHT * max(3, *map(len, splits.values()))
    bands = page.bands([pictures, scores], width)
    columns = zip(*(side_by_side(band, [1] * len(splits)) for band in bands), strict=True)
    for (top, bottom), gallery, rows in zip(columns, galleries, splits.values(), strict=True):
        page.head(top, QUESTIONS[gallery.split])
        gallery.plot(top.subplots(), each)
        _scores(bottom, rows, gallery.split)
    marks.reference_key(page)


def _scores(part: SubFigure, rows: pd.DataFrame, split: str) -> None:
    part.suptitle(marks.heading(rows), fontsize=7, color=FAINT)
    first, second = part.subplots(1, 2)
    scores = scores_of(split).ranking, scores_of(split).second
    for axes, score in zip((first, second), scores, strict=True):
        marks.dots(axes, rows, score)
        marks.reference_steps(axes, rows, score)
        if score == "identification":
            axes.set(xlim=(-0.06, 1.06), xticks=[0, 0.5, 1])
        for at in range(0, len(rows), 2):
            axes.axhspan(at - 0.5, at + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    marks.name_rows(first, [f"{row.name} ({row.cells})" for row in rows.itertuples()])
    second.set(ylim=first.get_ylim(), yticks=[])
    second.spines["left"].set_visible(False)
    first.text(-0.03, 1.005, "(cells)", ha="right", size=6.5, transform=first.transAxes)
    _p_values(second, rows["p_holm"])


def _p_values(axes: Axes, p_values: pd.Series) -> None:
    axes.text(1.04, 1.005, "p, of the\nspikes", size=6, transform=axes.transAxes)
    for at, p in enumerate(p_values):
        axes.text(
            1.04,
            at,
            p_text(p),
            size=6,
            va="center",
            weight="bold" if p < 0.05 else "normal",
            color=INK if p < 0.05 else FAINT,
            transform=axes.get_yaxis_transform(),
        )
