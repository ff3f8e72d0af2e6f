"""The container of a saved estimator: an uncompressed zip of one JSON document and .npy arrays."""

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from kernelcore.io._streams import File, FormatError, Write, name_of, reading, writing

DOCUMENT = "model.json"
PLAIN_KINDS = "biufSUMm"  # of dtypes whose bytes are the whole value

_BLOCK_BYTES = 2**22
_LOOKALIKES = {
    b"PK": "the archive is cut off or damaged",
    b"svm_type": "this is a LIBSVM model; use read_libsvm_model",
    b"\x80": "this is a pickle, which load never opens",
}
# What zipfile, json, NumPy and SciPy raise on contents that make no sense.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, RuntimeError, SyntaxError, TokenError),
    *(ValueError, TypeError, LookupError, OverflowError),
)


class _Sink(io.RawIOBase):
    def __init__(self, write: Write) -> None:
        self._write = write

    def write(self, data: Any) -> int:
        self._write(data)
        return len(data)


def _check_binary(file: File) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError("A saved estimator is binary. Open the file with 'b' in its mode.")


def write_archive(file: File, document: Any, arrays: dict[str, NDArray[Any]]) -> None:
    """Members carry no date, so equal contents give equal files."""
    _check_binary(file)
    text = json.dumps(document, allow_nan=False, indent=1)
    with writing(file) as write, zipfile.ZipFile(_Sink(write), "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


class Archive:
    """Each member is read at most once, so memory never outgrows the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        start, size = stream.read(16), stream.seek(0, io.SEEK_END)
        if not zipfile.is_zipfile(stream):
            known = (cause for mark, cause in _LOOKALIKES.items() if start.startswith(mark))
            raise ValueError(next(known, "it was not written by kernelcore.io.save"))
        self._zip = zipfile.ZipFile(stream)
        self._unread = {member.filename: member for member in self._zip.infolist()}
        members = self._unread.values()
        if DOCUMENT not in self._unread:
            raise ValueError(f"it has no {DOCUMENT}, so it was not written by kernelcore.io.save")
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("its members are compressed; pack them again with `zip -0`")
        if sum(max(member.file_size, member.compress_size) for member in members) > size or any(
            not 0 <= member.header_offset < size for member in members
        ):
            raise ValueError("its members do not fit in the file")

    def document(self) -> Any:
        return json.loads(self._zip.read(self._unread.pop(DOCUMENT)))

    def array(self, name: str) -> NDArray[Any]:
        if name not in self._unread:
            raise ValueError(f"the array {name!r} is missing, or is used twice")
        entry = self._unread.pop(name)
        with self._zip.open(entry) as member:
            if npy.read_magic(member) != (1, 0):
                raise ValueError(f"{name!r} is not in version 1.0 of the .npy format")
            shape, by_columns, dtype = npy.read_array_header_1_0(member)
            if dtype.kind not in PLAIN_KINDS or not dtype.itemsize:
                raise ValueError(f"{name!r} has the dtype {dtype}, which is never saved")
            size = entry.file_size - member.tell()
            if math.prod(shape) * dtype.itemsize != size:
                raise ValueError(f"{name!r} claims the shape {shape}, but holds {size} bytes")
            raw = np.empty(size, np.uint8)
            for start in range(0, size, _BLOCK_BYTES):
                block = raw[start : start + _BLOCK_BYTES]
                if member.readinto(block.data) != len(block):  # type: ignore[attr-defined]
                    raise ValueError(f"{name!r} is cut off")
        array = raw.view(dtype).reshape(shape, order="F" if by_columns else "C")
        return array.astype(dtype.newbyteorder("="), copy=False)


@contextmanager
def open_archive(file: File) -> Iterator[Archive]:
    """Whatever the block finds wrong with the contents comes out as a FormatError."""
    _check_binary(file)
    with reading(file) as stream:
        on_disk = isinstance(stream, io.BufferedReader) and stream.seekable()
        try:
            yield Archive(stream if on_disk else io.BytesIO(stream.read()))
        except _DAMAGE as error:
            cause = str(error) if type(error) is ValueError else f"it is damaged: {error!r}"
            raise FormatError(name_of(file), None, " ".join(cause.split())[:400]) from error
