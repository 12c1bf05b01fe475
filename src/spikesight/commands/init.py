"""Create a DVC project, with the example or with your own files."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR")


def run(arguments: Namespace) -> None:
    raise NotImplementedError
