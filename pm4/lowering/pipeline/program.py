"""What the driver makes of a shader of any stage: where its code is, and which user-data register holds what."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.hardware.compute import RESERVED_REGISTERS, USER_DATA_REGISTERS
from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.shader.model import ComputeShader, Shader
from pm4.trace.objects.pipelines import CompiledShaderInfo

INLINE_BESIDE_POINTER = 8


class UserData(NamedTuple):
    """Which user-data register holds what, by its number."""

    sets: dict[int, int]
    set_table: int | None  # With too many sets, one pointer leads to a table of them all.
    push_pointer: int | None
    first_inline: int
    inline: tuple[int, ...]  # The dwords of the push constants that are in registers themselves.
    grid: int | None
    count: int  # type: ignore[assignment]  # It hides tuple.count, which nothing needs.
    dynamic_pointer: int | None = None  # For dynamic buffers. Up to Mesa 25 it is the push constants' own.


class ShaderInputs(NamedTuple):
    """What a compiled shader wants to be given."""

    sets: list[int]
    has_set_table: bool
    has_push_pointer: bool
    inline: list[int]
    uses_grid_size: bool


def grid_registers(chip: Chip) -> int:
    return 3 if chip.loads_grid_size_into_registers else 2


def foreseen_inputs(shader: ComputeShader, has_dynamic_buffers: bool, chip: Chip) -> ShaderInputs:
    """Foresee the inputs: sets first, then push constants in what is left, with a pointer unless all fit."""
    reads_push = bool(shader.push_dwords or shader.other_push_dwords) or has_dynamic_buffers
    free = USER_DATA_REGISTERS - RESERVED_REGISTERS - shader.uses_grid_size * grid_registers(chip) - reads_push
    has_set_table = len(shader.sets) > free
    free -= 1 if has_set_table else len(shader.sets)
    inline = sorted(shader.push_dwords)
    needs_pointer = bool(shader.other_push_dwords) or has_dynamic_buffers or len(inline) > free + 1
    if needs_pointer:
        del inline[min(free, INLINE_BESIDE_POINTER) :]
    return ShaderInputs(shader.sets, has_set_table, needs_pointer, inline, shader.uses_grid_size)


def allocate_user_data(inputs: ShaderInputs, chip: Chip) -> UserData:
    """Give each input its registers, in the order of radv_declare_shader_args."""
    first = RESERVED_REGISTERS
    sets = {} if inputs.has_set_table else {number: first + i for i, number in enumerate(inputs.sets)}
    pointer = first + (inputs.has_set_table or len(sets))
    inline = pointer + inputs.has_push_pointer
    grid = inline + len(inputs.inline)
    return UserData(
        sets,
        first if inputs.has_set_table else None,
        pointer if inputs.has_push_pointer else None,
        inline,
        tuple(inputs.inline),
        grid if inputs.uses_grid_size else None,
        grid + inputs.uses_grid_size * grid_registers(chip),
        pointer if inputs.has_push_pointer else None,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    """`shader` is None where a recording lacks the code; then only the address is of any use."""

    user_data_prefix: str  # Each hardware stage has user-data registers of its own.
    name: str
    shader: Shader | None
    merged: tuple[Shader, ...] = ()  # Those of later stages that run in the same program, as from gfx9 on.
    address: GpuAddress
    code_bytes: Number
    wave_size: int = 64
    scratch_bytes: int = 0
    user_data: UserData = field(default=UserData({}, None, None, 0, (), None, 0))
    push_bytes: int = 0
    dynamic_buffers: int = 0
    has_facts: bool = False
    facts: CompiledShaderInfo | None = None
    slots: Mapping[str, int] = field(default_factory=dict)  # The user data that only graphics stages have.
    has_estimated_slots: bool = False
    code_register: str = "COMPUTE_PGM_LO"
    code_hash: str = ""
    code_size: int = 0
    instance: int = 0
    vertex_descriptors: int = 0

    @property
    def shaders(self) -> tuple[Shader, ...]:
        return (self.shader, *self.merged) if self.shader else self.merged

    @property
    def sets(self) -> list[int]:
        """The descriptor sets that its shaders use."""
        return sorted({number for each in self.shaders for number in each.sets})

    @property
    def dynamic_start(self) -> int:
        """The byte behind their pointer at which the dynamic buffers' descriptors start."""
        return self.push_bytes if self.user_data.dynamic_pointer == self.user_data.push_pointer else 0

    def user_data_register(self, number: int) -> str:
        return f"{self.user_data_prefix}{number}"

    def register_of(self, slot: str) -> str:
        return self.user_data_register(self.slots[slot])
