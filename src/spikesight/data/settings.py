"""Which responses are decoded, and what is held out. docs/parameters.md explains each setting."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Interval

from ..util.validation import (
    Count,
    Names,
    Natural,
    Parsed,
    Section,
    Whole,
    as_tuple,
    lower_case,
    option,
)
from .region import Region, parse_region

MAX_WINDOW = 64


def _parse_window(value: Any) -> tuple[int, int]:
    text = ":".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if not (found := re.fullmatch(r"\s*([+-]?\d+)\s*:\s*([+-]?\d+)\s*", text)):
        raise ValueError("it should be two frame offsets, such as 0:5")
    first, last = map(int, found.groups())
    if not 0 <= last - first < MAX_WINDOW:
        raise ValueError(f"it should run forwards, over at most {MAX_WINDOW} frames")
    return first, last


SplitKind = Annotated[
    Literal["frames", "clips", "repeats", "clips+repeats", "stimuli"], Parsed(lower_case)
]


@dataclass(frozen=True)
class PopulationSettings(Section):
    """what to decode"""

    area: Names = option((), "NAME", "default: all units", repeats=True)
    cells: Count | None = option(None, "N", "a random draw of this many (default: all)")
    window: Annotated[tuple[int, int], Parsed(_parse_window)] | None = option(
        None,
        "A:B",
        "decode frame t from the spikes of frames t+A to t+B (default: from the training data); "
        "write a negative start as --window=-2:3",
    )
    delay: Whole | None = option(None, "N", "move the window this many frames later")
    trials: Count | None = option(None, "N", "average this many repeats (default: all)")
    shuffle: bool = option(False, help="a control: shuffle responses across frames")
    source: Literal["spikes", "behaviour"] = option("spikes", "NAME", "spikes or behaviour")
    draw: Natural = option(0, "N", "another random draw of cells and trials")
    resample_animals: bool = option(False, help="weight the animals at random in that draw")
    preparation: str | None = option(None, "NAME", "only this retina or animal (default: all)")
    stimuli: Names = option((), "NAME", "of several, use this one (default: all)", repeats=True)

    @property
    def lags(self) -> range:
        """Offsets from a frame to the frames whose spikes decode it, unless it `chooses_window`."""
        (first, last), delay = self.window or (0, 0), self.delay or 0
        return range(first + delay, last + delay + 1)

    @property
    def chooses_window(self) -> bool:
        return self.window is None and self.delay is None


@dataclass(frozen=True)
class SplitSettings(Section):
    """what to hold out and score"""

    kind: SplitKind = option("clips", "NAME", "clips (default), frames, repeats or clips+repeats")
    gap: Natural | None = option(
        None, "N", "frames unused beside each clip (default: as long as the movie stays alike)"
    )
    folds: Annotated[Whole, Interval(ge=2, le=50)] = option(
        5, "N", "cross-validate clips in N folds (default: 5)"
    )
    max_folds: Count | None = option(
        None, "N", "fit only the first N folds (default: 50,000 frames)"
    )
    test_frames: Annotated[tuple[Natural, ...], Parsed(as_tuple)] = option(
        (), "FILE", "frame numbers from 0, one a line"
    )
    test_stimulus: str | None = option(None, "NAME", "hold out this stimulus, and train on others")
    test_trials: Count | None = option(None, "N", "test on means of N trials (default: of all)")
    region: Annotated[Region, Parsed(parse_region)] | None = option(
        None, "REGION", "score only TOP,BOTTOM,LEFT,RIGHT, a mask file, or `covered`"
    )

    @property
    def holds_out_clips(self) -> bool:
        return self.kind in ("clips", "clips+repeats", "stimuli")

    @property
    def holds_out_repeats(self) -> bool:
        return self.kind in ("repeats", "clips+repeats")

    @property
    def is_recognition(self) -> bool:
        """Whether the test footage was trained on, itself or through its neighbours."""
        return not self.holds_out_clips
