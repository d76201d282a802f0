"""Reflecting a SPIR-V shader, with its specialization constants applied."""

from collections.abc import Mapping
from dataclasses import replace

from pm4.hardware.compute import Triple
from pm4.shader.model import ComputeShader, Resource, Shader, pick_entry_point
from pm4.shader.spirv.abstract_values import member, number_of
from pm4.shader.spirv.arguments import Arguments
from pm4.shader.spirv.constant_folding import Evaluator
from pm4.shader.spirv.grammar import BuiltIn, Capability, Decoration, Dim, Mode, Model, Op, Storage, id_operands
from pm4.shader.spirv.input_bits import PUSH_BYTES, Use
from pm4.shader.spirv.liveness import Liveness
from pm4.shader.spirv.module import Instruction, Module
from pm4.shader.spirv.stage_interface import stage_interface
from pm4.shader.spirv.unrolling import Unrolling
from pm4.support.dwords import align_up
from pm4.support.errors import InputError, LimitError
from pm4.vk.registry import MESH_STAGES, SHADER_STAGE

_STORAGE_USE = 2  # Of OpTypeImage's operand Sampled.
_MODELS = {
    SHADER_STAGE("VERTEX"): Model.VERTEX,
    SHADER_STAGE("TESSELLATION_CONTROL"): Model.TESSELLATION_CONTROL,
    SHADER_STAGE("TESSELLATION_EVALUATION"): Model.TESSELLATION_EVALUATION,
    SHADER_STAGE("GEOMETRY"): Model.GEOMETRY,
    SHADER_STAGE("FRAGMENT"): Model.FRAGMENT,
    SHADER_STAGE("TASK"): Model.TASK_EXT,
    SHADER_STAGE("MESH"): Model.MESH_EXT,
    SHADER_STAGE("RAYGEN"): Model.RAY_GENERATION,
    SHADER_STAGE("ANY_HIT"): Model.ANY_HIT,
    SHADER_STAGE("CLOSEST_HIT"): Model.CLOSEST_HIT,
    SHADER_STAGE("MISS"): Model.MISS,
    SHADER_STAGE("INTERSECTION"): Model.INTERSECTION,
    SHADER_STAGE("CALLABLE"): Model.CALLABLE,
}
_ALL_ON = 3  # FLOAT_MODE's code for keeping denormals, and for rounding towards zero.


class _Reflection:
    """What shaders of all stages are analysed for."""

    def __init__(
        self, evaluator: Evaluator, specialization: Mapping[int, int], name: str, entry: int, size: Triple
    ) -> None:
        module, types, liveness = evaluator.module, evaluator.types, Liveness(evaluator, size)
        self.uses = uses = liveness.uses(entry)
        pushed = _once_unrolled(uses, Evaluator(module, specialization), size, entry) if _is_indexed(uses) else uses
        self.referred_to = _referred_to(module, entry)
        self.variables = [
            variable
            for variable in module.globals
            if variable.op == Op.VARIABLE and variable.result in self.referred_to
        ]
        self.arguments = Arguments(evaluator)
        blocks = [
            types.pointee(variable.type) for variable in self.variables if variable.operands[0] == Storage.PUSH_CONSTANT
        ]
        self.shader = Shader(
            name,
            scratch_bytes=sum(
                types.natural(types.pointee(evaluator.type_of[use[1]]))[0] for use in uses if use[0] == "scratch"
            ),
            resources=tuple(_resources(evaluator, self.arguments, self.variables, uses)),
            push_dwords=_push_dwords(pushed, "push"),
            other_push_dwords=_push_dwords(pushed, "other_push", "indexed_push"),
            unrolled_push_dwords=_push_dwords(uses - pushed, "indexed_push"),
            push_bytes=align_up(max(map(types.extent, blocks), default=0), 4),
            float_mode=_float_mode(module.modes[entry]),
            instructions=liveness.steps,
            operations=frozenset(liveness.operations),
            uses_addresses=Capability.PHYSICAL_STORAGE_BUFFER_ADDRESSES in module.capabilities,
            spec_bytes=evaluator.spec_bytes,
        )


