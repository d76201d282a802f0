"""The chips that lowering models. Their figures are those that RADV 25.0.7 reports on the amdgpu drm-shim."""

from typing import Any, NamedTuple

from pm4.hardware.device_sizes import USUAL_LINK_SPEED
from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12, Generation

DMA_ALIGNMENT = 32  # CP DMA is quickest on whole blocks of this many bytes.


class Chip(NamedTuple):
    """A GPU that RADV can be run for, with the properties that change its packets."""

    name: str
    generation: Generation
    shader_engines: int
    compute_units: int
    units_per_array: int
    render_backends: int
    is_discrete: bool = True
    has_32bit_predication: bool = False
    has_l2_coherent_backends: bool = False
    hangs_on_large_groups: bool = False
    mec_firmware: int = 0  # The version of the compute queues' firmware, where it matters and is known.
    needs_aligned_dma: bool = False
    fused_off_engines: int = 0
    l2_blocks: int = 4
    link_speed: int = USUAL_LINK_SPEED
    pipes: int = 4
    has_rbplus: bool = False  # Render backends that can blend two quads at once.
    allows_rbplus: bool = False
    loads_context_registers: bool = True  # Whether the firmware has LOAD_CONTEXT_REG_INDEX.
    has_dcc_constant_encode: bool = False
    flushes_between_binning_modes: bool = False
    has_scissor_bug: bool = False  # Scissors are lost whenever another context register is written.
    has_distributed_tessellation: bool = False
    needs_vgt_flush_for_ngg: bool = False
    has_zpass_packet: bool = False
    raster_config: int = 0  # Up to gfx8: PA_SC_RASTER_CONFIG, and above it PA_SC_RASTER_CONFIG_1.
    binned_allocations: int = 127  # What the binner may hold of the parameter cache.
    counts_threads_on_compute: bool = False  # Whether a compute queue miscounts work-groups, and needs work-items.
    vgprs_per_simd: int = 256  # For waves of 64.
    has_eight_wave_slots: bool = False  # For each SIMD, where its generation has ten.
    has_unified_vgprs: bool = False  # Whether accumulation registers share that file.
    more_lds: tuple[int, int] | None = None  # The most for a work-group, and the granule, where they are not the usual.
    is_gfx125: bool = False
    is_compute_only: bool = False
    has_several_xccs: bool = False
    swaps_lone_alpha: bool = False  # Where DCC takes alpha to be in a format of one channel.

    @property
    def all_engines(self) -> int:
        return self.shader_engines + self.fused_off_engines

    @property
    def has_ngg(self) -> bool:
        """Whether one primitive shader takes the place of the hardware's vertex and geometry stages."""
        return self.generation >= GFX10

    @property
    def has_ngg_streamout(self) -> bool:
        """Whether shaders do transform feedback and count primitives themselves."""
        return self.generation >= GFX11

    @property
    def has_gds(self) -> bool:
        return self.generation < GFX12

    @property
    def merges_stages(self) -> bool:
        """Whether the stage before tessellation control or a geometry shader is part of that shader."""
        return self.generation >= GFX9

    @property
    def has_register_pairs(self) -> bool:
        """Whether its firmware takes scattered context registers in one packet."""
        return self.generation >= GFX12 or (self.generation >= GFX11 and self.is_discrete)

    @property
    def has_binning(self) -> bool:
        return self.generation >= GFX9

    @property
    def has_shading_rates(self) -> bool:
        return self.generation >= GFX10_3

    @property
    def has_coarse_shading_bug(self) -> bool:
        """Whether shading rates go wrong with 8 samples."""
        return GFX10_3 <= self.generation < GFX12

    @property
    def has_dcc(self) -> bool:
        """Whether the driver manages DCC. From gfx12 on the memory controller does."""
        return GFX8 <= self.generation < GFX12

    @property
    def has_dcc_stores(self) -> bool:
        """Whether shaders can write compressed images, and a fast clear can keep its colour in the image."""
        return self.generation >= GFX10

    @property
    def has_fmask(self) -> bool:
        """FMASK, CMASK and the resolve by the render backends went together."""
        return self.generation < GFX11

    @property
    def has_htile(self) -> bool:
        return self.generation < GFX12

    @property
    def has_zrange_bug(self) -> bool:
        """Whether ZRANGE_PRECISION must be 0 after a fast clear to depth 0 of an image that shaders read."""
        return GFX8 <= self.generation <= GFX9

    @property
    def counts_records_in_bytes(self) -> bool:
        """Whether the size in a buffer's descriptor is in bytes even where it has a stride."""
        return self.generation == GFX8

    @property
    def checks_records_without_stride(self) -> bool:
        """Whether that size counts records even where the stride is 0."""
        return self.generation == GFX9

    @property
    def sampler_limits(self) -> tuple[int, tuple[int, int]]:
        """The highest level of detail that a sampler can name, and the range of its bias."""
        return 17 if self.generation >= GFX12 else 15, (-32, 31) if self.generation >= GFX10 else (-16, 16)

    @property
    def has_swizzle_modes(self) -> bool:
        """Whether one address and one mode describe all levels of an image."""
        return self.generation >= GFX9

    @property
    def screen_offsets(self) -> tuple[int, int]:
        """The step in which the screen can be offset, and the largest offset, in pixels."""
        tile = 8 << max(self.raster_config >> 26 & 3, self.raster_config >> 28 & 3)  # What each engine gets in turn.
        step = 32 if self.generation >= GFX11 else 16 if self.generation >= GFX8 else max(tile * self.all_engines, 16)
        return step, 32768 if self.generation >= GFX12 else 8176

    @property
    def has_inclusive_scissors(self) -> bool:
        return self.generation >= GFX12

    @property
    def needs_event_before_restart(self) -> bool:
        return GFX10 <= self.generation <= GFX10_3

    @property
    def hangs_on_empty_index_buffer(self) -> bool:
        return self.generation == GFX10

    @property
    def has_export_conflict_bug(self) -> bool:
        return self.generation == GFX11

    @property
    def needs_aligned_indirect_dispatch(self) -> bool:
        return self.generation == GFX7

    @property
    def has_wave32(self) -> bool:
        return self.generation >= GFX10

    @property
    def loads_grid_size_into_registers(self) -> bool:
        return self.generation >= GFX10_3

    @property
    def has_gcr(self) -> bool:
        """Whether one set of bits, GCR_CNTL, controls all caches."""
        return self.generation >= GFX10

    @property
    def has_gl1(self) -> bool:
        return GFX10 <= self.generation < GFX12

    @property
    def has_metadata_cache(self) -> bool:
        return self.generation < GFX12

    @property
    def has_pixel_wait_sync(self) -> bool:
        """Whether ACQUIRE_MEM can wait for an event without a fence in memory."""
        return self.generation >= GFX11

    @property
    def can_write_back_l2_alone(self) -> bool:
        """Whether L2 can be written back without being invalidated."""
        return self.generation >= GFX8

    @property
    def flushes_targets_by_event(self) -> bool:
        """Whether it takes an end-of-pipe event, and not SURFACE_SYNC, to flush the render targets' caches."""
        return self.generation >= GFX9

    @property
    def flushes_depth_with_colour(self) -> bool:
        """Whether depth can be flushed only by the event that flushes everything."""
        return self.generation == GFX11

    @property
    def needs_event_to_flush_dcc(self) -> bool:
        return self.generation == GFX8

    @property
    def needs_zpass_before_eop(self) -> bool:
        """Whether an end-of-pipe event can hang unless the occlusion counters were dumped just before."""
        return self.generation == GFX9

    @property
    def needs_double_eop(self) -> bool:
        """Whether it takes two end-of-pipe events for all engines to go idle."""
        return GFX7 <= self.generation <= GFX8

    @property
    def has_graphics_release_mem(self) -> bool:
        return self.generation >= GFX9

    @property
    def has_dma_data(self) -> bool:
        """Whether CP DMA has DMA_DATA, which runs beside other work and can prefetch."""
        return self.generation >= GFX7

    @property
    def dma_can_discard(self) -> bool:
        """Whether a prefetch can go without a destination."""
        return self.generation >= GFX9

    @property
    def dma_leaves_l2_stale(self) -> bool:
        return self.generation >= GFX12

    @property
    def predicate_address_bits(self) -> int:
        return 64 if self.generation >= GFX9 else 40

    @property
    def scalar_cache_line(self) -> int:
        return 64 if self.generation >= GFX10 else 32

    @property
    def has_workgroup_processors(self) -> bool:
        """Whether compute units come in pairs (WGPs), with the registers and bits that came with them."""
        return self.generation >= GFX10

    @property
    def has_scratch_base_register(self) -> bool:
        return self.generation >= GFX11

    @property
    def needs_wave_limit(self) -> bool:
        """Whether having no limit on waves would starve queues of high priority."""
        return self.generation == GFX9

    @property
    def cp_goes_through_l2(self) -> bool:
        """Whether the command processor's own reads and writes, DMA among them, go through L2."""
        return GFX9 <= self.generation < GFX12

    @property
    def hangs_on_no_task_draws(self) -> bool:
        """Whether its firmware cannot take a count of 0 task draws from memory."""
        return self.generation == GFX10_3 and 0 < self.mec_firmware < 100

    @property
    def pads_with_type2(self) -> bool:
        return self.generation == GFX6

    @property
    def lds_bytes(self) -> int:
        """The most that one work-group can have."""
        return self.more_lds[0] if self.more_lds else 32768 if self.generation == GFX6 else 65536

    @property
    def lds_granule(self) -> int:
        """The bytes that one unit of LDS_SIZE stands for."""
        return self.more_lds[1] if self.more_lds else 256 if self.generation == GFX6 else 512

    @property
    def address32_base(self) -> int:
        """The base of the 32-bit address range (Mesa's address32_hi)."""
        return 0xFFFF_8000_0000_0000 if self.generation >= GFX9 else 0


