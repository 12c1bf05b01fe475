"""The movie at its working size, with what many fits of it can share."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..util.fingerprint import fingerprint
from .images import coarse, shrink

ASSUMED_FRAME_RATE = 30.0

Shared = TypeVar("Shared")


class Stimulus:
    """uint8 frames (frames, height, width), and a memory of results that depend on them alone."""

    def __init__(self, frames: np.ndarray, frame_rate: float | None, still_images: bool) -> None:
        self.frames = frames
        self.frame_rate = frame_rate
        self.still_images = still_images
        self._shared: dict[Hashable, Any] = {}

    @cached_property
    def thumbnails(self) -> np.ndarray:
        return shrink(self.frames)

    @cached_property
    def preview(self) -> np.ndarray:
        return coarse(self.thumbnails)

    def in_frames(self, seconds: float) -> float:
        """0 for still images, between which no time passes."""
        return 0 if self.still_images else seconds * (self.frame_rate or ASSUMED_FRAME_RATE)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.frames)

    def shared(self, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]
