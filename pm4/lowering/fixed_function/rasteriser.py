"""Assembling and rasterising primitives.

In RADV: radv_cmd_buffer_flush_dynamic_state.
"""

from collections.abc import Iterator
from typing import Any

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX7, GFX9, GFX10, GFX11, GFX12
from pm4.lowering.cs.emitter import Event, Write
from pm4.lowering.cs.unknowns import Estimate
from pm4.lowering.pipeline.graphics_pipeline import (
    COMPILER,
    CONTROL,
    EVALUATION,
    FRAGMENT,
    LINES,
    MESH,
    POINTS,
    RECTANGLES,
    TRIANGLES,
    GraphicsPipeline,
)
from pm4.lowering.state.graphics import DepthClipping
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import single
from pm4.trace.objects.pipeline_create_info import FragmentShadingRateCombinerOp

# Each topology's name in VGT_PRIMITIVE_TYPE, the vertices of its first primitive, and those of each further one.
TOPOLOGIES = {
    "NONE": ("NONE", 0, 0),
    "POINT_LIST": ("POINTLIST", 1, 1),
    "LINE_LIST": ("LINELIST", 2, 2),
    "LINE_STRIP": ("LINESTRIP", 2, 1),
    "TRIANGLE_LIST": ("TRILIST", 3, 3),
    "TRIANGLE_FAN": ("TRIFAN", 3, 1),
    "TRIANGLE_STRIP": ("TRISTRIP", 3, 1),
    "PATCH_LIST": ("PATCH", 0, 0),
    "LINE_LIST_WITH_ADJACENCY": ("LINELIST_ADJ", 4, 4),
    "LINE_STRIP_WITH_ADJACENCY": ("LINESTRIP_ADJ", 4, 1),
    "TRIANGLE_LIST_WITH_ADJACENCY": ("TRILIST_ADJ", 6, 6),
    "TRIANGLE_STRIP_WITH_ADJACENCY": ("TRISTRIP_ADJ", 6, 2),
    "RECTANGLE_LIST": ("RECTLIST", 3, 3),  # Only the driver draws these.
}
_FINEST_RATE = 2  # As an override: the smaller of any rate and 1 x 1.
_USES_RATE_IMAGE = 1 << 12  # vrs_surface_enable
_FILLS = {"POINT": 0, "LINE": 1, "FILL": 2}


def primitive_of(topology: str, is_ngg: bool) -> int:
    if topology == "RECTANGLE_LIST":
        return RECTANGLES if is_ngg else TRIANGLES
    return TRIANGLES if topology.startswith("TRIANGLE") else LINES if topology.startswith("LINE") else POINTS


def topology(
    chip: Chip, primitive_topology: str, patch_control_points: int, primitive: int, is_mesh: bool
) -> Iterator[Write]:
    if is_mesh:
        return
    fields = {"prim_type": f"DI_PT_{TOPOLOGIES[primitive_topology][0]}", "num_input_cp": patch_control_points}
    yield Write(
        "VGT_PRIMITIVE_TYPE", [fields], f"assemble vertices as a {primitive_topology.lower().replace('_', ' ')}"
    )
    yield Write(
        "VGT_GS_OUT_PRIM_TYPE",
        [primitive],
        "say what kind of primitive reaches the rasteriser",
        chip.generation < GFX11,
    )


def restart_with_index(chip: Chip, is_on: int, index: int | None) -> Iterator[Write | Event]:
    if chip.needs_event_before_restart:
        yield Event("SQ_NON_EVENT", "the next write would otherwise overtake earlier draws")
    name = "GE_MULTI_PRIM_IB_RESET_EN" if chip.generation >= GFX10 else "VGT_MULTI_PRIM_IB_RESET_EN"
    fields = {"reset_en": is_on, "disable_for_auto_index": 1}
    yield Write(name, [fields], f"an index of all ones {'starts' if is_on else 'does not start'} a new strip")
    if is_on and index is not None:
        yield Write("VGT_MULTI_PRIM_IB_RESET_INDX", [index], "say what that index is", True)


