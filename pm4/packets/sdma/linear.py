"""Copies, writes and fills of plain bytes."""

from pm4.hardware.generations import GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.packets.language.parts import (
    GFX125,
    Bits,
    ByField,
    CountedData,
    Dword,
    Dwords,
    Group,
    HexBits,
    On,
    OneBit,
    choice,
    only,
    since,
    until,
)
from pm4.packets.sdma.common import (
    HEADER_POLICY,
    LEGACY,
    PROTECTED,
    TMZ,
    Fields,
    Pointer,
    access,
    byte_count,
    compression,
    policy_valid,
    sdma,
)

_FROM_TO = Group(Pointer("src_address"), Pointer("dst_address"))

COPY_LINEAR = sdma(
    "COPY_LINEAR",
    1,
    0,
    "Copy bytes.",
    Dword(count=byte_count()),
    Dword(**access(16, "dst_"), **access(24, "src_")),
    _FROM_TO,
    On(only(GFX12), ByField("cpv", {(1,): compression()}, Group())),
    flags=PROTECTED | policy_valid(19) | {"backwards": OneBit(25, on=since(GFX10)), "npd": OneBit(28, on=GFX125)},
    broadcast=0,
)
COPY_BROADCAST_LINEAR = sdma(
    "COPY_BROADCAST_LINEAR",
    1,
    0,
    "Copy bytes to two places.",
    Dword(count=byte_count()),
    Dword(**access(8, "dst2_"), **access(16, "dst_"), **access(24, "src_")),
    _FROM_TO,
    Pointer("dst2_address"),
    flags=PROTECTED | policy_valid(19),
    broadcast=1,
)
COPY_LINEAR_BC = sdma(
    "COPY_LINEAR_BC",
    1,
    16,
    "Copy bytes, in the form that gfx8 had.",
    Dword(count=Bits(0, 21)),
    Dword(
        dst_sw=Bits(16, 17),
        dst_ha=[OneBit(22, on=until(GFX10_3)), OneBit(19, on=since(GFX11))],
        src_sw=Bits(24, 25),
        src_ha=[OneBit(30, on=until(GFX10_3)), OneBit(27, on=since(GFX11))],
    ),
    _FROM_TO,
    on=since(GFX10),
)
COPY_STRUCT = sdma(
    "COPY_STRUCT",
    1,
    3,
    "Copy between an array of structures and a structure of arrays.",
    Pointer("sb_address"),
    Dwords("start_index", "count"),
    On(
        LEGACY,
        Dword(stride=Bits(0, 10), **access(16, "struct_"), **access(24, "linear_")),
        otherwise=[Dword(stride=Bits(0, 10), **access(16, "linear_"), **access(24, "struct_"))],
    ),
    Pointer("linear_address"),
    flags=TMZ | policy_valid(28) | {"detile": OneBit(31)},
)

_PHYSICAL: Fields = {
    "dst_mtype": Bits(3, 5, on=since(GFX10)),
    "dst_l2_policy": Bits(6, 7, on=since(GFX10)),
    "dst_llc": OneBit(8, on=since(GFX11)),
    "src_mtype": Bits(11, 13, on=since(GFX10)),
    "src_l2_policy": Bits(14, 15, on=since(GFX10)),
    "src_llc": OneBit(16, on=since(GFX11)),
    "dst_sw": [Bits(16, 17, on=until(GFX10_3)), Bits(17, 18, on=since(GFX11))],
    "src_sw": Bits(24, 25),
    **{name: OneBit(bit) for name, bit in {"dst_gcc": 19, "dst_sys": 20, "dst_snoop": 22, "dst_gpa": 23}.items()},
    **{name: OneBit(bit) for name, bit in {"src_sys": 28, "src_snoop": 30, "src_gpa": 31}.items()},
}
COPY_DIRTY_PAGE = sdma(
    "COPY_DIRTY_PAGE",
    1,
    7,
    "Copy the pages that have been written to.",
    Dword(count=Bits(0, 21)),
    Dword(**_PHYSICAL),
    _FROM_TO,
    flags=TMZ | policy_valid(19) | {"all": OneBit(31)},
    on=since(GFX9),
)
COPY_PHYSICAL_LINEAR = sdma(
    "COPY_PHYSICAL_LINEAR",
    1,
    8,
    "Copy bytes between physical addresses.",
    Dword(count=Bits(0, 21), addr_pair_num=Bits(24, 31, on=since(GFX11))),
    Dword(**_PHYSICAL, dst_log=OneBit(21), src_gcc=OneBit(27)),
    _FROM_TO,
    flags=TMZ | policy_valid(19),
    on=since(GFX9),
)
WRITE_UNTILED = sdma(
    "WRITE_UNTILED",
    2,
    0,
    "Write the dwords that the packet holds.",
    Pointer("dst_address", 4),
    Dword(count=[Bits(0, 21, on=LEGACY), Bits(0, 19, on=since(GFX9))], **access(24, has_host_bit=False)),
    CountedData(less_one=since(GFX9)),
    flags=PROTECTED | policy_valid(28),
)
CONSTANT_FILL = sdma(
    "CONSTANT_FILL",
    11,
    0,
    "Fill bytes with a value.",
    Pointer("dst_address"),
    Dword(data=HexBits()),
    Dword(count=byte_count()),
    flags={
        "sw": Bits(16, 17, on=until(GFX11_5)),
        "compress": OneBit(16, on=only(GFX12)),
        **HEADER_POLICY,
        "fillsize": Bits(30, 31, choice("BYTE", DWORD=2)),
    },
)
DATA_FILL_MULTI = sdma(
    "DATA_FILL_MULTI",
    11,
    1,
    "Clear several runs of bytes, a stride apart.",
    Dwords("byte_stride", "dma_count"),
    Pointer("dst_address"),
    Dword(count=Bits(0, 25)),
    flags=HEADER_POLICY | {"memlog_clr": OneBit(31)},
    on=since(GFX9),
)
