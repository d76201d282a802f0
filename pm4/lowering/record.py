"""The one pass over a command buffer, from radv_BeginCommandBuffer to radv_EndCommandBuffer."""

from collections.abc import Mapping

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX6, Queue
from pm4.lowering.commands.registry import LOWERINGS, SDMA_LOWERINGS, Lowering
from pm4.lowering.cs.emitter import FIRST_CHUNK_DWORDS
from pm4.lowering.cs.query_layout import GEOMETRY_PRIMITIVES
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.drawing.targets import bind_targets, return_to_level_0
from pm4.lowering.launching import cp_dma
from pm4.lowering.state.command_buffer import CommandBufferState, DeviceState
from pm4.packets.sdma.control import NOP as SDMA_NOP
from pm4.radv.behaviours import Behaviour
from pm4.support.errors import EncodeError
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo
from pm4.trace.command import Command, StateCommand
from pm4.trace.commands.dispatch import Dispatches
from pm4.trace.commands.draws import Draws
from pm4.trace.commands.synchronisation import Synchronising
from pm4.trace.errors import refuse_command
from pm4.trace.mistakes import MistakeFinder
from pm4.trace.objects.pipelines import Inheritance
from pm4.trace.state.rendering import inherited_targets
from pm4.trace.work import Work

_COUNTER_BYTES = 16
_SDMA_ALIGNMENT = 16
_HAS_OTHER_WORK = Memo[type[Command], bool](
    lambda kind: kind.work is not StateCommand.work and not issubclass(kind, Draws | Dispatches)
)


def record(device: DeviceState, name: str, queue: Queue) -> CommandBufferState:
    """Lower one command buffer for a queue."""
    state = CommandBufferState(device, name, queue)
    if queue is Queue.SDMA:
        _lower_commands(state, SDMA_LOWERINGS)
        while state.cs.size % _SDMA_ALIGNMENT or not state.cs.size:
            state.cs.emit(SDMA_NOP, f"pad the buffer to a multiple of {_SDMA_ALIGNMENT} dwords")
        return state
    if device.trace.command_buffers[name].level == "primary":
        state.cs.room = FIRST_CHUNK_DWORDS
    _begin(state)
    if inherited := device.trace.command_buffers[name].inheritance:
        _inherit(state, inherited)
    _lower_commands(state, LOWERINGS)
    return_to_level_0(state)
    state.add_flush_bits(state.query_flush_bits | (flush_bits.WAIT_PIXEL if state.graphics.uses_gds else 0))
    if state.graphics.is_l2_stale and not state.chip.has_l2_coherent_backends:
        state.add_flush_bits(state.after_writes("TRANSFER_WRITE"))
    state.gang.finish()
    state.emit_cache_flush()

    cp_dma.wait_until_idle(state)
    is_called = state.chip.generation == GFX6 and state.driver.does(Behaviour.CALLS_GFX6_SECONDARIES)
    state.cs.finish(can_chain=not (is_called and device.trace.command_buffers[name].level == "secondary"))
    return state


def _lower_commands(state: CommandBufferState, lowerings: Mapping[type[Command], Lowering]) -> None:
    finder = None if state.trace.recorded else MistakeFinder(state.trace, state.bound)
    cs, bound = state.cs, state.bound
    works: dict[int, list[Work]] = {}  # By identity: a repeated barrier is one object, and always asks for the same.
    for ref, command in state.trace.commands(state.name):
        cs.command = ref
        command.apply(bound, ref)
        if finder:
            finder.take(ref, command)
        if _HAS_OTHER_WORK[kind := type(command)]:
            if id(command) not in works or not isinstance(command, Synchronising):
                works[id(command)] = command.parts_of_work(bound)
            state.works[ref.position or 0] = works[id(command)]
        lowering = lowerings.get(kind)
        if lowering is None:
            state.device.not_lowered[ref] = ref.cmd
            continue
        try:
            lowering(state, command)
        except EncodeError as error:
            raise refuse_command(ref, f"cannot be encoded: {error}") from None
    state.device.mistakes += finder.finish(state.name) if finder else []
    state.cs.command = CommandRef(state.name, None, "vkEndCommandBuffer")


def _inherit(state: CommandBufferState, inherited: Inheritance) -> None:
    graphics, targets = state.graphics, inherited_targets(state.trace, inherited)
    if targets.attached:
        bind_targets(state, targets)
    else:
        samples = targets.inherited_samples if state.driver.does(Behaviour.EMITS_TARGETS_AT_ONCE) else 0
        graphics.set_targets(
            targets, samples, samples, has_hiz=targets.formats.has_depth_or_stencil and not state.chip.has_htile
        )
        graphics.is_rendering = True
    graphics.queries.by_type["OCCLUSION"] = inherited.occlusion_query_enable
    graphics.queries.precise = inherited.query_flags
    graphics.queries.emulated["PIPELINE_STATISTICS"] = bool(inherited.pipeline_statistics & GEOMETRY_PRIMITIVES)


def _begin(state: CommandBufferState) -> None:
    if state.target.queue is Queue.COMPUTE:
        state.inverted_condition = state.upload("inverted condition", 4)
    elif state.chip.flushes_targets_by_event:
        state.flusher.fence = state.upload("flush fence", 8)
        if state.trace.recorded:  # A command buffer that is recorded again goes on counting where it left off.
            state.flusher.fence_value = GpuAddress(0, f"the first fence value of {state.name}")
        state.cs.write_dwords(state.flusher.fence, [0, 0], "clear the fence that later flushes wait on", "PFP")
        if state.chip.needs_zpass_before_eop:
            size = _COUNTER_BYTES * state.chip.render_backends
            state.flusher.counters = state.upload("occlusion counters", size)
            why = "clear the place where a work-around for gfx9 dumps counters"
            state.cs.write_dwords(state.flusher.counters, [0] * (size // 4), why, "PFP")