def restart(chip: Chip, primitive_restart_enable: int, index_bytes: int) -> Iterator[Write | Event]:
    """From gfx8 on only an index's own bits are compared, so the preamble's value serves all sizes."""
    return restart_with_index(
        chip, primitive_restart_enable, (1 << 8 * index_bytes) - 1 if chip.generation <= GFX7 else None
    )


def lines(
    chip: Chip, line_width: float, line_stipple: tuple[int, int], primitive_topology: str, line_mode: str
) -> Iterator[Write]:
    factor, pattern = line_stipple
    stipple = {
        "line_pattern": pattern,
        "repeat_count": factor - 1,
        "auto_reset_cntl": _stipple_reset(chip, primitive_topology),
    }
    yield Write(
        "PA_SU_LINE_CNTL", [min(max(int(single(line_width) * 8), 0), 0xFFFF)], f"lines are {line_width:g} wide", True
    )
    yield Write("PA_SC_LINE_STIPPLE", [stipple], "give the pattern of stippled lines", True)
    yield Write(
        "PA_SC_LINE_CNTL", [{"perpendicular_endcap_ena": line_mode == "RECTANGULAR"}], "say how lines end", True
    )


def _stipple_reset(chip: Chip, topology: str) -> int:
    """After each line of a list, and otherwise after each draw."""
    return 1 if topology.startswith("LINE_LIST") else 0 if chip.generation == GFX9 else 2


def clipping(
    chip: Chip,
    rasterizer_discard_enable: int,
    clipping: DepthClipping,
    depth_clip_negative_one_to_one: int,
    primitive_topology: str,
) -> Iterator[Write]:
    is_open = not clipping.clips
    fields = {
        "dx_rasterization_kill": rasterizer_discard_enable,
        "zclip_near_disable": is_open,
        "zclip_far_disable": is_open,
        "dx_clip_space_def": not depth_clip_negative_one_to_one,
        "dx_linear_attr_clip_ena": 1,
    }
    yield Write(
        "PA_CL_CLIP_CNTL",
        [fields],
        "discard all primitives" if rasterizer_discard_enable else "say how primitives are clipped",
        True,
    )
    if chip.generation >= GFX12:
        yield Write(
            "PA_SC_LINE_STIPPLE_RESET",
            [_stipple_reset(chip, primitive_topology)],
            "say when a stipple starts anew",
            True,
        )


def faces(
    chip: Chip,
    cull_mode: int,
    front_face: str,
    depth_bias_enable: int,
    polygon_mode: str,
    provoking_vertex_mode: str,
    line_mode: str,
) -> Iterator[Write]:
    is_outline = polygon_mode != "FILL"
    fields = {
        "cull_front": cull_mode & 1,
        "cull_back": cull_mode >> 1,
        "face": front_face == "CLOCKWISE",
        **dict.fromkeys((f"poly_offset_{face}_enable" for face in ("front", "back", "para")), depth_bias_enable),
        "poly_mode": is_outline,
        **dict.fromkeys(("polymode_front_ptype", "polymode_back_ptype"), _FILLS.get(polygon_mode, 0)),
        "provoking_vtx_last": provoking_vertex_mode == "LAST_VERTEX",
        "keep_together_enable": chip.generation < GFX12 and (is_outline or line_mode == "RECTANGULAR"),
    }
    culled = ("no", "front", "back", "all")[cull_mode & 3]
    yield Write("PA_SU_SC_MODE_CNTL", [fields], f"cull {culled} faces, and say how polygons are filled", True)


def conservative(
    chip: Chip, driver: Driver, pipeline: GraphicsPipeline, conservative_rasterization_mode: str
) -> Iterator[Write]:
    fields: dict[str, Any] = dict.fromkeys(
        ("prez_aa_mask_enable", "postz_aa_mask_enable", "centroid_sample_override"), 1
    )
    is_tight = driver.does(Behaviour.TIGHTENS_CONSERVATIVE_DEPTH)
    selects = chip.generation < GFX12 or not is_tight
    if conservative_rasterization_mode == "DISABLED":
        fields, why = {"null_squad_aa_mask_enable": 1}, "rasterise as usual, not conservatively"
    elif conservative_rasterization_mode == "OVERESTIMATE" and not pipeline.reads("FULLY_COVERED_EXT", FRAGMENT):
        fields |= {
            "over_rast_enable": 1,
            "under_rast_sample_select": selects,
            "pbb_uncertainty_region_enable": 1,
            "zmm_tri_extent": is_tight,
        }
        why = "cover every pixel that a primitive touches"
    else:
        fields |= {"under_rast_enable": 1, "over_rast_sample_select": selects}
        why = "find the pixels that a primitive covers whole"
    if chip.generation >= GFX9:
        yield Write("PA_SC_CONSERVATIVE_RASTERIZATION_CNTL", [fields], why)


