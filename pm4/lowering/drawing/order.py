"""Which groups of registers a draw emits, when and in what order (radv_emit_all_graphics_states)."""

import inspect
import math
import operator
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from typing import Any

from pm4.hardware.generations import GFX12
from pm4.lowering.cs.emitter import Event, Write
from pm4.lowering.drawing import streamout
from pm4.lowering.drawing.prolog_epilog import choose_epilog, emit_epilog, emit_prolog
from pm4.lowering.drawing.targets import emit_targets
from pm4.lowering.drawing.tracking import emit_prepared, prepared
from pm4.lowering.drawing.vertex_input import emit_draw_registers, emit_index_buffer
from pm4.lowering.fixed_function import (
    binning,
    blending,
    depth_stencil,
    multisampling,
    rasteriser,
    shader_state,
    viewports,
)
from pm4.lowering.fixed_function.rasteriser import primitive_of
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT, DYNAMIC, bits
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, LINES, POINTS, TRIANGLES, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.support.dwords import single
from pm4.trace.work import Drawing

_Step = Callable[[CommandBufferState], None]


def _group(make: Callable[..., Iterable[Write | Event]]) -> _Step:
    """The step that emits a group, whose parameters are entries of the table of state."""
    names = list(inspect.signature(make).parameters)
    fetch, settable = operator.itemgetter(*names, "chip", "chip"), [each for each in names if each in DYNAMIC]

    def emit(state: CommandBufferState) -> None:
        graphics = state.graphics
        causes = () if graphics.is_suspended else tuple(filter(None, map(state.bound.state_commands.get, settable)))
        emit_prepared(state, prepared(state, make, fetch(graphics.values)[:-2]), causes)

    return emit


_scissors = _group(viewports.scissors)
_topology = _group(rasteriser.topology)


def _scissors_unless_late(state: CommandBufferState) -> None:
    if not state.chip.has_scissor_bug:
        _scissors(state)


def _topology_if_changed(state: CommandBufferState) -> None:
    # From gfx12 on, the same register holds the size of a patch.
    if state.graphics.dirty & BIT["primitive_topology"] or state.chip.generation >= GFX12:
        _topology(state)


def _break_batch_for_masks(state: CommandBufferState) -> None:
    graphics = state.graphics
    mask = blending.target_mask(graphics.values["color_write_mask"], graphics.values["color_write_enable"])
    if binning.batches_states(state.chip) and graphics.last.get("target_mask", 0) != mask:
        graphics.last["target_mask"] = mask
        state.cs.write(
            Event("BREAK_BATCH", "end the batch of binned primitives, which cannot span a change of write masks")
        )


def _shaders(pipeline: GraphicsPipeline) -> Iterable[Write]:
    return pipeline.writes


def _patches(pipeline: GraphicsPipeline, patch_control_points: int) -> Iterable[Write]:
    return pipeline.patches(patch_control_points).writes


_PRIMITIVE = "primitive_topology polygon_mode line_rasterization_mode rasterization_samples"
_CLIPPING = "depth_clip_enable depth_clamp_enable"
_Table = tuple[tuple[int, _Step], ...]


def _table(*rows: tuple[str, Callable[..., Any]]) -> _Table:
    """Each row has the state that makes a step run. A step that takes no `state` is a group of registers."""
    return tuple(
        (bits(names), step if "state" in inspect.signature(step).parameters else _group(step)) for names, step in rows
    )


