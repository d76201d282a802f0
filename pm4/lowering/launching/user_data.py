"""Getting descriptor sets, push constants and kernel arguments into the shader's user-data registers."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from msgspec.structs import replace

from pm4.lowering.cs.addresses import AnyRow, MemoryRow
from pm4.lowering.cs.emitter import Causes
from pm4.lowering.cs.unknowns import NULL, Estimate, GpuAddress, fitted
from pm4.lowering.descriptors.buffers import buffer_row
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES
from pm4.lowering.descriptors.sets import value_rows
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.command_buffer import BindPointState, CommandBufferState
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.support.findings import CommandRef
from pm4.trace.scalars import DwordValue
from pm4.trace.state.bind_state import Bindings, BoundSet
from pm4.vk.registry import COMPUTE_BIND_POINT, MAX_SETS, RAY_BIND_POINT, STAGES_OF_BIND_POINT

_POINTERS_ROOM = 56  # The dwords that RADV reserves for a pointer to each of its stages.
SHARES_REGISTERS_WITH = {COMPUTE_BIND_POINT: RAY_BIND_POINT, RAY_BIND_POINT: COMPUTE_BIND_POINT}
_NEVER_PUSHED = Estimate(0, "a push constant that the trace does not set")


def bind_programs(state: CommandBufferState, bind_point: int, programs: Mapping[int, Program]) -> None:
    """Bind a pipeline's programs, and mark all inputs dirty: these may want them in other registers."""
    point = state.bind_points[bind_point]
    if programs is not point.programs or state.driver.does(Behaviour.REBINDS_SETS):
        point.mark_sets_dirty()
    if programs is not point.programs:
        point.programs, point.needs_prefetch, point.was_ever_bound = programs, True, True
        if state.driver.does(Behaviour.FORGETS_EMITTED_PIPELINE):
            point.emitted_programs = {}
        for stage, program in programs.items():
            state.dirty_push_stages |= stage
            state.scratch_bytes = max(state.scratch_bytes, program.scratch_bytes)


def emit_set_pointers(state: CommandBufferState, bind_point: int) -> None:
    """Point each stage at the sets that have changed (radv_flush_descriptors)."""
    point = state.bind_points[bind_point]
    if point.dirty_sets:
        programs, bound = (
            dict.fromkeys(point.programs.values()),
            {} if state.meta_inputs else state.bound.points[bind_point].sets,
        )
        has_table = [program for program in programs if program.user_data.set_table is not None]
        table = _table_of_sets(state, point) if has_table else NULL
        state.cs.reserve(MAX_SETS * _POINTERS_ROOM)
        for program in programs:
            _point_at_sets(state, point, program, bound, table)
        point.dirty_sets.clear()
    if point.are_dynamic_buffers_dirty and state.driver.does(Behaviour.POINTS_AT_DYNAMIC_BUFFERS):
        _point_at_dynamic_buffers(state, point, state.bound.points[bind_point])


def _point_at_dynamic_buffers(state: CommandBufferState, point: BindPointState, bound: Bindings) -> None:
    programs = list(dict.fromkeys(point.programs.values()))
    if not programs[0].dynamic_buffers:
        return
    address, dynamic = (
        state.upload("dynamic buffers", DESCRIPTOR_BYTES * programs[0].dynamic_buffers),
        _dynamic_sets(state, bound),
    )
    describe_push(state, address, 0, {}, dynamic)
    state.cs.reserve(_POINTERS_ROOM)
    causes = _once(bound_set.command for bound_set in dynamic.values())
    for program in programs:
        if UserSgpr.DYNAMIC_BUFFERS in program.slots:
            why = "point at the dynamic buffers' descriptors, with their offsets added"
            state.stream_of(program).set_pointer(program.register_of(UserSgpr.DYNAMIC_BUFFERS), address, why, causes)
    point.are_dynamic_buffers_dirty = False


def _table_of_sets(state: CommandBufferState, point: BindPointState) -> GpuAddress:
    is_trimmed = state.driver.does(Behaviour.TRIMS_TABLE_OF_SETS)
    table = state.upload("table of sets", 4 * (max(point.set_addresses) + 1 if is_trimmed else MAX_SETS))
    rows = [
        MemoryRow(4 * number, [address.low], f"set {number}") for number, address in sorted(point.set_addresses.items())
    ]
    state.device.describe(table, lambda: rows)
    return table


