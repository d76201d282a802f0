"""Device-generated commands (radv_CmdExecuteGeneratedCommandsEXT). The packets that the GPU writes are only called."""

from contextlib import nullcontext
from typing import cast

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX8
from pm4.lowering.commands import predication
from pm4.lowering.commands.registry import lowers
from pm4.lowering.cs.emitter import FIRST_CHUNK_DWORDS
from pm4.lowering.drawing import draw, mesh
from pm4.lowering.drawing.binding import forget_vertex_parameters
from pm4.lowering.launching.dispatch import Grid, bound_program, dispatch
from pm4.lowering.meta.opaque import opaque_work
from pm4.lowering.pipeline.dirty import BIT
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.flow import INDIRECT_BUFFER
from pm4.radv.behaviours import Behaviour
from pm4.trace.commands.generated import CmdExecuteGeneratedCommands, CmdPreprocessGeneratedCommands
from pm4.trace.fingerprints import generation_fingerprint
from pm4.trace.work import Drawing, Opaque
from pm4.vk.registry import GRAPHICS_BIND_POINT

_USUAL_EXTENT = (256, 256)
_WAY_BACK = 16  # The memory starts with eight dwords that all generated packets jump to, and these are the last four.


@lowers(CmdPreprocessGeneratedCommands)
def preprocess(state: CommandBufferState, command: CmdPreprocessGeneratedCommands) -> None:
    opaque_work(state, command.work(state.trace)[0])


def _call(state: CommandBufferState, command: CmdExecuteGeneratedCommands, bind_point: int) -> None:
    facts = state.device.pipeline_facts(command.pipeline)
    known = facts.generated.get(generation_fingerprint(state.trace, command)) if facts else None
    if known is None:
        state.device.estimates[f"the commands generated for {command.pipeline}"] = None
        if facts and facts.generated and not state.trace.recorded:
            state.device.generated_otherwise.add(state.cs.command)
    offset, size = known or _USUAL_EXTENT
    state.device.generated[state.cs.command] = bind_point
    cs, memory = state.cs, state.addresses.place(command.preprocess_address)
    if state.target.is_mec:
        cs.reserve(64)
        cs.write_way_back(memory + _WAY_BACK)
        if state.chip.generation == GFX8:
            state.flusher.write_back_l2("the command processor will read that jump past L2")
        cs.pad_for_jump()
        fields = {"chain": 1, "valid": 1}
    else:
        state.flusher.pfp_sync_me(predicate=state.is_predicated)
        fields = {"predicate": state.is_predicated}
    pipeline = state.graphics.pipeline if bind_point == GRAPHICS_BIND_POINT else None
    with cs.estimating(None if known else "where the generated packets lie"):
        why, program = "run the packets that the GPU has generated", pipeline or bound_program(state, bind_point)
        cs.launch(INDIRECT_BUFFER, why, program, address=memory + offset, ib_size=size // 4, **fields)
    if state.target.is_mec:
        cs.start_chunk(FIRST_CHUNK_DWORDS)


def _draw(state: CommandBufferState, command: CmdExecuteGeneratedCommands, work: Drawing) -> None:
    graphics, layout = state.graphics, state.trace.indirect_commands_layouts[command.indirect_commands_layout]
    pipeline = cast(GraphicsPipeline, graphics.pipeline)
    (mesh.before_mesh_draw if work.is_mesh else draw.before_draw)(state, pipeline, work)
    _call(state, command, GRAPHICS_BIND_POINT)
    draw.after_draw(state, pipeline)
    if layout.has("INDEX_BUFFER"):
        graphics.dirty |= BIT["index_buffer"]
    if layout.has("VERTEX_BUFFER"):
        graphics.dirty |= BIT["vertex_buffers"]
    if layout.has("INDEX_BUFFER") or not work.is_indexed:
        graphics.last.index_type = None
    graphics.last.instances = None
    forget_vertex_parameters(graphics)


@lowers(CmdExecuteGeneratedCommands)
def execute_generated(state: CommandBufferState, command: CmdExecuteGeneratedCommands) -> None:
    *preparation, launches = command.work(state.trace)
    bind_point, pipeline = cast(int, launches.bind_point), state.graphics.pipeline
    has_tasks = bind_point == GRAPHICS_BIND_POINT and (pipeline is None or pipeline.task is not None)
    if not state.bind_points[bind_point].programs:
        state.device.not_lowered[state.cs.command] = f"{command.cmd} (with no pipeline that the trace describes)"
        return
    if has_tasks:
        state.device.not_lowered[state.cs.command] = f"{command.cmd} (with task shaders)"
        return
    # A compute queue cannot skip a jump, so there the generated packets skip their own work.
    skips_if_none = bool(command.sequence_count_address) and not (state.is_predicated or state.target.is_mec)
    if skips_if_none:
        predication.begin(state, state.addresses.place(command.sequence_count_address), "the count of sequences", False)
    for work in preparation:
        with state.unconditional() if state.target.is_mec else nullcontext():
            opaque_work(state, cast(Opaque, work))
        state.add_flush_bits(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR | flush_bits.INVALIDATE_L2)
    if isinstance(launches, Drawing):
        _draw(state, command, launches)
    else:
        grid = Grid(bind_point=bind_point, is_generated=True)
        dispatch(state, grid, launch=lambda *_: _call(state, command, bind_point))
    if not state.driver.does(Behaviour.KEEPS_CONSTANTS_AFTER_GENERATED):
        state.dirty_push_stages |= sum(state.bind_points[bind_point].programs)
    if skips_if_none:
        predication.end(state)
