"""Making a `GraphicsPipeline` from a probe's facts, or else from estimates (radv_graphics_pipeline_init)."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec

from pm4.hardware.chips import DMA_ALIGNMENT, Chip
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import CONTEXT, registers_of
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.pipeline.compute_program import CODE_LENGTH, ComputeProgram, adapted_program
from pm4.lowering.pipeline.estimates import estimated_facts, usual_patches
from pm4.lowering.pipeline.exports import exports_for, never_silent
from pm4.lowering.pipeline.graphics_pipeline import (
    COMPILER,
    CONTROL,
    COVERAGE,
    EVALUATION,
    FIXED_POSITION,
    FLOAT_POSITION,
    FRAGMENT,
    GEOMETRY,
    MESH,
    TASK,
    VERTEX,
    Exports,
    GraphicsPipeline,
    Patches,
)
from pm4.lowering.pipeline.program import Program, copied_push_bytes
from pm4.lowering.pipeline.stages import NamedRun, place_stages, shader_runs, shading_override, uses_ngg
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.facts import PipelineFacts
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import ComputeShader, Shader, StageInterface
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import MultisampleState
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.resources import PipelineLayout
from pm4.trace.objects.shaders import as_one_dispatch
from pm4.trace.state.draw_state import MAX_TARGETS, dynamic_keys, formats_of, pipeline_state

_UNTRACKED = ("PA_SC_HISZ_CONTROL",)
_REASONS = (
    ("_PGM_LO_", "point at the code of {program}"),
    ("_PGM_RSRC[12]", "say what each wave of {pipeline} needs"),
    ("_PGM_RSRC|LATE_ALLOC|PC_ALLOC", "say where waves may run, and how early they may start"),
    ("SPI_PS_INPUT_CNTL", "tie each input of the pixel shader to an output of the stage before it"),
    ("SPI_PS_|PA_SC_", "say which inputs the pixel shader has"),
    ("_OUT_C|_FORMAT|MAX_VERT_OUT", "say what the last stage before the rasteriser puts out"),
    ("PRIM.*_TYPE", "mesh shaders have no vertices to assemble, and put out primitives of their own"),
    ("MESHLET", "say how large a work-group of the mesh shader is, and how much it puts out"),
    ("STAGES_EN", "switch on the hardware stages that {pipeline} uses"),
    ("VRS|PAYLOAD", "say whether pixels may be shaded coarsely"),
    ("LS_HS_CONFIG", "say how many patches a work-group has, and how many control points each"),
    ("USER_DATA", "tell the shaders how vertices or patches lie in memory"),
    ("", "say how vertices and primitives are grouped into waves"),
)
_STAGE_NAMES = {
    VERTEX: "vertex",
    CONTROL: "control",
    EVALUATION: "evaluation",
    GEOMETRY: "geometry",
    FRAGMENT: "fragment",
    MESH: "mesh",
}


def _role(stages: int) -> str:
    return " and ".join(name for stage, name in _STAGE_NAMES.items() if stages & stage) or "copy"


@cache
def _reason(register: str) -> str:
    return next(text for pattern, text in _REASONS if re.search(pattern, register))


def register_writes(
    runs: Iterable[NamedRun], values: Mapping[str, Number], name: str, programs: Sequence[Program], gpu: Gpu
) -> list[Write]:
    """The writes of those registers of `runs` that have a value. A register for code gets its program's address."""
    code, writes, written = {program.code_register: program for program in programs}, [], set[str]()
    for run, is_paired in runs:
        names = [register for register in run if register in values or register in code or "_PGM_HI_" in register]
        if all("_PGM_HI_" in register for register in names) or written.issuperset(names):
            continue
        written.update(names)
        given: list[Number] = []
        for register in names:
            if register in code:
                given.append(code[register].address.bits(8, 32))
            elif "_PGM_HI_" in register:
                given.append(gpu.chip.address32_base >> 40 & 0xFF)
            else:
                given.append(values[register])
        why = _reason(names[0]).format(pipeline=name, program=code[names[0]].name if names[0] in code else "its prolog")
        is_tracked = CONTEXT.holds(registers_of(gpu)[names[0]].offset) and names[0] not in _UNTRACKED
        writes.append(Write(names[0], given, why, is_tracked, is_paired))
    return writes


def estimated(registers: Mapping[str, int]) -> dict[str, Number]:
    return {name: Estimate(value, COMPILER) for name, value in registers.items()}


