"""RADV of Mesa 25.0."""

from pm4.hardware.generations import GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.radv.driver import Atom, Driver, Group, HardwareStage, HtileMasks, Phase, Run
from pm4.radv.meta import MetaKernel, MetaOp, MetaShader

_PRIMITIVE = "primitive_topology polygon_mode line_rasterization_mode rasterization_samples"
_LOCATIONS = "sample_locations sample_locations_enable"
_CLIPPING = "depth_clip_enable depth_clamp_enable"
_RASTER = (
    "line_width line_stipple cull_mode front_face depth_bias_enable primitive_topology polygon_mode"
    " provoking_vertex_mode line_rasterization_mode rasterizer_discard_enable depth_clip_negative_one_to_one"
    f" {_CLIPPING}"
)
_TESTS = (
    "depth_test_enable depth_write_enable depth_compare_op depth_bounds_test_enable depth_bounds"
    " stencil_test_enable stencil_op stencil_reference stencil_write_mask stencil_compare_mask"
)

# The order is that of radv_emit_all_graphics_states, which the packets have to follow to be equal.
_BEFORE_SHADERS = (
    Atom(Group.RBPLUS, "rbplus"),
    Atom(Group.OCCLUSION, "occlusion rasterization_samples primitive_topology"),
    Atom(Group.CULLING_VIEWPORT, "pipeline viewport rasterization_samples"),
    Atom(
        Group.CULLING,
        "pipeline viewport rasterization_samples cull_mode front_face rasterizer_discard_enable"
        " primitive_topology conservative_rasterization_mode sample_locations_enable",
    ),
    Atom(Group.BINNING, f"targets color_write_mask {_PRIMITIVE}"),
)
_SHADERS = (Atom(Group.SHADERS, "pipeline"), Atom(Group.EPILOG, "epilog"))
_AFTER_SHADERS = (
    Atom(Group.EXPORTS, "exports"),
    Atom(Group.FRAMEBUFFER, "targets"),
    Atom(Group.GUARDBAND, "guardband"),
    Atom(
        Group.SHADER_CONTROL,
        "shader_control color_write_mask color_blend_enable attachment_feedback_loop_enable"
        f" alpha_to_coverage_enable alpha_to_one_enable {_PRIMITIVE}",
    ),
    Atom(Group.INDEX_BUFFER, "indirect_indices"),
)
# Likewise that of radv_cmd_buffer_flush_dynamic_state.
_NEEDED_STATE = (
    Atom(Group.STREAMOUT_ENABLE, "streamout"),
    Atom(Group.VIEWPORTS, f"viewport depth_clip_negative_one_to_one {_CLIPPING}"),
    Atom(Group.SCISSORS, "viewport scissor"),
    Atom(Group.BLEND_CONSTANTS, "blend_constants"),
    Atom(Group.DEPTH_BIAS, "depth_bias"),
    Atom(Group.DISCARD_RECTANGLES, "discard_rectangle discard_rectangle_enable discard_rectangle_mode"),
    Atom(Group.CONSERVATIVE, "conservative_rasterization_mode"),
    Atom(Group.CUSTOM_SAMPLE_POSITIONS, _LOCATIONS),
    Atom(Group.TOPOLOGY, "primitive_topology", until=GFX11_5),
    Atom(Group.TOPOLOGY, "primitive_topology patch_control_points", since=GFX12),
    Atom(Group.SHADING_RATE, "fragment_shading_rate"),
    Atom(Group.RESTART, "primitive_restart_enable"),
    Atom(Group.COLOR_CONTROL, "logic_op logic_op_enable color_write_mask color_blend_equation"),
    Atom((Group.BREAK_BATCH_FOR_MASKS, Group.WRITE_MASKS), "color_write_enable color_write_mask"),
    Atom(Group.PROLOG, "vertex_input"),
    Atom(Group.PATCHES, "patch_control_points"),
    Atom(Group.TESSELLATOR, "tessellation_domain_origin"),
    Atom(Group.ALPHA_TO_COVERAGE, "alpha_to_coverage_enable"),
    Atom(Group.SAMPLE_MASK, "sample_mask"),
    Atom(Group.DEPTH_CLAMP, _CLIPPING),
    Atom(Group.BLEND, "color_blend_enable color_blend_equation alpha_to_coverage_enable logic_op_enable"),
    Atom((Group.SAMPLE_POSITIONS, Group.SCAN), f"sample_locations_enable {_PRIMITIVE}"),
    Atom(
        (Group.DEPTH_SAMPLES, Group.COVERAGE),
        f"line_stipple_enable conservative_rasterization_mode {_LOCATIONS} {_PRIMITIVE}",
    ),
    Atom((Group.LINES, Group.CLIPPING, Group.FACES), _RASTER),
    Atom((Group.DEPTH_TEST, Group.STENCIL, Group.DEPTH_BOUNDS), _TESTS),
    Atom(Group.PS_STATE, f"pixel_user_data {_PRIMITIVE}"),
    Atom(Group.NGG_STATE, "ngg_user_data primitive_topology provoking_vertex_mode"),
)

