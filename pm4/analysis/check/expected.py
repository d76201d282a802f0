"""What a trace demands of a dump: its work and its barriers, in the order of execution."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from msgspec import Struct

from pm4.hardware.generations import Queue
from pm4.lowering.core.addresses import AddressSpace
from pm4.lowering.core.compute_program import ComputeProgram
from pm4.lowering.core.unknowns import GpuAddress, known
from pm4.lowering.lowered import Lowered
from pm4.support.dwords import DWORD_MASK
from pm4.support.findings import CommandRef
from pm4.trace.bind_state import BoundSet, as_run
from pm4.trace.model import Trace
from pm4.trace.record import EVENTS
from pm4.trace.scalars import DwordValue
from pm4.trace.work import Barrier, Dispatching, Ordering, Predicating, Region, Signalling, Timestamping, Transferring
from pm4.vk import sync_scopes


class Site(NamedTuple):
    """Where a command runs."""

    command: CommandRef
    queue: Queue
    submit: int


class ConditionDemand(NamedTuple):
    address: GpuAddress
    is_inverted: bool


class DispatchDemand(Struct, gc=False):
    """In `push`, None is a value that the trace leaves open. `pushed` has the addresses among those."""

    site: Site
    program: ComputeProgram
    groups: tuple[int, int, int] | None
    base: tuple[int, int, int]
    indirect: GpuAddress | None
    push: dict[int, int | None]
    pushed: dict[int, DwordValue]
    push_commands: dict[int, CommandRef]
    sets: dict[int, BoundSet]
    condition: ConditionDemand | None
    kind: ClassVar[str] = "dispatch"
    stage: ClassVar[int] = sync_scopes.COMPUTE


class TransferDemand(NamedTuple):
    """`kind` is copy, fill or update. A query reset is a fill that belongs to no stage."""

    site: Site
    kind: str
    stage: int
    source: GpuAddress | None
    destination: GpuAddress
    size: int
    data: tuple[int | None, ...]
    may_be_conditional: bool = False


class StoreDemand(Struct, gc=False):
    """Setting or resetting an event, or with no `value` a timestamp, once work has left the stages `after`."""

    site: Site
    kind: str
    destination: GpuAddress
    value: int | None
    after: int
    event: str | None = None
    stage: ClassVar[int] = 0


class WaitDemand(Struct, gc=False):
    site: Site
    address: GpuAddress
    kind: ClassVar[str] = "wait for an event"
    stage: ClassVar[int] = 0


class BarrierDemand(NamedTuple):
    site: Site
    barriers: list[Barrier]
    events: Sequence[str]
    is_under_condition: bool


WorkDemand = DispatchDemand | TransferDemand | StoreDemand | WaitDemand


def demands_of(lowered: Lowered, unchecked: list[CommandRef]) -> Iterator[WorkDemand | BarrierDemand]:
    """Commands whose work no demand can state are added to `unchecked`."""
    trace, addresses = lowered.trace, lowered.addresses

    def number(value: DwordValue) -> int | None:
        return value & DWORD_MASK if type(value) is int else known(addresses.dword(value))

    for submit, primary, ref, command, bound in as_run(trace):
        for work in command.work(trace):
            site = Site(ref, trace.queue(primary), submit)
            match work:
                case Dispatching():
                    point, predicate = bound.compute, bound.predicate
                    yield DispatchDemand(
                        site,
                        lowered.programs[point.pipeline or ""],
                        work.groups,
                        work.base,
                        work.indirect and addresses.of(work.indirect),
                        {dword: number(value) for dword, value in bound.push.items()},
                        dict(bound.push),
                        dict(point.push_commands),
                        dict(point.sets),
                        ConditionDemand(addresses.of(predicate.condition), predicate.is_inverted)
                        if predicate
                        else None,
                    )
                case Transferring():
                    source, destination = work.source and addresses.of(work.source), addresses.of(work.destination)
                    if (size := work.destination.size) and source != destination:
                        data, is_reset = tuple(map(number, work.data)), not work.stages and bound.predicate is not None
                        yield TransferDemand(site, work.kind, work.stages, source, destination, size, data, is_reset)
                case Ordering():
                    yield from (WaitDemand(site, addresses.of(Region(name, 0, 4, EVENTS))) for name in work.events)
                    yield BarrierDemand(site, work.barriers, work.events, bound.predicate is not None)
                case Signalling():
                    kind, address = "set" if work.value else "reset", addresses.of(Region(work.event, 0, 4, EVENTS))
                    yield StoreDemand(
                        site, f"{kind} of event {work.event}", address, work.value, work.after, work.event
                    )
                case Timestamping():
                    yield StoreDemand(site, "timestamp", addresses.of(work.destination), None, work.after)
                case Predicating():
                    pass  # It is demanded with each dispatch that it governs.
                case _:
                    unchecked.append(ref)


def regions_of(
    demand: WorkDemand, trace: Trace, addresses: AddressSpace, is_write: bool
) -> Iterator[tuple[GpuAddress, int]]:
    """The addresses and sizes that work writes, or those that it reads."""
    if (
        isinstance(demand, TransferDemand)
        and (address := demand.destination if is_write else demand.source) is not None
    ):
        yield address, demand.size
    elif isinstance(demand, DispatchDemand):
        yield from [(demand.indirect, 12)] if demand.indirect is not None and not is_write else []
        for each in demand.program.shader.resources if demand.program.shader else ():
            if (each.is_written if is_write else each.is_read) and each.set in demand.sets:
                yield from ((addresses.of(one), one.size) for one in demand.sets[each.set].regions(each.binding, trace))
