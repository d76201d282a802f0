"""Images, their views, and samplers."""

import math
import re
import struct

from pm4.support.dwords import DWORD_MASK, float_bits
from pm4.trace.record import ImageName, Record
from pm4.trace.scalars import I32, U32, Bool32, Enumerant, Flags
from pm4.vk.registry import REMAINING


class Format(Enumerant):
    """Vulkan's VkFormat."""


class ImageType(Enumerant):
    """Vulkan's VkImageType."""


class ImageViewType(Enumerant):
    """Vulkan's VkImageViewType."""


class ImageTiling(Enumerant):
    """Vulkan's VkImageTiling."""


class SharingMode(Enumerant):
    """Vulkan's VkSharingMode."""


class ImageLayout(Enumerant):
    """Vulkan's VkImageLayout."""


class ComponentSwizzle(Enumerant):
    """Vulkan's VkComponentSwizzle."""


class Filter(Enumerant):
    """Vulkan's VkFilter."""


class SamplerMipmapMode(Enumerant):
    """Vulkan's VkSamplerMipmapMode."""


class SamplerAddressMode(Enumerant):
    """Vulkan's VkSamplerAddressMode."""


class CompareOp(Enumerant):
    """Vulkan's VkCompareOp."""


class BorderColor(Enumerant):
    """Vulkan's VkBorderColor."""


class ImageCreate(Flags):
    """Vulkan's VkImageCreateFlagBits."""


class ImageUsage(Flags):
    """Vulkan's VkImageUsageFlagBits."""


class ImageAspect(Flags):
    """Vulkan's VkImageAspectFlagBits."""


class SampleCount(Flags):
    """Vulkan's VkSampleCountFlagBits."""


_LEAST_FLOAT = 2.0**-126
UNDEFINED_LAYOUT, GENERAL_LAYOUT = ImageLayout("UNDEFINED"), ImageLayout("GENERAL")
_IDENTITY, _NEAREST, _REPEAT = ComponentSwizzle("IDENTITY"), Filter("NEAREST"), SamplerAddressMode("REPEAT")


class Extent3D(Record):
    """Vulkan's VkExtent3D."""

    width: U32
    height: U32 = 1
    depth: U32 = 1


class Offset3D(Record):
    """Vulkan's VkOffset3D."""

    x: I32 = 0
    y: I32 = 0
    z: I32 = 0


class Offset2D(Record):
    """Vulkan's VkOffset2D."""

    x: I32 = 0
    y: I32 = 0


class Extent2D(Record):
    """Vulkan's VkExtent2D."""

    width: U32
    height: U32


class Rect2D(Record):
    """Vulkan's VkRect2D."""

    extent: Extent2D
    offset: Offset2D | None = None


class ClearColor(Record):
    """One of the three. Recordings store the bits as floats, so those that are no ordinary floats become integers."""

    float32: list[float] = []
    int32: list[I32] = []
    uint32: list[U32] = []

    def __post_init__(self) -> None:
        if (
            self.float32
            and not self.uint32
            and not all(channel == 0 or _LEAST_FLOAT < abs(channel) < math.inf for channel in self.float32)
        ):
            self.uint32 = list(
                struct.unpack(f"{len(self.float32)}I", struct.pack(f"{len(self.float32)}f", *self.float32))
            )
        if self.uint32:
            self.float32, self.int32 = [], []
        if len(self.float32 or self.int32 or self.uint32) > 4 or (self.float32 and self.int32):
            raise ValueError("a colour is up to four values of one type")

    @property
    def dwords(self) -> tuple[int, ...]:
        given = [float_bits(channel) for channel in self.float32] or [
            channel & DWORD_MASK for channel in self.uint32 or self.int32
        ]
        return (*given, 0, 0, 0, 0)[:4]


class ClearDepthStencil(Record):
    """Vulkan's VkClearDepthStencilValue."""

    depth: float = 0.0
    stencil: U32 = 0

    @property
    def dwords(self) -> tuple[int, ...]:
        return float_bits(self.depth), self.stencil, 0, 0


