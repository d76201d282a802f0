"""What a command buffer has bound so far, and the rules that depend on it."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.shader.model import ComputeShader, Resource
from pm4.support.errors import InputError
from pm4.support.findings import CommandRef
from pm4.trace import commands as c
from pm4.trace.from_json import path_of
from pm4.trace.model import Binding, Trace
from pm4.trace.scalars import Dword
from pm4.vk.registry import COMPUTE_STAGE, PUSH_CONSTANT_BYTES


class BoundSet(NamedTuple):
    """`name` is None for a set of push descriptors."""

    name: str | None
    layout: list[Binding]
    ranges: dict[int, list[c.BufferRange]]
    dynamic_offsets: list[int]
    command: CommandRef

    def dynamic_ranges(self) -> Iterator[tuple[c.BufferRange, int]]:
        """Each dynamic descriptor with its offset."""
        offsets = iter(self.dynamic_offsets)
        for binding in self.layout:
            if binding.is_dynamic:
                given = self.ranges.get(binding.binding, [])
                for element in range(binding.descriptor_count):
                    yield given[element] if element < len(given) else c.BufferRange(None), next(offsets, 0)


class Use(NamedTuple):
    """Bytes of a buffer that a dispatch can reach through a descriptor."""

    resource: Resource
    buffer: str
    start: int
    end: int


def refuse_command(ref: CommandRef, why: str) -> InputError:
    path = path_of("commandBuffers", ref.command_buffer, "commands", ref.position or 0)
    return InputError(f"{path}: {ref.cmd} {why}")


class Bound:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.pipeline: str | None = None
        self.shader: ComputeShader | None = None
        self.pipeline_command: CommandRef | None = None
        self.sets: dict[int, BoundSet] = {}
        self.push: dict[int, Dword] = {}  # By dword.
        self.push_commands: dict[int, CommandRef] = {}
        self.condition: c.BeginConditionalRendering | None = None
        self._needs: tuple[set[int], frozenset[int]] = set(), frozenset()

    def apply(self, ref: CommandRef, command: c.Command) -> None:
        """Take in a command, or refuse it."""
        if isinstance(command, c.PushConstants):
            self._push(ref, command)
        elif isinstance(command, (c.Dispatch, c.DispatchIndirect)):
            self._check_dispatch(ref)
        elif isinstance(command, c.Synchronising):
            return
        elif isinstance(command, c.BindPipeline):
            self.pipeline, self.pipeline_command = command.pipeline, ref
            self.shader = shader = self.trace.shader(command.pipeline)
            self._needs = (set(shader.sets), shader.push_dwords) if shader else (set(), frozenset())
        elif isinstance(command, c.BindDescriptorSets):
            self._bind_sets(ref, command)
        elif isinstance(command, c.PushDescriptorSet):
            self._push_descriptors(ref, command)
        elif isinstance(command, c.BeginConditionalRendering | c.EndConditionalRendering):
            begins = isinstance(command, c.BeginConditionalRendering)
            if begins == (self.condition is not None):
                raise refuse_command(ref, f"comes {'inside' if begins else 'outside'} conditional rendering")
            self.condition = command if isinstance(command, c.BeginConditionalRendering) else None

    def _push(self, ref: CommandRef, command: c.PushConstants) -> None:
        first, end = command.offset // 4, command.offset + 4 * len(command.values)
        size = self.trace.pipeline_layouts[command.layout].push_constant_size
        is_kernarg = self.shader is not None and self.shader.code_object is not None
        if end > (max(size, PUSH_CONSTANT_BYTES) if self.trace.recorded else size) and not is_kernarg:
            raise refuse_command(ref, f"writes up to byte {end}, and layout {command.layout!r} has {size}")
        is_for_compute = command.stage_flags & COMPUTE_STAGE
        for index, value in enumerate(command.values, first):
            self.push[index] = value
            if is_for_compute:
                self.push_commands[index] = ref

    def _bind_sets(self, ref: CommandRef, command: c.BindDescriptorSets) -> None:
        trace = self.trace
        room = len(trace.pipeline_layouts[command.layout].set_layouts)
        if command.first_set + len(command.descriptor_sets) > room:
            last = command.first_set + len(command.descriptor_sets) - 1
            raise refuse_command(ref, f"binds set {last}, and layout {command.layout!r} has {room}")
        taken = 0
        for number, name in enumerate(command.descriptor_sets, command.first_set):
            if name is not None:
                given = trace.descriptor_sets[name]
                layout = trace.set_layouts.get(given.layout, [])
                count = sum(each.descriptor_count for each in layout if each.is_dynamic)
                self.sets[number] = BoundSet(
                    name, layout, given.bindings, command.dynamic_offsets[taken : taken + count], ref
                )
                taken += count
        if taken != len(command.dynamic_offsets) and not trace.recorded:
            raise refuse_command(ref, f"has {len(command.dynamic_offsets)} dynamic offsets, and its sets need {taken}")

    def _push_descriptors(self, ref: CommandRef, command: c.PushDescriptorSet) -> None:
        layout = self.trace.bindings(command.layout, command.set)
        counts = {each.binding: each.descriptor_count for each in layout if not each.is_dynamic}
        earlier = self.sets.get(command.set)
        ranges = dict(earlier.ranges) if earlier and earlier.name is None else {}
        if not layout:
            raise refuse_command(ref, f"writes set {command.set}, for which layout {command.layout!r} has no bindings")
        for write in command.descriptor_writes:
            end = write.dst_array_element + len(write.buffer_info)
            if end > counts.get(write.dst_binding, -1):
                raise refuse_command(ref, f"writes more of binding {write.dst_binding} than the layout can push")
            elements = ranges.get(write.dst_binding, [])
            elements = elements + [c.BufferRange(None)] * (end - len(elements))
            elements[write.dst_array_element : end] = write.buffer_info
            ranges[write.dst_binding] = elements
        self.sets[command.set] = BoundSet(None, layout, ranges, [], ref)

    def _check_dispatch(self, ref: CommandRef) -> None:
        if self.pipeline is None:
            raise refuse_command(ref, "has no pipeline bound")
        if self.trace.recorded or self.shader is None:
            return
        sets, dwords = self._needs
        if not sets <= self.sets.keys():
            missing = min(sets - self.sets.keys())
            raise refuse_command(ref, f"has no descriptor set {missing} bound, which pipeline {self.pipeline!r} reads")
        pushed = self.push_commands.keys()
        others = self.shader.other_push_dwords
        if not pushed >= dwords or (others and pushed.isdisjoint(others)):
            byte = 4 * min(dwords - pushed or others)
            raise refuse_command(ref, f"has no push constant at byte {byte}, which pipeline {self.pipeline!r} reads")

    def uses(self) -> Iterator[Use]:
        """What the bound shader can reach through its descriptors."""
        for resource in self.shader.resources if self.shader else ():
            if bound := self.sets.get(resource.set):
                extra = {id(each): offset for each, offset in bound.dynamic_ranges()}
                for each in bound.ranges.get(resource.binding, ()):
                    if each.buffer is not None:
                        start = each.offset + extra.get(id(each), 0)
                        size = self.trace.buffers[each.buffer].extent(each.offset, each.range)
                        yield Use(resource, each.buffer, start, start + size)


def as_run(trace: Trace) -> Iterator[tuple[int, str, CommandRef, c.Command, Bound]]:
    """Every command in the order of execution, secondaries included, with its submit, primary and state."""

    def run(name: str) -> Iterator[tuple[CommandRef, c.Command, Bound]]:
        bound = Bound(trace)
        for ref, command in trace.commands(name):
            bound.apply(ref, command)
            yield ref, command, bound
            if isinstance(command, c.ExecuteCommands):
                for secondary in command.command_buffers:
                    yield from run(secondary)

    for number, submit in enumerate(trace.submits):
        for primary in submit.command_buffers:
            for ref, command, bound in run(primary):
                yield number, primary, ref, command, bound
