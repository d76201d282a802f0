"""Barriers, events and timestamps."""

from pm4.hardware import flush_bits
from pm4.lowering.commands import cp_dma, transfers
from pm4.lowering.core.barrier_flushes import DMA_STAGES, TRANSFER_STAGES, VERTEX_STAGES, cache_actions, waits_for
from pm4.lowering.core.state import CommandBufferState
from pm4.lowering.core.unknowns import GpuAddress
from pm4.packets.type3.memory import COPY_DATA, WRITE_DATA
from pm4.support.dwords import DWORD_MASK
from pm4.trace import commands as c
from pm4.vk.registry import STAGE

_TOP, _BOTTOM, _COMPUTE = STAGE("TOP_OF_PIPE"), STAGE("BOTTOM_OF_PIPE"), STAGE("COMPUTE_SHADER")
_UP_TO_FETCH = _TOP | STAGE("DRAW_INDIRECT VERTEX_INPUT")
_UP_TO_PIXELS = _TOP | VERTEX_STAGES | STAGE("FRAGMENT_SHADING_RATE_ATTACHMENT EARLY_FRAGMENT_TESTS FRAGMENT_SHADER")
_TIMESTAMP_BYTES = 8


def barrier(state: CommandBufferState, barriers: list[c.Barrier], has_images: bool = False) -> None:
    """Leave what the barriers need pending, as radv_barrier does. Only a wait for DMA is emitted at once."""
    sources = destinations = actions = 0
    for each in barriers:
        sources |= each.src_stages
        destinations |= each.dst_stages
        actions |= cache_actions(each, state.chip)
    if has_images or destinations not in (0, _BOTTOM):
        actions |= waits_for(sources)
    state.add_flush_bits(actions)
    if sources & DMA_STAGES:
        cp_dma.wait_until_idle(state)


def _event(state: CommandBufferState, name: str) -> GpuAddress:
    return state.addresses.alloc_64bit(f"event {name}", 8, identity=f"event {name}")


def write_dwords(
    state: CommandBufferState, address: GpuAddress, values: list[int], why: str, by_prefetcher: bool
) -> None:
    engine = "PFP" if by_prefetcher else "ME"
    state.cs.emit_data(WRITE_DATA, why, values, dst_sel="MEMORY", wr_confirm=1, address=address, engine_sel=engine)


def signal_event(state: CommandBufferState, command: c.SetEvent | c.SetEvent2 | c.ResetEvent) -> None:
    """Write an event's value from the earliest point of the pipeline that lies after the given stages."""
    stages, value = c.signal_stages(command), int(not isinstance(command, c.ResetEvent))
    address, verb = _event(state, command.event), f"{'set' if value else 'reset'} event {command.event}"
    state.emit_cache_flush()
    if stages & (DMA_STAGES | TRANSFER_STAGES):
        cp_dma.wait_until_idle(state)
    if not stages & ~_UP_TO_FETCH:
        write_dwords(state, address, [value], f"{verb} at once", by_prefetcher=not stages & ~_TOP)
    elif not stages & ~_UP_TO_PIXELS:
        state.flusher.at_end_of_pipe("PS_DONE", f"{verb} when earlier pixel shaders are done", address, value)
    elif stages == _COMPUTE:
        state.flusher.at_end_of_pipe("CS_DONE", f"{verb} when earlier dispatches are done", address, value)
    else:
        state.flusher.at_end_of_pipe("BOTTOM_OF_PIPE_TS", f"{verb} when all earlier work is done", address, value)


def wait_events(state: CommandBufferState, command: c.WaitEvents | c.WaitEvents2) -> None:
    if isinstance(command, c.WaitEvents) and not command.events:
        return
    for name in command.events:
        state.flusher.wait_for(_event(state, name), 1, f"wait until event {name} is set")
    if isinstance(command, c.WaitEvents):
        barrier(state, [c.Barrier(command.src_stage_mask, 0, command.src_stage_mask, 0)])
    barrier(state, command.barriers(), command.has_images())


def _query(state: CommandBufferState, pool: str, number: int) -> GpuAddress:
    size = _TIMESTAMP_BYTES * state.trace.query_pools[pool].query_count
    return state.addresses.alloc_64bit(f"query pool {pool}", size, identity=f"pool {pool}") + _TIMESTAMP_BYTES * number


def write_timestamp(state: CommandBufferState, command: c.WriteTimestamp | c.WriteTimestamp2) -> None:
    address = _query(state, command.query_pool, command.query)
    state.emit_cache_flush()
    if c.timestamp_stage(command) == _TOP:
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


def reset_queries(state: CommandBufferState, command: c.ResetQueryPool) -> None:
    """Fill the queries with ones, which mark a timestamp that is not there yet."""
    state.add_flush_bits(state.query_flush_bits)
    address = _query(state, command.query_pool, command.first_query)
    if transfers.fill(state, address, _TIMESTAMP_BYTES * command.query_count, DWORD_MASK, is_in_host_memory=True):
        state.add_flush_bits(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR | flush_bits.INVALIDATE_L2)
