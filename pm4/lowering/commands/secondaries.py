"""Running secondary command buffers, and labels."""

from pm4.hardware.generations import Queue
from pm4.lowering.commands import cp_dma
from pm4.lowering.core.emitter import CHAIN_DWORDS
from pm4.lowering.core.state import CommandBufferState
from pm4.lowering.core.table import lowers
from pm4.lowering.core.unknowns import GpuAddress
from pm4.packets.type3.flow import INDIRECT_BUFFER
from pm4.trace.commands.control import CmdExecuteCommands, CmdInsertDebugUtilsLabel


def address_of(state: CommandBufferState) -> GpuAddress:
    """Where a secondary lies."""
    return state.addresses.alloc_64bit(
        f"command buffer {state.name}", 4 * state.cs.size, identity=f"commands {state.name}"
    )


@lowers(CmdExecuteCommands)
def execute(state: CommandBufferState, command: CmdExecuteCommands) -> None:
    """Call the secondaries, or copy them in: there is one level of calls, and none on a compute queue."""
    secondaries = [state.device.recorded(name, state.target.queue) for name in command.command_buffers]
    state.emit_cache_flush()
    cp_dma.wait_until_idle(state)
    can_call = state.target.queue is Queue.GRAPHICS and state.trace.command_buffers[state.name].level == "primary"
    for secondary in secondaries:
        if can_call:
            state.secondaries.append(secondary)
            why = f"call the secondary command buffer {secondary.name}"
            state.cs.emit(INDIRECT_BUFFER, why, address=address_of(secondary), ib_size=secondary.cs.size)
        else:
            for packet in secondary.cs.packets[:-CHAIN_DWORDS]:
                assert packet.origin is not None
                state.cs.add(packet.data, packet.layout, packet.origin)
        for bind_point, point in secondary.bind_points.items():
            if point.emitted_programs:
                state.bind_points[bind_point].emitted_programs = point.emitted_programs
        state.scratch_bytes = max(state.scratch_bytes, secondary.scratch_bytes)
    for point in state.bind_points.values():
        point.dirty_sets.update(point.set_addresses)


@lowers(CmdInsertDebugUtilsLabel)
def label(state: CommandBufferState, command: CmdInsertDebugUtilsLabel) -> None:
    """RADV makes packets of a label only while it records a thread trace."""
