"""How the results of a query pool lie in memory.

In RADV: radv_create_query_pool.
"""

from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX10_3
from pm4.hardware.gpus import Target
from pm4.trace.objects.resources import STRUCTURE_QUERIES, TIMESTAMPS, QueryPipelineStatistic, QueryPool
from pm4.trace.work import TIMESTAMP_BYTES

GEOMETRY_PRIMITIVES = QueryPipelineStatistic.of("GEOMETRY_SHADER_PRIMITIVES")


FEEDBACK_QUERIES = ("PRIMITIVES_GENERATED", "TRANSFORM_FEEDBACK_STREAM")
_COMPUTE_STATISTIC = 80


class QueryLayout(NamedTuple):
    """A query has its counters at its start, and again at `end`. Those that shaders count follow at `emulated`."""

    stride: int
    end: int = 0
    emulated: int | None = None
    has_availability: bool = False  # Whether a dword for each query, after all of them, says that it has ended.


def query_layout(pool: QueryPool, chip: Chip, prefers_ngg: bool = True) -> QueryLayout:
    is_partly_emulated = prefers_ngg and chip.has_ngg and not chip.has_ngg_streamout
    if pool.query_type == "OCCLUSION":
        return QueryLayout(16 * chip.render_backends, 8)
    if pool.query_type == "PIPELINE_STATISTICS":
        end = 8 * (14 if chip.generation >= GFX10_3 else 11)
        is_emulated = is_partly_emulated and bool(pool.pipeline_statistics & GEOMETRY_PRIMITIVES)
        return QueryLayout(2 * end + (16 if is_emulated else 0), end, 2 * end if is_emulated else None, True)
    if pool.query_type == "PRIMITIVES_GENERATED" and is_partly_emulated:
        return QueryLayout(48, 16, 32)
    is_one_number = pool.query_type == TIMESTAMPS or pool.query_type in STRUCTURE_QUERIES
    return QueryLayout(TIMESTAMP_BYTES) if is_one_number else QueryLayout(32, 16)


def pool_bytes(pool: QueryPool, chip: Chip, prefers_ngg: bool) -> int:
    layout = query_layout(pool, chip, prefers_ngg)
    return pool.query_count * (layout.stride + (4 if layout.has_availability else 0))


def sample_offset(pool: QueryPool, target: Target, is_end: bool) -> int:
    """Where in a query the counters go. A compute queue writes only the last of the statistics."""
    skipped = _COMPUTE_STATISTIC if target.is_mec and pool.query_type == "PIPELINE_STATISTICS" else 0
    return (query_layout(pool, target.gpu.chip).end if is_end else 0) + skipped
