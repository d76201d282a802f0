"""Draws, and the buffers of vertices, indices and transform feedback."""

from collections.abc import Iterator, Sequence
from itertools import repeat, zip_longest
from typing import ClassVar

from pm4.support.findings import CommandRef
from pm4.trace.command import GraphicsCommand
from pm4.trace.commands.ranges import check_range
from pm4.trace.errors import Broken, refuse_command, require_multiple
from pm4.trace.objects.device import Objects
from pm4.trace.objects.pipeline_create_info import IndexType
from pm4.trace.record import BufferName, Record
from pm4.trace.scalars import I32, U32, U64, ByteSize
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Access, Counting, Drawing, Region, Work
from pm4.vk.registry import ACCESS, MESH_STAGES, STAGE, WHOLE_SIZE

INDEX_BYTES = {"UINT8": 1, "UINT16": 2, "UINT32": 4}


def _region(trace: Objects, buffer: str | None, offset: int, size: int) -> Region | None:
    return None if buffer is None else Region(buffer, offset, trace.buffers[buffer].extent(offset, size))


class CmdBindVertexBuffers(GraphicsCommand):
    also: ClassVar[tuple[str, ...]] = ("vkCmdBindVertexBuffers2",)
    buffers: list[BufferName | None]
    offsets: list[U64] = []
    first_binding: U32 = 0
    sizes: list[ByteSize] = []
    strides: list[U64] = []

    def __post_init__(self) -> None:
        self.offsets = self.offsets or [0] * len(self.buffers)

    def check(self, trace: Objects) -> None:
        for key, given in (("offsets", self.offsets), ("sizes", self.sizes), ("strides", self.strides)):
            if given and len(given) != len(self.buffers):
                raise Broken(f"there must be one for each of the {len(self.buffers)} buffers", key)
        for name, offset in zip(self.buffers, self.offsets, strict=True):
            if name is not None:
                check_range(trace, name, offset, 0, "offsets")

    def regions(self, trace: Objects) -> Iterator[tuple[int, Region | None]]:
        """Each binding's number, with its bytes."""
        regions = map(_region, repeat(trace), self.buffers, self.offsets, self.sizes or repeat(WHOLE_SIZE))
        return enumerate(regions, self.first_binding)

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.vertex_buffers.update(self.regions(bound.trace))
        bound.vertex_strides.update(enumerate(self.strides, self.first_binding))
        bound.state_commands["vertex_buffers"] = ref


class CmdBindTransformFeedbackBuffers(CmdBindVertexBuffers):
    also = ()

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.feedback_buffers.update({i: region for i, region in self.regions(bound.trace) if region})


class CmdBindIndexBuffer(GraphicsCommand):
    also = ("vkCmdBindIndexBuffer2",)
    buffer: BufferName | None
    offset: U64 = 0
    size: ByteSize = WHOLE_SIZE
    index_type: IndexType = IndexType("UINT16")

    def check(self, trace: Objects) -> None:
        if self.index_type not in INDEX_BYTES:
            raise Broken(f"it is one of {', '.join(INDEX_BYTES)}", "indexType")
        if self.buffer is not None:
            check_range(trace, self.buffer, self.offset, self.size, "buffer")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.index_buffer, bound.index_type = (
            _region(bound.trace, self.buffer, self.offset, self.size),
            self.index_type,
        )
        bound.state_commands["index_buffer"] = ref


class CmdBeginTransformFeedback(GraphicsCommand):
    begins: ClassVar[bool] = True
    first_counter_buffer: U32 = 0
    counter_buffers: list[BufferName | None] = []
    counter_buffer_offsets: list[U64] = []

    @property
    def counters(self) -> dict[int, Region]:
        given = enumerate(zip_longest(self.counter_buffers, self.counter_buffer_offsets), self.first_counter_buffer)
        return {i: Region(name, offset or 0, 4) for i, (name, offset) in given if name is not None}

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.is_feeding_back = self.begins

    def work(self, trace: Objects) -> Sequence[Work]:
        kind = ACCESS(f"TRANSFORM_FEEDBACK_COUNTER_{'READ' if self.begins else 'WRITE'}")
        return (
            Counting(
                "begin" if self.begins else "end",
                [
                    Access(counter, STAGE("TRANSFORM_FEEDBACK"), kind, not self.begins)
                    for counter in self.counters.values()
                ],
            ),
        )


class CmdEndTransformFeedback(CmdBeginTransformFeedback):
    begins = False


class Draws(GraphicsCommand):
    """A command that launches the bound graphics pipeline."""

    is_indexed: ClassVar[bool] = False
    is_mesh: ClassVar[bool] = False

    def records(self, count: int, stride: int) -> int:
        """The bytes of so many indirect draws."""
        if not count:
            return 0
        dwords = 3 if self.is_mesh else 4 + self.is_indexed  # An indexed draw also has a vertex offset.
        return stride * (count - 1) + 4 * dwords

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        if not bound.trace.recorded:  # A trimmed recording may lack what was bound.
            bound.graphics.require_inputs(ref)
            bound.require_pass(ref, is_inside=True)
            bound.require_state(ref)
            if bool(sum(bound.graphics.shaders) & MESH_STAGES) != self.is_mesh:
                raise refuse_command(ref, f"needs a pipeline {'with' if self.is_mesh else 'without'} a mesh shader")
            if bound.index_type is None and self.is_indexed:
                raise refuse_command(ref, "has no index buffer bound")

    def work(self, trace: Objects) -> Sequence[Drawing]:
        raise NotImplementedError


