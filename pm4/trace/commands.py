"""The commands of a trace. Their fields are Vulkan's parameters, less the `p` prefix and the counts."""

from typing import Any, Literal, NamedTuple

import msgspec

from pm4.trace.scalars import (
    U32,
    U64,
    Accesses,
    BindPoint,
    Condition,
    Dependency,
    DescriptorType,
    ShaderStages,
    Size,
    Stages,
    Values,
)
from pm4.vk.registry import COMPUTE_BIND_POINT, COMPUTE_STAGE, WHOLE_SIZE


class Record(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class BufferRange(Record):
    """A null `buffer` is a null descriptor, or one of a kind that a trace does not describe."""

    buffer: str | None
    offset: U64 = 0
    range: Size = WHOLE_SIZE


class MemoryBarrier(Record):
    """All forms of barrier in one. In the older commands the stages belong to the command."""

    src_stage_mask: Stages = 0
    src_access_mask: Accesses = 0
    dst_stage_mask: Stages = 0
    dst_access_mask: Accesses = 0
    buffer: str | None = None
    offset: U64 = 0
    size: Size = WHOLE_SIZE
    src_queue_family_index: U32 = 0
    dst_queue_family_index: U32 = 0


class Dependencies(Record):
    dependency_flags: Dependency = 0
    memory_barriers: list[MemoryBarrier] = []
    buffer_memory_barriers: list[MemoryBarrier] = []
    image_memory_barriers: list[MemoryBarrier] = []


class Barrier(NamedTuple):
    src_stages: int
    src_access: int
    dst_stages: int
    dst_access: int
    buffer: str | None = None
    offset: int = 0
    size: int = WHOLE_SIZE


class Command(Record):
    cmd: str


class BindPipeline(Command):
    pipeline: str
    pipeline_bind_point: BindPoint = COMPUTE_BIND_POINT


class BindDescriptorSets(Command):
    descriptor_sets: list[str | None]
    layout: str = ""
    first_set: U32 = 0
    dynamic_offsets: list[U32] = []
    pipeline_bind_point: BindPoint = COMPUTE_BIND_POINT


class DescriptorWrite(Record):
    dst_binding: U32
    buffer_info: list[BufferRange] = []
    dst_array_element: U32 = 0
    descriptor_type: DescriptorType = ""


class PushDescriptorSet(Command):
    descriptor_writes: list[DescriptorWrite]
    layout: str = ""
    set: U32 = 0
    pipeline_bind_point: BindPoint = COMPUTE_BIND_POINT


class PushConstants(Command):
    values: Values
    layout: str = ""
    offset: U32 = 0
    stage_flags: ShaderStages = COMPUTE_STAGE


class Dispatch(Command):
    group_count_x: U32
    group_count_y: U32 = 1
    group_count_z: U32 = 1

    @property
    def groups(self) -> tuple[int, int, int]:
        return self.group_count_x, self.group_count_y, self.group_count_z

    @property
    def base(self) -> tuple[int, int, int]:
        return 0, 0, 0


class DispatchBase(Dispatch):
    base_group_x: U32 = 0
    base_group_y: U32 = 0
    base_group_z: U32 = 0

    @property
    def base(self) -> tuple[int, int, int]:
        return self.base_group_x, self.base_group_y, self.base_group_z


class DispatchIndirect(Command):
    buffer: str
    offset: U64 = 0


class Synchronising(Command):
    """A command with memory barriers."""

    dependency_flags: Dependency = 0
    memory_barriers: list[MemoryBarrier] = []
    buffer_memory_barriers: list[MemoryBarrier] = []
    image_memory_barriers: list[MemoryBarrier] = []

    def parts(self) -> list[MemoryBarrier]:
        return self.memory_barriers + self.buffer_memory_barriers + self.image_memory_barriers

    def has_images(self) -> bool:
        return bool(self.image_memory_barriers)

    def barriers(self) -> list[Barrier]:
        return [
            Barrier(
                each.src_stage_mask,
                each.src_access_mask,
                each.dst_stage_mask,
                each.dst_access_mask,
                each.buffer,
                each.offset,
                each.size,
            )
            for each in self.parts()
        ]


class PipelineBarrier2(Synchronising):
    pass


class PipelineBarrier(Synchronising, kw_only=True):
    src_stage_mask: Stages
    dst_stage_mask: Stages

    def barriers(self) -> list[Barrier]:
        source, destination = self.src_stage_mask, self.dst_stage_mask
        return [
            Barrier(
                source, each.src_access_mask, destination, each.dst_access_mask, each.buffer, each.offset, each.size
            )
            for each in self.parts() or [MemoryBarrier()]
        ]


class WaitEvents(PipelineBarrier, kw_only=True):
    events: list[str]


class WaitEvents2(Synchronising, kw_only=True):
    events: list[str]
    dependency_infos: list[Dependencies] = []

    def has_images(self) -> bool:
        return super().has_images() or any(each.image_memory_barriers for each in self.dependency_infos)

    def parts(self) -> list[MemoryBarrier]:
        return super().parts() + [
            part
            for each in self.dependency_infos
            for part in each.memory_barriers + each.buffer_memory_barriers + each.image_memory_barriers
        ]


class SetEvent2(Synchronising, kw_only=True):
    event: str


class SetEvent(Command):
    event: str
    stage_mask: Stages


class ResetEvent(Command):
    event: str
    stage_mask: Stages


class BufferCopy(Record):
    size: U64
    src_offset: U64 = 0
    dst_offset: U64 = 0


class CopyBuffer(Command):
    src_buffer: str
    dst_buffer: str
    regions: list[BufferCopy]


class FillBuffer(Command):
    dst_buffer: str
    data: Values
    dst_offset: U64 = 0
    size: Size = WHOLE_SIZE


class UpdateBuffer(Command):
    dst_buffer: str
    data: Values
    dst_offset: U64 = 0


class WriteTimestamp(Command):
    pipeline_stage: Stages
    query_pool: str
    query: U32 = 0


class WriteTimestamp2(Command):
    stage: Stages
    query_pool: str
    query: U32 = 0


class ResetQueryPool(Command):
    query_pool: str
    query_count: U32
    first_query: U32 = 0


class ExecuteCommands(Command):
    command_buffers: list[str]


class BeginConditionalRendering(Command):
    buffer: str
    offset: U64 = 0
    flags: Condition = 0


class EndConditionalRendering(Command):
    pass


class Label(Command):
    label_name: str = ""
    color: list[float] = []


class EnqueueKernel(Command):
    """OpenCL's launch. Loading turns it into the Vulkan commands that an OpenCL-on-Vulkan layer would record."""

    kernel: str
    global_work_size: list[U32]
    local_work_size: list[U32] = []
    global_work_offset: list[U32] = []
    args: list[Any] | dict[str, Any] = []


class NotLowered(Command):
    """A graphics, image or other command. Only its name and its place are kept."""

    lowered: Literal[False]


COMMANDS: dict[str, type[Command]] = {
    "vkCmdBindPipeline": BindPipeline,
    "vkCmdBindDescriptorSets": BindDescriptorSets,
    "vkCmdPushDescriptorSet": PushDescriptorSet,
    "vkCmdPushConstants": PushConstants,
    "vkCmdDispatch": Dispatch,
    "vkCmdDispatchBase": DispatchBase,
    "vkCmdDispatchIndirect": DispatchIndirect,
    "vkCmdPipelineBarrier": PipelineBarrier,
    "vkCmdPipelineBarrier2": PipelineBarrier2,
    "vkCmdSetEvent": SetEvent,
    "vkCmdSetEvent2": SetEvent2,
    "vkCmdResetEvent": ResetEvent,
    "vkCmdResetEvent2": ResetEvent,
    "vkCmdWaitEvents": WaitEvents,
    "vkCmdWaitEvents2": WaitEvents2,
    "vkCmdCopyBuffer": CopyBuffer,
    "vkCmdCopyBuffer2": CopyBuffer,
    "vkCmdFillBuffer": FillBuffer,
    "vkCmdUpdateBuffer": UpdateBuffer,
    "vkCmdWriteTimestamp": WriteTimestamp,
    "vkCmdWriteTimestamp2": WriteTimestamp2,
    "vkCmdResetQueryPool": ResetQueryPool,
    "vkCmdExecuteCommands": ExecuteCommands,
    "vkCmdBeginConditionalRendering": BeginConditionalRendering,
    "vkCmdEndConditionalRendering": EndConditionalRendering,
    "vkCmdBeginDebugUtilsLabel": Label,
    "vkCmdEndDebugUtilsLabel": Label,
    "vkCmdInsertDebugUtilsLabel": Label,
    "clEnqueueNDRangeKernel": EnqueueKernel,
}


def core_name(cmd: str) -> str:
    """An extension's command under the name that it has, or would have, in core Vulkan."""
    return cmd.removesuffix("KHR").removesuffix("EXT")


def signal_stages(command: SetEvent | SetEvent2 | ResetEvent) -> int:
    """The stages that must be done before an event changes."""
    if not isinstance(command, SetEvent2):
        return command.stage_mask
    stages = 0
    for barrier in command.barriers():
        stages |= barrier.src_stages
    return stages


def timestamp_stage(command: WriteTimestamp | WriteTimestamp2) -> int:
    return command.stage if isinstance(command, WriteTimestamp2) else command.pipeline_stage
