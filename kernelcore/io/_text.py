"""Rows to and from text, and the messages for text that is not LIBSVM's."""

import io
import os
import re
from typing import IO, Any

import numpy as np

from kernelcore._core.text.parser import BadWord, Parser
from kernelcore._core.text.printer import print_rows
from kernelcore._solve.resources import thread_count
from kernelcore.io._rows import Rows
from kernelcore.io._streams import File, FormatError, Write, as_bytes, name_of, quoted, reading

_BLOCK_BYTES = 2**21
_PRINTED_AT_ONCE = 2**16
_SIGNATURES = {
    (b"\xff\xfe", b"\xfe\xff"): "the file is UTF-16 or UTF-32 text; save it as UTF-8",
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ"): (
        "the data is compressed; decompress it, or give a path that ends in .gz, .bz2 or .xz"
    ),
    (b"PK\x03\x04",): "this is a zip archive, not text",
    (b"svm_type",): "this is a model file",
}
NUMBER = rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def foreign_cause(text: bytes) -> str | None:
    """What the text is, if it starts like another kind of file."""
    return next((cause for starts, cause in _SIGNATURES.items() if text.startswith(starts)), None)


def number_cause(word: bytes) -> str:
    """Why a word is not a finite number, as the rest of a sentence about it."""
    if re.fullmatch(rb"[-+]?(nan|inf|infinity)", word, re.IGNORECASE):
        return "is NaN or infinite; only finite numbers are allowed"
    if re.fullmatch(NUMBER, word):
        return "is too large for double precision"
    if re.fullmatch(rb"[-+]?[\d.]*,\d+([eE][-+]?\d+)?", word):
        return "has a comma; write numbers with a decimal point and no separators"
    return "is not a number"


def _cause(kind: str, text: bytes, offset: int, target: str) -> str:
    line = text[offset : offset + 1000].splitlines()[0].partition(b"#")[0]
    word = re.split(rb"[ \t]", line)[0]
    index, colon, value = word.partition(b":")
    if kind == "zero":
        return "index 0, but indices start at 1; pass zero_based=True if this file's start at 0"
    if kind == "huge":
        return f"the index {quoted(index)} does not fit in 63 bits"
    if kind == "value":
        if not value:
            return f"index {index.decode()} has no value"
        return f"the value {quoted(value)} at index {index.decode()} {number_cause(value)}"
    if foreign := foreign_cause(line):
        return foreign
    if b":" not in line and re.search(rb"[,;]", line):
        return f"{quoted(line)} looks like CSV; expected a {target}, then index:value pairs"
    if kind == "target":
        if colon or not word:
            return f"a {target} is missing before {quoted(word) if word else 'the end of the line'}"
        several = ", and give each row one label" * (b"," in word and target == "label")
        return f"the {target} {quoted(word)} {number_cause(word)}{several}"
    if colon:
        return f"the index in {quoted(word)} is not a whole number of 0 or more"
    return f"expected index:value, but found {quoted(word)}"


def _size(stream: IO[Any]) -> int:
    """The bytes to expect, or 0 if that is not known."""
    if isinstance(stream, io.BufferedReader) and isinstance(stream.raw, io.FileIO):
        return os.fstat(stream.fileno()).st_size
    return 0


def parse_rows(
    stream: IO[Any],
    file: str,
    base: int = 0,
    n_targets: int = 1,
    first_line: int = 1,
    target: str = "label",
) -> Rows:
    """Read to the end. `base` is taken off the indices; `target` names the leading numbers."""
    parser = Parser(n_targets, base, first_line, thread_count(None))
    size, done = _size(stream), 0
    while block := stream.read(_BLOCK_BYTES):
        text = as_bytes(block + stream.readline())
        text += b"" if text.endswith(b"\n") else b"\n"
        done += len(text)
        # The rest of a file is usually like its start, so the arrays are made about once.
        growth = min(1.1 * size / done, 256) if size >= done - 1 else 2
        try:
            parser.feed(text, max(growth, 1))
        except BadWord as fault:
            kind, line, offset = fault.args
            raise FormatError(file, line, _cause(kind, text, offset, target)) from None
    targets, values, indices, starts, lines = parser.finish()
    rows = Rows(targets, values, indices, starts, parser.width, lines, file)
    return _sorted(rows, base) if parser.unsorted else rows


def _sorted(rows: Rows, base: int) -> Rows:
    X = rows.sparse()
    X.sort_indices()
    repeats = np.flatnonzero(X.indices[1:] == X.indices[:-1]) + 1
    repeats = repeats[rows.starts[rows.starts.searchsorted(repeats)] != repeats]
    if len(repeats):
        index = X.indices[repeats[0]] + base
        raise rows.fault_at_entry(repeats[0], f"duplicate index {index}; each may appear once")
    return rows._replace(values=X.data, indices=X.indices)


def read_rows(file: File, base: int = 0) -> Rows:
    """A data file, which must have a row."""
    with reading(file) as stream:
        rows = parse_rows(stream, name_of(file), base)
    if not rows.n_rows:
        raise FormatError(rows.file, None, "it has no rows")
    return rows


def write_rows(
    write: Write,
    rows: Rows,
    base: int = 0,
    digits: tuple[int, int] = (0, 0),
    closing_space: bool = False,
) -> None:
    """`digits` are for the targets and the values; 0 gives the fewest that read back exactly."""
    for block in rows.blocks(_PRINTED_AT_ONCE):
        targets = np.ascontiguousarray(block.targets, dtype=np.float64)
        arrays = np.ascontiguousarray(block.values), block.indices.astype(np.int64), block.starts
        write(print_rows(targets, *arrays, base, *digits, closing_space))
