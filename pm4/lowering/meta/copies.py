"""Copies to, from and between images: a draw for each layer where the image can be a target, and else a dispatch.

In RADV: radv_CmdCopyImage2, radv_CmdCopyBufferToImage2.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.image.estimates import share_dcc
from pm4.lowering.image.surface import GRAPHICS_QUEUE, LAYOUT, PLAIN_LAYOUT, Surface
from pm4.lowering.meta import buffers, decompress
from pm4.lowering.meta.saving import meta_scope
from pm4.lowering.meta.scope import (
    as_texels,
    bind_meta_pipeline,
    cover,
    dimensionality,
    draw_rectangle,
    drawing_to,
    run_kernel,
    writing,
)
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import BufferOperand, ImageOperand, MetaInputs, Operand
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import ceil_div
from pm4.trace.commands.image_transfers import BufferImageRegion, CmdCopyImage, ImageRegion
from pm4.trace.objects.images import Extent3D, Offset3D, SubresourceLayers
from pm4.trace.objects.subresources import DEPTH, STENCIL, Rect, View, level_size, part_of, whole_level
from pm4.trace.state.draw_state import as_bits
from pm4.vk.formats import TexelFormat, texel_format

_RAW_FORMATS = {
    1: "R8_UINT",
    2: "R8G8_UINT",
    4: "R8G8B8A8_UINT",
    8: "R16G16B16A16_UINT",
    12: "R32G32B32_UINT",
    16: "R32G32B32A32_UINT",
}
_PLACE_AND_PITCH = "the place in the image, and the buffer's pitch"
_NOT_FOR_BUFFERS = ("5_6_5", "1_5_5_5", "5_5_5_1", "4_4_4_4", "5_9_9_9")
_AS_DEPTH = {1: "R8_UINT", 2: "R16_UNORM", 4: "R32_SFLOAT"}  # A colour format that takes depth or stencil as it is.


class _Place(NamedTuple):
    """One side of a copy, in blocks. `view` has the format in which the driver copies it."""

    view: View
    layout: str
    area: Rect
    is_volume: bool


def _place(
    state: CommandBufferState,
    image: str,
    layout: str,
    part: SubresourceLayers,
    offset: Offset3D | None,
    size: Sequence[int],
) -> _Place:
    view, surface, offset = part_of(state.trace, image, part), state.device.surfaces[image], offset or Offset3D()
    format, is_volume = surface.format, surface.image.image_type == "3D"
    if format.is_colour:  # DCC has to see the channels as they are.
        keeps_format = surface.has_dcc and surface.is_compressed_at(view.level)
        view = view._replace(
            format=format.name.replace("SRGB", "UNORM")
            if keeps_format
            else _RAW_FORMATS.get(format.block_bytes, format.name)
        )
    view = view._replace(layer=offset.z, layers=size[2]) if is_volume else view
    return _Place(
        view, layout, Rect(offset.x // format.block_width, offset.y // format.block_height, size[0], size[1]), is_volume
    )


def _in_blocks(format: TexelFormat, extent: Extent3D) -> tuple[int, int, int]:
    return ceil_div(extent.width, format.block_width), ceil_div(extent.height, format.block_height), extent.depth


def _uses_dcc(state: CommandBufferState, place: _Place) -> bool:
    return state.surface(place.view).uses_dcc(place.view.level, place.layout, state.queues(place.view))


def _draws_to(state: CommandBufferState, image: str) -> bool:
    return state.queue_family == GRAPHICS_QUEUE and state.device.surfaces[image].is_renderable


def _why_kernel(state: CommandBufferState) -> str:
    return "the image cannot be a target" if state.queue_family == GRAPHICS_QUEUE else "a compute queue cannot draw"


def _draw_copy(
    state: CommandBufferState, source: Operand, start: Rect, extra: int | None, to: _Place, layer: View, why: str
) -> None:
    """`extra` is what the pixel shader needs to find its source: a buffer's pitch, or a slice."""
    samples = int(state.surface(layer).image.samples)
    corners = as_bits(start.x, start.y, start.x + start.width, start.y + start.height)
    kind = "BUFFER" if isinstance(source, BufferOperand) else dimensionality(state, source.view)
    cover(state, to.area)
    copies_both = state.driver.does(Behaviour.COPIES_BOTH_ASPECTS)
    for aspect in [layer] if copies_both else layer.each_aspect():
        own = writing(
            state,
            MetaShader.of(MetaOp.COPY_BY_DRAW, kind, samples),
            aspect,
            samples,
            vertex_reads=range(4),
            fragment_reads=[] if extra is None else [4],
            has_coordinates=True,
            is_per_sample=samples > 1,
            sample_shading=1.0 if samples > 2 and not aspect.aspects & (DEPTH | STENCIL) else None,
        )
        read = [
            source if isinstance(source, BufferOperand) else ImageOperand(_like_aspect(source.view, part))
            for part in aspect.each_aspect()
        ]
        bind_meta_pipeline(
            state,
            own,
            MetaInputs(
                (*corners, extra or 0), "where the source is", read, spare_bindings=2 - len(read) if copies_both else 0
            ),
        )
        alone = {DEPTH: aspect.format.partition("_S8")[0], STENCIL: "S8_UINT"}.get(aspect.aspects, aspect.format)
        with drawing_to(
            state,
            aspect._replace(format=alone),
            to.layout,
            to.area,
            is_one_aspect=copies_both,
        ):
            draw_rectangle(state, why)


