"""What the scripts' command lines share."""

import argparse
import signal
import sys

from harness.contenders import LIBRARIES


def positive(kind):
    def positive_number(text):
        if not 0 < kind(text) < float("inf"):
            raise ValueError(text)
        return kind(text)

    return positive_number


def library_list(text):
    names = text.split(",")
    if not LIBRARIES.keys() >= set(names):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(LIBRARIES)}, not {text!r}")
    return names


def run(main):
    """Exit with main's status. SIGTERM raises, so that the running contender is stopped too."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(main())
