"""Where things lie in the GPU's memory. What a trace leaves open is placed here, and remembers that it was."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.lowering.cs.query_layout import pool_bytes
from pm4.lowering.cs.unknowns import LOST, GpuAddress, Number
from pm4.stream.memory import NamedRange
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, align_up
from pm4.trace.model import Trace
from pm4.trace.record import BUFFERS, EVENTS, QUERY_POOLS
from pm4.trace.scalars import AddressPart, DwordValue
from pm4.trace.work import TIMESTAMP_BYTES, Region

_PAGE = 4096
_SIGN = 1 << 47


MemoryRow = tuple[int, Sequence[Number], str]


class DriverMemory(NamedTuple):
    """Memory that the driver fills and a register points at. Each row is a byte offset, dwords and their meaning."""

    name: str
    address: GpuAddress
    rows: list[MemoryRow]


class AddressSpace:
    """`identities` tells symbols apart: two with different identities cannot have the same address."""

    def __init__(self, trace: Trace, chip: Chip) -> None:
        self.identities: dict[str, str] = {}
        self.sizes: dict[str, int] = {}  # By symbol.
        self._trace, self._chip = trace, chip
        self._placed: dict[str, GpuAddress] = {}
        window = chip.address32_base
        self._next_32bit = window + (1 << 20)
        # Shaders, sets and uploads share the 4 GiB that a one-dword pointer reaches. All else lies above.
        given = [(each.address & ADDRESS_MASK) + each.size for each in trace.buffers.values() if each.address]
        self._next_64bit = window | align_up(max([(window & ADDRESS_MASK) + (1 << 32), *given]), 1 << 20)
        self._extends_sign = bool(window)
        self._sizes: dict[str, int] = {}
        for buffer in trace.buffers.values():
            if buffer.allocation:
                end = buffer.allocation_offset + buffer.size
                self._sizes[buffer.allocation] = max(self._sizes.get(buffer.allocation, 0), end)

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
        # A real program frees memory, so two of its objects may well have had one address.
        if identity and not self._trace.recorded:
            self.identities[symbol] = identity

    def buffer(self, name: str, offset: int = 0) -> GpuAddress:
        buffer = self._trace.buffers[name]
        if address := buffer.address:
            is_short = self._extends_sign and _SIGN <= address <= ADDRESS_MASK
            return GpuAddress(address | (~ADDRESS_MASK % (1 << 64) if is_short else 0), None) + offset
        if buffer.allocation:
            start = self.alloc_64bit(f"memory {buffer.allocation}", self._sizes[buffer.allocation])
            return start + buffer.allocation_offset + offset
        return self.alloc_64bit(f"buffer {name}", buffer.size, identity=f"buffer {name}") + offset

    def image(self, name: str, size: int, given: int | None) -> GpuAddress:
        if given is None:
            return self.alloc_64bit(f"image {name}", size, identity=f"image {name}")
        return GpuAddress(given, None)

    def of(self, region: Region) -> GpuAddress:
        """Where a region starts."""
        if region.section is BUFFERS:
            return self.buffer(region.name, region.offset)
        pool = self._trace.query_pools[region.name] if region.section is QUERY_POOLS else None
        symbol = f"{region.section.noun} {region.name}"
        return (
            self.alloc_64bit(symbol, pool_bytes(pool, self._chip) if pool else TIMESTAMP_BYTES, symbol) + region.offset
        )

    def objects(self) -> Iterator[tuple[str, GpuAddress, int]]:
        """The name, address and size of each of the trace's buffers, events and query pools."""
        trace = self._trace
        regions = [Region(name, 0, each.size) for name, each in trace.buffers.items()]
        regions += [Region(name, 0, TIMESTAMP_BYTES, EVENTS) for name in trace.events]
        regions += [
            Region(name, 0, pool_bytes(each, self._chip), QUERY_POOLS) for name, each in trace.query_pools.items()
        ]
        for each in regions:
            yield each.name if each.section is BUFFERS else f"{each.section.noun} {each.name}", self.of(each), each.size

    def named_ranges(self) -> Iterator[NamedRange]:
        return (NamedRange(address.stand_in & ADDRESS_MASK, size, name) for name, address, size in self.objects())

    def dword(self, value: DwordValue) -> Number:
        if isinstance(value, AddressPart):
            return self.buffer(value.buffer, value.offset).halves[value.is_high]
        return LOST if value is None else value & DWORD_MASK
