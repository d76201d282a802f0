"""Little-endian dwords, the unit of everything in PM4."""

import struct
import sys
from array import array
from collections.abc import Sequence

from pm4.support.memo import Memo

DWORD_MASK = 0xFFFF_FFFF
ADDRESS_MASK = (1 << 48) - 1  # Packets sign-extend addresses; the GPU decodes 48 bits.
LOW_ADDRESS_BITS = (1 << 40) - 1  # Many registers and packets have only these, and they tell all objects apart.


_STRUCTS = Memo[int, struct.Struct](lambda count: struct.Struct(f"<{count}I"), 512)


def pack(dwords: Sequence[int]) -> bytes:
    return _STRUCTS[len(dwords)].pack(*dwords)


def unpack(data: bytes) -> tuple[int, ...]:
    return _STRUCTS[len(data) >> 2].unpack_from(data)


def view(data: bytes) -> Sequence[int]:
    """Like `unpack`, without a Python object for every dword."""
    whole = len(data) & ~3
    if sys.byteorder == "little":
        return memoryview(data)[:whole].cast("I")
    return array("I", byte_swapped(data[:whole]))


def byte_swapped(data: bytes) -> bytes:
    words = array("I", data)
    words.byteswap()
    return words.tobytes()


def to_hex(data: bytes) -> str:
    """Eight digits for each dword, set apart by spaces."""
    return byte_swapped(data).hex(" ", 4)


def ceil_div(value: int, step: int) -> int:
    return -(-value // step)


def align_up(value: int, step: int) -> int:
    return value + -value % step


def float_bits(value: float) -> int:
    """The dword of the nearest 32-bit float."""
    return int.from_bytes(array("f", [value]), sys.byteorder)


def as_float(bits: int) -> float:
    return array("f", bits.to_bytes(4, sys.byteorder))[0]


def single(value: float) -> float:
    """The nearest 32-bit float."""
    return array("f", [value])[0]


def log2(number: int) -> int:
    """Rounded down. That of 0 is 0."""
    return max(number.bit_length() - 1, 0)
