"""Commands on query pools."""

from collections.abc import Sequence

from pm4.support.dwords import DWORD_MASK
from pm4.trace.command import Command, GraphicsCommand
from pm4.trace.errors import Broken
from pm4.trace.model import Trace
from pm4.trace.objects import TIMESTAMPS
from pm4.trace.record import QUERY_POOLS, BufferName, QueryPoolName
from pm4.trace.scalars import U32, U64, Flags, Stages
from pm4.trace.work import TIMESTAMP_BYTES, Region, Timestamping, Transferring, Unmodelled, Work


class QueryCommand(Command, kw_only=True):
    query_pool: QueryPoolName

    @property
    def queries(self) -> range:
        raise NotImplementedError

    @property
    def results(self) -> Region:
        return Region(
            self.query_pool, TIMESTAMP_BYTES * self.queries.start, TIMESTAMP_BYTES * len(self.queries), QUERY_POOLS
        )

    def check(self, trace: Trace) -> None:
        if self.queries.stop > (count := trace.query_pools[self.query_pool].query_count):
            raise Broken(f"the pool has {count} queries", "queryPool")


class OneQueryCommand(QueryCommand, kw_only=True):
    query: U32 = 0

    @property
    def queries(self) -> range:
        return range(self.query, self.query + 1)


class CmdWriteTimestamp(OneQueryCommand):
    pipeline_stage: Stages

    def work(self, trace: Trace) -> Sequence[Timestamping]:
        return (Timestamping(self.results, self.pipeline_stage),)


class CmdWriteTimestamp2(OneQueryCommand):
    stage: Stages

    def work(self, trace: Trace) -> Sequence[Timestamping]:
        return (Timestamping(self.results, self.stage),)


class CmdResetQueryPool(QueryCommand, kw_only=True):
    query_count: U32
    first_query: U32 = 0

    @property
    def queries(self) -> range:
        return range(self.first_query, self.first_query + self.query_count)

    def work(self, trace: Trace) -> Sequence[Work]:
        """Ones mark a timestamp that is not there yet."""
        if trace.query_pools[self.query_pool].query_type != TIMESTAMPS:
            return (Unmodelled(),)
        return (Transferring("fill", self.results, data=(DWORD_MASK,)),)


class QueryControl(Flags):
    pass


class QueryResult(Flags):
    pass


class CmdBeginQuery(OneQueryCommand, GraphicsCommand):
    also = ("vkCmdBeginQueryIndexed", "vkCmdEndQuery", "vkCmdEndQueryIndexed")
    flags: QueryControl = QueryControl(0)
    index: U32 = 0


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
