"""A dispatch: it emits all that binds and barriers have only marked, then launches the grid (radv_dispatch)."""

from collections.abc import Callable
from math import prod
from typing import Any

import msgspec

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX7, Queue
from pm4.hardware.registers import SH, registers_of
from pm4.lowering.cs.addresses import MemoryRow
from pm4.lowering.cs.emitter import Causes, Emitter
from pm4.lowering.cs.unknowns import LOST, GpuAddress
from pm4.lowering.launching import cp_dma, user_data
from pm4.lowering.launching.code_object import emit_kernel_arguments
from pm4.lowering.launching.predication import COPY_DWORDS, copy_dword, skip_unless_true
from pm4.lowering.pipeline.compute_program import ComputeProgram, may_hang, resource_limits
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.dispatch import DISPATCH_DIRECT, DISPATCH_INDIRECT
from pm4.packets.type3.flow import SET_BASE
from pm4.packets.type3.set_registers import LOAD_SH_REG_INDEX
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import DWORD_MASK
from pm4.support.text import by
from pm4.vk.registry import COMPUTE_BIND_POINT, RAY_BIND_POINT, STAGES_OF_BIND_POINT

_TRAVERSAL_PRIORITY = 1  # It rides in the low bits of the shader's address.
_ANY_WAIT = flush_bits.FLUSH_TARGETS | flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE


class Grid(msgspec.Struct, frozen=True, gc=False):
    """Groups from a base, or the address of their counts. `last_group` is the size of a smaller last one."""

    groups: tuple[int, ...] = ()
    base: tuple[int, ...] = (0, 0, 0)
    indirect: GpuAddress | None = None
    last_group: tuple[int, ...] = ()
    in_threads: bool = False  # Whether the counts in memory are of work-items.
    is_generated: bool = False  # Whether the GPU writes the packets that launch it.
    bind_point: int = COMPUTE_BIND_POINT
    why: str = ""  # The driver's reason for a dispatch of its own.


def _emit_user_data(state: CommandBufferState, program: ComputeProgram, grid: Grid) -> None:
    user_data.emit_set_pointers(state, grid.bind_point)
    if program.shader and program.shader.code_object:
        emit_kernel_arguments(state, program, program.shader, program.shader.code_object, grid.groups)
    else:
        user_data.emit_push_constants(state, grid.bind_point)


def _prepare_around_flush(state: CommandBufferState, program: ComputeProgram, grid: Grid, is_new: bool) -> bool:
    """With a wait to come, registers are best set while earlier waves still run. Returns whether to prefetch last."""
    will_wait = grid.is_generated or bool(state.pending_flush_bits & _ANY_WAIT)
    if will_wait:
        _set_program(state, program, grid.bind_point)
    state.emit_cache_flush()
    if is_new and not will_wait:
        cp_dma.prefetch(state, program)
    _emit_user_data(state, program, grid)
    if not will_wait:
        _set_program(state, program, grid.bind_point)
    if is_new and grid.is_generated:
        cp_dma.prefetch(state, program)
    return is_new and will_wait and not grid.is_generated


def bound_program(state: CommandBufferState, bind_point: int) -> ComputeProgram:
    (program,) = state.bind_points[bind_point].programs.values()
    assert isinstance(program, ComputeProgram)
    return program


def dispatch(
    state: CommandBufferState,
    grid: Grid,
    before: Callable[[], None] | None = None,
    launch: Callable[[CommandBufferState, ComputeProgram, Grid], None] | None = None,
) -> None:
    """`before` sets the user data that leads the rest. `launch` emits other packets in place of the dispatch's own."""
    point, program = state.bind_points[grid.bind_point], bound_program(state, grid.bind_point)
    runs_alone = may_hang(program.shader, state.chip) and not state.driver.does(Behaviour.SHRINKS_LARGE_GROUPS)
    if runs_alone:  # On these chips a large work-group must have the compute units to itself.
        state.add_flush_bits(flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE)
    is_new = point.programs is not point.emitted_programs
    if state.driver.does(Behaviour.SETS_STATE_BEFORE_FLUSH):
        with state.cs.buffering_shader_registers():
            if before:
                before()
            _set_program(state, program, grid.bind_point)
            _emit_user_data(state, program, grid)
        state.emit_cache_flush()
        prefetches, point.needs_prefetch = point.needs_prefetch, False
    else:
        if before:
            before()
        prefetches = _prepare_around_flush(state, program, grid, is_new)
    state.cs.reserve(30)
    if launch:
        launch(state, program, grid)
    elif grid.indirect is None:
        _launch(state, program, grid)
    else:
        _launch_indirect(state, program, grid.indirect, grid.in_threads)
    if prefetches:
        cp_dma.prefetch(state, program)
    if is_new:
        forget_compute_registers(state, user_data.SHARES_REGISTERS_WITH[grid.bind_point])
    if runs_alone:
        state.add_flush_bits(flush_bits.WAIT_COMPUTE)
    state.after_launch(flush_bits.WAIT_COMPUTE)


def forget_compute_registers(state: CommandBufferState, bind_point: int) -> None:
    """Another program has had the registers of this bind point."""
    state.bind_points[bind_point].emitted_programs = {}
    state.bind_points[bind_point].mark_sets_dirty()
    if state.driver.does(Behaviour.SETS_STATE_BEFORE_FLUSH):
        state.dirty_push_stages |= STAGES_OF_BIND_POINT[bind_point]


