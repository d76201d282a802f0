"""Packets that only the kernel sends: around submissions, and to the firmware that schedules queues."""

from pm4.hardware.fields import Style
from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX11, GFX11_5
from pm4.packets.language.parts import (
    COMPUTE,
    GRAPHICS,
    Address,
    Bits,
    ByField,
    Declared,
    Dword,
    Dwords,
    Filler,
    Group,
    HexBits,
    IfLonger,
    On,
    OneBit,
    Part,
    Qword,
    choice,
    only,
    since,
    until,
)
from pm4.packets.type3.schema import Packet3

ME_INITIALIZE = Packet3(
    "ME_INITIALIZE",
    0x44,
    "Start the micro engine after a reset.",
    Dword(default_reset_control=HexBits()),
    Dword(),
    Dword(max_context=Bits(0, 3)),
    Dword(device_id=Bits(16, 23), external_memory_swap=Bits(0, 1)),
    Dwords("header_dump_base", "header_dump_control", style=Style.HEX),
    on=only(GFX6),
)
_Preamble = choice(
    BEGIN_PREAMBLE=0, END_PREAMBLE=1, BEGIN_CLEAR_STATE=2, END_CLEAR_STATE=3, SAVE_USER_QUEUE=4, RESTORE_USER_QUEUE=5
)
PREAMBLE_CNTL = Packet3(
    "PREAMBLE_CNTL",
    0x4A,
    "Bracket the register writes that define the default draw state.",
    Dword(ib_offset=Bits(0, 19, on=until(GFX8), quiet=True), command=Bits(28, 31, _Preamble)),
    on=GRAPHICS,
)
FRAME_CONTROL = Packet3(
    "FRAME_CONTROL",
    0x90,
    "Mark where a submission's buffers begin or end, and whether they are protected.",
    Dword(tmz=OneBit(0), command=Bits(28, 31, choice("BEGIN", "END"))),
    on=since(GFX9) & GRAPHICS,
)
INVALIDATE_TLBS = Packet3(
    "INVALIDATE_TLBS",
    0x98,
    "Drop cached address translations.",
    Dword(
        invalidate_sel=Bits(0, 2, choice("INVALIDATE", "USE_PASID")),
        mmhub_invalidate_sel=Bits(3, 4, choice("NONE", "USE_MMHUB_FLUSH_TYPE", "USE_GFX_FLUSH_TYPE")),
        pasid=HexBits(5, 20, COMPUTE),
        mmhub_flush_type=Bits(25, 27),
        gfx_flush_type=Bits(29, 31),
    ),
    on=since(GFX9),
)
CLEANER_SHADER = Packet3(
    "CLEANER_SHADER",
    0xD2,
    "Wipe the registers and LDS of all compute units between two processes.",
    Filler(),
    on=since(GFX9),
)
CLEANER_SHADER_9_0 = Packet3(
    "CLEANER_SHADER_9_0", 0xD7, "CLEANER_SHADER as the firmware of Vega and Raven takes it.", Filler(), on=only(GFX9)
)
SET_Q_PREEMPTION_MODE = Packet3(
    "SET_Q_PREEMPTION_MODE",
    0xF0,
    "Name the buffers that hold a queue's state while it is preempted.",
    Qword(shadow_address=Address(256)),
    Qword(gds_save_address=Address(256)),
    Qword(csa_save_address=Address(256)),
    Dword(ib_vmid=Bits(0, 3)),
    Dword(init_shadow_mem=OneBit(0)),
    on=only(GFX11, GFX11_5) & GRAPHICS,
)

_SCHEDULER = since(GFX7) & COMPUTE
_OLD, _NEW = until(GFX8), since(GFX9)
_QueueEngine = choice("COMPUTE", SDMA0=2, SDMA1=3, GFX=4, MES=5)
_DOORBELL = [HexBits(2, 22, _OLD), HexBits(2, 27, _NEW)]


def _with_engine(**fields: Declared) -> Part:
    """With extended_engine_sel, the engine is the number of an SDMA engine among eight."""
    return Dword(**fields, engine_sel=Bits(26, 28, _QueueEngine, unnamed_by="extended_engine_sel"))


