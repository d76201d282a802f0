"""Finds the entries of the table in `may_differ` that apply to a register, a packet or a descriptor."""

import re
from functools import cache
from typing import NamedTuple

from pm4.analysis.compare.may_differ import DESCRIPTORS, PACKETS, REGISTERS, Entry
from pm4.execution.effects import is_prefetch
from pm4.hardware.registers import Register
from pm4.packets.packet import Packet
from pm4.support.dwords import DWORD_MASK


class Allowed(NamedTuple):
    """An entry as it applies to one register: its bits, and the number in the register's name."""

    entry: Entry
    mask: int
    number: int


def _names_field(entry: Entry, name: str) -> bool:
    return not entry.fields or bool(re.fullmatch(entry.fields.replace(" ", "|"), name))


def table_name(packet: Packet) -> str:
    """The name under which the table knows a packet. Three uses of packets have names of their own."""
    if packet.name == "INDIRECT_BUFFER" and packet.number("chain"):
        return "chain"
    if packet.name in ("RELEASE_MEM", "EVENT_WRITE_EOP") and not packet.number("data_sel"):
        return "release"
    return "prefetch" if packet.name in ("DMA_DATA", "CP_DMA") and is_prefetch(packet) else packet.name


@cache
def allowed_in(register: Register) -> list[Allowed]:
    found = []
    for entry in REGISTERS:
        if match := re.fullmatch(entry.pattern, register.name):
            mask = (
                sum(field.mask for field in register.fields if _names_field(entry, field.name))
                if entry.fields
                else DWORD_MASK
            )
            found.append(
                Allowed(entry, mask, next((int(group) for group in match.groups() if group and group.isdigit()), 0))
            )
    return found


@cache
def entry_for(is_packet: bool, owner: str, field: str) -> Entry | None:
    """The entry for a field of a packet or of a descriptor."""
    table = PACKETS if is_packet else DESCRIPTORS
    return next((entry for entry in table if re.fullmatch(entry.pattern, owner) and _names_field(entry, field)), None)
