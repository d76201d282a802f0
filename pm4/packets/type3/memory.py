"""Packets with which the command processor itself writes, copies and prefetches memory."""

from pm4.hardware.generations import GFX7, GFX8, GFX9, GFX10_3, GFX11_5, GFX12
from pm4.packets.language.parts import (
    COMPUTE,
    GRAPHICS,
    Address,
    Bits,
    ByField,
    Data,
    Declared,
    Dword,
    Dwords,
    Group,
    HexBits,
    On,
    OneBit,
    Qword,
    RegisterIndex,
    choice,
    only,
    since,
    until,
)
from pm4.packets.language.register_parts import RegisterData
from pm4.packets.type3.common import CachePolicy, Compare, EngineSel, PollSpace, atc_caching_volatile, caching
from pm4.packets.type3.schema import Packet3

_MULTI_DIE: dict[str, Declared] = {"mode": OneBit(21, on=since(GFX12)), "aid_id": Bits(23, 24, on=since(GFX12))}
_ANY_REGISTER = [RegisterIndex(on=until(GFX11_5)), RegisterIndex(0, 37, on=since(GFX12))]

WRITE_DATA = Packet3(
    "WRITE_DATA",
    0x37,
    "Write the dwords that follow to memory or to registers.",
    Dword(
        dst_sel=Bits(
            8, 11, choice("REGISTER", "MEMORY_GRBM", "TC_L2", "GDS", MEMORY=5, ADC_STATE=6, PREEMPTION_META=8)
        ),
        addr_incr=OneBit(16, choice("INCREMENT", "DO_NOT_INCREMENT")),
        resume_vf=OneBit(19, on=only(GFX9, GFX10_3)),
        wr_confirm=OneBit(20),
        **_MULTI_DIE,
        **atc_caching_volatile(25),
        engine_sel=Bits(30, 31, EngineSel),  # A compute queue has one engine, but RADV sets this there too.
    ),
    ByField(
        "dst_sel",
        {
            ("REGISTER", "ADC_STATE"): Group(Qword(dst_reg=_ANY_REGISTER), RegisterData("dst_reg", stay="addr_incr")),
            ("GDS",): Group(Qword(dst_gds_offset=Bits(0, 15)), Data(minimum=1)),
        },
        otherwise=Group(Qword(address=Address(4)), Data(minimum=1)),
    ),
)


def _copy_address(name: str) -> ByField:
    return ByField("count_sel", {("BITS_64",): Qword(**{name: Address(8)})}, otherwise=Qword(**{name: Address(4)}))


_CopySource = choice(
    "REGISTER", "MEMORY", "TC_L2", "GDS", "PERFCOUNTERS", "IMMEDIATE", "ATOMIC_RETURN", "GDS_ATOMIC_RETURN0",
    "GDS_ATOMIC_RETURN1", "GPU_CLOCK", "SYSTEM_CLOCK", "EXT32_PERFCOUNTER", "EXEC_IND_ARG_BUF",
)  # fmt: skip
_CopyTarget = choice(
    "REGISTER", "MEMORY_GRBM", "TC_L2", "GDS", "PERFCOUNTERS", "MEMORY", "REGISTER_DC", "EXEC_IND_SPILL_TABLE",
    EXT32_PERFCOUNTER=11,
)  # fmt: skip

COPY_DATA = Packet3(
    "COPY_DATA",
    0x40,
    "Copy 32 or 64 bits between memory, registers, a constant and the clock.",
    Dword(
        src_sel=Bits(0, 3, _CopySource),
        dst_sel=Bits(8, 11, _CopyTarget),
        **atc_caching_volatile(13, "src_"),
        count_sel=OneBit(16, choice("BITS_32", "BITS_64")),
        wr_confirm=OneBit(20),
        **_MULTI_DIE,
        **atc_caching_volatile(25, "dst_"),
        pq_exe_status=OneBit(29, on=since(GFX9) & COMPUTE),
        engine_sel=Bits(30, 31, EngineSel, GRAPHICS),
    ),
    ByField(
        "src_sel",
        {
            ("REGISTER", "PERFCOUNTERS", "EXT32_PERFCOUNTER"): Qword(src_reg=_ANY_REGISTER),
            ("MEMORY", "TC_L2", "EXEC_IND_ARG_BUF"): _copy_address("src_address"),
            ("GDS",): Qword(src_gds_offset=Bits(0, 15)),
            ("IMMEDIATE",): Qword(data=Bits(0, 63)),
        },
        otherwise=Qword(),
    ),
    ByField(
        "dst_sel",
        {
            ("REGISTER", "PERFCOUNTERS", "REGISTER_DC", "EXT32_PERFCOUNTER"): Qword(dst_reg=_ANY_REGISTER),
            ("GDS",): Qword(dst_gds_offset=Bits(0, 15)),
        },
        otherwise=_copy_address("dst_address"),
    ),
)

