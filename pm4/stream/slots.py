"""`Slot`: a value in a builder's packets that can be changed after they are built."""

from typing import NamedTuple

from pm4.hardware.fields import Field, Value
from pm4.support.errors import EncodeError


class Place(NamedTuple):
    """A field of the one or two dwords at `byte`. It holds the value without its `dropped` lowest bits."""

    byte: int
    size: int
    field: Field
    dropped: int = 0

    def bits(self, value: Value) -> int:
        if self.dropped and isinstance(value, int):
            if value % (1 << self.dropped):
                raise EncodeError(f"{self.field.name} = {value:#x} is not a multiple of {1 << self.dropped}")
            value >>= self.dropped
        return self.field.place(value)

    def write(self, buffer: bytearray | memoryview, bits: int) -> None:
        span = slice(self.byte, self.byte + self.size)
        buffer[span] = (int.from_bytes(buffer[span], "little") & ~self.field.mask | bits).to_bytes(self.size, "little")


class Slot:
    """Give it to a builder in place of a field's or a register's value, in as many places as you like."""

    __slots__ = ("value",)

    def __init__(self, value: Value = 0) -> None:
        self.value = value  # What it stands for when it is next appended.

    def __repr__(self) -> str:
        return f"Slot({self.value!r})"
