"""For the few loops over pixels and frames that array operations would make far slower."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

# Python's own numbers would turn a float32 loop into a float64 one, at half the speed.
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)
TWO: Any = np.float32(2)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled on first use, and kept on disk. No index is checked, and sums may be reordered."""
    # This names its file. `src.spikesight` and `spikesight` cannot load each other's.
    function.__qualname__ = f"{function.__module__}.{function.__name__}"
    options = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return options(function)
