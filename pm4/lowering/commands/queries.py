"""Queries: timestamps, counters, and resetting and copying their results.

In RADV: radv_CmdBeginQueryIndexedEXT, radv_CmdCopyQueryPoolResults.
"""

from typing import Any, NamedTuple

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX9, GFX11
from pm4.lowering.commands.registry import in_command_scope, lowers
from pm4.lowering.cs.query_layout import FEEDBACK_QUERIES, QueryLayout, pool_bytes, query_layout, sample_offset
from pm4.lowering.cs.unknowns import NULL, GpuAddress
from pm4.lowering.drawing.streamout import is_streaming
from pm4.lowering.meta import buffers
from pm4.lowering.meta.saving import meta_scope, statistics_users, switch_statistics
from pm4.lowering.meta.scope import run_kernel
from pm4.lowering.pipeline.dirty import BIT
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import BufferOperand, MetaInputs
from pm4.packets.type3.memory import COPY_DATA
from pm4.packets.type3.sync import EVENT_WRITE, EVENT_WRITE_ZPASS
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import DWORD_MASK
from pm4.support.text import counted
from pm4.trace.commands.queries import (
    CmdBeginQuery,
    CmdCopyQueryPoolResults,
    CmdEndQuery,
    CmdResetQueryPool,
    CmdWriteTimestamp,
    CmdWriteTimestamp2,
    QueryResult,
)
from pm4.trace.objects.resources import STRUCTURE_QUERIES, TIMESTAMPS, QueryPool
from pm4.trace.record import QUERY_POOLS
from pm4.trace.work import Region
from pm4.vk.registry import STAGE

_GEOMETRY_COUNTER, _GENERATED_COUNTERS, _WRITTEN_COUNTERS = 0, 8, 24  # Where shaders count, from the first counter on.
_READY = 1 << 31
_WAIT = QueryResult.of("WAIT")


class _Query(NamedTuple):
    """One query, and where it lies in its pool."""

    pool: QueryPool
    layout: QueryLayout
    address: GpuAddress
    availability: GpuAddress


def _query(state: CommandBufferState, name: str, number: int) -> _Query:
    pool = state.trace.query_pools[name]
    layout, start = (
        query_layout(pool, state.chip, state.driver.prefers_ngg),
        state.addresses.of(Region(name, 0, 0, QUERY_POOLS)),
    )
    return _Query(pool, layout, start + layout.stride * number, start + (layout.stride * pool.query_count + 4 * number))


def _views(state: CommandBufferState) -> range:
    """With multiview, a query takes a slot for each view."""
    return range(max(state.graphics.targets.view_mask.bit_count(), 1))


def _note_results(state: CommandBufferState) -> None:
    state.query_flush_bits |= (
        flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_L2 | flush_bits.INVALIDATE_VECTOR
    )
    state.query_flush_bits |= flush_bits.FLUSH_TARGETS if state.chip.flushes_targets_by_event else 0


@lowers(CmdWriteTimestamp, CmdWriteTimestamp2)
def write_timestamp(state: CommandBufferState, command: CmdWriteTimestamp | CmdWriteTimestamp2) -> None:
    state.emit_cache_flush()
    for view in _views(state):
        address = _query(state, command.query_pool, command.query + view).address
        if command.work(state.trace)[0].after == STAGE("TOP_OF_PIPE"):
            fields = {"src_sel": "GPU_CLOCK", "dst_sel": "MEMORY", "count_sel": "BITS_64", "wr_confirm": 1}
            state.cs.emit(COPY_DATA, "write the GPU's clock at once", dst_address=address, **fields)
        else:
            why = "write the GPU's clock when all earlier work is done"
            state.flusher.at_end_of_pipe("BOTTOM_OF_PIPE_TS", why, address, 0, "GPU_CLOCK")
    _note_results(state)


