"""Tracing rays, and the work on acceleration structures (radv_trace_rays, radv_acceleration_structure.c)."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial

from msgspec.structs import replace

from pm4.lowering.commands.registry import lowers
from pm4.lowering.cs.addresses import MemoryRow
from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.lowering.launching.dispatch import Grid, bound_program, dispatch
from pm4.lowering.meta.opaque import opaque_work
from pm4.lowering.pipeline.graphics_pipeline import COMPILER
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.memory import COPY_DATA
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import DWORD_MASK, ceil_div
from pm4.support.text import by
from pm4.trace.command import Command
from pm4.trace.commands.rays import (
    TABLES_BYTES,
    CmdBuildAccelerationStructures,
    CmdCopyAccelerationStructure,
    CmdCopyAccelerationStructureToMemory,
    CmdCopyMemoryToAccelerationStructure,
    CmdSetRayTracingPipelineStackSize,
    CmdTraceRays,
    CmdTraceRaysIndirect,
    CmdTraceRaysIndirect2,
    CmdWriteAccelerationStructuresProperties,
    TracesWithTables,
    structure_address,
)
from pm4.trace.record import QUERY_POOLS
from pm4.trace.work import Opaque, Region
from pm4.vk.registry import RAY_BIND_POINT

_TABLES_WITH_SIZE = 104  # The bytes of a VkTraceRaysIndirectCommand2KHR.
_ROW_AS_TILES = 0xFFFF_FFFF  # As the height: the launch is one row, which has been folded into tiles.
# Where the header of an acceleration structure keeps each answer.
_PROPERTIES = {"COMPACTED_SIZE": 32, "SERIALIZATION_SIZE": 40, "SIZE": 64, "SERIALIZATION_BOTTOM_LEVEL_POINTERS": 88}
_HEADER_GROWTH = 16


def _upload_tables(state: CommandBufferState, command: TracesWithTables, size: Sequence[int] = ()) -> GpuAddress:
    rows, offset = [], 0
    for kind, table in command.tables.items():
        start = state.addresses.place(table.device_address)
        numbers = [table.size] if kind == "raygen" else [table.size, table.stride]
        words: list[Number] = [
            *start.halves,
            *(number >> shift & DWORD_MASK for number in numbers for shift in (0, 32)),
        ]
        rows.append(MemoryRow(offset, words, f"the {kind} table"))
        offset += 4 * len(words)
    if size:
        rows.append(MemoryRow(offset, size, "the width, height and depth of the launch"))
    address = state.upload("shader binding tables", _TABLES_WITH_SIZE if size else TABLES_BYTES)
    state.device.describe(address, rows.copy)
    return address


def _point_at(state: CommandBufferState, pointers: Mapping[UserSgpr, GpuAddress]) -> None:
    program = bound_program(state, RAY_BIND_POINT)
    for slot, address in pointers.items():
        if slot in program.slots:
            what = "the shader binding tables" if slot is UserSgpr.RAY_TABLES else "the size of the launch"
            state.cs.set_registers(program.register_of(slot), address.halves, f"point at {what}")


def _trace(state: CommandBufferState, grid: Grid, size: GpuAddress, tables: GpuAddress | None) -> None:
    pointers = {UserSgpr.RAY_LAUNCH_SIZE: size}
    if tables is not None:
        pointers = {UserSgpr.RAY_TABLES: tables} | pointers
    with (
        state.unconditional() if state.driver.does(Behaviour.TRACES_ROWS_AS_GIVEN) else nullcontext(),
        state.cs.estimating(None if bound_program(state, RAY_BIND_POINT).has_facts else COMPILER),
    ):
        dispatch(state, replace(grid, bind_point=RAY_BIND_POINT), partial(_point_at, state, pointers))


def _grid_of(size: Sequence[int], group: Sequence[int]) -> Grid:
    groups = tuple(ceil_div(rays, full) for rays, full in zip(size, group, strict=True))
    last = tuple((rays - 1) % full + 1 for rays, full in zip(size, group, strict=True))
    return Grid(groups, last_group=last, why=f"a work-item for each of {by(size)} rays")


@lowers(CmdTraceRays)
def trace_rays(state: CommandBufferState, command: CmdTraceRays) -> None:
    group = bound_program(state, RAY_BIND_POINT).hardware_group
    width, height, depth = command.width, command.height, command.depth
    if height != 1 or width < group[0] or state.driver.does(Behaviour.TRACES_ROWS_AS_GIVEN):
        tables = _upload_tables(state, command, (width, height, depth))
        _trace(state, _grid_of((width, height, depth), group), tables + TABLES_BYTES, tables)
        return
    rest, tables = width % group[0], _upload_tables(state, command, (width, _ROW_AS_TILES, depth))
    _trace(state, _grid_of(((width - rest) // group[1], group[1], depth), group), tables + TABLES_BYTES, tables)
    if rest:
        grid = replace(_grid_of((rest, 1, depth), group), base=(width // group[0], 0, 0))
        _trace(state, grid, _upload_tables(state, command, (width, 1, depth)) + TABLES_BYTES, None)


@lowers(CmdTraceRaysIndirect)
def trace_rays_indirect(state: CommandBufferState, command: CmdTraceRaysIndirect) -> None:
    size = state.addresses.place(command.indirect_device_address)
    _trace(state, Grid(indirect=size, in_threads=True), size, _upload_tables(state, command))


@lowers(CmdTraceRaysIndirect2)
def trace_rays_from_memory(state: CommandBufferState, command: CmdTraceRaysIndirect2) -> None:
    tables = state.addresses.place(command.indirect_device_address)
    _trace(state, Grid(indirect=tables + TABLES_BYTES, in_threads=True), tables + TABLES_BYTES, tables)


@lowers(CmdSetRayTracingPipelineStackSize)
def set_stack_size(state: CommandBufferState, command: CmdSetRayTracingPipelineStackSize) -> None:
    state.has_ray_stack = bool(command.pipeline_stack_size)


@lowers(
    CmdBuildAccelerationStructures,
    CmdCopyAccelerationStructure,
    CmdCopyAccelerationStructureToMemory,
    CmdCopyMemoryToAccelerationStructure,
)
def work_on_structures(state: CommandBufferState, command: Command) -> None:
    for work in command.work(state.trace):
        assert isinstance(work, Opaque)
        opaque_work(state, work)


@lowers(CmdWriteAccelerationStructuresProperties)
def write_properties(state: CommandBufferState, command: CmdWriteAccelerationStructuresProperties) -> None:
    offset = _PROPERTIES.get(command.query_type.removeprefix("ACCELERATION_STRUCTURE_"), 0)
    if state.driver.does(Behaviour.GROWS_STRUCTURE_HEADER):
        offset += _HEADER_GROWTH
    pool = state.addresses.of(Region(command.query_pool, 0, 0, QUERY_POOLS))
    state.emit_cache_flush()
    for query, name in zip(command.queries, command.acceleration_structures, strict=True):
        state.cs.emit(
            COPY_DATA,
            f"copy the answer from the header of {name}",
            src_sel="MEMORY",
            dst_sel="MEMORY",
            count_sel="BITS_64",
            wr_confirm=1,
            src_address=state.addresses.place(structure_address(state.trace, name)) + offset,
            dst_address=pool + 8 * query,
        )
