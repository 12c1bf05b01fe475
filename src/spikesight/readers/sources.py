"""How a user's inputs are named, and the refusals that all formats share."""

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


@contextmanager
def readable(path: Path, kind: str, *faults: type[Exception], hint: str = "") -> Iterator[None]:
    """Explain the `faults` that a library raises on a file that it cannot read."""
    try:
        yield
    except InputError:
        raise
    except faults as error:
        remedy = hint or "Copy or save it again."
        raise InputError(f"{path} is truncated or is not {kind} ({error}). {remedy}") from None


def check_limit(amount: int, limit: int, what: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{amount:,} {what} are past the limit of {limit:,}. {remedy}")


def refuse_unused(reason: str, **given: Any) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            raise InputError(f"{reason}, so `{name}` would have no effect. Leave it out.")
