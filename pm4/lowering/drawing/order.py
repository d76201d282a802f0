"""Emitting the dirty state before a draw, in the driver's order (radv_emit_all_graphics_states)."""

import inspect
import math
import operator
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce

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
from pm4.lowering.state.graphics import GraphicsValues, Occlusion
from pm4.radv.driver import Driver, Group
from pm4.support.dwords import single
from pm4.trace.work import Drawing

_Step = Callable[[CommandBufferState], None]


def _group(make: Callable[..., Iterable[Write | Event]]) -> _Step:
    """The step that emits a group. Each parameter of `make` is the field of `GraphicsValues` of that name."""
    names = list(inspect.signature(make).parameters)
    if unknown := set(names) - set(GraphicsValues.__struct_fields__):
        raise TypeError(f"{make.__name__} takes {unknown}, which the graphics state lacks")
    fetch, settable = operator.attrgetter(*names, "chip", "chip"), [name for name in names if name in DYNAMIC]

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
    mask = blending.target_mask(graphics.values.color_write_mask, graphics.values.color_write_enable)
    if binning.batches_states(state.chip) and graphics.last.target_mask != mask:
        graphics.last.target_mask = mask
        state.cs.write(
            Event("BREAK_BATCH", "end the batch of binned primitives, which cannot span a change of write masks")
        )


def _shaders(pipeline: GraphicsPipeline) -> Iterable[Write]:
    return pipeline.writes


def _patches(pipeline: GraphicsPipeline, patch_control_points: int) -> Iterable[Write]:
    return pipeline.patches(patch_control_points).writes


_PRIMITIVE = "primitive_topology polygon_mode line_rasterization_mode rasterization_samples"


# These see only the state that the pipeline needs. The rest stays dirty for a later one.
_STEPS: dict[Group, _Step] = {
    Group.RBPLUS: _group(blending.rbplus),
    Group.OCCLUSION: _group(depth_stencil.occlusion),
    Group.CULLING_VIEWPORT: _group(shader_state.culling_viewport),
    Group.CULLING: _group(shader_state.culling),
    Group.BINNING: _group(binning.binning),
    Group.EXPORTS: _group(blending.exported),
    Group.FRAMEBUFFER: emit_targets,
    Group.GUARDBAND: _group(viewports.guardband),
    Group.SHADER_CONTROL: _group(depth_stencil.shader_control),
    Group.STREAMOUT_ENABLE: streamout.emit_enables,
    Group.VIEWPORTS: _group(viewports.viewports),
    Group.SCISSORS: _scissors_unless_late,
    Group.BLEND_CONSTANTS: _group(blending.constants),
    Group.DEPTH_BIAS: _group(depth_stencil.bias),
    Group.DISCARD_RECTANGLES: _group(viewports.discard_rectangles),
    Group.CONSERVATIVE: _group(rasteriser.conservative),
    Group.TOPOLOGY: _topology_if_changed,
    Group.SHADING_RATE: _group(rasteriser.shading_rate),
    Group.RESTART: _group(rasteriser.restart),
    Group.COLOR_CONTROL: _group(blending.colour_control),
    Group.BREAK_BATCH_FOR_MASKS: _break_batch_for_masks,
    Group.WRITE_MASKS: _group(blending.write_masks),
    Group.PROLOG: emit_prolog,
    Group.PATCHES: _group(_patches),
    Group.TESSELLATOR: _group(rasteriser.tessellator),
    Group.ALPHA_TO_COVERAGE: _group(multisampling.alpha_to_coverage),
    Group.SAMPLE_MASK: _group(multisampling.sample_mask),
    Group.DEPTH_CLAMP: _group(viewports.depth_clamp),
    Group.BLEND: _group(blending.blend),
    Group.SAMPLE_POSITIONS: _group(multisampling.positions),
    Group.SCAN: _group(multisampling.scan),
    Group.COVERAGE: _group(multisampling.coverage),
    Group.LINES: _group(rasteriser.lines),
    Group.CLIPPING: _group(rasteriser.clipping),
    Group.FACES: _group(rasteriser.faces),
    Group.DEPTH_TEST: _group(depth_stencil.tests),
    Group.STENCIL: _group(depth_stencil.stencil),
    Group.DEPTH_BOUNDS: _group(depth_stencil.bounds),
    Group.PS_STATE: _group(shader_state.pixel),
    Group.NGG_STATE: _group(shader_state.ngg),
}
_DERIVED_FROM = bits(f"pipeline targets {_PRIMITIVE}")
_QUERIES = bits("occlusion ngg_user_data primitive_topology provoking_vertex_mode rasterization_samples")
_BUFFERS = bits("index_buffer vertex_buffers streamout_buffers")


@lru_cache(maxsize=4096)
def _steps(driver: Driver, phase: int, dirty: int) -> list[_Step]:
    atoms = (driver.before_shaders, driver.after_shaders, driver.needed_state)[phase]
    return [_STEPS[atom.group] for atom in atoms if bits(atom.triggers) & dirty]


def _derive(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    """Enter in the table what follows from several of its entries."""
    values, share = state.graphics.values, state.graphics.sample_shading
    primitive = pipeline.output_primitive
    primitive = primitive_of(values.primitive_topology, pipeline.is_ngg) if primitive is None else primitive
    is_lines = (
        (primitive == LINES or values.polygon_mode == "LINE") and primitive != POINTS and values.polygon_mode != "POINT"
    )
    line_mode = values.line_rasterization_mode if is_lines else "DEFAULT"
    samples = {"BRESENHAM": 1, "RECTANGULAR_SMOOTH": 4}.get(line_mode, max(values.rasterization_samples, 1))
    shaded = math.ceil(single(single(share or 0) * max(values.colour_samples, samples)))
    values.primitive, values.line_mode, values.samples = primitive, line_mode, samples
    values.shaded_samples = 1 << max(shaded - 1, 0).bit_length()
    values.forces_fine_rate = state.chip.has_shading_rates and (share is not None or pipeline.reads_coverage)


def _derive_counting(state: CommandBufferState) -> None:
    queries, values = state.graphics.counting, state.graphics.values
    counts_feedback = bool(queries.emulated["TRANSFORM_FEEDBACK_STREAM"]) and streamout.is_streaming(state)
    counts_primitives = counts_feedback or bool(queries.emulated["PRIMITIVES_GENERATED"])
    values.counted = bool(queries.emulated["PIPELINE_STATISTICS"]) | counts_primitives << 1 | counts_feedback << 2
    values.occlusion = None
    if queries.by_type["OCCLUSION"]:
        values.occlusion = Occlusion.PRECISE if queries.precise else Occlusion.ANY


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
    for step in _steps(state.driver, 0, graphics.dirty):
        step(state)
    if graphics.dirty & BIT["pipeline"] and pipeline is not graphics.emitted_pipeline:
        _emit_shaders(state, pipeline)
    if has_new_epilog:
        emit_epilog(state, pipeline)
    for step in _steps(state.driver, 1, graphics.dirty):
        step(state)
    if draw.indirect and draw.is_indexed and graphics.dirty & BIT["index_buffer"]:
        emit_index_buffer(state)
    # These see only the state that the pipeline needs. The rest stays dirty for a later one.
    for step in _steps(state.driver, 2, graphics.dirty & needed):
        step(state)
    graphics.dirty &= ~needed | _BUFFERS | BIT["pipeline"]
    emit_draw_registers(state, pipeline, draw)
    if is_scissor_lost:
        _scissors(state)
        graphics.has_rolled_context = False
