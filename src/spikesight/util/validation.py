"""Settings, and checking what users type for them, with messages in their terms.

Settings are plain dataclasses, so that `--help` can list them without loading pydantic.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar

from annotated_types import Ge

from .errors import InputError

Settings = TypeVar("Settings")


class Section:
    """The base of a frozen dataclass of settings, which has no room for misspelt names."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "coerce_numbers_to_str": True}


def option(default: Any, metavar: str = "", help: str = "", repeats: bool = False) -> Any:
    """A setting that is also a command option. `N` is a whole number, and `X` any number."""
    return field(default=default, metadata={"metavar": metavar, "help": help, "repeats": repeats})


@dataclass(frozen=True)
class Parsed:
    """Annotates a setting with a function that sees the value first, and may raise ValueError."""

    function: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator

        return BeforeValidator(self.function).__get_pydantic_core_schema__(source, handler)


def not_boolean(value: Any) -> Any:
    """Python would take `epochs: true` for one epoch."""
    if isinstance(value, bool):
        raise ValueError("it should be a number, not true or false")
    return value


def as_tuple(value: Any) -> Any:
    """Let one name stand for a list of one, and null for an empty list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int) else value


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Number = Annotated[float, Parsed(not_boolean)]
Whole = Annotated[int, Parsed(not_boolean)]
Natural = Annotated[Whole, Ge(0)]
Count = Annotated[Whole, Ge(1)]
Names = Annotated[tuple[str, ...], Parsed(as_tuple)]


def validated(kind: type[Settings], values: Any, where: str = "") -> Settings:
    """Build the settings, or say what is wrong with the first faulty value."""
    from pydantic import ValidationError

    adapter = _adapter(kind)  # type: ignore[arg-type]
    try:
        return adapter.validate_python(values)
    except ValidationError as error:
        # A misspelt name also leaves the right one missing. Report the misspelling.
        unknown = ("extra_forbidden", "unexpected_keyword_argument")
        fault = min(error.errors(), key=lambda e: e["type"] not in unknown)
        name = ".".join(
            str(part) for part in fault["loc"] if "[" not in str(part) and not isinstance(part, int)
        )
        if fault["type"] in unknown:
            known = _field_names(adapter.json_schema())
            problem = f"`{name}` is not a parameter. {suggest(str(fault['loc'][-1]), known)}"
        elif fault["type"] == "missing":
            problem = f"`{name}` is missing. Add it."
        else:
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            shown = "" if isinstance(fault["input"], dict) else f" is {fault['input']!r:.80}"
            problem = f"`{name}`{shown}: {reason.rstrip('.')}." if name else reason
        raise InputError(located(where, problem)) from None


def located(where: str, problem: str) -> str:
    return f"{where}: {problem}" if where else problem


def suggest(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), list(known), 1)
    return f"Did you mean `{close[0]}`?" if close else "Remove it or correct its name."


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _field_names(schema: dict[str, Any]) -> set[str]:
    parts = [schema, *schema.get("$defs", {}).values()]
    return {name for part in parts for name in part.get("properties", {})}
