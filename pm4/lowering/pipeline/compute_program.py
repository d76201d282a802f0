"""What the driver makes of a compute shader: its wave size and its registers (radv_precompute_registers_hw_cs)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from pm4.hardware.chips import DMA_ALIGNMENT, Chip
from pm4.hardware.compute import LARGEST_GROUP, SAFE_GROUP, USER_DATA_REGISTERS, Triple
from pm4.hardware.fields import Value
from pm4.hardware.generations import GFX6, GFX12
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.unknowns import Estimate, GpuAddress, Number
from pm4.lowering.pipeline.program import Program, copied_push_bytes
from pm4.lowering.pipeline.user_data import allocate_user_data, inputs_of
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.facts import PipelineFacts, ProgramFacts, Statistics
from pm4.radv.user_data import UserData, UserSgpr
from pm4.shader.model import CodeObject, ComputeShader
from pm4.support.dwords import align_up, ceil_div
from pm4.support.errors import InputError
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.resources import Binding
from pm4.vk.registry import COMPUTE_STAGE

REGISTER_COUNT = "a register count"
CODE_LENGTH = "the length of the code"
RSRC3 = "the compiler's choice"

_RAY_INPUTS = (UserSgpr.RAY_TABLES, UserSgpr.RAY_LAUNCH_SIZE)
RegisterContents = Number | Mapping[str, Number]


@dataclass(frozen=True, eq=False, kw_only=True)
class ComputeProgram(Program):
    """A compute shader, with the registers that launch it."""

    user_data_prefix: str = "COMPUTE_USER_DATA_"
    shader: ComputeShader | None
    known_registers: Mapping[str, int] = field(default_factory=dict)  # As a probe found them.
    hardware_group: Triple = (1, 1, 1)  # The size of a work-group as it is launched.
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


def _rsrc1(shader: ComputeShader, wave_size: int, chip: Chip, facts: Statistics | None) -> RegisterContents:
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


def _hardware_group(shader: ComputeShader, registers: Mapping[str, int], chip: Chip, driver: Driver) -> Triple:
    if not (may_hang(shader, chip) and driver.does(Behaviour.SHRINKS_LARGE_GROUPS)):
        return shader.workgroup_size
    x, y, z = (
        registers.get(f"COMPUTE_NUM_THREAD_{axis}", usual)
        for axis, usual in zip("XYZ", (SAFE_GROUP, 1, 1), strict=True)
    )
    return x, y, z


def compile_program(
    name: str,
    shader: ComputeShader,
    pipeline: Pipeline,
    address: GpuAddress,
    chip: Chip,
    driver: Driver,
    probed: PipelineFacts | None,
    push_bytes: int,
    dynamic: Sequence[Binding] = (),
) -> ComputeProgram:
    """`dynamic` has the dynamic buffers of the pipeline's layout."""
    facts, registers = (probed.programs[0], probed.registers) if probed else (ProgramFacts(), {})
    statistics = facts.statistics
    if statistics:
        user_data, wave_size = facts.user_data, 32 if facts.wave_size == 32 else 64
        lds_bytes, scratch_bytes = statistics.lds_size, statistics.scratch_size
    else:
        inputs = inputs_of(
            shader, any(binding.stage_flags & COMPUTE_STAGE and binding.descriptor_count for binding in dynamic)
        )
        if shader.uses_grid_size:
            inputs = inputs._replace(late=(UserSgpr.GRID_SIZE,))
        user_data = allocate_user_data(
            inputs, range(driver.reserved_user_data(chip), USER_DATA_REGISTERS), chip, driver
        )
        wave_size = _wave_size(shader, pipeline, chip)
        lds_bytes, scratch_bytes = shader.lds_bytes, shader.scratch_bytes * wave_size
    if user_data.count > USER_DATA_REGISTERS:
        raise InputError(
            f"its facts ask for {user_data.count} user-data registers, and there are {USER_DATA_REGISTERS}"
        )
    _check_fit(shader, lds_bytes, chip)
    x, y, z = (statistics or shader).group_ids
    rsrc2: dict[str, Number] = {
        "scratch_en": scratch_bytes > 0, "user_sgpr": user_data.count, "tgid_x_en": x, "tgid_y_en": y, "tgid_z_en": z,
        "tg_size_en": statistics.group_info if statistics else shader.uses_group_info,
        "tidig_comp_cnt": min(max((statistics or shader).local_id_dimensions - 1, 0), 2),
        "lds_size": ceil_div(lds_bytes, chip.lds_granule),
    }  # fmt: skip
    usual_size = align_up(min(facts.code_size or 64 + 6 * shader.instructions, 1 << 20), DMA_ALIGNMENT)
    return ComputeProgram(
        name=name,
        shader=shader,
        address=address,
        code_bytes=facts.prefetch_size or Estimate(usual_size, CODE_LENGTH),
        wave_size=wave_size,
        hardware_group=_hardware_group(shader, registers, chip, driver),
        lds_bytes=lds_bytes,
        scratch_bytes=scratch_bytes,
        user_data=user_data,
        rsrc=(
            registers.get("COMPUTE_PGM_RSRC1") or _rsrc1(shader, wave_size, chip, statistics),
            rsrc2,
            registers.get("COMPUTE_PGM_RSRC3", Estimate(0, RSRC3)),
        ),
        push_bytes=push_bytes,
        dynamic_buffers=sum(binding.descriptor_count for binding in dynamic),
        has_dynamic_pointer=driver.does(Behaviour.POINTS_AT_DYNAMIC_BUFFERS),
        has_facts=bool(statistics),
        facts=facts,
        known_registers=registers,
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
    lds_size = registers_of(gpu)["COMPUTE_PGM_RSRC2"].field("lds_size")
    rsrc2 = code.rsrc2 & ~lds_size.mask | lds_size.place(ceil_div(lds_bytes, gpu.chip.lds_granule))
    count = sum(dwords for _, dwords in code.user_data)
    if count > USER_DATA_REGISTERS:
        raise InputError(f"it asks for {count} user-data registers, and there are {USER_DATA_REGISTERS}")
    return ComputeProgram(
        name=name,
        shader=shader,
        address=address,
        code_bytes=align_up(min(code.code_bytes, 1 << 20), DMA_ALIGNMENT),
        wave_size=code.wave_size,
        hardware_group=shader.workgroup_size,
        lds_bytes=lds_bytes,
        scratch_bytes=shader.scratch_bytes * code.wave_size,
        user_data=UserData(count=count),
        rsrc=(code.rsrc1, rsrc2, code.rsrc3),
        push_bytes=code.kernarg_bytes,
        has_facts=True,
    )


def code_signature(shader: ComputeShader, facts: PipelineFacts | None, is_recorded: bool) -> Hashable:
    """Something that differs only between shaders whose code must differ. Those with the same code share an address.

    A real program has many variants of a shader, which specialization may well make equal. Its operations tell nothing.
    """
    if facts and facts.programs[0].code_hash:
        return facts.programs[0].code_hash
    written = [resource[:2] for resource in shader.resources if resource.is_written]
    operations = None if is_recorded else str(sorted(shader.operations))
    return shader.workgroup_size, str(written), facts and facts.programs[0].code_size, operations


def compute_program(
    trace: Trace, name: str, gpu: Gpu, driver: Driver, addresses: AddressSpace, facts: PipelineFacts | None
) -> ComputeProgram:
    """The program of one of a trace's compute pipelines."""
    pipeline, shader = trace.pipelines[name], trace.shader(name)
    identity = str(code_signature(shader, facts, trace.recorded)) if shader else None
    code = shader.code_object if shader else None
    size = code.image_bytes if code else facts.programs[0].code_size if facts and facts.programs else 0
    address = addresses.alloc_32bit(f"the code of pipeline {name}", align_up(size + 1, 4096), identity)
    if shader is None:
        return ComputeProgram(name=name, shader=None, address=address, code_bytes=Estimate(DMA_ALIGNMENT, CODE_LENGTH))
    try:
        if code:
            return _loaded_program(name, shader, code, pipeline.dynamic_lds_size, address + code.code_offset, gpu)
        push_bytes = copied_push_bytes(
            trace.pipeline_layouts[pipeline.layout].push_constant_size, [shader], facts, driver
        )
        dynamic = trace.dynamic_bindings(pipeline.layout)
        if pipeline.ray_stages:
            return adapted_program(name, shader, _RAY_INPUTS, address, gpu.chip, driver, facts, push_bytes, dynamic)
        return compile_program(name, shader, pipeline, address, gpu.chip, driver, facts, push_bytes, dynamic)
    except InputError as error:
        raise InputError(f"pipeline {name!r}: {error}") from None


def adapted_program(
    name: str,
    shader: ComputeShader,
    late: tuple[UserSgpr, ...],
    address: GpuAddress,
    chip: Chip,
    driver: Driver,
    probed: PipelineFacts | None,
    push_bytes: int,
    dynamic: Sequence[Binding],
) -> ComputeProgram:
    """A task shader, or the prolog of rays. Both run as compute shaders, with the `late` inputs besides their own."""
    usual = compile_program(name, shader, Pipeline(), address, chip, driver, None, push_bytes, dynamic)
    if probed is None:
        inputs = inputs_of(shader, bool(dynamic))._replace(late=late)
        user_data = allocate_user_data(
            inputs, range(driver.reserved_user_data(chip), USER_DATA_REGISTERS), chip, driver
        )
        settings = {**cast(Mapping[str, Number], usual.rsrc[1]), "user_sgpr": Estimate(user_data.count, RSRC3)}
        return replace(usual, user_data=user_data, rsrc=(usual.rsrc[0], settings, usual.rsrc[2]))
    facts, registers = probed.programs[0], probed.registers
    x, y, z = (registers[f"COMPUTE_NUM_THREAD_{axis}"] for axis in "XYZ")
    first, second, third = (registers.get(f"COMPUTE_PGM_RSRC{i}", 0) for i in (1, 2, 3))
    return replace(
        usual,
        code_bytes=facts.prefetch_size or usual.code_bytes,
        wave_size=facts.wave_size,
        hardware_group=(x, y, z),
        user_data=facts.user_data,
        rsrc=(first, second, third),
        has_facts=True,
        facts=facts,
        known_registers=registers,
    )
