"""One buffer as packets, handed out in runs so that a long stream costs little for each packet."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise, repeat
from operator import attrgetter
from typing import NamedTuple

from pm4.packets.codec import Codec
from pm4.packets.layout import Layout, opaque_layout
from pm4.packets.packet import Origin, Packet
from pm4.stream.dump import DumpBuffer
from pm4.support.findings import Finding

_RUN = 2048


class Run(NamedTuple):
    """Packets that follow each other in one buffer: an offset, the bytes and the layout of each."""

    buffer: DumpBuffer
    offsets: list[int]
    datas: list[bytes]
    layouts: list[Layout]
    origins: list[Origin | None] | None = None  # Of packets that were lowered.

    @classmethod
    def of(cls, buffer: DumpBuffer, packets: Sequence[Packet]) -> "Run":
        offsets, datas, layouts, origins = (
            list(map(attrgetter(name), packets)) for name in ("offset", "data", "layout", "origin")
        )
        return cls(buffer, offsets, datas, layouts, origins)

    def packets(self) -> Iterator[Packet]:
        return map(Packet, self.datas, self.layouts, repeat(self.buffer.name), self.offsets)

    def part(self, start: int, end: int | None = None) -> "Run":
        return Run(self.buffer, self.offsets[start:end], self.datas[start:end], self.layouts[start:end])

    def only(self, kept: list[bool]) -> "Run":
        offsets, datas, layouts = compress(self.offsets, kept), compress(self.datas, kept), compress(self.layouts, kept)
        return Run(self.buffer, list(offsets), list(datas), list(layouts))


class Framed:
    """Packets are counted from 0 in reading order. A finding comes right after the packet that it blames."""

    def __init__(self, buffer: DumpBuffer, codec: Codec) -> None:
        self.buffer = buffer
        self.codec = codec
        self._framing = framing = codec.engine.frame(buffer, codec.readers)
        self._starts = framing.starts
        self.calls = [self.number_at(start) for start in framing.calls if start not in framing.irregular]
        self._damaged = sorted(map(self.number_at, framing.irregular.keys() | framing.findings.keys()))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def number_at(self, index: int) -> int:
        """The packet that holds the dword at this index of the buffer's data."""
        return bisect_right(self._starts, index) - 1

    def start(self, number: int) -> int:
        return self._starts[number]

    def packet(self, number: int) -> Packet:
        start, end = self._starts[number], self._starts[number + 1]
        data = self.buffer.data[4 * start : 4 * end]
        name = self._framing.irregular.get(start)
        layout = opaque_layout(name, self.codec.target, end - start) if name else self.codec.packet(data).layout
        return Packet(data, layout, self.buffer.name, self.buffer.offset(start))

    def read(self, start: int, end: int) -> Iterator[Run | Finding]:
        for damaged in self._damaged[bisect_left(self._damaged, start) : bisect_left(self._damaged, end)]:
            yield from self._read_valid(start, damaged)
            packet = self.packet(damaged)
            yield Run(self.buffer, [packet.offset], [packet.data], [packet.layout])
            yield from self._framing.findings.get(self._starts[damaged], ())
            yield from (found.at(packet.buffer, packet.offset) for found in packet.layout.check(packet.data))
            start = damaged + 1
        yield from self._read_valid(start, end)

    def _read_valid(self, start: int, end: int) -> Iterator[Run | Finding]:
        buffer, data = self.buffer, self.buffer.data
        for first in range(start, end, _RUN):
            starts = self._starts[first : min(first + _RUN, end) + 1].tolist()
            datas = [data[4 * a : 4 * b] for a, b in pairwise(starts)]
            layouts, faulty = self.codec.layouts(datas)
            starts.pop()
            run = Run(buffer, list(map(buffer.offset, starts)) if buffer.first else starts, datas, layouts)
            done = 0
            for i in faulty:
                yield run.part(done, i + 1)
                yield from (found.at(buffer.name, run.offsets[i]) for found in layouts[i].check(datas[i]))
                done = i + 1
            if done < len(datas):
                yield run.part(done) if done else run
