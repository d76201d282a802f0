"""The header of an SDMA packet, and the groups of fields that several packets share."""

from collections.abc import Mapping

from pm4.hardware.fields import Field
from pm4.hardware.generations import GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11_5, Queue
from pm4.packets.language.masked import MaskedPacket
from pm4.packets.language.parts import (
    ANYWHERE,
    Address,
    Bits,
    Declared,
    Dword,
    OneBit,
    Part,
    Qword,
    Where,
    only,
    since,
    until,
)

OP, SUB_OP, BROADCAST = Field("op", 0, 7), Field("sub_op", 8, 15), Field("broadcast", 27, 27)
Fields = dict[str, Declared]

LEGACY = until(GFX8)  # Surfaces have tile modes there, and swizzle modes later.
BEFORE_GFX12 = until(GFX11_5)


class DmaPacket(MaskedPacket):
    """The schema of an SDMA packet."""

    queue = Queue.SDMA


def sdma(
    name: str,
    op: int,
    sub_op: int,
    meaning: str,
    *parts: Part,
    flags: Mapping[str, Declared] | None = None,
    on: Where = ANYWHERE,
    broadcast: int | None = None,
) -> DmaPacket:
    fixed = {OP: op, SUB_OP: sub_op} | ({} if broadcast is None else {BROADCAST: broadcast})
    return DmaPacket(name, fixed, meaning, *parts, flags=flags, on=on & since(GFX7))


def Pointer(name: str, align: int = 1) -> Qword:
    return Qword(**{name: Address(align)})


def byte_count(low: int = 0) -> list[Bits]:
    """SDMA 4.4 and 5.2 widened it, and the generations do not tell 4.4 from 4.0."""
    return [
        Bits(low, 21, on=LEGACY),
        Bits(low, 29, on=only(GFX9)),
        Bits(low, 21, on=only(GFX10)),
        Bits(low, 29, on=since(GFX10_3)),
    ]


def cache_policy(low: int, prefix: str = "") -> Fields:
    return {f"{prefix}cache_policy": Bits(low, low + 2, on=since(GFX10_3))}


def policy_valid(bit: int) -> Fields:
    return {"cpv": OneBit(bit, on=since(GFX10_3))}


def access(low: int, prefix: str = "", has_host_bit: bool = True) -> Fields:
    """How one side of a copy is read or written."""
    host: Fields = {f"{prefix}ha": OneBit(low + 6, on=LEGACY)} if has_host_bit else {}
    return {f"{prefix}sw": Bits(low, low + 1), **cache_policy(low + 2, prefix), **host}


TMZ: Fields = {"tmz": OneBit(18, on=since(GFX9))}
PROTECTED: Fields = {"encrypt": OneBit(16, on=since(GFX9)), **TMZ}
HEADER_POLICY = cache_policy(24) | policy_valid(28)
L2_POLICY: Fields = {
    "l2_policy": Bits(24, 25, on=since(GFX10)),
    "llc_policy": OneBit(26, on=since(GFX10_3)),
    **policy_valid(28),
}


def memory_kind(on: Where) -> Fields:
    """For a write that does not go by the page tables' attributes."""
    bits = {"gcc": 19, "sys": 20, "snp": 22, "gpa": 23}
    return {
        "mtype": Bits(16, 18, on=since(GFX9)),  # AMD names it from gfx10 on, but RADV sets it on gfx9 too.
        **{name: OneBit(bit, on=on) for name, bit in bits.items()},
        **L2_POLICY,
    }


def compression() -> Dword:
    """How gfx12 describes DCC."""
    return Dword(
        data_format=Bits(0, 5),
        number_type=Bits(9, 11),
        read_compress=Bits(16, 17),
        write_compress=Bits(18, 19),
        max_comp_block_size=Bits(24, 25),
        max_uncomp_block_size=OneBit(26),
    )
