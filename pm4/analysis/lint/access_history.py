"""The recent accesses of one queue, and how far Vulkan's barriers and events have carried each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

from pm4.support.findings import CommandRef
from pm4.trace.model import Trace
from pm4.trace.record import IMAGES
from pm4.trace.work import Access, Barrier, Ordering, Region, Signalling, regions_of_view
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


def extent_of(trace: Trace, region: Region) -> Extent:
    if region.section is IMAGES:
        return Extent(("image", region.name), region.offset, region.offset + region.size)
    held = trace.buffers[region.name]
    start = held.allocation_offset + region.offset
    memory = ("memory", held.allocation) if held.allocation else ("buffer", region.name)
    return Extent(memory, start, start + held.extent(region.offset, region.size))


def _regions(barrier: Barrier) -> Iterable[Region]:
    """None for a barrier on all memory."""
    if barrier.change:
        return regions_of_view(barrier.change.view)
    return [Region(barrier.buffer, barrier.offset, barrier.size)] if barrier.buffer else []


@dataclass(slots=True)
class Use:
    """An access, after `barriers` barriers of its queue. The rest are stages, or kinds of read by stage."""

    command: CommandRef
    run: int  # Its place among all the commands that run.
    submit: int
    barriers: int
    access: Access
    extent: Extent
    ordered_before: int = 0
    available_before: int = 0
    visible_to: frozenset[tuple[int, int]] = frozenset()
    events: frozenset[str] = frozenset()  # Those that were set after it.

    def meets(self, other: "Use") -> bool:
        mine, theirs = self.access.area, other.access.area
        return self.extent.meets(other.extent) and (mine is None or theirs is None or mine.meets(theirs))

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
        is_write = use.access.is_write
        return [each for each in reversed(self._uses) if (is_write or each.access.is_write) and use.meets(each)]

    def add(self, use: Use) -> list[Use]:
        """A write hides all that lies under it, and a read hides reads of its own kind. Returns what is forgotten."""
        _, stage, kind, is_write, area = use.access
        self._split(use.extent)
        self._uses = [
            each
            for each in self._uses
            if not (
                use.extent.meets(each.extent)
                and area in (None, each.access.area)
                and (is_write or each.access[1:4] == (stage, kind, False))
            )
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
        extents = [[extent_of(self._trace, region) for region in _regions(each)] for each in work.barriers]
        for edges in chain(*extents):
            self._split(edges)
        uses = [each for each in self._uses if not work.events or not each.events.isdisjoint(work.events)]
        # The barriers of one command do not chain with each other.
        before = [(each.ordered_before, each.available_before) for each in uses]
        for barrier, covered in zip(work.barriers, extents, strict=True):
            sources, destinations = (
                sync_scopes.waited_for(barrier.src_stages),
                sync_scopes.held_back(barrier.dst_stages),
            )
            writers = sync_scopes.accessing(barrier.src_stages)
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
                is_covered = not covered or any(each.meets(use.extent) for each in covered)
                if sources & available or (is_covered and writers & access.stage and writes & access.kind):
                    use.available_before |= destinations
                    if is_covered and reads not in use.visible_to:
                        use.visible_to |= {reads}
            if barrier.change and barrier.change.old == "UNDEFINED":  # The image starts anew.
                self._uses = [use for use in self._uses if not any(each.meets(use.extent) for each in covered)]
