"""The one table of what may differ between two streams that do the same. All else that a launch runs with must agree.

An entry names registers, packets or descriptors by a pattern, and some of their fields or all. With a condition it
holds only for a launch whose state makes those fields idle. docs/comparing.md is generated from it.
"""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.stages import running_stages
from pm4.hardware.compute import RESERVED_REGISTERS
from pm4.hardware.generations import GFX11


class Excuse(Enum):
    """Why a difference does not change the result."""

    IDLE = "has no effect in that state"
    SPEED = "changes only speed"
    COMPILER = "is the compiler's choice, and is compared where the facts give it"
    LAYOUT = "follows from the layout of an image, and is compared where the facts give it"
    DRIVERS = "is the driver's own memory or set-up"
    ELSEWHERE = "is compared in another form"
    METHOD = "may be done in another way by another driver, and is compared for a modelled one"
    BARRIERS = "is judged by what the trace's barriers need"
    SHADING = "follows from sample shading, and is compared where the facts or the SPIR-V tell of that"
    VERSION = "versions of RADV work out in different ways, and leaves an unmodelled one inconclusive"


# Takes the launch's registers, and the number in the register's name.
_Condition = Callable[[DrawRegisters, int], object]


class Entry(NamedTuple):
    """One row of the table: what may differ, why, and under which condition."""

    pattern: str
    fields: str
    excuse: Excuse
    reason: str
    when: _Condition | None = None


def _off(register: str, *fields: str) -> _Condition:
    """Holds while all these fields are 0."""
    return lambda read, _: not any(read.number(register, field) for field in fields)


def _is_unwritten(read: DrawRegisters, slot: int) -> bool:
    return not read.number("CB_TARGET_MASK", f"target{slot}_enable")


def _is_unbound(read: DrawRegisters, slot: int) -> bool:
    """A resolve or a decompression uses its targets whatever the mask."""
    return not read.number(f"CB_COLOR{slot}_INFO", "format") or (
        _is_unwritten(read, slot) and read.number("CB_COLOR_CONTROL", "mode") < 2
    )


def _has_no_depth_target(read: DrawRegisters, _: int) -> bool:
    return not (read.number("DB_Z_INFO", "format") or read.number("DB_STENCIL_INFO", "format"))


def _is_discarding(read: DrawRegisters, _: int) -> int:
    return read.number("PA_CL_CLIP_CNTL", "dx_rasterization_kill")


def _is_idle_viewport(read: DrawRegisters, number: int) -> bool:
    return number > 0 and not read.number("PA_CL_VS_OUT_CNTL", "use_vtx_viewport_indx")


def _does_not_run(stage: str) -> _Condition:
    return lambda read, _: stage not in running_stages(read)


def _has_no_lines(read: DrawRegisters, _: int) -> bool:
    has_other_source = read.number("VGT_SHADER_STAGES_EN", "gs_en") or read.number("VGT_SHADER_STAGES_EN", "hs_en")
    return not (has_other_source or "LINE" in read.primitive or read.number("PA_SU_SC_MODE_CNTL", "poly_mode"))


def _is_not_indexed(read: DrawRegisters, _: int) -> bool:
    name = read.launch.packet.name
    return "AUTO" in name or ("INDEX" not in name and name != "INDIRECT_BUFFER")


def _leads_to_task_rings(read: DrawRegisters, number: int) -> bool:
    first = RESERVED_REGISTERS if read.launch.has_reserved_registers else 0
    return "TASKMESH" in read.launch.packet.name and number in (first, first + 1)


def _is_no_feedback(read: DrawRegisters, _: int) -> bool:
    return not read.number("VGT_STRMOUT_CONFIG")


IDLE, SPEED, COMPILER, LAYOUT, DRIVERS, ELSEWHERE, METHOD, BARRIERS, SHADING, VERSION = Excuse
_NO_STENCIL = _off("DB_DEPTH_CONTROL", "stencil_enable")
_NO_TESSELLATION = _off("VGT_SHADER_STAGES_EN", "hs_en")
_NO_MSAA = _off("PA_SC_AA_CONFIG", "msaa_num_samples")

