"""Timestamps, and resetting query pools."""

from pm4.hardware import flush_bits
from pm4.lowering.commands import transfers
from pm4.lowering.core.state import CommandBufferState
from pm4.lowering.core.table import lowers
from pm4.packets.type3.memory import COPY_DATA
from pm4.support.dwords import DWORD_MASK
from pm4.trace.commands.queries import CmdResetQueryPool, CmdWriteTimestamp, CmdWriteTimestamp2
from pm4.trace.objects import TIMESTAMPS
from pm4.vk.registry import STAGE


@lowers(CmdWriteTimestamp, CmdWriteTimestamp2)
def write_timestamp(state: CommandBufferState, command: CmdWriteTimestamp | CmdWriteTimestamp2) -> None:
    address = state.addresses.of(command.results)
    state.emit_cache_flush()
    if command.work(state.trace)[0].after == STAGE("TOP_OF_PIPE"):
        state.cs.emit(
            COPY_DATA,
            "write the GPU's clock at once",
            src_sel="GPU_CLOCK",
            dst_sel="MEMORY",
            count_sel="BITS_64",
            wr_confirm=1,
            dst_address=address,
        )
    else:
        state.flusher.at_end_of_pipe(
            "BOTTOM_OF_PIPE_TS", "write the GPU's clock when all earlier work is done", address, 0, "GPU_CLOCK"
        )
    state.query_flush_bits |= (
        flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_L2 | flush_bits.INVALIDATE_VECTOR
    )
    state.query_flush_bits |= flush_bits.FLUSH_TARGETS if state.chip.flushes_targets_by_event else 0


@lowers(CmdResetQueryPool)
def reset_queries(state: CommandBufferState, command: CmdResetQueryPool) -> None:
    """Fill the queries with ones, which mark a timestamp that is not there yet."""
    if state.trace.query_pools[command.query_pool].query_type != TIMESTAMPS:
        state.device.not_lowered[state.cs.command] = command.cmd
        return
    state.add_flush_bits(state.query_flush_bits)
    address = state.addresses.of(command.results)
    if transfers.fill(state, address, command.results.size, DWORD_MASK, is_in_host_memory=True):
        state.add_flush_bits(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR | flush_bits.INVALIDATE_L2)
