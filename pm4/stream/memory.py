"""The memory that a dump's packets point at, and what the dump knows of its layout."""

import operator
from bisect import bisect_right
from collections import defaultdict
from typing import Literal, NamedTuple, Protocol

from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import ADDRESS_MASK

CHUNK_BYTES = 256
GRID_SIZE = "grid size"  # The label of a slot whose pointer takes two registers.
_ZEROS = bytes(CHUNK_BYTES)


class NamedRange(NamedTuple):
    start: int
    size: int
    name: str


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

    @property
    def meta(self) -> MetaShader | None:
        """Which of the driver's own shaders it is, if any."""
        return MetaShader.from_key(self.identity) if self.identity.partition("/")[0] in tuple(MetaOp) else None


class DumpMemory(Protocol):
    def read(self, address: int, size: int) -> bytes | None:
        """These bytes, if the dump has them all."""

    def buffer_at(self, address: int) -> range | None:
        """The addresses of the buffer that was mapped there."""


class CapturedProcess:
    """One process's memory through all its submissions, from the records of a capture."""

    def __init__(self) -> None:
        self.contents = {0: _ZEROS}
        self.kept: dict[int, list[range]] = defaultdict(list)  # By submission.
        self.arguments: dict[int, dict[int, bytes]] = defaultdict(dict)  # By submission, then by address.
        self._chunks: dict[int, list[tuple[int, bytes]]] = defaultdict(list)  # Each content, from a submission on.
        self._mapped: dict[int, list[tuple[int, int]]] = defaultdict(list)  # Likewise each size.
        self._starts: list[int] = []

    def change(self, submission: int, address: int, content: int) -> None:
        self._chunks[address].append((submission, self.contents[content]))

    def map(self, submission: int, address: int, size: int) -> None:
        self._mapped[address].append((submission, size))

    def chunk(self, submission: int, address: int) -> bytes:
        history = self._chunks.get(address, [])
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
        process, address = self.process, address & ADDRESS_MASK
        arguments = process.arguments[self.submission].get(address, b"")
        if size <= len(arguments):
            return arguments[:size]
        if not any(each.start <= address and address + size <= each.stop for each in process.kept[self.submission]):
            return None
        skip = address % CHUNK_BYTES
        chunks = (process.chunk(self.submission, at) for at in range(address - skip, address + size, CHUNK_BYTES))
        return b"".join(chunks)[skip : skip + size]

    def buffer_at(self, address: int) -> range | None:
        return self.process.buffer_at(self.submission, address & ADDRESS_MASK)