# After radv_emit_hw_ls and its kin.
_STAGE_RUNS = {
    HardwareStage.LS: (Run("SPI_SHADER_PGM_LO_LS"), Run("SPI_SHADER_PGM_RSRC1_LS")),
    HardwareStage.HS: (
        Run("SPI_SHADER_PGM_LO_HS", 4, until=GFX8),
        Run("SPI_SHADER_PGM_LO_LS", since=GFX9),
        Run("SPI_SHADER_PGM_RSRC1_HS", since=GFX9),
    ),
    HardwareStage.ES: (Run("SPI_SHADER_PGM_LO_ES", 4),),
    HardwareStage.GS: (
        Run("VGT_GSVS_RING_OFFSET_1", 3),
        Run("VGT_GSVS_RING_ITEMSIZE"),
        Run("VGT_GS_VERT_ITEMSIZE", 4),
        Run("VGT_GS_INSTANCE_CNT"),
        Run("SPI_SHADER_PGM_LO_ES", since=GFX9),
        Run("SPI_SHADER_PGM_RSRC1_GS", 2, since=GFX9),
        Run("VGT_GS_ONCHIP_CNTL", since=GFX9),
        Run("VGT_GS_MAX_PRIMS_PER_SUBGROUP", since=GFX9, until=GFX9),
        Run("SPI_SHADER_PGM_LO_GS", 4, until=GFX8),
        Run("VGT_ESGS_RING_ITEMSIZE", until=GFX8),
        Run("SPI_SHADER_PGM_RSRC3_GS", since=GFX7),
        Run("SPI_SHADER_PGM_RSRC4_GS", since=GFX10),
    ),
    HardwareStage.VS: (
        Run("SPI_SHADER_PGM_LO_VS", 4),
        Run("SPI_VS_OUT_CONFIG"),
        Run("SPI_SHADER_POS_FORMAT"),
        Run("PA_CL_VS_OUT_CNTL"),
        Run("VGT_REUSE_OFF", until=GFX8),
        Run("SPI_SHADER_PGM_RSRC3_VS", since=GFX7),
        Run("SPI_SHADER_LATE_ALLOC_VS", since=GFX7),
        Run("GE_PC_ALLOC", since=GFX10),
        Run("VGT_GS_ONCHIP_CNTL", since=GFX10),
        Run("VGT_GS_MAX_VERT_OUT"),
    ),
    HardwareStage.NGG: (
        Run("SPI_SHADER_PGM_LO_ES"),
        Run("SPI_SHADER_PGM_RSRC1_GS", 2),
        Run("PA_CL_VS_OUT_CNTL"),
        Run("VGT_GS_INSTANCE_CNT"),
        Run("VGT_PRIMITIVEID_EN"),
        Run("SPI_SHADER_IDX_FORMAT", 2),
        Run("SPI_VS_OUT_CONFIG", until=GFX11_5),
        Run("GE_MAX_OUTPUT_PER_SUBGROUP"),
        Run("GE_NGG_SUBGRP_CNTL"),
        Run("VGT_GS_ONCHIP_CNTL", until=GFX10_3),
        Run("GE_CNTL"),
        Run("SPI_SHADER_PGM_RSRC3_GS", until=GFX11_5),
        Run("SPI_SHADER_PGM_RSRC4_GS"),
        Run("GE_PC_ALLOC", until=GFX11_5),
        Run("VGT_GS_MAX_VERT_OUT"),
    ),
    HardwareStage.PS: (
        Run("SPI_SHADER_PGM_LO_PS", 4),
        Run("SPI_PS_INPUT_ENA", 2),
        Run("SPI_PS_IN_CONTROL", until=GFX10),
        Run("SPI_PS_IN_CONTROL", since=GFX11),
        Run("PA_SC_SHADER_CONTROL", since=GFX9, until=GFX10_3),
        Run("SPI_PS_IN_CONTROL", since=GFX10_3, until=GFX10_3),
        Run("PA_SC_HISZ_CONTROL", since=GFX12),
    ),
}
_LINKING_RUNS = (
    Run("SPI_PS_INPUT_CNTL_0", 32),
    Run("SPI_SHADER_GS_OUT_CONFIG_PS", since=GFX12),
    Run("VGT_PRIMITIVEID_EN"),
    Run("VGT_GS_MODE", until=GFX10_3),
    Run("VGT_REUSE_OFF", since=GFX10_3, until=GFX10_3),
    Run("VGT_VERTEX_REUSE_BLOCK_CNTL", since=GFX8, until=GFX9),
    Run("VGT_SHADER_STAGES_EN"),
    Run("VGT_DRAW_PAYLOAD_CNTL", since=GFX10_3),
    Run("DB_VRS_OVERRIDE_CNTL", since=GFX10_3, until=GFX10_3),
)