def _like_aspect(source: View, written: View) -> View:
    """Depth and stencil are copied one at a time."""
    return source._replace(aspects=source.aspects & written.aspects or source.aspects)


def _with_buffer(state: CommandBufferState, image: str, layout: str, region: BufferImageRegion) -> tuple[_Place, int]:
    """The image's side, and the buffer's pitch in blocks."""
    format = state.device.surfaces[image].format
    place = _place(
        state, image, layout, region.image_subresource, region.image_offset, _in_blocks(format, region.image_extent)
    )
    if texel_format(place.view.format).widths in _NOT_FOR_BUFFERS:
        raw = _RAW_FORMATS[format.block_bytes]
        is_alike = share_dcc(texel_format(place.view.format), texel_format(raw), state.chip)
        if _uses_dcc(state, place) and not (is_alike and state.driver.does(Behaviour.UPLOADS_COMPRESSED)):
            decompress.decompress_dcc(state, place.view, "a buffer cannot have its format")
            place = place if is_alike else place._replace(layout=PLAIN_LAYOUT)
        place = place._replace(view=place.view._replace(format=raw))
    return place, ceil_div(region.buffer_row_length or region.image_extent.width, format.block_width)


def _texels(
    state: CommandBufferState, buffer: str, region: BufferImageRegion, place: _Place, number: int
) -> BufferOperand:
    """The buffer's side of one layer of a copy."""
    format = state.surface(place.view).format
    offset = region.buffer_offset + number * region.layer_bytes(format, place.view.aspects)
    return BufferOperand(state.addresses.buffer(buffer, offset), format=place.view.format)


def _pitch(state: CommandBufferState, view: View) -> Number:
    return Estimate(3 * state.surface(view).image.extent.width, LAYOUT)


def _channels_per_pixel(state: CommandBufferState, view: View) -> int:
    """How many pixels a shader sees for each real one."""
    return (
        3 if state.surface(view).format.block_bytes == 12 and state.driver.does(Behaviour.COPIES_RGB32_AS_IMAGE) else 1
    )


def _by_channel(view: View) -> View:
    return view._replace(format="R32_UINT")


def buffer_to_image(state: CommandBufferState, buffer: str, image: str, layout: str, region: BufferImageRegion) -> None:
    draws = _draws_to(state, image)
    with meta_scope(state, draws=draws, is_conditional=False):
        to, pitch = _with_buffer(state, image, layout, region)
        why, area = f"copy {to.area} from the buffer to {image}", to.area
        for number, layer in enumerate(to.view.each_layer()):
            source = _texels(state, buffer, region, to, number)
            if draws:
                _draw_copy(state, source, area._replace(x=0, y=0), pitch, to, layer, why)
                continue
            shader = MetaShader.of(MetaOp.BUFFER_TO_IMAGE_CS, dimensionality(state, layer))
            third: Number = layer.layer
            target: Operand = ImageOperand(layer, is_written=True)
            scale = _channels_per_pixel(state, layer)
            if scale > 1:
                source, target = source._replace(format="R32_UINT"), ImageOperand(_by_channel(layer), is_written=True)
            elif state.surface(layer).format.block_bytes == 12:
                shader, third = MetaShader(MetaOp.BUFFER_TO_RGB32_CS), _pitch(state, layer)
                target = as_texels(state, layer, is_written=True)
            inputs = MetaInputs((scale * area.x, area.y, third, scale * pitch), _PLACE_AND_PITCH, (source, target))
            run_kernel(state, shader, (scale * area.width, area.height), f"{why}; {_why_kernel(state)}", inputs)


def image_to_buffer(state: CommandBufferState, buffer: str, image: str, layout: str, region: BufferImageRegion) -> None:
    with meta_scope(state, draws=False, is_conditional=False):
        source, pitch = _with_buffer(state, image, layout, region)
        shader = MetaShader.of(MetaOp.IMAGE_TO_BUFFER_CS, dimensionality(state, source.view))
        for number, layer in enumerate(source.view.each_layer()):
            operands = ImageOperand(layer), _texels(state, buffer, region, source, number)._replace(is_written=True)
            inputs = MetaInputs((*source.area[:2], layer.layer, pitch), _PLACE_AND_PITCH, operands)
            run_kernel(state, shader, source.area[2:], f"copy {source.area} of {image} to the buffer", inputs)


