"""From parsed JSON to the model. Each error gives its JSON path, and a misspelt name gets a suggestion."""

import re
from collections import deque
from collections.abc import Collection
from functools import cache
from typing import Any, TypeVar

import msgspec

from pm4.radv.stored_facts import upgraded_compute_facts
from pm4.support import limits
from pm4.support.errors import InputError, LimitError, suggestion
from pm4.support.memo import Memo
from pm4.trace import model
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands import RECORDS, record_of
from pm4.trace.commands.dispatch import EnqueueKernel
from pm4.trace.commands.draws import Draws
from pm4.trace.commands.image_transfers import CmdBlitImage, CmdClearDepthStencilImage, CmdResolveImage
from pm4.trace.commands.passes import Begins
from pm4.trace.commands.synchronisation import Synchronising
from pm4.trace.errors import Keys, path_of, refuse
from pm4.trace.objects.images import ClearColor
from pm4.trace.record import Shape, fields_of, shape_of
from pm4.trace.scalars import QueueName, decode_scalar, integer, mask_of
from pm4.trace.submits import Submit
from pm4.vk.registry import BIND_POINT, COMPUTE_BIND_POINT, STAGES_OF_BIND_POINT, TABLES, members_of, spellings

T = TypeVar("T")
_KINDS = RECORDS | {EnqueueKernel.call: EnqueueKernel}
_VULKAN_COMMANDS = {name for name in TABLES["commands"] if name.startswith("vkCmd")}


def _convert(value: Any, kind: type[T], *keys: str | int) -> T:
    try:
        return msgspec.convert(value, kind, dec_hook=decode_scalar, str_keys=True)
    except msgspec.ValidationError:
        if (plain := _without_c_members(value)) != value:
            return _convert(plain, kind, *keys)
        raise _fault(value, shape_of(kind), keys) or refuse(path_of(*keys), "a key in it must be a number") from None
    except UnicodeError:
        raise refuse(path_of(*keys), "a name in it is not valid Unicode") from None


def _without_c_members(value: Any) -> Any:
    """Those who copy a struct from C bring along what says nothing here: its sType, and a pNext of null."""
    if isinstance(value, dict):
        kept = {key: inner for key, inner in value.items() if key != "sType" and (key, inner) != ("pNext", None)}
        return {key: _without_c_members(inner) for key, inner in kept.items()}
    return list(map(_without_c_members, value)) if isinstance(value, list) else value


def _advice(key: str, fields: Collection[str]) -> str:
    if re.fullmatch(r"p+[A-Z]\w*", key) and (plain := key.lstrip("p")[0].lower() + key.lstrip("p")[1:]) in fields:
        return f"; a trace has no pointers, so write {plain}"
    if key.endswith("Count") and any(name.startswith(key.removesuffix("Count")) for name in fields):
        return "; a trace leaves counts out, since each list has its own length"
    return suggestion(key, fields)


def _fault(value: Any, shape: Shape, keys: Keys) -> InputError | None:
    """The first place where a value is not of its shape."""
    if shape.record and isinstance(value, dict):
        fields = fields_of(shape.record)
        for key, member in value.items():
            if key not in fields:
                return refuse(path_of(*keys), f"unknown key {key!r}{_advice(str(key), fields)}")
            if found := _fault(member, fields[key].shape, (*keys, key)):
                return found
        missing = next((key for key, field in fields.items() if field.is_required and key not in value), None)
        return None if missing is None else refuse(path_of(*keys), f"the key {missing!r} is missing")
    if shape.item and isinstance(value, dict | list):
        inner = value.items() if isinstance(value, dict) else enumerate(value)
        if found := next(filter(None, (_fault(member, shape.item, (*keys, key)) for key, member in inner)), None):
            return found
    if shape.record is ClearColor and isinstance(value, list):
        return refuse(path_of(*keys), f'a colour says which type its numbers have, as in {{"float32": {value}}}')
    try:
        msgspec.convert(value, shape.annotation, dec_hook=decode_scalar, str_keys=True)
    except msgspec.ValidationError as error:
        why = str(error).replace("`", "")
        return refuse(path_of(*keys), why[0].lower() + why[1:])
    return None


