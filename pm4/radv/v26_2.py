"""RADV of Mesa 26.2, as what has changed since 25.0."""

from dataclasses import replace

from pm4.hardware.generations import GFX6, GFX7, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Atom, Group, HardwareStage, Packing, Phase, Run
from pm4.radv.meta import MetaKernel, MetaOp, MetaShader
from pm4.radv.user_data import UserSgpr
from pm4.radv.v25_0 import RADV_25_0

_VIEWPORT = "viewport viewport_with_count"
_SHADING = "targets samples pixel_shader per_sample sample_share"
_SCAN = "samples pixel_shader per_sample sample_share sample_locations_enable"
_SHADER_CONTROL = (
    "shader_control targets samples color_write_mask color_blend_enable attachment_feedback_loop_enable"
    " alpha_to_coverage_enable alpha_to_one_enable"
)
_TESTS = (
    "targets depth_test_enable depth_write_enable depth_compare_op depth_bounds_test_enable depth_bounds"
    " stencil_test_enable stencil_op stencil_reference stencil_write_mask stencil_compare_mask"
)

# The order is that of radv_emit_all_graphics_states, and the triggers are those of radv_validate_dynamic_states.
_ATOMS = (
    Atom(Group.RBPLUS, "rbplus"),
    Atom(Group.OCCLUSION, "occlusion samples"),
    Atom(Group.BINNING, f"{_SHADING} color_write_mask", until=GFX9),
    Atom(Group.BINNING, "targets samples color_write_mask", since=GFX10),
    Atom(Group.SHADERS, "pipeline"),
    Atom(Group.EXPORTS, "exports", Packing.PAIRED),
    Atom(Group.GUARDBAND, "guardband raster_primitive"),
    Atom(Group.SHADER_CONTROL, f"{_SHADER_CONTROL} line_mode", until=GFX6),
    Atom(Group.SHADER_CONTROL, _SHADER_CONTROL, since=GFX7),
    Atom(Group.INDEX_BUFFER, "indirect_indices"),
    Atom(Group.STREAMOUT_ENABLE, "streamout"),
    Atom(Group.PROLOG, "vertex_input vertex_bindings"),
    Atom(Group.DISCARD_RECTANGLES, "discard_rectangle discard_rectangle_enable discard_rectangle_mode"),
    Atom((Group.VIEWPORTS, Group.DEPTH_CLAMP), f"{_VIEWPORT} depth_clip_negative_one_to_one depth_clamp"),
    Atom(Group.SCISSORS, f"{_VIEWPORT} scissor"),
    Atom(Group.TOPOLOGY, "primitive primitive_topology", until=GFX11_5),
    Atom(Group.TOPOLOGY, "primitive primitive_topology patch_control_points", since=GFX12),
    Atom(Group.PATCH_COUNT, "tessellation patch_count patch_control_points", until=GFX11_5),
    Atom(Group.PATCH_COUNT, "tessellation patch_count", since=GFX12),
    Atom(Group.TESSELLATOR, "tessellation tessellation_domain_origin"),
    Atom(
        (Group.LINES, Group.CLIPPING, Group.FACES),
        "line_mode line_list depth_clip line_width line_stipple cull_mode front_face depth_bias_enable polygon_mode"
        " provoking_vertex_mode rasterizer_discard_enable depth_clip_negative_one_to_one",
        Packing.PAIRED,
    ),
    Atom(Group.DEPTH_BIAS, "targets depth_bias"),
    Atom((Group.DEPTH_TEST, Group.STENCIL, Group.DEPTH_BOUNDS), _TESTS, Packing.PAIRED),
    Atom(Group.BLEND_CONSTANTS, "blend_constants"),
    Atom(
        (Group.BREAK_BATCH_FOR_MASKS, Group.BLEND, Group.WRITE_MASKS, Group.COLOR_CONTROL),
        "targets color_write_enable color_write_mask logic_op logic_op_enable color_blend_enable color_blend_equation"
        " alpha_to_coverage_enable colour_mode",
    ),
    Atom(Group.CUSTOM_SAMPLE_POSITIONS, "sample_locations sample_locations_enable"),
    Atom(
        (
            Group.SAMPLE_MASK,
            Group.COVERAGE,
            Group.ALPHA_TO_COVERAGE,
            Group.DEPTH_SAMPLES,
            Group.CONSERVATIVE,
            Group.SAMPLES_WITHOUT_DEPTH,
        ),
        f"{_SHADING} line_mode line_stipple_enable conservative_rasterization_mode sample_locations sample_mask"
        " sample_locations_enable alpha_to_coverage_enable",
        Packing.PAIRED,
    ),
    Atom(Group.SHADING_RATE, "targets pixel_shader per_sample fragment_shading_rate"),
    Atom(Group.SAMPLE_POSITIONS, _SCAN, until=GFX11_5),
    Atom(Group.SAMPLE_POSITIONS, f"{_SCAN} targets", since=GFX12),
    Atom(Group.SCAN, _SCAN, Packing.PAIRED, until=GFX11_5),
    Atom(Group.SCAN, f"{_SCAN} targets", Packing.PAIRED, since=GFX12),
    Atom(Group.HIZ_GUARD, f"{_TESTS} own_clear", since=GFX12),
    Atom(Group.COARSE_SHADING, "pipeline rasterization_samples", Packing.PAIRED, since=GFX10_3),
    Atom((Group.PIXEL_INPUTS, Group.PS_STATE), "pixel_user_data targets primitive line_mode samples"),
    Atom(Group.EPILOG, "epilog"),
    Atom(Group.NGG_STATE, "ngg_user_data primitive provoking_vertex_mode"),
    Atom(
        Group.CULLING,
        f"pipeline {_VIEWPORT} primitive samples cull_mode front_face rasterizer_discard_enable"
        " conservative_rasterization_mode sample_locations_enable",
        Packing.AT_ONCE,
    ),
    Atom(Group.CULLING_VIEWPORT, f"pipeline {_VIEWPORT} rasterization_samples", Packing.AT_ONCE),
    Atom(Group.PATCH_LAYOUT, "tessellation patch_count patch_control_points"),
)

