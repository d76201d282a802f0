"""Packets of the constant engine, which ran ahead of the draws to prepare descriptors until gfx11 dropped it."""

from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10_3
from pm4.packets.language.parts import (
    GRAPHICS,
    Address,
    Bits,
    Data,
    Dword,
    Dwords,
    Filler,
    Group,
    OneBit,
    Qword,
    only,
    since,
    until,
)
from pm4.packets.type3.common import caching
from pm4.packets.type3.schema import Packet3

_HAS_CE = until(GFX10_3) & GRAPHICS

LOAD_CONST_RAM = Packet3(
    "LOAD_CONST_RAM",
    0x80,
    "Fill part of the constant engine's RAM from memory.",
    Qword(address=Address(4)),
    Dword(num_dwords=Bits(0, 14)),
    Dword(offset=Bits(0, 15), **caching(25)),
    on=_HAS_CE,
)
WRITE_CONST_RAM = Packet3(
    "WRITE_CONST_RAM",
    0x81,
    "Write the dwords that follow to the constant engine's RAM.",
    Dword(offset=Bits(0, 15)),
    Data(minimum=1),
    on=_HAS_CE,
)
_DUMPED = Group(
    Dword(
        offset=Bits(0, 15),
        **caching(25),
        increment_cs=[OneBit(30, on=only(GFX8)), OneBit(31, on=since(GFX9))],
        increment_ce=[OneBit(31, on=only(GFX8)), OneBit(30, on=since(GFX9))],
    ),
    Dword(num_dwords=Bits(0, 14)),
)
DUMP_CONST_RAM = Packet3(
    "DUMP_CONST_RAM",
    0x83,
    "Copy part of the constant engine's RAM to memory.",
    _DUMPED,
    Qword(address=Address(4)),
    on=_HAS_CE,
)
DUMP_CONST_RAM_OFFSET = Packet3(
    "DUMP_CONST_RAM_OFFSET",
    0x9E,
    "Copy part of the constant engine's RAM to an offset from a base.",
    _DUMPED,
    Dwords("addr_offset"),
    on=_HAS_CE & since(GFX8),
)
WAIT_ON_DE_COUNTER = Packet3(
    "WAIT_ON_DE_COUNTER",
    0x87,
    "Hold the constant engine until the draw engine's counter has this value.",
    Qword(counter=Bits(0, 63)),
    on=only(GFX6),
)
INCREMENT_CE_COUNTER = Packet3(
    "INCREMENT_CE_COUNTER",
    0x84,
    "Tell the draw engine that the constant engine has finished a step.",
    Dword(cntrsel=Bits(0, 1)),
    on=_HAS_CE,
)
INCREMENT_DE_COUNTER = Packet3(
    "INCREMENT_DE_COUNTER",
    0x85,
    "Tell the constant engine that the draw engine has finished a step.",
    Filler(),
    on=_HAS_CE,
)
WAIT_ON_CE_COUNTER = Packet3(
    "WAIT_ON_CE_COUNTER",
    0x86,
    "Hold the draw engine until the constant engine is ahead of it.",
    Dword(cond_surface_sync=OneBit(0), force_sync=OneBit(1), volatile=OneBit(27, on=only(GFX7))),
    on=_HAS_CE,
)
WAIT_ON_DE_COUNTER_DIFF = Packet3(
    "WAIT_ON_DE_COUNTER_DIFF",
    0x88,
    "Hold the constant engine while it is too far ahead of the draw engine.",
    Dwords("diff"),
    on=_HAS_CE,
)
SWITCH_BUFFER = Packet3(
    "SWITCH_BUFFER",
    0x8B,
    "Mark the end of a submission, so that the constant engine keeps in step.",
    Filler(),
    on=_HAS_CE,
)
