"""What a Vulkan format holds, read off its name."""

import re
from functools import cache
from typing import NamedTuple

_EIGHT_BYTE_BLOCKS = ("BC1", "BC4", "ETC2_R8G8B8_", "ETC2_R8G8B8A1", "EAC_R11_")


class Channel(NamedTuple):
    """`name` is R, G, B or A; D or S for depth or stencil; X for padding and E for a shared exponent."""

    name: str
    bits: int


class TexelFormat(NamedTuple):
    """`channels` start at the lowest bit, and `numeric` is such as UNORM. A compressed format has no channels."""

    name: str
    channels: tuple[Channel, ...]
    numeric: str
    block_bytes: int
    block_width: int = 1
    block_height: int = 1

    @property
    def order(self) -> str:
        return "".join(channel.name for channel in self.channels)

    @property
    def channel_mask(self) -> int:
        """The bits of a colour write mask for which it has a channel."""
        return sum(1 << i for i, name in enumerate("RGBA") if name in self.order)

    @property
    def is_compressed(self) -> bool:
        return self.name.endswith("_BLOCK")

    @property
    def is_integer(self) -> bool:
        return self.numeric in ("UINT", "SINT")

    @property
    def is_float(self) -> bool:
        return self.numeric in ("SFLOAT", "UFLOAT")

    @property
    def has_depth(self) -> bool:
        return "D" in self.order

    @property
    def has_stencil(self) -> bool:
        return "S" in self.order

    @property
    def is_colour(self) -> bool:
        return not (self.has_depth or self.has_stencil)

    @property
    def widths(self) -> str:
        """The channels' bits from the highest down, as AMD names its formats: 2_10_10_10."""
        return "_".join(str(channel.bits) for channel in reversed(self.channels))


@cache
def texel_format(name: str) -> TexelFormat:
    numeric = next(iter(re.findall(r"_([US](?:NORM|INT|FLOAT|SCALED)|SRGB)", name)), "UNORM")
    if name.endswith("_BLOCK"):
        width, height = map(int, next(iter(re.findall(r"(\d+)[xX](\d+)", name)), (4, 4)))
        return TexelFormat(name, (), numeric, 8 if name.startswith(_EIGHT_BYTE_BLOCKS) else 16, width, height)
    channels = [Channel(letter, int(bits)) for letter, bits in re.findall(r"([RGBADSXE])(\d+)", name)]
    if "_PACK" in name:  # The name of a packed format starts at the highest bit.
        channels.reverse()
    size = sum(channel.bits for channel in channels) // 8
    return TexelFormat(name, tuple(channels), numeric, {5: 8, 0: 1}.get(size, size))


def can_be_target(name: str) -> bool:
    """Whether RADV can draw to it. It draws BC's blocks as pixels, but emulates the other compressed formats."""
    format = texel_format(name)
    is_native = (bool(format.channels) and "PLANE" not in name) or name.startswith("BC")
    return is_native and not (format.is_colour and format.block_bytes in (3, 6, 12))
