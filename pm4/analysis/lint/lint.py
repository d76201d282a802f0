"""`lint`: the rules for traces, and those for streams."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.analysis.lint.stream_rules import lint_stream
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.findings import Finding

if TYPE_CHECKING:
    from pm4.trace.model import Trace


def lint(source: Input, *, gpu: Gpu | str | None = None, queue: Queue | str | None = None) -> list[Finding]:
    """What is wrong with a dump or a trace. docs/lint.md lists the codes."""
    read = read_input(source)
    return [*lint_trace(read), *lint_stream(as_stream(read, gpu, queue))]


def lint_trace(read: "Stream | Dump | Trace") -> Iterable[Finding]:
    if isinstance(read, Stream | Dump):
        return []
    from pm4.analysis.lint.trace_hazards import find_hazards

    return find_hazards(read)
