"""Resolving the samples of one image into another: by the colour block, by a draw, or by a dispatch.

In RADV: radv_CmdResolveImage2, radv_cmd_buffer_resolve_rendering.
"""

from typing import Any, Literal, NamedTuple

from pm4.hardware import flush_bits
from pm4.hardware.chips import Chip
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.barrier_flushes import after_writes, before_reads
from pm4.lowering.fixed_function.blending import RESOLVE_MODE
from pm4.lowering.image.surface import Surface
from pm4.lowering.meta import decompress, metadata
from pm4.lowering.meta.barriers import barrier
from pm4.lowering.meta.saving import command_scope, meta_scope
from pm4.lowering.meta.scope import (
    MetaPipeline,
    as_target,
    bind_meta_pipeline,
    cover,
    draw_rectangle,
    drawing_to,
    export_class,
    run_kernel,
    writing,
)
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import ImageOperand, MetaInputs
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaOp, MetaShader
from pm4.trace.commands.image_transfers import CmdCopyImage
from pm4.trace.objects.images import Offset3D
from pm4.trace.objects.subresources import DEPTH, STENCIL, Rect, View, part_of, whole_level
from pm4.trace.state.draw_state import Formats, StencilOps
from pm4.trace.state.rendering import Attached, Resolve, Targets
from pm4.trace.work import Barrier, LayoutChange
from pm4.vk import sync_scopes
from pm4.vk.formats import texel_format
from pm4.vk.registry import ACCESS, STAGE

_Method = Literal["hardware", "fragment", "compute"]
_TILE_MODES_BY_ORDER = ((8, 9, 10, 11, 12), (13, 14, 15, 16, 17))  # Up to gfx8: those for display, and the thin ones.


class Side(NamedTuple):
    """The source or the destination of a resolve."""

    view: View
    layout: str
    x: int = 0
    y: int = 0


def _pixel_order(state: CommandBufferState, surface: Surface) -> object:
    """The colour block can resolve only between images whose pixels are in the same order."""
    if surface.is_estimated:
        return surface.image.swapchain or surface.image.tiling == "LINEAR"
    table, registers = registers_of(state.target.gpu), surface.facts.levels[0].registers
    fields = {
        name: value
        for register in ("CB_COLOR0_ATTRIB", "CB_COLOR0_ATTRIB3")
        if register in registers
        for name, value in table[register].unpack(registers[register]).items()
    }
    return (
        fields["color_sw_mode"]
        if state.chip.has_swizzle_modes
        else [fields["tile_mode_index"] in modes for modes in _TILE_MODES_BY_ORDER]
    )


def _method(state: CommandBufferState, source: Side, to: Side, method: _Method) -> _Method:
    """`method` is the choice so far. It carries over from one attachment to the next."""
    first, second, format = state.surface(source.view), state.surface(to.view), texel_format(source.view.format)
    is_layered = first.image.array_layers > 1 or second.image.array_layers > 1
    if not format.is_colour or state.driver.does(Behaviour.RESOLVES_BY_SHADER):
        return "compute" if is_layered or not second.is_renderable else "fragment"
    if is_layered or format.is_integer or format.name in ("R16G16_UNORM", "R16G16_SNORM"):
        return "compute"
    if second.uses_dcc(to.view.level, to.layout, state.queues(to.view)):
        return "fragment"
    return method if _pixel_order(state, first) == _pixel_order(state, second) else "compute"


def _make_readable(state: CommandBufferState, source: Side) -> None:
    change = LayoutChange(source.view, source.layout, "TRANSFER_SRC_OPTIMAL", (0, 0))
    barrier(
        state,
        [
            Barrier(
                STAGE("TOP_OF_PIPE"),
                ACCESS("TRANSFER_WRITE"),
                STAGE("BOTTOM_OF_PIPE"),
                ACCESS("TRANSFER_READ"),
                change=change,
            )
        ],
    )


