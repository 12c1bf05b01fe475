"""Fetch Allen Neuropixels sessions and their movie, or a small session of macaque V4."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..readers.allen.options import AllenOptions
from ..util.errors import InputError
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", help="where to keep them; may be an existing AllenSDK cache")
    parser.add_argument(
        "--stimulus",
        action="append",
        metavar="NAME",
        help="natural_movie_three (default), natural_movie_one, natural_movie_one_more_repeats or "
        "natural_scenes; may be repeated",
    )
    parser.add_argument(
        "--area", action="append", metavar="NAME", help="only this area's units; may be repeated"
    )
    parser.add_argument(
        "--v4",
        action="store_true",
        help="macaque V4 responses to photographs, 5 MB; takes --session and --base-url",
    )
    options.add_options(parser, AllenOptions, ("download", "invalid_times", "drop_silent_units"))


def run(arguments: Namespace) -> None:
    from ..readers.allen.downloading import download

    chosen = AllenOptions.parse(options.given(arguments, AllenOptions))
    if arguments.v4:
        _download_v4(arguments, chosen)
        return
    download(arguments.folder, chosen, stimulus=arguments.stimulus, areas=arguments.area)
    print(f"{arguments.folder} is complete.")


def _download_v4(arguments: Namespace, chosen: AllenOptions) -> None:
    from ..readers.v4 import DEFAULT_SESSION, REPOSITORY, download_v4

    others = options.given(arguments, AllenOptions, without=("sessions", "base_url"))
    if others or arguments.stimulus or arguments.area:
        raise InputError("--v4 takes only --session and --base-url. Leave out the other options.")
    for session in chosen.sessions or [DEFAULT_SESSION]:
        path = download_v4(Path(arguments.folder), session, arguments.base_url or REPOSITORY)
        print(f"{path} is complete.")