_BEFORE_SHADERS = _table(
    ("rbplus", blending.rbplus),
    ("occlusion rasterization_samples primitive_topology", depth_stencil.occlusion),
    ("pipeline viewport rasterization_samples", shader_state.culling_viewport),
    (
        "pipeline viewport rasterization_samples cull_mode front_face rasterizer_discard_enable"
        " primitive_topology conservative_rasterization sample_locations",
        shader_state.culling,
    ),
    (f"targets color_write_mask {_PRIMITIVE}", binning.binning),
)
_AFTER_SHADERS = _table(
    ("exports", blending.exported),
    ("targets", emit_targets),
    ("guardband", viewports.guardband),
    (
        "shader_control color_write_mask color_blend_enable attachment_feedback_loop_enable"
        f" alpha_to_coverage_enable alpha_to_one_enable {_PRIMITIVE}",
        depth_stencil.shader_control,
    ),
)
_RASTER = (
    "line_width line_stipple cull_mode front_face depth_bias_enable primitive_topology polygon_mode"
    " provoking_vertex_mode line_rasterization_mode rasterizer_discard_enable depth_clip_negative_one_to_one"
    f" {_CLIPPING}"
)
_TESTS = (
    "depth_test_enable depth_write_enable depth_compare_op depth_bounds_test_enable depth_bounds"
    " stencil_test_enable stencil_op stencil_reference stencil_write_mask stencil_compare_mask"
)
# These see only the state that the pipeline needs. The rest stays dirty for a later one.
_NEEDED_STATE = _table(
    ("streamout", streamout.emit_enables),
    (f"viewport depth_clip_negative_one_to_one {_CLIPPING}", viewports.viewports),
    ("viewport scissor", _scissors_unless_late),
    ("blend_constants", blending.constants),
    ("depth_bias", depth_stencil.bias),
    ("discard_rectangles", viewports.discard_rectangles),
    ("conservative_rasterization", rasteriser.conservative),
    ("primitive_topology patch_control_points", _topology_if_changed),
    ("fragment_shading_rate", rasteriser.shading_rate),
    ("primitive_restart_enable", rasteriser.restart),
    ("logic_op logic_op_enable color_write_mask color_blend_equation", blending.colour_control),
    ("color_write_enable color_write_mask", _break_batch_for_masks),
    ("color_write_enable color_write_mask", blending.write_masks),
    ("vertex_input", emit_prolog),
    ("patch_control_points", _patches),
    ("tessellation_domain_origin", rasteriser.tessellator),
    ("alpha_to_coverage_enable", multisampling.alpha_to_coverage),
    ("sample_mask", multisampling.sample_mask),
    (_CLIPPING, viewports.depth_clamp),
    ("color_blend_enable color_blend_equation alpha_to_coverage_enable logic_op_enable", blending.blend),
    (f"sample_locations {_PRIMITIVE}", multisampling.positions),
    (f"sample_locations {_PRIMITIVE}", multisampling.scan),
    (f"line_stipple_enable conservative_rasterization sample_locations {_PRIMITIVE}", multisampling.coverage),
    (_RASTER, rasteriser.lines),
    (_RASTER, rasteriser.clipping),
    (_RASTER, rasteriser.faces),
    (_TESTS, depth_stencil.tests),
    (_TESTS, depth_stencil.stencil),
    (_TESTS, depth_stencil.bounds),
    (f"pixel_user_data {_PRIMITIVE}", shader_state.pixel),
    ("ngg_user_data primitive_topology provoking_vertex_mode", shader_state.ngg),
)
_TABLES = _BEFORE_SHADERS, _AFTER_SHADERS, _NEEDED_STATE
_DERIVED_FROM = bits(f"pipeline targets {_PRIMITIVE}")
_QUERIES = bits("occlusion ngg_user_data primitive_topology provoking_vertex_mode rasterization_samples")
_BUFFERS = bits("index_buffer vertex_buffers streamout_buffers")


@lru_cache(maxsize=4096)
def _steps(table: int, dirty: int) -> list[_Step]:
    return [step for triggers, step in _TABLES[table] if triggers & dirty]


