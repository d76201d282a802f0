"""Conditional rendering. A graphics queue has a predicate for it; a compute queue can only skip dwords."""

from pm4.hardware.generations import Queue
from pm4.lowering.core.addresses import NULL, Placed
from pm4.lowering.core.state import Recording
from pm4.packets.type3.flow import COND_EXEC, SET_PREDICATION
from pm4.packets.type3.memory import COPY_DATA
from pm4.trace import commands as c

COPY_DWORDS = 6


def copy_dword(rec: Recording, source: Placed, destination: Placed, why: str) -> None:
    rec.emit(
        COPY_DATA, why, src_sel="MEMORY", dst_sel="MEMORY", wr_confirm=1, src_address=source, dst_address=destination
    )


def _set_predicate(rec: Recording, why: str, address: Placed, operation: str, is_inverted: bool) -> None:
    address = address.bits(0, rec.chip.predicate_address_bits)
    rec.emit(SET_PREDICATION, why, pred_op=operation, pred_bool=not is_inverted, address=address)


def begin_condition(rec: Recording, command: c.BeginConditionalRendering) -> None:
    rec.pay()
    rec.is_predicated, rec.is_inversion_done = True, False
    if rec.target.queue is Queue.COMPUTE:
        return
    address, operation = rec.places.buffer(command.buffer, command.offset), "BOOL32"
    if not rec.chip.has_32bit_predication:
        wide = rec.upload("64-bit condition", 8)
        copy_dword(rec, address, wide, "this firmware tests 64 bits only, so copy the condition beside a zero")
        rec.hold_prefetcher()
        address, operation = wide, "BOOL64"
    why = f"run predicated packets only if the dword in {command.buffer} is {'zero' if command.flags else 'not zero'}"
    _set_predicate(rec, why, address, operation, bool(command.flags))


def end_condition(rec: Recording) -> None:
    rec.is_predicated = False
    if rec.target.queue is Queue.GRAPHICS:
        _set_predicate(rec, "run all packets again", NULL, "CLEAR", is_inverted=True)


def skip_unless_true(rec: Recording, count: int) -> None:
    """On a compute queue, make the next `count` dwords conditional."""
    condition = rec.bound.condition
    if not rec.is_predicated or condition is None or rec.inverted_condition is None:
        return
    address = rec.places.buffer(condition.buffer, condition.offset)
    if condition.flags:
        if not rec.is_inversion_done:
            rec.is_inversion_done = True
            _store(rec, rec.inverted_condition, 1, "a packet can only skip on zero, so invert the condition: write 1")
            rec.emit(COND_EXEC, "keep that if the condition is zero", address=address, exec_count=COPY_DWORDS)
            _store(rec, rec.inverted_condition, 0, "and otherwise write 0")
        address = rec.inverted_condition
    rec.emit(COND_EXEC, "skip the dispatch if the condition fails", address=address, exec_count=count)


def _store(rec: Recording, address: Placed, value: int, why: str) -> None:
    engine = {} if rec.target.is_mec else {"engine_sel": "PFP"}
    rec.emit(
        COPY_DATA, why, src_sel="IMMEDIATE", dst_sel="MEMORY", wr_confirm=1, data=value, dst_address=address, **engine
    )
