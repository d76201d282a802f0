"""What Linux's amdgpu puts in the ring around a submission, after Linux 6.12 and the real rings that we have.

The process is taken to keep its VMID, so there is no flush of address translations, as in those rings.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX12, Queue
from pm4.hardware.gpus import Target
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.emitter import Emitter
from pm4.packets.codec import encode
from pm4.packets.type3 import header
from pm4.packets.type3.constant_engine import SWITCH_BUFFER
from pm4.packets.type3.flow import COND_EXEC, INDIRECT_BUFFER, NOP
from pm4.packets.type3.kernel_driver import FRAME_CONTROL
from pm4.packets.type3.memory import WRITE_DATA
from pm4.packets.type3.set_registers import CONTEXT_CONTROL
from pm4.packets.type3.sync import EVENT_WRITE, EVENT_WRITE_EOP, RELEASE_MEM, SURFACE_SYNC, WAIT_REG_MEM
from pm4.radv.driver import Driver
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.support.findings import CommandRef

SUBMISSION_DWORDS = 256
SMALLEST_RING = 2048
_VMID = 1
# In the kernel's own address space; any would do, and these are like those of a real ring.
_FENCE, _CONDITION, _USER_FENCE, _SAVE_AREA = 0x401080, 0x4010C0, 0x470000, 0xFFFF_FFFF_FFE0_0000
_CE_STATE_DWORDS = 10


class KernelRing(Emitter):
    """Writes the packets that Linux puts around each submission."""

    def __init__(self, name: str, target: Target, driver: Driver, command: CommandRef) -> None:
        super().__init__(name, target, driver, command)
        self._sequence = 0
        self._is_graphics = target.queue is Queue.GRAPHICS
        self._engine = {"engine_sel": "PFP"} if self._is_graphics else {}

    def submit(self, command: CommandRef, calls: Sequence[tuple[int, int, str]]) -> None:
        """Each call is an address, a size in dwords and a name."""
        self.command = command
        is_first = self._sequence == 0
        if is_first:
            self._wait_for_other_process()
        self._sequence += 1
        with self._skippable():
            self._flush_host_writes()
            if self._is_graphics:
                self._control_context(is_first)
            self._frame("BEGIN")
            for number, call in enumerate(calls):
                if is_first and number == 0 and not self.target.is_mec and self.generation <= GFX7:
                    self._switch_buffers(1)
                self._call(*call)
            self._frame("END")
            self._invalidate_host_reads()
            self._fence(_USER_FENCE, "write the fence that the driver can read without a system call", is_users=True)
            self._fence(
                _FENCE, "write the kernel's fence and interrupt the CPU, which wakes whoever waits", is_users=False
            )
        self._switch_buffers(self._ends_with_switch)
        self._pad()

    @property
    def _ends_with_switch(self) -> bool:
        return self._is_graphics and GFX8 <= self.generation <= GFX10_3

    def _switch_buffers(self, count: int) -> None:
        for _ in range(count):
            self.emit(SWITCH_BUFFER, "keep the constant engine in step")

    @contextmanager
    def _skippable(self) -> Iterator[None]:
        if not self._is_graphics or self.generation < GFX8:
            yield
            return
        self.emit(COND_EXEC, "skip what follows if the kernel has preempted this submission", address=_CONDITION)
        packet, start = self.packets[-1], self.size
        yield
        packet.data = encode(
            COND_EXEC, self.target, {"address": _CONDITION, "exec_count": min(self.size - start, 0x3FFF)}
        )

    def _wait_for_other_process(self) -> None:
        with self._skippable():
            self.emit(
                WAIT_REG_MEM,
                "wait for the fence of whoever used the ring before",
                function="EQUAL",
                mem_space="MEMORY",
                **self._engine,
                address=_FENCE,
                reference=self._sequence,
                mask=DWORD_MASK,
                poll_interval=4,
            )
        self._switch_buffers(2 if self._is_graphics and self.generation <= GFX10_3 else 0)

    def _index(self, register: str) -> int:
        return registers_of(self.target.gpu)[register].offset // 4

    def _write_register(self, register: str, why: str) -> None:
        self.emit(
            WRITE_DATA, why, dst_reg=self._index(register), data=1, wr_confirm=self.generation >= GFX8, **self._engine
        )

    def _flush_host_writes(self) -> None:
        why = "make sure that the CPU's writes have reached video memory"
        if not self.chip.is_discrete:
            return
        if self.generation == GFX6:
            self._write_register("HDP_MEM_COHERENCY_FLUSH_CNTL", why)
            return
        client = 1 if self._is_graphics else 4
        self.emit(
            WAIT_REG_MEM,
            why,
            function="EQUAL",
            operation="WRITE_THEN_WAIT",
            **self._engine,
            write_reg=self._index("GPU_HDP_FLUSH_REQ"),
            poll_reg=self._index("GPU_HDP_FLUSH_DONE"),
            reference=client,
            mask=client,
            poll_interval=32,
        )

    def _invalidate_host_reads(self) -> None:
        if self.chip.is_discrete and self.generation < GFX11:
            register = "HDP_READ_CACHE_INVALIDATE" if self.generation >= GFX9 else "HDP_DEBUG0"
            self._write_register(register, "make sure that the CPU will read fresh results")

    def _control_context(self, is_switch: bool) -> None:
        if self.generation == GFX9:
            self.emit(
                WRITE_DATA,
                "clear the constant engine's saved state",
                dst_sel="PREEMPTION_META",
                wr_confirm=1,
                engine_sel="CE",
                address=_SAVE_AREA,
                data=(0,) * _CE_STATE_DWORDS,
            )
        if is_switch and GFX6 < self.generation <= GFX8:
            self.emit(
                EVENT_WRITE,
                "wait for the other process's vertices",
                event_type="VS_PARTIAL_FLUSH",
                event_index="PARTIAL_FLUSH",
            )
        if is_switch and self.generation <= GFX8:
            self.emit(EVENT_WRITE, "reset the geometry engine", event_type="VGT_FLUSH")
        loads = (
            ["global_config", "per_context_state", "gfx_sh_regs", "cs_sh_regs", "global_uconfig"]
            if self.generation > GFX6
            else []
        )
        if not is_switch:
            why = "the same process goes on, so load nothing"
        elif loads:
            why = "another process ran before, so allow all state to be loaded"
        else:
            why = "load nothing"
        self.emit(CONTEXT_CONTROL, why, update_load_enables=1, **{f"load_{name}": is_switch for name in loads})

    def _frame(self, edge: str) -> None:
        if self._is_graphics and self.generation >= GFX9:
            self.emit(
                FRAME_CONTROL,
                f"mark the {'start' if edge == 'BEGIN' else 'end'} of the process's buffers",
                command=edge,
            )

    def _call(self, address: int, size: int, name: str) -> None:
        address &= ADDRESS_MASK if self.generation <= GFX8 else -1
        why = f"run {name}, in the process's address space"
        self.emit(INDIRECT_BUFFER, why, address=int(address), ib_size=size, vmid=_VMID, valid=self.target.is_mec)

    def _cache_actions(self) -> dict[str, Any]:
        if self.generation >= GFX10:
            metadata = self.generation < GFX12
            bypass = {"cache_policy": "BYPASS"} if metadata else {"temporal": 3}
            return {"gl2_wb": 1, "seq": "FORWARD", "glm_wb": metadata, "glm_inv": metadata, **bypass}
        names = ["tcl1", "tc", "tc_wb", "tc_md"][: {GFX6: 0, GFX7: 2, GFX8: 3, GFX9: 4}[self.generation]]
        return {f"{name}_action_ena": 1 for name in names}

    def _fence(self, address: int, why: str, is_users: bool) -> None:
        fields = {"event_type": "CACHE_FLUSH_AND_INV_TS_EVENT", "event_index": "END_OF_PIPE", "address": address}
        fields |= self._cache_actions()
        if self.generation == GFX6:
            self.set_registers("CP_COHER_CNTL2", [0], "flush for all address spaces")
            caches = dict.fromkeys(
                ("tcl1_action_ena", "tc_action_ena", "sh_kcache_action_ena", "sh_icache_action_ena"), 1
            )
            self.emit(SURFACE_SYNC, "write back the caches", **caches, coher_size=DWORD_MASK, poll_interval=10)
        is_old = self.generation <= GFX8 and not self.target.is_mec
        if is_old and self.generation > GFX6:
            reason = "send the event twice, since the first may pass before the caches are flushed"
            self.emit(EVENT_WRITE_EOP, reason, **fields, data_sel="VALUE_32BIT", data=self._sequence - 1)
        self.emit(
            EVENT_WRITE_EOP if is_old else RELEASE_MEM,
            f"when the work is done, write back L2; then {why}",
            **fields,
            data_sel="VALUE_64BIT" if is_users else "VALUE_32BIT",
            int_sel="NONE" if is_users else "INTERRUPT_AFTER_WRITE",
            data=self._sequence,
        )

    def _pad(self) -> None:
        gap, why = -self.size % SUBMISSION_DWORDS, f"pad the submission to {SUBMISSION_DWORDS} dwords"
        if gap > 1 and self.generation >= GFX9:
            self.emit(NOP, why, data=(header.NOP_FILLER,) * (gap - 1))
        else:
            self.fill(gap, why)
