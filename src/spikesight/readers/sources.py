"""How a user's inputs are named in messages and in provenance."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..util.errors import InputError


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any) -> str:
    """A path as it was given, or the type of an object in memory."""
    return os.fspath(source) if is_path(source) else f"the {type(source).__name__} given"


def existing(source: Any) -> Path:
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return path


@contextmanager
def naming(*sources: Any) -> Iterator[None]:
    """Put these inputs' names before an `InputError`, unless an inner input took the blame."""
    try:
        yield
    except InputError as error:
        given = [source for source in sources if source is not None]
        names = [str(Path(source)) if is_path(source) else name_of(source) for source in given]
        if not names or getattr(error, "is_named", False):
            raise
        if not any(name in str(error) for name in names):
            error.args = (f"{', '.join(names)}: {error}",)
        vars(error)["is_named"] = True
        raise


def refuse_unused(reason: str, **given: Any) -> None:
    if unused := [name for name, value in given.items() if value is not None]:
        raise InputError(f"{reason}, so `{unused[0]}` would have no effect. Leave it out.")