def _set_program(state: CommandBufferState, program: ComputeProgram, bind_point: int) -> None:
    point, bound = state.bind_points[bind_point], state.bound.points[bind_point]
    if point.emitted_programs is not point.programs:
        point.emitted_programs = point.programs
        causes = (bound.pipeline_command,) if bound.pipeline_command and bound.pipeline == program.name else ()
        emit_program(state.cs, program, causes)
        if bind_point == RAY_BIND_POINT:
            _point_at_traversal(state, program, causes)
    if bind_point == RAY_BIND_POINT:
        _switch_ray_stack(state, program)


def emit_at_bind(state: CommandBufferState) -> None:
    """A compute shader object is set up as it is bound, and is not prefetched (radv_bind_compute_shader)."""
    state.compute.emitted_programs, state.compute.needs_prefetch = {}, False
    _set_program(state, bound_program(state, COMPUTE_BIND_POINT), COMPUTE_BIND_POINT)


def _point_at_traversal(state: CommandBufferState, program: ComputeProgram, causes: Causes) -> None:
    if UserSgpr.RAY_STACK_BASE in program.slots:
        register = program.register_of(UserSgpr.RAY_STACK_BASE)
        why = "say where in its scratch memory a ray's stack starts"
        state.cs.set_registers(register, [program.known_registers[register]], why, causes)
    if UserSgpr.RAY_TRAVERSAL in program.slots:
        register = program.register_of(UserSgpr.RAY_TRAVERSAL)
        address = state.device.place(ShaderPart(program.name, UserSgpr.RAY_TRAVERSAL), 4096)
        halves = (
            [address.low]
            if state.driver.does(Behaviour.SHORTENS_TRAVERSAL_POINTER)
            else (address + _TRAVERSAL_PRIORITY).halves
        )
        state.cs.set_registers(register, halves, "point at the shader that walks the acceleration structures", causes)


def _switch_ray_stack(state: CommandBufferState, program: ComputeProgram) -> None:
    settings = program.rsrc[1]
    if state.has_ray_stack:
        state.scratch_bytes = max(state.scratch_bytes, 1)
        settings = settings | 1 if isinstance(settings, int) else settings  # The lowest bit is scratch_en.
    state.cs.set_registers("COMPUTE_PGM_RSRC2", [settings], "say whether the rays keep a stack in scratch memory")


def emit_program(cs: Emitter, program: ComputeProgram, causes: Causes) -> None:
    """The registers that set a compute shader up (radv_emit_compute_shader)."""
    cs.reserve(25 if cs.chip.has_workgroup_processors else 22)
    cs.set_registers("COMPUTE_PGM_LO", [program.address.bits(8, 32)], f"point at the code of {program.name}", causes)
    if program.shader is None:
        return
    lds = f", and {program.lds_bytes} bytes of LDS" if program.lds_bytes else ""
    why = f"say what each wave needs: its registers, {program.user_data.count} of them filled with user data{lds}"
    cs.set_registers("COMPUTE_PGM_RSRC1", program.rsrc[:2], why, causes)
    if cs.chip.has_workgroup_processors:
        cs.set_registers("COMPUTE_PGM_RSRC3", program.rsrc[2:], "set the compiler's remaining choices", causes)
    size = program.hardware_group
    limits = resource_limits(size, program.wave_size, cs.chip)
    cs.set_registers(
        "COMPUTE_RESOURCE_LIMITS", [limits], "say how to spread a work-group's waves over the SIMDs", causes
    )
    cs.set_registers("COMPUTE_NUM_THREAD_X", size, f"a work-group is {by(size)} work-items", causes)


def initiator(state: CommandBufferState, program: ComputeProgram) -> dict[str, Any]:
    fields: dict[str, Any] = {"shader_type": 1, "compute_shader_en": 1, "order_mode": state.chip.generation >= GFX7}
    if state.chip.has_workgroup_processors:
        fields["tunnel_enable"] = 1
        fields["cs_w32_en"] = program.wave_size == 32 if program.shader else LOST
    if state.is_predicated and state.target.queue is Queue.GRAPHICS:
        fields["predicate"] = 1
    return fields


def _launch(state: CommandBufferState, program: ComputeProgram, grid: Grid) -> None:
    fields = initiator(state, program)
    if grid.last_group and program.shader:
        sizes = zip(program.hardware_group, grid.last_group, strict=True)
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
        x, y, z = (max(groups - 1, 0) * full + (last if groups > 0 else 0) & DWORD_MASK for groups, full, last in ends)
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


def _launch_indirect(state: CommandBufferState, program: ComputeProgram, counts: GpuAddress, in_threads: bool) -> None:
    if in_threads:
        state.cs.set_registers(
            "COMPUTE_NUM_THREAD_X", program.hardware_group, "the firmware divides the rays into work-groups"
        )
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
    fields = initiator(state, program) | {"force_start_at_000": 1}
    if in_threads:
        fields["use_thread_dimensions"] = 1
    why = f"launch as many {'rays' if in_threads else 'work-groups'} as the buffer says"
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
