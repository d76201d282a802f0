"""Packets that steer the command processor: padding, calls, conditions and generated commands."""

from pm4.hardware.generations import GFX6, GFX7, GFX9, GFX10_3, GFX11, GFX11_5, GFX12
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
    choice,
    only,
    since,
    until,
)
from pm4.packets.type3.common import Compare, caching
from pm4.packets.type3.header import NOP_OPCODE
from pm4.packets.type3.schema import Packet3

NOP = Packet3("NOP", NOP_OPCODE, "Do nothing; the body is padding or a marker for tools.", Data())

_CALL = Group(
    Qword(address=Address(4)),
    Dword(
        ib_size=Bits(0, 19),
        chain=OneBit(20),
        pre_ena=OneBit(21, on=GRAPHICS),
        offload_polling=OneBit(21, on=COMPUTE),
        volatile=OneBit(22, on=only(GFX7)),
        inherit_vmid=[OneBit(22, on=since(GFX11) & GRAPHICS), OneBit(30, on=since(GFX11) & COMPUTE)],
        # Only compute queues need this bit, but RADV sets it in every chain.
        valid=OneBit(23),
        vmid=Bits(24, 27),
        **caching(28),
        pre_resume=OneBit(30, on=GRAPHICS),
        priv=OneBit(31, on=since(GFX9)),
    ),
)

INDIRECT_BUFFER = Packet3(
    "INDIRECT_BUFFER", 0x3F, "Run the packets of another buffer and come back or, as a chain, go on there.", _CALL
)
INDIRECT_BUFFER_SI = Packet3(
    "INDIRECT_BUFFER_SI", 0x32, "Run another buffer; the form of the first GCN chips.", _CALL, on=only(GFX6)
)
INDIRECT_BUFFER_CONST_SI = Packet3(
    "INDIRECT_BUFFER_CONST", 0x31, "Run another buffer on the constant engine.", _CALL, on=only(GFX6)
)
INDIRECT_BUFFER_CONST = Packet3(
    "INDIRECT_BUFFER_CONST",
    0x33,
    "Run another buffer on the constant engine.",
    _CALL,
    on=until(GFX10_3) & GRAPHICS,
)
_BRANCH = Group(
    Dword(mode=Bits(0, 1, choice(IF_THEN=1, IF_THEN_ELSE=2)), function=Bits(8, 10, Compare)),
    Qword(compare_address=Address(8)),
    Qword(mask=HexBits(0, 63)),
    Qword(reference=Bits(0, 63)),
    Qword(address1=Address(4)),
    Dword(ib_size1=Bits(0, 19), **caching(28, suffix="1")),
    Qword(address2=Address(4)),
    Dword(ib_size2=Bits(0, 19), **caching(28, suffix="2")),
)
COND_INDIRECT_BUFFER = Packet3(
    "COND_INDIRECT_BUFFER",
    0x3F,
    "Go on in one of two buffers, by a test on memory; told from a call by its length.",
    _BRANCH,
)
COND_INDIRECT_BUFFER_CONST = Packet3(
    "COND_INDIRECT_BUFFER_CONST",
    0x33,
    "COND_INDIRECT_BUFFER for the constant engine.",
    _BRANCH,
    on=until(GFX10_3) & GRAPHICS,
)
INDIRECT_BUFFER_PASID = Packet3(
    "INDIRECT_BUFFER_PASID",
    0x5C,
    "Run another buffer in a process's address space.",
    _CALL,
    Dword(pasid=HexBits(0, 15)),
    on=since(GFX9) & COMPUTE,
)
COND_EXEC = Packet3(
    "COND_EXEC",
    0x22,
    "Skip the next dwords if a dword in memory is zero.",
    Qword(address=Address(4)),
    On(since(GFX7), Dword(**caching(25, on=COMPUTE))),
    Dword(exec_count=Bits(0, 13), exec_userq_overrule_cmd=OneBit(31, on=only(GFX11, GFX11_5))),
)
PRED_EXEC = Packet3(
    "PRED_EXEC",
    0x23,
    "Run the next dwords only on the chosen GPUs of a linked group, or the chosen XCCs of a chip.",
    Dword(exec_count=Bits(0, 13), device_select=HexBits(24, 31)),
)


def _predicate(low: int) -> dict[str, Declared]:
    return {
        "pred_bool": OneBit(low + 8, choice("DRAW_IF_ZERO", "DRAW_IF_NOT_ZERO")),
        "hint": OneBit(low + 12, choice("WAIT", "DRAW_IF_NOT_READY")),
        "pred_op": Bits(low + 16, low + 18, choice("CLEAR", "ZPASS", "PRIMCOUNT", "BOOL64", "BOOL32")),
        "continue_bit": OneBit(low + 31),
    }


