"""Turn the cells of a user's table into numbers and labels, and say where a bad one is."""

import logging

import numpy as np
import pandas as pd

from ...util.errors import InputError
from .columns import text

MISSING = ("", "na", "n/a", "nan", "none", "null", "-", "#n/a")
# A spreadsheet's error, or digits with thousands marks or in another script.
_SPOILT_NUMBER = r"#[A-Za-z/0]+[!?]|[-+]?\d+([,.'\s\xa0\uff0e]\d+)*"
_PLAIN = "Give a plain number such as 1234.5, with no unit or thousands mark."

log = logging.getLogger(__name__)


def place(rows: pd.Series) -> str:
    """Where the first true value of a mask over a table's rows is: `Line 12`."""
    return f"{(rows.index.name or 'line').capitalize()} {rows.idxmax()}"


def refuse_rows(bad: pd.Series, fault: str) -> None:
    if bad.any():
        raise InputError(f"{place(bad)} {fault}")


def refuse_cells(values: pd.Series, bad: pd.Series, header: str, remedy: str) -> None:
    if bad.any():
        value = str(values[bad].iloc[0])[:40]
        raise InputError(f"{place(bad)}: `{header.strip()}` is {value!r}. {remedy}")


def require_values(table: pd.DataFrame, column: str) -> None:
    refuse_rows(table[column].isna(), f"has no value for `{column}`. Fill it in, or remove it.")


def require_once(keys: pd.Series) -> None:
    if (twice := keys.duplicated()).any():
        raise InputError(f"{place(twice)} lists {keys[twice].iloc[0]} again. Give each one row.")


def whole_numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    values = table[column]
    refuse_cells(values, (values % 1 != 0) | (values.abs() > 2**53), column, "Give a whole number.")
    return values.to_numpy(np.int64)


def as_labels(values: pd.Series, ignore_case: bool = False) -> pd.Series:
    """Categorical text. Each distinct label is tidied once, however many rows there are.

    With `ignore_case`, labels that differ in case alone take their commonest spelling.
    """
    values = values.astype("category")
    labels = [text(label) for label in values.cat.categories]
    if ignore_case:
        rarest_first = np.argsort(values.value_counts(sort=False).to_numpy(), kind="stable")
        spelling = {labels[at].casefold(): labels[at] for at in rarest_first}
        labels = [spelling[label.casefold()] for label in labels]
    codes, names = pd.factorize(np.array([label or None for label in [*labels, ""]], object))
    tidy = pd.Categorical.from_codes(codes[values.cat.codes], pd.Index(names, dtype=object))
    return pd.Series(tidy, values.index)


def as_numbers(values: pd.Series, header: str, decimal: str, may_be_na: bool = True) -> pd.Series:
    """Finite floats, and NaN where a cell is empty."""
    parsed, bad = _parsed(values, decimal, MISSING if may_be_na else ("",))
    parsed = parsed.astype(np.float64)
    refuse_cells(values, bad | np.isinf(parsed), header, _PLAIN)
    return parsed


def as_found(values: pd.Series, header: str, decimal: str) -> pd.Series:
    """A column of the user's own: numbers if every cell is one, and otherwise text."""
    parsed, bad = _parsed(values, decimal, MISSING)
    if not bad.any():
        return parsed
    labels = as_labels(values.map(str, na_action="ignore")).astype(object)
    if parsed.notna().sum() > bad.sum():
        if labels[bad].str.fullmatch(_SPOILT_NUMBER).all():
            refuse_cells(values, bad, header, _PLAIN)
        log.warning("%s: `%s` is not a number, so that column is read as text.", place(bad), header)
    return labels


def _parsed(
    values: pd.Series, decimal: str, missing: tuple[str, ...]
) -> tuple[pd.Series, pd.Series]:
    """The values as numbers, and which of them are something else."""
    if pd.api.types.is_numeric_dtype(values):
        return values, pd.Series(False, values.index)
    # Beside decimal commas, a point would be a thousands mark.
    marks = str.maketrans(",.", ".,") if decimal == "," else {}
    cells = values.astype(object).map(
        lambda cell: cell.strip().lower().translate(marks) if isinstance(cell, str) else cell
    )
    parsed = pd.to_numeric(cells.astype(object), errors="coerce")
    return parsed, parsed.isna() & cells.notna() & ~cells.isin(missing)
