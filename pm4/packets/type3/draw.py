"""Packets that draw, and those that feed draws: index buffers, queries and stream-out."""

from pm4.hardware.fields import Style
from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.hardware.registers import SH
from pm4.packets.language.parts import (
    GRAPHICS,
    Address,
    Bits,
    ByField,
    Data,
    Declared,
    Dword,
    Dwords,
    Group,
    On,
    OneBit,
    Qword,
    RegisterIndex,
    choice,
    only,
    since,
    until,
)
from pm4.packets.type3.common import DrawInitiator
from pm4.packets.type3.schema import Packet3

# A `_loc` field names the user-data register into which the firmware copies an argument.
_LOW_LOC = RegisterIndex(0, 15, SH)
_HIGH_LOC = RegisterIndex(16, 31, SH)
_NO_STATE_MACHINE = Bits(26, 26, on=only(GFX10, GFX10_3), quiet=True)
_COUNTED = Group(Dwords("count"), Qword(count_address=Address(4)), Dwords("stride"), DrawInitiator)
_MULTI_FLAGS: dict[str, Declared] = {
    "bottom_of_pipe_ts_after_draw": OneBit(26, on=since(GFX12)),
    "thread_trace_marker_enable": OneBit(29, on=since(GFX10)),
    "count_indirect_enable": OneBit(30),
    "draw_index_enable": OneBit(31),
}