@lowers(CmdResetQueryPool)
@in_command_scope
def reset_queries(state: CommandBufferState, command: CmdResetQueryPool) -> None:
    """Ones mark a single number that is not there yet, such as a timestamp, and zeros any other result."""
    first, count = _query(state, command.query_pool, command.first_query), command.query_count
    state.add_flush_bits(state.query_flush_bits)
    value = DWORD_MASK if first.pool.query_type in (TIMESTAMPS, *STRUCTURE_QUERIES) else 0
    is_by_shader = buffers.fill(state, first.address, first.layout.stride * count, value, is_in_host_memory=True)
    is_by_shader |= buffers.fill(
        state, first.availability, (4 * count if first.layout.has_availability else 0), 0, is_in_host_memory=True
    )
    if is_by_shader:
        state.add_flush_bits(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR | flush_bits.INVALIDATE_L2)
        state.is_reset_pending = True


def _finish_reset(state: CommandBufferState, pool: QueryPool) -> None:
    if state.is_reset_pending and pool_bytes(pool, state.chip, state.driver.prefers_ngg) >= buffers.SHADER_FROM_BYTES:
        state.emit_cache_flush()


def _sample_emulated(state: CommandBufferState, counter: int, address: GpuAddress, is_marked: bool = True) -> None:
    """Copy a counter that shaders keep, once they are done."""
    source: dict[str, Any] = {"src_sel": "GDS", "src_gds_offset": state.driver.first_gds_counter + counter}
    if not state.driver.counts_in_gds(state.chip):
        skipped = (
            _GENERATED_COUNTERS if state.driver.first_gds_counter else 0
        )  # A driver that starts at 0 keeps them all.
        source = {"src_sel": "MEMORY", "src_address": state.graphics.values.counters + (counter - skipped)}
    state.add_flush_bits(
        (flush_bits.WAIT_PIXEL if state.driver.counts_in_gds(state.chip) else flush_bits.WAIT_VERTEX)
        | flush_bits.INVALIDATE_L2
    )
    state.emit_cache_flush()
    state.cs.emit(
        COPY_DATA,
        "note the count of primitives that the shaders keep",
        dst_sel="MEMORY",
        wr_confirm=1,
        dst_address=address,
        **source,
    )
    state.graphics.uses_gds |= state.driver.counts_in_gds(state.chip)
    if is_marked:
        state.cs.write_dwords(address + 4, [_READY], "mark it as written")


def _sample_occlusion(state: CommandBufferState, address: GpuAddress) -> None:
    why = "have each render backend write its count of samples that passed"
    if state.chip.has_zpass_packet:
        state.cs.emit(EVENT_WRITE_ZPASS, why, address=address)
    else:
        event = "PIXEL_PIPE_STAT_DUMP" if state.chip.generation >= GFX11 else "ZPASS_DONE"
        state.cs.emit(EVENT_WRITE, why, event_type=event, event_index=1, address=address)


def _sample(state: CommandBufferState, query: _Query, stream: int, is_end: bool) -> None:
    kind, address = query.pool.query_type, query.address + sample_offset(query.pool, state.target, is_end)
    emulated = None if query.layout.emulated is None else query.address + (query.layout.emulated + (8 if is_end else 0))
    if kind == "OCCLUSION":
        _sample_occlusion(state, address)
    elif kind == "PIPELINE_STATISTICS":
        state.cs.emit(
            EVENT_WRITE,
            "write the pipeline's statistics",
            event_type="SAMPLE_PIPELINESTAT",
            event_index=2,
            address=address,
        )
        if emulated is not None:
            _sample_emulated(state, _GEOMETRY_COUNTER, emulated, is_marked=False)
        if is_end:
            state.flusher.at_end_of_pipe(
                "BOTTOM_OF_PIPE_TS", "mark the query as available once that is done", query.availability, 1
            )
    elif state.chip.has_ngg_streamout:
        _sample_emulated(state, _GENERATED_COUNTERS + 4 * stream, address)
        if kind == "TRANSFORM_FEEDBACK_STREAM":
            _sample_emulated(state, _WRITTEN_COUNTERS + 4 * stream, address + 8)
    else:
        if emulated is not None:
            _sample_emulated(state, _GENERATED_COUNTERS + 4 * stream, emulated)
        event = f"SAMPLE_STREAMOUTSTATS{stream & 3 or ''}"
        state.cs.emit(
            EVENT_WRITE,
            "write the counts of primitives made and written",
            event_type=event,
            event_index=3,
            address=address,
        )


