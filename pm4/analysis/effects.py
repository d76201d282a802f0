"""What a stream does, whatever packets it takes to say so: launches, transfers, waits and cache actions."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.analysis.waits import MEMORY_WRITERS, WAITS, memory_write, wait_of
from pm4.hardware.generations import GFX9, GFX12
from pm4.lowering import caches
from pm4.lowering.program import DMA_ALIGNMENT
from pm4.packets.layout import Fields
from pm4.packets.packet import Packet
from pm4.stream.state import Launch, run_state
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import Finding

WAIT_DMA, INVALIDATE_GL1 = 1 << 16, 1 << 17  # Beside those of pm4.lowering.caches.
ACTION_NAMES = {
    caches.WAIT_COMPUTE: "wait for dispatches",
    caches.WAIT_PIXEL: "wait for pixel shaders",
    caches.WAIT_VERTEX: "wait for vertex shaders",
    WAIT_DMA: "wait for DMA",
    caches.INVALIDATE_INSTRUCTIONS: "invalidate the instruction cache",
    caches.INVALIDATE_SCALAR: "invalidate the scalar cache",
    caches.INVALIDATE_VECTOR: "invalidate the vector cache",
    INVALIDATE_GL1: "invalidate GL1",
    caches.WRITE_BACK_L2: "write back L2",
    caches.INVALIDATE_L2: "invalidate L2",
    caches.FLUSH_COLOUR: "flush colour targets",
    caches.FLUSH_DEPTH: "flush depth targets",
}
_OF_FIELDS = {
    "gli_inv": caches.INVALIDATE_INSTRUCTIONS, "sh_icache_action_ena": caches.INVALIDATE_INSTRUCTIONS,
    "glk_inv": caches.INVALIDATE_SCALAR, "sh_kcache_action_ena": caches.INVALIDATE_SCALAR,
    "glv_inv": caches.INVALIDATE_VECTOR, "tcl1_action_ena": caches.INVALIDATE_VECTOR,
    "gl1_inv": INVALIDATE_GL1,
    "gl2_wb": caches.WRITE_BACK_L2, "tc_wb_action_ena": caches.WRITE_BACK_L2,
    "gl2_inv": caches.INVALIDATE_L2, "tc_action_ena": caches.INVALIDATE_L2 | caches.WRITE_BACK_L2,
    "cb_action_ena": caches.FLUSH_COLOUR, "db_action_ena": caches.FLUSH_DEPTH,
}  # fmt: skip
_ALL_SHADERS = caches.WAIT_COMPUTE | caches.WAIT_PIXEL | caches.WAIT_VERTEX
_OF_EVENTS = {
    "CS_PARTIAL_FLUSH": caches.WAIT_COMPUTE, "CS_DONE": caches.WAIT_COMPUTE,
    "PS_PARTIAL_FLUSH": caches.WAIT_PIXEL | caches.WAIT_VERTEX, "PS_DONE": caches.WAIT_PIXEL | caches.WAIT_VERTEX,
    "VS_PARTIAL_FLUSH": caches.WAIT_VERTEX,
    "BOTTOM_OF_PIPE_TS": _ALL_SHADERS, "CACHE_FLUSH_TS": _ALL_SHADERS,
    "FLUSH_AND_INV_CB_DATA_TS": _ALL_SHADERS | caches.FLUSH_COLOUR,
    "FLUSH_AND_INV_DB_DATA_TS": _ALL_SHADERS | caches.FLUSH_DEPTH,
    "CACHE_FLUSH_AND_INV_TS_EVENT": _ALL_SHADERS | caches.FLUSH_TARGETS,
}  # fmt: skip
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
        """After an odd size, old chips need a dummy copy within a scrap of memory."""
        return self.size < DMA_ALIGNMENT and self.source == self.destination + DMA_ALIGNMENT

    def __str__(self) -> str:
        what = "copy" if self.source is not None else f"fill with {self.data[0]:#x}" if self.is_dma else "write"
        return f"a {what} of {self.size} bytes"


Effect = Launch | Transfer | Sync


def in_words(actions: int) -> str:
    return ", ".join(name for bit, name in ACTION_NAMES.items() if actions & bit)


def actions_of(fields: Fields) -> int:
    """What a synchronising packet asks for. A release only starts its actions; a wait sees them done."""
    actions = _OF_EVENTS.get(str(fields.get("event_type")), 0)
    for name, action in _OF_FIELDS.items():
        if fields.get(name) not in (None, 0, "NOP"):
            actions |= action
    if fields.get("tc_md_action_ena") or fields.get("tc_inv_metadata_action_ena"):  # It narrows L2's to metadata.
        actions &= ~(caches.INVALIDATE_L2 | caches.WRITE_BACK_L2)
    return actions


def _transfers(packet: Packet) -> Iterator[Effect]:
    fields, generation = packet.fields, packet.layout.target.generation
    if packet.name == "WRITE_DATA":
        if "address" in fields and isinstance(data := fields["data"], list):
            bypasses = not GFX9 <= generation < GFX12
            yield Transfer(packet, None, packet.number("address") & ADDRESS_MASK, 4 * len(data), tuple(data), bypasses)
        return
    source, destination = (packet.number(f"{end}_address") & ADDRESS_MASK for end in ("src", "dst"))
    is_fill, size = fields["src_sel"] == "DATA", packet.number("byte_count")
    is_prefetch = fields["dst_sel"] == "NOWHERE" or (not is_fill and source == destination)
    if size and not is_prefetch:
        value = ((packet.number("data") or source) & 0xFFFF_FFFF,) if is_fill else ()
        bypasses = fields["dst_sel"] != "ADDRESS_L2" or generation == GFX12
        yield Transfer(packet, None if is_fill else source, destination, size, value, bypasses)
    if fields["cp_sync"]:
        yield Sync(packet, WAIT_DMA)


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
