"""Draws, and the buffers of vertices, indices and transform feedback."""

from typing import ClassVar

from pm4.support.findings import CommandRef
from pm4.trace.bind_state import BindState
from pm4.trace.command import GraphicsCommand
from pm4.trace.errors import Broken, require_multiple
from pm4.trace.graphics_state import IndexType
from pm4.trace.model import Trace
from pm4.trace.ranges import check_range
from pm4.trace.record import BufferName, Record
from pm4.trace.scalars import I32, U32, U64, ByteSize
from pm4.vk.registry import GRAPHICS_BIND_POINT, WHOLE_SIZE


class CmdBindVertexBuffers(GraphicsCommand):
    also: ClassVar[tuple[str, ...]] = ("vkCmdBindVertexBuffers2",)
    buffers: list[BufferName | None]
    offsets: list[U64] = []
    first_binding: U32 = 0
    sizes: list[ByteSize] = []
    strides: list[U64] = []

    def __post_init__(self) -> None:
        self.offsets = self.offsets or [0] * len(self.buffers)

    def check(self, trace: Trace) -> None:
        for key, given in (("offsets", self.offsets), ("sizes", self.sizes), ("strides", self.strides)):
            if given and len(given) != len(self.buffers):
                raise Broken(f"there must be one for each of the {len(self.buffers)} buffers", key)


class CmdBindTransformFeedbackBuffers(CmdBindVertexBuffers):
    also = ()


class CmdBindIndexBuffer(GraphicsCommand):
    also = ("vkCmdBindIndexBuffer2",)
    buffer: BufferName | None
    offset: U64 = 0
    size: ByteSize = WHOLE_SIZE
    index_type: IndexType = IndexType("UINT16")


class CmdBeginTransformFeedback(GraphicsCommand):
    also = ("vkCmdEndTransformFeedback",)
    first_counter_buffer: U32 = 0
    counter_buffers: list[BufferName | None] = []
    counter_buffer_offsets: list[U64] = []


class Draws(GraphicsCommand):
    def apply(self, bound: BindState, ref: CommandRef) -> None:
        if not bound.trace.recorded:  # A real program may have bound shader objects, which have no record.
            bound.points[GRAPHICS_BIND_POINT].require_inputs(ref)
            bound.require_pass(ref, is_inside=True)


class CmdDraw(Draws):
    vertex_count: U32
    instance_count: U32 = 1
    first_vertex: U32 = 0
    first_instance: U32 = 0


class CmdDrawIndexed(Draws):
    index_count: U32
    instance_count: U32 = 1
    first_index: U32 = 0
    vertex_offset: I32 = 0
    first_instance: U32 = 0


class CmdDrawIndirect(Draws):
    also = ("vkCmdDrawIndexedIndirect",)
    buffer: BufferName
    offset: U64 = 0
    draw_count: U32 = 1
    stride: U32 = 0

    def check(self, trace: Trace) -> None:
        require_multiple(self.offset, 4, "offset")
        if self.draw_count:
            record = 20 if "Indexed" in self.cmd else 16
            check_range(trace, self.buffer, self.offset, self.stride * (self.draw_count - 1) + record, "buffer")


class CmdDrawIndirectCount(Draws):
    also = ("vkCmdDrawIndexedIndirectCount",)
    buffer: BufferName
    count_buffer: BufferName
    max_draw_count: U32
    stride: U32
    offset: U64 = 0
    count_buffer_offset: U64 = 0

    def check(self, trace: Trace) -> None:
        check_range(trace, self.count_buffer, self.count_buffer_offset, 4, "countBuffer")


class CmdDrawIndirectByteCount(Draws):
    counter_buffer: BufferName
    vertex_stride: U32
    instance_count: U32 = 1
    first_instance: U32 = 0
    counter_buffer_offset: U64 = 0
    counter_offset: U32 = 0


class VertexRange(Record):
    vertex_count: U32
    first_vertex: U32 = 0


class IndexRange(Record):
    index_count: U32
    first_index: U32 = 0
    vertex_offset: I32 = 0


class CmdDrawMulti(Draws):
    ignored = ("stride",)
    stride: ClassVar[int] = 8  # A trace has its records packed.
    vertex_info: list[VertexRange] = []
    instance_count: U32 = 1
    first_instance: U32 = 0


class CmdDrawMultiIndexed(Draws):
    ignored = ("stride",)
    stride: ClassVar[int] = 12
    index_info: list[IndexRange] = []
    instance_count: U32 = 1
    first_instance: U32 = 0
    vertex_offset: I32 | None = None
