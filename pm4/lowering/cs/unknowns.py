"""Values that a trace leaves open: addresses that the driver chooses, and what only the compiler knows.

They are not integers, so no arithmetic, test or cache can drop the mark unnoticed. `stand_in` is what goes into
a packet, and only `.stand_in` gives it out.
"""

from typing import NoReturn

import msgspec

from pm4.hardware.fields import Field
from pm4.support.dwords import DWORD_MASK


class Unknown(msgspec.Struct, frozen=True, gc=False):
    """A value that lowering cannot know. `stand_in` goes into the packet in its place."""

    stand_in: int

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} is not known, so it is neither true nor false")


class GpuAddress(Unknown, frozen=True):
    """The bits from `shift` up of an address, which lies `offset` bytes into what `symbol` names.

    `symbol` is None if the trace gave the address.
    """

    symbol: str | None
    offset: int = 0
    shift: int = 0

    def __add__(self, distance: int) -> "GpuAddress":
        return GpuAddress((self.stand_in + distance) % (1 << 64), self.symbol, self.offset + distance)

    def __mod__(self, alignment: int) -> int:
        """The low bits are known, since stand-ins are aligned as the driver aligns the real thing."""
        return self.stand_in % alignment

    def bits(self, shift: int, width: int) -> "GpuAddress":
        return GpuAddress(self.stand_in >> shift & (1 << width) - 1, self.symbol, self.offset, shift)

    @property
    def low(self) -> "GpuAddress":
        return self.bits(0, 32)

    @property
    def halves(self) -> list["GpuAddress"]:
        return [self.low, self.bits(32, 32)]


class Estimate(Unknown, frozen=True):
    """A value that only the compiler knows, or that a recording lost. `about` says what it is."""

    about: str


Number = int | Unknown
NULL = GpuAddress(0, None)
LOST = Estimate(0, "a value that the recording lacks")


def stand_in(number: Number) -> int:
    return number.stand_in if isinstance(number, Unknown) else number


def known(number: Number) -> int | None:
    """The number, if the trace determines it."""
    if isinstance(number, Unknown):
        return number.stand_in if isinstance(number, GpuAddress) and number.symbol is None else None
    return number


def at_most(number: Number, limit: int) -> Number:
    if isinstance(number, Unknown):
        return msgspec.structs.replace(number, stand_in=min(number.stand_in, limit))
    return min(number, limit)


def field_of(register: Number, field: Field) -> Number:
    """One field of a register's value."""
    part = field.number(stand_in(register))
    return Estimate(part, register.about) if isinstance(register, Estimate) else part


def fitted(number: Number) -> Number:
    """The dword that holds a number, which may be negative."""
    return number & DWORD_MASK if isinstance(number, int) else number
