"""The first dword of a packet."""

from typing import Any

from construct import BitsInteger, Default, Padding, Struct, Switch, Transformed, this
from construct.lib import bits2bytes, bytes2bits

from pm4.hardware.fields import Field, Style
from pm4.packets.language.cells import Cell

TYPE = Field("type", 30, 31)
COUNT = Field("count", 16, 29)  # The length of the body, less one.
OPCODE = Field("opcode", 8, 15)
BASE_INDEX = Field("base_index", 0, 15, style=Style.REGISTER)
FLAGS = (
    Field("predicate", 0, 0, quiet=True),
    Field("shader_type", 1, 1, {0: "GRAPHICS", 1: "COMPUTE"}, quiet=True),
    Field("reset_filter_cam", 2, 2, quiet=True),
)

# The highest count marks a NOP that has no body at all, so no packet can use it as a length.
NO_BODY = COUNT.number(COUNT.mask)
MAX_DWORDS = NO_BODY + 1
NOP_OPCODE = 0x10
TYPE2_FILLER = TYPE.place(2)
NOP_FILLER = TYPE.place(3) | COUNT.mask | OPCODE.place(NOP_OPCODE)

TYPE3_CELL = Cell(1, FLAGS, known=TYPE.mask | COUNT.mask | OPCODE.mask)


def type3_header(opcode: int, dwords: int) -> int:
    """The header, without flags, of a packet of this whole length."""
    return TYPE.place(3) | COUNT.place((dwords - 2) & NO_BODY) | OPCODE.place(opcode)


def claimed_dwords(header: int) -> int:
    """The whole length that a header states."""
    kind, count = TYPE.number(header), COUNT.number(header)
    if kind == 3 and count == NO_BODY and OPCODE.number(header) == NOP_OPCODE:
        return 1
    return count + 2 if kind in (0, 3) else 1


def _below_type(*fields: Field) -> Any:
    members, top = [], TYPE.low
    for field in sorted(fields, key=lambda field: -field.low):
        members += [Padding(top - field.high - 1), field.name / _integer(field)]
        top = field.low
    return Struct(*members, Padding(top))


def _integer(field: Field) -> Any:
    return Default(BitsInteger(field.high - field.low + 1), 0)


_FIELDS_OF_TYPE = {0: _below_type(COUNT, BASE_INDEX), 3: _below_type(COUNT, OPCODE, *FLAGS)}

# A Construct for the header alone: its `type`, and the `fields` of that type.
HEADER = Transformed(
    Struct("type" / _integer(TYPE), "fields" / Switch(this.type, _FIELDS_OF_TYPE, default=_below_type())),
    lambda data: bytes2bits(data[::-1]),
    4,
    lambda bits: bits2bytes(bits)[::-1],
    4,
)
