"""Train a decoder, and score it on held-out frames."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from ..choices import DecoderName, SplitKind
from . import recording_options

TERMS = (
    *("area", "cells", "window", "trials", "shuffle", "decoder", "seed"),
    *("split", "test_frames", "gap", "folds", "max_folds", "width", "epochs", "learning_rate"),
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    recording_options.add_arguments(parser)

    add = parser.add_argument_group("what to decode").add_argument
    add("--area", metavar="NAME", action="append", help="may be repeated (default: all units)")
    add("--cells", metavar="N", type=int, help="a random draw of this many (default: all)")
    add(
        "--window",
        metavar="A:B",
        help="decode frame t from the spikes of frames t+A to t+B (default: 0:0); "
        "write a negative start as --window=-2:3",
    )
    add("--trials", metavar="N", type=int, help="average this many repeats (default: all)")
    add("--shuffle", action="store_true", help="a control: shuffle responses across frames")
    add("--seed", metavar="N", type=int, help="for every random choice (default: 0)")

    add = parser.add_argument_group("what to hold out").add_argument
    add("--split", type=str.lower, choices=get_args(SplitKind), help="default: clips")
    add("--test-frames", metavar="FILE", help="frame numbers from 0, one a line")
    add("--gap", metavar="N", type=int, help="frames unused beside each clip (default: 0.5 s)")
    add("--folds", metavar="N", type=int, help="cross-validate clips in N folds (default: 5)")
    add("--max-folds", metavar="N", type=int, help="fit only the first N folds")

    add = parser.add_argument_group("the decoder").add_argument
    add(
        "--decoder",
        type=str.lower,
        choices=get_args(DecoderName),
        help="default: auto, the best fast one for the split",
    )
    add("--width", metavar="X", type=float, help="of the paper's network (default: 1)")
    add("--epochs", metavar="N", type=int, help="of the paper's network (default: 400)")
    add("--learning-rate", metavar="X", type=float, help="of the paper's network (default: 0.001)")


def run(arguments: Namespace) -> None:
    from ..api import fit, fit_settings
    from ..readers import read_recording

    terms = {name: getattr(arguments, name) for name in TERMS}
    fit_settings(terms)  # a mistyped option should not wait for the recording to be read
    recording = read_recording(arguments.recording, **recording_options.keywords(arguments))
    print(fit(recording, out=arguments.out, **terms))
    print(f"Results are in {arguments.out}")
