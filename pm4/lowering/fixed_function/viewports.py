"""Viewports, scissors and the guard band."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX12
from pm4.lowering.core.emitter import Write
from pm4.lowering.core.graphics_pipeline import LINES, POINTS
from pm4.support.dwords import DWORD_MASK, single
from pm4.trace.draw_state import Window, as_bits
from pm4.trace.subresources import Area

_FARTHEST = 32767.0  # In pixels, that the rasteriser can reach.
_LARGEST_POINT = 8191.875


def transform(window: Window) -> tuple[float, float, float, float]:
    """The scale and the offset of x, then those of y."""
    half_width, half_height = single(window.width) / 2, single(window.height) / 2
    return half_width, single(single(window.x) + half_width), half_height, single(single(window.y) + half_height)


def clips_depth(depth_clip_enable: int | None, depth_clamp_enable: int) -> bool:
    return not depth_clamp_enable if depth_clip_enable is None else bool(depth_clip_enable)


def _is_unclamped(depth_clip_enable: int | None, depth_clamp_enable: int, has_any_depth: bool) -> bool:
    return not depth_clamp_enable and (has_any_depth or not clips_depth(depth_clip_enable, depth_clamp_enable))


def viewports(
    chip: Chip,
    viewport: Sequence[Window],
    viewport_with_count: int,
    depth_clip_negative_one_to_one: int,
    depth_clip_enable: int | None,
    depth_clamp_enable: int,
    has_any_depth: bool,
) -> Iterator[Write]:
    keeps_range = depth_clamp_enable or _is_unclamped(depth_clip_enable, depth_clamp_enable, has_any_depth)
    transforms, ranges = [], []
    for each in viewport[:viewport_with_count]:
        near, far = single(each.min_depth), single(each.max_depth)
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


def corners(chip: Chip, left: int, top: int, right: int, bottom: int) -> list[dict[str, int]]:
    """The two registers of a rectangle whose right and bottom edges are outside it."""
    inside = chip.has_inclusive_scissors
    return [{"tl_x": left, "tl_y": top}, {"br_x": right - inside, "br_y": bottom - inside}]


def scissors(
    chip: Chip, viewport: Sequence[Window], scissor: Sequence[Area], scissor_with_count: int
) -> Iterator[Write]:
    values = []
    for window, area in zip(viewport[:scissor_with_count], scissor, strict=False):
        half_width, x, half_height, y = transform(window)
        left, top = max(area.x, int(single(x - abs(half_width)))), max(area.y, int(single(y - abs(half_height))))
        right = min(area.x + area.width, math.ceil(single(x + abs(half_width))) & DWORD_MASK)
        bottom = min(area.y + area.height, math.ceil(single(y + abs(half_height))) & DWORD_MASK)
        is_unwritable = chip.has_inclusive_scissors and not (right and bottom)
        first, second = corners(chip, 1, 1, 1, 1) if is_unwritable else corners(chip, left, top, right, bottom)
        values += [first | {"window_offset_disable": not chip.has_inclusive_scissors}, second]
    if values:
        yield Write("PA_SC_VPORT_SCISSOR_0_TL", values, "cut off what lies outside the scissor or the viewport")


def guardband(
    viewport: Sequence[Window], viewport_with_count: int, primitive: int, polygon_mode: str, line_width: float
) -> Iterator[Write]:
    """Primitives are clipped only at the edge of the band. Points and lines reach in from further out than they are."""
    is_points, is_lines = primitive == POINTS or polygon_mode == "POINT", primitive == LINES or polygon_mode == "LINE"
    values: list[float] = []
    for axis in (2, 0):
        band, discard = math.inf, 1.0
        for each in viewport[:viewport_with_count]:
            scale, offset = map(abs, transform(each)[axis : axis + 2])
            scale = max(scale, 0.5)
            band = min(band, single(single(_FARTHEST - offset) / scale))
            if is_points or is_lines:
                discard = min(
                    single(discard + (_LARGEST_POINT if is_points else single(line_width)) / (2 * scale)), band
                )
        values += band, discard
    if viewport_with_count:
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
