"""What the subcommands share: LIBSVM's style of flags, files, and one-line errors."""

import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from kernelcore.io._rows import Rows
from kernelcore.io._streams import File, FormatError, Write, check_writable, name_of, writing
from kernelcore.io._text import read_rows


class CommandError(Exception):
    """Its message goes to stderr as it is."""


class Usage(Exception):
    """Its arguments are the help text, which goes to stdout, and the exit status."""


class Flag(NamedTuple):
    key: str  # what counts of its name
    name: str  # as typed
    values: Sequence[str]

    def real(self, position: int = 0) -> float:
        """LIBSVM would take other text for 0, and so train on a slip of the finger."""
        try:
            number = float(self.values[position])
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise CommandError(f"ERROR: {self.name} takes a number, not {self.values[position]!r}")
        return number

    def integer(self) -> int:
        if self.real() % 1 or abs(self.real()) >= 2**31:
            raise CommandError(f"ERROR: {self.name} takes an integer, not {self.values[0]!r}")
        return int(self.real())


def split_arguments(
    arguments: Sequence[str], arity: Mapping[str, int], n_files: range, usage: str
) -> tuple[list[Flag], list[str]]:
    """Flags come first. Of a name that is not in `arity`, only the first letter counts."""
    if "--help" in arguments:
        raise Usage(usage, 0)
    flags, rest = [], list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        name = rest.pop(0)
        key = name[1:] if name[1:] in arity else name[1]
        if key not in arity:
            print(f"Unknown option: {name}", file=sys.stderr)
            raise Usage(usage, 1)
        flags.append(Flag(key, name, rest[: arity[key]]))
        del rest[: arity[key]]
    if late := [word for word in rest if word.startswith("-") and word != "-"]:
        raise CommandError(f"ERROR: options come before the file names, but {late[0]} follows one")
    if len(rest) not in n_files:
        raise Usage(usage, 1)
    return flags, rest


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


@contextmanager
def blaming(action: str, path: str) -> Iterator[None]:
    """Give the system's errors the opening words that LIBSVM's have."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"{action} {name_of(path)}: {error.strerror or error}") from None


def source(path: str) -> File:
    return sys.stdin.buffer if path == "-" else path


def destination(path: str) -> File:
    sys.stdout.flush()  # the path may be /dev/stdout
    return sys.stdout if path == "-" else path


def read_data(path: str, action: str = "can't open input file") -> Rows:
    with blaming(action, path):
        return read_rows(source(path))


def check_output(path: str, action: str, inputs: Sequence[str]) -> None:
    """Fail now, rather than after the work."""
    if path == "-":
        return
    with blaming(action, path):
        check_writable(path)
    inputs = ["/dev/stdin" if each == "-" else each for each in inputs]
    if os.path.isfile(path) and any(
        os.path.exists(each) and os.path.samefile(path, each) for each in inputs
    ):
        raise CommandError(f"{action} {name_of(path)}: it is also an input")


@contextmanager
def output(path: str, action: str) -> Iterator[Write]:
    with blaming(action, path), writing(destination(path)) as write:
        yield write


def base_name(path: str) -> str:
    return "stdin" if path == "-" else os.path.basename(path)


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Let SIGTERM unwind the stack, which removes a half-written draft."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _drop_stdout() -> None:
    """Or Python would fail to flush it again on the way out."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def reporting_errors(command: Callable[[Sequence[str]], int], arguments: Sequence[str]) -> int:
    try:
        with _orderly_termination():
            try:
                status = command(arguments)
            except Usage as usage:
                text, status = usage.args
                print(text, end="")
            sys.stdout.flush()
            return status
    except BrokenPipeError:
        _drop_stdout()
        return 128 + signal.SIGPIPE
    except (CommandError, FormatError) as error:
        message = str(error)
    except MemoryError as error:
        message = f"ERROR: out of memory. {error}"
    except (OSError, ValueError) as error:
        message = f"ERROR: {error}"
    _drop_stdout()
    print(message, file=sys.stderr)
    return 1
