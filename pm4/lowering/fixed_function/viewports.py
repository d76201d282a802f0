"""Viewports, scissors and the guard band.

In RADV: radv_emit_viewport, radv_emit_scissor, radv_emit_guardband_state.
"""

import math
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX12
from pm4.lowering.cs.emitter import Write
from pm4.lowering.pipeline.graphics_pipeline import LINES, POINTS, GraphicsPipeline
from pm4.lowering.state.graphics import DepthClipping
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import DWORD_MASK, single
from pm4.trace.objects.subresources import Rect
from pm4.trace.state.draw_state import MAX_VIEWPORTS, Viewport, as_bits

_FARTHEST = 32767.0  # In pixels, that the rasteriser can reach.
_NO_WINDOW_OFFSET = 1 << 31
_LARGEST_POINT = 8191.875


@lru_cache(maxsize=MAX_VIEWPORTS)
def transform(window: Viewport) -> tuple[float, ...]:
    """The scale and the offset of x, then those of y."""
    x, y, width, height = array("f", window[:4])
    return tuple(array("f", (width / 2, x + width / 2, height / 2, y + height / 2)))


def viewports(
    chip: Chip,
    viewport: Sequence[Viewport],
    viewport_with_count: int,
    depth_clip_negative_one_to_one: int,
    clipping: DepthClipping,
) -> Iterator[Write]:
    keeps_range = clipping.clamps or clipping.is_unclamped
    transforms, ranges = [], []
    for one in viewport[:viewport_with_count]:
        near, far = array("f", one[4:])
        depth = (
            (single(far - near) / 2, single(near + far) / 2) if depth_clip_negative_one_to_one else (far - near, near)
        )
        transforms.append(as_bits(*transform(one), *depth))
        ranges.append(as_bits(min(near, far), max(near, far)) if keeps_range else as_bits(0, 1))
    if not transforms:
        return
    why = "map clip space to the viewport, " + ", ".join(
        f"{one.width:g} x {one.height:g}" for one in viewport[:viewport_with_count]
    )
    if chip.generation >= GFX12:
        yield Write(
            "PA_CL_VPORT_XSCALE", [term for pair in zip(transforms, ranges, strict=True) for term in chain(*pair)], why
        )
    else:
        yield Write("PA_CL_VPORT_XSCALE", list(chain(*transforms)), why)
        yield Write("PA_SC_VPORT_ZMIN_0", list(chain(*ranges)), "give the range that depth is clamped to")


def corners(chip: Chip, left: int, top: int, right: int, bottom: int) -> list[int]:
    """The two registers of a rectangle whose right and bottom edges are outside it."""
    inside, mask = (1, 0xFFFF) if chip.has_inclusive_scissors else (0, 0x7FFF)
    return [left & mask | (top & mask) << 16, right - inside & mask | (bottom - inside & mask) << 16]


def _covered(window: Viewport) -> tuple[int, int, int, int]:
    """The left, top, right and bottom edges of the whole pixels that a viewport touches."""
    half_width, x, half_height, y = transform(window)
    left, top, right, bottom = array(
        "f", (x - abs(half_width), y - abs(half_height), x + abs(half_width), y + abs(half_height))
    )
    return int(left), int(top), math.ceil(right), math.ceil(bottom)


def scissors(
    chip: Chip, driver: Driver, viewport: Sequence[Viewport], scissor: Sequence[Rect], scissor_with_count: int
) -> Iterator[Write]:
    values, is_inclusive = list[int](), chip.has_inclusive_scissors
    dislikes_zero = is_inclusive or (chip.generation == GFX6 and driver.does(Behaviour.CENTRES_GUARDBAND))
    for window, area in zip(viewport[:scissor_with_count], scissor, strict=False):
        edges = _covered(window)
        left, top = max(area.x, edges[0]), max(area.y, edges[1])
        right, bottom = (
            min(area.x + area.width, edges[2] & DWORD_MASK),
            min(area.y + area.height, edges[3] & DWORD_MASK),
        )
        if dislikes_zero and not (right and bottom):
            left = top = right = bottom = 1
        first, second = corners(chip, left, top, right, bottom)
        values += first if is_inclusive else first | _NO_WINDOW_OFFSET, second
    if values:
        yield Write("PA_SC_VPORT_SCISSOR_0_TL", values, "cut off what lies outside the scissor or the viewport")


