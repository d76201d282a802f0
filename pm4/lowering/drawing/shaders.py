"""Emitting the shaders of a graphics pipeline (radv_emit_graphics_pipeline)."""

from collections.abc import Iterable
from contextlib import nullcontext

from pm4.lowering.cs.emitter import Event, Write
from pm4.lowering.drawing.tracking import emit_prepared, prepared
from pm4.lowering.fixed_function.binning import breaks_batches
from pm4.lowering.fixed_function.rasteriser import primitive_of
from pm4.lowering.launching.dispatch import emit_program
from pm4.lowering.pipeline.dirty import BIT, bits
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, TRIANGLES, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.radv.behaviours import Behaviour

_BREAK_BATCH = Event("BREAK_BATCH", "end the batch of binned primitives, which cannot span a change of pixel shader")


def _final_primitive(pipeline: GraphicsPipeline) -> int:
    topology = pipeline.declared_topology
    return primitive_of(topology, pipeline.is_ngg) if pipeline.output_primitive is None else pipeline.output_primitive


def _dirtied_by_switch(old: GraphicsPipeline, new: GraphicsPipeline) -> int:
    """What a driver that does not compare derived state takes to have changed."""
    before, now, dirty = _final_primitive(old), _final_primitive(new), 0
    if (before < TRIANGLES) != (now < TRIANGLES):
        dirty |= BIT["guardband"]
    if before != now:
        dirty |= bits("primitive_topology rasterization_samples")
    if old.sample_shading != new.sample_shading:
        dirty |= BIT["rasterization_samples"]
    if (old.sample_shading is None) != (new.sample_shading is None):
        dirty |= BIT["fragment_shading_rate"]
    if old.render_control != new.render_control:
        dirty |= BIT["targets"]
    return dirty


def _part(pipeline: GraphicsPipeline, number: int) -> Iterable[Write]:
    return pipeline.parts[number]


def emit_shaders(state: CommandBufferState) -> None:
    graphics, driver, old, pipeline = (
        state.graphics,
        state.driver,
        state.graphics.emitted_pipeline,
        state.graphics.pipeline,
    )
    assert pipeline is not None
    if pipeline is not old or driver.does(Behaviour.DIRTIES_ON_CHANGE):
        graphics.dirty &= ~BIT["pipeline"]
    if pipeline is old:
        return
    if old and not driver.does(Behaviour.DIRTIES_ON_CHANGE):
        graphics.dirty |= _dirtied_by_switch(old, pipeline)
    bind = state.bound.graphics.pipeline_command
    causes = (bind,) if bind and not graphics.is_suspended else ()
    if pipeline.task:
        with state.gang.cs.estimating(COMPILER if pipeline.is_estimated else None):
            emit_program(state.gang.cs, pipeline.task, causes)
    breaks_first = driver.does(Behaviour.BREAKS_BATCH_FIRST)
    breaks = breaks_batches(state.chip, driver)
    for number, (first, *_) in enumerate(pipeline.parts):
        if (
            breaks
            and breaks_first
            and first.first == "SPI_SHADER_PGM_LO_PS"
            and graphics.last.pixel_code != pipeline.pixel_code
        ):
            graphics.last.pixel_code = pipeline.pixel_code
            state.cs.write(_BREAK_BATCH)
        with (
            state.cs.estimating(COMPILER if pipeline.is_estimated else None),
            state.cs.pairing_context_registers() if first.is_paired else nullcontext(),
        ):
            emit_prepared(state, prepared(state, _part, (pipeline, number)), causes)
    if breaks and not breaks_first and (old is None or old.pixel_code != pipeline.pixel_code):
        state.cs.write(_BREAK_BATCH)
    graphics.emitted_pipeline = pipeline