def programs_from(
    name: str,
    facts: PipelineFacts,
    chip: Chip,
    addresses: AddressSpace,
    shaders: Mapping[int, Shader | None],
    **shared: Any,
) -> list[Program]:
    """A program for each of the facts'. Those with the same code may have one address."""
    programs, stages = [], sum(program.stages for program in facts.programs)
    for known, placed in zip(facts.programs, place_stages(stages, uses_ngg(facts.registers), chip), strict=False):
        title = f"the {_role(known.stages)} shader of {name}"
        first, *later = [shader for stage, shader in shaders.items() if stage & known.stages] or [None]
        programs.append(
            Program(
                name=title,
                shader=first,
                merged=tuple(filter(None, later)),
                address=addresses.alloc_32bit(f"the code of {title}", 4096, known.code_hash or None),
                code_bytes=known.prefetch_size or Estimate(DMA_ALIGNMENT, CODE_LENGTH),
                user_data_prefix=placed.user_data_prefix(chip),
                user_data=known.user_data,
                code_register=placed.code_register(chip),
                facts=known,
                vertex_descriptors=facts.vertex_descriptors,
                **shared,
            )
        )
    return programs


def _pixel_inputs(registers: Mapping[str, Number]) -> Number:
    given, declared = (registers.get(f"SPI_PS_INPUT_{name}", 0) for name in ("ENA", "ADDR"))
    if isinstance(given, int) and isinstance(declared, int):
        return given | declared & (FLOAT_POSITION | FIXED_POSITION | COVERAGE)
    return Estimate(0, COMPILER)


def assembled(
    name: str,
    facts: PipelineFacts,
    programs: list[Program],
    registers: Mapping[str, Number],
    gpu: Gpu,
    driver: Driver,
    **rest: Any,
) -> GraphicsPipeline:
    """The pipeline of these programs. `registers` has the values of those that set them up."""
    is_ngg = uses_ngg(facts.registers)
    placed = place_stages(sum(program.facts.stages for program in programs), is_ngg, gpu.chip)
    return GraphicsPipeline(
        name=name,
        programs={stage: program for stage in _STAGE_NAMES for program in programs if program.facts.stages & stage},
        copy_program=next((program for program in programs if not program.facts.stages), None),
        writes=register_writes(
            shader_runs(placed, [program.user_data for program in programs], gpu, driver),
            registers,
            name,
            programs,
            gpu,
        ),
        is_ngg=is_ngg,
        pixel_inputs=_pixel_inputs(registers),
        shading_override=shading_override(facts.registers),
        vertex_descriptors=facts.vertex_descriptors,
        shader_control=registers.get("DB_SHADER_CONTROL", Estimate(0x10, COMPILER)),
        **rest,
    )


def _probed_exports(registers: Mapping[str, int], fragment: StageInterface | None, chip: Chip) -> Exports:
    """The register lists only the formats of the targets that are written."""
    packed, mask = registers["SPI_SHADER_COL_FORMAT"], registers["CB_SHADER_MASK"]
    if not mask:
        return never_silent(Exports(depth=registers["SPI_SHADER_Z_FORMAT"]), fragment, chip)
    listed = (packed >> 4 * i & 15 for i in range(MAX_TARGETS))
    colours = tuple(next(listed) if mask >> 4 * i & 15 else 0 for i in range(MAX_TARGETS))
    return Exports(colours, registers["SPI_SHADER_Z_FORMAT"], mask)


def _as_compiled(fragment: StageInterface, facts: PipelineFacts, gpu: Gpu) -> StageInterface:
    """What is declared may have been compiled away."""
    table = registers_of(gpu)
    control = table["DB_SHADER_CONTROL"].unpack(facts.registers["DB_SHADER_CONTROL"])
    gone = {"FRAG_DEPTH": not control["z_export_enable"], "SAMPLE_MASK": facts.shades_once}
    return fragment._replace(
        built_ins=frozenset(built_in for built_in in fragment.built_ins if not gone.get(built_in)),
        can_discard=bool(control["kill_enable"]),
        is_per_sample=fragment.is_per_sample and not facts.shades_once,
    )


def _task_program(
    trace: Trace,
    name: str,
    shader: Shader | None,
    mesh: Program,
    gpu: Gpu,
    driver: Driver,
    addresses: AddressSpace,
    probed: PipelineFacts | None,
) -> ComputeProgram:
    title, interface = f"the task shader of {name}", shader.interface if shader else None
    size = interface.workgroup_size if interface else (1, 1, 1)
    as_compute = replace(as_one_dispatch([shader]) or ComputeShader("", workgroup_size=size), workgroup_size=size)
    address = addresses.alloc_32bit(f"the code of {title}", 4096, probed.programs[0].code_hash if probed else None)
    dynamic, late = trace.dynamic_bindings(trace.pipelines[name].layout), (UserSgpr.TASK_RING_ENTRY,)
    program = adapted_program(title, as_compute, late, address, gpu.chip, driver, probed, mesh.push_bytes, dynamic)
    return replace(program, is_task=True)


