"""Blending, write masks and logic operations, with the hints that let RB+ skip work.

In RADV: radv_emit_color_blend, radv_emit_rbplus_state.
"""

from collections.abc import Iterator, Sequence

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX11
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.pipeline.exports import FP16, R32, SINT16, SNORM16, UINT16, UNORM16, is_dual_source
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, Exports
from pm4.lowering.state.graphics import NO_EQUATION
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.trace.objects.pipeline_create_info import LogicOp
from pm4.trace.state.draw_state import MAX_TARGETS, Blend, Formats, overwritten
from pm4.vk.formats import texel_format

# In the hardware's order. Gfx11 has dropped the two that have no name in Vulkan.
_FACTORS = (
    "ZERO", "ONE", "SRC_COLOR", "ONE_MINUS_SRC_COLOR", "SRC_ALPHA", "ONE_MINUS_SRC_ALPHA", "DST_ALPHA",
    "ONE_MINUS_DST_ALPHA", "DST_COLOR", "ONE_MINUS_DST_COLOR", "SRC_ALPHA_SATURATE", "", "", "CONSTANT_COLOR",
    "ONE_MINUS_CONSTANT_COLOR", "SRC1_COLOR", "ONE_MINUS_SRC1_COLOR", "SRC1_ALPHA", "ONE_MINUS_SRC1_ALPHA",
    "CONSTANT_ALPHA", "ONE_MINUS_CONSTANT_ALPHA",
)  # fmt: skip
_OPERATIONS = {"ADD": 0, "SUBTRACT": 1, "MIN": 2, "MAX": 3, "REVERSE_SUBTRACT": 4}
_MIRRORED = {"SUBTRACT": "REVERSE_SUBTRACT", "REVERSE_SUBTRACT": "SUBTRACT"}
# For which values of the source a factor keeps or drops its term, for colour and for alpha (SX_BLEND_OPT).
_HINTS = {
    "ZERO": (0, 0), "ONE": (1, 1), "SRC_COLOR": (2, 4), "ONE_MINUS_SRC_COLOR": (3, 5), "SRC_ALPHA": (4, 4),
    "ONE_MINUS_SRC_ALPHA": (5, 5), "SRC_ALPHA_SATURATE": (6, 1),
}  # fmt: skip
_DROPPED_AT_ALPHA_0, _NO_HINT, _NOT_BLENDED = 6, 7, 6
_COPY = 0xCC
RESOLVE_MODE = 3
# For RB+: the export formats that it can narrow to a target's format, that format's code, and its rounding error.
_SIXTEEN_BITS = (UNORM16, SNORM16, UINT16, SINT16)
_NARROWINGS: dict[str, tuple[tuple[int, ...], int, int]] = {
    **dict.fromkeys(("8", "8_8", "8_8_8_8"), ((FP16, UINT16, SINT16), 5, 6)),
    **dict.fromkeys(("16", "16_16"), (_SIXTEEN_BITS, 9, 0)),
    "32": ((R32,), 1, 0),
    "10_11_11": ((FP16,), 3, 0),
    "2_10_10_10": ((FP16,), 4, 2),
    "5_6_5": ((FP16,), 6, 10),
    "1_5_5_5": ((FP16,), 7, 12),
    "4_4_4_4": ((FP16,), 8, 14),
    "5_9_9_9": ((FP16,), 11, 0),
}
_ALSO_NARROWED = {"16": (FP16,), "16_16": (FP16,), "2_10_10_10": (UINT16, SINT16)}
_UNSET = (Blend(), Blend())
Equations = Sequence[tuple[Blend, Blend]]


def _simplified(blend: Blend, is_alpha: bool) -> Blend:
    """An equal equation. Source times destination is turned round, since a factor from the source can be a hint."""
    if blend.operation in ("MIN", "MAX"):
        return Blend("ONE", "ONE", blend.operation)
    if blend.destination == "ZERO" and (blend.source == "DST_COLOR" or (is_alpha and blend.source == "DST_ALPHA")):
        return Blend("ZERO", blend.source.replace("DST", "SRC"), _MIRRORED.get(blend.operation, blend.operation))
    return blend


def _control(chip: Chip, part: str, blend: Blend) -> dict[str, int]:
    factors = [factor for factor in _FACTORS if factor or chip.generation < GFX11]
    return {
        f"{part}_srcblend": factors.index(blend.source),
        f"{part}_destblend": factors.index(blend.destination),
        f"{part}_comb_fcn": _OPERATIONS.get(blend.operation, 0),
    }


def _hints(part: str, blend: Blend) -> dict[str, int]:
    source, destination = (_HINTS.get(factor, (_NO_HINT,) * 2)[part == "alpha"] for factor in blend[:2])
    if "DST" in blend.source or blend.source == "SRC_ALPHA_SATURATE":
        destination = _NO_HINT
    if (
        part == "color"
        and blend.source == "SRC_ALPHA_SATURATE"
        and blend.destination in ("ZERO", "SRC_ALPHA", blend.source)
    ):
        destination = _DROPPED_AT_ALPHA_0
    return {
        f"{part}_src_opt": source,
        f"{part}_dst_opt": destination,
        f"{part}_comb_fcn": _OPERATIONS.get(blend.operation, 0) + 1,
    }


