"""How colours travel from a pixel shader to a target: the target's format as the hardware has it, and the export's."""

from collections.abc import Sequence

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX11
from pm4.lowering.pipeline.graphics_pipeline import Exports
from pm4.shader.model import StageInterface
from pm4.trace.state.draw_state import MAX_TARGETS, Blend, DrawState, overwritten
from pm4.vk.formats import TexelFormat, texel_format

ZERO, R32, GR32, AR32, FP16, UNORM16, SNORM16, UINT16, SINT16, ABGR32 = range(10)  # Of SPI_SHADER_COL_FORMAT.
EXPORT_NAMES = ("ZERO", "R32", "GR32", "AR32", "FP16", "UNORM16", "SNORM16", "UINT16", "SINT16", "ABGR32")
STANDARD, ALTERNATE, REVERSED, ALTERNATE_REVERSED = range(4)  # Of COMP_SWAP.
_SWAPS = {
    "BGRA": ALTERNATE,
    "ARGB": ALTERNATE_REVERSED,
    "A": ALTERNATE_REVERSED,
    **dict.fromkeys(("ABGR", "BGR", "GR"), REVERSED),
}
_CHANNELS = {ZERO: 0, R32: 1, GR32: 3, AR32: 9}
_NEEDS_ALPHA = ("SRC_ALPHA", "ONE_MINUS_SRC_ALPHA", "SRC_ALPHA_SATURATE")


def swap_of(format: TexelFormat) -> int:
    return _SWAPS.get(format.order, STANDARD)


def export_format(name: str, chip: Chip, blends: bool = False, needs_alpha: bool = False) -> int:
    """The narrowest that loses nothing (ac_choose_spi_color_formats)."""
    format = texel_format(name)
    if not format.channels:
        return ZERO
    width, count = max(channel.bits for channel in format.channels), len(format.channels)
    is_normalised = width == 16 and format.numeric.endswith("NORM")
    is_one_byte = format.widths == "8" and format.order == "R" and format.numeric != "SRGB" and not chip.allows_rbplus
    if width >= 32 or (is_normalised and blends) or (is_one_byte and not needs_alpha):
        if count == 1:
            return AR32 if needs_alpha else R32
        return GR32 if count == 2 and not needs_alpha else ABGR32
    return {"UINT": UINT16, "SINT": SINT16, **({"UNORM": UNORM16, "SNORM": SNORM16} if is_normalised else {})}.get(
        format.numeric, FP16
    )


def is_dual_source(equation: tuple[Blend, Blend]) -> bool:
    return any(
        "SRC1" in blend.source + blend.destination for blend in equation if blend.operation not in ("MIN", "MAX")
    )


def _reads_alpha(blend: Blend) -> bool:
    return blend.operation not in ("MIN", "MAX") and (blend.source in _NEEDS_ALPHA or blend.destination in _NEEDS_ALPHA)


def _depth_export(state: DrawState, fragment: StageInterface, chip: Chip) -> int:
    """Alpha goes along for coverage where the colour's own cannot serve."""
    has_depth, has_more = "FRAG_DEPTH" in fragment.built_ins, "FRAG_STENCIL_REF" in fragment.built_ins
    needs_own_alpha = state.alpha_to_one_enable or (chip.generation >= GFX11 and (has_depth or has_more))
    if state.alpha_to_coverage_enable and needs_own_alpha and 0 in fragment.outputs:
        return ABGR32 if has_more else AR32
    return GR32 if has_more else R32 if has_depth else ZERO


def alpha_needs(state: DrawState) -> list[bool]:
    """For each target, whether blending or coverage reads the alpha that the shader exports."""
    needs = [_reads_alpha(colour) for colour, _ in state.color_blend_equation]
    needs[0] |= bool(state.alpha_to_coverage_enable)
    return needs


def exports_for(state: DrawState, formats: Sequence[str], fragment: StageInterface | None, chip: Chip) -> Exports:
    """What a pixel shader exports to these targets."""
    colours, written = [ZERO] * MAX_TARGETS, fragment.outputs if fragment else ()
    needs_alpha = alpha_needs(state)
    for i, name in enumerate(formats[:MAX_TARGETS]):
        location = state.color_attachment_locations[i] if i < len(state.color_attachment_locations) else i
        if location in written and state.color_write_mask[i]:
            colours[i] = export_format(name, chip, bool(state.color_blend_enable[i]), needs_alpha[i])
    if needs_alpha[0] and 0 in written:
        colours[0] = colours[0] or AR32
    if is_dual_source(state.color_blend_equation[0]):
        colours[1] = colours[0]
    mask = sum(_CHANNELS.get(export, 15) << 4 * i for i, export in enumerate(colours))
    return never_silent(
        Exports(tuple(colours), _depth_export(state, fragment, chip) if fragment else ZERO, mask), fragment, chip
    )


def never_silent(exports: Exports, fragment: StageInterface | None, chip: Chip) -> Exports:
    """Some pixel shaders have to export something, even if no target takes it."""
    must_export = not chip.has_ngg or (fragment is not None and fragment.can_discard)
    if fragment is None or any(exports.colours) or exports.depth or not must_export:
        return exports
    return exports._replace(colours=overwritten(exports.colours, 0, [R32]))
