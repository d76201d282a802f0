"""The rules of Vulkan that a trace must keep, as far as they do not depend on what is bound."""

from collections.abc import Callable

from pm4.hardware.gpus import find_gpu
from pm4.support import limits
from pm4.support.errors import InputError, LimitError
from pm4.trace.commands.ranges import check_addresses, check_coordinate, check_descriptors, check_range, check_viewports
from pm4.trace.errors import Broken, Keys, named, path_of, refuse, require_multiple
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import MultisampleState, RasterizationState, ViewportState
from pm4.trace.objects.pipelines import ShaderStage
from pm4.trace.objects.render_passes import UNUSED
from pm4.trace.objects.resources import dynamic_count
from pm4.trace.record import (
    BUFFER_VIEWS,
    BUFFERS,
    COMMAND_LAYOUTS,
    DESCRIPTOR_SETS,
    FRAMEBUFFERS,
    IMAGE_VIEWS,
    IMAGES,
    PIPELINE_LAYOUTS,
    PIPELINES,
    QUERY_POOLS,
    RENDER_PASSES,
    SET_LAYOUTS,
    SHADER_OBJECTS,
    STRUCTURES,
    Record,
    Section,
    has_references,
    references,
)
from pm4.vk.registry import GRAPHICS_STAGES, MAX_SETS, MESH_STAGES, PUSH_CONSTANT_BYTES, RAY_STAGES, SHADER_STAGE

_MAX_DYNAMIC_BUFFERS = 24
_MAX_DESCRIPTORS = 1 << 23
_LARGEST_IMAGE = 16384
_MOST_SAMPLES = 8
_ADDRESS_SPACE = 1 << 47


def validate(trace: Trace, fresh: Trace) -> None:
    """Refuse the trace if `fresh`, which is all of it or a part, breaks a rule. It changes nothing.
    An importer gives every name an object, so the references of a part need no check.
    """
    keys: Keys = ("gpu",)
    try:
        if trace.gpu:
            find_gpu(trace.gpu)
        for section, check in _CHECKS.items():
            for name, described in fresh.section(section).items():
                keys = (section.key, name)
                if fresh is trace:
                    for number, record in enumerate(described) if isinstance(described, list) else [(None, described)]:
                        _check_references(trace, record, *([] if number is None else [number]))
                if check:
                    check(trace, name)
        for name, command_buffer in fresh.command_buffers.items():
            checked: set[int] = set()  # By identity: a repeated command may be one object.
            for position, command in enumerate(command_buffer.commands):
                if id(command) not in checked:
                    checked.add(id(command))
                    keys = ("commandBuffers", name, "commands", position)
                    if fresh is trace and has_references(type(command)):
                        _check_references(trace, command)
                    command.check(trace)
        for number, submit in enumerate(trace.submits):
            keys = ("submits", number)
            _check_references(trace, submit)
            _check_submit(trace, submit.command_buffers)
    except Broken as error:
        raise refuse(path_of(*keys, *error.keys), str(error)) from None
    except InputError as error:
        raise refuse(path_of(*keys), str(error)) from None
    _check_expansion(trace)


def _check_references(trace: Trace, record: Record, *keys: str | int) -> None:
    for section, name, inner in references(record):
        if name not in (objects := trace.section(section)):
            named(objects, section.noun, name, *keys, *inner)


def _check_buffer(trace: Trace, name: str) -> None:
    buffer = trace.buffers[name]
    if not 0 < buffer.size < _ADDRESS_SPACE or buffer.allocation_offset >= _ADDRESS_SPACE:
        raise Broken(f"a buffer cannot have {buffer.size} bytes", "size")
    require_multiple(buffer.address, 4, "address")
    if 4 * len(buffer.data) >= buffer.size + 4:
        raise Broken(f"{4 * len(buffer.data)} bytes of data do not fit the buffer's {buffer.size}", "data")
    check_addresses(trace, buffer.data.parts, "data")


def _check_set_layout(trace: Trace, name: str) -> None:
    bindings = trace.set_layouts[name]
    if len({binding.binding for binding in bindings}) < len(bindings):
        raise Broken("two bindings have the same number")
    if dynamic_count(bindings) > _MAX_DYNAMIC_BUFFERS:
        raise Broken(f"RADV allows {_MAX_DYNAMIC_BUFFERS} dynamic buffers")
    if sum(binding.descriptor_count for binding in bindings) > _MAX_DESCRIPTORS:
        raise Broken(f"RADV allows {_MAX_DESCRIPTORS} descriptors in a set")


