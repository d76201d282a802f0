"""Where things lie in the GPU's memory. What a trace leaves open is placed here, and remembers that it was."""

from bisect import bisect_right, insort
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from pm4.hardware.chips import Chip
from pm4.hardware.descriptors import DESCRIPTOR_DWORDS, DescriptorKind
from pm4.lowering.cs.query_layout import pool_bytes
from pm4.lowering.cs.unknowns import LOST, NULL, GpuAddress, Number
from pm4.radv.facts import Facts
from pm4.stream.memory import NamedRange
from pm4.support import dwords
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, LOW_ADDRESS_BITS, align_up
from pm4.trace.model import Trace
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.record import BUFFERS, EVENTS, IMAGES, QUERY_POOLS, Section
from pm4.trace.scalars import AddressPart, DwordValue
from pm4.trace.work import TIMESTAMP_BYTES, Region

_PAGE = 4096
_LARGEST_OBJECT = 1 << 32
_WINDOW_BYTES = 1 << 32
_SIGN = 1 << 47


class MemoryRow(msgspec.Struct, frozen=True, gc=False):
    """Dwords at a byte offset of some memory of the driver's, and what they mean."""

    offset: int
    words: Sequence[Number]
    meaning: str


class DescriptorRow(msgspec.Struct, frozen=True, gc=False):
    """A descriptor at a byte offset, as one number. `known` has the bits that the trace and the facts determine.

    `address` is what it leads to. With a `reach`, only the image is known: it may point so many bytes further on.
    """

    offset: int
    kind: DescriptorKind
    bits: int
    known: int
    meaning: str
    address: GpuAddress | None = None
    reach: int = 0

    @property
    def words(self) -> Sequence[Number]:
        return dwords.unpack(self.bits.to_bytes(4 * DESCRIPTOR_DWORDS[self.kind], "little"))


AnyRow = MemoryRow | DescriptorRow
Reader = Callable[[int, int], bytes | None]  # Gives so many bytes at an offset of what a dump holds.


class DriverMemory(msgspec.Struct, frozen=True):
    """Memory that the driver fills and a register points at. Its `rows` are worked out only if someone asks.

    `distinct_rows` leaves out each row that says the same as an earlier one, of bytes that are the same too.
    """

    name: str
    address: GpuAddress
    rows: Callable[[], Iterable[AnyRow]]
    distinct_rows: Callable[[Reader], Iterable[AnyRow]] | None = None


