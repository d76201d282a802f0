"""Commands that copy a trace's images into buffers, as RGBA with 8 bits a channel."""

from collections.abc import Sequence

from msgspec.structs import replace

from pm4.support.errors import InputError, suggestion
from pm4.trace.command import Command
from pm4.trace.commands.image_transfers import BlitRegion, BufferImageRegion, CmdBlitImage, CmdCopyImageToBuffer
from pm4.trace.commands.passes import CmdBeginRenderPass
from pm4.trace.commands.synchronisation import CmdPipelineBarrier2, MemoryBarrier, Synchronising
from pm4.trace.complete.default_layouts import unused_name
from pm4.trace.model import CommandBuffer, Trace, as_run
from pm4.trace.objects.images import (
    GENERAL_LAYOUT,
    UNDEFINED_LAYOUT,
    Extent3D,
    Format,
    Image,
    ImageLayout,
    ImageUsage,
    Offset3D,
    aspects_of,
)
from pm4.trace.objects.resources import DeviceBuffer
from pm4.trace.scalars import QueueName, decode_scalar
from pm4.trace.submits import Submit
from pm4.vk.registry import ACCESS, STAGE

_SOURCE = ImageUsage.of("TRANSFER_SRC")


def _last_layouts(trace: Trace) -> dict[str, ImageLayout]:
    layouts: dict[str, ImageLayout] = {}
    for *_, command, _ in as_run(trace):
        if isinstance(command, Synchronising):
            layouts |= {part.image: part.new_layout for part in command.parts() if part.image}
        elif isinstance(command, CmdBeginRenderPass):
            views = command.attachments or trace.framebuffers[command.framebuffer].attachments
            described = trace.render_passes[command.render_pass].attachments
            layouts |= {
                trace.image_views[view].image: attachment.final_layout
                for view, attachment in zip(views, described, strict=False)
            }
    return layouts


def _barrier(image: str, layout: ImageLayout) -> Command:
    stages, access = STAGE("ALL_COMMANDS"), ACCESS("MEMORY_READ MEMORY_WRITE")
    part = MemoryBarrier(stages, access, stages, access, image=image, old_layout=layout, new_layout=GENERAL_LAYOUT)
    return CmdPipelineBarrier2("vkCmdPipelineBarrier2", image_memory_barriers=[part])


def with_readback(trace: Trace, names: Sequence[str]) -> tuple[Trace, dict[str, str]]:
    """The trace with one more submit, and the buffer that each image ends up in. A blit converts the format."""
    if not names:
        return trace, {}
    images, buffers, layouts = dict(trace.images), dict(trace.buffers), _last_layouts(trace)
    commands: list[Command] = []
    copies = {}
    for name in dict.fromkeys(names):
        if name not in trace.images:
            raise InputError(f"the trace has no image {name!r}{suggestion(name, trace.images)}")
        image = images[name]
        if image.samples != 1 or not aspects_of(image.format).has("COLOR") or image.format.endswith("INT"):
            raise InputError(f"image {name!r} has several samples, depths or integers, so it is no picture")
        images[name] = replace(image, usage=ImageUsage(image.usage and image.usage | _SOURCE))
        extent, rgba = Extent3D(image.extent.width, image.extent.height), unused_name(f"{name}.rgba", images)
        images[rgba] = Image(Format("R8G8B8A8_SRGB" if "SRGB" in image.format else "R8G8B8A8_UNORM"), extent)
        copies[name] = buffer = unused_name(rgba, buffers)
        buffers[buffer] = DeviceBuffer(4 * extent.width * extent.height)
        corners = [Offset3D(), Offset3D(extent.width, extent.height, 1)]
        commands += [
            _barrier(name, layouts.get(name, GENERAL_LAYOUT)),
            _barrier(rgba, UNDEFINED_LAYOUT),
            CmdBlitImage("vkCmdBlitImage", [BlitRegion(corners, corners)], src_image=name, dst_image=rgba),
            _barrier(rgba, GENERAL_LAYOUT),
            CmdCopyImageToBuffer("vkCmdCopyImageToBuffer", rgba, buffer, [BufferImageRegion(extent)]),
        ]
    last = unused_name("readback", trace.command_buffers)
    command_buffers = trace.command_buffers | {last: CommandBuffer(commands, decode_scalar(QueueName, "graphics"))}
    submits = [*trace.submits, Submit([last])]
    return replace(trace, images=images, buffers=buffers, command_buffers=command_buffers, submits=submits), copies
