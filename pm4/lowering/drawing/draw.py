"""A draw: it emits all that has only been marked, then the draw packets (radv_before_draw, radv_after_draw)."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, cast

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX7, GFX12
from pm4.hardware.registers import SH, registers_of
from pm4.lowering.cs.emitter import Event, Write
from pm4.lowering.cs.unknowns import NULL, Estimate, GpuAddress
from pm4.lowering.drawing import streamout
from pm4.lowering.drawing.binding import forget_vertex_parameters
from pm4.lowering.drawing.order import emit_dirty_state
from pm4.lowering.drawing.targets import load_registers
from pm4.lowering.drawing.vertex_input import emit_vertex_buffers, indices
from pm4.lowering.launching import cp_dma
from pm4.lowering.launching.user_data import emit_push_constants, emit_set_pointers
from pm4.lowering.pipeline.dirty import BIT
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, CONTROL, GEOMETRY, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.engines import schema_named
from pm4.packets.type3.draw import DRAW_INDEX_2, DRAW_INDEX_AUTO, NUM_INSTANCES
from pm4.packets.type3.flow import SET_BASE
from pm4.packets.type3.memory import COPY_DATA
from pm4.packets.type3.sync import RELEASE_MEM
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import DWORD_MASK
from pm4.support.text import counted
from pm4.trace.state.rendering import bits_of
from pm4.trace.work import Drawing
from pm4.vk.registry import GRAPHICS_BIND_POINT

_ANY_WAIT = flush_bits.FLUSH_TARGETS | flush_bits.WAIT_PIXEL | flush_bits.WAIT_COMPUTE
_PARAMETERS = (UserSgpr.BASE_VERTEX, UserSgpr.DRAW_ID, UserSgpr.BASE_INSTANCE)
_VERTEX_BUFFERS, _STREAMOUT_BUFFERS = BIT["vertex_buffers"], BIT["streamout_buffers"]


def before_draw(state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing) -> None:
    state.cs.reserve(4096 + 128 * (len(work.ranges) - 1 if work.ranges else 0))
    if not work.is_indexed and state.chip.generation >= GFX7:
        state.graphics.last.index_type = None  # Such a draw changes the register behind the driver's back.
    if state.driver.does(Behaviour.SETS_STATE_BEFORE_FLUSH):
        with state.cs.buffering_shader_registers():
            emit_dirty_state(state, pipeline, work)
            _emit_user_data(state, pipeline)
        state.emit_cache_flush()
        _prefetch(state, pipeline, is_early=True)
    elif state.pending_flush_bits & _ANY_WAIT:  # Registers are best set while earlier waves still run.
        emit_dirty_state(state, pipeline, work)
        state.emit_cache_flush()
        _emit_user_data(state, pipeline)
    else:
        state.emit_cache_flush()
        _prefetch(state, pipeline, is_early=True)
        _emit_user_data(state, pipeline)
        emit_dirty_state(state, pipeline, work)


def after_draw(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    _prefetch(state, pipeline, is_early=False)
    state.after_launch(flush_bits.WAIT_PIXEL)


def draw(state: CommandBufferState, work: Drawing, why: str = "") -> None:
    """`why` is the driver's reason for a draw of its own."""
    if work.is_empty:
        return
    pipeline = cast(GraphicsPipeline, state.graphics.pipeline)
    before_draw(state, pipeline, work)
    if work.indirect:
        _draw_indirect(state, pipeline, work, state.addresses.of(work.indirect))
    else:
        _draw_direct(state, pipeline, work, why)
    after_draw(state, pipeline)


def _prefetch(state: CommandBufferState, pipeline: GraphicsPipeline, is_early: bool) -> None:
    """The vertex shader and its descriptors are needed at once. The rest is fetched while the draw starts."""
    graphics = state.graphics
    programs = graphics.programs_to_prefetch
    if not (programs or graphics.descriptors_to_prefetch):
        return
    if (
        programs
        and programs[0] is pipeline.first_program
        and programs[0] not in [pipeline.programs.get(CONTROL), pipeline.programs.get(GEOMETRY)]
    ):
        cp_dma.prefetch(state, programs[0])
        programs = programs[1:]
    if graphics.descriptors_to_prefetch:
        with state.cs.estimating(None if state.knows_upload_alignment else "where in a cache line an upload starts"):
            cp_dma.prefetch_descriptors(state, *graphics.descriptors_to_prefetch)
    if not is_early:
        for program in programs:
            cp_dma.prefetch(state, program)
    graphics.programs_to_prefetch, graphics.descriptors_to_prefetch = programs if is_early else (), None


