"""Feeding a draw: vertex buffers, the index buffer, and how vertices are shared out among the shader engines."""

from collections.abc import Iterator
from functools import partial

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10_3, GFX11
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import NULL, Estimate, GpuAddress, Number, stand_in
from pm4.lowering.descriptors.buffers import vertex_rows
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES
from pm4.lowering.drawing.tracking import emit_group
from pm4.lowering.fixed_function.rasteriser import TOPOLOGIES, restart_with_index
from pm4.lowering.pipeline.dirty import BIT
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, EVALUATION, GEOMETRY, VERTEX, GraphicsPipeline
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import GraphicsValues
from pm4.packets.type3.draw import INDEX_BASE, INDEX_BUFFER_SIZE, INDEX_TYPE
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import DWORD_MASK
from pm4.trace.work import Drawing

_INDEX_TYPES = {2: 0, 4: 1, 1: 2}  # By their bytes.
_INDEX_REASONS = {size: f"an index has {8 * size} bits" for size in _INDEX_TYPES}
_NO_INSTANCE_PACKING = 1 << 14


def emit_vertex_buffers(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics, program = state.graphics, pipeline.first_program
    if UserSgpr.VERTEX_BUFFERS not in program.slots:
        return
    size = DESCRIPTOR_BYTES * max(pipeline.vertex_descriptors, 1)
    address = state.upload("vertex buffers", size)
    rows = partial(
        vertex_rows,
        state.device,
        pipeline,
        graphics.values.vertex_input,
        dict(state.bound.vertex_buffers),
        dict(graphics.strides),
    )
    state.device.describe(address, rows)
    cause = state.bound.state_commands.get("vertex_buffers")
    state.cs.set_pointer(
        program.register_of(UserSgpr.VERTEX_BUFFERS),
        address,
        "point at the descriptors of the vertex buffers",
        (cause,) if cause else (),
    )
    graphics.descriptors_to_prefetch = address, size
    graphics.dirty &= ~BIT["vertex_buffers"]


def indices(state: CommandBufferState, first: int = 0) -> tuple[GpuAddress, int]:
    """Where the indices from the `first` on are, and how many the buffer has."""
    region, size = state.bound.index_buffer, state.graphics.values.index_bytes
    address = state.addresses.of(region) if region else NULL + (2 if state.chip.generation == GFX6 else 0)
    left = max((region.size if region else 0) // size - first, 0)
    if not left and state.chip.hangs_on_empty_index_buffer:
        return state.upload("one index", 4), 1
    return address + (first * size & DWORD_MASK), left & DWORD_MASK


def emit_index_buffer(state: CommandBufferState) -> None:
    address, count = indices(state)
    state.cs.emit(INDEX_BASE, "say where the indices are", address=address)
    state.cs.emit(INDEX_BUFFER_SIZE, "say how many there are", index_buffer_size=count)
    state.graphics.dirty &= ~BIT["index_buffer"]


def _less_one(count: Number) -> Number:
    return Estimate(count.stand_in - 1, count.about) if isinstance(count, Estimate) else stand_in(count) - 1


def _ia_multi_vgt_param(
    chip: Chip,
    driver: Driver,
    pipeline: GraphicsPipeline,
    topology: str,
    restarts: int,
    points: int,
    is_instanced: bool,
    has_small_instances: bool,
    is_counted_by_gpu: bool,
) -> Iterator[Write]:
    """Before gfx10, some draws go wrong unless work changes engine only after a whole draw or a whole instance."""
    has_patches, has_geometry = CONTROL in pipeline.programs, GEOMETRY in pipeline.programs
    is_unsplittable = topology in ("TRIANGLE_FAN", "TRIANGLE_STRIP_WITH_ADJACENCY") or (
        restarts and (topology not in ("POINT_LIST", "LINE_STRIP") or driver.does(Behaviour.NEVER_SPLITS_RESTARTS))
    )
    whole_draws = chip.generation >= GFX7 and (
        chip.all_engines < 4
        or is_unsplittable
        or is_counted_by_gpu
        or (has_small_instances and chip.generation <= GFX8)
    )
    whole_instances = pipeline.reads("PRIMITIVE_ID", ~VERTEX) or (chip.generation >= GFX7 and not whole_draws)
    is_spread = has_patches and chip.has_distributed_tessellation
    is_polaris = chip.generation == GFX8 and chip.has_distributed_tessellation
    size = pipeline.patches(points).count if has_patches else 64 if has_geometry else 128
    fills_table = has_geometry and 128 // max(stand_in(size), 1) >= (32 if chip.is_discrete else 16) - 3
    fields = {
        "primgroup_size": _less_one(size),
        "wd_switch_on_eop": bool(whole_draws),
        "switch_on_eoi": whole_instances,
        "partial_vs_wave_on": bool(
            (
                has_geometry
                and (
                    is_polaris
                    or (has_patches and chip.generation <= GFX7)
                    or (whole_instances and chip.generation == GFX8)
                )
            )
            or (is_spread and not has_geometry)
            or (restarts and "STRIP" in topology)
            or (chip.generation == GFX7 and whole_instances and is_instanced)
        ),
        "partial_es_wave_on": chip.generation <= GFX8
        and (whole_instances or fills_table or (is_spread and has_geometry)),
        "max_primgrp_in_wave": (2 if chip.generation == GFX8 else 0),
        "en_inst_opt_basic": 1,
        "en_inst_opt_adv": 1,
    }
    yield Write("IA_MULTI_VGT_PARAM", [fields], "say in what groups primitives go to the shader engines", True)


def _ge_cntl(pipeline: GraphicsPipeline, points: int) -> Iterator[Write]:
    has_patches = CONTROL in pipeline.programs
    if has_patches:
        size = pipeline.patches(points).count
    elif GEOMETRY in pipeline.programs:
        size = pipeline.primitives_per_group
    else:
        size = 128
    fields = {
        "prim_grp_size": size,
        "vert_grp_size": 256,
        "break_wave_at_eoi": has_patches and pipeline.reads("PRIMITIVE_ID", CONTROL | EVALUATION),
    }
    yield Write("GE_CNTL", [fields], "say in what groups primitives go to the shader engines", True)


def _has_small_instances(pipeline: GraphicsPipeline, values: GraphicsValues, draw: Drawing) -> bool:
    _, first, step = TOPOLOGIES[values.primitive_topology]
    size = 64 if GEOMETRY in pipeline.programs else 128
    if CONTROL in pipeline.programs:
        first, step, size = (
            values.patch_control_points,
            1,
            stand_in(pipeline.patches(values.patch_control_points).count),
        )
    return bool(draw.indirect) or (draw.instances > 1 and (not step or draw.ranges[0][0] < first + step * (size - 1)))


def restart_for(state: CommandBufferState, draw: Drawing) -> tuple[bool, int]:
    """Whether a draw wants primitive restart on, and its index. From gfx11 on one without indices ignores it."""
    graphics = state.graphics
    is_on = graphics.values.primitive_restart_enable and (draw.is_indexed or state.chip.generation >= GFX11)
    return bool(is_on), graphics.values.restart_index


def emit_draw_registers(state: CommandBufferState, pipeline: GraphicsPipeline, draw: Drawing) -> None:
    """The registers that depend on the draw itself (radv_emit_draw_registers)."""
    _emit_grouping_and_index_type(state, pipeline, draw)
    if (
        state.driver.does(Behaviour.RESTARTS_PER_DRAW)
        and (wanted := restart_for(state, draw)) != state.graphics.last.restart
    ):
        state.graphics.last.restart = wanted
        emit_group(state, restart_with_index, state.chip, *wanted)


def _emit_grouping(state: CommandBufferState, pipeline: GraphicsPipeline, draw: Drawing, is_instanced: bool) -> None:
    graphics, values = state.graphics, state.graphics.values
    points, has_rolled = values.patch_control_points, graphics.has_rolled_context
    if state.chip.has_ngg:
        emit_group(state, _ge_cntl, pipeline, points)
    else:
        primitives = values.primitive_topology, values.primitive_restart_enable, points
        kind = is_instanced, _has_small_instances(pipeline, values, draw), bool(draw.counter and not draw.indirect)
        emit_group(state, _ia_multi_vgt_param, state.chip, state.driver, pipeline, *primitives, *kind)
    graphics.has_rolled_context = has_rolled


def _emit_grouping_and_index_type(state: CommandBufferState, pipeline: GraphicsPipeline, draw: Drawing) -> None:
    graphics, chip, values = state.graphics, state.chip, state.graphics.values
    if (
        pipeline.is_ngg
        and not (draw.is_indexed or draw.indirect or draw.instances > 1)
        and graphics.last.index_type is not None
        and not graphics.last.index_type & _NO_INSTANCE_PACKING
    ):
        return
    is_instanced = draw.instances > 1 or bool(draw.indirect)
    if not pipeline.is_ngg:
        _emit_grouping(state, pipeline, draw, is_instanced)
    kind_of_index, last = _INDEX_TYPES[values.index_bytes], graphics.last.index_type
    may_pack = chip.generation == GFX10_3
    # Statistics come out wrong if instances with adjacency share a wave.
    unpacked = (
        _NO_INSTANCE_PACKING
        if may_pack
        and is_instanced
        and "ADJACENCY" in values.primitive_topology
        and graphics.queries.by_type["PIPELINE_STATISTICS"]
        else 0
    )
    if (draw.is_indexed and kind_of_index != last) or (
        may_pack and (last is None or unpacked != last & _NO_INSTANCE_PACKING)
    ):
        graphics.last.index_type = kind_of_index | unpacked
        why = _INDEX_REASONS[values.index_bytes]
        if chip.generation >= GFX9:
            state.cs.set_numbers("VGT_INDEX_TYPE", [kind_of_index | unpacked], why)
        else:
            state.cs.emit(INDEX_TYPE, why, index_type=kind_of_index)
