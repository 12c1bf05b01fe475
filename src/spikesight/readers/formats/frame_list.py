"""Read a list of frame numbers, as `--test-frames` takes."""

import numpy as np

from ...util.files import PathLike
from ..sources import naming
from .tables import read_table
from .values import refuse_rows, whole_numbers

COLUMNS = {"frame": ("test_frame", "frame_number", "frame_index")}


def read_frame_list(path: PathLike) -> np.ndarray:
    """One frame number a line, counted from 0. Returns them sorted, each once."""
    with naming(path):
        table = read_table(path, COLUMNS, required=["frame"], numbers=["frame"], bare="frame")
        refuse_rows(table["frame"] < 0, "is negative. Count frames from 0.")
        return np.unique(whole_numbers(table, "frame"))
