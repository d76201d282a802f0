"""All that has to lie in a GPU's memory for a lowered trace to run, each part with its address."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from pm4.execution.memory import MEMORY_WRITERS, memory_write
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch, run_state
from pm4.hardware.chips import Chip
from pm4.lowering.cs.addresses import AddressSpace, DescriptorRow, DriverMemory
from pm4.lowering.cs.unknowns import stand_in
from pm4.lowering.submit.ibs import Ib
from pm4.lowering.submit.submissions import ring_contents
from pm4.packets.packet import Packet
from pm4.radv.facts import ProgramFacts
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.digest import code_hash
from pm4.trace.model import Trace

_FENCE_BYTES = 8


class Holds(StrEnum):
    """What a range of memory is for."""

    CODE = "code"
    DESCRIPTORS = "descriptors"
    ARGUMENTS = "arguments"
    BUFFER = "buffer"
    IMAGE = "image"
    FENCE = "fence"
    IB = "ib"
    RING = "ring"
    OTHER = "other"  # Events, queries, scratch memory and the like.


class MemoryRange(NamedTuple):
    """`size` bytes at an address. `data` has the first of them, and the rest start as zeros.

    Code that only the driver's compiler knows has no data, unless a capture gave it.
    """

    name: str
    kind: Holds
    address: int
    size: int
    data: bytes = b""


def captured_code(stream: Stream, facts: ProgramFacts) -> bytes:
    """The machine code that some facts tell of, with the constants behind it, if a launch of this capture ran it."""
    follower, tried = PointerFollower(stream), set[int]()
    for launch in run_state(stream.events(as_run=True)) if stream.memories and facts.code_hash else ():
        if isinstance(launch, Launch) and (memory := stream.memories.get(launch.packet.buffer)):
            for address in set(follower.shader_addresses(launch)) - tried:
                tried.add(address)
                if (code := memory.read(address, facts.code_size)) and code_hash(code) == facts.code_hash:
                    return memory.read(address, max(facts.prefetch_size, facts.code_size)) or code
    return b""


def of_block(block: DriverMemory, size: int) -> MemoryRange:
    rows, data = list(block.rows()), bytearray()
    for row in rows:
        words = dwords.pack(list(map(stand_in, row.words)))
        data = data.ljust(row.offset + len(words), b"\0")
        data[row.offset : row.offset + len(words)] = words
    kind = Holds.DESCRIPTORS if any(isinstance(row, DescriptorRow) for row in rows) else Holds.ARGUMENTS
    return MemoryRange(block.name, kind, block.address.stand_in, max(size, len(data)), bytes(data))


def of_buffers(trace: Trace, addresses: AddressSpace) -> Iterator[MemoryRange]:
    for name, buffer in trace.buffers.items():
        words = [0 if value is None else stand_in(addresses.dword(value)) for value in buffer.data]
        yield MemoryRange(
            name, Holds.BUFFER, addresses.buffer(name).stand_in, buffer.size, dwords.pack(words)[: buffer.size]
        )


def of_ring(ring: Ib, chip: Chip, addresses: AddressSpace) -> list[MemoryRange]:
    data = ring_contents(ring, chip)
    address = addresses.alloc_64bit(ring.name, len(data)).stand_in
    return [MemoryRange(ring.name, Holds.RING, address, len(data), data), *_fences_of(ring.packets)]


def _fences_of(packets: Iterable[Packet]) -> Iterator[MemoryRange]:
    """What the kernel's own packets write and test. A condition has to be 1, or the submission is skipped."""
    ranges = {}
    for packet in packets:
        if packet.name == "COND_EXEC":
            address = packet.number("address")
            ranges[address] = MemoryRange("the ring's condition", Holds.FENCE, address, 4, dwords.pack([1]))
        elif packet.name in MEMORY_WRITERS and (write := memory_write(packet)):
            address = packet.addresses().get("address", write.address)
            ranges[address] = MemoryRange("a fence of the ring", Holds.FENCE, address, max(write.size, _FENCE_BYTES))
    return iter(ranges.values())
