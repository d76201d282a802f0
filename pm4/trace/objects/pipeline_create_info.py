"""The fixed-function state of a graphics pipeline, with Vulkan's names and what its structs would hold if zeroed.

The exceptions are those that would draw nothing: the topology, the line width, the samples and the write mask.
"""

from pm4.trace.objects.images import CompareOp, Extent2D, Format, Rect2D, SampleCount
from pm4.trace.record import Record
from pm4.trace.scalars import U32, Bool32, Enumerant, Flags


class PrimitiveTopology(Enumerant):
    """Vulkan's VkPrimitiveTopology."""


class VertexInputRate(Enumerant):
    """Vulkan's VkVertexInputRate."""


class PolygonMode(Enumerant):
    """Vulkan's VkPolygonMode."""


class FrontFace(Enumerant):
    """Vulkan's VkFrontFace."""


class StencilOp(Enumerant):
    """Vulkan's VkStencilOp."""


class LogicOp(Enumerant):
    """Vulkan's VkLogicOp."""


class BlendFactor(Enumerant):
    """Vulkan's VkBlendFactor."""


class BlendOp(Enumerant):
    """Vulkan's VkBlendOp."""


class DynamicState(Enumerant):
    """Vulkan's VkDynamicState."""


class ProvokingVertexMode(Enumerant):
    """Vulkan's VkProvokingVertexModeEXT."""


class LineRasterizationMode(Enumerant):
    """Vulkan's VkLineRasterizationMode."""


class TessellationDomainOrigin(Enumerant):
    """Vulkan's VkTessellationDomainOrigin."""


class FragmentShadingRateCombinerOp(Enumerant):
    """Vulkan's VkFragmentShadingRateCombinerOpKHR."""


class IndexType(Enumerant):
    """Vulkan's VkIndexType."""


class ConservativeRasterizationMode(Enumerant):
    """Vulkan's VkConservativeRasterizationModeEXT."""


class DiscardRectangleMode(Enumerant):
    """Vulkan's VkDiscardRectangleModeEXT."""


class DepthClampMode(Enumerant):
    """Vulkan's VkDepthClampModeEXT."""


class CullMode(Flags):
    """Vulkan's VkCullModeFlagBits."""


class ColorComponent(Flags):
    """Vulkan's VkColorComponentFlagBits."""


class GraphicsPipelineLibrary(Flags):
    """Vulkan's VkGraphicsPipelineLibraryFlagBitsEXT."""


class StencilFace(Flags):
    """Vulkan's VkStencilFaceFlagBits."""


_KEEP, _NEVER, _ZERO, _ADD = StencilOp("KEEP"), CompareOp("NEVER"), BlendFactor("ZERO"), BlendOp("ADD")


class VkViewport(Record):
    """A viewport as a command gives it."""

    width: float
    height: float
    x: float = 0.0
    y: float = 0.0
    min_depth: float = 0.0
    max_depth: float = 1.0


class VertexBinding(Record):
    """Vulkan's VkVertexInputBindingDescription."""

    binding: U32 = 0
    stride: U32 = 0
    input_rate: VertexInputRate = VertexInputRate("VERTEX")


class DynamicVertexBinding(VertexBinding):
    """Vulkan's VkVertexInputBindingDescription2EXT."""

    divisor: U32 = 1


class VertexDivisor(Record):
    """Vulkan's VkVertexInputBindingDivisorDescription."""

    binding: U32
    divisor: U32


class VertexAttribute(Record):
    """Vulkan's VkVertexInputAttributeDescription."""

    format: Format
    location: U32 = 0
    binding: U32 = 0
    offset: U32 = 0


class _State(Record):
    """One of the structs of state in a graphics pipeline's create info."""

    ignored = ("flags",)


class VertexInputState(_State):
    """Vulkan's VkPipelineVertexInputStateCreateInfo."""

    chained = ("VkPipelineVertexInputDivisorStateCreateInfo",)
    vertex_binding_descriptions: list[VertexBinding] = []
    vertex_attribute_descriptions: list[VertexAttribute] = []
    vertex_binding_divisors: list[VertexDivisor] = []


class InputAssemblyState(_State):
    """Vulkan's VkPipelineInputAssemblyStateCreateInfo."""

    topology: PrimitiveTopology = PrimitiveTopology("TRIANGLE_LIST")
    primitive_restart_enable: Bool32 = 0


class TessellationState(_State):
    """Vulkan's VkPipelineTessellationStateCreateInfo."""

    chained = ("VkPipelineTessellationDomainOriginStateCreateInfo",)
    patch_control_points: U32 = 0
    domain_origin: TessellationDomainOrigin | None = None


