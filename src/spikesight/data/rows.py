"""Rows of large arrays, which are copied only as they are needed."""

from collections.abc import Callable
from typing import Any

import numpy as np

CHUNK_VALUES = 2**22


class Rows:
    """Stands for `take(rows)`, and can be indexed along its first axis as that could."""

    def __init__(self, take: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> None:
        self._take, self._rows = take, rows
        self.shape: tuple[int, ...] = (len(rows), *take(rows[:0]).shape[1:])

    @classmethod
    def of(cls, array: "Indexable", rows: np.ndarray) -> "Rows":
        return cls(array.__getitem__, rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._take(self._rows[index])


Indexable = np.ndarray | Rows


def chunks(array: Indexable, values: int = CHUNK_VALUES) -> list[slice]:
    """Runs of rows that hold about this many values each."""
    step = max(1, values // max(1, int(np.prod(array.shape[1:]))))
    return [slice(at, at + step) for at in range(0, max(len(array), 1), step)]


def by_chunks(
    function: Callable[[np.ndarray], np.ndarray], array: Indexable, values: int = CHUNK_VALUES
) -> np.ndarray:
    """A function that treats each row by itself, without its intermediates for all rows at once."""
    first, *rest = chunks(array, values)
    start = function(array[first])
    if not rest:
        return start
    result = np.empty((len(array), *start.shape[1:]), start.dtype)
    result[first] = start
    for rows in rest:
        result[rows] = function(array[rows])
    return result