def _by_hardware(state: CommandBufferState, source: Side, to: Side, area: Rect, is_in_pass: bool) -> None:
    layouts = (source.layout, to.layout) if is_in_pass else ("COLOR_ATTACHMENT_OPTIMAL",) * 2
    own = MetaPipeline(
        MetaShader.of(MetaOp.RESOLVE_HARDWARE, export_class(to.view.format, state.chip)),
        Formats((to.view.format,)),
        decompress.THIN_LINES,
        outputs=[0],
        colour_mode=RESOLVE_MODE,
    )
    view_mask = state.graphics.targets.view_mask
    with meta_scope(state, draws=True, keeps_targets=is_in_pass):
        cover(state, area)
        with drawing_to(
            state, source.view, layouts[0], area, Attached(as_target(state, to.view), layouts[1]), view_mask=view_mask
        ):
            state.add_flush_bits(
                state.after_writes("COLOR_ATTACHMENT_WRITE", source.view, True)
                | state.before_reads("COLOR_ATTACHMENT_READ", source.view, True)
            )
            bind_meta_pipeline(state, own)
            draw_rectangle(state, f"the colour block resolves {area} of {source.view.image} into {to.view.image}")
            state.add_flush_bits(state.after_writes("COLOR_ATTACHMENT_WRITE", to.view, True))


def _draw(state: CommandBufferState, source: Side, to: Side, area: Rect, mode: int = 0) -> None:
    """One rectangle, whose pixel shader reads the samples. `mode` is for depth and stencil."""
    samples, why = (
        state.surface(source.view).image.samples,
        f"a pixel shader resolves {area} of {source.view.image} into {to.view.image}",
    )
    offset = MetaInputs((source.x - to.x, source.y - to.y), "how far off the source is", [ImageOperand(source.view)])
    if state.surface(to.view).format.is_colour:
        format = [to.view.format] if state.driver.does(Behaviour.RESOLVES_BY_SHADER) else []
        own = writing(state, MetaShader.of(MetaOp.RESOLVE_FS, samples, *format), to.view, fragment_reads=(0, 1))
    else:
        tests: dict[str, Any] = {"depth_test_enable": 1}
        if to.view.aspects == DEPTH:
            tests["stencil_op"] = (StencilOps(compare="ALWAYS"),) * 2
        reads = (0, 1) if state.driver.does(Behaviour.RESOLVES_BY_SHADER) else ()
        shader = MetaShader.of(MetaOp.RESOLVE_DEPTH_STENCIL_FS, samples, mode)
        own = writing(state, shader, to.view, fixed=tests, fragment_reads=reads)
    bind_meta_pipeline(state, own, offset)
    cover(state, area)
    draw_rectangle(state, why)


def _by_draw(state: CommandBufferState, source: Side, to: Side, area: Rect, is_in_pass: bool) -> None:
    layout = to.layout if is_in_pass or to.layout == "GENERAL" else "TRANSFER_DST_OPTIMAL"
    view_mask = state.graphics.targets.view_mask
    with (
        meta_scope(state, draws=True, keeps_targets=is_in_pass),
        drawing_to(state, to.view, layout, area, view_mask=view_mask),
    ):
        state.add_flush_bits(
            state.before_reads("SHADER_READ", source.view) | state.before_reads("COLOR_ATTACHMENT_READ", to.view)
        )
        _draw(state, source, to, area)
        state.add_flush_bits(state.after_writes("COLOR_ATTACHMENT_WRITE", to.view))


