"""The part of the frame that is scored: a box, a mask, or what the cells cover."""

import os
import re
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..util.errors import InputError, UnsupportedFit

if TYPE_CHECKING:  # settings are imported for `--help`, which loads no numpy
    import numpy as np

COVERED, COMMON = "covered", "common"
SSIM_WINDOW = 7
FORMS = f"`{COVERED}`, four numbers (top, bottom, left, right), or a mask"


@dataclass(frozen=True)
class Region:
    """kind: "box", "mask", "covered" or "common".

    box: top, bottom, left and right, as in `frame[top:bottom, left:right]`.
    shape, bits: a mask, packed into hexadecimal so that settings stay plain values.
    populations: the areas of each population whose common region it is.
    """

    kind: str
    box: tuple[int, ...] = ()
    shape: tuple[int, ...] = ()
    bits: str = ""
    populations: tuple[tuple[str, ...], ...] = ()

    def __str__(self) -> str:
        if self.bits:  # with a checksum, to tell two masks apart
            return f"mask {zlib.crc32(self.bits.encode()):08x}"
        return f"box {' '.join(map(str, self.box))}" if self.box else self.kind

    def mask(self, shape: tuple[int, ...]) -> "np.ndarray":
        """A box or a mask, on frames of this shape."""
        import numpy as np

        size = f"The frames are scored at {shape[0]}×{shape[1]} pixels"
        if self.box:
            top, bottom, left, right = self.box
            if bottom > shape[0] or right > shape[1]:
                raise UnsupportedFit(f"{size}, and the region {self.box} lies outside. Move it.")
            mask = np.zeros(shape, bool)
            mask[top:bottom, left:right] = True
        elif self.shape == shape:
            bits = np.unpackbits(np.frombuffer(bytes.fromhex(self.bits), np.uint8))
            mask = bits[: shape[0] * shape[1]].reshape(shape) > 0
        else:
            raise UnsupportedFit(f"{size}, and the mask has shape {self.shape}. Give it that size.")
        if not whole_windows(mask).any():
            raise UnsupportedFit(
                f"The region is empty, or too small for SSIM's window of {SSIM_WINDOW}×"
                f"{SSIM_WINDOW} pixels. Give a larger one."
            )
        return mask


def whole_windows(mask: "np.ndarray") -> "np.ndarray":
    """Which of SSIM's windows lie wholly in the mask, (height - 6, width - 6)."""
    import numpy as np
    from numpy.lib.stride_tricks import sliding_window_view

    for axis in (0, 1):
        mask = np.asarray(sliding_window_view(mask, SSIM_WINDOW, axis).all(axis=2))
    return mask


def parse_region(value: Any) -> Any:
    """From what users give. A mask is a boolean array, or a file of one: `.npy` or a picture."""
    if isinstance(value, Region | dict):  # as it is stored
        return value
    import numpy as np

    if isinstance(value, str):
        if value.strip().lower() in (COVERED, COMMON):
            return Region(value.strip().lower())
        if re.fullmatch(r"[\d\s,:()\[\]-]+", value):
            value = [int(number) for number in re.findall(r"-?\d+", value)]
    values = _read_mask(value) if isinstance(value, str | os.PathLike) else np.asarray(value)
    if values.shape == (4,) and values.dtype.kind in "iu":
        top, bottom, left, right = box = tuple(values.tolist())
        if not (0 <= top < bottom and 0 <= left < right):
            raise ValueError("the region is empty. Give 0 ≤ top < bottom and 0 ≤ left < right")
        return Region("box", box)
    if values.ndim != 2 or values.dtype.kind not in "buif":
        raise ValueError(f"it should be {FORMS}")
    if len(np.unique(values[values != 0])) > 1:
        raise ValueError("a mask should be 0 outside the region, and one other value inside")
    return Region("mask", shape=values.shape, bits=np.packbits(values != 0).tobytes().hex())


def _read_mask(path: str | os.PathLike[str]) -> "np.ndarray":
    import numpy as np
    from PIL import Image

    try:
        if os.fspath(path).lower().endswith(".npy"):
            return np.load(path)
        return np.asarray(Image.open(path).convert("L")) > 127
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read a mask from it ({error}). Give {FORMS}") from None
