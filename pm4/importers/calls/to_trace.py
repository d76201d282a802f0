"""From a program's recorded calls to a trace."""

import struct
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec

from pm4.importers.calls.commands import DESCRIPTOR_BUFFER_CALLS, imported_as, of_descriptor_buffers, to_commands
from pm4.importers.calls.descriptor_sets import LiveSet, RecordedSets
from pm4.importers.calls.devices import PhysicalDevice, RecordedDevices
from pm4.importers.calls.objects import RecordedObjects
from pm4.importers.calls.records import to_record
from pm4.importers.calls.values import Args, has_flag, items, number
from pm4.importers.gfxr.binary import Call
from pm4.support import limits
from pm4.support.errors import Error, InputError, LimitError
from pm4.support.text import counted
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands import record_of
from pm4.trace.commands.binding import CmdBindDescriptorSets, CmdBindPipeline
from pm4.trace.commands.control import CmdExecuteCommands
from pm4.trace.model import CommandBuffer, Submit, Trace
from pm4.trace.objects.pipelines import Inheritance
from pm4.trace.record import COMMAND_BUFFERS
from pm4.trace.scalars import QueueName, decode_scalar
from pm4.vk.registry import core_name

_HOW_TO_GET_IT = "import the .gfxr itself, or convert it with gfxrecon-convert 1.0 or later and --include-binaries"
_OWN_CALLS = (
    "vkQueueSubmit", "vkQueueSubmit2", "vkCreateCommandPool", "vkAllocateCommandBuffers", "vkBeginCommandBuffer",
    "vkEndCommandBuffer",
)  # fmt: skip
_CONTINUES_PASS = 2
_SUCCESS = (0, "VK_SUCCESS", "VK_PIPELINE_COMPILE_REQUIRED")


@dataclass(eq=False)
class _Recording:
    """What a command buffer holds between one vkBeginCommandBuffer and the next."""

    handle: int
    queue: str | None
    device: PhysicalDevice
    commands: list[Command] = field(default_factory=list)
    is_open: bool = True
    descriptor_buffers: dict[int, int] = field(default_factory=dict)  # Their addresses, by index.
    inheritance: Inheritance | None = None
    sets: dict[str, LiveSet] = field(default_factory=dict)
    secondaries: dict[str, "_Recording"] = field(default_factory=dict)
    names: dict[tuple[Any, ...], str] = field(default_factory=dict)  # By the state of its sets when submitted.


