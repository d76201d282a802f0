"""Viewports, scissors and the guard band."""

import math
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX12
from pm4.lowering.cs.emitter import Write
from pm4.lowering.pipeline.graphics_pipeline import LINES, POINTS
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


def clips_depth(depth_clip_enable: int | None, depth_clamp_enable: int) -> bool:
    return not depth_clamp_enable if depth_clip_enable is None else bool(depth_clip_enable)


def _is_unclamped(depth_clip_enable: int | None, depth_clamp_enable: int, has_any_depth: bool) -> bool:
    return not depth_clamp_enable and (has_any_depth or not clips_depth(depth_clip_enable, depth_clamp_enable))


def viewports(
    chip: Chip,
    viewport: Sequence[Viewport],
    viewport_with_count: int,
    depth_clip_negative_one_to_one: int,
    depth_clip_enable: int | None,
    depth_clamp_enable: int,
    has_any_depth: bool,
) -> Iterator[Write]:
    keeps_range = depth_clamp_enable or _is_unclamped(depth_clip_enable, depth_clamp_enable, has_any_depth)
    transforms, ranges = [], []
    for each in viewport[:viewport_with_count]:
        near, far = array("f", each[4:])
        depth = (
            (single(far - near) / 2, single(near + far) / 2) if depth_clip_negative_one_to_one else (far - near, near)
        )
        transforms.append(as_bits(*transform(each), *depth))
        ranges.append(as_bits(min(near, far), max(near, far)) if keeps_range else as_bits(0, 1))
    if not transforms:
        return
    why = "map clip space to the viewport, " + ", ".join(
        f"{each.width:g} x {each.height:g}" for each in viewport[:viewport_with_count]
    )
    if chip.generation >= GFX12:
        yield Write(
            "PA_CL_VPORT_XSCALE", [each for pair in zip(transforms, ranges, strict=True) for each in chain(*pair)], why
        )
    else:
        yield Write("PA_CL_VPORT_XSCALE", list(chain(*transforms)), why)
        yield Write("PA_SC_VPORT_ZMIN_0", list(chain(*ranges)), "give the range that depth is clamped to")


def corners(chip: Chip, left: int, top: int, right: int, bottom: int) -> list[int]:
    """The two registers of a rectangle whose right and bottom edges are outside it."""
    inside, mask = (1, 0xFFFF) if chip.has_inclusive_scissors else (0, 0x7FFF)
    return [left & mask | (top & mask) << 16, right - inside & mask | (bottom - inside & mask) << 16]


def scissors(
    chip: Chip, viewport: Sequence[Viewport], scissor: Sequence[Rect], scissor_with_count: int
) -> Iterator[Write]:
    values, is_inclusive = list[int](), chip.has_inclusive_scissors
    for window, area in zip(viewport[:scissor_with_count], scissor, strict=False):
        half_width, x, half_height, y = transform(window)
        edges = array("f", (x - abs(half_width), y - abs(half_height), x + abs(half_width), y + abs(half_height)))
        left, top = max(area.x, int(edges[0])), max(area.y, int(edges[1]))
        right, bottom = (
            min(area.x + area.width, math.ceil(edges[2]) & DWORD_MASK),
            min(area.y + area.height, math.ceil(edges[3]) & DWORD_MASK),
        )
        is_unwritable = is_inclusive and not (right and bottom)
        first, second = corners(chip, 1, 1, 1, 1) if is_unwritable else corners(chip, left, top, right, bottom)
        values += first if is_inclusive else first | _NO_WINDOW_OFFSET, second
    if values:
        yield Write("PA_SC_VPORT_SCISSOR_0_TL", values, "cut off what lies outside the scissor or the viewport")


def guardband(
    viewport: Sequence[Viewport], viewport_with_count: int, primitive: int, polygon_mode: str, line_width: float
) -> Iterator[Write]:
    """Primitives are clipped only at the edge of the band. Points and lines reach in from further out than they are."""
    is_points, is_lines = primitive == POINTS or polygon_mode == "POINT", primitive == LINES or polygon_mode == "LINE"
    reach, values = _LARGEST_POINT if is_points else single(line_width) if is_lines else None, list[float]()
    transforms = list(map(transform, viewport[:viewport_with_count]))
    for axis in (2, 0):
        band, discard = math.inf, 1.0
        for each in transforms:
            scale = max(abs(each[axis]), 0.5)
            band = min(band, single(_FARTHEST - abs(each[axis + 1])) / scale)
            if reach is not None:
                discard = min(single(discard + reach / (2 * scale)), band)
        values += band, discard
    if transforms:
        yield Write(
            "PA_CL_GB_VERT_CLIP_ADJ", as_bits(*values), "say how far outside the viewport primitives need no clipping"
        )


def depth_clamp(
    chip: Chip, depth_clip_enable: int | None, depth_clamp_enable: int, has_any_depth: bool
) -> Iterator[Write]:
    fields = {"disable_viewport_clamp": _is_unclamped(depth_clip_enable, depth_clamp_enable, has_any_depth)}
    yield Write(
        "DB_VIEWPORT_CONTROL" if chip.generation >= GFX12 else "DB_RENDER_OVERRIDE",
        [fields],
        "say whether depth is clamped",
    )


def discard_rectangles() -> Iterator[Write]:
    yield Write("PA_SC_CLIPRECT_RULE", [0xFFFF], "there are no discard rectangles")
