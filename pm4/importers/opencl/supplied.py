"""What an OpenCL runtime supplies unasked: literal samplers, constant data, variables and facts about images."""

from collections.abc import Sequence
from typing import Any

from pm4.shader.model import Argument, Supplied
from pm4.support import dwords
from pm4.trace.complete.default_layouts import unused_name
from pm4.trace.errors import Broken, named
from pm4.trace.model import Trace
from pm4.trace.objects.images import Filter, ImageLayout, ImageView, Sampler, SamplerAddressMode
from pm4.trace.objects.resources import Descriptor, DeviceBuffer
from pm4.trace.scalars import contents_of

# OpenCL C's CLK_* bits, and cl_channel_order and cl_channel_type.
_NORMALISED, _ADDRESSING, _LINEAR = 0x1, 0xE, 0x20
_ADDRESS_MODES = {4: "CLAMP_TO_BORDER", 6: "REPEAT", 8: "MIRRORED_REPEAT"}
_ORDERS = {"R": 0x10B0, "RG": 0x10B2, "RGB": 0x10B4, "RGBA": 0x10B5, "BGRA": 0x10B6}
_TYPES = {
    "8_SNORM": 0x10D0, "16_SNORM": 0x10D1, "8_UNORM": 0x10D2, "16_UNORM": 0x10D3, "8_SINT": 0x10D7, "16_SINT": 0x10D8,
    "32_SINT": 0x10D9, "8_UINT": 0x10DA, "16_UINT": 0x10DB, "32_UINT": 0x10DC, "16_SFLOAT": 0x10DD, "32_SFLOAT": 0x10DE,
}  # fmt: skip


def _once(section: dict[str, Any], name: str, made: Any) -> str:
    """Every launch of a program gets the same one."""
    name = name if section.get(name, made) == made else unused_name(name, section)
    section.setdefault(name, made)
    return name


def literal_sampler(trace: Trace, program: str, mask: int) -> Descriptor:
    linear, mode = (
        Filter("LINEAR" if mask & _LINEAR else "NEAREST"),
        SamplerAddressMode(_ADDRESS_MODES.get(mask & _ADDRESSING, "CLAMP_TO_EDGE")),
    )
    sampler = Sampler(
        linear,
        linear,
        address_mode_u=mode,
        address_mode_v=mode,
        address_mode_w=mode,
        unnormalized_coordinates=not mask & _NORMALISED,
    )
    return Descriptor(sampler=_once(trace.samplers, f"{program}.sampler{mask:#x}", sampler))


def buffer_for(trace: Trace, program: str, supplied: Supplied) -> str:
    data = dwords.unpack(supplied.data + bytes(-len(supplied.data) % 4))
    made = DeviceBuffer(max(4 * len(data), supplied.number, 4), data=contents_of(data))
    return _once(trace.buffers, f"{program}.{supplied.kind.replace(' ', '_')}", made)


def opaque_descriptor(trace: Trace, argument: Argument, name: str | None) -> Descriptor:
    """An image may be given by its own name or by a view's."""
    if name is None:
        return Descriptor()
    if argument.opaque == "sampler":
        named(trace.samplers, "sampler", name, "args")
        return Descriptor(sampler=name)
    if argument.opaque == "BUFFER":
        named(trace.buffer_views, "buffer view", name, "args")
        return Descriptor(buffer_view=name)
    if name not in trace.image_views:
        named(trace.images, "image", name, "args")
        trace.image_views[name] = ImageView(name)
    return Descriptor(image_view=name, image_layout=ImageLayout("GENERAL"))


def fact_about(trace: Trace, supplied: Supplied, arguments: Sequence[tuple[Argument, Any]]) -> int:
    if supplied.number >= len(arguments):
        raise Broken(f"the kernel's reflection tells of argument {supplied.number}, which it lacks", "kernel")
    name = str(arguments[supplied.number][1])
    if supplied.kind == "sampler mask":
        sampler = trace.samplers.get(name, Sampler())
        addressing = next((bits for bits, mode in _ADDRESS_MODES.items() if mode == sampler.address_mode_u), 2)
        return (
            addressing | (not sampler.unnormalized_coordinates) | (_LINEAR if sampler.mag_filter == "LINEAR" else 0x10)
        )
    view = trace.image_views.get(name)
    format = str(view.format or trace.images[view.image].format) if view else ""
    channels = "".join(filter(str.isalpha, format.partition("_")[0]))
    if supplied.kind == "channel order":
        return _ORDERS.get(channels, 0)
    return next((number for ending, number in _TYPES.items() if format.endswith(ending)), 0)
