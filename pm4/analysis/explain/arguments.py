"""The way of each of a kernel's arguments, from its source to a register."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from pm4.importers.first_launch import pushed_numbers
from pm4.lowering.descriptors.layout import SetLayout
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.shader.model import Argument, Carrier
from pm4.shader.source import declared_types
from pm4.support.dwords import ceil_div
from pm4.support.findings import CommandRef
from pm4.trace.scalars import AddressPart
from pm4.trace.state.bind_state import BindState

_SHOWN_NUMBERS = 4


class ArgumentPath(NamedTuple):
    """One argument in each layer's terms. `commands` are the calls that gave it its value."""

    name: str
    source: str
    spirv: str
    vulkan: str
    hardware: str
    registers: list[str]
    commands: list[CommandRef]


def _registers(first: int, count: int = 1) -> list[str]:
    return [f"COMPUTE_USER_DATA_{first + i}" for i in range(count)]


def _pushed_value(argument: Argument, bound: BindState) -> str:
    first = bound.push.get(argument.offset // 4)
    if isinstance(first, AddressPart):
        return f"the address of {first.buffer}"
    numbers = pushed_numbers(argument, bound)
    if not numbers:
        return hex(first) if isinstance(first, int) else "unknown"
    shown = [f"{number:g}" if isinstance(number, float) else str(number) for number in numbers[:_SHOWN_NUMBERS]]
    return ", ".join([*shown, "..."] if numbers[_SHOWN_NUMBERS:] else shown)


def _through_descriptor(
    lowered: Lowered, argument: Argument, program: ComputeProgram, bound: BindState
) -> tuple[str, str, str, list[str], list[CommandRef]]:
    shader, layout, given = program.shader, program.user_data, bound.compute.sets.get(argument.set)
    assert shader is not None
    kind = next(
        (resource.kind for resource in shader.resources if resource[:2] == (argument.set, argument.binding)),
        "STORAGE_BUFFER",
    )
    storage = {"STORAGE_BUFFER": "StorageBuffer", "UNIFORM_BUFFER": "Uniform"}.get(kind, "UniformConstant")
    inside = f", byte {argument.offset}" if argument.carrier is Carrier.BLOCK else ""
    spirv = f"{storage}, set {argument.set}, binding {argument.binding}{inside}"
    buffers = ", ".join(
        descriptor.buffer or descriptor.buffer_view or descriptor.image_view or descriptor.sampler or "null"
        for descriptor in (given.descriptors.get(argument.binding, []) if given else [])[:_SHOWN_NUMBERS]
    )
    vulkan = (
        f"{'vkCmdPushDescriptorSet' if given and given.name is None else 'vkUpdateDescriptorSets'}:"
        f" {buffers or 'nothing'}"
    )
    if given and given.name and lowered.trace.descriptor_sets[given.name].in_descriptor_buffer:
        vulkan = "vkGetDescriptorEXT, into a descriptor buffer"
    commands = [given.command] if given else []
    offset = SetLayout(given.layout, lowered.driver, lowered.gpu.chip).offsets.get(argument.binding) if given else None
    register = layout.sets.get(argument.set, layout.set_table) if offset is not None else layout.push_pointer
    if register is None or argument.set not in shader.sets:
        return spirv, vulkan, "none: the shader does not use it", [], commands
    where = "after the push constants" if offset is None else f"at byte {offset} of the set"
    return spirv, vulkan, f"{_registers(register)[0]} -> descriptor {where}", _registers(register), commands


def _through_push(
    argument: Argument, program: ComputeProgram, bound: BindState
) -> tuple[str, str, str, list[str], list[CommandRef]]:
    shader, layout = program.shader, program.user_data
    assert shader is not None
    span = range(argument.offset // 4, min(ceil_div(argument.offset + argument.size, 4), argument.offset // 4 + 64))
    commands = list(dict.fromkeys(bound.compute.push_commands[i] for i in span if i in bound.compute.push_commands))
    vulkan = f"vkCmdPushConstants: {_pushed_value(argument, bound)}"
    if shader.code_object:
        registers = _registers(shader.code_object.first_register.get("kernarg", 0), 2)
        place = f"{registers[0]} and the next -> byte {argument.offset}"
        return f"kernarg byte {argument.offset}", f"writes {_pushed_value(argument, bound)}", place, registers, commands
    registers = [_registers(layout.first_inline + layout.inline.index(i))[0] for i in span if i in layout.inline]
    places = (
        [registers[0] if len(registers) == 1 else f"{registers[0]} to _{registers[-1].rpartition('_')[2]}"]
        if registers
        else []
    )
    if layout.push_pointer is not None and any(
        i not in layout.inline and i in shader.push_dwords | shader.other_push_dwords for i in span
    ):
        registers += _registers(layout.push_pointer)
        places.append(f"{registers[-1]} -> byte {argument.offset}")
    return (
        f"PushConstant, byte {argument.offset}",
        vulkan,
        ", ".join(places) or "none: the shader does not read it",
        registers,
        commands,
    )


def argument_paths(
    lowered: Lowered, program: ComputeProgram, bound: BindState, known: dict[Hashable, ArgumentPath]
) -> Iterator[ArgumentPath]:
    """`known` keeps the paths through descriptors, which stay the same until another set is bound."""
    shader = program.shader
    if shader is None:
        return
    implicit = [
        Argument(
            f"({argument.name.replace('_', ' ')})",
            "added by clspv",
            Carrier.PUSH_CONSTANT,
            offset=argument.offset,
            size=argument.size,
            scalars=((0, "u32"), (4, "u32"), (8, "u32")),
        )
        for argument in shader.implicit
        if argument.size and not shader.code_object
    ]
    supplied = [
        Argument(
            f"({supplied.kind})",
            "added by clspv",
            Carrier.PUSH_CONSTANT,
            offset=supplied.offset,
            size=8 if supplied.data else 4,
        )
        if supplied.set is None
        else Argument(
            f"({supplied.kind})", "added by clspv", Carrier.DESCRIPTOR, set=supplied.set, binding=supplied.binding
        )
        for supplied in shader.supplied
    ]
    text = bound.trace.sources.get(bound.trace.pipelines[program.name].module or "", "")
    declared = declared_types(text, shader.entry_point) if shader.is_opencl else {}
    for argument in (*shader.arguments, *implicit, *supplied):
        source = argument.type_name
        if argument.carrier is Carrier.LOCAL:
            length = bound.trace.pipelines[program.name].specialization.get(argument.spec_id, 1)
            spirv, vulkan = f"Workgroup, length by constant {argument.spec_id}", f"specialization: {length} elements"
            if shader.code_object:
                spirv, vulkan = f"kernarg byte {argument.offset}", "its offset in LDS"
            hardware = f"COMPUTE_PGM_RSRC2.lds_size: {program.lds_bytes} bytes in all"
            yield ArgumentPath(
                argument.name,
                declared.get(argument.name, f"__local {source}"),
                spirv,
                vulkan,
                hardware,
                ["COMPUTE_PGM_RSRC2"],
                list(filter(None, [bound.compute.pipeline_command])),
            )
            continue
        if argument.is_pointer and shader.is_opencl and source.endswith("*"):
            source = f"__global {source}"
        source = declared.get(argument.name, source)
        if argument.carrier not in (Carrier.DESCRIPTOR, Carrier.BLOCK):
            yield ArgumentPath(argument.name, source, *_through_push(argument, program, bound))
            continue
        given = bound.compute.sets.get(argument.set)
        key = program, argument, given and given.command
        if key not in known:
            known[key] = ArgumentPath(argument.name, source, *_through_descriptor(lowered, argument, program, bound))
        yield known[key]
