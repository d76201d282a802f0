"""Where the values that a trace leaves open lie in a lowered packet."""

from functools import reduce
from operator import or_
from typing import NamedTuple, cast

from pm4.hardware.fields import Field
from pm4.packets.language.cells import Role
from pm4.packets.layout import Layout
from pm4.packets.packet import Origin, Packet, Unresolved
from pm4.support.dwords import DWORD_MASK

_DWORD = Field("value", 0, 31)


class UnresolvedField(NamedTuple):
    """Where an unresolved value lies in a packet."""

    unresolved: Unresolved
    position: int
    field: Field

    def read(self, packet: Packet) -> int:
        return self.field.number(int.from_bytes(packet.data[4 * self.position : 4 * self.position + 8], "little"))

    @property
    def label(self) -> str:
        return ".".join(filter(None, (self.unresolved.register, self.unresolved.field)))


def _slot(layout: Layout, unresolved: Unresolved) -> UnresolvedField:
    name, _, index = (unresolved.field or "").partition("[")
    if unresolved.register:
        position, register = [write for write in layout.registers if write[1].name == unresolved.register][
            unresolved.nth
        ]
        return UnresolvedField(unresolved, position, register.field(name) if name else _DWORD)
    for cell, position in zip(layout.cells, layout.positions, strict=True):
        if name in cell.by_name:
            return UnresolvedField(unresolved, position, cell.by_name[name])
        if cell.role is Role.DATA and cell.name == name:
            return UnresolvedField(unresolved, position + int(index.rstrip("]")), _DWORD)
    raise AssertionError(f"{layout.name} has no {unresolved}")


def slots(packet: Packet) -> list[UnresolvedField]:
    return (
        [_slot(packet.layout, part) for part in packet.origin.unresolved if part.register or part.field]
        if packet.origin
        else []
    )


class Uncertain(int):
    """A register's value in a lowered stream, of which the bits in `unknown` are only a stand-in.

    `address` is given if it holds a part of one. `is_foreseen` says that the value is not in doubt in itself, but that
    the packet is there only by an estimate.
    """

    unknown: int
    address: Unresolved | None
    is_foreseen: bool


def unknown_bits(value: int | None) -> int:
    return value.unknown if type(value) is Uncertain else 0


def is_estimated_whole(packet: Packet) -> bool:
    return bool(packet.origin) and any(
        not (part.register or part.field) for part in cast(Origin, packet.origin).unresolved
    )


def register_values(packet: Packet) -> dict[int, int | None]:
    """What a lowered packet writes, by byte offset."""
    values: dict[int, int | None] = {}
    words, parts = packet.layout.unpack(packet.data), packet.origin.unresolved if packet.origin else ()
    if (
        len(packet.layout.registers) == len(parts) == 1 and parts[0].register and not parts[0].field
    ):  # Mostly a pointer.
        i, register = packet.layout.registers[0]
        lone = Uncertain(words[i])
        lone.unknown, lone.address, lone.is_foreseen = DWORD_MASK, parts[0] if parts[0].symbol else None, False
        return {register.offset: lone}
    written: dict[str, int] = {}
    for i, register in packet.layout.registers:
        written[register.name] = nth = written.get(register.name, -1) + 1
        own = [
            part
            for part in parts
            if (part.register, part.nth) == (register.name, nth) or not (part.register or part.field)
        ]
        values[register.offset] = value = Uncertain(words[i]) if own else words[i]
        if isinstance(value, Uncertain):
            value.unknown = reduce(or_, (register.field(part.field).mask if part.field else DWORD_MASK for part in own))
            specific = [part for part in own if part.register]
            value.address = specific[0] if specific and all(part.symbol for part in specific) else None
            value.is_foreseen = not specific
    return values
