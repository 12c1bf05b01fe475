"""The opening figure: what each area's spikes recognise and reconstruct."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D

from . import marks
from .style import FAINT, INK, Sheet, p_text, side_by_side, width_for

QUESTIONS = {
    "frames": "Is a known movie recognised?",
    "repeats": "Is a known movie recognised in new trials?",
    "clips": "Is unseen footage reconstructed?",
    "clips+repeats": "Is unseen footage reconstructed in new trials?",
}
GAINS = {"mean_frame": "Above the mean frame", "nearest_frame": "Above the nearest frame"}


def draw_overview(page: Sheet, table: pd.DataFrame, galleries: list[marks.Gallery]) -> None:
    """`table` also has `p_holm`, and `above_<reference>` with intervals."""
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
    gains = [
        Line2D([], [], color=INK, marker="o", markerfacecolor=face, label=GAINS[name])
        for name, face in zip(marks.references_in(table), (INK, "white"), strict=False)
    ]
    marks.reference_key(page, table, gains)


def _scores(part: SubFigure, rows: pd.DataFrame, split: str) -> None:
    part.suptitle(marks.heading(rows), fontsize=7, color=FAINT)
    answer, gain = part.subplots(1, 2)
    score = "scaled_score" if "clips" in split else "identification"
    marks.dots(answer, rows, score)
    marks.reference_steps(answer, rows, score)
    if score == "identification":
        answer.set_xlim(-0.06, 1.06)
        answer.set_xticks([0, 0.5, 1])
    references = marks.references_in(rows)
    for at, name in enumerate(references):
        shift = 0.36 * (at - (len(references) - 1) / 2)
        marks.dots(gain, rows, f"above_{name}", shift, hollow=bool(at))
    gain.axvline(0, color=INK, linewidth=0.6, zorder=1)
    gain.set_xlabel("PSNR above each\nreference (dB)")
    marks.name_rows(answer, [f"{row.name} ({row.cells})" for row in rows.itertuples()])
    gain.set(ylim=answer.get_ylim(), yticks=[])
    gain.spines["left"].set_visible(False)
    for axes in (answer, gain):
        for at in range(0, len(rows), 2):
            axes.axhspan(at - 0.5, at + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    answer.text(-0.03, 1.005, "(cells)", ha="right", size=6.5, transform=answer.transAxes)
    _p_values(gain, rows["p_holm"])


def _p_values(axes: Axes, p_values: pd.Series) -> None:
    axes.text(1.04, 1.005, "p", style="italic", size=6.5, transform=axes.transAxes)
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
