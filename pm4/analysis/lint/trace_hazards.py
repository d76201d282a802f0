"""`lint` on a trace: reads that no barrier protects, and barriers that order nothing."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from pm4.hardware.generations import Queue
from pm4.support.findings import CommandRef, Finding
from pm4.trace.bind_state import BindState, as_run
from pm4.trace.model import Trace
from pm4.trace.work import Barrier, Ordering, Work
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS, STAGE

_STORAGE_WRITE, _STORAGE_READ, _UNIFORM_READ = map(
    ACCESS, ("SHADER_STORAGE_WRITE", "SHADER_STORAGE_READ", "UNIFORM_READ")
)
_TRANSFER_WRITE, _TRANSFER_READ, _INDIRECT_READ = map(
    ACCESS, ("TRANSFER_WRITE", "TRANSFER_READ", "INDIRECT_COMMAND_READ")
)
_READS = {
    sync_scopes.COMPUTE: _STORAGE_READ | _UNIFORM_READ,
    sync_scopes.COPY: _TRANSFER_READ,
    sync_scopes.INDIRECT: _INDIRECT_READ,
}
_HOST = STAGE("HOST")
_WRITES_KEPT = 256  # Older ones are forgotten, which keeps the cost of a command bounded.


class _Access(NamedTuple):
    """`start` and `end` count bytes in `memory`, which buffers may share."""

    buffer: str
    memory: tuple[str, str]
    start: int
    end: int
    stage: int
    kind: int


@dataclass
class _Write:
    command: CommandRef
    submit: int
    what: _Access
    ordered_before: int = 0  # The stages that barriers have made wait for it.
    is_available: bool = False
    visible_to: int = 0  # The kinds of read, each of which belongs to one stage.


def _range(trace: Trace, name: str, offset: int, size: int, stage: int, kind: int) -> _Access:
    buffer = trace.buffers[name]
    start = buffer.allocation_offset + offset
    memory = ("memory", buffer.allocation) if buffer.allocation else ("buffer", name)
    return _Access(name, memory, start, start + buffer.extent(offset, size), stage, kind)


def _accesses(trace: Trace, works: Iterable[Work], bound: BindState) -> Iterator[_Access]:
    for work in works:
        for region, stage, kind, _ in work.accesses(bound):
            yield _range(trace, region.name, region.offset, region.size, stage, kind)


def _overlap(a: _Access, b: _Access) -> bool:
    return a.memory == b.memory and a.start < b.end and b.start < a.end


class _Writes:
    """The recent writes of one queue, and how far barriers have carried each."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._writes: list[_Write] = []

    def add(self, write: _Write) -> None:
        what = write.what
        self._writes = [
            each
            for each in self._writes[-_WRITES_KEPT:]
            if each.what.memory != what.memory or each.what.start < what.start or each.what.end > what.end
        ]
        self._writes.append(write)

    def barrier(self, barriers: list[Barrier]) -> None:
        before = [write.ordered_before for write in self._writes]
        for each in barriers:
            sources, destinations = sync_scopes.waited_for(each.src_stages), sync_scopes.held_back(each.dst_stages)
            writes = sync_scopes.writes_made_available(each.src_stages, each.src_access)
            reads = sync_scopes.reads_made_visible(each.dst_stages, each.dst_access)
            reads &= sum(kinds for stage, kinds in _READS.items() if stage & destinations)
            only = each.buffer and _range(self._trace, each.buffer, each.offset, each.size, 0, 0)
            for write, ordered in zip(self._writes, before, strict=True):
                what = write.what
                if sources & (what.stage | ordered):  # A barrier may also wait for an earlier one's second half.
                    write.ordered_before |= destinations
                    if not only or _overlap(only, what):
                        write.is_available |= bool(writes & what.kind)
                        write.visible_to |= reads if write.is_available else 0

    def unprotected(self, read: _Access) -> _Write | None:
        return next(
            (each for each in reversed(self._writes) if not each.visible_to & read.kind and _overlap(each.what, read)),
            None,
        )


def _hazard(ref: CommandRef, submit: int, read: _Access, write: _Write) -> Finding:
    lack = "no barrier makes it wait"
    if write.ordered_before & read.stage:
        lack = f"no barrier makes {ACCESS.in_words(write.what.kind)} visible to {ACCESS.in_words(read.kind)}"
    message = f"reads {read.buffer}, which {write.command} wrote, and {lack}"
    if write.submit != submit:
        message += "; a semaphore or a wait on the CPU between the two submits would do instead"
    return Finding("warning" if write.submit == submit else "note", "missing-barrier", message, command=ref)


def find_hazards(trace: Trace) -> Iterator[Finding]:
    """A shader is taken to touch all of each range that it is given, so a hazard is likely but not certain."""
    queues = {queue: _Writes(trace) for queue in Queue}
    stages_so_far: dict[Queue, int] = defaultdict(int)
    unused: dict[tuple[Queue, int], list[CommandRef]] = defaultdict(list)  # By the stages that they hold back.
    verdicts: dict[CommandRef, str | None] = {}
    said = set()
    for submit, primary, ref, command, bound in as_run(trace):
        queue = trace.queue(primary)
        works = command.work(trace)
        if works and isinstance(ordering := works[0], Ordering):
            barriers = ordering.barriers
            queues[queue].barrier(barriers)
            live = [
                each
                for each in barriers
                if each.src_stages & _HOST or sync_scopes.waited_for(each.src_stages) & stages_so_far[queue]
            ]
            verdicts.setdefault(
                ref,
                f"no {'later' if live else 'earlier'} command is in its {'destination' if live else 'source'} stages",
            )
            for each in live:
                unused[queue, sync_scopes.held_back(each.dst_stages)].append(ref)
            if ordering.has_images or any(each.dst_stages & _HOST for each in live):
                verdicts[ref] = None
            continue
        touched = list(_accesses(trace, works, bound))
        stages = reduce(operator.or_, (work.stages for work in works), 0)
        stages_so_far[queue] |= stages
        for key in [key for key in unused if key[0] == queue and key[1] & stages]:
            verdicts.update(dict.fromkeys(unused.pop(key)))
        for read in touched:
            if (
                read.kind not in (_STORAGE_WRITE, _TRANSFER_WRITE)
                and (write := queues[queue].unprotected(read))
                and (ref, read.buffer) not in said
            ):
                said.add((ref, read.buffer))
                yield _hazard(ref, submit, read, write)
        for use in touched:
            if use.kind in (_STORAGE_WRITE, _TRANSFER_WRITE):
                queues[queue].add(_Write(ref, submit, use))
    for ref, verdict in verdicts.items():
        if verdict:
            yield Finding("note", "useless-barrier", f"orders nothing in this trace: {verdict}", command=ref)
