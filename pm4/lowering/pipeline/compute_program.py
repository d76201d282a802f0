"""What the driver makes of a compute shader: its wave size and its program registers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from pm4.hardware.chips import DMA_ALIGNMENT, Chip
from pm4.hardware.compute import LARGEST_GROUP, SAFE_GROUP, USER_DATA_REGISTERS, Triple
from pm4.hardware.fields import Value
from pm4.hardware.generations import GFX6, GFX12
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.unknowns import Estimate, GpuAddress, Number
from pm4.lowering.pipeline.program import (
    Program,
    ShaderInputs,
    UserData,
    allocate_user_data,
    foreseen_inputs,
    grid_registers,
)
from pm4.shader.model import CodeObject, ComputeShader, Shader
from pm4.support.dwords import align_up, ceil_div
from pm4.support.errors import InputError
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import CompiledShaderInfo, Pipeline, ShaderStage
from pm4.vk.registry import COMPUTE_STAGE

REGISTER_COUNT = "a register count"
CODE_LENGTH = "the length of the code"
RSRC3 = "the compiler's choice"

RegisterContents = Number | Mapping[str, Number]


@dataclass(frozen=True, eq=False, kw_only=True)
class ComputeProgram(Program):
    user_data_prefix: str = "COMPUTE_USER_DATA_"
    shader: ComputeShader | None
    lds_bytes: int = 0
    rsrc: tuple[RegisterContents, RegisterContents, RegisterContents] = (0, 0, 0)


def may_hang(shader: ComputeShader | None, chip: Chip) -> bool:
    return chip.hangs_on_large_groups and shader is not None and shader.work_items > SAFE_GROUP


def _wave_size(shader: ComputeShader, pipeline: Pipeline, chip: Chip) -> int:
    if pipeline.required_subgroup_size == 32 and not chip.has_wave32:
        raise InputError(f"it requires waves of 32 lanes, which {chip.generation!s} does not have")
    if pipeline.required_subgroup_size:
        return pipeline.required_subgroup_size
    wants_full = pipeline.require_full_subgroups or shader.needs_full_subgroups
    return 32 if chip.has_wave32 and shader.work_items <= 32 and not wants_full else 64


def resource_limits(size: Triple, wave_size: int, chip: Chip) -> dict[str, Value]:
    """How the hardware spreads a work-group's waves over its SIMDs."""
    waves = ceil_div(size[0] * size[1] * size[2], wave_size)
    limits: dict[str, Value] = {"simd_dest_cntl": waves % 4 == 0}
    if chip.generation > GFX6:
        is_uneven = chip.compute_units // chip.shader_engines % 4 != 0
        limits["force_simd_dist"] = is_uneven and waves == 1
        limits["cu_group_count"] = chip.has_workgroup_processors and waves == 1
    if chip.needs_wave_limit:
        # The limit is every wave slot: 4 SIMDs of 10.
        limits["waves_per_sh"] = chip.units_per_array * 4 * 10
    return limits


