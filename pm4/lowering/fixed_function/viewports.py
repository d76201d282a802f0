"""Viewports, scissors and the guard band.

In RADV: radv_emit_viewport, radv_emit_scissor, radv_emit_guardband_state.
"""

import math
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX12
from pm4.lowering.cs.emitter import Write
from pm4.lowering.pipeline.graphics_pipeline import LINES, POINTS, GraphicsPipeline
from pm4.lowering.state.graphics import DepthClipping
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import DWORD_MASK, single
from pm4.trace.objects.subresources import Rect
from pm4.trace.state.draw_state import Viewport, as_bits

_FARTHEST = 32767.0  # In pixels, that the rasteriser can reach.
_NO_WINDOW_OFFSET = 1 << 31
_LARGEST_POINT = 8191.875


class Axis:
    """One direction of a viewport. It touches the whole pixels from `start` up to `end`."""

    def __init__(self, origin: float, size: float) -> None:
        self.text = f"{size:g}"
        origin, size = array("f", (origin, size))
        self.scale, self.offset = array("f", (size / 2, origin + size / 2))
        self.registers = as_bits(self.scale, self.offset)
        low, high = array("f", (self.offset - abs(self.scale), self.offset + abs(self.scale)))
        self.start, self.end = int(low), math.ceil(high)

    def within(self, start: int, size: int) -> tuple[int, int]:
        """What is left of it inside a scissor's stretch."""
        end, own_end = start + size, self.end & DWORD_MASK
        return start if start > self.start else self.start, end if end < own_end else own_end


axis = lru_cache(maxsize=4096)(Axis)


@lru_cache(maxsize=4096)
def _depths(near: float, far: float, is_from_minus_one: int, keeps_range: bool) -> tuple[Sequence[int], Sequence[int]]:
    """The scale and the offset of depth, and the range that it is clamped to."""
    near, far = array("f", (near, far))
    terms = (single(far - near) / 2, single(near + far) / 2) if is_from_minus_one else (far - near, near)
    return as_bits(*terms), as_bits(min(near, far), max(near, far)) if keeps_range else as_bits(0, 1)


def viewports(
    chip: Chip,
    viewport: Sequence[Viewport],
    viewport_with_count: int,
    depth_clip_negative_one_to_one: int,
    clipping: DepthClipping,
) -> Iterator[Write]:
    keeps_range = clipping.clamps or clipping.is_unclamped
    transforms: list[int] = []
    sizes = []
    ranges = transforms if chip.generation >= GFX12 else []  # There each range follows its transform.
    for one in viewport[:viewport_with_count]:
        across, down = axis(one.x, one.width), axis(one.y, one.height)
        depth, clamp = _depths(one.min_depth, one.max_depth, depth_clip_negative_one_to_one, keeps_range)
        transforms += *across.registers, *down.registers, *depth
        ranges += clamp
        sizes.append(f"{across.text} x {down.text}")
    if transforms:
        yield Write("PA_CL_VPORT_XSCALE", transforms, f"map clip space to the viewport, {', '.join(sizes)}")
        if ranges is not transforms:
            yield Write("PA_SC_VPORT_ZMIN_0", ranges, "give the range that depth is clamped to")


def corners(chip: Chip, left: int, top: int, right: int, bottom: int) -> list[int]:
    """The two registers of a rectangle whose right and bottom edges are outside it."""
    inside, mask = (1, 0xFFFF) if chip.has_inclusive_scissors else (0, 0x7FFF)
    return [left & mask | (top & mask) << 16, right - inside & mask | (bottom - inside & mask) << 16]


def scissors(
    chip: Chip, driver: Driver, viewport: Sequence[Viewport], scissor: Sequence[Rect], scissor_with_count: int
) -> Iterator[Write]:
    values: list[int] = []
    is_inclusive = chip.has_inclusive_scissors
    dislikes_zero = is_inclusive or (chip.generation == GFX6 and driver.does(Behaviour.CENTRES_GUARDBAND))
    for number, (x, y, width, height) in enumerate(scissor[: min(scissor_with_count, len(viewport))]):
        window = viewport[number]
        across, down = axis(window.x, window.width), axis(window.y, window.height)
        (left, right), (top, bottom) = across.within(x, width), down.within(y, height)
        if dislikes_zero and not (right and bottom):
            left = top = right = bottom = 1
        first, second = corners(chip, left, top, right, bottom)
        values += first if is_inclusive else first | _NO_WINDOW_OFFSET, second
    if values:
        yield Write("PA_SC_VPORT_SCISSOR_0_TL", values, "cut off what lies outside the scissor or the viewport")


@lru_cache(maxsize=4096)
def _narrowest_band(axes: tuple[Axis, ...], reach: float) -> tuple[int, ...]:
    """For one direction of all viewports: how far out primitives are clipped, and how far out they are dropped."""
    band, discard = math.inf, 1.0
    for one in axes:
        scale = max(abs(one.scale), 0.5)
        band = min(band, single(_FARTHEST - abs(one.offset)) / scale)
        if reach:
            discard = min(single(discard + reach / (2 * scale)), band)
    return as_bits(band, discard)


@lru_cache(maxsize=4096)
def _centred_band(axes: tuple[Axis, ...], reach: float, step: int, most: int) -> tuple[int, tuple[int, ...]]:
    """The offset of the screen that is nearest to their middle, and the same two distances around that."""
    start, end = min(one.start for one in axes), max(one.end for one in axes)
    offset = min(max((start + end) // 2, 0), most) // step * step
    middle, scale = (start + end) / 2 - offset, (end - start) / 2 or 0.5
    band = min(single((_FARTHEST + 2 + middle) / scale), single((_FARTHEST + 1 - middle) / scale))
    return offset, as_bits(band, min(single(1 + reach / (2 * scale)), band))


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
    across: tuple[Axis, ...] = ()
    down: tuple[Axis, ...] = ()
    for one in viewport[:viewport_with_count]:
        across += (axis(one.x, one.width),)
        down += (axis(one.y, one.height),)
    if not across:
        return
    reach = single(line_width) if raster_primitive == LINES else 0
    why = "say how far outside the viewport primitives need no clipping"
    is_centred = driver.does(Behaviour.CENTRES_GUARDBAND)
    if raster_primitive == POINTS or (polygon_mode == "POINT" and not is_centred):
        reach = _LARGEST_POINT
    if not is_centred:
        yield Write("PA_CL_GB_VERT_CLIP_ADJ", _narrowest_band(down, reach) + _narrowest_band(across, reach), why)
        return
    x, horizontal = _centred_band(across, reach, *chip.screen_offsets)
    y, vertical = _centred_band(down, reach, *chip.screen_offsets)
    yield Write("PA_CL_GB_VERT_CLIP_ADJ", vertical + horizontal, why)
    yield Write("PA_SU_HARDWARE_SCREEN_OFFSET", [x // 16 | y // 16 << 16], f"centre the rasteriser's range on {x}, {y}")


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
