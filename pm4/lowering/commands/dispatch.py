"""A dispatch: it pays for all that binds and barriers have only noted, then launches the grid."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX7, Queue
from pm4.hardware.registers import SH, registers_of
from pm4.lowering.commands import cp_dma, user_data
from pm4.lowering.commands.predication import COPY_DWORDS, copy_dword, skip_unless_true
from pm4.lowering.core.addresses import LOST, Block, Placed
from pm4.lowering.core.compute_program import Program, may_hang, resource_limits
from pm4.lowering.core.state import Recording, user_data_register
from pm4.packets.type3.dispatch import DISPATCH_DIRECT, DISPATCH_INDIRECT
from pm4.packets.type3.flow import SET_BASE
from pm4.packets.type3.set_registers import LOAD_SH_REG_INDEX
from pm4.support.text import by

_ANY_WAIT = flush_bits.FLUSH_TARGETS | flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE


class Grid(NamedTuple):
    """Groups from a base, or the address of their counts. `last_group` is the width of a smaller last one."""

    groups: tuple[int, ...] = ()
    base: tuple[int, ...] = (0, 0, 0)
    indirect: Placed | None = None
    last_group: int = 0


def dispatch(rec: Recording, grid: Grid, give_inputs: Callable[[], None] | None = None) -> None:
    program = rec.program
    assert program is not None
    is_new = program is not rec.emitted_program
    runs_alone = may_hang(program.shader, rec.chip)
    if runs_alone:  # On these chips a large work-group must have the compute units to itself.
        rec.owe(flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE)
    # With a wait to come, registers are best set while earlier waves still run, and the prefetch can go last.
    will_wait = rec.owed & _ANY_WAIT
    if is_new and will_wait:
        _set_program(rec, program)
    rec.pay()
    if is_new and not will_wait:
        cp_dma.prefetch(rec, program)
    user_data.emit_set_pointers(rec, program)
    if give_inputs:
        give_inputs()
    elif program.shader and program.shader.code_object:
        user_data.emit_kernel_arguments(rec, program.shader, program.shader.code_object, grid.groups)
    else:
        user_data.emit_push_constants(rec, program)
    if is_new and not will_wait:
        _set_program(rec, program)
    if grid.indirect is None:
        _launch(rec, program, grid)
    else:
        _launch_indirect(rec, program, grid.indirect)
    if is_new and will_wait:
        cp_dma.prefetch(rec, program)
    if runs_alone:
        rec.owe(flush_bits.WAIT_COMPUTE)


def _set_program(rec: Recording, program: Program) -> None:
    rec.emitted_program = program
    bind = rec.bound.pipeline_command
    causes = (bind,) if bind and rec.bound.pipeline == program.name else ()
    rec.set_registers("COMPUTE_PGM_LO", [program.address.bits(8, 32)], f"point at the code of {program.name}", causes)
    if program.shader is None:
        return
    lds = f", and {program.lds_bytes} bytes of LDS" if program.lds_bytes else ""
    why = f"say what each wave needs: its registers, {program.user_data.count} of them filled with user data{lds}"
    rec.set_registers("COMPUTE_PGM_RSRC1", program.rsrc[:2], why, causes)
    if rec.chip.has_workgroup_processors:
        rec.set_registers("COMPUTE_PGM_RSRC3", program.rsrc[2:], "set the compiler's remaining choices", causes)
    size = program.shader.workgroup_size
    limits = resource_limits(size, program.wave_size, rec.chip)
    rec.set_registers(
        "COMPUTE_RESOURCE_LIMITS", [limits], "say how to spread a work-group's waves over the SIMDs", causes
    )
    rec.set_registers("COMPUTE_NUM_THREAD_X", size, f"a work-group is {by(size)} work-items", causes)


def _initiator(rec: Recording, program: Program) -> dict[str, Any]:
    fields: dict[str, Any] = {"shader_type": 1, "compute_shader_en": 1, "order_mode": rec.generation >= GFX7}
    if rec.chip.has_workgroup_processors:
        fields["tunnel_enable"] = 1
        fields["cs_w32_en"] = program.wave_size == 32 if program.shader else LOST
    if rec.is_predicated and rec.target.queue is Queue.GRAPHICS:
        fields["predicate"] = 1
    return fields


def _launch(rec: Recording, program: Program, grid: Grid) -> None:
    fields = _initiator(rec, program)
    if grid.last_group and program.shader:
        sizes = zip(program.shader.workgroup_size, (grid.last_group, 1, 1), strict=True)
        values = [{"num_thread_full": full, "num_thread_partial": last} for full, last in sizes]
        rec.set_registers("COMPUTE_NUM_THREAD_X", values, f"the last work-group has {grid.last_group} work-items")
        fields["partial_tg_en"] = 1
    if program.user_data.grid is not None:
        _give_grid_size(rec, user_data_register(program.user_data.grid), grid.groups)
    x, y, z = grid.groups
    if any(grid.base):
        rec.set_registers("COMPUTE_START_X", grid.base, "start at this work-group; the dispatch then names the end")
        x, y, z = x + grid.base[0], y + grid.base[1], z + grid.base[2]
    else:
        fields["force_start_at_000"] = 1
    skip_unless_true(rec, 5)
    waves = f" in waves of {program.wave_size}" if program.shader else ""
    rec.emit_counts(DISPATCH_DIRECT, f"launch {by(grid.groups)} work-groups{waves}", (x, y, z), **fields)


def _give_grid_size(rec: Recording, register: str, groups: tuple[int, ...]) -> None:
    if rec.chip.loads_grid_size_into_registers:
        rec.set_registers(register, groups, "the shader reads the number of work-groups, so pass it")
        return
    address = rec.upload("grid size", 12)
    rec.device.blocks[address.symbol or ""] = lambda: Block(
        address.symbol or "", address, [(0, list(groups), "work-groups")]
    )
    rec.set_registers(register, address.halves, "the shader reads the number of work-groups, so point at a copy")


def _launch_indirect(rec: Recording, program: Program, counts: Placed) -> None:
    if program.user_data.grid is not None:
        register = user_data_register(program.user_data.grid)
        if rec.chip.loads_grid_size_into_registers:
            index = (registers_of(rec.target.gpu)[register].offset - SH.start) // 4
            why = "the shader reads the number of work-groups, so load it from the buffer"
            rec.emit(LOAD_SH_REG_INDEX, why, address=counts, reg_offset=index, num_dwords=3)
        else:
            rec.set_registers(
                register, counts.halves, "the shader reads the number of work-groups, so point at the buffer"
            )
    fields = _initiator(rec, program) | {"force_start_at_000": 1}
    why = "launch as many work-groups as the buffer says"
    if not rec.target.is_mec:
        rec.emit(
            SET_BASE,
            "say where the work-group counts are",
            shader_type=1,
            base_index="INDIRECT_ARGUMENTS",
            address=counts,
        )
        skip_unless_true(rec, 3)
        rec.emit(DISPATCH_INDIRECT, why, **fields)
        return
    must_move = rec.chip.needs_aligned_indirect_dispatch and counts % 32 != 0
    skip_unless_true(rec, 4 + must_move * 3 * COPY_DWORDS)
    if must_move:
        aligned = rec.upload("aligned counts", 12, alignment=32)
        for at in (0, 4, 8):
            copy_dword(
                rec,
                counts.plus(at),
                aligned.plus(at),
                "this queue needs the counts at a multiple of 32 bytes, so copy them",
            )
        counts = aligned
    rec.emit(DISPATCH_INDIRECT, why, address=counts, **fields)
