"""Recording and submitting a trace's commands on a Vulkan device."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from pm4.capture.driver_process import Replayed
from pm4.capture.marshal import Marshal
from pm4.capture.objects import DeviceObjects
from pm4.capture.valid_forms import valid_forms
from pm4.capture.vulkan_ffi import Struct
from pm4.hardware.generations import Queue
from pm4.support.errors import DriverError
from pm4.trace.command import Command
from pm4.trace.commands.generated import CmdPreprocessGeneratedCommands
from pm4.trace.record import COMMAND_BUFFERS, EVENTS, Section

_CONTINUES_PASS, _SIMULTANEOUS_USE = 2, 4
_PATIENCE_NANOSECONDS = 120 * 10**9


class Replay:
    """Records and submits a trace's command buffers on a Vulkan device."""

    def __init__(self, objects: DeviceObjects) -> None:
        self.objects = objects
        self.device, self.trace = objects.device, objects.trace
        self.call = self.device.api.call
        self._pool = cache(lambda family: self.device.create("CommandPool", queueFamilyIndex=family))
        self.recorded = cache(self._record)
        self.recordings: list[Replayed] = []
        # RADV chains the command buffers of a submit, which it cannot do with one that is there twice.
        self._repeated = {
            name
            for submit in self.trace.submits
            for name, count in Counter(submit.command_buffers).items()
            if count > 1
        }

    def run(self) -> None:
        """Each submit is waited for before the next, which is all that its semaphores could ask for."""
        for submit in self.trace.submits:
            for call in submit.before:
                if call.event in self.trace.events:
                    self.call(call.cmd.removeprefix("vk"), self.device.handle, self.objects.handle(EVENTS, call.event))
            names = submit.command_buffers
            queue = self.trace.queue(names[0]) if names else Queue.COMPUTE
            self.submit(queue, [self.recorded(name, queue) for name in names], submit.cmd != "vkQueueSubmit")

    def submit(self, queue: Queue, buffers: list[Any], is_second_form: bool = False) -> None:
        if queue not in self.device.queues:
            raise DriverError(f"{self.device.name} has no transfer queue")
        fence, handle = self.device.create("Fence"), self.device.queues[queue]
        if is_second_form:
            infos = [Struct("CommandBufferSubmitInfo", commandBuffer=buffer) for buffer in buffers]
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

    def begin(
        self, queue: Queue, is_secondary: bool = False, is_repeated: bool = False, inherited: Struct | None = None
    ) -> Any:
        info = Struct(
            "CommandBufferAllocateInfo",
            commandPool=self._pool(self.device.families.get(queue, 0)),
            level=int(is_secondary),
            commandBufferCount=1,
        )
        buffer = self.device.api.make("AllocateCommandBuffers", self.device.handle, info)
        flags = (_SIMULTANEOUS_USE if is_secondary or is_repeated else 0) | (_CONTINUES_PASS if inherited else 0)
        self.call(
            "BeginCommandBuffer",
            buffer,
            Struct(
                "CommandBufferBeginInfo",
                flags=flags,
                pInheritanceInfo=inherited or Struct("CommandBufferInheritanceInfo"),
            ),
        )
        return buffer

    def calls(self, given: Command, marshal: Marshal) -> Iterator[tuple[str, list[Any]]]:
        """The calls that replay a command, each with its arguments after the command buffer."""
        for command in valid_forms(given, self.trace):
            call = self.device.spelling(command.cmd)
            yield call.removeprefix("vk"), marshal.arguments(call, command)

    def _record(self, name: str, queue: Queue) -> Any:
        described = self.trace.command_buffers[name]

        def handle(section: Section, name: str) -> Any:
            return self.recorded(name, queue) if section is COMMAND_BUFFERS else self.objects.handle(section, name)

        marshal = Marshal(handle, self.objects.packed)
        inherited = (
            marshal.struct("VkCommandBufferInheritanceInfo", described.inheritance) if described.inheritance else None
        )
        buffer = self.begin(queue, described.level == "secondary", name in self._repeated, inherited)
        positions = []
        for position, given in enumerate(described.commands):
            for call, arguments in self.calls(given, marshal):
                if isinstance(given, CmdPreprocessGeneratedCommands):
                    arguments[-1] = buffer  # The state to prepare for is its own.
                self.call(call, buffer, *arguments)
                positions.append(position)
        self.call("EndCommandBuffer", buffer)
        self.recordings.append(Replayed(name, positions))
        return buffer
