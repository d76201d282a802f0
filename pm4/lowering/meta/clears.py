"""Clearing attachments and images: by writing metadata where that is possible, and otherwise by drawing.

In RADV: radv_cmd_buffer_clear_rendering, radv_fast_clear_color.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pm4.lowering.cs.unknowns import Estimate
from pm4.lowering.drawing import binding
from pm4.lowering.drawing.hiz import note_hiz
from pm4.lowering.drawing.target_registers import coarse_zrange
from pm4.lowering.image.surface import GRAPHICS_QUEUE, LAYOUT, ImageWord, Surface
from pm4.lowering.meta import metadata
from pm4.lowering.meta.clear_colours import (
    KEY_IN_PIXEL,
    KEY_IN_PIXEL_GFX11,
    KEY_IN_REGISTER,
    clear_words,
    constant_key,
    packed,
    srgb_encoded,
)
from pm4.lowering.meta.saving import meta_scope, save
from pm4.lowering.meta.scope import (
    MetaPipeline,
    as_texels,
    bind_meta_pipeline,
    cover,
    dimensionality,
    draw_rectangle,
    drawing_to,
    export_class,
    run_kernel,
)
from pm4.lowering.pipeline.dirty import BIT
from pm4.lowering.state.command_buffer import CommandBufferState, Saved
from pm4.lowering.state.operands import ImageOperand, MetaInputs
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import as_float, ceil_div, float_bits
from pm4.trace.objects.images import Image
from pm4.trace.objects.subresources import DEPTH, STENCIL, Rect, View, level_size, whole_level
from pm4.trace.state.draw_state import Formats, StencilOps
from pm4.trace.state.rendering import Attached, Targets, bits_of
from pm4.vk.formats import texel_format

_CLEARS_CMASK, _CLEARS_CMASK_UNDER_DCC = 0, 0xCCCC_CCCC
_DYNAMIC = ("viewport", "scissor", "stencil_reference")
_REPLACES_FRONT = (StencilOps(passed="REPLACE", compare="ALWAYS"), StencilOps())
_ASPECT_NAMES = {DEPTH: "DEPTH", STENCIL: "STENCIL", DEPTH | STENCIL: "DEPTH_STENCIL"}
Colour = Sequence[int]


class ClearRect(NamedTuple):
    """The pixels and layers that a clear covers."""

    area: Rect
    layer: int = 0
    layers: int = 1


class Flushes:
    """What the fast clears of one command have flushed before them, and need after them."""

    def __init__(self) -> None:
        self.before = self.after = 0

    def flush_once(self, state: CommandBufferState, actions: int) -> None:
        state.add_flush_bits(actions & ~self.before)
        self.before |= state.pending_flush_bits


def _has_all_layers(image: Image, rect: ClearRect, view_mask: int) -> bool:
    return view_mask == (1 << image.array_layers) - 1 if view_mask else rect[1:] == (0, image.array_layers)


def _why_not_fast(state: CommandBufferState, view: View | None, rect: ClearRect, view_mask: int) -> str | None:
    if view is None:
        return "a secondary command buffer does not know the image"
    surface = state.surface(view)
    layers = surface.image.array_layers
    if not surface.can_fast_clear or not (
        surface.facts.cmask or surface.is_compressed_at(view.level + view.levels - 1)
    ):
        return "the image has no metadata that could stand for the value"
    has_all_layers = _has_all_layers(surface.image, rect, view_mask) and (view.layer, view.layers) == (0, layers)
    can_pick_layers = state.driver.does(Behaviour.FAST_CLEARS_ANYWHERE) and surface.comp_to_single and not view_mask
    if rect.area != whole_level(surface.image, 0) or not (has_all_layers or can_pick_layers):
        return "only a part of the image is cleared"
    return None


def _dcc_key(surface: Surface, view: View, colour: Colour) -> int | None:
    chip, format = surface.chip, texel_format(view.format)
    if not chip.has_fmask and format.block_bytes <= 2 and not surface.driver.does(Behaviour.FAST_CLEARS_SMALL_PIXELS):
        return None
    key = constant_key(format, colour, chip, surface.changes_sign_in_views)
    if surface.comp_to_single:
        return (KEY_IN_PIXEL if chip.has_fmask else KEY_IN_PIXEL_GFX11) if key is None else key
    return KEY_IN_REGISTER if key is None and chip.has_fmask else key


def _why_colour_is_slow(
    state: CommandBufferState, view: View | None, layout: str, rect: ClearRect, colour: Colour, view_mask: int
) -> str | None:
    if (reason := _why_not_fast(state, view, rect, view_mask)) or view is None:
        return reason
    surface = state.surface(view)
    if not surface.may_be_fast_cleared(layout, state.queues(view)):
        return f"in the layout {layout} the pixels themselves must be right"
    fits = surface.comp_to_single or clear_words(texel_format(view.format), colour)
    return (
        None
        if fits and not (surface.has_dcc and _dcc_key(surface, view, colour) is None)
        else "the metadata cannot stand for this colour"
    )


def _clear_colour_fast(
    state: CommandBufferState, view: View, colour: Colour, slot: int, flushes: Flushes | None
) -> None:
    surface, format = state.surface(view), texel_format(view.format)
    key, words = (
        _dcc_key(surface, view, colour) if surface.has_dcc else KEY_IN_REGISTER,
        clear_words(format, colour) or (0, 0),
    )
    assert key is not None
    why = "a fast clear: only the metadata is written"
    if flushes:
        flushes.flush_once(state, state.after_writes("COLOR_ATTACHMENT_WRITE", view, is_whole=True))
    actions = metadata.fill_cmask(state, view, _CLEARS_CMASK_UNDER_DCC if surface.has_dcc else _CLEARS_CMASK, why)
    actions |= metadata.fill_dcc(state, view, key * 0x0101_0101, why) if surface.has_dcc else 0
    if key in (KEY_IN_PIXEL, KEY_IN_PIXEL_GFX11):
        _write_first_pixels(state, view, colour if format.block_bytes == 16 else (*words, 0, 0))
        actions |= metadata.after_shader(state, view)
    if flushes:
        flushes.after |= actions
    metadata.note_fast_clear(state, view, key == KEY_IN_REGISTER)
    if not surface.comp_to_single:
        metadata.store_clear_colour(state, view, words)
        if any(
            colour and colour.view.image == view.image for colour in state.graphics.targets.colours[slot : slot + 1]
        ):
            state.cs.set_registers(f"CB_COLOR{slot}_CLEAR_WORD0", words, "give the colour that cleared blocks have")
            state.graphics.has_rolled_context = True


def _write_first_pixels(state: CommandBufferState, view: View, pixel: Colour) -> None:
    surface = state.surface(view)
    shader = MetaShader.of(MetaOp.CLEAR_DCC_BLOCKS, "MSAA" if surface.image.samples > 1 else "SINGLE")
    block, why = surface.facts.dcc_block, "a fast clear: the colour goes in the first pixel of each block"
    with state.cs.estimating(surface.estimated), meta_scope(state, draws=False):
        for level in view.each_level():
            if surface.is_compressed_at(level.level):
                size = [*map(ceil_div, level_size(surface.image, level.level), block), view.layers]
                inputs = MetaInputs((*block, *pixel), "a block's size and the colour", [ImageOperand(level, True)])
                run_kernel(state, shader, size, why, inputs)


def _draw(state: CommandBufferState, rect: ClearRect, view_mask: int, why: str) -> None:
    cover(state, rect.area)
    for layer, layers in [(bit, 1) for bit in bits_of(view_mask)] or [rect[1:]]:
        draw_rectangle(state, why, layers, layer)


def _samples(state: CommandBufferState, attached: Attached | None) -> int:
    return state.surface(attached.view).image.samples if attached else state.graphics.targets.inherited_samples


def clear_colour(
    state: CommandBufferState, slot: int, colour: Colour, rect: ClearRect, flushes: Flushes | None
) -> None:
    targets = state.graphics.targets
    attached, format = [*targets.colours[slot:], None][0], [*targets.formats.colours[slot:], "UNDEFINED"][0]
    if format == "UNDEFINED":
        return
    reason = _why_colour_is_slow(
        state, attached and attached.view, attached.layout if attached else "", rect, colour, targets.view_mask
    )
    if attached and not reason:
        view = (
            attached.view
            if targets.view_mask
            else attached.view._replace(layer=attached.view.layer + rect.layer, layers=rect.layers)
        )
        _clear_colour_fast(state, view, colour, slot, flushes)
        return
    samples, channels, kind = _samples(state, attached), [0, 1, 2, 3], export_class(format, state.chip)
    if state.driver.does(Behaviour.CLEARS_ONLY_PRESENT_CHANNELS):
        channels, kind = [i for i, name in enumerate("RGBA") if name in texel_format(format).order], format
    own = MetaPipeline(
        MetaShader.of(MetaOp.CLEAR_COLOR, slot, kind, samples),
        Formats(("UNDEFINED",) * slot + (format,)),
        {"rasterization_samples": samples},
        fragment_reads=channels,
        is_layered=True,
        outputs=[slot],
        dynamic=_DYNAMIC,
    )
    bind_meta_pipeline(state, own, MetaInputs(colour, "the colour"))
    _draw(state, rect, targets.view_mask, f"a slow clear of {rect.area}, since {reason}")


def _why_depth_is_slow(
    state: CommandBufferState, view: View | None, layout: str, rect: ClearRect, values: Sequence[int], view_mask: int
) -> str | None:
    if (reason := _why_not_fast(state, view, rect, view_mask)) or view is None:
        return reason
    surface, depth = state.surface(view), as_float(values[0]) if view.aspects & DEPTH else 0
    if not surface.uses_htile(layout, state.queues(view)):
        return f"HTILE is not in use in the layout {layout}"
    if surface.facts.tc_compatible_htile and (depth not in (0, 1) or (view.aspects & STENCIL and values[1])):
        return "shaders read this image's HTILE, and know only a depth of 0 or 1 and a stencil of 0"
    return None if 0 <= depth <= 1 or not state.graphics.values.has_any_depth else "HTILE cannot hold such a depth"


def _clear_depth_fast(state: CommandBufferState, view: View, values: Sequence[int], flushes: Flushes | None) -> None:
    surface, (depth, stencil) = state.surface(view), values[:2]
    if flushes:
        flushes.flush_once(
            state, state.after_writes("DEPTH_STENCIL_ATTACHMENT_WRITE", view) | state.before_reads("SHADER_READ", view)
        )
    actions = metadata.fill_htile(
        state,
        view,
        metadata.cleared_htile(surface, as_float(depth)),
        "a fast clear: only the metadata is written",
        True,
    )
    if surface.format.has_stencil and view.aspects != DEPTH | STENCIL:
        state.add_flush_bits(actions)
    if flushes:
        flushes.after |= actions
    metadata.store_depth_values(state, view, depth, stencil, not as_float(depth))
    bound = state.graphics.targets.depth_stencil
    if bound and bound.view.image == view.image:
        given = [value for aspect, value in ((STENCIL, stencil), (DEPTH, depth)) if view.aspects & aspect]
        state.cs.set_registers(
            "DB_STENCIL_CLEAR" if view.aspects & STENCIL else "DB_DEPTH_CLEAR",
            given,
            "give the values that cleared tiles have",
        )
        if (
            view.aspects & DEPTH
            and not as_float(depth)
            and surface.value_address(ImageWord.CLEARED_TO_ZERO, 0) is not None
        ):
            state.cs.write(coarse_zrange(surface, view, state.target))
        state.graphics.has_rolled_context = True


def _clear_depth_slowly(
    state: CommandBufferState, aspects: int, values: Sequence[int], rect: ClearRect, reason: str
) -> None:
    graphics, has_depth, has_stencil = state.graphics, bool(aspects & DEPTH), bool(aspects & STENCIL)
    samples, is_in_fragment, references = (
        _samples(state, graphics.targets.depth_stencil),
        graphics.values.has_any_depth,
        graphics.values.stencil_reference,
    )
    tests = {
        "depth_test_enable": has_depth,
        "depth_write_enable": has_depth,
        "depth_compare_op": "ALWAYS",
        "rasterization_samples": samples,
    }
    own = MetaPipeline(
        MetaShader.of(MetaOp.CLEAR_DEPTH_STENCIL, _ASPECT_NAMES[aspects & (DEPTH | STENCIL)], samples),
        Formats(depth="D32_SFLOAT"),
        tests | {"stencil_test_enable": has_stencil, "stencil_op": _REPLACES_FRONT, "stencil_write_mask": (255, 0)},
        vertex_reads=[] if is_in_fragment else [0],
        fragment_reads=[0] if is_in_fragment else [],
        built_ins=["FRAG_DEPTH"] if is_in_fragment else [],
        is_layered=True,
        dynamic=_DYNAMIC,
    )
    if has_stencil:
        save(state, Saved.GRAPHICS_PIPELINE)
        binding.set_state(state, {"stencil_reference": (values[1] & 0xFF, references[1])})
    bind_meta_pipeline(state, own, MetaInputs([values[0] if has_depth else float_bits(1)], "the depth"))
    _draw(state, rect, graphics.targets.view_mask, f"a slow clear of {rect.area}, since {reason}")
    if has_stencil:
        binding.set_state(state, {"stencil_reference": references})
    if (target := graphics.targets.depth_stencil) and has_depth:
        image, view_mask = state.surface(target.view).image, graphics.targets.view_mask
        if rect.area == whole_level(image, 0) and _has_all_layers(image, rect, view_mask):
            note_hiz(state, target.view, True)


def clear_depth_stencil(
    state: CommandBufferState, aspects: int, values: Sequence[int], rect: ClearRect, flushes: Flushes | None
) -> None:
    targets = state.graphics.targets
    if not targets.formats.has_depth_or_stencil:
        return
    view = targets.depth_stencil and targets.depth_stencil.view._replace(aspects=aspects)
    reasons = {
        aspect: _why_depth_is_slow(
            state, view, target.layout if target else "UNDEFINED", rect, values, targets.view_mask
        )
        for aspect, target in ((DEPTH, targets.depth), (STENCIL, targets.stencil))
        if aspects & aspect
    }
    if len({bool(reason) for reason in reasons.values()}) == 1:
        reasons = {aspects: reasons[min(reasons)]}
    for aspect, reason in reasons.items():
        if view and not reason:
            _clear_depth_fast(state, view._replace(aspects=aspect), values, flushes)
        else:
            _clear_depth_slowly(state, aspect, values, rect, reason or "")


@contextmanager
def clearing_targets(state: CommandBufferState, is_conditional: bool) -> Iterator[Flushes]:
    """The scope of clears within a pass."""
    flushes = Flushes()
    with meta_scope(state, draws=True, is_conditional=is_conditional):
        state.graphics.dirty |= BIT["own_clear"]
        yield flushes
    state.graphics.dirty |= BIT["own_clear"]
    state.add_flush_bits(flushes.after)


def clear_on_load(state: CommandBufferState, targets: Targets) -> None:
    if not any(target.clear for target in targets.attached):
        return
    rect = ClearRect(targets.area, 0, targets.layers)
    with clearing_targets(state, is_conditional=False) as flushes:
        for slot, colour in enumerate(targets.colours):
            if colour and colour.clear:
                clear_colour(state, slot, colour.clear, rect, flushes)
        depth, stencil = (target.clear if target else None for target in (targets.depth, targets.stencil))
        if depth or stencil:
            values = depth[0] if depth else 0, stencil[1] if stencil else 0
            clear_depth_stencil(state, (DEPTH if depth else 0) | (STENCIL if stencil else 0), values, rect, flushes)


def _clear_by_kernel(state: CommandBufferState, view: View, colour: Colour) -> None:
    surface = state.surface(view)
    if surface.format.numeric == "SRGB" and state.driver.does(Behaviour.ENCODES_SRGB_CLEARS):
        colour = srgb_encoded(colour)
    shader = MetaShader.of(MetaOp.CLEAR_IMAGE_CS, dimensionality(state, view), surface.image.samples)
    inputs = MetaInputs([*colour, view.layer], "the colour", [ImageOperand(view, is_written=True)])
    if surface.format.block_bytes == 12:
        shader, pitch = MetaShader(MetaOp.CLEAR_RGB32_CS), Estimate(surface.image.extent.width, LAYOUT)
        inputs = MetaInputs([*colour[:3], pitch], "the colour", [as_texels(state, view, is_written=True)])
    why = f"clear {view.image}, which cannot be drawn to here"
    run_kernel(state, shader, level_size(surface.image, 0)[:2], why, inputs)


def clear_image(state: CommandBufferState, views: Sequence[View], layout: str, values: Sequence[int]) -> None:
    surface = state.surface(views[0])
    is_colour, draws = surface.format.is_colour, state.queue_family == GRAPHICS_QUEUE and surface.is_renderable
    with meta_scope(state, draws=draws or not is_colour, is_conditional=False):
        for view in views:
            rect = ClearRect(whole_level(surface.image, view.level), view.layer, view.layers)
            if draws and is_colour and not _why_colour_is_slow(state, view, layout, rect, values, 0):
                _clear_colour_fast(state, view, values, 0, None)
            elif not is_colour and not _why_depth_is_slow(state, view, layout, rect, values, 0):
                _clear_depth_fast(state, view, values, None)
            else:
                for level in view.each_level():
                    _clear_level(state, level, layout, values, draws or not is_colour)


def _clear_level(state: CommandBufferState, view: View, layout: str, values: Sequence[int], draws: bool) -> None:
    surface = state.surface(view)
    view = view._replace(layers=level_size(surface.image, view.level)[2]) if surface.image.image_type == "3D" else view
    if "E" in surface.format.order and not (draws and state.chip.has_shading_rates):
        view, values = view._replace(format="R32_UINT"), (packed(surface.format, values), *values[1:])
    elif surface.format.name == "R4G4_UNORM_PACK8":
        red, green = (min(max(round(255 * as_float(value)), 0), 255) >> 4 for value in values[:2])
        view, values = view._replace(format="R8_UINT"), (red << 4 | green, *values[1:])
    rect = ClearRect(whole_level(surface.image, view.level), 0, view.layers)
    if not draws:
        for layer in view.each_layer():
            _clear_by_kernel(state, layer, values)
        return
    with drawing_to(state, view, layout, rect.area):
        if surface.format.is_colour:
            clear_colour(state, 0, values, rect, None)
        else:
            clear_depth_stencil(state, view.aspects, values, rect, None)
