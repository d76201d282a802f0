"""Which graphics a replay cannot record, and a trace without them."""

from msgspec.structs import replace

from pm4.trace.command import Command, GraphicsCommand, NotLowered
from pm4.trace.commands.draws import Draws
from pm4.trace.model import Trace, as_run
from pm4.vk.registry import GRAPHICS_BIND_POINT


def graphics_obstacle(trace: Trace) -> str | None:
    """Why the trace's graphics commands cannot be replayed, if they cannot."""
    for name, bindings in trace.set_layouts.items():
        if any(binding.descriptor_type == "MUTABLE" and not binding.descriptor_types for binding in bindings):
            return f"set layout {name!r} has mutable descriptors, whose types the trace lacks"
    for name, pipeline in trace.pipelines.items():
        if any(stage.module is None for stage in pipeline.stages):
            return f"pipeline {name!r} has no SPIR-V"
    for *_, ref, command, bound in as_run(trace) if trace.has_graphics_objects else ():
        graphics = trace.pipelines.get(bound.points[GRAPHICS_BIND_POINT].pipeline or "")
        if isinstance(command, Draws) and not (graphics and graphics.stages):
            return f"{ref} has no pipeline that the trace describes"
    return None


def _for_compute(command: Command) -> Command:
    is_graphics = (
        isinstance(command, GraphicsCommand) or getattr(command, "pipeline_bind_point", None) == GRAPHICS_BIND_POINT
    )
    return NotLowered(command.cmd, False) if is_graphics else command


def without_graphics(trace: Trace) -> Trace:
    buffers = {
        name: replace(command_buffer, commands=list(map(_for_compute, command_buffer.commands)))
        for name, command_buffer in trace.command_buffers.items()
    }
    return replace(trace, command_buffers=buffers)
