"""A dispatch: it emits all that binds and barriers have only marked, then launches the grid (radv_dispatch)."""

from math import prod
from typing import Any, NamedTuple

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX7, Queue
from pm4.hardware.registers import SH, registers_of
from pm4.lowering.cs.addresses import MemoryRow
from pm4.lowering.cs.unknowns import LOST, GpuAddress
from pm4.lowering.launching import cp_dma, user_data
from pm4.lowering.launching.code_object import emit_kernel_arguments
from pm4.lowering.launching.predication import COPY_DWORDS, copy_dword, skip_unless_true
from pm4.lowering.pipeline.compute_program import ComputeProgram, may_hang, resource_limits
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.dispatch import DISPATCH_DIRECT, DISPATCH_INDIRECT
from pm4.packets.type3.flow import SET_BASE
from pm4.packets.type3.set_registers import LOAD_SH_REG_INDEX
from pm4.radv.behaviours import Behaviour
from pm4.support.dwords import DWORD_MASK
from pm4.support.text import by
from pm4.vk.registry import COMPUTE_BIND_POINT, COMPUTE_STAGE

_ANY_WAIT = flush_bits.FLUSH_TARGETS | flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE


class Grid(NamedTuple):
    """Groups from a base, or the address of their counts. `last_group` is the size of a smaller last one."""

    groups: tuple[int, ...] = ()
    base: tuple[int, ...] = (0, 0, 0)
    indirect: GpuAddress | None = None
    last_group: tuple[int, ...] = ()
    why: str = ""  # The driver's reason for a dispatch of its own.


def _emit_user_data(state: CommandBufferState, program: ComputeProgram, grid: Grid) -> None:
    user_data.emit_set_pointers(state, COMPUTE_BIND_POINT)
    if program.shader and program.shader.code_object:
        emit_kernel_arguments(state, program, program.shader, program.shader.code_object, grid.groups)
    else:
        user_data.emit_push_constants(state, COMPUTE_BIND_POINT)


def _prepare_around_flush(state: CommandBufferState, program: ComputeProgram, grid: Grid) -> bool:
    """With a wait to come, registers are best set while earlier waves still run. Returns whether to prefetch last."""
    is_new = state.compute.programs is not state.compute.emitted_programs
    will_wait = bool(state.pending_flush_bits & _ANY_WAIT)
    if will_wait:
        _set_program(state, program)
    state.emit_cache_flush()
    if is_new and not will_wait:
        cp_dma.prefetch(state, program)
    _emit_user_data(state, program, grid)
    _set_program(state, program)
    return is_new and will_wait


def dispatch(state: CommandBufferState, grid: Grid) -> None:
    program = state.compute.programs[COMPUTE_STAGE]
    assert isinstance(program, ComputeProgram)
    runs_alone = may_hang(program.shader, state.chip) and not state.driver.does(Behaviour.SHRINKS_LARGE_GROUPS)
    if runs_alone:  # On these chips a large work-group must have the compute units to itself.
        state.add_flush_bits(flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE)
    if state.driver.does(Behaviour.SETS_STATE_BEFORE_FLUSH):
        with state.cs.buffering_shader_registers():
            _set_program(state, program)
            _emit_user_data(state, program, grid)
        state.emit_cache_flush()
        prefetches, state.compute.needs_prefetch = state.compute.needs_prefetch, False
    else:
        prefetches = _prepare_around_flush(state, program, grid)
    state.cs.reserve(30)
    if grid.indirect is None:
        _launch(state, program, grid)
    else:
        _launch_indirect(state, program, grid.indirect)
    if prefetches:
        cp_dma.prefetch(state, program)
    if runs_alone:
        state.add_flush_bits(flush_bits.WAIT_COMPUTE)


def _set_program(state: CommandBufferState, program: ComputeProgram) -> None:
    if state.compute.emitted_programs is state.compute.programs:
        return
    state.compute.emitted_programs = state.compute.programs
    state.cs.reserve(25 if state.chip.has_workgroup_processors else 22)
    bind = state.bound.compute.pipeline_command
    causes = (bind,) if bind and state.bound.compute.pipeline == program.name else ()
    state.cs.set_registers(
        "COMPUTE_PGM_LO", [program.address.bits(8, 32)], f"point at the code of {program.name}", causes
    )
    if program.shader is None:
        return
    lds = f", and {program.lds_bytes} bytes of LDS" if program.lds_bytes else ""
    why = f"say what each wave needs: its registers, {program.user_data.count} of them filled with user data{lds}"
    state.cs.set_registers("COMPUTE_PGM_RSRC1", program.rsrc[:2], why, causes)
    if state.chip.has_workgroup_processors:
        state.cs.set_registers("COMPUTE_PGM_RSRC3", program.rsrc[2:], "set the compiler's remaining choices", causes)
    size = program.hardware_group
    limits = resource_limits(size, program.wave_size, state.chip)
    state.cs.set_registers(
        "COMPUTE_RESOURCE_LIMITS", [limits], "say how to spread a work-group's waves over the SIMDs", causes
    )
    state.cs.set_registers("COMPUTE_NUM_THREAD_X", size, f"a work-group is {by(size)} work-items", causes)


