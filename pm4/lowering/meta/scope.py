"""Running the driver's own shaders through the ordinary draw and dispatch, and putting the program's state back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from pm4.hardware import flush_bits
from pm4.hardware.chips import Chip
from pm4.hardware.compute import Triple
from pm4.hardware.generations import GFX11
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.drawing import binding
from pm4.lowering.drawing.draw import draw
from pm4.lowering.drawing.targets import bind_targets, note_stale_l2, set_targets, unbind_targets
from pm4.lowering.launching.dispatch import Grid, dispatch
from pm4.lowering.launching.user_data import bind_programs
from pm4.lowering.pipeline.compute_program import compile_program
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT, DYNAMIC
from pm4.lowering.pipeline.estimates import StageInputs, usual_setup
from pm4.lowering.pipeline.exports import EXPORT_NAMES, R32, export_format, exports_for
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, FRAGMENT, VERTEX, GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.setup import assembled, programs_from
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.shader.model import ComputeShader, Resource, StageInterface
from pm4.support.dwords import DWORD_MASK, align_up, ceil_div
from pm4.trace.captured_facts import own_shader_name
from pm4.trace.objects.pipeline_create_info import ColorBlendState, DepthStencilState
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.subresources import DEPTH, STENCIL, Rect, View, level_size
from pm4.trace.state.draw_state import (
    MAX_TARGETS,
    Formats,
    StencilOps,
    Viewport,
    laid_over,
    overwritten,
    pipeline_state,
)
from pm4.trace.state.rendering import Attached, Targets
from pm4.trace.work import Drawing
from pm4.vk.formats import texel_format
from pm4.vk.registry import (
    COMPUTE_BIND_POINT,
    COMPUTE_STAGE,
    GRAPHICS_BIND_POINT,
    GRAPHICS_STAGES,
    STAGES_OF_BIND_POINT,
)

_QUERY_TYPES_WITH_STATISTICS = ("PIPELINE_STATISTICS", "PRIMITIVES_GENERATED", "TRANSFORM_FEEDBACK_STREAM")
SAMPLED, STORED, TEXELS, SAMPLER = 64, 32, 16, 32  # The bytes that each kind of descriptor takes in a set.
_RECTANGLE = Drawing(((3, 0, 0),))


def statistics_users(state: CommandBufferState) -> int:
    """How many queries need the hardware's statistics to count."""
    kinds = _QUERY_TYPES_WITH_STATISTICS[: 1 if state.chip.has_ngg_streamout else None]
    return sum(state.graphics.active_queries[each] for each in kinds)


def switch_statistics(state: CommandBufferState, is_on: bool) -> None:
    state.pending_flush_bits &= ~(flush_bits.START_STATISTICS | flush_bits.STOP_STATISTICS)
    state.add_flush_bits(flush_bits.START_STATISTICS if is_on else flush_bits.STOP_STATISTICS)


def _switch_queries(state: CommandBufferState, is_on: bool) -> None:
    active = +state.graphics.active_queries
    if statistics_users(state):
        switch_statistics(state, is_on)
    marks = {
        "occlusion": "OCCLUSION" in active,
        "streamout": "PRIMITIVES_GENERATED" in active and not state.chip.has_ngg_streamout,
        "ngg_user_data": any(each.startswith(("emulated", "PIPELINE_STATISTICS")) for each in active),
    }
    state.graphics.dirty |= sum(BIT[name] for name, is_marked in marks.items() if is_marked)


