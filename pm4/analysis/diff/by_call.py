"""What two versions of the driver write for each call of one trace."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef

if TYPE_CHECKING:
    from pm4.lowering.lowered import Lowered
Written = dict[str, str]  # The names of registers and packets, each with the reason for it.


@dataclass
class CallChange:
    """How the packets of a `call` differ, and of `count` like calls in all.

    Where both `only_a` and `only_b` are empty, the same things are written in other packets or in another order.
    """

    call: CommandRef
    dwords: tuple[int, int]
    only_a: Written
    only_b: Written
    count: int = 1


def _by_call(lowered: "Lowered") -> dict[CommandRef, list[Packet]]:
    packets = defaultdict(list)
    submitted = (ib for submission in lowered.submissions for ib in submission.ibs)
    for ib in {ib.name: ib for ib in (*submitted, *lowered.ibs)}.values():
        for packet in ib.packets:
            if packet.origin and packet.name != "NOP":
                packets[packet.origin.command].append(packet)
    return packets


def _names(packet: Packet) -> list[str]:
    event = packet.fields.get("event_type")
    return [write.name for write in packet.registers] or [f"{packet.name} {event}" if event else packet.name]


def _written(packets: Iterable[Packet]) -> Written:
    return {name: packet.origin.why for packet in packets if packet.origin for name in _names(packet)}


def call_changes(first: "Lowered", second: "Lowered") -> list[CallChange]:
    """The calls whose packets differ in more than values and padding."""
    sides = _by_call(first), _by_call(second)
    changes: dict[object, CallChange] = {}
    for call in sides[0] | sides[1]:
        a, b = (side.get(call, []) for side in sides)
        if list(map(_names, a)) == list(map(_names, b)):
            continue
        in_a, in_b = _written(a), _written(b)
        change = CallChange(
            call,
            (sum(len(packet.dwords) for packet in a), sum(len(packet.dwords) for packet in b)),
            {name: why for name, why in in_a.items() if name not in in_b},
            {name: why for name, why in in_b.items() if name not in in_a},
        )
        like = changes.setdefault((call.cmd, change.dwords, *change.only_a, None, *change.only_b), change)
        if like is not change:
            like.count += 1
    return list(changes.values())
