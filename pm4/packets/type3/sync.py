"""Packets that wait, signal, and flush or invalidate caches."""

from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11
from pm4.packets.language.parts import (
    COMPUTE,
    GFX125,
    GRAPHICS,
    NOT_GFX125,
    Address,
    Bits,
    ByField,
    Data,
    Declared,
    Dword,
    Dwords,
    Filler,
    Group,
    HexBits,
    On,
    OneBit,
    Qword,
    RegisterIndex,
    RegisterOperand,
    choice,
    only,
    since,
    until,
)
from pm4.packets.type3.common import CachePolicy, Compare, EngineSel, EventType, PollSpace, atc_caching_volatile
from pm4.packets.type3.schema import Packet3

_EventIndex = choice(
    "OTHER", "ZPASS_DONE", "SAMPLE_PIPELINESTAT", "SAMPLE_STREAMOUTSTATS", "PARTIAL_FLUSH", "END_OF_PIPE",
    "SHADER_DONE", "CACHE_FLUSH", "SAMPLE_STREAMOUTSTATS0", "SAMPLE_STREAMOUTSTATS1", "SAMPLE_STREAMOUTSTATS2",
    "SAMPLE_STREAMOUTSTATS3",
)  # fmt: skip
_EVENT: dict[str, Declared] = {"event_type": Bits(0, 5, EventType), "event_index": Bits(8, 11, _EventIndex)}
_SAMPLING = tuple(name for name in _EventIndex.values() if name.startswith(("ZPASS", "SAMPLE")))
_DataSel = choice("NONE", "VALUE_32BIT", "VALUE_64BIT", "GPU_CLOCK", "SYSTEM_CLOCK", "GDS", ATOMIC_ADD_32BIT=7)
_IntSel = choice(
    "NONE", "INTERRUPT_ONLY", "INTERRUPT_AFTER_WRITE", "DATA_AFTER_WRITE_CONFIRM", "CONTEXT_ID",
    "CONTEXT_ID_IF_32BIT_COMPARE", "CONTEXT_ID_IF_64BIT_COMPARE",
)  # fmt: skip
_Range = choice("ALL", "VOLATILE", "RANGE", "FIRST_LAST")
_Sequence = choice("PARALLEL", "FORWARD", "REVERSE")
_SyncEngine = choice("PFP", "ME")

# What an end-of-pipe event does to the caches before gfx10: TCL1 is the vector cache and TC is L2.
_TC_ACTIONS: dict[str, Declared] = {
    "tcl1_vol_action_ena": OneBit(12, on=only(GFX7, GFX9)),
    "tc_vol_action_ena": OneBit(13, on=only(GFX7, GFX9)),
    "tc_wb_action_ena": OneBit(15, on=only(GFX7, GFX9)),
    "tcl1_action_ena": OneBit(16, on=only(GFX7, GFX9)),
    "tc_action_ena": OneBit(17, on=only(GFX7, GFX9)),
    "tc_nc_action_ena": OneBit(19, on=only(GFX8, GFX9)),
    "tc_wc_action_ena": OneBit(20, on=only(GFX9)),
    "tc_md_action_ena": OneBit(21, on=only(GFX9)),
}
_GCR = since(GFX10)

