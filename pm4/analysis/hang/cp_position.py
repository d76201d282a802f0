"""Where the command processor stood: by its registers, or by a ring's pointers."""

import re
from typing import NamedTuple

from pm4.packets.packet import Packet
from pm4.stream.dump import DumpBuffer
from pm4.stream.follow_ibs import AddressMap, is_pending
from pm4.stream.hang_record import CHIP, HangRecord
from pm4.stream.packet_runs import Framed
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK


class RingSubmission(NamedTuple):
    """A ring's packets up to one of the kernel's fences. `fence` is None if the dump ends before it."""

    offset: int
    fence: int | None
    calls: list[Packet]
    is_pending: bool


class Fetching(NamedTuple):
    """What the command processor's registers say of the IB that it is in."""

    registers: str
    address: int
    fetched: int
    size: int
    buffer: DumpBuffer | None
    at: int  # The index in the buffer of the last dword fetched.


def _is_kernels_fence(framed: Framed, number: int, packet: Packet) -> bool:
    """SDMA writes a user's fence as two halves, and the kernel's as one dword, with the interrupt right behind it."""
    if packet.name != "FENCE":
        return packet.fields.get("int_sel") == "INTERRUPT_AFTER_WRITE"
    before, after = framed.packet(max(number - 1, 0)), framed.packet(min(number + 1, len(framed) - 1))
    is_upper_half = before.name == "FENCE" and before.number("address") + 4 == packet.number("address")
    return after.name == "TRAP" and not is_upper_half


def submissions_of(framed: Framed) -> list[RingSubmission]:
    """Only the kernel's own fence raises an interrupt. Those with no IB, such as a VM flush, join the next."""
    found: list[RingSubmission] = []
    calls: list[Packet] = []
    start = None
    for number in range(len(framed)):
        if framed.start(number + 1) - framed.start(number) == 1:
            continue
        packet = framed.packet(number)
        start = packet.offset if start is None and packet.name != "NOP" else start
        if packet.name.startswith("INDIRECT"):
            calls.append(packet)
        elif calls and start is not None and _is_kernels_fence(framed, number, packet):
            found.append(RingSubmission(start, packet.number("data"), calls, is_pending(framed, number)))
            calls, start = [], None
    ring = framed.buffer.ring
    if calls and ring and start is not None:
        found.append(RingSubmission(start, None, calls, ring.is_pending(calls[-1].offset)))
    return found


def _engines_per_die(record: HangRecord) -> int:
    """A ring such as sdma1.2 is named after its die and its engine there. MI300's dies have four, and gfx1250's two."""
    names = (name for block in record.registers.values() for name in block)
    return 4 if any(name.startswith("SDMA_GFX_") for name in names) else 2


def blocks_of(ring: str | None, record: HangRecord) -> list[str]:
    """The blocks of a dump's registers that describe this ring, the most particular first.

    The chip-wide ones seem to be those of the first graphics pipe, so they count for no other ring.
    """
    if found := re.fullmatch(r"comp_(?:(\d{1,3})\.)?(\d{1,3})\.(\d+\.\d+)", ring or ""):
        return [
            f"{f'xcc {found[1]} ' if found[1] else ''}mec {int(found[2]) - 1}.{found[3]}"
        ]  # The dump counts from 0.
    if found := re.fullmatch(r"(?:sdma|page)(\d{1,2})(?:\.(\d))?", ring or ""):
        return [f"sdma {int(found[1]) * _engines_per_die(record) + int(found[2]) if found[2] else found[1]}"]
    if found := re.fullmatch(r"gfx_(\d+\.\d+\.\d+)", ring or ""):
        return [f"me {found[1]}", CHIP] if found[1] == "0.0.0" else [f"me {found[1]}"]
    return [CHIP] if ring in (None, "gfx") else []


def registers_of_ring(record: HangRecord, ring: str | None) -> dict[str, int]:
    """SDMA's registers lose the names of their engine and queue, which each chip spells in another way."""
    queue = "PAGE" if ring and ring.startswith("page") else "GFX|QUEUE0"
    registers: dict[str, int] = {}
    for block in reversed(blocks_of(ring, record)):
        for name, value in record.registers.get(block, {}).items():
            registers[re.sub(rf"^SDMA\d?_(?:SDMA_)?(?:{queue})_", "SDMA_", name)] = value
    return registers


def repeated_header(record: HangRecord, ring: str | None) -> int | None:
    """The header that fills the whole of an engine's header dump, as that of a wait does while it polls."""
    dumps = (headers for block in blocks_of(ring, record) for headers in record.headers.get(block, {}).values())
    return next((headers[0] for headers in dumps if len(headers) >= 4 and len(set(headers)) == 1), None)


def live_rptr(record: HangRecord, buffer: DumpBuffer) -> tuple[str, int] | None:
    """A ring's own rptr is written back late. A register's counts if it lies between that one and wptr."""
    ring, known = buffer.ring, registers_of_ring(record, buffer.name.partition("#")[0])
    name = next(
        (name for name in ("CP_HQD_PQ_RPTR", "CP_GFX_HQD_RPTR", "CP_RB_RPTR", "SDMA_RB_RPTR") if name in known), None
    )
    if name is None or ring is None or not ring.size or ring.rptr is None or ring.wptr is None:
        return None
    rptr = known[name] // (4 if name.startswith("SDMA") else 1) % ring.size
    return (name, rptr) if rptr != ring.rptr and (rptr == ring.wptr or ring.is_pending(rptr)) else None


def find_ib(buffers: list[DumpBuffer], address: int, vmid: int | None) -> tuple[DumpBuffer, int] | None:
    """A capture has an address many times over, and then the last submission is the likeliest."""
    addresses = AddressMap(buffers)
    submissions = dict.fromkeys([None, *(buffer.submission for buffer in reversed(buffers))])
    return next(filter(None, (addresses.find(address, vmid, submission) for submission in submissions)), None)


def fetching(stream: Stream, known: dict[str, int]) -> Fetching | None:
    candidates = [
        (name, known.get(f"{name}_BASE_LO"), known.get(f"{name}_BASE_HI"), size - left, size)
        for name in ("CP_IB2", "CP_IB1")
        if (size := known.get(f"{name}_CMD_BUFSZ", 0) & 0xF_FFFF)
        and ((left := known.get(f"{name}_BUFSZ", 0) & 0xF_FFFF) or name == "CP_IB1")
    ]
    size = known.get("CP_HQD_IB_CONTROL", 0) & 0xF_FFFF
    candidates.append(
        (
            "CP_HQD_IB",
            known.get("CP_HQD_IB_BASE_ADDR"),
            known.get("CP_HQD_IB_BASE_ADDR_HI"),
            known.get("CP_HQD_IB_RPTR", 0),
            size,
        )
    )
    # IB_OFFSET counts bytes. Linux dumps no size for SDMA.
    sdma = known.get("SDMA_IB_BASE_LO"), known.get("SDMA_IB_BASE_HI"), known.get("SDMA_IB_OFFSET", 0) // 4
    candidates.append(("SDMA_IB", *sdma, known.get("SDMA_IB_SIZE", 0)))
    for name, low, high, fetched, size in candidates:
        if low or high:
            address = ((high or 0) << 32 | (low or 0)) & ADDRESS_MASK
            buffer, index = find_ib(stream.dump.buffers, address, None) or (None, 0)
            return Fetching(name, address, max(fetched, 0), size, buffer, index + max(fetched, 1) - 1)
    return None
