"""The files that commands are given."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from pm4.cli.terminal import progress
from pm4.support import files
from pm4.support.errors import InputError, suggestion
from pm4.support.selection import WHOLE_RUN, Window

if TYPE_CHECKING:
    from pm4.stream.dump import Dump
    from pm4.stream.stream import Stream
    from pm4.trace.model import Trace

EXAMPLES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "examples")


def trace_path(options: Namespace) -> str:
    if (options.trace is None) == (options.example is None):
        raise InputError(f"give either a trace or --example NAME; see `pm4 {options.command} --help`")
    if options.trace is not None:
        return str(options.trace)
    names = sorted(name.removesuffix(".json") for name in os.listdir(EXAMPLES) if name.endswith(".json"))
    if options.example not in names:
        raise InputError(f"there is no example {options.example!r}{suggestion(options.example, names)}")
    return os.path.join(EXAMPLES, f"{options.example}.json")


def window_of(options: Namespace) -> Window:
    return Window(options.frames, options.submits)


def read_trace(path: str, window: Window = WHOLE_RUN) -> "Trace":
    from pm4.importers.load import load_trace

    with progress("importing") as report:
        return load_trace(path, progress=report, window=window)


def _has_launch_options(options: Namespace) -> bool:
    return bool(options.global_size or options.local or options.offset or options.arg or options.kernel)


def kernel_launch(path: str, options: Namespace) -> "Trace | None":
    """The trace of one launch, if the file is a kernel, or a trace whose launch the options change."""
    from pm4.importers.first_launch import first_launch
    from pm4.importers.single_kernel import is_kernel, kernel_trace, read_kernel

    name, sizes, local, arguments = files.source_name(path), options.global_size, options.local, dict(options.arg)
    start = files.start_of(path) if files.is_regular(path) else b""
    if is_kernel(start, path) or (path == "-" and sizes):
        if not sizes:
            raise InputError(f"{name} is a kernel, so it needs --global X[,Y,Z]: the number of work-items")
        kernel, entry_point = read_kernel(path), options.kernel
    elif _has_launch_options(options):
        first = first_launch(read_trace(path), name)
        kept = {key: value for key, value in first.arguments.items() if not (sizes and key in first.counts)}
        sizes = (
            sizes
            or first.global_size[: max(len(local), *(i for i, size in enumerate(first.global_size, 1) if size > 1), 1)]
        )
        kernel, entry_point = first.kernel, options.kernel or first.entry_point
        local, arguments = local or first.local_size[: len(sizes)], kept | arguments
    else:
        return None
    return kernel_trace(
        kernel,
        sizes,
        local,
        kernel=entry_point,
        arguments=arguments,
        offset=options.offset,
        queue=getattr(options, "queue", None) or "compute",
        with_data=options.command == "run",
    )


def read_trace_or_kernel(path: str, options: Namespace) -> "Trace":
    return kernel_launch(path, options) or read_trace(path, window_of(options))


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
