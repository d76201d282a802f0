"""A draw by mesh shaders (radv_before_taskmesh_draw, radv_emit_direct_taskmesh_draw_packets and their kin).

With a task shader each draw is two packets: one launches the task shader on the gang's compute stream, and one has
the graphics stream run the mesh shaders that it asks for.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, cast

from msgspec.structs import replace

from pm4.hardware.compute import Triple
from pm4.hardware.generations import GFX11
from pm4.hardware.registers import SH, registers_of
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.drawing.draw import after_draw, each_view, foreseen
from pm4.lowering.drawing.order import emit_dirty_state
from pm4.lowering.launching.dispatch import initiator
from pm4.lowering.launching.predication import COPY_DWORDS, skip_unless_true, store_dword
from pm4.lowering.launching.user_data import emit_push_constants, emit_set_pointers
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.dispatch import DISPATCH_TASKMESH_DIRECT_ACE, DISPATCH_TASKMESH_INDIRECT_MULTI_ACE
from pm4.packets.type3.draw import (
    DISPATCH_MESH_DIRECT,
    DISPATCH_MESH_INDIRECT_MULTI,
    DISPATCH_TASKMESH_GFX,
    DRAW_INDEX_AUTO,
    NUM_INSTANCES,
)
from pm4.packets.type3.flow import COND_EXEC, SET_BASE
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.support.text import by, counted
from pm4.trace.work import Drawing, Region
from pm4.vk.registry import GRAPHICS_BIND_POINT

_TASK_DWORDS, _INDIRECT_TASK_DWORDS, _CONDITION_DWORDS = 6, 11, 5
_AUTO_INDEX = 2


def before_mesh_draw(state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing) -> None:
    graphics, gang = state.graphics, state.gang
    flushes_last = state.driver.does(Behaviour.SETS_STATE_BEFORE_FLUSH)
    has_signalled = bool(pipeline.task) and not flushes_last and gang.signal()

    def flush() -> None:
        state.emit_cache_flush()
        if pipeline.task:
            gang.flush()
            if has_signalled or gang.signal():
                gang.wait()

    state.cs.reserve(4096 + 128 * max(work.most - 1, 0))
    with (
        state.cs.buffering_shader_registers(),
        gang.cs.buffering_shader_registers() if pipeline.task else nullcontext(),
    ):
        emit_dirty_state(state, pipeline, work)
        if not flushes_last:
            flush()
        with foreseen(state, pipeline):
            emit_set_pointers(state, GRAPHICS_BIND_POINT)
            emit_push_constants(state, GRAPHICS_BIND_POINT)
    if flushes_last:
        flush()
    if not work.indirect and graphics.last.instances != 1:
        graphics.last.instances = 1
        state.cs.emit(NUM_INSTANCES, "mesh shaders have no instances", num_instances=1)
    graphics.last.index_type = None


def draw_meshes(state: CommandBufferState, work: Drawing) -> None:
    if work.is_empty or (work.indirect and not work.most):
        return
    pipeline = cast(GraphicsPipeline, state.graphics.pipeline)
    before_mesh_draw(state, pipeline, work)
    if pipeline.task:
        (_launch_tasks_indirect if work.indirect else _launch_tasks)(state, pipeline, pipeline.task, work)
    else:
        (_launch_indirect if work.indirect else _launch)(state, pipeline, work)
    after_draw(state, pipeline)


def _index_of(state: CommandBufferState, program: Program, slot: UserSgpr) -> Number:
    """An input's register as a packet names it for the firmware to fill, or 0 if the program does not take it."""
    index = (
        (registers_of(state.target.gpu)[program.register_of(slot)].offset - SH.start) // 4
        if slot in program.slots
        else 0
    )
    return index if program.has_facts else Estimate(index, COMPILER)


def _parameters(program: Program, groups: Triple) -> Iterator[Write]:
    if UserSgpr.GRID_SIZE in program.slots:
        yield Write(
            program.register_of(UserSgpr.GRID_SIZE), groups, "the shader reads the number of work-groups, so pass it"
        )
    if UserSgpr.DRAW_ID in program.slots:
        yield Write(program.register_of(UserSgpr.DRAW_ID), [0], "tell the shader that this is draw 0")


def _launch(state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing) -> None:
    if writes := list(_parameters(pipeline.first_program, work.groups)):
        with foreseen(state, pipeline):
            state.cs.write(replace(writes[0], values=[value for write in writes for value in write.values]))
    why, fields = (
        f"launch {by(work.groups)} work-groups of the mesh shader",
        {"source_select": _AUTO_INDEX, "predicate": state.is_predicated},
    )
    for _ in each_view(state, pipeline):
        if state.chip.generation >= GFX11:
            state.cs.launch(DISPATCH_MESH_DIRECT, why, pipeline, work.groups, **fields)
        else:
            state.cs.launch(
                DRAW_INDEX_AUTO, f"{why}, each in place of a vertex", pipeline, work.ranges[0][:1], **fields
            )


def _counted(state: CommandBufferState, work: Drawing) -> dict[str, Any]:
    fields: dict[str, Any] = {"count": work.most, "stride": work.stride}
    if work.counter:
        fields |= {"count_indirect_enable": 1, "count_address": state.addresses.of(work.counter)}
    return fields


