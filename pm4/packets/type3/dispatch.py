"""Packets that launch compute and task shaders."""

from pm4.hardware.generations import GFX10_3, GFX12
from pm4.hardware.registers import SH
from pm4.packets.language.parts import (
    COMPUTE,
    GRAPHICS,
    Address,
    Dword,
    Dwords,
    On,
    OneBit,
    Qword,
    RegisterIndex,
    since,
)
from pm4.packets.type3.common import DispatchInitiator
from pm4.packets.type3.schema import Packet3

DISPATCH_DIRECT = Packet3(
    "DISPATCH_DIRECT",
    0x15,
    "Launch a grid of work-groups with the compute state set so far.",
    Dwords("dim_x", "dim_y", "dim_z"),
    DispatchInitiator,
)
DISPATCH_INDIRECT = Packet3(
    "DISPATCH_INDIRECT",
    0x16,
    "Launch a grid whose size is read from memory.",
    On(COMPUTE, Qword(address=Address(4)), otherwise=[Dwords("data_offset")]),
    DispatchInitiator,
)
DISPATCH_DIRECT_INTERLEAVED = Packet3(
    "DISPATCH_DIRECT_INTERLEAVED",
    0xA7,
    "Launch a grid, dealt out to the shader engines in tiles.",
    Dwords("dim_x", "dim_y", "dim_z"),
    DispatchInitiator,
    on=since(GFX12) & GRAPHICS,
)
DISPATCH_INDIRECT_INTERLEAVED = Packet3(
    "DISPATCH_INDIRECT_INTERLEAVED",
    0xA8,
    "Launch a grid in tiles, with its size read from memory.",
    Dwords("data_offset"),
    DispatchInitiator,
    on=since(GFX12) & GRAPHICS,
)
DISPATCH_TASK_STATE_INIT = Packet3(
    "DISPATCH_TASK_STATE_INIT",
    0xA9,
    "Name the buffer through which task and mesh shaders hand over work.",
    Qword(control_buf_address=Address(256)),
    on=since(GFX10_3),
)
DISPATCH_TASKMESH_DIRECT_ACE = Packet3(
    "DISPATCH_TASKMESH_DIRECT_ACE",
    0xAA,
    "Launch task shaders, whose mesh shaders run on the graphics queue.",
    Dwords("dim_x", "dim_y", "dim_z"),
    DispatchInitiator,
    Dword(ring_entry_loc=RegisterIndex(0, 15, SH)),
    on=since(GFX10_3) & COMPUTE,
)
DISPATCH_TASKMESH_INDIRECT_MULTI_ACE = Packet3(
    "DISPATCH_TASKMESH_INDIRECT_MULTI_ACE",
    0xAD,
    "Launch several grids of task shaders, with sizes from memory.",
    Qword(data_address=Address(4)),
    Dword(ring_entry_loc=RegisterIndex(0, 15, SH)),
    Dword(
        thread_trace_marker_enable=OneBit(0),
        count_indirect_enable=OneBit(1),
        dispatch_index_enable=OneBit(2),
        compute_xyz_dim_enable=OneBit(3),
        dispatch_index_loc=RegisterIndex(16, 31, SH),
    ),
    Dword(compute_xyz_dim_loc=RegisterIndex(0, 15, SH)),
    Dwords("count"),
    Qword(count_address=Address(4)),
    Dwords("stride"),
    DispatchInitiator,
    on=since(GFX10_3) & COMPUTE,
)
