"""The report's figures on your own axes. Each function returns the axes that it drew on.

`table` is from `run_study`, or a choice of its rows. Draws of cells are averaged. A table read
from `plots/studies/` also serves, where a figure needs no scores of single frames.
`score` is "gain_db", "ssim", "psnr", "pixel_r", "scaled_score" or "identification".
`ax` defaults to pyplot's current axes.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .evaluation.result import Result
from .report import marks
from .report.figures import accuracy
from .report.figures.curves import as_lines, plot_lines
from .report.figures.matrix import plot_matrix
from .report.figures.pairs import plot_differences
from .report.figures.receptive_fields import plot_maps
from .report.figures.reconstructions import plot_frames
from .report.figures.violins import violin
from .report.fits import Fits
from .report.style import ALERT, SCORE_LABELS, SIMULATED, p_text, signed, symbols
from .studies.correlations import area_points, correlation_of
from .studies.draws import AVERAGED, compare_pairs
from .studies.results import StudyResults
from .util.errors import InputError

TERMS = ("cells", "delay", "window", "trials")


def scores(table: pd.DataFrame, score: str = "gain_db", ax: Axes | None = None) -> Axes:
    """A point and its 95% interval for each fit, beside what needs no spikes."""
    rows = _fits(table, score).table
    with _on(ax, table["simulated"].any()) as axes:
        marks.name_rows(axes, list(rows["name"]))
        marks.dots(axes, rows, score)
        marks.reference_steps(axes, rows, score)
    return axes


def violins(table: pd.DataFrame, score: str = "psnr", ax: Axes | None = None) -> Axes:
    """The same, with the spread over test frames, as in the paper's Figs 2 to 4."""
    fits = _fits(table, score, per_frame=True)
    axes = scores(table, score, ax)
    for at, (index, colour) in enumerate(fits.table["colour"].items()):
        violin(axes, at, fits.draws[index].per_frame[score].to_numpy(), colour)
    return axes


def curves(
    table: pd.DataFrame, x: str = "cells", score: str = "gain_db", ax: Axes | None = None
) -> Axes:
    """A line for each population against `x`: "cells", "delay", "window" or "trials"."""
    if x not in TERMS:
        raise InputError(f"`x` is {x!r}. Choose from {', '.join(TERMS)}.")
    rows, setting = as_lines(_fits(table, score).table, x)
    with _on(ax, table["simulated"].any()) as axes:
        plot_lines(axes, rows, score, with_intervals=True)
        setting.label_axis(axes)
        axes.legend(*marks.population_lines(rows))
    return axes


def matrix(table: pd.DataFrame, score: str = "psnr", ax: Axes | None = None) -> Axes:
    """Each population's decoder tested on every other, from a study with `matrix=True`."""
    rows = _fits(table, score).transfers
    if rows.empty:
        raise InputError("The table has no matrix. Run the study with `matrix=True`.")
    with _on(ax, table["simulated"].any()) as axes:
        plot_matrix(axes, rows, score)
    return axes


def pairs(table: pd.DataFrame, score: str = "psnr", ax: Axes | None = None) -> Axes:
    """Row minus column for populations of equal size, outlined where Holm's p is below 0.05."""
    fits = _fits(table, score, per_frame=True)
    differences = compare_pairs(fits.table, fits.draws, [score])
    if differences.empty:
        raise InputError("No two populations have the same number of cells. Set `cells`.")
    with _on(ax, table["simulated"].any()) as axes:
        plot_differences(axes, list(fits.table["name"]), differences, score)
    return axes


def correlation(
    table: pd.DataFrame,
    measure: Mapping[str, float] | pd.Series,
    score: str = "gain_db",
    ax: Axes | None = None,
) -> Axes:
    """Each area's score against a `measure` of it, with Pearson's R and its permutation p."""
    values = pd.Series(measure, dtype=float).dropna()
    known = pd.DataFrame({"area": values.index.astype(str).str.lower(), "value": values.to_numpy()})
    points = area_points(_fits(table, score).table, known)
    if (found := correlation_of(points, score)) is None:
        raise InputError("A correlation needs three areas that differ in score and in `measure`.")
    with _on(ax, table["simulated"].any()) as axes:
        for row in points.itertuples():
            axes.plot(row.value, getattr(row, score), **marks.point(row))
        r, p = found
        title = f"R {signed(r, 2)}" if np.isnan(p) else f"R {signed(r, 2)}, p {p_text(p)}"
        axes.legend(*marks.population_lines(points), title=title)
        axes.set(xlabel=values.name or "", ylabel=SCORE_LABELS[score])
    return axes


def reconstructions(
    result: Result, frames: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """These frames, or six evenly spaced test frames, as shown and as decoded."""
    chosen = None if frames is None else np.atleast_1d(frames)
    if chosen is not None and len(missing := np.setdiff1d(chosen, result.frame)):
        raise InputError(f"Frame {missing[0]} was not decoded. Choose from `result.frame`.")
    with _on(ax, result.scores["simulated"]) as axes:
        plot_frames(axes, result, chosen)
    return axes


def pixel_accuracy(result: Result, ax: Axes | None = None) -> Axes:
    """The scaled score at each pixel."""
    with _on(ax, result.scores["simulated"]) as axes:
        image = axes.imshow(_scored(result.pixel_accuracy), **accuracy.SHADING)
        axes.figure.colorbar(image, ax=axes, label="Scaled score", extend="min")
    return axes


def frequency_accuracy(result: Result, ax: Axes | None = None) -> Axes:
    """The scaled score at each spatial frequency."""
    values = _scored(result.frequency_accuracy)[1:]
    with _on(ax, result.scores["simulated"]) as axes:
        axes.plot(np.arange(len(values)) + 1, values)
        accuracy.label_spectra(axes)
    return axes


def receptive_fields(result: Result, n: int = 8, ax: Axes | None = None) -> Axes:
    """The maps of the `n` cells whose held-out responses are predicted best."""
    if (fields := result.receptive_fields) is None:
        raise InputError("This result has no encoder. Fit with the receptive-field decoder.")
    with _on(ax, result.scores["simulated"]) as axes:
        plot_maps(axes, fields, slice(n))
    return axes


def _scored(values: np.ndarray | None) -> np.ndarray:
    if values is None:
        raise InputError("This result was not scored. Decode a recording that has its movie.")
    return values


def _fits(table: pd.DataFrame, score: str, per_frame: bool = False) -> Fits:
    if score not in AVERAGED:
        raise InputError(f"`score` is {score!r}. Choose from {', '.join(AVERAGED)}.")
    if table["split"].nunique() != 1:
        raise InputError("""Give the rows of one split, such as table.query("split == 'clips'").""")
    study = StudyResults.linked_to(table)
    if per_frame and study is None:
        raise InputError("This figure needs each frame's scores. Give a table from `run_study`.")
    table = table.reset_index(drop=True).astype({"population": str})
    return Fits.of(table, study, symbols(table["population"]))


@contextmanager
def _on(axes: Axes | None, simulated: bool) -> Iterator[Axes]:
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.gca()
    with matplotlib.rc_context({"text.parse_math": False}):  # users' names are text
        yield axes
    if simulated:
        axes.text(1, 0, SIMULATED, ha="right", va="bottom", color=ALERT, transform=axes.transAxes)
