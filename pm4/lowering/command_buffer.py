"""The one pass over a command buffer."""

from collections.abc import Callable

from pm4.hardware.generations import Queue
from pm4.lowering.commands import cp_dma, predication, synchronisation, transfers, user_data
from pm4.lowering.commands.dispatch import Grid, dispatch
from pm4.lowering.core.addresses import Placed
from pm4.lowering.core.emitter import CHAIN_DWORDS
from pm4.lowering.core.state import Device, Recording
from pm4.packets.type3.flow import INDIRECT_BUFFER
from pm4.support.errors import EncodeError
from pm4.support.findings import CommandRef
from pm4.trace import commands as c
from pm4.trace.bind_state import refuse_command
from pm4.vk.registry import COMPUTE_STAGE

_COUNTER_BYTES = 16

Lookup = Callable[[str, Queue], Recording]


def record(device: Device, name: str, queue: Queue, recorded: Lookup) -> Recording:
    """`recorded` gives a secondary's recording."""
    rec = Recording(device, name, queue)
    _begin(rec)
    for ref, command in device.trace.commands(name):
        rec.command = ref
        rec.bound.apply(ref, command)
        try:
            _lower(rec, command, recorded)
        except EncodeError as error:
            raise refuse_command(ref, f"cannot be encoded: {error}") from None
    rec.command = CommandRef(name, None, "vkEndCommandBuffer")
    rec.owe(rec.owed_for_queries)
    rec.pay()
    cp_dma.wait_until_idle(rec)
    rec.finish()
    return rec


def _begin(rec: Recording) -> None:
    if rec.target.queue is Queue.COMPUTE:
        rec.inverted_condition = rec.upload("inverted condition", 4)
    elif rec.chip.flushes_targets_by_event:
        rec.fence = rec.upload("flush fence", 8)
        if rec.trace.recorded:  # A command buffer that is recorded again goes on counting where it left off.
            rec.fence_value = Placed(0, f"the first fence value of {rec.name}")
        synchronisation.write_dwords(
            rec, rec.fence, [0, 0], "clear the fence that later flushes wait on", by_prefetcher=True
        )
        if rec.chip.needs_zpass_before_eop:
            size = _COUNTER_BYTES * rec.chip.render_backends
            rec.counters = rec.upload("occlusion counters", size)
            why = "clear the place where a work-around for gfx9 dumps counters"
            synchronisation.write_dwords(rec, rec.counters, [0] * (size // 4), why, by_prefetcher=True)


def _lower(rec: Recording, command: c.Command, recorded: Lookup) -> None:
    """Labels, and commands that are not lowered, make no packets."""
    match command:
        case c.PushConstants():
            rec.is_push_dirty |= bool(command.stage_flags & COMPUTE_STAGE)
        case c.Dispatch():
            dispatch(rec, Grid(command.groups, command.base))
        case c.BindPipeline():
            user_data.bind_program(rec, rec.device.program(command.pipeline))
        case c.BindDescriptorSets():
            user_data.bind_sets(rec, command)
        case c.WaitEvents() | c.WaitEvents2():
            synchronisation.wait_events(rec, command)
        case c.PipelineBarrier() | c.PipelineBarrier2():
            synchronisation.barrier(rec, command.barriers(), command.has_images())
        case c.DispatchIndirect():
            dispatch(rec, Grid(indirect=rec.places.buffer(command.buffer, command.offset)))
        case c.PushDescriptorSet():
            user_data.push_descriptors(rec, command)
        case c.CopyBuffer():
            transfers.copy_buffer(rec, command)
        case c.FillBuffer():
            transfers.fill_buffer(rec, command)
        case c.UpdateBuffer():
            transfers.update_buffer(rec, command)
        case c.SetEvent() | c.SetEvent2() | c.ResetEvent():
            synchronisation.signal_event(rec, command)
        case c.WriteTimestamp() | c.WriteTimestamp2():
            synchronisation.write_timestamp(rec, command)
        case c.ResetQueryPool():
            synchronisation.reset_queries(rec, command)
        case c.BeginConditionalRendering():
            predication.begin_condition(rec, command)
        case c.EndConditionalRendering():
            predication.end_condition(rec)
        case c.ExecuteCommands():
            _execute(rec, [recorded(name, rec.target.queue) for name in command.command_buffers])


def address_of(rec: Recording) -> Placed:
    """Where a secondary lies."""
    return rec.places.far(f"command buffer {rec.name}", 4 * rec.size, identity=f"commands {rec.name}")


def _execute(rec: Recording, secondaries: list[Recording]) -> None:
    """Only a graphics queue's primary can call: there is one level of calls, and none on a compute queue."""
    rec.pay()
    cp_dma.wait_until_idle(rec)
    can_call = rec.target.queue is Queue.GRAPHICS and rec.trace.command_buffers[rec.name].level == "primary"
    for secondary in secondaries:
        if can_call:
            rec.secondaries.append(secondary)
            why = f"call the secondary command buffer {secondary.name}"
            rec.emit(INDIRECT_BUFFER, why, address=address_of(secondary), ib_size=secondary.size)
        else:
            for packet in secondary.packets[:-CHAIN_DWORDS]:
                assert packet.origin is not None
                rec.add(packet.data, packet.layout, packet.origin)
        rec.emitted_program = secondary.emitted_program or rec.emitted_program
        rec.scratch_bytes = max(rec.scratch_bytes, secondary.scratch_bytes)
    rec.dirty_sets.update(rec.set_addresses)
