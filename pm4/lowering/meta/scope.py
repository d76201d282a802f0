"""Running the driver's own shaders through the ordinary draw and dispatch.

In RADV: radv_meta_save, radv_meta_restore.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX11
from pm4.lowering.descriptors.layout import SetLayout
from pm4.lowering.descriptors.sets import operand_rows
from pm4.lowering.drawing import binding
from pm4.lowering.drawing.draw import draw
from pm4.lowering.drawing.targets import bind_targets, note_stale_l2, unbind_targets
from pm4.lowering.launching.dispatch import Grid, dispatch
from pm4.lowering.launching.user_data import bind_programs
from pm4.lowering.meta.saving import save
from pm4.lowering.pipeline.compute_program import compile_program
from pm4.lowering.pipeline.estimates import usual_facts
from pm4.lowering.pipeline.exports import EXPORT_NAMES, R32, export_format, exports_for
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT, VERTEX, GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.setup import assembled, estimated, programs_from
from pm4.lowering.pipeline.stages import shading_override
from pm4.lowering.pipeline.user_data import ShaderInputs
from pm4.lowering.state.command_buffer import CommandBufferState, Saved
from pm4.lowering.state.operands import BufferOperand, MetaInputs
from pm4.radv.behaviours import Behaviour
from pm4.radv.facts import Facts, PipelineFacts
from pm4.radv.meta import MetaOp, MetaShader
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import ComputeShader, Resource, StageInterface
from pm4.support.dwords import DWORD_MASK, align_up, ceil_div
from pm4.trace.objects.images import aspects_of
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
    STAGES_OF_BIND_POINT,
)

_RECTANGLE = Drawing(((3, 0, 0),))


def _bind_inputs(state: CommandBufferState, bind_point: int, inputs: MetaInputs) -> None:
    state.meta_inputs = inputs
    if inputs.constants:
        save(state, Saved.CONSTANTS)
        state.dirty_push_stages |= STAGES_OF_BIND_POINT[bind_point]
    if inputs.operands:
        save(state, Saved.GRAPHICS_SET if bind_point == GRAPHICS_BIND_POINT else Saved.COMPUTE_SET)
        address = state.upload(
            "descriptors of the driver's own", SetLayout(inputs.layout, state.driver, state.chip).size
        )
        state.device.describe(address, partial(operand_rows, state.device, inputs))
        state.bind_points[bind_point].set_addresses[0] = address
        state.bind_points[bind_point].dirty_sets.add(0)


def _compute_program(state: CommandBufferState, meta: MetaShader, has_set: bool) -> Program:
    kernel, name = state.driver.meta_kernel(meta), str(meta)
    shader = ComputeShader(
        meta.key,
        workgroup_size=kernel.group,
        push_dwords=frozenset(kernel.reads),
        resources=(Resource(0, 0, "STORAGE_IMAGE", 1, "", True, True),) if has_set else (),
        group_ids=(True, kernel.dimensions > 1, kernel.dimensions > 2),
        local_id_dimensions=1 + (kernel.group[1] > 1),
    )
    address = state.addresses.alloc_32bit(name, 256, identity=None if has_set else meta.key)
    push_bytes, facts = align_up(4 * max(kernel.reads, default=-1) + 4, 16), state.device.facts.meta.get(meta.key)
    program = compile_program(name, shader, Pipeline(), address, state.chip, state.driver, facts, push_bytes)
    return replace(program, meta=meta)


def run_kernel(
    state: CommandBufferState,
    shader: MetaShader,
    size: Sequence[int],
    why: str,
    inputs: MetaInputs,
    *,
    in_groups: bool = False,
) -> None:
    """Dispatch one of the driver's shaders. `size` is in work-items, so the last groups may be smaller."""
    programs = state.device.meta_programs
    if shader not in programs:
        programs[shader] = {COMPUTE_STAGE: _compute_program(state, shader, bool(inputs.operands))}
    save(state, Saved.COMPUTE_PIPELINE)
    bind_programs(state, COMPUTE_BIND_POINT, programs[shader])
    _bind_inputs(state, COMPUTE_BIND_POINT, inputs)
    sizes = list(zip((*size, 1, 1), state.driver.meta_kernel(shader).group, strict=False))
    groups = tuple((items if in_groups else ceil_div(items, group)) & DWORD_MASK for items, group in sizes)
    last_group = () if in_groups else tuple((items - 1) % group + 1 for items, group in sizes)
    dispatch(state, Grid(groups, last_group=last_group, why=why))