SET_PREDICATION = Packet3(
    "SET_PREDICATION",
    0x20,
    "Set the condition under which packets with the predicate bit run.",
    On(
        since(GFX9),
        Dword(**_predicate(0)),
        Qword(address=Address(4)),
        otherwise=[Qword(address=Address(4, high=39), **_predicate(32))],
    ),
    on=GRAPHICS,
)
_BaseIndex = choice(
    "DISPLAY_LIST", "INDIRECT_ARGUMENTS", "GDS_PARTITION", "CE_PARTITION", "LOAD_REG_INDEX", "INDIRECT_DATA",
    "EXECUTE_INDIRECT_V2",
)  # fmt: skip
SET_BASE = Packet3(
    "SET_BASE",
    0x11,
    "Set the address that the offsets of later indirect packets count from.",
    Dword(base_index=Bits(0, 3, _BaseIndex)),
    ByField(
        "base_index",
        {("GDS_PARTITION", "CE_PARTITION"): Dwords("partition0", "partition1")},
        otherwise=Qword(address=Address(4)),
    ),
)
REWIND = Packet3(
    "REWIND",
    0x59,
    "Fetch what follows anew, once the valid bit in this packet has been set.",
    Dword(offload_enable=OneBit(24, on=COMPUTE), valid=OneBit(31)),
    on=since(GFX7),
)
EXECUTE_INDIRECT = Packet3(
    "EXECUTE_INDIRECT",
    0xAE,
    "Run a buffer of packets once for each record of arguments in memory.",
    Qword(cmd_address=Address(4)),
    Dword(
        ib_size=Bits(0, 19),
        chain=OneBit(20),
        pre_ena=OneBit(21),
        count_indirect_enable=OneBit(23),
        vmid=Bits(24, 27),
        **caching(28),
        pre_resume=OneBit(30),
        priv=OneBit(31),
    ),
    Dwords("max_count"),
    Qword(count_address=Address(4)),
    Dwords("stride"),
    Qword(data_address=Address(4, high=47), spill_table_stride=Bits(48, 63)),
    Qword(spill_table_address=Address(4, high=47), spill_table_reg_offset0=Bits(48, 63)),
    Dword(spill_table_reg_offset1=Bits(0, 15), spill_table_reg_offset2=Bits(16, 31)),
    Dword(spill_table_reg_offset3=Bits(0, 15), spill_table_instance_count=Bits(16, 31)),
    Dword(vb_table_reg_offset=Bits(0, 15), vb_table_size=Bits(16, 31)),
    on=since(GFX10_3) & GRAPHICS,
)

_Operation = choice("DRAW", "DRAW_INDEX", "DISPATCH", "DISPATCH_MESH", "DISPATCH_RAYS", "DISPATCH_TASKMESH")
_ScatterMode = choice("ONE_STAGE", "PS_GS", "PS_GS_HS")
EXECUTE_INDIRECT_V2 = Packet3(
    "EXECUTE_INDIRECT_V2",
    0xB4,
    "Draw or dispatch once for each record in memory, with user data from that record.",
    On(
        since(GFX12),
        Dword(
            count_indirect_enable=OneBit(0),
            userdata_dw_count=Bits(1, 5),
            command_index_enable_stage0=OneBit(6),
            command_index_enable_stage1=OneBit(7, on=GRAPHICS),
            command_index_enable_stage2=OneBit(8, on=GRAPHICS),
            shader_stage_userdata_register_enable=OneBit(9, on=GRAPHICS),
            num_spill_regs=Bits(10, 11),
            init_mem_copy_count=Bits(12, 14),
            build_srd_count=Bits(15, 17, on=GRAPHICS),
            update_mem_copy_count=Bits(18, 20),
            operation=Bits(21, 23, _Operation),
            fetch_index_attributes=OneBit(24, on=GRAPHICS),
            userdata_scatter_mode=Bits(25, 27, _ScatterMode),
            bottom_of_pipe_ts_after_draw=OneBit(28, on=GRAPHICS),
            srd_build_mode=Bits(29, 30, choice("D3D", "D3D_STRICT", "PASS_THROUGH"), GRAPHICS),
            thread_trace_enable=OneBit(31),
        ),
        otherwise=[
            Dword(
                count_indirect_enable=OneBit(0),
                userdata_dw_count=Bits(1, 5),
                command_index_enable=OneBit(6),
                userdata_gfx_register_enable=OneBit(7),
                num_spill_regs=Bits(8, 9),
                init_mem_copy_count=Bits(10, 12),
                build_srd_count=Bits(13, 15),
                update_mem_copy_count=Bits(16, 18),
                operation=Bits(19, 21, _Operation),
                fetch_index_attributes=OneBit(22),
                userdata_scatter_mode=Bits(23, 25, _ScatterMode),
                vertex_offset_mode_enabled=OneBit(29),
                vertex_bounds_check_enable=OneBit(30),
                thread_trace_enable=OneBit(31),
            )
        ],
    ),
    Qword(count_address=Address(4, high=47)),
    Dwords("max_count", "stride"),
    Qword(data_address=Address(4, high=47), index_attributes_offset=Bits(48, 63, on=GRAPHICS)),
    Dword(
        userdata_gfx_register=Bits(0, 7, on=until(GFX11_5)),
        shader_stage_userdata_register=Bits(0, 9, on=since(GFX12) & GRAPHICS),
        userdata_offset=Bits(16, 31),
    ),
    Qword(spill_table_address=Address(4, high=47)),
    Dword(vb_table_size=Bits(0, 15, on=GRAPHICS), spill_table_stride=Bits(16, 31)),
    ByField(
        "operation",
        {("DISPATCH", "DISPATCH_RAYS"): Dword(spill_compute_reg0=Bits(0, 15), spill_compute_reg1=Bits(16, 31))},
        otherwise=Dword(
            spill_graphics_reg0=Bits(0, 7), spill_graphics_reg1=Bits(8, 15), spill_graphics_reg2=Bits(16, 23)
        ),
    ),
    Data("operation_data"),
    on=since(GFX11),
)
PERF_COUNTER_WINDOW = Packet3(
    "PERF_COUNTER_WINDOW",
    0x3D,
    "Open or close the window in which performance counters count.",
    Dword(op=Bits(0, 2, choice("STOP_WINDOW", START_WINDOW=7))),
    on=since(GFX11),
)
PERFMON_CONTROL = Packet3(
    "PERFMON_CONTROL",
    0x54,
    "Set up one performance counter of the data fabric.",
    Dword(pmc_id=Bits(0, 2), pmc_en=OneBit(15), pmc_unit_mask=HexBits(16, 23)),
    Dword(pmc_event=Bits(0, 13)),
    on=since(GFX10_3),
)
