"""Packets that wait, signal, and flush or invalidate caches."""

from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11
from pm4.packets.language.parts import (
    COMPUTE,
    GRAPHICS,
    Address,
    Bit,
    Bits,
    Data,
    Declared,
    Dword,
    Dwords,
    Filler,
    Group,
    Hex,
    On,
    Qword,
    RegisterIndex,
    RegisterValue,
    Select,
    choice,
    only,
    since,
    until,
)
from pm4.packets.language.schema import Packet3
from pm4.packets.type3.common import CachePolicy, Compare, Engine, EventType, Space, flanked_caching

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
    "tcl1_vol_action_ena": Bit(12, on=only(GFX7, GFX9)),
    "tc_vol_action_ena": Bit(13, on=only(GFX7, GFX8)),
    "tc_wb_action_ena": Bit(15, on=only(GFX7, GFX9)),
    "tcl1_action_ena": Bit(16, on=only(GFX7, GFX9)),
    "tc_action_ena": Bit(17, on=only(GFX7, GFX9)),
    "tc_nc_action_ena": Bit(19, on=only(GFX8, GFX9)),
    "tc_wc_action_ena": Bit(20, on=only(GFX9)),
    "tc_md_action_ena": Bit(21, on=only(GFX9)),
}
_GCR = since(GFX10)

EVENT_WRITE = Packet3(
    "EVENT_WRITE",
    0x46,
    "Send an event down the pipeline: wait for shaders, flush a cache or sample counters.",
    Dword(
        **_EVENT,
        invalidate_l2=Bit(20, on=only(GFX6)),
        samp_plst_cntr_mode=Bits(29, 30, choice("LEGACY", "MIXED1", "NEW", "MIXED3"), since(GFX11) & COMPUTE),
        offload_enable=Bit(31, on=COMPUTE),
    ),
    Select(
        "event_type",
        {("PIXEL_PIPE_STAT_CONTROL",): Qword(counter_id=Bits(3, 8), stride=Bits(9, 10), instance_enable=Hex(11, 63))},
        otherwise=Select("event_index", {_SAMPLING: Qword(address=Address(8))}, otherwise=Group()),
    ),
)
EVENT_WRITE_EOP = Packet3(
    "EVENT_WRITE_EOP",
    0x47,
    "Write a value or the time to memory once all earlier work has left the pipeline.",
    Dword(
        **_EVENT,
        **_TC_ACTIONS,
        invalidate_l2=Bit(20, on=only(GFX6)),
        **flanked_caching(25),
        execute=Bit(28, on=since(GFX7)),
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
    Select("data_sel", {("GDS",): Dword(gds_index=Bits(0, 15), size=Bits(16, 31))}, otherwise=Dwords("data")),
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
        wait_dma=Bit(7, on=only(GFX10, GFX10_3) & GRAPHICS),
        wait_sync=Bit(7, on=since(GFX11)),
        **_TC_ACTIONS,
        glm_wb=Bit(12, on=_GCR),
        glm_inv=Bit(13, on=_GCR),
        glv_inv=Bit(14, on=_GCR),
        gl1_inv=Bit(15, on=_GCR),
        gl2_us=Bit(16, on=_GCR),
        gl2_range=Bits(17, 18, _Range, _GCR),
        gl2_discard=Bit(19, on=_GCR),
        gl2_inv=Bit(20, on=_GCR),
        gl2_wb=Bit(21, on=_GCR),
        seq=Bits(22, 23, _Sequence, _GCR),
        glk_wb=Bit(24, on=since(GFX11)),
        **flanked_caching(25),
        execute=[Bit(28, on=until(GFX10_3) & GRAPHICS), Bits(28, 29, on=since(GFX11) & GRAPHICS)],
        pq_exe_status=[Bit(29, on=only(GFX9) & COMPUTE), Bit(28, on=since(GFX10) & COMPUTE)],
        glk_inv=Bit(30, on=since(GFX11)),
        pws_enable=Bit(31, on=since(GFX11) & GRAPHICS),
    ),
    Dword(
        dst_sel=Bits(16, 17, choice("MEMORY", "TC_L2", "QUEUE_WPTR", "QUEUE_WPTR_POLL_MASK")),
        mes_intr_pipe=Bits(20, 21, on=since(GFX10)),
        mes_action_id=Bits(22, 23, on=since(GFX10)),
        int_sel=Bits(24, 26, _IntSel),
        add_doorbell_offset=Bit(28, on=since(GFX11)),
        data_sel=Bits(29, 31, _DataSel),
    ),
    Select(
        "data_sel",
        {
            ("VALUE_64BIT", "GPU_CLOCK", "SYSTEM_CLOCK"): Group(Qword(address=Address(8)), Qword(data=Bits(0, 63))),
            ("GDS",): Group(Qword(address=Address(4)), Qword(dw_offset=Bits(0, 15), num_dwords=Bits(16, 31))),
        },
        otherwise=Group(Qword(address=Address(4)), Qword(data=Bits(0, 63))),
    ),
    On(since(GFX9), Dword(int_ctxid=[Hex(on=only(GFX9) & GRAPHICS), Hex(0, 27, _GCR & GRAPHICS), Hex(on=COMPUTE)])),
    on=since(GFX7),
)

