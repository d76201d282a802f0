"""Samples: where they lie in a pixel, and how many are tested and shaded.

In RADV: radv_emit_msaa_state, radv_emit_rasterization_samples.
"""

import math
from collections.abc import Iterator, Sequence

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX7, GFX11, GFX12
from pm4.lowering.cs.emitter import Write
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT, GraphicsPipeline
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import DWORD_MASK, log2
from pm4.support.text import counted
from pm4.trace.state.draw_state import Formats, QuadSamples

# Vulkan's standard positions, in sixteenths of a pixel from its centre.
_POSITIONS = {
    1: ((0, 0),),
    2: ((4, 4), (-4, -4)),
    4: ((-2, -6), (6, -2), (-6, 2), (2, 6)),
    8: ((1, -3), (-1, 3), (5, 1), (-3, -5), (-5, 5), (-7, -1), (3, 7), (7, -7)),
}
_QUAD = ("X0Y0", "X1Y0", "X0Y1", "X1Y1")


def _packed(placed: Sequence[tuple[int, int]]) -> list[int]:
    """The two registers of one pixel."""
    packed = sum((x & 15 | (y & 15) << 4) << 8 * i for i, (x, y) in enumerate(placed))
    return [packed & DWORD_MASK, packed >> 32]


def _edge_filter(chip: Chip, driver: Driver, placed: Sequence[tuple[int, int]]) -> Iterator[Write]:
    if GFX7 <= chip.generation < GFX12 or (chip.generation >= GFX12 and not driver.does(Behaviour.TRIMS_GFX12_STATE)):
        right, bottom = (all(position[axis] > -8 for position in placed) for axis in (0, 1))
        fields = {"xmax_right_exclusion": right, "ymax_bottom_exclusion": bottom}
        yield Write("PA_SU_PRIM_FILTER_CNTL", [fields], "say whether a sample lies on a pixel's edge")


def _centroid_order(order: Sequence[int]) -> Write:
    ranks = sum(order[i % len(order)] << 4 * i for i in range(8))
    return Write("PA_SC_CENTROID_PRIORITY_0", [ranks] * 2, "rank the samples by how near the centre they are")


def positions(chip: Chip, driver: Driver, samples: int, custom_positions: QuadSamples) -> Iterator[Write]:
    if custom_positions:
        return
    placed = _POSITIONS.get(samples, _POSITIONS[1])
    why = f"place the {counted(len(placed), 'sample')} of each pixel of a quad"
    if len(placed) > 4:
        yield Write("PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y0_0", ([*_packed(placed), 0, 0] * 4)[:-2], why)
    else:
        yield from (Write(f"PA_SC_AA_SAMPLE_LOCS_PIXEL_{pixel}_0", _packed(placed)[:1], why) for pixel in _QUAD)
    yield from _edge_filter(chip, driver, placed)
    yield _centroid_order(range(len(placed)))


def custom_positions(chip: Chip, driver: Driver, custom_positions: QuadSamples) -> Iterator[Write]:
    if not custom_positions:
        return
    first, why = custom_positions[0], "place the samples of this pixel of a quad where the program wants them"
    count = 2 if len(first) > 4 else 1
    step = count if driver.does(Behaviour.PLACES_SINGLE_SAMPLES) else 1
    for start in range(0, count, step):
        for pixel, placed in zip(_QUAD, custom_positions, strict=True):
            yield Write(f"PA_SC_AA_SAMPLE_LOCS_PIXEL_{pixel}_{start}", _packed(placed)[start : start + step], why)
    yield _centroid_order(sorted(range(len(first)), key=lambda i: math.hypot(*first[i])) or [0])
    yield from _edge_filter(chip, driver, [position for placed in custom_positions for position in placed])


