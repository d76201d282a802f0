"""The state for drawing that no command buffer sets, and the rings through which stages hand on their results.

The registers end up as RADV's preamble leaves them (radv_emit_graphics). It keeps them in a buffer that it calls,
and in another order. On gfx12 it also writes depth ranges to where older chips had them, which is left out.
"""

from collections.abc import Callable, Collection
from itertools import groupby

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12, Queue
from pm4.hardware.registers import registers_of
from pm4.hardware.targets import LARGEST_TARGET
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.emitter import Emitter, Event, Write
from pm4.lowering.cs.unknowns import Estimate, GpuAddress
from pm4.lowering.pipeline.graphics_pipeline import Ring
from pm4.packets.language.parts import ANYWHERE, Where, only, since, until
from pm4.packets.type3.dispatch import DISPATCH_TASK_STATE_INIT
from pm4.packets.type3.set_registers import CLEAR_STATE, CONTEXT_CONTROL
from pm4.packets.type3.sync import ACQUIRE_MEM, EVENT_WRITE, RELEASE_MEM
from pm4.radv.behaviours import Behaviour
from pm4.support.dwords import DWORD_MASK, float_bits

_ONE = float_bits(1)
_UNUSED, _ALL_UNITS = "switch off what the driver does not use", "let waves run on all compute units"
_CACHES, _TUNING = "say how targets use the L2 cache", "tune how work is shared out"
_NOT_CLEARED = "give what CLEAR_STATE does not reset its usual value"
_HIGH_BITS = "set the upper bits that all shaders' addresses share"
_RULES = "rasterise by Vulkan's rules for vertices, points and lines"
_SMALL_PRIMITIVES = "drop primitives that cover no sample"
_RING = "the size of a ring"
_Value = int | Callable[[Chip], int]


def _numbered(name: str, count: int) -> str:
    return " ".join(name.format(i) for i in range(count))


def _code_high_bits(chip: Chip) -> int:
    return chip.address32_base >> 40 & 0xFF


def _pixel_units(chip: Chip) -> int:
    units = (1 << chip.units_per_array) - 1 if chip.generation >= GFX10_3 else 0xFFFF
    return units | 0x3F << 16 | (chip.generation >= GFX11) << 22


def _streaming(apu: int, card: int) -> _Value:
    """A card's small L2 is kept for other things."""
    return lambda chip: card if chip.is_discrete else apu


