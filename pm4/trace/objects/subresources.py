"""Parts of images, with all that a trace may leave unsaid filled in."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.support.dwords import ceil_div
from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import (
    Image,
    ImageAspect,
    Offset2D,
    Offset3D,
    Rect2D,
    SubresourceLayers,
    SubresourceRange,
    aspects_of,
)
from pm4.vk.formats import TexelFormat
from pm4.vk.registry import REMAINING

COLOUR, DEPTH, STENCIL = (int(ImageAspect.of(aspect)) for aspect in ("COLOR", "DEPTH", "STENCIL"))


_ORIGIN = Offset2D()


class Rect(NamedTuple):
    """A rectangle of pixels."""

    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width} x {self.height}" + (f" at ({self.x}, {self.y})" if self.x or self.y else "")

    def meets(self, other: "Rect") -> bool:
        return all(
            self[axis] < other[axis] + other[axis + 2] and other[axis] < self[axis] + self[axis + 2] for axis in (0, 1)
        )


class View(NamedTuple):
    """Some levels and layers of an image, seen in a format. The slices of a 3D image count as its layers."""

    image: str
    format: str
    aspects: int
    level: int = 0
    levels: int = 1
    layer: int = 0
    layers: int = 1
    is_open_ended: bool = False  # Whether a barrier gave its levels as VK_REMAINING_MIP_LEVELS.

    @property
    def level_numbers(self) -> range:
        return range(self.level, self.level + self.levels)

    def each_level(self) -> Iterator["View"]:
        return (self._replace(level=level, levels=1, is_open_ended=False) for level in self.level_numbers)

    def each_layer(self) -> Iterator["View"]:
        return (self._replace(layer=self.layer + i, layers=1) for i in range(self.layers))

    def each_aspect(self) -> Iterator["View"]:
        bits = (1 << i for i in range(self.aspects.bit_length()))
        return (self._replace(aspects=bit) for bit in bits if self.aspects & bit)


def level_size(image: Image, level: int) -> tuple[int, int, int]:
    extent = image.extent
    return max(extent.width >> level, 1), max(extent.height >> level, 1), max(extent.depth >> level, 1)


def whole_level(image: Image, level: int) -> Rect:
    return Rect(0, 0, *level_size(image, level)[:2])


def rect_of(rect: Rect2D) -> Rect:
    offset = rect.offset or _ORIGIN
    return Rect(offset.x, offset.y, rect.extent.width, rect.extent.height)


def part_of(trace: Objects, name: str, part: SubresourceRange | SubresourceLayers | None = None) -> View:
    image, part = trace.images[name], part or SubresourceRange()
    level, levels = (
        (part.mip_level, 1) if isinstance(part, SubresourceLayers) else (part.base_mip_level, part.level_count)
    )
    layers = max(image.array_layers - part.base_array_layer, 1) if part.layer_count == REMAINING else part.layer_count
    levels = max(min(levels, image.mip_levels - level), 0)
    aspects = int(part.aspect_mask or aspects_of(image.format))
    return View(name, image.format, aspects, level, levels, part.base_array_layer, layers)


def view_named(trace: Objects, name: str) -> View:
    view = trace.image_views[name]
    part, image = part_of(trace, view.image, view.subresource_range), trace.images[view.image]
    is_sliced = image.image_type == "3D" and (
        view.view_type == "3D" or view.subresource_range is None or view.subresource_range.layer_count == REMAINING
    )
    layers = level_size(image, part.level)[2] - part.layer if is_sliced else part.layers
    return part._replace(format=view.format or image.format, layers=layers)


def rect_between(a: Offset3D, b: Offset3D) -> Rect:
    return Rect(min(a.x, b.x), min(a.y, b.y), abs(b.x - a.x), abs(b.y - a.y))


def in_blocks(area: Rect, format: TexelFormat) -> Rect:
    return Rect(*(ceil_div(*pair) for pair in zip(area, (format.block_width, format.block_height) * 2, strict=True)))