def _check_pipeline_layout(trace: Trace, name: str) -> None:
    layout = trace.pipeline_layouts[name]
    if len(layout.set_layouts) > MAX_SETS:
        raise Broken(f"RADV allows {MAX_SETS} sets", "setLayouts")
    require_multiple(layout.push_constant_size, 4, "pushConstantSize")


def _check_pipeline(trace: Trace, name: str) -> None:
    pipeline = trace.pipelines[name]
    if pipeline.ray_stages:
        _check_stages(trace, pipeline.ray_stages, RAY_STAGES, "rayStages", "RAYGEN")
        return
    if pipeline.stages:
        _check_graphics_pipeline(trace, name)
        return
    if pipeline.module is None and not trace.recorded:
        raise Broken("the key 'spirv' is missing")
    if pipeline.required_subgroup_size not in (0, 32, 64):
        raise Broken("a wave has 32 or 64 lanes", "requiredSubgroupSize")
    if len(pipeline.workgroup_size) > 3 or 0 in pipeline.workgroup_size:
        raise Broken("a work-group has one to three sizes, none of them 0", "workgroupSize")
    shader = trace.shader(name)
    if not pipeline.layout:
        return
    layout = trace.pipeline_layouts[pipeline.layout]
    if shader is None or shader.code_object:
        return
    if layout.push_constant_size > PUSH_CONSTANT_BYTES:
        raise Broken(f"its layout has more than RADV's {PUSH_CONSTANT_BYTES} bytes of push constants", "layout")
    if trace.recorded:
        return
    for resource in shader.resources:
        is_there = any(binding.binding == resource.binding for binding in trace.bindings(pipeline.layout, resource.set))
        if (resource.is_read or resource.is_written) and not is_there:
            raise Broken(
                f"the shader uses set {resource.set}, binding {resource.binding}, which this layout lacks", "layout"
            )
    if 4 * max(shader.push_dwords, default=-1) >= layout.push_constant_size:
        needed = 4 * max(shader.push_dwords) + 4
        raise Broken(
            f"the shader reads {needed} bytes of push constants, and this layout has {layout.push_constant_size}",
            "layout",
        )


def _check_stages(trace: Trace, stages: list[ShaderStage], allowed: int, key: str, example: str) -> None:
    for number, stage in () if trace.recorded else enumerate(stages):
        if stage.stage.bit_count() != 1 or not stage.stage & allowed:
            raise Broken(
                f"the key 'stage' must name one stage of this kind of pipeline, such as {example}", key, number
            )
        if stage.module is None:
            raise Broken("the key 'spirv' is missing", key, number)


def _check_graphics_pipeline(trace: Trace, name: str) -> None:
    pipeline = trace.pipelines[name]
    check_viewports((pipeline.viewport_state or ViewportState()).viewports, "viewportState", "viewports")
    check_coordinate(
        (pipeline.rasterization_state or RasterizationState()).line_width, "rasterizationState", "lineWidth"
    )
    if (pipeline.multisample_state or MultisampleState()).rasterization_samples > _MOST_SAMPLES:
        raise Broken(f"RADV offers {_MOST_SAMPLES} at the most", "multisampleState", "rasterizationSamples")
    if trace.recorded or pipeline.is_of_shader_objects:  # Those may be bound one at a time.
        return
    _check_stages(trace, pipeline.stages, GRAPHICS_STAGES | MESH_STAGES, "stages", "VERTEX")
    stages = trace.shaders(name)
    if len(stages) < len(pipeline.stages) or (sum(stages) & SHADER_STAGE("VERTEX MESH")).bit_count() != 1:
        raise Broken("a pipeline has a vertex stage or a mesh stage, and no stage twice", "stages")
    if pipeline.render_pass and pipeline.subpass >= (count := len(trace.render_passes[pipeline.render_pass].subpasses)):
        raise Broken(f"the render pass has {count}", "subpass")


def _check_image(trace: Trace, name: str) -> None:
    image = trace.images[name]
    sizes = image.extent.width, image.extent.height, image.extent.depth
    if image.array_layers > limits.IMAGE_LAYERS:
        raise Broken(f"the limit is {limits.IMAGE_LAYERS:,}", "arrayLayers")
    if image.samples > _MOST_SAMPLES:
        raise Broken(f"RADV offers {_MOST_SAMPLES} at the most", "samples")
    if trace.recorded:
        return
    if not all(0 < size <= _LARGEST_IMAGE for size in sizes):
        raise Broken(f"each side of an image is between 1 and {_LARGEST_IMAGE}", "extent")
    if not 0 < image.mip_levels <= max(sizes).bit_length():
        raise Broken(f"an image of this size has 1 to {max(sizes).bit_length()}", "mipLevels")


