"""The memory records of a capture that keeps only a window of its run.

The tap writes only what has changed since the last submission. So what changed in the submissions that are left out
is gathered, and given once, before the next that is kept.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

from pm4.dumps.capture import records


class SkippedMemory:
    """Carries the memory of submissions outside the kept window over to those inside it."""

    def __init__(self, log: IO[bytes]) -> None:
        self._descriptor = log.fileno()
        self._contents: dict[tuple[int, int], tuple[int, int]] = {}  # Where each that is not yet written is in the log.
        self._changes: dict[int, dict[int, int]] = defaultdict(dict)  # By process, then by address.

    def filtered(self, kind: str, line: bytes, offset: int, is_kept: bool) -> Iterator[bytes]:
        """The lines that stand for one line of the log, which starts at `offset`."""
        record = records.parsed(kind, line)
        if isinstance(record, records.Content):
            self._contents[record.process, record.number] = len(line), offset
        elif not isinstance(record, records.Memory):
            if is_kept:
                yield line
        elif is_kept:
            if skipped := list(self._changes.pop(record.process, {}).items()):
                gathered = records.Memory("0x0", 0, skipped, submission=record.submission, process=record.process)
                yield from self._with_contents(gathered, records.line_of(gathered))
            yield from self._with_contents(record, line)
        else:
            start = int(record.address, 16)
            self._changes[record.process].update((start + at, content) for at, content in record.changes)

    def _with_contents(self, record: records.Memory, line: bytes) -> Iterator[bytes]:
        for _, content in record.changes:
            if place := self._contents.pop((record.process, content), None):
                yield os.pread(self._descriptor, *place)
        yield line