class CmdDraw(Draws):
    vertex_count: U32
    instance_count: U32 = 1
    first_vertex: U32 = 0
    first_instance: U32 = 0

    def work(self, trace: Objects) -> Sequence[Drawing]:
        return (Drawing(((self.vertex_count, self.first_vertex, 0),), self.instance_count, self.first_instance),)


class CmdDrawIndexed(Draws):
    is_indexed = True
    index_count: U32
    instance_count: U32 = 1
    first_index: U32 = 0
    vertex_offset: I32 = 0
    first_instance: U32 = 0

    def work(self, trace: Objects) -> Sequence[Drawing]:
        return (
            Drawing(
                ((self.index_count, self.first_index, self.vertex_offset),),
                self.instance_count,
                self.first_instance,
                True,
            ),
        )


class CmdDrawIndirect(Draws):
    buffer: BufferName
    offset: U64 = 0
    draw_count: U32 = 1
    stride: U32 = 0

    def check(self, trace: Objects) -> None:
        require_multiple(self.offset, 4, "offset")
        if self.draw_count:
            check_range(trace, self.buffer, self.offset, self.records(self.draw_count, self.stride), "buffer")

    def work(self, trace: Objects) -> Sequence[Drawing]:
        records = Region(self.buffer, self.offset, self.records(self.draw_count, self.stride))
        return (Drawing(is_indexed=self.is_indexed, indirect=records, most=self.draw_count, stride=self.stride),)


class CmdDrawIndexedIndirect(CmdDrawIndirect):
    is_indexed = True


class CmdDrawIndirectCount(Draws):
    buffer: BufferName
    count_buffer: BufferName
    max_draw_count: U32
    stride: U32
    offset: U64 = 0
    count_buffer_offset: U64 = 0

    def check(self, trace: Objects) -> None:
        check_range(trace, self.count_buffer, self.count_buffer_offset, 4, "countBuffer")
        require_multiple(self.offset, 4, "offset")

    def work(self, trace: Objects) -> Sequence[Drawing]:
        records = Region(self.buffer, self.offset, self.records(self.max_draw_count, self.stride))
        counter = Region(self.count_buffer, self.count_buffer_offset, 4)
        return (
            Drawing(
                is_indexed=self.is_indexed,
                indirect=records,
                most=self.max_draw_count,
                stride=self.stride,
                counter=counter,
            ),
        )


class CmdDrawIndexedIndirectCount(CmdDrawIndirectCount):
    is_indexed = True


class CmdDrawIndirectByteCount(Draws):
    counter_buffer: BufferName
    vertex_stride: U32
    instance_count: U32 = 1
    first_instance: U32 = 0
    counter_buffer_offset: U64 = 0
    counter_offset: U32 = 0

    def work(self, trace: Objects) -> Sequence[Drawing]:
        counter = Region(self.counter_buffer, self.counter_buffer_offset, 4)
        return (
            Drawing(
                ((0, 0, 0),),
                self.instance_count,
                self.first_instance,
                stride=self.vertex_stride,
                counter=counter,
                counter_bias=self.counter_offset,
            ),
        )


class VertexRange(Record):
    """Vulkan's VkMultiDrawInfoEXT."""

    vertex_count: U32
    first_vertex: U32 = 0


class IndexRange(Record):
    """Vulkan's VkMultiDrawIndexedInfoEXT."""

    index_count: U32
    first_index: U32 = 0
    vertex_offset: I32 = 0


class CmdDrawMulti(Draws):
    ignored = ("stride",)
    stride: ClassVar[int] = 8  # A trace has its records packed.
    vertex_info: list[VertexRange] = []
    instance_count: U32 = 1
    first_instance: U32 = 0

    def work(self, trace: Objects) -> Sequence[Drawing]:
        return (
            Drawing(
                [(draw.vertex_count, draw.first_vertex, 0) for draw in self.vertex_info],
                self.instance_count,
                self.first_instance,
            ),
        )


class CmdDrawMultiIndexed(Draws):
    is_indexed = True
    ignored = ("stride",)
    stride: ClassVar[int] = 12
    index_info: list[IndexRange] = []
    instance_count: U32 = 1
    first_instance: U32 = 0
    vertex_offset: I32 | None = None

    def work(self, trace: Objects) -> Sequence[Drawing]:
        shared = self.vertex_offset
        ranges = [
            (draw.index_count, draw.first_index, draw.vertex_offset if shared is None else shared)
            for draw in self.index_info
        ]
        return (Drawing(ranges, self.instance_count, self.first_instance, True),)
