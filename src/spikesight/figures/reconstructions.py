"""Originals beside reconstructions, for `fit`, `decode` and the `evaluate` stage."""

from typing import Any

import numpy as np
from matplotlib.figure import SubFigure

from ..evaluation import example_frames
from ..files import PathLike
from ..results import Result
from .style import REFERENCES, WIDTH, montage, p_text, sheet, split_name


def draw_results(results: list[Result], path: PathLike) -> None:
    """Evenly spaced test frames of each result, above its scores and the references'."""
    simulated = any(result.scores["simulated"] for result in results)
    with sheet("Reconstructions of evenly spaced frames", simulated, path) as page:
        for band, result in zip(page.bands([_height(r) for r in results]), results, strict=True):
            scores = result.scores
            text = f"{scores['decoder']} decoder, {scores['cells']} cells"
            page.head(band, f"{split_name(scores['split'])}: {text}" if "split" in scores else text)
            _draw(band, result)


def _height(result: Result) -> float:
    height, width = result.image.shape[1:]
    rows = 1 if result.movie is None else 2
    return rows * (WIDTH - 0.9) / 6 * min(height / width, 1.5) + 0.5 + 0.15 * len(_lines(result))


def _draw(band: SubFigure, result: Result) -> None:
    per_frame = result.per_frame
    frames = example_frames(result.frame if per_frame is None else per_frame.index.to_numpy())
    rows = {} if result.movie is None else {"Shown": result.movie[frames]}
    rows["Reconstructed"] = 255 * result.image[np.searchsorted(result.frame, frames)]
    above = [
        f"Frame {frame}" + ("" if per_frame is None else f": {per_frame['psnr'][frame]:.1f} dB")
        for frame in frames
    ]
    axes = band.subplots()
    montage(axes, [list(row) for row in rows.values()], above, list(rows), letters=24)
    axes.set_xlabel("\n".join(_lines(result)), loc="left", linespacing=1.35)


def _lines(result: Result) -> list[str]:
    scores = result.scores
    if result.per_frame is None:
        return ["There is no movie to score against."]
    lines = [f"All {scores['test_frames']} test frames, with 95% intervals: {_scores(scores)}"]
    if "training_condition" in scores:
        lines.append(f"Training condition: {_scores(scores['training_condition'])}")
    for name, reference in scores["references"].items():
        lines.append(f"{REFERENCES[name]['label']}: {_scores(reference)}")
    if "p_value" in scores:
        p = p_text(scores["p_value"])
        lines.append(f"p {'= ' * ('<' not in p)}{p} against spikes that carry no information")
    return lines


def _scores(scores: dict[str, Any]) -> str:
    def one(name: str, form: str, unit: str) -> str:
        interval = scores["intervals"][name]
        spread = f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
        return f"{name.upper()} {scores[name]:{form}}{unit}{spread}"

    return f"{one('ssim', '.3f', '')}, {one('psnr', '.1f', ' dB')}"
