"""Barriers and events.

In RADV: radv_barrier, write_event.
"""

from typing import cast

from pm4.hardware.generations import GFX7, Queue
from pm4.lowering.commands.registry import lowers
from pm4.lowering.cs.barrier_flushes import DMA_STAGES, TRANSFER_STAGES, VERTEX_STAGES
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.launching import cp_dma
from pm4.lowering.meta.barriers import barrier
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.memory import COPY_DATA
from pm4.radv.behaviours import Behaviour
from pm4.trace.commands.control import CmdWriteBufferMarkerAMD
from pm4.trace.commands.synchronisation import (
    CmdPipelineBarrier,
    CmdPipelineBarrier2,
    CmdResetEvent,
    CmdSetEvent,
    CmdSetEvent2,
    CmdWaitEvents,
    CmdWaitEvents2,
)
from pm4.trace.record import EVENTS
from pm4.trace.work import Barrier, Ordering, Region
from pm4.vk.registry import STAGE

_TOP, _COMPUTE = STAGE("TOP_OF_PIPE"), STAGE("COMPUTE_SHADER")
_UP_TO_FETCH = _TOP | STAGE("DRAW_INDIRECT VERTEX_INPUT")
_UP_TO_PIXELS = _TOP | VERTEX_STAGES | STAGE("FRAGMENT_SHADING_RATE_ATTACHMENT EARLY_FRAGMENT_TESTS FRAGMENT_SHADER")


def _event(state: CommandBufferState, name: str) -> GpuAddress:
    return state.addresses.of(Region(name, 0, 8, EVENTS))


@lowers(CmdSetEvent, CmdSetEvent2, CmdResetEvent)
def signal_event(state: CommandBufferState, command: CmdSetEvent | CmdSetEvent2 | CmdResetEvent) -> None:
    """Write an event's value from the earliest point of the pipeline that lies after the given stages."""
    (signal,) = command.work(state.trace)
    stages, value = signal.after, signal.value
    address, verb = _event(state, command.event), f"{'set' if value else 'reset'} event {command.event}"
    state.emit_cache_flush()
    if stages & (DMA_STAGES | TRANSFER_STAGES):
        cp_dma.wait_until_idle(state)
    has_prefetcher = state.target.queue is Queue.GRAPHICS or not state.driver.does(Behaviour.KEEPS_PREFETCHER_OUT)
    has_shader_events = state.chip.generation != GFX7 or not state.driver.does(Behaviour.AVOIDS_GFX7_SHADER_EVENTS)
    if not stages & ~_UP_TO_FETCH:
        engine = "PFP" if has_prefetcher and not stages & ~_TOP else "ME"
        state.cs.write_dwords(address, [value], f"{verb} at once", engine)
    elif has_shader_events and not stages & ~_UP_TO_PIXELS:
        state.flusher.at_end_of_pipe("PS_DONE", f"{verb} when earlier pixel shaders are done", address, value)
    elif has_shader_events and stages == _COMPUTE:
        state.flusher.at_end_of_pipe("CS_DONE", f"{verb} when earlier dispatches are done", address, value)
    else:
        state.flusher.at_end_of_pipe("BOTTOM_OF_PIPE_TS", f"{verb} when all earlier work is done", address, value)


@lowers(CmdPipelineBarrier, CmdPipelineBarrier2)
def pipeline_barrier(state: CommandBufferState, command: CmdPipelineBarrier2) -> None:
    (ordering,) = state.works[state.cs.command.position or 0]
    barrier(state, cast(Ordering, ordering).barriers)


@lowers(CmdWaitEvents, CmdWaitEvents2)
def wait_events(state: CommandBufferState, command: CmdWaitEvents | CmdWaitEvents2) -> None:
    if isinstance(command, CmdWaitEvents) and not command.events:
        return
    for name in command.events:
        state.flusher.wait_for(_event(state, name), 1, f"wait until event {name} is set")
    if isinstance(command, CmdWaitEvents):
        barrier(state, [Barrier(command.src_stage_mask, 0, command.src_stage_mask, 0)])
    barrier(state, command.barriers(state.trace))


@lowers(CmdWriteBufferMarkerAMD)
def write_marker(state: CommandBufferState, command: CmdWriteBufferMarkerAMD) -> None:
    address = state.addresses.buffer(command.dst_buffer, command.dst_offset)
    state.emit_cache_flush()
    if command.pipeline_stage & ~_TOP:
        why = "write the marker when all earlier work is done"
        state.flusher.at_end_of_pipe("BOTTOM_OF_PIPE_TS", why, address, command.marker)
    else:
        route = {"src_sel": "IMMEDIATE", "dst_sel": "MEMORY", "wr_confirm": 1}
        state.cs.emit(COPY_DATA, "write the marker at once", data=command.marker, dst_address=address, **route)
