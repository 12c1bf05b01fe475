"""Which of Allen's sessions, units and presentations are used, and where they come from."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from ...util.validation import validated

BUCKET = (
    "https://allen-brain-observatory.s3.us-west-2.amazonaws.com/"
    "visual-coding-neuropixels/ecephys-cache/"
)
Threshold = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1)]
SessionId = Annotated[int, Field(strict=True, gt=0)]


class AllenOptions(BaseModel):
    """The `data.allen` section of params.yaml. The thresholds are AllenSDK's; None lifts one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    download: StrictBool = False
    base_url: str = Field(default=BUCKET, pattern=r"^https?://[^/\s]+")
    whole_files: StrictBool = False
    sessions: Annotated[tuple[SessionId, ...], Field(min_length=1)] | None = None
    session_type: Literal["brain_observatory_1.1", "functional_connectivity"] = (
        "brain_observatory_1.1"
    )
    amplitude_cutoff_maximum: Threshold | None = 0.1
    presence_ratio_minimum: Fraction | None = 0.95
    isi_violations_maximum: Threshold | None = 0.5
    invalid_times: Literal["missing", "allensdk"] = "missing"
    drop_silent_units: StrictBool = False

    @field_validator("sessions", mode="before")
    @classmethod
    def _one_session_is_a_list(cls, sessions: Any) -> Any:
        return (sessions,) if isinstance(sessions, int) else sessions

    @classmethod
    def parse(cls, options: "AllenOptions | Mapping[str, Any] | None") -> "AllenOptions":
        """Check options given as a dictionary."""
        return validated(cls, {} if options is None else options, "The Allen options")

    def filters(self) -> dict[str, Any]:
        """The options that change the counts read from a session."""
        return self.model_dump(
            exclude={"download", "base_url", "whole_files", "sessions", "session_type"}
        )
