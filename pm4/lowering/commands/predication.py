"""Conditional rendering.

In RADV: radv_CmdBeginConditionalRenderingEXT.
"""

from pm4.hardware.generations import GFX11, Queue
from pm4.lowering.commands.registry import lowers
from pm4.lowering.cs.unknowns import NULL, GpuAddress
from pm4.lowering.launching.predication import copy_dword, set_predicate
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.radv.behaviours import Behaviour
from pm4.trace.commands.control import CmdBeginConditionalRendering, CmdEndConditionalRendering


def begin(state: CommandBufferState, address: GpuAddress, what: str, is_inverted: bool) -> None:
    state.emit_cache_flush()
    state.is_predicated, state.is_inversion_done = True, False
    if state.target.queue is Queue.COMPUTE:
        return
    operation = "BOOL32"
    is_known_to_work = state.chip.generation >= GFX11 and state.driver.does(Behaviour.PREDICATES_ON_32_BITS)
    if not (state.chip.has_32bit_predication or is_known_to_work):
        wide = state.upload("64-bit condition", 8)
        copy_dword(state, address, wide, "this firmware tests 64 bits only, so copy the condition beside a zero")
        state.flusher.pfp_sync_me()
        address, operation = wide, "BOOL64"
    why = f"run predicated packets only if {what} is {'zero' if is_inverted else 'not zero'}"
    state.predicate = address, operation, is_inverted
    set_predicate(state, why, *state.predicate)


def end(state: CommandBufferState) -> None:
    state.is_predicated, state.predicate = False, None
    if state.target.queue is Queue.GRAPHICS:
        set_predicate(state, "run all packets again", NULL, "CLEAR", is_inverted=True)


@lowers(CmdBeginConditionalRendering)
def begin_condition(state: CommandBufferState, command: CmdBeginConditionalRendering) -> None:
    address = state.addresses.buffer(command.buffer, command.offset)
    begin(state, address, f"the dword in {command.buffer}", bool(command.flags))


@lowers(CmdEndConditionalRendering)
def end_condition(state: CommandBufferState, command: CmdEndConditionalRendering) -> None:
    end(state)
