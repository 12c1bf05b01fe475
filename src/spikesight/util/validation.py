"""Checking what users type, with messages in their terms."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from .errors import InputError


class Section(BaseModel):
    """A group of settings, which cannot change and has no room for misspelt names."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a whole number")
    return value


def as_tuple(value: Any) -> Any:
    """Let one name stand for a list of one, and null for an empty list."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return () if value is None else (value,) if isinstance(value, str | int) else value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Natural = Annotated[Whole, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_tuple)]
Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Any, where: str = "") -> Model:
    """Build `model`, or say what is wrong with the first faulty value."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt name also leaves the right one missing, and the misspelling is the news.
        fault = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        name = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            known = _field_names(model.model_json_schema())
            problem = f"`{name}` is not a parameter. {suggest(str(fault['loc'][-1]), known)}"
        elif fault["type"] == "missing":
            problem = f"`{name}` is missing. Add it."
        else:
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            shown = "" if isinstance(fault["input"], dict) else f" is {fault['input']!r:.80}"
            problem = f"`{name}`{shown}: {reason.rstrip('.')}." if name else reason
        raise InputError(f"{where}: {problem}" if where else problem) from None


def suggest(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), list(known), 1)
    return f"Did you mean `{close[0]}`?" if close else "Remove it or correct its name."


def _field_names(schema: dict[str, Any]) -> set[str]:
    parts = [schema, *schema.get("$defs", {}).values()]
    return {name for part in parts for name in part.get("properties", {})}