class MetaPipeline(NamedTuple):
    """A graphics pipeline of the driver's, for one rectangle. `state` has what differs from a zeroed pipeline."""

    shader: MetaShader
    formats: Formats
    state: Mapping[str, Any] = {}
    vertex_reads: Collection[int] = ()
    fragment_reads: Collection[int] = ()

    has_coordinates: bool = False
    is_layered: bool = False
    outputs: Collection[int] = ()
    built_ins: Collection[str] = ()
    is_per_sample: bool = False
    sample_shading: float | None = None
    colour_mode: int = 0
    render_control: tuple[str, ...] = ()
    dynamic: tuple[str, ...] = ("viewport", "scissor")


def _shader_facts(state: CommandBufferState, own: MetaPipeline, has_set: bool) -> PipelineFacts:
    """The programs as they are foreseen, with the code that a probe found."""
    chip, counts = state.chip, tuple[UserSgpr, ...]()
    is_ngg = state.driver.uses_ngg(chip)
    if is_ngg and any(map(state.trace.enables, ("primitivesGeneratedQuery", "shaderObject"))):
        counts = (
            (UserSgpr.NGG_STATE,) if state.driver.counts_in_gds(chip) else (UserSgpr.NGG_STATE, UserSgpr.QUERY_COUNTERS)
        )
    parameters = (UserSgpr.BASE_VERTEX, UserSgpr.BASE_INSTANCE) if own.is_layered else (UserSgpr.BASE_VERTEX,)
    inputs = {
        VERTEX: ShaderInputs(push_dwords=frozenset(own.vertex_reads), early=parameters, late=counts),
        FRAGMENT: ShaderInputs(frozenset([0] if has_set else []), frozenset(own.fragment_reads)),
    }
    facts = usual_facts(inputs, own.has_coordinates, is_ngg, state.device.gpu, state.driver)
    if probed := state.device.facts.meta.get(own.shader.key):
        facts.programs = [
            msgspec.structs.replace(code, user_data=usual.user_data)
            for usual, code in zip(facts.programs, probed.programs, strict=False)
        ]
    return facts


def _probed_like(facts: Facts, shader: MetaShader) -> PipelineFacts | None:
    """The variants of one clear differ in their code, and are set up alike."""
    variants = (
        known
        for key, known in facts.meta.items()
        if shader.op is MetaOp.CLEAR_COLOR and MetaShader.from_key(key).op is shader.op
    )
    return facts.meta.get(shader.key) or next(variants, None)


def _graphics_pipeline(state: CommandBufferState, own: MetaPipeline, has_set: bool) -> GraphicsPipeline:
    chip, name, facts = state.chip, str(own.shader), _shader_facts(state, own, has_set)
    given = pipeline_state(_ZEROED, own.formats)
    masks = (0 if format == "UNDEFINED" else 15 for format in own.formats.colours)
    given.color_write_mask = overwritten((0,) * MAX_TARGETS, 0, masks)
    given.update(
        {"primitive_topology": "RECTANGLE_LIST", "viewport_with_count": 1, "scissor_with_count": 1, **own.state}
    )
    fragment = StageInterface(
        {}, frozenset(own.built_ins), frozenset(), frozenset(own.outputs), own.is_per_sample, False, {}, {}
    )
    exports = exports_for(given, own.formats.colours, fragment, chip)
    if own.colour_mode:
        exports = exports._replace(mask=15)
        if not any(exports.colours) and chip.generation >= GFX11 and own.colour_mode == DCC_DECOMPRESS_MODE_GFX11:
            exports = exports._replace(colours=overwritten(exports.colours, 0, [R32]))
    probed = _probed_like(state.device.facts, own.shader)
    push_bytes = 32 if own.vertex_reads or own.fragment_reads else 0
    made = assembled(
        name,
        facts,
        programs_from(name, facts, chip, state.addresses, {}, push_bytes=push_bytes, meta=own.shader),
        probed.registers if probed else estimated(facts.registers),
        state.device.gpu,
        state.driver,
        exports=exports,
        interfaces={FRAGMENT: fragment},
        sample_shading=own.sample_shading,
        meta=own.shader,
        colour_mode=own.colour_mode,
        render_control=own.render_control,
    )
    made.shading_override = shading_override(probed.registers if probed else {})
    made.take_state(given, own.dynamic, own.formats)
    return made


