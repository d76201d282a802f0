"""The chips that lowering models. Their figures are those that RADV 25.0.7 reports on the amdgpu drm-shim."""

from typing import NamedTuple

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
    needs_aligned_dma: bool = False
    fused_off_engines: int = 0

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
    def largest_dma(self) -> int:
        """The bytes that RADV puts in one packet at the most."""
        return (1 << (15 if self.generation >= GFX11 else 26 if self.generation >= GFX9 else 21)) - DMA_ALIGNMENT

    @property
    def prefers_dma_for_host_memory(self) -> bool:
        """Across PCIe, DMA is quicker than a shader on these."""
        return self.is_discrete and self.generation >= GFX10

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
    def needs_postamble(self) -> bool:
        """Whether the kernel driver flushes L2 without waiting for the shaders."""
        return self.generation == GFX6

    @property
    def cp_goes_through_l2(self) -> bool:
        """Whether the command processor's own reads and writes, DMA among them, go through L2."""
        return GFX9 <= self.generation < GFX12

    @property
    def uploads_to_video_memory(self) -> bool:
        return self.is_discrete

    @property
    def pads_with_type2(self) -> bool:
        return self.generation == GFX6

    @property
    def lds_bytes(self) -> int:
        """The most that one work-group can have."""
        return 32768 if self.generation == GFX6 else 65536

    @property
    def address32_base(self) -> int:
        """The base of the 32-bit address range (Mesa's address32_hi)."""
        return 0xFFFF_8000_0000_0000 if self.generation >= GFX9 else 0


def lds_granule(generation: Generation) -> int:
    """The bytes that one unit of LDS_SIZE stands for."""
    return 256 if generation == GFX6 else 512


_COHERENT = {"has_32bit_predication": True, "has_l2_coherent_backends": True}
_APU = {**_COHERENT, "is_discrete": False}
CHIPS = {
    chip.name: chip
    for chip in (
        Chip("pitcairn", GFX6, 2, 20, 5, 8, hangs_on_large_groups=True, needs_aligned_dma=True),
        Chip("bonaire", GFX7, 2, 14, 7, 4, hangs_on_large_groups=True, needs_aligned_dma=True),
        Chip("stoney", GFX8, 1, 3, 3, 1, is_discrete=False, needs_aligned_dma=True),
        Chip("polaris10", GFX8, 4, 36, 9, 8),
        Chip("polaris12", GFX8, 2, 8, 4, 4),
        Chip("vega10", GFX9, 4, 64, 16, 16, **_COHERENT),
        Chip("raven", GFX9, 1, 10, 10, 2, is_discrete=False, has_l2_coherent_backends=True),
        Chip("raven2", GFX9, 1, 3, 3, 1, **_APU),
        Chip("renoir", GFX9, 1, 7, 7, 2, **_APU),
        Chip("navi10", GFX10, 2, 40, 10, 16, **_COHERENT),
        Chip("navi21", GFX10_3, 3, 60, 10, 16, fused_off_engines=1, **_COHERENT),
        Chip("vangogh", GFX10_3, 1, 8, 8, 2, **_APU),
        Chip("raphael_mendocino", GFX10_3, 1, 2, 2, 1, **_APU),
        Chip("navi31", GFX11, 6, 96, 8, 24),
        Chip("gfx1150", GFX11_5, 1, 16, 8, 4, **_APU),
        Chip("gfx12", GFX12, 6, 96, 8, 24, has_l2_coherent_backends=True),
    )
}
