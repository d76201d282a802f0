"""Getting descriptor sets, push constants and kernel arguments into the shader's user-data registers."""

from collections.abc import Iterable, Mapping
from itertools import groupby

from pm4.lowering.core.addresses import Block, Estimate, Placed
from pm4.lowering.core.compute_program import Program
from pm4.lowering.core.descriptors import DESCRIPTOR_BYTES, Row, binding_offsets, descriptor_row, set_rows
from pm4.lowering.core.emitter import Causes
from pm4.lowering.core.state import Recording, user_data_register
from pm4.shader.model import CodeObject, Shader
from pm4.support import dwords
from pm4.support.findings import CommandRef
from pm4.trace import commands as c
from pm4.trace.bind_state import BoundSet
from pm4.trace.scalars import Dword
from pm4.vk.registry import COMPUTE_STAGE, MAX_SETS

_DISPATCH_PACKET_BYTES = 64
_FROM_RUNTIME = "a value that the ROCm runtime supplies"


def bind_program(rec: Recording, program: Program) -> None:
    """Another pipeline may want everything in other registers."""
    if program is not rec.program:
        rec.program = program
        rec.dirty_sets.update(rec.set_addresses)
        rec.is_push_dirty = True
        rec.scratch_bytes = max(rec.scratch_bytes, program.scratch_bytes)


def _describe(rec: Recording, address: Placed, bound: BoundSet) -> None:
    device, name = rec.device, address.symbol or ""
    device.blocks.setdefault(name, lambda: Block(name, address, list(set_rows(device, bound))))


def bind_sets(rec: Recording, command: c.BindDescriptorSets) -> None:
    for number, name in enumerate(command.descriptor_sets, command.first_set):
        if name is None:
            continue
        bound, symbol = rec.bound.sets[number], f"descriptor set {name}"
        size = 0 if symbol in rec.device.blocks else binding_offsets(bound.layout)[1]
        address = rec.places.near(symbol, size, identity=symbol if size else None, alignment=32)
        if rec.set_addresses.get(number) is not address:
            rec.set_addresses[number] = address
            rec.dirty_sets.add(number)
            _describe(rec, address, bound)
        if bound.dynamic_offsets:
            rec.is_push_dirty |= any(each.is_dynamic and each.stage_flags & COMPUTE_STAGE for each in bound.layout)


def push_descriptors(rec: Recording, command: c.PushDescriptorSet) -> None:
    bound = rec.bound.sets[command.set]
    rec.set_addresses[command.set] = address = rec.upload("push descriptors", binding_offsets(bound.layout)[1])
    rec.dirty_sets.add(command.set)
    _describe(rec, address, bound)


