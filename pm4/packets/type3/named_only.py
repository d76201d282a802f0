"""Packets for which PAL gives an opcode, and no layout that a public driver uses. Their bodies are kept as data."""

from pm4.hardware.generations import GFX7, GFX9, GFX10_3, GFX11_5, GFX12
from pm4.packets.language.parts import Data, only, since, until
from pm4.packets.type3.schema import Packet3

_LATER = since(GFX9)
_OPCODES = {
    "UBER_DRAWS": (0xB3, since(GFX12)),
    "MARKER": (0xB7, since(GFX12)),
    "INDIRECT_BUFFER_END": (0x17, _LATER),
    "INDIRECT_BUFFER_CNST_END": (0x19, only(GFX9, GFX10_3)),
    "COPY_DW": (0x3B, until(GFX10_3)),
    "GFX_CNTX_UPDATE": (0x52, _LATER),
    "BLK_CNTX_UPDATE": (0x53, _LATER),
    "INCR_UPDT_STATE": (0x55, _LATER),
    "INTERRUPT": (0x5A, _LATER),
    "LOAD_COMPUTE_STATE": (0x62, _LATER),
    "SET_VGPR_REG_DI_MULTI": (0x71, _LATER),
    "SET_SH_REG_DI": (0x72, _LATER),
    "SET_CONTEXT_REG_INDIRECT": (0x73, until(GFX11_5)),
    "SET_SH_REG_DI_MULTI": (0x74, _LATER),
    "GFX_PIPE_LOCK": (0x75, _LATER),
    "FORWARD_HEADER": (0x7C, _LATER),
    "SCRATCH_RAM_READ": (0x7E, until(GFX11_5)),
    "DISPATCH_DRAW_PREAMBLE": (0x8C, only(GFX7, GFX10_3)),
    "DISPATCH_DRAW": (0x8D, only(GFX7, GFX10_3)),
    "WAIT_FOR_WRITE_CONFIRM": (0x92, since(GFX10_3)),
    "COND_PREEMPT": (0x94, _LATER),
    "DRAW_INDIRECT_COUNT_MULTI": (0x9C, only(GFX7, GFX11_5)),
    "DRAW_INDEX_INDIRECT_COUNT_MULTI": (0x9D, only(GFX7, GFX11_5)),
    "MAP_PROCESS_VM": (0xA6, _LATER),
    "CONTEXT_PUSH": (0xAB, since(GFX10_3)),
    "CONTEXT_POP": (0xAC, since(GFX10_3)),
}
SCHEMAS = [
    Packet3(name, opcode, "pm4 knows this packet by name alone.", Data(minimum=1), on=on)
    for name, (opcode, on) in _OPCODES.items()
]