def shading_rate(
    chip: Chip,
    fragment_shading_rate: tuple[int, int, str, str],
    forces_fine_rate: bool,
    pipeline: GraphicsPipeline,
    has_rate_image: bool,
) -> Iterator[Write]:
    width, height, with_primitive, with_attachment = fragment_shading_rate
    if with_attachment in ("MIN", "REPLACE") and not has_rate_image:  # The attachment that is not there says 1 x 1.
        width, height, with_primitive = 1, 1, "KEEP"
    combiners = {
        f"{'primitive' if MESH in pipeline.programs else 'vertex'}_rate_combiner_mode": FragmentShadingRateCombinerOp(
            with_primitive
        ).number,
        "htile_rate_combiner_mode": FragmentShadingRateCombinerOp(with_attachment).number,
        "sample_iter_combiner_mode": forces_fine_rate,
    }
    if chip.has_shading_rates:
        yield Write(
            "GE_VRS_RATE",
            [{"rate_x": width > 1, "rate_y": height > 1}],
            f"shade once for {min(width, 2)} x {min(height, 2)} pixels",
        )
        yield Write("PA_CL_VRS_CNTL", [combiners], "say how shading rates combine")


def coarse_shading(
    chip: Chip,
    driver: Driver,
    pipeline: GraphicsPipeline,
    rasterization_samples: int,
    shades_samples: bool,
    has_rate_image: bool,
) -> Iterator[Write]:
    """Flat inputs give one result for a whole primitive, so fewer runs will do. Some other shaders need all of them."""
    name = "PA_SC_VRS_OVERRIDE_CNTL" if chip.generation >= GFX11 else "DB_VRS_OVERRIDE_CNTL"
    uses_image = _USES_RATE_IMAGE if has_rate_image and chip.generation >= GFX11 and not pipeline.meta else 0
    has_bug = chip.has_coarse_shading_bug and rasterization_samples == 8
    if driver.does(Behaviour.OVERRIDES_SHADING_RATE) and (
        (shades_samples and FRAGMENT in pipeline.programs) or has_bug
    ):
        finest = (
            Estimate(_FINEST_RATE, COMPILER) if pipeline.is_estimated and not has_bug else _FINEST_RATE | uses_image
        )
        yield Write(name, [finest], "shade every pixel, whatever rate is asked for", True)
    else:
        allowed = 0 if driver.avoids_coarse_shading(chip, rasterization_samples) else pipeline.shading_override
        value = Estimate(0, COMPILER) if pipeline.is_estimated else allowed | uses_image
        yield Write(name, [value], "say whether the pixel shader allows a coarser rate, or needs the finest", True)


def tessellator(chip: Chip, pipeline: GraphicsPipeline, tessellation_domain_origin: str) -> Iterator[Write]:
    if CONTROL not in pipeline.programs:
        return
    modes = pipeline.modes(CONTROL | EVALUATION)
    is_counter_clockwise = ("VERTEX_ORDER_CW" not in modes) == (tessellation_domain_origin == "UPPER_LEFT")
    fields = {
        "type": 0 if "ISOLINES" in modes else 2 if "QUADS" in modes else 1,
        "partitioning": 2 if "SPACING_FRACTIONAL_ODD" in modes else 3 if "SPACING_FRACTIONAL_EVEN" in modes else 0,
        "topology": 0 if "POINT_MODE" in modes else 1 if "ISOLINES" in modes else 2 + is_counter_clockwise,
        "distribution_mode": (3 if chip.has_distributed_tessellation else 0),
        "temporal": 3,
    }
    yield Write("VGT_TF_PARAM", [fields], "say how the tessellator divides a patch")
