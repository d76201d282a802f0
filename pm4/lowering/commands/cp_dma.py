"""The command processor's own DMA engine: small copies and fills, and prefetching shaders."""

from typing import Any

from pm4.hardware import flush_bits
from pm4.hardware.chips import DMA_ALIGNMENT
from pm4.hardware.generations import Queue
from pm4.lowering.core.addresses import NULL, Estimate, Placed
from pm4.lowering.core.compute_program import Program
from pm4.lowering.core.state import Recording
from pm4.packets.type3.memory import CP_DMA, DMA_DATA
from pm4.support import limits
from pm4.support.errors import LimitError


def _emit(
    rec: Recording, why: str, source: int, destination: Placed, size: int, *, through_l2: bool, **flags: Any
) -> None:
    """`source` is an address, or the dword to fill with."""
    is_fill = not isinstance(source, Placed)
    route = "ADDRESS_L2" if through_l2 else "ADDRESS"
    goes_nowhere = rec.chip.dma_can_discard and not is_fill and source == destination
    flags |= {"src_sel": "DATA" if is_fill else route, "dst_sel": "NOWHERE" if goes_nowhere else route}
    flags |= {"byte_count": size, "predicate": rec.is_predicated}
    if not rec.chip.has_dma_data:
        source = source.bits(0, 48) if isinstance(source, Placed) else source
        rec.emit(CP_DMA, why, src_address=source, dst_address=destination.bits(0, 48), **flags)
    else:
        rec.emit(DMA_DATA, why, **{"data" if is_fill else "src_address": source}, dst_address=destination, **flags)
    if flags.get("cp_sync"):
        rec.is_dma_busy = False
        if rec.target.queue is Queue.GRAPHICS:
            rec.hold_prefetcher(predicate=rec.is_predicated)


def _transfer(rec: Recording, why: str, source: int, destination: Placed, size: int, is_last: bool) -> None:
    rec.device.dma_packets += 1
    if rec.device.dma_packets > limits.TRANSFER_PACKETS:
        raise LimitError(
            f"{rec.command}: the transfers need more than the limit of {limits.TRANSFER_PACKETS:,} DMA packets"
        )
    must_wait = bool(rec.owed)
    rec.pay()
    _emit(
        rec,
        why,
        source,
        destination,
        size,
        through_l2=rec.chip.cp_goes_through_l2,
        raw_wait=must_wait,
        cp_sync=is_last,
    )


def _done(rec: Recording) -> None:
    if rec.chip.dma_leaves_l2_stale:
        rec.owe(flush_bits.INVALIDATE_L2)


def fill(rec: Recording, destination: Placed, size: int, value: int) -> None:
    rec.is_dma_busy, step = True, rec.chip.largest_dma
    for done in range(0, size, step):
        piece = min(step, size - done)
        _transfer(rec, f"fill {piece} bytes by DMA", value, destination.plus(done), piece, done + piece == size)
    _done(rec)


def copy(rec: Recording, source: Placed, destination: Placed, size: int) -> None:
    """The oldest engines slow down tenfold after an unaligned source or size, so those ends are set apart."""
    rec.is_dma_busy, step = True, rec.chip.largest_dma
    head, padding = (
        (min(-source % DMA_ALIGNMENT, size), -size % DMA_ALIGNMENT) if rec.chip.needs_aligned_dma else (0, 0)
    )
    for done in range(head, size, step):
        piece = min(step, size - done)
        _transfer(rec, f"copy {piece} bytes by DMA", source.plus(done), destination.plus(done), piece, False)
    if head:
        _transfer(rec, f"copy the {head} unaligned bytes at the start last", source, destination, head, not padding)
    if padding:
        scratch = rec.upload("DMA scratch", 2 * DMA_ALIGNMENT)
        why = f"copy {padding} bytes of nothing, to leave the engine's counter aligned"
        _transfer(rec, why, scratch.plus(DMA_ALIGNMENT), scratch, padding, True)
    _done(rec)


def wait_until_idle(rec: Recording) -> None:
    if rec.is_dma_busy and rec.chip.has_dma_data:
        _emit(
            rec,
            "wait for earlier DMA, with an empty transfer that must finish",
            NULL,
            NULL,
            0,
            through_l2=False,
            cp_sync=True,
        )


def prefetch(rec: Recording, program: Program) -> None:
    if rec.chip.has_dma_data:
        size = program.code_bytes
        if size > rec.chip.largest_dma:
            size = Estimate(rec.chip.largest_dma, size.about) if isinstance(size, Estimate) else rec.chip.largest_dma
        why = f"prefetch the code of {program.name} into L2"
        _emit(rec, why, program.address, program.address, size, through_l2=True, disable_wr_confirm=1)