@contextmanager
def meta_scope(
    state: CommandBufferState, *, draws: bool, is_conditional: bool = True, keeps_targets: bool = False
) -> Iterator[None]:
    """Set the program's state aside meanwhile (radv_meta_save and radv_meta_restore)."""
    graphics, point = state.graphics, state.bind_points[GRAPHICS_BIND_POINT if draws else COMPUTE_BIND_POINT]
    pipeline, programs, first_set = graphics.pipeline, point.programs, point.set_addresses.get(0)
    values, targets, was_rendering = (
        {key: graphics.values[key] for key in DYNAMIC if key in graphics.values and draws},
        graphics.targets,
        graphics.is_rendering,
    )
    saved = state.meta_push, state.is_predicated, graphics.is_suspended
    state.is_predicated, graphics.is_suspended = state.is_predicated and is_conditional, True
    _switch_queries(state, False)
    yield
    if draws and pipeline:
        binding.bind_pipeline(state, pipeline)
    elif programs and not draws:
        bind_programs(state, COMPUTE_BIND_POINT, programs)
    if draws:
        graphics.values |= values
        graphics.dirty |= ALL_DYNAMIC | BIT["guardband"]
    if keeps_targets:
        set_targets(state, targets)
        graphics.is_rendering, graphics.dirty = was_rendering, graphics.dirty | BIT["targets"]
    if first_set is not None and point.set_addresses[0] is not first_set:
        point.set_addresses[0] = first_set
        point.dirty_sets.add(0)
    state.dirty_push_stages |= COMPUTE_STAGE | GRAPHICS_STAGES * draws
    state.meta_push, state.is_predicated, graphics.is_suspended = saved
    _switch_queries(state, True)


def _give(
    state: CommandBufferState, bind_point: int, name: str, set_bytes: int, values: Sequence[Number], meaning: str
) -> None:
    state.meta_push = values, meaning
    state.dirty_push_stages |= STAGES_OF_BIND_POINT[bind_point]
    state.device.own_work[state.cs.command][name] = None
    if set_bytes:
        state.bind_points[bind_point].set_addresses[0] = state.upload("descriptors of the driver's own", set_bytes)
        state.bind_points[bind_point].dirty_sets.add(0)


class MetaKernel(NamedTuple):
    """A compute shader of the driver's. It reads the push constants `reads`, and has ids in so many `dimensions`."""

    what: str
    reads: Collection[int] = ()
    group: Triple = (8, 8, 1)
    dimensions: int = 2
    set_bytes: int = SAMPLED + STORED


def _compute_program(state: CommandBufferState, kernel: MetaKernel) -> Program:
    name, known = own_shader_name(kernel.what), state.device.facts.own.get(kernel.what)
    shader = ComputeShader(
        kernel.what,
        workgroup_size=kernel.group,
        push_dwords=frozenset(kernel.reads),
        resources=(Resource(0, 0, "STORAGE_IMAGE", 1, "", True, True),) * bool(kernel.set_bytes),
        group_ids=(True, kernel.dimensions > 1, kernel.dimensions > 2),
        local_id_dimensions=1 + (kernel.group[1] > 1),
    )
    address = state.addresses.alloc_32bit(name, 256, identity=None if kernel.set_bytes else name)
    program = compile_program(
        name, shader, Pipeline(), address, state.chip, align_up(4 * max(kernel.reads, default=-1) + 4, 16), 0
    )
    if known is None:
        return program
    first, _, third = (known.registers.get(f"COMPUTE_PGM_RSRC{i}", 0) for i in (1, 2, 3))
    return replace(program, rsrc=(first, program.rsrc[1], third), code_bytes=known.prefetch_size or program.code_bytes)


def run_kernel(
    state: CommandBufferState,
    kernel: MetaKernel,
    size: Sequence[int],
    why: str,
    values: Sequence[Number] = (),
    meaning: str = "",
    *,
    in_groups: bool = False,
) -> None:
    """`size` is in work-items, so the last groups may be smaller."""
    name = own_shader_name(kernel.what)
    if name not in state.device.programs:
        state.device.programs[name] = {COMPUTE_STAGE: _compute_program(state, kernel)}
    bind_programs(state, COMPUTE_BIND_POINT, state.device.programs[name])
    _give(
        state,
        COMPUTE_BIND_POINT,
        name,
        kernel.set_bytes,
        [each & DWORD_MASK if isinstance(each, int) else each for each in values],
        meaning,
    )
    sizes = list(zip((*size, 1, 1), kernel.group, strict=False))
    groups = tuple((items if in_groups else ceil_div(items, group)) & DWORD_MASK for items, group in sizes)
    dispatch(
        state,
        Grid(groups, last_group=() if in_groups else tuple((items - 1) % group + 1 for items, group in sizes), why=why),
    )