class AddressSpace:
    """`identities` tells symbols apart: two with different identities cannot have the same address."""

    def __init__(self, trace: Trace, chip: Chip, facts: Facts | None = None, prefers_ngg: bool = True) -> None:
        self.identities: dict[str, str] = {}
        self.sizes: dict[str, int] = {}  # By symbol.
        self.open_objects: dict[str, Section] = {}  # The symbols that stand for the trace's own objects.
        self.allocations: set[str] = set()  # Those that the driver gives a buffer object of their own.
        self._trace, self._chip, self._prefers_ngg = trace, chip, prefers_ngg
        self._placed: dict[str, GpuAddress] = {}
        self._starts: list[tuple[int, str]] = []
        window = chip.address32_base
        self._next_32bit = window + (1 << 20)
        # Shaders, sets and uploads share the 4 GiB that a one-dword pointer reaches. All else lies above.
        given = [(buffer.address & ADDRESS_MASK) + buffer.size for buffer in trace.buffers.values() if buffer.address]
        self._buffer_addresses = facts.buffer_addresses if facts else {}
        taken = [*self._buffer_addresses.values(), *(facts.image_addresses.values() if facts else ())]
        given += [(address & ADDRESS_MASK) + _LARGEST_OBJECT for address in taken]
        self._next_64bit = window | align_up(max([(window & ADDRESS_MASK) + (1 << 32), *given]), 1 << 20)
        self._extends_sign = bool(window)
        self._allocations: dict[str, int] = {}  # Their sizes.
        self._buffers: dict[str, GpuAddress] = {}

    def alloc_32bit(self, symbol: str, size: int, identity: str | None = None, alignment: int = 256) -> GpuAddress:
        if symbol not in self._placed:
            start = align_up(self._next_32bit, alignment)
            self._next_32bit = start + max(size, 4)
            self._add(symbol, start, size, identity)
        return self._placed[symbol]

    def alloc_64bit(self, symbol: str, size: int, identity: str | None = None) -> GpuAddress:
        if symbol not in self._placed:
            self._add(symbol, self._next_64bit, size, identity)
            self._next_64bit += align_up(max(size, 1), _PAGE)
        return self._placed[symbol]

    def _add(self, symbol: str, address: int, size: int, identity: str | None) -> None:
        self.sizes[symbol] = size
        self._placed[symbol] = GpuAddress(address % (1 << 64), symbol)
        insort(self._starts, (address & LOW_ADDRESS_BITS, symbol))
        # A real program frees memory, so two of its objects may well have had one address.
        if identity and not self._trace.recorded:
            self.identities[symbol] = identity

    def alloc_upload(self, symbol: str, size: int, line: int, skip: int) -> GpuAddress:
        """Memory that starts `skip` bytes into a cache line."""
        start = align_up(self._next_32bit, line)
        self._next_32bit = start + size + line
        self.sizes[symbol] = size
        self._placed[symbol] = address = GpuAddress(start + skip, symbol)
        insort(self._starts, (address.stand_in & LOW_ADDRESS_BITS, symbol))
        return address

    def forget(self, symbols: Iterable[str]) -> None:
        """Let go of what only one part of a long trace needed."""
        self._buffers.clear()  # A later part may bind a buffer to memory.
        for symbol in symbols:
            self._placed.pop(symbol, None)
            self.sizes.pop(symbol, None)
        self._starts = [entry for entry in self._starts if entry[1] in self._placed]
        if self._next_32bit - self._chip.address32_base > _WINDOW_BYTES * 7 // 8:
            self._next_32bit -= _WINDOW_BYTES // 2

    def placed(self) -> Iterator[tuple[str, int, int]]:
        """The symbol, address and size of all that has been placed."""
        return ((symbol, address.stand_in, self.sizes[symbol]) for symbol, address in self._placed.items())

    def at(self, address: int) -> tuple[str, int] | None:
        """The symbol whose stand-in this address lies in, and the offset. Only its low 40 bits count."""
        address &= LOW_ADDRESS_BITS
        at = bisect_right(self._starts, (address, "\U0010ffff")) - 1
        start, symbol = self._starts[at] if at >= 0 else (0, "")
        return (symbol, address - start) if symbol and address - start < max(self.sizes[symbol], 1) else None

    def _allocation_size(self, name: str) -> int:
        if name not in self._allocations:
            for buffer in self._trace.buffers.values():
                if buffer.allocation:
                    end = buffer.allocation_offset + buffer.size
                    self._allocations[buffer.allocation] = max(self._allocations.get(buffer.allocation, 0), end)
        return self._allocations[name]

    def buffer(self, name: str, offset: int = 0) -> GpuAddress:
        if name not in self._buffers:
            self._buffers[name] = self._start_of_buffer(name)
        return self._buffers[name] + offset

    def _start_of_buffer(self, name: str) -> GpuAddress:
        buffer = self._trace.buffers[name]
        if address := buffer.address or self._buffer_addresses.get(name):
            is_short = self._extends_sign and _SIGN <= address <= ADDRESS_MASK
            return GpuAddress(address | (~ADDRESS_MASK % (1 << 64) if is_short else 0), None)
        if buffer.allocation:
            self.allocations.add(symbol := f"memory {buffer.allocation}")
            start = self.alloc_64bit(symbol, self._allocation_size(buffer.allocation))
            self.open_objects[symbol] = BUFFERS
            return start + buffer.allocation_offset
        self.open_objects[symbol := f"buffer {name}"] = BUFFERS
        return self.alloc_64bit(symbol, buffer.size, identity=symbol)

    def place(self, given: DeviceAddress | None) -> GpuAddress:
        if given is None:
            return NULL
        return GpuAddress(given.offset, None) if given.buffer is None else self.buffer(given.buffer, given.offset)

    def image(self, name: str, size: int, given: int | None) -> GpuAddress:
        if given is None:
            self.open_objects[symbol := f"image {name}"] = IMAGES
            return self.alloc_64bit(symbol, size, identity=symbol)
        return GpuAddress(given, None)

    def of(self, region: Region) -> GpuAddress:
        """Where a region starts."""
        if region.section is BUFFERS:
            return self.buffer(region.name, region.offset)
        pool = self._trace.query_pools[region.name] if region.section is QUERY_POOLS else None
        self.open_objects[symbol := f"{region.section.noun} {region.name}"] = region.section
        self.allocations.add(symbol)
        return (
            self.alloc_64bit(
                symbol, pool_bytes(pool, self._chip, self._prefers_ngg) if pool else TIMESTAMP_BYTES, symbol
            )
            + region.offset
        )

    def objects(self) -> Iterator[tuple[str, GpuAddress, int]]:
        """The name, address and size of each of the trace's buffers, events and query pools."""
        trace = self._trace
        regions = [Region(name, 0, buffer.size) for name, buffer in trace.buffers.items()]
        regions += [Region(name, 0, TIMESTAMP_BYTES, EVENTS) for name in trace.events]
        regions += [
            Region(name, 0, pool_bytes(pool, self._chip, self._prefers_ngg), QUERY_POOLS)
            for name, pool in trace.query_pools.items()
        ]
        for region in regions:
            yield (
                region.name if region.section is BUFFERS else f"{region.section.noun} {region.name}",
                self.of(region),
                region.size,
            )

    def named_ranges(self) -> Iterator[NamedRange]:
        return (NamedRange(address.stand_in & ADDRESS_MASK, size, name) for name, address, size in self.objects())

    def dword(self, value: DwordValue) -> Number:
        if isinstance(value, AddressPart):
            return self.buffer(value.buffer, value.offset).halves[value.is_high]
        return LOST if value is None else value & DWORD_MASK
