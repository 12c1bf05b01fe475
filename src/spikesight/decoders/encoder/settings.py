"""What can be varied about the encoder."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ...util.validation import Parsed, Section, lower_case, option


@dataclass(frozen=True)
class EncoderSettings(Section):
    """the receptive-field decoder"""

    core: Annotated[Literal["filters", "resnet18"], Parsed(lower_case)] = option(
        "filters", "NAME", "filters (default), or resnet18, which is downloaded once"
    )
    core_weights: str | None = option(None, "DIR", "holds resnet18's model.safetensors")
