"""Read CSV, TSV and Excel tables as people and spreadsheets save them."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile

import pandas as pd
from charset_normalizer import from_bytes

from ...util.errors import InputError
from ...util.files import PathLike
from ..sources import check_limit, existing, naming, readable
from .columns import Columns, id_text, named, plain_name
from .values import MISSING, as_found, as_labels, as_numbers, refuse_rows, require_values

MAX_TABLE_BYTES = 4 * 2**30
MAX_ROWS = 200_000_000
HEADER_LINES = 100  # how far down the header may be
HEAD_CHARACTERS = 2**20
ENCODING_BYTES = 2**24
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that Excel saves in
SHORTEN = "Keep only the time around the stimulus, or split the units over several files."

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class _Layout(NamedTuple):
    names: list[str]
    separator: str
    skipped: int  # lines above the first row of data


def read_table(
    source: PathLike | pd.DataFrame,
    columns: Columns,
    required: Collection[str] = (),
    *,
    numbers: Collection[str] = (),
    bare: str | None = None,
    others: bool = True,
    id_column: str | None = None,
) -> pd.DataFrame:
    """The rows of a table, indexed by line number, with `columns` under their own names.

    columns: each name with its synonyms. They identify the header and the separator.
    numbers: those of `columns` that are floats, NaN where empty. The rest are categorical text.
    required: those that must be there, with a value in every row.
    bare: the column that a plain list of numbers stands for.
    others: also keep the remaining columns, in lower case, as numbers where they are.
    id_column: the user's name for `unit_id`. With `chan+unit`, ids are such as `3-1`.

    `attrs["headers"]` has the names as the user wrote them.
    """
    keys = [plain_name(name) for name in id_column.split("+")] if id_column else []
    only_keys = [key for key in keys if key not in columns]
    if keys:
        columns = {**dict.fromkeys(keys, ()), **{k: columns[k] for k in columns if k != "unit_id"}}
        required = [*keys, *(name for name in required if name != "unit_id")]
    with naming(source):
        if isinstance(source, pd.DataFrame):
            is_counter = source.index.equals(pd.RangeIndex(len(source))) and not source.index.name
            raw = source.reset_index(drop=is_counter or source.index.name in source.columns)
            raw = raw.set_axis(pd.RangeIndex(1, len(raw) + 1, name="row"))
            names, decimal = [str(name) for name in raw.columns], "."
        else:
            raw, names, decimal = _parse(existing(source), columns, numbers, bare)
        headers = named(names, columns)
        if absent := [name for name in required if name not in headers]:
            raise _no_header(columns, absent, names)
        plain = [plain_name(name) for name in names]
        if not plain[0] and raw.iloc[:, 0].notna().any():
            plain[0] = "index"
        if twice := [name for name in headers.values() if plain.count(plain_name(name)) > 1]:
            raise InputError(f"Two columns are named `{twice[0]}`. Rename or remove one.")

        cells = {}
        for name, header in headers.items():
            values = raw.iloc[:, names.index(header)]
            if name in numbers:
                # In a plain list, leaving out an NA would move every later value up one place.
                cells[name] = as_numbers(values, header, decimal, may_be_na=len(names) > 1)
            else:
                cells[name] = as_labels(values, ignore_case=name == "area")
        for at, name in enumerate(plain if others else []):
            if name and name not in headers and names[at] not in headers.values():
                cells[name] = as_found(raw.iloc[:, at], name, decimal)
        table = pd.DataFrame(cells, copy=False).dropna(how="all")
        if table.empty:
            raise InputError("The table has no rows of data. Export it again.")
        for name in required:
            require_values(table, name)
        if keys:
            first, *more = (table[key].map(id_text).astype(str) for key in keys)
            table["unit_id"] = first.str.cat(more, "-") if more else table[keys[0]]
            table = table.drop(columns=only_keys)
            headers["unit_id"] = "+".join(keys)
        table.attrs["headers"] = headers
        return table


def _open(path: Path) -> IO[str]:
    if path.suffix.lower() == ".xlsx":
        sheets = pd.read_excel(path, None, header=None, engine="openpyxl", na_filter=False)
        filled = [name for name, sheet in sheets.items() if sheet.size]
        if len(filled) > 1:
            raise InputError(f"There are sheets {', '.join(filled)}. Save the one to read alone.")
        return io.StringIO("".join(sheets[x].to_csv(header=False, index=False) for x in filled))
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        # Whole lines, and whole characters if each takes two bytes.
        content = file.read(ENCODING_BYTES) + file.readline(ENCODING_BYTES)
        content += file.read(len(content) % 2)
    match = from_bytes(content, steps=1, chunk_size=1, threshold=1, cp_isolation=ENCODINGS).best()
    if match is None:
        raise InputError("This is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV UTF-8.")
    return opener(path, "rt", encoding=match.encoding.replace("utf_8", "utf_8_sig"))


def _parse(
    path: Path, columns: Columns, numbers: Collection[str], bare: str | None
) -> tuple[pd.DataFrame, list[str], str]:
    if path.is_dir():
        raise InputError("This is a folder. Name a CSV or TSV file.")
    check_limit(path.stat().st_size, MAX_TABLE_BYTES, "bytes", SHORTEN)
    faults = UnicodeError, EOFError, KeyError, gzip.BadGzipFile, BadZipFile, zlib.error, csv.Error
    with readable(path, "a table", *faults, hint="Save it as CSV UTF-8."), _open(path) as file:
        lines = file.read(HEAD_CHARACTERS).split("\n")
        file.seek(0)
        if bare and _is_one_row(lines):
            values = re.split(r"[\s,;]+", file.read().strip())
            index = pd.RangeIndex(1, len(values) + 1, name="value")
            return pd.DataFrame(values, index), [bare], "."
        layout = _find_header(lines, columns) or _find_list(lines, columns, bare)
        found = named(layout.names, columns)
        labels = [layout.names.index(found[name]) for name in found if name not in numbers]
        return _read_rows(file, layout, lines, labels)


def _is_one_row(lines: list[str]) -> bool:
    """A row vector, as MATLAB writes it. Two values could be one with a decimal comma."""
    filled = [line.strip() for line in lines if line.strip()]
    fields = re.split(r"[\s,;]+", filled[0]) if len(filled) == 1 else []
    return len(fields) > 2 and all(map(_NUMBER.fullmatch, fields[:-1]))


def _fields(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], columns: Columns) -> _Layout | None:
    """The line, and separator, that names most columns and is as wide as the row below it."""
    filled = [(at, line) for at, line in enumerate(lines[:HEADER_LINES]) if line.strip(" \t,;")]
    best, best_score = None, (0, False, 0)
    for (at, line), (_, below) in zip(filled, filled[1:] + filled[-1:], strict=True):
        for separator in [mark for mark in "\t;,|" if mark in line] or ["\t", " "]:
            names = _fields(line.removeprefix("# "), separator)
            known = len(named(names, columns))
            fits = len(_fields(below, separator)) == len(names)
            if known and (fits or separator != " ") and (known, fits, len(names)) > best_score:
                best, best_score = _Layout(names, separator, at + 1), (known, fits, len(names))
    return best


def _find_list(lines: list[str], columns: Columns, bare: str | None) -> _Layout:
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        raise InputError("The file is empty. Export it again.")
    for at, line in enumerate(lines[:HEADER_LINES] if bare else []):
        if bare and _NUMBER.fullmatch(line.strip(' \t",;')):
            above = lines[at - 1].strip() if at else ""
            # A first value that is spoilt must not pass for a heading.
            spoilt = re.search(r"\d|^#\S|^-?inf", above) or above.lower() in MISSING[1:]
            if spoilt and not above.startswith("# "):
                return _Layout([bare], "\t", at - 1)
            if "," in line.rstrip(", \t"):
                break  # two columns, or one with a decimal comma
            return _Layout([bare], next((mark for mark in ",;" if mark in line), "\t"), at)
    raise _no_header(columns, [bare] if bare else list(columns)[:2], [filled[0][:80]])


def _no_header(columns: Columns, absent: list[str], names: list[str]) -> InputError:
    wanted = " and ".join(
        f"`{name}`" + "".join(f" or `{other}`" for other in columns[name][:3] if other != name)
        for name in absent
    )
    return InputError(
        f"No column is named {wanted}: the table starts with {', '.join(names[:12])!r}. "
        "Put a header with the column names above the data."
    )


def _read_rows(
    file: IO[str], layout: _Layout, lines: list[str], labels: list[int]
) -> tuple[pd.DataFrame, list[str], str]:
    sample = [_fields(line, layout.separator) for line in lines[layout.skipped :][:1000]]
    cells = [cell.strip() for row in sample for cell in row]
    # 1,234 could be either, unless semicolons show that the comma is the decimal mark.
    has_decimal_comma = any(
        _COMMA_NUMBER.fullmatch(cell)
        and (layout.separator == ";" or not _THOUSANDS.fullmatch(cell))
        for cell in cells
    )
    decimal = "," if has_decimal_comma else "."
    width = len(layout.names)
    for _ in range(layout.skipped):
        file.readline()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            raw = pd.read_csv(
                file,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal="." if layout.separator == "," else decimal,
                names=range(max([width, *map(len, sample)])),
                index_col=False,
                dtype=dict.fromkeys(labels, "category"),
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                nrows=MAX_ROWS + 1,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = re.sub(r"line (\d+)", lambda at: f"line {int(at[1]) + layout.skipped}", str(error))
        raise InputError(
            f"The rows do not match the header ({cause.split('C error: ')[-1].strip()}). "
            "Give each row one value for each column, and close every quote."
        ) from None
    raw.index = pd.RangeIndex(layout.skipped + 1, layout.skipped + 1 + len(raw), name="line")
    check_limit(len(raw), MAX_ROWS, "or more rows", SHORTEN)
    fault = "has more values than the header. Name every column, and write numbers without commas."
    refuse_rows(raw.iloc[:, width:].notna().any(axis=1), fault)
    return raw.iloc[:, :width], layout.names, decimal
