"""Commands that bind pipelines, descriptors and push constants."""

from collections.abc import Sequence
from itertools import zip_longest

from pm4.shader.model import ComputeShader
from pm4.support.findings import CommandRef
from pm4.trace.command import GraphicsCommand, StateCommand
from pm4.trace.commands.ranges import check_addresses, check_descriptors
from pm4.trace.errors import Broken, refuse_command, require_multiple
from pm4.trace.objects.device import Objects
from pm4.trace.objects.resources import Binding, Descriptor, dynamic_count
from pm4.trace.record import (
    BufferViewName,
    DescriptorSetName,
    PipelineLayoutName,
    PipelineName,
    Record,
    ShaderObjectName,
    StructureName,
)
from pm4.trace.scalars import U32, BindPoint, DescriptorType, ShaderStages, Values
from pm4.trace.state.bind_state import BindState, BoundSet
from pm4.vk.registry import COMPUTE_BIND_POINT, COMPUTE_STAGE, PUSH_CONSTANT_BYTES, STAGES_OF_BIND_POINT

UPDATE_BYTES = 65536  # The most that a command can carry.


class CmdBindPipeline(StateCommand):
    pipeline: PipelineName
    pipeline_bind_point: BindPoint = COMPUTE_BIND_POINT

    def check(self, trace: Objects) -> None:
        if self.pipeline_bind_point != trace.pipelines[self.pipeline].bind_point and not trace.recorded:
            raise Broken(f"{self.pipeline!r} is for another bind point", "pipelineBindPoint")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.points[self.pipeline_bind_point].bind_pipeline(self.pipeline, ref)


class CmdBindShaders(GraphicsCommand):
    """The shader objects that are bound together stand for a pipeline, which `shader_objects.py` derives."""

    stages: list[ShaderStages]
    shaders: list[ShaderObjectName | None] = []

    def pipelines(self, bound: dict[int, str | None]) -> dict[int, list[str]]:
        """Change what is `bound` to each stage. Returns the objects of each bind point that it changes."""
        bound.update(zip_longest(self.stages, self.shaders[: len(self.stages)]))
        return {
            point: [name for stage, name in sorted(bound.items()) if name and stage & own]
            for point, own in STAGES_OF_BIND_POINT.items()
            if any(stage & own for stage in self.stages)
        }

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        for point, names in self.pipelines(bound.shader_objects).items():
            if names:
                bound.points[point].bind_pipeline(" + ".join(names), ref)


def _bind_points(command: "CmdBindDescriptorSets | CmdPushDescriptorSet") -> Sequence[int]:
    """The second forms of these calls give stages, which may be of several bind points."""
    if not command.stage_flags:
        return (command.pipeline_bind_point,)
    return [point for point, stages in STAGES_OF_BIND_POINT.items() if command.stage_flags & stages]


class CmdBindDescriptorBuffers(StateCommand):
    """It writes no packets. The sets that later commands place in these buffers have their own addresses."""

    also = ("vkCmdBindDescriptorBufferEmbeddedSamplers", "vkCmdBindDescriptorBufferEmbeddedSamplers2")
    ignored = ("bindingInfos", "pipelineBindPoint", "stageFlags", "layout", "set")


class CmdBindDescriptorSets(StateCommand):
    descriptor_sets: list[DescriptorSetName | None]
    layout: PipelineLayoutName = ""
    first_set: U32 = 0
    dynamic_offsets: list[U32] = []
    pipeline_bind_point: BindPoint = COMPUTE_BIND_POINT
    stage_flags: ShaderStages = ShaderStages(0)

    bind_points = property(_bind_points)

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        trace = bound.trace
        room, end = len(trace.pipeline_layouts[self.layout].set_layouts), self.first_set + len(self.descriptor_sets)
        if end > room:
            raise refuse_command(ref, f"binds set {end - 1}, and layout {self.layout!r} has {room}")
        taken = 0
        for number, name in enumerate(self.descriptor_sets, self.first_set):
            if name is not None:
                given = trace.descriptor_sets[name]
                layout = trace.set_layouts.get(given.layout, [])
                count = dynamic_count(layout) if self.dynamic_offsets or not trace.recorded else 0
                bound_set = BoundSet(name, layout, given.bindings, self.dynamic_offsets[taken : taken + count], ref)
                for point in self.bind_points:
                    bound.points[point].sets[number] = bound_set
                taken += count
        if taken != len(self.dynamic_offsets) and not trace.recorded:
            raise refuse_command(ref, f"has {len(self.dynamic_offsets)} dynamic offsets, and its sets need {taken}")