def _derive(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    """Enter in the table what follows from several of its entries."""
    values, share = state.graphics.values, state.graphics.sample_shading
    primitive = pipeline.output_primitive
    primitive = primitive_of(values["primitive_topology"], pipeline.is_ngg) if primitive is None else primitive
    is_lines = (
        (primitive == LINES or values["polygon_mode"] == "LINE")
        and primitive != POINTS
        and values["polygon_mode"] != "POINT"
    )
    line_mode = values["line_rasterization_mode"] if is_lines else "DEFAULT"
    samples = {"BRESENHAM": 1, "RECTANGULAR_SMOOTH": 4}.get(line_mode, max(values["rasterization_samples"], 1))
    shaded = math.ceil(single(single(share or 0) * max(values["colour_samples"], samples)))
    values |= {
        "primitive": primitive,
        "line_mode": line_mode,
        "samples": samples,
        "shaded_samples": 1 << max(shaded - 1, 0).bit_length(),
        "forces_fine_rate": state.chip.has_shading_rates and (share is not None or pipeline.reads_coverage),
    }


def _derive_counting(state: CommandBufferState) -> None:
    count = state.graphics.count
    counts_feedback = bool(count("emulated TRANSFORM_FEEDBACK_STREAM")) and streamout.is_streaming(state)
    counts_primitives = counts_feedback or bool(count("emulated PRIMITIVES_GENERATED"))
    state.graphics.values |= {
        "occlusion": None if not count("OCCLUSION") else "precise" if count("precise") else "any",
        "counted": bool(count("emulated PIPELINE_STATISTICS")) | counts_primitives << 1 | counts_feedback << 2,
    }


def _final_primitive(pipeline: GraphicsPipeline) -> int:
    topology = pipeline.declared_topology
    return primitive_of(topology, pipeline.is_ngg) if pipeline.output_primitive is None else pipeline.output_primitive


def _emit_shaders(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics, old = state.graphics, state.graphics.emitted_pipeline
    if old is not None:
        before, now = _final_primitive(old), _final_primitive(pipeline)
        changes = {
            bits("guardband"): (before < TRIANGLES) != (now < TRIANGLES),
            bits("primitive_topology rasterization_samples"): before != now,
            bits("rasterization_samples"): old.sample_shading != pipeline.sample_shading,
            bits("fragment_shading_rate"): (old.sample_shading is None) != (pipeline.sample_shading is None),
            bits("targets"): old.render_control != pipeline.render_control,
        }
        graphics.dirty |= reduce(operator.or_, (mask for mask, holds in changes.items() if holds), 0)
    bind = state.bound.graphics.pipeline_command
    with state.cs.estimating(COMPILER if pipeline.is_estimated else None):
        emit_prepared(
            state,
            prepared(state, _shaders, (pipeline,)),
            (bind,) if bind and not graphics.is_suspended else (),
        )
    if binning.batches_states(state.chip) and (old is None or old.pixel_code != pipeline.pixel_code):
        state.cs.write(
            Event("BREAK_BATCH", "end the batch of binned primitives, which cannot span a change of pixel shader")
        )
    graphics.emitted_pipeline = pipeline
    graphics.dirty &= ~BIT["pipeline"]


def emit_dirty_state(state: CommandBufferState, pipeline: GraphicsPipeline, draw: Drawing) -> None:
    graphics = state.graphics
    if graphics.dirty & _DERIVED_FROM:
        _derive(state, pipeline)
    if graphics.dirty & _QUERIES:
        _derive_counting(state)
    has_new_epilog = choose_epilog(state, pipeline)
    needed = pipeline.needed | ~ALL_DYNAMIC
    is_scissor_lost = state.chip.has_scissor_bug and (
        graphics.has_rolled_context
        or graphics.dirty & needed & ~(_BUFFERS | BIT["vertex_input"])
        or (draw.counter and not draw.indirect)
    )
    for step in _steps(0, graphics.dirty):
        step(state)
    if graphics.dirty & BIT["pipeline"] and pipeline is not graphics.emitted_pipeline:
        _emit_shaders(state, pipeline)
    if has_new_epilog:
        emit_epilog(state, pipeline)
    for step in _steps(1, graphics.dirty):
        step(state)
    if draw.indirect and draw.is_indexed and graphics.dirty & BIT["index_buffer"]:
        emit_index_buffer(state)
    for step in _steps(2, graphics.dirty & needed):
        step(state)
    graphics.dirty &= ~needed | _BUFFERS | BIT["pipeline"]
    emit_draw_registers(state, pipeline, draw)
    if is_scissor_lost:
        _scissors(state)
        graphics.has_rolled_context = False
