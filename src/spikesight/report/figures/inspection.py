"""The picture that `spikesight inspect --out` draws."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ...data.anatomy import in_order
from ...readers.inspection import CLEAR_PEAK, Inspection, why_no_latency
from ...util.files import PathLike
from ..style import FAINT, saved_page, shortened, symbols

ROWS, FRAMES = 130, 300
SHADES = colormaps["Greys"].with_extremes(bad="#f4c7b8")


def save_inspection(inspection: Inspection, path: PathLike) -> None:
    """A population raster, one unit over all repeats, and each area's response against lag."""
    recording = inspection.recording
    title = f"{len(recording.units)} units, {recording.n_repeats} × {recording.n_frames} frames"
    title += "; missing counts in pink" * (recording.validity is not None)
    with saved_page(title, recording.simulated, path) as page:
        (band,) = page.bands([5.6])
        axes = band.subplot_mosaic("PP;UL", height_ratios=[5, 3])
        _population(axes["P"], inspection)
        _one_unit(axes["U"], inspection)
        _lags(axes["L"], inspection)


def _raster(axes: Axes, counts: np.ndarray, valid: np.ndarray) -> None:
    """`counts` and `valid` are (rows, frames)."""
    shown = np.ma.array(counts, mask=~valid)[:, :FRAMES]
    most = max(1.0, float(np.percentile(shown.data, 99)))
    image = axes.imshow(shown, SHADES, aspect="auto", interpolation="nearest", vmin=0, vmax=most)
    axes.figure.colorbar(image, ax=axes, label="Spikes per frame", pad=0.01, aspect=30)
    axes.set_xlabel("Frame")
    axes.locator_params(axis="x", integer=True)


def _population(axes: Axes, inspection: Inspection) -> None:
    recording, repeat = inspection.recording, inspection.fullest_repeat()
    rows = inspection.examples(ROWS)
    _raster(axes, recording.counts[repeat][:, rows].T, recording.valid(repeat, rows).T)
    areas = recording.units["area"].to_numpy()[rows]
    edges = np.r_[0, np.flatnonzero(areas[1:] != areas[:-1]) + 1, len(rows)]
    axes.set_yticks(
        (edges[:-1] + edges[1:] - 1) / 2, [shortened(str(a)) for a in areas[edges[:-1]]]
    )
    for edge in edges[1:-1]:
        axes.axhline(edge - 0.5, color=FAINT, linewidth=0.6)
    best = "reliable" if recording.n_repeats > 1 else "active"
    axes.set_title(f"The most {best} units of each area, in repeat {repeat}")


def _one_unit(axes: Axes, inspection: Inspection) -> None:
    recording, rows = inspection.recording, inspection.examples(ROWS)
    row = rows[inspection.units["reliability"].iloc[rows].fillna(-1).argmax()]
    valid = [recording.valid(repeat, [row])[:, 0] for repeat in range(recording.n_repeats)]
    _raster(axes, recording.counts[:, :, row], np.array(valid))
    unit = recording.units.iloc[row]
    axes.set(title=f"Unit {unit.name} ({unit['area']}) in every repeat", ylabel="Repeat")
    axes.locator_params(axis="y", integer=True, min_n_ticks=1)


def _lags(axes: Axes, inspection: Inspection) -> None:
    lags, rate = inspection.lags, inspection.recording.frame_rate
    if lags.empty:
        reason = why_no_latency(inspection.recording) or "the movie does not change"
        axes.text(0.5, 0.5, f"Latency is not estimated:\n{reason}.", ha="center", va="center")
        axes.set_axis_off()
        return
    lines = axes.plot(lags.index.to_numpy() * (1000 / rate if rate else 1), lags.to_numpy())
    look = symbols(in_order(set(inspection.recording.units["area"].astype(str))))
    for line, area in zip(lines, lags.columns, strict=True):
        colour, marker = look[str(area)]
        line.set(color=colour, marker=marker, markevery=[int(np.argmax(line.get_ydata()))])
    axes.axhline(CLEAR_PEAK, color=FAINT, linestyle=":", linewidth=1)
    axes.axvline(0, color=FAINT, linewidth=0.6)
    names = [shortened(str(area), 16) for area in lags.columns[:20]]
    axes.legend(lines[:20], names, fontsize=6, ncols=2, loc="upper left")
    axes.set(
        title="How well the movie predicts the spikes",
        xlabel=f"Lag of spikes ({'ms' if rate else 'frames'})",
        ylabel="z, against unrelated lags",
    )
