"""`Engine`: a packet language with its header, its framing and its catalogue."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.packets.catalog import Catalog
from pm4.packets.framing import Frameable, Framing
from pm4.packets.language.schema import Schema
from pm4.packets.layout import UNDECODABLE, Layout, opaque_layout


class Engine(ABC):
    """The first dword of a packet is enough to pick its schema."""

    name: str
    package: str  # The folder that has its glossary.
    queues: tuple[Queue, ...]  # Those that speak it.
    catalog: Catalog

    @abstractmethod
    def schema_of(self, first: int, target: Target) -> Schema | None:
        """The schema that a header names."""

    @abstractmethod
    def claimed_dwords(self, words: Sequence[int], target: Target) -> int:
        """The whole length of the packet that starts `words`."""

    @abstractmethod
    def frame(self, buffer: Frameable, readers: tuple[Target, ...]) -> Framing:
        """Cut a buffer into packets. `readers` are the targets that it may be for, the likeliest first."""

    @abstractmethod
    def padding(self, length: int, target: Target) -> bytes:
        """What makes a buffer of this many dwords as long as its queue needs."""

    def describe(self, packet: str, field: str) -> str:
        """What a field means, in a phrase."""
        from pm4.packets.glossary import meaning_of  # Only `lookup` and the reference need it.

        return meaning_of(self.package, packet, field)

    def layout_without_schema(self, words: Sequence[int], target: Target) -> Layout:
        """The reading of dwords whose header names no schema."""
        return opaque_layout(UNDECODABLE, target, len(words))