SET_RESOURCES = Packet3(
    "SET_RESOURCES",
    0xA0,
    "Tell the scheduler which VMIDs, hardware queues and shared memory it may hand out.",
    Dword(
        vmid_mask=HexBits(0, 15),
        unmap_latency=Bits(16, 23),
        enb_xnack_retry_disable_check=OneBit(28, on=_NEW),
        queue_type=Bits(29, 31, choice("KIQ", "HIQ", DIQ=4)),
    ),
    Qword(queue_mask=HexBits(0, 63)),
    Qword(gws_mask=HexBits(0, 63)),
    Dword(oac_mask=HexBits(0, 15)),
    Dword(
        gds_heap_base=[Bits(0, 5, on=_OLD), Bits(0, 9, on=_NEW)],
        gds_heap_size=[Bits(11, 16, on=_OLD), Bits(11, 20, on=_NEW)],
    ),
    on=_SCHEDULER,
)
MAP_PROCESS = Packet3(
    "MAP_PROCESS",
    0xA1,
    "Describe a process to the scheduler; its queues follow.",
    Dword(
        pasid=HexBits(0, 15),
        single_memops=OneBit(16, on=_NEW),
        exec_cleaner_shader=OneBit(17, on=_NEW),
        debug_vmid=Bits(18, 21, on=_NEW),
        new_debug=OneBit(22, on=_NEW),
        tmz=OneBit(23, on=_NEW),
        diq_enable=OneBit(24),
        process_quantum=Bits(25, 31),
    ),
    On(
        _NEW,
        Qword(page_table_base=HexBits(0, 63)),
        Dwords("sh_mem_bases", "sh_mem_config", style=Style.HEX),
        Qword(sq_shader_tba=HexBits(0, 63)),
        Qword(sq_shader_tma=HexBits(0, 63)),
        Dword(),
        otherwise=[
            Dword(page_table_base=HexBits(0, 27)),
            Dword(),
            Dwords("sh_mem_bases", "sh_mem_config", "sh_mem_ape1_base", "sh_mem_ape1_limit", style=Style.HEX),
            Dword(sh_hidden_private_base=HexBits()),
            Qword(),
        ],
    ),
    Qword(gds_address=Address()),
    Dword(
        num_gws=[Bits(0, 5, on=_OLD), Bits(0, 6, on=_NEW)],
        sdma_enable=OneBit(7, on=_NEW),
        num_oac=Bits(8, 11),
        gds_size_hi=Bits(12, 15, on=_NEW),
        gds_size=Bits(16, 21),
        num_queues=Bits(22, 31),
    ),
    On(
        _NEW,
        IfLonger(
            Dwords("spi_gdbg_per_vmid_cntl", *(f"tcp_watch_cntl{i}" for i in range(4)), style=Style.HEX), before=2
        ),
    ),
    Qword(completion_signal=Address()),
    on=_SCHEDULER,
)
MAP_QUEUES = Packet3(
    "MAP_QUEUES",
    0xA2,
    "Hand a queue, by its descriptor and doorbell, to the hardware.",
    _with_engine(
        extended_engine_sel=Bits(2, 3, on=_NEW),
        queue_sel=Bits(4, 5, choice("SPECIFIED_SLOT", "SCHEDULER_PICKS")),
        vmid=Bits(8, 11),
        gws_control_queue=OneBit(12, on=_NEW),
        queue_id=Bits(13, 15, on=_NEW),
        pipe_id=Bits(16, 17, on=_NEW),
        me_id=Bits(18, 20, on=_NEW),
        queue_type=Bits(21, 23, choice("NORMAL", "DEBUG", "NORMAL_LATENCY_STATIC", "LOW_LATENCY_STATIC")),
        alloc_format=Bits(24, 25),
        num_queues=Bits(29, 31),
    ),
    Dword(
        check_disable=OneBit(1),
        doorbell_offset=_DOORBELL,
        queue_id=Bits(26, 28, on=_OLD),
        pipe_id=Bits(29, 30, on=_OLD),
        me_id=OneBit(31, on=_OLD),
    ),
    Qword(mqd_address=Address()),
    Qword(wptr_address=Address()),
    on=_SCHEDULER,
)
UNMAP_QUEUES = Packet3(
    "UNMAP_QUEUES",
    0xA3,
    "Take queues off the hardware, or preempt or reset them.",
    _with_engine(
        action=Bits(0, 1, choice("PREEMPT", "RESET", "DISABLE_PROCESS", "PREEMPT_NO_UNMAP")),
        extended_engine_sel=Bits(2, 3, on=_NEW),
        queue_sel=Bits(4, 5, choice("SPECIFIED", "PASID", "ALL", "ALL_NON_STATIC")),
        num_queues=Bits(29, 31),
    ),
    ByField("queue_sel", {("PASID",): Dword(pasid=HexBits(0, 15))}, otherwise=Dword(doorbell_offset0=_DOORBELL)),
    ByField(
        "action",
        {("PREEMPT_NO_UNMAP",): Group(Qword(fence_address=Address()), Dwords("fence_value"))},
        otherwise=Group(*(Dword(**{f"doorbell_offset{i}": _DOORBELL}) for i in (1, 2, 3))),
    ),
    on=_SCHEDULER,
)
QUERY_STATUS = Packet3(
    "QUERY_STATUS",
    0xA4,
    "Have the scheduler write a fence or raise an interrupt when it has caught up.",
    Dword(
        context_id=Bits(0, 27),
        interrupt_sel=Bits(28, 29, choice("COMPLETION", "PROCESS", "QUEUE")),
        command=Bits(30, 31, choice("INTERRUPT", "FENCE", "FENCE_AFTER_WRITE", "FENCE_AND_INTERRUPT")),
    ),
    ByField(
        "interrupt_sel",
        {("PROCESS",): Dword(pasid=HexBits(0, 15))},
        otherwise=Dword(
            doorbell_offset=_DOORBELL, engine_sel=[Bits(25, 27, _QueueEngine, _OLD), Bits(28, 30, _QueueEngine, _NEW)]
        ),
    ),
    Qword(address=Address()),
    Qword(data=Bits(0, 63)),
    on=_SCHEDULER,
)
RUN_LIST = Packet3(
    "RUN_LIST",
    0xA5,
    "Give the scheduler the list of processes and queues to run.",
    Qword(address=Address(4)),
    Dword(
        ib_size=Bits(0, 19),
        chain=OneBit(20),
        offload_polling=OneBit(21),
        chained_runlist_idle_disable=OneBit(22, on=_NEW),
        valid=OneBit(23),
        process_cnt=Bits(24, 27),
    ),
    on=_SCHEDULER,
)
