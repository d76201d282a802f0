"""Recording and submitting a trace's commands on a Vulkan device."""

from collections import Counter
from functools import cache
from typing import Any

from pm4.capture.objects import Objects
from pm4.capture.vulkan_ffi import Struct
from pm4.hardware.generations import Queue
from pm4.trace import commands as c
from pm4.vk.registry import COMPUTE_BIND_POINT

_SIMULTANEOUS_USE = 4
_ANY_FAMILY = 0xFFFF_FFFF
_PATIENCE_NANOSECONDS = 120 * 10**9


class Replay:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.device, self.trace = objects.device, objects.trace
        self.call = self.device.api.call
        self._pool = cache(lambda family: self.device.create("CommandPool", queueFamilyIndex=family))
        self._recorded = cache(self._record)
        # RADV chains the command buffers of a submit, which it cannot do with one that is there twice.
        self._repeated = {
            name for each in self.trace.submits for name, count in Counter(each.command_buffers).items() if count > 1
        }

    def run(self) -> None:
        for submit in self.trace.submits:
            names = submit.command_buffers
            queue = self.trace.queue(names[0]) if names else Queue.COMPUTE
            self.submit(queue, [self._recorded(name, queue) for name in names], submit.cmd != "vkQueueSubmit")

    def submit(self, queue: Queue, buffers: list[Any], is_second_form: bool = False) -> None:
        fence, handle = self.device.create("Fence"), self.device.queues[queue]
        if is_second_form:
            infos = [Struct("CommandBufferSubmitInfo", commandBuffer=each) for each in buffers]
            self.call(
                "QueueSubmit2",
                handle,
                1,
                Struct("SubmitInfo2", commandBufferInfoCount=len(infos), pCommandBufferInfos=infos),
                fence,
            )
        else:
            self.call(
                "QueueSubmit",
                handle,
                1,
                Struct("SubmitInfo", commandBufferCount=len(buffers), pCommandBuffers=buffers),
                fence,
            )
        self.call("WaitForFences", self.device.handle, 1, [fence], 1, _PATIENCE_NANOSECONDS)
        self.call("DestroyFence", self.device.handle, fence, None)

    def begin(self, queue: Queue, is_secondary: bool = False, is_repeated: bool = False) -> Any:
        info = Struct(
            "CommandBufferAllocateInfo",
            commandPool=self._pool(self.device.families[queue]),
            level=int(is_secondary),
            commandBufferCount=1,
        )
        buffer = self.device.api.make("AllocateCommandBuffers", self.device.handle, info)
        flags = _SIMULTANEOUS_USE * (is_secondary or is_repeated)
        self.call(
            "BeginCommandBuffer",
            buffer,
            Struct("CommandBufferBeginInfo", flags=flags, pInheritanceInfo=Struct("CommandBufferInheritanceInfo")),
        )
        return buffer

    def _record(self, name: str, queue: Queue) -> Any:
        described = self.trace.command_buffers[name]
        buffer = self.begin(queue, described.level == "secondary", name in self._repeated)
        for command in described.commands:
            if found := self._as_call(command, queue):
                self.call(f"Cmd{found[0]}", buffer, *found[1:])
        self.call("EndCommandBuffer", buffer)
        return buffer

    def _as_call(self, command: c.Command, queue: Queue) -> tuple[Any, ...] | None:
        """The function's name less `vkCmd`, and its arguments after the command buffer."""
        objects, buffers = self.objects, self.objects.buffers
        match command:
            case c.PushConstants():
                data = objects.packed(command.values)
                return (
                    "PushConstants",
                    objects.layout(command.layout),
                    command.stage_flags,
                    command.offset,
                    len(data),
                    data,
                )
            case c.DispatchBase():
                return "DispatchBase", *command.base, *command.groups
            case c.Dispatch():
                return "Dispatch", *command.groups
            case c.BindPipeline():
                return "BindPipeline", COMPUTE_BIND_POINT, objects.pipeline(command.pipeline)
            case c.BindDescriptorSets():
                sets = [name and objects.descriptor_set(name) for name in command.descriptor_sets]
                offsets = command.dynamic_offsets
                return (
                    "BindDescriptorSets",
                    COMPUTE_BIND_POINT,
                    objects.layout(command.layout),
                    command.first_set,
                    len(sets),
                    sets,
                    len(offsets),
                    offsets,
                )
            case c.Synchronising():
                return self._synchronising(command)
            case c.DispatchIndirect():
                return "DispatchIndirect", buffers[command.buffer], command.offset
            case c.PushDescriptorSet():
                ranges = [
                    (write.dst_binding, element, each)
                    for write in command.descriptor_writes
                    for element, each in enumerate(write.buffer_info, write.dst_array_element)
                ]
                writes = objects.writes(
                    self.trace.pipeline_layouts[command.layout].set_layouts[command.set], None, ranges
                )
                return (
                    "PushDescriptorSetKHR",
                    COMPUTE_BIND_POINT,
                    objects.layout(command.layout),
                    command.set,
                    len(writes),
                    writes,
                )
            case c.CopyBuffer():
                regions = [
                    Struct("BufferCopy", srcOffset=each.src_offset, dstOffset=each.dst_offset, size=each.size)
                    for each in command.regions
                ]
                return "CopyBuffer", buffers[command.src_buffer], buffers[command.dst_buffer], len(regions), regions
            case c.FillBuffer():
                return "FillBuffer", buffers[command.dst_buffer], command.dst_offset, command.size, command.data[0]
            case c.UpdateBuffer():
                data = objects.packed(command.data)
                return "UpdateBuffer", buffers[command.dst_buffer], command.dst_offset, len(data), data
            case c.SetEvent() if not command.stage_mask >> 32:
                return "SetEvent", objects.event(command.event), command.stage_mask
            case c.SetEvent():
                return (
                    "SetEvent2",
                    objects.event(command.event),
                    self._dependency([c.Barrier(command.stage_mask, 0, command.stage_mask, 0)]),
                )
            case c.ResetEvent():
                return (
                    _form("ResetEvent", command, command.stage_mask),
                    objects.event(command.event),
                    command.stage_mask,
                )
            case c.WriteTimestamp() | c.WriteTimestamp2():
                stage = c.timestamp_stage(command)
                return (
                    _form("WriteTimestamp", command, stage),
                    stage,
                    objects.query_pool(command.query_pool),
                    command.query,
                )
            case c.ResetQueryPool():
                return (
                    "ResetQueryPool",
                    objects.query_pool(command.query_pool),
                    command.first_query,
                    command.query_count,
                )
            case c.ExecuteCommands() if command.command_buffers:
                return (
                    "ExecuteCommands",
                    len(command.command_buffers),
                    [self._recorded(name, queue) for name in command.command_buffers],
                )
            case c.BeginConditionalRendering():
                self.device.require("VK_EXT_conditional_rendering")
                return "BeginConditionalRenderingEXT", Struct(
                    "ConditionalRenderingBeginInfoEXT",
                    buffer=buffers[command.buffer],
                    offset=command.offset,
                    flags=command.flags,
                )
            case c.EndConditionalRendering():
                return ("EndConditionalRenderingEXT",)
            case c.Label() if self.device.has_labels:
                name = c.core_name(command.cmd).removeprefix("vkCmd") + "EXT"
                return (
                    (name,)
                    if name.startswith("End")
                    else (name, Struct("DebugUtilsLabelEXT", pLabelName=command.label_name))
                )
        return None

    def _barrier_structs(self, barriers: list[c.Barrier], form: str) -> tuple[list[Struct], list[Struct]]:
        """Global ones, then those of buffers. A barrier on an image becomes a global one."""
        plain, of_buffers = [], []
        for each in barriers:
            fields = {"srcAccessMask": each.src_access, "dstAccessMask": each.dst_access}
            if form:
                fields.update(srcStageMask=each.src_stages, dstStageMask=each.dst_stages)
            if each.buffer is None:
                plain.append(Struct(f"MemoryBarrier{form}", **fields))
            else:
                fields.update(buffer=self.objects.buffers[each.buffer], offset=each.offset, size=each.size)
                of_buffers.append(
                    Struct(
                        f"BufferMemoryBarrier{form}",
                        **fields,
                        srcQueueFamilyIndex=_ANY_FAMILY,
                        dstQueueFamilyIndex=_ANY_FAMILY,
                    )
                )
        return plain, of_buffers

    def _dependency(self, barriers: list[c.Barrier]) -> Struct:
        plain, of_buffers = self._barrier_structs(barriers, "2")
        return Struct(
            "DependencyInfo",
            memoryBarrierCount=len(plain),
            pMemoryBarriers=plain,
            bufferMemoryBarrierCount=len(of_buffers),
            pBufferMemoryBarriers=of_buffers,
        )

    def _synchronising(self, command: c.Synchronising) -> tuple[Any, ...]:
        barriers = command.barriers()
        events = list(map(self.objects.event, getattr(command, "events", ())))
        if isinstance(command, c.SetEvent2):
            return "SetEvent2", self.objects.event(command.event), self._dependency(barriers)
        is_wait = isinstance(command, c.WaitEvents | c.WaitEvents2)
        # A trace may use the newer flags in an older command, where they do not fit.
        if isinstance(command, c.PipelineBarrier) and not any(max(each[:4]) >> 32 for each in barriers):
            plain, of_buffers = self._barrier_structs(barriers if command.parts() else [], "")
            stages = command.src_stage_mask, command.dst_stage_mask
            head = (
                ("WaitEvents", len(events), events, *stages)
                if is_wait
                else ("PipelineBarrier", *stages, command.dependency_flags)
            )
            return *head, len(plain), plain, len(of_buffers), of_buffers, 0, None
        if is_wait:
            return "WaitEvents2", len(events), events, [self._dependency(barriers)] * len(events)
        return "PipelineBarrier2", self._dependency(barriers)


def _form(name: str, command: c.Command, stages: int) -> str:
    return name + "2" * ("2" in command.cmd or stages >> 32 != 0)
