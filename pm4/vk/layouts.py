"""How Vulkan's structs lie in the memory of a 64-bit process, worked out from vk.xml."""

import struct
from functools import cache
from typing import NamedTuple

from pm4.support.dwords import align_up
from pm4.vk.registry import TABLES, members_of

POINTER_BYTES = 8


class StructLayout(NamedTuple):
    """`offsets` has each member's byte. `shifts` has the lowest bit of each bit field within the dword there."""

    size: int
    alignment: int
    offsets: dict[str, int]
    shifts: dict[str, int]


def item_size(kind: str) -> int:
    """The bytes of a value of one of the registry's types."""
    if kind.startswith("*") or kind == "next":
        return POINTER_BYTES
    return struct.calcsize(kind) if len(kind) == 1 else layout_of(kind).size


def _alignment(kind: str) -> int:
    return layout_of(kind).alignment if kind in TABLES["structs"] else item_size(kind)


@cache
def layout_of(name: str) -> StructLayout:
    offsets, shifts = {}, {}
    end = alignment = used_bits = 0
    for member in members_of(name):
        kind = member.type[1:] if member.array else member.type
        alignment = max(alignment, _alignment(kind))
        if member.bits and 0 < used_bits <= 32 - member.bits:
            offsets[member.name], shifts[member.name] = end - 4, used_bits
            used_bits += member.bits
            continue
        offsets[member.name] = 0 if name in TABLES["unions"] else align_up(end, _alignment(kind))
        end, used_bits = max(end, offsets[member.name] + item_size(kind) * (member.array or 1)), member.bits
    return StructLayout(align_up(end, alignment), alignment, offsets, shifts)
