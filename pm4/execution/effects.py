"""What a stream does, whatever packets it takes to say so: launches, transfers, waits and cache actions."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.draw_state import describe_draw
from pm4.execution.memory import MEMORY_WRITERS, WAITS, memory_write, wait_of
from pm4.execution.registers import DispatchLaunch, Launch, run_state
from pm4.hardware import flush_bits
from pm4.hardware.chips import DMA_ALIGNMENT
from pm4.packets.layout import Fields
from pm4.packets.packet import Packet
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import Finding

_OF_FIELDS = {
    "gli_inv": flush_bits.INVALIDATE_INSTRUCTIONS,
    "sh_icache_action_ena": flush_bits.INVALIDATE_INSTRUCTIONS,
    "glk_inv": flush_bits.INVALIDATE_SCALAR,
    "sh_kcache_action_ena": flush_bits.INVALIDATE_SCALAR,
    "glv_inv": flush_bits.INVALIDATE_VECTOR,
    "tcl1_action_ena": flush_bits.INVALIDATE_VECTOR,
    "gl1_inv": flush_bits.INVALIDATE_GL1,
    "gl2_wb": flush_bits.WRITE_BACK_L2,
    "tc_wb_action_ena": flush_bits.WRITE_BACK_L2,
    "gl2_inv": flush_bits.INVALIDATE_L2,
    "tc_action_ena": flush_bits.INVALIDATE_L2 | flush_bits.WRITE_BACK_L2,
    "cb_action_ena": flush_bits.FLUSH_COLOUR,
    "db_action_ena": flush_bits.FLUSH_DEPTH,
}
_ALL_SHADERS = flush_bits.WAIT_COMPUTE | flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX
_OF_EVENTS = {
    "CS_PARTIAL_FLUSH": flush_bits.WAIT_COMPUTE,
    "CS_DONE": flush_bits.WAIT_COMPUTE,
    "PS_PARTIAL_FLUSH": flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX,
    "PS_DONE": flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX,
    "VS_PARTIAL_FLUSH": flush_bits.WAIT_VERTEX,
    "BOTTOM_OF_PIPE_TS": _ALL_SHADERS,
    "CACHE_FLUSH_TS": _ALL_SHADERS,
    "FLUSH_AND_INV_CB_DATA_TS": _ALL_SHADERS | flush_bits.FLUSH_COLOUR,
    "FLUSH_AND_INV_DB_DATA_TS": _ALL_SHADERS | flush_bits.FLUSH_DEPTH,
    "CACHE_FLUSH_AND_INV_TS_EVENT": _ALL_SHADERS | flush_bits.FLUSH_TARGETS,
}
RELEASES = ("RELEASE_MEM", "EVENT_WRITE_EOP", "EVENT_WRITE_EOS")
SYNCHRONISING = frozenset({"EVENT_WRITE", "ACQUIRE_MEM", "SURFACE_SYNC", *RELEASES, *WAITS})


class Sync(NamedTuple):
    """Actions that are complete before the next packet starts."""

    packet: Packet
    actions: int


class Transfer(NamedTuple):
    """By DMA or by WRITE_DATA. A copy has a `source`, and the others have their `data`."""

    packet: Packet
    source: int | None
    destination: int
    size: int
    data: tuple[int, ...]
    bypasses_l2: bool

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


Effect = Launch | Transfer | Sync


def actions_of(fields: Fields) -> int:
    """What a synchronising packet asks for. A release only starts its actions; a wait sees them done."""
    actions = _OF_EVENTS.get(str(fields.get("event_type")), 0)
    for name, action in _OF_FIELDS.items():
        if fields.get(name) not in (None, 0, "NOP"):
            actions |= action
    if fields.get("tc_md_action_ena") or fields.get("tc_inv_metadata_action_ena"):  # It narrows L2's to metadata.
        actions &= ~(flush_bits.INVALIDATE_L2 | flush_bits.WRITE_BACK_L2)
    return actions


def _transfers(packet: Packet) -> Iterator[Effect]:
    fields, chip = packet.fields, packet.layout.target.gpu.chip
    if packet.name == "WRITE_DATA":
        if "address" in fields and isinstance(data := fields["data"], list):
            bypasses = not chip.cp_goes_through_l2
            yield Transfer(packet, None, packet.number("address") & ADDRESS_MASK, 4 * len(data), tuple(data), bypasses)
        return
    source, destination = (packet.number(f"{end}_address") & ADDRESS_MASK for end in ("src", "dst"))
    is_fill, size = fields["src_sel"] == "DATA", packet.number("byte_count")
    is_prefetch = fields["dst_sel"] == "NOWHERE" or (not is_fill and source == destination)
    if size and not is_prefetch:
        value = ((packet.number("data") or source) & 0xFFFF_FFFF,) if is_fill else ()
        bypasses = fields["dst_sel"] != "ADDRESS_L2" or chip.dma_leaves_l2_stale
        yield Transfer(packet, None if is_fill else source, destination, size, value, bypasses)
    if fields["cp_sync"]:
        yield Sync(packet, flush_bits.WAIT_DMA)


def effects_of(stream: Stream, findings: list[Finding]) -> list[Effect]:
    """The stream's findings are added to `findings`."""
    effects: list[Effect] = []
    released: dict[int | None, int] = {}  # Actions under way, by the address that their end is written to.
    for event in run_state(stream.events(as_run=True), SYNCHRONISING | MEMORY_WRITERS):
        if isinstance(event, Finding):
            findings.append(event)
        elif isinstance(event, Launch):
            effects.append(event)
            released.clear()  # They say nothing of work that began after them.
        elif event.name in ("DMA_DATA", "CP_DMA", "WRITE_DATA"):
            effects += _transfers(event)
        elif event.name in RELEASES:
            write = memory_write(event)
            key = write.address if write and not event.number("pws_enable") else None
            released[key] = released.get(key, 0) | actions_of(event.fields)
        elif event.name in SYNCHRONISING:
            wait = wait_of(event)
            actions = released.pop(wait.address, 0) if wait else actions_of(event.fields)
            if event.name == "ACQUIRE_MEM" and event.number("pws_ena2"):
                actions |= released.pop(None, 0)
            if actions:
                effects.append(Sync(event, actions))
    return effects


def describe(launch: Launch) -> str:
    """A dispatch or a draw in a phrase."""
    return str(dispatch_state(launch)) if isinstance(launch, DispatchLaunch) else describe_draw(launch)
