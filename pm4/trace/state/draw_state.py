"""The fixed-function state of a draw as one flat table.

A pipeline gives the entries that it does not declare dynamic, and a `vkCmdSet…` gives those of its name.
"""

from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import Extent2D
from pm4.trace.objects.pipeline_create_info import (
    BlendEquation,
    ColorBlendState,
    DepthStencilState,
    InputAssemblyState,
    MultisampleState,
    RasterizationState,
    SampleLocations,
    StencilState,
    TessellationState,
    VertexAttribute,
    VertexBinding,
    VertexInputState,
    ViewportState,
    VkViewport,
)
from pm4.trace.objects.pipelines import Inheritance, Pipeline
from pm4.trace.objects.render_passes import UNUSED
from pm4.trace.objects.subresources import Rect, rect_of
from pm4.vk.formats import texel_format

MAX_TARGETS, MAX_VIEWPORTS = 8, 16
T = TypeVar("T")
Pair = tuple[int, int]  # For the front face and the back.
StateEntries = dict[str, Any]  # Some fields of `DrawState`, by name.


class Viewport(msgspec.Struct, frozen=True, gc=False):
    """A viewport."""

    x: float
    y: float
    width: float
    height: float
    min_depth: float = 0.0
    max_depth: float = 1.0


class StencilOps(NamedTuple):
    """What the stencil test does for one face."""

    fail: str = "KEEP"
    depth_fail: str = "KEEP"
    passed: str = "KEEP"
    compare: str = "NEVER"


class Blend(NamedTuple):
    """Half of a blend equation: that of the colour, or that of alpha."""

    source: str = "ZERO"
    destination: str = "ZERO"
    operation: str = "ADD"


class Attribute(NamedTuple):
    """One vertex attribute."""

    location: int
    binding: int
    format: str
    offset: int
    divisor: int | None  # None for one that advances with each vertex.


class VertexInput(NamedTuple):
    """The vertex attributes, and the stride of each binding."""

    attributes: tuple[Attribute, ...] = ()
    strides: tuple[tuple[int, int], ...] = ()  # Each with its binding before it.


class Formats(NamedTuple):
    """Those of the attachments that a pipeline or a secondary command buffer is made for."""

    colours: tuple[str, ...] = ()
    depth: str = "UNDEFINED"
    stencil: str = "UNDEFINED"
    view_mask: int = 0
    reads_own_depth: bool = False

    @property
    def has_colour(self) -> bool:
        return any(colour != "UNDEFINED" for colour in self.colours)

    @property
    def has_depth_or_stencil(self) -> bool:
        return (self.depth, self.stencil) != ("UNDEFINED", "UNDEFINED")


QuadSamples = tuple[tuple[tuple[int, int], ...], ...]  # For each pixel of a quad, in sixteenths from its centre.


class InputIndices(NamedTuple):
    """Which input attachment each target is, for a shader that reads the pixel that it is drawing."""

    colours: tuple[int, ...] = ()  # Empty while each has its own number.
    has_depth: bool = False


