"""A Vulkan format as the texture unit's format, and the channel that each component comes from.

In RADV: radv_translate_tex_dataformat.
"""

import re
from typing import cast

from pm4.hardware.descriptors import DescriptorFormat
from pm4.vk.formats import texel_format

ZERO, ONE, X, Y, Z, W = 0, 1, 4, 5, 6, 7  # The values of dst_sel.
SELECTS = tuple(f"dst_sel_{axis}" for axis in "xyzw")
_NUMERIC = {"SFLOAT": "FLOAT", "UFLOAT": "FLOAT"}


def format_fields(format: DescriptorFormat, name: str) -> dict[str, int]:
    """The fields that give a colour format. There are none for a format that the hardware has no name for."""
    texel = texel_format(name)
    widths = re.sub(r"^(BC\d).*", r"\1", name) if texel.is_compressed else texel.widths
    numeric = name.split("_")[1] if name.startswith("BC6") else _NUMERIC.get(texel.numeric, texel.numeric)
    if "format" in format.fields:
        found = {"format": format.enumerant("format", f"{widths}_{numeric}")}
    else:
        found = {
            "data_format": format.enumerant("data_format", widths),
            "num_format": format.enumerant("num_format", numeric),
        }
    return {} if None in found.values() or not texel.is_colour else cast(dict[str, int], found)


def channels(name: str) -> tuple[int, ...] | None:
    """Where a format has its red, green, blue and alpha. None for those that the driver emulates or reads in part."""
    texel = texel_format(name)
    if texel.is_compressed:
        count = {"BC1_RGB_": 3, "BC4": 1, "BC5": 2, "BC6": 3, "BC": 4}
        order = next(("RGBA"[:size] for start, size in count.items() if name.startswith(start)), "")
    else:
        order = texel.order
    if not order or not texel.is_colour or len(set(order)) < len(order) or "PLANE" in name:
        return None
    return tuple(
        X + order.index(channel) if channel in order else ONE if channel == "A" else ZERO for channel in "RGBA"
    )
