"""Facts about the registers that describe render targets."""

import re

# Those that the colour block can write, by their channels' widths.
COLOUR_FORMATS = (
    "8", "16", "32", "8_8", "16_16", "32_32", "5_6_5", "10_11_11", "1_5_5_5", "5_5_5_1", "4_4_4_4", "5_9_9_9",
    "8_8_8_8", "2_10_10_10", "10_10_10_2", "16_16_16_16", "32_32_32_32",
)  # fmt: skip
RENDER_CONTROLS = ("depth_clear_enable", "stencil_clear_enable", "depth_compress_disable", "stencil_compress_disable")
LARGEST_TARGET, MAX_LAYERS = 16384, 8192


def address_register(name: str) -> tuple[str | None, bool]:
    """For one that holds part of an address: the register with its low bits, and whether this one has the high bits."""
    match = re.fullmatch(r"(CB_COLOR\d_[CF]MASK)(_BASE_EXT)?|(\w+_BASE)(_EXT|_HI)?", name)
    return (match[1] or match[3], bool(match[2] or match[4])) if match else (None, False)
