"""Which hardware stages run a graphics pipeline's shaders, and which registers set them up.

In RADV: radv_precompute_registers_hw_vs, radv_precompute_registers_hw_ngg.
"""

from collections.abc import Container, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX9
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, EVALUATION, FRAGMENT, GEOMETRY, MESH, VERTEX, first_stage
from pm4.radv.driver import Driver, HardwareStage, Run
from pm4.radv.user_data import UserData, UserSgpr

COARSE_SHADING_REGISTERS = ("DB_VRS_OVERRIDE_CNTL", "PA_SC_VRS_OVERRIDE_CNTL")


class PlacedStage(NamedTuple):
    """A hardware stage, and the Vulkan stages that it runs."""

    hardware: HardwareStage
    stages: int

    @property
    def is_merged(self) -> bool:
        return self.hardware is HardwareStage.NGG or self.stages.bit_count() > 1

    def user_data_prefix(self, chip: Chip) -> str:
        name = "GS" if self.hardware is HardwareStage.NGG else self.hardware.value
        if chip.generation == GFX9:
            name = {"HS": "LS", "GS": "ES"}.get(name, name)
        return f"SPI_SHADER_USER_DATA_{name}_"

    def code_register(self, chip: Chip) -> str:
        """The register that points at its code. A merged stage uses that of its first half."""
        first_halves = {HardwareStage.HS: "LS", HardwareStage.GS: "ES", HardwareStage.NGG: "ES"}
        name = first_halves.get(self.hardware, self.hardware) if chip.merges_stages else self.hardware
        return f"SPI_SHADER_PGM_LO_{name}"


def place_stages(stages: int, is_ngg: bool, chip: Chip) -> list[PlacedStage]:
    """The hardware stages for a mask of Vulkan stages, in order. Without NGG, VS copies what a GS wrote."""

    def pair(first: PlacedStage, second: PlacedStage) -> list[PlacedStage]:
        return [second._replace(stages=first.stages | second.stages)] if chip.merges_stages else [first, second]

    placed, last = [], first_stage(stages)
    if stages & CONTROL:
        placed, last = pair(PlacedStage(HardwareStage.LS, VERTEX), PlacedStage(HardwareStage.HS, CONTROL)), EVALUATION
    if is_ngg:
        placed.append(PlacedStage(HardwareStage.NGG, last | stages & GEOMETRY))
    elif stages & GEOMETRY:
        placed += pair(PlacedStage(HardwareStage.ES, last), PlacedStage(HardwareStage.GS, GEOMETRY))
        placed.append(PlacedStage(HardwareStage.VS, 0))
    else:
        placed.append(PlacedStage(HardwareStage.VS, last))
    return [*placed, PlacedStage(HardwareStage.PS, FRAGMENT)]


class NamedRun(NamedTuple):
    """The registers of one write."""

    names: Sequence[str]
    is_paired: bool = False


def shader_runs(
    placed: Sequence[PlacedStage], user_data: Sequence[UserData], gpu: Gpu, driver: Driver
) -> list[NamedRun]:
    """Each run of registers that the driver may write to bind these stages, in its order."""
    runs: list[Run] = []
    stages, linking = list(zip(placed, [*user_data, UserData()], strict=False)), list(driver.linking_runs)
    if placed[0].stages & MESH:  # The driver goes by the stages' numbers, and the mesh stage's is the higher.
        stages.reverse()
    for stage, own in stages:
        own_runs = driver.stage_runs[stage.hardware]
        if stage.stages & MESH:
            own_runs = [linking.pop(0), *own_runs, *driver.mesh_runs]
        for run in own_runs:
            if not isinstance(run.first, UserSgpr):
                runs.append(run)
            elif run.first in own.slots:
                runs.append(run._replace(first=f"{stage.user_data_prefix(gpu.chip)}{own.slots[run.first]}"))
    return [
        NamedRun(_names(gpu, run.first, run.size), run.is_paired) for run in (*runs, *linking) if run.is_on(gpu.chip)
    ]


@cache
def _names(gpu: Gpu, first: str, count: int) -> Sequence[str]:
    table = registers_of(gpu)
    return [table.at(table[first].offset + 4 * i).name for i in range(count)]


def uses_ngg(registers: Container[str]) -> bool:
    return "GE_NGG_SUBGRP_CNTL" in registers


def shading_override(registers: Mapping[str, int]) -> int:
    return max(registers.get(register, 0) for register in COARSE_SHADING_REGISTERS)
