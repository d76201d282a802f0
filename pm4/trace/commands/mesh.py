"""Draws by mesh shaders, which task shaders may launch."""

from collections.abc import Sequence

import msgspec

from pm4.support.dwords import DWORD_MASK
from pm4.trace.commands.draws import CmdDrawIndirect, CmdDrawIndirectCount, Draws
from pm4.trace.objects.device import Objects
from pm4.trace.scalars import U32
from pm4.trace.work import Drawing


class CmdDrawMeshTasks(Draws):
    is_mesh = True
    group_count_x: U32
    group_count_y: U32 = 1
    group_count_z: U32 = 1

    def work(self, trace: Objects) -> Sequence[Drawing]:
        x, y, z = self.group_count_x, self.group_count_y, self.group_count_z
        return (Drawing(((x * y * z & DWORD_MASK, 0, 0),), is_mesh=True, groups=(x, y, z)),)


class CmdDrawMeshTasksIndirect(CmdDrawIndirect):
    is_mesh = True

    def work(self, trace: Objects) -> Sequence[Drawing]:
        return (msgspec.structs.replace(super().work(trace)[0], is_mesh=True),)


class CmdDrawMeshTasksIndirectCount(CmdDrawIndirectCount):
    is_mesh = True

    def work(self, trace: Objects) -> Sequence[Drawing]:
        return (msgspec.structs.replace(super().work(trace)[0], is_mesh=True),)
