"""What each frame, pass and call costs. A frame counts the packets of its command buffers' commands."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from pm4.analysis.common.costs import Cost, Meter
from pm4.analysis.compare.pairing import call_key
from pm4.execution.sync_actions import SYNCHRONISING
from pm4.packets.packet import Origin, Packet
from pm4.support.findings import CommandRef
from pm4.trace.commands.passes import Begins, CmdEndRenderPass
from pm4.trace.model import Trace, as_run

COSTLIEST_CALLS = 10


@dataclass
class PassCost:
    """From the `command` that begins it to the one that ends it."""

    command: CommandRef
    targets: list[str]
    cost: Cost = field(default_factory=Cost)


@dataclass
class FrameCost:
    """What one frame costs, in all and for each render pass."""

    number: int
    cost: Cost = field(default_factory=Cost)
    passes: list[PassCost] = field(default_factory=list)


@dataclass
class CallCost:
    """What one run of a call costs. `times` counts its runs, and those of the like call in later recordings."""

    command: CommandRef
    cost: Cost
    times: int = 1

    @property
    def rank(self) -> tuple[int, int, int]:
        """Counts cannot be weighed against each other, so they are taken in turn."""
        return self.cost.own_work.total() + self.cost.waits, self.cost.flushes, self.cost.dwords

    @property
    def identity(self) -> Hashable:
        return self.command.cmd, self.command.position, self.rank


@dataclass
class Frames:
    """The costs of a run's frames, and its most expensive calls."""

    frames: list[FrameCost] = field(default_factory=list)
    costliest: list[CallCost] = field(default_factory=list)

    def add(self, later: "Frames") -> None:
        """Take in the next part of a run, which may start inside a frame."""
        for frame in later.frames:
            if self.frames and self.frames[-1].number == frame.number:
                self.frames[-1].cost.add(frame.cost)
                self.frames[-1].passes += frame.passes
            else:
                self.frames.append(frame)
        self.costliest = _costliest([*self.costliest, *later.costliest])


def is_barrier(command: CommandRef) -> bool:
    return command.cmd.startswith(("vkCmdPipelineBarrier", "vkCmdWaitEvents"))


def _costliest(calls: Iterable[CallCost]) -> list[CallCost]:
    alike: dict[Hashable, CallCost] = {}
    for call in calls:
        if (first := alike.setdefault(call.identity, call)) is not call:
            first.times += call.times
    return heapq.nlargest(COSTLIEST_CALLS, alike.values(), key=lambda call: call.rank)


def _by_call(packets: Iterable[Packet], origin_at: Callable[[str, int], Origin | None]) -> dict[Hashable, Cost]:
    """The driver leaves a barrier's waits to the next command that does work, but they count as the barrier's."""
    costs, meter = defaultdict[Hashable, Cost](Cost), Meter()
    for packet in packets:
        if origin := origin_at(packet.buffer, packet.offset):
            call = origin.command
            if origin.causes and packet.name in SYNCHRONISING:
                call = next(filter(is_barrier, origin.causes), call)
            meter.count(costs[call_key(call)], packet.layout, packet.data, origin.meta.op if origin.meta else None)
    return costs


def frames_of(trace: Trace, packets: Iterable[Packet], origin_at: Callable[[str, int], Origin | None]) -> Frames:
    """`packets` are those of the trace's submits, as they run."""
    totals, runs = _by_call(packets, origin_at), Counter(call_key(ref) for _, _, ref, _, _ in as_run(trace))
    frames, calls = dict[int, FrameCost](), list[CallCost]()
    open_pass: PassCost | None = None
    for submit, _, ref, command, bound in as_run(trace):
        number = trace.submits[submit].frame
        frame = frames.get(number) or frames.setdefault(number, FrameCost(number))
        if isinstance(command, Begins):
            images = (target.view.image for target in (bound.targets.attached if bound.targets else ()))
            frame.passes.append(open_pass := PassCost(ref, list(map(trace.title, dict.fromkeys(images)))))
        if total := totals.get(key := call_key(ref)):
            calls.append(CallCost(ref, cost := Cost()))
            cost.add(total, share=runs[key])
            frame.cost.add(cost)
            if open_pass:
                open_pass.cost.add(cost)
        if isinstance(command, CmdEndRenderPass):
            open_pass = None
    return Frames(list(frames.values()), _costliest(calls))
