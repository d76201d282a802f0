"""A trace: named objects, the commands that use them, and the submits. docs/traces.md describes the file."""

from collections.abc import Iterator
from itertools import compress
from operator import attrgetter
from typing import Literal

import msgspec

from pm4.hardware.generations import Queue
from pm4.support.findings import CommandRef, command_refs
from pm4.support.memo import Memo
from pm4.support.selection import Window
from pm4.trace.command import Command
from pm4.trace.commands.control import CmdExecuteCommands
from pm4.trace.json.to_json import trace_json
from pm4.trace.objects.device import Objects
from pm4.trace.objects.pipelines import Inheritance
from pm4.trace.record import Record
from pm4.trace.scalars import QUEUES, U32, QueueName
from pm4.trace.state.bind_state import BindState
from pm4.trace.submits import Submit

FORMAT = "pm4-trace"
VERSION = 1


class CommandBuffer(Record):
    """The commands of one recording, and the queue that it is for."""

    commands: list[Command]
    queue: QueueName = Queue.COMPUTE
    level: Literal["primary", "secondary"] = "primary"
    inheritance: Inheritance | None = None
    wrong_queue: QueueName | None = None  # The one that the file names, if its commands need the graphics queue.

    def only(self, *kinds: type[Command]) -> Iterator[tuple[int, Command]]:
        """The commands of these kinds, with their positions. This is far quicker than `isinstance` on each."""
        is_wanted = Memo[type, bool](lambda kind: issubclass(kind, kinds))
        return compress(enumerate(self.commands), map(is_wanted.__getitem__, map(type, self.commands)))

    def called(self) -> list[str]:
        """The command buffers that it runs, in order."""
        return [name for _, command in self.only(CmdExecuteCommands) for name in command.called()]


class Trace(Objects, kw_only=True):
    """The objects, the command buffers and the submits of a Vulkan program."""

    format: str
    version: U32
    gpu: str | None = None
    notes: list[str] = []
    command_buffers: dict[str, CommandBuffer] = {}
    submits: list[Submit] = []
    goes_on: bool = False  # Whether it is a part of a longer run, and more parts follow.
    trimmed: bool = (
        False  # Whether its recorder kept only some frames, so that its submits are not counted from the start.
    )
    first_submit: U32 = 0  # In a part of a longer run: the number that its first submit has there.

    def commands(self, command_buffer: str) -> Iterator[tuple[CommandRef, Command]]:
        commands = self.command_buffers[command_buffer].commands
        return zip(command_refs(command_buffer, map(attrgetter("cmd"), commands)), commands, strict=True)

    def queue(self, command_buffer: str) -> Queue:
        return QUEUES[self.command_buffers[command_buffer].queue]

    def bind_state(self, command_buffer: str) -> BindState:
        """What a command buffer has bound as it begins."""
        described = self.command_buffers[command_buffer]
        return BindState(self, described.inheritance, is_secondary=described.level == "secondary")

    def to_json(self) -> str:
        """The trace as one file that needs no other."""
        return trace_json(self)

    def within(self, window: Window) -> "Trace":
        """The trace with only the submits that lie in a window."""
        kept = {
            number: submit
            for number, submit in enumerate(self.submits, self.first_submit)
            if window.holds(number, submit.frame)
        }
        return msgspec.structs.replace(self, submits=list(kept.values()), first_submit=U32(min(kept, default=0)))


def commands_run(trace: Trace, command_buffer: str) -> Iterator[tuple[CommandRef, Command, BindState]]:
    """The commands of a command buffer and of the secondaries that it calls, each with what is bound for it."""
    bound = trace.bind_state(command_buffer)
    for ref, command in trace.commands(command_buffer):
        command.apply(bound, ref)
        yield ref, command, bound
        for secondary in command.called():
            yield from commands_run(trace, secondary)


def as_run(trace: Trace) -> Iterator[tuple[int, str, CommandRef, Command, BindState]]:
    """Every command in the order of submission, secondaries included, with its submit, primary and state."""
    for number, submit in enumerate(trace.submits):
        for primary in submit.command_buffers:
            for ref, command, bound in commands_run(trace, primary):
                yield number, primary, ref, command, bound
