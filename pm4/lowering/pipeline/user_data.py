"""Giving a shader's inputs their user-data registers, where no probe has told them (radv_declare_shader_args)."""

from typing import NamedTuple

import msgspec

from pm4.hardware.chips import Chip
from pm4.hardware.compute import grid_registers
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserData, UserSgpr
from pm4.shader.model import Shader

INLINE_BESIDE_POINTER = 8
SLOT_WIDTHS = {
    UserSgpr.PROLOG: 2,
    UserSgpr.CULLING_VIEWPORT: 4,
    UserSgpr.RAY_TABLES: 2,
    UserSgpr.RAY_LAUNCH_SIZE: 2,
}


class ShaderInputs(NamedTuple):
    """What a shader wants in user data. `early` inputs come before the descriptor sets, and `late` ones last."""

    sets: frozenset[int] = frozenset()
    push_dwords: frozenset[int] = frozenset()  # Those that it reads at fixed offsets.
    indexes_push_constants: bool = False
    has_dynamic_buffers: bool = False
    early: tuple[UserSgpr, ...] = ()
    late: tuple[UserSgpr, ...] = ()

    def merged(self, other: "ShaderInputs") -> "ShaderInputs":
        """The inputs of two stages that run as one program."""
        return ShaderInputs(
            self.sets | other.sets,
            self.push_dwords | other.push_dwords,
            self.indexes_push_constants or other.indexes_push_constants,
            self.has_dynamic_buffers or other.has_dynamic_buffers,
            self.early + other.early,
            tuple(dict.fromkeys(self.late + other.late)),
        )


def inputs_of(shader: Shader, has_dynamic_buffers: bool) -> ShaderInputs:
    """The descriptors and push constants that reflection finds a shader to read."""
    return ShaderInputs(frozenset(shader.sets), shader.push_dwords, bool(shader.other_push_dwords), has_dynamic_buffers)


def slot_width(slot: UserSgpr, user_data: UserData, chip: Chip) -> int:
    """How many registers an input takes."""
    if slot is UserSgpr.INLINE_PUSH:
        return len(user_data.inline)
    return grid_registers(chip) if slot is UserSgpr.GRID_SIZE else SLOT_WIDTHS.get(slot, 1)


def allocate_user_data(inputs: ShaderInputs, registers: range, chip: Chip, driver: Driver) -> UserData:
    """Sets come first, then as many push constants as fit. A pointer leads to the rest."""
    has_dynamic_pointer = inputs.has_dynamic_buffers and driver.does(Behaviour.POINTS_AT_DYNAMIC_BUFFERS)
    needs_pointer = inputs.indexes_push_constants or (inputs.has_dynamic_buffers and not has_dynamic_pointer)
    fixed = sum(slot_width(slot, UserData(), chip) for slot in inputs.early + inputs.late) + has_dynamic_pointer
    free = len(registers) - fixed - (needs_pointer or bool(inputs.push_dwords))
    has_set_table = len(inputs.sets) > free
    free -= 1 if has_set_table else len(inputs.sets)
    inline = sorted(inputs.push_dwords)
    if needs_pointer or len(inline) > free + 1:
        needs_pointer, inline = True, inline[: max(min(free, INLINE_BESIDE_POINTER), 0)]

    order: list[UserSgpr | int] = [*inputs.early, *([UserSgpr.SET_TABLE] if has_set_table else sorted(inputs.sets))]
    if needs_pointer:
        order.append(UserSgpr.PUSH_POINTER)
    if has_dynamic_pointer:
        order.append(UserSgpr.DYNAMIC_BUFFERS)
    placed, register = UserData({}, {}, tuple(inline)), registers.start
    for wanted in (*order, UserSgpr.INLINE_PUSH, *inputs.late):
        if isinstance(wanted, UserSgpr):
            placed.slots[wanted] = register
            register += slot_width(wanted, placed, chip)
        else:
            placed.sets[wanted] = register
            register += 1
    return msgspec.structs.replace(placed, count=register)
