"""Paths and file objects, with compression by suffix, and writes that are never partial."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import IO, Any, TypeAlias

File: TypeAlias = str | bytes | os.PathLike[Any] | IO[Any]
Write: TypeAlias = Callable[[bytes], object]

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_DESCRIPTORS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


class FormatError(ValueError):
    """A file does not hold what it should. The message names the file, the line and the cause."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        place = "in" if self.line is None else f"at line {self.line} of"
        return f"Wrong input format {place} {self.file}: {self.cause}"


def path_of(file: Any) -> str | None:
    return os.fsdecode(file) if isinstance(file, (str, bytes, os.PathLike)) else None


def name_of(file: File) -> str:
    """The file as messages call it, on one line."""
    name = path_of(file) or path_of(getattr(file, "name", None)) or "<stream>"
    return name if name.isprintable() else ascii(name)


def quoted(word: bytes) -> str:
    """A file's text as messages show it: short, and with no control characters."""
    return repr(word[:40].decode(errors="replace")) + "..." * (len(word) > 40)


def as_bytes(text: str | bytes) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else text


def _compressor(path: str) -> str | None:
    return _COMPRESSORS.get(os.path.splitext(path)[1].lower())


@contextmanager
def reading(file: File) -> Iterator[IO[Any]]:
    """Yield a stream of the contents. A file object is left open."""
    path = path_of(file)
    if path is None:
        if not hasattr(file, "read"):
            raise TypeError(f"Expected a path or a file object. Got {type(file).__name__} instead.")
        yield file  # type: ignore[misc]
        return
    with open(path, "rb") as raw:
        compressor = _compressor(path)
        if compressor is None:
            yield raw
            return
        module = import_module(compressor)
        damaged = getattr(module, "LZMAError", None) or import_module("zlib").error
        try:
            with module.open(raw) as stream:
                yield stream
        except (EOFError, OSError, damaged) as error:
            raise FormatError(name_of(file), None, f"it cannot be decompressed: {error}") from None


def contents(file: File) -> bytes:
    with reading(file) as stream:
        return as_bytes(stream.read())


def _is_special(path: str) -> bool:
    """Whether the path is a device, a pipe or a descriptor, which must not be replaced."""
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _descriptor(path: str) -> int | None:
    folder, name = os.path.split(_DESCRIPTORS.get(path, path))
    return int(name) if folder in ("/dev/fd", "/proc/self/fd") and name.isdecimal() else None


def check_writable(path: str) -> None:
    """Raise what `writing` would, before the work that leads up to it."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if os.path.isdir(target) or path.endswith(os.sep):
        code = errno.EISDIR
    elif _is_special(path):
        return
    elif not os.path.isdir(folder):
        code = errno.ENOENT
    elif not all(os.access(each, os.W_OK) for each in (folder, target) if os.path.exists(each)):
        code = errno.EACCES
    else:
        return
    raise OSError(code, os.strerror(code), path)


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    """Write beside the file, and take its place only when all is on the disk."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".kernelcore-{os.urandom(6).hex()}.tmp")
    old = os.stat(target) if os.path.exists(target) else None
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if old:
                with suppress(OSError):  # not every user or file system may
                    os.fchmod(stream.fileno(), mode)
                    os.fchown(stream.fileno(), -1, old.st_gid)
                    os.fchown(stream.fileno(), old.st_uid, -1)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


@contextmanager
def writing(file: File) -> Iterator[Write]:
    """Yield a function that writes bytes. A path changes only if the block ends without error."""
    path = path_of(file)
    if path is None:
        if not hasattr(file, "write"):
            raise TypeError(f"Expected a path or a file object. Got {type(file).__name__} instead.")
        write = file.write
        is_text = isinstance(file, io.TextIOBase) or getattr(file, "encoding", None)
        yield (lambda text: write(text.decode("ascii"))) if is_text else write
        return
    check_writable(path)
    with ExitStack() as stack:
        stream: Any
        if (descriptor := _descriptor(path)) is not None:
            stream = stack.enter_context(open(descriptor, "wb", closefd=False))
        elif _is_special(path):
            stream = stack.enter_context(open(path, "wb"))
        else:
            stream = stack.enter_context(_replacing(path))
        if (compressor := _compressor(path)) == "gzip":
            # With no name or time in the header, equal contents give equal files.
            packed = import_module("gzip").GzipFile("", "wb", 6, stream, mtime=0)
            stream = stack.enter_context(packed)
        elif compressor:
            stream = stack.enter_context(import_module(compressor).open(stream, "wb"))
        yield stream.write
