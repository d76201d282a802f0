"""The rules of Vulkan that a trace must keep, as far as they do not depend on what is bound."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from pm4.hardware.gpus import find_gpu
from pm4.support import limits
from pm4.support.errors import InputError, LimitError, suggestion
from pm4.trace import commands as c
from pm4.trace.from_json import path_of, refuse
from pm4.trace.model import Event, QueryPool, Trace
from pm4.trace.scalars import AddressPart, Dword
from pm4.vk.registry import MAX_SETS, PUSH_CONSTANT_BYTES, WHOLE_SIZE

_UPDATE_BYTES = 65536
_MOST_DYNAMIC_BUFFERS = 24
_MOST_DESCRIPTORS = 1 << 23
_ADDRESS_SPACE = 1 << 47


class Broken(Exception):
    """A broken rule. `keys` lead from the object that is being checked to the value at fault."""

    def __init__(self, why: str, *keys: str | int) -> None:
        super().__init__(why)
        self.keys = keys


def named(section: Mapping[str, Any], what: str, name: str, *keys: str | int) -> Any:
    if name not in section:
        raise Broken(f"there is no {what} {name!r}{suggestion(name, section)}", *keys)
    return section[name]


def _multiple(value: int, step: int, *keys: str | int) -> None:
    if value % step:
        raise Broken(f"{value} is not a multiple of {step}", *keys)


def check_range(trace: Trace, name: str, offset: int, size: int, *keys: str | int) -> None:
    buffer = named(trace.buffers, "buffer", name, *keys)
    if offset + (0 if size == WHOLE_SIZE else size) > buffer.size:
        end = offset if size == WHOLE_SIZE else offset + size
        raise Broken(f"the range ends at byte {end}, and buffer {name!r} has {buffer.size}", *keys)


def _check_values(trace: Trace, values: Iterable[Dword], key: str) -> None:
    for value in values:
        if isinstance(value, AddressPart):
            check_range(trace, value.buffer, value.offset, 0, key)


def validate(trace: Trace) -> None:
    """Events and query pools that are used but not declared are declared here."""
    keys: tuple[str | int, ...] = ("gpu",)
    try:
        if trace.gpu:
            find_gpu(trace.gpu)
        for key, section, check in (
            ("buffers", trace.buffers, _check_buffer),
            ("setLayouts", trace.set_layouts, _check_set_layout),
            ("pipelineLayouts", trace.pipeline_layouts, _check_pipeline_layout),
            ("pipelines", trace.pipelines, _check_pipeline),
            ("descriptorSets", trace.descriptor_sets, _check_set),
        ):
            for name in section:
                keys = (key, name)
                check(trace, name)
        declares = (bool(trace.events), bool(trace.query_pools))
        for name, command_buffer in trace.command_buffers.items():
            checked: c.Command | None = None  # A repeated barrier is one object.
            for position, command in enumerate(command_buffer.commands):
                if command is not checked:
                    keys = ("commandBuffers", name, "commands", position)
                    _check_command(trace, command, *declares)
                    checked = command if isinstance(command, c.Synchronising) else checked
        for number, submit in enumerate(trace.submits):
            keys = ("submits", number)
            _check_submit(trace, submit.command_buffers)
    except Broken as error:
        raise refuse(path_of(*keys, *error.keys), str(error)) from None
    except InputError as error:
        raise refuse(path_of(*keys), str(error)) from None
    _check_expansion(trace)


def _check_buffer(trace: Trace, name: str) -> None:
    buffer = trace.buffers[name]
    if not 0 < buffer.size < _ADDRESS_SPACE or buffer.allocation_offset >= _ADDRESS_SPACE:
        raise Broken(f"a buffer cannot have {buffer.size} bytes", "size")
    _multiple(buffer.address, 4, "address")
    if 4 * len(buffer.data) >= buffer.size + 4:
        raise Broken(f"{4 * len(buffer.data)} bytes of data do not fit the buffer's {buffer.size}", "data")
    _check_values(trace, buffer.data, "data")


def _check_set_layout(trace: Trace, name: str) -> None:
    bindings = trace.set_layouts[name]
    if len({each.binding for each in bindings}) < len(bindings):
        raise Broken("two bindings have the same number")
    if sum(each.descriptor_count for each in bindings if each.is_dynamic) > _MOST_DYNAMIC_BUFFERS:
        raise Broken(f"RADV allows {_MOST_DYNAMIC_BUFFERS} dynamic buffers")
    if sum(each.descriptor_count for each in bindings) > _MOST_DESCRIPTORS:
        raise Broken(f"RADV allows {_MOST_DESCRIPTORS} descriptors in a set")
    bindings.sort(key=lambda each: each.binding)


def _check_pipeline_layout(trace: Trace, name: str) -> None:
    layout = trace.pipeline_layouts[name]
    for number, set_layout in enumerate(layout.set_layouts):
        if set_layout is not None:
            named(trace.set_layouts, "set layout", set_layout, "setLayouts", number)
    if len(layout.set_layouts) > MAX_SETS:
        raise Broken(f"RADV allows {MAX_SETS} sets", "setLayouts")
    _multiple(layout.push_constant_size, 4, "pushConstantSize")


def _check_pipeline(trace: Trace, name: str) -> None:
    pipeline = trace.pipelines[name]
    if pipeline.module is not None:
        named(trace.modules, "module", pipeline.module, "module")
    elif not trace.recorded:
        raise Broken("the key 'spirv' is missing")
    if pipeline.required_subgroup_size not in (0, 32, 64):
        raise Broken("a wave has 32 or 64 lanes", "requiredSubgroupSize")
    if len(pipeline.workgroup_size) > 3 or 0 in pipeline.workgroup_size:
        raise Broken("a work-group has one to three sizes, none of them 0", "workgroupSize")
    shader = trace.shader(name)
    if not pipeline.layout:
        return
    layout = named(trace.pipeline_layouts, "pipeline layout", pipeline.layout, "layout")
    if shader is None or shader.code_object:
        return
    if layout.push_constant_size > PUSH_CONSTANT_BYTES:
        raise Broken(f"its layout has more than RADV's {PUSH_CONSTANT_BYTES} bytes of push constants", "layout")
    if trace.recorded:
        return
    for resource in shader.resources:
        is_there = any(each.binding == resource.binding for each in trace.bindings(pipeline.layout, resource.set))
        if (resource.is_read or resource.is_written) and not is_there:
            raise Broken(
                f"the shader uses set {resource.set}, binding {resource.binding}, which this layout lacks", "layout"
            )
    if 4 * max(shader.push_dwords, default=-1) >= layout.push_constant_size:
        needed = 4 * max(shader.push_dwords) + 4
        raise Broken(
            f"the shader reads {needed} bytes of push constants, and this layout has {layout.push_constant_size}",
            "layout",
        )


def _check_set(trace: Trace, name: str) -> None:
    descriptor_set = trace.descriptor_sets[name]
    counts = None
    if descriptor_set.layout:
        layout = named(trace.set_layouts, "set layout", descriptor_set.layout, "layout")
        counts = {each.binding: each.descriptor_count for each in layout}
    for number, ranges in descriptor_set.bindings.items():
        if number < 0 or (counts is not None and len(ranges) > counts.get(number, -1)):
            has = f"{counts[number]} of them" if counts and number in counts else "no such binding"
            raise Broken(f"the set's layout has {has}", "bindings", str(number))
        for each in ranges:
            if each.buffer is not None:
                check_range(trace, each.buffer, each.offset, each.range, "bindings", str(number))


def _check_command(trace: Trace, command: c.Command, declares_events: bool, declares_pools: bool) -> None:
    if layout := getattr(command, "layout", ""):
        named(trace.pipeline_layouts, "pipeline layout", layout, "layout")
    if isinstance(command, c.Synchronising):
        for barrier in command.parts():
            if barrier.buffer is not None:
                check_range(trace, barrier.buffer, barrier.offset, barrier.size, "bufferMemoryBarriers")
            if isinstance(command, c.PipelineBarrier) and barrier.src_stage_mask | barrier.dst_stage_mask:
                raise Broken(f"in {command.cmd} the stage masks belong to the command, not to its barriers")
    match command:
        case c.PushConstants():
            _multiple(command.offset, 4, "offset")
            _check_values(trace, command.values, "values")
            if command.offset + 4 * len(command.values) > _UPDATE_BYTES:
                raise Broken("these are far more than any push constants or kernel arguments", "values")
        case c.Dispatch():
            if max(map(operator.add, command.base, command.groups)) >> 32:
                raise Broken("the base and the count together do not fit 32 bits")
        case c.BindPipeline():
            named(trace.pipelines, "pipeline", command.pipeline, "pipeline")
        case c.EnqueueKernel():
            named(trace.pipelines, "pipeline", command.kernel, "kernel")
        case c.BindDescriptorSets():
            for number, name in enumerate(command.descriptor_sets):
                if name is not None:
                    named(trace.descriptor_sets, "descriptor set", name, "descriptorSets", number)
        case c.PushDescriptorSet():
            for number, write in enumerate(command.descriptor_writes):
                for each in write.buffer_info:
                    if each.buffer is not None:
                        check_range(trace, each.buffer, each.offset, each.range, "descriptorWrites", number)
        case c.DispatchIndirect() | c.BeginConditionalRendering():
            check_range(
                trace, command.buffer, command.offset, 12 if isinstance(command, c.DispatchIndirect) else 4, "buffer"
            )
            _multiple(command.offset, 4, "offset")
        case c.CopyBuffer() | c.FillBuffer() | c.UpdateBuffer():
            _check_transfer(trace, command)
        case c.SetEvent() | c.SetEvent2() | c.ResetEvent() | c.WaitEvents() | c.WaitEvents2():
            for name in command.events if isinstance(command, c.WaitEvents | c.WaitEvents2) else [command.event]:
                if declares_events:
                    named(trace.events, "event", name)
                trace.events.setdefault(name, Event())
        case c.WriteTimestamp() | c.WriteTimestamp2() | c.ResetQueryPool():
            end = (
                command.first_query + command.query_count
                if isinstance(command, c.ResetQueryPool)
                else command.query + 1
            )
            if not declares_pools:
                pool = trace.query_pools.setdefault(command.query_pool, QueryPool(end))
                pool.query_count = max(pool.query_count, end)
            if end > (count := named(trace.query_pools, "query pool", command.query_pool, "queryPool").query_count):
                raise Broken(f"the pool has {count} queries", "queryPool")
        case c.ExecuteCommands():
            for number, name in enumerate(command.command_buffers):
                named(trace.command_buffers, "command buffer", name, "commandBuffers", number).level = "secondary"


def _check_transfer(trace: Trace, command: c.CopyBuffer | c.FillBuffer | c.UpdateBuffer) -> None:
    if isinstance(command, c.CopyBuffer):
        named(trace.buffers, "buffer", command.src_buffer, "srcBuffer")
        named(trace.buffers, "buffer", command.dst_buffer, "dstBuffer")
        for number, region in enumerate(command.regions):
            check_range(
                trace, command.src_buffer, region.src_offset, min(region.size, WHOLE_SIZE - 1), "regions", number
            )
            check_range(trace, command.dst_buffer, region.dst_offset, region.size, "regions", number)
        return
    _multiple(command.dst_offset, 4, "dstOffset")
    size = command.size if isinstance(command, c.FillBuffer) else 4 * len(command.data)
    check_range(trace, command.dst_buffer, command.dst_offset, size, "dstBuffer")
    if isinstance(command, c.FillBuffer):
        _multiple(0 if size == WHOLE_SIZE else size, 4, "size")
        if len(command.data) != 1 or not isinstance(command.data[0], int):
            raise Broken("a fill takes one dword", "data")
    elif size > _UPDATE_BYTES:
        raise Broken(f"an update is at most {_UPDATE_BYTES} bytes", "data")
    _check_values(trace, command.data, "data")


def _check_submit(trace: Trace, names: list[str]) -> None:
    for number, name in enumerate(names):
        if named(trace.command_buffers, "command buffer", name, "commandBuffers", number).level != "primary":
            raise Broken(f"{name!r} is a secondary command buffer, and cannot be submitted", "commandBuffers", number)
        if trace.queue(name) != trace.queue(names[0]):
            raise Broken("one submit goes to one queue, and these are for two", "commandBuffers", number)


def _check_expansion(trace: Trace) -> None:
    """Secondaries and repeated submits multiply the commands that are run."""
    counts: dict[str, tuple[int, int]] = {}

    def run(name: str, path: tuple[str, ...]) -> tuple[int, int]:
        if name in path:
            raise refuse(path_of("commandBuffers", name), "this command buffer executes itself")
        if name not in counts and len(path) <= limits.SECONDARY_DEPTH:
            commands = trace.command_buffers[name].commands
            called = [
                run(each, (*path, name))
                for command in commands
                if isinstance(command, c.ExecuteCommands)
                for each in command.command_buffers
            ]
            counts[name] = (
                1 + len(commands) + sum(count for count, _ in called),
                1 + max((depth for _, depth in called), default=-1),
            )
        if name not in counts or len(path) + counts[name][1] > limits.SECONDARY_DEPTH:
            raise LimitError(f"secondary command buffers nest deeper than the limit of {limits.SECONDARY_DEPTH}")
        return counts[name]

    if sum(run(name, ())[0] for submit in trace.submits for name in submit.command_buffers) > limits.COMMANDS:
        raise LimitError(
            f"with its secondaries and submits the trace runs more than the limit of {limits.COMMANDS:,} commands"
        )
