"""Emitting groups of registers: each is packed once for each set of inputs, and skipped if it would change nothing."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from pm4.lowering.core.emitter import Causes, Event, Prepared, Write
from pm4.lowering.core.state import CommandBufferState
from pm4.packets.packet import Origin

_GROUPS_KEPT = 1 << 15


def emit_prepared(state: CommandBufferState, packets: Iterable[Prepared], causes: Causes = ()) -> None:
    cs, graphics = state.cs, state.graphics
    for data, layout, why, unresolved, tracked in packets:
        if tracked:
            if graphics.tracked.items() >= tracked:
                continue
            graphics.tracked.update(tracked)
            graphics.has_rolled_context = True
        cs.add(data, layout, Origin(cs.command, why, causes, unresolved))


def prepared(
    state: CommandBufferState, key: Hashable, writes: Callable[[], Iterable[Write | Event]]
) -> Sequence[Prepared]:
    kept = state.device.prepared
    if (packets := kept.get(key)) is None:
        if len(kept) >= _GROUPS_KEPT:
            kept.clear()
        packets = kept[key] = list(map(state.cs.prepare, writes()))
    return packets


def emit_kept(state: CommandBufferState, group: Callable[..., Iterable[Write | Event]], *inputs: Hashable) -> None:
    emit_prepared(state, prepared(state, (group, inputs), lambda: group(*inputs)))