def has_rate_attachment(trace: Trace, pipeline: Pipeline) -> bool:
    if pipeline.render_pass is None:
        return pipeline.flags.has("RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT")
    return (
        trace.render_passes[pipeline.render_pass].subpasses[pipeline.subpass].fragment_shading_rate_attachment
        is not None
    )


def graphics_programs(
    trace: Trace,
    name: str,
    chip: Chip,
    driver: Driver,
    addresses: AddressSpace,
    shaders: Mapping[int, Shader | None],
    facts: PipelineFacts,
    has_facts: bool,
) -> list[Program]:
    """Those of one of a trace's pipelines, less any task shader. Unless it `has_facts`, `facts` are estimates."""
    layout_name = trace.pipelines[name].layout
    declared = (trace.pipeline_layouts.get(layout_name) or PipelineLayout()).push_constant_size
    return programs_from(
        name,
        facts,
        chip,
        addresses,
        shaders,
        push_bytes=copied_push_bytes(declared, shaders.values(), facts if has_facts else None, driver),
        has_dynamic_pointer=driver.does(Behaviour.POINTS_AT_DYNAMIC_BUFFERS),
        dynamic_buffers=sum(binding.descriptor_count for binding in trace.dynamic_bindings(layout_name)),
        has_facts=has_facts,
    )


def graphics_pipeline(
    trace: Trace, name: str, gpu: Gpu, driver: Driver, addresses: AddressSpace, probed: PipelineFacts | None
) -> GraphicsPipeline:
    """One of a trace's pipelines."""
    pipeline, chip = trace.pipelines[name], gpu.chip
    shaders = trace.shaders(name) if pipeline.stages else {}
    interfaces = {stage: shader.interface for stage, shader in shaders.items() if shader and shader.interface}
    if probed and (fragment := interfaces.pop(FRAGMENT, None)) and probed.programs[-1].stages & FRAGMENT:
        interfaces[FRAGMENT] = _as_compiled(fragment, probed, gpu)
    facts = probed or estimated_facts(trace, name, gpu, driver)
    programs = graphics_programs(trace, name, gpu.chip, driver, addresses, shaders, facts, has_facts=bool(probed))
    formats = formats_of(trace, pipeline)
    state, samples = pipeline_state(pipeline, formats), pipeline.multisample_state or MultisampleState()
    may_rasterise = not state.rasterizer_discard_enable or "rasterizer_discard_enable" in dynamic_keys(pipeline)
    usual_exports = exports_for(state, formats.colours, interfaces.get(FRAGMENT), chip)._replace(is_estimated=True)

    def one_by_one(registers: Mapping[str, Number]) -> list[Write]:
        writes = register_writes(
            [NamedRun([register]) for register in registers if "_PGM_LO_" not in register], registers, name, (), gpu
        )
        return [msgspec.structs.replace(write, is_tracked=False) for write in writes]

    def patches(points: int) -> Patches:
        if registers := facts.tessellation.get(points):
            return Patches(one_by_one(registers), registers["VGT_LS_HS_CONFIG"] & 0xFF)
        usual = usual_patches(points, made.modes(CONTROL | EVALUATION).get("OUTPUT_VERTICES", 0), chip)
        return Patches(one_by_one(estimated(usual)), Estimate(usual["VGT_LS_HS_CONFIG"] & 0xFF, COMPILER))

    groups = facts.registers.get("VGT_GS_ONCHIP_CNTL", 0) >> 11 & 0x7FF
    made = assembled(
        name,
        facts,
        programs,
        facts.registers if probed else estimated(facts.registers),
        gpu,
        driver,
        exports=_probed_exports(facts.registers, interfaces.get(FRAGMENT), chip) if probed else usual_exports,
        is_estimated=not probed,
        prolog_writes=one_by_one(facts.prolog),
        epilog_writes=one_by_one(facts.epilog),
        patches=cache(patches),
        primitives_per_group=groups if probed else Estimate(64, COMPILER),
        interfaces=interfaces,
        sample_shading=samples.min_sample_shading if samples.sample_shading_enable and may_rasterise else None,
    )
    made.is_of_objects = pipeline.is_of_shader_objects
    made.has_rate_attachment = has_rate_attachment(trace, pipeline)
    made.discard_rectangles = pipeline.discard_rectangle_count or len(pipeline.discard_rectangles)
    if TASK in shaders:
        made.task = _task_program(trace, name, shaders[TASK], programs[0], gpu, driver, addresses, facts.task)
        made.is_task_linear = facts.is_task_linear
    made.take_state(state, dynamic_keys(pipeline), formats)
    return made