# By reason: where, the registers, and their value.
_STATE: dict[str, list[tuple[Where, str, _Value]]] = {
    _NOT_CLEARED: [
        (only(GFX6), _numbered("PA_SC_VPORT_ZMIN_{}", 16), 0),
        (only(GFX6), _numbered("PA_SC_VPORT_ZMAX_{}", 16), _ONE),
        *((where, "PA_SC_EDGERULE", 0xAAAA_AAAA) for where in (only(GFX6), since(GFX12))),
        *(
            (where, "PA_SU_HARDWARE_SCREEN_OFFSET VGT_HOS_MIN_TESS_LEVEL PA_CL_NANINF_CNTL VGT_PRIMITIVEID_RESET", 0)
            for where in (only(GFX6), since(GFX12))
        ),
        (only(GFX6), "DB_SRESULTS_COMPARE_STATE0 DB_SRESULTS_COMPARE_STATE1 DB_PRELOAD_CONTROL", 0),
        (only(GFX6), "VGT_STRMOUT_BUFFER_CONFIG VGT_VTX_CNT_EN", 0),
        (only(GFX6), "VGT_GS_PER_VS", 2),
        (only(GFX6), "PA_CL_ENHANCE", 7),
        *((where, "VGT_VERTEX_REUSE_BLOCK_CNTL", 14) for where in (until(GFX7), only(GFX10, GFX10_3))),
        (until(GFX7), "VGT_OUT_DEALLOC_CNTL", 16),
    ],
    _HIGH_BITS: [
        (ANYWHERE, "SPI_SHADER_PGM_HI_ES SPI_SHADER_PGM_HI_LS", _code_high_bits),
        (until(GFX10_3), "SPI_SHADER_PGM_HI_VS", _code_high_bits),
    ],
    "open the scissors that Vulkan has no use for": [
        (until(GFX9), "PA_SC_GENERIC_SCISSOR_TL", 1 << 31),
        (until(GFX9), "PA_SC_GENERIC_SCISSOR_BR", LARGEST_TARGET * 0x1_0001),
        (until(GFX7), "PA_SC_WINDOW_SCISSOR_TL", 1 << 31),
        (until(GFX7), "PA_SC_SCREEN_SCISSOR_TL", 0),
        (since(GFX12), "PA_SC_GENERIC_SCISSOR_TL PA_SC_WINDOW_SCISSOR_TL PA_SC_SCREEN_SCISSOR_TL", 0),
        (since(GFX12), "PA_SC_GENERIC_SCISSOR_BR PA_SC_SCREEN_SCISSOR_BR", DWORD_MASK),
    ],
    "take indices as they are": [
        (since(GFX8), "VGT_MULTI_PRIM_IB_RESET_INDX", DWORD_MASK),
        (until(GFX9), "VGT_MAX_VTX_INDX", DWORD_MASK),
        (until(GFX9), "VGT_MIN_VTX_INDX VGT_INDX_OFFSET", 0),
        (until(GFX9), "VGT_INSTANCE_STEP_RATE_0", 1),
        (since(GFX9), "VGT_INSTANCE_BASE_ID", 0),
        (since(GFX10), "GE_MAX_VTX_INDX", DWORD_MASK),
        (since(GFX10), "GE_MIN_VTX_INDX GE_INDX_OFFSET", 0),
        (since(GFX11), "GE_MULTI_PRIM_IB_RESET_EN", 4),
    ],
    _RULES: [
        (ANYWHERE, "PA_SU_POINT_SIZE", 0x8_0008),
        (ANYWHERE, "PA_SU_POINT_MINMAX", 0xFFFF_0000),
        (ANYWHERE, "SPI_INTERP_CONTROL_0", 0x86B),
        (ANYWHERE, "PA_SU_VTX_CNTL", 0x2D),
        (ANYWHERE, "PA_CL_VTE_CNTL", 0x43F),
        (until(GFX11_5), "PA_SU_LINE_STIPPLE_SCALE", _ONE),
        (ANYWHERE, "PA_SU_LINE_STIPPLE_VALUE PA_SC_LINE_STIPPLE_STATE", 0),
        (ANYWHERE, "VGT_HOS_MAX_TESS_LEVEL", float_bits(64)),
        (only(GFX10), "PA_CL_NGG_CNTL", 0),
        (since(GFX10_3), "PA_CL_NGG_CNTL", 0x78),
        (since(GFX10_3), "PA_CL_VRS_CNTL", 0x200),
        (since(GFX12), "DB_STENCIL_OPVAL", 0x101),
        (since(GFX12), "SPI_BARYC_SSAA_CNTL", 4),
        (since(GFX12), "PA_SC_SHADER_CONTROL", 1),
    ],
    _SMALL_PRIMITIVES: [
        (only(GFX9, GFX11_5), "PA_SU_SMALL_PRIM_FILTER_CNTL", 1),
        (since(GFX12), "PA_SU_SMALL_PRIM_FILTER_CNTL", 0x41),
    ],
    "there are no custom border colours": [(ANYWHERE, "TA_BC_BASE_ADDR", 0), (since(GFX7), "TA_BC_BASE_ADDR_HI", 0)],
    _ALL_UNITS: [
        (only(GFX7, GFX11_5), "SPI_SHADER_PGM_RSRC3_PS", _pixel_units),
        (only(GFX7, GFX8), "SPI_SHADER_PGM_RSRC3_LS SPI_SHADER_PGM_RSRC3_ES", 0x3F_FFFF),
        (only(GFX7, GFX8), "SPI_SHADER_PGM_RSRC3_HS", 0x3F),
        (only(GFX9, GFX11_5), "SPI_SHADER_PGM_RSRC3_HS", 0xFFFF_003F),
        (only(GFX10, GFX10_3), "SPI_SHADER_PGM_RSRC4_VS", 0xFFFF),
        (only(GFX10, GFX11_5), "SPI_SHADER_PGM_RSRC4_HS", 0xFFFF),
        (only(GFX10, GFX11_5), "SPI_SHADER_PGM_RSRC4_PS", lambda chip: 0xFFFF if chip.generation == GFX10 else 0),
        (since(GFX12), "SPI_SHADER_PGM_RSRC3_PS", 0xFFFF),
        (since(GFX12), "SPI_SHADER_PGM_RSRC3_GS", 0xFFFF_FDFD),
        (since(GFX12), "SPI_SHADER_PGM_RSRC3_HS", DWORD_MASK),
        (since(GFX12), "SPI_SHADER_PGM_RSRC4_PS", 0x7FF),
        (since(GFX12), "SPI_SHADER_PGM_RSRC4_HS", 0xBFF),
    ],
    "say which render backend gets which part of the screen": [
        (until(GFX8), "PA_SC_RASTER_CONFIG", lambda chip: chip.raster_config & DWORD_MASK),
        (only(GFX7, GFX8), "PA_SC_RASTER_CONFIG_1", lambda chip: chip.raster_config >> 32),
    ],
    _TUNING: [
        (until(GFX8), "VGT_GS_PER_ES", 128),
        (until(GFX8), "VGT_ES_PER_GS", 64),
        (only(GFX7, GFX8), "VGT_GS_ONCHIP_CNTL", 0x2040),
        (only(GFX9, GFX11_5), "VGT_ESGS_RING_ITEMSIZE", 1),
        (
            only(GFX8),
            "VGT_TESS_DISTRIBUTION",
            lambda chip: 0x100B_0B20 | (3 if chip.has_distributed_tessellation else 0) << 29,
        ),
        (only(GFX9, GFX10_3), "VGT_TESS_DISTRIBUTION", 0xD818_1E0C),
        (since(GFX11), "VGT_TESS_DISTRIBUTION", 0xD880_8080),
        (only(GFX9, GFX11_5), "PA_SC_BINNER_CNTL_1", lambda chip: 0x3FF_0000 | chip.binned_allocations),
        (since(GFX12), "PA_SC_BINNER_CNTL_1", 0x1FF_00FE),
        (since(GFX11_5), "PA_SC_BINNER_CNTL_2", 1 << 23),
        (since(GFX12), "PA_SC_BINNER_OUTPUT_TIMEOUT_COUNTER", 0x800),
        (only(GFX10, GFX10_3), "PA_SC_NGG_MODE_CNTL", 512),
        (only(GFX11, GFX11_5), "PA_SC_NGG_MODE_CNTL", 16),
        (since(GFX12), "PA_SC_NGG_MODE_CNTL", 64),
        (since(GFX10), "SPI_SHADER_REQ_CTRL_PS", 7),
        (since(GFX10_3), "SX_PS_DOWNCONVERT_CONTROL", 0xFF),
        (only(GFX11, GFX11_5), "CB_FDCC_CONTROL", 0x200),
        (since(GFX11), "SPI_GS_THROTTLE_CNTL1", 0x1235_5123),
        (since(GFX11), "SPI_GS_THROTTLE_CNTL2", 0x1_544D),
        (since(GFX12), "GE_GS_THROTTLE", 0x7F9A_80E1),
        (since(GFX12), "SPI_GRP_LAUNCH_GUARANTEE_ENABLE", 0x8A4D),
        (since(GFX12), "SPI_GRP_LAUNCH_GUARANTEE_CTRL", 0x40_1123),
    ],
    _CACHES: [
        (only(GFX10, GFX10_3), "CB_RMI_GL2_CACHE_CONTROL", _streaming(0x44_0044, 0x55_0055)),
        (only(GFX10, GFX10_3), "DB_RMI_L2_CACHE_CONTROL", _streaming(0x5_0045, 0x15_0055)),
        (only(GFX11, GFX11_5), "CB_RMI_GL2_CACHE_CONTROL", _streaming(0x88_0004, 0xAA_0015)),
        (only(GFX11, GFX11_5), "DB_RMI_L2_CACHE_CONTROL", _streaming(0xA_0045, 0x2A_0055)),
        (since(GFX12), "CB_RMI_GL2_CACHE_CONTROL", 0x80_0004),
        (since(GFX12), _numbered("CB_MEM{}_INFO", 8), 0x24),
        (since(GFX12), "DB_MEM_TEMPORAL", 0x924),
        (since(GFX12), "SC_MEM_SPEC_READ", 0x15),
        (since(GFX12), "SC_MEM_TEMPORAL DB_GL1_INTERFACE_CONTROL", 0),
    ],
    _UNUSED: [
        (only(GFX9, GFX10_3), "DB_DFSM_CONTROL", 2),
        *((since(GFX10), _numbered(f"SPI_SHADER_USER_ACCUM_{stage}_{{}}", 4), 0) for stage in ("PS", "ESGS", "LSHS")),
        (only(GFX10, GFX10_3), "SPI_SHADER_REQ_CTRL_VS " + _numbered("SPI_SHADER_USER_ACCUM_VS_{}", 4), 0),
        (since(GFX10), "GE_STEREO_CNTL GE_USER_VGPR_EN", 0),
        (since(GFX12), "PA_STEREO_CNTL", 2),
        (since(GFX12), "DB_RENDER_CONTROL DB_HTILE_SURFACE DB_VIEWPORT_CONTROL DB_SPI_VRS_CENTER_LOCATION", 0),
        (since(GFX12), "GE_SE_ENHANCE GE_IA_ENHANCE GE_WD_ENHANCE GE_VRS_RATE VGT_REUSE_OFF VGT_DRAW_PAYLOAD_CNTL", 0),
        (since(GFX12), "PA_SC_SCREEN_EXTENT_CONTROL PA_SC_TILE_STEERING_OVERRIDE PA_SC_VRS_INFO", 0),
        (since(GFX12), "PA_SC_HISZ_RENDER_OVERRIDE PA_SU_OVER_RASTERIZATION_CNTL SPI_SHADER_GS_MESHLET_CTRL", 0),
        (since(GFX12), "PA_SU_LINE_STIPPLE_CNTL PA_SU_LINE_STIPPLE_SCALE", 0),
        (since(GFX12), "PA_CL_POINT_X_RAD PA_CL_POINT_Y_RAD PA_CL_POINT_SIZE PA_CL_POINT_CULL_RAD", 0),
    ],
}


