"""Write results for people, spreadsheets and `dvc diff`."""

from typing import Any

import pandas as pd

from .files import PathLike, atomic

DIGITS = 4  # beyond these, thread counts and processors begin to show
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def rounded(content: Any) -> Any:
    """JSON values with numbers cut to the digits that mean something."""
    if isinstance(content, dict):
        return {key: rounded(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [rounded(value) for value in content]
    return float(f"{content:.{DIGITS}g}") if isinstance(content, float) else content


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    """A CSV file in which no name that a user chose can run as a spreadsheet formula."""

    def as_text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value

    words = {
        name: column.map(as_text) for name, column in table.items() if column.dtype.kind == "O"
    }
    with atomic(path) as partial:
        table.assign(**words).to_csv(
            partial, index=False, float_format=f"%.{DIGITS}g", lineterminator="\n"
        )
