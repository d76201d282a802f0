"""Where the command processor stood: by its registers, by RADV's trace points, or by a ring's pointers."""

import re
from typing import NamedTuple

from pm4.packets.packet import Packet
from pm4.stream.dump import DumpBuffer, HangRecord
from pm4.stream.follow_ibs import AddressMap, is_pending
from pm4.stream.packet_runs import Framed, Run
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK

_TRACE_POINT = 0xCAFE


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


class TracePoint(NamedTuple):
    id: int
    packet: Packet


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
        if packet.name.startswith("INDIRECT_BUFFER"):
            calls.append(packet)
        elif calls and start is not None and packet.fields.get("int_sel") == "INTERRUPT_AFTER_WRITE":
            found.append(RingSubmission(start, packet.number("data"), calls, is_pending(framed, number)))
            calls, start = [], None
    ring = framed.buffer.ring
    if calls and ring and start is not None:
        found.append(RingSubmission(start, None, calls, ring.is_pending(calls[-1].offset)))
    return found


def _registers_of_ring(record: HangRecord) -> dict[str, int]:
    """The chip's registers, with those of the ring's own queue over them."""
    registers = dict(record.registers.get("", {}))
    if queue := re.fullmatch(r"(gfx|comp)_(\d{1,3})\.(\d+\.\d+)", record.ring or ""):
        if queue[1] == "comp":  # The others describe the graphics queue. The dump counts these engines from 0.
            return record.registers.get(f"mec {int(queue[2]) - 1}.{queue[3]}", {})
        registers |= record.registers.get(f"me {queue[2]}.{queue[3]}", {})
    return registers


def fetching(stream: Stream) -> Fetching | None:
    if stream.dump.hang is None:
        return None
    known = _registers_of_ring(stream.dump.hang)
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
    for name, low, high, fetched, size in candidates:
        if low or high:
            address = ((high or 0) << 32 | (low or 0)) & ADDRESS_MASK
            buffer, index = AddressMap(stream.dump.buffers).find(address, None, None) or (None, 0)
            return Fetching(name, address, max(fetched, 0), size, buffer, index + max(fetched, 1) - 1)
    return None


def trace_points(stream: Stream) -> list[TracePoint]:
    return [
        TracePoint(packet.dwords[1] & 0xFFFF, packet)
        for event in stream.events()
        if isinstance(event, Run)
        for packet in event.packets()
        if packet.name == "NOP" and len(packet.data) == 8 and packet.dwords[1] >> 16 == _TRACE_POINT
    ]
