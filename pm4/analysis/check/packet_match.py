"""Comparing a lowered packet with a real one, in every bit that the trace determines."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.hardware.fields import Field, Style
from pm4.packets.language.cells import Role
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet, Unresolved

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


def _slot(layout: Layout, each: Unresolved) -> UnresolvedField:
    name, _, index = (each.field or "").partition("[")
    for cell, position in zip(layout.cells, layout.positions, strict=True):
        if each.register:
            if cell.register and cell.register.name == each.register:
                return UnresolvedField(each, position, cell.register.field(name) if name else _DWORD)
        elif name in cell.by_name:
            return UnresolvedField(each, position, cell.by_name[name])
        elif cell.role is Role.DATA and cell.name == name:
            return UnresolvedField(each, position + int(index.rstrip("]")), _DWORD)
    raise AssertionError(f"{layout.name} has no {each}")


def slots(packet: Packet) -> list[UnresolvedField]:
    return (
        [_slot(packet.layout, each) for each in packet.origin.unresolved if each.register or each.field]
        if packet.origin
        else []
    )


def differing_bits(expected: Packet, actual: Packet) -> int:
    """Over the packets as one number each. A NOP's body is whatever the memory held."""
    if expected.data == actual.data:
        return 0
    if len(expected.data) != len(actual.data):
        return -1
    bits = int.from_bytes(expected.data, "little") ^ int.from_bytes(actual.data, "little")
    if expected.name == "NOP":
        return bits & 0xFFFF_FFFF
    for slot in slots(expected):
        bits &= ~(slot.field.mask << 32 * slot.position)
    return bits


def _shown(field: Field, word: int) -> str:
    value = field.read(word)
    is_plain = isinstance(value, str) or (field.style is Style.NUMBER and value < 10)
    return str(value) if is_plain else f"{value:#x}" if field.style is not Style.NUMBER else f"{value} ({value:#x})"


def _registers_of(packet: Packet) -> str:
    names = [write.name for write in packet.registers]
    return names[0] if len(names) == 1 else f"{names[0]}..{names[-1]}"


def packet_title(packet: Packet) -> str:
    return f"{packet.name} {_registers_of(packet)}" if packet.layout.registers else packet.name


def differences(expected: Packet, actual: Packet) -> Iterator[str]:
    """Each field that differs, in words."""
    bits = differing_bits(expected, actual)
    if bits < 0 or packet_title(expected) != packet_title(actual):
        sizes = f" of {len(expected.data) // 4} dwords", f" of {len(actual.data) // 4}"
        mine, theirs = sizes if bits < 0 else ("", "")
        yield f"expected {packet_title(expected)}{mine}, and the dump has {packet_title(actual)}{theirs}"
        return
    layout = expected.layout
    numbers = [int.from_bytes(packet.data, "little") for packet in (expected, actual)]
    for cell, position in zip(layout.cells, layout.positions, strict=True):
        differing = bits >> 32 * position & (1 << 32 * cell.dwords) - 1
        if not differing:
            continue
        prefix = f"{cell.register.name}." if cell.register else ""
        fields = list(cell.register.fields if cell.register else cell.fields)
        if cell.role is Role.DATA:
            fields = [
                Field(f"{cell.name}[{i}]", 32 * i, 32 * i + 31)
                for i in range(cell.dwords)
                if differing >> 32 * i & _DWORD.mask
            ]
        fields = [field for field in fields if field.mask & differing]
        if differing & ~sum(field.mask for field in fields):
            whole = cell.register.name if cell.register else "the header" if position == 0 else f"dword {position}"
            prefix, fields = (
                "",
                [Field(whole, 0, 32 * cell.dwords - 1, style=Style.NUMBER if cell.register else Style.HEX)],
            )
        for field in fields:
            mine, theirs = (_shown(field, number >> 32 * position) for number in numbers)
            yield f"{prefix}{field.name} should be {mine}, and the dump has {theirs}"
