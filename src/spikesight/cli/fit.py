"""Train a decoder, and score it on held-out frames."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..decoders.registry import DECODERS
from ..decoders.settings import SECTIONS, all_terms, terms_of
from . import recording_options

TYPES = {"N": int, "X": float}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    recording_options.add_arguments(parser)
    parser.conflict_handler = "resolve"  # two decoders may have a setting of one name
    for section in dict.fromkeys([*SECTIONS, *(kind.settings for kind in DECODERS.values())]):
        group = parser.add_argument_group(section.__doc__)
        for term, field in terms_of(section).items():
            metavar = field.metadata.get("metavar", "VALUE")
            how: dict[str, Any] = {"metavar": metavar, "type": TYPES.get(metavar, str)}
            if field.default is False:
                how = {"action": "store_true", "default": None}
            elif isinstance(field.default, tuple) and metavar in ("NAME", "N"):
                how["action"] = "append"
            group.add_argument(
                f"--{term.replace('_', '-')}", help=field.metadata.get("help"), **how
            )


def run(arguments: Namespace) -> None:
    from ..api import fit, fit_settings
    from ..readers.read import read_recording

    terms = {name: getattr(arguments, name) for name in all_terms()}
    fit_settings(terms)  # a mistyped option should not wait for the recording to be read
    recording = read_recording(arguments.recording, **recording_options.keywords(arguments))
    print(fit(recording, out=arguments.out, **terms))
    print(f"Results are in {arguments.out}")