_DmaSource = choice("ADDRESS", "GDS", "DATA", "ADDRESS_L2")
_DmaTarget = choice("ADDRESS", "GDS", "NOWHERE", "ADDRESS_L2")
_DmaSpace = choice("MEMORY", "REGISTER")
_Increment = choice("INCREMENT", "NO_INCREMENT")
_DMA_COMMAND = Dword(
    byte_count=[Bits(0, 20, on=until(GFX8)), Bits(0, 25, on=since(GFX9))],
    disable_wr_confirm=[OneBit(21, on=until(GFX8)), OneBit(31, on=since(GFX9))],
    src_swap=Bits(22, 23, on=until(GFX8)),
    dst_swap=Bits(24, 25, on=until(GFX8)),
    sas=OneBit(26, _DmaSpace),
    das=OneBit(27, _DmaSpace),
    saic=OneBit(28, _Increment),
    daic=OneBit(29, _Increment),
    raw_wait=OneBit(30),
)
_CP_DMA_CONTROL: dict[str, Declared] = {
    "dst_sel": Bits(52, 53, _DmaTarget),
    "m2m_opt": Bits(56, 56, quiet=True),
    "engine_sel": OneBit(59, choice("ME", "PFP")),
    "src_sel": Bits(61, 62, _DmaSource),
    "cp_sync": OneBit(63),
}

CP_DMA = Packet3(
    "CP_DMA",
    0x41,
    "Copy or fill a block of memory; the older form of DMA_DATA.",
    # The selector shares its dwords with the source, so a fill's value reads as src_address.
    Qword(src_address=Address(high=47), **_CP_DMA_CONTROL),
    Qword(dst_address=Address(high=47)),
    _DMA_COMMAND,
    on=until(GFX8) & GRAPHICS,
)
DMA_DATA = Packet3(
    "DMA_DATA",
    0x50,
    "Copy or fill a block of memory, or prefetch it into L2.",
    Dword(
        engine_sel=OneBit(0, choice("ME", "PFP"), GRAPHICS),
        src_indirect=OneBit(1, on=since(GFX9) & GRAPHICS),
        dst_indirect=OneBit(2, on=since(GFX9) & GRAPHICS),
        **atc_caching_volatile(13, "src_"),
        dst_sel=Bits(20, 21, _DmaTarget),
        **atc_caching_volatile(25, "dst_"),
        src_sel=Bits(29, 30, _DmaSource),
        cp_sync=OneBit(31),
    ),
    ByField("src_sel", {("DATA",): Qword(data=HexBits())}, otherwise=Qword(src_address=Address())),
    Qword(dst_address=Address()),
    _DMA_COMMAND,
    on=since(GFX7),
)
DMA_DATA_FILL_MULTI = Packet3(
    "DMA_DATA_FILL_MULTI",
    0x9A,
    "Fill several evenly spaced blocks of memory.",
    Dword(
        engine_sel=OneBit(0, choice("ME", "PFP"), GRAPHICS),
        memlog_clear=OneBit(10),
        dst_sel=Bits(20, 21, _DmaTarget),
        **caching(25, "dst_"),
        src_sel=Bits(29, 30, _DmaSource),
        cp_sync=OneBit(31, on=GRAPHICS),
    ),
    Dwords("byte_stride", "dma_count"),
    Qword(dst_address=Address()),
    Dword(byte_count=Bits(0, 25)),
    on=since(GFX9),
)

# An operation's number is its kind, plus 32 for 64 bits, plus 64 if the old value is not returned.
_ATOMIC_KINDS = choice(
    SWAP=7, CMPSWAP=8, ADD=15, SUB=16, SMIN=17, UMIN=18, SMAX=19, UMAX=20, AND=21, OR=22, XOR=23, INC=24, DEC=25
)
_Atomic = {
    kind + wide + silent: f"{name}{'' if silent else '_RTN'}_{64 if wide else 32}"
    for kind, name in _ATOMIC_KINDS.items()
    for wide in (0, 32)
    for silent in (0, 64)
} | choice(CLAMP_SUB_RTN_32=26, COND_SUB_RTN_32=27, NOP_RTN0=91, NOP_ACK=123)

