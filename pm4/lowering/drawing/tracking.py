"""Emitting groups of registers: each is packed once for each set of inputs, and skipped if it would change nothing.

In RADV: radeon_opt_set_context_reg.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence

from pm4.lowering.cs.emitter import Causes, Event, Prepared, Write
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.packet import Origin

_KEPT_OF_A_GROUP = 1024
_Group = Callable[..., Iterable[Write | Event]]


def emit_prepared(state: CommandBufferState, packets: Iterable[Prepared], causes: Causes = ()) -> None:
    cs, graphics = state.cs, state.graphics
    for packet in packets:
        if tracked := packet.tracked:
            if graphics.tracked.items() >= tracked:
                continue
            graphics.tracked.update(tracked)
            graphics.has_rolled_context = True
        cs.add(packet.data, packet.layout, Origin(cs.command, packet.why, causes, packet.unresolved))


def prepare_group(
    state: CommandBufferState, group: _Group, key: Hashable, inputs: tuple[Hashable, ...]
) -> Sequence[Prepared]:
    """Pack a group's writes for these inputs, and keep them under a key."""
    kept = state.device.prepared[group]
    if len(kept) >= _KEPT_OF_A_GROUP:
        kept.clear()
    packets = kept[key] = list(map(state.cs.prepare, group(*inputs)))
    return packets


def prepared(state: CommandBufferState, group: _Group, inputs: tuple[Hashable, ...]) -> Sequence[Prepared]:
    packets = state.device.prepared[group].get(inputs)
    return prepare_group(state, group, inputs, inputs) if packets is None else packets


def emit_group(state: CommandBufferState, group: _Group, *inputs: Hashable) -> None:
    emit_prepared(state, prepared(state, group, inputs))