_RING_POINTERS = (
    (until(GFX8), " ".join(f"USER_DATA_{stage}_0" for stage in ("PS", "VS", "GS", "ES", "HS", "LS"))),
    (only(GFX9, GFX10_3), "USER_DATA_PS_0 USER_DATA_VS_0 USER_DATA_ADDR_LO_GS USER_DATA_ADDR_LO_HS"),
    (since(GFX11), "USER_DATA_PS_0 PGM_LO_HS PGM_LO_GS"),
)


_DEPTH_RANGES = [(_numbered("PA_SC_VPORT_ZMIN_{}", 16), 0), (_numbered("PA_SC_VPORT_ZMAX_{}", 16), _ONE)]
# What a behaviour changes in the state above: the reason, where, the registers, and their value or None if not set.
_CHANGES: dict[Behaviour, list[tuple[str, Where, str, _Value | None]]] = {
    Behaviour.SKIPS_CLEAR_STATE: [
        *((_NOT_CLEARED, only(GFX11, GFX11_5), names, value) for names, value in _DEPTH_RANGES),
        (_NOT_CLEARED, only(GFX11, GFX11_5), "PA_SC_GENERIC_SCISSOR_TL", 1 << 31),
        (_NOT_CLEARED, only(GFX11, GFX11_5), "PA_SC_GENERIC_SCISSOR_BR", LARGEST_TARGET * 0x1_0001),
        (_NOT_CLEARED, only(GFX11, GFX11_5), "PA_SC_EDGERULE", 0xAAAA_AAAA),
        (
            _NOT_CLEARED,
            only(GFX11, GFX11_5),
            "PA_SC_SCREEN_SCISSOR_TL PA_SC_TILE_STEERING_OVERRIDE PA_SC_VRS_RATE_CACHE_CNTL CB_COVERAGE_OUT_CONTROL"
            " SPI_BARYC_SSAA_CNTL PA_CL_POINT_X_RAD PA_CL_POINT_Y_RAD PA_CL_POINT_SIZE PA_CL_POINT_CULL_RAD"
            " PA_CL_NANINF_CNTL PA_SU_LINE_STIPPLE_CNTL PA_SU_OVER_RASTERIZATION_CNTL PA_STEREO_CNTL VGT_ENHANCE"
            " VGT_PRIMITIVEID_RESET VGT_REUSE_OFF PA_SC_SHADER_CONTROL VGT_HOS_MIN_TESS_LEVEL PA_SC_BINNER_CNTL_2",
            0,
        ),
    ],
    Behaviour.RESTARTS_PER_DRAW: [("", ANYWHERE, "VGT_MULTI_PRIM_IB_RESET_INDX", None)],
    Behaviour.CENTRES_GUARDBAND: [("", ANYWHERE, "PA_SU_HARDWARE_SCREEN_OFFSET", None)],
    Behaviour.TRIMS_GFX12_STATE: [(_UNUSED, since(GFX12), "PA_SC_HIS_INFO PA_SU_PRIM_FILTER_CNTL", 0)],
    Behaviour.RETUNES_PREAMBLE: [
        ("", since(GFX10_3), "PA_CL_VRS_CNTL", None),
        ("", since(GFX11), "SPI_SHADER_PGM_RSRC4_PS SPI_SHADER_PGM_RSRC4_HS", None),
        ("", since(GFX12), "SPI_SHADER_GS_MESHLET_CTRL", None),
        (_SMALL_PRIMITIVES, since(GFX10), "PA_SU_SMALL_PRIM_FILTER_CNTL", 0x41),
        (_CACHES, only(GFX10, GFX10_3), "DB_RMI_L2_CACHE_CONTROL", 0x15_0055),
        (_CACHES, only(GFX11, GFX11_5), "DB_RMI_L2_CACHE_CONTROL", 0x2A_0055),
        (_RULES, since(GFX12), "PA_SU_LINE_STIPPLE_SCALE", _ONE),
        (_HIGH_BITS, since(GFX12), "SPI_SHADER_PGM_HI_PS", _code_high_bits),
    ],
}


