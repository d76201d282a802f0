"""Descriptors of images and samplers (radv_make_texture_descriptor, radv_init_sampler).

The view decides some fields of an image's. The others are addrlib's, and are known only from the facts.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from pm4.hardware.chips import Chip
from pm4.hardware.descriptors import DescriptorFormat, descriptor_format
from pm4.hardware.gpus import Gpu
from pm4.lowering.cs.addresses import DescriptorRow
from pm4.lowering.descriptors.formats import ONE, SELECTS, ZERO, channels, format_fields
from pm4.lowering.image.surface import Surface
from pm4.lowering.state.command_buffer import DeviceState
from pm4.lowering.state.operands import ImageOperand
from pm4.trace.fingerprints import block_fingerprint, view_fingerprint
from pm4.trace.objects.images import Components, Image, ImageView, Sampler
from pm4.trace.objects.subresources import DEPTH, View, level_size, view_named
from pm4.vk.formats import texel_format

_TYPES = {"1D": 8, "2D": 9, "3D": 10, "CUBE": 11, "1D_ARRAY": 12, "2D_ARRAY": 13, "MSAA": 14, "MSAA_ARRAY": 15}
_CLAMPS = {"REPEAT": 0, "MIRRORED_REPEAT": 1, "CLAMP_TO_EDGE": 2, "MIRROR_CLAMP_TO_EDGE": 3, "CLAMP_TO_BORDER": 6}
_BORDERS = ("TRANSPARENT_BLACK", "OPAQUE_BLACK", "OPAQUE_WHITE", "CUSTOM")
_REDUCTIONS = {None: 0, "WEIGHTED_AVERAGE": 0, "MIN": 1, "MAX": 2}
_NON_SEAMLESS_CUBES = 4
_PART_SHOWN = ("width", "width_lo", "width_hi", "height", "base_level")
# The driver picks these by the program's name or by a table of its own.
_SAMPLERS_OWN = (
    "trunc_coord",
    "aniso_override",
    "border_color_ptr",
    "upgraded_depth",
    "compat_mode",
    "disable_lsb_ceil",
    "filter_prec_fix",
)


def _selects(described: ImageView, format: str) -> dict[str, int]:
    own, given = channels(format), described.components or Components()
    if own is None:
        return {}
    choices = {"ZERO": ZERO, "ONE": ONE, **dict(zip("RGBA", own, strict=True))}
    swizzles = (given.r, given.g, given.b, given.a)
    return {
        select: choices.get(swizzle, identity) for select, swizzle, identity in zip(SELECTS, swizzles, own, strict=True)
    }


def _type(image: Image, described: ImageView, is_storage: bool, chip: Chip) -> int | None:
    view_type, is_array = described.view_type or "2D", image.array_layers > 1
    if view_type.startswith("CUBE") and not is_storage:
        return _TYPES["CUBE"]
    if image.image_type == "3D":
        return _TYPES["3D"] if view_type == "3D" else None
    if image.image_type == "1D":
        return None if chip.has_swizzle_modes else _TYPES["1D_ARRAY" if is_array else "1D"]
    return _TYPES[("MSAA" if image.samples > 1 else "2D") + ("_ARRAY" if is_array else "")]


def _of_view(format: DescriptorFormat, surface: Surface, view: View, is_storage: bool) -> dict[str, int]:
    """Which part of the image a descriptor shows. Before gfx9 the address picks the level of some kinds of view."""
    image = surface.image
    fields = {"base_array": view.layer} if image.image_type != "3D" else {}
    if texel_format(view.format).block_width == surface.format.block_width:
        is_depth_of_both = surface.format.has_stencil and view.aspects == DEPTH
        is_addressed = is_storage or surface.format.is_compressed or is_depth_of_both
        levels_skipped = view.level if is_addressed and not surface.chip.has_swizzle_modes else 0
        width, height, _ = level_size(image, levels_skipped)
        if surface.format.block_bytes == 3 * texel_format(view.format).block_bytes:  # Each channel as a pixel.
            width *= 3
        fields |= {"height": height - 1, "width": width - 1, "width_lo": width - 1, "width_hi": width - 1 >> 2}
        fields["base_level"] = view.level - levels_skipped
    return fields


def image_row(device: DeviceState, name: str, is_storage: bool) -> DescriptorRow:
    """The descriptor of one of the trace's image views."""
    trace, format = device.trace, descriptor_format(device.gpu, "image")
    described, view = trace.image_views[name], view_named(trace, name)
    surface = device.surfaces[view.image]
    fields = _of_view(format, surface, view, is_storage)
    if surface.format.is_colour:
        fields |= format_fields(format, view.format) | _selects(described, view.format)
    if (kind := _type(surface.image, described, is_storage, surface.chip)) is not None:
        fields["type"] = kind
    if "base_level" in fields and surface.image.samples == 1:
        fields["last_level"] = fields["base_level"] + view.levels - 1
    row = _with_fields(format, surface, fields, f"{view.image} as {view.format}")
    if probed := device.facts.descriptors.get(view_fingerprint(trace, name, is_storage)):
        moved = format.moved(int(probed, 16), surface.address.stand_in)
        modelled = row.known & ~format.address_bits
        bits = moved & ~modelled | row.bits & modelled
        offset = format.address(int(probed, 16))
        known = (
            format.all_bits
            if surface.address.symbol is None
            else format.all_bits & ~format.mask(name for name in format.fields if "meta_data_address" in name)
        )
        return replace(row, bits=bits, known=known, address=surface.address + offset, reach=0)
    return row


