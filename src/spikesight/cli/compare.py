"""Compare conditions of the same cells: is information lost, or only in another code?"""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..decoders.settings import all_terms
from ..readers.options import PATHS, split_name
from ..util.errors import InputError
from . import options

PER_CONDITION = [name for name in PATHS if name != "movie"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Put CONDITION= before a recording, or before the value of --frame-times, --pulses, "
        "--sync-pulses, --unit-table or --behaviour, to give it to that condition alone. The first "
        "condition named is the reference. Several values are one for each preparation."
    )
    options.add_fit(parser)


def run(arguments: Namespace) -> None:
    from ..api import compare, fit_settings
    from ..readers.conditions import read_conditions

    terms = {name: getattr(arguments, name) for name in all_terms()}
    fit_settings(terms)
    shared = options.recording_keywords(arguments)
    conditions: dict[str, dict[str, Any]] = {}
    for role in PER_CONDITION:
        shared.pop(role, None)
        for condition, value in map(split_name, getattr(arguments, role) or ()):
            own = conditions.setdefault(condition, {}) if condition else shared
            own.setdefault(role, []).append(value)
    if len(conditions) < 2:
        raise InputError(
            "Name two conditions or more, as in `light=a.npz electrical=b.npz`, or as in "
            "`--frame-times light=a.csv --frame-times electrical=b.csv`."
        )
    print(compare(read_conditions(conditions, **shared), out=arguments.out, **terms))
    print(f"Results are in {arguments.out}")
