"""A study that compares conditions, once for each of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..data.recording import Recording
from ..evaluation.compare import Comparison, compare_preparations
from ..evaluation.preparations import has_repeats, paired
from ..util.errors import UnsupportedFit
from ..util.files import PathLike, members, read_archive, write_archive
from .plan import Row

FORMAT_VERSION = 1
COLUMNS = ["label", "fit", "preparation", "condition", "decoder", "scaled_score"]


@dataclass(frozen=True, eq=False)
class ComparedStudy:
    """By each row's label: its comparison, or why it was left out."""

    comparisons: dict[str, Comparison]
    left_out: dict[str, str]

    @classmethod
    def run(
        cls, rows: Sequence[Row], conditions: Mapping[str, Mapping[str, Recording]], seed: int
    ) -> Self:
        if not conditions:
            reason = "There are no conditions to compare. Name them in `data.conditions`."
            return cls({}, {row.label(): reason for row in rows})
        study = cls({}, {row.label(): row.left_out for row in rows if row.left_out})
        pairs = paired(conditions, seed)
        for row in (row for row in rows if not row.left_out):
            settings = row.settings
            if "split" not in row.terms and settings.split.kind == "clips" and has_repeats(pairs):
                settings = replace(settings, split=replace(settings.split, kind="clips+repeats"))
            try:
                study.comparisons[row.label()] = compare_preparations(pairs, settings, True)
            except UnsupportedFit as error:
                study.left_out[row.label()] = str(error)
        return study

    def table(self, name: str = "table") -> pd.DataFrame:
        """Every comparison's `table` or `differences`, one below another."""
        tables = {label: getattr(own, name) for label, own in self.comparisons.items()}
        if not tables:
            return pd.DataFrame(columns=COLUMNS)
        table = pd.concat(tables, names=["fit"]).reset_index("fit")
        return table.assign(label=table[["fit", "condition", "decoder"]].agg(", ".join, axis=1))

    def save(self, path: PathLike) -> None:
        stored, arrays = {}, dict[str, np.ndarray]()
        for number, (label, own) in enumerate(self.comparisons.items()):
            tables = own.table.to_dict("list"), own.differences.to_dict("list")
            stored[label] = *tables, own.scores, own.frame.tolist(), list(own.examples)
            arrays |= {f"{number}/{at}": x for at, x in enumerate(own.examples.values())}
        header = {"comparisons": stored, "left_out": self.left_out}
        write_archive(path, "comparison", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, arrays = read_archive(path, "comparison", FORMAT_VERSION)
        study = cls({}, header["left_out"])
        for number, (label, stored) in enumerate(header["comparisons"].items()):
            table, differences, scores, frame, names = stored
            examples = dict(zip(names, members(arrays, str(number)).values(), strict=True))
            tables = pd.DataFrame(table), pd.DataFrame(differences)
            study.comparisons[label] = Comparison(*tables, scores, np.array(frame), examples)
        return study
