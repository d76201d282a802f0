"""Buffers, events and query pools, and the descriptors and layouts that bind resources to shaders."""

from typing import Literal

from pm4.trace.objects.images import UNDEFINED_LAYOUT, Format, ImageLayout
from pm4.trace.record import (
    BufferName,
    BufferViewName,
    ImageViewName,
    Record,
    SamplerName,
    SetLayoutName,
    StructureName,
)
from pm4.trace.scalars import U32, U64, ByteSize, Contents, DescriptorType, Enumerant, Flags, ShaderStages
from pm4.vk.registry import COMPUTE_STAGE, WHOLE_SIZE


class DeviceBuffer(Record):
    """Buffers with the same `allocation` share it, each at its `allocation_offset`."""

    size: U64
    address: U64 = 0
    memory: Literal["device", "host"] = "device"
    allocation: str | None = None
    allocation_offset: U64 = 0
    type: Literal["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"] = "u32"
    data: Contents = Contents()

    def extent(self, offset: int, size: int) -> int:
        """The bytes of a range that may be VK_WHOLE_SIZE."""
        return self.size - offset if size == WHOLE_SIZE else size


class DeviceAddress(Record):
    """A place in a buffer. With no buffer the offset is the address itself, and 0 stands for none."""

    buffer: BufferName | None = None
    offset: U64 = 0

    def __bool__(self) -> bool:
        return self.buffer is not None or bool(self.offset)


class BufferView(Record):
    """Vulkan's VkBufferViewCreateInfo."""

    ignored = ("flags",)
    buffer: BufferName
    format: Format
    offset: U64 = 0
    range: ByteSize = WHOLE_SIZE


class Descriptor(Record):
    """A range of a buffer, a buffer view, or an image view with or without a sampler. With none of them it is null."""

    buffer: BufferName | None = None
    offset: U64 = 0
    range: ByteSize = WHOLE_SIZE
    buffer_view: BufferViewName | None = None
    image_view: ImageViewName | None = None
    image_layout: ImageLayout = UNDEFINED_LAYOUT
    sampler: SamplerName | None = None
    acceleration_structure: StructureName | None = None
    data: list[U32] = []  # Of an inline uniform block.

    @property
    def is_null(self) -> bool:
        return (self.buffer, self.buffer_view, self.image_view, self.sampler, self.acceleration_structure) == (
            None,
        ) * 5 and not self.data


class Binding(Record):
    """Vulkan's VkDescriptorSetLayoutBinding."""

    binding: U32
    descriptor_type: DescriptorType
    descriptor_count: U32 = 1
    stage_flags: ShaderStages = COMPUTE_STAGE
    immutable_samplers: list[SamplerName] = []
    descriptor_types: list[DescriptorType] = []  # Those that a mutable descriptor can take.

    @property
    def is_dynamic(self) -> bool:
        return self.descriptor_type.endswith("_DYNAMIC")


def dynamic_count(bindings: list[Binding]) -> int:
    """How many dynamic buffers a set of this layout has."""
    return sum([binding.descriptor_count for binding in bindings if binding.descriptor_type.endswith("_DYNAMIC")])


class PipelineLayoutCreate(Flags):
    """Vulkan's VkPipelineLayoutCreateFlagBits."""


class PipelineLayout(Record):
    """Vulkan's VkPipelineLayoutCreateInfo."""

    set_layouts: list[SetLayoutName | None] = []
    push_constant_size: U32 = 0
    flags: PipelineLayoutCreate = PipelineLayoutCreate(0)


class DescriptorSet(Record):
    """A descriptor set, with what was written to it."""

    bindings: dict[int, list[Descriptor]] = {}
    layout: SetLayoutName = ""
    in_descriptor_buffer: bool = False  # Then its contents are unknown.
    address: U64 = 0  # Where it lies in that buffer, as the program gave it.


class QueryType(Enumerant):
    """Vulkan's VkQueryType."""


class QueryPipelineStatistic(Flags):
    """Vulkan's VkQueryPipelineStatisticFlagBits."""


TIMESTAMPS = QueryType("TIMESTAMP")
STRUCTURE_QUERIES = tuple(
    f"ACCELERATION_STRUCTURE_{what}"
    for what in ("COMPACTED_SIZE", "SERIALIZATION_SIZE", "SERIALIZATION_BOTTOM_LEVEL_POINTERS", "SIZE")
)


class QueryControl(Flags):
    """Vulkan's VkQueryControlFlagBits."""


class QueryPool(Record):
    """Vulkan's VkQueryPoolCreateInfo."""

    ignored = ("flags",)
    query_count: U32
    query_type: QueryType = TIMESTAMPS
    pipeline_statistics: QueryPipelineStatistic = QueryPipelineStatistic(0)


class DeviceEvent(Record):
    """A VkEvent."""
