"""Show what was read: units, repeats, rates, reliability, latency and a raster."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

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
    if out and arguments.movie and out.resolve().parent == Path(arguments.movie).resolve():
        raise InputError(f"{out} would become a frame of the movie. Name a file in another folder.")
    recording = read_recording(arguments.recording, **options.recording_keywords(arguments))
    inspection = inspect(recording)
    encoding = sys.stdout.encoding or "utf-8"
    print(describe(inspection).encode(encoding, "replace").decode(encoding))
    if out:
        from ..report.figures.inspection import save_inspection

        save_inspection(inspection, out)
