"""The one pass over a command buffer."""

from collections.abc import Callable

from pm4.hardware.generations import Queue
from pm4.lowering.commands import cp_dma, predication, synchronisation, transfers, user_data
from pm4.lowering.commands.dispatch import Grid, dispatch
from pm4.lowering.core.emitter import CHAIN_DWORDS
from pm4.lowering.core.state import CommandBufferState, DeviceState
from pm4.lowering.core.unknowns import GpuAddress
from pm4.packets.type3.flow import INDIRECT_BUFFER
from pm4.support.errors import EncodeError
from pm4.support.findings import CommandRef
from pm4.trace import commands as c
from pm4.trace.bind_state import refuse_command

_COUNTER_BYTES = 16

Lookup = Callable[[str, Queue], CommandBufferState]


def record(device: DeviceState, name: str, queue: Queue, recorded: Lookup) -> CommandBufferState:
    """`recorded` gives a secondary's recording."""
    state = CommandBufferState(device, name, queue)
    _begin(state)
    for ref, command in device.trace.commands(name):
        state.cs.command = ref
        state.bound.apply(ref, command)
        try:
            _lower(state, command, recorded)
        except EncodeError as error:
            raise refuse_command(ref, f"cannot be encoded: {error}") from None
    state.cs.command = CommandRef(name, None, "vkEndCommandBuffer")
    state.add_flush_bits(state.query_flush_bits)
    state.emit_cache_flush()
    cp_dma.wait_until_idle(state)
    state.cs.finish()
    return state


def _begin(state: CommandBufferState) -> None:
    if state.target.queue is Queue.COMPUTE:
        state.inverted_condition = state.upload("inverted condition", 4)
    elif state.chip.flushes_targets_by_event:
        state.flusher.fence = state.upload("flush fence", 8)
        if state.trace.recorded:  # A command buffer that is recorded again goes on counting where it left off.
            state.flusher.fence_value = GpuAddress(0, f"the first fence value of {state.name}")
        synchronisation.write_dwords(
            state, state.flusher.fence, [0, 0], "clear the fence that later flushes wait on", by_prefetcher=True
        )
        if state.chip.needs_zpass_before_eop:
            size = _COUNTER_BYTES * state.chip.render_backends
            state.flusher.counters = state.upload("occlusion counters", size)
            why = "clear the place where a work-around for gfx9 dumps counters"
            synchronisation.write_dwords(state, state.flusher.counters, [0] * (size // 4), why, by_prefetcher=True)


def _lower(state: CommandBufferState, command: c.Command, recorded: Lookup) -> None:
    """Labels, and commands that are not lowered, make no packets."""
    match command:
        case c.PushConstants():
            state.dirty_push_stages |= command.stage_flags
        case c.Dispatch():
            dispatch(state, Grid(command.groups, command.base))
        case c.BindPipeline():
            user_data.bind_programs(state, command.pipeline_bind_point, state.device.programs_of(command.pipeline))
        case c.BindDescriptorSets():
            user_data.bind_sets(state, command)
        case c.WaitEvents() | c.WaitEvents2():
            synchronisation.wait_events(state, command)
        case c.PipelineBarrier() | c.PipelineBarrier2():
            synchronisation.barrier(state, command.barriers(), command.has_images())
        case c.DispatchIndirect():
            dispatch(state, Grid(indirect=state.addresses.buffer(command.buffer, command.offset)))
        case c.PushDescriptorSet():
            user_data.push_descriptors(state, command)
        case c.CopyBuffer():
            transfers.copy_buffer(state, command)
        case c.FillBuffer():
            transfers.fill_buffer(state, command)
        case c.UpdateBuffer():
            transfers.update_buffer(state, command)
        case c.SetEvent() | c.SetEvent2() | c.ResetEvent():
            synchronisation.signal_event(state, command)
        case c.WriteTimestamp() | c.WriteTimestamp2():
            synchronisation.write_timestamp(state, command)
        case c.ResetQueryPool():
            synchronisation.reset_queries(state, command)
        case c.BeginConditionalRendering():
            predication.begin_condition(state, command)
        case c.EndConditionalRendering():
            predication.end_condition(state)
        case c.ExecuteCommands():
            _execute(state, [recorded(name, state.target.queue) for name in command.command_buffers])


def address_of(state: CommandBufferState) -> GpuAddress:
    """Where a secondary lies."""
    return state.addresses.alloc_64bit(
        f"command buffer {state.name}", 4 * state.cs.size, identity=f"commands {state.name}"
    )


def _execute(state: CommandBufferState, secondaries: list[CommandBufferState]) -> None:
    """Only a graphics queue's primary can call: there is one level of calls, and none on a compute queue."""
    state.emit_cache_flush()
    cp_dma.wait_until_idle(state)
    can_call = state.target.queue is Queue.GRAPHICS and state.trace.command_buffers[state.name].level == "primary"
    for secondary in secondaries:
        if can_call:
            state.secondaries.append(secondary)
            why = f"call the secondary command buffer {secondary.name}"
            state.cs.emit(INDIRECT_BUFFER, why, address=address_of(secondary), ib_size=secondary.cs.size)
        else:
            for packet in secondary.cs.packets[:-CHAIN_DWORDS]:
                assert packet.origin is not None
                state.cs.add(packet.data, packet.layout, packet.origin)
        for bind_point, point in secondary.bind_points.items():
            if point.emitted_programs:
                state.bind_points[bind_point].emitted_programs = point.emitted_programs
        state.scratch_bytes = max(state.scratch_bytes, secondary.scratch_bytes)
    for point in state.bind_points.values():
        point.dirty_sets.update(point.set_addresses)
