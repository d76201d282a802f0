"""`decode --summary`: what a stream spends its dwords on."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pm4.analysis.common.sources import Input, as_stream
from pm4.execution.registers import DISPATCHES, is_draw, is_launch
from pm4.execution.sync_actions import SYNCHRONISING, actions_of
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import CONTEXT
from pm4.packets.layout import Layout
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.support.findings import Finding
from pm4.support.memo import Memo

_FORGETS_REGISTERS = ("LOAD_", "CLEAR_STATE", "CONTEXT_REG_RMW", "REG_RMW")


@dataclass
class Summary:
    """A barrier is all the waits and cache actions between two pieces of work.

    A write is redundant if the register already holds its value. A context rolls at each draw before which a
    context register was written.
    """

    packets: Counter[str] = field(default_factory=Counter)
    dwords: Counter[str] = field(default_factory=Counter)
    barriers: int = 0
    register_writes: int = 0
    redundant_writes: Counter[str] = field(default_factory=Counter)
    context_rolls: int = 0
    findings: list[Finding] = field(default_factory=list)

    @property
    def dispatches(self) -> int:
        return sum(count for name, count in self.packets.items() if name in DISPATCHES or name == "KERNEL_DISPATCH")

    @property
    def draws(self) -> int:
        return sum(count for name, count in self.packets.items() if is_draw(name))


def summary(source: Input, *, gpu: Gpu | str | None = None) -> Summary:
    """Count a stream's packets, dwords, barriers, redundant register writes and context rolls."""
    return summarise(as_stream(source, gpu).events())


def summarise(events: Iterable[StreamEvent]) -> Summary:
    summary = Summary()
    values: dict[int, int] = {}
    is_in_barrier = is_context_dirty = False
    does_something: Memo[tuple[Layout, bytes], bool] = Memo(lambda key: bool(actions_of(key[0].fields(key[1]))))
    for event in events:
        if isinstance(event, Finding):
            summary.findings.append(event)
        if not isinstance(event, Run):
            continue
        for data, layout in zip(event.datas, event.layouts, strict=True):
            name = layout.name
            summary.packets[name] += 1
            summary.dwords[name] += len(data) >> 2
            if layout.registers:
                words = layout.unpack(data)
                summary.register_writes += len(layout.registers)
                for i, register in layout.registers:
                    if values.get(register.offset) == words[i]:
                        summary.redundant_writes[register.name] += 1
                    values[register.offset] = words[i]
                is_context_dirty |= CONTEXT.holds(layout.registers[0][1].offset)
            elif name in SYNCHRONISING:
                if not is_in_barrier and does_something[layout, data]:
                    summary.barriers += 1
                    is_in_barrier = True
            elif is_launch(name):
                is_in_barrier = False
                if is_draw(name):
                    summary.context_rolls += is_context_dirty
                    is_context_dirty = False
            elif name.startswith(_FORGETS_REGISTERS):
                values.clear()
                is_context_dirty |= "CONTEXT" in name or name == "CLEAR_STATE"
    return summary
