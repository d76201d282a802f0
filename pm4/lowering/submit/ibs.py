"""Indirect buffers, and the lists of them that a submit hands to the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

from pm4.hardware.generations import Queue
from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef


class Ib(NamedTuple):
    """A buffer of packets. `role` is `commands`, `task`, `secondary`, `preamble`, `postamble` or `ring`."""

    name: str
    role: str
    queue: Queue
    address: int
    packets: list[Packet]
    command_buffer: str | None = None
    is_chained: bool = False  # Whether it is a later chunk of a long command buffer, which the one before jumps to.

    @property
    def data(self) -> bytes:
        return b"".join([packet.data for packet in self.packets])

    @property
    def size(self) -> int:
        return dwords_in(self.packets)


class Submission(NamedTuple):
    """The IBs that one submit hands to the kernel driver."""

    command: CommandRef
    ibs: list[Ib]


def dwords_in(packets: Sequence[Packet]) -> int:
    return packets[-1].offset + len(packets[-1].data) // 4 - packets[0].offset if packets else 0