def scan(
    chip: Chip, driver: Driver, shaded_samples: int, forces_fine_rate: bool, has_hiz: bool, pipeline: GraphicsPipeline
) -> Iterator[Write]:
    always = (
        "walk_fence_enable",
        "supertile_walk_order_enable",
        "tile_walk_order_enable",
        "multi_shader_engine_prim_discard_enable",
        "force_eov_cntdwn_enable",
        "force_eov_rez_enable",
    )
    fields = dict.fromkeys(always, 1) | {
        "walk_align8_prim_fits_st": not (has_hiz or (pipeline.has_rate_attachment and chip.generation >= GFX11)),
        "walk_fence_size": 2 if chip.pipes == 2 else 3,
        "out_of_order_water_mark": (7 if chip.generation < GFX12 else 0),
        "ps_iter_sample": shaded_samples > 1
        or (forces_fine_rate and not driver.does(Behaviour.OVERRIDES_SHADING_RATE)),
    }
    yield Write(
        "SPI_BARYC_CNTL",
        [{"pos_float_location": (2 if shaded_samples > 1 else 0)}],
        "say where in a pixel its position is taken",
    )
    yield Write(
        "PA_SC_MODE_CNTL_1",
        [fields],
        f"say how to walk over pixels, and shade {'each sample' if fields['ps_iter_sample'] else 'each once'}",
    )


def _reach(samples: int, custom: QuadSamples) -> int:
    """How far a sample lies from the pixel's centre, at most."""
    quad = custom or [_POSITIONS.get(samples, _POSITIONS[1])]
    return max((abs(distance) for placed in quad for position in placed for distance in position), default=0)


def _is_multisampled(driver: Driver, samples: int, custom: QuadSamples) -> bool:
    return samples > 1 or (bool(custom) and len(custom[0]) == 1 and driver.does(Behaviour.PLACES_SINGLE_SAMPLES))


def depth_samples(
    chip: Chip,
    driver: Driver,
    samples: int,
    shaded_samples: int,
    depth_samples: int,
    line_mode: str,
    custom_positions: QuadSamples,
    conservative_rasterization_mode: str,
) -> Iterator[Write]:
    fields = {
        "high_quality_intersections": 1,
        "incoherent_eqaa_reads": chip.generation < GFX12,
        "static_anchor_associations": 1,
    }
    if _is_multisampled(driver, samples, custom_positions):
        fields |= {
            "max_anchor_samples": log2(max(depth_samples, samples)),
            "ps_iter_samples": log2(shaded_samples),
            "mask_export_num_samples": log2(samples),
            "alpha_to_mask_num_samples": log2(samples),
            "overrasterization_amount": log2(samples) if line_mode == "RECTANGULAR_SMOOTH" else 0,
        }
    if conservative_rasterization_mode != "DISABLED":
        fields["overrasterization_amount"] = fields.get("overrasterization_amount", 0) | 4
    if chip.generation >= GFX12:
        yield Write(
            "PA_SC_SAMPLE_PROPERTIES",
            [{"max_sample_dist": _reach(samples, custom_positions)}],
            "say how far samples lie from the centre",
        )
    yield Write("DB_EQAA", [fields], f"test depth at {counted(samples, 'sample')}")


def coverage(
    chip: Chip,
    driver: Driver,
    pipeline: GraphicsPipeline,
    samples: int,
    shaded_samples: int,
    line_stipple_enable: int,
    custom_positions: QuadSamples,
    conservative_rasterization_mode: str,
) -> Iterator[Write]:
    raster = {}
    if _is_multisampled(driver, samples, custom_positions):
        raster = {
            "msaa_num_samples": 0 if conservative_rasterization_mode == "UNDERESTIMATE" else log2(samples),
            "msaa_exposed_samples": log2(samples),
            "max_sample_dist": _reach(samples, custom_positions),
            "ps_iter_samples": log2(shaded_samples),
            "covered_centroid_is_center": chip.generation < GFX12,
        }
    if conservative_rasterization_mode != "DISABLED":
        raster["aa_mask_centroid_dtmn"] = 1
        raster["coverage_to_shader_select"] = chip.generation < GFX12 and pipeline.reads("FULLY_COVERED_EXT", FRAGMENT)
    switches = {
        "alternate_rbs_per_tile": 1,
        "vport_scissor_enable": 1,
        "line_stipple_enable": line_stipple_enable,
        "msaa_enable": _is_multisampled(driver, samples, custom_positions),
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
