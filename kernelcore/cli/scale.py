"""`kernelcore scale`, which stands in for svm-scale."""

from collections.abc import Sequence

import numpy as np

from kernelcore.cli import _console
from kernelcore.cli._console import CommandError, Flag, warn
from kernelcore.cli._ranges import Ranges, find_ranges, read_ranges, target_span, write_ranges
from kernelcore.io._rows import Rows
from kernelcore.io._streams import name_of
from kernelcore.io._text import write_rows

USAGE = """\
Usage: kernelcore scale [options] data_file

Scale each feature of a LIBSVM data file to a range, as svm-scale does, and print the result.
A file may end in .gz, .bz2 or .xz, and - is standard input.

  -l LOWER        the features' lower limit (default -1); 0 keeps non-negative data sparse
  -u UPPER        the features' upper limit (default +1)
  -y LOWER UPPER  also scale the targets
  -s FILE         save the ranges
  -r FILE         use saved ranges and limits, as a test file must

Example: kernelcore scale -s ranges train.txt > train.scaled
         kernelcore scale -r ranges test.txt > test.scaled
"""
OPENING = "can't open file"
_ARITY = {"l": 1, "u": 1, "y": 2, "s": 1, "r": 1}
_NAMED_AT_MOST = 10
_BACKWARDS = "inconsistent lower/upper specification"


def feature_limits(given: dict[str, Flag]) -> tuple[float, float]:
    lower = given["l"].real() if "l" in given else -1.0
    upper = given["u"].real() if "u" in given else 1.0
    if lower >= upper:
        raise CommandError(_BACKWARDS)
    return lower, upper


def warn_of_unseen(own: Ranges, saved: Ranges, data_name: str, saved_name: str) -> None:
    unseen = np.setdiff1d(own.indices, saved.indices, assume_unique=True)
    for index in unseen[:_NAMED_AT_MOST]:
        warn(f"feature index {index} of {data_name} is not in {saved_name}, and is scaled to 0")
    if len(unseen) > _NAMED_AT_MOST:
        warn(f"so are {len(unseen) - _NAMED_AT_MOST} more features")


def _restored(path: str, own: Ranges, rows: Rows) -> Ranges:
    with _console.blaming(OPENING, path):
        saved = read_ranges(_console.source(path))
    warn_of_unseen(own, saved, rows.file, name_of(path))
    return saved._replace(target=saved.target or own.target)


def main(arguments: Sequence[str]) -> int:
    flags, (path,) = _console.split_arguments(arguments, _ARITY, range(1, 2), USAGE)
    given = {flag.key: flag for flag in flags}
    lower, upper = feature_limits(given)
    limits = (given["y"].real(0), given["y"].real(1)) if "y" in given else None
    if limits and limits[0] >= limits[1]:
        raise CommandError(_BACKWARDS)
    if "r" in given and "s" in given:
        raise CommandError("cannot use -r and -s simultaneously")
    if "s" in given:
        _console.check_output(given["s"].values[0], OPENING, [path])

    rows = _console.read_data(path, OPENING)
    if rows.indices.min(initial=1) == 0:
        warn("minimal feature index is 0, which is scaled like any other feature")
    ranges = find_ranges(rows, lower, upper)._replace(target=limits and target_span(rows, *limits))
    if "r" in given:
        ranges = _restored(given["r"].values[0], ranges, rows)
    if "s" in given:
        with _console.output(given["s"].values[0], OPENING) as write:
            write_ranges(write, ranges)
    n_entries = 0
    with _console.output("-", "can't write to") as write:
        for block in ranges.scaled(rows):
            write_rows(write, block, digits=(17, 6), closing_space=True)
            n_entries += len(block.values)
    if n_entries > len(rows.values):
        warn(
            f"original #nonzeros {len(rows.values)} < new #nonzeros {n_entries}; "
            "-l 0 keeps non-negative data sparse"
        )
    return 0
