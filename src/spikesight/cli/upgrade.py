"""Move a project on to the installed release, in one commit."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made by `spikesight init`")


def run(arguments: Namespace) -> None:
    from ..pipeline.upgrade import upgrade_project

    print(upgrade_project(arguments.folder))
