"""Commands on query pools."""

from collections.abc import Sequence
from typing import ClassVar

from pm4.support.dwords import DWORD_MASK
from pm4.trace.command import Command, GraphicsCommand
from pm4.trace.errors import Broken
from pm4.trace.objects.device import Objects
from pm4.trace.objects.resources import TIMESTAMPS, QueryControl
from pm4.trace.record import QUERY_POOLS, BufferName, QueryPoolName
from pm4.trace.scalars import U32, U64, Flags, Stages
from pm4.trace.work import TIMESTAMP_BYTES, Access, Counting, Region, Timestamping, Transferring, Work
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS


class QueryCommand(Command, kw_only=True):
    """A command that acts on some queries of a pool."""

    query_pool: QueryPoolName

    @property
    def queries(self) -> range:
        raise NotImplementedError

    @property
    def results(self) -> Region:
        return Region(
            self.query_pool, TIMESTAMP_BYTES * self.queries.start, TIMESTAMP_BYTES * len(self.queries), QUERY_POOLS
        )

    def check(self, trace: Objects) -> None:
        if self.queries.stop > (count := trace.query_pools[self.query_pool].query_count):
            raise Broken(f"the pool has {count} queries", "queryPool")


class OneQueryCommand(QueryCommand, kw_only=True):
    """A command that acts on a single query."""

    query: U32 = 0

    @property
    def queries(self) -> range:
        return range(self.query, self.query + 1)


class CmdWriteTimestamp(OneQueryCommand):
    pipeline_stage: Stages

    def work(self, trace: Objects) -> Sequence[Timestamping]:
        return (Timestamping(self.results, self.pipeline_stage),)


class CmdWriteTimestamp2(OneQueryCommand):
    stage: Stages

    def work(self, trace: Objects) -> Sequence[Timestamping]:
        return (Timestamping(self.results, self.stage),)


class CmdResetQueryPool(QueryCommand, kw_only=True):
    query_count: U32
    first_query: U32 = 0

    @property
    def queries(self) -> range:
        return range(self.first_query, self.first_query + self.query_count)

    def work(self, trace: Objects) -> Sequence[Work]:
        """Ones mark a timestamp that is not there yet."""
        if trace.query_pools[self.query_pool].query_type != TIMESTAMPS:
            return (Counting("reset", (), self.query_pool, self.queries),)
        return (Transferring("fill", self.results, data=(DWORD_MASK,)),)


class QueryResult(Flags):
    """Vulkan's VkQueryResultFlagBits."""


class CmdBeginQuery(OneQueryCommand, GraphicsCommand):
    also = ("vkCmdBeginQueryIndexed",)
    begins: ClassVar[bool] = True
    flags: QueryControl = QueryControl(0)
    index: U32 = 0

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Counting("begin" if self.begins else "end", (), self.query_pool, self.queries),)


class CmdEndQuery(CmdBeginQuery):
    also = ("vkCmdEndQueryIndexed",)
    begins = False


class CmdCopyQueryPoolResults(QueryCommand, GraphicsCommand, kw_only=True):
    dst_buffer: BufferName
    query_count: U32
    first_query: U32 = 0
    dst_offset: U64 = 0
    stride: U64 = 0
    flags: QueryResult = QueryResult(0)

    @property
    def queries(self) -> range:
        return range(self.first_query, self.first_query + self.query_count)

    def work(self, trace: Objects) -> Sequence[Work]:
        pool = trace.query_pools[self.query_pool]
        numbers = pool.pipeline_statistics.bit_count() or 1 + (pool.query_type == "TRANSFORM_FEEDBACK_STREAM")
        size = (numbers + bool(self.flags & QueryResult.of("WITH_AVAILABILITY"))) * (
            8 if self.flags & QueryResult.of("64") else 4
        )
        written = Region(self.dst_buffer, self.dst_offset, self.stride * (self.query_count - 1) + size)
        return (
            (
                Counting(
                    "copy",
                    [Access(written, sync_scopes.COPY, ACCESS("TRANSFER_WRITE"), True)],
                    self.query_pool,
                    self.queries,
                ),
            )
            if self.query_count
            else ()
        )
