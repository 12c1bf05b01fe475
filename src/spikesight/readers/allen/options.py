"""Which of Allen's sessions, units and presentations are used, and where they come from."""

import re
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from annotated_types import Interval, MinLen

from ...util.validation import Count, Number, Parsed, Section, as_tuple, option, validated

BUCKET = (
    "https://allen-brain-observatory.s3.us-west-2.amazonaws.com/"
    "visual-coding-neuropixels/ecephys-cache/"
)
QUALITY = "quality threshold (default: AllenSDK's)"
Threshold = Annotated[Number, Interval(ge=0, lt=1e12)]


def _web_address(url: Any) -> Any:
    if not re.match(r"https?://[^/\s]+", str(url)):
        raise ValueError("it should start with https:// or http://")
    return url


@dataclass(frozen=True)
class AllenOptions(Section):
    """the Allen Institute's data"""

    download: bool = False
    base_url: Annotated[str, Parsed(_web_address)] = option(BUCKET, "URL", "a mirror of the bucket")
    whole_files: bool = option(False, help="fetch complete NWB files, which AllenSDK can open")
    sessions: Annotated[tuple[Count, ...], MinLen(1), Parsed(as_tuple)] | None = option(
        None, "ID", "only this session (default: all of the session type)", repeats=True
    )
    session_type: Literal["brain_observatory_1.1", "functional_connectivity"] = option(
        "brain_observatory_1.1", "NAME", "brain_observatory_1.1 or functional_connectivity"
    )
    amplitude_cutoff_maximum: Threshold | None = option(0.1, "X", QUALITY)
    presence_ratio_minimum: Annotated[Number, Interval(ge=0, le=1)] | None = option(
        0.95, "X", QUALITY
    )
    isi_violations_maximum: Threshold | None = option(0.5, "X", QUALITY)
    invalid_times: Literal["missing", "allensdk"] = "missing"
    drop_silent_units: bool = False

    @classmethod
    def parse(cls, options: Any) -> "AllenOptions":
        """Check options given as a dictionary."""
        return validated(cls, {} if options is None else options, "The Allen options")

    def filters(self) -> dict[str, Any]:
        """The options that change the counts read from a session."""
        others = ("download", "base_url", "whole_files", "sessions", "session_type")
        return {name: value for name, value in asdict(self).items() if name not in others}
