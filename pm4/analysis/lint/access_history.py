"""The recent accesses of one queue, and how far Vulkan's barriers and events have carried each."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from pm4.support.findings import CommandRef
from pm4.trace.model import Trace
from pm4.trace.work import Access, Ordering, Signalling
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS

_USES_KEPT = 256  # Older ones are forgotten, which keeps the cost of a command bounded.


class Extent(NamedTuple):
    """`start` and `end` count bytes in `memory`, which buffers may share."""

    memory: tuple[str, str]
    start: int
    end: int

    def meets(self, other: "Extent") -> bool:
        return self.memory == other.memory and self.start < other.end and other.start < self.end


def extent_of(trace: Trace, buffer: str, offset: int, size: int) -> Extent:
    held = trace.buffers[buffer]
    start = held.allocation_offset + offset
    return Extent(
        ("memory", held.allocation) if held.allocation else ("buffer", buffer), start, start + held.extent(offset, size)
    )


@dataclass(slots=True)
class Use:
    """An access, after `barriers` barriers of its queue. The rest are stages, or kinds of read by stage."""

    command: CommandRef
    submit: int
    barriers: int
    access: Access
    extent: Extent
    ordered_before: int = 0
    available_before: int = 0
    visible_to: frozenset[tuple[int, int]] = frozenset()
    events: frozenset[str] = frozenset()  # Those that were set after it.

    def lack(self, later: Access) -> str | None:
        """What is missing between it and a later access that conflicts with it."""
        if not self.ordered_before & later.stage:
            return "no barrier makes it wait"
        written = ACCESS.in_words(self.access.kind) if self.access.is_write else None
        if written and later.is_write:
            return None if self.available_before & later.stage else f"no barrier makes {written} available"
        if written and not any(stages & later.stage and kinds & later.kind for stages, kinds in self.visible_to):
            return f"no barrier makes {written} visible to {ACCESS.in_words(later.kind)}"
        return None


class AccessHistory:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._uses: list[Use] = []

    def conflicts(self, use: Use) -> list[Use]:
        """The latest first."""
        extent, is_write = use.extent, use.access.is_write
        return [
            each for each in reversed(self._uses) if (is_write or each.access.is_write) and extent.meets(each.extent)
        ]

    def add(self, use: Use) -> list[Use]:
        """A write hides all that lies under it, and a read hides reads of its own kind. Returns what is forgotten."""
        _, stage, kind, is_write = use.access
        self._split(use.extent)
        self._uses = [
            each
            for each in self._uses
            if not (use.extent.meets(each.extent) and (is_write or each.access[1:] == (stage, kind, False)))
        ]
        forgotten, self._uses = self._uses[:-_USES_KEPT], [*self._uses[-_USES_KEPT:], use]
        return forgotten

    def _split(self, at: Extent) -> None:
        """Afterwards each use lies wholly inside the extent or wholly outside it."""
        for i in reversed([i for i, each in enumerate(self._uses) if at.meets(each.extent)]):
            use = self._uses[i]
            memory, start, end = use.extent
            if start < at.start or at.end < end:
                edges = sorted({start, max(start, at.start), min(end, at.end), end})
                self._uses[i : i + 1] = [replace(use, extent=Extent(memory, *pair)) for pair in pairwise(edges)]

    def signal(self, work: Signalling) -> None:
        stages = sync_scopes.waited_for(work.after)
        for use in self._uses:
            if not work.value:
                use.events -= {work.event}
            elif stages & (use.access.stage | use.ordered_before):
                use.events |= {work.event}

    def order(self, work: Ordering) -> None:
        extents = [
            extent_of(self._trace, each.buffer, each.offset, each.size) if each.buffer else None
            for each in work.barriers
        ]
        for edges in filter(None, extents):
            self._split(edges)
        uses = [each for each in self._uses if not work.events or not each.events.isdisjoint(work.events)]
        # The barriers of one command do not chain with each other.
        before = [(each.ordered_before, each.available_before) for each in uses]
        for barrier, extent in zip(work.barriers, extents, strict=True):
            sources, destinations = (
                sync_scopes.waited_for(barrier.src_stages),
                sync_scopes.held_back(barrier.dst_stages),
            )
            writers = 0 if barrier.image else sync_scopes.accessing(barrier.src_stages)
            writes = sync_scopes.writes_made_available(barrier.src_stages, barrier.src_access)
            reads = (
                sync_scopes.accessing(barrier.dst_stages),
                sync_scopes.reads_made_visible(barrier.dst_stages, barrier.dst_access),
            )
            for use, (ordered, available) in zip(uses, before, strict=True):
                access = use.access
                if sources & (access.stage | ordered):
                    use.ordered_before |= destinations
                if not access.is_write:
                    continue
                is_covered = not barrier.image and (not extent or extent.meets(use.extent))
                if sources & available or (is_covered and writers & access.stage and writes & access.kind):
                    use.available_before |= destinations
                    if is_covered and reads not in use.visible_to:
                        use.visible_to |= {reads}
