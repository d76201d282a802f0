"""What the driver makes of a pipeline: its wave size, its user-data layout and its program registers."""

from dataclasses import dataclass
from typing import NamedTuple

from pm4.hardware.chips import DMA_ALIGNMENT, Chip, lds_granule
from pm4.hardware.compute import LARGEST_GROUP, RESERVED_REGISTERS, SAFE_GROUP, USER_DATA_REGISTERS
from pm4.hardware.fields import Value
from pm4.hardware.generations import GFX6, GFX12
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.core.addresses import Estimate, Placed, Places
from pm4.shader.model import CodeObject, Shader, Size
from pm4.support.dwords import align_up, ceil_div
from pm4.support.errors import InputError
from pm4.trace.model import Facts, Pipeline, Trace
from pm4.vk.registry import COMPUTE_STAGE

INLINE_BESIDE_POINTER = 8

REGISTER_COUNT = "a register count"
CODE_LENGTH = "the length of the code"
RSRC3 = "the compiler's choice"

RegisterValue = int | dict[str, Value]


class UserData(NamedTuple):
    """Which COMPUTE_USER_DATA register holds what."""

    sets: dict[int, int]
    set_table: int | None  # With too many sets, one pointer leads to a table of them all.
    push_pointer: int | None
    first_inline: int
    inline: tuple[int, ...]  # The dwords of the push constants that are in registers themselves.
    grid: int | None
    count: int  # type: ignore[assignment]  # It hides tuple.count, which nothing needs.


class Inputs(NamedTuple):
    """What a compiled shader wants to be given."""

    sets: list[int]
    has_set_table: bool
    has_push_pointer: bool
    inline: list[int]
    uses_grid_size: bool


@dataclass(frozen=True, eq=False)
class Program:
    """`shader` is None where a recording lacks the code; then only the address is of any use."""

    name: str
    shader: Shader | None
    address: Placed
    code_bytes: int
    wave_size: int
    lds_bytes: int
    scratch_bytes: int
    user_data: UserData
    rsrc: tuple[RegisterValue, RegisterValue, RegisterValue]
    push_bytes: int
    dynamic_buffers: int
    has_facts: bool = False


def may_hang(shader: Shader | None, chip: Chip) -> bool:
    return chip.hangs_on_large_groups and shader is not None and shader.work_items > SAFE_GROUP


def grid_registers(chip: Chip) -> int:
    return 3 if chip.loads_grid_size_into_registers else 2


def _foreseen_inputs(shader: Shader, has_dynamic_buffers: bool, chip: Chip) -> Inputs:
    """Sets come first. Push constants get the registers that are left, and a pointer unless they all fit."""
    reads_push = bool(shader.push_dwords or shader.other_push_dwords) or has_dynamic_buffers
    free = USER_DATA_REGISTERS - RESERVED_REGISTERS - shader.uses_grid_size * grid_registers(chip) - reads_push
    has_set_table = len(shader.sets) > free
    free -= 1 if has_set_table else len(shader.sets)
    inline = sorted(shader.push_dwords)
    needs_pointer = bool(shader.other_push_dwords) or has_dynamic_buffers or len(inline) > free + 1
    if needs_pointer:
        del inline[min(free, INLINE_BESIDE_POINTER) :]
    return Inputs(shader.sets, has_set_table, needs_pointer, inline, shader.uses_grid_size)


def _allocate(inputs: Inputs, chip: Chip) -> UserData:
    first = RESERVED_REGISTERS
    sets = {} if inputs.has_set_table else {number: first + i for i, number in enumerate(inputs.sets)}
    pointer = first + (inputs.has_set_table or len(sets))
    inline = pointer + inputs.has_push_pointer
    grid = inline + len(inputs.inline)
    return UserData(
        sets,
        first if inputs.has_set_table else None,
        pointer if inputs.has_push_pointer else None,
        inline,
        tuple(inputs.inline),
        grid if inputs.uses_grid_size else None,
        grid + inputs.uses_grid_size * grid_registers(chip),
    )


def _wave_size(shader: Shader, pipeline: Pipeline, chip: Chip) -> int:
    if pipeline.required_subgroup_size == 32 and not chip.has_wave32:
        raise InputError(f"it requires waves of 32 lanes, which {chip.generation!s} does not have")
    if pipeline.required_subgroup_size:
        return pipeline.required_subgroup_size
    wants_full = pipeline.require_full_subgroups or shader.needs_full_subgroups
    return 32 if chip.has_wave32 and shader.work_items <= 32 and not wants_full else 64


def resource_limits(size: Size, wave_size: int, chip: Chip) -> dict[str, Value]:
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


