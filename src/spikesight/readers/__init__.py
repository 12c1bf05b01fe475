"""One module for each input format. All of them end in a `Recording`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .read import read_options, read_recording, source_files

__all__ = ["read_options", "read_recording", "source_files"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that checking parameters against `options` does not load pandas.
    if name in __all__:
        return getattr(import_module(".assembly", __name__), name)
    raise AttributeError(name)
