"""Filling in what a trace may leave unsaid of images, graphics pipelines and passes."""

from pm4.trace.commands.control import CmdExecuteCommands
from pm4.trace.commands.image_transfers import ClearsImage
from pm4.trace.commands.passes import (
    CmdBeginRendering,
    CmdBeginRenderPass,
    CmdEndRenderPass,
    CmdNextSubpass,
    PassCommand,
)
from pm4.trace.commands.synchronisation import Synchronising
from pm4.trace.model import CommandBuffer, Trace
from pm4.trace.objects.images import (
    Extent2D,
    Format,
    Image,
    ImageViewType,
    Rect2D,
    SampleCount,
    SubresourceRange,
    aspects_of,
)
from pm4.trace.objects.pipeline_create_info import (
    BlendAttachment,
    ColorBlendState,
    DepthStencilState,
    DynamicState,
    DynamicStates,
    InputAssemblyState,
    MultisampleState,
    RasterizationState,
    VertexInputState,
    ViewportState,
)
from pm4.trace.objects.pipelines import Inheritance, Pipeline
from pm4.trace.objects.rays import RayTracingShaderGroupType, ShaderGroup
from pm4.vk.registry import SHADER_STAGE

_VIEW_TYPES = {"1D": ("1D", "1D_ARRAY"), "2D": ("2D", "2D_ARRAY"), "3D": ("3D", "3D")}


def _whole(given: SubresourceRange | None, image: Image) -> SubresourceRange:
    given = given or SubresourceRange()
    given.aspect_mask = given.aspect_mask or aspects_of(image.format)
    return given


def _complete_pipeline(trace: Trace, pipeline: Pipeline) -> None:
    """Viewports and scissors that a pipeline does not give are dynamic."""
    described = trace.render_passes.get(pipeline.render_pass or "")
    subpasses = described.subpasses[pipeline.subpass :] if described else []
    count = len(subpasses[0].color_attachments if subpasses else pipeline.color_attachment_formats)
    pipeline.vertex_input_state = pipeline.vertex_input_state or VertexInputState()
    pipeline.input_assembly_state = pipeline.input_assembly_state or InputAssemblyState()
    pipeline.rasterization_state = pipeline.rasterization_state or RasterizationState()
    pipeline.multisample_state = pipeline.multisample_state or MultisampleState()
    pipeline.depth_stencil_state = pipeline.depth_stencil_state or DepthStencilState()
    pipeline.color_blend_state = blend = pipeline.color_blend_state or ColorBlendState()
    blend.attachments = blend.attachments or [BlendAttachment() for _ in range(count)]
    pipeline.viewport_state = view = pipeline.viewport_state or ViewportState()
    pipeline.dynamic_state = dynamic = pipeline.dynamic_state or DynamicStates()
    if view.viewport_count is None:
        view.viewport_count, view.scissor_count = len(view.viewports) or 1, len(view.scissors) or 1
        for name, given in (("VIEWPORT", view.viewports), ("SCISSOR", view.scissors)):
            if f"{name}_WITH_COUNT" in dynamic.dynamic_states:
                setattr(view, f"{name.lower()}_count", 0)
            elif not given and name not in dynamic.dynamic_states:
                dynamic.dynamic_states = [*dynamic.dynamic_states, DynamicState(name)]


def _group_of(number: int, stage: int) -> ShaderGroup:
    """A group of one shader."""
    hits = {"CLOSEST_HIT": "closest_hit_shader", "ANY_HIT": "any_hit_shader", "INTERSECTION": "intersection_shader"}
    name = SHADER_STAGE.in_words(stage)
    kind = "PROCEDURAL_HIT_GROUP" if name == "INTERSECTION" else "TRIANGLES_HIT_GROUP" if name in hits else "GENERAL"
    return ShaderGroup(RayTracingShaderGroupType(kind), **{hits.get(name, "general_shader"): number})


def _area(trace: Trace, command: CmdBeginRendering | CmdBeginRenderPass) -> Extent2D:
    if isinstance(command, CmdBeginRenderPass):
        framebuffer = trace.framebuffers[command.framebuffer]
        return Extent2D(framebuffer.width, framebuffer.height)
    view = trace.image_views[command.attachments[0].image_view or ""]
    extent, level = (
        trace.images[view.image].extent,
        view.subresource_range.base_mip_level if view.subresource_range else 0,
    )
    return Extent2D(max(extent.width >> level, 1), max(extent.height >> level, 1))


def _inherit(trace: Trace, primary: CommandBuffer) -> None:
    """A secondary that runs inside a pass, and says nothing of it, is told what its caller knows."""
    inherited = None
    for _, command in primary.only(PassCommand, CmdExecuteCommands):
        if isinstance(command, CmdBeginRenderPass):
            inherited = Inheritance(command.render_pass)
        elif isinstance(command, CmdNextSubpass) and inherited:
            inherited = Inheritance(inherited.render_pass, inherited.subpass + 1)
        elif isinstance(command, CmdBeginRendering):
            given = (*command.color_attachments, command.depth_attachment, command.stencil_attachment)
            views = [trace.image_views.get(attachment.image_view or "") if attachment else None for attachment in given]
            *colours, depth, stencil = (view.format if view else None for view in views)
            inherited = Inheritance(
                view_mask=command.view_mask,
                color_attachment_formats=[colour or Format("UNDEFINED") for colour in colours],
                depth_attachment_format=depth,
                stencil_attachment_format=stencil,
                rasterization_samples=max(
                    (trace.images[view.image].samples for view in views if view), default=SampleCount(1)
                ),
            )
        elif isinstance(command, CmdEndRenderPass):
            inherited = None
        for name in command.called() if inherited else ():
            trace.command_buffers[name].inheritance = trace.command_buffers[name].inheritance or inherited


def complete_graphics(trace: Trace, fresh: Trace) -> None:
    """Complete the objects and commands of `fresh`, which is the trace or a part of it, and has valid references."""
    for view in fresh.image_views.values():
        image = trace.images[view.image]
        view.format = view.format or image.format
        view.view_type = view.view_type or ImageViewType(
            _VIEW_TYPES.get(image.image_type, ("2D", "2D"))[image.array_layers > 1]
        )
        view.subresource_range = _whole(view.subresource_range, image)
    for pipeline in fresh.pipelines.values():
        if pipeline.stages:
            _complete_pipeline(trace, pipeline)
        if pipeline.ray_stages and not pipeline.groups:
            pipeline.groups = [_group_of(number, stage.stage) for number, stage in enumerate(pipeline.ray_stages)]
    if not trace.has_graphics_objects:
        return
    for command_buffer in fresh.command_buffers.values():
        if not trace.recorded:
            _inherit(trace, command_buffer)
        for _, command in command_buffer.only(CmdBeginRendering, CmdBeginRenderPass, ClearsImage, Synchronising):
            if isinstance(command, CmdBeginRendering | CmdBeginRenderPass):
                command.render_area = command.render_area or Rect2D(_area(trace, command))
            elif isinstance(command, ClearsImage):
                command.ranges = [
                    _whole(given, trace.images[command.image]) for given in command.ranges or [SubresourceRange()]
                ]
            elif isinstance(command, Synchronising):
                for part in command.parts():
                    if part.image is not None:
                        part.subresource_range = _whole(part.subresource_range, trace.images[part.image])
