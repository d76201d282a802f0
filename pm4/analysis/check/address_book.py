"""One object has one address, and different objects have different ones."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pm4.analysis.check.packet_match import slots
from pm4.analysis.check.verdict import AddressUse
from pm4.packets.packet import Packet
from pm4.support.dwords import ADDRESS_MASK

_SIZED = ("buffer ", "event ", "query pool ")  # The trace gives their sizes.
_WITH_SIGN = (1 << 64) - 1  # Only an address that is not shifted has its 48 bits extended.


class _Part(NamedTuple):
    """Some bits of an address, and the field that has them."""

    label: str
    mask: int
    bits: int


def _parts_of_addresses(expected: Packet, actual: Packet) -> list[tuple[tuple[str, int], list[_Part]]]:
    """By symbol and offset. An address that a packet has twice, as a prefetch does, comes twice."""
    found: list[tuple[tuple[str, int], list[_Part]]] = []
    for slot in slots(expected):
        symbol, offset, shift = slot.unresolved.symbol, slot.unresolved.offset, slot.unresolved.shift
        if not symbol:
            continue
        # A field that drops an aligned address's lowest bits says that they are 0.
        width = slot.field.mask.bit_length() - slot.field.shift
        mask = (1 << width) - 1 << shift & (ADDRESS_MASK if shift % 32 else _WITH_SIGN)
        part = _Part(slot.label, mask, slot.read(actual) << shift & mask)
        halves = (parts for key, parts in found if key == (symbol, offset))
        if others := next((each for each in halves if not any(one.mask & part.mask for one in each)), None):
            others.append(part)
        else:
            found.append(((symbol, offset), [part]))
    return found


class AddressBook:
    """Where the dump has each thing that the trace left open. Packets may show only some bits of an address."""

    def __init__(self, identities: dict[str, str]) -> None:
        self._identities = identities
        self._known: dict[str, tuple[int, int, Packet]] = {}  # The mask of known bits, the bits, and who showed them.
        self._owners: dict[tuple[str, int, int], str] = {}

    def learn(self, expected: Packet, actual: Packet) -> Iterator[str]:
        """Take in a packet's addresses, and word each that contradicts an earlier one."""
        for (symbol, offset), parts in _parts_of_addresses(expected, actual):
            mask = sum(part.mask for part in parts)
            base = sum(part.bits for part in parts) - offset & mask
            # An offset can be taken off only if the packet shows the bits that it would carry from.
            if not offset % (mask & -mask) and (problem := self.bind(symbol, mask, base, actual)):
                yield f"{parts[0].label} {problem}"

    def bind(self, symbol: str, mask: int, base: int, packet: Packet) -> str | None:
        known_mask, known, first = self._known.get(symbol, (0, 0, packet))
        if (known ^ base) & known_mask & mask:
            return f"puts {symbol} at {base:#x}, but {first.name} at {first.place} puts it at {known:#x}"
        self._known[symbol] = known_mask | mask, known | base, first
        identity = self._identities.get(symbol)
        # Things of different kinds lie in different heaps, so the low bits of their addresses may well agree.
        kind = symbol.partition(" ")[0]
        other = self._owners.setdefault((kind, mask, base), symbol) if identity and mask & 0xFF00 else symbol
        if self._identities.get(other) != identity:
            return f"puts {symbol} at {base:#x}, where {other} is"
        return None

    def address(self, symbol: str) -> int | None:
        mask, base, _ = self._known.get(symbol, (0, 0, None))
        return base & ADDRESS_MASK if mask & ADDRESS_MASK == ADDRESS_MASK else None

    def contradicts(self, seen: AddressUse) -> bool:
        """Whether the address is known to be another. It is not taken in."""
        _, placed, found, mask = seen
        if not placed.symbol:
            return bool((found ^ placed.stand_in) & mask)
        known_mask, base, _ = self._known.get(placed.symbol, (0, 0, None))
        return bool((found - placed.offset ^ base) & known_mask & mask)

    def sight(self, seen: AddressUse, packet: Packet) -> str | None:
        """Take in one address, and word what is wrong with it."""
        what, placed, found, mask = seen
        if placed.symbol:
            clash = self.bind(placed.symbol, mask, (found - placed.offset) & mask, packet)
            return clash and f"for {what}, {packet.name} {clash}"
        if self.contradicts(seen):
            return f"{what} should be at {placed.stand_in & mask:#x}, and the dump has {found & mask:#x}"
        return None

    def overlaps(self, sizes: Mapping[str, int]) -> Iterator[tuple[str, Packet]]:
        """Different objects that the dump has put partly in the same place."""
        placed = sorted(
            (address, symbol)
            for symbol in self._identities
            if symbol.startswith(_SIZED) and (address := self.address(symbol)) is not None
        )
        end, last = 0, ""
        for address, symbol in placed:
            if address < end:
                yield f"the dump puts {symbol} at {address:#x}, inside {last}", self._known[symbol][2]
            end, last = max((end, last), (address + sizes[symbol], symbol))
