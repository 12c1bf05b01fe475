"""For the few loops over pixels and frames that array operations would make far slower."""

from typing import Any

import numpy as np
from numba import njit

# Python's own numbers would turn a float32 loop into a float64 one, at half the speed.
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)
TWO: Any = np.float32(2)

# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