class DrawState(msgspec.Struct, kw_only=True, gc=False):
    """Each field is named after one of Vulkan's dynamic states. All values can be hashed, and floats are their bits."""

    vertex_input: VertexInput
    primitive_topology: str
    primitive_restart_enable: int
    patch_control_points: int
    tessellation_domain_origin: str
    viewport: tuple[Viewport, ...]
    viewport_with_count: int
    scissor: tuple[Rect, ...]
    scissor_with_count: int
    depth_clip_negative_one_to_one: int
    rasterizer_discard_enable: int
    depth_clamp_enable: int
    depth_clip_enable: int | None  # None: unless depth is clamped.
    polygon_mode: str
    cull_mode: int
    front_face: str
    depth_bias_enable: int
    depth_bias: tuple[int, ...]  # The constant, the clamp and the slope.
    provoking_vertex_mode: str
    line_width: float
    line_rasterization_mode: str
    line_stipple_enable: int
    line_stipple: tuple[int, int]  # The factor and the pattern.
    conservative_rasterization_mode: str
    discard_rectangle: tuple[Rect, ...]
    discard_rectangle_enable: int
    discard_rectangle_mode: str
    sample_locations_enable: int
    sample_locations: QuadSamples
    color_attachment_locations: tuple[int, ...]  # Empty while each target has its own number.
    input_attachment_indices: InputIndices
    fragment_shading_rate: tuple[int, int, str, str]  # The size, and the two combiners.
    rasterization_samples: int
    sample_mask: int
    alpha_to_coverage_enable: int
    alpha_to_one_enable: int
    attachment_feedback_loop_enable: bool
    depth_test_enable: int
    depth_write_enable: int
    depth_compare_op: str
    depth_bounds_test_enable: int
    depth_bounds: tuple[int, ...]
    stencil_test_enable: int
    stencil_op: tuple[StencilOps, ...]
    stencil_compare_mask: Pair
    stencil_write_mask: Pair
    stencil_reference: Pair
    logic_op_enable: int
    logic_op: str
    color_write_enable: tuple[int, ...]
    color_write_mask: tuple[int, ...]
    color_blend_enable: tuple[int, ...]
    color_blend_equation: tuple[tuple[Blend, Blend], ...]
    blend_constants: tuple[int, ...]

    def update(self, entries: StateEntries) -> None:
        for key, value in entries.items():
            setattr(self, key, value)


STATE_KEYS = DrawState.__struct_fields__


def overwritten(old: Sequence[T], first: int, new: Iterable[T]) -> tuple[T, ...]:
    """`old` with `new` from `first` on. It never grows."""
    given = tuple(new)
    return (*old[:first], *given, *old[first + len(given) :])[: len(old)]


def laid_over(old: Sequence[T], first: int, new: Iterable[T]) -> tuple[T, ...]:
    """For viewports and scissors, of which only as many are kept as have been set."""
    given = tuple(new)
    if not first and len(old) <= len(given):
        return given[:MAX_VIEWPORTS]
    return (*old[:first], *given[:1] * (first - len(old)), *given, *old[first + len(given) :])[:MAX_VIEWPORTS]


def as_bits(*floats: float) -> tuple[int, ...]:
    """As a float, -0.0 would pass for 0.0."""
    return tuple(array("I", array("f", floats).tobytes()))


def viewport_of(given: VkViewport) -> Viewport:
    return Viewport(given.x, given.y, given.width, given.height, given.min_depth, given.max_depth)


