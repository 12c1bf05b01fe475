"""The recording itself: Fig 1B–E, S1, and the tables that need no decoder.

`areas` has a row for each area, with `name`, `colour`, `marker` and its statistics.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ...data.recording import INTERVAL_EDGES, Recording
from ...studies.table import count
from .. import marks, spike_statistics
from ..captions import span
from ..contents import Contents, Figure, Table
from ..style import FAINT, Page, Symbol, shortened, side_by_side

COUNT_COLUMNS = ["region", "cells", "silent_cells", "sessions"]
NO_TIMES = "The recording holds counts, and no spike times."
VIEWS = (("left_right", "anterior_posterior"), ("anterior_posterior", "dorsal_ventral"))


def add_recording(contents: Contents, recording: Recording, symbols: Mapping[str, Symbol]) -> None:
    table = spike_statistics.area_statistics(recording)
    contents.tables["cell_counts"] = Table(
        "Cells in each area",
        "The paper's S1 Table. Silent cells fired no spike in any valid repeat.",
        table[["area", *COUNT_COLUMNS]],
    )
    contents.tables["spike_statistics"] = Table(
        "Spike statistics",
        "Over each area's cells: spikes per frame, and quartiles of the Fano factor.",
        table.drop(columns=COUNT_COLUMNS),
    )
    names = table["area"]
    areas = table.assign(
        name=names,
        colour=[symbols[name].colour for name in names],
        marker=[symbols[name].marker for name in names],
        shuffle=False,
    )

    positions = spike_statistics.positions(recording)
    spikes = spike_statistics.raster(recording, names)
    caption = (
        f"{count(len(recording.units), 'cell')} in {count(len(areas), 'area')}, over "
        f"{count(recording.n_repeats, 'repeat')} of {count(recording.n_frames, 'frame')}. Areas "
        f"average {span(areas['mean_count'], 2)} spikes per frame."
    )
    if positions is None:
        contents.leave_out("Fig 1, cell positions", "The unit table has no CCF coordinates.")
    else:
        caption += f" Positions are known for {count(len(positions), 'cell')}."
    if spikes is None:
        contents.leave_out("Fig 1, rasters", NO_TIMES)
    plot = partial(plot_recording, areas=areas, positions=positions, spikes=spikes)
    contents.figures.append(Figure("fig1_recording", "Fig 1. The recording", caption, plot))

    intervals, sentences = spike_statistics.area_intervals(recording, names), []
    if intervals is None:
        contents.leave_out("S1, inter-spike intervals", NO_TIMES)
    else:
        sentences.append("Intervals are pooled over each area's cells, in logarithmic bins.")
    if areas["fano_median"].isna().all():
        contents.leave_out("S1, Fano factors", "No cell has spikes and two valid repeats.")
    else:
        sentences.append(
            f"Areas' median Fano factors are {span(areas['fano_median'], 2)}: the variance of a "
            "frame's count across valid repeats over its mean, each summed over frames."
        )
    if sentences:
        plot = partial(plot_variability, areas=areas, intervals=intervals, edges=INTERVAL_EDGES)
        title = "S1. Variability of spiking"
        contents.figures.append(Figure("s1_variability", title, " ".join(sentences), plot))


def plot_recording(
    page: Page, areas: pd.DataFrame, positions: pd.DataFrame | None, spikes: pd.DataFrame | None
) -> None:
    """positions: `area`, and a column in mm for each of the atlas's axes.
    spikes: `area`, `row` and `time` in seconds.
    """
    heights = [height for height, part in ((2.7, positions), (3.0, spikes)) if part is not None]
    bands = iter(page.bands([*heights, 0.7 + marks.ROW_HEIGHT * max(3, len(areas))]))
    if positions is not None:
        page.head(band := next(bands), "Positions in the Allen Common Coordinate Framework")
        _positions(band, areas, positions)
    if spikes is not None:
        page.head(band := next(bands), "Spikes of example cells in one repeat")
        _raster(band.subplots(), areas, spikes)
    left, right = side_by_side(next(bands), [1, 1])
    page.head(left, "Cells in each area")
    axes = _rows(left, areas, "Cells")
    bars = axes.barh(range(len(areas)), areas["cells"], 0.7, color=list(areas["colour"]))
    axes.bar_label(bars, padding=2, size=6)
    axes.margins(x=0.1)
    page.head(right, "Spike counts: mean and SD over cells")
    mean, sd = areas["mean_count"], areas["sd_count"]
    spread = areas.assign(mean_count_low=mean - sd, mean_count_high=mean + sd)
    _spread(right, spread, "mean_count", "Spikes per frame")


def plot_variability(
    page: Page, areas: pd.DataFrame, intervals: np.ndarray | None, edges: np.ndarray
) -> None:
    """`intervals` are counts (areas, bins) between `edges`, in seconds."""
    has_fano = bool(areas["fano_median"].notna().any())
    widths = [width for width, shown in ((4, intervals is not None), (3, has_fano)) if shown]
    height = max(2.4, 0.8 + marks.ROW_HEIGHT * len(areas))
    (band,) = page.bands([height])
    parts = side_by_side(band, widths)
    if intervals is not None:
        page.head(parts[0], "Inter-spike intervals")
        axes, centres = parts[0].subplots(), 1000 * np.sqrt(edges[1:] * edges[:-1])
        for at, (row, counts) in enumerate(zip(areas.itertuples(), intervals, strict=True)):
            share = 100 * counts / max(1, counts.sum())
            axes.plot(centres, share, markevery=(at % 7, 7), markersize=3, **marks.point(row))
        axes.set(xscale="log", xlabel="Interval (ms)", ylabel="Intervals in each bin (%)")
        marks.plain_log(axes.xaxis)
        marks.population_key(parts[0], areas)
    if has_fano:
        page.head(parts[-1], "Fano factors: median and quartiles")
        spread = areas.assign(fano_median_low=areas["fano_q1"], fano_median_high=areas["fano_q3"])
        axes = _spread(parts[-1], spread, "fano_median", "Fano factor (dashed: Poisson)")
        axes.axvline(1, color=FAINT, linestyle="--", linewidth=0.9, zorder=1)


def _rows(part: SubFigure, areas: pd.DataFrame, label: str) -> Axes:
    axes = part.subplots()
    marks.name_rows(axes, list(areas["name"]))
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(label)
    return axes


def _spread(part: SubFigure, areas: pd.DataFrame, column: str, label: str) -> Axes:
    axes = _rows(part, areas, label)
    marks.dots(axes, areas, column)
    axes.set_xlabel(label)
    return axes


def _positions(band: SubFigure, areas: pd.DataFrame, positions: pd.DataFrame) -> None:
    size = 2 if len(positions) < 5000 else 1
    for axes, view in zip(band.subplots(1, 2), VIEWS, strict=True):
        for row in areas.itertuples():
            x, y = (positions.loc[positions["area"] == row.name, axis] for axis in view)
            axes.plot(x, y, ls="none", ms=size, mew=0, rasterized=True, **marks.point(row))
        across, down = (f"{axis.replace('_', ' to ').capitalize()} (mm)" for axis in view)
        axes.set(xlabel=across, ylabel=down)
        axes.set_aspect("equal", "datalim")
        axes.invert_yaxis()
    marks.population_key(band, areas)


def _raster(axes: Axes, areas: pd.DataFrame, spikes: pd.DataFrame) -> None:
    n_rows, middles = spikes["row"].max() + 1, {}
    for row in areas.itertuples():
        own = spikes[spikes["area"] == row.name]
        if len(own):
            style = {"color": row.colour, "ms": min(8, 165 / n_rows), "mew": 0.5}
            axes.plot(own["time"], own["row"], marker="|", ls="none", rasterized=True, **style)
            axes.axhline(own["row"].max() + 0.5, color="#dddddd", linewidth=0.4, zorder=0)
            middles[(own["row"].min() + own["row"].max()) / 2] = shortened(row.name)
    axes.set_yticks(list(middles), list(middles.values()))
    axes.tick_params(axis="y", length=0)
    axes.margins(x=0.005)
    axes.set(ylim=(n_rows, -1), xlabel="Time from the start of the movie (s)")
