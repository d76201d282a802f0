"""Reading files that may be compressed, and writing files whole or not at all."""

import io
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import IO, TypeGuard

from pm4.support import archives, limits
from pm4.support.errors import Error, InputError, LimitError

PathLike = str | os.PathLike[str]
Source = PathLike | bytes


_Readable = IO[bytes] | io.BufferedIOBase


def source_name(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return "input"
    return "standard input" if source == "-" else os.fspath(source)


def source_folder(source: Source) -> str:
    """The folder that paths inside `source` are relative to."""
    return (os.path.dirname(source) if isinstance(source, str | os.PathLike) else "") or "."


def is_folder(source: Source) -> bool:
    return not isinstance(source, bytes) and os.path.isdir(source)


def read_stored(source: Source) -> bytes:
    """The bytes of a file as they are stored; `-` is standard input."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a file is given as a path or as bytes, not as {type(source).__name__}")
    name = source_name(source)
    try:
        if source == "-":
            return _read_at_most(sys.stdin.buffer, limits.FILE_BYTES, f"{name} is")
        with open(source, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.FILE_BYTES:
                raise _too_large(f"{name} is", limits.FILE_BYTES)
            return file.read() if size else _read_at_most(file, limits.UNPACKED_BYTES, f"{name} is")
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"cannot read {name!r}: that is not a valid file name") from None


def read(source: Source) -> bytes:
    """The bytes of a file, unpacked if it is compressed, or is an archive of one file."""
    return unpack(read_stored(source), source_name(source))


def is_regular(source: object) -> TypeGuard[PathLike]:
    """Whether it names a file that can be read more than once."""
    return isinstance(source, str | os.PathLike) and source != "-" and os.path.isfile(source)


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[_Readable, _Readable]]:
    """A file to read bit by bit: as it is stored, and through one layer of compression if it has any."""
    try:
        with open(path, "rb") as file:
            start = file.peek(16)
            opener = next((opener for prefix, _, opener in _PACKINGS if start.startswith(prefix)), None)
            yield file, io.BufferedReader(opener(file), limits.MIB) if opener else file  # type: ignore[type-var]
    except Error:
        raise
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(path)}: {error.strerror or error}") from None


def lines(path: PathLike, progress: Callable[[int, int], None] | None = None) -> Iterator[bytes]:
    """The lines of a file that may be compressed, and of any size. One that is past the limit comes in pieces."""
    with _opened(path) as (stored, file):
        size = os.fstat(stored.fileno()).st_size
        try:
            for number, line in enumerate(iter(partial(file.readline, limits.LINE_BYTES), b"")):
                if progress and number % 256 == 0:
                    progress(stored.tell(), size)
                yield line
        except Exception as error:  # Each library has errors of its own, with no common base.
            raise InputError(f"{os.fspath(path)}: the compressed data is damaged or cut short ({error})") from None


def stored_start_of(path: PathLike) -> bytes:
    with _opened(path) as (stored, _):
        return stored.read(256)


def start_of(path: PathLike) -> bytes:
    """The first bytes of a file, unpacked. Damage shows only when it is read in full."""
    with _opened(path) as (_, file), suppress(Exception):
        return file.read(256)
    return b""


def unpack(data: bytes, name: str) -> bytes:
    for _ in range(limits.COMPRESSION_LAYERS + 1):
        packing = next((entry for entry in _PACKINGS if data.startswith(entry[0])), None)
        if packing is None:
            held = list(archives.members(data, name).values()) if archives.is_archive(data) else []
            if len(held) != 1:
                return data
            data = held[0]
            continue
        _, kind, opener = packing
        try:
            data = _read_at_most(opener(io.BytesIO(data)), limits.UNPACKED_BYTES, f"{name} unpacks to")
        except LimitError:
            raise
        except Exception as error:  # Each library has errors of its own, with no common base.
            raise InputError(f"{name}: the {kind} data is damaged or cut short ({error})") from None
    raise LimitError(f"{name} has more layers of compression than the limit of {limits.COMPRESSION_LAYERS}")


def _read_at_most(file: _Readable, limit: int, subject: str) -> bytes:
    gathered = io.BytesIO()
    while chunk := file.read(limits.MIB):
        gathered.write(chunk)
        if gathered.tell() > limit:
            raise _too_large(subject, limit)
    return gathered.getvalue()


def _too_large(subject: str, limit: int) -> LimitError:
    return LimitError(f"{subject} more than the limit of {limit // limits.MIB} MiB")


def _gzip(file: IO[bytes]) -> _Readable:
    import gzip

    return gzip.GzipFile(fileobj=file)


def _xz(file: IO[bytes]) -> _Readable:
    import lzma

    return lzma.LZMAFile(file)


def _bzip2(file: IO[bytes]) -> _Readable:
    import bz2

    return bz2.BZ2File(file)


def zstd_module() -> ModuleType:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _zstd(file: IO[bytes]) -> _Readable:
    unpacked: _Readable = zstd_module().ZstdFile(file)
    return unpacked


_PACKINGS: list[tuple[bytes, str, Callable[[IO[bytes]], _Readable]]] = [
    (b"\x1f\x8b\x08", "gzip", _gzip),
    (b"\xfd7zXZ\x00", "xz", _xz),
    (b"\x28\xb5\x2f\xfd", "zstd", _zstd),
    *((b"BZh%d1AY&SY" % level, "bzip2", _bzip2) for level in range(1, 10)),
]


@contextmanager
def replacing(path: PathLike) -> Iterator[str]:
    """Yield an empty file beside `path`, which takes its place only if the block succeeds."""
    target = os.path.realpath(path)
    draft = f"{target}.{os.getpid()}.{threading.get_ident()}.part"
    try:
        if os.path.exists(target) and not os.path.isfile(target):
            raise InputError(f"cannot write {path}: it is not a regular file")
        open(draft, "wb").close()
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        yield draft
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def write_all(contents: Mapping[str, bytes | Iterable[bytes]]) -> None:
    """Write several files so that a failure leaves none of them changed; `-` is standard output."""
    with ExitStack() as stack:
        for path, data in contents.items():
            pieces = [data] if isinstance(data, bytes) else data
            if path == "-":
                sys.stdout.buffer.writelines(pieces)
                continue
            is_device = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
            with open(path if is_device else stack.enter_context(replacing(path)), "wb") as file:
                file.writelines(pieces)
