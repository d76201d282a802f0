"""The memory that a dump's packets point at, and what the dump knows of its layout."""

import operator
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import ADDRESS_MASK

CHUNK_BYTES = 256
GRID_SIZE = "grid size"  # The label of a slot whose pointer takes two registers.
_ZEROS = bytes(CHUNK_BYTES)
_START = operator.attrgetter("start")


class NamedRange(NamedTuple):
    """A range of addresses that belongs to one of a trace's objects."""

    start: int
    size: int
    name: str


class MemoryRegion(NamedTuple):
    """`size` bytes that lie at an address of the GPU. `data` has the first of them, and the rest are zero."""

    name: str
    address: int
    data: bytes
    size: int


class Slot(NamedTuple):
    """What lies at an offset behind a pointer. A `pointer` leads on to the slots in `inner`."""

    offset: int
    kind: Literal["buffer", "image", "sampler", "constants", "pointer"]
    dwords: int
    label: str
    inner: tuple["Slot", ...] = ()


class KnownShader(NamedTuple):
    """`identity` is a hash of what it was compiled from. `pointers` are by the name of their register."""

    name: str
    identity: str
    pointers: dict[str, tuple[Slot, ...]]
    code: str = ""  # The hash of its machine code.
    values: Sequence[str] | None = None  # The registers that hold its push constants and a draw's parameters.

    @property
    def meta(self) -> MetaShader | None:
        """Which of the driver's own shaders it is, if any."""
        return MetaShader.from_key(self.identity) if self.identity.partition("/")[0] in tuple(MetaOp) else None


class DumpMemory(Protocol):
    """The GPU memory that a dump holds."""

    def read(self, address: int, size: int) -> bytes | None:
        """These bytes, if the dump has them all."""

    def buffer_at(self, address: int) -> range | None:
        """The addresses of the buffer that was mapped there."""


class CapturedProcess:
    """One process's memory through all its submissions, from the records of a capture."""

    def __init__(self) -> None:
        self.contents = {0: _ZEROS}
        self.kept: dict[int, list[range]] = defaultdict(list)  # By submission, and in order.
        self.arguments: dict[int, dict[int, bytes]] = defaultdict(dict)  # By submission, then by address.
        self._chunks: dict[int, list[tuple[int, bytes]]] = defaultdict(list)  # Each content, from a submission on.
        self._rewritten: set[int] = set()
        self._mapped: dict[int, list[tuple[int, int]]] = defaultdict(list)  # Likewise each size.
        self._starts: list[int] = []

    def forget_before(self, submission: int) -> None:
        """Drop what only earlier submissions need, so that a long capture takes no more memory than a short one."""
        for kept in (self.kept, self.arguments):
            for earlier in [number for number in kept if number < submission]:
                del kept[earlier]
        for address in self._rewritten:
            history = self._chunks[address]
            del history[: max(bisect_right(history, submission, key=operator.itemgetter(0)) - 1, 0)]
        self._rewritten = {address for address in self._rewritten if len(self._chunks[address]) > 1}

    def keep(self, submission: int, addresses: range) -> None:
        insort(self.kept[submission], addresses, key=_START)

    def kept_until(self, submission: int, address: int) -> int:
        """The end of the kept stretch that starts nearest before an address, or 0."""
        kept = self.kept.get(submission, ())
        after = bisect_right(kept, address, key=_START)
        return kept[after - 1].stop if after else 0

    def change(self, submission: int, address: int, content: int) -> None:
        history = self._chunks[address]
        if history:
            self._rewritten.add(address)
        history.append((submission, self.contents[content]))

    def map(self, submission: int, address: int, size: int) -> None:
        self._mapped[address].append((submission, size))

    def chunk(self, submission: int, address: int) -> bytes:
        history = self._chunks.get(address, [])
        if history and history[-1][0] <= submission:
            return history[-1][1]
        after = bisect_right(history, submission, key=operator.itemgetter(0))
        return history[after - 1][1] if after else _ZEROS

    def buffer_at(self, submission: int, address: int) -> range | None:
        if len(self._starts) != len(self._mapped):
            self._starts = sorted(self._mapped)
        for i in reversed(range(bisect_right(self._starts, address))):
            start, history = self._starts[i], self._mapped[self._starts[i]]
            after = bisect_right(history, submission, key=operator.itemgetter(0))
            if after and (size := history[after - 1][1]):  # Buffers do not overlap, so the nearest one decides.
                return range(start, start + size) if address < start + size else None
        return None


class CapturedMemory(NamedTuple):
    """A process's memory as it was at one submission."""

    process: CapturedProcess
    submission: int

    def read(self, address: int, size: int) -> bytes | None:
        process, address, submission = self.process, address & ADDRESS_MASK, self.submission
        if address + size <= process.kept_until(submission, address):
            skip = address % CHUNK_BYTES
            if skip + size <= CHUNK_BYTES:
                return process.chunk(submission, address - skip)[skip : skip + size]
            chunks = [process.chunk(submission, at) for at in range(address - skip, address + size, CHUNK_BYTES)]
            return b"".join(chunks)[skip : skip + size]
        arguments = process.arguments.get(submission, {}).get(address, b"")
        return arguments[:size] if size <= len(arguments) else None

    def buffer_at(self, address: int) -> range | None:
        return self.process.buffer_at(self.submission, address & ADDRESS_MASK)


class RegionMemory(NamedTuple):
    """Memory that is given as a list of regions."""

    regions: Sequence[MemoryRegion]

    def _holding(self, address: int) -> MemoryRegion | None:
        return next(
            (region for region in self.regions if (address - region.address) & ADDRESS_MASK < region.size), None
        )

    def read(self, address: int, size: int) -> bytes | None:
        region = self._holding(address)
        start = (address - region.address) & ADDRESS_MASK if region else 0
        return region.data[start : start + size].ljust(size, b"\0") if region and start + size <= region.size else None

    def buffer_at(self, address: int) -> range | None:
        region = self._holding(address)
        return range(start := region.address & ADDRESS_MASK, start + region.size) if region else None
