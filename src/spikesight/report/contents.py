"""What goes into the report, and what could not."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from .marks import Gallery
from .style import Page

MAX_ROWS = 60  # of one split in one figure


@dataclass(frozen=True)
class Figure:
    """A figure, with the stem of its files. `plot` holds its data, and may go to a worker."""

    name: str
    title: str
    caption: str
    plot: Callable[[Page], None]


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    caption: str
    rows: pd.DataFrame


@dataclass
class Contents:
    """tables: derived ones, by the stem of their file. study_tables: each study's own.
    omissions: `what` of the report is missing, and the `reason`.
    """

    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    study_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    chapters: list[Gallery] = field(default_factory=list)
    omissions: list[tuple[str, str]] = field(default_factory=list)
    fits_left_out: list[tuple[str, str, str, str]] = field(default_factory=list)

    def leave_out(self, what: str, reason: str) -> None:
        self.omissions.append((what, reason))

    def first_rows(self, title: str, table: pd.DataFrame) -> pd.DataFrame:
        shown = table.groupby("split", sort=False).head(MAX_ROWS)
        if len(shown) < len(table):
            reason = f"A figure holds {MAX_ROWS} fits of a split. The study's table has them all."
            self.leave_out(f"{title}, in part", reason)
        return shown

    def left_out(self) -> pd.DataFrame:
        """A row for each reason. `study` and `splits` are empty for parts of the report."""
        parts = [("", "", what, reason) for what, reason in self.omissions]
        rows = pd.DataFrame(
            parts + self.fits_left_out, columns=["study", "splits", "what", "reason"]
        )
        lines = [
            (study, " ".join(own["splits"].unique()), "; ".join(own["what"].unique()), reason)
            for (study, reason), own in rows.groupby(["study", "reason"], sort=False)
        ]
        return pd.DataFrame(lines, columns=rows.columns)
