"""A pixel shader that reads the targets it draws to cannot read them compressed (radv_handle_fbfetch_output)."""

from pm4.lowering.drawing.targets import set_targets
from pm4.lowering.meta.barriers import change_layout
from pm4.lowering.pipeline.dirty import BIT
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.radv.behaviours import Behaviour
from pm4.trace.objects.images import ImageUsage
from pm4.trace.state.rendering import Attached
from pm4.trace.work import LayoutChange

_FEEDBACK_LOOP = "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL"
_AS_INPUT = ImageUsage.of("INPUT_ATTACHMENT")


def _decompressed(state: CommandBufferState, target: Attached | None, is_read: bool) -> Attached | None:
    if target is None or not is_read:
        return target
    view, surface = target.view, state.surface(target.view)
    if surface.format.is_colour:
        kind, is_compressed = "COLOR", surface.uses_dcc(view.level, target.layout, state.queues(view))
    else:
        kind, is_compressed = "DEPTH_STENCIL", surface.uses_htile(target.layout, state.queues(view))
    if not (is_compressed and surface.image.usage & _AS_INPUT):
        return target
    state.add_flush_bits(state.after_writes(f"{kind}_ATTACHMENT_WRITE", view))
    change_layout(state, LayoutChange(view, target.layout, _FEEDBACK_LOOP, (0, 0)))
    state.add_flush_bits(state.before_reads(f"INPUT_ATTACHMENT_READ {kind}_ATTACHMENT_READ", view))
    return target._replace(layout=_FEEDBACK_LOOP)


def prepare_local_read(state: CommandBufferState) -> None:
    """Only dynamic rendering needs this: a render pass says beforehand which targets are read."""
    graphics, targets = state.graphics, state.graphics.targets
    if not (graphics.pipeline and graphics.pipeline.reads_own_pixel) or state.driver.does(
        Behaviour.EMITS_TARGETS_AT_ONCE
    ):
        return
    if state.trace.pipelines[graphics.pipeline.name].render_pass is not None:
        return
    inputs = graphics.values.input_attachment_indices
    colours = tuple(
        _decompressed(state, target, not inputs.colours or inputs.colours[slot : slot + 1] == (slot,))
        for slot, target in enumerate(targets.colours)
    )
    depth, stencil = targets.depth, targets.stencil
    if (changed := _decompressed(state, targets.depth_stencil, inputs.has_depth)) and changed.layout == _FEEDBACK_LOOP:
        depth, stencil = (view and view._replace(layout=_FEEDBACK_LOOP) for view in (depth, stencil))
    if (now := targets._replace(colours=colours, depth=depth, stencil=stencil)) != targets:
        set_targets(state, now)
        graphics.dirty |= BIT["targets"]
