"""The `spikesight` command. Its subcommands import nothing heavy until they run."""

import warnings
from argparse import ArgumentParser
from collections.abc import Sequence

from .. import __version__
from ..util.errors import plain_errors
from . import compare, decode, download, fit, init, inspect, upgrade


def main(arguments: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(
        prog="spikesight", description="Reconstruct the movie an animal watched from its spikes."
    )
    parser.add_argument("--version", action="version", version=f"spikesight {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (inspect, fit, decode, compare, init, upgrade, download):
        name = command.__name__.rpartition(".")[2]
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    chosen = parser.parse_args(arguments)
    warnings.formatwarning = lambda message, *_, **__: f"spikesight: warning: {message}\n"
    with plain_errors():
        chosen.run(chosen)
