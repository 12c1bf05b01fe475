"""Originals beside reconstructions, for `fit`, `decode` and the `evaluate` stage."""

from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ...evaluation.evaluate import example_frames
from ...evaluation.result import Result
from ...evaluation.summary import SCORE_NAMES, Scores, findings, score_rows, with_interval
from ...util.files import PathLike
from .style import FAINT, INK, WIDTH, montage, sheet, split_name

DIFFERENCE_HEIGHT = 1.7  # inches


def draw_results(results: list[Result], path: PathLike) -> None:
    """Evenly spaced test frames of each result, above its scores and the references'."""
    simulated = any(result.scores["simulated"] for result in results)
    heights = []
    for result in results:
        heights.append(_height(result))
        if "difference" in result.scores:
            heights.append(DIFFERENCE_HEIGHT)
    with sheet("Evenly spaced frames, as shown and as decoded", simulated, path) as page:
        bands = iter(page.bands(heights))
        for result in results:
            scores, band = result.scores, next(bands)
            text = f"{scores['decoder']} decoder, {scores['cells']} cells"
            page.head(band, f"{split_name(scores['split'])}: {text}" if "split" in scores else text)
            _draw_frames(band, result)
            if "difference" in scores:
                page.head(band := next(bands), "This condition minus the training one")
                _draw_difference(band, result)


def _height(result: Result) -> float:
    height, width = result.image.shape[1:]
    rows = 1 if result.movie is None else 2
    return rows * (WIDTH - 0.9) / 6 * min(height / width, 1.5) + 0.5 + 0.15 * len(_lines(result))


def _draw_frames(band: SubFigure, result: Result) -> None:
    per_frame = result.per_frame
    frames = example_frames(result.frame if per_frame is None else per_frame.index.to_numpy())
    rows = {} if result.movie is None else {"Shown": result.movie[frames]}
    label = "Recognised" if result.scores["recognition"] else "Reconstructed"
    rows[label] = 255 * result.image[np.searchsorted(result.frame, frames)]
    above = [
        f"Frame {frame}" + ("" if per_frame is None else f": {per_frame['psnr'][frame]:.1f} dB")
        for frame in frames
    ]
    axes = band.subplots()
    montage(axes, [list(row) for row in rows.values()], above, list(rows), letters=24)
    axes.set_xlabel("\n".join(_lines(result)), loc="left", linespacing=1.35)


def _lines(result: Result) -> list[str]:
    first, *rest = (part for line in findings(result.scores) for part in wrap(line, 120))
    if result.per_frame is None:
        return [first, *rest]
    rows = [
        f"{name.capitalize()}: SSIM {with_interval(row, 'ssim', '.3f')}, "
        f"PSNR {with_interval(row, 'psnr', '.1f', ' dB')}"
        for name, row in score_rows(result.scores).items()
    ]
    return [first, *rows, *rest]


def _draw_difference(band: SubFigure, result: Result) -> None:
    assert result.per_frame is not None
    over_time, *panels = band.subplots(1, 4, width_ratios=[6, 1, 1, 1])
    change = result.per_frame["psnr"] - result.per_frame["training_condition_psnr"]
    _by_frame(over_time, change)
    for axes, name in zip(panels, ("psnr", "ssim", "scaled_score"), strict=True):
        _mean_difference(axes, result.scores["difference"], name)


def _by_frame(axes: Axes, change: pd.Series) -> None:
    axes.plot(change.index, change, ".", color=INK, markersize=1.5, rasterized=True)
    axes.axhline(0, color=FAINT, linewidth=0.6)
    axes.set(xlabel="Test frame", ylabel="PSNR difference (dB)")


def _mean_difference(axes: Axes, difference: Scores, name: str) -> None:
    axes.plot(0, difference[name], "o", color=INK)
    if interval := difference["intervals"][name]:
        axes.vlines(0, *interval, color=INK)
    axes.axhline(0, color=FAINT, linewidth=0.6)
    axes.set(xticks=[], xlabel=f"{SCORE_NAMES[name]},\n95% interval")
    axes.locator_params(axis="y", nbins=4)
