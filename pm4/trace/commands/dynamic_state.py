"""The commands that set one piece of a graphics pipeline's state, as a table of their parameters."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any, ClassVar, TypeVar, cast

import msgspec

from pm4.support.findings import CommandRef
from pm4.support.memo import Memo
from pm4.trace.command import Command, GraphicsCommand
from pm4.trace.commands.ranges import check_coordinate, check_viewports
from pm4.trace.errors import Broken
from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import CompareOp, Extent2D, ImageAspect, Rect2D, SampleCount
from pm4.trace.objects.pipeline_create_info import (
    BlendEquation,
    ColorComponent,
    ConservativeRasterizationMode,
    CullMode,
    DiscardRectangleMode,
    DynamicVertexBinding,
    FragmentShadingRateCombinerOp,
    FrontFace,
    LineRasterizationMode,
    LogicOp,
    PolygonMode,
    PrimitiveTopology,
    ProvokingVertexMode,
    SampleLocations,
    StencilFace,
    StencilOp,
    TessellationDomainOrigin,
    VertexAttribute,
    VkViewport,
)
from pm4.trace.objects.subresources import DEPTH, STENCIL, rect_of
from pm4.trace.record import Record, fields_of
from pm4.trace.scalars import U32, Bool32
from pm4.trace.state.bind_state import BindState
from pm4.trace.state.draw_state import (
    MAX_VIEWPORTS,
    DrawState,
    StateEntries,
    StencilOps,
    as_bits,
    equation_of,
    input_indices,
    laid_over,
    overwritten,
    quad_samples,
    vertex_input_of,
    viewport_of,
)
from pm4.trace.state.shader_parts import LOCATIONS, PART_STATE

T = TypeVar("T")


def _in_lower_case(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


_SWITCHES = (
    "DepthTest", "DepthWrite", "DepthBoundsTest", "StencilTest", "RasterizerDiscard", "DepthBias", "PrimitiveRestart",
    "DepthClamp", "DepthClip", "AlphaToCoverage", "AlphaToOne", "LogicOp", "DiscardRectangle", "SampleLocations",
)  # fmt: skip
_FIRST, _FACES = (U32, 0), (StencilFace, StencilFace.of("FRONT BACK"))
# A parameter is a type, or a type and its default.
_PARAMETERS: dict[str, dict[str, Any]] = {
    **{f"{name}Enable": {_in_lower_case(f"{name}Enable"): Bool32} for name in _SWITCHES},
    "Viewport": {"viewports": list[VkViewport], "first_viewport": _FIRST},
    "ViewportWithCount": {"viewports": list[VkViewport]},
    "Scissor": {"scissors": list[Rect2D], "first_scissor": _FIRST},
    "ScissorWithCount": {"scissors": list[Rect2D]},
    "VertexInput": {
        "vertex_binding_descriptions": (list[DynamicVertexBinding], []),
        "vertex_attribute_descriptions": (list[VertexAttribute], []),
    },
    "PrimitiveTopology": {"primitive_topology": PrimitiveTopology},
    "PatchControlPoints": {"patch_control_points": U32},
    "TessellationDomainOrigin": {"domain_origin": TessellationDomainOrigin},
    "CullMode": {"cull_mode": CullMode},
    "FrontFace": {"front_face": FrontFace},
    "PolygonMode": {"polygon_mode": PolygonMode},
    "ProvokingVertexMode": {"provoking_vertex_mode": ProvokingVertexMode},
    "DepthClipNegativeOneToOne": {"negative_one_to_one": Bool32},
    "LineWidth": {"line_width": float},
    "LineRasterizationMode": {"line_rasterization_mode": LineRasterizationMode},
    "LineStippleEnable": {"stippled_line_enable": Bool32},
    "LineStipple": {"line_stipple_factor": U32, "line_stipple_pattern": U32},
    "DepthBias": {f"depth_bias_{name}": (float, 0.0) for name in ("constant_factor", "clamp", "slope_factor")},
    "FragmentShadingRate": {"fragment_size": Extent2D, "combiner_ops": list[FragmentShadingRateCombinerOp]},
    "ConservativeRasterizationMode": {"conservative_rasterization_mode": ConservativeRasterizationMode},
    "DiscardRectangle": {"discard_rectangles": list[Rect2D], "first_discard_rectangle": _FIRST},
    "DiscardRectangleMode": {"discard_rectangle_mode": DiscardRectangleMode},
    "SampleLocations": {"sample_locations_info": SampleLocations},
    "AttachmentFeedbackLoopEnable": {"aspect_mask": ImageAspect},
    "RasterizationSamples": {"rasterization_samples": SampleCount},
    "SampleMask": {"samples": SampleCount, "sample_mask": list[U32]},
    "DepthCompareOp": {"depth_compare_op": CompareOp},
    "DepthBounds": {"min_depth_bounds": float, "max_depth_bounds": float},
    "StencilOp": {
        "fail_op": StencilOp,
        "pass_op": StencilOp,
        "depth_fail_op": StencilOp,
        "compare_op": CompareOp,
        "face_mask": _FACES,
    },
    "StencilCompareMask": {"compare_mask": U32, "face_mask": _FACES},
    "StencilWriteMask": {"write_mask": U32, "face_mask": _FACES},
    "StencilReference": {"reference": U32, "face_mask": _FACES},
    "LogicOp": {"logic_op": LogicOp},
    "BlendConstants": {"blend_constants": list[float]},
    "ColorWriteEnable": {"color_write_enables": list[Bool32]},
    "ColorBlendEnable": {"color_blend_enables": list[Bool32], "first_attachment": _FIRST},
    "ColorBlendEquation": {"color_blend_equations": list[BlendEquation], "first_attachment": _FIRST},
    "ColorWriteMask": {"color_write_masks": list[ColorComponent], "first_attachment": _FIRST},
}


def _for_faces(old: tuple[T, T], faces: int, new: T) -> tuple[T, T]:
    return new if faces & 1 else old[0], new if faces & 2 else old[1]


# The entry that a command makes of its parameters and the old entry. Any other takes its parameters as they are.
_ENTRIES: dict[str, Callable[[Any, Any], Any]] = {
    "viewport": lambda given, old: laid_over(
        old, getattr(given, "first_viewport", 0), map(viewport_of, given.viewports)
    ),
    "scissor": lambda given, old: laid_over(old, getattr(given, "first_scissor", 0), map(rect_of, given.scissors)),
    "vertex_input": lambda given, _: vertex_input_of(
        given.vertex_binding_descriptions,
        given.vertex_attribute_descriptions,
        {description.binding: description.divisor for description in given.vertex_binding_descriptions},
    ),
    "fragment_shading_rate": lambda given, _: (
        given.fragment_size.width,
        given.fragment_size.height,
        *given.combiner_ops,
    ),
    "discard_rectangle": lambda given, old: laid_over(
        old, given.first_discard_rectangle, map(rect_of, given.discard_rectangles)
    ),
    "sample_locations": lambda given, _: quad_samples(given.sample_locations_info),
    "attachment_feedback_loop_enable": lambda given, _: bool(given.aspect_mask & (DEPTH | STENCIL)),
    "sample_mask": lambda given, _: given.sample_mask[0] & 0xFFFF,
    "stencil_op": lambda given, old: _for_faces(
        old, given.face_mask, StencilOps(given.fail_op, given.depth_fail_op, given.pass_op, given.compare_op)
    ),
    "stencil_compare_mask": lambda given, old: _for_faces(old, given.face_mask, given.compare_mask & 0xFF),
    "stencil_write_mask": lambda given, old: _for_faces(old, given.face_mask, given.write_mask & 0xFF),
    "stencil_reference": lambda given, old: _for_faces(old, given.face_mask, given.reference & 0xFF),
    "blend_constants": lambda given, _: as_bits(*given.blend_constants),
    "depth_bounds": lambda given, _: as_bits(given.min_depth_bounds, given.max_depth_bounds),
    "depth_bias": lambda given, _: as_bits(
        given.depth_bias_constant_factor, given.depth_bias_clamp, given.depth_bias_slope_factor
    ),
    "color_write_enable": lambda given, old: overwritten((0,) * len(old), 0, given.color_write_enables),
    "color_blend_enable": lambda given, old: overwritten(old, given.first_attachment, given.color_blend_enables),
    "color_write_mask": lambda given, old: overwritten(old, given.first_attachment, given.color_write_masks),
    "color_blend_equation": lambda given, old: overwritten(
        old, given.first_attachment, map(equation_of, given.color_blend_equations)
    ),
}
_COUNTED = {"viewport_with_count": "viewport", "scissor_with_count": "scissor"}
_LENGTHS = {
    "blendConstants": (4, 4),
    "combinerOps": (2, 2),
    "sampleMask": (1, 2),
    "discardRectangles": (1, 4),
    "viewports": (1, MAX_VIEWPORTS),
    "scissors": (1, MAX_VIEWPORTS),
}


def _bounded_lists(kind: type[Record]) -> list[tuple[str, str, int, int, Any]]:
    """Each list of a command with its key, its attribute, its bounds, and the field that says where it starts."""
    fields = fields_of(kind)
    first = next((field for key, field in fields.items() if key.startswith("first")), None)
    return [(key, field.attribute, *_LENGTHS[key], first) for key, field in fields.items() if key in _LENGTHS]


_BOUNDED_LISTS = Memo(_bounded_lists)


class SetsState(GraphicsCommand):
    """A command that sets one piece of dynamic state."""

    key: ClassVar[str]  # In the table of `draw_state`.
    parameters: ClassVar[Callable[[Any], Any]]

    def check(self, trace: Objects) -> None:
        for name, attribute, least, most, first in _BOUNDED_LISTS[type(self)]:
            given = getattr(self, attribute)
            if not least <= len(given) <= most:
                raise Broken(
                    f"there are {least} to {most} of them" if most > least else f"there are {most} of them", name
                )
            if first and getattr(self, first.attribute) + len(given) > most:
                raise Broken(f"there are {most} {name} in all", first.key)
            if attribute == "viewports":
                check_viewports(given, name)
        if self.key == "line_width":
            check_coordinate(type(self).parameters(self), "lineWidth")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.state_commands[key := self.key] = ref
        if key in PART_STATE:
            bound.part_commands.take(key, self._targets(), self)
        if key == "vertex_input":
            bound.dynamic_vertex_input, bound.vertex_strides = _ENTRIES[key](self, None), {}
        elif key == "viewport_with_count":
            bound.viewport_count = len(type(self).parameters(self))

    def _targets(self) -> tuple[int, int] | None:
        """The first and the number of the colour targets that it is for, if it is for some."""
        if not hasattr(self, "first_attachment"):
            return None
        values, first = type(self).parameters(self)
        return first, len(values)

    def entries(self, state: DrawState) -> StateEntries:
        """What it changes in a table of state."""
        key = self.key
        if make := _ENTRIES.get(key):
            return {key: make(self, getattr(state, key))}
        if (counted := _COUNTED.get(key)) is None:
            return {key: type(self).parameters(self)}
        return {counted: _ENTRIES[counted](self, getattr(state, counted)), key: len(type(self).parameters(self))}


def _record(name: str, parameters: dict[str, Any]) -> type[SetsState]:
    fields: list[Any] = [
        (key, *parameter) if isinstance(parameter, tuple) else (key, parameter) for key, parameter in parameters.items()
    ]
    shared = {"key": _in_lower_case(name), "parameters": attrgetter(*parameters)}
    return cast(
        type[SetsState],
        msgspec.defstruct(f"CmdSet{name}", fields, bases=(SetsState,), module=__name__, namespace=shared),
    )


STATE_RECORDS: dict[str, type[Command]] = {
    f"vkCmdSet{name}": _record(name, parameters) for name, parameters in _PARAMETERS.items()
}


class CmdSetRenderingAttachmentLocations(GraphicsCommand):
    """Which output of the pixel shader goes to each colour target."""

    color_attachment_locations: list[U32] = []

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.part_commands.take(LOCATIONS, None, self)

    def entries(self, state: DrawState) -> StateEntries:
        return {"color_attachment_locations": tuple(self.color_attachment_locations)}


class CmdSetRenderingInputAttachmentIndices(GraphicsCommand):
    """Which input attachment of the pixel shader each target is."""

    color_attachment_input_indices: list[U32] = []
    depth_input_attachment_index: U32 | None = None
    stencil_input_attachment_index: U32 | None = None

    def entries(self, state: DrawState) -> StateEntries:
        given = (
            self.color_attachment_input_indices,
            self.depth_input_attachment_index,
            self.stencil_input_attachment_index,
        )
        return {"input_attachment_indices": input_indices(*given)}


class CmdSetExtraPrimitiveOverestimationSize(GraphicsCommand):
    """RADV offers only a size of 0."""

    extra_primitive_overestimation_size: float = 0.0


class CmdSetRasterizationStream(GraphicsCommand):
    """RADV rasterises only stream 0."""

    rasterization_stream: U32 = 0
