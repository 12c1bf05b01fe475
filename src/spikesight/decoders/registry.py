"""The decoders by name. Those that need torch import it only when they are used."""

from collections.abc import Callable
from pathlib import Path

from .base import Decoder, TrainingSet
from .network.settings import NetworkSettings
from .ridge import RidgeDecoder
from .template import TemplateDecoder


def decoder_class(name: str) -> type[Decoder]:
    if name == "paper":
        from .network.decoder import PaperDecoder

        return PaperDecoder
    if name == "receptive-field":
        from .encoder.decoder import ReceptiveFieldDecoder

        return ReceptiveFieldDecoder
    return TemplateDecoder if name == "template" else RidgeDecoder


def fit_decoder(
    name: str,
    data: TrainingSet,
    network: NetworkSettings,
    seed: int,
    resume: Path | None = None,
    progress: Callable[[int, int, float], None] | None = None,
) -> Decoder:
    """Fit the named decoder. Only the published network uses the arguments after `data`."""
    arguments = {"paper": (network, seed, resume, progress), "kernel-ridge": (True,)}
    return decoder_class(name).fit(data, *arguments.get(name, ()))  # type: ignore[attr-defined]