ATOMIC_MEM = Packet3(
    "ATOMIC_MEM",
    0x1E,
    "Do an atomic operation on memory, once or until a comparison holds.",
    Dword(
        atomic=Bits(0, 6, _Atomic),
        command=Bits(8, 11, choice("SINGLE_PASS", "LOOP_UNTIL_EQUAL", "WAIT_FOR_CONFIRM", "SEND_AND_CONTINUE")),
        cache_policy=Bits(25, 26, CachePolicy, until(GFX11_5)),
        temporal=Bits(25, 26, choice("RT", "NT", "FW", "UC"), since(GFX12)),
        engine_sel=Bits(30, 31, EngineSel, GRAPHICS),
    ),
    Qword(address=Address(4)),
    Qword(src_data=Bits(0, 63)),
    Qword(cmp_data=Bits(0, 63)),
    Dword(loop_interval=Bits(0, 12)),
)
ATOMIC_GDS = Packet3(
    "ATOMIC_GDS",
    0x1D,
    "Do an atomic operation on the global data share.",
    Dword(
        atom_op=Bits(0, 7),
        atom_cmp_swap=OneBit(16),
        atom_complete=OneBit(17),
        atom_read=OneBit(18),
        atom_rd_cntl=Bits(19, 20),
        engine_sel=Bits(30, 31, EngineSel, GRAPHICS),
    ),
    Dword(auto_inc_bytes=Bits(0, 5), dmode=OneBit(8)),
    Dword(atom_base=Bits(0, 15)),
    Dword(atom_size=Bits(0, 15)),
    Dword(atom_offset0=Bits(0, 7), atom_offset1=Bits(16, 23)),
    Dwords("atom_dst", "atom_src0", "atom_src0_u", "atom_src1", "atom_src1_u"),
    on=until(GFX11_5),
)
COND_WRITE = Packet3(
    "COND_WRITE",
    0x45,
    "Write a dword if a register or a dword in memory passes a test.",
    Dword(
        function=Bits(0, 2, Compare),
        poll_space=OneBit(4, PollSpace),
        write_space=Bits(8, 9, choice("REGISTER", "MEMORY", "SCRATCH")),
        wr_confirm=OneBit(20),
    ),
    ByField(
        "poll_space", {("MEMORY",): Qword(poll_address=Address(4))}, otherwise=Qword(poll_reg=RegisterIndex(0, 63))
    ),
    Dwords("reference"),
    Dword(mask=HexBits()),
    ByField(
        "write_space", {("REGISTER",): Qword(write_reg=RegisterIndex(0, 63))}, otherwise=Qword(write_address=Address())
    ),
    Dwords("write_data"),
)
PRIME_UTCL2 = Packet3(
    "PRIME_UTCL2",
    0x5D,
    "Load the address translations of some pages ahead of their use.",
    Dword(cache_perm=Bits(0, 2), prime_mode=OneBit(3, on=until(GFX10_3)), engine_sel=Bits(30, 31, EngineSel, GRAPHICS)),
    Qword(address=Address()),
    Dword(requested_pages=Bits(0, 13)),
    on=since(GFX9),
)
BUILD_UNTYPED_SRD = Packet3(
    "BUILD_UNTYPED_SRD",
    0xAF,
    "Make a buffer descriptor from a vertex buffer's address and size in memory.",
    Qword(
        index=OneBit(0, choice("USE_ADDRS", "ADDRS_KNOWN")),
        vertex_offset_mode_enabled=OneBit(1),
        src_address=Address(low=4),
    ),
    Dwords("src_offset"),
    Qword(dst_address=Address(4)),
    Dwords("dst_offset"),
    Dword(dword3=HexBits()),
    on=since(GFX10_3) & GRAPHICS,
)


GEN_PDEPTE = Packet3(
    "GEN_PDEPTE",
    0x5B,
    "Write page table entries whose addresses rise by a step.",
    Qword(dst_address=Address()),
    *(Qword(**{name: HexBits(0, 63)}) for name in ("mask", "init_value", "incr")),
    Dwords("loop_count"),
    on=since(GFX9) & GRAPHICS,
)
SCRATCH_RAM_WRITE = Packet3(
    "SCRATCH_RAM_WRITE",
    0x7D,
    "Write the firmware's own scratch memory.",
    Dword(scratch_offset=Bits(0, 7), engine_sel=Bits(30, 31, EngineSel)),
    Data(minimum=1),
    on=until(GFX10_3),
)
GET_LOD_STATS = Packet3(
    "GET_LOD_STATS",
    0x8E,
    "Write to memory which levels of textures have been sampled.",
    Dwords("buffer_size"),
    Qword(address=Address(64)),
    On(
        since(GFX9),
        Dword(
            interval=Bits(2, 9),
            reset_cnt=Bits(10, 17),
            reset_force=OneBit(18),
            report_and_reset=OneBit(19),
            **caching(28),
        ),
    ),
    on=only(GFX7, GFX10_3) & GRAPHICS,
)
