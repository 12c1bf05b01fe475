"""A study's results, and how they are stored."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.dataset import Stimuli, stimulus_named
from ..data.recording import Recording
from ..data.stimulus import Stimulus
from ..evaluation.result import Result
from ..util.files import PathLike, members, read_archive, write_archive

FORMAT_VERSION = 3
LINK = "spikesight_results"  # in a table's `attrs`
ROW_KEY = ["split", "label"]


def packed(result: Result) -> dict[str, np.ndarray]:
    """Arrays with no more precision than a figure needs."""
    assert result.pixel_accuracy is not None and result.frequency_accuracy is not None
    return {
        "scores": np.array(json.dumps([result.scores, list(result.table)]).encode()),
        "frame": result.frame,
        "image": np.rint(255 * result.image).astype(np.uint8),
        "test_frame": result.table.index.to_numpy(),
        "per_frame": np.ascontiguousarray(result.table.to_numpy(np.float32)),
        "pixel_accuracy": result.pixel_accuracy.clip(min=-100).astype(np.float16),
        "frequency_accuracy": result.frequency_accuracy,
    }


def _untimed(result: Result) -> Result:
    """So that a stage's output is the same in every run."""
    return replace(result, scores={k: v for k, v in result.scores.items() if k != "seconds"})


def unpacked(arrays: dict[str, np.ndarray], recording: Recording, known: Stimuli) -> Result:
    scores, columns = json.loads(arrays["scores"].item())
    frames = pd.Index(arrays["test_frame"], name="frame")
    return Result(
        scores,
        arrays["frame"],
        arrays["image"] / np.float32(255),
        pd.DataFrame(arrays["per_frame"].astype(float), frames, columns),
        stimulus_named(recording, scores["stimuli"], known).frames,
        arrays["pixel_accuracy"],
        arrays["frequency_accuracy"],
    )


@dataclass(frozen=True, eq=False)
class StudyResults:
    """table: a row for each fit; docs/studies.md explains its columns.
    results: in the order of `table`.
    left_out: columns `split`, `population`, `label` and `reason`.
    known: the stimuli that the results are of.
    """

    table: pd.DataFrame
    results: list[Result]
    left_out: pd.DataFrame
    known: Stimuli

    def stimulus(self, row: int) -> Stimulus:
        return self.known[tuple(self.results[row].scores["stimuli"])]

    def linked_table(self) -> pd.DataFrame:
        """The table, from which and from any choice of whose rows `linked_to` finds these."""
        table = self.table.copy()
        table.attrs[LINK] = self
        return table

    @classmethod
    def linked_to(cls, table: pd.DataFrame) -> Self | None:
        """The results behind a table's rows, or None if it was not made by `linked_table`."""
        if (study := table.attrs.get(LINK)) is None:
            return None
        ours, theirs = (pd.MultiIndex.from_frame(t[ROW_KEY]) for t in (study.table, table))
        rows = ours.get_indexer(theirs)
        if (rows < 0).any():
            return None
        own = table.reset_index(drop=True)
        return replace(study, table=own, results=[study.results[row] for row in rows])

    def __deepcopy__(self, _: Any) -> Self:
        return self  # pandas copies `attrs` in every operation

    def save(self, path: PathLike) -> None:
        header = {"table": self.table.to_dict("list"), "left_out": self.left_out.to_dict("list")}
        arrays = {
            f"{row}/{name}": array
            for row, result in enumerate(self.results)
            for name, array in packed(_untimed(result)).items()
        }
        write_archive(path, "study", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike, recording: Recording, known: Stimuli) -> Self:
        header, arrays = read_archive(path, "study", FORMAT_VERSION)
        table = pd.DataFrame(header["table"])
        results = [
            unpacked(members(arrays, str(row)), recording, known) for row in range(len(table))
        ]
        return cls(table, results, pd.DataFrame(header["left_out"]), known)
