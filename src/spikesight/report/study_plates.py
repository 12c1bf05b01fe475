"""The figures that one study feeds."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from . import captions
from .contents import Contents, Plate
from .draws import holm_within, pool_draws
from .figures.accuracy import draw_pixel_maps, draw_spectra
from .figures.curves import Setting, draw_curves
from .figures.marks import Gallery, by_split
from .figures.matrices import draw_transfer
from .figures.overview import draw_overview
from .figures.populations import draw_dots, draw_violins
from .fits import Fits, names

MAX_ROWS = 60  # of one split in one figure
OVERVIEW_PICTURES = 4
REACH_LEVEL = 0.1


def first_rows(contents: Contents, title: str, table: pd.DataFrame) -> pd.DataFrame:
    shown = table.groupby("split", sort=False).head(MAX_ROWS)
    if len(shown) < len(table):
        reason = f"A figure holds {MAX_ROWS} fits of a split. The study's table has them all."
        contents.leave_out(f"{title}, in part", reason)
    return shown


def add_overview(contents: Contents, fits: Fits, video: Sequence[str]) -> None:
    title = "What the spikes recognise, and what they reconstruct"
    table = fits.table.assign(p_holm=holm_within(fits.table, ["split"]))
    table, galleries = first_rows(contents, title, table), []
    for rows in by_split(table).values():
        chosen = filmed(rows, video)
        if chosen.empty:  # spread over the list, so that the pictures are not the pick of the best
            chosen = rows.iloc[:: -(-len(rows) // OVERVIEW_PICTURES)]
        galleries.append(fits.examples(chosen.head(OVERVIEW_PICTURES), 2))
    draw = partial(draw_overview, table=table, galleries=galleries)
    contents.plates.append(Plate("overview", title, captions.overview(table), draw))


def filmed(rows: pd.DataFrame, video: Sequence[str]) -> pd.DataFrame:
    return rows[rows["population"].isin(video) & ~rows["shuffle"]]


def add_accuracy(contents: Contents, fits: Fits) -> None:
    title = "Accuracy at each pixel"
    table = first_rows(contents, title, fits.table)
    maps = {index: fits.outcomes[index].pixel_accuracy for index in table.index}
    draw = partial(draw_pixel_maps, table=table, maps=maps)
    contents.plates.append(Plate("pixel_accuracy", title, captions.pixel_maps(table), draw))

    spectra = {index: fits.outcomes[index].frequency_accuracy for index in table.index}
    reach = [np.cumprod(values[1:] > REACH_LEVEL).sum() for values in spectra.values()]
    caption = captions.spectra(table.assign(reach=reach), REACH_LEVEL)
    draw = partial(draw_spectra, table=table, spectra=spectra)
    title = "Accuracy at each spatial frequency"
    contents.plates.append(Plate("frequency_accuracy", title, caption, draw))


def add_violins(contents: Contents, fits: Fits, name: str, title: str) -> None:
    table = first_rows(contents, title, fits.table)
    galleries = [fits.examples(rows, 2 + (len(rows) > 12)) for rows in by_split(table).values()]
    per_frame = {index: fits.per_frame(index) for index in table.index}
    draw = partial(draw_violins, table=table, per_frame=per_frame, galleries=galleries)
    cells = table["cells"].unique()
    caption = f"Each population has {captions.count(cells[0], 'cell')}. " * (len(cells) == 1)
    if sum(len(gallery.names) - 1 for gallery in galleries) < len(table):
        caption += "Not every population is pictured. "
    contents.plates.append(Plate(name, title, caption + captions.violins(table), draw))


def add_matrix(contents: Contents, fits: Fits, name: str, title: str) -> None:
    """Nothing is added for a study that asked for no matrix."""
    table = fits.transfers
    if table.empty:
        return
    crossed = table.groupby("split")["population"].transform("nunique") > 1
    if not crossed.any():
        contents.leave_out(title, "A matrix needs two populations, and only one could be fitted.")
        return
    table = table[crossed].drop_duplicates(["split", "population", "tested_on"])
    draw = partial(draw_transfer, table=table)
    contents.plates.append(Plate(name, title, captions.transfer(table), draw))


def add_dots(contents: Contents, fits: Fits, name: str, title: str) -> None:
    table = fits.table
    if table["population"].nunique() == 1 and table["name"].nunique() > 1:
        title = f"{title}: {table['population'].iloc[0]}"
        table = table.assign(name=names(table, population=False))
    table = first_rows(contents, title, table)
    has_behaviour = (table["source"] == "behaviour").any()
    caption = (captions.behaviour if has_behaviour else captions.dots)(table)
    contents.plates.append(Plate(name, title, caption, partial(draw_dots, table=table)))


def add_curves(contents: Contents, fits: Fits, name: str, title: str, term: str) -> None:
    """Scores against `term`: cells, delay, window or trials."""
    table, _ = pool_draws(fits, [term])
    x, setting = _horizontal(table, term)
    table = table.assign(x=x)
    if table["name"].nunique() > MAX_ROWS:
        add_dots(contents, fits, name, title)
        return
    galleries = _growing(fits, table) if term == "cells" else []
    caption = captions.curves(table, setting.ticks, term)
    if galleries:
        caption = f"Pictures are from {table['name'].iloc[0]}. {caption}"
        caption += " No cell is used twice, so a line ends where its cells run out."
    draw = partial(draw_curves, table=table, setting=setting, galleries=galleries)
    contents.plates.append(Plate(name, title, caption, draw))


def _growing(fits: Fits, table: pd.DataFrame) -> list[Gallery]:
    """The first population's reconstructions from more and more cells."""
    rows = table[table["name"] == table["name"].iloc[0]].sort_values("cells", kind="stable")
    rows = rows.assign(name=[captions.count(cells, "cell") for cells in rows["cells"]])
    return [fits.examples(own, 1 + (len(own) < 6)) for own in by_split(rows).values()]


def _horizontal(table: pd.DataFrame, term: str) -> tuple[list[float], Setting]:
    if term in ("cells", "delay"):
        label = "Cells" if term == "cells" else "Delay of spikes after the frame (frames)"
        ticks = {value: str(value) for value in sorted(table[term].unique())}
        return table[term].tolist(), Setting(label, ticks, log=term == "cells")
    if term == "window":
        label = "Window of spikes (frames, first:last)"
        ends = zip(table["window_start"], table["window_stop"], strict=True)
        keys = [(stop - start, start, f"{start}:{stop}") for start, stop in ends]
    else:
        label = "Trials averaged"
        trials = table["trials"].astype(float)
        keys = [(np.inf, 0, "all") if np.isnan(n) else (n, 0, f"{n:g}") for n in trials]
    order = sorted(set(keys))
    ticks = {at: text for at, (*_, text) in enumerate(order)}
    return [order.index(key) for key in keys], Setting(label, ticks)
