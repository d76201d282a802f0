"""`lint`: the rules for traces, and those for streams."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.analysis.lint.codes import RULES
from pm4.analysis.lint.stream_rules import lint_stream
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.errors import InputError, suggestion
from pm4.support.findings import Finding

if TYPE_CHECKING:
    from pm4.trace.model import Trace


def lint(
    source: Input, *, gpu: Gpu | str | None = None, queue: Queue | str | None = None, ignore: Collection[str] = ()
) -> list[Finding]:
    """What is wrong with a dump or a trace. docs/lint.md lists the codes, and those in `ignore` are left out."""
    read = read_input(source)
    return list(findings_of(read, as_stream(read, gpu, queue), ignore))


def findings_of(read: "Stream | Dump | Trace", stream: Stream, ignore: Collection[str]) -> Iterator[Finding]:
    codes = [ignore] if isinstance(ignore, str) else ignore
    for code in codes:
        if code not in RULES and all(each.code != code for each in stream.dump.findings):
            raise InputError(f"lint has no rule {code!r}{suggestion(code, list(RULES))}")
    return (each for each in chain(_lint_trace(read), lint_stream(stream)) if each.code not in codes)


def _lint_trace(read: "Stream | Dump | Trace") -> Iterable[Finding]:
    if isinstance(read, Stream | Dump):
        return []
    from pm4.analysis.lint.trace_hazards import find_hazards

    return find_hazards(read)
