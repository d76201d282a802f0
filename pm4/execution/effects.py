"""What a stream does, whatever packets it takes to say so: launches, transfers, stores, waits and cache actions.

`is_bookkeeping` marks what drivers do to their own memory, such as the fence that a flush waits on.
"""

from collections.abc import Container, Iterable
from typing import Literal, NamedTuple

from pm4.execution.conditions import CONDITIONAL, Condition, Conditions
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.draw_state import describe_draw
from pm4.execution.memory import MEMORY_WRITERS, Wait, memory_write, wait_of
from pm4.execution.operations import OPERATIONS, phrase_of
from pm4.execution.registers import DispatchLaunch, Generated, Launch, run_state
from pm4.execution.sync_actions import RELEASES, SYNCHRONISING, actions_of, range_of
from pm4.hardware import flush_bits
from pm4.hardware.chips import DMA_ALIGNMENT
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.radv.versions import DRIVERS, mesa_series, nearest_driver
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.support.findings import Finding

_WATCHED = SYNCHRONISING | MEMORY_WRITERS | CONDITIONAL | OPERATIONS | {"LOAD_SH_REG_INDEX"}
_DMA_IRREGULAR = ("sas", "das", "saic", "daic", "src_swap", "dst_swap", "src_indirect", "dst_indirect")


class Sync(NamedTuple):
    """Actions that are complete before the next packet starts.

    With `since`, they were begun at that earlier effect, and say nothing of the work after it.
    """

    packet: Packet
    actions: int
    addresses: range | None = None
    since: int | None = None


class Transfer(NamedTuple):
    """By DMA or by WRITE_DATA. A copy has a `source`, and the others have their `data`."""

    packet: Packet
    source: int | None
    destination: int
    size: int
    data: tuple[int, ...]
    bypasses_l2: bool
    condition: Condition | None = None
    is_bookkeeping: bool = False

    @property
    def is_dma(self) -> bool:
        return self.packet.name != "WRITE_DATA"

    @property
    def may_only_realign(self) -> bool:
        """Whether this looks like CP DMA's realignment copy, which Carrizo, Stoney and older need after an odd size."""
        return self.size < DMA_ALIGNMENT and self.source == self.destination + DMA_ALIGNMENT

    def __str__(self) -> str:
        what = "copy" if self.source is not None else f"fill with {self.data[0]:#x}" if self.is_dma else "write"
        return f"a {what} of {self.size} bytes"


class Store(NamedTuple):
    """A write by any other packet, once the waits in `after` are over. A DMA of an irregular kind is one too."""

    packet: Packet
    destination: int
    size: int
    kind: Literal["value", "clock", "other"]
    value: int | None
    after: int
    condition: Condition | None
    is_bookkeeping: bool

    def __str__(self) -> str:
        what = "the clock" if self.kind == "clock" else f"{self.size} bytes" if self.value is None else hex(self.value)
        return f"a write of {what} by {self.packet.name}"


class Operation(Store):
    """An SDMA or AQL packet. Its size is 0 unless it writes a run of bytes."""

    __slots__ = ()

    def __str__(self) -> str:
        phrase = phrase_of(self.packet)
        return f"{self.packet.name} ({phrase})" if phrase else self.packet.name


class Poll(NamedTuple):
    """A wait for something in memory."""

    packet: Packet
    wait: Wait
    condition: Condition | None
    is_bookkeeping: bool

    def __str__(self) -> str:
        return f"a wait for {self.wait}"


ObservedWork = Launch | Transfer | Store | Poll
Effect = ObservedWork | Sync


def is_prefetch(dma: Packet) -> bool:
    """Whether a DMA changes no memory. It may still fill the L2 cache, or wait for earlier DMA."""
    if dma.value("dst_sel") == "NOWHERE" or not dma.number("byte_count"):
        return True
    return dma.value("src_sel") != "DATA" and not (dma.number("src_address") ^ dma.number("dst_address")) & ADDRESS_MASK


