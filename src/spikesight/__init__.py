"""Reconstruct the movie an animal watched from its spikes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import decode, fit
    from .data.recording import Recording
    from .readers import read_recording
    from .util.errors import InputError

__all__ = ["InputError", "Recording", "decode", "fit", "read_recording"]

# Loaded on first use, so that `--help` is instant and the decoders need only torch and numpy.
_MODULES = {
    "InputError": "errors",
    "Recording": "recording",
    "decode": "api",
    "fit": "api",
    "read_recording": "readers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
