"""Packets that set registers, from their own body or from memory."""

from pm4.hardware.generations import GFX7, GFX8, GFX9, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.hardware.registers import CONFIG, CONTEXT, SH, UCONFIG, Space
from pm4.packets.language.parts import (
    COMPUTE,
    GRAPHICS,
    Address,
    Bits,
    ByField,
    Data,
    Dword,
    Dwords,
    Filler,
    Group,
    HexBits,
    OneBit,
    Qword,
    RegisterIndex,
    choice,
    only,
    since,
    until,
)
from pm4.packets.language.register_parts import PackedPairs, RegisterPairs, RegisterRun
from pm4.packets.type3.schema import Packet3

# Asks the firmware to treat a few special registers in a way of its own.
_INDEX = Bits(28, 31, on=since(GFX7), quiet=True)
_VMID_SHIFT = Bits(23, 27, on=COMPUTE, quiet=True)

SET_CONFIG_REG = Packet3(
    "SET_CONFIG_REG",
    0x68,
    "Write consecutive chip-wide registers; from gfx7 on only the kernel may.",
    RegisterRun(CONFIG, vmid_shift=_VMID_SHIFT, index=_INDEX),
)
SET_CONTEXT_REG = Packet3(
    "SET_CONTEXT_REG",
    0x69,
    "Write consecutive registers of the draw state.",
    RegisterRun(CONTEXT, index=_INDEX),
    on=GRAPHICS,
)
SET_CONTEXT_REG_INDEX = Packet3(
    "SET_CONTEXT_REG_INDEX",
    0x6A,
    "Write draw-state registers that the firmware must also know of.",
    RegisterRun(CONTEXT, index=_INDEX),
    on=only(GFX9) & GRAPHICS,
)
SET_SH_REG = Packet3(
    "SET_SH_REG",
    0x76,
    "Write consecutive shader registers: programs, their resources and their user data.",
    RegisterRun(SH, vmid_shift=_VMID_SHIFT, index=_INDEX),
)
SET_SH_REG_INDEX = Packet3(
    "SET_SH_REG_INDEX",
    0x9B,
    "Write shader registers that the firmware adjusts, such as masks of compute units.",
    RegisterRun(SH, vmid_shift=_VMID_SHIFT, index=_INDEX),
    on=since(GFX7),
)
SET_UCONFIG_REG = Packet3(
    "SET_UCONFIG_REG",
    0x79,
    "Write consecutive chip-wide registers that user space may set.",
    RegisterRun(UCONFIG, index=_INDEX),
    on=since(GFX7),
)
SET_UCONFIG_REG_INDEX = Packet3(
    "SET_UCONFIG_REG_INDEX",
    0x7A,
    "Write chip-wide registers that the firmware must also know of.",
    RegisterRun(UCONFIG, index=_INDEX),
    on=since(GFX9) & GRAPHICS,
)
SET_CONTEXT_REG_PAIRS = Packet3(
    "SET_CONTEXT_REG_PAIRS",
    0xB8,
    "Write scattered draw-state registers, each with its own index.",
    RegisterPairs(CONTEXT),
    on=since(GFX11) & GRAPHICS,
)
SET_CONTEXT_REG_PAIRS_PACKED = Packet3(
    "SET_CONTEXT_REG_PAIRS_PACKED",
    0xB9,
    "Write scattered draw-state registers, two indexes to a dword.",
    PackedPairs(CONTEXT),
    on=only(GFX11, GFX11_5) & GRAPHICS,
)
SET_SH_REG_PAIRS = Packet3(
    "SET_SH_REG_PAIRS",
    0xBA,
    "Write scattered shader registers, each with its own index.",
    RegisterPairs(SH),
    on=since(GFX11),
)
SET_SH_REG_PAIRS_PACKED = Packet3(
    "SET_SH_REG_PAIRS_PACKED",
    0xBB,
    "Write scattered shader registers, two indexes to a dword.",
    PackedPairs(SH),
    on=only(GFX11, GFX11_5),
)
SET_SH_REG_PAIRS_PACKED_GFX12 = Packet3(
    "SET_SH_REG_PAIRS_PACKED",
    0xBC,
    "Write scattered shader registers, two indexes to a dword.",
    PackedPairs(SH),
    on=since(GFX12) & COMPUTE,
)
SET_SH_REG_PAIRS_PACKED_N = Packet3(
    "SET_SH_REG_PAIRS_PACKED_N",
    0xBD,
    "Write up to 14 scattered shader registers by the firmware's quickest path.",
    PackedPairs(SH),
    on=since(GFX11),
)
SET_UCONFIG_REG_PAIRS = Packet3(
    "SET_UCONFIG_REG_PAIRS",
    0xBE,
    "Write scattered chip-wide registers, each with its own index.",
    RegisterPairs(UCONFIG),
    on=since(GFX12),
)
SET_SH_REG_OFFSET = Packet3(
    "SET_SH_REG_OFFSET",
    0x77,
    "Write shader registers with an address that is a base plus an offset.",
    Dword(reg_offset=RegisterIndex(0, 15, SH), index=Bits(30, 31, choice("NORMAL", "INDIRECT_2DW", "INDIRECT_1DW"))),
    ByField(
        "index",
        {("NORMAL",): Group(Dwords("ib_offset"), Dword(driver_data=HexBits(16, 31)))},
        otherwise=Group(Dwords("data_offset"), Filler()),
    ),
    on=GRAPHICS,
)
SET_QUEUE_REG = Packet3(
    "SET_QUEUE_REG",
    0x78,
    "Write one of the registers of a compute queue's own descriptor.",
    Dword(queue_reg=HexBits(0, 7), defer_exec=OneBit(15), vqid=Bits(16, 25)),
    Data(minimum=1),
    on=since(GFX7),
)
CONTEXT_REG_RMW = Packet3(
    "CONTEXT_REG_RMW",
    0x51,
    "Change the masked bits of one draw-state register.",
    Dword(reg_offset=RegisterIndex(0, 15, CONTEXT)),
    Dword(reg_mask=HexBits()),
    Dword(reg_data=HexBits()),
    on=GRAPHICS,
)
REG_RMW = Packet3(
    "REG_RMW",
    0x21,
    "AND, then OR a register with constants or with other registers.",
    Dword(
        mod_reg=RegisterIndex(),
        shadow_base_sel=Bits(24, 25, choice("NO_SHADOW", "GLOBAL_UCONFIG")),
        or_mask_src=OneBit(30, choice("IMMEDIATE", "REGISTER")),
        and_mask_src=OneBit(31, choice("IMMEDIATE", "REGISTER")),
    ),
    ByField("and_mask_src", {("REGISTER",): Dword(and_reg=RegisterIndex())}, otherwise=Dword(and_mask=HexBits())),
    ByField("or_mask_src", {("REGISTER",): Dword(or_reg=RegisterIndex())}, otherwise=Dword(or_mask=HexBits())),
    on=GRAPHICS,
)


