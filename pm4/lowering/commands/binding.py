"""Binding pipelines, descriptor sets and push constants.

In RADV: radv_CmdBindPipeline, radv_CmdBindDescriptorSets2.
"""

from functools import partial

from pm4.lowering.commands.registry import lowers
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.descriptors.layout import SetLayout
from pm4.lowering.descriptors.sets import set_rows
from pm4.lowering.drawing import binding
from pm4.lowering.launching.dispatch import emit_at_bind
from pm4.lowering.launching.user_data import bind_programs
from pm4.lowering.pipeline.graphics_pipeline import MESH, VERTEX
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.radv.behaviours import Behaviour
from pm4.trace.commands.binding import (
    CmdBindDescriptorBuffers,
    CmdBindDescriptorSets,
    CmdBindPipeline,
    CmdBindShaders,
    CmdPushConstants,
    CmdPushDescriptorSet,
)
from pm4.trace.scalars import BindPoint
from pm4.trace.state.bind_state import BoundSet
from pm4.trace.state.draw_state import dynamic_keys
from pm4.vk.registry import COMPUTE_BIND_POINT, GRAPHICS_BIND_POINT, RAY_BIND_POINT


@lowers(CmdBindPipeline)
def bind_pipeline(state: CommandBufferState, command: CmdBindPipeline) -> None:
    if command.pipeline_bind_point == GRAPHICS_BIND_POINT:
        binding.bind_pipeline(state, state.device.graphics_pipeline(command.pipeline))
    else:
        bind_programs(state, command.pipeline_bind_point, state.device.programs_of(command.pipeline))
    if command.pipeline_bind_point == RAY_BIND_POINT:
        facts = state.device.pipeline_facts(command.pipeline)
        if "ray_tracing_pipeline_stack_size" not in dynamic_keys(state.trace.pipelines[command.pipeline]):
            state.has_ray_stack = facts is None or facts.has_ray_stack


@lowers(CmdBindShaders)
def bind_shaders(state: CommandBufferState, command: CmdBindShaders) -> None:
    for point in command.pipelines(state.bound.shader_objects):
        name = state.bound.points[point].pipeline
        if name and (point == COMPUTE_BIND_POINT or state.bound.graphics.shaders.keys() & {VERTEX, MESH}):
            bind_pipeline(state, CmdBindPipeline(command.cmd, name, BindPoint(point)))
        if name and point == COMPUTE_BIND_POINT:
            emit_at_bind(state)


@lowers(CmdPushConstants)
def push_constants(state: CommandBufferState, command: CmdPushConstants) -> None:
    state.dirty_push_stages |= command.stage_flags


@lowers(CmdBindDescriptorSets)
def bind_sets(state: CommandBufferState, command: CmdBindDescriptorSets) -> None:
    for bind_point in command.bind_points:
        _bind_sets_to(state, command, bind_point)


@lowers(CmdBindDescriptorBuffers)
def bind_descriptor_buffers(state: CommandBufferState, command: CmdBindDescriptorBuffers) -> None:
    """RADV only notes their addresses. Embedded samplers are compiled into the shaders."""


def _place_set(state: CommandBufferState, name: str, bound: BoundSet) -> GpuAddress:
    if given := state.trace.descriptor_sets[name].address:
        return GpuAddress(given, None)
    if block := state.device.blocks.get(symbol := f"descriptor set {name}"):
        return block.address
    size, rows = SetLayout(bound.layout, state.driver, state.chip).size, partial(set_rows, state.device, bound)
    address = state.addresses.alloc_32bit(symbol, size, identity=symbol if size else None, alignment=32)
    state.device.describe(address, rows, rows)
    return address


def _bind_sets_to(state: CommandBufferState, command: CmdBindDescriptorSets, bind_point: int) -> None:
    point = state.bind_points[bind_point]
    for number, name in enumerate(command.descriptor_sets, command.first_set):
        if name is None:
            continue
        bound = state.bound.points[bind_point].sets[number]
        address = _place_set(state, name, bound)
        if point.set_addresses.get(number) is not address or state.trace.descriptor_sets[name].in_descriptor_buffer:
            point.set_addresses[number] = address
            point.dirty_sets.add(number)
        if bound.dynamic_offsets and state.driver.does(Behaviour.POINTS_AT_DYNAMIC_BUFFERS):
            point.are_dynamic_buffers_dirty = True
        elif bound.dynamic_offsets:
            for entry in bound.layout:
                state.dirty_push_stages |= entry.stage_flags if entry.is_dynamic else 0


@lowers(CmdPushDescriptorSet)
def push_descriptors(state: CommandBufferState, command: CmdPushDescriptorSet) -> None:
    for bind_point in command.bind_points:
        point, bound = state.bind_points[bind_point], state.bound.points[bind_point].sets[command.set]
        point.set_addresses[command.set] = address = state.upload(
            "push descriptors", SetLayout(bound.layout, state.driver, state.chip).size
        )
        point.dirty_sets.add(command.set)
        state.device.describe(address, partial(set_rows, state.device, bound))