_COHERENCY = RegisterValue("coher_cntl", "CP_COHER_CNTL", engine_sel=Bit(31, _SyncEngine, GRAPHICS))
# Sizes and bases count blocks of 256 bytes.
_COHERENCY_RANGE = Group(
    Qword(coher_size=[Hex(0, 55, until(GFX9)), Hex(0, 56, _GCR)]),  # radeonsi sets one bit more than RADV.
    Qword(coher_base=Hex(0, 55)),
    Dword(poll_interval=Bits(0, 15)),
)

SURFACE_SYNC = Packet3(
    "SURFACE_SYNC",
    0x43,
    "Write back or invalidate caches for a range of memory, and wait until that is done.",
    _COHERENCY,
    Dword(coher_size=Hex()),
    Dword(coher_base=Hex()),
    Dword(poll_interval=Bits(0, 15)),
    on=until(GFX8) & GRAPHICS,
)
ACQUIRE_MEM = Packet3(
    "ACQUIRE_MEM",
    0x58,
    "Write back or invalidate caches, so that later work sees what earlier work wrote.",
    On(until(GFX10_3), _COHERENCY, _COHERENCY_RANGE),
    On(since(GFX11) & COMPUTE, Dword(), _COHERENCY_RANGE),
    On(
        since(GFX11) & GRAPHICS,
        Dword(
            pws_stage_sel=Bits(
                11, 13, choice("PRE_DEPTH", "PRE_SHADER", "PRE_COLOR", "PRE_PIX_SHADER", "CP_PFP", "CP_ME")
            ),
            pws_counter_sel=Bits(14, 15, choice("TS", "PS", "CS")),
            pws_ena2=Bit(17),
            pws_count=Bits(18, 23),
            engine_sel=Bit(31, _SyncEngine),
        ),
        Select(
            "pws_ena2",
            {(1,): Group(Qword(gcr_size=Hex(0, 56)), Qword(gcr_base=Hex(0, 56)), Dword(pws_ena=Bit(31)))},
            otherwise=_COHERENCY_RANGE,
        ),
    ),
    On(
        _GCR,
        Dword(
            gli_inv=Bits(0, 1, choice("NOP", "ALL", "RANGE", "FIRST_LAST")),
            gl1_range=Bits(2, 3, _Range),
            glm_wb=Bit(4),
            glm_inv=Bit(5),
            glk_wb=Bit(6),
            glk_inv=Bit(7),
            glv_inv=Bit(8),
            gl1_inv=Bit(9),
            gl2_us=Bit(10),
            gl2_range=Bits(11, 12, _Range),
            gl2_discard=Bit(13),
            gl2_inv=Bit(14),
            gl2_wb=Bit(15),
            seq=Bits(16, 17, _Sequence),
            range_is_pa=Bit(18),
        ),
    ),
    on=since(GFX7),
)


def _wait(width: int, operand: type[Dword]) -> Group:
    operations = choice("WAIT", "WRITE_THEN_WAIT", "WAIT_CONDITIONAL", "WAIT_PREEMPTABLE")
    return Group(
        Dword(
            function=Bits(0, 2, Compare),
            mem_space=Bits(4, 5, Space),
            operation=Bits(6, 7, operations, since(GFX7)),
            engine_sel=Bits(8, 9, Engine, GRAPHICS),
            uncached=Bit(10, on=only(GFX8)),
            mes_intr_pipe=Bits(22, 23, on=since(GFX10)),
            mes_action=Bit(24, on=since(GFX10)),
            **flanked_caching(25),
        ),
        Select(
            "mem_space",
            {("MEMORY",): Qword(address=Address(width // 8))},
            otherwise=Select(
                "operation",
                {("WRITE_THEN_WAIT",): Group(Dword(write_reg=RegisterIndex()), Dword(poll_reg=RegisterIndex()))},
                otherwise=Group(Dword(poll_reg=RegisterIndex()), Dword()),
            ),
        ),
        operand(reference=Bits(0, width - 1)),
        operand(mask=Hex(0, width - 1)),
        Dword(poll_interval=Bits(0, 15), optimize_ace_offload_mode=Bit(31, on=since(GFX9) & COMPUTE)),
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
        wait_on_signal=Bit(44, on=only(GFX6)),
        use_mailbox=Bit(48, on=until(GFX8)),
        signal_type=Bit(52, on=until(GFX8)),
        client_code=Bits(56, 57, on=until(GFX8)),
        sem_sel=Bits(61, 63, choice(SIGNAL=6, WAIT=7), until(GFX8)),
    ),
    On(since(GFX9), Dword(use_mailbox=Bit(16), signal_type=Bit(20), sem_sel=Bits(29, 31, choice(SIGNAL=6, WAIT=7)))),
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
        engine_sel=Bit(0, choice("ME", "PFP")),
        wait_preemptable=Bit(1),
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
    Dword(enable_bottom=Bit(0), enable_top=Bit(1), clock_sel=Bit(2, choice("GFX_IP", "SOC"))),
    Qword(bottom_address=Address(8)),
    Qword(top_address=Address(8)),
    on=since(GFX11),
)
