"""Running secondary command buffers, and labels.

In RADV: radv_CmdExecuteCommands.
"""

from pm4.hardware.generations import GFX8, Queue
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.commands.registry import lowers
from pm4.lowering.cs.emitter import Emitter, before_jump
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.drawing.binding import forget_vertex_parameters
from pm4.lowering.drawing.hiz import give_up_hiz
from pm4.lowering.drawing.targets import emit_targets, return_to_level_0
from pm4.lowering.launching import cp_dma
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT, bits
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import GraphicsState
from pm4.packets.type3.flow import INDIRECT_BUFFER
from pm4.radv.behaviours import Behaviour
from pm4.trace.commands.control import CmdExecuteCommands, CmdInsertDebugUtilsLabel

_TRACKED_ARRAYS = {"SPI_PS_INPUT_CNTL_0": 32, "CB_BLEND0_CONTROL": 8, "SX_MRT0_BLEND_OPT": 8}


def address_of(state: CommandBufferState) -> GpuAddress:
    """Where a secondary lies."""
    return state.addresses.alloc_64bit(
        f"command buffer {state.name}", 4 * state.cs.size, identity=f"commands {state.name}"
    )


def _take_over(primary: GraphicsState, secondary: GraphicsState, gpu: Gpu) -> None:
    """The registers are now as the secondary left them. Of an array of them, only those that it set stay known."""
    table = registers_of(gpu)
    forgotten = {
        first.offset + 4 * i
        for name, count in _TRACKED_ARRAYS.items()
        if (first := table.find(name))
        for i in range(count)
    }
    primary.emitted_pipeline = secondary.emitted_pipeline or primary.emitted_pipeline
    primary.tracked = {
        offset: value for offset, value in primary.tracked.items() if offset not in forgotten
    } | secondary.tracked
    primary.last.instances = secondary.last.instances
    if secondary.last.index_type is not None:
        primary.last.index_type = secondary.last.index_type
    primary.colour_slots = secondary.colour_slots
    primary.is_l2_stale |= secondary.is_l2_stale
    primary.has_indirect_draws |= secondary.has_indirect_draws
    primary.uses_gds |= secondary.uses_gds


def _forget_all(state: CommandBufferState) -> None:
    graphics = state.graphics
    graphics.forget_state()
    graphics.tracked.pop(
        registers_of(state.target.gpu)["GE_CNTL" if state.chip.has_ngg else "IA_MULTI_VGT_PARAM"].offset, None
    )
    for point in state.bind_points.values():
        point.programs, point.emitted_programs, point.was_ever_bound = {}, {}, False


def _run_task_stream(state: CommandBufferState, secondary: Emitter) -> None:
    state.gang.flush()
    if state.gang.signal():
        state.gang.wait()
    _copy_in(state.gang.cs, secondary)


def _copy_in(primary: Emitter, secondary: Emitter) -> None:
    for packet in before_jump(secondary.packets) if secondary.can_chain else secondary.packets:
        assert packet.origin is not None
        primary.add(packet.data, packet.layout, packet.origin)


@lowers(CmdExecuteCommands)
def execute(state: CommandBufferState, command: CmdExecuteCommands) -> None:
    """Call the secondaries, or copy them in: there is one level of calls, and none on a compute queue."""
    secondaries = [state.device.recorded(name, state.target.queue) for name in command.command_buffers]
    return_to_level_0(state)
    state.emit_cache_flush()
    cp_dma.wait_until_idle(state)
    can_call = state.target.queue is Queue.GRAPHICS and state.trace.command_buffers[state.name].level == "primary"
    for secondary in secondaries:
        if (
            state.graphics.is_rendering
            and state.graphics.dirty & BIT["targets"]
            and not state.driver.does(Behaviour.EMITS_TARGETS_AT_ONCE)
            and not secondary.graphics.targets.attached
        ):
            emit_targets(state)
        if state.graphics.dirty & bits("targets own_clear") and not secondary.graphics.targets.attached:
            give_up_hiz(state)
        # The oldest firmware cannot run an indirect draw in a buffer that was called.
        if can_call and not (secondary.graphics.has_indirect_draws and state.chip.generation < GFX8):
            state.secondaries.append(secondary)
            why = f"call the secondary command buffer {secondary.name}"
            state.cs.emit(INDIRECT_BUFFER, why, address=address_of(secondary), ib_size=secondary.cs.size)
        else:
            _copy_in(state.cs, secondary.cs)
        if secondary.gang.follower:
            _run_task_stream(state, secondary.gang.cs)
        for bind_point, point in secondary.bind_points.items():
            if point.emitted_programs:
                state.bind_points[bind_point].emitted_programs = point.emitted_programs
        _take_over(state.graphics, secondary.graphics, state.target.gpu)
        state.rings |= secondary.rings
        state.scratch_bytes = max(state.scratch_bytes, secondary.scratch_bytes)
    state.graphics.dirty |= ALL_DYNAMIC | bits(
        "pipeline index_buffer guardband ngg_user_data occlusion shader_control exports"
    )
    if state.driver.does(Behaviour.FORGETS_ALL_AFTER_SECONDARIES):
        _forget_all(state)
    forget_vertex_parameters(state.graphics)
    for point in state.bind_points.values():
        point.mark_sets_dirty()


@lowers(CmdInsertDebugUtilsLabel)
def label(state: CommandBufferState, command: CmdInsertDebugUtilsLabel) -> None:
    """RADV makes packets of a label only while it records a thread trace."""
