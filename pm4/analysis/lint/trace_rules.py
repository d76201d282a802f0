"""All the rules for a trace, applied to a run part by part."""

from collections.abc import Iterator

from pm4.analysis.lint.trace_hazards import HazardFinder
from pm4.analysis.lint.waste import WasteFinder
from pm4.lowering.lowered import Lowered
from pm4.support.findings import Finding
from pm4.support.text import counted
from pm4.trace.mistakes import mistakes
from pm4.trace.model import Trace

_SMALLEST_WAVE = 32


class TraceLinter:
    """Applies the rules for traces, one part of a run at a time."""

    def __init__(self) -> None:
        self._hazards, self._waste = HazardFinder(), WasteFinder()
        self._pipelines_seen: set[str] = set()

    def findings(self, part: Trace, lowered: Lowered) -> Iterator[Finding]:
        yield from (mistake._replace(severity="error") for mistake in mistakes(part))
        yield from self._hazards.hazards(part)
        yield from self._idle_lanes(lowered)
        yield from self._waste.notes(lowered)
        if not part.goes_on:
            yield from self._hazards.useless_barriers()

    def _idle_lanes(self, lowered: Lowered) -> Iterator[Finding]:
        trace = lowered.trace
        for packet in lowered:
            origin = packet.origin
            if not origin or origin.meta or not origin.program or origin.program in self._pipelines_seen:
                continue
            self._pipelines_seen.add(name := origin.program)
            pipeline = trace.pipelines[name]
            shader = None if pipeline.stages or pipeline.ray_stages else trace.shader(name)
            if shader and (idle := -shader.work_items % _SMALLEST_WAVE):
                message = (
                    f"groups of {counted(shader.work_items, 'work-item')} in {name}"
                    f" leave at least {counted(idle, 'lane')} of a wave idle"
                )
                yield Finding("note", "idle-lanes", message, command=origin.command)