def _rsrc1(shader: ComputeShader, wave_size: int, chip: Chip, facts: CompiledShaderInfo | None) -> RegisterContents:
    vgprs, sgprs = (facts.vgprs, facts.sgprs) if facts else (min(8 + shader.instructions // 32, 64), 16)
    counts = {"vgprs": max(vgprs - 1, 0) // (8 if wave_size == 32 else 4) % 64}
    counts["sgprs"] = max(sgprs - 1, 0) // 8 % 16 if not chip.has_workgroup_processors else 0
    fields: dict[str, Number] = {
        name: count if facts else Estimate(count, REGISTER_COUNT) for name, count in counts.items()
    }
    fields["float_mode"] = shader.float_mode
    if chip.generation < GFX12:
        fields["dx10_clamp"] = 1
    if chip.has_workgroup_processors:
        fields.update(wgp_mode=1, mem_ordered=chip.generation < GFX12)
    return fields


def _probed_user_data(facts: CompiledShaderInfo, chip: Chip) -> UserData:
    """The registers as the probe found them, in whatever order that driver has."""
    at, inline = facts.user_data, tuple(facts.inline_push_constants)
    sets = {number: at[key] for number in facts.sets if (key := f"set{number}") in at}
    ends = [
        register + {"inline": len(inline), "grid": grid_registers(chip)}.get(key, 1) for key, register in at.items()
    ]
    return UserData(
        sets, at.get("sets"), at.get("push"), at["inline"], inline, at.get("grid"), max(ends), at.get("dynamic")
    )


def compile_program(
    name: str,
    shader: ComputeShader,
    pipeline: Pipeline,
    address: GpuAddress,
    chip: Chip,
    push_bytes: int,
    dynamic_buffers: int,
    uses_dynamic_buffers: bool = False,
) -> ComputeProgram:
    facts = pipeline.facts if pipeline.facts and pipeline.facts.gpu == chip.name else None
    if facts:
        inputs = ShaderInputs(
            facts.sets, facts.indirect_sets, facts.push_pointer, facts.inline_push_constants, facts.grid_size
        )
    else:
        inputs = foreseen_inputs(shader, uses_dynamic_buffers, chip)
    user_data = _probed_user_data(facts, chip) if facts and facts.user_data else allocate_user_data(inputs, chip)
    if user_data.count > USER_DATA_REGISTERS:
        raise InputError(
            f"its facts ask for {user_data.count} user-data registers, and there are {USER_DATA_REGISTERS}"
        )
    wave_size = (32 if facts.subgroup_size == 32 else 64) if facts else _wave_size(shader, pipeline, chip)
    lds_bytes, scratch_bytes = (
        (facts.lds_size, facts.scratch_size) if facts else (shader.lds_bytes, shader.scratch_bytes * wave_size)
    )
    _check_fit(shader, lds_bytes, chip)
    x, y, z = (facts or shader).group_ids
    rsrc2: dict[str, Number] = {
        "scratch_en": scratch_bytes > 0, "user_sgpr": user_data.count, "tgid_x_en": x, "tgid_y_en": y, "tgid_z_en": z,
        "tg_size_en": facts.group_info if facts else shader.uses_group_info,
        "tidig_comp_cnt": min(max((facts or shader).local_id_dimensions - 1, 0), 2),
        "lds_size": ceil_div(lds_bytes, chip.lds_granule),
    }  # fmt: skip
    code_bytes: Number = Estimate(
        align_up(min(facts.code_size if facts else 64 + 6 * shader.instructions, 1 << 20), DMA_ALIGNMENT), CODE_LENGTH
    )
    probed = facts.registers if facts else {}
    if facts and facts.prefetch_size:
        code_bytes = facts.prefetch_size
    rsrc = (_rsrc1(shader, wave_size, chip, facts), rsrc2, probed.get("COMPUTE_PGM_RSRC3", Estimate(0, RSRC3)))
    return ComputeProgram(
        name=name,
        shader=shader,
        address=address,
        code_bytes=code_bytes,
        wave_size=wave_size,
        lds_bytes=lds_bytes,
        scratch_bytes=scratch_bytes,
        user_data=user_data,
        rsrc=rsrc,
        push_bytes=push_bytes,
        dynamic_buffers=dynamic_buffers,
        has_facts=bool(facts),
        facts=facts,
    )


def _check_fit(shader: ComputeShader, lds_bytes: int, chip: Chip) -> None:
    if shader.work_items > LARGEST_GROUP:
        raise InputError(f"its work-groups have {shader.work_items} work-items, and the most is {LARGEST_GROUP}")
    if lds_bytes > chip.lds_bytes:
        raise InputError(f"it needs {lds_bytes} bytes of LDS, and {chip.name} gives a work-group {chip.lds_bytes}")


def _loaded_program(
    name: str, shader: ComputeShader, code: CodeObject, dynamic_lds: int, address: GpuAddress, gpu: Gpu
) -> ComputeProgram:
    """A code object states its registers, but leaves the size of LDS to whoever launches it."""
    if code.gpu and code.gpu.generation != gpu.generation:
        raise InputError(f"its code is for {code.gpu}, and cannot run on {gpu}")
    lds_bytes = align_up(shader.lds_bytes, 16) + dynamic_lds if dynamic_lds else shader.lds_bytes
    _check_fit(shader, lds_bytes, gpu.chip)
    field = registers_of(gpu)["COMPUTE_PGM_RSRC2"].field("lds_size")
    rsrc2 = code.rsrc2 & ~field.mask | field.place(ceil_div(lds_bytes, gpu.chip.lds_granule))
    count = sum(dwords for _, dwords in code.user_data)
    if count > USER_DATA_REGISTERS:
        raise InputError(f"it asks for {count} user-data registers, and there are {USER_DATA_REGISTERS}")
    return ComputeProgram(
        name=name,
        shader=shader,
        address=address,
        code_bytes=align_up(min(code.code_bytes, 1 << 20), DMA_ALIGNMENT),
        wave_size=code.wave_size,
        lds_bytes=lds_bytes,
        scratch_bytes=shader.scratch_bytes * code.wave_size,
        user_data=UserData({}, None, None, 0, (), None, count),
        rsrc=(code.rsrc1, rsrc2, code.rsrc3),
        push_bytes=code.kernarg_bytes,
        has_facts=True,
    )


def code_signature(shader: Shader, stage: ShaderStage, is_recorded: bool) -> Hashable:
    """Something that differs only between shaders whose code must differ. Those with the same code share an address.

    A real program has many variants of a shader, which specialization may well make equal. Its operations tell nothing.
    """
    if stage.facts and stage.facts.code_hash:
        return stage.facts.code_hash
    size = shader.workgroup_size if isinstance(shader, ComputeShader) else None
    written = [each[:2] for each in shader.resources if each.is_written]
    return (
        size,
        str(written),
        stage.facts and stage.facts.code_size,
        None if is_recorded else str(sorted(shader.operations)),
    )


def compute_program(trace: Trace, name: str, gpu: Gpu, addresses: AddressSpace) -> ComputeProgram:
    pipeline, shader = trace.pipelines[name], trace.shader(name)
    identity = str(code_signature(shader, pipeline, trace.recorded)) if shader else None
    address = addresses.alloc_32bit(f"the code of pipeline {name}", 4096, identity)
    if shader is None:
        return ComputeProgram(name=name, shader=None, address=address, code_bytes=Estimate(DMA_ALIGNMENT, CODE_LENGTH))
    layout = trace.pipeline_layouts[pipeline.layout]
    dynamic = [
        each for i in range(len(layout.set_layouts)) for each in trace.bindings(pipeline.layout, i) if each.is_dynamic
    ]
    try:
        if shader.code_object:
            return _loaded_program(name, shader, shader.code_object, pipeline.dynamic_lds_size, address, gpu)
        return compile_program(
            name,
            shader,
            pipeline,
            address,
            gpu.chip,
            align_up(layout.push_constant_size, 16),
            sum(each.descriptor_count for each in dynamic),
            any(each.stage_flags & COMPUTE_STAGE and each.descriptor_count for each in dynamic),
        )
    except InputError as error:
        raise InputError(f"pipeline {name!r}: {error}") from None
