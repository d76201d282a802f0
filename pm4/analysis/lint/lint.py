"""`lint`: the rules for traces, and those for streams."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, cast

from pm4.analysis.common.sources import Input, as_stream, is_recording, lowered_stream, read_input
from pm4.analysis.lint.codes import RULES
from pm4.analysis.lint.stream_rules import lint_stream
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.reader import DumpSource
from pm4.execution.memory import Memory
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.radv.driver import Driver
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.errors import InputError, suggestion
from pm4.support.findings import Finding
from pm4.support.selection import WHOLE_RUN, Window

if TYPE_CHECKING:
    from pm4.importers.load import TraceSource

Part = tuple[Stream, Iterable[Finding]]


@dataclass
class Linting:
    """What `lint` is asked for."""

    gpu: Gpu | str | None = None
    queue: Queue | str | None = None
    ignore: Collection[str] = ()
    driver: Driver | str | None = None
    window: Window = WHOLE_RUN
    ibs: Mapping[int, DumpSource] = field(default_factory=dict)
    spelling: str | None = None
    progress: Callable[[int, int], None] | None = None

    def parts(self, source: Input) -> Iterator[Part]:
        """The packets of each part of a run, with the findings in it."""
        memory, said = Memory(), set[object]()
        for number, (stream, of_trace) in enumerate(self._read(source)):
            if number == 0:
                self._check_codes(stream)
            of_packets = (finding for finding in lint_stream(stream, memory, said) if finding.code != "invalid-trace")
            found = chain(of_trace, of_packets)
            yield stream, (finding for finding in found if finding.code not in self.ignore)

    def _check_codes(self, stream: Stream) -> None:
        for code in self.ignore:
            if code not in RULES and all(finding.code != code for finding in stream.dump.findings):
                raise InputError(f"lint has no rule {code!r}{suggestion(code, list(RULES))}")

    def _read(self, source: Input) -> Iterator[Part]:
        if is_recording(source):
            return self._read_calls(cast("TraceSource", source), self.window)
        read = read_input(source, self.progress, self.spelling, self.window)
        if isinstance(read, Stream | Dump):
            return iter([(as_stream(read, self.gpu, self.queue, self.ibs), ())])
        return self._read_calls(read, WHOLE_RUN)

    def _read_calls(self, source: "TraceSource", window: Window) -> Iterator[Part]:
        """The packets are the driver's where the file has them, and otherwise pm4's."""
        from pm4.analysis.common.parts import DumpParts, parts_of_run
        from pm4.analysis.lint.trace_rules import TraceLinter
        from pm4.importers.load import trace_parts
        from pm4.lowering.lower import Lowering

        linter = TraceLinter()
        if CaptureLines.of_file(source):
            dump = DumpParts(cast(DumpSource, source), window)
            lowering = Lowering(self.gpu or dump.head.gpu, dump.head.facts, self.driver, dump.head.driver)
            for part, packets in parts_of_run(source, dump, window, self.progress):
                yield as_stream(packets, self.gpu, self.queue, self.ibs), linter.findings(part, lowering(part))
        else:
            lowering = Lowering(self.gpu, None, self.driver)
            for part in trace_parts(source, self.progress, window):
                lowered = lowering(part)
                yield lowered_stream(lowered, self.queue), linter.findings(part, lowered)


def lint(
    source: Input,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    ignore: Collection[str] = (),
    driver: Driver | str | None = None,
    window: Window = WHOLE_RUN,
) -> list[Finding]:
    """What is wrong with a dump or a trace. docs/lint.md lists the codes, and those in `ignore` are left out."""
    linting = Linting(gpu, queue, [ignore] if isinstance(ignore, str) else ignore, driver, window)
    return [finding for _, findings in linting.parts(source) for finding in findings]
