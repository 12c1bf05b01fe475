"""Fig 1, S1 and the tables that need no decoder."""

from collections.abc import Mapping
from functools import partial

from ..data.recording import INTERVAL_EDGES, Recording
from . import spike_statistics
from .captions import count, span
from .contents import Contents, Plate, Table
from .figures.cells import draw_recording, draw_variability
from .figures.style import Symbol

COUNT_COLUMNS = ["region", "cells", "silent_cells", "sessions"]
NO_TIMES = "The recording holds counts, and no spike times."


def add_recording(contents: Contents, recording: Recording, looks: Mapping[str, Symbol]) -> None:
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
        colour=[looks[name].colour for name in names],
        marker=[looks[name].marker for name in names],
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
    draw = partial(draw_recording, areas=areas, positions=positions, spikes=spikes)
    contents.plates.append(Plate("fig1_recording", "Fig 1. The recording", caption, draw))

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
        draw = partial(draw_variability, areas=areas, intervals=intervals, edges=INTERVAL_EDGES)
        title = "S1. Variability of spiking"
        contents.plates.append(Plate("s1_variability", title, " ".join(sentences), draw))
