"""Barriers and events."""

import operator
from collections.abc import Sequence
from functools import reduce

from pm4.trace.command import Command
from pm4.trace.commands.ranges import check_range
from pm4.trace.errors import Broken
from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import UNDEFINED_LAYOUT, ImageLayout, SubresourceRange
from pm4.trace.objects.subresources import part_of
from pm4.trace.record import BufferName, EventName, ImageName, Record
from pm4.trace.scalars import U32, U64, Accesses, ByteSize, DependencyFlags, Stages
from pm4.trace.work import Barrier, LayoutChange, Ordering, Signalling, Work
from pm4.vk.registry import ANY_FAMILY, REMAINING, WHOLE_SIZE


class MemoryBarrier(Record):
    """All forms of barrier in one. In the older commands the stages belong to the command."""

    src_stage_mask: Stages = 0
    src_access_mask: Accesses = 0
    dst_stage_mask: Stages = 0
    dst_access_mask: Accesses = 0
    buffer: BufferName | None = None
    offset: U64 = 0
    size: ByteSize = WHOLE_SIZE
    src_queue_family_index: U32 = ANY_FAMILY
    dst_queue_family_index: U32 = ANY_FAMILY
    image: ImageName | None = None
    old_layout: ImageLayout = UNDEFINED_LAYOUT
    new_layout: ImageLayout = UNDEFINED_LAYOUT
    subresource_range: SubresourceRange | None = None

    def between(self, trace: Objects, sources: int, destinations: int) -> Barrier:
        change, families = None, (self.src_queue_family_index, self.dst_queue_family_index)
        if self.image is not None:
            part = self.subresource_range or SubresourceRange()
            view = part_of(trace, self.image, part)._replace(is_open_ended=part.level_count == REMAINING)
            change = LayoutChange(view, self.old_layout, self.new_layout, families)
        masks = sources, self.src_access_mask, destinations, self.dst_access_mask
        return Barrier(*masks, self.buffer, self.offset, self.size, change, families=families)


class DependencyInfo(Record):
    """Vulkan's VkDependencyInfo."""

    dependency_flags: DependencyFlags = 0
    memory_barriers: list[MemoryBarrier] = []
    buffer_memory_barriers: list[MemoryBarrier] = []
    image_memory_barriers: list[MemoryBarrier] = []


class Synchronising(Command):
    """A command with memory barriers."""

    dependency_flags: DependencyFlags = 0
    memory_barriers: list[MemoryBarrier] = []
    buffer_memory_barriers: list[MemoryBarrier] = []
    image_memory_barriers: list[MemoryBarrier] = []

    def parts(self) -> list[MemoryBarrier]:
        return self.memory_barriers + self.buffer_memory_barriers + self.image_memory_barriers

    def has_images(self) -> bool:
        return bool(self.image_memory_barriers)

    def barriers(self, trace: Objects) -> list[Barrier]:
        return [part.between(trace, part.src_stage_mask, part.dst_stage_mask) for part in self.parts()]

    def check(self, trace: Objects) -> None:
        for part in self.parts():
            if part.buffer is not None:
                check_range(trace, part.buffer, part.offset, part.size, "bufferMemoryBarriers")


class CmdPipelineBarrier2(Synchronising):
    def work(self, trace: Objects) -> Sequence[Work]:
        return (Ordering(self.barriers(trace)),)


class CmdPipelineBarrier(CmdPipelineBarrier2, kw_only=True):
    src_stage_mask: Stages
    dst_stage_mask: Stages

    def barriers(self, trace: Objects) -> list[Barrier]:
        sources, destinations = self.src_stage_mask, self.dst_stage_mask
        return [part.between(trace, sources, destinations) for part in self.parts()] or [
            Barrier(sources, 0, destinations, 0)
        ]

    def check(self, trace: Objects) -> None:
        super().check(trace)
        if any(part.src_stage_mask | part.dst_stage_mask for part in self.parts()):
            raise Broken(f"in {self.cmd} the stage masks belong to the command, not to its barriers")


class CmdWaitEvents(CmdPipelineBarrier, kw_only=True):
    events: list[EventName]

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Ordering(self.barriers(trace), self.events),) if self.events else ()


class CmdWaitEvents2(Synchronising, kw_only=True):
    events: list[EventName]
    dependency_infos: list[DependencyInfo] = []

    def has_images(self) -> bool:
        return super().has_images() or any(info.image_memory_barriers for info in self.dependency_infos)

    def parts(self) -> list[MemoryBarrier]:
        return super().parts() + [
            part
            for info in self.dependency_infos
            for part in info.memory_barriers + info.buffer_memory_barriers + info.image_memory_barriers
        ]

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Ordering(self.barriers(trace), self.events),)


class CmdSetEvent2(Synchronising, kw_only=True):
    event: EventName

    def work(self, trace: Objects) -> Sequence[Signalling]:
        return (Signalling(self.event, 1, reduce(operator.or_, (part.src_stage_mask for part in self.parts()), 0)),)


class CmdSetEvent(Command):
    event: EventName
    stage_mask: Stages

    def work(self, trace: Objects) -> Sequence[Signalling]:
        return (Signalling(self.event, 1, self.stage_mask),)


class CmdResetEvent(Command):
    also = ("vkCmdResetEvent2",)
    event: EventName
    stage_mask: Stages

    def work(self, trace: Objects) -> Sequence[Signalling]:
        return (Signalling(self.event, 0, self.stage_mask),)
