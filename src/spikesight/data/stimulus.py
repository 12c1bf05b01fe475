"""The movie at its working size, with what many fits of it can share."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..util.fingerprint import fingerprint
from .images import coarse, shrink
from .rows import Indexable, Rows
from .schedule import Part, Schedule

ASSUMED_FRAME_RATE = 30.0
MAX_THUMBNAILS = 2**16  # that are kept; more would outweigh the frames of a long, coarse stimulus

Shared = TypeVar("Shared")


class Stimulus:
    """uint8 frames (frames, height, width), and a memory of results that depend on them alone."""

    def __init__(self, frames: np.ndarray, frame_rate: float | None, parts: Sequence[Part]) -> None:
        self.frames = frames
        self.frame_rate = frame_rate
        self.schedule = Schedule(parts)
        self.still_images = all(part.still_images for part in parts)
        self._shared: dict[Hashable, Any] = {}

    @cached_property
    def thumbnails(self) -> Indexable:
        if len(self.frames) <= MAX_THUMBNAILS:
            return shrink(self.frames)
        return Rows(lambda rows: shrink(self.frames[rows]), np.arange(len(self.frames)))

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

    def latest(self, kind: str, most: int, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        """The same, for results so large that only the `most` recent of their kind are kept."""
        kept = self._shared.setdefault(kind, {})
        if (result := kept.get(key)) is None:
            for old in list(kept)[: max(0, len(kept) + 1 - most)]:
                kept.pop(old, None)
            result = kept[key] = compute()
        return result
