"""Figs 2 to 4: example frames, and scores over test frames."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.mlab import GaussianKDE

from ...studies.table import count, scores_of
from .. import marks
from ..captions import ENCODING, INTERVALS, each_split, extremes, window
from ..contents import MAX_ROWS, Contents, Figure
from ..fits import Fits
from ..marks import Gallery, by_split, score_panels, split_of, under_galleries
from ..style import Page, side_by_side, width_for


def add_violins(
    contents: Contents, fits: Fits, name: str, title: str, encoding: pd.DataFrame | None = None
) -> None:
    """`encoding` has rows with an encoder's scores, which get a band of their own."""
    encoding = pd.DataFrame() if encoding is None else encoding.head(MAX_ROWS)
    table = contents.first_rows(title, fits.table)
    galleries = [
        fits.examples(rows, 3 if len(rows) > 12 else 2) for rows in by_split(table).values()
    ]
    per_frame = {index: fits.draws[index].per_frame for index in table.index}
    plot = partial(
        plot_violins, table=table, per_frame=per_frame, galleries=galleries, encoding=encoding
    )
    caption = ""
    if table["cells"].nunique() == 1:
        caption += f"Each population has {count(table['cells'].iloc[0], 'cell')}. "
    if sum(len(gallery.names) - 1 for gallery in galleries) < len(table):
        caption += "Not every population is pictured. "
    caption += f"{each_split(table, extremes)} Violins span the test frames and points are means. "
    caption += f"{INTERVALS} {window(table)}"
    if len(encoding):
        caption += f" {ENCODING}"
    contents.figures.append(Figure(name, title, caption, plot))


def plot_violins(
    page: Page,
    table: pd.DataFrame,
    per_frame: Mapping[int, pd.DataFrame],
    galleries: list[Gallery],
    encoding: pd.DataFrame,
) -> None:
    """Example frames, and scores over test frames. `per_frame` goes by the table's index."""
    splits = by_split(table)
    height = 0.7 + 1.2 * marks.ROW_HEIGHT * max(3, *map(len, splits.values()))
    heights = [height, 0.8 + marks.ROW_HEIGHT * len(encoding)] if len(encoding) else [height]
    band, *last = under_galleries(page, galleries, heights, width_for(len(splits)))
    for part, rows in zip(side_by_side(band, [1] * len(splits)), splits.values(), strict=True):
        page.head(part, marks.heading(rows))
        scores = scores_of(split_of(rows))[:2]
        for axes, score in zip(score_panels(part, rows, scores), scores, strict=True):
            for at, row in enumerate(rows.itertuples()):
                violin(axes, at, per_frame[row.Index][score].to_numpy(), row.colour)
    for part in last:
        page.head(part, f"Pixels beside information. {marks.heading(encoding)}")
        score_panels(part, encoding, ["gain_db", "encoding_r", "encoding_identification"])
    marks.reference_key(page)


def violin(axes: Axes, at: int, values: np.ndarray, colour: str) -> None:
    if np.ptp(values) < 1e-6:
        return
    grid = np.linspace(values.min(), values.max(), 64)
    density = GaussianKDE(values)(grid)
    half = 0.44 * density / density.max()
    axes.fill_between(grid, at - half, at + half, color=colour, alpha=0.3, linewidth=0)