def _values_by_reason(out: Emitter) -> dict[str, dict[int, int]]:
    """The value of each register, by its offset."""
    table, chosen = registers_of(out.target.gpu), dict[int, tuple[str, _Value | None]]()
    rows: list[tuple[str, Where, str, _Value | None]] = [(why, *row) for why, rows in _STATE.items() for row in rows]
    rows += (row for behaviour, changes in _CHANGES.items() if out.driver.does(behaviour) for row in changes)
    for why, where, names, value in rows:
        if where.holds(out.target):
            chosen |= {table[name].offset: (why, value) for name in names.split()}
    values: dict[str, dict[int, int]] = {why: {} for why in _STATE}
    for offset, (why, value) in chosen.items():
        if value is not None:
            values[why][offset] = value if isinstance(value, int) else value(out.chip)
    return values


def set_draw_state(out: Emitter) -> None:
    chip = out.chip
    out.emit(
        CONTEXT_CONTROL,
        "keep no shadow copy of the registers in memory",
        update_load_enables=1,
        update_shadow_enables=1,
    )
    if only(GFX7, GFX10_3 if out.driver.does(Behaviour.SKIPS_CLEAR_STATE) else GFX11_5).holds(out.target):
        out.emit(CLEAR_STATE, "reset the context registers")
    for why, values in _values_by_reason(out).items():
        for _, run in groupby(enumerate(sorted(values)), lambda pair: pair[1] - 4 * pair[0]):
            offsets = [offset for _, offset in run]
            out.set_registers(f"{offsets[0]:#x}", [values[offset] for offset in offsets], why)
    if chip.generation == GFX8 and chip.has_distributed_tessellation:
        out.set_registers(
            "PA_SU_SMALL_PRIM_FILTER_CNTL", [5], "drop triangles that cover no sample; with lines that goes wrong"
        )


