"""Binding a graphics pipeline and setting dynamic state. Both only mark what is dirty."""

from functools import lru_cache
from typing import Any

from pm4.hardware import flush_bits
from pm4.lowering.drawing.derived import note_raster_primitive
from pm4.lowering.launching.user_data import bind_programs
from pm4.lowering.pipeline.dirty import BIT, bits, dirtied_by
from pm4.lowering.pipeline.exports import R32, never_silent
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, FRAGMENT, MESH, Exports, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import GraphicsState
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserSgpr
from pm4.trace.state.draw_state import StateEntries, laid_over, overwritten
from pm4.vk.registry import GRAPHICS_BIND_POINT

_GUARDBAND_INPUTS = bits("viewport polygon_mode line_width primitive_topology")
_IMPLIED = {
    "viewport": bits("guardband"),
    "viewport_with_count": bits("viewport"),
    "scissor_with_count": bits("scissor"),
    "line_width": bits("guardband"),
    "color_write_mask": bits("rbplus"),
    "vertex_input": bits("vertex_buffers"),
}
_DIRTIED = {key: bit | _IMPLIED.get(key, 0) for key, bit in BIT.items()}
_OF_PRIMITIVES = ("primitive_topology", "polygon_mode")  # What these make dirty depends on their values.


def _is_thin(topology_or_mode: str) -> bool:
    return topology_or_mode.startswith(("POINT", "LINE"))


def _dirtied_by_setting(state: CommandBufferState, key: str, value: Any) -> int:
    old, dirty = getattr(state.graphics.values, key), _DIRTIED[key]
    if key not in _OF_PRIMITIVES:
        return dirty
    if state.driver.does(Behaviour.DIRTIES_ON_CHANGE):
        return dirty | (BIT["line_list"] if old.startswith("LINE_LIST") != value.startswith("LINE_LIST") else 0)
    return dirty | (BIT["guardband"] if _is_thin(value) != _is_thin(old) else 0)


def set_state(state: CommandBufferState, entries: StateEntries) -> None:
    """What a `vkCmdSet…` does. It marks its state even if the value is the same."""
    graphics = state.graphics
    for key, value in entries.items():
        graphics.dirty |= _dirtied_by_setting(state, key, value) if key in _OF_PRIMITIVES else _DIRTIED[key]
        setattr(graphics.values, key, value)
    if "vertex_input" in entries:
        graphics.strides.update(entries["vertex_input"].strides)
    if "polygon_mode" in entries:
        note_raster_primitive(graphics)


