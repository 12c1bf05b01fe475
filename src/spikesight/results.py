"""What `fit` and `decode` return, and the folder that they write."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .checkpoint import Checkpoint
from .errors import InputError
from .evaluation import Evaluation
from .files import PathLike, write_arrays, write_json
from .tables import write_table

CHECKPOINT = "checkpoint.npz"
FILES = (CHECKPOINT, "reconstruction.npz", "reconstruction.png", "per_frame.csv", "scores.json")
SCORE_NAMES = {
    "ssim": "SSIM",
    "psnr": "PSNR (dB)",
    "pixel_r": "pixel R",
    "scaled_score": "scaled",
    "identification": "identified",
}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """scores: the contents of `scores.json`.
    frame, image: frame numbers, and their reconstructions as float32 from 0 to 1.
    per_frame: the scores of each test frame; None if there was no movie to score against.
    movie: every original frame at the working size, uint8.
    checkpoint: what `decode` takes; None in a result of `decode`.
    """

    scores: dict[str, Any]
    frame: np.ndarray
    image: np.ndarray
    per_frame: pd.DataFrame | None
    movie: np.ndarray | None
    checkpoint: Checkpoint | None = None

    @classmethod
    def of(
        cls, scored: Evaluation, movie: np.ndarray, checkpoint: Checkpoint | None = None
    ) -> "Result":
        return cls(scored.scores, scored.frame, scored.image, scored.per_frame, movie, checkpoint)

    def save_images(self, path: PathLike) -> None:
        write_arrays(path, {"frame": self.frame, "image": self.image})

    def save(self, folder: PathLike) -> None:
        from .figures.reconstructions import draw_results  # matplotlib takes a second to load

        folder = Path(folder)
        # Scores go last, so that a folder which has them is whole and from one run.
        (folder / "scores.json").unlink(missing_ok=True)
        if self.checkpoint:
            self.checkpoint.save(folder / CHECKPOINT)
        self.save_images(folder / "reconstruction.npz")
        if self.per_frame is None:
            (folder / "per_frame.csv").unlink(missing_ok=True)
        else:
            write_table(folder / "per_frame.csv", self.per_frame.reset_index())
        draw_results([self], folder / "reconstruction.png")
        write_json(folder / "scores.json", self.scores)

    def __repr__(self) -> str:
        scores = self.scores
        cells = f"{scores['cells']} {'simulated ' * scores['simulated']}cells"
        if self.per_frame is None:
            return f"{len(self.frame)} frames decoded from {cells}. There is no movie to score."
        split = f" of the `{scores['split']}` split" if "split" in scores else ""
        rows = {
            "reconstruction": scores,
            **{name: scores[name] for name in ("training_condition",) if name in scores},
            **scores["references"],
        }
        table = pd.DataFrame(
            {title: [row[name] for row in rows.values()] for name, title in SCORE_NAMES.items()},
            index=[name.replace("_", " ") for name in rows],
        )
        lines = [
            f"{scores['decoder']} decoder, {cells}, {scores['test_frames']} test frames{split}",
            table.to_string(float_format="{:.3f}".format),
        ]
        if "p_value" in scores:
            lines.append(f"p = {scores['p_value']:.4f} against spikes that carry no information")
        return "\n".join(lines)


def check_destination(folder: PathLike, inputs: Iterable[PathLike]) -> None:
    """Find out before the long work whether results can be written without harming an input."""
    folder = Path(folder)
    written = {(folder / name).resolve() for name in FILES} | {folder.resolve()}
    for path in inputs:
        if Path(path).resolve() in written:
            raise InputError(f"Writing to {folder} would change the input {path}. Choose another.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
