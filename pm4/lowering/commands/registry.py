"""The table from each command's record to its lowering."""

from collections.abc import Callable
from typing import Any, TypeVar

from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.trace.command import Command

Lowering = Callable[[CommandBufferState, Any], None]
F = TypeVar("F", bound=Lowering)

# By exact type, so that a new record never falls to the lowering of the one that it extends.
LOWERINGS: dict[type[Command], Lowering] = {}


def lowers(*kinds: type[Command]) -> Callable[[F], F]:
    """Enter a function as the lowering of these records."""

    def enter(lowering: F) -> F:
        LOWERINGS.update(dict.fromkeys(kinds, lowering))
        return lowering

    return enter