EVENT_WRITE = Packet3(
    "EVENT_WRITE",
    0x46,
    "Send an event down the pipeline: wait for shaders, flush a cache or sample counters.",
    Dword(
        **_EVENT,
        invalidate_l2=OneBit(20, on=only(GFX6)),
        atc=OneBit(24, on=only(GFX7)),
        samp_plst_cntr_mode=Bits(29, 30, choice("LEGACY", "MIXED1", "NEW", "MIXED3"), since(GFX11) & COMPUTE),
        offload_enable=[OneBit(31, on=COMPUTE), Bits(31, 31, on=until(GFX8) & GRAPHICS, quiet=True)],
    ),
    ByField(
        "event_type",
        {
            ("PIXEL_PIPE_STAT_CONTROL",): Qword(
                counter_id=Bits(3, 8), stride=Bits(9, 10), instance_enable=HexBits(11, 63)
            )
        },
        otherwise=ByField("event_index", {_SAMPLING: Qword(address=Address(8))}, otherwise=Group()),
    ),
)
EVENT_WRITE_EOP = Packet3(
    "EVENT_WRITE_EOP",
    0x47,
    "Write a value or the time to memory once all earlier work has left the pipeline.",
    Dword(
        **_EVENT,
        **_TC_ACTIONS,
        invalidate_l2=OneBit(20, on=only(GFX6)),
        **atc_caching_volatile(25),
        execute=OneBit(28, on=since(GFX7)),
    ),
    Qword(
        address=Address(4, high=47),
        dst_sel=Bits(48, 49, choice("MEMORY", "TC_L2")),
        int_sel=Bits(56, 58, _IntSel),
        data_sel=Bits(61, 63, _DataSel),
    ),
    Qword(data=Bits(0, 63)),
    on=until(GFX8) & GRAPHICS,
)
EVENT_WRITE_EOS = Packet3(
    "EVENT_WRITE_EOS",
    0x48,
    "Write a value to memory once earlier compute or pixel shaders are done.",
    Dword(**_EVENT),
    Qword(address=Address(4, high=47), data_sel=Bits(61, 63, choice("APPEND_COUNT", "GDS", "VALUE_32BIT"))),
    ByField("data_sel", {("GDS",): Dword(gds_index=Bits(0, 15), size=Bits(16, 31))}, otherwise=Dwords("data")),
    on=until(GFX8) & GRAPHICS,
)
EVENT_WRITE_ZPASS = Packet3(
    "EVENT_WRITE_ZPASS",
    0xB1,
    "Write the occlusion counters to memory.",
    Qword(address=Address(8)),
    on=since(GFX11) & GRAPHICS,
)
RELEASE_MEM = Packet3(
    "RELEASE_MEM",
    0x49,
    "Once earlier work is done, act on the caches, then write a fence or raise an interrupt.",
    Dword(
        **_EVENT,
        wait_dma=OneBit(7, on=only(GFX10, GFX10_3) & GRAPHICS),
        wait_sync=OneBit(7, on=since(GFX11)),
        **_TC_ACTIONS,
        glm_wb=OneBit(12, on=_GCR & NOT_GFX125),
        glm_inv=OneBit(13, on=_GCR & NOT_GFX125),
        gl2_scope=Bits(12, 13, on=GFX125),
        glv_inv=OneBit(14, on=_GCR),
        gl1_inv=OneBit(15, on=_GCR),
        gl2_us=OneBit(16, on=_GCR),
        gl2_range=Bits(17, 18, _Range, _GCR),
        gl2_discard=OneBit(19, on=_GCR),
        gl2_inv=OneBit(20, on=_GCR),
        gl2_wb=OneBit(21, on=_GCR),
        seq=Bits(22, 23, _Sequence, _GCR),
        glk_wb=OneBit(24, on=since(GFX11) & NOT_GFX125),
        glv_wb=OneBit(24, on=GFX125),
        **atc_caching_volatile(25),
        execute=[OneBit(28, on=until(GFX10_3) & GRAPHICS), Bits(28, 29, on=since(GFX11) & GRAPHICS)],
        pq_exe_status=[OneBit(29, on=only(GFX9) & COMPUTE), OneBit(28, on=since(GFX10) & COMPUTE)],
        glk_inv=OneBit(30, on=since(GFX11)),
        pws_enable=OneBit(31, on=since(GFX11) & GRAPHICS),
    ),
    Dword(
        dst_sel=Bits(16, 17, choice("MEMORY", "TC_L2", "QUEUE_WPTR", "QUEUE_WPTR_POLL_MASK")),
        mes_intr_pipe=Bits(20, 21, on=since(GFX10)),
        mes_action_id=Bits(22, 23, on=since(GFX10)),
        int_sel=Bits(24, 26, _IntSel),
        add_doorbell_offset=OneBit(28, on=since(GFX11)),
        data_sel=Bits(29, 31, _DataSel),
    ),
    ByField(
        "data_sel",
        {
            ("VALUE_64BIT", "GPU_CLOCK", "SYSTEM_CLOCK"): Group(Qword(address=Address(8)), Qword(data=Bits(0, 63))),
            ("GDS",): Group(Qword(address=Address(4)), Qword(dw_offset=Bits(0, 15), num_dwords=Bits(16, 31))),
        },
        otherwise=Group(Qword(address=Address(4)), Qword(data=Bits(0, 63))),
    ),
    On(
        since(GFX9),
        Dword(int_ctxid=[HexBits(on=only(GFX9) & GRAPHICS), HexBits(0, 27, _GCR & GRAPHICS), HexBits(on=COMPUTE)]),
    ),
    on=since(GFX7),
)