_ROW = (64, 1, 1)
_key = MetaShader.of
_META_KERNELS = {
    _key(MetaOp.FILL_BUFFER): MetaKernel(range(4), _ROW, 1),
    _key(MetaOp.COPY_BUFFER): MetaKernel(range(5), _ROW, 1),
    _key(MetaOp.COPY_QUERY_RESULTS): MetaKernel((0, 1), _ROW, 1),
    _key(MetaOp.COPY_QUERY_RESULTS, "PIPELINE_STATISTICS"): MetaKernel(range(5), _ROW, 1),
    _key(MetaOp.COPY_QUERY_RESULTS, "PRIMITIVES_GENERATED"): MetaKernel((0, 1, 4), _ROW, 1),
    _key(MetaOp.CLEAR_IMAGE_CS): MetaKernel(range(5)),
    _key(MetaOp.CLEAR_RGB32_CS): MetaKernel(range(4)),
    _key(MetaOp.CLEAR_DCC_BLOCKS): MetaKernel(range(6), dimensions=3),
    _key(MetaOp.CLEAR_HTILE_MASK): MetaKernel((0, 1), _ROW, 1),
    _key(MetaOp.BUFFER_TO_IMAGE_CS): MetaKernel((0, 1, 3)),
    _key(MetaOp.BUFFER_TO_IMAGE_CS, "3D"): MetaKernel(range(4), dimensions=3),
    _key(MetaOp.BUFFER_TO_RGB32_CS): MetaKernel(range(4)),
    _key(MetaOp.IMAGE_TO_BUFFER_CS): MetaKernel((0, 1, 3)),
    _key(MetaOp.IMAGE_TO_BUFFER_CS, "3D"): MetaKernel(range(4), dimensions=3),
    _key(MetaOp.COPY_IMAGE_CS, "2D", "2D"): MetaKernel((0, 1, 3, 4)),
    _key(MetaOp.COPY_IMAGE_CS, "2D", "3D"): MetaKernel((0, 1, 3, 4, 5), dimensions=3),
    _key(MetaOp.COPY_IMAGE_CS, "3D", "2D"): MetaKernel(range(5), dimensions=3),
    _key(MetaOp.COPY_IMAGE_CS, "3D", "3D"): MetaKernel(range(6), dimensions=3),
    _key(MetaOp.COPY_RGB32_CS): MetaKernel(range(6)),
    _key(MetaOp.COPY_FMASK): MetaKernel(dimensions=3),
    _key(MetaOp.DECOMPRESS_DCC_CS): MetaKernel(group=(16, 16, 1)),
    _key(MetaOp.EXPAND_FMASK): MetaKernel(dimensions=3),
    _key(MetaOp.EXPAND_HTILE_CS): MetaKernel(),
    _key(MetaOp.RESOLVE_CS): MetaKernel(range(4)),
    _key(MetaOp.RESOLVE_DEPTH_STENCIL_CS): MetaKernel((0, 1), dimensions=3),
}

_HTILE_MASKS = HtileMasks(depth=0xFFFF_FC0F, stencil=0x3F0)
RADV_25_0 = Driver(
    name="25.0",
    release="25.0.7",
    phases=(Phase(_BEFORE_SHADERS), Phase(_SHADERS), Phase(_AFTER_SHADERS), Phase(_NEEDED_STATE, skips_unneeded=True)),
    also_dirty={
        "targets": "depth_bias stencil_test_enable color_blend_enable fragment_shading_rate",
        "tessellation": "patch_control_points tessellation_domain_origin",
        "pixel_shader": "rasterization_samples fragment_shading_rate conservative_rasterization_mode",
        "coverage_input": "rasterization_samples fragment_shading_rate",
        "vertex_bindings": "vertex_input",
    },
    stage_runs=_STAGE_RUNS,
    mesh_runs=(
        Run("VGT_PRIMITIVE_TYPE"),
        Run("SPI_SHADER_GS_MESHLET_DIM", 2, since=GFX11),
        Run("VGT_GS_OUT_PRIM_TYPE"),
    ),
    linking_runs=_LINKING_RUNS,
    first_gds_counter=16,
    build_flags_byte=96,
    htile_masks=_HTILE_MASKS,
    rate_htile_masks=_HTILE_MASKS,
    descriptor_bytes={
        "STORAGE_IMAGE": 32,
        "SAMPLED_IMAGE": 64,
        "INPUT_ATTACHMENT": 64,
        "COMBINED_IMAGE_SAMPLER": 96,
        "INLINE_UNIFORM_BLOCK": 1,
    },
    meta_kernels=_META_KERNELS,
)
