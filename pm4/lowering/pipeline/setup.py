"""Making a `GraphicsPipeline` of a trace's pipeline, from the facts of a probe or else from estimates."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pm4.hardware.chips import DMA_ALIGNMENT
from pm4.hardware.gpus import Target
from pm4.hardware.registers import CONTEXT, registers_of
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.pipeline.compute_program import CODE_LENGTH
from pm4.lowering.pipeline.estimates import StageInputs, uses_ngg, usual_patches, usual_setup
from pm4.lowering.pipeline.exports import exports_for
from pm4.lowering.pipeline.graphics_pipeline import (
    COMPILER,
    CONTROL,
    EVALUATION,
    FRAGMENT,
    GEOMETRY,
    VERTEX,
    Exports,
    GraphicsPipeline,
    Patches,
)
from pm4.lowering.pipeline.program import Program, UserData
from pm4.shader.model import Shader, StageInterface
from pm4.support.dwords import align_up
from pm4.trace.graphics_facts import PipelineFacts, RegisterRun
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import GraphicsPipelineLibrary, MultisampleState, VertexInputState
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.resources import PipelineLayout
from pm4.trace.state.draw_state import MAX_TARGETS, dynamic_keys, formats_of, pipeline_state

_EPILOG_STATE = {
    "color_blend_enable",
    "color_write_mask",
    "color_blend_equation",
    "alpha_to_coverage_enable",
    "alpha_to_one_enable",
}
_UNTRACKED = ("PA_SC_HISZ_CONTROL",)
_REASONS = (
    ("_PGM_LO_", "point at the code of {program}"),
    ("_PGM_RSRC[12]", "say what each wave of {pipeline} needs"),
    ("_PGM_RSRC|LATE_ALLOC|PC_ALLOC", "say where waves may run, and how early they may start"),
    ("SPI_PS_INPUT_CNTL", "tie each input of the pixel shader to an output of the stage before it"),
    ("SPI_PS_|PA_SC_", "say which inputs the pixel shader has"),
    ("_OUT_C|_FORMAT|MAX_VERT_OUT", "say what the last stage before the rasteriser puts out"),
    ("STAGES_EN", "switch on the hardware stages that {pipeline} uses"),
    ("VRS|PAYLOAD", "say whether pixels may be shaded coarsely"),
    ("LS_HS_CONFIG", "say how many patches a work-group has, and how many control points each"),
    ("USER_DATA", "tell the tessellation shaders how patches lie in memory"),
    ("", "say how vertices and primitives are grouped into waves"),
)
_STAGE_NAMES = {
    VERTEX: "vertex",
    CONTROL: "control",
    EVALUATION: "evaluation",
    GEOMETRY: "geometry",
    FRAGMENT: "fragment",
}


def _role(stages: int) -> str:
    return " and ".join(name for stage, name in _STAGE_NAMES.items() if stages & stage) or "copy"


def programs_from(
    name: str, facts: PipelineFacts, addresses: AddressSpace, shaders: Mapping[int, Shader | None], **shared: Any
) -> list[Program]:
    """One for each of the facts' programs. Those with the same code may have one address."""
    programs = []
    for each in facts.programs:
        at, title = each.user_data, f"the {_role(each.stages)} shader of {name}"
        sets = {int(key[3:]): register for key, register in at.items() if re.fullmatch(r"set\d+", key)}
        inline = tuple(each.inline_push_constants)
        first, *later = [shader for stage, shader in shaders.items() if stage & each.stages] or [None]
        programs.append(
            Program(
                name=title,
                shader=first,
                merged=tuple(filter(None, later)),
                address=addresses.alloc_32bit(f"the code of {title}", 4096, each.code_hash or None),
                code_bytes=each.prefetch_size or Estimate(DMA_ALIGNMENT, CODE_LENGTH),
                user_data_prefix=each.user_data_prefix,
                user_data=UserData(
                    sets,
                    at.get("sets"),
                    at.get("push"),
                    at.get("inline", 0),
                    inline,
                    None,
                    0,
                    at.get("dynamic", at.get("push")),
                ),
                slots=at,
                code_register=each.code_register,
                code_hash=each.code_hash,
                instance=each.instance,
                vertex_descriptors=facts.vertex_descriptors,
                code_size=each.code_size,
                **shared,
            )
        )
    return programs


