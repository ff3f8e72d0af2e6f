"""The `kernelcore` command."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from kernelcore import __version__

# Each is a module here with `main(arguments) -> int`, imported only when it is chosen.
_COMMANDS = {
    "train": "train a model, as svm-train does",
    "predict": "apply a model, as svm-predict does",
    "scale": "scale features to a range, as svm-scale does",
    "tune": "scale, search for C and gamma, and refit, as easy.py and grid.py do",
    "demo": "train on handwritten digits, beside scikit-learn",
}


def _explain(arguments: Sequence[str]) -> None:
    """Exit with the help, the version or an error. Other runs save the import of argparse."""
    import argparse

    parser = argparse.ArgumentParser(
        prog="kernelcore",
        description="Fast, exact kernel methods.",
        epilog="`kernelcore COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"kernelcore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments[:1])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if not arguments or arguments[0] not in _COMMANDS:
        _explain(arguments)
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed by the caller, as with 2>&-
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # Idle BLAS threads spin, which slows ours, and no command has work for them.
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from kernelcore.cli._console import reporting_errors

        # A subcommand reads all of its own arguments, -h among them.
        return reporting_errors(import_module(f"kernelcore.cli.{arguments[0]}").main, arguments[1:])
    except KeyboardInterrupt:
        return 130
