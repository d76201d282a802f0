"""Blits: a textured rectangle for each layer.

In RADV: radv_CmdBlitImage2.
"""

from collections.abc import Sequence

from pm4.hardware.targets import MAX_LAYERS
from pm4.lowering.meta.saving import meta_scope
from pm4.lowering.meta.scope import bind_meta_pipeline, cover, draw_rectangle, drawing_to, writing
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import ImageOperand, MetaInputs
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import single
from pm4.trace.commands.image_transfers import BlitRegion, CmdBlitImage
from pm4.trace.objects.images import Image, Offset3D
from pm4.trace.objects.subresources import View, level_size, part_of, rect_between, whole_level
from pm4.trace.state.draw_state import Viewport, as_bits

_CORNERS, _CORNERS_IN_1D = range(5), (0, 1, 2, 4)  # The push constants that the vertex shader reads.


def _span(image: Image, view: View, corners: Sequence[Offset3D]) -> tuple[int, int]:
    return (corners[0].z, corners[1].z) if image.image_type == "3D" else (view.layer, view.layer + view.layers)


def blit(state: CommandBufferState, command: CmdBlitImage, region: BlitRegion) -> None:
    source, target = (
        part_of(state.trace, command.src_image, region.src_subresource),
        part_of(state.trace, command.dst_image, region.dst_subresource),
    )
    image, other = state.surface(source).image, state.surface(target).image
    (near, far), (first, end) = _span(image, source, region.src_offsets), _span(other, target, region.dst_offsets)
    if first > end:
        near, far, first, end = far, near, end, first
    step = single((far - near) / max(end - first, 1))
    width, height, depth = level_size(image, source.level)
    (start, stop), (a, b) = region.src_offsets, region.dst_offsets
    area = rect_between(a, b)
    layout = "GENERAL" if command.dst_image_layout == "GENERAL" else "TRANSFER_DST_OPTIMAL"
    reads_all = image.image_type != "1D" or state.driver.does(Behaviour.BLITS_WITH_ALL_CORNERS)
    own = writing(
        state,
        MetaShader.of(MetaOp.BLIT, image.image_type),
        target._replace(aspects=target.aspects & -target.aspects),
        vertex_reads=_CORNERS if reads_all else _CORNERS_IN_1D,
        has_coordinates=True,
    )
    with meta_scope(state, draws=True, is_conditional=False):
        cover(state, area, Viewport(a.x, a.y, b.x - a.x, b.y - a.y))
        for i in range(min(end - first, MAX_LAYERS)):
            middle = single(single(near + single(i * step)) + (step / 2 if image.image_type == "3D" else 0))
            corners = as_bits(start.x / width, start.y / height, stop.x / width, stop.y / height, middle / depth)
            read = source if image.image_type == "3D" else source._replace(layer=source.layer + i, layers=1)
            inputs = MetaInputs(corners, "the corners of the source", [ImageOperand(read, filter=command.filter)])
            bind_meta_pipeline(state, own, inputs)
            with drawing_to(
                state,
                target._replace(layer=first + i, layers=1),
                layout,
                whole_level(other, target.level),
                is_one_aspect=state.driver.does(Behaviour.BLITS_TO_ONE_ASPECT),
            ):
                draw_rectangle(
                    state,
                    f"blit {abs(stop.x - start.x)} x {abs(stop.y - start.y)} of {source.image} to {area} of"
                    f" {target.image}",
                )