def foreseen(state: CommandBufferState, pipeline: GraphicsPipeline) -> AbstractContextManager[None]:
    """Marks writes of user data as estimates, unless a probe has told where each input lies."""
    return state.cs.estimating("which register holds what" if pipeline.is_estimated else None)


def _emit_user_data(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics, point = state.graphics, state.bind_points[GRAPHICS_BIND_POINT]
    has_buffers = graphics.dirty & pipeline.buffers_taken
    has_sets = point.dirty_sets or (point.are_dynamic_buffers_dirty and pipeline.first_program.dynamic_buffers)
    has_constants = state.dirty_push_stages & pipeline.stages_with_constants
    if not (has_buffers or has_constants or has_sets):
        return
    with foreseen(state, pipeline):
        if graphics.dirty & _VERTEX_BUFFERS:
            emit_vertex_buffers(state, pipeline)
        if graphics.dirty & _STREAMOUT_BUFFERS:
            streamout.emit_descriptors(state, pipeline)
            graphics.dirty &= ~_STREAMOUT_BUFFERS
        emit_set_pointers(state, GRAPHICS_BIND_POINT)
        emit_push_constants(state, GRAPHICS_BIND_POINT)


def _emit_vertex_parameters(
    state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing, number: int, vertex: int
) -> None:
    """The hardware counts vertices and instances from 0, and the shader adds the first of each."""
    program, last = pipeline.first_program, state.graphics.last
    if not number and last.draw_parameters == (vertex, work.first_instance):
        return
    last.draw_parameters = None if number else (vertex, work.first_instance)
    given = dict(zip(_PARAMETERS, (vertex & DWORD_MASK, number, work.first_instance), strict=True))
    names = pipeline.draw_parameters
    changed = [name for name in names if last.user_data.get(name) != given[name]]
    if number and not (work.is_indexed and UserSgpr.DRAW_ID not in names):
        names = names[
            1 if work.is_indexed and UserSgpr.BASE_VERTEX not in changed else 0 : 1 + (UserSgpr.DRAW_ID in names)
        ]
    elif not changed:
        return
    last.user_data.update({name: given[name] for name in names})
    with foreseen(state, pipeline):
        why = "tell the vertex shader its " + " and ".join(name.replace("_", " ") for name in names)
        state.cs.set_numbers(program.register_of(names[0]), [given[name] for name in names], why)


def each_view(state: CommandBufferState, pipeline: GraphicsPipeline) -> Iterable[None]:
    """With multiview, a draw is repeated for each view."""
    graphics = state.graphics
    return _views(state, pipeline) if graphics.targets.view_mask or graphics.values.has_hiz else (None,)


def _views(state: CommandBufferState, pipeline: GraphicsPipeline) -> Iterator[None]:
    for view in bits_of(state.graphics.targets.view_mask) or [-1]:
        for program in () if view < 0 else (*pipeline.programs.values(), pipeline.copy_program):
            if program and UserSgpr.VIEW_INDEX in program.slots:
                with foreseen(state, pipeline):
                    state.cs.set_registers(
                        program.register_of(UserSgpr.VIEW_INDEX), [view], f"the next draw is for view {view}"
                    )
        yield
        if state.graphics.values.has_hiz and not state.driver.does(Behaviour.GUARDS_HIZ):
            why = "HiZ can hang unless an event follows each draw"
            state.cs.emit(RELEASE_MEM, why, event_type="BOTTOM_OF_PIPE_TS", event_index=5)


def _draw_direct(state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing, why: str) -> None:
    cs, graphics, ranges = state.cs, state.graphics, work.ranges
    if graphics.last.instances != work.instances:
        graphics.last.instances = work.instances
        cs.emit(NUM_INSTANCES, f"draw {counted(work.instances, 'instance')}", num_instances=work.instances)
    if work.counter:
        _load_byte_count(state, work, state.addresses.of(work.counter))
    may_share_waves = (
        len(ranges) > 1
        and state.chip.has_ngg
        and state.chip.generation < GFX12
        and not graphics.targets.view_mask
        and UserSgpr.DRAW_ID not in pipeline.first_program.slots
    )
    for number, (count, first, added) in enumerate(ranges):
        address, left = indices(state, first) if work.is_indexed else (NULL, 0)
        _emit_vertex_parameters(state, pipeline, work, number, added if work.is_indexed else first)
        for _ in each_view(state, pipeline):
            if work.is_indexed:
                goes_on = may_share_waves and number + 1 < len(ranges) and ranges[number + 1][2] == added
                fields = {"max_size": left, "index_address": address, "index_count": count, "not_eop": goes_on}
                cs.launch(
                    DRAW_INDEX_2,
                    f"draw {count} indices from index {first} on",
                    pipeline,
                    predicate=state.is_predicated,
                    **fields,
                )
            else:
                reason = why or (
                    "draw as many vertices as transform feedback wrote" if work.counter else f"draw {count} vertices"
                )
                cs.launch(
                    DRAW_INDEX_AUTO,
                    reason,
                    pipeline,
                    (count,),
                    source_select=2,
                    use_opaque=bool(work.counter),
                    predicate=state.is_predicated,
                )
    if work.counter and state.chip.generation >= GFX12:
        cs.write(*[Event("SQ_NON_EVENT", "keep the next draw from overtaking this one's registers")] * 3)


def _load_byte_count(state: CommandBufferState, work: Drawing, address: GpuAddress) -> None:
    register, why = "VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE", "load the number of bytes that were written"
    is_synced = state.driver.does(Behaviour.SYNCS_FEEDBACK_AT_END)
    offset = Write(
        "VGT_STRMOUT_DRAW_OPAQUE_OFFSET", [work.counter_bias], "say how many of the written bytes to leave out"
    )
    with state.cs.pairing_context_registers():
        state.cs.set_registers("VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE", [work.stride], "give the size of a vertex")
        if is_synced:
            state.cs.write(offset)
    if state.chip.loads_context_registers if is_synced else state.chip.has_ngg:
        if not is_synced:
            state.flusher.pfp_sync_me()
        load_registers(state, register, 1, address, why)
    else:
        index = registers_of(state.target.gpu)[register].offset // 4
        state.cs.emit(
            COPY_DATA, why, src_sel="MEMORY", dst_sel="REGISTER", wr_confirm=1, src_address=address, dst_reg=index
        )
    if not is_synced:
        state.cs.write(offset)


def _draw_indirect(state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing, records: GpuAddress) -> None:
    program, table = pipeline.first_program, registers_of(state.target.gpu)
    places = {
        parameter: (table[program.register_of(parameter)].offset - SH.start) // 4
        for parameter in pipeline.draw_parameters
    }
    vertex, number, instance = (
        Estimate(places.get(parameter, 0), COMPILER) if pipeline.is_estimated else places.get(parameter, 0)
        for parameter in _PARAMETERS
    )
    fields: dict[str, Any] = {
        "base_vtx_loc" if work.is_indexed else "start_vtx_loc": vertex,
        "start_inst_loc": instance,
    }
    fields |= {"source_select": 0 if work.is_indexed else 2, "predicate": state.is_predicated}
    is_single = work.most == 1 and not work.counter and UserSgpr.DRAW_ID not in places
    if not is_single:
        fields |= {
            "draw_index_loc": number,
            "draw_index_enable": UserSgpr.DRAW_ID in places,
            "count": work.most,
            "stride": work.stride,
        }
    if work.counter:
        fields |= {"count_indirect_enable": 1, "count_address": state.addresses.of(work.counter)}
    schema = schema_named(
        f"DRAW{'_INDEX' if work.is_indexed else ''}_INDIRECT{'' if is_single else '_MULTI'}", state.target
    )
    state.cs.emit(SET_BASE, "say where the draws' arguments are", base_index="INDIRECT_ARGUMENTS", address=records)
    for _ in each_view(state, pipeline):
        state.cs.launch(
            schema,
            f"{'up to ' if work.counter else ''}{counted(work.most, 'draw')}, as the buffer says",
            pipeline,
            **fields,
        )
    forget_vertex_parameters(state.graphics)
    state.graphics.last.instances = None
    state.graphics.has_indirect_draws = True
