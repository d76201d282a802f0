"""Emitting pending cache flushes and partial flushes, as radv_cs_emit_cache_flush does."""

from functools import cache
from typing import Any

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX9, GFX11
from pm4.lowering.cs.emitter import Causes, Emitter
from pm4.lowering.cs.unknowns import NULL, GpuAddress, Number
from pm4.packets.packet import Packet
from pm4.packets.type3.sync import (
    ACQUIRE_MEM,
    EVENT_WRITE,
    EVENT_WRITE_EOP,
    EVENT_WRITE_EOS,
    PFP_SYNC_ME,
    RELEASE_MEM,
    SURFACE_SYNC,
    WAIT_REG_MEM,
)
from pm4.radv.behaviours import Behaviour
from pm4.support.dwords import DWORD_MASK

_POLL_INTERVAL = 10
_WAITS = (
    (flush_bits.WAIT_PIXEL, "PS_PARTIAL_FLUSH", "wait for earlier pixel shaders"),
    (flush_bits.WAIT_VERTEX, "VS_PARTIAL_FLUSH", "wait for earlier vertex shaders"),
    (flush_bits.WAIT_COMPUTE, "CS_PARTIAL_FLUSH", "wait until the waves of earlier dispatches have finished"),
)
_CACHE_WORDS = (
    (flush_bits.INVALIDATE_INSTRUCTIONS, "invalidate the instruction cache"),
    (flush_bits.INVALIDATE_SCALAR, "invalidate the scalar cache"),
    (flush_bits.INVALIDATE_VECTOR, "invalidate the vector caches"),
    (flush_bits.INVALIDATE_L2, "write back and invalidate L2"),
    (flush_bits.WRITE_BACK_L2, "write back L2"),
    (flush_bits.FLUSH_TARGETS, "flush the render targets' caches"),
    (flush_bits.INVALIDATE_METADATA, "invalidate the cache of image metadata"),
)
_Fields = dict[str, Any]


@cache
def _gcr_fields(actions: int, has_metadata_cache: bool, names_gl1: bool) -> _Fields:
    fields: _Fields = {}
    if actions & flush_bits.INVALIDATE_INSTRUCTIONS:
        fields["gli_inv"] = "ALL"
    if actions & flush_bits.INVALIDATE_SCALAR:
        fields.update(gl1_inv=names_gl1, glk_inv=1)
    if actions & flush_bits.INVALIDATE_VECTOR:
        fields.update(gl1_inv=names_gl1, glv_inv=1)
    if actions & (flush_bits.INVALIDATE_L2 | flush_bits.WRITE_BACK_L2):
        fields.update(gl2_wb=1, gl2_inv=bool(actions & flush_bits.INVALIDATE_L2))
    if (
        actions & (flush_bits.INVALIDATE_L2 | flush_bits.WRITE_BACK_L2 | flush_bits.INVALIDATE_METADATA)
        and has_metadata_cache
    ):
        fields.update(glm_wb=1, glm_inv=1)
    return fields


@cache
def _in_words(actions: int) -> str:
    return ", ".join(words for bit, words in _CACHE_WORDS if actions & bit) + ", so that later work reads fresh data"


