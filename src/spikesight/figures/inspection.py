"""The picture that `spikesight inspect --out` draws."""

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..files import PathLike, atomic
from ..inspection import CLEAR_PEAK, Inspection, why_no_latency

ROWS, FRAMES = 130, 300
SHADES = colormaps["Greys"].with_extremes(bad="#f4c7b8")


def draw_inspection(inspection: Inspection, path: PathLike) -> None:
    """A population raster, one unit over all repeats, and each area's response against lag."""
    recording = inspection.recording
    # Users' names are text, even with dollar signs in them.
    with rc_context({"text.parse_math": False, "font.size": 9, "axes.titlesize": 10}):
        figure = Figure(figsize=(10, 7.5), layout="constrained")
        axes = figure.subplot_mosaic("PP;UL", height_ratios=[2, 1])
        figure.suptitle(
            f"{len(recording.units)} {'simulated ' * recording.simulated}units, "
            f"{recording.n_repeats} × {recording.n_frames} frames"
            + "; missing counts in pink"
            * (recording.validity is not None)
        )
        _population(axes["P"], inspection)
        _one_unit(axes["U"], inspection)
        _lags(axes["L"], inspection)
        with atomic(path) as partial:
            figure.savefig(partial, dpi=130)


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
    axes.set_yticks((edges[:-1] + edges[1:] - 1) / 2, areas[edges[:-1]])
    for edge in edges[1:-1]:
        axes.axhline(edge - 0.5, color="tab:blue", linewidth=0.6)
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
    axes.set_prop_cycle(color=colormaps["tab20" if lags.shape[1] > 10 else "tab10"](range(20)))
    lines = axes.plot(lags.index.to_numpy() * (1000 / rate if rate else 1), lags.to_numpy())
    axes.axhline(CLEAR_PEAK, color="grey", linestyle=":", linewidth=1)
    axes.axvline(0, color="grey", linewidth=0.6)
    axes.legend(lines[:20], lags.columns[:20], fontsize=7, ncols=2, frameon=False, loc="upper left")
    axes.set(
        title="How well the movie predicts the spikes",
        xlabel=f"Lag of spikes ({'ms' if rate else 'frames'})",
        ylabel="z, against unrelated lags",
    )
