"""The names that labs give to the columns and variables that spikesight reads."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError

# Synonyms are in order of preference. Case, spaces, underscores and a plural s do not matter.
Columns = Mapping[str, Sequence[str]]

_NOUNS = ("unit", "cluster", "neuron", "cell")
NUMBERED = ("_name", "_index", "_idx", "_number", "_num", "_no", "_nr")
UNIT = (
    *(noun + end for noun in _NOUNS for end in ("_id", "")),
    *(noun + end for noun in _NOUNS for end in NUMBERED),
    *("spike_cluster", "ecephys_unit_id", "si_unit_id", "original_cluster_id"),
    *("clu", "cid", "uid", "clu_id", "id", "file_id"),
)
SAMPLE = ("sample", "sample_index", "sample_number", "spike_sample")
SPIKE_TIME = ("spike_time", "time", "timestamp", "spike", "st", "ts", "t", *SAMPLE)
AREA = (
    *("area", "brain_area", "region", "brain_region", "ecephys_structure_acronym"),
    *("structure_acronym", "structure", "acronym", "allen_location", "location"),
)
SESSION = ("session", "session_id", "ecephys_session_id", "recording", "animal", "mouse", "subject")
UNIT_COLUMNS: Columns = {"unit_id": UNIT, "area": AREA, "session": SESSION}
# Curation labels, the curator's before the sorter's.
LABEL = ("label", "quality", "bombcell_label", "ks_label", "kilosort2_label")

TICKS_PER_SECOND = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e6),
}
_SAMPLES = ("sample", "samples")
_UNIT_SUFFIX = re.compile(rf"(.+?)(?:_in)?_({'|'.join([*TICKS_PER_SECOND, *_SAMPLES])})")


def plain_name(name: Any) -> str:
    """`Spike time (ms)` becomes `spike_time_ms`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", str(name)).casefold()).strip("_")


def _key(name: str) -> str:
    return name.replace("_", "").removesuffix("s")


def named(names: Iterable[str], columns: Columns) -> dict[str, str]:
    """How each of `columns` that is among `names` is spelt there."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(_key(plain_name(name)), name)
        if suffixed := _UNIT_SUFFIX.fullmatch(plain_name(name)):
            spellings.setdefault(_key(suffixed[1]), name)
    found: dict[str, str] = {}
    for column, synonyms in columns.items():
        matches = (spellings.get(_key(synonym)) for synonym in (column, *synonyms))
        if free := [name for name in matches if name and name not in found.values()]:
            found[column] = free[0]
    return found


def ticks_per_second(name: Any, sampling_rate: float | None) -> float | None:
    """What to divide a column by to get seconds, where its name gives a unit."""
    plain = plain_name(name)
    suffixed = _UNIT_SUFFIX.fullmatch(plain)
    if suffixed and suffixed[2] in TICKS_PER_SECOND:
        return TICKS_PER_SECOND[suffixed[2]]
    if not suffixed and _key(plain) not in map(_key, SAMPLE):
        return None
    if sampling_rate is None:
        raise InputError(f"`{name}` counts samples. Give their rate in Hz with --sampling-rate.")
    return sampling_rate


def text(value: Any) -> str:
    """A label without surrounding spaces; empty where it is missing."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip(" \t\r\n\xa0\x00")


def id_text(value: Any) -> str:
    """One spelling for each id, so that 12, 12.0 and "012" are the same unit."""
    label = text(value)
    whole = re.fullmatch(r"(-?\d{1,18})([.,]0*)?", label)
    return str(int(whole[1])) if whole else label


def unit_ids(values: Iterable[Any]) -> pd.Index:
    """Integers if every id is a whole number, and otherwise text."""
    labels = [text(value) for value in values]
    whole = [id_text(label) for label in labels]
    if all(re.fullmatch(r"-?\d{1,18}", label) for label in whole):
        return pd.Index([int(label) for label in whole], dtype=np.int64, name="unit_id")
    return pd.Index(labels, name="unit_id")
