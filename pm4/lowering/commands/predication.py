"""Conditional rendering. A graphics queue has a predicate for it; a compute queue can only skip dwords."""

from pm4.hardware.generations import Queue
from pm4.lowering.core.state import CommandBufferState
from pm4.lowering.core.table import lowers
from pm4.lowering.core.unknowns import NULL, GpuAddress
from pm4.packets.type3.flow import COND_EXEC, SET_PREDICATION
from pm4.packets.type3.memory import COPY_DATA
from pm4.trace.commands.control import CmdBeginConditionalRendering, CmdEndConditionalRendering

COPY_DWORDS = 6


def copy_dword(state: CommandBufferState, source: GpuAddress, destination: GpuAddress, why: str) -> None:
    state.cs.emit(
        COPY_DATA, why, src_sel="MEMORY", dst_sel="MEMORY", wr_confirm=1, src_address=source, dst_address=destination
    )


def _set_predicate(state: CommandBufferState, why: str, address: GpuAddress, operation: str, is_inverted: bool) -> None:
    address = address.bits(0, state.chip.predicate_address_bits)
    state.cs.emit(SET_PREDICATION, why, pred_op=operation, pred_bool=not is_inverted, address=address)


@lowers(CmdBeginConditionalRendering)
def begin_condition(state: CommandBufferState, command: CmdBeginConditionalRendering) -> None:
    state.emit_cache_flush()
    state.is_predicated, state.is_inversion_done = True, False
    if state.target.queue is Queue.COMPUTE:
        return
    address, operation = state.addresses.buffer(command.buffer, command.offset), "BOOL32"
    if not state.chip.has_32bit_predication:
        wide = state.upload("64-bit condition", 8)
        copy_dword(state, address, wide, "this firmware tests 64 bits only, so copy the condition beside a zero")
        state.flusher.pfp_sync_me()
        address, operation = wide, "BOOL64"
    why = f"run predicated packets only if the dword in {command.buffer} is {'zero' if command.flags else 'not zero'}"
    _set_predicate(state, why, address, operation, bool(command.flags))


@lowers(CmdEndConditionalRendering)
def end_condition(state: CommandBufferState, command: CmdEndConditionalRendering) -> None:
    state.is_predicated = False
    if state.target.queue is Queue.GRAPHICS:
        _set_predicate(state, "run all packets again", NULL, "CLEAR", is_inverted=True)


def skip_unless_true(state: CommandBufferState, count: int) -> None:
    """On a compute queue, make the next `count` dwords conditional."""
    predicate = state.bound.predicate
    if not state.is_predicated or predicate is None or state.inverted_condition is None:
        return
    address = state.addresses.of(predicate.condition)
    if predicate.is_inverted:
        if not state.is_inversion_done:
            state.is_inversion_done = True
            _store(
                state, state.inverted_condition, 1, "a packet can only skip on zero, so invert the condition: write 1"
            )
            state.cs.emit(COND_EXEC, "keep that if the condition is zero", address=address, exec_count=COPY_DWORDS)
            _store(state, state.inverted_condition, 0, "and otherwise write 0")
        address = state.inverted_condition
    state.cs.emit(COND_EXEC, "skip the dispatch if the condition fails", address=address, exec_count=count)


def _store(state: CommandBufferState, address: GpuAddress, value: int, why: str) -> None:
    engine = {} if state.target.is_mec else {"engine_sel": "PFP"}
    state.cs.emit(
        COPY_DATA, why, src_sel="IMMEDIATE", dst_sel="MEMORY", wr_confirm=1, data=value, dst_address=address, **engine
    )
