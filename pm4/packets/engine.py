"""`Engine`: a packet language with its header, its framing and its catalogue."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.packets.catalog import Catalog
from pm4.packets.framing import Frameable, Framing
from pm4.packets.language.schema import Schema
from pm4.packets.layout import UNDECODABLE, Layout, opaque_layout
from pm4.support import dwords


class Engine(ABC):
    """The first dword of a packet is enough to pick its schema."""

    name: str
    queues: tuple[Queue, ...]  # Those that speak it.
    catalog: Catalog

    @abstractmethod
    def schema_of(self, first: int, target: Target) -> Schema | None:
        """The schema that a header names."""

    @abstractmethod
    def describe(self, packet: str, field: str) -> str:
        """What a field means, in a phrase."""

    def claimed_dwords(self, words: Sequence[int], target: Target) -> int:
        """The whole length of the packet that starts `words`. Unless a header states it, the schema gives it."""
        schema = self.schema_of(words[0], target)
        return schema.read(target, words).position if schema else len(words)

    def layout_without_schema(self, words: Sequence[int], target: Target) -> Layout:
        """The reading of dwords whose header names no schema."""
        return opaque_layout(UNDECODABLE, target, len(words))

    def frame(self, buffer: Frameable, readers: tuple[Target, ...]) -> Framing:
        """Cut a buffer into packets. `readers` are the targets that it may be for, the likeliest first."""
        framing, words, target = Framing(buffer), dwords.view(buffer.data), readers[0]
        at = 0
        while at < len(words):
            schema, length = self.schema_of(words[at], target), self.claimed_dwords(words[at:], target)
            framing.starts.append(at)
            if schema is None:  # With no length to go by, the next header cannot be told from data.
                framing.irregular[at] = UNDECODABLE
                framing.report(at, "error", "unknown-opcode", f"{words[at]:#010x} starts no {self.name} packet")
            elif at + length > len(words):
                framing.truncated(at, schema.packet_name, length)
            at += length
        framing.starts.append(len(words))
        return framing
