"""Fetch Allen Visual Coding Neuropixels sessions and their movie, or resume doing so."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Options left out stay out of the namespace, so that their defaults live in one place.
    unset = argparse.SUPPRESS
    parser.add_argument("folder", help="where to keep them; may be an existing AllenSDK cache")
    parser.add_argument(
        "--stimulus",
        metavar="NAME",
        help="natural_movie_three (default), natural_movie_one or natural_movie_one_more_repeats",
    )
    parser.add_argument(
        "--area",
        action="append",
        metavar="NAME",
        help="only this area's units, such as VISp; may be repeated (default: every area)",
    )
    parser.add_argument(
        "--session",
        action="append",
        dest="sessions",
        type=int,
        default=unset,
        metavar="ID",
        help="only this session; may be repeated (default: all of the session type)",
    )
    parser.add_argument(
        "--session-type",
        default=unset,
        metavar="NAME",
        help="brain_observatory_1.1 (default) or functional_connectivity",
    )
    for name in ("amplitude-cutoff-maximum", "presence-ratio-minimum", "isi-violations-maximum"):
        parser.add_argument(
            f"--{name}",
            type=float,
            default=unset,
            metavar="X",
            help="quality threshold (default: AllenSDK's)",
        )
    parser.add_argument(
        "--whole-files",
        action="store_true",
        help="fetch complete NWB files, which AllenSDK can open too, and not just spike times",
    )
    parser.add_argument(
        "--base-url", default=unset, metavar="URL", help="a mirror of Allen's public bucket"
    )


def run(arguments: argparse.Namespace) -> None:
    from ..readers.allen.downloading import download
    from ..readers.allen.options import AllenOptions

    given = {name: x for name, x in vars(arguments).items() if name in AllenOptions.model_fields}
    download(
        arguments.folder,
        AllenOptions.parse(given),
        stimulus=arguments.stimulus,
        areas=arguments.area,
    )
    print(f"{arguments.folder} is complete.")
