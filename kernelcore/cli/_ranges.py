"""svm-scale's ranges: finding them, applying them, and the file that keeps them."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernelcore._solve.arrays import Doubles, Indices, offsets
from kernelcore._solve.resources import require_memory
from kernelcore.io._rows import Rows, renumbered
from kernelcore.io._streams import File, FormatError, Write, contents, name_of, quoted
from kernelcore.io._text import NUMBER, foreign_cause, number_cause

_SCALED_AT_ONCE = 2**17
_BYTES_TO_TRAIN = 48  # on one entry, over the copies that are made of it


class Span(NamedTuple):
    """Maps `least` to `lower` and `most` to `upper`."""

    lower: float
    upper: float
    least: Doubles
    most: Doubles

    def apply(self, values: Doubles, columns: Indices | int) -> Doubles:
        lower, upper, least, most = self.lower, self.upper, self.least[columns], self.most[columns]
        with np.errstate(all="ignore"):
            scaled = lower + (upper - lower) * (values - least) / (most - least)
            scaled = np.where(values == least, lower, np.where(values == most, upper, scaled))
            if not (np.isfinite(scaled).all() and np.isfinite(most - least).all()):
                raise ValueError("a value cannot be scaled: its range is empty or too wide")
        return scaled


class Ranges(NamedTuple):
    indices: Indices  # of the features that vary, rising
    features: Span
    target: Span | None = None

    def scaled(self, rows: Rows) -> Iterator[Rows]:
        """Blocks of scaled rows. Features with no range, and results of zero, are left out."""
        n_columns = len(self.indices)
        zeros = self.features.apply(np.zeros(n_columns), np.arange(n_columns))
        filled = np.flatnonzero(zeros)  # columns in which an absent entry becomes present
        places = np.cumsum(zeros != 0) - 1
        for block in rows.blocks(_SCALED_AT_ONCE, len(filled)):
            columns = self.indices.searchsorted(block.indices)
            known = np.append(self.indices, -1)[columns] == block.indices
            columns, owners = columns[known], block.owners()[known]
            values = self.features.apply(block.values[known], columns)
            # The filled columns form a dense table, into which the other entries are merged.
            inside = zeros[columns] != 0
            table = np.tile(zeros[filled], (block.n_rows, 1))
            table[owners[inside], places[columns[inside]]] = values[inside]
            table_keys = np.arange(block.n_rows)[:, None] * n_columns + filled
            keys = np.append(table_keys, (owners * n_columns + columns)[~inside])
            values = np.append(table, values[~inside])
            order = np.argsort(keys, kind="stable")
            order = order[values[order] != 0]
            owners, columns = np.divmod(keys[order], max(1, n_columns))
            starts = offsets(np.bincount(owners, minlength=block.n_rows))
            targets = self.target.apply(block.targets, 0) if self.target else block.targets
            yield Rows(targets, values[order], self.indices[columns], starts, rows.width)

    def all_scaled(self, rows: Rows) -> Rows:
        """The blocks of `scaled` joined, if they can fit in memory."""
        zeros = self.features.apply(np.zeros(len(self.indices)), np.arange(len(self.indices)))
        size = _BYTES_TO_TRAIN * rows.n_rows * int(np.count_nonzero(zeros))
        cure = "-l 0 keeps non-negative data sparse, and -noscale leaves it as it is."
        require_memory(size, f"Scaling the zeros of {rows.file}", cure)
        blocks = list(self.scaled(rows))
        values = np.concatenate([block.values for block in blocks])
        indices = np.concatenate([block.indices for block in blocks])
        starts = offsets(np.concatenate([np.diff(block.starts) for block in blocks]))
        return rows._replace(values=values, indices=indices, starts=starts)


def target_span(rows: Rows, lower: float, upper: float) -> Span:
    return Span(lower, upper, rows.targets.min(axis=0), rows.targets.max(axis=0))


def find_ranges(rows: Rows, lower: float, upper: float) -> Ranges:
    used, (rows,) = renumbered(rows)
    has_zeros = np.bincount(rows.indices, minlength=len(used)) < rows.n_rows
    least, most = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.minimum.at(least, rows.indices, rows.values)
    np.maximum.at(most, rows.indices, rows.values)
    varies = least < most
    return Ranges(used[varies], Span(lower, upper, least[varies], most[varies]))


def write_ranges(write: Write, ranges: Ranges) -> None:
    lines, (lower, upper, least, most) = [], ranges.features
    if y := ranges.target:
        lines += ["y", f"{y.lower:.17g} {y.upper:.17g}", f"{y.least[0]:.17g} {y.most[0]:.17g}"]
    lines += ["x", f"{lower:.17g} {upper:.17g}"]
    lines += map("{} {:.17g} {:.17g}".format, ranges.indices, least.tolist(), most.tolist())
    write("\n".join([*lines, ""]).encode())


class _RangeFile:
    def __init__(self, file: File) -> None:
        self.name, self.line = name_of(file), 0
        text = contents(file).removeprefix(BOM_UTF8)
        if cause := foreign_cause(text):
            raise FormatError(self.name, 1, cause)
        numbered = enumerate((line.partition(b"#")[0].split() for line in text.splitlines()), 1)
        self.left = [(number, words) for number, words in numbered if words][::-1]

    def fault(self, cause: str) -> FormatError:
        return FormatError(self.name, self.line or None, cause)

    def take(self, count: int, expected: str) -> list[bytes]:
        if not self.left:
            raise self.fault(f"the range file is cut off; expected {expected}")
        self.line, words = self.left.pop()
        if len(words) != count:
            raise self.fault(f"expected {expected}, but found {quoted(b' '.join(words))}")
        return words

    def interval(self, words: list[bytes]) -> tuple[float, float]:
        for word in words:
            if not re.fullmatch(NUMBER, word) or math.isinf(float(word)):
                raise self.fault(f"{quoted(word)} {number_cause(word)}")
        low, high = map(float, words)
        if low > high:
            raise self.fault(f"the range from {low:g} to {high:g} runs backwards")
        return low, high

    def limits(self) -> tuple[float, float]:
        return self.interval(self.take(2, "a lower and an upper limit"))


def read_ranges(file: File) -> Ranges:
    text, target = _RangeFile(file), None
    heading = text.take(1, "x or y")
    if heading == [b"y"]:
        target = Span(*text.limits(), *np.array(text.limits())[:, None])
        heading = text.take(1, "x")
    if heading != [b"x"]:
        raise text.fault(f"expected x, but found {quoted(heading[0])}")
    limits, found = text.limits(), {}
    while text.left:
        index, *ends = text.take(3, "an index, a minimum and a maximum")
        if not (index.isdigit() and len(index) < 20 and int(index) < 2**63 - 1):
            raise text.fault(f"the index {quoted(index)} is not a whole number of 0 or more")
        if int(index) in found:
            raise text.fault(f"duplicate index {int(index)}")
        found[int(index)] = text.interval(ends)
    indices = sorted(index for index, (least, most) in found.items() if least < most)
    least, most = np.array([found[index] for index in indices]).reshape(-1, 2).T
    return Ranges(np.array(indices, dtype=np.int64), Span(*limits, least, most), target)
