"""Getting descriptor sets, push constants and kernel arguments into the shader's user-data registers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from pm4.lowering.cs.addresses import AnyRow, MemoryRow
from pm4.lowering.cs.emitter import Causes
from pm4.lowering.cs.unknowns import NULL, Estimate, GpuAddress, fitted
from pm4.lowering.descriptors.buffers import buffer_row
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES
from pm4.lowering.descriptors.sets import value_rows
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.command_buffer import BindPointState, CommandBufferState
from pm4.support.findings import CommandRef
from pm4.trace.scalars import DwordValue
from pm4.trace.state.bind_state import Bindings, BoundSet
from pm4.vk.registry import MAX_SETS

_POINTERS_ROOM = 56  # The dwords that RADV reserves for a pointer to each of its stages.
_NEVER_PUSHED = Estimate(0, "a push constant that the trace does not set")


def bind_programs(state: CommandBufferState, bind_point: int, programs: Mapping[int, Program]) -> None:
    """Bind a pipeline's programs, and mark all inputs dirty: these may want them in other registers."""
    point = state.bind_points[bind_point]
    if programs is not point.programs:
        point.programs = programs
        point.dirty_sets.update(point.set_addresses)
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
        table = _table_of_sets(state, point) if any(each.user_data.set_table is not None for each in programs) else NULL
        state.cs.reserve(MAX_SETS * _POINTERS_ROOM)
        for program in programs:
            _point_at_sets(state, point, program, bound, table)
        point.dirty_sets.clear()


def _table_of_sets(state: CommandBufferState, point: BindPointState) -> GpuAddress:
    table = state.upload("table of sets", 4 * MAX_SETS)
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
        state.cs.set_registers(
            program.user_data_register(user_data.set_table),
            [table.low],
            why,
            _once(each.command for each in bound.values()),
        )
    wanted = sorted(point.dirty_sets & user_data.sets.keys())
    for _, run in groupby(enumerate(wanted), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        names = ", ".join(
            f"set {number} ({bound[number].name or 'pushed'})" if number in bound else "the driver's own set"
            for number in numbers
        )
        state.cs.set_registers(
            program.user_data_register(user_data.sets[numbers[0]]),
            [point.set_addresses[number].low for number in numbers],
            f"point the shader at the descriptors of {names}",
            _once(bound[number].command for number in numbers if number in bound),
        )


def _once(commands: Iterable[CommandRef | None]) -> Causes:
    return tuple(filter(None, dict.fromkeys(commands)))


def emit_push_constants(state: CommandBufferState, bind_point: int) -> None:
    """Give each stage its push constants and dynamic buffers, if they have changed (radv_flush_constants)."""
    programs, bound = state.bind_points[bind_point].programs, state.bound.points[bind_point]
    dirty = [
        each
        for stage, each in programs.items()
        if state.dirty_push_stages & stage and (each.push_bytes or each.dynamic_buffers)
    ]
    if not dirty:
        return
    state.dirty_push_stages &= ~bound.stages
    for program in dirty:
        if program.user_data.inline:
            _emit_inline_constants(state, program, bound)
    if pointing := [each for each in dict.fromkeys(dirty) if each.user_data.push_pointer is not None]:
        _emit_push_pointer(state, pointing, bound)


def _emit_inline_constants(state: CommandBufferState, program: Program, bound: Bindings) -> None:
    inline, register = program.user_data.inline, program.user_data_register(program.user_data.first_inline)
    if state.meta_inputs:
        values, meaning, _ = state.meta_inputs
        state.cs.set_registers(register, [fitted(values[i]) for i in inline], f"tell the driver's shader {meaning}")
        return
    push, dword = state.bound.push, state.addresses.dword
    state.cs.set_registers(
        register,
        [value if type(value := push.get(i)) is int else dword(value) for i in inline],
        "put the push constants that the shader reads straight into its registers",
        _once(map(bound.push_commands.get, inline)),
    )


def _emit_push_pointer(state: CommandBufferState, programs: Sequence[Program], bound: Bindings) -> None:
    size, buffers = programs[0].push_bytes, programs[0].dynamic_buffers
    address = state.upload("push constants", size + DESCRIPTOR_BYTES * buffers)
    dynamic = _dynamic_sets(state, bound) if buffers else {}
    describe_push(state, address, size, dict(state.bound.push), dynamic)
    what = " and the dynamic buffers' descriptors" if buffers else ", for those that have no register"
    causes = _once([*bound.push_commands.values(), *(bound_set.command for bound_set in dynamic.values())])
    state.cs.reserve(_POINTERS_ROOM)
    for program in programs:
        register = program.user_data_register(program.user_data.push_pointer or 0)
        state.cs.set_registers(register, [address.low], f"point at a copy of the push constants{what}", causes)


def _dynamic_sets(state: CommandBufferState, bound: Bindings) -> dict[int, BoundSet]:
    """The bound sets that have dynamic buffers, by where the pipeline's layout puts the first of those."""
    layout, found, first = state.trace.pipelines[bound.pipeline or ""].layout, {}, 0
    for number in range(len(state.trace.pipeline_layouts[layout].set_layouts)):
        bindings = state.trace.bindings(layout, number)
        if (given := bound.sets.get(number)) and given.dynamic_offsets and given.layout == bindings:
            found[first] = given
        first += sum(binding.descriptor_count for binding in bindings if binding.is_dynamic)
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
        for i, (_, given, extra) in (
            entry for first, bound in dynamic.items() for entry in enumerate(bound.dynamic_descriptors(), first)
        ):
            row = buffer_row(state.device, given, extra)
            yield row._replace(offset=size + DESCRIPTOR_BYTES * i, meaning=f"dynamic buffer {i}: {row.meaning}")

    state.device.describe(address, rows)
