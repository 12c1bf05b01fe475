"""The opening figure: what each area's spikes recognise and reconstruct."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from . import marks
from .style import FAINT, INK, Page, p_text, side_by_side, width_for

QUESTIONS = {
    "frames": "Is a known movie recognised?",
    "repeats": "Is a known movie recognised in new trials?",
    "clips": "Is unseen footage reconstructed?",
    "clips+repeats": "Is unseen footage reconstructed in new trials?",
}


def draw_overview(page: Page, table: pd.DataFrame, galleries: list[marks.Gallery]) -> None:
    """`table` also has `p_holm`."""
    splits = marks.by_split(table)
    width = width_for(len(splits))
    each = width / len(splits)
    pictures = max(gallery.height(each) for gallery in galleries)
    scores = 0.85 + 1.25 * marks.ROW_HEIGHT * max(3, *map(len, splits.values()))
    bands = page.bands([pictures, scores], width)
    columns = zip(*(side_by_side(band, [1] * len(splits)) for band in bands), strict=True)
    for (top, bottom), gallery, rows in zip(columns, galleries, splits.values(), strict=True):
        page.head(top, QUESTIONS[gallery.split])
        gallery.draw(top.subplots(), each)
        _scores(bottom, rows, gallery.split)
    marks.reference_key(page)


def _scores(part: SubFigure, rows: pd.DataFrame, split: str) -> None:
    part.suptitle(marks.heading(rows), fontsize=7, color=FAINT)
    first, second = part.subplots(1, 2)
    scores = marks.ranking_score(split), "scaled_score" if "clips" in split else "identification"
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
