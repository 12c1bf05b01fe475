"""A study as params.yaml describes it."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..data.settings import Kind
from ..util.errors import InputError
from ..util.validation import Names, Section, as_tuple, validated

MAX_FITS = 5000
EACH_AREA, ALL_AREAS = "each", "all"
ONE_NAME = "`area` should be one name here. To pool areas, name them in `groups`"


class Study(Section):
    """fits: entries of flat terms. A list stands for each of its values in turn.
    matrix: also test each population's decoder on every other population.
    video: populations whose reconstruction is kept as a video.
    timed: add the training time to the table, which then differs from run to run.
    keep_weights: keep every fit's checkpoint.
    """

    fits: list[dict[str, Any]] = Field(min_length=1)
    matrix: bool = False
    video: Names = ()
    timed: bool = False
    keep_weights: bool = False


class _Splits(Section):
    only_on: Annotated[tuple[Kind, ...], BeforeValidator(as_tuple)]


def sweep(entry: dict[str, Any], where: str, split: str = "") -> Iterator[dict[str, Any]]:
    """Every combination of an entry's listed values; none if it is not meant for this `split`."""
    entry, choices, total = dict(entry), [], 1
    only_on = validated(_Splits, {"only_on": entry.pop("only_on", ())}, where).only_on
    if split and only_on and split not in only_on:
        return iter(())
    for term, value in entry.items():
        is_one_list = term in ("last_kernels", "test_frames") and not (
            isinstance(value, list) and value and isinstance(value[0], list)
        )
        choices.append(value if isinstance(value, list) and not is_one_list else [value])
        if term == "area" and any(isinstance(name, list | dict) for name in choices[-1]):
            raise InputError(f"{where}: {ONE_NAME}.")
        total *= len(choices[-1])
    if not 0 < total <= MAX_FITS:
        raise InputError(f"{where}: an entry makes {total} fits. Give from 1 to {MAX_FITS}.")
    return (dict(zip(entry, values, strict=True)) for values in product(*choices))
