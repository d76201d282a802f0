"""The cache actions and waits of the task shaders' stream. A barrier has to reach them as it does the draws."""

from collections.abc import Iterator

from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Problem, Remark
from pm4.analysis.compare.steps import Side
from pm4.execution.effects import Sync
from pm4.execution.registers import Launch
from pm4.hardware.flush_bits import in_words
from pm4.hardware.generations import Queue
from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef


def _actions_before_launches(side: Side) -> list[tuple[int, Packet]]:
    found, actions = [], 0
    for effect in side.effects:
        if isinstance(effect, Sync) and effect.packet.layout.target.queue is Queue.COMPUTE:
            actions |= effect.actions
        elif isinstance(effect, Launch) and effect.queue is Queue.COMPUTE:
            if "TASKMESH" in effect.packet.name:
                found.append((actions, effect.packet))
            actions = 0
    return found


def gang_differences(context: Context) -> Iterator[tuple[Remark, Packet, CommandRef | None]]:
    mine, theirs = map(_actions_before_launches, (context.reference, context.subject))
    for (needed, expected), (done, found) in zip(mine, theirs, strict=False):
        if missing := needed & ~done:
            subject = f"packets before the task shaders that {in_words(missing)}"
            yield (
                Difference(subject, problem=Problem.MISSING),
                found,
                expected.origin.command if expected.origin else None,
            )
