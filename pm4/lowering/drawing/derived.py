"""The state that follows from several other pieces. A draw works it out, and marks what has changed.

In RADV: radv_get_rasterization_samples, radv_get_line_mode.
"""

import math
from operator import attrgetter

from pm4.lowering.drawing import streamout
from pm4.lowering.fixed_function.depth_stencil import effective_tests
from pm4.lowering.fixed_function.rasteriser import primitive_of
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT, bits
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, LINES, MESH, POINTS, TRIANGLES, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import DepthClipping, GraphicsState, Occlusion
from pm4.radv.behaviours import Behaviour
from pm4.support.dwords import single

_CLIPPING = bits("depth_clip_enable depth_clamp_enable")
_DYNAMIC_RASTER_INPUTS = (
    "primitive_topology polygon_mode line_rasterization_mode rasterization_samples depth_clip_enable"
    " depth_clamp_enable patch_control_points fragment_shading_rate"
)
_RASTER_INPUTS = bits(f"pipeline targets {_DYNAMIC_RASTER_INPUTS}")
_dynamic_raster_inputs = attrgetter(*_DYNAMIC_RASTER_INPUTS.split())
_LOCATION_INPUTS = bits("sample_locations sample_locations_enable")
_DYNAMIC_TEST_INPUTS = (
    "depth_test_enable depth_write_enable depth_compare_op stencil_test_enable stencil_op stencil_write_mask"
)
_TEST_INPUTS = bits(f"targets {_DYNAMIC_TEST_INPUTS}")
_test_inputs = attrgetter("formats", *_DYNAMIC_TEST_INPUTS.split())
_QUERY_INPUTS = bits("pipeline occlusion ngg_user_data primitive_topology provoking_vertex_mode rasterization_samples")


def _note(graphics: GraphicsState, name: str, value: object) -> None:
    if graphics.derived.get(name) != value:
        graphics.derived[name] = value
        graphics.dirty |= BIT[name]


def note_raster_primitive(graphics: GraphicsState) -> None:
    """What is rasterised in the end: the outline of a triangle counts as lines."""
    values = graphics.values
    values.raster_primitive = values.primitive
    if values.primitive >= TRIANGLES:
        values.raster_primitive = {"POINT": POINTS, "LINE": LINES}.get(values.polygon_mode, TRIANGLES)
    _note(graphics, "raster_primitive", values.raster_primitive)


def _derive_clipping(graphics: GraphicsState) -> None:
    values = graphics.values
    clamps = bool(values.depth_clamp_enable)
    clips = not clamps if values.depth_clip_enable is None else bool(values.depth_clip_enable)
    values.clipping = DepthClipping(clips, clamps, not clamps and (values.has_any_depth or not clips))
    _note(graphics, "depth_clip", clips)
    _note(graphics, "depth_clamp", values.clipping[1:])


def _needs_fine_rate(state: CommandBufferState, pipeline: GraphicsPipeline) -> bool:
    """Whether coarse shading would be wrong, and this driver prevents it as if each sample were shaded."""
    if state.driver.does(Behaviour.OVERRIDES_SHADING_RATE):
        return False
    samples = state.graphics.values.rasterization_samples
    return pipeline.reads_coverage or state.driver.avoids_coarse_shading(state.chip, samples)


def _derive_rasterisation(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics, values, share = state.graphics, state.graphics.values, state.graphics.sample_shading
    primitive, values.is_mesh = pipeline.output_primitive, MESH in pipeline.programs
    values.primitive = primitive_of(values.primitive_topology, pipeline.is_ngg) if primitive is None else primitive
    note_raster_primitive(graphics)
    is_lines = values.raster_primitive == LINES
    if values.polygon_mode == "POINT" and not state.driver.does(Behaviour.DIRTIES_ON_CHANGE):
        is_lines = False
    values.line_mode = values.line_rasterization_mode if is_lines else "DEFAULT"
    values.samples = {"BRESENHAM": 1, "RECTANGULAR_SMOOTH": 4}.get(
        values.line_mode, max(values.rasterization_samples, 1)
    )
    stored = 0 if state.driver.does(Behaviour.SHADES_RASTER_SAMPLES) else values.colour_samples
    shaded = math.ceil(single(single(share or 0) * max(stored, values.samples)))
    values.shaded_samples = 1 << max(shaded - 1, 0).bit_length()
    values.forces_fine_rate = state.chip.has_shading_rates and (share is not None or _needs_fine_rate(state, pipeline))
    for name in ("primitive", "line_mode", "samples"):
        _note(graphics, name, getattr(values, name))
    values.shades_samples = share is not None
    values.has_coarse_rate = (
        state.chip.has_shading_rates and share is None and values.fragment_shading_rate[:2] != (1, 1)
    )
    if graphics.dirty & pipeline.needed & _CLIPPING or not state.driver.does(Behaviour.DIRTIES_ON_CHANGE):
        _derive_clipping(graphics)
    if CONTROL in pipeline.programs:
        _note(graphics, "patch_count", pipeline.patches(values.patch_control_points).count)


def _derive_counting(state: CommandBufferState) -> None:
    queries, values = state.graphics.counting, state.graphics.values
    counts_feedback = bool(queries.emulated["TRANSFORM_FEEDBACK_STREAM"]) and streamout.is_streaming(state)
    counts_primitives = counts_feedback or bool(queries.emulated["PRIMITIVES_GENERATED"])
    values.counted = bool(queries.emulated["PIPELINE_STATISTICS"]) | counts_primitives << 1 | counts_feedback << 2
    values.occlusion = None
    if queries.by_type["OCCLUSION"]:
        values.occlusion = Occlusion.PRECISE if queries.precise else Occlusion.ANY


def derive(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    """State that the pipeline does not need stays dirty from draw to draw, mostly with nothing new in it."""
    graphics, values, derived = state.graphics, state.graphics.values, state.graphics.derived
    if graphics.dirty & _LOCATION_INPUTS:
        values.custom_positions = values.sample_locations if values.sample_locations_enable else ()
    if dirty := graphics.dirty & _RASTER_INPUTS:
        inputs = _dynamic_raster_inputs(values)
        is_new = inputs != derived.get("raster_inputs")
        if dirty & (pipeline.needed | ~ALL_DYNAMIC) or (is_new and not state.driver.does(Behaviour.DIRTIES_ON_CHANGE)):
            derived["raster_inputs"] = inputs
            _derive_rasterisation(state, pipeline)
    if graphics.dirty & _TEST_INPUTS and (inputs := _test_inputs(values)) != derived.get("test_inputs"):
        derived["test_inputs"] = inputs
        values.tests = effective_tests(values, values.formats, state.driver.does(Behaviour.SIMPLIFIES_TESTS))
    if graphics.dirty & _QUERY_INPUTS:
        _derive_counting(state)