def to_trace(document: Any) -> model.Trace:
    if not isinstance(document, dict):
        raise refuse("$", "a trace is one JSON object")
    document = dict(document)
    if "format" in document and document["format"] != model.FORMAT:
        raise refuse("$.format", f'expected "{model.FORMAT}"')
    if "commands" in document:  # The short form: one command buffer, submitted once.
        if "commandBuffers" in document:
            raise refuse("$.commands", "give either commands or commandBuffers")
        document["commandBuffers"] = {
            "main": {key: document.pop(key) for key in ("commands", "queue") if key in document}
        }
    commands: dict[str, list[Any]] = {}
    document = {key: _plain_section(key, value, commands) for key, value in document.items()}
    if isinstance(document.get("submits"), list):
        document["submits"] = [_plain_submit(submit) for submit in document["submits"]]
    if _is_later_version(document.get("version")):
        raise refuse(
            "$.version", f"this is a trace of version {document['version']}; this pm4 reads version {model.VERSION}"
        )
    trace = _convert(document, model.Trace)
    if sum(map(len, commands.values())) > limits.COMMANDS:
        raise LimitError(f"the trace is past the limit of {limits.COMMANDS:,} commands")
    reader = _CommandReader()
    for name, given in commands.items():
        trace.command_buffers[name].commands = [reader.read(command, name, i) for i, command in enumerate(given)]
    for name, command_buffer in trace.command_buffers.items():
        if any(map(_needs_graphics_queue, set(map(type, command_buffer.commands)))):
            is_stated = document["commandBuffers"][name].get("queue") is not None
            if is_stated and command_buffer.queue != "graphics":
                command_buffer.wrong_queue = command_buffer.queue
            command_buffer.queue = decode_scalar(QueueName, "graphics")
    if "submits" not in document:
        buffers = trace.command_buffers
        called = {name for buffer in buffers.values() for name in buffer.called()}
        trace.submits = [
            Submit([name]) for name, buffer in buffers.items() if name not in called and buffer.level == "primary"
        ]
    return trace


def _needs_graphics_queue(kind: type[Command]) -> bool:
    return issubclass(kind, Begins | Draws | CmdBlitImage | CmdClearDepthStencilImage | CmdResolveImage)


def _is_later_version(version: Any) -> bool:
    try:
        return integer(version) != model.VERSION
    except ValueError:
        return False


def _plain_submit(submit: Any) -> Any:
    """A submit in the form that a trace keeps: command buffers as vkQueueSubmit has them, semaphores as its second
    form.
    """
    if not isinstance(submit, dict):
        return submit
    submit = dict(submit)
    if isinstance(submit.get("commandBufferInfos"), list):
        submit.setdefault("cmd", "vkQueueSubmit2")
        infos = submit.pop("commandBufferInfos")
        submit["commandBuffers"] = [info.get("commandBuffer") if isinstance(info, dict) else info for info in infos]
    for side in ("wait", "signal"):
        if isinstance(submit.get(f"{side}Semaphores"), list):
            submit[f"{side}SemaphoreInfos"] = [{"semaphore": name} for name in submit.pop(f"{side}Semaphores")]
    if isinstance(submit.get("waitDstStageMask"), list) and isinstance(submit.get("waitSemaphoreInfos"), list):
        for info, stages in zip(submit["waitSemaphoreInfos"], submit.pop("waitDstStageMask"), strict=False):
            if isinstance(info, dict):
                info["stageMask"] = stages
    return submit


def _plain_section(key: str, section: Any, commands: dict[str, list[Any]]) -> Any:
    """A section without its short forms. Commands move to `commands`, since their names pick their records."""
    if key == "events" and isinstance(section, list):
        return {str(name): {} for name in section}
    if not isinstance(section, dict):
        return section
    plain = {name: _plain_object(key, value) if isinstance(value, dict) else value for name, value in section.items()}
    for name, value in plain.items() if key == "commandBuffers" else ():
        if isinstance(value, dict) and isinstance(value.get("commands"), list):
            commands[name], plain[name] = value["commands"], value | {"commands": []}
    return plain