DRAW_INDEX_AUTO = Packet3(
    "DRAW_INDEX_AUTO",
    0x2D,
    "Draw with indices that count up from zero.",
    Dwords("index_count"),
    DrawInitiator,
    on=GRAPHICS,
)
DRAW_INDEX_2 = Packet3(
    "DRAW_INDEX_2",
    0x27,
    "Draw with indices from the buffer at this address.",
    Dwords("max_size"),
    Qword(index_address=Address()),
    Dwords("index_count"),
    DrawInitiator,
    on=GRAPHICS,
)
DRAW_INDEX_OFFSET_2 = Packet3(
    "DRAW_INDEX_OFFSET_2",
    0x35,
    "Draw with indices from an offset into the buffer that INDEX_BASE set.",
    Dwords("max_size", "index_offset", "index_count"),
    DrawInitiator,
    on=GRAPHICS,
)
DRAW_INDEX_IMMD = Packet3(
    "DRAW_INDEX_IMMD",
    0x2E,
    "Draw with the indices that follow.",
    Dwords("index_count"),
    DrawInitiator,
    Data("indices"),
    on=only(GFX6),
)
DRAW_INDEX_MULTI_AUTO = Packet3(
    "DRAW_INDEX_MULTI_AUTO",
    0x30,
    "Draw a number of like primitives with indices that count up.",
    Dwords("prim_count"),
    DrawInitiator,
    On(since(GFX12), Dword(num_input_cp=Bits(6, 11), prim_per_subgroup=Bits(12, 20))),
    Dword(index_offset=Bits(0, 15), prim_type=Bits(16, 20), index_count=Bits(21, 31)),
    on=GRAPHICS,
)
DRAW_INDIRECT = Packet3(
    "DRAW_INDIRECT",
    0x24,
    "Draw without indices, with counts read from memory.",
    Dwords("data_offset"),
    Dword(start_vtx_loc=_LOW_LOC),
    Dword(start_inst_loc=_LOW_LOC),
    DrawInitiator,
    on=GRAPHICS,
)
DRAW_INDEX_INDIRECT = Packet3(
    "DRAW_INDEX_INDIRECT",
    0x25,
    "Draw with indices, with counts read from memory.",
    Dwords("data_offset"),
    Dword(base_vtx_loc=_LOW_LOC, start_indx_loc=_HIGH_LOC),
    Dword(start_inst_loc=_LOW_LOC, disable_cpvgtdma_sm=_NO_STATE_MACHINE, start_indx_enable=OneBit(28)),
    DrawInitiator,
    on=GRAPHICS,
)
DRAW_INDIRECT_MULTI = Packet3(
    "DRAW_INDIRECT_MULTI",
    0x2C,
    "Make several draws without indices, each with counts read from memory.",
    Dwords("data_offset"),
    Dword(start_vtx_loc=_LOW_LOC),
    Dword(start_inst_loc=_LOW_LOC),
    Dword(draw_index_loc=_LOW_LOC, use_vgprs=OneBit(27, on=since(GFX10)), **_MULTI_FLAGS),
    _COUNTED,
    on=GRAPHICS,
)
DRAW_INDEX_INDIRECT_MULTI = Packet3(
    "DRAW_INDEX_INDIRECT_MULTI",
    0x38,
    "Make several draws with indices, each with counts read from memory.",
    Dwords("data_offset"),
    Dword(base_vtx_loc=_LOW_LOC, start_indx_loc=_HIGH_LOC),
    Dword(start_inst_loc=_LOW_LOC),
    Dword(
        draw_index_loc=_LOW_LOC,
        disable_cpvgtdma_sm=_NO_STATE_MACHINE,
        task_shader_mode=OneBit(25, on=since(GFX10_3)),
        use_vgprs=OneBit(27, on=since(GFX10)),
        start_indx_enable=OneBit(28),
        **_MULTI_FLAGS,
    ),
    _COUNTED,
    on=GRAPHICS,
)
DRAW_INDEX_MULTI_INST = Packet3(
    "DRAW_INDEX_MULTI_INST",
    0x3A,
    "Draw instances with indices, each with an object id from memory.",
    Dwords("instance_count"),
    Qword(obj_id_address=Address()),
    Dwords("max_size"),
    Qword(index_address=Address()),
    Dwords("index_count"),
    DrawInitiator,
    on=only(GFX9, GFX10_3) & GRAPHICS,
)
DRAW_PREAMBLE = Packet3(
    "DRAW_PREAMBLE",
    0x36,
    "Set the three registers that describe the primitives of the next draw.",
    Dwords("vgt_primitive_type", "ia_multi_vgt_param", "vgt_ls_hs_config", style=Style.HEX),
    on=only(GFX7, GFX8) & GRAPHICS,
)
DISPATCH_MESH_DIRECT = Packet3(
    "DISPATCH_MESH_DIRECT",
    0x4E,
    "Draw with a grid of mesh shaders.",
    Dwords("dim_x", "dim_y", "dim_z"),
    DrawInitiator,
    on=since(GFX11) & GRAPHICS,
)
DISPATCH_MESH_INDIRECT_MULTI = Packet3(
    "DISPATCH_MESH_INDIRECT_MULTI",
    0x4C,
    "Draw with several grids of mesh shaders, with sizes read from memory.",
    Dwords("data_offset"),
    Dword(xyz_dim_loc=_LOW_LOC, draw_index_loc=_HIGH_LOC),
    Dword(
        mode1_enable=OneBit(27, on=since(GFX11)),
        xyz_dim_enable=OneBit(28, on=since(GFX11)),
        use_vgprs=OneBit(28, on=only(GFX10_3)),
        **_MULTI_FLAGS,
    ),
    _COUNTED,
    on=since(GFX10_3) & GRAPHICS,
)
DISPATCH_TASKMESH_GFX = Packet3(
    "DISPATCH_TASKMESH_GFX",
    0x4D,
    "Draw with the mesh shaders that task shaders on a compute queue ask for.",
    Dword(xyz_dim_loc=_LOW_LOC, ring_entry_loc=_HIGH_LOC),
    Dword(
        bottom_of_pipe_ts_after_draw=OneBit(27, on=since(GFX12)),
        linear_dispatch_enable=OneBit(28, on=since(GFX11)),
        mode1_enable=OneBit(29, on=since(GFX11)),
        xyz_dim_enable=OneBit(30, on=since(GFX11)),
        thread_trace_marker_enable=OneBit(31),
    ),
    DrawInitiator,
    on=since(GFX10_3) & GRAPHICS,
)
INDEX_BASE = Packet3("INDEX_BASE", 0x26, "Set the address of the index buffer.", Qword(address=Address()), on=GRAPHICS)
INDEX_BUFFER_SIZE = Packet3(
    "INDEX_BUFFER_SIZE", 0x13, "Set how many indices the index buffer holds.", Dwords("index_buffer_size"), on=GRAPHICS
)
INDEX_TYPE = Packet3(
    "INDEX_TYPE",
    0x2A,
    "Set the width of an index.",
    Dword(index_type=Bits(0, 1, choice("BITS_16", "BITS_32", "BITS_8")), swap_mode=Bits(2, 3)),
    on=until(GFX10_3) & GRAPHICS,
)
INDEX_ATTRIBUTES_INDIRECT = Packet3(
    "INDEX_ATTRIBUTES_INDIRECT",
    0x91,
    "Read the index buffer's address, size and type from memory.",
    Qword(indirect_mode=OneBit(0), address=Address(low=4)),
    Dword(attribute_index=Bits(0, 15)),
    on=since(GFX7) & GRAPHICS,
)
NUM_INSTANCES = Packet3(
    "NUM_INSTANCES", 0x2F, "Set how many instances later draws make.", Dwords("num_instances"), on=GRAPHICS
)
OCCLUSION_QUERY = Packet3(
    "OCCLUSION_QUERY",
    0x1F,
    "Add up the occlusion counters of all render backends into one result.",
    Qword(start_address=Address(16)),
    Qword(query_address=Address(4)),
    on=GRAPHICS,
)

