"""Which thing an address of the first dump lies in, so that the second may have it elsewhere."""

from bisect import bisect_right
from collections.abc import Iterator

from pm4.analysis.compare.addresses import AddressBook, Place, Placed, Places
from pm4.analysis.compare.steps import Side, Step
from pm4.execution.registers import Launch
from pm4.stream.dump import Dump
from pm4.stream.memory import DumpMemory
from pm4.support.dwords import ADDRESS_MASK


class DumpPlaces:
    """Objects that both dumps name go by their names.

    Any other address has to stand for one of the other dump's throughout.
    """

    def __init__(self, first: Dump, second: Dump) -> None:
        self.identities: dict[str, str] = {}
        self.book = AddressBook(self.identities)
        mine, theirs = ({thing.symbol: thing for thing in _named(dump)} for dump in (first, second))
        # A real program frees memory and takes it again, so there an address does not tell which object is meant.
        shared = [thing for name, thing in mine.items() if name in theirs]
        self._is_alike = bool(shared) and all(thing.address == theirs[thing.symbol].address for thing in shared)
        self._in_both: set[int] = set()
        self._named = Places(mine.values())
        self._is_named = theirs.__contains__
        self.others = Places(theirs.values())
        self.memory: DumpMemory | None = None  # That of the first dump, at the work that is being compared.
        if len({thing.address for thing in mine.values()}) == len(mine) and len(
            {thing.address for thing in theirs.values()}
        ) == len(theirs):
            self.identities |= {name: name for name in mine}
        for name in mine.keys() & theirs.keys():
            self.book.bind(name, name, theirs[name].address)

    def note_operands(self, first: Side, second: Side) -> None:
        """Two dumps that name nothing, and move data between the very same addresses, mean the same things by them."""
        mine, theirs = (
            {address for step in side.steps if not isinstance(step.work, Launch) for address in _operands(step)}
            for side in (first, second)
        )
        if mine == theirs and not self.identities:
            self._in_both = mine

    def at(self, address: int) -> Place | None:
        if place := self._named.at(address):
            return None if self._is_alike and self._is_named(place.symbol) else place
        if address & ADDRESS_MASK in self._in_both:
            return None
        mapped = self.memory.buffer_at(address) if self.memory else None
        start = mapped.start if mapped else address & ADDRESS_MASK
        self.identities.setdefault(symbol := f"what A has at {start:#x}", symbol)
        return Place(symbol, (address & ADDRESS_MASK) - start)

    def name_of(self, address: int) -> str | None:
        place = self._named.at(address)
        return place.symbol if place else None


def _operands(step: Step) -> list[int]:
    return [address & ADDRESS_MASK for address in step.packet.addresses().values()]


def _named(dump: Dump) -> Iterator[Placed]:
    """An image reaches up to whatever follows it."""
    yield from (Placed(start, size, name) for start, size, name in dump.named_ranges)
    images = {
        name: address & ADDRESS_MASK for name, address in (dump.facts.image_addresses if dump.facts else {}).items()
    }
    starts = sorted({*images.values(), *(named.start for named in dump.named_ranges)})
    for name, start in images.items():
        following = bisect_right(starts, start)
        yield Placed(
            start, min(starts[following] - start if following < len(starts) else _LARGEST_IMAGE, _LARGEST_IMAGE), name
        )


_LARGEST_IMAGE = 1 << 32
