"""`MaskedEngine`: an engine whose headers state no length, so that each packet's schema must give it."""

from collections.abc import Iterable, Sequence

from pm4.hardware.gpus import Target
from pm4.packets.engine import Engine
from pm4.packets.framing import Frameable, Framing
from pm4.packets.language.masked import MaskedPacket
from pm4.packets.layout import UNDECODABLE
from pm4.support import dwords
from pm4.support.memo import Memo
from pm4.support.text import counted

_LONGEST_FIXED_PART = 32  # In dwords.


class MaskedEngine(Engine):
    """An engine whose packets are told apart by some bits of their first dword."""

    calls: frozenset[str]  # The packets that lead to another buffer.
    step = 1  # Packets start at multiples of this many dwords.

    def __init__(self) -> None:
        self._schemas: Memo[tuple[int, Target], MaskedPacket | None] = Memo(self._find)
        self._lengths: dict[tuple[int, Target], int] = {}  # Of the headers that alone decide it.

    def candidates(self, target: Target) -> Iterable[MaskedPacket]:
        return (schema for schema in self.catalog.schemas if isinstance(schema, MaskedPacket))

    def _find(self, key: tuple[int, Target]) -> MaskedPacket | None:
        first, target = key
        fitting = (candidate for candidate in self.candidates(target) if first & candidate.mask == candidate.opcode)
        return max(fitting, key=lambda schema: (schema.on.holds(target), schema.mask), default=None)

    def schema_of(self, first: int, target: Target) -> MaskedPacket | None:
        return self._schemas[first, target]

    def claimed_dwords(self, words: Sequence[int], target: Target) -> int:
        if length := self._lengths.get((words[0], target)):
            return length
        if (schema := self.schema_of(words[0], target)) is None:
            return len(words)
        reading = schema.read(target, words[:_LONGEST_FIXED_PART])
        if not reading.consulted >> 32 and len(self._lengths) < 1 << 14:
            self._lengths[words[0], target] = reading.position
        return reading.position

    def clean_dwords(self, words: Sequence[int], target: Target) -> int:
        """The length of the packet that starts `words` if it is whole and sets no reserved bit, else 0."""
        schema = self.schema_of(words[0], target)
        if schema is None or not schema.on.holds(target):
            return 0
        reading, at = schema.read(target, words[:_LONGEST_FIXED_PART]), 0
        if reading.position > len(words):
            return 0
        for cell in reading.cells:
            if cell.reserved and int.from_bytes(dwords.pack(words[at : at + cell.dwords]), "little") & cell.reserved:
                return 0
            at += cell.dwords
        return at

    def _is_start(self, words: Sequence[int], target: Target) -> bool:
        """Small numbers pass for headers, so it takes two packets in a row."""
        length = self.clean_dwords(words, target) if words[0] else 0
        return length > 0 and (length == len(words) or self.clean_dwords(words[length:], target) > 0)

    def frame(self, buffer: Frameable, readers: tuple[Target, ...]) -> Framing:
        framing, words, target = Framing(buffer), dwords.view(buffer.data), readers[0]
        at = -buffer.offset(0) % self.step if buffer.is_ring else 0
        if buffer.is_ring and self.step == 1 and words and words[0] and not self._is_start(words, target):
            at = self._next_start(words, 1, target)
        if at := min(at, len(words)):
            framing.starts.append(0)
            framing.irregular[0] = UNDECODABLE
            message = f"the buffer starts inside a packet; the first whole one comes after {counted(at, 'dword')}"
            framing.report(0, "note", "starts-inside-packet", message)
        while at < len(words):
            framing.starts.append(at)
            schema = self.schema_of(words[at], target)
            if schema is None:
                end = self._next_start(words, at + self.step, target)
                resumes = f"; packets go on at offset {buffer.offset(end)}" if end < len(words) else ""
                framing.irregular[at] = UNDECODABLE
                framing.report(
                    at, "error", "unknown-opcode", f"{words[at]:#010x} starts no {self.name} packet{resumes}"
                )
                at = end
                continue
            length = self.claimed_dwords(words[at:], target)
            if at + length > len(words):
                framing.truncated(at, schema.packet_name, length)
            elif schema.packet_name in self.calls:
                framing.calls.append(at)
            at += length
        framing.starts.append(len(words))
        return framing

    def _next_start(self, words: Sequence[int], at: int, target: Target) -> int:
        if self.step > 1:
            return min(at, len(words))
        return next((i for i in range(at, len(words)) if self._is_start(words[i:], target)), len(words))