class DescriptorWrite(Record):
    """Vulkan's VkWriteDescriptorSet."""

    ignored = ("dstSet",)
    chained = ("VkWriteDescriptorSetAccelerationStructureKHR", "VkWriteDescriptorSetInlineUniformBlock")
    dst_binding: U32
    buffer_info: list[Descriptor] = []
    image_info: list[Descriptor] = []
    texel_buffer_view: list[BufferViewName] = []
    dst_array_element: U32 = 0
    descriptor_type: DescriptorType = DescriptorType("")
    acceleration_structures: list[StructureName] = []
    data: Values | None = None  # Of an inline uniform block.
    descriptor_count: U32 | None = None  # Only those two need it.

    @property
    def descriptors(self) -> list[Descriptor]:
        if self.acceleration_structures:
            return [Descriptor(acceleration_structure=name) for name in self.acceleration_structures]
        return self.buffer_info or self.image_info or [Descriptor(buffer_view=view) for view in self.texel_buffer_view]

    @classmethod
    def of(cls, binding: int, element: int, descriptor: Descriptor, kind: str = "") -> "DescriptorWrite":
        """The write of one descriptor."""
        write = cls(binding, dst_array_element=element)
        if kind:
            write.descriptor_type = DescriptorType(kind)
        if descriptor.acceleration_structure is not None:
            write.acceleration_structures, write.descriptor_count = [descriptor.acceleration_structure], 1
        elif descriptor.data:
            write.data, write.descriptor_count = Values(descriptor.data), 4 * len(descriptor.data)
        elif descriptor.buffer_view is not None:
            write.texel_buffer_view = [descriptor.buffer_view]
        elif descriptor.buffer is None and not descriptor.is_null:
            write.image_info = [descriptor]
        else:
            write.buffer_info = [descriptor]
        return write


class CmdPushDescriptorSet(StateCommand):
    descriptor_writes: list[DescriptorWrite]
    layout: PipelineLayoutName = ""
    set: U32 = 0
    pipeline_bind_point: BindPoint = COMPUTE_BIND_POINT
    stage_flags: ShaderStages = ShaderStages(0)

    bind_points = property(_bind_points)

    def check(self, trace: Objects) -> None:
        for number, write in enumerate(self.descriptor_writes):
            check_descriptors(trace, write.buffer_info, "descriptorWrites", number)

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        for point in self.bind_points:
            self._push(bound.points[point].sets, bound.trace.bindings(self.layout, self.set), ref)

    def _push(self, sets: dict[int, BoundSet], layout: list[Binding], ref: CommandRef) -> None:
        counts = {binding.binding: binding.descriptor_count for binding in layout if not binding.is_dynamic}
        earlier = sets.get(self.set)  # Pushes add up only while the set's layout stays the same.
        descriptors = dict(earlier.descriptors) if earlier and earlier.name is None and earlier.layout == layout else {}
        if not layout:
            raise refuse_command(ref, f"writes set {self.set}, for which layout {self.layout!r} has no bindings")
        for write in self.descriptor_writes:
            end = write.dst_array_element + len(write.descriptors)
            if end > counts.get(write.dst_binding, -1):
                raise refuse_command(ref, f"writes more of binding {write.dst_binding} than the layout can push")
            elements = descriptors.get(write.dst_binding, [])
            elements = elements + [Descriptor()] * (end - len(elements))
            elements[write.dst_array_element : end] = write.descriptors
            descriptors[write.dst_binding] = elements
        sets[self.set] = BoundSet(None, layout, descriptors, [], ref)


class CmdPushConstants(StateCommand):
    values: Values
    layout: PipelineLayoutName = ""
    offset: U32 = 0
    stage_flags: ShaderStages = COMPUTE_STAGE

    def check(self, trace: Objects) -> None:
        require_multiple(self.offset, 4, "offset")
        check_addresses(trace, self.values, "values")
        if self.offset + 4 * len(self.values) > UPDATE_BYTES:
            raise Broken("these are far more than any push constants or kernel arguments", "values")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        first, end = self.offset // 4, self.offset + 4 * len(self.values)
        size = bound.trace.pipeline_layouts[self.layout].push_constant_size
        if end > (max(size, PUSH_CONSTANT_BYTES) if bound.trace.recorded else size):
            shader = bound.compute.shaders.get(COMPUTE_STAGE)
            if not (isinstance(shader, ComputeShader) and shader.code_object):  # It takes them as its arguments.
                raise refuse_command(ref, f"writes up to byte {end}, and layout {self.layout!r} has {size}")
        for dword, value in enumerate(self.values, first):
            bound.push[dword] = value
        for point in bound.points.values():
            if self.stage_flags & point.stages:
                for dword in range(first, end // 4):
                    point.push_commands[dword] = ref