def _check_render_pass(trace: Trace, name: str) -> None:
    described = trace.render_passes[name]
    for number, subpass in enumerate(described.subpasses):
        for reference in subpass.references:
            if len(described.attachments) <= reference.attachment != UNUSED:
                raise Broken(f"the pass has no attachment {reference.attachment}", "subpasses", number)
        if subpass.resolve_attachments and len(subpass.resolve_attachments) != len(subpass.color_attachments):
            raise Broken("there must be one for each colour attachment", "subpasses", number, "resolveAttachments")


def _check_set(trace: Trace, name: str) -> None:
    descriptor_set = trace.descriptor_sets[name]
    counts = None
    if descriptor_set.layout:
        layout = trace.set_layouts[descriptor_set.layout]
        counts = {binding.binding: binding.descriptor_count for binding in layout}
    for number, ranges in descriptor_set.bindings.items():
        if number < 0 or (counts is not None and len(ranges) > counts.get(number, -1)):
            has = f"{counts[number]} of them" if counts and number in counts else "no such binding"
            raise Broken(f"the set's layout has {has}", "bindings", str(number))
        check_descriptors(trace, ranges, "bindings", str(number))


def _check_query_pool(trace: Trace, name: str) -> None:
    if trace.query_pools[name].query_count > limits.QUERIES:
        raise Broken(f"the limit is {limits.QUERIES:,}", "queryCount")


def _check_structure(trace: Trace, name: str) -> None:
    structure = trace.acceleration_structures[name]
    check_range(trace, structure.buffer, structure.offset, structure.size, "buffer")


def _check_buffer_view(trace: Trace, name: str) -> None:
    view = trace.buffer_views[name]
    check_range(trace, view.buffer, view.offset, view.range, "buffer")


# In an order in which each needs only those before it.
_CHECKS: dict[Section, Callable[[Trace, str], None] | None] = {
    BUFFERS: _check_buffer,
    BUFFER_VIEWS: _check_buffer_view,
    IMAGES: _check_image,
    IMAGE_VIEWS: None,
    QUERY_POOLS: _check_query_pool,
    RENDER_PASSES: _check_render_pass,
    FRAMEBUFFERS: None,
    SET_LAYOUTS: _check_set_layout,
    PIPELINE_LAYOUTS: _check_pipeline_layout,
    SHADER_OBJECTS: None,
    PIPELINES: _check_pipeline,
    STRUCTURES: _check_structure,
    COMMAND_LAYOUTS: None,
    DESCRIPTOR_SETS: _check_set,
}


def _check_submit(trace: Trace, names: list[str]) -> None:
    for number, name in enumerate(names):
        if trace.command_buffers[name].level != "primary":
            raise Broken(f"{name!r} is a secondary command buffer, and cannot be submitted", "commandBuffers", number)
        if trace.queue(name) != trace.queue(names[0]):
            raise Broken("one submit goes to one queue, and these are for two", "commandBuffers", number)


def _check_expansion(trace: Trace) -> None:
    """Secondaries and repeated submits multiply the commands that are run."""
    counts: dict[str, tuple[int, int]] = {}

    def run(name: str, path: tuple[str, ...]) -> tuple[int, int]:
        if name in path:
            raise refuse(path_of("commandBuffers", name), "this command buffer executes itself")
        if name not in counts and len(path) <= limits.SECONDARY_DEPTH:
            commands = trace.command_buffers[name].commands
            called = [run(callee, (*path, name)) for callee in trace.command_buffers[name].called()]
            counts[name] = (
                1 + len(commands) + sum(count for count, _ in called),
                1 + max((depth for _, depth in called), default=-1),
            )
        if name not in counts or len(path) + counts[name][1] > limits.SECONDARY_DEPTH:
            raise LimitError(f"secondary command buffers nest deeper than the limit of {limits.SECONDARY_DEPTH}")
        return counts[name]

    if sum(run(name, ())[0] for submit in trace.submits for name in submit.command_buffers) > limits.COMMANDS:
        raise LimitError(
            f"with its secondaries and submits the trace runs more than the limit of {limits.COMMANDS:,} commands"
        )
