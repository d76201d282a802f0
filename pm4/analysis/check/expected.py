"""What a trace demands of a dump: its work and its barriers, in the order of execution."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.hardware.generations import Queue
from pm4.lowering.core.compute_program import ComputeProgram
from pm4.lowering.core.unknowns import GpuAddress, known
from pm4.lowering.lowered import Lowered
from pm4.support.findings import CommandRef
from pm4.trace import commands as c
from pm4.trace.bind_state import as_run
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
    barriers: list[c.Barrier]


WorkDemand = DispatchDemand | TransferDemand


def demands_of(lowered: Lowered) -> Iterator[WorkDemand | BarrierDemand]:
    trace, places = lowered.trace, lowered.addresses
    for _, primary, ref, command, bound in as_run(trace):
        queue = trace.queue(primary)
        match command:
            case c.Dispatch() | c.DispatchIndirect():
                push = {dword: known(places.dword(value)) for dword, value in bound.push.items()}
                groups, base, indirect = (
                    (command.groups, command.base, None)
                    if isinstance(command, c.Dispatch)
                    else (None, (0, 0, 0), places.buffer(command.buffer, command.offset))
                )
                yield DispatchDemand(
                    ref,
                    queue,
                    lowered.programs[bound.pipeline or ""],
                    groups,
                    base,
                    indirect,
                    push,
                    dict(bound.push_commands),
                )
            case c.CopyBuffer():
                for region in command.regions:
                    ends = (
                        places.buffer(command.src_buffer, region.src_offset),
                        places.buffer(command.dst_buffer, region.dst_offset),
                    )
                    if region.size and ends[0] != ends[1]:
                        yield TransferDemand(ref, queue, "copy", sync_scopes.COPY, *ends, region.size, ())
            case c.FillBuffer() | c.UpdateBuffer():
                kind, size = "update", 4 * len(command.data)
                if isinstance(command, c.FillBuffer):
                    kind, size = "fill", trace.buffers[command.dst_buffer].extent(command.dst_offset, command.size) & ~3
                data = tuple(known(places.dword(value)) for value in command.data)
                if size:
                    yield TransferDemand(
                        ref,
                        queue,
                        kind,
                        sync_scopes.CLEAR,
                        None,
                        places.buffer(command.dst_buffer, command.dst_offset),
                        size,
                        data,
                    )
            case c.ResetQueryPool() if command.query_count:
                yield TransferDemand(ref, queue, "fill", 0, None, None, 8 * command.query_count, (0xFFFF_FFFF,))
            case c.PipelineBarrier() | c.PipelineBarrier2() | c.WaitEvents2():
                yield BarrierDemand(ref, queue, command.barriers())
