"""What to read: the `data` section of params.yaml, with the keywords of `read_recording`."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from .allen.options import AllenOptions

PATHS = ("recording", "movie", "frame_times", "unit_table", "behaviour")
MAX_LATENCY = 2.0  # seconds

Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Pixels = Annotated[int, Field(strict=True)]
Names = Annotated[list[str], Field(min_length=1)]
PerRecording = str | list[str | None] | None


class DefaultLatency(float):
    """A latency that the user did not ask for, and so no error for spikes that come counted."""


class DataOptions(BaseModel):
    """Where there are several recordings, a `PerRecording` file is one for all or one for each."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    recording: str | Names
    movie: str | None = None
    frame_times: PerRecording = None
    frame_rate: Rate | None = None
    unit_table: PerRecording = None
    behaviour: PerRecording = None
    stimulus: str | None = None
    areas: Names | None = None
    labels: Names | None = None
    latency: float = Field(default=0.0, allow_inf_nan=False)
    sampling_rate: Rate | None = None
    still_images: StrictBool = False
    crop: Pixels | None = None
    size: Pixels | None = None
    allen: AllenOptions | None = None

    @field_validator("areas", "labels", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("frame_rate", "sampling_rate", "latency", mode="before")
    @classmethod
    def _truth_is_no_number(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("give a number")
        return value

    def with_paths(self, change: Callable[[str], str]) -> "DataOptions":
        """A copy with `change` applied to every path."""

        def changed(value: Any) -> Any:
            if isinstance(value, list):
                return [changed(path) for path in value]
            return None if value is None else change(value)

        return self.model_copy(update={name: changed(getattr(self, name)) for name in PATHS})
