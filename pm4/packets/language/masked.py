"""`MaskedPacket`: the schema of a packet that fixed bits of its first dword name, and whose length they imply."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from construct import BitsInteger, Const, ValidationError
from construct.core import stream_read

from pm4.hardware.fields import Field
from pm4.hardware.gpus import Target
from pm4.packets.language.cells import Cell
from pm4.packets.language.parts import ANYWHERE, CountedData, Declared, Dword, Earlier, Part, Where
from pm4.packets.language.schema import Schema
from pm4.packets.language.visitors import Writing
from pm4.support import dwords


class _Header(Dword):
    """The first dword of such a packet."""

    def __init__(self, known: int, flags: Mapping[str, Declared]) -> None:
        super().__init__(**flags)
        self._known = known

    def _make_cell(self, target: Target) -> Cell:
        return Cell(1, self._fields(target), known=self._known)


class MaskedPacket(Schema):
    """`fixed` gives the fields of the header that name the packet, and `flags` its others."""

    most_dwords = 1 << 23
    count_words = "its count"

    def __init__(
        self,
        name: str,
        fixed: Mapping[Field, int],
        meaning: str,
        *parts: Part,
        flags: Mapping[str, Declared] | None = None,
        on: Where = ANYWHERE,
    ) -> None:
        self.fixed = fixed
        self.mask = sum(field.mask for field in fixed)
        self._header = _Header(self.mask, flags or {})
        self._data = next((part for part in parts if isinstance(part, CountedData)), None)
        super().__init__(name, sum(field.place(value) for field, value in fixed.items()), meaning, *parts, on=on)

    def header(self, target: Target) -> Cell:
        return self._header.cell(target)

    def header_fields(self) -> Earlier:
        fields: Earlier = {}
        self._header.declare(fields)
        return fields

    def header_bits(self, length: int) -> int:
        return self.opcode

    def header_construct(self, target: Target, length: int | Callable[[Any], int]) -> Any:
        from pm4.packets.language.structs import bit_struct

        constants = {
            field.name: Const(value, BitsInteger(field.mask.bit_count())) for field, value in self.fixed.items()
        }
        return bit_struct(1, (*self.fixed, *self.header(target).fields), **constants)

    def take(self, stream: BinaryIO, target: Target, path: str) -> bytes:
        data: bytes = stream_read(stream, 4, path)
        if (first := int.from_bytes(data, "little")) & self.mask != self.opcode:
            raise ValidationError(f"{first:08x} is not a header of {self.packet_name}", path=path)
        # A count reads as 0 until the dword that holds it is there.
        while missing := 4 * self.read(target, dwords.unpack(data)).position - len(data):
            data += stream_read(stream, missing, path)
        return data

    def write(self, target: Target, fields: Mapping[str, Any]) -> Writing:
        if (counted := self._data) and counted.name in fields:
            data = fields[counted.name]
            length = len(data) if isinstance(data, Sequence) and not isinstance(data, str) else 1
            fields = {counted.count: max(length - counted.bias(target), 0), **fields}
        return super().write(target, fields)
