"""Device-generated commands: a shader turns records in a buffer into packets, which the queue then runs."""

from collections.abc import Sequence

import msgspec

from pm4.support.findings import CommandRef
from pm4.trace.command import Command
from pm4.trace.commands.ranges import check_places, regions_at
from pm4.trace.errors import refuse_command
from pm4.trace.objects.device import Objects
from pm4.trace.objects.generated import IndirectCommandsLayoutUsage
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.record import CommandLayoutName, PipelineName
from pm4.trace.scalars import U32, U64, Bool32, ShaderStages
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Access, Dispatching, Drawing, Opaque, OpaqueKind, Region, Tracing, Work
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS, COMPUTE_BIND_POINT, GRAPHICS_BIND_POINT, RAY_BIND_POINT

_EXPLICIT = IndirectCommandsLayoutUsage.of("EXPLICIT_PREPROCESS")


class Generates(Command, kw_only=True):
    """The members of a VkGeneratedCommandsInfoEXT."""

    ignored = ("indirectExecutionSet", "stateCommandBuffer")
    chained = ("VkGeneratedCommandsPipelineInfoEXT",)
    indirect_commands_layout: CommandLayoutName
    pipeline: PipelineName
    shader_stages: ShaderStages
    indirect_address: DeviceAddress
    indirect_address_size: U64
    preprocess_address: DeviceAddress
    preprocess_size: U64
    max_sequence_count: U32 = 1
    sequence_count_address: DeviceAddress | None = None
    max_draw_count: U32 = 0

    def check(self, trace: Objects) -> None:
        check_places(trace, indirectAddress=self.indirect_address, preprocessAddress=self.preprocess_address)
        check_places(trace, sequenceCountAddress=self.sequence_count_address)

    def preparation(self, trace: Objects, stage: int, kind: str) -> Opaque:
        operands = {"the records": self.indirect_address, "the memory for the packets": self.preprocess_address}
        read = regions_at(trace, self.indirect_address, self.indirect_address_size)
        if self.sequence_count_address:
            operands["the count"] = self.sequence_count_address
            read += regions_at(trace, self.sequence_count_address, 4)
        return Opaque(OpaqueKind.PREPARE, stage, operands, [Access(region, stage, ACCESS(kind)) for region in read])


class CmdPreprocessGeneratedCommands(Generates, kw_only=True):
    def work(self, trace: Objects) -> Sequence[Opaque]:
        work, kind = (
            self.preparation(trace, sync_scopes.PREPROCESS, "COMMAND_PREPROCESS_READ"),
            ACCESS("COMMAND_PREPROCESS_WRITE"),
        )
        regions = regions_at(trace, self.preprocess_address, self.preprocess_size)
        written = [Access(region, work.stage, kind, is_write=True) for region in regions]
        return (msgspec.structs.replace(work, touched=[*work.touched, *written]),)


class CmdExecuteGeneratedCommands(Generates, kw_only=True):
    is_preprocessed: Bool32 = 0

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        layout = bound.trace.indirect_commands_layouts[self.indirect_commands_layout]
        if bound.points[layout.bind_point].pipeline != self.pipeline and not bound.trace.recorded:
            raise refuse_command(ref, f"needs pipeline {self.pipeline!r} to be bound")

    def work(self, trace: Objects) -> Sequence[Work]:
        layout = trace.indirect_commands_layouts[self.indirect_commands_layout]
        packets = next(iter(regions_at(trace, self.preprocess_address, self.preprocess_size)), None)
        launches: dict[int, Work] = {
            COMPUTE_BIND_POINT: Dispatching(None, indirect=packets),
            RAY_BIND_POINT: Tracing(()),
            GRAPHICS_BIND_POINT: Drawing(
                is_indexed=layout.has("DRAW_INDEXED", "DRAW_INDEXED_COUNT"),
                is_mesh=layout.has("DRAW_MESH_TASKS", "DRAW_MESH_TASKS_COUNT"),
                indirect=packets or Region("", 0, 0),
                most=self.max_sequence_count,
            ),
        }
        if layout.flags & _EXPLICIT:
            return (launches[layout.bind_point],)
        return self.preparation(trace, sync_scopes.INDIRECT, "INDIRECT_COMMAND_READ"), launches[layout.bind_point]
