"""Which counts were really recorded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike


@dataclass(frozen=True, eq=False)
class Validity:
    """Units drop out together, by probe or by session, so the mask is kept once for each such
    group: `mask` is (repeats, frames, groups), and `group` gives each unit's.
    """

    mask: np.ndarray
    group: np.ndarray

    @classmethod
    def shared(cls, mask: np.ndarray, n_units: int) -> "Validity":
        """One mask (repeats, frames) for all units."""
        return cls(mask[:, :, None], np.zeros(n_units, np.int64))

    @classmethod
    def per_unit(cls, mask: np.ndarray) -> "Validity":
        """From a full mask (repeats, frames, units)."""
        patterns = np.packbits(mask.reshape(-1, mask.shape[2]), axis=0).T
        group, _ = pd.factorize(pd.Series([pattern.tobytes() for pattern in patterns]))
        return cls(mask[:, :, np.unique(group, return_index=True)[1]], group)

    def mean(self, counts: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """The mean of `counts` over valid repeats, (frames, units); NaN where there is none."""
        # Summing bytes as integers takes half the time.
        summed = np.min_scalar_type(255 * len(counts)) if counts.dtype == np.uint8 else dtype
        total = np.zeros(counts.shape[1:], summed)
        for repeat in np.flatnonzero(self.mask.any(axis=(1, 2))):
            own, used = counts[repeat], self.mask[repeat]
            total += own if used.all() else own * used.take(self.group, axis=1)
        mean = self.mask.sum(axis=0, dtype=dtype).take(self.group, axis=1)
        with np.errstate(invalid="ignore"):
            return np.divide(total, mean, out=mean)
