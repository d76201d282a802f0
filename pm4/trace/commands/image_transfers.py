"""Copies, blits, resolves and clears of images."""

from collections.abc import Sequence
from typing import cast

from msgspec import field

from pm4.support import limits
from pm4.support.text import counted
from pm4.trace.command import Command, GraphicsCommand
from pm4.trace.errors import Broken
from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import (
    GENERAL_LAYOUT,
    ClearColor,
    ClearDepthStencil,
    Extent3D,
    Filter,
    ImageLayout,
    Offset3D,
    SubresourceLayers,
    SubresourceRange,
)
from pm4.trace.objects.subresources import COLOUR, STENCIL, Rect, View, in_blocks, part_of, rect_between, whole_level
from pm4.trace.record import IMAGES, BufferName, ImageName, Record
from pm4.trace.scalars import U32, U64
from pm4.trace.work import Access, ImageWork, Region, Work, clearing, view_accesses
from pm4.vk import sync_scopes
from pm4.vk.formats import TexelFormat, texel_format
from pm4.vk.registry import ACCESS

_READ, _WRITE = ACCESS("TRANSFER_READ"), ACCESS("TRANSFER_WRITE")


def _check_level(trace: Objects, image: str, layers: SubresourceLayers, number: int) -> None:
    if not trace.recorded and layers.mip_level >= (count := trace.images[image].mip_levels):
        raise Broken(f"image {image!r} has {counted(count, 'mip level')}", "regions", number)


def _check_layers(works: Sequence[Work]) -> None:
    """The driver copies layer by layer, so an absurd number would never end."""
    for number, work in enumerate(works):
        regions = (access.region for access in cast(ImageWork, work).touched)
        if any(region.section is IMAGES and region.size > limits.IMAGE_LAYERS for region in regions):
            raise Broken(f"it has more layers or slices than the limit of {limits.IMAGE_LAYERS:,}", "regions", number)


def _pixels(offset: Offset3D | None, extent: Extent3D) -> Rect:
    return Rect(offset.x if offset else 0, offset.y if offset else 0, extent.width, extent.height)


def _touching(
    trace: Objects, image: str, part: SubresourceLayers, slices: Sequence[int], area: Rect, stage: int, is_write: bool
) -> list[Access]:
    """`slices` are the first and the number, which count for a 3D image."""
    view = part_of(trace, image, part)
    view = view._replace(layer=slices[0], layers=slices[1]) if trace.images[image].image_type == "3D" else view
    return view_accesses(view, stage, _WRITE if is_write else _READ, is_write, area)


def texel_bytes(format: TexelFormat, aspects: int) -> int:
    """What one block of one aspect takes in a buffer."""
    if aspects == COLOUR:
        return format.block_bytes
    return 1 if aspects == STENCIL else 2 if dict(format.channels).get("D") == 16 else 4


def _with_buffer(trace: Objects, buffer: str, image: str, region: "BufferImageRegion", is_upload: bool) -> ImageWork:
    extent, view = region.image_extent, part_of(trace, image, region.image_subresource)
    format, area = texel_format(trace.images[image].format), _pixels(region.image_offset, extent)
    blocks = in_blocks(area, format)
    rows, block_bytes = region.rows(format), texel_bytes(format, view.aspects)
    size = (
        ((max(extent.depth, view.layers) - 1) * rows.height + blocks.height - 1) * rows.width + blocks.width
    ) * block_bytes
    touched = _touching(
        trace,
        image,
        region.image_subresource,
        ((region.image_offset or Offset3D()).z, extent.depth),
        area,
        sync_scopes.COPY,
        is_upload,
    )
    touched.append(
        Access(
            Region(buffer, region.buffer_offset, size), sync_scopes.COPY, _READ if is_upload else _WRITE, not is_upload
        )
    )
    return ImageWork("copy", sync_scopes.COPY, blocks, view.aspects, touched)