def _load(space: Space) -> Group:
    return Group(
        Qword(base_address=Address(4)),
        Dword(reg_offset=RegisterIndex(0, 15, space)),
        Dword(num_dwords=Bits(0, 13)),
        Data("more_ranges", unit=2),
    )


def _load_indexed(space: Space, index: Bits) -> Group:
    return Group(
        Qword(index=index, address=Address(low=2)),
        Dword(
            reg_offset=RegisterIndex(0, 15, space),
            data_format=OneBit(31, choice("OFFSET_AND_SIZE", "OFFSET_AND_DATA")),
        ),
        Dword(num_dwords=Bits(0, 13)),
    )


_Source = choice("DIRECT_ADDR", "OFFSET", "INDIRECT_ADDR")

LOAD_UCONFIG_REG = Packet3(
    "LOAD_UCONFIG_REG",
    0x5E,
    "Load ranges of user-set chip-wide registers from their shadow in memory.",
    _load(UCONFIG),
    on=since(GFX7) & GRAPHICS,
)
LOAD_SH_REG = Packet3(
    "LOAD_SH_REG", 0x5F, "Load ranges of shader registers from their shadow in memory.", _load(SH), on=GRAPHICS
)
LOAD_CONFIG_REG = Packet3(
    "LOAD_CONFIG_REG",
    0x60,
    "Load ranges of chip-wide registers from their shadow in memory.",
    _load(CONFIG),
    on=GRAPHICS,
)
LOAD_CONTEXT_REG = Packet3(
    "LOAD_CONTEXT_REG",
    0x61,
    "Load ranges of draw-state registers from their shadow in memory.",
    _load(CONTEXT),
    on=GRAPHICS,
)
LOAD_SH_REG_INDEX = Packet3(
    "LOAD_SH_REG_INDEX",
    0x63,
    "Load shader registers from any address.",
    _load_indexed(SH, Bits(0, 1, _Source)),
    on=since(GFX8),
)
LOAD_UCONFIG_REG_INDEX = Packet3(
    "LOAD_UCONFIG_REG_INDEX",
    0x64,
    "Load user-set chip-wide registers from any address.",
    _load_indexed(UCONFIG, OneBit(0, choice("DIRECT_ADDR", "OFFSET"))),
    on=since(GFX9) & GRAPHICS,
)
LOAD_CONTEXT_REG_INDEX = Packet3(
    "LOAD_CONTEXT_REG_INDEX",
    0x9F,
    "Load draw-state registers from any address.",
    _load_indexed(CONTEXT, OneBit(0, choice("DIRECT_ADDR", "OFFSET"))),
    on=since(GFX8) & GRAPHICS,
)
CLEAR_STATE = Packet3(
    "CLEAR_STATE",
    0x12,
    "Reset the draw-state registers to their defaults, or push or pop them.",
    Dword(cmd=Bits(0, 3, choice("CLEAR_STATE", "PUSH_STATE", "POP_STATE", "PUSH_CLEAR_STATE"))),
    on=until(GFX11_5) & GRAPHICS,
)
CONTEXT_CONTROL = Packet3(
    "CONTEXT_CONTROL",
    0x28,
    "Choose which kinds of register are loaded from memory and shadowed to it.",
    Dword(
        load_global_config=OneBit(0),
        load_per_context_state=OneBit(1),
        load_global_uconfig=OneBit(15),
        load_gfx_sh_regs=OneBit(16),
        load_cs_sh_regs=OneBit(24),
        load_ce_ram=OneBit(28, on=until(GFX10_3)),
        update_load_enables=OneBit(31),
    ),
    Dword(
        shadow_global_config=OneBit(0),
        shadow_per_context_state=OneBit(1),
        shadow_global_uconfig=OneBit(15),
        shadow_gfx_sh_regs=OneBit(16),
        shadow_cs_sh_regs=OneBit(24),
        update_shadow_enables=OneBit(31),
    ),
    on=GRAPHICS,
)
UPDATE_DB_SUMMARIZER_TIMEOUTS = Packet3(
    "UPDATE_DB_SUMMARIZER_TIMEOUTS",
    0xEF,
    "Set the time-outs of the depth block's summariser, a privileged register.",
    Dword(reg_value=HexBits()),
    on=since(GFX12) & GRAPHICS,
)
