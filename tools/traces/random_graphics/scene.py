"""A trace that is being made up, and its images."""

from pm4.hardware.gpus import find_gpu
from tests.helpers import GPUS, document

COLOURS = [
    "R8_UNORM", "R8_UINT", "R8G8_UNORM", "R8G8_SNORM", "R5G6B5_UNORM_PACK16", "A1R5G5B5_UNORM_PACK16",
    "R8G8B8A8_UNORM", "R8G8B8A8_UNORM", "R8G8B8A8_SRGB", "B8G8R8A8_UNORM", "B8G8R8A8_SRGB", "R8G8B8A8_SINT",
    "A2B10G10R10_UNORM_PACK32", "A2B10G10R10_UINT_PACK32", "B10G11R11_UFLOAT_PACK32", "R16_SFLOAT", "R16_UNORM",
    "R16G16_UNORM", "R16G16_SFLOAT", "R16G16B16A16_SFLOAT", "R16G16B16A16_UNORM", "R16G16B16A16_UINT",
    "R32_SFLOAT", "R32_UINT", "R32G32_SFLOAT", "R32G32B32A32_SFLOAT", "R32G32B32A32_SINT",
]  # fmt: skip
DEPTHS = [
    "D16_UNORM",
    "D32_SFLOAT",
    "D32_SFLOAT",
    "D32_SFLOAT_S8_UINT",
    "D32_SFLOAT_S8_UINT",
    "D16_UNORM_S8_UINT",
    "S8_UINT",
]
SIZES = [(4, 4), (64, 64), (100, 60), (256, 256), (640, 480), (1024, 1024), (1920, 1080)]
BUFFER_BYTES = 1 << 26


def aspects(format):
    return ["DEPTH"] * (format[0] == "D") + ["STENCIL"] * ("S8" in format) or ["COLOR"]


def rect(width, height, x=0, y=0):
    return {"offset": {"x": x, "y": y}, "extent": {"width": width, "height": height}}


class Scene:
    def __init__(self, random, gpu):
        self.random, self.pick, self.gpu = random, random.choice, gpu
        self.queue = "graphics"
        buffers = {name: {"size": BUFFER_BYTES} for name in ("pixels", "vertices", "indices", "arguments", "results")}
        self.document = document(buffers=buffers, commandBuffers={}, submits=[])
        self.layouts = {}

    def is_since(self, gpu):
        return GPUS.index(find_gpu(self.gpu).chip_name) >= GPUS.index(gpu)

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def add(self, section, described):
        objects = self.document.setdefault(section, {})
        objects[name := f"{section[:-1]}{len(objects)}"] = described
        return name

    def image(self, format, size, samples=1, layers=1, levels=1, **more):
        is_colour, is_target = aspects(format) == ["COLOR"], "BLOCK" not in format
        usage = ["TRANSFER_DST", "TRANSFER_SRC"] + [
            "COLOR_ATTACHMENT" if is_colour else "DEPTH_STENCIL_ATTACHMENT"
        ] * is_target
        usage += ["SAMPLED"] * self.maybe() + ["STORAGE"] * (
            is_colour and is_target and "SRGB" not in format and "PACK16" not in format and self.maybe(0.15)
        )
        if self.maybe(0.1):
            more |= {"sharingMode": "CONCURRENT", "queueFamilyIndices": [0, 1]}
        if more.pop("may_be_unread", False) and "SAMPLED" not in usage:
            usage.remove("TRANSFER_SRC")
        extent = dict(zip(("width", "height", "depth"), size, strict=False))
        levels = min(levels if samples == 1 else 1, max(size).bit_length())
        return self.add(
            "images",
            {
                "format": format,
                "extent": extent,
                "samples": samples,
                "arrayLayers": layers,
                "mipLevels": levels,
                "usage": usage,
                **more,
            },
        )

    def to_layout(self, image, layout):
        masks = {
            "srcStageMask": "ALL_COMMANDS",
            "srcAccessMask": "MEMORY_WRITE",
            "dstStageMask": "ALL_COMMANDS",
            "dstAccessMask": ["MEMORY_READ", "MEMORY_WRITE"],
        }
        barrier = {"image": image, "oldLayout": self.layouts.get(image, "UNDEFINED"), "newLayout": layout, **masks}
        self.layouts[image] = layout
        levels, parts = self.document["images"][image]["mipLevels"], [{}]
        if levels > 1 and self.maybe(0.3):
            first = self.random.randrange(1, levels)
            parts = [{"levelCount": first}, {"baseMipLevel": first}]
        barriers = [barrier | {"subresourceRange": part} for part in parts]
        return {"cmd": "vkCmdPipelineBarrier2", "imageMemoryBarriers": barriers}

    def colour(self, format):
        kind, one, odd = (
            ("uint32", 255, 7)
            if "UINT" in format
            else ("int32", 127, -3)
            if "SINT" in format
            else ("float32", 1.0, 0.375)
        )
        return {kind: self.pick([[0] * 4, [one] * 4, [0, 0, 0, one], [one, one, one, 0], [odd, 0, one, one]])}

    def clear_value(self, format):
        if aspects(format) == ["COLOR"]:
            return {"color": self.colour(format)}
        return {"depthStencil": {"depth": self.pick([0.0, 1.0, 1.0, 0.25]), "stencil": self.pick([0, 0, 9])}}

    def part_of(self, width, height):
        if self.maybe(0.6):
            return rect(width, height)
        x, y = self.random.randrange(width), self.random.randrange(height)
        return rect(self.random.randint(1, width - x), self.random.randint(1, height - y), x, y)
