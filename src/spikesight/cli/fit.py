"""Train a decoder, and score it on held-out frames."""

from argparse import ArgumentParser, Namespace

from ..decoders.settings import all_terms
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_fit(parser)


def run(arguments: Namespace) -> None:
    from ..api import fit, fit_settings
    from ..readers.read import read_recording

    terms = {name: getattr(arguments, name) for name in all_terms()}
    fit_settings(terms)  # a mistyped option should not wait for the recording to be read
    recording = read_recording(arguments.recording, **options.recording_keywords(arguments))
    print(fit(recording, out=arguments.out, **terms))
    print(f"Results are in {arguments.out}")
