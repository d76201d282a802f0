"""Copies to, from and between images: a draw for each layer where the image can be a target, and else a dispatch."""

from collections.abc import Sequence
from typing import NamedTuple

from pm4.hardware import flush_bits
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.image.estimates import share_dcc
from pm4.lowering.image.surface import GRAPHICS_QUEUE, LAYOUT, PLAIN_LAYOUT, Surface
from pm4.lowering.meta import buffers, decompress, metadata
from pm4.lowering.meta.scope import (
    SAMPLED,
    STORED,
    TEXELS,
    MetaKernel,
    bind_meta_pipeline,
    cover,
    draw_rectangle,
    drawing_to,
    meta_scope,
    run_kernel,
    writing,
)
from pm4.lowering.state.command_buffer import CommandBufferState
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
    view, surface, offset = part_of(state.trace, image, part), state.device.surface(image), offset or Offset3D()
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
    return state.queue_family == GRAPHICS_QUEUE and state.device.surface(image).is_renderable


def _why_kernel(state: CommandBufferState) -> str:
    return "the image cannot be a target" if state.queue_family == GRAPHICS_QUEUE else "a compute queue cannot draw"


def _draw_copy(
    state: CommandBufferState, source: str, start: Rect, extra: int | None, to: _Place, layer: View, why: str
) -> None:
    """`extra` is what the pixel shader needs to find its source: a buffer's pitch, or a slice."""
    samples, corners = (
        int(state.surface(layer).image.samples),
        as_bits(start.x, start.y, start.x + start.width, start.y + start.height),
    )
    cover(state, to.area)
    for aspect in layer.each_aspect():
        own = writing(
            f"copy from {source} at {samples}x",
            aspect,
            state.chip,
            samples,
            vertex_reads=range(4),
            fragment_reads=[] if extra is None else [4],
            has_coordinates=True,
            set_bytes=TEXELS if source == "a buffer" else SAMPLED,
            is_per_sample=samples > 1,
            sample_shading=1.0 if samples > 2 and aspect.aspects not in (DEPTH, STENCIL) else None,
        )
        bind_meta_pipeline(state, own, (*corners, extra or 0), "where the source is")
        alone = {DEPTH: aspect.format.partition("_S8")[0], STENCIL: "S8_UINT"}.get(aspect.aspects, aspect.format)
        with drawing_to(state, aspect._replace(format=alone), to.layout, to.area):
            draw_rectangle(state, why)


def _with_buffer(state: CommandBufferState, image: str, layout: str, region: BufferImageRegion) -> tuple[_Place, int]:
    """The image's side, and the buffer's pitch in blocks."""
    format = state.device.surface(image).format
    place = _place(
        state, image, layout, region.image_subresource, region.image_offset, _in_blocks(format, region.image_extent)
    )
    if texel_format(place.view.format).widths in _NOT_FOR_BUFFERS:
        if _uses_dcc(state, place):
            decompress.decompress_dcc(state, place.view, "a buffer cannot have its format")
        place = place._replace(view=place.view._replace(format=_RAW_FORMATS[format.block_bytes]), layout=PLAIN_LAYOUT)
    return place, ceil_div(region.buffer_row_length or region.image_extent.width, format.block_width)


def _buffer_kernel(what: str, place: _Place) -> MetaKernel:
    return MetaKernel(
        what.format("a 3D image" if place.is_volume else "an image"),
        range(4) if place.is_volume else (0, 1, 3),
        dimensions=2 + place.is_volume,
        set_bytes=TEXELS + (STORED if what.endswith("{}") else SAMPLED),
    )


def _pitch(state: CommandBufferState, view: View) -> Number:
    return Estimate(3 * state.surface(view).image.extent.width, LAYOUT)


def buffer_to_image(state: CommandBufferState, image: str, layout: str, region: BufferImageRegion) -> None:
    draws = _draws_to(state, image)
    with meta_scope(state, draws=draws, is_conditional=False):
        to, pitch = _with_buffer(state, image, layout, region)
        why, area = f"copy {to.area} from the buffer to {image}", to.area
        for layer in to.view.each_layer():
            if draws:
                _draw_copy(state, "a buffer", area._replace(x=0, y=0), pitch, to, layer, why)
                continue
            is_wide = state.surface(layer).format.block_bytes == 12
            kernel = (
                MetaKernel("copy of a buffer to 96-bit pixels", range(4), set_bytes=2 * TEXELS)
                if is_wide
                else _buffer_kernel("copy of a buffer to {}", to)
            )
            values = (area.x, area.y, _pitch(state, layer) if is_wide else layer.layer, pitch)
            run_kernel(
                state,
                kernel,
                area[2:],
                f"{why}; {_why_kernel(state)}",
                values,
                "the place in the image, and the buffer's pitch",
            )


