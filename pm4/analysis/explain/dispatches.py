"""A dispatch of a trace, from its groups down to its lanes."""

from collections.abc import Mapping
from typing import NamedTuple

from pm4.analysis.explain.arguments import ArgumentPath
from pm4.lowering.cs.addresses import DriverMemory
from pm4.support.dwords import ceil_div
from pm4.support.findings import CommandRef


class ExplainedDispatch(NamedTuple):
    """`groups` is None for an indirect dispatch, and the sizes are None where a recording lacks the shader."""

    command: CommandRef
    pipeline: str
    groups: tuple[int, int, int] | None
    workgroup_size: tuple[int, int, int] | None
    wave_size: int | None
    lds_bytes: int
    arguments: list[ArgumentPath]
    sets: Mapping[int, DriverMemory]  # What the driver has written for each bound set.

    @property
    def group_count(self) -> int | None:
        return self.groups and self.groups[0] * self.groups[1] * self.groups[2]

    @property
    def items_per_group(self) -> int | None:
        return self.workgroup_size and self.workgroup_size[0] * self.workgroup_size[1] * self.workgroup_size[2]

    @property
    def waves_per_group(self) -> int | None:
        return self.items_per_group and self.wave_size and ceil_div(self.items_per_group, self.wave_size)

    def _over_all_groups(self, each: int | None) -> int | None:
        return None if each is None or self.group_count is None else each * self.group_count

    @property
    def work_items(self) -> int | None:
        return self._over_all_groups(self.items_per_group)

    @property
    def waves(self) -> int | None:
        return self._over_all_groups(self.waves_per_group)

    @property
    def idle_lanes(self) -> int | None:
        """Those of a group's last wave that have no work-item."""
        return self._over_all_groups(self.items_per_group and self.wave_size and -self.items_per_group % self.wave_size)
