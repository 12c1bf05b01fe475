"""The Allen Institute's Visual Coding Neuropixels recordings, read without AllenSDK."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cache import is_allen, source_files
    from .downloading import download
    from .options import AllenOptions
    from .reading import read_allen
    from .sdk import from_sessions

__all__ = ["AllenOptions", "download", "from_sessions", "is_allen", "read_allen", "source_files"]

# Loaded on first use, so that checking parameters needs neither pandas nor h5py.
_MODULES = {
    "AllenOptions": "options",
    "download": "downloading",
    "from_sessions": "sdk",
    "is_allen": "cache",
    "read_allen": "reading",
    "source_files": "cache",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