class _Importer:
    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._objects = RecordedObjects()
        self._trace = self._objects.trace
        self._pools: dict[int, int] = {}
        self._owners: dict[int, tuple[PhysicalDevice, int]] = {}  # Each command buffer's device and queue family.
        self._submitting: list[PhysicalDevice] = []
        self._recordings: dict[str, _Recording] = {}
        self._latest: dict[str, tuple[Args | None, list[Command]]] = {}  # By call, to serve one that is repeated.
        self._submissions: Counter[str] = Counter()
        self._set_names: dict[tuple[str, int], str] = {}
        self._has_descriptor_buffers = False
        self._commands = self._skipped = self._unrecorded = 0

    def take(self, call: Call) -> None:
        name, args = core_name(call.name), call.args
        if name.startswith("vkCmd"):
            self._record(call)
            return
        self._latest.clear()  # A handle may now be another object's.
        if args.get("return", 0) not in _SUCCESS and not name.endswith("Pipelines"):
            return
        if name in ("vkQueueSubmit", "vkQueueSubmit2"):
            self._submit(name, args)
        elif name == "vkCreateCommandPool":
            self._pools[number(args["pCommandPool"])] = number(args["pCreateInfo"]["queueFamilyIndex"])
        elif name == "vkAllocateCommandBuffers":
            family = self._pools.get(number(args["pAllocateInfo"]["commandPool"]), 0)
            owner = self._objects.devices.of(args.get("device")), family
            handles = list(map(number, items(args, "pCommandBuffers")))
            self._owners.update(dict.fromkeys(handles, owner))
            for handle in handles:
                self._key(handle)  # So that the program can name it.
        elif name == "vkBeginCommandBuffer":
            # Beginning starts afresh, so resets of command buffers and of pools need no handling of their own.
            handle = number(args["commandBuffer"])
            device, family = self._owners.get(handle) or (self._objects.devices.of(None), 0)
            self._recordings[self._key(handle)] = begun = _Recording(handle, device.queue(family), device)
            info = args.get("pBeginInfo") or {}
            if info.get("pInheritanceInfo") and has_flag(info["flags"], "RENDER_PASS_CONTINUE", _CONTINUES_PASS):
                begun.inheritance = to_record(Inheritance, info["pInheritanceInfo"], self._objects.name)
        elif name == "vkEndCommandBuffer":
            if recording := self._recordings.get(self._key(args["commandBuffer"])):
                recording.is_open = False
        elif name.startswith(("vk", "SetDevice")):
            for taker in (self._objects, self._objects.sets, self._objects.devices):
                if method := getattr(taker, name, None):
                    method(args)

    def _key(self, handle: Any) -> str:
        return self._objects.name(COMMAND_BUFFERS, handle)

    def _record(self, call: Call) -> None:
        recording = self._recordings.get(self._key(call.args.get("commandBuffer")))
        # A call whose number we cannot name is a command if its first handle is being recorded to.
        if recording is None or not recording.is_open:
            return
        earlier_args, commands = self._latest.get(call.name, (None, []))
        if core_name(call.name) in DESCRIPTOR_BUFFER_CALLS:
            commands = of_descriptor_buffers(
                self._objects, core_name(call.name), call.args, recording.descriptor_buffers
            )
            self._has_descriptor_buffers = True
        elif earlier_args is not call.args:
            commands = to_commands(self._objects, call.name, call.args)
            self._latest[call.name] = call.args, commands
        for command in commands:
            if isinstance(command, CmdBindDescriptorSets):
                recording.sets |= {name: self._objects.sets[name] for name in command.descriptor_sets if name}
            elif called := command.called():
                found = {name: each for name in called if (each := self._recordings.get(name)) and not each.is_open}
                recording.secondaries |= found
                command = command if found.keys() == set(called) else NotLowered(call.name, False)
            recording.commands.append(command)

    def _submit(self, cmd: str, args: Args) -> None:
        for submit in items(args, "pSubmits"):
            handles = items(submit, "pCommandBuffers") or [
                each["commandBuffer"] for each in items(submit, "pCommandBufferInfos")
            ]
            recordings = [each for handle in handles if (each := self._recordings.get(self._key(handle)))]
            self._unrecorded += len(handles) - len(recordings)
            self._submitting += [
                each.device for each in recordings if all(each.device is not other for other in self._submitting)
            ][:1]
            self._skipped += sum(each.queue is None for each in recordings)
            names = [self._as_submitted(each, 0) for each in recordings if each.queue]
            self._trace.submits.append(Submit(names, "vkQueueSubmit" if cmd == "vkQueueSubmit" else "vkQueueSubmit2"))

    def _as_submitted(self, recording: _Recording, depth: int) -> str:
        """A set may be updated after it is recorded, so each state of a recording's sets gets a name."""
        if depth > limits.SECONDARY_DEPTH:
            raise LimitError(f"secondary command buffers nest deeper than the limit of {limits.SECONDARY_DEPTH}")
        called = {name: self._as_submitted(each, depth + 1) for name, each in recording.secondaries.items()}
        state = (*(each.version for each in recording.sets.values()), *called.values())
        if state not in recording.names:
            self._commands += len(recording.commands)
            if self._commands > limits.COMMANDS:
                raise LimitError(f"the capture is past the limit of {limits.COMMANDS:,} commands")
            key = self._key(recording.handle)
            self._submissions[key] += 1
            recording.names[state] = name = key if self._submissions[key] == 1 else f"{key}#{self._submissions[key]}"
            commands = [self._settled(command, called) for command in recording.commands]
            self._trace.command_buffers[name] = CommandBuffer(
                commands, decode_scalar(QueueName, recording.queue or "compute"), inheritance=recording.inheritance
            )
        return recording.names[state]

    def _settled(self, command: Command, called: dict[str, str]) -> Command:
        if isinstance(command, CmdBindDescriptorSets):
            sets = [name and self._snapshot(name) for name in command.descriptor_sets]
            return msgspec.structs.replace(command, descriptor_sets=sets)
        if isinstance(command, CmdExecuteCommands):
            return msgspec.structs.replace(command, command_buffers=[called[each] for each in command.command_buffers])
        return command

    def _snapshot(self, name: str) -> str:
        live, sets = self._objects.sets[name], self._trace.descriptor_sets
        if (name, live.version) not in self._set_names:
            self._set_names[name, live.version] = unique = name if name not in sets else f"{name}@{live.version}"
            sets[unique] = live.snapshot()
        return self._set_names[name, live.version]

    def _name_gpu(self) -> None:
        devices = self._submitting or [self._objects.devices.of(None)]
        self._trace.gpu = next(filter(None, (each.gpu for each in devices)), None)
        if len(devices) > 1:
            names = " and ".join(each.name or "one without a name" for each in devices)
            self._notes.append(f"the program submits to {names}; the work of all is taken for one GPU's")

    def finish(self) -> Trace:
        trace, notes = self._trace, self._notes
        commands = [command for each in trace.command_buffers.values() for command in each.commands]
        bound = {command.pipeline for command in commands if isinstance(command, CmdBindPipeline)}
        trace.pipelines = pipelines = {name: each for name, each in trace.pipelines.items() if name in bound}
        used = {stage.module for each in pipelines.values() for stage in each.shader_stages}
        used |= {each.module for each in trace.shader_objects.values()}
        trace.modules = {name: code for name, code in trace.modules.items() if name in used}
        trace.notes = notes
        self._name_gpu()
        if not trace.has_graphics_objects:
            trace.device = None
        if lacking := sum(any(stage.module is None for stage in each.shader_stages) for each in pipelines.values()):
            notes.append(
                f"the file lacks the SPIR-V of {counted(lacking, 'pipeline')}, so their registers"
                f" and user data are unknown; {_HOW_TO_GET_IT}"
            )
        if lacking := sum(None in getattr(each, "values", getattr(each, "data", ())) for each in commands):
            notes.append(
                f"the file lacks the values of {counted(lacking, 'command')}, so they are unknown; {_HOW_TO_GET_IT}"
            )
        notes += [f"a pipeline sets {each}, which the trace leaves out" for each in sorted(self._objects.unmodelled)]
        if self._has_descriptor_buffers:
            notes.append(
                "each place in a descriptor buffer is taken as a bound set, whose contents the file does not tell"
            )
        if self._skipped:
            notes.append(
                f"{counted(self._skipped, 'command buffer')} for transfer or video"
                " queues, which do not run PM4, are left out"
            )
        if self._unrecorded:
            notes.append(f"the file lacks the recording of {counted(self._unrecorded, 'submitted command buffer')}")
        return trace


@cache
def is_needed(call: str) -> bool:
    """Whether importing reads a call's parameters."""
    name = core_name(call)
    takers = (RecordedObjects, RecordedSets, RecordedDevices)
    return (
        bool(record_of(imported_as(call)))
        or name in (*_OWN_CALLS, *DESCRIPTOR_BUFFER_CALLS)
        or any(hasattr(each, name) for each in takers)
    )


def import_calls(calls: Iterable[Call], notes: list[str]) -> Trace:
    importer = _Importer(notes)
    for call in calls:
        try:
            importer.take(call)
        except Error:
            raise
        except KeyError as error:
            raise InputError(f"{call.place}: {call.name} lacks {error}") from None
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError, struct.error) as error:
            raise InputError(f"{call.place}: {call.name} has a parameter that makes no sense ({error})") from None
    return importer.finish()
