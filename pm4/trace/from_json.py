"""From parsed JSON to the model. Each error gives its JSON path, and a misspelt name gets a suggestion."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from pm4.support import limits
from pm4.support.errors import InputError, LimitError, suggestion
from pm4.trace import commands, model
from pm4.trace.commands import COMMANDS, Command, NotLowered
from pm4.trace.scalars import decode_scalar, integer, mask_of
from pm4.vk import registry

T = TypeVar("T")

_SECTIONS: dict[str, Any] = {
    "buffers": model.Buffer,
    "setLayouts": list[model.Binding],
    "pipelineLayouts": model.PipelineLayout,
    "pipelines": model.Pipeline,
    "descriptorSets": model.DescriptorSet,
    "events": model.Event,
    "queryPools": model.QueryPool,
    "commandBuffers": model.CommandBuffer,
    "modules": bytes,
}
# Vulkan passes these as one struct; a trace may nest them or not.
_INFO_STRUCTS = {"dependencyInfo", "conditionalRenderingBegin", "labelInfo", "copyBufferInfo"}


def path_of(*keys: str | int) -> str:
    return "$" + "".join(f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]" for key in keys)


def refuse(path: str, why: str) -> InputError:
    return InputError(f"{path}: {why}")


def _convert(value: Any, kind: type[T], *keys: str | int) -> T:
    try:
        return msgspec.convert(value, kind, dec_hook=decode_scalar, str_keys=True)
    except msgspec.ValidationError as error:
        why, _, inner = str(error).partition(" - at `")
        inner = inner.rpartition("$")[2].rstrip("`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", why, re.S):
            why = f"unknown key {unknown[1]!r}{suggestion(unknown[1], _keys_at(kind, inner))}"
        elif missing := re.fullmatch(r"Object missing required field `(.*)`", why):
            why = f"the key {missing[1]!r} is missing"
        why = why.replace("`", "").replace("Invalid enum value", "unknown value")
        raise refuse(path_of(*keys) + inner, why[0].lower() + why[1:]) from None
    except UnicodeError:
        raise refuse(path_of(*keys), "a name in it is not valid Unicode") from None


def _keys_at(kind: Any, inner_path: str) -> Iterator[str]:
    info: Any = msgspec.inspect.type_info(kind)
    for step in [*re.findall(r"\.(\w+)", inner_path), None]:
        while not isinstance(info, msgspec.inspect.StructType):
            info = getattr(info, "item_type", None) or getattr(info, "value_type", None) or info.types[0]
        if step is not None:
            info = next(field.type for field in info.fields if field.encode_name == step)
    return (field.encode_name for field in info.fields)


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
    sections = {key: document.pop(key) for key in _SECTIONS if key in document}
    if isinstance(document.get("submits"), list):
        document["submits"] = [_plain_submit(each) for each in document["submits"]]
    if _is_later_version(document.get("version")):
        raise refuse(
            "$.version", f"this is a trace of version {document['version']}; this pm4 reads version {model.VERSION}"
        )
    trace = _convert(document, model.Trace)
    for field in msgspec.structs.fields(trace):
        if (key := field.encode_name) in sections:
            named = _convert(_plain_section(key, sections[key]), dict[str, Any], key)
            setattr(
                trace, field.name, {name: _convert(value, _SECTIONS[key], key, name) for name, value in named.items()}
            )
    if sum(len(each.commands) for each in trace.command_buffers.values()) > limits.COMMANDS:
        raise LimitError(f"the trace is past the limit of {limits.COMMANDS:,} commands")
    barriers: dict[str, Command] = {}
    for name, command_buffer in trace.command_buffers.items():
        given = command_buffer.commands
        command_buffer.commands = [_command(each, name, position, barriers) for position, each in enumerate(given)]
    if "submits" not in document:
        called = {
            name
            for each in trace.command_buffers.values()
            for command in each.commands
            if isinstance(command, commands.ExecuteCommands)
            for name in command.command_buffers
        }
        trace.submits = [
            model.Submit([name])
            for name, each in trace.command_buffers.items()
            if name not in called and each.level == "primary"
        ]
    return trace


def _is_later_version(version: Any) -> bool:
    try:
        return integer(version) != model.VERSION
    except ValueError:
        return False


def _plain_submit(submit: Any) -> Any:
    """vkQueueSubmit2 wraps each command buffer in a struct."""
    if not isinstance(submit, dict) or not isinstance(submit.get("commandBufferInfos"), list):
        return submit
    submit = {"cmd": "vkQueueSubmit2", **submit}
    infos = submit.pop("commandBufferInfos")
    return submit | {
        "commandBuffers": [each.get("commandBuffer") if isinstance(each, dict) else each for each in infos]
    }


def _plain_section(key: str, section: Any) -> Any:
    if key == "events" and isinstance(section, list):
        return {str(name): {} for name in section}
    if not isinstance(section, dict):
        return section
    return {name: _plain_object(key, value) if isinstance(value, dict) else value for name, value in section.items()}


def _plain_object(key: str, value: dict[str, Any]) -> dict[str, Any]:
    if key == "descriptorSets" and isinstance(value.get("bindings"), dict):
        return value | {
            "bindings": {
                number: [
                    {"buffer": each} if isinstance(each, str) else each
                    for each in (ranges if isinstance(ranges, list) else [ranges])
                ]
                for number, ranges in value["bindings"].items()
            }
        }
    if key == "buffers" and isinstance(value.get("memory"), str):
        return value | {"memory": value["memory"].lower()}
    if key == "commandBuffers" and isinstance(value.get("level"), str):
        return value | {"level": value["level"].lower().removeprefix("vk_command_buffer_level_")}
    return value


def _command(given: Any, command_buffer: str, position: int, barriers: dict[str, Command]) -> Command:
    """Barriers are slow to convert, and programs repeat them, so `barriers` keeps those that were seen."""
    keys = ("commandBuffers", command_buffer, "commands", position)
    cmd = given.get("cmd") if isinstance(given, dict) else None
    if not isinstance(cmd, str):
        _convert(given, Command, *keys)
        raise refuse(path_of(*keys), 'a command is an object such as {"cmd": "vkCmdDispatch", …}')
    kind = COMMANDS.get(cmd) or COMMANDS.get(commands.core_name(cmd))
    if (
        given.get("lowered") is False
        or (kind is None and cmd in registry.TABLES["commands"])
        or _is_for_graphics(given)
    ):
        return NotLowered(cmd, False)
    if kind is None:
        raise refuse(
            path_of(*keys, "cmd"),
            f"unknown command {cmd!r}{suggestion(cmd, COMMANDS) or suggestion(cmd, registry.TABLES['commands'])}",
        )
    for key in _INFO_STRUCTS.intersection(given):
        if isinstance(given[key], dict):
            given = {name: value for name, value in (given | given[key]).items() if name != key}
    if not issubclass(kind, commands.Synchronising):
        return _convert(given, kind, *keys)
    if (text := repr(given)) not in barriers:
        barriers[text] = _convert(given, kind, *keys)
    return barriers[text]


def _is_for_graphics(given: dict[str, Any]) -> bool:
    try:
        return (
            "pipelineBindPoint" in given
            and mask_of(registry.BIND_POINT, given["pipelineBindPoint"]) != registry.COMPUTE_BIND_POINT
        )
    except ValueError:
        return False  # Conversion reports it, with its path.
