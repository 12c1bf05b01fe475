"""Originals beside reconstructions, for `fit`, `decode` and the `evaluate` stage."""

from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ...data.region import COVERED
from ...evaluation.result import Result, example_frames
from ...evaluation.summary import SCORE_NAMES, Scores, findings, score_rows, with_interval
from ...util.files import PathLike
from ..style import FAINT, INK, WIDTH, montage, on_pictures, saved_page, split_name

DIFFERENCE_HEIGHT = 1.7  # inches
OUTLINES = {
    "region": ("The blue outline is the region that is scored.", "#56B4E9"),
    "covered": ("The orange outline is what the cells cover.", "#E69F00"),
}


def save_results(results: list[Result], path: PathLike) -> None:
    """Evenly spaced test frames of each result, above its scores and the references'."""
    simulated = any(result.scores["simulated"] for result in results)
    heights = []
    for result in results:
        heights.append(_height(result))
        if "difference" in result.scores:
            heights.append(DIFFERENCE_HEIGHT)
    with saved_page("Evenly spaced frames, as shown and as decoded", simulated, path) as page:
        bands = iter(page.bands(heights))
        for result in results:
            scores, band = result.scores, next(bands)
            text = f"{scores['decoder']} decoder, {scores['cells']} cells"
            if "split" in scores:
                text = f"{split_name(on_pictures(scores['split'], scores['still_images']))}: {text}"
            page.head(band, text)
            axes = band.subplots()
            plot_frames(axes, result)
            axes.set_anchor("N")  # any spare height goes to the text below
            axes.set_xlabel("\n".join(_lines(result)), loc="left", linespacing=1.35)
            if "difference" in scores:
                page.head(band := next(bands), "This condition minus the training one")
                _plot_difference(band, result)


def _height(result: Result) -> float:
    height, width = result.image.shape[1:]
    rows = 1 if result.movie is None else 2
    return rows * (WIDTH - 0.9) / 6 * min(height / width, 1.5) + 0.5 + 0.15 * len(_lines(result))


def plot_frames(axes: Axes, result: Result, frames: np.ndarray | None = None) -> None:
    psnr = {} if result.per_frame is None else result.per_frame["psnr"].to_dict()
    if frames is None:
        frames = example_frames(np.array(list(psnr)) if psnr else result.frame)
    rows = {} if result.movie is None else {"Shown": result.movie[frames]}
    label = "Recognised" if result.scores["recognition"] else "Reconstructed"
    rows[label] = 255 * result.image[np.searchsorted(result.frame, frames)]
    above = [f"Frame {n}: {psnr[n]:.1f} dB" if n in psnr else f"Frame {n}" for n in frames]
    tiles = [list(row) for row in rows.values()]
    outlines = {OUTLINES[name][1]: mask for name, mask in _outlined(result).items()}
    montage(axes, tiles, above, list(rows), letters=24, outlines=outlines)


def _outlined(result: Result) -> dict[str, np.ndarray]:
    masks = {"region": result.region, "covered": result.covered}
    if result.scores.get("region", {}).get("kind") == COVERED:
        del masks["covered"]
    return {name: mask for name, mask in masks.items() if mask is not None and mask.any()}


def _lines(result: Result) -> list[str]:
    first, *rest = (part for line in findings(result.scores) for part in wrap(line, 120))
    if result.per_frame is None:
        return [first, *rest]
    rows = [
        f"{name.capitalize()}: SSIM {with_interval(row, 'ssim', '.3f')}, "
        f"PSNR {with_interval(row, 'psnr', '.1f', ' dB')}"
        for name, row in score_rows(result.scores).items()
    ]
    return [first, *rows, *rest, *(OUTLINES[name][0] for name in _outlined(result))]


def _plot_difference(band: SubFigure, result: Result) -> None:
    over_time, *panels = band.subplots(1, 4, width_ratios=[6, 1, 1, 1])
    change = result.table["psnr"] - result.table["training_condition_psnr"]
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