class BufferImageRegion(Record):
    """Vulkan's VkBufferImageCopy."""

    image_extent: Extent3D
    image_offset: Offset3D | None = None
    image_subresource: SubresourceLayers = field(default_factory=SubresourceLayers)
    buffer_offset: U64 = 0
    buffer_row_length: U32 = 0
    buffer_image_height: U32 = 0

    def rows(self, format: TexelFormat) -> Rect:
        """The size of one layer in the buffer, in blocks."""
        extent = self.image_extent
        return in_blocks(
            Rect(0, 0, self.buffer_row_length or extent.width, self.buffer_image_height or extent.height), format
        )

    def layer_bytes(self, format: TexelFormat, aspects: int) -> int:
        rows = self.rows(format)
        return rows.width * rows.height * texel_bytes(format, aspects)


class CmdCopyBufferToImage(GraphicsCommand):
    also = ("vkCmdCopyBufferToImage2",)
    src_buffer: BufferName
    dst_image: ImageName
    regions: list[BufferImageRegion]
    dst_image_layout: ImageLayout = GENERAL_LAYOUT

    def check(self, trace: Objects) -> None:
        for number, part in enumerate(self.regions):
            _check_level(trace, self.dst_image, part.image_subresource, number)
        _check_layers(self.work(trace))

    def work(self, trace: Objects) -> Sequence[Work]:
        return [_with_buffer(trace, self.src_buffer, self.dst_image, region, is_upload=True) for region in self.regions]


class CmdCopyImageToBuffer(GraphicsCommand):
    also = ("vkCmdCopyImageToBuffer2",)
    src_image: ImageName
    dst_buffer: BufferName
    regions: list[BufferImageRegion]
    src_image_layout: ImageLayout = GENERAL_LAYOUT

    def check(self, trace: Objects) -> None:
        for number, part in enumerate(self.regions):
            _check_level(trace, self.src_image, part.image_subresource, number)
        _check_layers(self.work(trace))

    def work(self, trace: Objects) -> Sequence[Work]:
        return [
            _with_buffer(trace, self.dst_buffer, self.src_image, region, is_upload=False) for region in self.regions
        ]


class _BetweenImages(Record, kw_only=True):
    """A region with a part of one image on each side."""

    src_subresource: SubresourceLayers = field(default_factory=SubresourceLayers)
    dst_subresource: SubresourceLayers = field(default_factory=SubresourceLayers)


class ImageRegion(_BetweenImages):
    """Vulkan's VkImageCopy and VkImageResolve."""

    extent: Extent3D
    src_offset: Offset3D | None = None
    dst_offset: Offset3D | None = None


class BlitRegion(_BetweenImages):
    """Vulkan's VkImageBlit."""

    src_offsets: list[Offset3D]
    dst_offsets: list[Offset3D]

    def __post_init__(self) -> None:
        if len(self.src_offsets) != 2 or len(self.dst_offsets) != 2:
            raise ValueError("each side of a blit has two corners")


class _ImageToImage(GraphicsCommand, kw_only=True):
    """A command that reads one image and writes another."""

    src_image: ImageName
    dst_image: ImageName
    src_image_layout: ImageLayout = GENERAL_LAYOUT
    dst_image_layout: ImageLayout = GENERAL_LAYOUT

    def _check_regions(self, trace: Objects, regions: Sequence[_BetweenImages]) -> None:
        for number, part in enumerate(regions):
            _check_level(trace, self.src_image, part.src_subresource, number)
            _check_level(trace, self.dst_image, part.dst_subresource, number)
        _check_layers(self.work(trace))


