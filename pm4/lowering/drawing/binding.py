"""Binding a graphics pipeline and setting dynamic state. Both only mark what is dirty."""

import operator
from functools import reduce

from pm4.hardware import flush_bits
from pm4.lowering.launching.user_data import bind_programs
from pm4.lowering.pipeline.dirty import BIT, bits
from pm4.lowering.pipeline.exports import never_silent
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, FRAGMENT, Exports, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import GraphicsState
from pm4.radv.user_data import UserSgpr
from pm4.trace.state.draw_state import StateEntries, laid_over
from pm4.vk.registry import GRAPHICS_BIND_POINT

_GUARDBAND_INPUTS = bits("viewport polygon_mode line_width primitive_topology")
_SAMPLING = bits("rasterization_samples fragment_shading_rate")
_FOR_FIRST_PIPELINE = _SAMPLING | bits("conservative_rasterization shader_control")
_IMPLIED = {
    "viewport": bits("guardband"),
    "viewport_with_count": bits("viewport"),
    "scissor_with_count": bits("scissor"),
    "line_width": bits("guardband"),
    "color_write_mask": bits("rbplus"),
    "vertex_input": bits("vertex_buffers"),
}


def _is_thin(topology_or_mode: str) -> bool:
    return topology_or_mode.startswith(("POINT", "LINE"))


def set_state(state: CommandBufferState, entries: StateEntries) -> None:
    """What a `vkCmdSet…` does. It marks its state even if the value is the same."""
    graphics = state.graphics
    for key, value in entries.items():
        graphics.dirty |= BIT[key] | _IMPLIED.get(key, 0)
        if key in ("primitive_topology", "polygon_mode") and _is_thin(value) != _is_thin(getattr(graphics.values, key)):
            graphics.dirty |= BIT["guardband"]
        elif key == "vertex_input":
            graphics.strides.update(value.strides)
    graphics.values.update(entries)


def _bind_static(graphics: GraphicsState, pipeline: GraphicsPipeline) -> None:
    """Take over the pipeline's static state, and mark what changes (radv_bind_dynamic_state)."""
    values, changed = graphics.values, 0
    for key, value in pipeline.static.items():
        if (old := getattr(values, key)) != value and key != "vertex_input":
            value = laid_over(old, 0, value) if key in ("viewport", "scissor") else value
            if value != old:
                changed |= BIT[key] | _IMPLIED.get(key, 0)
                setattr(values, key, value)
    graphics.dirty |= changed | (BIT["guardband"] if changed & _GUARDBAND_INPUTS else 0)


def forget_vertex_parameters(graphics: GraphicsState) -> None:
    graphics.last.draw_parameters = None
    graphics.last.user_data.clear()


def set_exports(graphics: GraphicsState, exports: Exports) -> None:
    old = graphics.values.exports
    if exports[:3] != old[:3]:
        graphics.dirty |= BIT["exports"]
    if exports.colours != old.colours:
        graphics.dirty |= BIT["rbplus"]
    graphics.values.exports = exports


def _dirtied_by_shaders(pipeline: GraphicsPipeline, old: GraphicsPipeline | None, sample_shading: float | None) -> int:
    slots = {slot for program in pipeline.all_programs for slot in program.slots}
    causes = {
        _FOR_FIRST_PIPELINE: (old is not None and FRAGMENT in old.programs) != (FRAGMENT in pipeline.programs),
        bits("ngg_user_data"): UserSgpr.NGG_STATE in slots,
        bits("pixel_user_data"): UserSgpr.PS_STATE in slots,
        bits("streamout_buffers"): UserSgpr.STREAMOUT_BUFFERS in slots,
        bits("vertex_input"): UserSgpr.PROLOG in slots,
        bits("vertex_buffers"): UserSgpr.VERTEX_BUFFERS in slots,
        bits("patch_control_points tessellation_domain_origin"): CONTROL in pipeline.programs,
        bits("shader_control"): old is not None and old.shader_control != pipeline.shader_control,
        bits("logic_op logic_op_enable"): (old.colour_mode if old else 0) != pipeline.colour_mode,
        bits("rasterization_samples"): FRAGMENT in pipeline.programs and sample_shading not in (None, 1.0),
        _SAMPLING: (FRAGMENT in pipeline.programs and (sample_shading is not None) != pipeline.is_per_sample)
        or (old is not None and old.reads_coverage != pipeline.reads_coverage),
    }
    return reduce(operator.or_, (mask for mask, holds in causes.items() if holds), BIT["pipeline"])


def bind_pipeline(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics = state.graphics
    _bind_static(graphics, pipeline)
    if pipeline is graphics.pipeline:
        return
    graphics.dirty |= _dirtied_by_shaders(pipeline, graphics.pipeline, graphics.sample_shading)
    if pipeline.sample_shading is not None:
        graphics.sample_shading = pipeline.sample_shading
    elif FRAGMENT in pipeline.programs:  # Without a pixel shader the last one's stays.
        graphics.sample_shading = 1.0 if pipeline.is_per_sample else None
    graphics.pipeline, graphics.programs_to_prefetch = pipeline, pipeline.all_programs
    values = graphics.values
    values.pipeline, values.shader_control, values.colour_mode = pipeline, pipeline.shader_control, pipeline.colour_mode
    bind_programs(state, GRAPHICS_BIND_POINT, pipeline.programs)
    forget_vertex_parameters(graphics)
    graphics.last.prolog = graphics.last.epilog = None
    before_epilog = never_silent(Exports(depth=pipeline.exports.depth), pipeline.interfaces.get(FRAGMENT), state.chip)
    set_exports(graphics, before_epilog if pipeline.has_epilog else pipeline.exports)
    if pipeline.vertex_descriptors and (given := pipeline.static.get("vertex_input")):
        graphics.values.vertex_input = given
        if not pipeline.has_dynamic_strides:
            graphics.strides = dict(given.strides)
    emitted = graphics.emitted_pipeline
    if state.chip.needs_vgt_flush_for_ngg and (emitted is None or (emitted.is_ngg and not pipeline.is_ngg)):
        state.add_flush_bits(flush_bits.FLUSH_VGT)
    state.rings |= pipeline.rings