def _band_of_each(viewports: Sequence[Viewport], reach: float) -> list[float]:
    """The narrowest band that any viewport allows."""
    values = list[float]()
    for axis in (2, 0):
        band, discard = math.inf, 1.0
        for scales_and_offsets in map(transform, viewports):
            scale = max(abs(scales_and_offsets[axis]), 0.5)
            band = min(band, single(_FARTHEST - abs(scales_and_offsets[axis + 1])) / scale)
            if reach:
                discard = min(single(discard + reach / (2 * scale)), band)
        values += band, discard
    return values


def _centred_band(chip: Chip, start: int, end: int, reach: float) -> tuple[int, list[float]]:
    """For one axis: the offset of the screen that is nearest to the middle, and the band around that."""
    step, most = chip.screen_offsets
    offset = min(max((start + end) // 2, 0), most) // step * step
    middle, scale = (start + end) / 2 - offset, (end - start) / 2 or 0.5
    band = min(single((_FARTHEST + 2 + middle) / scale), single((_FARTHEST + 1 - middle) / scale))
    return offset, [band, min(single(1 + reach / (2 * scale)), band)]


def guardband(
    chip: Chip,
    driver: Driver,
    viewport: Sequence[Viewport],
    viewport_with_count: int,
    raster_primitive: int,
    polygon_mode: str,
    line_width: float,
) -> Iterator[Write]:
    """Primitives are clipped only at the edge of the band. Points and lines reach in from further out than they are."""
    used, why = viewport[:viewport_with_count], "say how far outside the viewport primitives need no clipping"
    reach = {POINTS: _LARGEST_POINT, LINES: single(line_width)}.get(raster_primitive, 0)
    if used and driver.does(Behaviour.CENTRES_GUARDBAND):
        lefts, tops, rights, bottoms = zip(*map(_covered, used), strict=True)
        x, across = _centred_band(chip, min(lefts), max(rights), reach)
        y, down = _centred_band(chip, min(tops), max(bottoms), reach)
        yield Write("PA_CL_GB_VERT_CLIP_ADJ", as_bits(*down, *across), why)
        offset = {"hw_screen_offset_x": x // 16, "hw_screen_offset_y": y // 16}
        yield Write("PA_SU_HARDWARE_SCREEN_OFFSET", [offset], f"centre the rasteriser's range on {x}, {y}")
    elif used:
        yield Write(
            "PA_CL_GB_VERT_CLIP_ADJ",
            as_bits(*_band_of_each(used, _LARGEST_POINT if polygon_mode == "POINT" else reach)),
            why,
        )


def depth_clamp(chip: Chip, clipping: DepthClipping) -> Iterator[Write]:
    fields = {"disable_viewport_clamp": clipping.is_unclamped}
    yield Write(
        "DB_VIEWPORT_CONTROL" if chip.generation >= GFX12 else "DB_RENDER_OVERRIDE",
        [fields],
        "say whether depth is clamped",
    )


def discard_rectangles(
    chip: Chip,
    discard_rectangle_enable: int,
    discard_rectangle: Sequence[Rect],
    discard_rectangle_mode: str,
    pipeline: GraphicsPipeline,
) -> Iterator[Write]:
    if not discard_rectangle_enable:
        yield Write("PA_SC_CLIPRECT_RULE", [0xFFFF], "there are no discard rectangles")
        return
    used = discard_rectangle[: pipeline.discard_rectangles or None]
    edges = [(area.x, area.y, area.x + area.width, area.y + area.height) for area in used]
    if edges:
        points = [x & 0x7FFF | (y & 0x7FFF) << 16 for edge in edges for x, y in (edge[:2], edge[2:])]
        yield Write("PA_SC_CLIPRECT_0_TL", points, "give the discard rectangles")
    if edges and chip.generation >= GFX12:
        tops = [
            {
                name: value >> 15
                for name, value in zip(("tl_x_ext", "tl_y_ext", "br_x_ext", "br_y_ext"), edge, strict=True)
            }
            for edge in edges
        ]
        yield Write("PA_SC_CLIPRECT_0_EXT", tops, "give the highest bits of their edges")
    # The rule has a bit for each set of rectangles that a pixel can lie in.
    keeps_inside = discard_rectangle_mode == "INCLUSIVE"
    rule = sum(1 << inside for inside in range(16) if bool(inside % (1 << len(used))) == keeps_inside)
    yield Write("PA_SC_CLIPRECT_RULE", [rule], f"keep only the pixels {'inside' if keeps_inside else 'outside'} them")
