"""The packets that only support the work: set-up, loads of registers, events, fences and the driver's own notes.

Each driver has its own, so they are compared only with a model of the very driver that wrote them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count

from pm4.analysis.compare.allowed import table_name
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark
from pm4.analysis.compare.operands import packet_fields
from pm4.analysis.compare.steps import Side
from pm4.execution.effects import Effect, Poll, Store, Sync, Transfer
from pm4.execution.registers import Launch, is_launch
from pm4.execution.sync_actions import SYNCHRONISING, actions_of
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo

_Kind = tuple[str, str]  # A packet's name in the table of what may differ, and its event if it has one.


_CALL = "INDIRECT_BUFFER", ""


def _supports(layout: Layout) -> bool:
    return (
        not (layout.registers and layout.name.startswith("SET_"))
        and not is_launch(layout.name)
        and layout.name not in _LEFT_OUT
    )


_LEFT_OUT = frozenset(
    ("NOP", "TYPE2", "SET_BASE", "INDEX_BASE", "INDEX_BUFFER_SIZE", "INDEX_TYPE", "NUM_INSTANCES", "CONTEXT_REG_RMW")
)
_is_support = Memo(_supports)
_FENCE_VALUES = frozenset(("data", "reference"))
_OF_THE_KERNEL = ("vmid", "inherit_vmid", "priv", "pre_ena", "pre_resume")


def _by_kind(
    events: Iterable[StreamEvent], side: Side, is_left_out: Callable[[Packet], bool]
) -> dict[_Kind, list[Packet]]:
    """The supporting packets of one side. Those that are steps of its work have been compared already."""
    steps = {(effect.packet.buffer, effect.packet.offset) for effect in side.effects if _is_work(effect)}
    kinds: dict[_Kind, list[Packet]] = defaultdict(list)
    for run in events:
        if not isinstance(run, Run) or run.buffer.ring:
            continue
        for i in compress(count(), map(_is_support.__getitem__, run.layouts)):
            if (run.buffer.name, run.offsets[i]) not in steps:
                packet = Packet(
                    run.datas[i],
                    run.layouts[i],
                    run.buffer.name,
                    run.offsets[i],
                    run.origins[i] if run.origins else None,
                )
                if (name := table_name(packet)) not in ("chain", "prefetch") and not is_left_out(packet):
                    event = str(packet.fields.get("event_type", ""))
                    kinds[name, f"{event} with PWS" if packet.number("pws_enable") else event].append(packet)
    return kinds


def _is_work(effect: Effect) -> bool:
    return not isinstance(effect, Sync | Launch) and not effect.is_bookkeeping


def _synchronises(packet: Packet) -> bool:
    """Whether the trace's barriers decide if it is needed."""
    return packet.name in SYNCHRONISING and (packet.name != "EVENT_WRITE" or bool(actions_of(packet.fields)))


def _moves_data_another_way(context: Context) -> bool:
    """Whether one side has a shader where the other has DMA, as the speed of an unknown PCIe link may decide."""
    mine, theirs = (
        sum(isinstance(step.work, Launch) for step in side.steps) for side in (context.reference, context.subject)
    )
    return mine != theirs


def support_differences(
    context: Context, model: Iterable[StreamEvent], dump: Iterable[StreamEvent], is_left_out: Callable[[Packet], bool]
) -> Iterator[tuple[Remark, Packet | None, CommandRef | None]]:
    """Each difference with the dump's packet and the model's command."""
    ours, theirs = _by_kind(model, context.reference, is_left_out), _by_kind(dump, context.subject, is_left_out)
    ours.pop(_CALL, None)  # The model has a preamble's packets in line, where the driver calls them.
    for call in theirs.pop(_CALL, ()):
        for name in filter(call.number, _OF_THE_KERNEL):
            yield Difference(f"{call.name}.{name}", 0, call.number(name)), call, None
    for kind in {**ours, **theirs}:
        expected, found = ours.get(kind, []), theirs.get(kind, [])
        # A fence counts on from the command buffer's last recording. `fence_differences` judges its values.
        is_synchronising = _synchronises((expected or found)[0])
        skipped = _FENCE_VALUES if is_synchronising else frozenset()

        if len(expected) != len(found):
            # A copy by DMA is waited for with one of these, and one by a shader is not.
            if not is_synchronising and not (kind[0] == "PFP_SYNC_ME" and _moves_data_another_way(context)):
                difference = Difference(f"the number of {' '.join(kind).strip()} packets", len(expected), len(found))
                yield difference, found[0] if found else None, _command_of(expected[0]) if expected else None
                continue
            # More or fewer waits may do as well. Then they cannot be paired, and one stands for all.
            skipped |= _varying_fields(expected)
            expected = expected[:1] * len(found)
        for mine, other in zip(expected, found, strict=False):
            for remark in packet_fields(context, mine, other, context.subject.memories.get(other.buffer), skipped):
                yield remark, other, _command_of(mine)


def fence_differences(side: Side) -> Iterator[tuple[Remark, Packet]]:
    """Any driver's wait for its own fence must be ended by the write before it."""
    written: dict[int, int | None] = {}
    for step in side.bookkeeping:
        if isinstance(step.work, Store):
            written[step.work.destination] = step.work.value
        elif isinstance(step.work, Transfer) and step.work.data:
            written[step.work.destination] = step.work.data[0]
        elif isinstance(step.work, Poll):
            value = written.get(step.work.wait.address)
            if value is not None and not step.work.wait.passes(value):
                yield (
                    Difference("the wait for the driver's fence", f"one that {value:#x} ends", str(step.work)),
                    step.packet,
                )


def _varying_fields(packets: list[Packet]) -> set[str]:
    forms = [packet.fields for packet in packets]
    names = {name for fields in forms for name in fields}
    return {name for name in names if any(fields.get(name) != forms[0].get(name) for fields in forms)}


def _command_of(packet: Packet) -> CommandRef | None:
    return packet.origin.command if packet.origin else None
