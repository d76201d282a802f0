"""A long run a part at a time: some submits of its trace, with the dump's submissions for them."""

import gc
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.capture.reader import CaptureReader
from pm4.dumps.reader import DumpSource, read_dump, within
from pm4.importers.calls.call import Progress
from pm4.stream.dump import Dump, DumpBuffer
from pm4.support.selection import WHOLE_RUN, Window

if TYPE_CHECKING:
    from pm4.importers.load import TraceSource
    from pm4.trace.model import Trace

_LOOKAHEAD = 16  # A driver may hold a submit back until a later one has signalled what it waits for.


class DumpParts:
    """A dump that is handed out submit by submit.

    Only a capture with calls knows its submits; any other comes whole.
    """

    def __init__(self, source: DumpSource, window: Window = WHOLE_RUN, spelling: str | None = None) -> None:
        capture = CaptureLines.of_file(source)
        self._window, self._held = window, list[list[DumpBuffer]]()
        self._reader = CaptureReader(capture) if capture and capture.header().calls else None
        if self._reader:
            self._submissions = self._reader.submissions()
            self._held += islice(self._submissions, 1)
        self.head = self._reader.head if self._reader else read_dump(source, spelling=spelling, window=window)
        self._findings_given = 0

    @property
    def is_divisible(self) -> bool:
        return self._reader is not None

    @property
    def is_exhausted(self) -> bool:
        return not self._held

    @property
    def next_submit(self) -> int:
        return min(buffers[0].submit or 0 for buffers in self._held)

    def before(self, submit: int | None) -> Dump:
        """All that has not been handed out and belongs to a submit before this one. None gives all the rest."""
        if self._reader is None:
            return self.head

        def is_due(buffers: list[DumpBuffer]) -> bool:
            return submit is None or (buffers[0].submit or 0) < submit

        if self._held:
            self._reader.forget_before(self._held[0][0])
        later = sum(not is_due(buffers) for buffers in self._held)
        while later < _LOOKAHEAD and (buffers := next(self._submissions, None)):
            if self._window.is_past(buffers[0].submit or 0, buffers[0].frame or 0) and later:
                break
            if any(buffer.lies_in(self._window) for buffer in buffers):
                self._held.append(buffers)
                later += not is_due(buffers)
            elif not self._held:
                self._reader.forget_before(buffers[0])
        due = sorted(filter(is_due, self._held), key=lambda buffers: buffers[0].submit or 0)
        self._held = [buffers for buffers in self._held if not is_due(buffers)]
        findings, self._findings_given = self.head.findings[self._findings_given :], len(self.head.findings)
        kept = [buffer for buffers in due for buffer in buffers if buffer.lies_in(self._window)]
        return replace(self.head, buffers=kept, findings=findings)

    def in_parts(self, dwords: int = 50_000) -> Iterator[Dump]:
        """The whole dump, in parts of about so many dwords."""
        if self._reader is None:
            yield self.head
            return
        submit = 0
        if not self._held:
            yield self.before(None)
        while self._held:
            size, submit = 0, max(submit, self._held[0][0].submit or 0)
            for buffers in self._held:
                size += sum(buffer.size for buffer in buffers)
                submit = max(submit, (buffers[0].submit or 0) + 1)
                if size >= dwords:
                    break
            yield self.before(submit)
            if self._held:
                gc.collect()  # As between the parts of a trace.


def parts_of_run(
    trace: "TraceSource", dump: DumpParts, window: Window, progress: Progress | None
) -> Iterator[tuple["Trace", Dump]]:
    from pm4.importers.load import PART_COMMANDS, trace_parts  # A dump alone does not need the readers of traces.

    for part in trace_parts(trace, progress, window, PART_COMMANDS if dump.is_divisible else None):
        yield part, _frames_of(part, dump.before(part.first_submit + len(part.submits) if part.goes_on else None))


def _frames_of(trace: "Trace", dump: Dump) -> Dump:
    """A trimmed recording holds only some frames of its run."""
    if not trace.trimmed or not trace.submits or all(buffer.frame is None for buffer in dump.buffers):
        return dump
    return within(Window(frames=range(trace.submits[0].frame, trace.submits[-1].frame + 1)), dump)
