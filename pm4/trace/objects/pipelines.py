"""Pipelines and shader objects, and what a secondary command buffer inherits."""

from collections.abc import Sequence

from pm4.radv.facts import PipelineFacts
from pm4.trace.objects.images import Extent2D, Format, Rect2D, SampleCount
from pm4.trace.objects.pipeline_create_info import (
    ColorBlendState,
    DepthStencilState,
    DiscardRectangleMode,
    DynamicStates,
    FragmentShadingRateCombinerOp,
    GraphicsPipelineLibrary,
    InputAssemblyState,
    MultisampleState,
    RasterizationState,
    TessellationState,
    VertexInputState,
    ViewportState,
)
from pm4.trace.objects.rays import ShaderGroup
from pm4.trace.objects.resources import QueryControl, QueryPipelineStatistic
from pm4.trace.record import (
    FramebufferName,
    ModuleName,
    PipelineLayoutName,
    Record,
    RenderPassName,
    ShaderObjectName,
)
from pm4.trace.scalars import U32, Bool32, Constant, Enumerant, Flags, ShaderStages
from pm4.vk.registry import COMPUTE_BIND_POINT, COMPUTE_STAGE, GRAPHICS_BIND_POINT, RAY_BIND_POINT, Names, names_of


class PipelineRobustnessBufferBehavior(Enumerant):
    """Vulkan's VkPipelineRobustnessBufferBehavior."""


class PipelineRobustnessImageBehavior(Enumerant):
    """Vulkan's VkPipelineRobustnessImageBehavior."""


_AS_THE_DEVICE = PipelineRobustnessBufferBehavior("DEVICE_DEFAULT")


class Robustness(Record):
    """Vulkan's VkPipelineRobustnessCreateInfo: which accesses of a shader are kept within bounds."""

    storage_buffers: PipelineRobustnessBufferBehavior = _AS_THE_DEVICE
    uniform_buffers: PipelineRobustnessBufferBehavior = _AS_THE_DEVICE
    vertex_inputs: PipelineRobustnessBufferBehavior = _AS_THE_DEVICE
    images: PipelineRobustnessImageBehavior = PipelineRobustnessImageBehavior("DEVICE_DEFAULT")


class PipelineCreate(Flags):
    """Vulkan's VkPipelineCreateFlagBits2."""

    @classmethod
    def names(cls) -> Names:
        return names_of("VkPipelineCreateFlagBits2")


NO_FLAGS = PipelineCreate(0)  # JSON and fingerprints leave a field out only if it is this very object.


class ShaderStage(Record):
    """One stage of a pipeline. Its code is in the file `spirv` or in the trace's `modules`; a recording may lack it.

    `source` is a file of OpenCL C or GLSL. It is compiled, unless the code is given too.
    """

    stage: ShaderStages = COMPUTE_STAGE
    spirv: str | None = None
    source: str | None = None
    module: ModuleName | None = None
    entry_point: str | None = None
    specialization: dict[int, Constant] = {}
    required_subgroup_size: U32 = 0
    require_full_subgroups: bool = False
    allow_varying_subgroup_size: bool = False
    robustness: Robustness | None = None
    facts: PipelineFacts | None = None


class ShaderCreate(Flags):
    """Vulkan's VkShaderCreateFlagBitsEXT."""


class ShaderObject(ShaderStage):
    """A shader that is bound on its own, with all fixed-function state dynamic."""

    layout: PipelineLayoutName = ""
    flags: ShaderCreate = ShaderCreate(0)
    next_stage: ShaderStages = ShaderStages(0)
    linked: list[ShaderObjectName] = []  # All that were compiled together with it, itself included.


class Pipeline(ShaderStage):
    """A compute pipeline is its own one stage, whose code may also be in the file `code_object`.

    A graphics pipeline has `stages`, and a `render_pass` or else the formats of its attachments.
    A ray-tracing pipeline has `ray_stages` and `groups`.
    """

    chained = (
        "VkPipelineRenderingCreateInfo",
        "VkPipelineFragmentShadingRateStateCreateInfoKHR",
        "VkPipelineDiscardRectangleStateCreateInfoEXT",
        "VkRenderingAttachmentLocationInfo",
        "VkRenderingInputAttachmentIndexInfo",
    )
    flags: PipelineCreate = NO_FLAGS
    code_object: str | None = None
    layout: PipelineLayoutName = ""
    workgroup_size: list[U32] = []
    dynamic_lds_size: U32 = 0
    stages: list[ShaderStage] = []
    vertex_input_state: VertexInputState | None = None
    input_assembly_state: InputAssemblyState | None = None
    tessellation_state: TessellationState | None = None
    viewport_state: ViewportState | None = None
    rasterization_state: RasterizationState | None = None
    multisample_state: MultisampleState | None = None
    depth_stencil_state: DepthStencilState | None = None
    color_blend_state: ColorBlendState | None = None
    dynamic_state: DynamicStates | None = None
    render_pass: RenderPassName | None = None
    subpass: U32 = 0
    view_mask: U32 | None = None
    color_attachment_formats: list[Format] = []
    depth_attachment_format: Format | None = None
    stencil_attachment_format: Format | None = None
    fragment_size: Extent2D | None = None
    combiner_ops: list[FragmentShadingRateCombinerOp] = []
    discard_rectangle_mode: DiscardRectangleMode | None = None
    discard_rectangle_count: U32 | None = None  # It matters where the rectangles themselves are dynamic.
    discard_rectangles: list[Rect2D] = []
    color_attachment_locations: list[U32] = []
    color_attachment_input_indices: list[U32] = []
    depth_input_attachment_index: U32 | None = None
    stencil_input_attachment_index: U32 | None = None

    ray_stages: list[ShaderStage] = []
    groups: list[ShaderGroup] = []
    max_pipeline_ray_recursion_depth: U32 = 0
    libraries: list[GraphicsPipelineLibrary] = []  # The parts that each holds, if they are linked without optimising.
    objects: list[ShaderObjectName] = []  # The shader objects that it stands for.
    is_of_shader_objects: bool = False  # Whether it only stands for some that are bound together.

    @property
    def shader_stages(self) -> Sequence[ShaderStage]:
        return self.stages or self.ray_stages or [self]

    @property
    def bind_point(self) -> int:
        return GRAPHICS_BIND_POINT if self.stages else RAY_BIND_POINT if self.ray_stages else COMPUTE_BIND_POINT


class Inheritance(Record):
    """What a secondary command buffer that runs inside a pass is told of it: the pass, or else the formats."""

    chained = ("VkCommandBufferInheritanceRenderingInfo",)
    render_pass: RenderPassName | None = None
    subpass: U32 = 0
    framebuffer: FramebufferName | None = None
    occlusion_query_enable: Bool32 = 0
    query_flags: QueryControl = QueryControl(0)
    pipeline_statistics: QueryPipelineStatistic = QueryPipelineStatistic(0)
    view_mask: U32 | None = None
    color_attachment_formats: list[Format] = []
    depth_attachment_format: Format | None = None
    stencil_attachment_format: Format | None = None
    rasterization_samples: SampleCount | None = None
