"""Judging a dispatch by what its SPIR-V says, where there are no facts to say what the compiler made of it."""

from collections.abc import Hashable, Iterator, Mapping
from typing import cast

from pm4.analysis.check.push_constants import find_push_constants
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified
from pm4.analysis.compare.steps import Step
from pm4.execution.dispatch_state import DispatchState, with_reserved_registers
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.registers import Launch
from pm4.hardware.compute import RESERVED_REGISTERS, USER_DATA_REGISTERS, grid_registers
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.addresses import MemoryRow
from pm4.lowering.cs.unknowns import known, stand_in
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.packets.unresolved import Uncertain, unknown_bits
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import ComputeShader
from pm4.support.dwords import align_up

_LDS_ALLOCATION = 1024  # Later drivers round the size up to what the hardware hands out.


def _may_have_scratch(context: Context, launch: Launch) -> bool:
    if launch.registers.get(context.table["COMPUTE_TMPRING_SIZE"].offset) is None:
        return True
    return all(DrawRegisters(launch).number("COMPUTE_TMPRING_SIZE", name) for name in ("waves", "wavesize"))


def of_any_dispatch(context: Context, program: ComputeProgram, mine: Launch, theirs: Launch) -> list[Remark]:
    """What holds with facts too: the scratch memory, and where an indirect grid's size is loaded from."""
    remarks: list[Remark] = []
    if program.scratch_bytes and program.has_facts and not _may_have_scratch(context, theirs):
        remarks.append(Difference("COMPUTE_TMPRING_SIZE", "room for its scratch memory", "none"))
    if (
        program.user_data.grid is not None
        and mine.arguments is not None
        and context.gpu.chip.loads_grid_size_into_registers
    ):
        remarks += context.address(
            "the address from which the shader gets the grid's size", mine.loaded_from or 0, theirs.loaded_from or 0
        )
    return remarks


class ReflectedPrograms:
    """Judges a dispatch by its shader's SPIR-V, where no facts say how it was compiled."""

    def __init__(self, lowered: Lowered) -> None:
        self._lowered, self._chip, self._is_recorded = lowered, lowered.gpu.chip, lowered.trace.recorded
        self._table = registers_of(lowered.gpu)
        self._first = self._table["COMPUTE_USER_DATA_0"].offset
        self._rsrc1, self._rsrc2 = self._table["COMPUTE_PGM_RSRC1"].offset, self._table["COMPUTE_PGM_RSRC2"].offset
        self._reserved = lowered.driver.reserved_user_data(self._chip)
        self._programs: dict[Hashable, list[Remark]] = {}

    def judge(
        self, context: Context, program: ComputeProgram, expected: Step, found: Step
    ) -> tuple[list[Remark], dict[int, int]]:
        """Also gives the dump's register for each of the model's whose place is certain."""
        mine, theirs, state = cast(Launch, expected.work), cast(Launch, found.work), cast(DispatchState, found.state)
        shader = cast(ComputeShader, program.shader)
        if state.lds_bytes is None:
            return [Difference("COMPUTE_PGM_RSRC2", "set", None)], {}
        key = program, theirs.registers.get(self._rsrc1), theirs.registers.get(self._rsrc2)
        if key not in self._programs:
            self._programs[key] = list(self._settings(program, shader, theirs, state))
        remarks = self._programs[key] + of_any_dispatch(context, program, mine, theirs)
        if shader.code_object:
            return remarks, {offset: offset for offset in range(self._first, self._first + 4 * USER_DATA_REGISTERS, 4)}
        registers = with_reserved_registers(theirs, state).user_data[RESERVED_REGISTERS - self._reserved :]
        shift, moved = len(state.user_data) - len(registers), {}
        if (grid := program.user_data.grid) is not None:
            width = grid_registers(self._chip)
            registers = registers[:-width]
            moved = {grid + i: len(registers) + i for i in range(width)}
        layout, differences = find_push_constants(
            program, self._pushed(program, mine), registers, self._reserved, len(state.user_data) >= USER_DATA_REGISTERS
        )
        if layout:
            certain = {*layout.sets.values(), *layout.slots.values()} - {grid, layout.slots.get(UserSgpr.INLINE_PUSH)}
            inline = (
                range(layout.first_inline, layout.first_inline + len(layout.inline))
                if layout is program.user_data
                else ()
            )
            moved |= {number: number for number in (*certain, *inline)}
        return [*remarks, *differences], {
            self._first + 4 * ours: self._first + 4 * (other + shift) for ours, other in moved.items()
        }

    def _pushed(self, program: ComputeProgram, launch: Launch) -> dict[int, int | None]:
        """The push constants by dword, from the model's registers and its upload."""
        layout, push = program.user_data, dict[int, int | None]()
        pointer = None if layout.push_pointer is None else launch.registers.get(self._first + 4 * layout.push_pointer)
        if type(pointer) is Uncertain and pointer.address and (block := self._lowered.block(pointer.address.symbol)):
            rows = (row for row in block.rows() if isinstance(row, MemoryRow))
            push = {row.offset // 4 + i: known(word) for row in rows for i, word in enumerate(row.words)}
        values = (launch.registers.get(self._first + 4 * (layout.first_inline + i)) for i in range(len(layout.inline)))
        return push | {
            dword: None if unknown_bits(value) else value for dword, value in zip(layout.inline, values, strict=True)
        }

    def _settings(
        self, program: ComputeProgram, shader: ComputeShader, launch: Launch, state: DispatchState
    ) -> Iterator[Remark]:
        if (
            not min(_least_lds(program, shader, self._is_recorded), program.lds_bytes)
            <= (state.lds_bytes or 0)
            <= align_up(program.lds_bytes, _LDS_ALLOCATION)
        ):
            yield Difference("LDS", f"{program.lds_bytes} bytes", state.lds_bytes)
        read = DrawRegisters(launch)
        if shader.code_object:  # It states its own settings.
            stated = {"COMPUTE_PGM_RSRC1": program.rsrc[0], "the size of a wave": program.wave_size}
            for (name, value), found in zip(
                stated.items(), (read.number("COMPUTE_PGM_RSRC1"), state.wave_size), strict=True
            ):
                if isinstance(value, int) and value != found:
                    yield Difference(name, value, found)
        else:
            yield Unverified.COMPILER
        # Compilers find a work-item's place in its group in several ways, but all need the group's ids.
        register, stated_ids = self._table["COMPUTE_PGM_RSRC2"], program.rsrc[1]
        may_be_dead = self._is_recorded and bool(shader.spec_bytes.keys() - set(shader.size_spec_ids))
        for name in () if may_be_dead else ("tgid_x_en", "tgid_y_en", "tgid_z_en"):
            wanted = (
                stand_in(stated_ids[name])
                if isinstance(stated_ids, Mapping)
                else register.field(name).number(stand_in(stated_ids))
            )
            if wanted and not read.number(register.name, name):
                yield Difference(f"{register.name}.{name}", 1, 0, reason="the shader reads that id of its work-group")


def _least_lds(program: ComputeProgram, shader: ComputeShader, is_recorded: bool) -> int:
    if program.has_facts or shader.least_lds_bytes is None:
        return program.lds_bytes
    if not (is_recorded and shader.spec_bytes.keys() - set(shader.size_spec_ids)):
        return shader.least_lds_bytes
    # Specialization can make parts of a real program's shared arrays dead in ways that reflection does not see.
    # Only a group of one wave can share values with no LDS at all.
    return int(shader.work_items > program.wave_size)