class MetaPipeline(NamedTuple):
    """A graphics pipeline of the driver's, for one rectangle. `state` has what differs from a zeroed pipeline."""

    what: str
    formats: Formats
    state: Mapping[str, Any] = {}
    vertex_reads: Collection[int] = ()
    fragment_reads: Collection[int] = ()
    set_bytes: int = 0
    has_coordinates: bool = False
    is_layered: bool = False
    outputs: Collection[int] = ()
    built_ins: Collection[str] = ()
    is_per_sample: bool = False
    sample_shading: float | None = None
    colour_mode: int = 0
    render_control: tuple[str, ...] = ()
    dynamic: tuple[str, ...] = ("viewport", "scissor")


def _graphics_pipeline(state: CommandBufferState, own: MetaPipeline) -> GraphicsPipeline:
    chip, name, known = state.chip, own_shader_name(own.what), state.device.facts.own.get(own.what)
    counts = (
        ("ngg_state", "counters")[: 1 if chip.has_gds else 2]
        if chip.has_ngg and state.trace.enables("primitivesGeneratedQuery")
        else ()
    )
    inputs = {
        VERTEX: StageInputs(
            inline=frozenset(own.vertex_reads),
            slots=("base_vertex", "base_instance")[: 1 + own.is_layered],
            late_slots=counts,
        ),
        FRAGMENT: StageInputs(frozenset([0] * bool(own.set_bytes)), frozenset(own.fragment_reads)),
    }
    facts = usual_setup(inputs, own.has_coordinates, chip.has_ngg, state.target)
    for program, code in zip(facts.programs, (known, known and known.fragment), strict=True):
        if code:
            program.code_hash, program.code_size, program.prefetch_size = code.hash, code.size, code.prefetch_size
            program.instance = code.instance
    masks = overwritten((0,) * MAX_TARGETS, 0, (15 * (each != "UNDEFINED") for each in own.formats.colours))
    given = pipeline_state(_ZEROED, own.formats) | {"primitive_topology": "RECTANGLE_LIST", "color_write_mask": masks}
    given |= {"viewport_with_count": 1, "scissor_with_count": 1, **own.state}
    fragment = StageInterface(
        {}, frozenset(own.built_ins), frozenset(), frozenset(own.outputs), own.is_per_sample, False, {}, {}
    )
    exports = exports_for(given, own.formats.colours, fragment, chip)
    if own.colour_mode:
        is_silent = (
            not any(exports.colours) and chip.generation >= GFX11 and own.colour_mode == DCC_DECOMPRESS_MODE_GFX11
        )
        exports = exports._replace(mask=15, colours=overwritten(exports.colours, 0, [R32] * is_silent))
    registers = known.registers if known else {}
    made = assembled(
        name,
        facts,
        programs_from(name, facts, state.addresses, {}, push_bytes=32 * bool(own.vertex_reads or own.fragment_reads)),
        state.target,
        registers,
        exports=exports,
        shader_control=registers.get("DB_SHADER_CONTROL", Estimate(0x10, COMPILER)),
        interfaces={FRAGMENT: fragment},
        sample_shading=own.sample_shading,
        colour_mode=own.colour_mode,
        render_control=own.render_control,
    )
    made.take_state(given, own.dynamic, own.formats)
    return made


_ZEROED = Pipeline(depth_stencil_state=DepthStencilState(), color_blend_state=ColorBlendState())
DCC_DECOMPRESS_MODE_GFX11 = 3


def bind_meta_pipeline(
    state: CommandBufferState, own: MetaPipeline, values: Sequence[Number] = (), meaning: str = ""
) -> None:
    name, pipelines = own_shader_name(own.what), state.device.graphics_pipelines
    if name not in pipelines:
        pipelines[name] = _graphics_pipeline(state, own)
    binding.bind_pipeline(state, pipelines[name])
    _give(state, GRAPHICS_BIND_POINT, name, own.set_bytes, values, meaning)