# Mesa's tables drop these bits of the register with gfx10, but PAL still sets them.
_DESTINATIONS = {
    "dest_base_0_ena": 0,
    "dest_base_1_ena": 1,
    "db_dest_base_ena": 14,
    "dest_base_2_ena": 19,
    "dest_base_3_ena": 21,
}
_DESTINATIONS |= {f"cb{i}_dest_base_ena": 6 + i for i in range(8)}
_COHERENCY = RegisterOperand(
    "coher_cntl",
    "CP_COHER_CNTL",
    engine_sel=OneBit(31, _SyncEngine),  # A compute queue has one engine, but radeonsi sets this there too.
    **{name: OneBit(bit, on=since(GFX9)) for name, bit in _DESTINATIONS.items()},
)
# Sizes and bases count blocks of 256 bytes.
_COHERENCY_RANGE = Group(
    Qword(coher_size=HexBits(0, 63)),  # The hardware reads fewer bits, but runtimes set them all to mean everything.
    Qword(coher_base=HexBits(0, 55)),
    Dword(poll_interval=Bits(0, 15)),
)

SURFACE_SYNC = Packet3(
    "SURFACE_SYNC",
    0x43,
    "Write back or invalidate caches for a range of memory, and wait until that is done.",
    _COHERENCY,
    Dword(coher_size=HexBits()),
    Dword(coher_base=HexBits()),
    Dword(poll_interval=Bits(0, 15)),
    on=until(GFX8) & GRAPHICS,
)
ACQUIRE_MEM = Packet3(
    "ACQUIRE_MEM",
    0x58,
    "Write back or invalidate caches, so that later work sees what earlier work wrote.",
    On(until(GFX10_3), _COHERENCY, _COHERENCY_RANGE),
    On(since(GFX11) & COMPUTE, Dword(engine_sel=Bits(31, 31, _SyncEngine, quiet=True)), _COHERENCY_RANGE),
    On(
        since(GFX11) & GRAPHICS,
        Dword(
            pws_stage_sel=Bits(
                11, 13, choice("PRE_DEPTH", "PRE_SHADER", "PRE_COLOR", "PRE_PIX_SHADER", "CP_PFP", "CP_ME")
            ),
            pws_counter_sel=Bits(14, 15, choice("TS", "PS", "CS")),
            pws_ena2=OneBit(17),
            pws_count=Bits(18, 23),
            engine_sel=OneBit(31, _SyncEngine),
        ),
        ByField(
            "pws_ena2",
            {(1,): Group(Qword(gcr_size=HexBits(0, 56)), Qword(gcr_base=HexBits(0, 56)), Dword(pws_ena=OneBit(31)))},
            otherwise=_COHERENCY_RANGE,
        ),
    ),
    On(
        _GCR,
        Dword(
            gli_inv=Bits(0, 1, choice("NOP", "ALL", "RANGE", "FIRST_LAST")),
            gl1_range=Bits(2, 3, _Range),
            glm_wb=OneBit(4, on=NOT_GFX125),
            glm_inv=OneBit(5, on=NOT_GFX125),
            gl2_scope=Bits(4, 5, on=GFX125),
            glk_wb=OneBit(6, on=NOT_GFX125),
            glv_wb=OneBit(6, on=GFX125),
            glk_inv=OneBit(7),
            glv_inv=OneBit(8),
            gl1_inv=OneBit(9),
            gl2_us=OneBit(10),
            gl2_range=Bits(11, 12, _Range),
            gl2_discard=OneBit(13),
            gl2_inv=OneBit(14),
            gl2_wb=OneBit(15),
            seq=Bits(16, 17, _Sequence),
            range_is_pa=OneBit(18),
        ),
    ),
    on=since(GFX7),
)


