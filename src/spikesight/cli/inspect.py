"""Show what was read: units, repeats, rates, reliability, latency and a raster."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..readers.options import split_name
from ..util.errors import InputError
from . import options

PICTURES = (".png", ".pdf", ".svg")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_recording(parser)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="also draw a picture: .png, .pdf or .svg"
    )


def run(arguments: Namespace) -> None:
    from ..readers.inspection import describe, inspect
    from ..readers.read import read_recording

    out = arguments.out
    if out and (out.suffix.lower() not in PICTURES or out.is_dir()):
        raise InputError(f"--out is {out}. Name a file that ends in {', '.join(PICTURES)}.")
    movies = [Path(split_name(movie)[1]).resolve() for movie in arguments.movie or ()]
    if out and out.resolve().parent in movies:
        raise InputError(f"{out} would become a frame of the movie. Name a file in another folder.")
    recording = read_recording(arguments.recording, **options.recording_keywords(arguments))
    inspections = list(map(inspect, recording.stimuli.values()))
    encoding = sys.stdout.encoding or "utf-8"
    print("\n\n".join(map(describe, inspections)).encode(encoding, "replace").decode(encoding))
    if out:
        from ..report.figures.inspection import save_inspection

        save_inspection(inspections[0], out)
