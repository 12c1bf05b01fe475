"""What is decoded: the scaled score at each pixel and at each spatial frequency."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...studies.table import count
from .. import marks
from ..captions import each_split, listed, span
from ..contents import Contents, Figure
from ..fits import Fits
from ..marks import by_split
from ..style import WIDTH, Page, montage, side_by_side, width_for

REACH_LEVEL = 0.1
MAPS_IN_A_ROW = 7
LOWEST = -0.5  # one frequency that the movie lacks can score far below all the others
SHADING: dict[str, Any] = {"cmap": "RdBu", "vmin": -1, "vmax": 1}


def add_accuracy(contents: Contents, fits: Fits) -> None:
    title = "Accuracy at each pixel"
    table = contents.first_rows(title, fits.table)
    maps = {index: np.asarray(fits.results[index].pixel_accuracy) for index in table.index}
    plot = partial(plot_pixel_maps, table=table, maps=maps)
    contents.figures.append(Figure("pixel_accuracy", title, _maps_caption(table), plot))

    spectra = {index: np.asarray(fits.results[index].frequency_accuracy) for index in table.index}
    reach = [np.cumprod(values[1:] > REACH_LEVEL).sum() for values in spectra.values()]
    caption = _spectra_caption(table.assign(reach=reach), REACH_LEVEL)
    plot = partial(plot_spectra, table=table, spectra=spectra)
    title = "Accuracy at each spatial frequency"
    contents.figures.append(Figure("frequency_accuracy", title, caption, plot))


def _maps_caption(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        best = rows.loc[rows["scaled_score"].idxmax()]
        return f"over whole frames {span(rows['scaled_score'], 2)}, highest for {best['name']}"

    return (
        "The share of the mean frame's squared error that is removed at each pixel. Red is worse "
        f"than the mean frame. {each_split(table, sentence)}"
    )


def _spectra_caption(table: pd.DataFrame, level: float) -> str:
    """`reach` is the highest frequency up to which the scaled score stays above `level`."""

    def sentence(rows: pd.DataFrame) -> str:
        best = rows[rows["reach"] == rows["reach"].max()]
        if not (reach := int(best["reach"].iloc[0])):
            return f"no population exceeds {level} at 1 cycle"
        return f"it stays above {level} up to {count(reach, 'cycle')} for {listed(best['name'], 4)}"

    return (
        "The share of the mean frame's squared error that is removed in each ring of spatial "
        f"frequency. {each_split(table, sentence)}"
    )


def plot_pixel_maps(page: Page, table: pd.DataFrame, maps: Mapping[int, np.ndarray]) -> None:
    """`maps` are (height, width), by the table's index."""
    splits = by_split(table).values()
    high, wide = next(iter(maps.values())).shape
    across = min(MAPS_IN_A_ROW, max(map(len, splits)))
    line = 0.22 + min(1.3, (WIDTH - 0.9) / across * high / wide)
    heights = [max(1.3, 0.25 + line * math.ceil(len(rows) / across)) for rows in splits]
    for band, rows in zip(page.bands(heights), splits, strict=True):
        page.head(band, marks.heading(rows))
        panels = band.subplots(math.ceil(len(rows) / across), squeeze=False)[:, 0]
        for axes, start in zip(panels, range(0, len(rows), across), strict=True):
            own = rows.iloc[start : start + across]
            names = [*own["name"], *[""] * (across - len(own))]
            tiles = [[maps[index] for index in own.index]]
            image = montage(axes, tiles, names, letters=18, **SHADING)
        band.colorbar(
            image, ax=panels, label="Scaled score", extend="min", pad=0.01, ticks=[-1, 0, 1]
        )


def plot_spectra(page: Page, table: pd.DataFrame, spectra: Mapping[int, np.ndarray]) -> None:
    """`spectra` start at 0 cycles per frame, which a logarithmic axis leaves out."""
    splits = by_split(table).values()
    (band,) = page.bands([3.0], width_for(len(splits)))
    across = math.ceil(table["name"].nunique() / 18)
    *parts, margin = side_by_side(band, [3] * len(splits) + [across])
    for part, rows in zip(parts, splits, strict=True):
        page.head(part, marks.heading(rows, narrow=True))
        axes = part.subplots()
        for row in rows.itertuples():
            values = spectra[row.Index][1:]
            marked = [2**power - 1 for power in range(len(values).bit_length())]
            style = marks.point(row, row.shuffle)
            axes.plot(np.arange(len(values)) + 1, values, markevery=marked, ms=3.5, **style)
        label_spectra(axes)
    marks.population_key(margin, table, loc="center", ncols=across)
    mean = Line2D([], [], **marks.reference_line("mean_frame"))
    page.figure.legend(handles=[mean], loc="outside lower center")


def label_spectra(axes: Axes) -> None:
    axes.axhline(0, **marks.reference_line("mean_frame"))
    axes.set(
        xscale="log",
        ylim=(max(LOWEST, axes.get_ylim()[0]), 1.03),
        xlabel="Spatial frequency (cycles per long side)",
        ylabel="Scaled score (0 mean frame, 1 exact)",
    )
    marks.plain_log(axes.xaxis, (1, 2, 5))
