"""The probe of prologs and epilogs: one draw for each state in which the trace uses a pipeline that may have them."""

import json
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from pm4.capture.probes.pipelines import PipelineProbes
from pm4.capture.probes.plan import Json, Plan, Results
from pm4.execution.registers import Launch
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT, GraphicsPipeline
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.radv.user_data import UserSgpr
from pm4.trace.command import Command
from pm4.trace.commands.binding import CmdBindPipeline
from pm4.trace.commands.draws import Draws
from pm4.trace.commands.generated import CmdExecuteGeneratedCommands
from pm4.trace.json.to_json import record_json
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.state.bind_state import BindState
from pm4.trace.state.draw_state import dynamic_keys, formats_of
from pm4.trace.state.shader_parts import LOCATIONS, PART_STATE

_AREA = {"extent": {"width": 8, "height": 8}}
_ALIGNMENT = 4  # A prolog loads a misaligned attribute in pieces.


class _Use(NamedTuple):
    """All that decides the code of a prolog and an epilog."""

    pipeline: str
    commands: tuple[str, ...]  # As JSON.
    colour_formats: tuple[str, ...]
    bindings: tuple[tuple[int, int, int], ...]  # The number of each, and how misaligned its offset and stride are.


def _may_have_parts(pipeline: Pipeline) -> bool:
    return bool(pipeline.stages and (pipeline.libraries or dynamic_keys(pipeline) & PART_STATE))


def _use(name: str, bound: BindState) -> _Use:
    pipeline = bound.trace.pipelines[name]
    dynamic, strides = dynamic_keys(pipeline), dict(bound.vertex_input.strides)
    if dynamic & {"vertex_input", "vertex_input_binding_stride"}:
        strides |= bound.vertex_strides
    offsets = {binding: region.offset for binding, region in bound.vertex_buffers.items() if region}
    return _Use(
        name,
        tuple(map(record_json, bound.part_commands.setting(dynamic | {LOCATIONS}))),
        tuple((bound.formats if pipeline.is_of_shader_objects else formats_of(bound.trace, pipeline)).colours),
        tuple(
            (binding, offsets.get(binding, 0) % _ALIGNMENT, strides.get(binding, 0) % _ALIGNMENT)
            for binding in bound.vertex_bindings
        ),
    )


class PartProbes:
    """Adds a probe for each use that is unlike all before it. `primaries` has their command buffers."""

    def __init__(self, plan: Plan, pipelines: PipelineProbes) -> None:
        self._plan, self._trace, self._pipelines = plan, plan.trace, pipelines
        self._target = cache(self._make_target)
        self.primaries: dict[_Use, str] = {}

    def _make_target(self, format: str) -> Json:
        if format == "UNDEFINED":
            return {}
        image = self._plan.add("images", {"format": format, "usage": "COLOR_ATTACHMENT", **_AREA})
        return {"imageView": self._plan.add("imageViews", {"image": image})}

    def add(self, probed: Collection[str]) -> None:
        """For all command buffers. `probed` are the pipelines that have probes of their own."""
        wanted = {name for name in probed if _may_have_parts(self._trace.pipelines[name])}
        for command_buffer in self._trace.command_buffers if wanted else ():
            bound = self._trace.bind_state(command_buffer)
            for ref, command in self._trace.commands(command_buffer):
                command.apply(bound, ref)
                name = bound.graphics.pipeline
                if name in wanted and self._is_use(command, name) and (use := _use(name, bound)) not in self.primaries:
                    self._plan.submit(self._plan.step(use, *self._commands(use)))
                    self.primaries[use] = self._plan.primaries[-1]

    def _is_use(self, command: Command, name: str) -> bool:
        """A pipeline that is only linked from libraries has its state from the start."""
        if isinstance(command, CmdBindPipeline):
            return not dynamic_keys(self._trace.pipelines[name]) & PART_STATE
        return isinstance(command, Draws | CmdExecuteGeneratedCommands)

    def _commands(self, use: _Use) -> Iterator[Json]:
        targets = list(map(self._target, use.colour_formats))
        yield {"cmd": "vkCmdBeginRendering", "renderArea": _AREA, "colorAttachments": targets}
        yield self._pipelines.bind(use.pipeline)
        yield from self._pipelines.state_for_drawing(use.pipeline)
        yield from map(json.loads, use.commands)
        for binding, offset, stride in use.bindings:
            buffers = {"buffers": [self._plan.spare], "offsets": [offset], "strides": [4 * _ALIGNMENT + stride]}
            yield {"cmd": "vkCmdBindVertexBuffers2", "firstBinding": binding, **buffers}
        yield self._pipelines.draw(use.pipeline)
        yield {"cmd": "vkCmdEndRendering"}

    def read(self, results: Results, lowered: Lowered) -> Iterator[tuple[ShaderPart, str]]:
        """Each part with the hash of its code. `lowered` is these probes' own lowering, which says what it is for."""
        packets = {ib.command_buffer: ib.packets for ib in lowered.ibs}
        for use, primary in self.primaries.items():
            origins = filter(None, (packet.origin for packet in packets[primary]))
            symbols = dict.fromkeys(unresolved.symbol for origin in origins for unresolved in origin.unresolved)
            for part in filter(None, map(lowered.parts.get, symbols)):
                launch, pipeline = results.steps[use].launches[0], lowered.graphics_pipelines[use.pipeline]
                yield part, results.code(launch, _shifted_address(results, launch, pipeline, part)).code_hash


def _shifted_address(results: Results, launch: Launch, pipeline: GraphicsPipeline, part: ShaderPart) -> int:
    if part.slot is UserSgpr.PROLOG:
        return results.value(launch, pipeline.first_program.code_register)
    return results.value(launch, pipeline.programs[FRAGMENT].register_of(UserSgpr.EPILOG)) >> 8
