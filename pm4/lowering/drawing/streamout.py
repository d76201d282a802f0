"""Transform feedback, which AMD calls stream-out. From gfx11 on shaders do it; before, the geometry engine did.

In RADV: radv_CmdBeginTransformFeedbackEXT, radv_flush_vgt_streamout.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX9
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.emitter import Event, Write
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.descriptors.buffers import raw_buffer_row
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES
from pm4.lowering.pipeline.dirty import BIT, bits
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.draw import STRMOUT_BUFFER_UPDATE
from pm4.packets.type3.memory import COPY_DATA, WRITE_DATA
from pm4.packets.type3.set_registers import SET_UCONFIG_REG
from pm4.packets.type3.sync import WAIT_REG_MEM
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import DWORD_MASK
from pm4.support.text import counted

_BUFFERS = 4
_STRIDE_REGISTER, _SIZE_REGISTER, _COUNTER = (
    "VGT_STRMOUT_VTX_STRIDE_{}",
    "VGT_STRMOUT_BUFFER_SIZE_{}",
    "GDS_STRMOUT_DWORDS_WRITTEN_{}",
)
_FROM_PACKET, _FROM_MEMORY, _UNCHANGED = 0, 2, 3


def is_streaming(state: CommandBufferState) -> bool:
    """The geometry engine counts generated primitives only while it streams."""
    counts = state.graphics.queries.by_type["PRIMITIVES_GENERATED"] and not state.chip.has_ngg_streamout
    return bool(state.bound.is_feeding_back or counts) and not (counts and state.graphics.is_suspended)


def emit_enables(state: CommandBufferState) -> None:
    graphics, pipeline, is_on = state.graphics, state.graphics.pipeline, is_streaming(state)
    interface = pipeline.interfaces.get(pipeline.last_geometry_stage) if pipeline and is_on else None
    for i in sorted(state.bound.feedback_buffers) if is_on else ():
        stride = interface.feedback_strides.get(i, 0) // 4 if interface else 0
        state.cs.write(
            Write(
                _STRIDE_REGISTER.format(i),
                [stride],
                f"a vertex takes {counted(stride, 'dword')} of feedback buffer {i}",
            )
        )
    used = sum(1 << 4 * stream + i for i, stream in interface.feedback_streams.items()) if interface else 0
    why = f"switch transform feedback {'on' if is_on else 'off'}"
    state.cs.write(
        Write("VGT_STRMOUT_CONFIG", [(0xF if is_on else 0), used & graphics.streamout_buffers * 0x1111], why)
    )


def emit_descriptors(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    address, bound = state.upload("feedback buffers", DESCRIPTOR_BYTES * _BUFFERS), dict(state.bound.feedback_buffers)
    sizes = {
        i: (region.size if is_streaming(state) else 0) if state.chip.has_ngg_streamout else DWORD_MASK
        for i, region in bound.items()
    }
    state.device.describe(
        address,
        lambda: [
            replace(
                raw_buffer_row(state.device.gpu, state.addresses.of(region), sizes[i], region.name),
                offset=DESCRIPTOR_BYTES * i,
            )
            for i, region in bound.items()
        ],
    )
    programs = [
        program
        for program in (pipeline.before_raster, pipeline.copy_program)
        if program and UserSgpr.STREAMOUT_BUFFERS in program.slots
    ]
    for program in programs if pipeline.before_raster in programs else ():
        state.cs.set_registers(
            program.register_of(UserSgpr.STREAMOUT_BUFFERS),
            [address.low],
            "point at the descriptors of the feedback buffers",
        )
    if UserSgpr.STREAMOUT_STATE in pipeline.before_raster.slots:
        register = pipeline.before_raster.register_of(UserSgpr.STREAMOUT_STATE)
        state.cs.set_registers(
            register, [state.graphics.streamout_offsets.low], "point at the counts of what they hold"
        )


def _index(state: CommandBufferState, register: str) -> int:
    return registers_of(state.target.gpu)[register].offset // 4


def _drain(state: CommandBufferState) -> None:
    control, why = _index(state, "CP_STRMOUT_CNTL"), "clear the flag that says that the offsets are up to date"
    if state.chip.generation >= GFX9:
        state.cs.emit_data(WRITE_DATA, why, [0], dst_sel="REGISTER", dst_reg=control)
    else:
        state.cs.set_registers("CP_STRMOUT_CNTL", [0], why)
    state.cs.write(Event("SO_VGTSTREAMOUT_FLUSH", "have the geometry engine bring its offsets up to date"))
    state.cs.emit(
        WAIT_REG_MEM, "wait until it has", function="EQUAL", poll_reg=control, reference=1, mask=1, poll_interval=4
    )


def _update(state: CommandBufferState, why: str, buffer: int, source: int, **fields: Any) -> None:
    state.cs.emit(STRMOUT_BUFFER_UPDATE, why, buffer_select=buffer, data_type=1, source_select=source, **fields)


def _copy_count(state: CommandBufferState, buffer: int, counter: GpuAddress, is_load: bool) -> None:
    own, other = ("dst", "src") if is_load else ("src", "dst")
    fields: dict[str, Any] = {
        f"{own}_sel": "MEMORY",
        f"{own}_address": state.graphics.streamout_offsets + (8 * buffer + 4),
    }
    if state.chip.has_gds:
        fields = {f"{own}_sel": "REGISTER", f"{own}_reg": _index(state, _COUNTER.format(buffer))}
    why = f"{'go on from' if is_load else 'save'} the count of what feedback buffer {buffer} holds"
    state.cs.emit(COPY_DATA, why, wr_confirm=1, **fields, **{f"{other}_sel": "MEMORY", f"{other}_address": counter})


def begin(state: CommandBufferState, counters: Mapping[int, GpuAddress]) -> None:
    if not state.chip.has_gds:
        state.graphics.streamout_offsets = state.upload("feedback counts", 8 * _BUFFERS, alignment=64)
        state.add_flush_bits(flush_bits.WAIT_VERTEX)
        state.emit_cache_flush()
        is_cleared_by_gpu = state.driver.does(Behaviour.SYNCS_FEEDBACK_AT_END)
        if is_cleared_by_gpu:
            state.cs.emit_data(
                WRITE_DATA,
                "clear the counts of what the buffers hold",
                [0] * 2 * _BUFFERS,
                dst_sel="MEMORY",
                wr_confirm=1,
                engine_sel="PFP",
                address=state.graphics.streamout_offsets,
            )
        state.cs.set_registers("GE_GS_ORDERED_ID_BASE", [0], "start the order in which waves add to the buffers")
        if is_cleared_by_gpu:
            state.add_flush_bits(flush_bits.INVALIDATE_L2)
            state.emit_cache_flush()
    elif not state.chip.has_ngg_streamout:
        _drain(state)
    for i, region in sorted(state.bound.feedback_buffers.items()):
        why = f"write feedback buffer {i} from {'its saved count' if i in counters else 'its start'}"
        if not state.chip.has_ngg_streamout:
            state.cs.set_registers(
                _SIZE_REGISTER.format(i), [region.size // 4 & DWORD_MASK], f"say how much feedback buffer {i} can take"
            )
            _update(
                state,
                why,
                i,
                _FROM_MEMORY if i in counters else _FROM_PACKET,
                **({"src_address": counters[i]} if i in counters else {}),
            )
        elif i in counters:
            _copy_count(state, i, counters[i], is_load=True)
        elif state.chip.has_gds:
            state.cs.emit(SET_UCONFIG_REG, why, registers=((_COUNTER.format(i), 0),), reset_filter_cam=1)
    _switched(state)


def end(state: CommandBufferState, counters: Mapping[int, GpuAddress]) -> None:
    if state.chip.has_ngg_streamout:
        state.add_flush_bits(
            flush_bits.WAIT_VERTEX | (0 if state.chip.cp_goes_through_l2 else flush_bits.INVALIDATE_L2)
        )
        state.emit_cache_flush()
    else:
        _drain(state)
    for i in sorted(state.bound.feedback_buffers):
        if i in counters and state.chip.has_ngg_streamout:
            _copy_count(state, i, counters[i], is_load=False)
        elif i in counters:
            _update(
                state,
                f"save the count of what feedback buffer {i} holds",
                i,
                _UNCHANGED,
                update_memory=1,
                dst_address=counters[i],
            )
        if not state.chip.has_ngg_streamout:
            state.cs.set_registers(
                _SIZE_REGISTER.format(i), [0], "leave no room, since counting primitives keeps stream-out on"
            )
    is_saved = not counters.keys().isdisjoint(state.bound.feedback_buffers)
    if is_saved and state.chip.loads_context_registers and state.driver.does(Behaviour.SYNCS_FEEDBACK_AT_END):
        state.flusher.pfp_sync_me()
    _switched(state)


def _switched(state: CommandBufferState) -> None:
    graphics, bound = state.graphics, sum(1 << i for i in state.bound.feedback_buffers)
    is_unchanged = not state.bound.is_feeding_back and is_streaming(state) and bound == graphics.streamout_buffers
    graphics.streamout_buffers = bound
    graphics.has_rolled_context |= bool(bound)
    if state.chip.has_ngg_streamout:
        graphics.dirty |= bits("ngg_user_data streamout_buffers")
    elif not is_unchanged:
        graphics.dirty |= BIT["streamout"]
