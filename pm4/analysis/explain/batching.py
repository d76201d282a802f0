"""What submits cost, and what fewer of them would save."""

import operator
from collections import Counter
from itertools import groupby
from typing import NamedTuple

import msgspec

from pm4.execution.sync_actions import RELEASES, SYNCHRONISING, actions_of
from pm4.hardware.generations import Queue
from pm4.lowering.lower import lower
from pm4.lowering.lowered import Lowered
from pm4.lowering.submit.ibs import Submission
from pm4.lowering.submit.submissions import kernel_rings
from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef
from pm4.trace.model import CommandBuffer
from pm4.trace.state.bind_state import BindState
from pm4.trace.submits import Submit


class SubmitCost(NamedTuple):
    """What some submits cost in the ring and in IBs."""

    submits: int
    ring_dwords: int
    ib_dwords: int
    cache_flushes: int
    fences: int


class Batching(NamedTuple):
    """The first dispatch, done `dispatches` times in two ways."""

    dispatches: int
    together: SubmitCost
    apart: SubmitCost


class Merging(NamedTuple):
    """The program's own submits, and the same with each run of them on one queue made one."""

    now: SubmitCost
    merged: SubmitCost

    def then(self, later: "Merging") -> "Merging":
        """Of this part of a run and the next together."""
        return Merging(*(SubmitCost(*map(operator.add, *pair)) for pair in zip(self, later, strict=True)))


def _cost(lowered: Lowered, submissions: list[Submission]) -> SubmitCost:
    ibs = [ib for submission in submissions for ib in submission.ibs]
    rings = kernel_rings(lowered.gpu, lowered.driver, submissions, str)
    packets = Counter(
        (packet.layout, packet.data) for ib in (*ibs, *rings) for packet in ib.packets if packet.name in SYNCHRONISING
    )
    return SubmitCost(
        len(submissions),
        sum(ring.size for ring in rings),
        sum(ib.size for ib in ibs),
        sum(
            count
            for (layout, data), count in packets.items()
            if layout.name != "EVENT_WRITE" and actions_of(Packet(data, layout).fields)
        ),
        sum(packet.name in RELEASES for ring in rings for packet in ring.packets),
    )


def merging(lowered: Lowered, queue_before: Queue | None = None) -> Merging:
    """`queue_before` is that of the last submit of the part before, which the first ones here could join."""
    merged = []
    for _, group in groupby(lowered.submissions, lambda submission: submission.ibs[0].queue):
        *earlier, (command, last) = group
        start = [ib for ib in last if ib.role == "preamble"]
        others = [ib for submission in earlier for ib in submission.ibs if ib.role == "commands"]
        merged.append(Submission(command, [*start, *others, *last[len(start) :]]))
    cost = _cost(lowered, merged)
    if merged and merged[0].ibs[0].queue is queue_before:
        around = [ib for ib in merged[0].ibs if not ib.command_buffer]
        cost = SubmitCost(*map(operator.sub, cost, _cost(lowered, [merged[0]._replace(ibs=around)])))
    return Merging(_cost(lowered, lowered.submissions), cost)


def repeated(lowered: Lowered, primary: str, ref: CommandRef, bound: BindState, count: int) -> Batching:
    trace = lowered.trace
    recorded = trace.command_buffers[ref.command_buffer].commands
    causes = {
        bound.compute.pipeline_command,
        *bound.compute.push_commands.values(),
        *(bound_set.command for bound_set in bound.compute.sets.values()),
    }
    setup = [recorded[position] for position in sorted(cause.position or 0 for cause in causes if cause)]
    launch = recorded[ref.position or 0]

    def cost(dispatches: int, submits: int) -> SubmitCost:
        commands = CommandBuffer([*setup, *[launch] * dispatches], trace.queue(primary))
        variant = msgspec.structs.replace(
            trace, command_buffers={"main": commands}, submits=[Submit(["main"])] * submits
        )
        return _cost(lowered, lower(variant, lowered.gpu).submissions)

    return Batching(count, cost(count, 1), cost(1, count))
