"""The objects of a trace by name, and the questions that commands ask about them."""

from typing import Any

from pm4.shader.model import ComputeShader, Shader
from pm4.trace.objects.generated import IndirectCommandsLayout
from pm4.trace.objects.images import Image, ImageUsage, ImageView, Sampler
from pm4.trace.objects.pipelines import Pipeline, ShaderObject
from pm4.trace.objects.rays import AccelerationStructure
from pm4.trace.objects.render_passes import Framebuffer, RenderPass
from pm4.trace.objects.resources import (
    TIMESTAMPS,
    Binding,
    BufferView,
    DescriptorSet,
    DeviceBuffer,
    DeviceEvent,
    PipelineLayout,
    QueryPool,
)
from pm4.trace.objects.shaders import as_one_dispatch, shader_of
from pm4.trace.record import Record, Section
from pm4.trace.scalars import U32
from pm4.vk.registry import RAY_STAGES

_SHADING_RATES = ImageUsage.of("FRAGMENT_SHADING_RATE_ATTACHMENT")


class DeviceSettings(Record):
    """What a recorded program asked of its device. Robustness changes the code, and RADV treats some engines apart."""

    features: list[str] = []
    extensions: list[str] = []
    application_name: str = ""
    engine_name: str = ""
    engine_version: U32 = 0


class Objects(Record, kw_only=True):
    """Everything in a trace that a command can name, other than command buffers.

    `recorded` marks a real program's trace, in which unset inputs are unknown and not mistakes.
    """

    recorded: bool = False
    device: DeviceSettings | None = None
    buffers: dict[str, DeviceBuffer] = {}
    buffer_views: dict[str, BufferView] = {}
    images: dict[str, Image] = {}
    image_views: dict[str, ImageView] = {}
    samplers: dict[str, Sampler] = {}
    render_passes: dict[str, RenderPass] = {}
    framebuffers: dict[str, Framebuffer] = {}
    set_layouts: dict[str, list[Binding]] = {}
    pipeline_layouts: dict[str, PipelineLayout] = {}
    pipelines: dict[str, Pipeline] = {}
    shader_objects: dict[str, ShaderObject] = {}
    descriptor_sets: dict[str, DescriptorSet] = {}
    events: dict[str, DeviceEvent] = {}
    query_pools: dict[str, QueryPool] = {}
    acceleration_structures: dict[str, AccelerationStructure] = {}
    indirect_commands_layouts: dict[str, IndirectCommandsLayout] = {}
    modules: dict[str, bytes] = {}
    sources: dict[str, str] = {}  # The text that a module was compiled from.
    labels: dict[str, str] = {}  # What the program itself calls its objects.

    def section(self, section: Section) -> dict[str, Any]:
        objects: dict[str, Any] = getattr(self, section.attribute)
        return objects

    @property
    def has_graphics_objects(self) -> bool:
        """Whether it has anything that only graphics commands use."""
        return (
            bool(self.images or self.shader_objects)
            or any(pool.query_type != TIMESTAMPS for pool in self.query_pools.values())
            or any(pipeline.stages for pipeline in self.pipelines.values())
        )

    def enables(self, feature_or_extension: str) -> bool:
        """Whether the device has a feature or an extension. One that is not described has only what it needs."""
        if self.device is None and feature_or_extension == "attachmentFragmentShadingRate":
            return any(image.usage & _SHADING_RATES for image in self.images.values())
        if self.device is None and feature_or_extension == "shaderObject":
            return bool(self.shader_objects)
        if self.device is None:
            counts_primitives = any(pool.query_type == "PRIMITIVES_GENERATED" for pool in self.query_pools.values())
            return feature_or_extension == "primitivesGeneratedQuery" and counts_primitives
        return feature_or_extension in self.device.features or feature_or_extension in self.device.extensions

    def title(self, name: str) -> str:
        """An object's name, with the program's own for it. A pipeline may go by its modules' or its entry point's."""
        stages = self.pipelines[name].shader_stages if self.recorded and name in self.pipelines else []
        others = [self.labels.get(stage.module or "") or stage.entry_point for stage in stages]
        own = self.labels.get(name.partition("@")[0]) or ", ".join(
            dict.fromkeys(other for other in others if other and other != "main")
        )
        return f"{name} ({own})" if own else name

    def shaders(self, pipeline_name: str) -> dict[int, Shader | None]:
        """A pipeline's shaders by stage. None stands where a recording lacks the code."""
        if self.pipelines[pipeline_name].ray_stages:
            return {RAY_STAGES: self.shader(pipeline_name)}
        return {stage.stage: shader_of(stage, self.modules) for stage in self.pipelines[pipeline_name].shader_stages}

    def shader(self, pipeline_name: str) -> ComputeShader | None:
        """A compute pipeline's shader, or all of a ray-tracing pipeline's as one."""
        if stages := self.pipelines[pipeline_name].ray_stages:
            return as_one_dispatch([shader_of(stage, self.modules) for stage in stages])
        shader = shader_of(self.pipelines[pipeline_name], self.modules)
        return shader if isinstance(shader, ComputeShader) else None

    def bindings(self, layout_name: str, number: int) -> list[Binding]:
        """The bindings of one set of a pipeline layout, in order."""
        layouts = self.pipeline_layouts[layout_name].set_layouts if layout_name else []
        name = layouts[number] if number < len(layouts) else None
        return [] if name is None else self.set_layouts[name]

    def dynamic_bindings(self, layout_name: str) -> list[Binding]:
        """The bindings of dynamic buffers in all sets of a pipeline layout."""
        count = len(self.pipeline_layouts[layout_name].set_layouts) if layout_name else 0
        return [binding for i in range(count) for binding in self.bindings(layout_name, i) if binding.is_dynamic]
