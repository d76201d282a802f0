"""Commands that copy, fill and update buffers."""

from collections.abc import Sequence

from pm4.trace.command import Command
from pm4.trace.commands.binding import UPDATE_BYTES
from pm4.trace.commands.ranges import check_addresses, check_range
from pm4.trace.errors import Broken, require_multiple
from pm4.trace.objects.device import Objects
from pm4.trace.record import BufferName, Record
from pm4.trace.scalars import U64, ByteSize, Values
from pm4.trace.work import Region, Transferring
from pm4.vk.registry import WHOLE_SIZE


class BufferCopy(Record):
    """Vulkan's VkBufferCopy."""

    size: U64
    src_offset: U64 = 0
    dst_offset: U64 = 0


class CmdCopyBuffer(Command):
    also = ("vkCmdCopyBuffer2",)
    src_buffer: BufferName
    dst_buffer: BufferName
    regions: list[BufferCopy]

    def check(self, trace: Objects) -> None:
        for number, copy in enumerate(self.regions):
            size = min(copy.size, WHOLE_SIZE - 1)  # Here it does not stand for the rest of the buffer.
            check_range(trace, self.src_buffer, copy.src_offset, size, "regions", number)
            check_range(trace, self.dst_buffer, copy.dst_offset, size, "regions", number)

    def work(self, trace: Objects) -> Sequence[Transferring]:
        return [
            Transferring(
                "copy",
                Region(self.dst_buffer, region.dst_offset, region.size),
                Region(self.src_buffer, region.src_offset, region.size),
            )
            for region in self.regions
        ]


class CmdFillBuffer(Command):
    dst_buffer: BufferName
    data: Values
    dst_offset: U64 = 0
    size: ByteSize = WHOLE_SIZE

    def check(self, trace: Objects) -> None:
        require_multiple(self.dst_offset, 4, "dstOffset")
        check_range(trace, self.dst_buffer, self.dst_offset, self.size, "dstBuffer")
        require_multiple(0 if self.size == WHOLE_SIZE else self.size, 4, "size")
        if len(self.data) != 1 or not isinstance(self.data[0], int):
            raise Broken("a fill takes one dword", "data")

    def work(self, trace: Objects) -> Sequence[Transferring]:
        size = trace.buffers[self.dst_buffer].extent(self.dst_offset, self.size) & ~3
        return (Transferring("fill", Region(self.dst_buffer, self.dst_offset, size), data=self.data),)


class CmdUpdateBuffer(Command):
    dst_buffer: BufferName
    data: Values
    dst_offset: U64 = 0

    def check(self, trace: Objects) -> None:
        require_multiple(self.dst_offset, 4, "dstOffset")
        check_range(trace, self.dst_buffer, self.dst_offset, 4 * len(self.data), "dstBuffer")
        if 4 * len(self.data) > UPDATE_BYTES:
            raise Broken(f"an update is at most {UPDATE_BYTES} bytes", "data")
        check_addresses(trace, self.data, "data")

    def work(self, trace: Objects) -> Sequence[Transferring]:
        return (Transferring("update", Region(self.dst_buffer, self.dst_offset, 4 * len(self.data)), data=self.data),)
