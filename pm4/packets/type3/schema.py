"""`Packet3`: the schema of a type-3 packet, which is nearly every PM4 packet."""

from collections.abc import Callable
from typing import Any, BinaryIO

from construct import BitsInteger, Const, Rebuild, ValidationError
from construct.core import stream_read

from pm4.hardware.gpus import Target
from pm4.packets.language.cells import Cell
from pm4.packets.language.schema import Schema
from pm4.packets.type3.header import (
    COUNT,
    FLAGS,
    MAX_DWORDS,
    NO_BODY,
    NOP_OPCODE,
    OPCODE,
    TYPE,
    TYPE3_CELL,
    claimed_dwords,
    type3_header,
)


class Packet3(Schema):
    """The schema of a type-3 packet."""

    most_dwords = MAX_DWORDS
    count_words = "the 14-bit count"

    def header(self, target: Target) -> Cell:
        return TYPE3_CELL

    def header_bits(self, length: int) -> int:
        return type3_header(self.opcode, length)

    def header_construct(self, target: Target, length: int | Callable[[Any], int]) -> Any:
        from pm4.packets.language.structs import bit_struct

        bits = {field.name: BitsInteger(field.mask.bit_count()) for field in (TYPE, COUNT, OPCODE)}
        return bit_struct(
            1,
            (TYPE, COUNT, OPCODE, *FLAGS),
            type=Const(3, bits["type"]),
            opcode=Const(self.opcode, bits["opcode"]),
            count=Const(length - 2, bits["count"])
            if isinstance(length, int)
            else Rebuild(bits["count"], lambda context: _count(length(context._))),
        )

    def stated_length(self, packet: Any) -> Any:
        count = packet.header.count
        return count + 2 - (count == NO_BODY) * (NO_BODY + 1) if self.opcode == NOP_OPCODE else count + 2

    def take(self, stream: BinaryIO, target: Target, path: str) -> bytes:
        data: bytes = stream_read(stream, 4, path)
        first = int.from_bytes(data, "little")
        if (TYPE.number(first), OPCODE.number(first)) != (3, self.opcode):
            raise ValidationError(f"{first:08x} is not a header of {self.packet_name}", path=path)
        return data + bytes(stream_read(stream, 4 * claimed_dwords(first) - 4, path))


def _count(length: int) -> int:
    if length > MAX_DWORDS:
        raise ValidationError(f"{length} dwords are more than the count can state")
    return (length - 2) & NO_BODY
