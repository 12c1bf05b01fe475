"""What a study keeps of one fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.evaluate import Evaluation, example_frames
from ..util.files import PathLike, members, read_archive, write_archive

FORMAT_VERSION = 1
PICTURES = ("pixel_accuracy", "frequency_accuracy", "frame", "image")


@dataclass(frozen=True, eq=False)
class Outcome:
    """An `Evaluation` with uint8 images, and the seconds that training took."""

    scores: dict[str, Any]
    seconds: float
    per_frame: pd.DataFrame
    pixel_accuracy: np.ndarray
    frequency_accuracy: np.ndarray
    frame: np.ndarray
    image: np.ndarray

    @classmethod
    def of(cls, evaluation: Evaluation, seconds: float) -> "Outcome":
        return cls(
            evaluation.scores,
            seconds,
            evaluation.per_frame,
            evaluation.pixel_accuracy.clip(min=-100).astype(np.float16),
            evaluation.frequency_accuracy,
            evaluation.frame,
            np.rint(255 * evaluation.image).astype(np.uint8),
        )

    def examples_only(self) -> "Outcome":
        kept = np.isin(self.frame, example_frames(self.per_frame.index.to_numpy()))
        return replace(self, frame=self.frame[kept], image=self.image[kept])

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header = {"scores": self.scores, "seconds": self.seconds, "columns": list(self.per_frame)}
        return header, {
            "test_frame": self.per_frame.index.to_numpy(),
            "per_frame": np.ascontiguousarray(self.per_frame.to_numpy(np.float32)),
            **{name: getattr(self, name) for name in PICTURES},
        }

    @classmethod
    def from_stored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Outcome":
        frames = pd.Index(arrays["test_frame"], name="frame")
        per_frame = pd.DataFrame(arrays["per_frame"].astype(float), frames, header["columns"])
        return cls(header["scores"], header["seconds"], per_frame, *(arrays[n] for n in PICTURES))

    def save(self, path: PathLike) -> None:
        write_archive(path, "fit", FORMAT_VERSION, *self.stored())

    @classmethod
    def load(cls, path: PathLike) -> "Outcome":
        return cls.from_stored(*read_archive(path, "fit", FORMAT_VERSION))


@dataclass(frozen=True, eq=False)
class StudyResults:
    """table: a row for each fit; docs/studies.md explains its columns.
    outcomes: in the order of `table`.
    left_out: columns `split`, `population`, `label` and `reason`.
    """

    table: pd.DataFrame
    outcomes: list[Outcome]
    left_out: pd.DataFrame

    def save(self, path: PathLike) -> None:
        stored = [outcome.stored() for outcome in self.outcomes]
        header = {
            "table": self.table.to_dict("list"),
            "left_out": self.left_out.to_dict("list"),
            "outcomes": [header for header, _ in stored],
        }
        arrays = {
            f"{row}/{name}": array
            for row, (_, arrays) in enumerate(stored)
            for name, array in arrays.items()
        }
        write_archive(path, "study", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "StudyResults":
        header, arrays = read_archive(path, "study", FORMAT_VERSION)
        outcomes = [
            Outcome.from_stored(outcome, members(arrays, str(row)))
            for row, outcome in enumerate(header["outcomes"])
        ]
        return cls(pd.DataFrame(header["table"]), outcomes, pd.DataFrame(header["left_out"]))
