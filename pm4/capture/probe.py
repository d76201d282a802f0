"""Asking the compiler what it made of a pipeline: its statistics, and a dispatch with markers in its inputs."""

from typing import Any

from pm4.capture.probe_readback import GRID, PUSH_MARKER
from pm4.capture.replay import Replay
from pm4.capture.vulkan_ffi import Struct, text
from pm4.hardware.generations import Queue
from pm4.support import dwords
from pm4.trace.record import PIPELINE_LAYOUTS, PIPELINES
from pm4.vk.registry import COMPUTE_BIND_POINT, COMPUTE_STAGE

_TRANSFER_BYTES = 4096


def statistics(replay: Replay, name: str) -> dict[str, int]:
    api, device, pipeline = replay.device.api, replay.device.handle, replay.objects.handle(PIPELINES, name)
    executables = api.listed("GetPipelineExecutablePropertiesKHR", device, Struct("PipelineInfoKHR", pipeline=pipeline))
    listed = api.listed(
        "GetPipelineExecutableStatisticsKHR", device, Struct("PipelineExecutableInfoKHR", pipeline=pipeline)
    )
    return {text(each.name): each.value.u64 for each in listed} | {"Subgroup size": executables[0].subgroupSize}


def probe(replay: Replay, name: str) -> None:
    """Submit the dispatches that `read_probes` reads. Nothing may execute them: their sets are empty."""
    objects, trace = replay.objects, replay.trace
    layout_name = trace.pipelines[name].layout
    layout, handle = trace.pipeline_layouts[layout_name], objects.handle(PIPELINE_LAYOUTS, layout_name)
    buffer = replay.begin(Queue.COMPUTE)

    def record(command: str, *arguments: Any) -> None:
        replay.call(f"Cmd{command}", buffer, *arguments)

    def bind(number: int) -> None:
        set_layout = layout.set_layouts[number]
        if set_layout in objects.pushed_layouts:
            record("PushDescriptorSetKHR", COMPUTE_BIND_POINT, handle, number, 0, None)
            return
        offsets = [0] * sum(each.descriptor_count for each in trace.bindings(layout_name, number) if each.is_dynamic)
        record(
            "BindDescriptorSets",
            COMPUTE_BIND_POINT,
            handle,
            number,
            1,
            [objects.empty_set(set_layout)],
            len(offsets),
            offsets,
        )

    def push() -> None:
        if markers := dwords.pack([PUSH_MARKER + i for i in range(layout.push_constant_size // 4)]):
            record("PushConstants", handle, COMPUTE_STAGE, 0, len(markers), markers)

    record("BindPipeline", COMPUTE_BIND_POINT, objects.handle(PIPELINES, name))
    for number in range(len(layout.set_layouts)):
        bind(number)
    push()
    record("Dispatch", *GRID)
    record("Dispatch", *GRID)
    push()
    record("Dispatch", *GRID)
    for number in range(len(layout.set_layouts)):
        bind(number)
        record("Dispatch", *GRID)
    replay.call("EndCommandBuffer", buffer)
    replay.submit(Queue.COMPUTE, [buffer])


def probe_transfers(replay: Replay) -> None:
    """Submit a fill and a copy that are large enough for the driver's own shaders."""
    target = replay.objects.spare_buffer(2 * _TRANSFER_BYTES)
    buffer = replay.begin(Queue.COMPUTE)
    replay.call("CmdFillBuffer", buffer, target, 0, _TRANSFER_BYTES, 0)
    replay.call(
        "CmdCopyBuffer",
        buffer,
        target,
        target,
        1,
        [Struct("BufferCopy", dstOffset=_TRANSFER_BYTES, size=_TRANSFER_BYTES)],
    )
    replay.call("EndCommandBuffer", buffer)
    replay.submit(Queue.COMPUTE, [buffer])
