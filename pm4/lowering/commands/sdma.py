"""The commands of the transfer queue, which SDMA runs (radv_sdma.c)."""

from functools import partial
from typing import cast

from pm4.hardware.generations import GFX11
from pm4.lowering.commands.registry import SDMA_LOWERINGS, lowers
from pm4.lowering.descriptors.sets import value_rows
from pm4.lowering.launching.sdma_windows import buffer_window, copy_bytes, copy_window, image_window, size_in_blocks
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.sdma.control import FENCE, TIMESTAMP_GET_GLOBAL
from pm4.packets.sdma.control import NOP as SDMA_NOP
from pm4.packets.sdma.linear import CONSTANT_FILL
from pm4.trace.command import Command
from pm4.trace.commands.control import CmdInsertDebugUtilsLabel, CmdSetDeviceMask, CmdWriteBufferMarkerAMD
from pm4.trace.commands.image_transfers import CmdCopyBufferToImage, CmdCopyImage, CmdCopyImageToBuffer, copied_views
from pm4.trace.commands.queries import CmdWriteTimestamp, CmdWriteTimestamp2
from pm4.trace.commands.synchronisation import CmdPipelineBarrier, CmdPipelineBarrier2
from pm4.trace.commands.transfers import CmdCopyBuffer, CmdFillBuffer, CmdUpdateBuffer
from pm4.trace.objects.images import Extent3D
from pm4.trace.work import Region

on_sdma = partial(lowers, table=SDMA_LOWERINGS)
_UNCACHED = 3


@on_sdma(CmdCopyBuffer)
def copy_buffer(state: CommandBufferState, command: CmdCopyBuffer) -> None:
    for copy in command.work(state.trace):
        copy_bytes(
            state,
            state.addresses.of(cast(Region, copy.source)),
            state.addresses.of(copy.destination),
            copy.destination.size,
        )


@on_sdma(CmdUpdateBuffer)
def update_buffer(state: CommandBufferState, command: CmdUpdateBuffer) -> None:
    destination = command.work(state.trace)[0].destination
    source = state.upload("update's data", destination.size)
    state.device.describe(source, lambda: value_rows(list(map(state.addresses.dword, command.data))))
    copy_bytes(state, source, state.addresses.of(destination), destination.size)


@on_sdma(CmdFillBuffer)
def fill_buffer(state: CommandBufferState, command: CmdFillBuffer) -> None:
    region, most = command.work(state.trace)[0].destination, (1 << (30 if state.chip.generation >= GFX11 else 22)) - 4
    for done in range(0, region.size, most):
        count, address = min(most, region.size - done), state.addresses.of(region) + done
        value = state.addresses.dword(command.data[0])
        state.cs.emit(
            CONSTANT_FILL, f"fill {count} bytes", fillsize="DWORD", dst_address=address, data=value, count=count - 1
        )


@on_sdma(CmdPipelineBarrier, CmdPipelineBarrier2)
def pipeline_barrier(state: CommandBufferState, command: CmdPipelineBarrier2) -> None:
    state.cs.emit(SDMA_NOP, "the engine finishes all earlier packets before a NOP, which is all that a barrier needs")
    for change in filter(None, (barrier.change for barrier in command.barriers(state.trace))):
        facts = state.surface(change.view).facts
        is_handed_over = change.families[0] != change.families[1]  # The other queue's barrier then does the work.
        if (facts.compressed_levels or facts.cmask) and change.old != change.new and not is_handed_over:
            state.device.not_lowered[state.cs.command] = f"{command.cmd} (of a compressed image, on the transfer queue)"


@on_sdma(CmdWriteTimestamp, CmdWriteTimestamp2)
def write_timestamp(state: CommandBufferState, command: CmdWriteTimestamp | CmdWriteTimestamp2) -> None:
    address = state.addresses.of(command.work(state.trace)[0].destination)
    state.cs.emit(TIMESTAMP_GET_GLOBAL, "write the GPU's clock", address=address)


@on_sdma(CmdWriteBufferMarkerAMD)
def write_marker(state: CommandBufferState, command: CmdWriteBufferMarkerAMD) -> None:
    address = state.addresses.buffer(command.dst_buffer, command.dst_offset)
    state.cs.emit(
        FENCE,
        "write the marker when all earlier packets are done",
        address=address,
        data=command.marker,
        mtype=_UNCACHED,
    )


@on_sdma(CmdInsertDebugUtilsLabel, CmdSetDeviceMask)
def nothing(state: CommandBufferState, command: Command) -> None:
    """These write no packets."""


@on_sdma(CmdCopyBufferToImage, CmdCopyImageToBuffer)
def copy_with_buffer(state: CommandBufferState, command: CmdCopyBufferToImage | CmdCopyImageToBuffer) -> None:
    is_upload = isinstance(command, CmdCopyBufferToImage)
    buffer = command.src_buffer if isinstance(command, CmdCopyBufferToImage) else command.dst_buffer
    for region, view in zip(command.regions, copied_views(state.trace, command), strict=True):
        image = image_window(state, view, region.image_offset)
        size = size_in_blocks(state, view, region.image_extent)
        rows = Extent3D(
            region.buffer_row_length or region.image_extent.width,
            region.buffer_image_height or region.image_extent.height,
        )
        linear = buffer_window(state.addresses.buffer(buffer, region.buffer_offset), size_in_blocks(state, view, rows))
        source, destination = (linear, image) if is_upload else (image, linear)
        copy_window(state, source, destination, size, view)


@on_sdma(CmdCopyImage)
def copy_image(state: CommandBufferState, command: CmdCopyImage) -> None:
    views = copied_views(state.trace, command)
    for region, source, destination in zip(command.regions, views[::2], views[1::2], strict=True):
        for read, written in zip(source.each_aspect(), destination.each_aspect(), strict=False):
            windows = image_window(state, read, region.src_offset), image_window(state, written, region.dst_offset)
            copy_window(state, *windows, size_in_blocks(state, read, region.extent), read)
