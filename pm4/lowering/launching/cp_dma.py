"""The command processor's own DMA engine: small copies and fills, and prefetching shaders.

In RADV: radv_cp_dma_buffer_copy, radv_cp_dma_clear_buffer.
"""

from typing import Any

from pm4.hardware import flush_bits
from pm4.hardware.chips import DMA_ALIGNMENT
from pm4.hardware.generations import GFX12, Queue
from pm4.lowering.cs.unknowns import NULL, GpuAddress, Number, at_most
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.memory import CP_DMA, DMA_DATA
from pm4.radv.behaviours import Behaviour
from pm4.support import limits
from pm4.support.dwords import align_up
from pm4.support.errors import LimitError


def _emit(
    state: CommandBufferState,
    why: str,
    source: Number,
    destination: GpuAddress,
    size: Number,
    *,
    through_l2: bool,
    **flags: Any,
) -> None:
    """`source` is an address, or the dword to fill with."""
    is_fill = not isinstance(source, GpuAddress)
    ends_work, driver = flags.get("cp_sync"), state.driver
    if ends_work and state.target.queue is Queue.COMPUTE and driver.does(Behaviour.TRUSTS_COMPUTE_DMA):
        flags["cp_sync"] = False
    through_l2 |= state.chip.generation >= GFX12 and driver.does(Behaviour.SENDS_GFX12_DMA_THROUGH_L2)
    route = "ADDRESS_L2" if through_l2 else "ADDRESS"
    goes_nowhere = state.chip.dma_can_discard and not is_fill and source == destination
    if source is NULL and driver.does(Behaviour.TRUSTS_COMPUTE_DMA):
        goes_nowhere = False
    flags["src_sel"], flags["dst_sel"] = "DATA" if is_fill else route, "NOWHERE" if goes_nowhere else route
    flags["byte_count"], flags["predicate"] = size, state.is_predicated
    if not state.chip.has_dma_data:
        source = source.bits(0, 48) if isinstance(source, GpuAddress) else source
        state.cs.emit(CP_DMA, why, src_address=source, dst_address=destination.bits(0, 48), **flags)
    else:
        state.cs.emit(DMA_DATA, why, **{"data" if is_fill else "src_address": source}, dst_address=destination, **flags)
    if ends_work:
        state.is_dma_busy = False
        if state.target.queue is Queue.GRAPHICS:
            state.flusher.pfp_sync_me(predicate=state.is_predicated)


def _transfer(
    state: CommandBufferState, why: str, source: Number, destination: GpuAddress, size: int, is_last: bool
) -> None:
    must_wait = bool(state.pending_flush_bits)
    state.emit_cache_flush()
    _emit(
        state,
        why,
        source,
        destination,
        size,
        through_l2=state.chip.cp_goes_through_l2,
        raw_wait=must_wait,
        cp_sync=is_last,
    )


def _start(state: CommandBufferState, size: int) -> None:
    state.device.dma_bytes += size
    if state.device.dma_bytes > limits.DMA_BYTES:
        raise LimitError(f"{state.cs.command}: the DMA transfers pass the limit of {limits.DMA_BYTES >> 30} GiB")
    state.is_dma_busy = True
    if state.driver.does(Behaviour.FLUSHES_L2_BEFORE_DMA) and not state.chip.cp_goes_through_l2:
        state.add_flush_bits(flush_bits.INVALIDATE_L2)


def _done(state: CommandBufferState) -> None:
    if state.chip.dma_leaves_l2_stale and not state.driver.does(Behaviour.FLUSHES_L2_BEFORE_DMA):
        state.add_flush_bits(flush_bits.INVALIDATE_L2)


def fill(state: CommandBufferState, destination: GpuAddress, size: int, value: Number, why: str = "") -> None:
    _start(state, size)
    step = state.driver.largest_dma(state.chip)
    for done in range(0, size, step):
        chunk = min(step, size - done)
        _transfer(
            state,
            f"fill {chunk} bytes by DMA{why and ': '}{why}",
            value,
            destination + done,
            chunk,
            done + chunk == size,
        )
    _done(state)


def copy(state: CommandBufferState, source: GpuAddress, destination: GpuAddress, size: int) -> None:
    """The oldest engines slow down tenfold after an unaligned source or size, so those ends are set apart."""
    _start(state, size)
    step = state.driver.largest_dma(state.chip)
    head, padding = (
        (min(-(source % DMA_ALIGNMENT) % DMA_ALIGNMENT, size), -size % DMA_ALIGNMENT)
        if state.chip.needs_aligned_dma
        else (0, 0)
    )
    for done in range(head, size, step):
        chunk = min(step, size - done)
        _transfer(state, f"copy {chunk} bytes by DMA", source + done, destination + done, chunk, False)
    if head:
        _transfer(state, f"copy the {head} unaligned bytes at the start last", source, destination, head, not padding)
    if padding:
        scratch = state.upload("DMA scratch", 2 * DMA_ALIGNMENT)
        why = f"copy {padding} bytes of nothing, to leave the engine's counter aligned"
        _transfer(state, why, scratch + DMA_ALIGNMENT, scratch, padding, True)
    _done(state)


def wait_until_idle(state: CommandBufferState) -> None:
    if state.is_dma_busy and state.chip.has_dma_data:
        _emit(
            state,
            "wait for earlier DMA, with an empty transfer that must finish",
            NULL,
            NULL,
            0,
            through_l2=False,
            cp_sync=True,
        )


def prefetch(state: CommandBufferState, program: Program) -> None:
    if state.chip.has_dma_data:
        size = at_most(program.code_bytes, state.driver.largest_dma(state.chip))
        why = f"prefetch the code of {program.name} into L2"
        _emit(state, why, program.address, program.address, size, through_l2=True, disable_wr_confirm=1)


def prefetch_descriptors(state: CommandBufferState, address: GpuAddress, size: int) -> None:
    if state.chip.has_dma_data:
        skipped = address % DMA_ALIGNMENT
        start, size = address + -skipped, align_up(skipped + size, DMA_ALIGNMENT)
        why = "prefetch the vertex buffers' descriptors into L2"
        _emit(state, why, start, start, size, through_l2=True, disable_wr_confirm=1)
