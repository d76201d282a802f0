"""Naming an address by the trace's object that it lies in."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

from pm4.stream.memory import NamedRange
from pm4.support.dwords import ADDRESS_MASK


class AddressNames:
    """Ranges may overlap, as those of buffers that share memory do."""

    def __init__(self, ranges: Iterable[NamedRange]) -> None:
        self._ranges = sorted(ranges)
        self._ends = list(accumulate((named.start + named.size for named in self._ranges), max))

    def find(self, address: int, size: int = 1) -> NamedRange | None:
        """The range that starts nearest among those that these bytes touch."""
        address &= ADDRESS_MASK
        for i in reversed(range(bisect_left(self._ranges, (address + size,)))):
            if self._ends[i] <= address:
                break
            if address < self._ranges[i].start + self._ranges[i].size:
                return self._ranges[i]
        return None

    def words(self, address: int) -> str | None:
        found = self.find(address)
        offset = (address & ADDRESS_MASK) - found.start if found else 0
        return None if found is None else f"{found.name} + {offset}" if offset else found.name
