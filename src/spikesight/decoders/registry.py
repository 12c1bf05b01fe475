"""The decoders by name. A decoder's module is imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from ..util.errors import InputError
from ..util.validation import Section
from .encoder.settings import EncoderSettings
from .network.settings import NetworkSettings

if TYPE_CHECKING:
    from .base import Decoder


@dataclass(frozen=True)
class NoSettings(Section):
    pass


@dataclass(frozen=True)
class DecoderKind:
    """target: the decoder's class or, within this package, "module:Class".
    settings: the frozen dataclass of its own settings, which results list under `section`.
    runs_on: "cores" if one fold fills them, "core" if folds should run side by side, or "gpu".
    """

    name: str
    target: "str | type[Decoder]"
    settings: type[Any] = NoSettings
    runs_on: Literal["cores", "core", "gpu"] = "cores"
    section: str = "decoder_settings"

    @property
    def module(self) -> str | None:
        """None for a user's own decoder, whose code cannot be followed, so is never cached."""
        return f"decoders.{self.target.split(':')[0]}" if isinstance(self.target, str) else None

    def load(self) -> "type[Decoder]":
        if not isinstance(self.target, str):
            return self.target
        module, name = self.target.split(":")
        return getattr(import_module(f".{module}", __package__), name)


DECODERS = {
    kind.name: kind
    for kind in (
        DecoderKind("paper", "network.decoder:NetworkDecoder", NetworkSettings, "gpu", "network"),
        DecoderKind("template", "template:TemplateDecoder"),
        DecoderKind("ridge", "ridge:RidgeDecoder", runs_on="core"),
        DecoderKind("kernel-ridge", "ridge:KernelRidgeDecoder"),
        DecoderKind(
            "receptive-field", "encoder.decoder:ReceptiveFieldDecoder", EncoderSettings, "core"
        ),
    )
}
# The best fast decoder, and one for large sweeps: for a known movie, and for unseen footage.
BY_SPLIT = {"auto": ("template", "receptive-field"), "quick": ("template", "ridge")}


def register_decoder(name: str, decoder: "type[Decoder]", settings: type = NoSettings) -> None:
    """Make a subclass of `Decoder` available to `fit`, `decode` and `run_study`.

    name: what to give as `decoder`, in lower case.
    settings: a frozen dataclass with defaults, whose fields become keywords of `fit`.
    """
    if name != name.strip().lower() or name in BY_SPLIT or name in _BUILT_IN:
        raise InputError(f"A decoder cannot be called {name!r}. Give a new name, in lower case.")
    DECODERS[name] = DecoderKind(name, decoder, settings)


_BUILT_IN = set(DECODERS)