_TRACKED = (
    Run("CB_SHADER_MASK", until=GFX11_5),
    Run("SPI_SHADER_Z_FORMAT", until=GFX11_5),
    *map(Run, ("CB_BLEND0_CONTROL", "SX_MRT0_BLEND_OPT", "CB_TARGET_MASK", "CB_COLOR_CONTROL")),
    *map(Run, ("PA_SC_AA_MASK_X0Y0_X1Y0", "PA_SC_AA_CONFIG", "PA_SC_MODE_CNTL_0", "DB_ALPHA_TO_MASK", "DB_EQAA")),
    *map(Run, ("PA_SC_SAMPLE_PROPERTIES", "PA_SC_CONSERVATIVE_RASTERIZATION_CNTL", "PA_SC_HISZ_CONTROL")),
    Run("PA_CL_VRS_CNTL"),
    Run("DB_RENDER_OVERRIDE", since=GFX12),
    Run("DB_Z_INFO", since=GFX11, until=GFX11_5),
)

_NGG_RUNS = (
    Run("SPI_SHADER_PGM_LO_ES"),
    Run("SPI_SHADER_PGM_RSRC1_GS", 2),
    Run("SPI_SHADER_PGM_RSRC4_GS", since=GFX11),
    Run("PA_CL_VS_OUT_CNTL", is_paired=True),
    Run("VGT_GS_INSTANCE_CNT", is_paired=True),
    Run("VGT_PRIMITIVEID_EN", until=GFX11_5, is_paired=True),
    Run("SPI_SHADER_IDX_FORMAT", 2, is_paired=True),
    Run("SPI_VS_OUT_CONFIG", until=GFX11_5, is_paired=True),
    Run("GE_MAX_OUTPUT_PER_SUBGROUP", is_paired=True),
    Run("GE_NGG_SUBGRP_CNTL", is_paired=True),
    Run("VGT_GS_ONCHIP_CNTL", until=GFX10_3),
    Run("GE_CNTL"),
    Run("VGT_PRIMITIVEID_EN", since=GFX12),
    Run("SPI_SHADER_PGM_RSRC3_GS", until=GFX11_5),
    Run("SPI_SHADER_PGM_RSRC4_GS", until=GFX10_3),
    Run("GE_PC_ALLOC", until=GFX11_5),
    Run(UserSgpr.LDS_LAYOUT),
    Run("VGT_GS_MAX_VERT_OUT"),
)
_VS_RUNS = [
    run._replace(size=2) if run.first == "SPI_SHADER_PGM_RSRC3_VS" else run
    for run in RADV_25_0.stage_runs[HardwareStage.VS]
]
_PS_RUNS = (
    Run("SPI_SHADER_PGM_LO_PS", 4, until=GFX11_5),
    Run("SPI_SHADER_PGM_LO_PS", since=GFX12),
    Run("SPI_SHADER_PGM_RSRC1_PS", 2, since=GFX12),
    Run("SPI_SHADER_PGM_RSRC4_PS", since=GFX11),
    Run("SPI_PS_INPUT_ADDR", is_paired=True),
    Run("SPI_PS_IN_CONTROL", until=GFX10),
    Run("SPI_PS_IN_CONTROL", since=GFX11, is_paired=True),
    Run("PA_SC_SHADER_CONTROL", since=GFX9, until=GFX10_3),
    Run("SPI_PS_IN_CONTROL", since=GFX10_3, until=GFX10_3),
    Run("PA_SC_HISZ_CONTROL", since=GFX12, is_paired=True),
)