class ClearValue(Record):
    """A union. A recording gives even a depth as `color`."""

    color: ClearColor | None = None
    depth_stencil: ClearDepthStencil | None = None

    def __post_init__(self) -> None:
        self.depth_stencil = None if self.color else self.depth_stencil

    @property
    def dwords(self) -> tuple[int, ...]:
        return (self.color or self.depth_stencil or ClearColor()).dwords


class Image(Record):
    """A `usage` of 0 stands for all that the format allows."""

    ignored = ("initialLayout",)
    chained = ("VkImageFormatListCreateInfo",)
    format: Format
    extent: Extent3D
    image_type: ImageType = ImageType("2D")
    mip_levels: U32 = 1
    array_layers: U32 = 1
    samples: SampleCount = SampleCount(1)
    tiling: ImageTiling = ImageTiling("OPTIMAL")
    usage: ImageUsage = ImageUsage(0)
    flags: ImageCreate = ImageCreate(0)
    view_formats: list[Format] = []
    sharing_mode: SharingMode = SharingMode("EXCLUSIVE")
    queue_family_indices: list[U32] = []
    swapchain: bool = False


class SubresourceRange(Record):
    """An `aspect_mask` of 0 stands for all of the format's aspects."""

    aspect_mask: ImageAspect = ImageAspect(0)
    base_mip_level: U32 = 0
    level_count: U32 = REMAINING
    base_array_layer: U32 = 0
    layer_count: U32 = REMAINING


class SubresourceLayers(Record):
    """Vulkan's VkImageSubresourceLayers."""

    aspect_mask: ImageAspect = ImageAspect.of("COLOR")
    mip_level: U32 = 0
    base_array_layer: U32 = 0
    layer_count: U32 = 1


def aspects_of(format: str) -> ImageAspect:
    found = (["DEPTH"] if re.match(r"(X8_)?D\d", format) else []) + (["STENCIL"] if "S8_UINT" in format else [])
    return ImageAspect.of(" ".join(found) or "COLOR")


class Components(Record):
    """Vulkan's VkComponentMapping."""

    r: ComponentSwizzle = _IDENTITY
    g: ComponentSwizzle = _IDENTITY
    b: ComponentSwizzle = _IDENTITY
    a: ComponentSwizzle = _IDENTITY


class ImageView(Record):
    """The type and the format are the image's unless they are given."""

    chained = ("VkImageViewUsageCreateInfo",)
    ignored = ("flags",)
    image: ImageName
    view_type: ImageViewType | None = None
    format: Format | None = None
    components: Components | None = None
    subresource_range: SubresourceRange | None = None
    usage: ImageUsage | None = None


class SamplerReductionMode(Enumerant):
    """Vulkan's VkSamplerReductionMode."""


class SamplerCreate(Flags):
    """Vulkan's VkSamplerCreateFlagBits."""


class Sampler(Record):
    """Vulkan's VkSamplerCreateInfo."""

    chained = ("VkSamplerReductionModeCreateInfo",)
    mag_filter: Filter = _NEAREST
    min_filter: Filter = _NEAREST
    mipmap_mode: SamplerMipmapMode = SamplerMipmapMode("NEAREST")
    address_mode_u: SamplerAddressMode = _REPEAT
    address_mode_v: SamplerAddressMode = _REPEAT
    address_mode_w: SamplerAddressMode = _REPEAT
    mip_lod_bias: float = 0.0
    anisotropy_enable: Bool32 = 0
    max_anisotropy: float = 0.0
    compare_enable: Bool32 = 0
    compare_op: CompareOp = CompareOp("NEVER")
    min_lod: float = 0.0
    max_lod: float = 0.0
    border_color: BorderColor = BorderColor("FLOAT_TRANSPARENT_BLACK")
    unnormalized_coordinates: Bool32 = 0
    flags: SamplerCreate = SamplerCreate(0)
    reduction_mode: SamplerReductionMode | None = None
