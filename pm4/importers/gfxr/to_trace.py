"""From a program's recorded calls to a trace's document."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pm4.importers.gfxr.binary import Call
from pm4.importers.gfxr.commands import not_lowered, to_command
from pm4.importers.gfxr.objects import Args, LiveSet, Objects, items, number
from pm4.support import limits
from pm4.support.errors import Error, InputError, LimitError
from pm4.support.text import counted
from pm4.trace import model
from pm4.trace.commands import core_name

_HOW_TO_GET_IT = "import the .gfxr itself, or convert it with gfxrecon-convert 1.0 or later and --include-binaries"
_USUAL_FAMILIES = ("graphics", "compute")
_SUCCESS = (0, "VK_SUCCESS", "VK_PIPELINE_COMPILE_REQUIRED")
_MOST_ELEMENTS = 1 << 20


@dataclass(eq=False)
class _Recording:
    """What a command buffer holds between one vkBeginCommandBuffer and the next."""

    handle: int
    queue: str | None
    commands: list[Args] = field(default_factory=list)
    is_open: bool = True
    sets: dict[int, LiveSet] = field(default_factory=dict)
    secondaries: list["_Recording"] = field(default_factory=list)
    names: dict[tuple[Any, ...], str] = field(default_factory=dict)  # By the state of its sets when submitted.


class _Importer:
    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._objects = Objects()
        self._pools: dict[int, int] = {}
        self._families: dict[int, int] = {}
        self._recordings: dict[int, _Recording] = {}
        self._set_names: dict[tuple[str, int], str] = {}
        self._sets: Args = {}
        self._command_buffers: Args = {}
        self._submits: list[Args] = []
        self._commands = self._skipped = self._unrecorded = 0

    def take(self, call: Call) -> None:
        name, args = core_name(call.name), call.args
        if name.startswith("vkCmd"):
            self._record(call)
        elif args.get("return", 0) not in _SUCCESS and name != "vkCreateComputePipelines":
            return
        elif name in ("vkQueueSubmit", "vkQueueSubmit2"):
            self._submit(name, args)
        elif name == "vkCreateCommandPool":
            self._pools[number(args["pCommandPool"])] = number(args["pCreateInfo"]["queueFamilyIndex"])
        elif name == "vkAllocateCommandBuffers":
            family = self._pools.get(number(args["pAllocateInfo"]["commandPool"]), 0)
            self._families.update(dict.fromkeys(map(number, items(args, "pCommandBuffers")), family))
        elif name == "vkBeginCommandBuffer":
            # Beginning starts afresh, so resets of command buffers and of pools need no handling of their own.
            handle = number(args["commandBuffer"])
            families = self._objects.queue_families or _USUAL_FAMILIES
            family = self._families.get(handle, 0)
            self._recordings[handle] = _Recording(handle, families[family] if family < len(families) else None)
        elif name == "vkEndCommandBuffer":
            if recording := self._recordings.get(number(args["commandBuffer"])):
                recording.is_open = False
        elif name.startswith(("vk", "SetDevice")) and (method := getattr(self._objects, name, None)):
            method(args)

    def _record(self, call: Call) -> None:
        recording = self._recordings.get(number(call.args.get("commandBuffer")))
        # A call whose number we cannot name is a command if its first handle is being recorded to.
        if recording is None or not recording.is_open:
            return
        command = to_command(self._objects, call.name, call.args)
        recording.sets.update({id(each): each for each in command.get("descriptorSets", ()) if each})
        if "commandBuffers" in command:
            called = [self._recordings.get(number(each)) for each in command["commandBuffers"]]
            if all(each and not each.is_open for each in called):
                command["commandBuffers"] = called
                recording.secondaries += filter(None, called)
            else:
                command = not_lowered(call.name)
        recording.commands.append(command)

    def _submit(self, cmd: str, args: Args) -> None:
        for submit in items(args, "pSubmits"):
            handles = items(submit, "pCommandBuffers") or [
                each["commandBuffer"] for each in items(submit, "pCommandBufferInfos")
            ]
            recordings = [each for handle in handles if (each := self._recordings.get(number(handle)))]
            self._unrecorded += len(handles) - len(recordings)
            self._skipped += sum(each.queue is None for each in recordings)
            names = [self._as_submitted(each, 0) for each in recordings if each.queue]
            self._submits.append({"cmd": cmd, "commandBuffers": names})

    def _as_submitted(self, recording: _Recording, depth: int) -> str:
        """A set may be updated after it is recorded, so each state of a recording's sets gets a name."""
        if depth > limits.SECONDARY_DEPTH:
            raise LimitError(f"secondary command buffers nest deeper than the limit of {limits.SECONDARY_DEPTH}")
        called = {each: self._as_submitted(each, depth + 1) for each in dict.fromkeys(recording.secondaries)}
        state = (*(each.version for each in recording.sets.values()), *called.values())
        if state not in recording.names:
            self._commands += len(recording.commands)
            if self._commands > limits.COMMANDS:
                raise LimitError(f"the capture is past the limit of {limits.COMMANDS:,} commands")
            recording.names[state] = name = self._objects.new_name("commands", recording.handle)
            commands = [self._settled(command, called) for command in recording.commands]
            self._command_buffers[name] = {"queue": recording.queue or "compute", "commands": commands}
        return recording.names[state]

    def _settled(self, command: Args, called: dict[_Recording, str]) -> Args:
        if "descriptorSets" in command:
            return command | {"descriptorSets": [each and self._snapshot(each) for each in command["descriptorSets"]]}
        if "commandBuffers" in command:
            return command | {"commandBuffers": [called[each] for each in command["commandBuffers"]]}
        return command

    def _snapshot(self, live: LiveSet) -> str:
        key = (live.name, live.version)
        if key not in self._set_names:
            self._set_names[key] = name = live.name if live.name not in self._sets else f"{live.name}@{live.version}"
            bindings = {
                str(binding): [ranges.get(i, {"buffer": None}) for i in range(min(max(ranges) + 1, _MOST_ELEMENTS))]
                for binding, ranges in live.ranges.items()
            }
            self._sets[name] = {"layout": live.layout, "bindings": bindings}
        return self._set_names[key]

    def document(self) -> Args:
        sections = self._objects.sections
        commands = [command for each in self._command_buffers.values() for command in each["commands"]]
        bound = {command["pipeline"] for command in commands if "pipeline" in command}
        pipelines = {name: each for name, each in sections["pipelines"].items() if name in bound}
        used = {each.get("module") for each in pipelines.values()}
        modules = {name: code for name, code in sections["modules"].items() if name in used}
        notes = self._notes
        if lacking := sum("module" not in each for each in pipelines.values()):
            notes.append(
                f"the file lacks the SPIR-V of {counted(lacking, 'pipeline')}, so their registers"
                f" and user data are unknown; {_HOW_TO_GET_IT}"
            )
        if lacking := sum(
            None in values for each in commands if isinstance(values := each.get("values") or each.get("data"), list)
        ):
            notes.append(
                f"the file lacks the values of {counted(lacking, 'command')}, so they are unknown; {_HOW_TO_GET_IT}"
            )
        if self._skipped:
            notes.append(
                f"{counted(self._skipped, 'command buffer')} for transfer or video"
                " queues, which do not run PM4, are left out"
            )
        if self._unrecorded:
            notes.append(f"the file lacks the recording of {counted(self._unrecorded, 'submitted command buffer')}")
        return {
            "format": model.FORMAT, "version": model.VERSION, "gpu": self._objects.gpu, "recorded": True,
            "notes": notes, **sections, "pipelines": pipelines, "modules": modules, "descriptorSets": self._sets,
            "commandBuffers": self._command_buffers, "submits": self._submits,
        }  # fmt: skip


def import_calls(calls: Iterable[Call], notes: list[str]) -> Args:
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
    return importer.document()
