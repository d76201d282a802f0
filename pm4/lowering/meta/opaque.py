"""Work of the driver's that pm4 does not imitate, such as building an acceleration structure.

A NOP stands in the stream where its dispatches would be. What it does to the driver's state is modelled.
"""

from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.launching.dispatch import forget_compute_registers
from pm4.lowering.meta.saving import meta_scope, save
from pm4.lowering.state.command_buffer import CommandBufferState, Saved
from pm4.packets.packet import Packet
from pm4.packets.type3.flow import NOP
from pm4.radv.meta import OPAQUE_OPS, MetaOp, MetaShader
from pm4.trace.work import Opaque, OpaqueKind
from pm4.vk.registry import COMPUTE_BIND_POINT, RAY_BIND_POINT

_OPS = {
    OpaqueKind.BUILD: MetaOp.BUILD_STRUCTURES,
    OpaqueKind.COPY: MetaOp.COPY_STRUCTURE,
    OpaqueKind.PREPARE: MetaOp.PREPARE_COMMANDS,
    OpaqueKind.COPY_RATES: MetaOp.COPY_SHADING_RATES,
}


def opaque_work(state: CommandBufferState, work: Opaque) -> None:
    state.device.opaque.setdefault(state.cs.command, []).append(work)
    with meta_scope(state, draws=False), state.cs.standing_for(MetaShader(_OPS[work.kind])):
        save(state, Saved.COMPUTE_PIPELINE, Saved.CONSTANTS)
        state.compute.programs, state.compute.was_ever_bound = {}, True
        state.emit_cache_flush()
        given = f", given {', '.join(work.operands)}" if work.operands else ""
        state.cs.emit(NOP, f"stands for the driver's dispatches that {work.kind.value}{given}", data=(0,))
    if not OPAQUE_OPS[_OPS[work.kind]]:  # Its own barriers count the fence on.
        state.flusher.fence_value = GpuAddress(0, f"the fence value after {state.cs.command}")
    state.knows_upload_alignment = False
    for bind_point in (COMPUTE_BIND_POINT, RAY_BIND_POINT):
        forget_compute_registers(state, bind_point)


def stands_in(packet: Packet) -> bool:
    """Whether a lowered packet only stands for packets of such work."""
    return packet.origin is not None and packet.origin.meta is not None and packet.origin.meta.op in OPAQUE_OPS


def is_opaque(packet: Packet) -> bool:
    """Whether it is the one that stands for the dispatches."""
    return packet.name == "NOP" and stands_in(packet)
