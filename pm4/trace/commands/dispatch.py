"""Commands that launch compute shaders."""

import operator
from collections.abc import Sequence
from typing import Any, ClassVar

from pm4.hardware.compute import Triple
from pm4.support.findings import CommandRef
from pm4.trace.command import Command
from pm4.trace.commands.ranges import check_range
from pm4.trace.errors import Broken, require_multiple
from pm4.trace.objects.device import Objects
from pm4.trace.record import BufferName, PipelineName
from pm4.trace.scalars import U32, U64
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Dispatching, Region, Work


class Dispatches(Command):
    """A command that launches the bound compute pipeline."""

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.compute.require_inputs(ref)


class CmdDispatch(Dispatches):
    group_count_x: U32
    group_count_y: U32 = 1
    group_count_z: U32 = 1

    @property
    def groups(self) -> Triple:
        return self.group_count_x, self.group_count_y, self.group_count_z

    @property
    def base(self) -> Triple:
        return 0, 0, 0

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Dispatching(self.groups, self.base),)


class CmdDispatchBase(CmdDispatch):
    base_group_x: U32 = 0
    base_group_y: U32 = 0
    base_group_z: U32 = 0

    @property
    def base(self) -> Triple:
        return self.base_group_x, self.base_group_y, self.base_group_z

    def check(self, trace: Objects) -> None:
        if max(map(operator.add, self.base, self.groups)) >> 32:
            raise Broken("the base and the count together do not fit 32 bits")


class CmdDispatchIndirect(Dispatches):
    buffer: BufferName
    offset: U64 = 0

    @property
    def counts(self) -> Region:
        return Region(self.buffer, self.offset, 12)

    def check(self, trace: Objects) -> None:
        check_range(trace, *self.counts[:3], "buffer")
        require_multiple(self.offset, 4, "offset")

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Dispatching(None, indirect=self.counts),)


class EnqueueKernel(Command):
    """OpenCL's launch. Loading turns it into the Vulkan commands that an OpenCL-on-Vulkan layer would record."""

    call: ClassVar[str] = "clEnqueueNDRangeKernel"
    kernel: PipelineName
    global_work_size: list[U32]
    local_work_size: list[U32] = []
    global_work_offset: list[U32] = []
    args: list[Any] | dict[str, Any] = []
