"""An image's layout where no probe has told it. Which metadata it has follows RADV's rules; sizes are rough."""

from math import prod

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX8, GFX9, GFX10, GFX10_3, GFX11
from pm4.radv.facts import Extent, ImageFacts
from pm4.support.dwords import align_up
from pm4.trace.model import Trace
from pm4.trace.objects.images import Image, ImageCreate, ImageUsage
from pm4.trace.objects.subresources import level_size
from pm4.vk.formats import TexelFormat, texel_format

READ_BY_SHADERS = "SAMPLED INPUT_ATTACHMENT TRANSFER_SRC"
_LARGEST_WITHOUT_FAST_CLEARS = 512 * 512
_ATOMIC_FORMATS = ("R32_UINT", "R32_SINT", "R32_SFLOAT", "R64_UINT", "R64_SINT")
_PAGE, _BIG_PAGE = 1 << 12, 1 << 16


def usage_of(image: Image) -> int:
    """One with no usage has those that a replay gives it."""
    if image.usage:
        return image.usage
    format, usages = texel_format(image.format), "TRANSFER_SRC TRANSFER_DST SAMPLED"
    if not format.is_colour:
        usages += " DEPTH_STENCIL_ATTACHMENT"
    elif not format.is_compressed and format.block_bytes not in (3, 6, 12):
        usages += " COLOR_ATTACHMENT"
        if image.samples == 1 and format.numeric not in ("SRGB", "USCALED", "SSCALED"):
            usages += " STORAGE"
    return ImageUsage.of(usages)


def _is_for(image: Image, usages: str) -> bool:
    return bool(usage_of(image) & ImageUsage.of(usages))


def has_rate_htile(trace: Trace, image: Image, chip: Chip) -> bool:
    """Whether its HTILE makes room for shading rates."""
    return (
        chip.generation == GFX10_3
        and trace.enables("attachmentFragmentShadingRate")
        and _is_for(image, "DEPTH_STENCIL_ATTACHMENT")
    )


def share_dcc(first: TexelFormat, second: TexelFormat, chip: Chip) -> bool:
    """Whether what is compressed in one format can be read in the other."""
    return chip.generation >= GFX11 or (first.channels, first.is_float) == (second.channels, second.is_float)


def _has_dcc(image: Image, chip: Chip) -> bool:
    format, is_layered, has_levels = texel_format(image.format), image.array_layers > 1, image.mip_levels > 1
    if image.flags & ImageCreate.of("MUTABLE_FORMAT") and not (
        chip.generation >= GFX11
        or (image.view_formats and all(share_dcc(format, texel_format(name), chip) for name in image.view_formats))
    ):
        return False
    if _is_for(image, "STORAGE") and (
        not chip.has_dcc_stores or {image.format, *image.view_formats} & set(_ATOMIC_FORMATS)
    ):
        return False
    if not chip.has_dcc_stores and (image.samples > 1 or image.sharing_mode != "EXCLUSIVE"):
        return False
    return chip.has_dcc and not (is_layered or has_levels if chip.generation == GFX9 else is_layered and has_levels)


def _has_htile(trace: Trace, image: Image, chip: Chip) -> bool:
    is_tiny = image.extent.width * image.extent.height < 64 and not has_rate_htile(trace, image, chip)
    has_stencil = texel_format(image.format).has_stencil
    has_room = image.mip_levels == 1 or (
        image.array_layers == 1 and chip.generation >= (GFX10_3 if has_stencil else GFX10)
    )
    is_target = chip.has_swizzle_modes or not has_stencil or _is_for(image, "DEPTH_STENCIL_ATTACHMENT")
    return chip.has_htile and has_room and is_target and not is_tiny and not _is_for(image, "STORAGE")


def _can_shaders_read_htile(image: Image, chip: Chip) -> bool:
    if chip.generation == GFX8:
        is_able = image.array_layers == 1 and not (image.samples > 1 and texel_format(image.format).has_stencil)
    else:
        is_able = chip.generation >= GFX10 or (
            chip.generation == GFX9 and (image.samples, image.format) != (4, "D16_UNORM")
        )
    return is_able and _is_for(image, READ_BY_SHADERS)


def estimated_layout(trace: Trace, image: Image, chip: Chip) -> ImageFacts:
    format, facts = texel_format(image.format), ImageFacts()
    pixels = [prod(level_size(image, level)) * image.array_layers for level in range(image.mip_levels)]
    end = align_up(
        sum(pixels) * image.samples * format.block_bytes // (format.block_width * format.block_height), _BIG_PAGE
    )

    def place(size: int) -> Extent:
        nonlocal end
        start, size = end, align_up(max(size, 1), _PAGE * image.array_layers)
        end += size
        return start, size

    is_tiled = image.tiling != "LINEAR" and not image.swapchain
    is_worth_it = image.samples > 1 or image.extent.width * image.extent.height > _LARGEST_WITHOUT_FAST_CLEARS
    if is_tiled and format.has_depth and _has_htile(trace, image, chip):
        facts.metadata = [place(pixel // 16) for pixel in pixels]
        facts.all_htile = facts.metadata[0][0], end - facts.metadata[0][0]
        facts.tc_compatible_htile = _can_shaders_read_htile(image, chip)
    elif is_tiled and is_worth_it and _is_for(image, "COLOR_ATTACHMENT"):
        if chip.has_fmask and image.samples > 1 and not (chip.generation == GFX9 and image.array_layers > 1):
            facts.fmask = place(pixels[0] * max(image.samples // 2 - 1, 1))
        if _has_dcc(image, chip):
            facts.metadata = [place(pixel * image.samples * format.block_bytes // 256) for pixel in pixels]
            facts.has_dcc_stores = chip.has_dcc_stores
        is_plain = image.samples == 1 and image.mip_levels == 1 and image.image_type != "3D" and format.block_bytes <= 8
        if facts.fmask or (
            is_plain and not facts.metadata and not chip.has_dcc_stores and image.sharing_mode == "EXCLUSIVE"
        ):
            facts.cmask = place(pixels[0] // 128)
    facts.compressed_levels, facts.values_offset = len(facts.metadata), end
    return facts
