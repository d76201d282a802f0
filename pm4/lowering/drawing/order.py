"""Emitting the dirty state before a draw, in the driver's order (radv_emit_all_graphics_states)."""

import inspect
import operator
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, partial

from pm4.hardware.generations import Generation
from pm4.lowering.cs.emitter import Event, Write
from pm4.lowering.drawing import streamout
from pm4.lowering.drawing.derived import derive
from pm4.lowering.drawing.hiz import guard_hiz
from pm4.lowering.drawing.prolog_epilog import choose_epilog, emit_epilog, emit_prolog
from pm4.lowering.drawing.shaders import emit_shaders
from pm4.lowering.drawing.targets import emit_targets
from pm4.lowering.drawing.tracking import emit_prepared, prepare_group
from pm4.lowering.drawing.vertex_input import emit_draw_registers, emit_index_buffer, restart_for
from pm4.lowering.fixed_function import (
    binning,
    blending,
    depth_stencil,
    multisampling,
    rasteriser,
    shader_state,
    viewports,
)
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT, DYNAMIC, bits
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import GraphicsValues
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Atom, Driver, Group, Packing
from pm4.support.memo import Memo
from pm4.trace.work import Drawing

_Step = Callable[[CommandBufferState], None]


def _inputs_of(make: Callable[..., object]) -> list[str]:
    """Each parameter of a group's function is the field of `GraphicsValues` of that name."""
    names = list(inspect.signature(make).parameters)
    if unknown := set(names) - set(GraphicsValues.__struct_fields__):
        raise TypeError(f"{make.__name__} takes {unknown}, which the graphics state lacks")
    return names


def _group(make: Callable[..., Iterable[Write | Event]]) -> _Step:
    """The step that emits a group, whose packets are kept for the next time that it has the same inputs."""
    names = _inputs_of(make)
    inputs, settable = operator.attrgetter(*names, "driver", "driver"), [name for name in names if name in DYNAMIC]
    key = operator.attrgetter("driver", *(name for name in names if name != "chip"))  # A chip is slow to hash.

    def emit(state: CommandBufferState) -> None:
        graphics = state.graphics
        packets = state.device.prepared[make].get(now := key(graphics.values))
        if packets is None:
            packets = prepare_group(state, make, now, inputs(graphics.values)[:-2])
        if packets:
            causes = () if graphics.is_suspended else filter(None, map(state.bound.state_commands.get, settable))
            emit_prepared(state, packets, tuple(causes))

    return emit


def _changing_group(make: Callable[..., Iterable[Write]]) -> _Step:
    """For a group of plain numbers whose inputs may be new at each draw, so that keeping its packets does not pay."""
    names = _inputs_of(make)
    inputs, settable = operator.attrgetter(*names), [name for name in names if name in DYNAMIC]

    def emit(state: CommandBufferState) -> None:
        cs, graphics = state.cs, state.graphics
        causes = () if graphics.is_suspended else tuple(filter(None, map(state.bound.state_commands.get, settable)))
        for write in make(*inputs(graphics.values)):
            if write.first in cs.always_tracked:
                emit_prepared(state, [cs.prepare(write)], causes)
            else:
                cs.set_numbers(write.first, write.values, write.why, causes)

    return emit


_scissors = _changing_group(viewports.scissors)


def _break_batch_for_masks(state: CommandBufferState) -> None:
    graphics = state.graphics
    mask = blending.target_mask(graphics.values.color_write_mask, graphics.values.color_write_enable)
    if binning.breaks_batches(state.chip, state.driver) and graphics.last.target_mask != mask:
        graphics.last.target_mask = mask
        state.cs.write(
            Event("BREAK_BATCH", "end the batch of binned primitives, which cannot span a change of write masks")
        )


def _patches(pipeline: GraphicsPipeline, patch_control_points: int) -> Iterable[Write]:
    return pipeline.patches(patch_control_points).writes if CONTROL in pipeline.programs else ()


def _patch_count(pipeline: GraphicsPipeline, patch_control_points: int) -> Iterable[Write]:
    return [write for write in _patches(pipeline, patch_control_points) if write.first == "VGT_LS_HS_CONFIG"]


def _patch_layout(pipeline: GraphicsPipeline, patch_control_points: int) -> Iterable[Write]:
    return [write for write in _patches(pipeline, patch_control_points) if write.first != "VGT_LS_HS_CONFIG"]


