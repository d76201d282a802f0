"""Commands that steer others: secondary command buffers, conditional rendering and labels."""

from collections.abc import Sequence

from pm4.support.findings import CommandRef
from pm4.trace.command import Command, StateCommand
from pm4.trace.commands.ranges import check_range
from pm4.trace.errors import refuse_command, require_multiple
from pm4.trace.objects.device import Objects
from pm4.trace.record import BufferName, CommandBufferName
from pm4.trace.scalars import U32, U64, ConditionFlags, Stages
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Predicating, Region, Timestamping
from pm4.vk.registry import STAGE


class CmdExecuteCommands(StateCommand):
    """The work is that of the secondaries' own commands."""

    command_buffers: list[CommandBufferName]

    def called(self) -> Sequence[str]:
        return self.command_buffers


class CmdBeginConditionalRendering(Command):
    buffer: BufferName
    offset: U64 = 0
    flags: ConditionFlags = 0

    def check(self, trace: Objects) -> None:
        check_range(trace, self.buffer, self.offset, 4, "buffer")
        require_multiple(self.offset, 4, "offset")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        if bound.predicate is not None:
            raise refuse_command(ref, "comes inside conditional rendering")
        (bound.predicate,) = self.work(bound.trace)

    def work(self, trace: Objects) -> Sequence[Predicating]:
        return (Predicating(Region(self.buffer, self.offset, 4), bool(self.flags)),)


class CmdEndConditionalRendering(StateCommand):
    def apply(self, bound: BindState, ref: CommandRef) -> None:
        if bound.predicate is None:
            raise refuse_command(ref, "comes outside conditional rendering")
        bound.predicate = None


class CmdInsertDebugUtilsLabel(StateCommand):
    also = ("vkCmdBeginDebugUtilsLabel", "vkCmdEndDebugUtilsLabel")
    label_name: str = ""
    color: list[float] = []


class CmdSetDeviceMask(StateCommand):
    """RADV's groups have one device each."""

    device_mask: U32 = 1


class CmdWriteBufferMarkerAMD(Command):
    """Write a dword once earlier work has left a stage. Programs use it to leave a trail for a hang."""

    dst_buffer: BufferName
    marker: U32
    dst_offset: U64 = 0
    pipeline_stage: Stages = STAGE("BOTTOM_OF_PIPE")

    def check(self, trace: Objects) -> None:
        check_range(trace, self.dst_buffer, self.dst_offset, 4, "dstBuffer")

    def work(self, trace: Objects) -> Sequence[Timestamping]:
        return (Timestamping(Region(self.dst_buffer, self.dst_offset, 4), self.pipeline_stage),)
