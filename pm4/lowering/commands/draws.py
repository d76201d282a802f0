"""Draws, their state and their buffers.

In RADV: radv_before_draw.
"""

from pm4.lowering.commands.registry import lowers
from pm4.lowering.drawing import binding, streamout
from pm4.lowering.drawing.draw import draw
from pm4.lowering.drawing.mesh import draw_meshes
from pm4.lowering.meta.local_read import prepare_local_read
from pm4.lowering.pipeline.dirty import BIT, dirtied_by
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.trace.command import Command
from pm4.trace.commands.control import CmdSetDeviceMask
from pm4.trace.commands.draws import (
    INDEX_BYTES,
    CmdBeginTransformFeedback,
    CmdBindIndexBuffer,
    CmdBindTransformFeedbackBuffers,
    CmdBindVertexBuffers,
    CmdDraw,
    CmdDrawIndexed,
    CmdDrawIndexedIndirect,
    CmdDrawIndexedIndirectCount,
    CmdDrawIndirect,
    CmdDrawIndirectByteCount,
    CmdDrawIndirectCount,
    CmdDrawMulti,
    CmdDrawMultiIndexed,
    CmdEndTransformFeedback,
    Draws,
)
from pm4.trace.commands.dynamic_state import (
    STATE_RECORDS,
    CmdSetExtraPrimitiveOverestimationSize,
    CmdSetRasterizationStream,
    CmdSetRenderingAttachmentLocations,
    CmdSetRenderingInputAttachmentIndices,
    SetsState,
)
from pm4.trace.commands.mesh import CmdDrawMeshTasks, CmdDrawMeshTasksIndirect, CmdDrawMeshTasksIndirectCount


@lowers(*STATE_RECORDS.values(), CmdSetRenderingAttachmentLocations, CmdSetRenderingInputAttachmentIndices)
def set_state(state: CommandBufferState, command: SetsState) -> None:
    binding.set_state(state, command.entries(state.graphics.values))


@lowers(CmdBindVertexBuffers)
def bind_vertex_buffers(state: CommandBufferState, command: CmdBindVertexBuffers) -> None:
    state.graphics.strides.update(enumerate(command.strides, command.first_binding))
    state.graphics.dirty |= dirtied_by(state.driver, "vertex_buffers vertex_bindings")


@lowers(CmdBindIndexBuffer)
def bind_index_buffer(state: CommandBufferState, command: CmdBindIndexBuffer) -> None:
    graphics = state.graphics
    graphics.values.index_bytes = INDEX_BYTES.get(command.index_type, 2)
    graphics.values.restart_index = (1 << 8 * graphics.values.index_bytes) - 1
    graphics.dirty |= BIT["index_buffer"]
    if graphics.values.primitive_restart_enable:
        graphics.dirty |= BIT["primitive_restart_enable"]


@lowers(
    CmdDraw,
    CmdDrawIndexedIndirect,
    CmdDrawIndexedIndirectCount,
    CmdDrawIndexed,
    CmdDrawMulti,
    CmdDrawMultiIndexed,
    CmdDrawIndirect,
    CmdDrawIndirectCount,
    CmdDrawIndirectByteCount,
    CmdDrawMeshTasks,
    CmdDrawMeshTasksIndirect,
    CmdDrawMeshTasksIndirectCount,
)
def draw_command(state: CommandBufferState, command: Draws) -> None:
    if state.graphics.pipeline is None:
        state.device.not_lowered[state.cs.command] = f"{command.cmd} (with no pipeline that the trace describes)"
    else:
        prepare_local_read(state)
        (draw_meshes if command.is_mesh else draw)(state, command.work(state.trace)[0])


@lowers(CmdBindTransformFeedbackBuffers)
def bind_feedback_buffers(state: CommandBufferState, command: CmdBindTransformFeedbackBuffers) -> None:
    state.graphics.dirty |= BIT["streamout_buffers"]


@lowers(CmdBeginTransformFeedback, CmdEndTransformFeedback)
def switch_feedback(state: CommandBufferState, command: CmdBeginTransformFeedback) -> None:
    counters = {i: state.addresses.of(counter) for i, counter in command.counters.items()}
    (streamout.begin if command.begins else streamout.end)(state, counters)


@lowers(CmdSetExtraPrimitiveOverestimationSize, CmdSetRasterizationStream, CmdSetDeviceMask)
def set_only_choice(state: CommandBufferState, command: Command) -> None:
    """RADV offers one value for each of these, so it has nothing to set."""