def _switch(state: CommandBufferState, query: _Query, stream: int, is_end: bool, is_precise: bool = False) -> None:
    graphics, kind, step = state.graphics, query.pool.query_type, -1 if is_end else 1
    is_feedback, was_streaming = kind in FEEDBACK_QUERIES, is_streaming(state)
    is_emulated = query.layout.emulated is not None or (is_feedback and state.chip.has_ngg_streamout)
    graphics.queries.by_type[kind] += step
    if is_emulated:
        graphics.queries.emulated[kind] += step
        graphics.dirty |= BIT["ngg_user_data"]
    if kind == "OCCLUSION":
        graphics.queries.precise = is_precise
        graphics.dirty |= BIT["occlusion"]
    elif not (is_feedback and state.chip.has_ngg_streamout) and statistics_users(state) <= 1:
        switch_statistics(state, bool(statistics_users(state)))
    if is_feedback and not state.driver.counts_in_gds(state.chip) and graphics.values.counters is NULL:
        graphics.values.counters = state.upload(
            "query counters", 32 if state.driver.first_gds_counter else 52, alignment=64
        )
    if was_streaming != is_streaming(state):
        graphics.dirty |= BIT["streamout"]
    _sample(state, query, stream, is_end)


@lowers(CmdBeginQuery, CmdEndQuery)
def switch_query(state: CommandBufferState, command: CmdBeginQuery) -> None:
    query = _query(state, command.query_pool, command.query)
    if command.begins:
        _finish_reset(state, query.pool)
        _switch(state, query, command.index, False, bool(command.flags))
        return
    for view in _views(state):
        query = _query(state, command.query_pool, command.query + view)
        if view:  # The first slot has the counts of all views, and the others get zeros.
            _switch(state, query, 0, False)
        _switch(state, query, 0 if view else command.index, True)
        _note_results(state)


def _wait_for_result(state: CommandBufferState, query: _Query) -> None:
    kind, why = query.pool.query_type, "wait until the query's result is there"
    if kind == "PIPELINE_STATISTICS":
        state.flusher.wait_for(query.availability, 1, why)
    elif kind == TIMESTAMPS:
        state.flusher.wait_for(query.address + 4, DWORD_MASK, why, function="NOT_EQUAL")
    else:
        places = {
            "OCCLUSION": [query.layout.stride - 4] if state.chip.generation < GFX9 else [],
            "PRIMITIVES_GENERATED": [4, 20] if query.layout.emulated is None else [4, 20, 36, 44],
        }
        for offset in places.get(kind, (4, 12, 20, 28)):
            state.flusher.wait_for(query.address + offset, _READY, why, function="GREATER_EQUAL")


@lowers(CmdCopyQueryPoolResults)
def copy_results(state: CommandBufferState, command: CmdCopyQueryPoolResults) -> None:
    if not command.query_count:
        return
    first, waits = _query(state, command.query_pool, command.first_query), command.flags & _WAIT
    kind, counters = first.pool.query_type, first.pool.pipeline_statistics & (1 << first.layout.end // 8) - 1
    _finish_reset(state, first.pool)
    for number in command.queries if waits else ():
        _wait_for_result(state, _query(state, command.query_pool, number))
    results = state.addresses.buffer(command.dst_buffer, command.dst_offset)
    operands = BufferOperand(results, is_written=True), BufferOperand(first.address)
    values = (
        command.flags,
        command.stride,
        counters | counters.bit_count() << 16,
        first.availability.stand_in - first.address.stand_in,
        first.layout.emulated is not None,
    )
    inputs = MetaInputs(values, "the form of the results", operands)
    if state.driver.does(Behaviour.PASSES_ADDRESSES):
        inputs = MetaInputs(
            (*first.address.halves, *results.halves, *values), "the two addresses, and the form of the results"
        )
    with meta_scope(state, draws=False, is_conditional=False):
        state.add_flush_bits(
            flush_bits.INVALIDATE_L2
            | flush_bits.INVALIDATE_VECTOR
            | (flush_bits.ALL_OF_COLOUR | flush_bits.ALL_OF_DEPTH if waits else 0)
        )
        why = f"a shader works out {counted(command.query_count, 'result')} from the counters"
        shader = MetaShader.of(MetaOp.COPY_QUERY_RESULTS, kind)
        run_kernel(state, shader, [command.query_count], why, inputs)
        state.query_flush_bits |= flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_L2 | flush_bits.INVALIDATE_VECTOR