def _grid_fields(state: CommandBufferState, mesh: Program) -> dict[str, Any]:
    fields = {"reset_filter_cam": 1, "source_select": _AUTO_INDEX, "predicate": state.is_predicated}
    if state.chip.generation >= GFX11:
        fields["xyz_dim_enable"] = UserSgpr.GRID_SIZE in mesh.slots
    return {"xyz_dim_loc": _index_of(state, mesh, UserSgpr.GRID_SIZE), **fields}


def _launch_indirect(state: CommandBufferState, pipeline: GraphicsPipeline, work: Drawing) -> None:
    mesh, records = pipeline.first_program, state.addresses.of(cast(Region, work.indirect))
    state.cs.emit(SET_BASE, "say where the draws' arguments are", base_index="INDIRECT_ARGUMENTS", address=records)
    if UserSgpr.DRAW_ID in mesh.slots:
        with foreseen(state, pipeline):
            state.cs.set_registers(mesh.register_of(UserSgpr.DRAW_ID), [0], "count the draws from 0")
    for _ in each_view(state, pipeline):
        state.cs.launch(
            DISPATCH_MESH_INDIRECT_MULTI,
            f"launch mesh shaders for {'up to ' if work.counter else ''}{counted(work.most, 'draw')}, as the buffer"
            " says",
            pipeline,
            draw_index_loc=_index_of(state, mesh, UserSgpr.DRAW_ID),
            draw_index_enable=UserSgpr.DRAW_ID in mesh.slots,
            **_grid_fields(state, mesh),
            **_counted(state, work),
        )
    state.graphics.last.instances = None


def _run_what_tasks_ask(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    mesh, fields = pipeline.first_program, _grid_fields(state, pipeline.first_program)
    if state.chip.generation >= GFX11:
        fields["linear_dispatch_enable"] = pipeline.is_task_linear if mesh.has_facts else Estimate(0, COMPILER)
    why = "run the mesh shaders that the task shaders ask for, as they finish"
    state.cs.launch(
        DISPATCH_TASKMESH_GFX, why, pipeline, ring_entry_loc=_index_of(state, mesh, UserSgpr.TASK_RING_ENTRY), **fields
    )


def _task_fields(state: CommandBufferState, task: ComputeProgram) -> dict[str, Any]:
    fields = initiator(state, task) | {"disable_disp_prempt_en": 1}
    if not task.has_facts:
        fields["cs_w32_en"] = Estimate(fields["cs_w32_en"], COMPILER)
    return fields | {"ring_entry_loc": _index_of(state, task, UserSgpr.TASK_RING_ENTRY)}


def _view_count(state: CommandBufferState) -> int:
    return max(state.graphics.targets.view_mask.bit_count(), 1)


def _launch_tasks(state: CommandBufferState, pipeline: GraphicsPipeline, task: ComputeProgram, work: Drawing) -> None:
    cs, why = state.gang.cs, f"launch {by(work.groups)} work-groups of the task shader"
    cs.write(*_parameters(task, work.groups))
    skip_unless_true(state, _TASK_DWORDS * _view_count(state), cs)
    for _ in each_view(state, pipeline):
        cs.launch(DISPATCH_TASKMESH_DIRECT_ACE, why, pipeline, work.groups, **_task_fields(state, task))
        _run_what_tasks_ask(state, pipeline)


def _launch_tasks_indirect(
    state: CommandBufferState, pipeline: GraphicsPipeline, task: ComputeProgram, work: Drawing
) -> None:
    cs, views = state.gang.cs, _view_count(state)
    size, is_empty = _INDIRECT_TASK_DWORDS * views, None
    if work.counter and state.chip.hangs_on_no_task_draws:
        is_empty = state.upload("whether there are no draws", 4)
        store_dword(cs, is_empty, 1, "this firmware hangs on a count of 0, so note for now that the count is 0")
        skip_unless_true(state, size + 2 * _CONDITION_DWORDS + COPY_DWORDS + _TASK_DWORDS * views, cs)
        cs.emit(
            COND_EXEC,
            "skip the launch if it is",
            address=state.addresses.of(work.counter),
            exec_count=COPY_DWORDS + size,
        )
        store_dword(cs, is_empty, 0, "it is not")
    else:
        skip_unless_true(state, size, cs)
    for _ in each_view(state, pipeline):
        cs.launch(
            DISPATCH_TASKMESH_INDIRECT_MULTI_ACE,
            f"launch task shaders for {'up to ' if work.counter else ''}{counted(work.most, 'draw')}, as the buffer"
            " says",
            pipeline,
            data_address=state.addresses.of(cast(Region, work.indirect)),
            dispatch_index_enable=UserSgpr.DRAW_ID in task.slots,
            dispatch_index_loc=_index_of(state, task, UserSgpr.DRAW_ID),
            compute_xyz_dim_enable=UserSgpr.GRID_SIZE in task.slots,
            compute_xyz_dim_loc=_index_of(state, task, UserSgpr.GRID_SIZE),
            **_task_fields(state, task) | {"predicate": 0},
            **_counted(state, work),
        )
        _run_what_tasks_ask(state, pipeline)
    if is_empty is not None:
        cs.emit(COND_EXEC, "go on only if the count was 0", address=is_empty, exec_count=_TASK_DWORDS * views)
        for _ in range(views):
            why = "launch no task shaders, so that the graphics stream has something to wait for"
            cs.launch(DISPATCH_TASKMESH_DIRECT_ACE, why, pipeline, **_task_fields(state, task))
