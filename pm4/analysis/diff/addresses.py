"""Whether two streams mean the same thing by two addresses."""

from collections.abc import Hashable, Iterator

from pm4.analysis.diff.comparison import Remark
from pm4.execution.names import AddressNames
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK

_UNNAMED = Remark(
    "whether different addresses are those of the same things: they were only held to each other", "unverified"
)


class AddressPairs:
    """Named objects go by their names. Other addresses must stand for each other throughout."""

    def __init__(self, a: Stream, b: Stream) -> None:
        self._names = [AddressNames(each.dump.named_ranges) for each in (a, b)]
        self._shared = {each.name for each in a.dump.named_ranges} & {each.name for each in b.dump.named_ranges}
        self._partners: tuple[dict[Hashable, Hashable], dict[Hashable, Hashable]] = ({}, {})

    def is_named(self, side: int, address: int) -> bool:
        return self._names[side].find(address) is not None

    def compare(self, what: str, a: int, b: int) -> Iterator[Remark]:
        a, b = a & ADDRESS_MASK, b & ADDRESS_MASK
        mine, theirs = self._names[0].find(a), self._names[1].find(b)
        differs = Remark(
            f"{what} is {self._names[0].words(a) or hex(a)} in A and {self._names[1].words(b) or hex(b)} in B"
        )
        if mine and theirs:
            is_renamed = not self._shared & {mine.name, theirs.name}
            is_same = self.pair(mine.name, theirs.name) if is_renamed else mine.name == theirs.name
            yield from [] if is_same and a - mine.start == b - theirs.start else [differs]
            return
        offset = a - mine.start if mine else b - theirs.start if theirs else 0
        is_elsewhere = any(each and each.name in self._shared for each in (mine, theirs))
        if is_elsewhere or not self.pair(mine.name if mine else a - offset, theirs.name if theirs else b - offset):
            yield differs
        elif a != b:
            yield _UNNAMED

    def pair(self, a: Hashable, b: Hashable) -> bool:
        """Whether these can stand for each other. Two that have merely changed places cannot."""
        of_a, of_b = self._partners
        is_swap = a != b and of_a.get(b) == a
        return of_a.setdefault(a, b) == b and of_b.setdefault(b, a) == a and not is_swap