def _with_fields(format: DescriptorFormat, surface: Surface, fields: Mapping[str, int], what: str) -> DescriptorRow:
    bits = format.pack(fields) | format.with_address(surface.address.stand_in)
    meaning = f"{what} at {surface.address.stand_in:#x}"
    return DescriptorRow(0, "image", bits, format.mask(fields), meaning, surface.address, surface.size)


def operand_row(device: DeviceState, operand: ImageOperand) -> DescriptorRow:
    """The descriptor through which one of the driver's own shaders reaches an image. It picks the format itself.

    A copy sees each block of a compressed image as one pixel, and a blit, which filters, sees the pixels.
    """
    view, is_storage = operand.view, operand.is_storage or operand.is_written
    format, surface = descriptor_format(device.gpu, "image"), device.surfaces[view.image]
    fields = _of_view(format, surface, view, is_storage) | {"base_array": view.layer}
    row = _with_fields(format, surface, fields, view.image)
    shows_blocks = surface.format.is_compressed and not operand.filter
    if shows_blocks and (probed := device.facts.descriptors.get(block_fingerprint(device.trace, view, is_storage))):
        bits, offset = format.moved(int(probed, 16), surface.address.stand_in), format.address(int(probed, 16))
        if surface.image.image_type == "3D":  # One probe stands for all slices.
            bits |= format.pack({"base_array": view.layer})
        known = format.mask(_PART_SHOWN) | row.known
        return replace(row, bits=bits, known=known, address=surface.address + offset, reach=0)
    return row


def hiz_row(device: DeviceState, view: View) -> DescriptorRow:
    """HiZ as an image of its own. All but its place is addrlib's choice."""
    format, surface = descriptor_format(device.gpu, "image"), device.surfaces[view.image]
    address = surface.at(surface.level_facts(0).offsets.get("PA_SC_HIZ_BASE", 0), "HIZ_BASE of level 0")
    return DescriptorRow(0, "image", format.with_address(address.stand_in), 0, f"the HiZ of {view.image}", address)


def _fixed(value: float, least: float, most: float) -> int:
    return int(min(max(value, least), most) * 256) if value == value else 0


def sampler_row(gpu: Gpu, sampler: Sampler, name: str) -> DescriptorRow:
    format = descriptor_format(gpu, "sampler")
    anisotropy = int(min(sampler.max_anisotropy, 16)) if sampler.anisotropy_enable and sampler.max_anisotropy > 1 else 0
    ratio, modes = (
        max(anisotropy.bit_length() - 1, 0),
        (sampler.address_mode_u, sampler.address_mode_v, sampler.address_mode_w),
    )
    most_lod, bias = gpu.chip.sampler_limits
    fields = {f"clamp_{axis}": _CLAMPS.get(mode, 0) for axis, mode in zip("xyz", modes, strict=True)} | {
        "max_aniso_ratio": ratio,
        "aniso_threshold": ratio >> 1,
        "aniso_bias": ratio,
        "depth_compare_func": sampler.compare_op.number if sampler.compare_enable else 0,
        "force_unnormalized": sampler.unnormalized_coordinates,
        "disable_cube_wrap": bool(sampler.flags & _NON_SEAMLESS_CUBES),
        "filter_mode": _REDUCTIONS.get(sampler.reduction_mode, 0),
        "min_lod": _fixed(sampler.min_lod, 0, most_lod),
        "max_lod": _fixed(sampler.max_lod, 0, most_lod),
        "lod_bias": _fixed(sampler.mip_lod_bias, *bias),
        "xy_mag_filter": (sampler.mag_filter == "LINEAR") + (2 if anisotropy > 1 else 0),
        "xy_min_filter": (sampler.min_filter == "LINEAR") + (2 if anisotropy > 1 else 0),
        "mip_filter": 2 if sampler.mipmap_mode == "LINEAR" else 1,
    }
    if "CLAMP_TO_BORDER" in modes:
        fields["border_color_type"] = next(
            (i for i, colour in enumerate(_BORDERS) if colour in sampler.border_color), 0
        )
    own = [*_SAMPLERS_OWN, *(field for field in format.fields if field.startswith("perf_"))]
    return DescriptorRow(0, "sampler", format.pack(fields), format.all_bits & ~format.mask(own), name)


def filter_row(gpu: Gpu, filter: str) -> DescriptorRow:
    """The sampler of one of the driver's blits."""
    format = descriptor_format(gpu, "sampler")
    fields = dict.fromkeys(("xy_mag_filter", "xy_min_filter"), int(filter == "LINEAR"))
    return DescriptorRow(0, "sampler", format.pack(fields), format.mask(fields), f"a sampler that is {filter.lower()}")
