"""Flow, waits, fences, clocks, atomics, registers and caches."""

from pm4.hardware.fields import Style
from pm4.hardware.generations import GFX8, GFX9, GFX10, GFX11, GFX11_5, GFX12
from pm4.packets.language.parts import (
    GFX125,
    NOT_GFX125,
    Address,
    Bits,
    ByField,
    CountedData,
    Dword,
    Dwords,
    Group,
    HexBits,
    On,
    OneBit,
    Qword,
    RegisterIndex,
    only,
    since,
)
from pm4.packets.sdma.common import (
    HEADER_POLICY,
    L2_POLICY,
    LEGACY,
    TMZ,
    Pointer,
    cache_policy,
    memory_kind,
    policy_valid,
    sdma,
)
from pm4.packets.type3.common import Compare, PollSpace

NOP = sdma("NOP", 0, 0, "Do nothing, and skip some dwords.", CountedData(), flags={"count": Bits(16, 29, quiet=True)})
INDIRECT = sdma(
    "INDIRECT",
    4,
    0,
    "Run the packets of another buffer, and come back.",
    Pointer("address", 32),
    Dword(ib_size=Bits(0, 19)),
    On(since(GFX8), Pointer("csa_address")),
    flags={"vmid": Bits(16, 19), "priv": OneBit(31, on=since(GFX10))},
)
COND_EXE = sdma(
    "COND_EXE",
    9,
    0,
    "Skip the dwords that follow unless memory holds a value.",
    Pointer("address", 4),
    Dword(reference=HexBits()),
    Dword(exec_count=Bits(0, 13)),
    flags=HEADER_POLICY,
)
PRE_EXE = sdma(
    "PRE_EXE",
    15,
    0,
    "Run the dwords that follow only on some devices.",
    Dword(exec_count=Bits(0, 13)),
    flags={"dev_sel": HexBits(16, 23)},
)
FENCE = sdma(
    "FENCE",
    5,
    0,
    "Write a dword once the packets before it are done.",
    Pointer("address", 4),
    Dword(data=HexBits()),
    flags=memory_kind(since(GFX10)),
)
TRAP = sdma("TRAP", 6, 0, "Interrupt the CPU.", On(since(GFX8), Dword(int_context=HexBits(0, 27))))
DUMMY_TRAP = sdma(
    "DUMMY_TRAP", 32, 0, "An interrupt that signals nothing.", Dword(int_context=HexBits(0, 27)), on=since(GFX9)
)
SEMAPHORE = sdma(
    "SEMAPHORE",
    7,
    0,
    "Signal a semaphore in memory, or wait for it.",
    Pointer("address", 8),
    flags={"write_one": OneBit(29), "signal": OneBit(30), "mailbox": OneBit(31)},
)
MEM_INCR = sdma(
    "MEM_INCR", 7, 1, "Add one to a counter in memory.", Pointer("address", 8), flags=L2_POLICY, on=since(GFX11)
)
POLL_REGMEM = sdma(
    "POLL_REGMEM",
    8,
    0,
    "Wait until a register or a dword of memory passes a test.",
    ByField(
        "mem_space",
        {("MEMORY",): Pointer("address", 4)},
        Group(Dword(poll_reg=RegisterIndex(2, 31)), Dword(write_reg=RegisterIndex(2, 31))),
    ),
    Dwords("reference", "mask", style=Style.HEX),
    Dword(interval=Bits(0, 15), retry_count=Bits(16, 27)),
    flags={
        **cache_policy(20),
        **policy_valid(24),
        "hdp_flush": OneBit(26),
        "function": Bits(28, 30, Compare),
        "mem_space": OneBit(31, PollSpace),
    },
)
POLL_REG_WRITE_MEM = sdma(
    "POLL_REG_WRITE_MEM",
    8,
    1,
    "Copy a register to memory.",
    Dword(src_reg=RegisterIndex(2, 31)),
    Pointer("address", 4),
    flags=HEADER_POLICY,
    on=since(GFX9),
)
POLL_DBIT_WRITE_MEM = sdma(
    "POLL_DBIT_WRITE_MEM",
    8,
    2,
    "Write the dirty bits of some pages to memory.",
    Pointer("address"),
    Dword(start_page=HexBits(4, 31)),
    Dwords("page_num"),
    flags=HEADER_POLICY | {"ea": Bits(16, 17)},
    on=since(GFX9),
)
POLL_MEM_VERIFY = sdma(
    "POLL_MEM_VERIFY",
    8,
    3,
    "Compare memory with a pattern or with other memory, and record the result.",
    Dword(pattern=HexBits()),
    *map(Pointer, ("cmp0_start", "cmp0_end", "cmp1_start", "cmp1_end", "rec_address")),
    Dword(),
    flags=HEADER_POLICY | {"mode": OneBit(31)},
    on=since(GFX9),
)
ATOMIC = sdma(
    "ATOMIC",
    10,
    0,
    "An atomic operation on memory.",
    Pointer("address", 4),
    Qword(src_data=HexBits(0, 63)),
    Qword(cmp_data=HexBits(0, 63)),
    Dword(loop_interval=Bits(0, 12)),
    flags={"loop": OneBit(16), **TMZ, **cache_policy(20), **policy_valid(24), "atomic_op": Bits(25, 31)},
    on=since(GFX8),
)
TIMESTAMP_SET = sdma("TIMESTAMP_SET", 13, 0, "Set the engine's clock.", Qword(init_data=HexBits(0, 63)))
TIMESTAMP_GET = sdma(
    "TIMESTAMP_GET", 13, 1, "Write the engine's clock to memory.", Pointer("address", 8), flags=L2_POLICY
)
TIMESTAMP_GET_GLOBAL = sdma(
    "TIMESTAMP_GET_GLOBAL", 13, 2, "Write the GPU's clock to memory.", Pointer("address", 8), flags=L2_POLICY
)
SRBM_WRITE = sdma(
    "SRBM_WRITE",
    14,
    0,
    "Write a register.",
    Dword(
        reg=[
            RegisterIndex(0, 15, on=LEGACY),
            RegisterIndex(0, 17, on=only(GFX9, GFX11_5)),
            RegisterIndex(2, 31, on=only(GFX12)),
        ],
        aperture_id=Bits(20, 31, on=only(GFX10, GFX11_5)),
    ),
    Dword(data=HexBits()),
    flags={"byte_en": HexBits(28, 31)},
)
REGISTER_RMW = sdma(
    "REGISTER_RMW",
    14,
    1,
    "Change some bits of one or more registers.",
    Dword(reg=HexBits(0, 19), aperture_id=Bits(20, 31)),
    Dwords("mask", "data", style=Style.HEX),
    Dword(stride=Bits(0, 19), num_of_reg=Bits(20, 31)),
    on=since(GFX11),
)