REGISTERS = [
    Entry(
        r"(SPI_SHADER|COMPUTE)_USER_DATA.*|SPI_SHADER_PGM_LO_.*|COMPUTE_PGM_LO",
        "",
        ELSEWHERE,
        "with the code, constants and descriptors that they give the shader",
    ),
    Entry(
        r"COMPUTE_(START|NUM_THREAD)_.|COMPUTE_DISPATCH_INITIATOR",
        "(?!interleave_bits).*",
        ELSEWHERE,
        "as the grid and the size of a work-group",
    ),
    Entry(
        r"(CB_COLOR\d_.*BASE_EXT|DB_.*_BASE_HI|PA_SC_HI._BASE_EXT|VGT_DMA_BASE_HI)",
        "",
        ELSEWHERE,
        "with the rest of the address",
    ),
    # State that is switched off.
    Entry(
        "COMPUTE_START_.",
        "",
        IDLE,
        "the grid starts at 0",
        lambda read, _: read.launch.packet.number("force_start_at_000"),
    ),
    Entry(
        "COMPUTE_NUM_THREAD_.",
        "num_thread_partial",
        IDLE,
        "all work-groups are whole",
        lambda read, _: not read.launch.packet.number("partial_tg_en"),
    ),
    Entry(
        "DB_DEPTH_CONTROL", "zfunc z_write_enable", IDLE, "the depth test is off", _off("DB_DEPTH_CONTROL", "z_enable")
    ),
    Entry(
        "DB_DEPTH_CONTROL", "stencilfunc stencilfunc_bf backface_enable", IDLE, "the stencil test is off", _NO_STENCIL
    ),
    Entry(
        "DB_STENCIL_(CONTROL|REF|OPVAL|READ_MASK|WRITE_MASK)|DB_STENCILREFMASK.*",
        "",
        IDLE,
        "the stencil test is off",
        _NO_STENCIL,
    ),
    Entry(
        "DB_DEPTH_BOUNDS_.*", "", IDLE, "the depth bounds test is off", _off("DB_DEPTH_CONTROL", "depth_bounds_enable")
    ),
    Entry(
        "PA_SU_POLY_OFFSET_.*",
        "",
        IDLE,
        "depth bias is off",
        _off("PA_SU_SC_MODE_CNTL", "poly_offset_front_enable", "poly_offset_back_enable", "poly_offset_para_enable"),
    ),
    Entry(
        "PA_SU_SC_MODE_CNTL",
        "polymode_front_ptype polymode_back_ptype",
        IDLE,
        "polygons are filled",
        _off("PA_SU_SC_MODE_CNTL", "poly_mode"),
    ),
    Entry(
        "PA_SC_LINE_STIPPLE(_RESET)?|PA_SU_LINE_STIPPLE_.*",
        "",
        IDLE,
        "lines are not stippled",
        _off("PA_SC_MODE_CNTL_0", "line_stipple_enable"),
    ),
    Entry("PA_SU_LINE_CNTL|PA_SC_LINE_CNTL", "", IDLE, "no lines are drawn", _has_no_lines),
    Entry(r"CB_BLEND(\d)_CONTROL", "", IDLE, "that target is not written", _is_unwritten),
    Entry(
        r"CB_BLEND(\d)_CONTROL",
        "color_srcblend color_comb_fcn color_destblend alpha_srcblend alpha_comb_fcn alpha_destblend"
        " separate_alpha_blend",
        IDLE,
        "that target does not blend",
        lambda read, slot: not read.number(f"CB_BLEND{slot}_CONTROL", "enable"),
    ),
    Entry(
        "CB_BLEND_(RED|GREEN|BLUE|ALPHA)",
        "",
        IDLE,
        "no target blends",
        lambda read, _: not any(read.number(f"CB_BLEND{slot}_CONTROL", "enable") for slot in range(8)),
    ),
    Entry(r"CB_COLOR(\d)_.*|CB_MRT(\d)_EPITCH|CB_MEM(\d)_INFO", "", IDLE, "that target is not in use", _is_unbound),
    Entry(
        r"CB_COLOR(\d)_(DCC_BASE(_EXT)?|F?DCC_CONTROL)",
        "",
        IDLE,
        "that target has no DCC in use",
        lambda read, slot: (
            not (
                read.number(f"CB_COLOR{slot}_INFO", "dcc_enable")
                or read.number(f"CB_COLOR{slot}_FDCC_CONTROL", "fdcc_enable")
            )
        ),
    ),
    Entry(
        "DB_(Z|STENCIL|DEPTH|HTILE)_(.*BASE|SIZE.*|SLICE|VIEW1?|INFO2?|SURFACE|CLEAR)|DB_RESERVED_REG_.|PA_SC_HI[ZS]_.*",
        "",
        IDLE,
        "there is no depth or stencil target",
        _has_no_depth_target,
    ),
    Entry(
        "DB_HTILE_.*|DB_(DEPTH|STENCIL)_CLEAR",
        "",
        IDLE,
        "the depth target has no HTILE in use",
        _off("DB_Z_INFO", "tile_surface_enable"),
    ),
    Entry(
        r"PA_CL_VPORT_.*_(\d+)|PA_SC_VPORT_SCISSOR_(\d+)_..|PA_SC_VPORT_ZM.._(\d+)",
        "",
        IDLE,
        "no shader picks another viewport than the first",
        _is_idle_viewport,
    ),
    Entry(
        r"PA_SC_CLIPRECT_\d_..",
        "",
        IDLE,
        "no clip rectangle is used",
        lambda read, _: read.number("PA_SC_CLIPRECT_RULE") == 0xFFFF,
    ),
    Entry(
        "PA_SC_(AA_.*|MODE_CNTL_.|CONSERVATIVE.*)|DB_(EQAA|ALPHA_TO_MASK)",
        "",
        IDLE,
        "nothing is rasterised",
        _is_discarding,
    ),
    Entry(r"PA_SC_AA_SAMPLE_LOCS_.*|PA_SC_CENTROID_PRIORITY_.", "", IDLE, "there is one sample", _NO_MSAA),
    Entry(
        "DB_ALPHA_TO_MASK",
        "alpha_to_mask_offset0 alpha_to_mask_offset1 alpha_to_mask_offset2 alpha_to_mask_offset3 offset_round",
        IDLE,
        "alpha to coverage is off",
        _off("DB_ALPHA_TO_MASK", "alpha_to_mask_enable"),
    ),
    Entry(
        r"SPI_PS_INPUT_CNTL_(\d+)",
        "",
        IDLE,
        "the pixel shader has fewer inputs",
        lambda read, number: (
            number
            >= read.number("SPI_PS_IN_CONTROL", "num_interp")
            + read.number("SPI_SHADER_GS_OUT_CONFIG_PS", "num_interp")
            + read.number("SPI_VS_OUT_CONFIG", "prim_export_count")
        ),
    ),
    Entry(
        "VGT_(INDEX_TYPE|DMA_BASE|DMA_MAX_SIZE|MULTI_PRIM_IB_RESET_(EN|INDX))|GE_MULTI_PRIM_IB_RESET_EN",
        "",
        IDLE,
        "the draw has no indices",
        _is_not_indexed,
    ),
    Entry(
        "VGT_DMA_(BASE|MAX_SIZE)",
        "",
        IDLE,
        "the packet has its own address of the indices",
        lambda read, _: read.launch.packet.name == "DRAW_INDEX_2",
    ),
    Entry(
        "VGT_MULTI_PRIM_IB_RESET_INDX",
        "",
        IDLE,
        "primitive restart is off",
        lambda read, _: (
            not (
                read.number("VGT_MULTI_PRIM_IB_RESET_EN", "reset_en")
                or read.number("GE_MULTI_PRIM_IB_RESET_EN", "reset_en")
            )
        ),
    ),
    Entry(
        "VGT_NUM_INSTANCES",
        "",
        IDLE,
        "the draw takes it from memory",
        lambda read, _: "INDIRECT" in read.launch.packet.name,
    ),
    Entry("VGT_(TF_PARAM|LS_HS_CONFIG|HOS_M.._TESS_LEVEL)", "", IDLE, "tessellation is off", _NO_TESSELLATION),
    Entry(
        r"VGT_STRMOUT_(BUFFER_(SIZE|OFFSET)|VTX_STRIDE)_\d|VGT_STRMOUT_BUFFER_CONFIG",
        "",
        IDLE,
        "transform feedback is off",
        _is_no_feedback,
    ),
    Entry(
        "VGT_STRMOUT_DRAW_OPAQUE_.*",
        "",
        IDLE,
        "the draw has a count of its own",
        lambda read, _: not read.launch.packet.number("use_opaque"),
    ),
    *(
        Entry(
            f"SPI_SHADER_.*_{name}(_.S)?",
            "",
            IDLE,
            "that hardware stage does not run",
            _does_not_run(name),
        )
        for name in ("LS", "HS", "ES", "GS", "VS")
    ),
    # Tuning.
    Entry("PA_SC_BINNER_.*|DB_DFSM_CONTROL|PA_SC_NGG_MODE_CNTL", "", SPEED, "binning only orders the work"),
    Entry(
        "PA_CL_GB_(VERT|HORZ)_CLIP_ADJ|PA_SU_HARDWARE_SCREEN_OFFSET", "", SPEED, "the guard band only saves clipping"
    ),
    Entry(
        r"SX_(PS_DOWNCONVERT.*|BLEND_OPT_.*|MRT\d_BLEND_OPT)", "", SPEED, "hints that let the render backends skip work"
    ),
    Entry("CB_COLOR_CONTROL", "disable_dual_quad", SPEED, "RB+ only doubles the rate"),
    Entry(
        "IA_MULTI_VGT_PARAM|GE_CNTL|VGT_TESS_DISTRIBUTION|VGT_(GS_PER_..|ES_PER_GS)|VGT_VERTEX_REUSE_BLOCK_CNTL|VGT_OUT_DEALLOC_CNTL|VGT_REUSE_OFF|GE_PC_ALLOC|SPI_GRP_LAUNCH_GUARANTEE.*|GE_GS_THROTTLE|SPI_GS_THROTTLE_CNTL.",
        "",
        SPEED,
        "how primitives are shared out",
    ),
    Entry("VGT_TF_PARAM", "distribution_mode", SPEED, "how patches are shared out"),
    Entry(
        "PA_SC_MODE_CNTL_1",
        "walk_size walk_alignment walk_align8_prim_fits_st walk_fence_enable walk_fence_size"
        " supertile_walk_order_enable tile_walk_order_enable multi_shader_engine_prim_discard_enable"
        " force_eov_cntdwn_enable force_eov_rez_enable out_of_order_water_mark",
        SPEED,
        "the order in which tiles are walked",
    ),
    Entry("PA_SC_MODE_CNTL_0", "alternate_rbs_per_tile", SPEED, "how tiles are shared out"),
    Entry("PA_SU_SMALL_PRIM_FILTER_CNTL|PA_SU_PRIM_FILTER_CNTL", "", SPEED, "it drops only what covers no sample"),
    Entry(
        "DB_RENDER_OVERRIDE2?",
        "force_hiz_enable force_his_enable0 force_his_enable1 disable_zmask_expclear_optimization"
        " disable_smem_expclear_optimization",
        SPEED,
        "early tests only save work",
    ),
    Entry("DB_RENDER_CONTROL", "max_allowed_tiles_in_wave oreo_mode", SPEED, "how pixels are packed into waves"),
    Entry(
        "DB_SHADER_CONTROL",
        "dual_quad_disable override_intrinsic_rate_enable override_intrinsic_rate",
        SPEED,
        "the rate of export",
    ),
    Entry(
        "(CB|DB)_(RMI_GL2_CACHE|RMI_L2_CACHE|CACHE)_CONTROL|CB_DCC_CONTROL|CB_FDCC_CONTROL|CB_MEM._INFO|DB_MEM_TEMPORAL|SC_MEM_.*",
        "",
        SPEED,
        "cache policy",
    ),
    Entry(
        "SPI_SHADER_(PGM_RSRC[34]|LATE_ALLOC|REQ_CTRL|USER_ACCUM)_.*|COMPUTE_(RESOURCE_LIMITS|DISPATCH_INTERLEAVE|DISPATCH_TUNNEL|USER_ACCUM_.|REQ_CTRL|STATIC_THREAD_MGMT_SE.|DESTINATION_EN_SE.|MAX_WAVE_ID)",
        "",
        SPEED,
        "which units run waves, and how many at once",
    ),
    Entry(
        "CP_COHER_START_DELAY|CP_(COHER|STRMOUT)_CNTL|SQ_THREAD_TRACE_USERDATA_.|GRBM_GFX_INDEX",
        "",
        DRIVERS,
        "no launch reads them",
    ),
    # Memory that the driver keeps for itself.
    Entry(
        "SPI_SHADER_PGM_(LO|HI)_[GH]S",
        "",
        DRIVERS,
        "from gfx11 on, they lead to the driver's rings and not to code",
        lambda read, _: read.launch.packet.layout.target.generation >= GFX11,
    ),
    Entry(
        "(SPI_SHADER_USER_DATA_.S|COMPUTE_USER_DATA)_[01]|SPI_SHADER_USER_DATA_ADDR_.*",
        "",
        DRIVERS,
        "they lead to the driver's rings and scratch memory",
        lambda read, _: read.launch.has_reserved_registers,
    ),
    Entry(
        "COMPUTE_USER_DATA_([0-3])",
        "",
        DRIVERS,
        "two of them point a task shader at the driver's rings: 2 and 3, or 0 and 1 where none are set aside for"
        " scratch",
        _leads_to_task_rings,
    ),
    Entry(
        "(VGT|SPI|GE)_.*RING_(BASE|SIZE).*|VGT_TF_MEMORY_BASE.*|VGT_HS_OFFCHIP_PARAM|SPI_GFX_SCRATCH_BASE_..|COMPUTE_DISPATCH_SCRATCH_BASE_..|(SPI|COMPUTE)_TMPRING_SIZE|TA_(CS_)?BC_BASE_ADDR.*",
        "",
        DRIVERS,
        "rings, scratch memory and border colours, which grow as the driver sees fit",
    ),
    Entry(r"PA_CL_UCP_\d_.", "", DRIVERS, "shaders give the clip distances, so these planes are never used"),
    Entry(
        "0x283[34][4c]|PA_RATE_CNTL", "", DRIVERS, "told to treat a chip as gfx12, Mesa 25.0 resets these as for gfx11"
    ),
    Entry(
        "PA_SC_RASTER_CONFIG.*|PA_SC_TILE_STEERING_OVERRIDE",
        "",
        DRIVERS,
        "they depend on which units of the board work",
    ),
    # What the facts tell.
    Entry("COMPUTE_NUM_THREAD_.", "interleave_bits_.", COMPILER, "which work-item gets which lane"),
    Entry(
        "(COMPUTE|SPI_SHADER)_PGM_RSRC.*",
        "(?!float_mode|priv$|debug_mode|excp_en|trap_present).*",
        COMPILER,
        "what a shader needs and is given",
    ),
    Entry(
        "COMPUTE_SHADER_CHKSUM|SPI_SHADER_(PGM_CHKSUM.*|(POS|IDX|Z|COL)_FORMAT|GS_OUT_CONFIG_PS|GS_MESHLET.*)|SPI_(PS_IN.*|VS_OUT_CONFIG|BARYC_.*)|CB_SHADER_MASK|DB_SHADER_CONTROL|PA_SC_SHADER_CONTROL|PA_SC_HISZ_CONTROL",
        "",
        COMPILER,
        "how a shader is launched, and what it takes and exports",
    ),
    Entry(
        "VGT_(SHADER_STAGES_EN|GS_(MODE|ONCHIP_CNTL|MAX_.*|INSTANCE_CNT|VERT_ITEMSIZE.*|OUT_PRIM_TYPE)|(ESGS|GSVS)_RING_(ITEMSIZE|OFFSET_.)|PRIMITIVEID_EN|LS_HS_CONFIG|DRAW_PAYLOAD_CNTL)|GE_(MAX_OUTPUT_PER_SUBGROUP|NGG_SUBGRP_CNTL)|PA_CL_(VS_OUT|NGG)_CNTL",
        "",
        COMPILER,
        "how the stages hand on their results",
    ),
    Entry(
        r"CB_COLOR\d_(PITCH|SLICE|ATTRIB3?|F?DCC_CONTROL|[CF]MASK.*|DCC_BASE|CLEAR_WORD.)|CB_MRT\d_EPITCH|DB_(DEPTH_(INFO|SIZE|SLICE)|HTILE_.*|(Z|STENCIL)_INFO2|DEPTH_CLEAR|STENCIL_CLEAR|RENDER_OVERRIDE2)|PA_SC_HI[ZS]_.*",
        "",
        LAYOUT,
        "tiling and metadata",
    ),
    Entry(
        r"CB_COLOR\d_INFO",
        "fast_clear compression dcc_enable cmask_is_linear cmask_addr_type fmask_compress_1frag_only"
        " fmask_compression_disable",
        LAYOUT,
        "compression",
    ),
    Entry(
        "DB_(Z|STENCIL)_INFO",
        "sw_mode tile_mode_index tile_split iterate_flush iterate_256 decompress_on_n_zplanes allow_expclear"
        " tile_surface_enable tile_stencil_disable zrange_precision",
        LAYOUT,
        "tiling and compression",
    ),
    Entry("DB_RENDER_CONTROL", "depth_compress_disable stencil_compress_disable", LAYOUT, "compression"),
    Entry(
        "PA_SC_MODE_CNTL_1|DB_EQAA|PA_CL_VRS_CNTL|PA_SC_AA_CONFIG",
        "ps_iter_samples? sample_iter_combiner_mode",
        SHADING,
        "whether the pixel shader runs for each sample",
    ),
    Entry("PA_SC_AA_MASK_.*", "", SHADING, "the sample mask is set again only when that changes"),
    # What no model can say of another version.
    Entry("SPI_PS_INPUT_ENA", "", VERSION, "which inputs a pixel shader is given"),
    Entry(
        "PA_SC_MODE_CNTL_1|PA_CL_VRS_CNTL",
        "ps_iter_sample sample_iter_combiner_mode",
        VERSION,
        "how coarse shading is kept from a shader that cannot have it",
    ),
]

