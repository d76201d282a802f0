"""Where things lie in the GPU's memory. What a trace leaves open is placed here, and remembers that it was."""

from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, align_up
from pm4.trace.model import Trace
from pm4.trace.scalars import AddressPart, Dword

_PAGE = 4096
_SIGN = 1 << 47


class Placed(int):
    """The bits from `shift` up of an address, which lies `offset` bytes into what `symbol` names.

    `symbol` is None if the trace gave the address.
    """

    symbol: str | None
    offset: int
    shift: int

    def __new__(cls, value: int, symbol: str | None, offset: int = 0, shift: int = 0) -> "Placed":
        placed = super().__new__(cls, value)
        placed.symbol, placed.offset, placed.shift = symbol, offset, shift
        return placed

    def plus(self, distance: int) -> "Placed":
        return Placed((self + distance) % (1 << 64), self.symbol, self.offset + distance)

    def bits(self, shift: int, width: int) -> "Placed":
        return Placed(self >> shift & (1 << width) - 1, self.symbol, self.offset, shift)

    @property
    def low(self) -> "Placed":
        return self.bits(0, 32)

    @property
    def halves(self) -> list[int]:
        return [self.low, self.bits(32, 32)]


NULL = Placed(0, None)


class Estimate(int):
    """A value that only the compiler knows, or that a recording lost. `about` says what it is."""

    about: str

    def __new__(cls, value: int, about: str) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.about = about
        return estimate


LOST = Estimate(0, "a value that the recording lacks")


class Block(NamedTuple):
    """Memory that the driver fills and a register points at. Each row is a byte offset, dwords and their meaning."""

    name: str
    address: int
    rows: list[tuple[int, list[int], str]]


class Places:
    """`identities` tells symbols apart: two with different identities cannot have the same address."""

    def __init__(self, trace: Trace, chip: Chip) -> None:
        self.identities: dict[str, str] = {}
        self._trace = trace
        self._placed: dict[str, Placed] = {}
        window = chip.address32_base
        self._next_near = window + (1 << 20)
        # Shaders, sets and uploads share the 4 GiB that a one-dword pointer reaches. All else lies above.
        given = [(each.address & ADDRESS_MASK) + each.size for each in trace.buffers.values() if each.address]
        self._next_far = window | align_up(max([(window & ADDRESS_MASK) + (1 << 32), *given]), 1 << 20)
        self._extends_sign = bool(window)
        self._sizes: dict[str, int] = {}
        for buffer in trace.buffers.values():
            if buffer.allocation:
                end = buffer.allocation_offset + buffer.size
                self._sizes[buffer.allocation] = max(self._sizes.get(buffer.allocation, 0), end)

    def near(self, symbol: str, size: int, identity: str | None = None, alignment: int = 256) -> Placed:
        if symbol not in self._placed:
            start = align_up(self._next_near, alignment)
            self._next_near = start + max(size, 4)
            self._add(symbol, start, identity)
        return self._placed[symbol]

    def far(self, symbol: str, size: int, identity: str | None = None) -> Placed:
        if symbol not in self._placed:
            self._add(symbol, self._next_far, identity)
            self._next_far += align_up(max(size, 1), _PAGE)
        return self._placed[symbol]

    def _add(self, symbol: str, address: int, identity: str | None) -> None:
        self._placed[symbol] = Placed(address % (1 << 64), symbol)
        # A real program frees memory, so two of its objects may well have had one address.
        if identity and not self._trace.recorded:
            self.identities[symbol] = identity

    def buffer(self, name: str, offset: int = 0) -> Placed:
        buffer = self._trace.buffers[name]
        if address := buffer.address:
            is_short = self._extends_sign and _SIGN <= address <= ADDRESS_MASK
            return Placed(address | (~ADDRESS_MASK % (1 << 64) if is_short else 0), None).plus(offset)
        if buffer.allocation:
            start = self.far(f"memory {buffer.allocation}", self._sizes[buffer.allocation])
            return start.plus(buffer.allocation_offset + offset)
        return self.far(f"buffer {name}", buffer.size, identity=f"buffer {name}").plus(offset)

    def dword(self, value: Dword) -> int:
        if isinstance(value, AddressPart):
            return self.buffer(value.buffer, value.offset).halves[value.is_high]
        return LOST if value is None else value & DWORD_MASK