def quad_samples(given: SampleLocations | None) -> QuadSamples:
    if given is None or not given.sample_locations:
        return ()
    grid, count = given.sample_location_grid_size or Extent2D(1, 1), given.sample_locations_per_pixel

    def sixteenths(position: float) -> int:
        return int(min(max((position - 0.5) * 16, -8), 7) // 1)

    starts = (count * (x % (grid.width or 1) + y % (grid.height or 1) * grid.width) for y in (0, 1) for x in (0, 1))
    return tuple(
        tuple((sixteenths(sample.x), sixteenths(sample.y)) for sample in given.sample_locations[start : start + count])
        for start in starts
    )


def input_indices(colours: Sequence[int], depth: int | None, stencil: int | None) -> InputIndices:
    return InputIndices(tuple(colours), any(index not in (None, UNUSED) for index in (depth, stencil)))


def equation_of(given: BlendEquation) -> tuple[Blend, Blend]:
    return (
        Blend(given.src_color_blend_factor, given.dst_color_blend_factor, given.color_blend_op),
        Blend(given.src_alpha_blend_factor, given.dst_alpha_blend_factor, given.alpha_blend_op),
    )


def vertex_input_of(
    bindings: Sequence[VertexBinding], attributes: Sequence[VertexAttribute], divisors: Mapping[int, int]
) -> VertexInput:
    steps = {
        binding.binding: divisors.get(binding.binding, 1) for binding in bindings if binding.input_rate == "INSTANCE"
    }
    return VertexInput(
        tuple(
            sorted(
                (
                    Attribute(
                        attribute.location,
                        attribute.binding,
                        attribute.format,
                        attribute.offset,
                        steps.get(attribute.binding),
                    )
                    for attribute in attributes
                ),
                key=lambda attribute: attribute.location,
            )
        ),
        tuple((binding.binding, binding.stride) for binding in bindings),
    )


def static_vertex_input(pipeline: Pipeline) -> VertexInput:
    given = pipeline.vertex_input_state or VertexInputState()
    divisors = {divisor.binding: divisor.divisor for divisor in given.vertex_binding_divisors}
    return vertex_input_of(given.vertex_binding_descriptions, given.vertex_attribute_descriptions, divisors)


def formats_of(trace: Objects, made_for: "Pipeline | Inheritance") -> Formats:
    described = trace.render_passes.get(made_for.render_pass or "")
    if described is None or made_for.subpass >= len(described.subpasses):
        return Formats(
            tuple(made_for.color_attachment_formats),
            made_for.depth_attachment_format or "UNDEFINED",
            made_for.stencil_attachment_format or "UNDEFINED",
            made_for.view_mask or 0,
        )
    subpass, formats = (
        described.subpasses[made_for.subpass],
        {i: attachment.format for i, attachment in enumerate(described.attachments)},
    )
    number = subpass.depth_stencil_attachment.attachment if subpass.depth_stencil_attachment else UNUSED
    shared = texel_format(formats.get(number, "UNDEFINED"))
    return Formats(
        tuple(formats.get(attachment.attachment, "UNDEFINED") for attachment in subpass.color_attachments),
        shared.name if shared.has_depth else "UNDEFINED",
        shared.name if shared.has_stencil else "UNDEFINED",
        subpass.view_mask,
        number != UNUSED and any(attachment.attachment == number for attachment in subpass.input_attachments),
    )


# RADV's values for a pipeline that has no depth or stencil attachment.
_OPEN_FACE = StencilState(compare_mask=0xFF, write_mask=0xFF)
_NO_TESTS = DepthStencilState(front=_OPEN_FACE, back=_OPEN_FACE, max_depth_bounds=1.0)


def _each_target(values: Iterable[T], otherwise: T) -> tuple[T, ...]:
    return overwritten((otherwise,) * MAX_TARGETS, 0, values)


def _depth_stencil(tests: DepthStencilState) -> StateEntries:
    faces = tests.front or StencilState(), tests.back or StencilState()
    return {
        "depth_test_enable": tests.depth_test_enable,
        "depth_write_enable": tests.depth_write_enable,
        "depth_compare_op": tests.depth_compare_op,
        "depth_bounds_test_enable": tests.depth_bounds_test_enable,
        "depth_bounds": as_bits(tests.min_depth_bounds, tests.max_depth_bounds),
        "stencil_test_enable": tests.stencil_test_enable,
        "stencil_op": tuple(
            StencilOps(face.fail_op, face.depth_fail_op, face.pass_op, face.compare_op) for face in faces
        ),
        "stencil_compare_mask": tuple(face.compare_mask & 0xFF for face in faces),
        "stencil_write_mask": tuple(face.write_mask & 0xFF for face in faces),
        "stencil_reference": tuple(face.reference & 0xFF for face in faces),
    }


def _colour(blend: ColorBlendState) -> StateEntries:
    targets = blend.attachments
    return {
        "logic_op_enable": blend.logic_op_enable,
        "logic_op": blend.logic_op,
        "color_write_enable": _each_target(blend.color_write_enables, int(not blend.color_write_enables)),
        "color_write_mask": _each_target((int(target.color_write_mask) for target in targets), 0),
        "color_blend_enable": _each_target((target.blend_enable for target in targets), 0),
        "color_blend_equation": _each_target(map(equation_of, targets), (Blend(), Blend())),
        "blend_constants": overwritten((0,) * 4, 0, as_bits(*blend.blend_constants)),
    }


def _raster(raster: RasterizationState, dynamic: Collection[str]) -> StateEntries:
    clips = None if "depth_clamp_enable" in dynamic else int(not raster.depth_clamp_enable)
    return {
        "rasterizer_discard_enable": raster.rasterizer_discard_enable,
        "depth_clamp_enable": raster.depth_clamp_enable,
        "depth_clip_enable": clips
        if raster.depth_clip_enable is None
        else raster.depth_clip_enable,  # None: unless clamped.
        "polygon_mode": raster.polygon_mode,
        "cull_mode": int(raster.cull_mode),
        "front_face": raster.front_face,
        "depth_bias_enable": raster.depth_bias_enable,
        "depth_bias": as_bits(
            raster.depth_bias_constant_factor, raster.depth_bias_clamp, raster.depth_bias_slope_factor
        ),
        "provoking_vertex_mode": raster.provoking_vertex_mode or "FIRST_VERTEX",
        "line_width": raster.line_width,
        "conservative_rasterization_mode": raster.conservative_rasterization_mode or "DISABLED",
        "line_rasterization_mode": raster.line_rasterization_mode or "DEFAULT",
        "line_stipple_enable": raster.stippled_line_enable or 0,
        "line_stipple": (raster.line_stipple_factor or 0, raster.line_stipple_pattern or 0)
        if raster.stippled_line_enable or "line_stipple_enable" in dynamic
        else (0, 0),
    }


def dynamic_keys(pipeline: Pipeline) -> frozenset[str]:
    keys = {state.lower() for state in pipeline.dynamic_state.dynamic_states} if pipeline.dynamic_state else set()
    return frozenset(keys | {key.removesuffix("_with_count") for key in keys})


def pipeline_state(pipeline: Pipeline, formats: Formats) -> DrawState:
    """All that a pipeline says, the dynamic entries too. The tests and the blending of absent attachments are off."""
    assembly = pipeline.input_assembly_state or InputAssemblyState()
    patches, view = pipeline.tessellation_state or TessellationState(), pipeline.viewport_state or ViewportState()
    samples, rate = pipeline.multisample_state or MultisampleState(), pipeline.fragment_size or Extent2D(1, 1)
    tests = pipeline.depth_stencil_state if formats.has_depth_or_stencil else None
    blend = pipeline.color_blend_state if formats.has_colour else None
    entries: StateEntries = {
        "vertex_input": static_vertex_input(pipeline),
        "primitive_topology": assembly.topology,
        "primitive_restart_enable": assembly.primitive_restart_enable,
        "patch_control_points": patches.patch_control_points,
        "tessellation_domain_origin": patches.domain_origin or "UPPER_LEFT",
        "viewport": tuple(map(viewport_of, view.viewports)),
        "viewport_with_count": min(view.viewport_count or len(view.viewports), MAX_VIEWPORTS),
        "scissor": tuple(map(rect_of, view.scissors)),
        "scissor_with_count": min(view.scissor_count or len(view.scissors), MAX_VIEWPORTS),
        "depth_clip_negative_one_to_one": view.negative_one_to_one or 0,
        **_raster(pipeline.rasterization_state or RasterizationState(), dynamic_keys(pipeline)),
        "fragment_shading_rate": (rate.width, rate.height, *(pipeline.combiner_ops or ("KEEP", "KEEP"))),
        "rasterization_samples": int(samples.rasterization_samples),
        "sample_locations_enable": samples.sample_locations_enable or 0,
        "sample_locations": quad_samples(samples.sample_locations_info),
        "discard_rectangle": tuple(map(rect_of, pipeline.discard_rectangles)),
        "discard_rectangle_enable": bool(pipeline.discard_rectangle_count or pipeline.discard_rectangles),
        "discard_rectangle_mode": pipeline.discard_rectangle_mode or "INCLUSIVE",
        "color_attachment_locations": tuple(pipeline.color_attachment_locations),
        "input_attachment_indices": input_indices(
            pipeline.color_attachment_input_indices,
            pipeline.depth_input_attachment_index,
            pipeline.stencil_input_attachment_index,
        ),
        "sample_mask": [*samples.sample_mask, 0xFFFF][0] & 0xFFFF,
        "alpha_to_coverage_enable": samples.alpha_to_coverage_enable,
        "alpha_to_one_enable": samples.alpha_to_one_enable,
        "attachment_feedback_loop_enable": formats.reads_own_depth
        or pipeline.flags.has("DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP"),
        **_depth_stencil(tests or _NO_TESTS),
        **_colour(blend or ColorBlendState()),
    }
    state = DrawState(**entries)
    if not blend:
        state.color_write_enable = (0,) * MAX_TARGETS
    return state
