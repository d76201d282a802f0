"""A pipeline for each group of shader objects that a trace binds together, so that lowering has one path."""

from msgspec.structs import replace

from pm4.trace.commands.binding import CmdBindShaders
from pm4.trace.commands.dynamic_state import STATE_RECORDS, SetsState
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import DynamicState, DynamicStates
from pm4.trace.objects.pipelines import Pipeline, ShaderStage
from pm4.trace.record import ShaderObjectName
from pm4.vk.registry import COMPUTE_STAGE

_ALL_DYNAMIC = DynamicStates(
    [DynamicState(kind.key.upper()) for kind in STATE_RECORDS.values() if issubclass(kind, SetsState)]
    + [DynamicState("VERTEX_INPUT_BINDING_STRIDE")]
)


def _pipeline_of(trace: Trace, names: list[str]) -> Pipeline:
    objects = [trace.shader_objects[name] for name in names]
    stages = [{name: getattr(shader, name) for name in ShaderStage.__struct_fields__} for shader in objects]
    if objects[0].stage == COMPUTE_STAGE:
        return Pipeline(**stages[0], layout=objects[0].layout, is_of_shader_objects=True)
    return Pipeline(
        stages=[ShaderStage(**stage) for stage in stages],
        layout=objects[0].layout,
        dynamic_state=replace(_ALL_DYNAMIC),
        objects=list(map(ShaderObjectName, names)),
        is_of_shader_objects=True,
    )


def derive_pipelines(trace: Trace) -> None:
    """A name that the trace lacks is left for validation to refuse."""
    for command_buffer in trace.command_buffers.values() if trace.shader_objects else ():
        bound: dict[int, str | None] = {}
        for command in command_buffer.commands:
            for names in command.pipelines(bound).values() if isinstance(command, CmdBindShaders) else ():
                if names and trace.shader_objects.keys() >= set(names):
                    trace.pipelines.setdefault(" + ".join(names), _pipeline_of(trace, names))