def _wait(width: int, operand: type[Dword]) -> Group:
    operations = choice("WAIT", "WRITE_THEN_WAIT", "WAIT_CONDITIONAL", "WAIT_PREEMPTABLE")
    return Group(
        Dword(
            function=Bits(0, 2, Compare),
            mem_space=Bits(4, 5, PollSpace),
            operation=Bits(6, 7, operations, since(GFX7)),
            engine_sel=Bits(8, 9, EngineSel, GRAPHICS),
            uncached=OneBit(10, on=only(GFX8)),
            mes_intr_pipe=Bits(22, 23, on=since(GFX10)),
            mes_action=OneBit(24, on=since(GFX10)),
            **atc_caching_volatile(25),
        ),
        ByField(
            "mem_space",
            {("MEMORY",): Qword(address=Address(width // 8))},
            otherwise=ByField(
                "operation",
                {("WRITE_THEN_WAIT",): Group(Dword(write_reg=RegisterIndex()), Dword(poll_reg=RegisterIndex()))},
                otherwise=Group(Dword(poll_reg=RegisterIndex()), Dword()),
            ),
        ),
        operand(reference=Bits(0, width - 1)),
        operand(mask=HexBits(0, width - 1)),
        Dword(poll_interval=Bits(0, 15), optimize_ace_offload_mode=OneBit(31, on=since(GFX9) & COMPUTE)),
    )


WAIT_REG_MEM = Packet3(
    "WAIT_REG_MEM", 0x3C, "Stall until a register or a dword in memory passes a test.", _wait(32, Dword)
)
WAIT_REG_MEM64 = Packet3(
    "WAIT_REG_MEM64", 0x93, "Stall until 64 bits in memory pass a test.", _wait(64, Qword), on=since(GFX9)
)
PFP_SYNC_ME = Packet3(
    "PFP_SYNC_ME",
    0x42,
    "Hold the prefetch parser until the micro engine has caught up with it.",
    Filler(),
    on=GRAPHICS,
)
MEM_SEMAPHORE = Packet3(
    "MEM_SEMAPHORE",
    0x39,
    "Signal a semaphore in memory, or wait for it.",
    Qword(
        address=[
            Address(8, high=39, on=only(GFX6)),
            Address(8, high=47, on=only(GFX7, GFX8)),
            Address(8, on=since(GFX9)),
        ],
        wait_on_signal=OneBit(44, on=only(GFX6)),
        use_mailbox=OneBit(48, on=until(GFX8)),
        signal_type=OneBit(52, on=until(GFX8)),
        client_code=Bits(56, 57, on=until(GFX8)),
        sem_sel=Bits(61, 63, choice(SIGNAL=6, WAIT=7), until(GFX8)),
    ),
    On(
        since(GFX9),
        Dword(use_mailbox=OneBit(16), signal_type=OneBit(20), sem_sel=Bits(29, 31, choice(SIGNAL=6, WAIT=7))),
    ),
    on=until(GFX10_3),
)
HDP_FLUSH = Packet3(
    "HDP_FLUSH", 0x95, "Flush the path by which the CPU's writes reach video memory.", Filler(), on=since(GFX9)
)
PROTECTED_FENCE_SIGNAL = Packet3(
    "PROTECTED_FENCE_SIGNAL",
    0xD0,
    "Signal a user queue's fence, which user space cannot write itself.",
    Filler(),
    on=since(GFX11),
)
FENCE_WAIT_MULTI = Packet3(
    "FENCE_WAIT_MULTI",
    0xD1,
    "Stall until each of several 64-bit fences has reached its value.",
    Dword(
        engine_sel=OneBit(0, choice("ME", "PFP")),
        wait_preemptable=OneBit(1),
        cache_policy=Bits(2, 3, CachePolicy),
        poll_interval=Bits(16, 31),
    ),
    Qword(address=Address(high=55)),
    Qword(reference=Bits(0, 63)),
    Data("more_fences", unit=4),
    on=since(GFX11),
)
TIMESTAMP = Packet3(
    "TIMESTAMP",
    0xB2,
    "Write the time at the top of the pipeline, at its bottom, or both.",
    Dword(enable_bottom=OneBit(0), enable_top=OneBit(1), clock_sel=OneBit(2, choice("GFX_IP", "SOC"))),
    Qword(bottom_address=Address(8)),
    Qword(top_address=Address(8)),
    on=since(GFX11),
)