_CACHE_BITS = {
    "gli_inv": (48, 49), "gl1_range": (50, 51), "glm_wb": (52, 52), "glm_inv": (53, 53), "glk_wb": (54, 54),
    "glk_inv": (55, 55), "glv_inv": (56, 56), "gl1_inv": (57, 57), "gl2_us": (58, 58), "gl2_range": (59, 60),
    "gl2_discard": (61, 61), "gl2_inv": (62, 62), "gl2_wb": (63, 63),
}  # fmt: skip
_CACHE_REQUEST_OF_GFX125 = Group(
    Qword(base_address=Address(128, 7, 56)),
    Dword(gcr_control=HexBits(0, 18), limit_address_15_7=HexBits(23, 31)),
    Dword(limit_address_47_16=HexBits(0, 31)),
    Dword(limit_address_56_48=HexBits(0, 8), vmid=Bits(26, 29)),
)
_CACHE_REQUEST = Group(
    On(
        NOT_GFX125,
        Qword(base_address=Address(128, 7, 47), **{name: Bits(*bits) for name, bits in _CACHE_BITS.items()}),
        Qword(seq=Bits(0, 1), range_is_pa=OneBit(2), limit_address=Address(128, 7, 47), vmid=Bits(56, 59)),
    ),
    On(GFX125, _CACHE_REQUEST_OF_GFX125),
)
GCR_REQ = sdma("GCR_REQ", 17, 0, "Write back or invalidate the graphics caches.", _CACHE_REQUEST, on=since(GFX10))
USER_GCR_REQ = sdma("USER_GCR_REQ", 17, 1, "GCR_REQ as a user's queue may send it.", _CACHE_REQUEST, on=since(GFX10))
