"""Where a stream stopped by RADV's trace points: it writes a counter to memory, and marks the place with a NOP."""

from typing import NamedTuple

from pm4.packets.packet import Packet
from pm4.stream.hang_record import HangRecord
from pm4.stream.stream import Stream

_MARK = 0xCAFE
_ID_MASK = 0xFFFF  # A marker holds no more of the counter.


class TracePoint(NamedTuple):
    """`counter` is the address that it writes. Secondaries have one of their own, and each counts from 1."""

    id: int
    packet: Packet
    counter: int | None


class Stretch(NamedTuple):
    """The GPU has passed `after`, and not `before`. None is the start or the end of what the dump holds."""

    after: TracePoint | None
    before: TracePoint | None
    is_in_doubt: bool = False  # Several markers have the same 16 bits.
    is_narrowed: bool = False  # By the secondaries' counter.


def trace_points(stream: Stream) -> list[TracePoint]:
    points, previous = [], None
    for packet in stream:
        if packet.name == "NOP" and len(packet.data) == 8 and packet.dwords[1] >> 16 == _MARK:
            number, counter = packet.dwords[1] & _ID_MASK, None
            if previous and previous.name == "WRITE_DATA" and previous.dwords[-1] & _ID_MASK == number:
                number, counter = previous.dwords[-1], previous.number("address")
            points.append(TracePoint(number, packet, counter))
        previous = packet
    return points


def stretch_of(points: list[TracePoint], record: HangRecord) -> Stretch:
    last = record.last_trace_point or 0
    primary = min((point.counter for point in points if point.counter is not None), default=None)
    own = [i for i, point in enumerate(points) if point.counter in (primary, None)]
    reached = [i for i in own if points[i].id == (last if points[i].counter else last & _ID_MASK)] if last else []
    start = reached[0] if reached else max((i for i in own if points[i].id < last), default=-1)
    end = next((i for i in own if i > start), len(points))
    inner = [i for i in range(start + 1, end) if points[i].id == record.last_secondary_trace_point]
    is_narrowed = len(inner) == 1
    if is_narrowed:
        start, end = inner[0], inner[0] + 1
    return Stretch(
        points[start] if start >= 0 else None, points[end] if end < len(points) else None, len(reached) > 1, is_narrowed
    )
