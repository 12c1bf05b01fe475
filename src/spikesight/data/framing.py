"""Which part of each frame is decoded, and at what size."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from PIL import Image

from ..util.errors import InputError

DEFAULT_SIZE = 256
MIN_SIZE = 7  # SSIM's window
MAX_SIZE = 1024


@dataclass(frozen=True)
class Framing:
    """Take the central `crop`×`crop` pixels, then scale the long side to `size`.

    With neither, the whole frame is scaled down to at most 256 pixels on its long side.
    """

    crop: int | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("crop", self.crop), ("size", self.size)):
            if value is not None and (not isinstance(value, Integral) or value < MIN_SIZE):
                raise InputError(f"{name} is {value!r}. Give a whole number from {MIN_SIZE} up.")
            object.__setattr__(self, name, None if value is None else int(value))
        if (self.size or self.crop or 0) > MAX_SIZE:
            raise InputError(f"Frames are decoded at up to {MAX_SIZE} pixels. Give a smaller size.")

    def shape(self, height: int, width: int) -> tuple[int, int]:
        """The working (height, width) of frames that were shown at this size."""
        if self.crop is not None:
            if self.crop > min(height, width):
                raise InputError(
                    f"Cannot crop {self.crop} pixels from frames of {height}×{width}. "
                    f"Give a crop of at most {min(height, width)}."
                )
            height = width = self.crop
        longest = max(height, width)
        scale = (self.size or self.crop or min(longest, DEFAULT_SIZE)) / longest
        shape = round(height * scale), round(width * scale)
        if min(shape) < MIN_SIZE:
            raise InputError(
                f"Frames would be {shape[0]}×{shape[1]}, and SSIM needs {MIN_SIZE} pixels each "
                "way. Give a larger size."
            )
        return shape

    def apply(self, movie: np.ndarray) -> np.ndarray:
        """Crop and scale uint8 frames (frames, height, width)."""
        height, width = self.shape(*movie.shape[1:])
        if self.crop is not None:
            top, left = ((side - self.crop) // 2 for side in movie.shape[1:])
            movie = movie[:, top : top + self.crop, left : left + self.crop]
        if movie.shape[1:] == (height, width):
            return np.ascontiguousarray(movie)
        scaled = np.empty((len(movie), height, width), np.uint8)
        for index, frame in enumerate(movie):
            image = Image.fromarray(frame).resize((width, height), Image.Resampling.LANCZOS)
            scaled[index] = np.asarray(image)
        return scaled
