"""The packets with which the kernel writes page tables and invalidates translations."""

from pm4.hardware.generations import GFX9, GFX10, GFX11
from pm4.packets.language.parts import GFX125, Bits, Dword, Dwords, Group, HexBits, On, OneBit, Qword, since
from pm4.packets.sdma.common import HEADER_POLICY, TMZ, Pointer, cache_policy, memory_kind, policy_valid, sdma

_FROM_TO = Group(Pointer("src_address"), Pointer("dst_address"))
_MASK = Qword(mask=HexBits(0, 63))

WRITE_INCR = sdma(
    "WRITE_INCR",
    12,
    0,
    "Write page table entries whose addresses rise by a step.",
    Pointer("dst_address", 8),
    _MASK,
    Qword(init=HexBits(0, 63)),
    Qword(incr=HexBits(0, 63)),
    Dword(count=Bits(0, 18)),
    flags=HEADER_POLICY | {"mtype": Bits(16, 17, on=GFX125), "snoop": OneBit(22, on=GFX125)},
)
PTEPDE_COPY = sdma(
    "PTEPDE_COPY",
    12,
    1,
    "Copy page table entries, and set or clear some of their bits.",
    _FROM_TO,
    _MASK,
    Dword(count=Bits(0, 18), **cache_policy(22, "dst_"), **cache_policy(29, "src_")),
    flags=TMZ | policy_valid(28) | {"ptepde_op": OneBit(31)},
    on=since(GFX9),
)
PTEPDE_RMW = sdma(
    "PTEPDE_RMW",
    12,
    2,
    "Change some bits of page table entries.",
    Pointer("address", 8),
    _MASK,
    Qword(data=HexBits(0, 63)),
    On(since(GFX11), Dwords("num_of_pte")),
    flags=memory_kind(since(GFX9)),
    on=since(GFX9),
)
PTEPDE_COPY_BACKWARDS = sdma(
    "PTEPDE_COPY_BACKWARDS",
    12,
    3,
    "Copy page table entries, last first.",
    _FROM_TO,
    Dword(mask_first_xfer=HexBits(0, 7), mask_last_xfer=HexBits(8, 15)),
    Dword(count=Bits(0, 16)),
    flags={"pte_size": Bits(28, 29), "direction": OneBit(30), "ptepde_op": OneBit(31)},
    on=since(GFX9),
)
VM_INVALIDATION = sdma(
    "VM_INVALIDATION",
    8,
    4,
    "Invalidate translations, and wait until that is done.",
    Dword(invalidate_req=HexBits()),
    Dword(address_range_lo=HexBits()),
    Dword(invalidate_ack=HexBits(0, 15), address_range_hi=HexBits(16, 20)),
    flags={"gfx_eng_id": Bits(16, 20), "mm_eng_id": Bits(24, 28)},
    on=since(GFX10),
)
_LEVELS = ("l2_ptes", "l2_pde0", "l2_pde1", "l2_pde2", "l1_ptes")
GPUVM_INV = sdma(
    "GPUVM_INV",
    16,
    0,
    "Invalidate translations.",
    Dword(
        per_vmid_inv_req=HexBits(0, 15),
        flush_type=Bits(16, 18),
        **{name: OneBit(bit) for bit, name in enumerate(_LEVELS, 19)},
        clr_protection_fault_status_addr=OneBit(24),
        log_request=OneBit(25),
        four_kilobytes=OneBit(26),
    ),
    Qword(s=OneBit(0), page=HexBits(1, 37)),
    on=since(GFX10),
)
