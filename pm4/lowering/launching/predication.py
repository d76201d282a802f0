"""Conditional rendering. A graphics queue has a predicate for it; a compute queue can only skip dwords.

In RADV: radv_emit_set_predication_state, radv_cs_emit_compute_predication.
"""

from pm4.hardware.generations import Queue
from pm4.lowering.cs.emitter import Emitter
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.flow import COND_EXEC, SET_PREDICATION
from pm4.packets.type3.memory import COPY_DATA

COPY_DWORDS = 6


def copy_dword(state: CommandBufferState, source: GpuAddress, destination: GpuAddress, why: str) -> None:
    state.cs.emit(
        COPY_DATA, why, src_sel="MEMORY", dst_sel="MEMORY", wr_confirm=1, src_address=source, dst_address=destination
    )


def set_predicate(state: CommandBufferState, why: str, address: GpuAddress, operation: str, is_inverted: bool) -> None:
    address = address.bits(0, state.chip.predicate_address_bits)
    state.cs.emit(SET_PREDICATION, why, pred_op=operation, pred_bool=not is_inverted, address=address)


def skip_unless_true(state: CommandBufferState, count: int, cs: Emitter | None = None) -> None:
    """On a compute queue, make the next `count` dwords conditional.

    `cs` is the task shaders' stream, if it is meant.
    """
    predicate, cs = state.bound.predicate, cs or state.cs
    if not state.is_predicated or predicate is None or cs.target.queue is not Queue.COMPUTE:
        return
    address = state.addresses.of(predicate.condition)
    if predicate.is_inverted:
        if state.inverted_condition is None:
            state.inverted_condition = state.upload("inverted condition", 4)
        if not state.is_inversion_done:
            state.is_inversion_done = True
            store_dword(
                cs, state.inverted_condition, 1, "a packet can only skip on zero, so invert the condition: write 1"
            )
            cs.emit(COND_EXEC, "keep that if the condition is zero", address=address, exec_count=COPY_DWORDS)
            store_dword(cs, state.inverted_condition, 0, "and otherwise write 0")
        address = state.inverted_condition
    cs.emit(COND_EXEC, "skip the dispatch if the condition fails", address=address, exec_count=count)


def store_dword(cs: Emitter, address: GpuAddress, value: int, why: str) -> None:
    engine = {} if cs.target.is_mec else {"engine_sel": "PFP"}
    cs.emit(
        COPY_DATA, why, src_sel="IMMEDIATE", dst_sel="MEMORY", wr_confirm=1, data=value, dst_address=address, **engine
    )
