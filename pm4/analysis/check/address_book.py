"""One object has one address, and different objects have different ones."""

from collections.abc import Iterator, Mapping

from pm4.analysis.check.packet_match import slots
from pm4.analysis.check.verdict import Sighting
from pm4.packets.packet import Packet
from pm4.support.dwords import ADDRESS_MASK

_SIZED = ("buffer ", "event ", "query pool ")  # The trace gives their sizes.
_ADDRESS_BITS = (1 << 64) - 1


class AddressBook:
    """Where the dump has each thing that the trace left open. Packets may show only some bits of an address."""

    def __init__(self, identities: dict[str, str]) -> None:
        self._identities = identities
        self._known: dict[str, tuple[int, int, Packet]] = {}  # The mask of known bits, the bits, and who showed them.
        self._owners: dict[tuple[str, int, int], str] = {}

    def learn(self, expected: Packet, actual: Packet) -> Iterator[str]:
        """Take in a packet's addresses, and word each that contradicts an earlier one."""
        seen: dict[tuple[str, int], tuple[int, int, str]] = {}
        for slot in slots(expected):
            if slot.unresolved.symbol:
                key = (slot.unresolved.symbol, slot.unresolved.offset)
                mask, bits, label = seen.get(key, (0, 0, slot.label))
                more = (
                    slot.field.mask >> slot.field.shift | (1 << slot.field.low - slot.field.shift) - 1
                ) << slot.unresolved.shift
                seen[key] = (
                    (mask | more) & (ADDRESS_MASK if slot.unresolved.shift % 32 else _ADDRESS_BITS),
                    bits | slot.read(actual) << slot.unresolved.shift,
                    label,
                )
        for (symbol, offset), (mask, bits, label) in seen.items():
            # An offset can be taken off only if the packet shows the bits that it would carry from.
            if not offset % (mask & -mask) and (problem := self.bind(symbol, mask, (bits - offset) & mask, actual)):
                yield f"{label} {problem}"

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

    def contradicts(self, seen: Sighting) -> bool:
        """Whether the address is known to be another. It is not taken in."""
        _, placed, found, mask = seen
        if not placed.symbol:
            return bool((found ^ placed.stand_in) & mask)
        known_mask, base, _ = self._known.get(placed.symbol, (0, 0, None))
        return bool((found - placed.offset ^ base) & known_mask & mask)

    def sight(self, seen: Sighting, packet: Packet) -> str | None:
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
