"""Reconstruction of a stimulus that shares no footage with training, against the hierarchy."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from ...studies.correlations import area_points, at_one_count, correlation_of
from .. import marks
from ..captions import INTERVALS, extremes, listed, span
from ..contents import Contents, Figure, Table
from ..fits import Fits
from ..style import INK, SCORE_LABELS, Page, p_text, signed
from .tuning import MEASURE_LABELS

SCORE = "gain_db"
MEASURES = ("hierarchy_siegle", "hierarchy_harris", "hierarchical_level")


def add_stimuli(
    contents: Contents, fits: Fits, name: str, title: str, measures: pd.DataFrame
) -> None:
    """`measures` are those of the cortical areas."""
    table = contents.first_rows(title, fits.table)
    points = area_points(at_one_count(table), measures[measures["measure"].isin(MEASURES)])
    lines = [
        (measure, len(own), *found)
        for measure, own in points.groupby("measure", sort=False)
        if (found := correlation_of(own, SCORE))
    ]
    correlations = pd.DataFrame(lines, columns=["measure", "n_areas", "r", "p_value"])
    caption = (
        f"Tested on {listed(table['test_stimulus'].dropna()) or 'held-out frames'}, with "
        f"{span(table['cells'], 0)} cells and {span(table['draws'], 0)} draws of them: "
        f"{extremes(table)}. {INTERVALS}"
    )
    if lines:
        caption += " R is Pearson's over cortical areas, with an exact, uncorrected p-value."
        contents.tables[f"{name}_correlations"] = Table(
            "An unseen stimulus, along the hierarchy",
            "Pearson's R of the gain over no spikes, at one number of cells.",
            correlations,
        )
    galleries = [fits.examples(table.head(marks.MAX_SIDE_BY_SIDE + 2), 2)]
    plot = partial(
        plot_stimuli, table=table, points=points, found=correlations, galleries=galleries
    )
    contents.figures.append(Figure(name, title, caption, plot))


def plot_stimuli(
    page: Page,
    table: pd.DataFrame,
    points: pd.DataFrame,
    found: pd.DataFrame,
    galleries: Sequence[marks.Gallery],
) -> None:
    heights = [0.85 + marks.ROW_HEIGHT * max(2, len(table)), *[2.1] * (len(found) > 0)]
    scores, *hierarchy = marks.under_galleries(page, list(galleries), heights)
    page.head(scores, marks.heading(table))
    marks.score_panels(scores, table, ["ssim", "psnr", SCORE])
    for band in hierarchy:
        page.head(band, "Along the cortical hierarchy")
        panels = band.subplots(1, len(found), sharey=True, squeeze=False)[0]
        for axes, line in zip(panels, found.itertuples(), strict=True):
            own = points[points["measure"] == line.measure]
            axes.vlines(
                own["value"], own[f"{SCORE}_low"], own[f"{SCORE}_high"], list(own["colour"])
            )
            for row in own.itertuples():
                axes.plot(row.value, getattr(row, SCORE), **marks.point(row))
            ends = np.array([own["value"].min(), own["value"].max()])
            fitted = np.polyval(np.polyfit(own["value"], own[SCORE], 1), ends)
            axes.plot(ends, fitted, color=INK, linewidth=0.7, zorder=1)
            p = "" if np.isnan(line.p_value) else f", p {p_text(line.p_value)}"
            axes.set(title=f"R {signed(line.r, 2)}{p}", xlabel=MEASURE_LABELS[line.measure])
        panels[0].set_ylabel(SCORE_LABELS[SCORE])
        marks.population_key(band, points)
    marks.reference_key(page)
