"""Layouts that a trace leaves out, derived from its shaders."""

from collections.abc import Container

from pm4.shader.model import Carrier, ComputeShader
from pm4.support.dwords import align_up
from pm4.trace.commands.binding import CmdBindDescriptorSets, CmdBindPipeline, CmdPushConstants, CmdPushDescriptorSet
from pm4.trace.errors import path_of, refuse
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.resources import Binding, PipelineLayout
from pm4.trace.scalars import BindPoint, DescriptorType
from pm4.vk.registry import (
    COMPUTE_BIND_POINT,
    GRAPHICS_STAGES,
    MAX_SETS,
    MESH_STAGES,
    PUSH_CONSTANT_BYTES,
    RAY_STAGES,
)

_DECLARED = {"": "STORAGE_BUFFER", "sampler": "SAMPLER", "BUFFER": "UNIFORM_TEXEL_BUFFER"}
_WITH_LAYOUT = (CmdBindDescriptorSets, CmdPushDescriptorSet, CmdPushConstants)


def unused_name(wanted: str, taken: Container[str]) -> str:
    number = len(taken) if isinstance(taken, dict) and wanted in taken else 1
    name = wanted
    while name in taken:
        name, number = f"{wanted}#{number}", number + 1
    return name


def _layout_for(trace: Trace, name: str, shader: ComputeShader | None) -> str:
    layout = PipelineLayout()
    if shader is not None:
        # An OpenCL layer declares every argument, even one that the kernel's code no longer mentions.
        sets: dict[int, dict[int, Binding]] = {}
        for argument in shader.arguments:
            if argument.carrier in (Carrier.DESCRIPTOR, Carrier.BLOCK):
                sets.setdefault(argument.set, {})[argument.binding] = Binding(
                    argument.binding, DescriptorType(_DECLARED.get(argument.opaque, "SAMPLED_IMAGE"))
                )
        for given in shader.supplied:
            if given.set is not None:
                kind = DescriptorType("SAMPLER" if given.kind == "literal sampler" else "STORAGE_BUFFER")
                sets.setdefault(given.set, {})[given.binding] = Binding(given.binding, kind)
        for used in shader.resources:
            sets.setdefault(used.set, {})[used.binding] = Binding(used.binding, DescriptorType(used.kind), used.count)
        if max(sets, default=0) >= MAX_SETS:
            raise refuse(
                path_of("pipelines", name), f"the shader uses set {max(sets)}, and RADV allows {MAX_SETS} sets"
            )
        for number in range(max(sets, default=-1) + 1):
            layout.set_layouts.append(set_name := unused_name(f"{name}.set{number}", trace.set_layouts))
            trace.set_layouts[set_name] = [binding for _, binding in sorted(sets.get(number, {}).items())]
        ends = [
            argument.offset + argument.size
            for argument in shader.arguments
            if argument.carrier is Carrier.PUSH_CONSTANT
        ]
        ends += [argument.offset + argument.size for argument in shader.implicit if not shader.code_object]
        ends += [
            supplied.offset + (8 if supplied.data or supplied.kind == "printf buffer" else 4)
            for supplied in shader.supplied
            if supplied.set is None
        ]
        layout.push_constant_size = size = align_up(max([shader.push_bytes, *ends]), 4)
        if size > PUSH_CONSTANT_BYTES and not shader.code_object:
            why = f"the shader has {size} bytes of push constants, and RADV allows {PUSH_CONSTANT_BYTES}"
            raise refuse(path_of("pipelines", name), why)
    layout_name = unused_name(name, trace.pipeline_layouts)
    trace.pipeline_layouts[layout_name] = layout
    return layout_name


def _stages_for(pipeline: Pipeline) -> int:
    if pipeline.ray_stages:
        return RAY_STAGES
    return GRAPHICS_STAGES | sum(stage.stage for stage in pipeline.stages) & MESH_STAGES


def _graphics_layout(trace: Trace, name: str) -> str:
    """Every stage sees all that any of them uses."""
    shaders = [shader for shader in trace.shaders(name).values() if shader]
    resources = tuple(resource for shader in shaders for resource in shader.resources)
    push_bytes = max((shader.push_bytes for shader in shaders), default=0)
    layout = _layout_for(
        trace, name, ComputeShader("", resources=resources, push_bytes=push_bytes, workgroup_size=(1, 1, 1))
    )
    for number in range(len(trace.pipeline_layouts[layout].set_layouts)):
        for binding in trace.bindings(layout, number):
            binding.stage_flags = _stages_for(trace.pipelines[name])
    return layout


def derive_pipeline_layouts(trace: Trace, fresh: Trace) -> None:
    """Give each pipeline of `fresh` that has no layout one with all that its shaders declare."""
    for name, pipeline in fresh.pipelines.items():
        if not pipeline.layout:
            pipeline.layout = (
                _graphics_layout(trace, name)
                if pipeline.stages or pipeline.ray_stages
                else _layout_for(trace, name, trace.shader(name))
            )


def derive_command_layouts(trace: Trace) -> None:
    """A command without a layout takes the bound pipeline's, and a set takes that of the place where it is bound."""
    for name, command_buffer in trace.command_buffers.items():
        binds = (command for command in command_buffer.commands if isinstance(command, CmdBindPipeline))
        current = next((trace.pipelines[bind.pipeline] for bind in binds), Pipeline())
        for position, command in command_buffer.only(CmdBindPipeline, *_WITH_LAYOUT):
            if isinstance(command, CmdBindPipeline):
                current = trace.pipelines[command.pipeline]
            elif isinstance(command, _WITH_LAYOUT):
                if (
                    current.bind_point != COMPUTE_BIND_POINT and not command.layout
                ):  # Then it is for that pipeline in every way.
                    if isinstance(command, CmdPushConstants):
                        command.stage_flags = _stages_for(current)
                    else:
                        command.pipeline_bind_point = BindPoint(current.bind_point)
                command.layout = command.layout or current.layout
                if not command.layout:
                    path = path_of("commandBuffers", name, "commands", position)
                    raise refuse(path, "the key 'layout' is missing, and no pipeline is bound that could give it")
                if isinstance(command, CmdBindDescriptorSets):
                    layouts = trace.pipeline_layouts[command.layout].set_layouts[command.first_set :]
                    for set_name, layout in zip(command.descriptor_sets, layouts, strict=False):
                        if set_name is not None:
                            bound = trace.descriptor_sets[set_name]
                            bound.layout = bound.layout or layout or ""