def _point_at_sets(
    state: CommandBufferState, point: BindPointState, program: Program, bound: Mapping[int, BoundSet], table: GpuAddress
) -> None:
    user_data = program.user_data
    if user_data.set_table is not None:
        why = "point at a table of the sets, since they are more than the free registers"
        state.stream_of(program).set_registers(
            program.user_data_register(user_data.set_table),
            [table.low],
            why,
            _once(bound_set.command for bound_set in bound.values()),
        )
    wanted = sorted(point.dirty_sets & user_data.sets.keys())
    if not wanted:
        return
    if len(wanted) == 1 and (only := bound.get(wanted[0])):
        register, why = (
            program.user_data_register(user_data.sets[wanted[0]]),
            f"set {wanted[0]} ({only.name or 'pushed'})",
        )
        why = f"point the shader at the descriptors of {why}"
        state.stream_of(program).set_pointer(register, point.set_addresses[wanted[0]], why, (only.command,))
        return
    for _, run in groupby(enumerate(wanted), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        names = ", ".join(
            f"set {number} ({bound[number].name or 'pushed'})" if number in bound else "the driver's own set"
            for number in numbers
        )
        state.stream_of(program).set_registers(
            program.user_data_register(user_data.sets[numbers[0]]),
            [point.set_addresses[number].low for number in numbers],
            f"point the shader at the descriptors of {names}",
            _once(bound[number].command for number in numbers if number in bound),
        )


def _once(commands: Iterable[CommandRef | None]) -> Causes:
    return tuple(filter(None, dict.fromkeys(commands)))


def emit_push_constants(state: CommandBufferState, bind_point: int) -> None:
    """Give each stage its push constants, if they have changed (radv_flush_constants)."""
    programs, bound = state.bind_points[bind_point].programs, state.bound.points[bind_point]
    if not state.dirty_push_stages & bound.stages:
        return
    dirty = [program for stage, program in programs.items() if state.dirty_push_stages & stage and program.pushed_bytes]
    if not dirty:
        return
    state.dirty_push_stages &= ~bound.stages
    if bind_point in SHARES_REGISTERS_WITH:
        state.dirty_push_stages |= STAGES_OF_BIND_POINT[SHARES_REGISTERS_WITH[bind_point]]
    pointing = [program for program in dict.fromkeys(dirty) if program.user_data.push_pointer is not None]
    if state.driver.does(Behaviour.PUSHES_STAGE_BY_STAGE):
        copied = [program for program in programs.values() if program.user_data.push_pointer is not None]
        copy = _copy_constants(state, copied[0], bound) if copied else None
        for program in dict.fromkeys(dirty):
            _emit_inline_constants(state, program, bound)
            if copy and program in pointing:
                state.stream_of(program).set_pointer(program.register_of(UserSgpr.PUSH_POINTER), *copy)
        return
    for program in dirty:
        _emit_inline_constants(state, program, bound)
    if pointing:
        copy = _copy_constants(state, pointing[0], bound)
        state.cs.reserve(_POINTERS_ROOM)
        for program in pointing:
            state.stream_of(program).set_pointer(program.register_of(UserSgpr.PUSH_POINTER), *copy)


def _emit_inline_constants(state: CommandBufferState, program: Program, bound: Bindings) -> None:
    if not program.user_data.inline:
        return
    inline, register = program.user_data.inline, program.user_data_register(program.user_data.first_inline)
    if state.meta_inputs:
        values, meaning = state.meta_inputs.constants, state.meta_inputs.meaning
        state.stream_of(program).set_registers(
            register, [fitted(values[i]) for i in inline], f"tell the driver's shader {meaning}"
        )
        return
    push, dword = state.bound.push, state.addresses.dword
    state.stream_of(program).set_registers(
        register,
        [value if type(value := push.get(i)) is int else dword(value) for i in inline],
        "put the push constants that the shader reads straight into its registers",
        _once(map(bound.push_commands.get, inline)),
    )


def _copy_constants(state: CommandBufferState, program: Program, bound: Bindings) -> tuple[GpuAddress, str, Causes]:
    """Upload the push constants, and behind them any dynamic buffers that have no pointer of their own.

    Returns what a pointer to that needs.
    """
    address = state.upload("push constants", program.pushed_bytes)
    dynamic = _dynamic_sets(state, bound) if program.pushed_bytes > program.push_bytes else {}
    describe_push(state, address, program.push_bytes, dict(state.bound.push), dynamic)
    what = " and the dynamic buffers' descriptors" if dynamic else ", for those that have no register"
    causes = _once([*bound.push_commands.values(), *[bound_set.command for bound_set in dynamic.values()]])
    return address, f"point at a copy of the push constants{what}", causes


def _dynamic_sets(state: CommandBufferState, bound: Bindings) -> dict[int, BoundSet]:
    """The bound sets that have dynamic buffers, by where the pipeline's layout puts the first of those."""
    found = {}
    for number, first, bindings in state.device.dynamic_places[bound.pipeline or ""]:
        if (given := bound.sets.get(number)) and given.dynamic_offsets and given.layout == bindings:
            found[first] = given
    return found


def describe_push(
    state: CommandBufferState,
    address: GpuAddress,
    size: int,
    push: Mapping[int, DwordValue],
    dynamic: Mapping[int, BoundSet],
) -> None:
    def rows() -> Iterator[AnyRow]:
        yield from value_rows(
            [state.addresses.dword(push[i]) if i in push else _NEVER_PUSHED for i in range(size // 4)]
        )
        for first, bound in dynamic.items():
            for i, (_, given, extra) in enumerate(bound.dynamic_descriptors(), first):
                row = buffer_row(state.device, given, extra)
                yield replace(row, offset=size + DESCRIPTOR_BYTES * i, meaning=f"dynamic buffer {i}: {row.meaning}")

    state.device.describe(address, rows)