class _Effects:
    """Collects the effects of packets, in the order in which they run."""

    def __init__(self, gpu: Gpu, description: str | None, rings: Container[str]) -> None:
        self.effects: list[Effect] = []
        self._chip = gpu.chip
        self._rings = rings
        self._conditions = Conditions(self._chip.predicate_address_bits)
        self._released: dict[int | None, list[tuple[int, int]]] = {}  # By address: actions, and their effect.
        # Where the driver is not known, scratch memory tells: nothing else sets the first user data of the others.
        is_known = mesa_series(description) in DRIVERS
        self._lacks_reserved = is_known and not nearest_driver(description).reserved_user_data(self._chip)
        drivers = [nearest_driver(description)] if is_known else DRIVERS.values()
        self._may_lack_reserved = not all(driver.reserved_user_data(self._chip) for driver in drivers)
        self._scratch_registers = [
            registers_of(gpu)[f"COMPUTE_{name}"].offset for name in ("USER_DATA_0", "TMPRING_SIZE")
        ]
        self._second_eop: Packet | None = None
        self._fences: set[int] = set()
        self._loaded_from: int | None = None
        self._asked: dict[bytes, tuple[int, range | None]] = {}

    def launch(self, launch: Launch) -> None:
        launch.condition, launch.loaded_from = self._conditions.of(launch.packet), self._loaded_from
        if self._may_lack_reserved and launch.is_dispatch:
            first, ring = map(launch.registers.get, self._scratch_registers)
            launch.has_reserved_registers = not self._lacks_reserved and (first is None or bool(ring))
        if launch.packet.name == "DISPATCH_INDIRECT" and (address := dispatch_state(launch).indirect_address):
            launch.arguments = self._conditions.source_of(address & ADDRESS_MASK, 3, launch.condition)
        self.effects.append(launch)

    def take(self, packet: Packet) -> None:
        name = packet.name
        if name in OPERATIONS:
            address, size = (write.address, write.size) if (write := memory_write(packet)) else (0, 0)
            self.effects.append(Operation(packet, address, size, "other", None, 0, None, False))
        elif name in ("DMA_DATA", "CP_DMA"):
            self._dma(packet)
        elif name == "WRITE_DATA":
            self._write(packet)
        elif name in CONDITIONAL:
            if packet.buffer not in self._rings:  # The kernel's own, with which it drops a preempted job.
                self._conditions.take(packet)
        elif name == "LOAD_SH_REG_INDEX":
            self._loaded_from = packet.number("address") & ADDRESS_MASK
        elif name in SYNCHRONISING:
            self._synchronise(packet)
        else:
            self._store(packet, 0)

    def _is_drivers(self, packet: Packet, address: int) -> bool:
        return packet.buffer in self._rings or address >> 32 == (self._chip.address32_base & ADDRESS_MASK) >> 32

    def _write(self, packet: Packet) -> None:
        fields = packet.fields
        if "address" not in fields or not isinstance(data := fields["data"], list):
            return
        if fields["addr_incr"] != "INCREMENT" and len(data) > 1:
            self._store(packet, 0)
            return
        address = packet.number("address") & ADDRESS_MASK
        is_own = packet.buffer in self._rings or (
            fields["engine_sel"] == "PFP" and not any(data) and self._is_drivers(packet, address)
        )
        bypasses, condition = not self._chip.cp_goes_through_l2, self._conditions.of(packet)
        self.effects.append(Transfer(packet, None, address, 4 * len(data), tuple(data), bypasses, condition, is_own))

    def _dma(self, packet: Packet) -> None:
        condition = self._conditions.of(packet)
        if not is_prefetch(packet):
            self.effects.append(self._moved_by(packet, condition))
        if packet.number("cp_sync"):
            self.effects.append(Sync(packet, flush_bits.WAIT_DMA))

    def _moved_by(self, packet: Packet, condition: Condition | None) -> Store | Transfer:
        numbers, fields, is_in_ring = packet.numbers(), packet.fields, packet.buffer in self._rings
        source, destination = numbers.get("src_address", 0) & ADDRESS_MASK, numbers["dst_address"] & ADDRESS_MASK
        is_fill, size = fields["src_sel"] == "DATA", numbers["byte_count"]
        if any(map(numbers.get, _DMA_IRREGULAR)) or "GDS" in (fields["src_sel"], fields["dst_sel"]):
            return Store(packet, destination, size, "other", None, 0, condition, is_in_ring)
        value = (numbers.get("data", source) & DWORD_MASK,) if is_fill else ()
        bypasses = fields["dst_sel"] != "ADDRESS_L2" or self._chip.dma_leaves_l2_stale
        transfer = Transfer(packet, None if is_fill else source, destination, size, value, bypasses, condition)
        realigns = transfer.may_only_realign and self._is_drivers(packet, destination)
        return transfer._replace(is_bookkeeping=is_in_ring or realigns)

    def _store(self, packet: Packet, after: int) -> int | None:
        write = memory_write(packet)
        if write is None:
            return None
        fields, address = packet.fields, write.address
        is_clock = "GPU_CLOCK" in (fields.get("data_sel"), fields.get("src_sel")) and write.size == 8
        is_own = packet.buffer in self._rings
        if packet.name == "COPY_DATA" and not is_clock:
            source = packet.number("src_address") & ADDRESS_MASK if "src_address" in fields else None
            self._conditions.copy(packet, address, source, write.value)
            is_own = self._is_drivers(packet, address)
        elif packet.name == "EVENT_WRITE":
            is_own = self._is_drivers(packet, address)
        elif after & flush_bits.FLUSH_TARGETS or is_own:
            is_own = True
            self._fences.add(address)
        last = self.effects[-1] if self.effects else None
        if (
            packet.name == "EVENT_WRITE_EOP"
            and self._chip.needs_double_eop
            and isinstance(last, Store)
            and last.packet.data[:16] == packet.data[:16]
            and not last.value
            and last.packet is not self._second_eop
            and last.packet.offset + 6 == packet.offset
        ):
            self.effects.pop()  # Gfx7 and gfx8 need each of these twice.
            self._second_eop = packet
        kind: Literal["value", "clock", "other"] = "clock" if is_clock else "other" if write.value is None else "value"
        self.effects.append(
            Store(packet, address, write.size, kind, write.value, after, self._conditions.of(packet), is_own)
        )
        return address

    def _synchronise(self, packet: Packet) -> None:
        if packet.data not in self._asked:
            self._asked[packet.data] = actions_of(fields := packet.fields), range_of(fields)
        actions, addresses = self._asked[packet.data]
        name, condition = packet.name, self._conditions.of(packet)
        if name in RELEASES:
            address = self._store(packet, actions)
            if condition is None:
                key = None if packet.number("pws_enable") else address or -1
                self._released.setdefault(key, []).append((actions, len(self.effects)))
            return
        released: list[tuple[int, int]] = []
        if wait := wait_of(packet):
            is_own = wait.address in self._fences or packet.buffer in self._rings
            released = self._released.pop(wait.address, [])
        elif name == "ACQUIRE_MEM" and packet.number("pws_ena2"):
            released = self._released.pop(None, [])
        elif name == "EVENT_WRITE" and len(packet.data) > 8:
            self._store(packet, 0)
        if condition is None:  # One that may be skipped counts for nothing.
            count = len(self.effects)
            for begun, since in released:
                if since == count:
                    actions |= begun
                else:
                    self.effects.append(Sync(packet, begun, None, since))
            if actions:
                self.effects.append(Sync(packet, actions, addresses))
        if wait:
            self.effects.append(Poll(packet, wait, condition, is_own))