def _dispatch(state: CommandBufferState, source: Side, to: Side, area: Rect, mode: int = 0) -> None:
    """One dispatch for all the layers of the two views."""
    samples, format = state.surface(source.view).image.samples, texel_format(source.view.format)
    constants = source.x, source.y, to.x, to.y, 0
    if format.is_colour:
        kind = "INTEGER" if format.is_integer else "SRGB" if format.numeric == "SRGB" else "FLOAT"
        is_narrow = format.numeric in ("UNORM", "SNORM") and all(channel.bits <= 10 for channel in format.channels)
        if is_narrow and state.driver.does(Behaviour.RESOLVES_IN_HALF_FLOATS):
            kind = "NORM"
        shader = MetaShader.of(MetaOp.RESOLVE_CS, samples, kind)
    else:
        shader = MetaShader.of(
            MetaOp.RESOLVE_DEPTH_STENCIL_CS, samples, mode, "DEPTH" if to.view.aspects == DEPTH else "STENCIL"
        )
    inputs = MetaInputs(
        constants, "the places in the two images", (ImageOperand(source.view), ImageOperand(to.view, is_written=True))
    )
    why = f"resolve {area} of {source.view.image} into {to.view.image}, which a draw cannot do for these images"
    run_kernel(state, shader, (*area[2:], source.view.layers), why, inputs)


def _by_dispatch(state: CommandBufferState, source: Side, to: Side, area: Rect) -> None:
    with decompress.storing_to(state, to.view, to.layout, area), meta_scope(state, draws=False):
        for read, written in zip(source.view.each_layer(), to.view.each_layer(), strict=False):
            _dispatch(state, source._replace(view=read), to._replace(view=written), area)


def _by_shader(state: CommandBufferState, source: Side, to: Side, area: Rect, mode: int = 0) -> _Method:
    """For a driver that leaves all waits around a resolve to its caller."""
    method = _method(state, source, to, "fragment")
    if method == "fragment":
        with drawing_to(state, to.view, to.layout, area, is_one_aspect=True):
            _draw(state, source, to, area, mode)
    else:
        with decompress.storing_to(state, to.view, to.layout, area):
            _dispatch(state, source, to, area, mode)
    return method


def _resolve_colour(
    state: CommandBufferState, source: Side, to: Side, area: Rect, method: _Method, is_in_pass: bool
) -> _Method:
    method = _method(state, source, to, method)
    if method == "hardware":
        _by_hardware(state, source, to, area, is_in_pass)
        return method
    _make_readable(state, source)
    if method == "fragment":
        _by_draw(state, source, to, area, is_in_pass)
    else:
        _by_dispatch(state, source, to, area)
        state.add_flush_bits(metadata.after_shader(state, None) | flush_bits.INVALIDATE_VECTOR if is_in_pass else 0)
    return method


def _best_method(chip: Chip) -> _Method:
    return "hardware" if chip.has_fmask else "fragment"


def resolve_image(state: CommandBufferState, command: CmdCopyImage) -> None:
    method = _best_method(state.chip) if len(command.regions) == 1 else "compute"
    for region in command.regions:
        start, end = region.src_offset or Offset3D(), region.dst_offset or Offset3D()
        source = Side(
            part_of(state.trace, command.src_image, region.src_subresource), command.src_image_layout, start.x, start.y
        )
        to = Side(
            part_of(state.trace, command.dst_image, region.dst_subresource), command.dst_image_layout, end.x, end.y
        )
        area = Rect(end.x, end.y, region.extent.width, region.extent.height)
        if state.driver.does(Behaviour.RESOLVES_BY_SHADER):
            _by_shader(state, source, to, area)
            continue
        is_whole = area == whole_level(state.surface(source.view).image, 0) and not (start.x or start.y)
        method = _resolve_colour(state, source, to, area, method if is_whole else "compute", False)


def _wait_for_targets(state: CommandBufferState, written: str, read: str) -> None:
    """Both sets of actions are for the stages of colour output and of resolves, whatever the accesses are."""
    memories = [state.surface(target.view).memory(target.view) for target in state.graphics.targets.attached]
    for memory in memories:
        state.add_flush_bits(
            after_writes(sync_scopes.COLOUR_OUTPUT, ACCESS(written), state.driver, memory) | flush_bits.WAIT_PIXEL
        )
        state.add_flush_bits(
            before_reads(STAGE("RESOLVE"), ACCESS(read), state.chip, memory, state.graphics.is_l2_stale)
        )


