"""Comparing addresses. One object has one address, and different objects have different ones."""

from bisect import bisect_right
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import NamedTuple

from pm4.analysis.compare.differences import Difference
from pm4.support.dwords import ADDRESS_MASK, LOW_ADDRESS_BITS


class Place(NamedTuple):
    """So many bytes into a thing whose address in the subject may be another than in the reference."""

    symbol: str
    offset: int


class Placed(NamedTuple):
    """Where the reference has a thing."""

    address: int
    size: int
    symbol: str


class Places:
    """Finds the thing that an address of the reference's lies in."""

    def __init__(self, placed: Iterable[Placed]) -> None:
        self._placed = sorted(thing._replace(address=thing.address & LOW_ADDRESS_BITS) for thing in placed)
        self._starts = [thing.address for thing in self._placed]

    def at(self, address: int) -> Place | None:
        at = bisect_right(self._starts, address & LOW_ADDRESS_BITS) - 1
        offset = (address & LOW_ADDRESS_BITS) - self._starts[at] if at >= 0 else -1
        return Place(self._placed[at].symbol, offset) if 0 <= offset < max(self._placed[at].size, 1) else None


class AddressBook:
    """Where the subject has each thing, as far as its packets have shown. They may show only some bits of an address.

    Two symbols with different `identities` cannot have one address.
    """

    def __init__(self, identities: Mapping[str, str]) -> None:
        self._identities = identities
        self._known: MutableMapping[str, tuple[int, int]] = {}  # The mask of known bits, and the bits.
        self._owners: MutableMapping[tuple[int, int], str] = {}

    def bind(self, what: str, symbol: str, base: int, mask: int = ADDRESS_MASK) -> Difference | None:
        """Take in that a thing starts at `base`. `what` is the field that says so."""
        base &= mask
        known_mask, known = self._known.get(symbol, (0, 0))
        if (known ^ base) & known_mask & mask:
            return Difference(f"{what}, the start of {symbol},", known, base, reason="an earlier packet puts it there")
        self._known[symbol] = known_mask | mask, known | base
        if (identity := self._identities.get(symbol)) and mask & 0xFF00:
            other = self._owners.setdefault((mask, base), symbol)
            if self._identities.get(other) != identity:
                return Difference(what, f"in {symbol}", f"the address of {other}")
        return None

    def sight(self, what: str, place: Place, found: int, mask: int = ADDRESS_MASK) -> Difference | None:
        """An offset can be taken off only if the packet shows the bits that it would carry from."""
        if place.offset % (mask & -mask):
            return None
        return self.bind(what, place.symbol, found - place.offset, mask)

    def draft(self) -> "AddressBook":
        """A book that knows all that this one does, and keeps what it learns to itself."""
        draft = AddressBook(self._identities)
        draft._known, draft._owners = ChainMap({}, self._known), ChainMap({}, self._owners)
        return draft

    def address(self, symbol: str) -> int | None:
        mask, base = self._known.get(symbol, (0, 0))
        return base & ADDRESS_MASK if mask & ADDRESS_MASK == ADDRESS_MASK else None

    def forget(self, is_kept: Callable[[str], bool]) -> None:
        self._known = {symbol: known for symbol, known in self._known.items() if is_kept(symbol)}

    def overlaps(self, sizes: Mapping[str, int]) -> Iterator[Difference]:
        """Different objects of these sizes that the subject has put partly in the same place."""
        placed = sorted(
            (address, symbol)
            for symbol in sizes
            if symbol in self._identities and (address := self.address(symbol)) is not None
        )
        end, last = 0, ""
        for address, symbol in placed:
            if address < end:
                yield Difference(f"the address of {symbol}", "apart from all others", f"{address:#x}, inside {last}")
            end, last = max((end, last), (address + sizes[symbol], symbol))
