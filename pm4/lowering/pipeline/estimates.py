"""A graphics pipeline where no probe has told it: the usual programs and registers, with estimated values."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.hardware.gpus import Target
from pm4.hardware.registers import registers_of
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, EVALUATION, FRAGMENT, GEOMETRY, VERTEX
from pm4.lowering.pipeline.program import INLINE_BESIDE_POINTER
from pm4.packets.language.parts import ANYWHERE, Where, only, since, until
from pm4.trace.graphics_facts import PipelineFacts, ProgramFacts, RegisterRun

_USER_DATA = "SPI_SHADER_USER_DATA_{}_"
_RINGS = 2  # The first registers of a stage that is not merged, which point at the driver's rings.
# The writes that set up each hardware stage: where, the first register, and how many. {} is the stage of the code.
_Rows = tuple[tuple[Where, str, int], ...]
_WHOLE: _Rows = ((ANYWHERE, "SPI_SHADER_PGM_LO_{}", 4),)
_ROWS: dict[str, _Rows] = {
    "LS": ((ANYWHERE, "SPI_SHADER_PGM_LO_LS", 1), (ANYWHERE, "SPI_SHADER_PGM_RSRC1_LS", 1)),
    "HS": (
        (until(GFX8), "SPI_SHADER_PGM_LO_HS", 4),
        (since(GFX9), "SPI_SHADER_PGM_LO_LS", 1),
        (since(GFX9), "SPI_SHADER_PGM_RSRC1_HS", 1),
    ),
    "ES": _WHOLE,
    "GS": (
        (ANYWHERE, "VGT_GSVS_RING_OFFSET_1", 3),
        (ANYWHERE, "VGT_GSVS_RING_ITEMSIZE", 1),
        (ANYWHERE, "VGT_GS_VERT_ITEMSIZE", 4),
        (ANYWHERE, "VGT_GS_INSTANCE_CNT", 1),
        (since(GFX9), "SPI_SHADER_PGM_LO_ES", 1),
        (since(GFX9), "SPI_SHADER_PGM_RSRC1_GS", 2),
        (since(GFX9), "VGT_GS_ONCHIP_CNTL", 1),
        (only(GFX9), "VGT_GS_MAX_PRIMS_PER_SUBGROUP", 1),
        (until(GFX8), "SPI_SHADER_PGM_LO_GS", 4),
        (until(GFX8), "VGT_ESGS_RING_ITEMSIZE", 1),
        (since(GFX7), "SPI_SHADER_PGM_RSRC3_GS", 1),
        (since(GFX10), "SPI_SHADER_PGM_RSRC4_GS", 1),
    ),
    "VS": (
        *_WHOLE,
        (ANYWHERE, "SPI_VS_OUT_CONFIG", 1),
        (ANYWHERE, "SPI_SHADER_POS_FORMAT", 1),
        (ANYWHERE, "PA_CL_VS_OUT_CNTL", 1),
        (until(GFX8), "VGT_REUSE_OFF", 1),
        (since(GFX7), "SPI_SHADER_PGM_RSRC3_VS", 1),
        (since(GFX7), "SPI_SHADER_LATE_ALLOC_VS", 1),
        (since(GFX10), "GE_PC_ALLOC", 1),
    ),
    "NGG": (
        (ANYWHERE, "SPI_SHADER_PGM_LO_ES", 1),
        (ANYWHERE, "SPI_SHADER_PGM_RSRC1_GS", 2),
        (ANYWHERE, "PA_CL_VS_OUT_CNTL", 1),
        (ANYWHERE, "VGT_GS_INSTANCE_CNT", 1),
        (ANYWHERE, "VGT_PRIMITIVEID_EN", 1),
        (ANYWHERE, "SPI_SHADER_IDX_FORMAT", 2),
        (until(GFX11_5), "SPI_VS_OUT_CONFIG", 1),
        (ANYWHERE, "GE_MAX_OUTPUT_PER_SUBGROUP", 1),
        (ANYWHERE, "GE_NGG_SUBGRP_CNTL", 1),
        (until(GFX10_3), "VGT_GS_ONCHIP_CNTL", 1),
        (ANYWHERE, "GE_CNTL", 1),
        (until(GFX11_5), "SPI_SHADER_PGM_RSRC3_GS", 1),
        (ANYWHERE, "SPI_SHADER_PGM_RSRC4_GS", 1),
        (until(GFX11_5), "GE_PC_ALLOC", 1),
    ),
    "PS": (
        *_WHOLE,
        (ANYWHERE, "SPI_PS_INPUT_ENA", 2),
        (until(GFX10), "SPI_PS_IN_CONTROL", 1),
        (since(GFX11), "SPI_PS_IN_CONTROL", 1),
        (only(GFX9, GFX10_3), "PA_SC_SHADER_CONTROL", 1),
        (only(GFX10_3), "SPI_PS_IN_CONTROL", 1),
        (since(GFX12), "PA_SC_HISZ_CONTROL", 1),
    ),
}


class HardwareStage(NamedTuple):
    """A hardware stage, and the Vulkan stages that it runs."""

    name: str
    stages: int

    def prefix(self, chip: Chip) -> str:
        name = "GS" if self.name == "NGG" else self.name
        return _USER_DATA.format({"HS": "LS", "GS": "ES"}.get(name, name) if chip.generation == GFX9 else name)


def hardware_stages(stages: int, is_ngg: bool, chip: Chip) -> list[HardwareStage]:
    def pair(first: HardwareStage, second: HardwareStage) -> list[HardwareStage]:
        return [second._replace(stages=first.stages | second.stages)] if chip.merges_stages else [first, second]

    found = pair(HardwareStage("LS", VERTEX), HardwareStage("HS", CONTROL)) if stages & CONTROL else []
    last = EVALUATION if stages & CONTROL else VERTEX
    if is_ngg:
        found.append(HardwareStage("NGG", last | stages & GEOMETRY))
    elif stages & GEOMETRY:
        found += [*pair(HardwareStage("ES", last), HardwareStage("GS", GEOMETRY)), HardwareStage("VS", 0)]
    else:
        found.append(HardwareStage("VS", last))
    return [*found, HardwareStage("PS", FRAGMENT)]


class StageInputs(NamedTuple):
    """What a Vulkan stage wants in user data. `slots` are those before the sets, and `late_slots` those at the end."""

    sets: frozenset[int] = frozenset()
    inline: frozenset[int] = frozenset()
    has_push_pointer: bool = False
    slots: tuple[str, ...] = ()
    late_slots: tuple[str, ...] = ()


_WIDTHS = {"prolog": 2, "culling_viewport": 4}


def _program(hardware: HardwareStage, inputs: Mapping[int, StageInputs], chip: Chip) -> ProgramFacts:
    """Give each input its registers, in the order of radv_declare_shader_args."""
    own = [each for stage, each in inputs.items() if stage & hardware.stages]
    is_merged = hardware.name == "NGG" or hardware.stages.bit_count() > 1
    first, most = (0, 32) if is_merged else (_RINGS, 32 if chip.merges_stages else 16)
    early, late = (
        [slot for each in own for slot in each.slots],
        list(dict.fromkeys(slot for each in own for slot in each.late_slots)),
    )
    sets, inline = (
        sorted({number for each in own for number in each.sets}),
        sorted({i for each in own for i in each.inline}),
    )
    free = most - first - sum(_WIDTHS.get(each, 1) for each in early + late) - 1
    middle = [f"set{number}" for number in sets] if len(sets) <= free else ["sets"]
    if any(each.has_push_pointer for each in own) or len(inline) > free - len(middle) + 1:
        inline = inline[: max(min(free - len(middle), INLINE_BESIDE_POINTER), 0)]
        middle.append("push")
    order = [*early, *middle, "inline", *late]
    starts = accumulate((len(inline) if each == "inline" else _WIDTHS.get(each, 1) for each in order), initial=first)
    return ProgramFacts(
        hardware.stages,
        "",
        hardware.prefix(chip),
        user_data=dict(zip(order, starts, strict=False)),
        inline_push_constants=inline,
    )


def _stages_enabled(stages: int, is_ngg: bool, target: Target) -> int:
    has_patches, has_geometry = bool(stages & CONTROL), bool(stages & GEOMETRY)
    fields = {
        "ls_en": has_patches,
        "hs_en": has_patches,
        "gs_en": has_geometry,
        "primgen_en": is_ngg,
        "es_en": (is_ngg or has_geometry) * (2 - has_patches),
    }
    fields["vs_en"] = 0 if is_ngg else 2 if has_geometry else has_patches
    return sum(
        each.place(fields[each.name])
        for each in registers_of(target.gpu)["VGT_SHADER_STAGES_EN"].fields
        if each.name in fields
    )


def usual_setup(inputs: Mapping[int, StageInputs], varyings: int, is_ngg: bool, target: Target) -> PipelineFacts:
    """`inputs` has each Vulkan stage. The values of the writes are stand-ins."""
    chip, stages, programs, rows = target.gpu.chip, sum(inputs), [], list[tuple[str, int]]()
    for hardware in hardware_stages(stages, is_ngg, chip):
        own = [
            (name.format(hardware.name), count) for where, name, count in _ROWS[hardware.name] if where.holds(target)
        ]
        programs.append(_program(hardware, inputs, chip))
        programs[-1].code_register = next(name for name, _ in own if "_PGM_LO_" in name)
        rows += [("VGT_GS_MAX_VERT_OUT", 1)] * (hardware.name == "PS" and bool(stages & GEOMETRY)) + own
    last = (
        ("SPI_PS_INPUT_CNTL_0", varyings),
        ("SPI_SHADER_GS_OUT_CONFIG_PS", chip.generation >= GFX12),
        ("VGT_PRIMITIVEID_EN", not is_ngg),
        ("VGT_GS_MODE", not is_ngg),
        ("VGT_REUSE_OFF", chip.generation == GFX10_3),
        (
            "VGT_VERTEX_REUSE_BLOCK_CNTL",
            chip.generation == GFX9 or (chip.generation == GFX8 and chip.has_distributed_tessellation),
        ),
        ("VGT_SHADER_STAGES_EN", 1),
        ("VGT_DRAW_PAYLOAD_CNTL", chip.has_shading_rates),
        ("DB_VRS_OVERRIDE_CNTL", chip.generation == GFX10_3),
    )
    values = {"VGT_SHADER_STAGES_EN": _stages_enabled(stages, is_ngg, target)}
    return PipelineFacts(
        programs, [(name, [values.get(name, 0)] * count) for name, count in (*rows, *last) if count], {}
    )


def usual_patches(points: int, output_points: int, chip: Chip) -> list[RegisterRun]:
    count = max(min(64 // max(points, output_points, 1), 64), 1)
    return [
        ("VGT_LS_HS_CONFIG", [count | (points & 63) << 8 | (output_points & 63) << 14]),
        ("SPI_SHADER_PGM_RSRC2_HS" if chip.merges_stages else "SPI_SHADER_PGM_RSRC2_LS", [0]),
    ]


def uses_ngg(writes: Iterable[RegisterRun]) -> bool:
    return any(first == "GE_NGG_SUBGRP_CNTL" for first, _ in writes)
