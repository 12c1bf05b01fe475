"""Conditions side by side: under the reference condition's decoder, and refitted."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...evaluation.compare import RECOVERED, Comparison
from ...util.files import PathLike
from .. import marks
from ..contents import Contents, Figure
from ..style import FAINT, INK, SCORE_LABELS, Page, on_pictures, plot_to

TITLE = "Conditions compared"


def save_conditions(comparison: Comparison, path: PathLike) -> None:
    plot = partial(plot_conditions, comparison=comparison)
    plot_to(plot, TITLE, comparison.scores["simulated"], path)


def add_conditions(contents: Contents, comparison: Comparison, name: str, label: str) -> None:
    caption = " ".join(line.strip().rstrip(".:") + "." for line in comparison.lines())
    plot = partial(plot_conditions, comparison=comparison)
    contents.figures.append(Figure(name, f"{TITLE}: {label}", caption, plot))


def plot_conditions(page: Page, comparison: Comparison) -> None:
    scores, labels = comparison.scores, list(comparison.examples)
    images = np.stack(list(comparison.examples.values()))[:, 1::2]
    split = on_pictures(scores["split"], scores["still_images"])
    gallery = marks.Gallery(split, labels, comparison.frame[1::2], images)
    (band,) = marks.under_galleries(page, [gallery], [1.0 + 0.3 * len(labels)])
    page.head(
        band, f"Each preparation, and the mean difference from {labels[1]} with its 95% interval"
    )
    left, axes = band.subplots(1, 2, sharey=True)
    _each_preparation(left, comparison.table, labels[1:])
    changes = comparison.differences
    changes = changes[(changes["score"] == scores["judged_by"]) & (changes["decoder"] != RECOVERED)]
    rows = np.arange(len(changes)) + 1
    axes.hlines(rows, changes["low"], changes["high"], color=INK)
    axes.plot(changes["difference"], rows, "o", color=INK)
    axes.axvline(0, color=FAINT, linewidth=0.6)
    axes.set_xlabel(f"Difference in {SCORE_LABELS[scores['judged_by']]}")


def _each_preparation(axes: Axes, table: pd.DataFrame, labels: list[str]) -> None:
    for _, rows in table.groupby("preparation", sort=False):
        axes.plot(rows["gain_db"], range(len(rows)), "o-", linewidth=0.5, markersize=3)
    axes.axvline(0, **marks.reference_line("no_spikes"))
    marks.name_rows(axes, labels)
    axes.set_xlabel(SCORE_LABELS["gain_db"].replace("\n", " "))
    axes.locator_params(axis="x", nbins=5)
