"""gfx6's older DMA engine, as Linux's si_dma.c drives it. Addresses have 40 bits."""

from pm4.hardware.fields import Field, Style
from pm4.hardware.generations import GFX6
from pm4.packets.language.parts import (
    Address,
    Bits,
    CountedData,
    Declared,
    Dword,
    Dwords,
    HexBits,
    OneBit,
    Part,
    Qword,
    RegisterIndex,
    only,
)
from pm4.packets.sdma.common import DmaPacket
from pm4.packets.type3.common import Compare, PollSpace

_COMMAND, _TILED, _ENTRIES = Field("cmd", 28, 31), Field("tiled", 23, 23), Field("entries", 21, 21)
_COUNT = Bits(0, 19)
_ADDRESS = Address(4, high=39)


def _dma(
    name: str, command: int, meaning: str, *parts: Part, form: dict[Field, int] | None = None, **flags: Declared
) -> DmaPacket:
    return DmaPacket(name, {_COMMAND: command, **(form or {})}, meaning, *parts, flags=flags, on=only(GFX6))


WRITE_UNTILED = _dma(
    "WRITE_UNTILED",
    2,
    "Write the dwords that the packet holds.",
    Qword(dst_address=_ADDRESS),
    CountedData(),
    form={_TILED: 0, _ENTRIES: 0},
    count=_COUNT,
)
WRITE_INCR = _dma(
    "WRITE_INCR",
    2,
    "Write page table entries whose addresses rise by a step.",
    Qword(dst_address=_ADDRESS),
    *(Qword(**{name: HexBits(0, 63)}) for name in ("mask", "init", "incr")),
    form={_ENTRIES: 1},
    count=_COUNT,
    in_bytes=OneBit(26),
)
COPY_LINEAR = _dma(
    "COPY_LINEAR",
    3,
    "Copy bytes.",
    Dwords("dst_address_lo", "src_address_lo", style=Style.HEX),
    Dword(dst_address_hi=HexBits(0, 7)),
    Dword(src_address_hi=HexBits(0, 7)),
    form={_TILED: 0},
    count=_COUNT,
    in_bytes=OneBit(26),
)
COPY_TILED = _dma(
    "COPY_TILED",
    3,
    "Copy between a tiled surface and a linear one.",
    Dwords(*(f"surface{i}" for i in range(6)), style=Style.HEX),
    Qword(linear_address=_ADDRESS),
    form={_TILED: 1},
    count=_COUNT,
)
INDIRECT = _dma(
    "INDIRECT",
    4,
    "Run the packets of another buffer, and come back.",
    Qword(address=Address(32, high=39), ib_size=Bits(44, 63)),
    vmid=Bits(20, 23),
)
SEMAPHORE = _dma(
    "SEMAPHORE", 5, "Signal a semaphore in memory, or wait for it.", Qword(address=_ADDRESS), signal=OneBit(22)
)
FENCE = _dma(
    "FENCE", 6, "Write a dword once the packets before it are done.", Qword(address=_ADDRESS), Dword(data=HexBits())
)
TRAP = _dma("TRAP", 7, "Interrupt the CPU.")
SRBM_WRITE = _dma(
    "SRBM_WRITE",
    9,
    "Write a register.",
    Dword(reg=RegisterIndex(0, 15), byte_en=HexBits(16, 19)),
    Dword(data=HexBits()),
)
CONSTANT_FILL = _dma(
    "CONSTANT_FILL",
    13,
    "Fill dwords with a value.",
    Dwords("dst_address_lo", "data", style=Style.HEX),
    Dword(dst_address_hi=HexBits(16, 23)),
    count=_COUNT,
)
POLL_REGMEM = _dma(
    "POLL_REGMEM",
    14,
    "Wait until a register or a dword of memory passes a test.",
    Qword(poll_address=HexBits(0, 47), retry_count=Bits(48, 59)),
    Dwords("mask", "reference", style=Style.HEX),
    Dword(interval=Bits(0, 15), function=Bits(28, 30, Compare)),
    mem_space=OneBit(27, PollSpace),
)
NOP = _dma("NOP", 15, "Do nothing.")
