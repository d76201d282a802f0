"""A graphics pipeline that no probe has described: the usual programs and registers, with stand-ins for values."""

from collections.abc import Mapping
from functools import reduce

from pm4.hardware.chips import Chip
from pm4.hardware.compute import RESERVED_REGISTERS, USER_DATA_REGISTERS
from pm4.hardware.generations import GFX8
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, FRAGMENT, GEOMETRY, MESH, TASK, VERTEX, first_stage
from pm4.lowering.pipeline.stages import PlacedStage, place_stages, shader_runs
from pm4.lowering.pipeline.user_data import ShaderInputs, allocate_user_data, inputs_of
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver, HardwareStage
from pm4.radv.facts import PipelineFacts, ProgramFacts
from pm4.radv.user_data import UserData, UserSgpr
from pm4.shader.model import Shader
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import GraphicsPipelineLibrary, VertexInputState
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.state.draw_state import dynamic_keys, formats_of
from pm4.trace.state.shader_parts import EPILOG_STATE

_MERGED_REGISTERS = 32


def _user_data(placed: PlacedStage, inputs: Mapping[int, ShaderInputs], chip: Chip, driver: Driver) -> UserData:
    wanted = reduce(
        ShaderInputs.merged, (own for stage, own in inputs.items() if stage & placed.stages), ShaderInputs()
    )
    if placed.hardware is HardwareStage.NGG and driver.does(Behaviour.GIVES_LDS_LAYOUT):
        wanted = wanted._replace(late=(UserSgpr.LDS_LAYOUT, *wanted.late))
    first = 0 if placed.is_merged else RESERVED_REGISTERS
    registers = range(first, _MERGED_REGISTERS if chip.merges_stages else USER_DATA_REGISTERS)
    return allocate_user_data(wanted, registers, chip, driver)


def _stages_enabled(stages: int, is_ngg: bool, gpu: Gpu) -> int:
    has_patches, has_geometry = bool(stages & CONTROL), bool(stages & GEOMETRY)
    fields = {
        "ls_en": has_patches,
        "hs_en": has_patches,
        "gs_en": has_geometry,
        "primgen_en": is_ngg,
        "es_en": 2 - has_patches if is_ngg or has_geometry else 0,
        "vs_en": 0 if is_ngg else 2 if has_geometry else has_patches,
    }
    register = registers_of(gpu)["VGT_SHADER_STAGES_EN"]
    return sum(field.place(fields[field.name]) for field in register.fields if field.name in fields)


def usual_facts(
    inputs: Mapping[int, ShaderInputs], varyings: int, is_ngg: bool, gpu: Gpu, driver: Driver
) -> PipelineFacts:
    """`inputs` has each Vulkan stage. `varyings` counts the inputs of the pixel shader."""
    chip, stages = gpu.chip, sum(inputs)
    placed = place_stages(stages, is_ngg, chip)
    unused = {f"SPI_PS_INPUT_CNTL_{i}" for i in range(varyings, 32)}
    if not stages & (GEOMETRY | MESH):
        unused.add("VGT_GS_MAX_VERT_OUT")
    if is_ngg:
        unused.add("VGT_GS_MODE")
    elif not stages & (GEOMETRY | CONTROL):
        unused.add("VGT_GS_ONCHIP_CNTL")
    if chip.generation == GFX8 and not chip.has_distributed_tessellation:
        unused.add("VGT_VERTEX_REUSE_BLOCK_CNTL")
    user_data = [_user_data(stage, inputs, chip, driver) for stage in placed]
    registers = {
        name: 0 for run in shader_runs(placed, user_data, gpu, driver) for name in run.names if name not in unused
    }
    if stages & MESH:
        registers["VGT_PRIMITIVE_TYPE"] = 1  # Points.
    registers["VGT_SHADER_STAGES_EN"] = _stages_enabled(stages, is_ngg, gpu)
    return PipelineFacts(
        [ProgramFacts(stage.stages, own) for stage, own in zip(placed, user_data, strict=True)], registers
    )


