"""Copies, fills and updates. Small ones go by DMA, and large ones become dispatches of the driver's own shaders."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pm4.lowering.commands import cp_dma
from pm4.lowering.commands.dispatch import Grid, dispatch
from pm4.lowering.commands.user_data import bind_programs
from pm4.lowering.core.compute_program import compile_program
from pm4.lowering.core.descriptors import value_rows
from pm4.lowering.core.program import Program
from pm4.lowering.core.state import CommandBufferState
from pm4.lowering.core.table import lowers
from pm4.lowering.core.unknowns import GpuAddress, Number
from pm4.packets.type3.memory import WRITE_DATA
from pm4.shader.model import ComputeShader
from pm4.support.dwords import DWORD_MASK, align_up, ceil_div
from pm4.trace.captured_facts import own_shader_name
from pm4.trace.commands.transfers import CmdCopyBuffer, CmdFillBuffer, CmdUpdateBuffer
from pm4.trace.objects import Pipeline
from pm4.trace.work import Region
from pm4.vk.registry import COMPUTE_BIND_POINT, COMPUTE_STAGE

_SHADER_FROM_BYTES = 4096
_UPLOAD_FROM_BYTES = 1024
_GROUP, _BYTES_PER_ITEM = 64, 16


def _prefers_shader(state: CommandBufferState, size: int, is_in_host_memory: bool) -> bool:
    return size >= _SHADER_FROM_BYTES and not (is_in_host_memory and state.chip.prefers_dma_for_host_memory)


def _own_programs(state: CommandBufferState, what: str, dwords: int) -> Mapping[int, Program]:
    name = own_shader_name(what)
    if name not in state.device.programs:
        shader = ComputeShader(
            what, workgroup_size=(_GROUP, 1, 1), push_dwords=frozenset(range(dwords)), group_ids=(True, False, False)
        )
        address = state.addresses.alloc_32bit(name, 256, identity=name)
        program = compile_program(name, shader, Pipeline(), address, state.chip, align_up(4 * dwords, 16), 0)
        if known := state.device.own_code.get(what):
            first, _, third = (known.registers.get(f"COMPUTE_PGM_RSRC{i}", 0) for i in (1, 2, 3))
            program = replace(
                program, rsrc=(first, program.rsrc[1], third), code_bytes=known.prefetch_size or program.code_bytes
            )
        state.device.programs[name] = {COMPUTE_STAGE: program}
    return state.device.programs[name]


def _run_own_shader(state: CommandBufferState, what: str, size: int, values: Sequence[Number], meaning: str) -> None:
    users, own = state.compute.programs, _own_programs(state, what, len(values))
    bind_programs(state, COMPUTE_BIND_POINT, own)
    program = own[COMPUTE_STAGE]
    items = ceil_div(size, _BYTES_PER_ITEM)
    groups = ceil_div(items, _GROUP)
    register = program.user_data_register(program.user_data.first_inline)
    why = f"tell the driver's shader {meaning}; each work-item moves {_BYTES_PER_ITEM} bytes"
    grid = Grid((groups & DWORD_MASK, 1, 1), last_group=items - (groups - 1) * _GROUP)
    dispatch(state, grid, lambda: state.cs.set_registers(register, values, why))
    bind_programs(state, COMPUTE_BIND_POINT, users or own)
    state.dirty_push_stages |= COMPUTE_STAGE


def fill(state: CommandBufferState, destination: GpuAddress, size: int, value: Number, is_in_host_memory: bool) -> bool:
    """Returns whether a shader did it."""
    if _prefers_shader(state, size, is_in_host_memory):
        values: list[Number] = [*destination.halves, (size - _BYTES_PER_ITEM) & DWORD_MASK, value]
        _run_own_shader(state, "fill", size, values, "the address, the last offset and the value")
        return True
    if size:
        cp_dma.fill(state, destination, size, value)
    return False


def _copy(
    state: CommandBufferState, source: GpuAddress, destination: GpuAddress, size: int, is_in_host_memory: bool
) -> None:
    if not (size % 4 or source % 4 or destination % 4) and _prefers_shader(state, size, is_in_host_memory):
        values: list[Number] = [*source.halves, *destination.halves, (size - _BYTES_PER_ITEM) & DWORD_MASK]
        _run_own_shader(state, "copy", size, values, "the source, the destination and the last offset")
    elif size:
        cp_dma.copy(state, source, destination, size)


@contextmanager
def _unconditional(state: CommandBufferState) -> Iterator[None]:
    """Conditional rendering does not apply to transfers."""
    was_predicated, state.is_predicated = state.is_predicated, False
    yield
    state.is_predicated = was_predicated


def _is_host(state: CommandBufferState, *regions: Region) -> bool:
    return any(state.trace.buffers[each.name].memory == "host" for each in regions)


@lowers(CmdFillBuffer)
def fill_buffer(state: CommandBufferState, command: CmdFillBuffer) -> None:
    destination, value = command.work(state.trace)[0].destination, command.data[0]
    with _unconditional(state):
        fill(
            state,
            state.addresses.of(destination),
            destination.size,
            state.addresses.dword(value),
            _is_host(state, destination),
        )


@lowers(CmdCopyBuffer)
def copy_buffer(state: CommandBufferState, command: CmdCopyBuffer) -> None:
    with _unconditional(state):
        for copy in command.work(state.trace):
            assert copy.source is not None
            source, destination = state.addresses.of(copy.source), state.addresses.of(copy.destination)
            _copy(state, source, destination, copy.destination.size, _is_host(state, copy.source, copy.destination))


@lowers(CmdUpdateBuffer)
def update_buffer(state: CommandBufferState, command: CmdUpdateBuffer) -> None:
    (update,) = command.work(state.trace)
    destination, size = state.addresses.of(update.destination), update.destination.size
    if size >= _UPLOAD_FROM_BYTES:
        is_in_host_memory = _is_host(state, update.destination) or not state.chip.uploads_to_video_memory
        with _unconditional(state):
            source = state.upload("update's data", size)
            state.device.describe(source, lambda: value_rows(list(map(state.addresses.dword, command.data))))
            _copy(state, source, destination, size, is_in_host_memory)
    elif size:
        state.emit_cache_flush()
        state.cs.emit_data(
            WRITE_DATA,
            f"write {size} bytes to {command.dst_buffer} from the packet itself",
            [state.addresses.dword(value) for value in command.data],
            dst_sel="MEMORY" if state.target.is_mec else "MEMORY_GRBM",
            wr_confirm=1,
            address=destination,
        )
