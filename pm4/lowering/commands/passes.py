"""Render passes and dynamic rendering. The trace has turned both into the same steps."""

from itertools import groupby, product

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX10_3
from pm4.lowering.commands.registry import lowers
from pm4.lowering.drawing.targets import bind_targets, note_stale_l2, unbind_targets
from pm4.lowering.meta import clears
from pm4.lowering.meta.barriers import barrier, change_layout
from pm4.lowering.meta.opaque import opaque_work
from pm4.lowering.meta.resolves import resolve_targets
from pm4.lowering.meta.saving import command_scope
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.radv.behaviours import Behaviour
from pm4.trace.commands.passes import (
    CmdBeginRendering,
    CmdBeginRenderPass,
    CmdClearAttachments,
    CmdEndRenderPass,
    CmdNextSubpass,
    PassCommand,
)
from pm4.trace.objects.images import aspects_of
from pm4.trace.objects.subresources import COLOUR, DEPTH, STENCIL, rect_of
from pm4.trace.state.rendering import EndOfRendering, PassBarriers, Targets, bits_of
from pm4.trace.work import LayoutChange, Opaque, OpaqueKind
from pm4.vk import sync_scopes


def _enter_layouts(state: CommandBufferState, targets: Targets) -> None:
    """An attachment that is about to be cleared whole changes its layout with no barrier."""
    runs = [list(run) for _, run in groupby(enumerate(bits_of(targets.view_mask)), lambda pair: pair[1] - pair[0])]
    for target in filter(None, (*targets.colours, targets.depth_stencil)):
        whole = target.view._replace(aspects=int(aspects_of(state.surface(target.view).image.format)), levels=1)
        for layer, layers in [(run[0][1], len(run)) for run in runs] or [(0, targets.layers)]:
            if target.old_layout:
                change_layout(
                    state,
                    LayoutChange(
                        whole._replace(layer=whole.layer + layer, layers=layers),
                        target.old_layout,
                        target.layout,
                        (0, 0),
                    ),
                )


def _copy_shading_rates(state: CommandBufferState, targets: Targets) -> None:
    """Before gfx11 the rasteriser finds the rates in the depth target's HTILE (radv_copy_vrs_htile)."""
    if targets.shading_rates and state.chip.generation == GFX10_3:
        state.add_flush_bits(state.after_writes("DEPTH_STENCIL_ATTACHMENT_WRITE") | state.before_reads("SHADER_READ"))
        opaque_work(state, Opaque(OpaqueKind.COPY_RATES, sync_scopes.COMPUTE, {}))
        state.add_flush_bits(
            flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR | state.after_writes("SHADER_WRITE")
        )


@lowers(CmdBeginRenderPass, CmdNextSubpass, CmdBeginRendering, CmdEndRenderPass)
def take_steps(state: CommandBufferState, command: PassCommand) -> None:
    for step in state.bound.steps:
        if isinstance(step, Targets):
            with command_scope(state):
                _enter_layouts(state, step)
                if state.driver.does(Behaviour.EMITS_TARGETS_AT_ONCE):
                    _copy_shading_rates(state, step)
            if not state.driver.does(Behaviour.EMITS_TARGETS_AT_ONCE):
                _copy_shading_rates(state, step)
            bind_targets(state, step)
            clears.clear_on_load(state, step)
        elif isinstance(step, EndOfRendering):
            note_stale_l2(state)
            if state.driver.does(Behaviour.RESOLVES_BY_SHADER):
                unbind_targets(state)
            resolve_targets(state, step.targets)
            unbind_targets(state)
        elif isinstance(step, PassBarriers) and state.driver.does(Behaviour.ADDS_DEPENDENCIES_AS_SPECIFIED):
            if step.as_specified:
                barrier(state, step.as_specified)
        elif step:
            barrier(state, step)


@lowers(CmdClearAttachments)
def clear_attachments(state: CommandBufferState, command: CmdClearAttachments) -> None:
    with clears.clearing_targets(state, is_conditional=True) as flushes:
        for cleared, given in product(command.attachments, command.rects):
            rect, values = (
                clears.ClearRect(rect_of(given.rect), given.base_array_layer, given.layer_count),
                cleared.clear_value.dwords,
            )
            if cleared.aspect_mask & COLOUR:
                clears.clear_colour(state, cleared.color_attachment, values, rect, flushes)
            elif cleared.aspect_mask & (DEPTH | STENCIL):
                clears.clear_depth_stencil(state, cleared.aspect_mask, values, rect, flushes)