def effects_of(
    stream: Stream, findings: list[Finding], snapshots: bool = True, generated: Generated | None = None
) -> list[Effect]:
    """The stream's findings are added to `findings`.

    Without `snapshots` a launch tells only what was `written` for it.
    """
    rings = {buffer.name for buffer in stream.dump.buffers if buffer.ring}
    effects = effects_in(
        stream.events(as_run=True), stream.gpu, stream.dump.driver, findings, rings, snapshots, generated
    )
    if any(buffer.rebuilt for buffer in stream.dump.buffers):
        for effect in effects:
            if isinstance(effect, Launch):
                effect.is_in_doubt = stream.lacks_dwords_of(effect.packet)
    return effects


def effects_in(
    events: Iterable[StreamEvent],
    gpu: Gpu,
    driver: str | None,
    findings: list[Finding],
    rings: Container[str] = (),
    snapshots: bool = False,
    generated: Generated | None = None,
) -> list[Effect]:
    """`driver` is the driver's description of itself, and `rings` names the buffers that are the kernel's."""
    found = _Effects(gpu, driver, rings)
    for event in run_state(
        events, _WATCHED, snapshots=snapshots, writers=snapshots, afresh=not snapshots, generated=generated
    ):
        if isinstance(event, Launch):
            found.launch(event)
        elif isinstance(event, Finding):
            findings.append(event)
        else:
            found.take(event)
    return found.effects


def describe(launch: Launch) -> str:
    """A dispatch or a draw in a phrase."""
    if launch.packet.name == "INDIRECT_BUFFER":
        return "a call of generated packets"
    return str(dispatch_state(launch)) if isinstance(launch, DispatchLaunch) else describe_draw(launch)