# These see only the state that the pipeline needs. The rest stays dirty for a later one.
_STEPS: dict[Group, _Step] = {
    Group.RBPLUS: _group(blending.rbplus),
    Group.OCCLUSION: _group(depth_stencil.occlusion),
    Group.CULLING_VIEWPORT: _group(shader_state.culling_viewport),
    Group.CULLING: _group(shader_state.culling),
    Group.BINNING: _group(binning.binning),
    Group.SHADERS: emit_shaders,
    Group.EPILOG: emit_epilog,
    Group.INDEX_BUFFER: emit_index_buffer,
    Group.EXPORTS: _group(blending.exported),
    Group.FRAMEBUFFER: emit_targets,
    Group.GUARDBAND: _changing_group(viewports.guardband),
    Group.SHADER_CONTROL: _group(depth_stencil.shader_control),
    Group.STREAMOUT_ENABLE: streamout.emit_enables,
    Group.VIEWPORTS: _changing_group(viewports.viewports),
    Group.SCISSORS: _scissors,
    Group.BLEND_CONSTANTS: _group(blending.constants),
    Group.DEPTH_BIAS: _group(depth_stencil.bias),
    Group.DISCARD_RECTANGLES: _group(viewports.discard_rectangles),
    Group.CONSERVATIVE: _group(rasteriser.conservative),
    Group.TOPOLOGY: _group(rasteriser.topology),
    Group.SHADING_RATE: _group(rasteriser.shading_rate),
    Group.RESTART: _group(rasteriser.restart),
    Group.COLOR_CONTROL: _group(blending.colour_control),
    Group.BREAK_BATCH_FOR_MASKS: _break_batch_for_masks,
    Group.WRITE_MASKS: _group(blending.write_masks),
    Group.PROLOG: emit_prolog,
    Group.PATCHES: _group(_patches),
    Group.PATCH_COUNT: _group(_patch_count),
    Group.PATCH_LAYOUT: _group(_patch_layout),
    Group.TESSELLATOR: _group(rasteriser.tessellator),
    Group.ALPHA_TO_COVERAGE: _group(multisampling.alpha_to_coverage),
    Group.SAMPLE_MASK: _group(multisampling.sample_mask),
    Group.DEPTH_CLAMP: _group(viewports.depth_clamp),
    Group.BLEND: _group(blending.blend),
    Group.SAMPLE_POSITIONS: _group(multisampling.positions),
    Group.CUSTOM_SAMPLE_POSITIONS: _group(multisampling.custom_positions),
    Group.SCAN: _group(multisampling.scan),
    Group.DEPTH_SAMPLES: _group(multisampling.depth_samples),
    Group.COARSE_SHADING: _group(rasteriser.coarse_shading),
    Group.HIZ_GUARD: guard_hiz,
    Group.PIXEL_INPUTS: _group(shader_state.pixel_inputs),
    Group.SAMPLES_WITHOUT_DEPTH: _group(multisampling.samples_without_depth),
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
_BUFFERS = bits("index_buffer vertex_buffers streamout_buffers")
_KEPT_DIRTY = _BUFFERS | BIT["pipeline"]


def _packed(steps: Sequence[_Step], packing: Packing) -> _Step:
    def emit(state: CommandBufferState) -> None:
        cs = state.cs
        with cs.pairing_context_registers() if packing is Packing.PAIRED else cs.buffering_shader_registers(False):
            for step in steps:
                step(state)

    return emit


def _steps(atoms: Sequence[Atom], left_out: Container[Group], dirty: int) -> list[_Step]:
    steps = []
    for atom in atoms:
        if bits(atom.triggers) & dirty:
            groups = atom.groups if isinstance(atom.groups, tuple) else [atom.groups]
            own = [_STEPS[group] for group in groups if group not in left_out]
            steps += own if atom.packing is Packing.USUAL else [_packed(own, atom.packing)]
    return steps


@cache
def _phases(
    driver: Driver, generation: Generation, culls: bool, has_late_scissors: bool
) -> list[tuple[bool, Memo[int, list[_Step]]]]:
    """For each phase: whether it skips the state that is not needed, and its steps by what is dirty."""
    left_out = set() if culls else {Group.CULLING_VIEWPORT, Group.CULLING}
    if has_late_scissors:
        left_out.add(Group.SCISSORS)
    phases = []
    for phase in driver.phases:
        atoms = [atom for atom in phase.atoms if atom.since <= generation <= atom.until]
        phases.append((phase.skips_unneeded, Memo(partial(_steps, atoms, left_out), 1024)))
    return phases


def _loses_scissors(state: CommandBufferState, needed: int, draw: Drawing) -> bool:
    """Whether this draw may write a context register, after which some chips need their scissors again."""
    graphics, harmless = state.graphics, _BUFFERS | bits("vertex_input vertex_bindings")
    if state.driver.does(Behaviour.REPEATS_SCISSORS) and (
        state.compute.was_ever_bound or graphics.dirty & needed & BIT["vertex_input"]
    ):
        return True
    if state.driver.does(Behaviour.RESTARTS_PER_DRAW):
        harmless |= BIT["primitive_restart_enable"]
        if restart_for(state, draw) != graphics.last.restart:
            return True
    is_counted = draw.counter and not draw.indirect
    return bool(graphics.has_rolled_context or graphics.dirty & needed & ~harmless or is_counted)


def emit_dirty_state(state: CommandBufferState, pipeline: GraphicsPipeline, draw: Drawing) -> None:
    graphics, driver, chip, needed = state.graphics, state.driver, state.chip, pipeline.needed | ~ALL_DYNAMIC
    derive(state, pipeline)
    if pipeline.has_epilog:
        choose_epilog(state, pipeline)
    is_scissor_lost = chip.has_scissor_bug and _loses_scissors(state, needed, draw)
    if draw.indirect and draw.is_indexed and graphics.dirty & BIT["index_buffer"]:
        graphics.dirty |= BIT["indirect_indices"]
    for skips_unneeded, steps in _phases(driver, chip.generation, pipeline.culls, chip.has_scissor_bug):
        for step in steps[graphics.dirty & needed if skips_unneeded else graphics.dirty]:
            step(state)
    graphics.dirty &= ~needed | _KEPT_DIRTY  # What it does not need stays dirty for a later pipeline.
    emit_draw_registers(state, pipeline, draw)
    if is_scissor_lost:
        _scissors(state)
        graphics.has_rolled_context = False
