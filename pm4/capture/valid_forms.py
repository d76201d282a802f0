"""Commands in the forms that Vulkan takes. A trace allows more: newer flags in older calls, and things left out."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from pm4.support.dwords import DWORD_MASK
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands.binding import (
    CmdBindDescriptorBuffers,
    CmdBindDescriptorSets,
    CmdPushDescriptorSet,
    DescriptorWrite,
)
from pm4.trace.commands.control import CmdWriteBufferMarkerAMD
from pm4.trace.commands.queries import CmdWriteTimestamp, CmdWriteTimestamp2
from pm4.trace.commands.synchronisation import (
    CmdPipelineBarrier,
    CmdPipelineBarrier2,
    CmdResetEvent,
    CmdSetEvent,
    CmdSetEvent2,
    CmdWaitEvents,
    CmdWaitEvents2,
    DependencyInfo,
    MemoryBarrier,
    Synchronising,
)
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Binding, Descriptor
from pm4.trace.scalars import BindPoint, Stages
from pm4.vk.registry import ANY_FAMILY, STAGE

_NEWER_ONLY = ~DWORD_MASK  # Flags that do not fit the older calls.


def valid_forms(command: Command, trace: Trace) -> list[Command]:
    """The calls that replay a command. One whose parameters are lost has none, and the capture says so."""
    if isinstance(command, NotLowered | CmdBindDescriptorBuffers):
        return []
    if isinstance(command, CmdBindDescriptorSets | CmdPushDescriptorSet):
        return [
            _valid_form(replace(command, pipeline_bind_point=BindPoint(point)), trace) for point in command.bind_points
        ]
    return [_valid_form(command, trace)]


def _valid_form(command: Command, trace: Trace) -> Command:
    if isinstance(command, Synchronising):
        return _synchronising(command)
    if isinstance(command, CmdPushDescriptorSet):
        layout = trace.bindings(command.layout, command.set)
        given = (
            (write.dst_binding, element, descriptor)
            for write in command.descriptor_writes
            for element, descriptor in enumerate(write.descriptors, write.dst_array_element)
        )
        return replace(command, descriptor_writes=descriptor_writes(layout, given))
    if isinstance(command, CmdWriteBufferMarkerAMD) and command.pipeline_stage & _NEWER_ONLY:
        return replace(command, pipeline_stage=Stages(STAGE("BOTTOM_OF_PIPE")))
    if isinstance(command, CmdSetEvent) and command.stage_mask & _NEWER_ONLY:
        stages = MemoryBarrier(src_stage_mask=command.stage_mask, dst_stage_mask=command.stage_mask)
        return CmdSetEvent2("vkCmdSetEvent2", memory_barriers=[stages], event=command.event)
    if isinstance(command, CmdResetEvent) and command.stage_mask & _NEWER_ONLY:
        return replace(command, cmd="vkCmdResetEvent2")
    if isinstance(command, CmdWriteTimestamp) and command.pipeline_stage & _NEWER_ONLY:
        return CmdWriteTimestamp2(
            "vkCmdWriteTimestamp2", command.pipeline_stage, query_pool=command.query_pool, query=command.query
        )
    return command


def _type_for(descriptor: Descriptor, binding: Binding) -> str | None:
    """A trace does not say what a mutable descriptor was written as, so it gets the first type that suits."""
    for kind in binding.descriptor_types or [binding.descriptor_type]:
        is_buffer, is_texels = kind.startswith(("STORAGE_BUFFER", "UNIFORM_BUFFER")), "TEXEL" in kind
        if (descriptor.buffer is not None, descriptor.buffer_view is not None) == (is_buffer, is_texels):
            return kind
    return None


def descriptor_writes(layout: list[Binding], given: Iterable[tuple[int, int, Descriptor]]) -> list[DescriptorWrite]:
    """A write, with its type, for each descriptor that is not null and suits its binding."""
    bindings = {binding.binding: binding for binding in layout}
    return [
        DescriptorWrite.of(binding, element, descriptor, kind)
        for binding, element, descriptor in given
        if not descriptor.is_null and binding in bindings and (kind := _type_for(descriptor, bindings[binding]))
    ]


def _sorted_parts(parts: list[MemoryBarrier]) -> dict[str, Any]:
    """Each barrier in the list for what it names. Queue families change the packets only for images."""
    lists: dict[str, list[MemoryBarrier]] = {
        "memory_barriers": [],
        "buffer_memory_barriers": [],
        "image_memory_barriers": [],
    }
    for part in parts:
        kind = "image_" if part.image is not None else "buffer_" if part.buffer is not None else ""
        lists[f"{kind}memory_barriers"].append(
            part
            if kind == "image_"
            else replace(part, src_queue_family_index=ANY_FAMILY, dst_queue_family_index=ANY_FAMILY)
        )
    return lists


def _synchronising(command: Synchronising) -> Command:
    parts = command.parts()
    if isinstance(command, CmdPipelineBarrier):
        if not any(
            (command.src_stage_mask | part.src_access_mask | command.dst_stage_mask | part.dst_access_mask)
            & _NEWER_ONLY
            for part in parts or [MemoryBarrier()]
        ):
            return replace(command, **_sorted_parts(parts))
        stages = {"src_stage_mask": command.src_stage_mask, "dst_stage_mask": command.dst_stage_mask}
        parts = [replace(part, **stages) for part in parts or [MemoryBarrier()]]
    if isinstance(command, CmdWaitEvents | CmdWaitEvents2):
        infos = [DependencyInfo(**_sorted_parts(parts))] * len(command.events)
        return CmdWaitEvents2("vkCmdWaitEvents2", events=command.events, dependency_infos=infos)
    if isinstance(command, CmdPipelineBarrier):
        return CmdPipelineBarrier2("vkCmdPipelineBarrier2", **_sorted_parts(parts))
    return replace(command, **_sorted_parts(parts))


def pushed_layouts(trace: Trace) -> set[str | None]:
    """The set layouts that must be made for push descriptors."""
    commands = (command for buffer in trace.command_buffers.values() for command in buffer.commands)
    return {
        trace.pipeline_layouts[command.layout].set_layouts[command.set]
        for command in commands
        if isinstance(command, CmdPushDescriptorSet)
    }
