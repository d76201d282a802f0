"""The commands that set one piece of a graphics pipeline's state, as a table of their parameters."""

import re
from typing import Any, cast

import msgspec

from pm4.trace.command import Command, GraphicsCommand
from pm4.trace.errors import Broken
from pm4.trace.graphics_state import (
    BlendEquation,
    ColorComponent,
    CullMode,
    DynamicVertexBinding,
    FrontFace,
    LineRasterizationMode,
    LogicOp,
    PolygonMode,
    PrimitiveTopology,
    ProvokingVertexMode,
    StencilFace,
    StencilOp,
    TessellationDomainOrigin,
    VertexAttribute,
    Viewport,
)
from pm4.trace.images import CompareOp, Rect2D, SampleCount
from pm4.trace.model import Trace
from pm4.trace.scalars import U32, Bool32

_SWITCHES = (
    "DepthTest", "DepthWrite", "DepthBoundsTest", "StencilTest", "RasterizerDiscard", "DepthBias", "PrimitiveRestart",
    "DepthClamp", "DepthClip", "AlphaToCoverage", "AlphaToOne", "LogicOp",
)  # fmt: skip
_FIRST, _FACES = (U32, 0), (StencilFace, StencilFace.of("FRONT BACK"))
# A parameter is a type, or a type and its default.
_PARAMETERS: dict[str, dict[str, Any]] = {
    **{f"{name}Enable": {re.sub("(?<=.)(?=[A-Z])", "_", f"{name}Enable").lower(): Bool32} for name in _SWITCHES},
    "Viewport": {"viewports": list[Viewport], "first_viewport": _FIRST},
    "ViewportWithCount": {"viewports": list[Viewport]},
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


class SetsState(GraphicsCommand):
    def check(self, trace: Trace) -> None:
        if len(getattr(self, "blend_constants", "RGBA")) != 4:
            raise Broken("there are four of them", "blendConstants")


def _record(name: str, parameters: dict[str, Any]) -> type[Command]:
    fields: list[Any] = [(key, *each) if isinstance(each, tuple) else (key, each) for key, each in parameters.items()]
    return cast(type[Command], msgspec.defstruct(f"CmdSet{name}", fields, bases=(SetsState,), module=__name__))


STATE_RECORDS = {f"vkCmdSet{name}": _record(name, parameters) for name, parameters in _PARAMETERS.items()}
