"""What can be varied about the encoder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from ...util.validation import Parsed, Section, lower_case, option

RESNET_FILE = "model.safetensors"


@dataclass(frozen=True)
class EncoderSettings(Section):
    """the receptive-field decoder"""

    core: Annotated[Literal["filters", "resnet18"], Parsed(lower_case)] = option(
        "filters", "NAME", "filters (default), or resnet18, which is downloaded once"
    )
    core_weights: str | None = option(None, "DIR", "holds resnet18's model.safetensors")

    @property
    def weights_file(self) -> Path | None:
        if self.core_weights is None:
            return None
        path = Path(self.core_weights).expanduser()
        return path / RESNET_FILE if path.is_dir() else path

    def file_digest(self) -> str | None:
        path = self.weights_file
        return hashlib.sha256(path.read_bytes()).hexdigest() if path and path.is_file() else None