class CmdCopyImage(_ImageToImage):
    also = ("vkCmdCopyImage2",)
    regions: list[ImageRegion]

    def check(self, trace: Objects) -> None:
        self._check_regions(trace, self.regions)

    def work(self, trace: Objects) -> Sequence[Work]:
        return [self._work(trace, region) for region in self.regions]

    def _work(self, trace: Objects, region: ImageRegion) -> ImageWork:
        is_resolve, extent = isinstance(self, CmdResolveImage), region.extent
        stage, touched = sync_scopes.RESOLVE if is_resolve else sync_scopes.COPY, []
        sides = (
            (self.src_image, region.src_subresource, region.src_offset),
            (self.dst_image, region.dst_subresource, region.dst_offset),
        )
        for is_write, (image, part, offset) in enumerate(sides):
            touched += _touching(
                trace,
                image,
                part,
                (offset.z if offset else 0, extent.depth),
                _pixels(offset, extent),
                stage,
                bool(is_write),
            )
        source, target = (
            in_blocks(_pixels(offset, extent), texel_format(trace.images[image].format)) for image, _, offset in sides
        )
        aspects = part_of(trace, self.dst_image, region.dst_subresource).aspects
        return ImageWork("resolve" if is_resolve else "copy", stage, Rect(*target[:2], *source[2:]), aspects, touched)


class CmdResolveImage(CmdCopyImage):
    also = ("vkCmdResolveImage2",)


class CmdBlitImage(_ImageToImage):
    also = ("vkCmdBlitImage2",)
    regions: list[BlitRegion]
    filter: Filter = Filter("NEAREST")

    def check(self, trace: Objects) -> None:
        self._check_regions(trace, self.regions)

    def work(self, trace: Objects) -> Sequence[Work]:
        def side(image: str, part: SubresourceLayers, corners: list[Offset3D], is_write: bool) -> list[Access]:
            near, far = sorted(corner.z for corner in corners)
            return _touching(trace, image, part, (near, far - near), rect_between(*corners), sync_scopes.BLIT, is_write)

        return [
            ImageWork(
                "blit",
                sync_scopes.BLIT,
                rect_between(*region.dst_offsets),
                part_of(trace, self.dst_image, region.dst_subresource).aspects,
                side(self.src_image, region.src_subresource, region.src_offsets, False)
                + side(self.dst_image, region.dst_subresource, region.dst_offsets, True),
            )
            for region in self.regions
        ]


class ClearsImage(GraphicsCommand, kw_only=True):
    """A command that clears an image outside a render pass."""

    image: ImageName
    image_layout: ImageLayout = GENERAL_LAYOUT
    ranges: list[SubresourceRange] = []

    @property
    def value(self) -> Sequence[int]:
        raise NotImplementedError

    def work(self, trace: Objects) -> Sequence[Work]:
        image, views = (
            trace.images[self.image],
            [part_of(trace, self.image, subresources) for subresources in self.ranges],
        )
        return [
            clearing(
                image.format,
                view.aspects,
                whole_level(image, view.level),
                self.value,
                sync_scopes.CLEAR,
                view_accesses(view, sync_scopes.CLEAR, _WRITE, True),
            )
            for view in views
        ]


class CmdClearColorImage(ClearsImage):
    color: ClearColor

    @property
    def value(self) -> Sequence[int]:
        return self.color.dwords


class CmdClearDepthStencilImage(ClearsImage):
    depth_stencil: ClearDepthStencil

    @property
    def value(self) -> Sequence[int]:
        return self.depth_stencil.dwords


def copied_views(trace: Objects, command: Command) -> list[View]:
    """The part of an image that each region of a copy names. Between two images the source comes first."""
    if isinstance(command, CmdCopyImage):
        ends = (
            ((command.src_image, region.src_subresource), (command.dst_image, region.dst_subresource))
            for region in command.regions
        )
        return [part_of(trace, *end) for pair in ends for end in pair]
    if isinstance(command, CmdCopyBufferToImage | CmdCopyImageToBuffer):
        image = command.dst_image if isinstance(command, CmdCopyBufferToImage) else command.src_image
        return [part_of(trace, image, region.image_subresource) for region in command.regions]
    return []
