"""What a trace demands of a dump: its work and its barriers, in the order of execution."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.hardware.generations import Queue
from pm4.lowering.core.compute_program import ComputeProgram
from pm4.lowering.core.unknowns import GpuAddress, known
from pm4.lowering.lowered import Lowered
from pm4.support.findings import CommandRef
from pm4.trace.bind_state import as_run
from pm4.trace.work import Barrier, Dispatching, Ordering, Predicating, Signalling, Timestamping, Transferring
from pm4.vk import sync_scopes


class DispatchDemand(NamedTuple):
    """In `push`, None is a value that the trace leaves open."""

    command: CommandRef
    queue: Queue
    program: ComputeProgram
    groups: tuple[int, int, int] | None
    base: tuple[int, int, int]
    indirect: GpuAddress | None
    push: dict[int, int | None]
    push_commands: dict[int, CommandRef]

    @property
    def stage(self) -> int:
        return sync_scopes.COMPUTE


class TransferDemand(NamedTuple):
    """`kind` is copy, fill or update. A query reset is a fill that belongs to no stage."""

    command: CommandRef
    queue: Queue
    kind: str
    stage: int
    source: GpuAddress | None
    destination: GpuAddress | None
    size: int
    data: tuple[int | None, ...]


class BarrierDemand(NamedTuple):
    command: CommandRef
    queue: Queue
    barriers: list[Barrier]


WorkDemand = DispatchDemand | TransferDemand


def demands_of(lowered: Lowered, unchecked: list[CommandRef]) -> Iterator[WorkDemand | BarrierDemand]:
    """Commands whose work no demand can state are added to `unchecked`."""
    trace, addresses = lowered.trace, lowered.addresses
    for _, primary, ref, command, bound in as_run(trace):
        queue = trace.queue(primary)
        for work in command.work(trace):
            match work:
                case Dispatching():
                    push = {dword: known(addresses.dword(value)) for dword, value in bound.push.items()}
                    program, indirect = (
                        lowered.programs[bound.compute.pipeline or ""],
                        work.indirect and addresses.of(work.indirect),
                    )
                    yield DispatchDemand(
                        ref, queue, program, work.groups, work.base, indirect, push, dict(bound.compute.push_commands)
                    )
                case Transferring():
                    source, destination = work.source and addresses.of(work.source), addresses.of(work.destination)
                    if work.destination.size and source != destination:
                        data = tuple(known(addresses.dword(value)) for value in work.data)
                        yield TransferDemand(
                            ref, queue, work.kind, work.stages, source, destination, work.destination.size, data
                        )
                case Ordering():
                    yield BarrierDemand(ref, queue, work.barriers)
                case Signalling() | Timestamping() | Predicating():
                    pass
                case _:
                    unchecked.append(ref)
