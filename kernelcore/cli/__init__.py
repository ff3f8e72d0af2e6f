"""The `kernelcore` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from kernelcore import __version__

# Each is a module here with `main(arguments) -> int`, imported only when it is chosen.
_COMMANDS = {
    "demo": "train on handwritten digits, beside scikit-learn",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    parser = argparse.ArgumentParser(prog="kernelcore", description="Fast, exact kernel methods.")
    parser.add_argument("--version", action="version", version=f"kernelcore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    # A subcommand reads all of its own arguments, -h among them.
    command = parser.parse_args(arguments[:1]).command
    return import_module(f"kernelcore.cli.{command}").main(arguments[1:])
