"""How SDMA is told of an image: the fields of the packet that copies one block into a level of it."""

from collections.abc import Iterator, Mapping, Sequence

from pm4.capture.probes.plan import Plan
from pm4.hardware.generations import Queue
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.trace.commands.image_transfers import copied_views
from pm4.trace.model import Trace
from pm4.trace.objects.subresources import View

_OF_THE_COPY = ("linear_", "src_", "rect_", "detile")


def copied_parts(trace: Trace) -> set[View]:
    """The first layer of each level and aspect that the transfer queue copies to or from."""
    return {
        View(view.image, view.format, aspect.aspects, view.level)
        for name, described in trace.command_buffers.items()
        if trace.queue(name) is Queue.SDMA
        for command in described.commands
        for view in copied_views(trace, command)
        for aspect in view.each_aspect()
    }


def add_window(plan: Plan, view: View) -> None:
    part = {"mipLevel": view.level, "aspectMask": view.aspects}
    region = {"imageExtent": {"width": 1, "height": 1}, "imageSubresource": part, "bufferRowLength": 960}
    copy = {"cmd": "vkCmdCopyBufferToImage", "srcBuffer": plan.spare, "dstImage": view.image, "regions": [region]}
    plan.primaries.append(plan.add("commandBuffers", {"queue": "transfer", "commands": [copy]}))


def read_windows(
    stream: Stream, views: Sequence[View], starts: Mapping[str, int]
) -> Iterator[tuple[View, dict[str, int]]]:
    """Addresses count from the start of the image."""
    copies = [packet for packet in stream.packets(as_run=True) if packet.name.endswith("SUBWIN")] if views else []
    if len(copies) != len(views):  # The driver copied one in another way, so none can be told apart.
        return
    for view, packet in zip(views, copies, strict=True):
        given = packet.numbers().items()
        fields = {
            name.removeprefix("dst_").removeprefix("tiled_"): value
            for name, value in given
            if not name.startswith(_OF_THE_COPY)
        }
        offsets = {
            name: value - starts[view.image] & ADDRESS_MASK
            for name, value in fields.items()
            if name.endswith("address")
        }
        yield (
            view,
            {name: value for name, value in (fields | offsets).items() if value or name.endswith(("address", "pitch"))},
        )
