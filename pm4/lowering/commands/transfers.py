"""Copies, fills and updates of buffers.

In RADV: radv_CmdUpdateBuffer, radv_CmdFillBuffer, radv_CmdCopyBuffer2.
"""

from pm4.lowering.commands.registry import in_command_scope, lowers
from pm4.lowering.descriptors.sets import value_rows
from pm4.lowering.meta import buffers
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.memory import WRITE_DATA
from pm4.trace.commands.transfers import CmdCopyBuffer, CmdFillBuffer, CmdUpdateBuffer
from pm4.trace.work import Region

_UPLOAD_FROM_BYTES = 1024


def _is_host(state: CommandBufferState, *regions: Region) -> bool:
    return any(state.trace.buffers[region.name].memory == "host" for region in regions)


@lowers(CmdFillBuffer)
@in_command_scope
def fill_buffer(state: CommandBufferState, command: CmdFillBuffer) -> None:
    destination, value = command.work(state.trace)[0].destination, command.data[0]
    with state.unconditional():
        buffers.fill(
            state,
            state.addresses.of(destination),
            destination.size,
            state.addresses.dword(value),
            _is_host(state, destination),
        )


@lowers(CmdCopyBuffer)
@in_command_scope
def copy_buffer(state: CommandBufferState, command: CmdCopyBuffer) -> None:
    with state.unconditional():
        for copy in command.work(state.trace):
            assert copy.source is not None
            source, destination = state.addresses.of(copy.source), state.addresses.of(copy.destination)
            buffers.copy(
                state, source, destination, copy.destination.size, _is_host(state, copy.source, copy.destination)
            )


@lowers(CmdUpdateBuffer)
@in_command_scope
def update_buffer(state: CommandBufferState, command: CmdUpdateBuffer) -> None:
    (update,) = command.work(state.trace)
    destination, size = state.addresses.of(update.destination), update.destination.size
    if size >= _UPLOAD_FROM_BYTES:
        is_in_host_memory = _is_host(state, update.destination) or not state.driver.uploads_to_video_memory(state.chip)
        with state.unconditional():
            source = state.upload("update's data", size)
            state.device.describe(source, lambda: value_rows(list(map(state.addresses.dword, command.data))))
            buffers.copy(state, source, destination, size, is_in_host_memory)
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