def cover(state: CommandBufferState, area: Rect, window: Viewport | None = None) -> None:
    """Make the next rectangle cover an area."""
    values = state.graphics.values
    viewport = laid_over(values["viewport"], 0, [window or Viewport(*area)])
    binding.set_state(state, {"viewport": viewport, "scissor": laid_over(values["scissor"], 0, [area])})


def draw_rectangle(state: CommandBufferState, why: str, layers: int = 1, first_layer: int = 0) -> None:
    draw(
        state,
        msgspec.structs.replace(_RECTANGLE, instances=layers, first_instance=first_layer),
        f"draw a rectangle: {why}",
    )


def as_target(state: CommandBufferState, view: View) -> View:
    """The driver's view of a 3D image reaches from a slice to the last."""
    surface = state.surface(view)
    depth = level_size(surface.image, 0 if state.chip.has_swizzle_modes else view.level)[2]
    return view._replace(layers=depth - view.layer) if surface.image.image_type == "3D" else view


@contextmanager
def drawing_to(
    state: CommandBufferState, view: View, layout: str, area: Rect, *others: Attached, view_mask: int = 0
) -> Iterator[None]:
    """Bind a view as the target, with both aspects if its image has depth and stencil."""
    format, view = state.surface(view).format, as_target(state, view)
    if format.is_colour:
        targets = Targets(area, (Attached(view, layout), *others), view_mask=view_mask)
    else:
        depth, stencil = (
            Attached(view._replace(aspects=aspect), layout) if has_it else None
            for aspect, has_it in ((DEPTH, format.has_depth), (STENCIL, format.has_stencil or view.aspects & STENCIL))
        )
        targets = Targets(area, (), depth, stencil, view_mask=view_mask)
    bind_targets(state, targets)
    yield
    note_stale_l2(state)
    unbind_targets(state)


def export_class(name: str, chip: Chip) -> str:
    """Formats of one class share the driver's pipelines."""
    format = texel_format(name)
    is_narrow = format.is_integer and format.channels[0].bits < 16
    return EXPORT_NAMES[export_format(name, chip)] + (
        f" of {format.channels[0].bits} bits" if is_narrow and export_format(name, chip) != R32 else ""
    )


_REPLACE = (StencilOps("REPLACE", "REPLACE", "REPLACE", "ALWAYS"),) * 2
_WRITES_ASPECT: dict[int, dict[str, Any]] = {
    DEPTH: {"depth_test_enable": 1, "depth_write_enable": 1, "depth_compare_op": "ALWAYS"},
    STENCIL: {
        "stencil_test_enable": 1,
        "stencil_op": _REPLACE,
        "depth_compare_op": "ALWAYS",
        "stencil_compare_mask": (255, 255),
        "stencil_write_mask": (255, 255),
    },
}


def writing(
    what: str, view: View, chip: Chip, samples: int = 1, state: Mapping[str, Any] = {}, **rest: Any
) -> MetaPipeline:
    """A pipeline whose pixel shader reads an image, and writes one aspect of this view."""
    state = {"rasterization_samples": samples, **_WRITES_ASPECT.get(view.aspects, {}), **state}
    rest = {"set_bytes": SAMPLED} | rest
    if view.aspects == DEPTH:
        return MetaPipeline(f"{what} for depth", Formats(depth="D32_SFLOAT"), state, built_ins=["FRAG_DEPTH"], **rest)
    if view.aspects == STENCIL:
        return MetaPipeline(
            f"{what} for stencil",
            Formats(stencil="S8_UINT"),
            state,
            built_ins=["FRAG_STENCIL_REF"],
            **rest,
        )
    return MetaPipeline(
        f"{what} for {export_class(view.format, chip)}",
        Formats((view.format,)),
        state,
        outputs=[0],
        **rest,
    )