def _initiator(state: CommandBufferState, program: ComputeProgram) -> dict[str, Any]:
    fields: dict[str, Any] = {"shader_type": 1, "compute_shader_en": 1, "order_mode": state.chip.generation >= GFX7}
    if state.chip.has_workgroup_processors:
        fields["tunnel_enable"] = 1
        fields["cs_w32_en"] = program.wave_size == 32 if program.shader else LOST
    if state.is_predicated and state.target.queue is Queue.GRAPHICS:
        fields["predicate"] = 1
    return fields


def _launch(state: CommandBufferState, program: ComputeProgram, grid: Grid) -> None:
    fields = _initiator(state, program)
    if grid.last_group and program.shader:
        sizes = zip(program.shader.workgroup_size, grid.last_group, strict=True)
        values = [{"num_thread_full": full, "num_thread_partial": last} for full, last in sizes]
        state.cs.set_registers(
            "COMPUTE_NUM_THREAD_X", values, f"the last work-group has {prod(grid.last_group)} work-items"
        )
        fields["partial_tg_en"] = 1
    if program.user_data.grid is not None:
        _emit_grid_size(state, program.user_data_register(program.user_data.grid), grid.groups)
    x, y, z = grid.groups
    if any(grid.base):
        state.cs.set_registers(
            "COMPUTE_START_X", grid.base, "start at this work-group; the dispatch then names the end"
        )
        x, y, z = x + grid.base[0], y + grid.base[1], z + grid.base[2]
    else:
        fields["force_start_at_000"] = 1
    if state.chip.counts_threads_on_compute and state.target.queue is Queue.COMPUTE and program.shader:
        size = program.shader.workgroup_size
        ends = zip((x, y, z), size, grid.last_group or size, strict=True)
        x, y, z = (max(groups - 1, 0) * full + last * (groups > 0) & DWORD_MASK for groups, full, last in ends)
        fields["use_thread_dimensions"] = 1
    skip_unless_true(state, 5)
    waves = f" in waves of {program.wave_size}" if program.shader else ""
    why = f"launch {by(grid.groups)} work-groups{waves}" + (f": {grid.why}" if grid.why else "")
    state.cs.launch(DISPATCH_DIRECT, why, program, (x, y, z), **fields)


def _emit_grid_size(state: CommandBufferState, register: str, groups: tuple[int, ...]) -> None:
    if state.chip.loads_grid_size_into_registers:
        state.cs.set_registers(register, groups, "the shader reads the number of work-groups, so pass it")
        return
    address = state.upload("grid size", 12)
    state.device.describe(address, lambda: [MemoryRow(0, groups, "work-groups")])
    state.cs.set_registers(register, address.halves, "the shader reads the number of work-groups, so point at a copy")


def _launch_indirect(state: CommandBufferState, program: ComputeProgram, counts: GpuAddress) -> None:
    if program.user_data.grid is not None:
        register = program.user_data_register(program.user_data.grid)
        if state.chip.loads_grid_size_into_registers:
            index = (registers_of(state.target.gpu)[register].offset - SH.start) // 4
            why = "the shader reads the number of work-groups, so load it from the buffer"
            state.cs.emit(LOAD_SH_REG_INDEX, why, address=counts, reg_offset=index, num_dwords=3)
        else:
            state.cs.set_registers(
                register, counts.halves, "the shader reads the number of work-groups, so point at the buffer"
            )
    fields = _initiator(state, program) | {"force_start_at_000": 1}
    why = "launch as many work-groups as the buffer says"
    if not state.target.is_mec:
        state.cs.emit(
            SET_BASE,
            "say where the work-group counts are",
            shader_type=1,
            base_index="INDIRECT_ARGUMENTS",
            address=counts,
        )
        skip_unless_true(state, 3)
        state.cs.launch(DISPATCH_INDIRECT, why, program, **fields)
        return
    must_move = state.chip.needs_aligned_indirect_dispatch and counts % 32 != 0
    skip_unless_true(state, 4 + must_move * 3 * COPY_DWORDS)
    if must_move:
        aligned = state.upload("aligned counts", 12, alignment=32)
        for at in (0, 4, 8):
            copy_dword(
                state,
                counts + at,
                aligned + at,
                "this queue needs the counts at a multiple of 32 bytes, so copy them",
            )
        counts = aligned
    state.cs.launch(DISPATCH_INDIRECT, why, program, address=counts, **fields)
