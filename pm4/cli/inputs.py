"""The files that commands are given."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from pm4.cli.terminal import progress
from pm4.support.errors import InputError, suggestion
from pm4.support.selection import WHOLE_RUN, Window

if TYPE_CHECKING:
    from pm4.stream.dump import Dump
    from pm4.stream.stream import Stream
    from pm4.trace.model import Trace

_EXAMPLES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "examples")


def trace_path(options: Namespace) -> str:
    if (options.trace is None) == (options.example is None):
        raise InputError(f"give either a trace or --example NAME; see `pm4 {options.command} --help`")
    if options.trace is not None:
        return str(options.trace)
    names = sorted(name.removesuffix(".json") for name in os.listdir(_EXAMPLES) if name.endswith(".json"))
    if options.example not in names:
        raise InputError(f"there is no example {options.example!r}{suggestion(options.example, names)}")
    return os.path.join(_EXAMPLES, f"{options.example}.json")


def window_of(options: Namespace) -> Window:
    return Window(options.frames, options.submits)


def read_trace(path: str, window: Window = WHOLE_RUN) -> "Trace":
    from pm4.importers.load import load_trace

    with progress("importing") as report:
        return load_trace(path, progress=report, window=window)


def read_either(path: str, options: Namespace) -> "Stream | Dump | Trace":
    from pm4.analysis.common.sources import read_input

    with progress("importing") as report:
        return read_input(path, report, options.spelling, window_of(options))


def refuse_overwriting(inputs: list[str | None], outputs: list[str | None]) -> None:
    taken = {os.path.realpath(path) for path in inputs if path and path != "-"}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken and not path.startswith("/dev/"):
            raise InputError(f"{path} is named twice, so writing it would lose something")
        taken.add(os.path.realpath(path))