def set_task_rings(out: Emitter, addresses: AddressSpace) -> None:
    out.emit(
        DISPATCH_TASK_STATE_INIT,
        "name the rings through which task shaders hand their work to mesh shaders",
        shader_type=out.target.queue is Queue.COMPUTE,
        control_buf_address=addresses.alloc_64bit("the task ring", 1 << 20),
    )


def set_rings(out: Emitter, addresses: AddressSpace, rings: Collection[Ring]) -> None:
    """`rings` are those that the queue's draws have needed so far."""
    chip, size = out.chip, Estimate(0, _RING)

    def ring(name: str) -> GpuAddress:
        return addresses.alloc_64bit(f"the {name} ring", 1 << 20)

    if rings:
        why = "let earlier draws finish before the rings change"
        out.emit(EVENT_WRITE, why, event_type="VS_PARTIAL_FLUSH", event_index=4)
        out.write(Event("VGT_FLUSH", why))
    if Ring.GEOMETRY in rings:
        for name in ("VGT_ESGS_RING_SIZE", "VGT_GSVS_RING_SIZE")[chip.merges_stages :]:
            out.set_registers(name, [size], "say how large a ring of the geometry shaders is")
    if Ring.TESSELLATION in rings:
        why = "set up the rings that hold patches and their tessellation factors"
        out.write(
            Write("VGT_TF_RING_SIZE", [size], why),
            Write("VGT_TF_MEMORY_BASE", [ring("tessellation").bits(8, 32)], why),
            Write("VGT_HS_OFFCHIP_PARAM", [size], why),
        )
    if Ring.TASK in rings:
        set_task_rings(out, addresses)
    if chip.has_ngg_streamout:
        out.set_registers(
            "SPI_ATTRIBUTE_RING_BASE",
            [ring("attribute").bits(16, 32), size],
            "set up the ring that takes vertices' attributes to pixel shaders",
        )
        out.emit(
            EVENT_WRITE,
            "say which render backends count for occlusion queries",
            event_type="PIXEL_PIPE_STAT_CONTROL",
            event_index=1,
            stride=2,
            instance_enable=(1 << chip.render_backends) - 1,
        )
    if chip.has_ngg_streamout and out.driver.does(Behaviour.WAITS_BEFORE_RINGS):
        why = "wait until the GPU is idle, since the ring of attributes must not change under a draw"
        out.emit(RELEASE_MEM, why, event_type="BOTTOM_OF_PIPE_TS", event_index="END_OF_PIPE", pws_enable=1)
        out.emit(ACQUIRE_MEM, why, pws_stage_sel="CP_ME", pws_ena2=1, gcr_size=(1 << 57) - 1, pws_ena=1)
    if chip.generation >= GFX12:
        out.set_registers(
            "GE_POS_RING_BASE",
            [ring("position").bits(16, 32), size, ring("primitive").bits(16, 32), size],
            "set up the rings that take positions and primitives to the rasteriser",
        )
    if rings or chip.has_ngg_streamout:
        for register in next(names for where, names in _RING_POINTERS if where.holds(out.target)).split():
            out.set_registers(
                f"SPI_SHADER_{register}",
                ring("descriptors of each").halves,
                "point a stage at the descriptors of the rings",
            )
