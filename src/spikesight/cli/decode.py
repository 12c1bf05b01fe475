"""Apply a checkpoint to another recording of the same cells, and compare the conditions."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="a checkpoint, or a fit's folder")
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    options.add_recording(parser)


def run(arguments: Namespace) -> None:
    from ..api import decode, load_checkpoint
    from ..readers.options import DefaultLatency
    from ..readers.read import read_recording

    checkpoint = load_checkpoint(arguments.checkpoint)
    keywords = options.recording_keywords(arguments)
    if arguments.crop is None and arguments.size is None:
        keywords |= asdict(checkpoint.design.framing)
    keywords.setdefault("latency", DefaultLatency(checkpoint.design.latency or 0))
    recording = read_recording(arguments.recording, **keywords)
    print(decode(checkpoint, recording, out=arguments.out, latency=arguments.latency))
    print(f"Results are in {arguments.out}")
