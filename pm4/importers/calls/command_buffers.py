"""A recorded program's command buffers: their recordings, and each recording as a submit saw it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from pm4.importers.calls.call import SENSELESS, Call, RecordedCommands, refusal
from pm4.importers.calls.commands import to_command
from pm4.importers.calls.descriptor_sets import LiveSet
from pm4.importers.calls.devices import LogicalDevice
from pm4.importers.calls.objects import RecordedObjects
from pm4.importers.calls.records import to_record
from pm4.importers.calls.values import Args, has_flag, items, number
from pm4.support import limits
from pm4.support.errors import LimitError
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands.binding import CmdBindDescriptorSets, CmdPushConstants
from pm4.trace.commands.control import CmdExecuteCommands
from pm4.trace.commands.transfers import CmdUpdateBuffer
from pm4.trace.model import CommandBuffer
from pm4.trace.objects.pipelines import Inheritance
from pm4.trace.record import COMMAND_BUFFERS
from pm4.trace.scalars import QueueName, decode_scalar

_CONTINUES_PASS = 2
_MOST_REMEMBERED = 1 << 13


@dataclass(eq=False)
class Recording:
    """What a command buffer holds between one vkBeginCommandBuffer and the next. `unread` gives its calls."""

    name: str
    queue: str | None
    device: LogicalDevice
    is_secondary: bool
    unread: Callable[[], Iterable[Call]] | None
    commands: list[Command] = field(default_factory=list)
    inheritance: Inheritance | None = None
    sets: dict[str, LiveSet] = field(default_factory=dict)
    secondaries: dict[str, "Recording"] = field(default_factory=dict)
    # A set may be updated after it is recorded, so each state of its sets makes another command buffer of it.
    state: tuple[str, ...] | None = None
    states: int = 0
    as_submitted: CommandBuffer = field(default_factory=lambda: CommandBuffer([]))


class _Owner(NamedTuple):
    """The device and the queue family that a command buffer was allocated for."""

    device: LogicalDevice
    family: int
    is_secondary: bool


class RecordedCommandBuffers:
    """Methods that are named after calls take those calls."""

    def __init__(self, objects: RecordedObjects) -> None:
        self._objects, self._trace = objects, objects.trace
        self._families: dict[int, int] = {}  # Of each pool.
        self._owners: dict[int, _Owner] = {}
        self._open: dict[int, list[Call]] = {}
        self._recordings: dict[int, Recording] = {}
        self._uses: Counter[int] = Counter()
        # Programs repeat their calls, and the readers then give the very same parameters.
        self._converted: dict[tuple[str, int], tuple[Args, Command]] = {}
        self._reuses = 0
        self.command_count = 0  # In the trace's command buffers.
        self.lost_values = 0  # The commands whose values the file lacks.

    def vkCreateCommandPool(self, args: Args) -> None:
        self._families[number(args["pCommandPool"])] = number(args["pCreateInfo"]["queueFamilyIndex"])

    def vkAllocateCommandBuffers(self, args: Args) -> None:
        info = args["pAllocateInfo"]
        is_secondary = info.get("level") in (1, "VK_COMMAND_BUFFER_LEVEL_SECONDARY")
        owner = _Owner(
            self._objects.devices.of(args.get("device")),
            self._families.get(number(info["commandPool"]), 0),
            is_secondary,
        )
        for handle in map(number, items(args, "pCommandBuffers")):
            self._owners[handle] = owner
            self._objects.names.of_unmade(COMMAND_BUFFERS, handle)  # So that the program can label it.

    def vkFreeCommandBuffers(self, args: Args) -> None:
        for handle in map(number, items(args, "pCommandBuffers")):
            self._recordings.pop(handle, None)
            self._owners.pop(handle, None)

    def take(self, call: Call) -> None:
        """Take one of a command buffer's calls, from a recorder that gives them one by one."""
        handle = number(call.args.get("commandBuffer"))
        if call.name == "vkBeginCommandBuffer":  # It starts afresh, so resets need no handling of their own.
            self._open[handle] = calls = [call]
            self.take_whole(RecordedCommands(handle, "", lambda: calls))
        elif call.name == "vkEndCommandBuffer":
            self._open.pop(handle, None)
        elif handle in self._open:  # A call that we cannot name is a command if its first handle is being recorded.
            self._open[handle].append(call)

    def take_whole(self, recorded: RecordedCommands) -> None:
        owner = self._owners.get(recorded.handle) or _Owner(self._objects.devices.of(None), 0, False)
        queue = owner.device.physical.queue(owner.family)
        self._recordings[recorded.handle] = Recording(
            recorded.name, queue, owner.device, owner.is_secondary, recorded.calls
        )

    def read_all(self) -> None:
        """Read the finished recordings now, since an object that they name is about to go, and its handle with it."""
        for handle in [
            handle for handle, recording in self._recordings.items() if recording.unread and handle not in self._open
        ]:
            self.recording(handle)

    def recording(self, handle: int) -> Recording | None:
        """The latest recording of a command buffer, with its commands."""
        recording = self._recordings.get(handle)
        if recording and recording.unread:
            calls, recording.unread = recording.unread(), None
            self._name(recording, handle)
            self._read(recording, calls)
        return recording

    def _name(self, recording: Recording, handle: int) -> None:
        of_handle = self._objects.name(COMMAND_BUFFERS, handle)
        if not recording.name:
            self._uses[handle] += 1
            recording.name = of_handle if self._uses[handle] == 1 else f"{of_handle}#{self._uses[handle]}"
        if label := self._trace.labels.get(of_handle):
            self._trace.labels[recording.name] = label

    def _read(self, recording: Recording, calls: Iterable[Call]) -> None:
        objects, converted, descriptor_buffers = self._objects, self._converted, list[int]()
        if self._reuses != objects.names.reuses or len(converted) > _MOST_REMEMBERED:
            self._reuses = objects.names.reuses
            converted.clear()
        for call in calls:
            name, args, _ = call
            try:
                if name == "vkBeginCommandBuffer":
                    self._begin(recording, args.get("pBeginInfo") or {})
                    continue
                if known := converted.get((name, id(args))):
                    command = known[1]
                else:
                    command = to_command(objects, name, args, descriptor_buffers)
                    if type(command) is CmdPushConstants:
                        self.lost_values += None in command.values
                    elif type(command) is CmdUpdateBuffer:
                        self.lost_values += None in command.data
                    if "DescriptorBuffer" not in name:  # What those mean depends on the calls before them.
                        converted[name, id(args)] = args, command
                if type(command) is CmdBindDescriptorSets:
                    for bound in filter(None, command.descriptor_sets):
                        recording.sets[bound] = objects.sets[bound]
                elif type(command) is CmdExecuteCommands:
                    command = self._calling(recording, command, call)
            except SENSELESS as error:
                raise refusal(call, error) from None
            recording.commands.append(command)

    def _begin(self, recording: Recording, info: Args) -> None:
        if info.get("pInheritanceInfo") and has_flag(info["flags"], "RENDER_PASS_CONTINUE", _CONTINUES_PASS):
            recording.inheritance = to_record(Inheritance, info["pInheritanceInfo"], self._objects.name)

    def _calling(self, recording: Recording, command: CmdExecuteCommands, call: Call) -> Command:
        handles = list(map(number, items(call.args, "pCommandBuffers")))
        called = [found for handle in handles if handle not in self._open and (found := self.recording(handle))]
        if len(called) < len(handles):
            return NotLowered(call.name, False)
        for secondary in called:
            secondary.is_secondary = True
            recording.secondaries[secondary.name] = secondary
        return replace(command, command_buffers=[secondary.name for secondary in called])

    def submitted(self, recording: Recording, depth: int = 0) -> str:
        """Put a recording into the trace, with its secondaries and its sets as they are now. Returns its name there."""
        if depth > limits.SECONDARY_DEPTH:
            raise LimitError(f"secondary command buffers nest deeper than the limit of {limits.SECONDARY_DEPTH}")
        called = {name: self.submitted(secondary, depth + 1) for name, secondary in recording.secondaries.items()}
        snapshots = {name: live.snapshot() for name, live in recording.sets.items()}
        self._trace.descriptor_sets.update(snapshots.values())
        renamed = {name: snapshot[0] for name, snapshot in snapshots.items()} | called
        if (state := tuple(renamed.values())) != recording.state:
            recording.state, recording.states = state, recording.states + 1
            is_unchanged = all(name == new for name, new in renamed.items())
            recording.as_submitted = CommandBuffer(
                recording.commands if is_unchanged else [_settled(command, renamed) for command in recording.commands],
                decode_scalar(QueueName, recording.queue or "compute"),
                "secondary" if recording.is_secondary else "primary",
                recording.inheritance,
            )
        name = recording.name if recording.states == 1 else f"{recording.name}@{recording.states}"
        if name not in self._trace.command_buffers:
            self._trace.command_buffers[name] = recording.as_submitted
            self.command_count += len(recording.commands)
        return name


def _settled(command: Command, renamed: Mapping[str, str]) -> Command:
    if type(command) is CmdBindDescriptorSets:
        return replace(command, descriptor_sets=[name and renamed[name] for name in command.descriptor_sets])
    if type(command) is CmdExecuteCommands:
        return replace(command, command_buffers=[renamed[name] for name in command.command_buffers])
    return command