def _resolve_aspect(
    state: CommandBufferState, targets: Targets, source: Side, to: Side, mode: int, method: _Method
) -> None:
    area = targets.area
    if method == "fragment":
        _wait_for_targets(state, "DEPTH_STENCIL_ATTACHMENT_WRITE", "INPUT_ATTACHMENT_READ")
        _make_readable(state, source)
        with (
            meta_scope(state, draws=True, keeps_targets=True),
            drawing_to(state, to.view, to.layout, area, view_mask=targets.view_mask),
        ):
            _draw(state, source, to, area, mode)
        return
    state.add_flush_bits(state.after_writes("DEPTH_STENCIL_ATTACHMENT_WRITE") | state.before_reads("SHADER_READ"))
    _make_readable(state, source)
    with meta_scope(state, draws=False):
        _dispatch(state, source, to, area, mode)
        state.add_flush_bits(metadata.after_shader(state, None) | flush_bits.INVALIDATE_VECTOR)
        if metadata.bypasses_metadata(state, to.view, to.layout):
            metadata.mark_plain(state, to.view)


def _sides(targets: Targets, attached: Attached, into: Resolve) -> tuple[Side, ...]:
    return tuple(
        Side(
            side.view._replace(layers=targets.layers_drawn, levels=1, aspects=attached.view.aspects),
            side.layout,
            *targets.area[:2],
        )
        for side in (attached, into)
    )


def _resolve_all_by_shader(state: CommandBufferState, targets: Targets) -> None:
    resolved = [
        (target, target.resolve)
        for target in (targets.depth, targets.stencil, *targets.colours)
        if target and target.resolve
    ]
    if not resolved:
        return
    methods = set()
    with command_scope(state):
        state.add_flush_bits(flush_bits.WAIT_PIXEL)
        for target, into in resolved:
            _make_readable(state, _sides(targets, target, into)[0])
        last_aspect = [target for target, _ in resolved if target.view.aspects & (DEPTH | STENCIL)][-1:]
        for target, into in resolved:
            source, to = _sides(targets, target, into)
            methods.add(_by_shader(state, source, to, targets.area, into.mode))
            if target in last_aspect:
                state.add_flush_bits(
                    after_writes(
                        sync_scopes.COLOUR_OUTPUT,
                        ACCESS("DEPTH_STENCIL_ATTACHMENT_WRITE"),
                        state.driver,
                        state.surface(to.view).memory(to.view),
                    )
                )
    if "compute" in methods:
        state.add_flush_bits(metadata.after_shader(state, None) | flush_bits.INVALIDATE_VECTOR)


def resolve_targets(state: CommandBufferState, targets: Targets) -> None:
    if state.driver.does(Behaviour.RESOLVES_BY_SHADER):
        _resolve_all_by_shader(state, targets)
        return
    method = _best_method(state.chip)
    resolved = [(target, target.resolve) for target in (targets.depth, targets.stencil) if target and target.resolve]
    for target, into in resolved:
        source, to = _sides(targets, target, into)
        method = _method(state, source, to, method)
        _resolve_aspect(state, targets, source, to, into.mode, method)
    for _, into in resolved[:1]:
        state.add_flush_bits(flush_bits.FLUSH_DEPTH | state.surface(into.view).memory().depth_metadata)
    resolved = [(colour, colour.resolve) for colour in targets.colours if colour and colour.resolve]
    if resolved:
        _wait_for_targets(state, "COLOR_ATTACHMENT_WRITE", "SHADER_READ SHADER_WRITE")
    for target, into in resolved:
        source, to = _sides(targets, target, into)
        method = _resolve_colour(state, source, to, targets.area, method, True)
