"""A submit: its command buffers, its queue, and what orders it against other work."""

from typing import Literal

from pm4.trace.record import CommandBufferName, Record
from pm4.trace.scalars import U32, U64, Stages
from pm4.vk.registry import STAGE


class SemaphoreUse(Record):
    """A wait for a semaphore, or a signal of it. `value` is for timeline semaphores."""

    ignored = ("deviceIndex",)
    semaphore: str
    value: U64 = 0
    stage_mask: Stages = STAGE("ALL_COMMANDS")


class HostCall(Record):
    """A call by which the program waits for the GPU, or lets it go on.

    Each kind uses the fields that Vulkan gives it.
    """

    cmd: Literal[
        "vkWaitForFences", "vkQueueWaitIdle", "vkDeviceWaitIdle", "vkWaitSemaphores", "vkSignalSemaphore",
        "vkSetEvent", "vkResetEvent",
    ]  # fmt: skip
    fences: list[str] = []
    semaphores: list[SemaphoreUse] = []
    queue: str = ""
    event: str = ""


class Submit(Record):
    """One batch of a vkQueueSubmit. `before` has what the host did since the last batch.

    `queue` tells queues of one kind apart. Fences and semaphores need no declaration: their names are all they have.
    """

    command_buffers: list[CommandBufferName]
    cmd: Literal["vkQueueSubmit", "vkQueueSubmit2", "vkQueueSubmit2KHR"] = "vkQueueSubmit"
    queue: str = ""
    wait_semaphore_infos: list[SemaphoreUse] = []
    signal_semaphore_infos: list[SemaphoreUse] = []
    fence: str | None = None
    frame: U32 = 0
    before: list[HostCall] = []