_STRMOUT_CONTROL: dict[str, Declared] = {
    "update_memory": OneBit(0),
    "source_select": Bits(1, 2, choice("PACKET", "FILLED_SIZE", "MEMORY", "NONE")),
    "data_type": OneBit(7, choice("DWORDS", "BYTES")),
    "buffer_select": Bits(8, 9),
}
_OFFSET_SOURCE = ByField(
    "source_select", {("MEMORY",): Qword(src_address=Address(4))}, otherwise=Qword(offset=Bits(0, 63))
)
STRMOUT_BUFFER_UPDATE = Packet3(
    "STRMOUT_BUFFER_UPDATE",
    0x34,
    "Save how full a stream-out buffer is, or set where it goes on.",
    Dword(**_STRMOUT_CONTROL),
    On(
        until(GFX10_3),
        Qword(dst_address=Address(4)),
        _OFFSET_SOURCE,
        otherwise=[
            ByField("update_memory", {(1,): Qword(dst_address=Address(4))}, otherwise=_OFFSET_SOURCE),
            Qword(control_address=Address(4)),
        ],
    ),
    on=until(GFX11_5) & GRAPHICS,
)

_STREAMOUT = since(GFX12) & GRAPHICS
_CONTROL_BUFFER = Qword(control_address=Address(8))
_FILLED_SIZES = Group(_CONTROL_BUFFER, *(Qword(**{f"target{i}_address": Address(4)}) for i in range(4)))

LOAD_BUFFER_FILLED_SIZES = Packet3(
    "LOAD_BUFFER_FILLED_SIZES",
    0xC0,
    "Read from memory how full the four stream-out buffers are.",
    _FILLED_SIZES,
    on=_STREAMOUT,
)
SET_BUFFER_FILLED_SIZE = Packet3(
    "SET_BUFFER_FILLED_SIZE",
    0xC1,
    "Set how full one stream-out buffer is.",
    _CONTROL_BUFFER,
    Dword(buffer_id=Bits(0, 1)),
    Dwords("buffer_offset"),
    on=_STREAMOUT,
)
SAVE_BUFFER_FILLED_SIZES = Packet3(
    "SAVE_BUFFER_FILLED_SIZES",
    0xC2,
    "Write to memory how full the four stream-out buffers are.",
    _FILLED_SIZES,
    on=_STREAMOUT,
)
STREAMOUT_STATS_QUERY = Packet3(
    "STREAMOUT_STATS_QUERY",
    0xC3,
    "Write one stream's counts of primitives to memory.",
    _CONTROL_BUFFER,
    Dword(stream_index=Bits(0, 1)),
    Qword(dst_address=Address(8)),
    on=_STREAMOUT,
)