def usual_patches(points: int, output_points: int, chip: Chip) -> dict[str, int]:
    """The registers that depend on the size of a patch."""
    count = max(64 // max(points, output_points, 1), 1)
    return {
        "VGT_LS_HS_CONFIG": count | (points & 63) << 8 | (output_points & 63) << 14,
        "SPI_SHADER_PGM_RSRC2_HS" if chip.merges_stages else "SPI_SHADER_PGM_RSRC2_LS": 0,
    }


def _inputs(trace: Trace, pipeline: Pipeline, stage: int, shader: Shader | None, is_last: bool) -> ShaderInputs:
    interface = shader.interface if shader else None
    if shader is None or interface is None:
        return ShaderInputs(early=(UserSgpr.BASE_VERTEX,) if stage == VERTEX else ())
    is_fed, is_input_dynamic = stage == VERTEX and bool(interface.inputs), "vertex_input" in dynamic_keys(pipeline)
    bindings = (pipeline.vertex_input_state or VertexInputState()).vertex_binding_descriptions
    counts_instances = (
        bool(interface.built_ins & {"INSTANCE_INDEX", "BASE_INSTANCE"})
        or is_input_dynamic
        or any(binding.input_rate == "INSTANCE" for binding in bindings)
    )
    is_multiview = bool(formats_of(trace, pipeline).view_mask)
    early = {
        UserSgpr.PROLOG: is_fed and is_input_dynamic,
        UserSgpr.VERTEX_BUFFERS: is_fed,
        UserSgpr.BASE_VERTEX: stage == VERTEX,
        UserSgpr.GRID_SIZE: stage == MESH and "NUM_WORKGROUPS" in interface.built_ins,
        UserSgpr.DRAW_ID: "DRAW_INDEX" in interface.built_ins or (is_fed and is_input_dynamic),
        UserSgpr.BASE_INSTANCE: stage == VERTEX and counts_instances,
    }
    late = {
        UserSgpr.STREAMOUT_BUFFERS: "XFB" in interface.modes and is_last,
        UserSgpr.VIEW_INDEX: is_multiview and (is_last or "VIEW_INDEX" in interface.built_ins),
        UserSgpr.TASK_RING_ENTRY: stage == MESH and any(stage.stage == TASK for stage in pipeline.stages),
        UserSgpr.EPILOG: stage == FRAGMENT and has_epilog(pipeline),
    }
    has_dynamic_buffers = any(
        binding.is_dynamic and binding.stage_flags & stage
        for number in shader.sets
        for binding in trace.bindings(pipeline.layout, number)
    )
    return inputs_of(shader, has_dynamic_buffers)._replace(
        early=tuple(slot for slot, is_wanted in early.items() if is_wanted),
        late=tuple(slot for slot, is_wanted in late.items() if is_wanted),
    )


def estimated_facts(trace: Trace, name: str, gpu: Gpu, driver: Driver) -> PipelineFacts:
    """What reflection foresees for one of a trace's pipelines."""
    pipeline, chip = trace.pipelines[name], gpu.chip
    given = trace.shaders(name) if pipeline.stages else {}
    given = {stage: shader for stage, shader in given.items() if stage != TASK}
    first = first_stage(sum(given))
    shaders = {first: None, **given} if given else {first: None, FRAGMENT: None}
    counts = {stage: len(shader.interface.inputs) for stage, shader in given.items() if shader and shader.interface}
    last = max(stage for stage in shaders if stage != FRAGMENT)
    inputs = {stage: _inputs(trace, pipeline, stage, shader, stage == last) for stage, shader in shaders.items()}
    is_ngg = driver.uses_ngg(chip) and (chip.has_ngg_streamout or UserSgpr.STREAMOUT_BUFFERS not in inputs[last].late)
    facts = usual_facts(inputs, counts.get(FRAGMENT, 0), is_ngg, gpu, driver)
    facts.vertex_descriptors = counts.get(VERTEX, 0)
    return facts


def has_epilog(pipeline: Pipeline) -> bool:
    """Whether the end of its pixel shader is compiled at draw time, since the targets or the blending were unknown."""
    shader, output = (
        GraphicsPipelineLibrary.of("FRAGMENT_SHADER"),
        GraphicsPipelineLibrary.of("FRAGMENT_OUTPUT_INTERFACE"),
    )
    return bool(dynamic_keys(pipeline) & EPILOG_STATE) or any(
        library & shader and not library & output for library in pipeline.libraries
    )