_ROW = (64, 1, 1)
_key = MetaShader.of
_META_KERNELS = {
    _key(MetaOp.CLEAR_HTILE_MASK): MetaKernel(range(4), _ROW, 1),
    _key(MetaOp.CLEAR_HIZ): MetaKernel([0]),
    _key(MetaOp.COPY_QUERY_RESULTS): MetaKernel(range(6), _ROW, 1),
    _key(MetaOp.COPY_QUERY_RESULTS, "PIPELINE_STATISTICS"): MetaKernel(range(9), _ROW, 1),
    _key(MetaOp.COPY_QUERY_RESULTS, "PRIMITIVES_GENERATED"): MetaKernel((*range(6), 8), _ROW, 1),
    _key(MetaOp.RESOLVE_CS): MetaKernel(range(5), dimensions=3),
    _key(MetaOp.RESOLVE_DEPTH_STENCIL_CS): MetaKernel(range(5), dimensions=3),
}

RADV_26_2 = replace(
    RADV_25_0,
    name="26.2",
    release="26.2.6",
    behaviours=frozenset(Behaviour),
    phases=(Phase(_ATOMS, skips_unneeded=True),),
    also_dirty={},
    also_tracked=_TRACKED,
    first_gds_counter=0,
    build_flags_byte=124,
    stage_runs={
        **RADV_25_0.stage_runs,
        HardwareStage.NGG: _NGG_RUNS,
        HardwareStage.PS: _PS_RUNS,
        HardwareStage.VS: _VS_RUNS,
        HardwareStage.HS: (*RADV_25_0.stage_runs[HardwareStage.HS], Run("SPI_SHADER_PGM_RSRC4_HS", since=GFX11)),
    },
    mesh_runs=(*RADV_25_0.mesh_runs[:2], Run("SPI_SHADER_GS_MESHLET_CTRL", since=GFX12), *RADV_25_0.mesh_runs[2:]),
    linking_runs=[run for run in RADV_25_0.linking_runs if run.first != "DB_VRS_OVERRIDE_CNTL"],
    meta_kernels={**RADV_25_0.meta_kernels, **_META_KERNELS},
)
