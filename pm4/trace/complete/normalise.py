"""Filling in what a trace may leave unsaid, before it is validated."""

from pm4.trace.commands import RECORDS
from pm4.trace.commands.binding import CmdBindPipeline
from pm4.trace.commands.queries import QueryCommand
from pm4.trace.model import Trace
from pm4.trace.objects.resources import DeviceEvent, QueryPool
from pm4.trace.record import COMMAND_BUFFERS, EVENTS, QUERY_POOLS, fields_of, references
from pm4.trace.scalars import BindPoint
from pm4.vk.registry import COMPUTE_BIND_POINT


def normalise(trace: Trace) -> None:
    """Sort bindings, mark secondaries, and declare events and query pools where the trace declares none."""
    for bindings in trace.set_layouts.values():
        bindings.sort(key=lambda binding: binding.binding)
    points = {
        name: pipeline.bind_point
        for name, pipeline in trace.pipelines.items()
        if pipeline.bind_point != COMPUTE_BIND_POINT
    }
    declares_events, declares_pools = bool(trace.events), bool(trace.query_pools)
    for command_buffer in trace.command_buffers.values():
        for _, command in command_buffer.only(CmdBindPipeline, *_NAME_IMPLIED_OBJECTS):
            if points and isinstance(command, CmdBindPipeline) and command.pipeline in points:
                command.pipeline_bind_point = BindPoint(points[command.pipeline])
            if type(command) not in _NAME_IMPLIED_OBJECTS:
                continue
            for section, name, _ in references(command):
                if section is COMMAND_BUFFERS and name in trace.command_buffers:
                    trace.command_buffers[name].level = "secondary"
                elif section is EVENTS and not declares_events:
                    trace.events.setdefault(name, DeviceEvent())
                elif isinstance(command, QueryCommand) and section is QUERY_POOLS and not declares_pools:
                    pool = trace.query_pools.setdefault(name, QueryPool(0))
                    pool.query_count = max(pool.query_count, command.queries.stop)


_NAME_IMPLIED_OBJECTS = {
    kind
    for kind in RECORDS.values()
    for field in fields_of(kind).values()
    if (field.shape.item or field.shape).section in (COMMAND_BUFFERS, EVENTS, QUERY_POOLS)
}