_ZEROED = Pipeline(depth_stencil_state=DepthStencilState(), color_blend_state=ColorBlendState())
DCC_DECOMPRESS_MODE_GFX11 = 3


def bind_meta_pipeline(state: CommandBufferState, own: MetaPipeline, inputs: MetaInputs | None = None) -> None:
    inputs, pipelines = inputs or MetaInputs(), state.device.meta_pipelines
    if own.shader not in pipelines:
        pipelines[own.shader] = _graphics_pipeline(state, own, bool(inputs.operands))
    save(state, Saved.GRAPHICS_PIPELINE)
    binding.bind_pipeline(state, pipelines[own.shader])
    _bind_inputs(state, GRAPHICS_BIND_POINT, inputs)


def cover(state: CommandBufferState, area: Rect, window: Viewport | None = None) -> None:
    """Make the next rectangle cover an area."""
    save(state, Saved.GRAPHICS_PIPELINE)
    values = state.graphics.values
    viewport = laid_over(values.viewport, 0, [window or Viewport(*area)])
    binding.set_state(state, {"viewport": viewport, "scissor": laid_over(values.scissor, 0, [area])})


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
    state: CommandBufferState,
    view: View,
    layout: str,
    area: Rect,
    *others: Attached,
    view_mask: int = 0,
    is_one_aspect: bool = False,
) -> Iterator[None]:
    """Bind a view as the target. Unless `is_one_aspect`, it gets both aspects if its image has depth and stencil."""
    format, view = state.surface(view).format, as_target(state, view)
    if format.is_colour:
        targets = Targets(area, (Attached(view, layout), *others), view_mask=view_mask)
    else:
        aspects = view.aspects if is_one_aspect else int(aspects_of(format.name)) | view.aspects & STENCIL
        depth, stencil = (
            Attached(view._replace(aspects=aspect), layout) if aspects & aspect else None for aspect in (DEPTH, STENCIL)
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
        f"_{format.channels[0].bits}" if is_narrow and export_format(name, chip) != R32 else ""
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


_WRITES_ASPECT[DEPTH | STENCIL] = _WRITES_ASPECT[DEPTH] | _WRITES_ASPECT[STENCIL]


def writing(
    state: CommandBufferState,
    shader: MetaShader,
    view: View,
    samples: int = 1,
    fixed: Mapping[str, Any] = {},
    **rest: Any,
) -> MetaPipeline:
    """A pipeline whose pixel shader writes one aspect of this view. What it writes ends the shader's variant."""
    fixed = {"rasterization_samples": samples, **_WRITES_ASPECT.get(view.aspects, {}), **fixed}
    if view.aspects == DEPTH | STENCIL:
        written, formats, rest["built_ins"] = "BOTH", Formats(depth="D32_SFLOAT"), ["FRAG_DEPTH", "FRAG_STENCIL_REF"]
    elif view.aspects == DEPTH:
        written, formats, rest["built_ins"] = "DEPTH", Formats(depth="D32_SFLOAT"), ["FRAG_DEPTH"]
    elif view.aspects == STENCIL:
        written, formats, rest["built_ins"] = "STENCIL", Formats(stencil="S8_UINT"), ["FRAG_STENCIL_REF"]
    else:
        written, formats, rest["outputs"] = export_class(view.format, state.chip), Formats((view.format,)), [0]
        channels = len(texel_format(view.format).channels)
        if channels < 4 and state.driver.does(Behaviour.WRITES_ONLY_PRESENT_CHANNELS):
            written += f"x{channels}"
    return MetaPipeline(MetaShader(shader.op, (*shader.variant, written)), formats, fixed, **rest)


def dimensionality(state: CommandBufferState, view: View) -> str:
    """The variant of a shader that copies or clears this view."""
    return "3D" if state.surface(view).image.image_type == "3D" else "2D"


def as_texels(state: CommandBufferState, view: View, is_written: bool = False) -> BufferOperand:
    """An image of 96-bit pixels, which shaders can only reach as a buffer of their channels."""
    return BufferOperand(state.surface(view).address, is_written, "R32_UINT")
