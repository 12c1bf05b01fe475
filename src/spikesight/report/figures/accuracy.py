"""What is decoded: the scaled score at each pixel and at each spatial frequency."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from . import marks
from .style import WIDTH, Page, montage, side_by_side, width_for

MAPS_IN_A_ROW = 7
LOWEST = -0.5  # one frequency that the movie lacks can score far below all the others


def draw_pixel_maps(page: Page, table: pd.DataFrame, maps: Mapping[int, np.ndarray]) -> None:
    """`maps` are (height, width), by the table's index."""
    splits = marks.by_split(table).values()
    high, wide = next(iter(maps.values())).shape
    across = min(MAPS_IN_A_ROW, max(map(len, splits)))
    line = 0.22 + min(1.3, (WIDTH - 0.9) / across * high / wide)
    heights = [max(1.3, 0.25 + line * -(-len(rows) // across)) for rows in splits]
    for band, rows in zip(page.bands(heights), splits, strict=True):
        page.head(band, marks.heading(rows))
        panels = band.subplots(-(-len(rows) // across), squeeze=False)[:, 0]
        for axes, start in zip(panels, range(0, len(rows), across), strict=True):
            own = rows.iloc[start : start + across]
            names = [*own["name"], *[""] * (across - len(own))]
            tiles = [[maps[index] for index in own.index]]
            image = montage(axes, tiles, names, letters=18, cmap="RdBu", vmin=-1, vmax=1)
        band.colorbar(
            image, ax=panels, label="Scaled score", extend="min", pad=0.01, ticks=[-1, 0, 1]
        )


def draw_spectra(page: Page, table: pd.DataFrame, spectra: Mapping[int, np.ndarray]) -> None:
    """`spectra` start at 0 cycles per frame, which a logarithmic axis leaves out."""
    splits = marks.by_split(table).values()
    (band,) = page.bands([3.0], width_for(len(splits)))
    across = -(-table["name"].nunique() // 18)
    *parts, margin = side_by_side(band, [3] * len(splits) + [across])
    for part, rows in zip(parts, splits, strict=True):
        page.head(part, marks.heading(rows, narrow=True))
        axes = part.subplots()
        for row in rows.itertuples():
            values = spectra[row.Index][1:]
            marked = [2**power - 1 for power in range(len(values).bit_length())]
            look = marks.point(row, row.shuffle)
            axes.plot(np.arange(len(values)) + 1, values, markevery=marked, ms=3.5, **look)
        axes.axhline(0, **marks.reference_line("mean_frame"))
        axes.set(
            xscale="log",
            ylim=(max(LOWEST, axes.get_ylim()[0]), 1.03),
            xlabel="Spatial frequency (cycles per long side)",
            ylabel="Scaled score (0 mean frame, 1 exact)",
        )
        marks.plain_log(axes.xaxis, (1, 2, 5))
    marks.population_key(margin, table, loc="center", ncols=across)
    mean = Line2D([], [], **marks.reference_line("mean_frame"))
    page.figure.legend(handles=[mean], loc="outside lower center")
