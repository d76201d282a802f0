"""Which dword in memory decides whether a packet runs, through the copies that drivers make of it."""

from typing import NamedTuple

from pm4.packets.packet import Packet
from pm4.support.dwords import ADDRESS_MASK

CONDITIONAL = frozenset({"SET_PREDICATION", "COND_EXEC"})


class Condition(NamedTuple):
    """The packet runs if the dword is not zero or, if inverted, zero. `mask` has the address bits that are known."""

    address: int
    is_inverted: bool = False
    mask: int = ADDRESS_MASK

    def __str__(self) -> str:
        return f"only if the dword at {self.address:#x} is {'zero' if self.is_inverted else 'not zero'}"


UNKNOWN_CONDITION = Condition(0, mask=0)  # An occlusion query, say, or 64 bits of which one half is unknown.


class Conditions:
    """Feed it a queue's packets in order."""

    def __init__(self, predicate_address_bits: int) -> None:
        self._mask = (1 << predicate_address_bits) - 1 & ADDRESS_MASK
        self._predicate: Condition | None = None
        self._skips: list[tuple[str, range, Condition]] = []
        self._copies: dict[int, Condition] = {}  # By the address's low bits: the dword that it stands for.
        self._guarded: dict[int, tuple[Condition, int]] = {}  # Copies that are made only under a condition.
        self._ones: set[int] = set()

    def take(self, packet: Packet) -> None:
        numbers = packet.numbers()
        address = numbers["address"] & ADDRESS_MASK
        copied = self._copies.get(address & self._mask)
        if packet.name == "COND_EXEC":
            start = packet.offset + len(packet.data) // 4
            self._skips = [skip for skip in self._skips if skip[0] == packet.buffer and packet.offset in skip[1]]
            self._skips.append(
                (packet.buffer, range(start, start + numbers["exec_count"]), copied or Condition(address))
            )
        elif (operation := packet.fields["pred_op"]) == "CLEAR":
            self._predicate = None
        elif operation == "BOOL32" or (operation == "BOOL64" and copied):
            tested = copied or Condition(address, mask=self._mask)
            self._predicate = tested._replace(is_inverted=tested.is_inverted != (not numbers["pred_bool"]))
        else:
            self._predicate = UNKNOWN_CONDITION

    def copy(self, packet: Packet, destination: int, source: int | None, value: int | None) -> None:
        """A COPY_DATA. Writing 1, and then 0 under a condition, inverts that condition."""
        key, condition = destination & self._mask, self.of(packet)
        self._copies.pop(key, None)
        self._guarded.pop(key, None)
        if source is not None and condition is None:
            self._copies[key] = Condition(source)
        elif source is not None and condition:
            self._guarded[key] = condition, source
        elif condition and value == 0 and key in self._ones:
            self._copies[key] = condition._replace(is_inverted=not condition.is_inverted)
        (self._ones.add if value and condition is None else self._ones.discard)(key)

    def source_of(self, address: int, count: int, condition: Condition | None) -> int:
        """Where these dwords were copied from, for a reader under this condition, or else their own address."""
        sources = []
        for key in (address + 4 * i & self._mask for i in range(count)):
            copied, (guard, source) = self._copies.get(key), self._guarded.get(key, (None, -1))
            sources.append(copied.address if copied else source if guard == condition else -1)
        return sources[0] if sources == [sources[0] + 4 * i for i in range(count)] else address

    def of(self, packet: Packet) -> Condition | None:
        if not (self._predicate or self._skips):
            return None
        found = [self._predicate] if self._predicate and packet.data[0] & 1 else []
        for buffer, offsets, condition in self._skips:
            if buffer == packet.buffer and packet.offset in offsets:
                is_whole = packet.offset + len(packet.data) // 4 <= offsets.stop
                found.append(condition if is_whole else UNKNOWN_CONDITION)
        return None if not found else found[0] if len(set(found)) == 1 else UNKNOWN_CONDITION