def _bind_static(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    """Take over the pipeline's static state, and mark what changes (radv_bind_dynamic_state)."""
    graphics, values, changed = state.graphics, state.graphics.values, 0
    for key, value in pipeline.static.items():
        if (old := getattr(values, key)) != value and key != "vertex_input":
            value = laid_over(old, 0, value) if key in ("viewport", "scissor") else value
            if value != old:
                changed |= _dirtied_by_setting(state, key, value)
                setattr(values, key, value)
    graphics.dirty |= changed
    if changed & BIT["polygon_mode"]:
        note_raster_primitive(graphics)
    if changed & _GUARDBAND_INPUTS and not state.driver.does(Behaviour.DIRTIES_ON_CHANGE):
        graphics.dirty |= BIT["guardband"]


def forget_vertex_parameters(graphics: GraphicsState) -> None:
    graphics.last.draw_parameters = None
    graphics.last.user_data.clear()


def set_exports(state: CommandBufferState, pipeline: GraphicsPipeline, exports: Exports) -> None:
    graphics, old = state.graphics, state.graphics.values.exports
    may_pretend = state.driver.does(Behaviour.SPEEDS_UP_DEPTH_ONLY) and state.chip.allows_rbplus
    if may_pretend and not (
        any(exports.colours) or state.bound.is_secondary or pipeline.colour_mode or pipeline.pixels_store
    ):
        exports = exports._replace(colours=overwritten(exports.colours, 0, [R32]))
    if exports[:3] != old[:3]:
        graphics.dirty |= BIT["exports"]
    if exports.colours != old.colours:
        graphics.dirty |= BIT["rbplus"]
    graphics.values.exports = exports


_DIRTIED_BY_SLOT = {
    UserSgpr.NGG_STATE: "ngg_user_data",
    UserSgpr.PS_STATE: "pixel_user_data",
    UserSgpr.STREAMOUT_BUFFERS: "streamout_buffers",
    UserSgpr.PROLOG: "vertex_input",
    UserSgpr.VERTEX_BUFFERS: "vertex_buffers",
}


@lru_cache(maxsize=4096)
def _dirtied_by_shaders(driver: Driver, pipeline: GraphicsPipeline, old: GraphicsPipeline | None) -> int:
    slots = {slot for program in pipeline.all_programs for slot in program.slots}
    events = ["pipeline", *(event for slot, event in _DIRTIED_BY_SLOT.items() if slot in slots)]
    if (old is not None and FRAGMENT in old.programs) != (FRAGMENT in pipeline.programs):
        events += "pixel_shader", "shader_control"
    if FRAGMENT in pipeline.programs and driver.does(Behaviour.SETS_PIXEL_INPUTS_PER_DRAW):
        events.append("pixel_user_data")
    if (old is not None and MESH in old.programs) != (MESH in pipeline.programs):
        events += "fragment_shading_rate", "primitive_topology"
    if CONTROL in pipeline.programs:
        events.append("tessellation")
    if old and old.shader_control != pipeline.shader_control:
        events.append("shader_control")
    if (old.colour_mode if old else 0) != pipeline.colour_mode:
        events += "logic_op", "logic_op_enable", "colour_mode"
    if old and old.reads_coverage != pipeline.reads_coverage:
        events.append("coverage_input")
    return dirtied_by(driver, " ".join(events))


def _bind_sample_shading(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics, old, share = state.graphics, state.graphics.pipeline, pipeline.sample_shading
    if state.driver.does(Behaviour.DIRTIES_ON_CHANGE):
        before = (old.sample_shading is not None, old.is_per_sample) if old else (False, False)
        if before != (share is not None, pipeline.is_per_sample):
            graphics.dirty |= BIT["per_sample"]
        if share is not None and old and share != old.sample_shading:
            graphics.dirty |= BIT["sample_share"]
        graphics.sample_shading = 1.0 if pipeline.is_per_sample else share
        return
    if FRAGMENT in pipeline.programs:  # Without a pixel shader the last one's stays.
        if graphics.sample_shading not in (None, 1.0):
            graphics.dirty |= BIT["rasterization_samples"]
        if (graphics.sample_shading is not None) != pipeline.is_per_sample:
            graphics.dirty |= bits("rasterization_samples fragment_shading_rate")
        graphics.sample_shading = 1.0 if pipeline.is_per_sample else None
    if share is not None:
        graphics.sample_shading = share


def bind_pipeline(state: CommandBufferState, pipeline: GraphicsPipeline, even_if_bound: bool = False) -> None:
    graphics, old = state.graphics, state.graphics.pipeline
    _bind_static(state, pipeline)
    bind_programs(state, GRAPHICS_BIND_POINT, pipeline.bound_programs)
    if pipeline.task:
        state.gang.start()
    if pipeline is graphics.pipeline and not even_if_bound:
        return
    graphics.dirty |= _dirtied_by_shaders(state.driver, pipeline, graphics.pipeline)
    _bind_sample_shading(state, pipeline)
    graphics.pipeline, graphics.programs_to_prefetch = pipeline, () if pipeline.is_of_objects else pipeline.all_programs
    values = graphics.values
    values.pipeline, values.shader_control, values.colour_mode = pipeline, pipeline.shader_control, pipeline.colour_mode
    if state.driver.does(Behaviour.FORGETS_EMITTED_PIPELINE):
        graphics.emitted_pipeline = None
    forget_vertex_parameters(graphics)
    graphics.last.prolog = graphics.last.epilog = None
    before_epilog = never_silent(Exports(depth=pipeline.exports.depth), pipeline.interfaces.get(FRAGMENT), state.chip)
    set_exports(state, pipeline, before_epilog if pipeline.has_epilog else pipeline.exports)
    if pipeline.vertex_descriptors and (given := pipeline.static.get("vertex_input")):
        graphics.values.vertex_input = given
        if not pipeline.has_dynamic_strides:
            graphics.strides = dict(given.strides)
    emitted = old if state.driver.does(Behaviour.DIRTIES_ON_CHANGE) else graphics.emitted_pipeline
    if pipeline.is_of_objects:
        emitted = old if old and old.is_of_objects else None
    if state.chip.needs_vgt_flush_for_ngg and (emitted is None or (emitted.is_ngg and not pipeline.is_ngg)):
        state.add_flush_bits(flush_bits.FLUSH_VGT)
    state.rings |= pipeline.rings