KNOWN_STAGES = sum(_MODELS)


def reflect_graphics(module: Module, stage: int, entry_point: str | None, specialization: Mapping[int, int]) -> Shader:
    entries = module.entry_points[_MODELS[stage]]
    name = pick_entry_point(entry_point, list(entries), f"{SHADER_STAGE.in_words(stage).lower()} shader")
    evaluator = Evaluator(module, specialization)
    found = _Reflection(evaluator, specialization, name, entries[name], (1, 1, 1))
    interface = stage_interface(module, evaluator.types, entries[name], found.variables)
    if stage & MESH_STAGES:
        interface = interface._replace(workgroup_size=_workgroup_size(evaluator, entries[name])[0])
    return replace(found.shader, interface=interface)


def reflect_compute(module: Module, entry_point: str | None, specialization: Mapping[int, int]) -> ComputeShader:
    entries = module.entry_points[Model.GL_COMPUTE]
    name = pick_entry_point(entry_point, list(entries))
    entry, evaluator = entries[name], Evaluator(module, specialization)
    size, size_ids = _workgroup_size(evaluator, entry)
    found = _Reflection(evaluator, specialization, name, entry, size)
    uses, arguments = found.uses, found.arguments
    shared = [
        variable
        for variable in found.variables
        if variable.operands[0] == Storage.WORKGROUP and ("use", variable.result) in uses
    ]
    return ComputeShader(
        **vars(found.shader),
        workgroup_size=size,
        lds_bytes=_lds_bytes(evaluator, shared),
        least_lds_bytes=_lds_bytes(evaluator, shared, is_narrowed=True),
        group_ids=(("group_id", 0) in uses, ("group_id", 1) in uses, ("group_id", 2) in uses),
        local_id_dimensions=max((use[1] + 1 for use in uses if use[0] == "local_id"), default=1),
        uses_grid_size=("grid_size",) in uses,
        # The code that clears shared memory shares out the work by the invocation's index.
        uses_group_info=("group_info",) in uses or any(len(instruction.operands) > 1 for instruction in shared),
        needs_full_subgroups=Capability.COOPERATIVE_MATRIX in module.capabilities,
        size_spec_ids=size_ids,
        arguments=tuple(
            arguments.of_kernel(entry, found.referred_to)
            if arguments.is_opencl
            else arguments.of_declarations(list(found.shader.resources), found.referred_to)
        ),
        implicit=tuple(arguments.implicit()),
        supplied=tuple(arguments.supplied(entry)),
        is_opencl=arguments.is_opencl,
    )


def _referred_to(module: Module, entry: int) -> set[int]:
    """Every id that the entry point or a function below it mentions, dead code included."""
    ids, waiting = {entry}, [entry]
    while waiting:
        for block in module.functions[waiting.pop()].blocks.values():
            for op, _, _, operands in block:
                if op == Op.FUNCTION_CALL and operands[0] not in ids:
                    waiting.append(operands[0])
                    ids.add(operands[0])
                ids.update(set(id_operands(op, operands)) - module.functions.keys())
    return ids


def _workgroup_size(evaluator: Evaluator, entry: int) -> tuple[Triple, tuple[int | None, ...]]:
    module = evaluator.module
    sizes: list[int | None] = []
    ids: tuple[int, ...] = (0, 0, 0)
    for mode, *operands in module.modes[entry]:
        if mode == Mode.LOCAL_SIZE:
            sizes = list(operands)
        elif mode == Mode.LOCAL_SIZE_ID:
            sizes, ids = [number_of(evaluator.values[operand]) for operand in operands], tuple(operands)
    for op, _, result, operands_of in module.globals:
        if op != Op.VARIABLE and module.decorations.get((result, Decoration.BUILT_IN)) == BuiltIn.WORKGROUP_SIZE:
            sizes, ids = [number_of(member(evaluator.values[result], i)) for i in range(3)], operands_of
    if len(sizes) != 3 or not all(sizes):
        raise InputError(
            f"its work-group size is {' x '.join(map(str, sizes)) or 'not stated'}; each part must be 1 or more"
        )
    x, y, z = (size or 1 for size in sizes)
    return (x, y, z), tuple(module.decorations.get((id, Decoration.SPEC_ID)) for id in ids)


