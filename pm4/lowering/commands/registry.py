"""The table from each command's record to its lowering."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from pm4.lowering.meta.saving import command_scope
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.trace.command import Command

Lowering = Callable[[CommandBufferState, Any], None]
F = TypeVar("F", bound=Lowering)

# By exact type, so that a new record never falls to the lowering of the one that it extends.
LOWERINGS: dict[type[Command], Lowering] = {}
SDMA_LOWERINGS: dict[type[Command], Lowering] = {}  # For the transfer queue.


def lowers(*kinds: type[Command], table: dict[type[Command], Lowering] = LOWERINGS) -> Callable[[F], F]:
    """Enter a function as the lowering of these records."""

    def enter(lowering: F) -> F:
        table.update(dict.fromkeys(kinds, lowering))
        return lowering

    return enter


def in_command_scope(lowering: Lowering) -> Lowering:
    """For a command that the driver carries out as work of its own, whatever way it then picks."""

    @wraps(lowering)
    def lower_in_scope(state: CommandBufferState, command: Command) -> None:
        with command_scope(state):
            lowering(state, command)

    return lower_in_scope
