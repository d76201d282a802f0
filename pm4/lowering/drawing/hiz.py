"""Keeping gfx12's HiZ away from draws that use stencil too, where it can hang (radv_gfx12_emit_hiz_wa_full).

A word behind the image says, for each level, whether HiZ still matches the depths.
"""

from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.drawing.target_registers import hiz_switch
from pm4.lowering.drawing.targets import store_value
from pm4.lowering.image.surface import ImageWord
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.flow import COND_EXEC
from pm4.trace.objects.subresources import View

_PAIR_DWORDS = 3


def note_hiz(state: CommandBufferState, view: View, is_valid: bool) -> None:
    why = f"note that HiZ {'matches' if is_valid else 'no longer matches'} the depths"
    store_value(state, view, ImageWord.HIZ_IS_VALID, [int(is_valid)], why, is_conditional=True)


def _guarded_view(state: CommandBufferState) -> tuple[View, GpuAddress] | None:
    target = state.graphics.targets.depth_stencil
    flag = state.surface(target.view).value_address(ImageWord.HIZ_IS_VALID, target.view.level) if target else None
    return None if target is None or flag is None else (target.view, flag)


def _switch(state: CommandBufferState, view: View, is_on: bool) -> None:
    with state.cs.pairing_context_registers():
        state.cs.write(hiz_switch(state.surface(view), view, state.target, is_on))


def guard_hiz(state: CommandBufferState) -> None:
    if not (guarded := _guarded_view(state)):
        return
    (view, flag), tests = guarded, state.graphics.values.tests
    _switch(state, view, state.graphics.is_suspended)
    if state.graphics.is_suspended:
        return
    if not (tests.has_depth and tests.has_stencil):
        state.cs.emit(
            COND_EXEC, "skip the next packet unless HiZ matches the depths", address=flag, exec_count=_PAIR_DWORDS
        )
        _switch(state, view, True)
    elif tests.writes_depth:
        note_hiz(state, view, False)


def give_up_hiz(state: CommandBufferState) -> None:
    """Before a secondary command buffer that does not know the target, and so cannot guard it."""
    if guarded := _guarded_view(state):
        _switch(state, guarded[0], False)
        note_hiz(state, guarded[0], False)