class CacheFlusher:
    """`fence` and `counters` are small pieces of memory that some flushes of a graphics queue write to."""

    def __init__(self, cs: Emitter) -> None:
        self.cs, self.target, self.chip = cs, cs.target, cs.chip
        self.fence = self.counters = NULL
        self.fence_value = NULL  # The last that was written. Like an address, it may count from an unknown start.
        self._repeatable: dict[int, list[Packet]] = {}  # The flushes that count no fence, by their actions.

    def flush(self, actions: int, causes: Causes = ()) -> None:
        if actions & flush_bits.WAIT_PIXEL:
            actions &= ~flush_bits.WAIT_VERTEX
        if actions in self._repeatable:
            for packet in self._repeatable[actions]:
                self.cs.repeat(packet, causes)
            return
        first, fence_value = len(self.cs.packets), self.fence_value
        (self._flush_with_gcr if self.chip.has_gcr else self._flush_with_coher_cntl)(actions, causes)
        self._switch_statistics(actions, causes)
        if self.fence_value is fence_value:
            self._repeatable[actions] = self.cs.packets[first:]

    def _switch_statistics(self, actions: int, causes: Causes) -> None:
        if actions & flush_bits.START_STATISTICS:
            self.cs.emit(EVENT_WRITE, "let pipeline statistics count", causes, event_type="PIPELINESTAT_START")
        elif actions & flush_bits.STOP_STATISTICS:
            self.cs.emit(EVENT_WRITE, "stop pipeline statistics from counting", causes, event_type="PIPELINESTAT_STOP")

    def _flush_vgt(self, actions: int, causes: Causes) -> None:
        if actions & flush_bits.FLUSH_VGT:
            self.cs.emit(
                EVENT_WRITE, "reset the geometry engine, which may be leaving NGG", causes, event_type="VGT_FLUSH"
            )

    def _wait(self, actions: int, causes: Causes) -> None:
        for bit, event, why in _WAITS:
            if actions & bit:
                self.cs.emit(EVENT_WRITE, why, causes, event_type=event, event_index="PARTIAL_FLUSH")

    def _flush_metadata(self, colour: int, depth: int, causes: Causes) -> None:
        if colour:
            self.cs.emit(
                EVENT_WRITE, "flush the metadata of colour targets", causes, event_type="FLUSH_AND_INV_CB_META"
            )
        if depth:
            self.cs.emit(EVENT_WRITE, "flush the metadata of depth targets", causes, event_type="FLUSH_AND_INV_DB_META")

    def pfp_sync_me(self, causes: Causes = (), predicate: bool = False) -> None:
        why = "keep the prefetch parser from reading ahead of the work just ordered"
        self.cs.emit(PFP_SYNC_ME, why, causes, predicate=predicate)

    def wait_for(
        self,
        address: GpuAddress,
        value: Number,
        why: str,
        causes: Causes = (),
        function: str = "EQUAL",
        **more: str,
    ) -> None:
        self.cs.emit(
            WAIT_REG_MEM,
            why,
            causes,
            function=function,
            mem_space="MEMORY",
            address=address,
            reference=value,
            mask=DWORD_MASK,
            poll_interval=4,
            **more,
        )

    def _release_and_wait(self, event: str, actions: int, fields: _Fields, causes: Causes) -> None:
        self.fence_value = self.fence_value + 1
        why = f"at the end of the pipe, {_in_words(actions)}; then write a fence"
        self.at_end_of_pipe(event, why, self.fence, self.fence_value, causes=causes, caches=fields)
        self.wait_for(self.fence, self.fence_value, "wait for that fence", causes)

    def _flush_with_gcr(self, actions: int, causes: Causes) -> None:
        """From gfx10 on, one set of bits controls all caches."""
        names_gl1 = self.chip.has_gl1 or not self.cs.driver.does(Behaviour.KNOWS_GFX12_LACKS_GL1)
        fields = dict(_gcr_fields(actions, self.chip.has_metadata_cache, names_gl1))
        if actions & flush_bits.FLUSH_TARGETS:
            fields = self._flush_targets(actions, fields, causes)
            left = actions & (flush_bits.INVALIDATE_SCALAR | flush_bits.INVALIDATE_INSTRUCTIONS)
        else:
            self._wait(actions, causes)
            left = actions
        self._flush_vgt(actions, causes)
        if fields.keys() - {"seq"}:
            self.cs.emit(
                ACQUIRE_MEM,
                _in_words(left),
                causes,
                coher_size=self._whole_range(),
                poll_interval=_POLL_INTERVAL,
                **fields,
            )
        elif not self.target.is_mec and actions & (
            flush_bits.FLUSH_TARGETS | flush_bits.WAIT_COMPUTE | flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX
        ):
            self.pfp_sync_me(causes)

    def _flush_targets(self, actions: int, fields: _Fields, causes: Causes) -> _Fields:
        """An event at the end of the pipe does most of the work. Returns the fields that it could not take."""
        colour, depth = actions & flush_bits.FLUSH_COLOUR, actions & flush_bits.FLUSH_DEPTH
        with_colour = self.chip.flushes_depth_with_colour
        if self.chip.has_metadata_cache:
            self._flush_metadata(colour, depth and not with_colour, causes)
        self._wait(actions & flush_bits.WAIT_COMPUTE, causes)
        event = "FLUSH_AND_INV_CB_DATA_TS" if colour else "FLUSH_AND_INV_DB_DATA_TS"
        if depth and (colour or with_colour):
            event = "CACHE_FLUSH_AND_INV_TS_EVENT"
        staying = ("gli_inv",) if self.chip.has_pixel_wait_sync else ("gli_inv", "glk_inv")
        released = {name: value for name, value in fields.items() if name not in staying} | {"seq": "FORWARD"}
        left = {name: value for name, value in fields.items() if name in staying} | {"seq": "FORWARD"}
        if not self.chip.has_pixel_wait_sync:
            self._release_and_wait(event, actions & ~flush_bits.INVALIDATE_SCALAR, released, causes)
            return left
        why = f"at the end of the pipe, {_in_words(actions)}"
        self.cs.emit(RELEASE_MEM, why, causes, event_type=event, event_index="END_OF_PIPE", pws_enable=1, **released)
        self.cs.emit(
            ACQUIRE_MEM,
            "wait until that event has passed",
            causes,
            pws_stage_sel="CP_PFP",
            pws_ena2=1,
            gcr_size=(1 << 57) - 1,
            pws_ena=1,
            **left,
        )
        return {}

    def _flush_with_coher_cntl(self, actions: int, causes: Causes) -> None:
        """Before gfx10 some actions on L2 and the vector cache cannot share a packet."""
        fields: _Fields = {}
        if actions & flush_bits.INVALIDATE_INSTRUCTIONS:
            fields["sh_icache_action_ena"] = 1
        if actions & flush_bits.INVALIDATE_SCALAR:
            fields["sh_kcache_action_ena"] = 1
        if actions & flush_bits.FLUSH_COLOUR and not self.chip.flushes_targets_by_event:
            fields.update({f"cb{target}_dest_base_ena": 1 for target in range(8)}, cb_action_ena=1)
            if self.chip.needs_event_to_flush_dcc:
                why = "flush DCC, which the packet below would miss"
                self.at_end_of_pipe("FLUSH_AND_INV_CB_DATA_TS", why, NULL, 0, "NONE", causes)
        if actions & flush_bits.FLUSH_DEPTH and not self.chip.flushes_targets_by_event:
            fields.update(db_action_ena=1, db_dest_base_ena=1)
        self._flush_metadata(
            actions & flush_bits.FLUSH_COLOUR_METADATA, actions & flush_bits.FLUSH_DEPTH_METADATA, causes
        )
        self._wait(actions, causes)
        actions &= ~flush_bits.INVALIDATE_METADATA
        if actions & flush_bits.FLUSH_TARGETS and self.chip.flushes_targets_by_event:
            done = actions & (flush_bits.FLUSH_TARGETS | flush_bits.INVALIDATE_L2)
            released = {
                "tc_action_ena": 1,
                "tc_wb_action_ena" if done & flush_bits.INVALIDATE_L2 else "tc_md_action_ena": 1,
            }
            self._release_and_wait("CACHE_FLUSH_AND_INV_TS_EVENT", done, released, causes)
            actions &= ~(done | (flush_bits.WRITE_BACK_L2 if done & flush_bits.INVALIDATE_L2 else 0))
        self._flush_vgt(actions, causes)
        steps = self._l2_and_vector_steps(actions)
        if not self.target.is_mec and (fields or steps or actions & flush_bits.WAIT_COMPUTE):
            self.pfp_sync_me(causes)
        shared = actions & (
            flush_bits.INVALIDATE_INSTRUCTIONS | flush_bits.INVALIDATE_SCALAR | flush_bits.FLUSH_TARGETS
        )
        for done, step in steps or ([(0, {})] if fields else []):
            self._acquire(fields | step, _in_words(shared | done), causes)
            fields, shared = {}, 0

    def _l2_and_vector_steps(self, actions: int) -> list[tuple[int, _Fields]]:
        if actions & flush_bits.INVALIDATE_L2 or (
            actions & flush_bits.WRITE_BACK_L2 and not self.chip.can_write_back_l2_alone
        ):
            fields = {"tc_action_ena": 1, "tcl1_action_ena": 1, "tc_wb_action_ena": self.chip.can_write_back_l2_alone}
            return [(flush_bits.INVALIDATE_L2 | flush_bits.INVALIDATE_VECTOR, fields)]
        steps = (
            (flush_bits.WRITE_BACK_L2, {"tc_wb_action_ena": 1, "tc_nc_action_ena": 1}),
            (flush_bits.INVALIDATE_VECTOR, {"tcl1_action_ena": 1}),
        )
        return [step for step in steps if actions & step[0]]

    def _whole_range(self) -> int:
        """The size that stands for all memory."""
        is_wide = self.chip.generation >= GFX9
        if self.cs.driver.does(Behaviour.ACQUIRES_40_BITS):
            is_wide = self.chip.generation >= GFX11 and not self.target.is_mec
        return (1 << (56 if is_wide else 40)) - 1

    def write_back_l2(self, why: str) -> None:
        self._acquire({"tc_wb_action_ena": 1, "tc_nc_action_ena": 1}, why, ())

    def _acquire(self, fields: _Fields, why: str, causes: Causes) -> None:
        if self.target.is_mec or self.chip.generation == GFX9:
            size = self._whole_range()
            self.cs.emit(
                ACQUIRE_MEM,
                why,
                causes,
                shader_type=self.target.is_mec,
                coher_size=size,
                poll_interval=_POLL_INTERVAL,
                **fields,
            )
        else:
            self.cs.emit(SURFACE_SYNC, why, causes, coher_size=DWORD_MASK, poll_interval=_POLL_INTERVAL, **fields)

    def at_end_of_pipe(
        self,
        event: str,
        why: str,
        address: GpuAddress,
        value: Number,
        data_sel: str = "VALUE_32BIT",
        causes: Causes = (),
        caches: _Fields | None = None,
    ) -> None:
        """Write a value or the time once earlier work is done."""
        is_shader_event = event in ("CS_DONE", "PS_DONE")
        fields: _Fields = {"event_type": event, "event_index": "SHADER_DONE" if is_shader_event else "END_OF_PIPE"}
        fields |= {"data_sel": data_sel, **(caches or {})}
        confirm = "NONE" if data_sel == "NONE" else "DATA_AFTER_WRITE_CONFIRM"
        if self.target.is_mec or self.chip.has_graphics_release_mem:
            if self.chip.needs_zpass_before_eop and not self.target.is_mec:
                reason = "gfx9 can hang unless a dump of the occlusion counters comes right before such an event"
                self.cs.emit(
                    EVENT_WRITE,
                    reason,
                    causes,
                    event_type="ZPASS_DONE",
                    event_index="ZPASS_DONE",
                    address=self.counters,
                )
            self.cs.emit(RELEASE_MEM, why, causes, **fields, int_sel=confirm, address=address, data=value)
        elif is_shader_event:
            self.cs.emit(EVENT_WRITE_EOS, why, causes, **fields, address=address.bits(0, 48), data=value)
        else:
            fields |= {"int_sel": confirm, "address": address.bits(0, 48)}
            if self.chip.needs_double_eop:
                self.cs.emit(
                    EVENT_WRITE_EOP,
                    "on gfx7 and gfx8 it takes two such events for all engines to go idle",
                    causes,
                    **fields,
                )
            self.cs.emit(EVENT_WRITE_EOP, why, causes, **fields, data=value)
