"""Fetch Allen Visual Coding Neuropixels sessions and their movie, or resume doing so."""

from argparse import ArgumentParser, Namespace

from ..readers.allen.options import AllenOptions
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", help="where to keep them; may be an existing AllenSDK cache")
    parser.add_argument(
        "--stimulus",
        metavar="NAME",
        help="natural_movie_three (default), natural_movie_one or natural_movie_one_more_repeats",
    )
    parser.add_argument(
        "--area", action="append", metavar="NAME", help="only this area's units; may be repeated"
    )
    options.add_options(parser, AllenOptions, ("download", "invalid_times", "drop_silent_units"))


def run(arguments: Namespace) -> None:
    from ..readers.allen.downloading import download

    chosen = AllenOptions.parse(options.given(arguments, AllenOptions))
    download(arguments.folder, chosen, stimulus=arguments.stimulus, areas=arguments.area)
    print(f"{arguments.folder} is complete.")
