"""The record of each command, a module a family. A class named `CmdX` in one of them is found by itself."""

from pm4.trace.command import Command
from pm4.trace.commands import (
    binding,
    control,
    dispatch,
    draws,
    dynamic_state,
    generated,
    image_transfers,
    mesh,
    passes,
    queries,
    rays,
    synchronisation,
    transfers,
)
from pm4.trace.commands.dynamic_state import STATE_RECORDS
from pm4.vk.registry import core_name

_FAMILIES = (
    binding,
    control,
    dispatch,
    draws,
    dynamic_state,
    generated,
    image_transfers,
    mesh,
    passes,
    queries,
    rays,
    synchronisation,
    transfers,
)
RECORDS: dict[str, type[Command]] = STATE_RECORDS | {
    call: kind
    for module in _FAMILIES
    for name, kind in vars(module).items()
    if name.startswith("Cmd")
    for call in (f"vk{name}", *kind.also)
}


def record_of(call: str) -> type[Command] | None:
    """A `KHR` or `EXT` ending makes no difference."""
    return RECORDS.get(call) or RECORDS.get(core_name(call))
