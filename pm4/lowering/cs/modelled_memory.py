"""The memory that the driver would fill, readable as a capture's is."""

from collections.abc import Callable, Iterable
from functools import cached_property

from pm4.lowering.cs.addresses import DriverMemory
from pm4.lowering.cs.unknowns import stand_in
from pm4.support import dwords
from pm4.support.dwords import ADDRESS_MASK


class ModelledMemory:
    """Its words are worked out only if someone reads them. It has no code, and nothing of the program's own."""

    def __init__(self, blocks: Callable[[], Iterable[DriverMemory]]) -> None:
        self._blocks = blocks

    @cached_property
    def _words(self) -> dict[int, int]:
        return {
            (block.address.stand_in & ADDRESS_MASK) + row.offset + 4 * i: stand_in(word)
            for block in self._blocks()
            for row in block.rows()
            for i, word in enumerate(row.words)
        }

    def read(self, address: int, size: int) -> bytes | None:
        words = [self._words.get((address & ADDRESS_MASK) + at) for at in range(0, size, 4)]
        return None if None in words else dwords.pack([word or 0 for word in words])[:size]

    def buffer_at(self, address: int) -> range | None:
        return None
