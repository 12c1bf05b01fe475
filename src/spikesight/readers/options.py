"""What to read: the `data` section of params.yaml, with the keywords of `read_recording`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Interval, MinLen

from ..util.validation import Count, Number, Parsed, Section, Whole, as_tuple, not_boolean, option
from .allen.options import AllenOptions
from .sources import refuse_unused

if TYPE_CHECKING:  # `--help` loads no numpy
    from ..data.framing import Framing

PATHS = ("recording", "movie", "frame_times", "unit_table", "behaviour", "sync_pulses", "pulses")
PER_RECORDING = (*PATHS[2:], "clock_offset")  # one for all, or one for each
MAX_LATENCY = 2.0  # seconds

Rate = Annotated[Number, Interval(gt=0, lt=1e12)]
Names = Annotated[list[str], MinLen(1), Parsed(as_tuple)]
Finite = Annotated[Number, Interval(gt=-1e15, lt=1e15)]
Span = Annotated[Number, Interval(ge=0, le=1)]  # seconds
Files = str | list[str | None] | None


def _check_latency(latency: Any) -> Any:
    if not (isinstance(not_boolean(latency), Real) and abs(float(latency)) <= MAX_LATENCY):
        raise ValueError(f"give it in seconds, up to {MAX_LATENCY:g}: 50 ms is 0.05")
    return latency


def _pair(values: Any) -> Any:
    return values.split(":") if isinstance(values, str) else as_tuple(values)


def split_name(text: str) -> tuple[str, str]:
    """From NAME=VALUE. The name is empty if there is none, or if all of `text` is a path."""
    name, is_named, value = text.partition("=")
    return (name, value) if is_named and not Path(text).exists() else ("", text)


class DefaultLatency(float):
    """A latency that the user did not ask for, and so no error for spikes that come counted."""


@dataclass(frozen=True)
class DataOptions(Section):
    """reading the recording"""

    recording: str | Annotated[list[str], MinLen(1)]
    movie: str | dict[str, str] | None = option(
        None, "[NAME=]FILE", "a video, TIFF stack, pictures, or file of arrays", True
    )
    frame_times: Files = option(
        None, "FILE", "a table of frame and start, or frame or repeat onsets, in seconds", True
    )
    frame_rate: Rate | None = option(None, "HZ", "default: from the frame times or video")
    unit_table: Files = option(None, "FILE", "areas and more, by unit id", True)
    behaviour: Files = option(None, "FILE", ".npz of (repeats, frames) arrays", True)
    stimulus: str | Names | None = option(None, "NAME", "which, where a file has several", True)
    areas: Names | None = None
    labels: Names | None = option(None, "NAME", "keep this label (default: all but noise)", True)
    latency: Annotated[float, Parsed(_check_latency)] = option(
        0.0, "SECONDS", "count spikes this much later (default: 0, or in `decode` the fit's)"
    )
    sampling_rate: Rate | None = option(None, "HZ", "spike times count these; 1000 for ms")
    still_images: bool = option(False, help="the frames are separate pictures")
    pictures: Names | None = option(None, "NAME", "of several stimuli, this one's are", True)
    bins: Count | None = option(None, "N", "time bins for each picture (default: 1, or a movie's)")
    frames_per_bin: Count | None = option(None, "N", "each count spans N frames of the movie")
    crop: Whole | None = option(None, "N", "use the central N by N pixels")
    size: Whole | None = option(None, "N", "scale the long side to N pixels")
    variable: str | None = option(None, "NAME", "the spikes, in a .mat, .npz or .nwb file")
    count_axes: str | None = option(None, "ORDER", "such as units,frames,repeats")
    movie_variable: str | None = option(None, "NAME", "the frames, in a file of arrays")
    movie_axes: str | None = option(None, "ORDER", "such as height,width,frames")
    grey_range: Annotated[tuple[Finite, Finite], Parsed(_pair)] | None = option(
        None, "BLACK:WHITE", "the stored values that were shown as black and white"
    )
    id_column: str | None = option(None, "NAME[=IDS]", "the column of ids; A+B joins two")
    first_frame: Literal[0, 1] | None = option(None, "N", "frames are numbered from 0 or 1")
    edges: Literal["rising", "falling", "both"] | None = option(
        None, "WHICH", "the edges that start a frame: rising, falling or both"
    )
    held_frames: bool = option(False, help="a gap in frame onsets is a held frame, not a lost one")
    clock_offset: Finite | list[Finite] | None = option(
        None, "SECONDS", "add this to frame times to reach the spikes' clock", True
    )
    sync_pulses: Files = option(None, "FILE", "a table of frame_clock and spike_clock", True)
    skip_clock_check: bool = option(False, help="accept spikes that look misaligned")
    pulses: Files = option(None, "FILE", "times of stimulation pulses, on the spikes' clock", True)
    blank: Annotated[tuple[Span, Span], Parsed(_pair)] | None = option(
        None, "BEFORE:AFTER", "drop spikes this many seconds before and after each pulse"
    )
    allen: AllenOptions | None = None
    conditions: dict[str, dict[str, Any] | None] | None = None

    @property
    def stimuli(self) -> list[str]:
        """Those that `stimulus` names."""
        return list(dict.fromkeys(as_tuple(self.stimulus)))

    @property
    def framing(self) -> "Framing | None":
        from ..data.framing import Framing

        return None if self.crop is None and self.size is None else Framing(self.crop, self.size)

    @property
    def spike_id_column(self) -> str | None:
        """Beside a unit table, a single column of ids is that table's alone."""
        return self.id_column if self.unit_table is None or "+" in (self.id_column or "") else None

    def refuse(self, reason: str, *names: str) -> None:
        """Stop if any of these options is given, since it would have no effect."""
        refuse_unused(reason, **{name: getattr(self, name) for name in names})

    def with_paths(self, change: Callable[[str], str]) -> "DataOptions":
        """A copy with `change` applied to every path."""

        def changed(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: changed(path) for name, path in value.items()}
            if isinstance(value, list):
                return [changed(path) for path in value]
            return None if value is None else change(value)

        conditions = self.conditions and {
            name: {key: changed(x) if key in PATHS else x for key, x in (own or {}).items()}
            for name, own in self.conditions.items()
        }
        paths = {name: changed(getattr(self, name)) for name in PATHS}
        return replace(self, **paths, conditions=conditions)
