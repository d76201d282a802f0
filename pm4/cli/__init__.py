"""The command line. Each command is a module here with a `run`, imported only when it is asked for."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pm4.cli.parser import parse
from pm4.support.errors import Error
from pm4.support.text import printable

_OUTPUT_BUFFER = 1 << 18  # With the usual 8 KB, system calls take a tenth of the time of `state`.
_UNUSABLE = 2
_INTERRUPTED = 130


def start() -> int:
    """The process's entry. Commands make many small objects that live to the end, so looking for garbage is waste."""
    gc.disable()
    if sys.stdout and not sys.stdout.isatty():
        sys.stdout = open(sys.stdout.fileno(), "w", _OUTPUT_BUFFER, sys.stdout.encoding, closefd=False)  # noqa: SIM115
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", write_through=stream is sys.stderr)
    try:
        options = parse(sys.argv[1:] if argv is None else list(argv))
        status: int = import_module(f"pm4.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        return 0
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