# The fields of packets that launch or write.
PACKETS = [
    Entry(
        "DISPATCH_.*",
        "order_mode tunnel_enable interleave_2d_en ping_pong_en",
        SPEED,
        "the order in which work-groups start",
    ),
    Entry(
        "DISPATCH_(IN)?DIRECT.*",
        "dim_x dim_y dim_z compute_shader_en cs_w32_en data_offset address",
        ELSEWHERE,
        "as the grid",
    ),
    Entry("DISPATCH_DIRECT", "partial_tg_en force_start_at_000 use_thread_dimensions", METHOD, "ways to state a grid"),
    Entry("DISPATCH_INDIRECT", "force_start_at_000", METHOD, "ways to state a grid"),
    Entry("DRAW_.*", "not_eop", SPEED, "it lets draws share waves"),
    Entry(
        "DISPATCH_.*MESH.*",
        ".*_loc .*(index|dim)_enable linear_dispatch_enable cs_w32_en",
        COMPILER,
        "the user data that the firmware fills",
    ),
    Entry("DRAW_.*|DISPATCH_MESH_INDIRECT_MULTI", "data_offset", ELSEWHERE, "with the base that it adds to"),
    Entry(
        "DRAW_.*",
        "base_vtx_loc start_inst_loc start_indx_loc draw_index_loc draw_index_enable",
        COMPILER,
        "the user data that the firmware fills",
    ),
    Entry("LOAD_SH_REG_INDEX", "reg_offset", COMPILER, "the user data that gets a grid's size"),
    Entry(".*", "predicate", ELSEWHERE, "as the condition"),
    Entry("NOP", "", IDLE, "the command processor skips it"),
    Entry("PFP_SYNC_ME", "dummy", IDLE, "the packet needs a body, and does not read it"),
    Entry("prefetch", "(?!cp_sync).*", SPEED, "a DMA that writes nothing only fills the L2 cache"),
    Entry("prefetch|DMA_DATA|CP_DMA", "cp_sync raw_wait", BARRIERS, "waits for DMA"),
    Entry("DMA_DATA|CP_DMA", "disable_wr_confirm", SPEED, "a later wait for DMA confirms the write"),
    Entry("ACQUIRE_MEM|SURFACE_SYNC", "", BARRIERS, "which caches are flushed or invalidated, and where"),
    Entry(
        "RELEASE_MEM|EVENT_WRITE_EOP|release",
        "gl[kmv12]_.* seq tcl?1?_.* pws_enable",
        BARRIERS,
        "which caches are flushed or invalidated",
    ),
    Entry("release", "event_type", BARRIERS, "an end-of-pipe event that writes nothing only waits and flushes"),
    Entry("release", "address data dst_sel int_ctxid", IDLE, "nothing is written"),
    Entry("INDIRECT_BUFFER", "address ib_size", ELSEWHERE, "as the packets that it runs"),
    Entry("INDIRECT_BUFFER|chain", "valid", IDLE, "only compute queues read it, and there its lack is an error"),
    Entry("chain", "", METHOD, "where a command buffer goes on in another IB"),
    Entry(
        ".*",
        "wr_confirm engine_sel .*cache_policy .*temporal int_sel poll_interval",
        SPEED,
        "how a write or a wait goes through the caches",
    ),
]

DESCRIPTORS = [
    Entry("pointer", "empty_set", IDLE, "a set with only dynamic buffers has nothing in memory"),
    Entry(
        "operand",
        "(?!base_level|base_array|width|height).*",
        DRIVERS,
        "the driver's own shaders see an image or a buffer in a format and with an offset of its choice;"
        " the descriptor must lie in the right object, and show the right level and layer",
    ),
    Entry(
        "buffer|image|sampler", "llc_noalloc big_page perf_.* mtype nv", SPEED, "cache policy and filtering shortcuts"
    ),
    Entry(
        "image",
        "sw_mode tiling_index pow2_pad pitch.* meta_.* compression_.* write_compress_enable"
        " max_.*compressed_block_size iterate_256 alpha_is_on_msb color_transform",
        LAYOUT,
        "tiling and compression",
    ),
]
