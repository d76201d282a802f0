"""Barriers, events and timestamps."""

from pm4.hardware import flush_bits
from pm4.lowering.commands import cp_dma, transfers
from pm4.lowering.core.addresses import Placed
from pm4.lowering.core.barrier_flushes import DMA_STAGES, TRANSFER_STAGES, VERTEX_STAGES, cache_actions, waits_for
from pm4.lowering.core.state import Recording
from pm4.packets.type3.memory import COPY_DATA, WRITE_DATA
from pm4.support.dwords import DWORD_MASK
from pm4.trace import commands as c
from pm4.vk.registry import STAGE

_TOP, _BOTTOM, _COMPUTE = STAGE("TOP_OF_PIPE"), STAGE("BOTTOM_OF_PIPE"), STAGE("COMPUTE_SHADER")
_UP_TO_FETCH = _TOP | STAGE("DRAW_INDIRECT VERTEX_INPUT")
_UP_TO_PIXELS = _TOP | VERTEX_STAGES | STAGE("FRAGMENT_SHADING_RATE_ATTACHMENT EARLY_FRAGMENT_TESTS FRAGMENT_SHADER")
_TIMESTAMP_BYTES = 8


def barrier(rec: Recording, barriers: list[c.Barrier], has_images: bool = False) -> None:
    """Only a wait for DMA is emitted here. All else is noted, and the next command that does work pays."""
    sources = destinations = actions = 0
    for each in barriers:
        sources |= each.src_stages
        destinations |= each.dst_stages
        actions |= cache_actions(each, rec.chip)
    if has_images or destinations not in (0, _BOTTOM):
        actions |= waits_for(sources)
    rec.owe(actions)
    if sources & DMA_STAGES:
        cp_dma.wait_until_idle(rec)


def _event(rec: Recording, name: str) -> Placed:
    return rec.places.far(f"event {name}", 8, identity=f"event {name}")


def write_dwords(rec: Recording, address: Placed, values: list[int], why: str, by_prefetcher: bool) -> None:
    engine = "PFP" if by_prefetcher else "ME"
    rec.emit_data(WRITE_DATA, why, values, dst_sel="MEMORY", wr_confirm=1, address=address, engine_sel=engine)


def signal_event(rec: Recording, command: c.SetEvent | c.SetEvent2 | c.ResetEvent) -> None:
    """The earliest point that lies after the given stages does the write."""
    stages, value = c.signal_stages(command), int(not isinstance(command, c.ResetEvent))
    address, verb = _event(rec, command.event), f"{'set' if value else 'reset'} event {command.event}"
    rec.pay()
    if stages & (DMA_STAGES | TRANSFER_STAGES):
        cp_dma.wait_until_idle(rec)
    if not stages & ~_UP_TO_FETCH:
        write_dwords(rec, address, [value], f"{verb} at once", by_prefetcher=not stages & ~_TOP)
    elif not stages & ~_UP_TO_PIXELS:
        rec.at_end_of_pipe("PS_DONE", f"{verb} when earlier pixel shaders are done", address, value)
    elif stages == _COMPUTE:
        rec.at_end_of_pipe("CS_DONE", f"{verb} when earlier dispatches are done", address, value)
    else:
        rec.at_end_of_pipe("BOTTOM_OF_PIPE_TS", f"{verb} when all earlier work is done", address, value)


def wait_events(rec: Recording, command: c.WaitEvents | c.WaitEvents2) -> None:
    if isinstance(command, c.WaitEvents) and not command.events:
        return
    for name in command.events:
        rec.wait_for(_event(rec, name), 1, f"wait until event {name} is set")
    if isinstance(command, c.WaitEvents):
        barrier(rec, [c.Barrier(command.src_stage_mask, 0, command.src_stage_mask, 0)])
    barrier(rec, command.barriers(), command.has_images())


def _query(rec: Recording, pool: str, number: int) -> Placed:
    size = _TIMESTAMP_BYTES * rec.trace.query_pools[pool].query_count
    return rec.places.far(f"query pool {pool}", size, identity=f"pool {pool}").plus(_TIMESTAMP_BYTES * number)


def write_timestamp(rec: Recording, command: c.WriteTimestamp | c.WriteTimestamp2) -> None:
    address = _query(rec, command.query_pool, command.query)
    rec.pay()
    if c.timestamp_stage(command) == _TOP:
        rec.emit(
            COPY_DATA,
            "write the GPU's clock at once",
            src_sel="GPU_CLOCK",
            dst_sel="MEMORY",
            count_sel="BITS_64",
            wr_confirm=1,
            dst_address=address,
        )
    else:
        rec.at_end_of_pipe(
            "BOTTOM_OF_PIPE_TS", "write the GPU's clock when all earlier work is done", address, 0, "GPU_CLOCK"
        )
    rec.owed_for_queries |= (
        flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_L2 | flush_bits.INVALIDATE_VECTOR
    )
    rec.owed_for_queries |= flush_bits.FLUSH_TARGETS if rec.chip.flushes_targets_by_event else 0


def reset_queries(rec: Recording, command: c.ResetQueryPool) -> None:
    """A timestamp of all ones means that it is not there yet."""
    rec.owe(rec.owed_for_queries)
    address = _query(rec, command.query_pool, command.first_query)
    if transfers.fill(rec, address, _TIMESTAMP_BYTES * command.query_count, DWORD_MASK, is_in_host_memory=True):
        rec.owe(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR | flush_bits.INVALIDATE_L2)