def _lds_bytes(evaluator: Evaluator, shared: list[Instruction], is_narrowed: bool = False) -> int:
    types, total = evaluator.types, 0
    for variable in shared:
        type_id = types.pointee(variable.type)
        if (type_id, Decoration.BLOCK) in evaluator.module.decorations:
            total = max(total, types.extent(type_id))  # Blocks with a stated layout all start at 0.
        else:
            size, alignment = types.natural(type_id)
            total = align_up(total, alignment) + size // (types.components(type_id) if is_narrowed else 1)
    return total


def _is_indexed(uses: set[Use]) -> bool:
    return any(use[0] == "indexed_push" for use in uses)


def _once_unrolled(uses: set[Use], evaluator: Evaluator, size: Triple, entry: int) -> set[Use]:
    try:
        return Unrolling(evaluator, size).uses(entry)
    except LimitError:
        return uses


def _push_dwords(uses: set[Use], *kinds: str) -> frozenset[int]:
    return frozenset(dword for use in uses if use[0] in kinds for dword in range(use[1], min(use[2], PUSH_BYTES // 4)))


def _resources(
    evaluator: Evaluator, arguments: Arguments, variables: list[Instruction], uses: set[Use]
) -> list[Resource]:
    module, types = evaluator.module, evaluator.types
    found: dict[tuple[int, int], Resource] = {}
    for variable in variables:
        place = arguments.place_of(variable)
        if place is None:
            continue
        type_id, count = types.pointee(variable.type), 1
        if types.kind(type_id) in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
            type_id, count = types.member(type_id, 0), max(types.count(type_id), 1)
        name = module.names.get(variable.result) or module.member_names.get((type_id, 0)) or f"binding{place[1]}"
        is_written = ("write", variable.result) in uses
        is_read = ("read", variable.result) in uses or (("use", variable.result) in uses and not is_written)
        if alias := found.get(place):
            name, is_read, is_written = alias.name, is_read or alias.is_read, is_written or alias.is_written
        kind = _descriptor_kind(module, type_id, variable.operands[0])
        found[place] = Resource(*place, kind, count, name, is_read, is_written)
    return [found[place] for place in sorted(found)]


def _descriptor_kind(module: Module, type_id: int, storage: int) -> str:
    op, _, _, operands = module.types[type_id]
    if op == Op.TYPE_IMAGE:
        is_storage = operands[5] == _STORAGE_USE
        if operands[1] == Dim.SUBPASS_DATA:
            return "INPUT_ATTACHMENT"
        if operands[1] == Dim.BUFFER:
            return "STORAGE_TEXEL_BUFFER" if is_storage else "UNIFORM_TEXEL_BUFFER"
        return "STORAGE_IMAGE" if is_storage else "SAMPLED_IMAGE"
    others: dict[int, str] = {
        Op.TYPE_SAMPLER: "SAMPLER",
        Op.TYPE_SAMPLED_IMAGE: "COMBINED_IMAGE_SAMPLER",
        Op.TYPE_ACCELERATION_STRUCTURE: "ACCELERATION_STRUCTURE",
    }
    is_uniform = storage == Storage.UNIFORM and (type_id, Decoration.BUFFER_BLOCK) not in module.decorations
    return others.get(op, "UNIFORM_BUFFER" if is_uniform else "STORAGE_BUFFER")


def _float_mode(modes: list[tuple[int, ...]]) -> int:
    """Rounding, then denormals; each for 32 bits, then for 16 and 64 bits together."""

    def asked(mode: int, *widths: int) -> bool:
        return any((mode, width) in modes for width in widths)

    settings = (
        asked(Mode.ROUNDING_MODE_RTZ, 32),
        asked(Mode.ROUNDING_MODE_RTZ, 16, 64),
        asked(Mode.DENORM_PRESERVE, 32),
        not asked(Mode.DENORM_FLUSH_TO_ZERO, 16, 64),
    )
    return sum(_ALL_ON << 2 * i for i, is_on in enumerate(settings) if is_on)