def writes_from(
    runs: Iterable[RegisterRun], name: str, code: Mapping[str, Program], target: Target, known: Mapping[str, int] | None
) -> list[Write]:
    """`code` has the program that each register points at. With `known`, only the values that it has are facts."""
    table, writes = registers_of(target.gpu), []
    for first, given in runs:
        start, values = table[first].offset, list[Number]()
        for i, value in enumerate(given):
            register = table.at(start + 4 * i).name
            if register in code:
                values.append(code[register].address.bits(8, 32))
            elif "_PGM_HI_" in register:
                values.append(target.gpu.chip.address32_base >> 40 & 0xFF)
            else:
                values.append(value if known is None else known.get(register, Estimate(value, COMPILER)))
        why = next(text for pattern, text in _REASONS if re.search(pattern, first))
        why = why.format(pipeline=name, program=code[first].name if first in code else "its prolog")
        writes.append(Write(first, values, why, CONTEXT.holds(start) and first not in _UNTRACKED))
    return writes


def assembled(
    name: str,
    facts: PipelineFacts,
    programs: list[Program],
    target: Target,
    known: Mapping[str, int] | None,
    **rest: Any,
) -> GraphicsPipeline:
    held = list(zip(facts.programs, programs, strict=True))
    return GraphicsPipeline(
        name=name,
        programs={stage: program for stage in _STAGE_NAMES for each, program in held if each.stages & stage},
        copy_program=next((program for each, program in held if not each.stages), None),
        writes=writes_from(facts.writes, name, {each.code_register: program for each, program in held}, target, known),
        is_ngg=uses_ngg(facts.writes),
        vertex_descriptors=facts.vertex_descriptors,
        **rest,
    )


def has_epilog(pipeline: Pipeline) -> bool:
    """Whether the end of its pixel shader is compiled at draw time, since the targets or the blending were unknown."""
    shader, output = (
        GraphicsPipelineLibrary.of("FRAGMENT_SHADER"),
        GraphicsPipelineLibrary.of("FRAGMENT_OUTPUT_INTERFACE"),
    )
    return bool(dynamic_keys(pipeline) & _EPILOG_STATE) or any(
        each & shader and not each & output for each in pipeline.libraries
    )


def _inputs(trace: Trace, pipeline: Pipeline, stage: int, shader: Shader | None, is_last: bool) -> StageInputs:
    interface = shader.interface if shader else None
    if shader is None or interface is None:
        return StageInputs(slots=("base_vertex",) * (stage == VERTEX))
    is_fed = stage == VERTEX and bool(interface.inputs)
    early = {
        "prolog": is_fed and "vertex_input" in dynamic_keys(pipeline),
        "vertex_buffers": is_fed,
        "base_vertex": stage == VERTEX,
        "draw_id": "DRAW_INDEX" in interface.built_ins,
        "base_instance": stage == VERTEX
        and bool(
            interface.built_ins & {"INSTANCE_INDEX", "BASE_INSTANCE"}
            or "vertex_input" in dynamic_keys(pipeline)
            or any(
                each.input_rate == "INSTANCE"
                for each in (pipeline.vertex_input_state or VertexInputState()).vertex_binding_descriptions
            )
        ),
    }
    late = {
        "streamout": "XFB" in interface.modes and is_last,
        "view_index": bool(formats_of(trace, pipeline).view_mask) and (is_last or "VIEW_INDEX" in interface.built_ins),
        "epilog": stage == FRAGMENT and has_epilog(pipeline),
    }
    is_dynamic = any(
        each.is_dynamic and each.stage_flags & stage
        for number in shader.sets
        for each in trace.bindings(pipeline.layout, number)
    )
    return StageInputs(
        frozenset(shader.sets),
        shader.push_dwords,
        bool(shader.other_push_dwords) or is_dynamic,
        tuple(name for name, is_wanted in early.items() if is_wanted),
        tuple(name for name, is_wanted in late.items() if is_wanted),
    )


def _estimated(
    trace: Trace,
    pipeline: Pipeline,
    shaders: Mapping[int, Shader | None],
    interfaces: Mapping[int, StageInterface],
    target: Target,
) -> PipelineFacts:
    chip, stages = target.gpu.chip, {VERTEX: None, **shaders, FRAGMENT: shaders.get(FRAGMENT)}
    last = max(each for each in stages if each != FRAGMENT)
    inputs = {stage: _inputs(trace, pipeline, stage, each, stage == last) for stage, each in stages.items()}
    is_ngg = chip.has_ngg and (chip.has_ngg_streamout or "streamout" not in inputs[last].late_slots)
    facts = usual_setup(inputs, len(interfaces[FRAGMENT].inputs) if FRAGMENT in interfaces else 0, is_ngg, target)
    facts.vertex_descriptors = len(interfaces[VERTEX].inputs) if VERTEX in interfaces else 0
    first = facts.programs[0]
    if "prolog" in first.user_data:
        facts.prolog_writes = [(first.code_register, [0])]
    return facts