def emit_set_pointers(rec: Recording, program: Program) -> None:
    user_data, bound = program.user_data, rec.bound.sets
    if rec.dirty_sets and user_data.set_table is not None:
        table = rec.upload("table of sets", 4 * MAX_SETS)
        rows: list[Row] = [
            (4 * number, [address.low], f"set {number}") for number, address in sorted(rec.set_addresses.items())
        ]
        rec.device.blocks[table.symbol or ""] = lambda: Block(table.symbol or "", table, rows)
        why = "point at a table of the sets, since they are more than the free registers"
        rec.set_registers(
            user_data_register(user_data.set_table), [table.low], why, _once(each.command for each in bound.values())
        )
    wanted = sorted(rec.dirty_sets & user_data.sets.keys())
    for _, run in groupby(enumerate(wanted), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        names = ", ".join(f"set {number} ({bound[number].name or 'pushed'})" for number in numbers)
        rec.set_registers(
            user_data_register(user_data.sets[numbers[0]]),
            [rec.set_addresses[number].low for number in numbers],
            f"point the shader at the descriptors of {names}",
            _once(bound[number].command for number in numbers),
        )
    rec.dirty_sets.clear()


def _once(commands: Iterable[CommandRef | None]) -> Causes:
    return tuple(filter(None, dict.fromkeys(commands)))


def emit_push_constants(rec: Recording, program: Program) -> None:
    if not rec.is_push_dirty or not (program.push_bytes or program.dynamic_buffers):
        return
    rec.is_push_dirty = False
    user_data, bound = program.user_data, rec.bound
    if user_data.inline:
        push, dword = bound.push, rec.places.dword
        rec.set_registers(
            user_data_register(user_data.first_inline),
            [value if type(value := push.get(i)) is int else dword(value) for i in user_data.inline],
            "put the push constants that the shader reads straight into its registers",
            _once(map(bound.push_commands.get, user_data.inline)),
        )
    if user_data.push_pointer is not None:
        address = rec.upload("push constants", program.push_bytes + DESCRIPTOR_BYTES * program.dynamic_buffers)
        dynamic = [each for _, each in sorted(bound.sets.items()) if each.dynamic_offsets]
        _describe_push(rec, address, program.push_bytes, dict(bound.push), dynamic)
        what = (
            " and the dynamic buffers' descriptors" if program.dynamic_buffers else ", for those that have no register"
        )
        causes = _once([*bound.push_commands.values(), *(each.command for each in dynamic)])
        rec.set_registers(
            user_data_register(user_data.push_pointer),
            [address.low],
            f"point at a copy of the push constants{what}",
            causes,
        )


def _describe_push(
    rec: Recording, address: Placed, size: int, push: Mapping[int, Dword], dynamic: list[BoundSet]
) -> None:
    device, name = rec.device, address.symbol or ""

    def block() -> Block:
        words = [device.places.dword(push.get(i, 0)) for i in range(size // 4)]
        rows: list[Row] = [(4 * i, words[i : i + 4], "values") for i in range(0, len(words), 4)]
        ranges = [each for bound in dynamic for each in bound.dynamic_ranges()]
        for i, (given, extra) in enumerate(ranges):
            rows.append(descriptor_row(device, size + DESCRIPTOR_BYTES * i, f"dynamic buffer {i}", given, extra))
        return Block(name, address, rows)

    device.blocks[name] = block


def emit_kernel_arguments(rec: Recording, shader: Shader, code: CodeObject, groups: tuple[int, ...]) -> None:
    """A code object takes a pointer to its arguments, which the trace gives as push constants."""
    size = dwords.align_up(max(code.kernarg_bytes, 4 * max(rec.bound.push, default=0) + 4), 4)
    push = dict(rec.bound.push)
    for each in shader.implicit:
        if numbers := {"group_count": groups, "local_size": shader.workgroup_size}.get(each.name):
            width = each.size // 3
            for axis, number in enumerate(numbers):
                index, byte = divmod(each.offset + width * axis, 4)
                earlier, mask = push.get(index), (1 << 8 * min(width, 4)) - 1 << 8 * byte
                push[index] = (
                    (earlier if isinstance(earlier, int) else 0) & ~mask | number << 8 * byte & mask
                ) & dwords.DWORD_MASK
    values: list[int] = []
    for what, count in code.user_data:
        if what == "kernarg":
            address = rec.upload("kernel arguments", size, alignment=16)
            _describe_push(rec, address, min(size, 1 << 16), push, [])
            values += address.halves
        elif what == "dispatch_packet":
            values += _dispatch_packet(rec, shader, groups).halves
        else:
            values += [Estimate(0, _FROM_RUNTIME)] * count
    if values:
        names = ", ".join(what.replace("_", " ") for what, count in code.user_data if count)
        rec.set_registers(
            user_data_register(0),
            values,
            f"give the kernel its pointers: {names}",
            _once(rec.bound.push_commands.values()),
        )


def _dispatch_packet(rec: Recording, shader: Shader, groups: tuple[int, ...]) -> Placed:
    """Some kernels read their sizes from the AQL packet that would have launched them."""
    address = rec.upload("dispatch packet", _DISPATCH_PACKET_BYTES, alignment=64)
    x, y, z = shader.workgroup_size
    sizes = [count * size & dwords.DWORD_MASK for count, size in zip(groups, shader.workgroup_size, strict=False)]
    rows: list[Row] = [(4, [x | y << 16, z], "the work-group's size"), (12, sizes, "the grid, in work-items")]
    rec.device.blocks[address.symbol or ""] = lambda: Block(address.symbol or "", address, rows)
    return address
