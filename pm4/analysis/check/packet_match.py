"""Comparing a lowered packet with a real one, in every bit that the trace determines."""

from collections.abc import Iterator

from pm4.analysis.compare.addresses import AddressBook, Place
from pm4.analysis.compare.differences import Difference
from pm4.hardware.fields import Field, Style
from pm4.packets.language.cells import Role
from pm4.packets.packet import Packet
from pm4.packets.unresolved import slots
from pm4.support.dwords import ADDRESS_MASK

_DWORD = Field("value", 0, 31)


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
            yield f"{expected.name}: {prefix}{field.name} should be {mine}, and the dump has {theirs}"


_WITH_SIGN = (1 << 64) - 1  # Only an address that is not shifted has its 48 bits extended.


def learn_addresses(book: AddressBook, expected: Packet, actual: Packet) -> Iterator[Difference]:
    """Take in a packet's addresses, and give each that contradicts an earlier one."""
    # The parts of one address are joined. One that a packet has twice, as a prefetch does, comes twice.
    found: list[tuple[Place, str, int, int]] = []
    for slot in slots(expected):
        symbol, shift = slot.unresolved.symbol, slot.unresolved.shift
        if not symbol:
            continue
        # A field that drops an aligned address's lowest bits says that they are 0.
        width = slot.field.mask.bit_length() - slot.field.shift
        mask = (1 << width) - 1 << shift & (ADDRESS_MASK if shift % 32 else _WITH_SIGN)
        place, bits = Place(symbol, slot.unresolved.offset), slot.read(actual) << shift & mask
        if (i := next((i for i, other in enumerate(found) if other[0] == place and not other[2] & mask), None)) is None:
            found.append((place, slot.label, mask, bits))
        else:
            found[i] = place, found[i][1], found[i][2] | mask, found[i][3] | bits
    return filter(None, (book.sight(label, place, bits, mask) for place, label, mask, bits in found))
