"""Dispatches.

In RADV: radv_dispatch.
"""

from pm4.lowering.commands.registry import lowers
from pm4.lowering.launching.dispatch import Grid, dispatch
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.trace.commands.dispatch import CmdDispatch, CmdDispatchBase, CmdDispatchIndirect


@lowers(CmdDispatch, CmdDispatchBase)
def dispatch_direct(state: CommandBufferState, command: CmdDispatch) -> None:
    dispatch(state, Grid(command.groups, command.base))


@lowers(CmdDispatchIndirect)
def dispatch_indirect(state: CommandBufferState, command: CmdDispatchIndirect) -> None:
    dispatch(state, Grid(indirect=state.addresses.of(command.counts)))
