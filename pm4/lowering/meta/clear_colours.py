"""A clear colour as a target's bits, and as a key of DCC.

In RADV: radv_format_pack_clear_color.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

from pm4.hardware.chips import Chip
from pm4.lowering.pipeline.exports import ALTERNATE, STANDARD, swap_of
from pm4.support.dwords import DWORD_MASK, as_float, float_bits, single
from pm4.vk.formats import Channel, TexelFormat

KEY_IN_REGISTER, KEY_IN_PIXEL, KEY_IN_PIXEL_GFX11 = 0x20, 0x10, 0x01
_HALF_ONE, _SINGLE_ONE = 0x3C00, 0x3F80_0000


def _small_float(value: float, fraction_bits: int, truncates: bool) -> int:
    """The magnitude as a float with five bits of exponent."""
    if math.isnan(value) or math.isinf(value):
        return 31 << fraction_bits | math.isnan(value)
    exponent = max(math.frexp(value)[1] - 1, -14) if value else -14
    steps = math.ldexp(abs(value), fraction_bits - exponent)
    return min(
        (exponent + 14 << fraction_bits) + (int(steps) if truncates else round(steps)), (31 << fraction_bits) - 1
    )


def _to_srgb(value: float) -> float:
    return 12.92 * value if value <= 0.0031308 else 1.055 * value ** (1 / 2.4) - 0.055


def srgb_encoded(colour: Sequence[int]) -> tuple[int, int, int, int]:
    """The bits of a colour as an sRGB image stores it, rounded at each step as Mesa's floats are."""

    def encoded(value: float) -> float:
        if not 0 < value < 1:
            return float(value >= 1)
        if value < single(0.0031308):
            return single(12.92) * value
        return single(single(1.055) * single(value ** single(0.41666))) - single(0.055)

    red, green, blue = (float_bits(encoded(as_float(bits))) for bits in colour[:3])
    return red, green, blue, colour[3]


def _channel(format: TexelFormat, channel: Channel, word: int) -> int:
    value = as_float(word)
    if format.is_integer or channel.bits == 32:
        return word
    if format.numeric == "SFLOAT":
        return word >> 16 & 0x8000 | _small_float(value, 10, True)
    if format.numeric == "UFLOAT":
        return _small_float(max(value, 0.0), channel.bits - 5, False)
    is_signed = format.numeric == "SNORM"
    value = 1.0 if math.isnan(value) else min(max(value, -is_signed), 1.0)
    scaled = single(
        (_to_srgb(value) if format.numeric == "SRGB" and channel.name != "A" else value)
        * ((1 << channel.bits - is_signed) - 1)
    )
    return int(single(scaled + math.copysign(0.5, scaled)))


def _shared_exponent(colour: Sequence[int]) -> int:
    parts = [min(max(part, 0.0), 65408.0) if part == part else 0.0 for part in map(as_float, colour[:3])]
    exponent = max(math.frexp(max(parts) * (1 + 2**-10))[1], -15) if max(parts) else -15
    return sum(int(math.ldexp(part, 9 - exponent) + 0.5) << 9 * i for i, part in enumerate(parts)) | exponent + 15 << 27


def packed(format: TexelFormat, colour: Sequence[int]) -> int:
    """One pixel of this colour."""
    if "E" in format.order:
        return _shared_exponent(colour)
    starts = accumulate((channel.bits for channel in format.channels), initial=0)
    return sum(
        (_channel(format, channel, colour["RGBA".index(channel.name)]) & (1 << channel.bits) - 1) << start
        for channel, start in zip(format.channels, starts, strict=False)
        if channel.name in "RGBA"
    )


def clear_words(format: TexelFormat, colour: Sequence[int]) -> tuple[int, int] | None:
    """The two registers that hold it. A pixel of 128 bits fits only if it is grey."""
    if format.block_bytes > 8:
        return (colour[0], colour[3]) if len(set(colour[:3])) == 1 else None
    pixel = packed(format, colour)
    return pixel & DWORD_MASK, pixel >> 32


def _extreme(format: TexelFormat, channel: Channel, word: int) -> int | None:
    """0 or 1 if the channel is at that end of its range."""
    if not format.is_integer:
        return {0.0: 0, 1.0: 1}.get(as_float(word))
    is_signed = format.numeric == "SINT"
    if not word:
        return 0
    largest = (1 << channel.bits - is_signed) - 1
    return 1 if largest <= word < 1 << 32 - is_signed else None


def constant_key(format: TexelFormat, colour: Sequence[int], chip: Chip, only_zero: bool) -> int | None:
    """The key of DCC that stands for this colour by itself. There are some for black and white, opaque or not."""
    if not chip.has_fmask:
        return _constant_key_gfx11(format, colour)
    if "E" in format.order:
        return None
    ends = [_extreme(format, channel, colour["RGBA".index(channel.name)]) for channel in format.channels]
    is_alpha_last = swap_of(format) in (STANDARD, ALTERNATE)
    alpha = ends[-1] if len(ends) in (1, 3) else ends.pop(-is_alpha_last)
    if alpha is None or ends[0] is None or len(set(ends)) > 1 or (only_zero and (alpha or ends[0])):
        return None
    return ends[0] << 7 | alpha << 6


def _constant_key_gfx11(format: TexelFormat, colour: Sequence[int]) -> int | None:
    pixel, size, last = packed(format, colour), 8 * format.block_bytes, format.channels[-1].bits
    everything = (1 << size) - 1
    keys = {0: 0x00, everything: 0x02}
    for width, one, key in ((16, _HALF_ONE, 0x04), (32, _SINGLE_ONE, 0x06)):
        if size >= width:
            keys[everything // ((1 << width) - 1) * one] = key
    if format.widths in ("8_8", "8_8_8_8", "16_16_16_16"):
        keys |= {everything & ~(everything >> last): 0x08, everything >> last: 0x0A}
    return keys.get(pixel)