def _rsrc1(shader: Shader, wave_size: int, chip: Chip, facts: Facts | None) -> RegisterValue:
    vgprs, sgprs = (facts.vgprs, facts.sgprs) if facts else (min(8 + shader.instructions // 32, 64), 16)
    counts = {"vgprs": max(vgprs - 1, 0) // (8 if wave_size == 32 else 4) % 64}
    counts["sgprs"] = max(sgprs - 1, 0) // 8 % 16 if not chip.has_workgroup_processors else 0
    fields: dict[str, Value] = {
        name: count if facts else Estimate(count, REGISTER_COUNT) for name, count in counts.items()
    }
    fields["float_mode"] = shader.float_mode
    if chip.generation < GFX12:
        fields["dx10_clamp"] = 1
    if chip.has_workgroup_processors:
        fields.update(wgp_mode=1, mem_ordered=chip.generation < GFX12)
    return fields


def compile_program(
    name: str,
    shader: Shader,
    pipeline: Pipeline,
    address: Placed,
    chip: Chip,
    push_bytes: int,
    dynamic_buffers: int,
    uses_dynamic_buffers: bool = False,
) -> Program:
    facts = pipeline.facts if pipeline.facts and pipeline.facts.gpu == chip.name else None
    if facts:
        inputs = Inputs(
            facts.sets, facts.indirect_sets, facts.push_pointer, facts.inline_push_constants, facts.grid_size
        )
    else:
        inputs = _foreseen_inputs(shader, uses_dynamic_buffers, chip)
    user_data = _allocate(inputs, chip)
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
    rsrc2: dict[str, Value] = {
        "scratch_en": scratch_bytes > 0, "user_sgpr": user_data.count, "tgid_x_en": x, "tgid_y_en": y, "tgid_z_en": z,
        "tg_size_en": facts.group_info if facts else shader.uses_group_info,
        "tidig_comp_cnt": min(max((facts or shader).local_id_dimensions - 1, 0), 2),
        "lds_size": ceil_div(lds_bytes, lds_granule(chip.generation)),
    }  # fmt: skip
    code_bytes = Estimate(
        align_up(min(facts.code_size if facts else 64 + 6 * shader.instructions, 1 << 20), DMA_ALIGNMENT), CODE_LENGTH
    )
    rsrc = (_rsrc1(shader, wave_size, chip, facts), rsrc2, Estimate(0, RSRC3))
    return Program(
        name,
        shader,
        address,
        code_bytes,
        wave_size,
        lds_bytes,
        scratch_bytes,
        user_data,
        rsrc,
        push_bytes,
        dynamic_buffers,
        bool(facts),
    )


def _check_fit(shader: Shader, lds_bytes: int, chip: Chip) -> None:
    if shader.work_items > LARGEST_GROUP:
        raise InputError(f"its work-groups have {shader.work_items} work-items, and the most is {LARGEST_GROUP}")
    if lds_bytes > chip.lds_bytes:
        raise InputError(f"it needs {lds_bytes} bytes of LDS, and {chip.name} gives a work-group {chip.lds_bytes}")


def _loaded_program(
    name: str, shader: Shader, code: CodeObject, dynamic_lds: int, address: Placed, gpu: Gpu
) -> Program:
    """A code object states its registers, but leaves the size of LDS to whoever launches it."""
    if code.gpu and code.gpu.generation != gpu.generation:
        raise InputError(f"its code is for {code.gpu}, and cannot run on {gpu}")
    lds_bytes = align_up(shader.lds_bytes, 16) + dynamic_lds if dynamic_lds else shader.lds_bytes
    _check_fit(shader, lds_bytes, gpu.chip)
    field = registers_of(gpu)["COMPUTE_PGM_RSRC2"].field("lds_size")
    rsrc2 = code.rsrc2 & ~field.mask | field.place(ceil_div(lds_bytes, lds_granule(gpu.generation)))
    count = sum(dwords for _, dwords in code.user_data)
    if count > USER_DATA_REGISTERS:
        raise InputError(f"it asks for {count} user-data registers, and there are {USER_DATA_REGISTERS}")
    return Program(
        name,
        shader,
        address,
        align_up(min(code.code_bytes, 1 << 20), DMA_ALIGNMENT),
        code.wave_size,
        lds_bytes,
        shader.scratch_bytes * code.wave_size,
        UserData({}, None, None, 0, (), None, count),
        (code.rsrc1, rsrc2, code.rsrc3),
        code.kernarg_bytes,
        0,
        has_facts=True,
    )


def program_of(trace: Trace, name: str, gpu: Gpu, places: Places) -> Program:
    pipeline, shader = trace.pipelines[name], trace.shader(name)
    # Pipelines that compile to the same code share it, even if their SPIR-V differs. Two sizes never do.
    identity = f"shader of {shader.workgroup_size}" if shader else None
    address = places.near(f"the code of pipeline {name}", 4096, identity)
    if shader is None:
        nothing = UserData({}, None, None, 0, (), None, 0)
        return Program(name, None, address, Estimate(DMA_ALIGNMENT, CODE_LENGTH), 64, 0, 0, nothing, (0, 0, 0), 0, 0)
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
