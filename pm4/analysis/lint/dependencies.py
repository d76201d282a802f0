"""Vulkan's execution and memory dependencies: how far barriers, events and semaphores carry an access."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from pm4.support.findings import CommandRef
from pm4.trace.work import Access, Barrier
from pm4.vk import sync_scopes

TRANSITION = 1 << 63  # Stands for the stage of a layout transition, and for its kind of access.
_EVERY_ACCESS = -1


class Extent(msgspec.Struct, frozen=True, gc=False):
    """`start` and `end` count bytes in `memory`, which buffers may share, or layers in an image."""

    memory: tuple[str, str]
    start: int
    end: int

    def meets(self, other: "Extent") -> bool:
        return self.memory == other.memory and self.start < other.end and other.start < self.end


class Reach(msgspec.Struct, frozen=True, gc=False):
    """What follows an access on one queue: stages that wait for it, and those to which its write is made known."""

    ordered: int = 0
    available: int = 0
    visible: frozenset[tuple[int, int]] = frozenset()  # Stages, each with its kinds of read.


@dataclass(slots=True)
class Use:
    """An access by one run of a command. `position` counts the dependencies that have been applied to it."""

    command: CommandRef
    run: int
    queue: str
    submit: int
    barriers: int  # How many its queue had run.
    access: Access
    extent: Extent
    position: int
    reach: dict[str, Reach] = field(default_factory=dict)
    signals: frozenset[Hashable] = frozenset()  # The events and semaphores that were signalled after it.

    def within(self, start: int, end: int) -> "Use":
        return replace(self, extent=Extent(self.extent.memory, start, end), reach=dict(self.reach))

    def is_waited_for(self, queue: str, stages: int) -> bool:
        """Whether it lies in the first scope of a dependency on this queue, directly or through a chain."""
        if queue == self.queue and (stages & self.access.stage or stages == sync_scopes.ALL_WORK):
            return True
        return queue in self.reach and bool(stages & self.reach[queue].ordered)


class Scopes(msgspec.Struct, frozen=True, gc=False):
    """One barrier, with its masks spelt out. Without `extents` it is for all memory."""

    sources: int
    destinations: int
    writers: int
    writes: int
    reads: tuple[int, int]
    extents: Sequence[Extent]

    @classmethod
    def of(cls, barrier: Barrier, extents: Sequence[Extent]) -> "Scopes":
        return cls(
            sync_scopes.waited_for(barrier.src_stages),
            sync_scopes.held_back(barrier.dst_stages),
            sync_scopes.accessing(barrier.src_stages),
            sync_scopes.writes_made_available(barrier.src_stages, barrier.src_access),
            (
                sync_scopes.accessing(barrier.dst_stages),
                sync_scopes.reads_made_visible(barrier.dst_stages, barrier.dst_access),
            ),
            extents,
        )

    def covers(self, use: Use) -> bool:
        return not self.extents or any(extent.meets(use.extent) for extent in self.extents)

    def makes_available(self, use: Use, queue: str) -> bool:
        if queue in use.reach and self.sources & use.reach[queue].available:
            return True
        if use.access.kind == TRANSITION:  # Vulkan makes its writes available by itself.
            return use.is_waited_for(queue, self.sources)
        is_named = self.writers & use.access.stage and self.writes & use.access.kind
        return queue == use.queue and bool(is_named) and self.covers(use)

    def extend(self, reach: Reach, is_available: bool, is_covered: bool) -> Reach:
        if not is_available:
            return Reach(reach.ordered | self.destinations, reach.available, reach.visible)
        visible = reach.visible | {self.reads} if is_covered else reach.visible
        return Reach(reach.ordered | self.destinations, reach.available | self.destinations, visible)


class Barriers(NamedTuple):
    """The barriers of one command, which do not chain with each other. With `events`, it waits for those."""

    queue: str
    scopes: Sequence[Scopes]
    events: Sequence[Hashable] = ()

    def apply(self, use: Use) -> None:
        if self.events and use.signals.isdisjoint(self.events):
            return
        reach = use.reach.get(self.queue, Reach())
        for scopes in self.scopes:
            if use.is_waited_for(self.queue, scopes.sources):
                is_available = use.access.is_write and scopes.makes_available(use, self.queue)
                reach = scopes.extend(reach, is_available, scopes.covers(use))
        use.reach[self.queue] = reach


class Signal(NamedTuple):
    """An event is set or a semaphore is signalled, once earlier work has left some stages."""

    queue: str
    name: Hashable
    stages: int

    def apply(self, use: Use) -> None:
        if use.is_waited_for(self.queue, sync_scopes.waited_for(self.stages)):
            use.signals |= {self.name}


class Reset(NamedTuple):
    """The reset of an event."""

    name: Hashable

    def apply(self, use: Use) -> None:
        use.signals -= {self.name}


class SemaphoreWait(NamedTuple):
    """It makes all that came before the signal available and visible."""

    queue: str
    name: Hashable
    stages: int

    def apply(self, use: Use) -> None:
        if self.name in use.signals:
            stages = sync_scopes.held_back(self.stages)
            old = use.reach.get(self.queue, Reach())
            visible = old.visible | {(stages, _EVERY_ACCESS)}
            use.reach[self.queue] = Reach(old.ordered | stages, old.available | stages, visible)


class Acquisition(NamedTuple):
    """A queue family takes over what another has released. The barrier's source masks have no meaning.

    A semaphore must order the two, and `is_ordered` takes one for granted.
    """

    queue: str
    scopes: Scopes
    is_ordered: bool

    def apply(self, use: Use) -> None:
        reach = use.reach.get(self.queue, Reach())
        if self.scopes.covers(use) and (self.is_ordered or reach.ordered):
            use.reach[self.queue] = self.scopes.extend(reach, is_available=True, is_covered=True)


Dependency = Barriers | Signal | Reset | SemaphoreWait | Acquisition


class Dependencies:
    """The dependencies of a run in their order. They are applied to an access only when something asks about it."""

    def __init__(self) -> None:
        self._first = 0
        self._all: list[Dependency] = []

    @property
    def count(self) -> int:
        return self._first + len(self._all)

    def add(self, dependency: Dependency) -> None:
        self._all.append(dependency)

    def forget_before(self, position: int) -> None:
        del self._all[: position - self._first]
        self._first = position

    def advance(self, use: Use) -> bool:
        """Apply the next dependency to an access. Returns False when there is none left."""
        if use.position == self.count:
            return False
        self._all[use.position - self._first].apply(use)
        use.position += 1
        return True
