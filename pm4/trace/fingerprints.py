"""The fingerprints under which facts are stored, and giving a trace what a capture found out about it."""

import hashlib
import json

import msgspec

from pm4.radv.facts import Facts
from pm4.support.digest import code_hash
from pm4.trace.commands.generated import Generates
from pm4.trace.json.to_json import record_json
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import NO_FLAGS
from pm4.trace.objects.resources import PipelineLayout
from pm4.trace.objects.subresources import View
from pm4.trace.state.draw_state import formats_of
from pm4.vk.registry import COMPUTE_BIND_POINT


def fingerprint(trace: Trace, pipeline_name: str) -> str:
    """A hash that is the same for two pipelines exactly when the compiler is given the same."""
    pipeline = trace.pipelines[pipeline_name]
    layout = trace.pipeline_layouts.get(pipeline.layout) or PipelineLayout()
    inputs: tuple[object, ...] = (
        hashlib.sha256(trace.modules.get(pipeline.module or "", pipeline_name.encode())).hexdigest(),
        shader.entry_point if (shader := trace.shader(pipeline_name)) else None,
        sorted(pipeline.specialization.items()),
        pipeline.required_subgroup_size,
        pipeline.require_full_subgroups,
        layout.push_constant_size,
        [
            [
                (binding.binding, binding.descriptor_type, binding.descriptor_count, binding.stage_flags)
                for binding in trace.bindings(pipeline.layout, i)
            ]
            for i in range(len(layout.set_layouts))
        ],
    )
    if pipeline.flags or pipeline.robustness or pipeline.allow_varying_subgroup_size:
        options = pipeline.flags, pipeline.robustness and record_json(pipeline.robustness)
        inputs = (*options, pipeline.allow_varying_subgroup_size, *inputs)
    if pipeline.ray_stages:
        codes = [code_hash(trace.modules.get(stage.module or "", b"")) for stage in pipeline.ray_stages]
        stages = [msgspec.structs.replace(stage, module=None, spirv=None) for stage in pipeline.ray_stages]
        described = msgspec.structs.replace(pipeline, ray_stages=stages, layout="")
        inputs = (codes, record_json(described), *inputs[-2:], record_json(trace.device))
    if pipeline.stages:
        codes = [code_hash(trace.modules.get(stage.module or "", b"")) for stage in pipeline.stages]
        stages = [msgspec.structs.replace(stage, module=None, spirv=None) for stage in pipeline.stages]
        described = msgspec.structs.replace(pipeline, stages=stages, layout="", render_pass=None)
        inputs = (codes, record_json(described), formats_of(trace, pipeline), *inputs[-2:], record_json(trace.device))
    return code_hash(json.dumps(inputs).encode())


def fingerprint_without_options(trace: Trace, pipeline_name: str) -> str:
    """The key under which release 1.1 stored a pipeline's facts. It did not read flags or robustness."""
    replace, pipeline = msgspec.structs.replace, trace.pipelines[pipeline_name]
    stages = [replace(stage, robustness=None, allow_varying_subgroup_size=False) for stage in pipeline.stages]
    plain = replace(pipeline, flags=NO_FLAGS, robustness=None, allow_varying_subgroup_size=False, stages=stages)
    return fingerprint(replace(trace, pipelines={pipeline_name: plain}), pipeline_name)


def image_fingerprint(trace: Trace, name: str) -> str:
    """With its place among the images, which decides how its addresses are swizzled."""
    return code_hash(f"{name} {record_json(trace.images[name])}".encode())


def window_fingerprint(trace: Trace, view: View) -> str:
    return f"{image_fingerprint(trace, view.image)} {view.level} {view.aspects}"


def generation_fingerprint(trace: Trace, command: Generates) -> str:
    """Of all that decides where generated packets lie, and how many they are, other than the pipeline."""
    layout = msgspec.structs.replace(
        trace.indirect_commands_layouts[command.indirect_commands_layout], pipeline_layout=None
    )
    return code_hash(
        f"{record_json(layout)} {command.max_sequence_count} {bool(command.sequence_count_address)}".encode()
    )


def view_fingerprint(trace: Trace, name: str, is_storage: bool) -> str:
    view = trace.image_views[name]
    return code_hash(f"{record_json(view)} {record_json(trace.images[view.image])} {is_storage}".encode())


def block_fingerprint(trace: Trace, part: View, is_storage: bool) -> str:
    """Of a view that shows the blocks of one level and layer of a compressed image as pixels."""
    layer = 0 if trace.images[part.image].image_type == "3D" else part.layer
    return f"{image_fingerprint(trace, part.image)} {part.level} {layer} {'storage' if is_storage else 'sampled'}"


def with_facts(trace: Trace, facts: Facts) -> Trace:
    """A copy of the trace that holds its compute pipelines' facts and its buffers' addresses."""
    replace = msgspec.structs.replace
    pipelines = dict(trace.pipelines)
    for name, pipeline in trace.pipelines.items():
        if pipeline.bind_point == COMPUTE_BIND_POINT and (known := facts.pipelines.get(fingerprint(trace, name))):
            pipelines[name] = replace(pipeline, facts=replace(known, gpu=facts.gpu))
    buffers = {
        name: replace(buffer, address=buffer.address or facts.buffer_addresses.get(name, 0))
        for name, buffer in trace.buffers.items()
    }
    return replace(trace, pipelines=pipelines, buffers=buffers)
