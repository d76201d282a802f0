"""What a trace must be before a driver gets it, and before a device executes it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from pm4.capture.graphics_replay import graphics_obstacle
from pm4.support.errors import InputError
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands.binding import CmdPushConstants
from pm4.trace.commands.queries import (
    CmdCopyQueryPoolResults,
    CmdEndQuery,
    CmdResetQueryPool,
    QueryCommand,
    QueryResult,
)
from pm4.trace.commands.transfers import CmdUpdateBuffer
from pm4.trace.model import Trace, as_run
from pm4.trace.record import BUFFERS
from pm4.trace.scalars import AddressPart
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Access, Dispatching, Drawing, Ordering, Signalling, Timestamping, Work

_WAIT = QueryResult.of("WAIT")


def require_replayable(trace: Trace) -> None:
    """The driver checks nothing, so all that we can refuse is refused first."""
    for name in dict.fromkeys(bound.compute.pipeline for *_, bound in as_run(trace) if bound.compute.pipeline):
        shader = trace.shader(name)
        if shader is None:
            raise InputError(f"pipeline {name!r} has no SPIR-V, so the trace cannot be replayed")
        if shader.code_object:
            raise InputError(f"pipeline {name!r} is an AMDGPU code object, which Vulkan cannot run")


def require_executable(trace: Trace) -> None:
    """Refuse a trace that would fault, hang, or compute on data that was not recorded."""
    require_replayable(trace)
    if reason := graphics_obstacle(trace) or next(_Dangers(trace).all(), None):
        raise InputError(f"{reason}, so the trace cannot be run")


class _Dangers:
    """Finds what in a trace could fault or hang a real GPU."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._set_events: set[str] = set()
        self._ended_queries: set[tuple[str | None, int]] = set()
        self._filled = {name for name, buffer in trace.buffers.items() if len(buffer.data)}
        commands = [command for buffer in trace.command_buffers.values() for command in buffer.commands]
        values = chain(
            *(buffer.data.parts for buffer in trace.buffers.values()),
            *(command.values for command in commands if isinstance(command, CmdPushConstants)),
            *(command.data for command in commands if isinstance(command, CmdUpdateBuffer)),
        )
        self._names_addresses = any(isinstance(value, AddressPart) for value in values)

    def all(self) -> Iterator[str]:
        trace, submits_begun = self._trace, 0
        for number, _, ref, command, bound in as_run(trace):
            for submit in trace.submits[submits_begun : number + 1]:
                for call in submit.before:
                    self._signal(call.event, call.cmd == "vkSetEvent")
            submits_begun = number + 1
            if isinstance(command, NotLowered):
                yield f"{ref} has no parameters in the trace"
            for work in command.parts_of_work(bound):
                reasons = chain(
                    self._of_shaders(work, bound), self._of_waits(work, command), self._of_data(work.accesses(bound))
                )
                yield from (f"{ref} {reason}" for reason in reasons)

    def _signal(self, event: str, is_set: bool) -> None:
        (self._set_events.add if is_set else self._set_events.discard)(event)

    def _of_shaders(self, work: Work, bound: BindState) -> Iterator[str]:
        if not isinstance(work, Dispatching | Drawing):
            return
        point = bound.compute if isinstance(work, Dispatching) else bound.graphics
        for shader in filter(None, point.shaders.values()):
            if shader.uses_addresses and not self._names_addresses:
                yield "follows device addresses, and the trace gives them as numbers at which nothing will be mapped"
            for resource in shader.resources:
                bound_set = point.sets.get(resource.set)
                given = bound_set.descriptors.get(resource.binding, []) if bound_set else []
                needs_one = resource.kind not in ("SAMPLER", "INPUT_ATTACHMENT") and (
                    resource.is_read or resource.is_written
                )
                if needs_one and all(descriptor.is_null for descriptor in given):
                    yield f"has no buffer or image for set {resource.set}, binding {resource.binding}"

    def _of_waits(self, work: Work, command: Command) -> Iterator[str]:
        if isinstance(work, Signalling):
            self._signal(work.event, bool(work.value))
        elif isinstance(work, Ordering):
            yield from (
                f"waits for {event}, which nothing before it sets"
                for event in work.events
                if event not in self._set_events
            )
        elif isinstance(command, QueryCommand):
            queries = {(command.query_pool, query) for query in command.queries}
            if isinstance(command, CmdResetQueryPool):
                self._ended_queries -= queries
            elif isinstance(work, Timestamping) or isinstance(command, CmdEndQuery):
                self._ended_queries |= queries
            elif (
                isinstance(command, CmdCopyQueryPoolResults)
                and command.flags & _WAIT
                and not queries <= self._ended_queries
            ):
                yield f"waits for a query of {command.query_pool} that nothing before it ends"

    def _of_data(self, accesses: Iterable[Access]) -> Iterator[str]:
        """A buffer without data holds zeros in a trace that was written by hand. In a recorded one its data is lost."""
        of_buffers = [access for access in accesses if access.region.section is BUFFERS and self._trace.recorded]
        for access in of_buffers:
            if not access.is_write and access.region.name not in self._filled:
                yield f"reads {self._trace.title(access.region.name)}, whose data was not recorded"
        self._filled.update(access.region.name for access in of_buffers if access.is_write)
