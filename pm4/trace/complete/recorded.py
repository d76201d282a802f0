"""Completing a recorded trace as it grows, part by part."""

from itertools import islice

from pm4.trace.complete.default_layouts import derive_pipeline_layouts
from pm4.trace.complete.graphics_defaults import complete_graphics
from pm4.trace.complete.shader_objects import derive_pipelines
from pm4.trace.complete.validate import validate
from pm4.trace.model import Trace
from pm4.trace.record import BUFFER_VIEWS, BUFFERS, IMAGE_VIEWS, PIPELINE_LAYOUTS, PIPELINES, RENDER_PASSES, SET_LAYOUTS

# The sections whose objects are checked or completed. Descriptor sets come from the importer as they must be.
_GROWING = (BUFFERS, BUFFER_VIEWS, IMAGE_VIEWS, RENDER_PASSES, SET_LAYOUTS, PIPELINE_LAYOUTS, PIPELINES)


class Completion:
    """Sees each object of a trace once. The trace's command buffers are those of its latest part."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._seen = dict.fromkeys(_GROWING, 0)

    def catch_up(self) -> None:
        trace = self._trace
        derive_pipelines(trace)
        fresh = Trace(format=trace.format, version=trace.version, command_buffers=trace.command_buffers)
        for section, seen in self._seen.items():
            fresh.section(section).update(islice(trace.section(section).items(), seen, None))
            self._seen[section] = len(trace.section(section))
        validate(trace, fresh)
        complete_graphics(trace, fresh)
        derive_pipeline_layouts(trace, fresh)