class ViewportState(_State):
    """The counts matter where the viewports and scissors themselves are dynamic."""

    chained = ("VkPipelineViewportDepthClipControlCreateInfoEXT",)
    viewports: list[VkViewport] = []
    scissors: list[Rect2D] = []
    viewport_count: U32 | None = None
    scissor_count: U32 | None = None
    negative_one_to_one: Bool32 | None = None


class RasterizationState(_State):
    """Vulkan's VkPipelineRasterizationStateCreateInfo."""

    chained = (
        "VkPipelineRasterizationDepthClipStateCreateInfoEXT",
        "VkPipelineRasterizationProvokingVertexStateCreateInfoEXT",
        "VkPipelineRasterizationLineStateCreateInfo",
        "VkPipelineRasterizationConservativeStateCreateInfoEXT",
    )
    depth_clamp_enable: Bool32 = 0
    rasterizer_discard_enable: Bool32 = 0
    polygon_mode: PolygonMode = PolygonMode("FILL")
    cull_mode: CullMode = CullMode(0)
    front_face: FrontFace = FrontFace("COUNTER_CLOCKWISE")
    depth_bias_enable: Bool32 = 0
    depth_bias_constant_factor: float = 0.0
    depth_bias_clamp: float = 0.0
    depth_bias_slope_factor: float = 0.0
    line_width: float = 1.0
    depth_clip_enable: Bool32 | None = None
    provoking_vertex_mode: ProvokingVertexMode | None = None
    line_rasterization_mode: LineRasterizationMode | None = None
    stippled_line_enable: Bool32 | None = None
    line_stipple_factor: U32 | None = None
    line_stipple_pattern: U32 | None = None
    conservative_rasterization_mode: ConservativeRasterizationMode | None = None
    extra_primitive_overestimation_size: float | None = None


class SampleLocation(Record):
    """Vulkan's VkSampleLocationEXT."""

    x: float
    y: float


class SampleLocations(Record):
    """Where the samples lie in each pixel of a small grid, which is repeated."""

    sample_locations_per_pixel: SampleCount = SampleCount(0)
    sample_location_grid_size: Extent2D | None = None
    sample_locations: list[SampleLocation] = []


class MultisampleState(_State):
    """Vulkan's VkPipelineMultisampleStateCreateInfo."""

    chained = ("VkPipelineSampleLocationsStateCreateInfoEXT",)
    rasterization_samples: SampleCount = SampleCount(1)
    sample_shading_enable: Bool32 = 0
    min_sample_shading: float = 0.0
    sample_mask: list[U32] = []
    alpha_to_coverage_enable: Bool32 = 0
    alpha_to_one_enable: Bool32 = 0
    sample_locations_enable: Bool32 | None = None
    sample_locations_info: SampleLocations | None = None


class StencilState(Record):
    """Vulkan's VkStencilOpState."""

    fail_op: StencilOp = _KEEP
    pass_op: StencilOp = _KEEP
    depth_fail_op: StencilOp = _KEEP
    compare_op: CompareOp = _NEVER
    compare_mask: U32 = 0
    write_mask: U32 = 0
    reference: U32 = 0


class DepthStencilState(_State):
    """Vulkan's VkPipelineDepthStencilStateCreateInfo."""

    depth_test_enable: Bool32 = 0
    depth_write_enable: Bool32 = 0
    depth_compare_op: CompareOp = _NEVER
    depth_bounds_test_enable: Bool32 = 0
    stencil_test_enable: Bool32 = 0
    front: StencilState | None = None
    back: StencilState | None = None
    min_depth_bounds: float = 0.0
    max_depth_bounds: float = 0.0


class BlendEquation(Record):
    """Vulkan's VkColorBlendEquationEXT."""

    src_color_blend_factor: BlendFactor = _ZERO
    dst_color_blend_factor: BlendFactor = _ZERO
    color_blend_op: BlendOp = _ADD
    src_alpha_blend_factor: BlendFactor = _ZERO
    dst_alpha_blend_factor: BlendFactor = _ZERO
    alpha_blend_op: BlendOp = _ADD


class BlendAttachment(BlendEquation):
    """Vulkan's VkPipelineColorBlendAttachmentState."""

    blend_enable: Bool32 = 0
    color_write_mask: ColorComponent = ColorComponent.of("R G B A")


class ColorBlendState(_State):
    """Vulkan's VkPipelineColorBlendStateCreateInfo."""

    chained = ("VkPipelineColorWriteCreateInfoEXT",)
    logic_op_enable: Bool32 = 0
    logic_op: LogicOp = LogicOp("CLEAR")
    attachments: list[BlendAttachment] = []
    blend_constants: list[float] = []
    color_write_enables: list[Bool32] = []


class DynamicStates(_State):
    """Vulkan's VkPipelineDynamicStateCreateInfo."""

    dynamic_states: list[DynamicState] = []
