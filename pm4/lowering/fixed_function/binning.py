"""Binning: the rasteriser sorts primitives into tiles of the screen that are small enough for the targets' caches.

In RADV: radv_get_binning_state.
"""

from collections.abc import Iterator, Sequence
from math import prod

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX9, GFX12
from pm4.lowering.cs.emitter import Write
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import log2
from pm4.vk.formats import texel_format

Size = tuple[int, int]
# On gfx9, by shader engines and render backends: the bin for up to so many bytes a pixel, of colour and of depth.
_GFX9_BINS: dict[tuple[int, int], tuple[dict[int, Size], dict[int, Size]]] = {
    (1, 1): (
        {0: (128, 128), 1: (64, 128), 2: (32, 128), 16: (16, 128)},
        {1: (128, 256), 3: (128, 128), 6: (64, 128), 12: (32, 128), 48: (16, 128)},
    ),
    (1, 2): (
        {1: (128, 128), 2: (64, 128), 4: (32, 128), 32: (16, 128)},
        {1: (256, 256), 3: (128, 256), 6: (128, 128), 12: (64, 128), 24: (32, 128), 96: (16, 128)},
    ),
    (4, 16): (
        {1: (256, 512), 2: (256, 256), 4: (128, 256), 8: (128, 128), 16: (64, 128), 32: (16, 128)},
        {
            3: (512, 512),
            6: (256, 512),
            12: (256, 256),
            24: (128, 256),
            48: (128, 128),
            96: (64, 128),
            1 << 16: (16, 128),
        },
    ),
}
_COLOUR_TAGS, _DEPTH_TAGS, _FMASK_TAGS = (31, 1024), (312, 64), (44, 256)  # Each cache's tags, and the bytes of one.
_LEGACY_SCAN = 3


def _gfx9_bin(chip: Chip, colour_bytes: int, depth_bytes: int) -> Size:
    tables = zip(_GFX9_BINS[chip.shader_engines, chip.render_backends], (colour_bytes, 4 * depth_bytes), strict=True)
    sizes = [next((size for most, size in table.items() if given <= most), (0, 0)) for table, given in tables]
    return min(sizes if depth_bytes else sizes[:1], key=prod)


def _gfx10_bin(chip: Chip, driver: Driver, colour_bytes: int, depth_bytes: int, fmask_bytes: int) -> Size:
    pipes = max(chip.render_backends, chip.l2_blocks)
    users = (_COLOUR_TAGS, max(colour_bytes, 1)), (_FMASK_TAGS, fmask_bytes), (_DEPTH_TAGS, depth_bytes)
    pixels = min(tags * chip.render_backends // pipes * size * pipes // cost for (tags, size), cost in users if cost)
    side = max(1 << (log2(pixels) + 1) // 2, 128)
    if driver.does(Behaviour.BINS_IN_RECTANGLES):
        colour_pixels = (
            _COLOUR_TAGS[0] * chip.render_backends // pipes * _COLOUR_TAGS[1] * pipes // max(colour_bytes, 1)
        )
        return side, max(1 << log2(colour_pixels) // 2, 128 if chip.generation >= GFX12 else 64)
    return side, side


def _batches_states(chip: Chip) -> bool:
    """Whether one batch may span changes of state, so that the driver has to end it at some."""
    return chip.generation == GFX9 and not chip.has_scissor_bug and not (chip.is_discrete and chip.render_backends > 4)


def breaks_batches(chip: Chip, driver: Driver) -> bool:
    """Whether the driver ends a batch when the pixel shader or the write masks change."""
    return driver.uses_binning and _batches_states(chip)


def binning(
    chip: Chip,
    driver: Driver,
    colour_formats: Sequence[str | None],
    depth_format: str | None,
    color_write_mask: Sequence[int],
    samples: int,
    shaded_samples: int,
) -> Iterator[Write]:
    if not chip.has_binning:
        return
    written = [
        texel_format(name).block_bytes
        for name, mask in zip(colour_formats, color_write_mask, strict=False)
        if name and mask
    ]
    shared = texel_format(depth_format or "UNDEFINED")
    depth_bytes = ((5 if shared.has_depth else 0) + shared.has_stencil) * samples
    if chip.generation == GFX9:
        width, height = _gfx9_bin(
            chip, sum(written) * (samples if shaded_samples > 1 else min(samples, 2)), depth_bytes
        )
    else:
        width, height = _gfx10_bin(
            chip, driver, sum(written) * samples, depth_bytes, len(written) * (0, 1, 1, 4, 4)[log2(samples)]
        )
    fields: dict[str, int] = {
        "disable_start_of_prim": 1,
        "flush_on_binning_transition": chip.flushes_between_binning_modes,
    }
    if not width:
        yield Write(
            "PA_SC_BINNER_CNTL_0", [fields | {"binning_mode": _LEGACY_SCAN}], "pixels are too large for binning", True
        )
        return
    for axis, side in (("x", width), ("y", height)):
        fields |= {f"bin_size_{axis}": side == 16, f"bin_size_{axis}_extend": log2(side // 32)}
    fields |= {"context_states_per_bin": 2 * _batches_states(chip), "fpovs_per_batch": 63, "optimal_bin_selection": 1}
    yield Write("PA_SC_BINNER_CNTL_0", [fields], f"sort primitives into bins of {width} x {height} pixels", True)
