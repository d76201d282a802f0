"""The command line. Each command is a module here with a `run`, imported only when it is asked for."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, TextIO

from pm4.cli.parser import parse
from pm4.support.errors import Error
from pm4.support.text import printable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_OUTPUT_BUFFER = 1 << 18  # With the usual 8 KB, system calls take a tenth of the time of `state`.
_UNUSABLE = 2
_INTERRUPTED = 130


class _Outlasting(io.FileIO):
    """Once the reader has gone, output is dropped and the command runs on, so that its status is the true one."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def _outlasting(stream: TextIO | None) -> TextIO:
    if stream is None:  # It was closed before we began.
        return open(os.devnull, "w")
    if stream.isatty():
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Outlasting(stream.fileno(), "w", closefd=False), _OUTPUT_BUFFER), stream.encoding
    )


def start() -> int:
    """The process's entry. Commands make many small objects that live to the end, so looking for garbage is waste."""
    gc.disable()
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout, sys.stderr = _outlasting(sys.stdout), _outlasting(sys.stderr)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=stream is sys.stderr or stream.line_buffering)
    try:
        options = parse(sys.argv[1:] if argv is None else list(argv))
        status: int = import_module(f"pm4.cli.{options.command}").run(options)
        sys.stdout.flush()
    except Error as error:
        print(f"pm4: {printable(str(error))}", file=sys.stderr)
        return _UNUSABLE
    except (OSError, MemoryError) as error:
        _drop_output()
        print(f"pm4: {printable(str(error)) or 'out of memory'}", file=sys.stderr)
        return _UNUSABLE
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _drop_output() -> None:
    """Otherwise Python would flush standard output again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