_COHERENT: dict[str, Any] = {"has_32bit_predication": True, "has_l2_coherent_backends": True}
_APU = {**_COHERENT, "is_discrete": False}
_OLD: dict[str, Any] = {"needs_aligned_dma": True, "loads_context_registers": False}
_RBPLUS: dict[str, Any] = {"has_rbplus": True, "allows_rbplus": True}
_TESSELLATES: dict[str, Any] = {"has_distributed_tessellation": True}
_RAVEN2: dict[str, Any] = {
    **_APU,
    **_RBPLUS,
    "has_dcc_constant_encode": True,
    "flushes_between_binning_modes": True,
    "swaps_lone_alpha": True,
}
_POLARIS: dict[str, Any] = {**_TESSELLATES, "has_eight_wave_slots": True}
_RDNA: dict[str, Any] = {
    **_RBPLUS,
    **_TESSELLATES,
    "has_dcc_constant_encode": True,
    "flushes_between_binning_modes": True,
    "vgprs_per_simd": 512,
}
_MORE_VGPRS: dict[str, Any] = _RDNA | {"vgprs_per_simd": 768}
_BIG_NAVI: dict[str, Any] = {**_COHERENT, **_RDNA, "l2_blocks": 16, "pipes": 16, "needs_vgt_flush_for_ngg": True}
CHIPS = {
    chip.name: chip
    for chip in (
        Chip("pitcairn", GFX6, 2, 20, 5, 8, hangs_on_large_groups=True, pipes=8, raster_config=0x2A00_126A, **_OLD),
        Chip("bonaire", GFX7, 2, 14, 7, 4, hangs_on_large_groups=True, raster_config=0x1600_0012, **_OLD),
        Chip("stoney", GFX8, 1, 3, 3, 1, is_discrete=False, pipes=2, **_OLD, **_RBPLUS),
        Chip("polaris10", GFX8, 4, 36, 9, 8, pipes=8, raster_config=0x2A_1600_0012, **_POLARIS),
        Chip("polaris12", GFX8, 2, 8, 4, 4, raster_config=0x1600_0012, **_POLARIS),
        Chip("vega10", GFX9, 4, 64, 16, 16, has_rbplus=True, has_scissor_bug=True, **_COHERENT, **_TESSELLATES),
        Chip(
            "raven",
            GFX9,
            1,
            10,
            10,
            2,
            is_discrete=False,
            has_l2_coherent_backends=True,
            has_scissor_bug=True,
            **_RBPLUS,
        ),
        Chip("raven2", GFX9, 1, 3, 3, 1, pipes=2, **_RAVEN2),
        Chip("renoir", GFX9, 1, 7, 7, 2, **_RAVEN2),
        Chip("navi10", GFX10, 2, 40, 10, 16, binned_allocations=340, **_BIG_NAVI)._replace(allows_rbplus=False),
        Chip("navi21", GFX10_3, 3, 60, 10, 16, fused_off_engines=1, binned_allocations=340, **_BIG_NAVI),
        Chip("vangogh", GFX10_3, 1, 8, 8, 2, binned_allocations=84, mec_firmware=98, **_APU, **_RDNA),
        Chip(
            "raphael_mendocino",
            GFX10_3,
            1,
            2,
            2,
            1,
            l2_blocks=2,
            binned_allocations=84,
            mec_firmware=18,
            **_APU,
            **_RDNA,
        ),
        Chip(
            "navi31",
            GFX11,
            6,
            96,
            8,
            24,
            l2_blocks=24,
            pipes=32,
            binned_allocations=16,
            has_zpass_packet=True,
            **_MORE_VGPRS,
        ),
        Chip("gfx1150", GFX11_5, 1, 16, 8, 4, binned_allocations=16, **_APU, **_RDNA),
        Chip(
            "gfx12",
            GFX12,
            6,
            96,
            8,
            24,
            has_l2_coherent_backends=True,
            l2_blocks=24,
            pipes=16,
            has_zpass_packet=True,
            **_MORE_VGPRS,
        ),
    )
}