def _plain_object(key: str, value: dict[str, Any]) -> dict[str, Any]:
    if key == "descriptorSets" and isinstance(value.get("bindings"), dict):
        return value | {
            "bindings": {
                number: [
                    {"buffer": push_range} if isinstance(push_range, str) else push_range
                    for push_range in (ranges if isinstance(ranges, list) else [ranges])
                ]
                for number, ranges in value["bindings"].items()
            }
        }
    if key in ("pipelines", "shaderObjects") and "subgroupSize" in (value.get("facts") or ()):
        try:
            return value | {"facts": upgraded_compute_facts(value["facts"])}
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise refuse(path_of(key), f"the facts of one of these are damaged: {error}") from None
    if key == "buffers" and isinstance(value.get("memory"), str):
        return value | {"memory": value["memory"].lower()}
    if key == "commandBuffers" and isinstance(value.get("level"), str):
        return value | {"level": value["level"].lower().removeprefix("vk_command_buffer_level_")}
    return value


class _CommandReader:
    """Turns a command's JSON into its record."""

    def __init__(self) -> None:
        self._readings = Memo(self._reading)
        # Barriers are slow to convert, and programs repeat them. These are the last few, as given and as read.
        self._barriers: deque[tuple[dict[str, Any], Command]] = deque(maxlen=8)

    def _reading(self, cmd: str) -> tuple[type[Command] | None, set[str], bool]:
        """Its record, the keys that need a closer look, and whether it is a barrier."""
        kind = _KINDS.get(cmd) or record_of(cmd)
        if kind is None:
            return None, set(), False
        return kind, _info_structs(cmd) | {"lowered", "pipelineBindPoint"}, issubclass(kind, Synchronising)

    def read(self, given: Any, command_buffer: str, position: int) -> Command:
        cmd = given.get("cmd") if isinstance(given, dict) else None
        if isinstance(cmd, str):
            kind, special_keys, is_barrier = self._readings[cmd]
            if kind and not is_barrier and special_keys.isdisjoint(given):
                try:
                    return msgspec.convert(given, kind, dec_hook=decode_scalar, str_keys=True)
                except (msgspec.ValidationError, UnicodeError):
                    pass  # The careful way mends it, or says what is wrong.
        return self._read_carefully(given, cmd, ("commandBuffers", command_buffer, "commands", position))

    def _read_carefully(self, given: Any, cmd: object, keys: Keys) -> Command:
        if not isinstance(cmd, str):
            _convert(given, Command, *keys)
            raise refuse(path_of(*keys), 'a command is an object such as {"cmd": "vkCmdDispatch", …}')
        kind, special_keys, is_barrier = self._readings[cmd]
        if kind is None or not special_keys.isdisjoint(given):
            is_known = cmd in _VULKAN_COMMANDS or cmd in _KINDS or record_of(cmd)
            if given.get("lowered") is False or (kind is None and is_known) or _has_unknown_bind_point(given):
                return NotLowered(cmd, False)
            if kind is None:
                hint = suggestion(cmd, _KINDS) or suggestion(cmd, sorted(_VULKAN_COMMANDS))
                raise refuse(path_of(*keys, "cmd"), f"unknown command {cmd!r}{hint}")
            for key in _info_structs(cmd).intersection(given):
                if isinstance(given[key], dict):
                    given = {name: value for name, value in (given | given[key]).items() if name != key}
        if not is_barrier:
            return _convert(given, kind, *keys)
        for seen, command in self._barriers:
            if seen == given:
                return command
        self._barriers.appendleft((given, command := _convert(given, kind, *keys)))
        return command


@cache
def _info_structs(cmd: str) -> set[str]:
    """Vulkan passes some parameters as one struct, and a trace may nest them or not."""
    kind = record_of(cmd)
    calls = (spelling for call, record in RECORDS.items() if record is kind for spelling in spellings(call))
    keys = {member.key for call in calls for member in members_of(call) if member.struct and not member.length}
    keys |= {"dependencyInfo"} if kind and issubclass(kind, Synchronising) else set()
    return keys - fields_of(kind or Command).keys()


def _has_unknown_bind_point(given: dict[str, Any]) -> bool:
    try:
        return mask_of(BIND_POINT, given.get("pipelineBindPoint", COMPUTE_BIND_POINT)) not in STAGES_OF_BIND_POINT
    except ValueError:
        return False  # Conversion reports it, with its path.
