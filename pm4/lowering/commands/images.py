"""Copies, blits, resolves and clears of images.

In RADV: radv_CmdClearColorImage, radv_CmdCopyImage2.
"""

from pm4.lowering.commands.registry import in_command_scope, lowers
from pm4.lowering.meta import blits, clears, copies, resolves
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.trace.commands.image_transfers import (
    ClearsImage,
    CmdBlitImage,
    CmdClearColorImage,
    CmdClearDepthStencilImage,
    CmdCopyBufferToImage,
    CmdCopyImage,
    CmdCopyImageToBuffer,
    CmdResolveImage,
)
from pm4.trace.objects.subresources import part_of


@lowers(CmdCopyBufferToImage)
@in_command_scope
def copy_to_image(state: CommandBufferState, command: CmdCopyBufferToImage) -> None:
    for region in command.regions:
        copies.buffer_to_image(state, command.src_buffer, command.dst_image, command.dst_image_layout, region)


@lowers(CmdCopyImageToBuffer)
@in_command_scope
def copy_to_buffer(state: CommandBufferState, command: CmdCopyImageToBuffer) -> None:
    for region in command.regions:
        copies.image_to_buffer(state, command.dst_buffer, command.src_image, command.src_image_layout, region)


@lowers(CmdCopyImage)
@in_command_scope
def copy_image(state: CommandBufferState, command: CmdCopyImage) -> None:
    for region in command.regions:
        copies.image_to_image(state, command, region)


@lowers(CmdResolveImage)
@in_command_scope
def resolve_image(state: CommandBufferState, command: CmdResolveImage) -> None:
    with state.unconditional():
        resolves.resolve_image(state, command)


@lowers(CmdBlitImage)
@in_command_scope
def blit(state: CommandBufferState, command: CmdBlitImage) -> None:
    for region in command.regions:
        blits.blit(state, command, region)


@lowers(CmdClearColorImage, CmdClearDepthStencilImage)
@in_command_scope
def clear(state: CommandBufferState, command: ClearsImage) -> None:
    clears.clear_image(
        state,
        [part_of(state.trace, command.image, subresources) for subresources in command.ranges],
        command.image_layout,
        command.value,
    )
