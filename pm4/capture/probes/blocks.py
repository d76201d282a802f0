"""Views of block-compressed images in which each block is one pixel, as the driver's own copies see them.

Their sizes and levels are addrlib's choice, so only the driver can make their descriptors.
"""

from collections.abc import Iterator

from pm4.capture.probes.plan import Plan
from pm4.hardware.generations import Queue
from pm4.trace.commands.image_transfers import CmdCopyBufferToImage, copied_views
from pm4.trace.fingerprints import block_fingerprint
from pm4.trace.model import Trace
from pm4.trace.objects.subresources import View
from pm4.vk.formats import texel_format

_BLOCK_FORMATS = {8: "R16G16B16A16_UINT", 16: "R32G32B32A32_UINT"}


def _copied_layers(trace: Trace) -> Iterator[View]:
    """Those that a shader may reach through a descriptor. An upload on the graphics queue draws to a flat image."""
    for name, described in trace.command_buffers.items():
        for command in described.commands if trace.queue(name) is not Queue.SDMA else ():
            is_drawn = isinstance(command, CmdCopyBufferToImage) and trace.queue(name) is Queue.GRAPHICS
            for view in copied_views(trace, command):
                if not texel_format(view.format).is_compressed:
                    continue
                if trace.images[view.image].image_type == "3D":
                    yield view._replace(layer=0, layers=1)
                elif not is_drawn:
                    yield from view.each_layer()


def add_block_views(plan: Plan) -> dict[str, View]:
    """Returns the part of an image that each new view shows."""
    views = {}
    for part in {block_fingerprint(plan.trace, part, False): part for part in _copied_layers(plan.trace)}.values():
        described = {
            "image": part.image,
            "viewType": plan.trace.images[part.image].image_type,
            "format": _BLOCK_FORMATS[texel_format(part.format).block_bytes],
            "usage": ["SAMPLED", "STORAGE"],
            "subresourceRange": {
                "baseMipLevel": part.level,
                "levelCount": 1,
                "baseArrayLayer": part.layer,
                "layerCount": 1,
            },
        }
        views[plan.add("imageViews", described)] = part
    return views