def _probed_exports(registers: Mapping[str, int]) -> Exports:
    """The register lists only the formats of the targets that are written."""
    packed, mask = registers["SPI_SHADER_COL_FORMAT"], registers["CB_SHADER_MASK"]
    listed = (packed >> 4 * i & 15 for i in range(MAX_TARGETS))
    colours = tuple(next(listed) if mask >> 4 * i & 15 or not mask else 0 for i in range(MAX_TARGETS))
    return Exports(colours, registers["SPI_SHADER_Z_FORMAT"], mask)


def _as_compiled(fragment: StageInterface, facts: PipelineFacts, target: Target) -> StageInterface:
    """What is declared may have been compiled away."""
    table = registers_of(target.gpu)
    control = table["DB_SHADER_CONTROL"].unpack(facts.registers["DB_SHADER_CONTROL"])
    gone = {"FRAG_DEPTH": not control["z_export_enable"], "SAMPLE_MASK": facts.shades_once}
    return fragment._replace(
        built_ins=frozenset(each for each in fragment.built_ins if not gone.get(each)),
        can_discard=bool(control["kill_enable"]),
        is_per_sample=fragment.is_per_sample and not facts.shades_once,
    )


def graphics_pipeline(
    trace: Trace, name: str, target: Target, addresses: AddressSpace, probed: PipelineFacts | None
) -> GraphicsPipeline:
    pipeline, chip = trace.pipelines[name], target.gpu.chip
    shaders = trace.shaders(name) if pipeline.stages else {}
    interfaces = {stage: each.interface for stage, each in shaders.items() if each and each.interface}
    if (
        probed
        and (fragment := interfaces.pop(FRAGMENT, None))
        and any(each.stages & FRAGMENT for each in probed.programs)
    ):
        interfaces[FRAGMENT] = _as_compiled(fragment, probed, target)
    facts = probed or _estimated(trace, pipeline, shaders, interfaces, target)
    known: dict[str, int] | None = None if probed else {}
    layout, formats = trace.pipeline_layouts.get(pipeline.layout) or PipelineLayout(), formats_of(trace, pipeline)
    bindings = [each for i in range(len(layout.set_layouts)) for each in trace.bindings(pipeline.layout, i)]
    programs = programs_from(
        name,
        facts,
        addresses,
        shaders,
        push_bytes=align_up(layout.push_constant_size, 16),
        dynamic_buffers=sum(each.descriptor_count for each in bindings if each.is_dynamic),
        has_facts=bool(probed),
        has_estimated_slots=not probed,
    )
    state, samples = pipeline_state(pipeline, formats), pipeline.multisample_state or MultisampleState()
    may_rasterise = not state["rasterizer_discard_enable"] or "rasterizer_discard_enable" in dynamic_keys(pipeline)
    usual_exports = exports_for(state, formats.colours, interfaces.get(FRAGMENT), chip)._replace(is_estimated=True)

    def patches(points: int) -> Patches:
        runs = facts.tessellation.get(points)
        usual = usual_patches(points, made.modes(CONTROL | EVALUATION).get("OUTPUT_VERTICES", 0), chip)
        count = (runs or usual)[0][1][0] & 0xFF
        writes = [
            each._replace(is_tracked=False)
            for each in writes_from(runs or usual, name, {}, target, None if runs else {})
        ]
        return Patches(writes, count if runs else Estimate(count, COMPILER))

    groups = dict(facts.writes).get("VGT_GS_ONCHIP_CNTL", [0])[0] >> 11 & 0x7FF
    made = assembled(
        name,
        facts,
        programs,
        target,
        known,
        exports=_probed_exports(facts.registers) if probed else usual_exports,
        shader_control=facts.registers.get("DB_SHADER_CONTROL", Estimate(0x10, COMPILER)),
        is_estimated=not probed,
        prolog_writes=writes_from(facts.prolog_writes, name, {}, target, known),
        epilog_writes=writes_from(facts.epilog_writes, name, {}, target, known),
        patches=cache(patches),
        primitives_per_group=groups if probed else Estimate(64, COMPILER),
        interfaces=interfaces,
        sample_shading=samples.min_sample_shading if samples.sample_shading_enable and may_rasterise else None,
    )
    made.take_state(state, dynamic_keys(pipeline), formats, pipeline.is_of_shader_objects)
    return made
