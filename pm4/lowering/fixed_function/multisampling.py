"""Samples: where they lie in a pixel, and how many are tested and shaded."""

from collections.abc import Iterator

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX7, GFX11, GFX12
from pm4.lowering.cs.emitter import Write
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import DWORD_MASK, log2
from pm4.support.text import counted
from pm4.trace.state.draw_state import Formats

# Vulkan's standard positions, in sixteenths of a pixel from its centre.
_POSITIONS = {
    1: ((0, 0),),
    2: ((4, 4), (-4, -4)),
    4: ((-2, -6), (6, -2), (-6, 2), (2, 6)),
    8: ((1, -3), (-1, 3), (5, 1), (-3, -5), (-5, 5), (-7, -1), (3, 7), (7, -7)),
}
_QUAD = ("X0Y0", "X1Y0", "X0Y1", "X1Y1")


def positions(chip: Chip, driver: Driver, samples: int) -> Iterator[Write]:
    placed = _POSITIONS.get(samples, _POSITIONS[1])
    packed = sum((x & 15 | (y & 15) << 4) << 8 * i for i, (x, y) in enumerate(placed))
    why = f"place the {counted(len(placed), 'sample')} of each pixel of a quad"
    if len(placed) > 4:
        yield Write("PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y0_0", ([packed & DWORD_MASK, packed >> 32, 0, 0] * 4)[:-2], why)
    else:
        yield from (Write(f"PA_SC_AA_SAMPLE_LOCS_PIXEL_{pixel}_0", [packed], why) for pixel in _QUAD)
    if GFX7 <= chip.generation < GFX12 or (chip.generation >= GFX12 and not driver.does(Behaviour.TRIMS_GFX12_STATE)):
        yield Write(
            "PA_SU_PRIM_FILTER_CNTL",
            [{"xmax_right_exclusion": 1, "ymax_bottom_exclusion": 1}],
            "no sample lies on a pixel's edge",
        )
    yield Write(
        "PA_SC_CENTROID_PRIORITY_0",
        [sum(i % len(placed) << 4 * i for i in range(8))] * 2,
        "rank the samples by how near the centre they are",
    )


def scan(chip: Chip, driver: Driver, shaded_samples: int, forces_fine_rate: bool, has_hiz: bool) -> Iterator[Write]:
    always = (
        "walk_fence_enable",
        "supertile_walk_order_enable",
        "tile_walk_order_enable",
        "multi_shader_engine_prim_discard_enable",
        "force_eov_cntdwn_enable",
        "force_eov_rez_enable",
    )
    fields = dict.fromkeys(always, 1) | {
        "walk_align8_prim_fits_st": not has_hiz,
        "walk_fence_size": 2 if chip.pipes == 2 else 3,
        "out_of_order_water_mark": 7 * (chip.generation < GFX12),
        "ps_iter_sample": shaded_samples > 1
        or (forces_fine_rate and not driver.does(Behaviour.OVERRIDES_SHADING_RATE)),
    }
    yield Write(
        "SPI_BARYC_CNTL",
        [{"pos_float_location": 2 * (shaded_samples > 1)}],
        "say where in a pixel its position is taken",
    )
    yield Write(
        "PA_SC_MODE_CNTL_1",
        [fields],
        f"say how to walk over pixels, and shade {'each sample' if fields['ps_iter_sample'] else 'each once'}",
    )


def _reach(samples: int) -> int:
    """How far a sample lies from the pixel's centre, at most."""
    return max(abs(distance) for position in _POSITIONS.get(samples, _POSITIONS[1]) for distance in position)


def depth_samples(chip: Chip, samples: int, shaded_samples: int, depth_samples: int, line_mode: str) -> Iterator[Write]:
    fields = {
        "high_quality_intersections": 1,
        "incoherent_eqaa_reads": chip.generation < GFX12,
        "static_anchor_associations": 1,
    }
    if samples > 1:
        fields |= {
            "max_anchor_samples": log2(max(depth_samples, samples)),
            "ps_iter_samples": log2(shaded_samples),
            "mask_export_num_samples": log2(samples),
            "alpha_to_mask_num_samples": log2(samples),
            "overrasterization_amount": log2(samples) if line_mode == "RECTANGULAR_SMOOTH" else 0,
        }
    if chip.generation >= GFX12:
        yield Write(
            "PA_SC_SAMPLE_PROPERTIES", [{"max_sample_dist": _reach(samples)}], "say how far samples lie from the centre"
        )
    yield Write("DB_EQAA", [fields], f"test depth at {counted(samples, 'sample')}")


def coverage(chip: Chip, samples: int, shaded_samples: int, line_stipple_enable: int) -> Iterator[Write]:
    raster = {}
    if samples > 1:
        raster = {
            "msaa_num_samples": log2(samples),
            "msaa_exposed_samples": log2(samples),
            "max_sample_dist": _reach(samples),
            "ps_iter_samples": log2(shaded_samples),
            "covered_centroid_is_center": chip.generation < GFX12,
        }
    switches = {
        "alternate_rbs_per_tile": 1,
        "vport_scissor_enable": 1,
        "line_stipple_enable": line_stipple_enable,
        "msaa_enable": samples > 1,
    }
    yield Write("PA_SC_AA_CONFIG", [raster], f"rasterise at {counted(samples, 'sample')}")
    yield Write("PA_SC_MODE_CNTL_0", [switches], "switch on scissors, and multisampling or stipples if they are used")


def samples_without_depth(chip: Chip, samples: int, depth_format: str | None, formats: Formats) -> Iterator[Write]:
    """On gfx11 the depth block takes the number of samples from here, even if there is no depth target."""
    if GFX11 <= chip.generation < GFX12 and depth_format is None and not formats.has_depth_or_stencil:
        yield Write(
            "DB_Z_INFO", [{"num_samples": log2(samples)}], f"there is no depth target, and {counted(samples, 'sample')}"
        )


def sample_mask(sample_mask: int) -> Iterator[Write]:
    yield Write("PA_SC_AA_MASK_X0Y0_X1Y0", [sample_mask * 0x10001] * 2, "say which samples may be written")


def alpha_to_coverage(alpha_to_coverage_enable: int) -> Iterator[Write]:
    dither = {f"alpha_to_mask_offset{i}": offset for i, offset in enumerate((3, 1, 0, 2))}
    fields = dither | {"offset_round": 1, "alpha_to_mask_enable": alpha_to_coverage_enable}
    yield Write(
        "DB_ALPHA_TO_MASK",
        [fields],
        f"alpha {'decides' if alpha_to_coverage_enable else 'does not decide'} the coverage",
    )