def image_to_buffer(state: CommandBufferState, image: str, layout: str, region: BufferImageRegion) -> None:
    with meta_scope(state, draws=False, is_conditional=False):
        source, pitch = _with_buffer(state, image, layout, region)
        for layer in source.view.each_layer():
            values, why = (*source.area[:2], layer.layer, pitch), f"copy {source.area} of {image} to the buffer"
            run_kernel(
                state,
                _buffer_kernel("copy of {} to a buffer", source),
                source.area[2:],
                why,
                values,
                "the place in the image, and the buffer's pitch",
            )


def _agree_on_format(state: CommandBufferState, source: _Place, to: _Place) -> _Place:
    """The target's side, in a format that the source's DCC can be read in."""
    first, second = texel_format(source.view.format), texel_format(to.view.format)
    if not first.is_colour and second.is_colour:
        return to._replace(view=to.view._replace(format=_AS_DEPTH.get(second.block_bytes, second.name)))
    signs = {each.numeric in ("SNORM", "SINT") for each in (first, second)}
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
        return [each.offsets.get("CB_COLOR0_FMASK", 0) & 0xFFFF for each in surface.facts.levels]

    is_whole = all(
        each.facts.fmask and each.image.array_layers == 1 and whole_level(each.image, 0) == source.area == to.area
        for each in (first, second)
    )
    return (
        first.chip.has_dcc_stores
        and is_whole
        and first.tc_compatible_cmask == second.tc_compatible_cmask
        and swizzle(first) == swizzle(second)
    )


def _copy_with_fmask(state: CommandBufferState, first: Surface, second: Surface, why: str) -> None:
    assert first.facts.fmask and first.facts.cmask and second.facts.fmask
    kernel = MetaKernel(f"copy of compressed samples at {int(first.image.samples)}x", dimensions=3)
    run_kernel(state, kernel, level_size(first.image, 0), f"{why}, with its samples still compressed")
    with state.cs.estimating(first.estimated or second.estimated):
        buffers.copy(
            state,
            first.at(first.facts.fmask[0], "FMASK"),
            second.at(second.facts.fmask[0], "FMASK"),
            first.facts.fmask[1] + first.facts.cmask[1],
        )


def _copy_by_kernel(state: CommandBufferState, source: _Place, to: _Place, layers: tuple[int, int], why: str) -> None:
    surface, kinds = (
        state.surface(source.view),
        ["a 3D image" if each.is_volume else "an image" for each in (source, to)],
    )
    reads = [0, 1, *[2] * source.is_volume, 3, 4, *[5] * to.is_volume]
    kernel = MetaKernel(
        f"copy of {kinds[0]} to {kinds[1]} at {int(surface.image.samples)}x",
        reads,
        dimensions=2 + (source.is_volume or to.is_volume),
    )
    third: Sequence[Number] = layers
    if surface.format.block_bytes == 12:
        kernel, third = (
            MetaKernel("copy of 96-bit pixels", range(6), set_bytes=2 * TEXELS),
            [_pitch(state, each.view) for each in (source, to)],
        )
    for _ in to.view.each_aspect():
        run_kernel(
            state,
            kernel,
            to.area[2:],
            f"{why}; {_why_kernel(state)}",
            (*source.area[:2], third[0], *to.area[:2], third[1]),
            "the places in the two images",
        )


def image_to_image(state: CommandBufferState, command: CmdCopyImage, region: ImageRegion) -> None:
    first, second = state.device.surface(command.src_image), state.device.surface(command.dst_image)
    size, draws = _in_blocks(first.format, region.extent), _draws_to(state, command.dst_image)
    source = _place(state, command.src_image, command.src_image_layout, region.src_subresource, region.src_offset, size)
    to = _place(state, command.dst_image, command.dst_image_layout, region.dst_subresource, region.dst_offset, size)
    bypasses_htile = not draws and second.uses_htile(to.layout, state.queues(to.view))
    with meta_scope(state, draws=draws, is_conditional=False):
        for aspect in to.view.each_aspect() if bypasses_htile and to.area != whole_level(second.image, 0) else ():
            decompress.expand_htile(state, aspect, "a shader is about to write a part of it")
        to, why = _agree_on_format(state, source, to), f"copy {to.area} from {first.name} to {second.name}"
        for i, layer in enumerate(source.view.each_layer()):
            if not draws:
                _copy_by_kernel(state, source, to, (layer.layer, to.view.layer + i), why)
            elif _can_copy_with_fmask(first, second, source, to):
                _copy_with_fmask(state, first, second, why)
            else:
                kind, extra = ("a 3D image", layer.layer) if source.is_volume else ("an image", None)
                _draw_copy(
                    state, kind, source.area, extra, to, to.view._replace(layer=to.view.layer + i, layers=1), why
                )
        if bypasses_htile:
            state.add_flush_bits(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR)
            state.add_flush_bits(
                metadata.fill_htile(
                    state, to.view, metadata.expanded_htile(second), "a shader wrote the pixels plainly"
                )
            )
