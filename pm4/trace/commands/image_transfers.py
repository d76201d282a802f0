"""Copies, blits, resolves and clears of images."""

from collections.abc import Sequence

from msgspec import field

from pm4.support.text import counted
from pm4.trace.command import GraphicsCommand
from pm4.trace.errors import Broken
from pm4.trace.images import (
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
from pm4.trace.model import Trace
from pm4.trace.record import BufferName, ImageName, Record
from pm4.trace.scalars import U32, U64


def _check_level(trace: Trace, image: str, layers: SubresourceLayers, number: int) -> None:
    if not trace.recorded and layers.mip_level >= (count := trace.images[image].mip_levels):
        raise Broken(f"image {image!r} has {counted(count, 'mip level')}", "regions", number)


class BufferImageRegion(Record):
    image_extent: Extent3D
    image_offset: Offset3D | None = None
    image_subresource: SubresourceLayers = field(default_factory=SubresourceLayers)
    buffer_offset: U64 = 0
    buffer_row_length: U32 = 0
    buffer_image_height: U32 = 0


class CmdCopyBufferToImage(GraphicsCommand):
    also = ("vkCmdCopyBufferToImage2",)
    src_buffer: BufferName
    dst_image: ImageName
    regions: list[BufferImageRegion]
    dst_image_layout: ImageLayout = GENERAL_LAYOUT

    def check(self, trace: Trace) -> None:
        for number, each in enumerate(self.regions):
            _check_level(trace, self.dst_image, each.image_subresource, number)


class CmdCopyImageToBuffer(GraphicsCommand):
    also = ("vkCmdCopyImageToBuffer2",)
    src_image: ImageName
    dst_buffer: BufferName
    regions: list[BufferImageRegion]
    src_image_layout: ImageLayout = GENERAL_LAYOUT

    def check(self, trace: Trace) -> None:
        for number, each in enumerate(self.regions):
            _check_level(trace, self.src_image, each.image_subresource, number)


class _BetweenImages(Record, kw_only=True):
    src_subresource: SubresourceLayers = field(default_factory=SubresourceLayers)
    dst_subresource: SubresourceLayers = field(default_factory=SubresourceLayers)


class ImageRegion(_BetweenImages):
    extent: Extent3D
    src_offset: Offset3D | None = None
    dst_offset: Offset3D | None = None


class BlitRegion(_BetweenImages):
    src_offsets: list[Offset3D]
    dst_offsets: list[Offset3D]

    def __post_init__(self) -> None:
        if len(self.src_offsets) != 2 or len(self.dst_offsets) != 2:
            raise ValueError("each side of a blit has two corners")


class _ImageToImage(GraphicsCommand, kw_only=True):
    src_image: ImageName
    dst_image: ImageName
    src_image_layout: ImageLayout = GENERAL_LAYOUT
    dst_image_layout: ImageLayout = GENERAL_LAYOUT

    def _check_regions(self, trace: Trace, regions: Sequence[_BetweenImages]) -> None:
        for number, each in enumerate(regions):
            _check_level(trace, self.src_image, each.src_subresource, number)
            _check_level(trace, self.dst_image, each.dst_subresource, number)


class CmdCopyImage(_ImageToImage):
    also = ("vkCmdCopyImage2", "vkCmdResolveImage", "vkCmdResolveImage2")
    regions: list[ImageRegion]

    def check(self, trace: Trace) -> None:
        self._check_regions(trace, self.regions)


class CmdBlitImage(_ImageToImage):
    also = ("vkCmdBlitImage2",)
    regions: list[BlitRegion]
    filter: Filter = Filter("NEAREST")

    def check(self, trace: Trace) -> None:
        self._check_regions(trace, self.regions)


class ClearsImage(GraphicsCommand, kw_only=True):
    image: ImageName
    image_layout: ImageLayout = GENERAL_LAYOUT
    ranges: list[SubresourceRange] = []


class CmdClearColorImage(ClearsImage):
    color: ClearColor


class CmdClearDepthStencilImage(ClearsImage):
    depth_stencil: ClearDepthStencil