def blend(
    chip: Chip,
    driver: Driver,
    color_blend_enable: Sequence[int],
    color_blend_equation: Equations,
    logic_op_enable: int,
    alpha_to_coverage_enable: int,
    formats: Formats,
) -> Iterator[Write]:
    is_dual = is_dual_source(color_blend_equation[0])
    controls, hints = [dict[str, int]() for _ in color_blend_enable], [dict[str, int]() for _ in color_blend_enable]
    for i, name in enumerate(overwritten(("UNDEFINED",) * MAX_TARGETS, 0, formats.colours)[: 1 if is_dual else None]):
        colour, alpha = (_simplified(blend, bool(half)) for half, blend in enumerate(color_blend_equation[i]))
        if logic_op_enable and (texel_format(name).is_float or texel_format(name).numeric == "SRGB"):
            controls[i] = {"disable_rop3": 1}
        elif (
            color_blend_enable[i]
            and (color_blend_equation[i] == NO_EQUATION or (name, color_blend_equation[i]) == ("UNDEFINED", _UNSET))
            and driver.does(Behaviour.DIRTIES_ON_CHANGE)
        ):
            continue  # The driver works an equation out when it is set, and this one never was.
        elif color_blend_enable[i]:
            controls[i] = {"enable": 1, **_control(chip, "color", colour)}
            controls[i] |= {"separate_alpha_blend": 1, **_control(chip, "alpha", alpha)} if alpha != colour else {}
            hints[i] = _hints("color", colour) | _hints("alpha", alpha)
        else:
            hints[i] = {"color_comb_fcn": _NOT_BLENDED, "alpha_comb_fcn": _NOT_BLENDED}
    if is_dual or (alpha_to_coverage_enable and chip.generation >= GFX11):
        hints[0] = {}
    blended = [str(i) for i, control in enumerate(controls) if "enable" in control]
    yield Write(
        "CB_BLEND0_CONTROL", controls, f"blend into target {', '.join(blended)}" if blended else "no target is blended"
    )
    if chip.has_rbplus:
        yield Write("SX_MRT0_BLEND_OPT", hints, "say for which colours blending can be skipped")


def constants(blend_constants: Sequence[int]) -> Iterator[Write]:
    yield Write("CB_BLEND_RED", blend_constants, "give the constant colour of blending")


def _rop3(operation: str) -> int:
    """Vulkan's number is the truth table from its other end."""
    return int(f"{LogicOp(operation).number:04b}"[::-1], 2) * 0x11


def colour_control(
    chip: Chip,
    driver: Driver,
    formats: Formats,
    logic_op_enable: int,
    logic_op: str,
    color_write_mask: Sequence[int],
    color_blend_equation: Equations,
    colour_mode: int,
) -> Iterator[Write]:
    is_unused = not formats.colours and driver.does(Behaviour.SWITCHES_COLOUR_OFF)
    is_too_much_for_rbplus = is_dual_source(color_blend_equation[0]) or logic_op_enable or colour_mode == RESOLVE_MODE
    fields = {
        "rop3": _rop3(logic_op) if logic_op_enable else _COPY,
        "disable_dual_quad": chip.has_rbplus and is_too_much_for_rbplus,
        "mode": colour_mode or (any(color_write_mask) and not is_unused),
    }
    yield Write("CB_COLOR_CONTROL", [fields], "say what the colour block does with a pixel")


def target_mask(color_write_mask: Sequence[int], color_write_enable: Sequence[int]) -> int:
    return sum(
        mask << 4 * i for i, (mask, is_on) in enumerate(zip(color_write_mask, color_write_enable, strict=True)) if is_on
    )


def write_masks(color_write_mask: Sequence[int], color_write_enable: Sequence[int]) -> Iterator[Write]:
    yield Write(
        "CB_TARGET_MASK",
        [target_mask(color_write_mask, color_write_enable)],
        "say which channels of each target are written",
    )


def _maybe_estimated(exports: Exports, *values: int) -> list[Number]:
    return [Estimate(value, COMPILER) if exports.is_estimated else value for value in values]


def exported(exports: Exports) -> Iterator[Write]:
    listed = sum(export << 4 * i for i, export in enumerate(filter(None, exports.colours)))
    yield Write(
        "CB_SHADER_MASK", _maybe_estimated(exports, exports.mask), "say which channels the pixel shader puts out"
    )
    yield Write(
        "SPI_SHADER_Z_FORMAT",
        _maybe_estimated(exports, exports.depth, listed),
        "say in which formats it puts out depth and colours",
    )


def rbplus(
    chip: Chip, driver: Driver, colour_formats: Sequence[str | None], color_write_mask: Sequence[int], exports: Exports
) -> Iterator[Write]:
    narrowed = errors = unused = 0
    for i, (name, mask, export) in enumerate(zip(colour_formats, color_write_mask, exports.colours, strict=False)):
        if name is None:
            narrowed |= 1 << 4 * i
            continue
        format = texel_format(name)
        able, code, error = _NARROWINGS.get(format.widths, ((), 0, 0))
        if driver.does(Behaviour.NARROWS_MORE_FORMATS):
            able += _ALSO_NARROWED.get(format.widths, ())
        if export in able:
            narrowed |= code << 4 * i
            errors |= (0 if format.numeric == "SRGB" else error) << 4 * i
        has_colour = export and mask & 7 and format.order != "A"
        has_alpha = (export and mask & 8 and "A" in format.order) or (has_colour and "E" in format.order)
        unused |= ((not has_colour) | (not has_alpha) << 1) << 4 * i
    if driver.does(Behaviour.SPEEDS_UP_DEPTH_ONLY):
        narrowed = narrowed or _NARROWINGS["32"][1]
    if chip.allows_rbplus:
        yield Write(
            "SX_PS_DOWNCONVERT",
            _maybe_estimated(exports, narrowed, errors, unused),
            "let RB+ narrow colours early, to write two quads at once",
            True,
        )