def _agree_on_format(state: CommandBufferState, source: _Place, to: _Place) -> _Place:
    """The target's side, in a format that the source's DCC can be read in."""
    first, second = texel_format(source.view.format), texel_format(to.view.format)
    if not first.is_colour and second.is_colour:
        return to._replace(view=to.view._replace(format=_AS_DEPTH.get(second.block_bytes, second.name)))
    signs = {texel.numeric in ("SNORM", "SINT") for texel in (first, second)}
    if (
        not (_uses_dcc(state, source) and second.is_colour)
        or not state.chip.has_fmask
        or (share_dcc(first, second, state.chip) and len(signs) == 1)
    ):
        return to
    if _uses_dcc(state, to):
        decompress.decompress_dcc(state, to.view, "the two images' formats compress differently")
        to = to._replace(layout=PLAIN_LAYOUT)
    return to._replace(view=to.view._replace(format=first.name))


def _can_copy_with_fmask(first: Surface, second: Surface, source: _Place, to: _Place) -> bool:
    def swizzle(surface: Surface) -> object:
        return [level.offsets.get("CB_COLOR0_FMASK", 0) & 0xFFFF for level in surface.facts.levels]

    is_whole = all(
        texel.facts.fmask and texel.image.array_layers == 1 and whole_level(texel.image, 0) == source.area == to.area
        for texel in (first, second)
    )
    return (
        first.chip.has_dcc_stores
        and is_whole
        and first.tc_compatible_cmask == second.tc_compatible_cmask
        and swizzle(first) == swizzle(second)
    )


def _copy_with_fmask(state: CommandBufferState, source: View, to: View, why: str) -> None:
    first, second = state.surface(source), state.surface(to)
    assert first.facts.fmask and first.facts.cmask and second.facts.fmask
    shader = MetaShader.of(MetaOp.COPY_FMASK, first.image.samples)
    inputs = MetaInputs(operands=(ImageOperand(source), ImageOperand(to, is_written=True)))
    run_kernel(state, shader, level_size(first.image, 0), f"{why}, with its samples still compressed", inputs)
    with state.cs.estimating(first.estimated or second.estimated):
        buffers.copy(
            state,
            first.at(first.facts.fmask[0], "FMASK"),
            second.at(second.facts.fmask[0], "FMASK"),
            first.facts.fmask[1] + first.facts.cmask[1],
        )


def _copy_by_kernel(state: CommandBufferState, source: _Place, to: _Place, layers: tuple[int, int], why: str) -> None:
    surface = state.surface(source.view)
    read, written = (
        place.view._replace(layer=layer, layers=1) for place, layer in zip((source, to), layers, strict=True)
    )
    kinds = dimensionality(state, read), dimensionality(state, written)
    for aspect in written.each_aspect():
        shader = MetaShader.of(MetaOp.COPY_IMAGE_CS, *kinds, surface.image.samples)
        third: Sequence[Number] = layers
        operands: Sequence[Operand] = ImageOperand(_like_aspect(read, aspect)), ImageOperand(aspect, is_written=True)
        scale = _channels_per_pixel(state, read)
        if scale > 1:
            operands = ImageOperand(_by_channel(read)), ImageOperand(_by_channel(written), is_written=True)
        elif surface.format.block_bytes == 12:
            shader, third = MetaShader(MetaOp.COPY_RGB32_CS), (_pitch(state, read), _pitch(state, written))
            operands = as_texels(state, read), as_texels(state, written, is_written=True)
        inputs = MetaInputs(
            (scale * source.area.x, source.area.y, third[0], scale * to.area.x, to.area.y, third[1]),
            "the places in the two images",
            operands,
        )
        run_kernel(state, shader, (scale * to.area.width, to.area.height), f"{why}; {_why_kernel(state)}", inputs)


def image_to_image(state: CommandBufferState, command: CmdCopyImage, region: ImageRegion) -> None:
    first, second = state.device.surfaces[command.src_image], state.device.surfaces[command.dst_image]
    size, draws = _in_blocks(first.format, region.extent), _draws_to(state, command.dst_image)
    source = _place(state, command.src_image, command.src_image_layout, region.src_subresource, region.src_offset, size)
    to = _place(state, command.dst_image, command.dst_image_layout, region.dst_subresource, region.dst_offset, size)
    fixes_htile = not draws and not second.format.is_colour
    with (
        meta_scope(state, draws=draws, is_conditional=False),
        decompress.storing_to(state, to.view, to.layout, to.area) if fixes_htile else nullcontext(),
    ):
        to, why = _agree_on_format(state, source, to), f"copy {to.area} from {first.name} to {second.name}"
        for i, layer in enumerate(source.view.each_layer()):
            if not draws:
                _copy_by_kernel(state, source, to, (layer.layer, to.view.layer + i), why)
            elif _can_copy_with_fmask(first, second, source, to):
                _copy_with_fmask(state, source.view, to.view, why)
            else:
                extra, written = (
                    layer.layer if source.is_volume else None,
                    to.view._replace(layer=to.view.layer + i, layers=1),
                )
                _draw_copy(state, ImageOperand(layer), source.area, extra, to, written, why)
