"""Copies, fills and updates. Small ones go by DMA, and large ones become dispatches of the driver's own shaders."""

from collections.abc import Iterator
from contextlib import contextmanager

from pm4.lowering.commands import cp_dma
from pm4.lowering.commands.dispatch import Grid, dispatch
from pm4.lowering.commands.user_data import bind_program
from pm4.lowering.core.addresses import Placed
from pm4.lowering.core.compute_program import Program, compile_program
from pm4.lowering.core.state import Recording, user_data_register
from pm4.packets.type3.memory import WRITE_DATA
from pm4.shader.model import Shader
from pm4.support.dwords import DWORD_MASK, align_up, ceil_div
from pm4.trace import commands as c
from pm4.trace.model import Pipeline

_SHADER_FROM_BYTES = 4096
_UPLOAD_FROM_BYTES = 1024
_GROUP, _BYTES_PER_ITEM = 64, 16


def _prefers_shader(rec: Recording, size: int, is_in_host_memory: bool) -> bool:
    return size >= _SHADER_FROM_BYTES and not (is_in_host_memory and rec.chip.prefers_dma_for_host_memory)


def _own_program(rec: Recording, what: str, dwords: int) -> Program:
    name = f"the driver's {what} shader"
    if name not in rec.device.programs:
        shader = Shader(what, (_GROUP, 1, 1), push_dwords=frozenset(range(dwords)), group_ids=(True, False, False))
        address = rec.places.near(name, 256, identity=name)
        rec.device.programs[name] = compile_program(
            name, shader, Pipeline(), address, rec.chip, align_up(4 * dwords, 16), 0
        )
    return rec.device.programs[name]


def _run_own_shader(rec: Recording, what: str, size: int, values: list[int], meaning: str) -> None:
    users, program = rec.program, _own_program(rec, what, len(values))
    bind_program(rec, program)
    items = ceil_div(size, _BYTES_PER_ITEM)
    groups = ceil_div(items, _GROUP)
    register = user_data_register(program.user_data.first_inline)
    why = f"tell the driver's shader {meaning}; each work-item moves {_BYTES_PER_ITEM} bytes"
    grid = Grid((groups & DWORD_MASK, 1, 1), last_group=items - (groups - 1) * _GROUP)
    dispatch(rec, grid, lambda: rec.set_registers(register, values, why))
    bind_program(rec, users or program)
    rec.is_push_dirty = True


def fill(rec: Recording, destination: Placed, size: int, value: int, is_in_host_memory: bool) -> bool:
    """Returns whether a shader did it."""
    if _prefers_shader(rec, size, is_in_host_memory):
        values = [*destination.halves, (size - _BYTES_PER_ITEM) & DWORD_MASK, value]
        _run_own_shader(rec, "fill", size, values, "the address, the last offset and the value")
        return True
    if size:
        cp_dma.fill(rec, destination, size, value)
    return False


def _copy(rec: Recording, source: Placed, destination: Placed, size: int, is_in_host_memory: bool) -> None:
    if (size | source | destination) % 4 == 0 and _prefers_shader(rec, size, is_in_host_memory):
        values = [*source.halves, *destination.halves, (size - _BYTES_PER_ITEM) & DWORD_MASK]
        _run_own_shader(rec, "copy", size, values, "the source, the destination and the last offset")
    elif size:
        cp_dma.copy(rec, source, destination, size)


@contextmanager
def _unconditional(rec: Recording) -> Iterator[None]:
    """Conditional rendering does not apply to transfers."""
    was_predicated, rec.is_predicated = rec.is_predicated, False
    yield
    rec.is_predicated = was_predicated


def _is_host(rec: Recording, *buffers: str) -> bool:
    return any(rec.trace.buffers[name].memory == "host" for name in buffers)


def fill_buffer(rec: Recording, command: c.FillBuffer) -> None:
    size = rec.trace.buffers[command.dst_buffer].extent(command.dst_offset, command.size) & ~3
    destination = rec.places.buffer(command.dst_buffer, command.dst_offset)
    with _unconditional(rec):
        fill(rec, destination, size, rec.places.dword(command.data[0]), _is_host(rec, command.dst_buffer))


def copy_buffer(rec: Recording, command: c.CopyBuffer) -> None:
    with _unconditional(rec):
        for region in command.regions:
            source = rec.places.buffer(command.src_buffer, region.src_offset)
            destination = rec.places.buffer(command.dst_buffer, region.dst_offset)
            _copy(rec, source, destination, region.size, _is_host(rec, command.src_buffer, command.dst_buffer))


def update_buffer(rec: Recording, command: c.UpdateBuffer) -> None:
    destination, size = rec.places.buffer(command.dst_buffer, command.dst_offset), 4 * len(command.data)
    if size >= _UPLOAD_FROM_BYTES:
        is_in_host_memory = _is_host(rec, command.dst_buffer) or not rec.chip.uploads_to_video_memory
        with _unconditional(rec):
            _copy(rec, rec.upload("update's data", size), destination, size, is_in_host_memory)
    elif size:
        rec.pay()
        rec.emit_data(
            WRITE_DATA,
            f"write {size} bytes to {command.dst_buffer} from the packet itself",
            [rec.places.dword(value) for value in command.data],
            dst_sel="MEMORY" if rec.target.is_mec else "MEMORY_GRBM",
            wr_confirm=1,
            address=destination,
        )
