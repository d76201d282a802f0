"""Refusing a trace, with the JSON path of what is wrong."""

from collections.abc import Mapping
from typing import TypeVar

from pm4.support.errors import InputError, suggestion
from pm4.support.findings import CommandRef

T = TypeVar("T")
Keys = tuple[str | int, ...]


def path_of(*keys: str | int) -> str:
    return "$" + "".join(f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]" for key in keys)


def refuse(path: str, why: str) -> InputError:
    return InputError(f"{path}: {why}")


class Broken(Exception):
    """A broken rule. `keys` lead from the object that is being checked to the value at fault."""

    def __init__(self, why: str, *keys: str | int) -> None:
        super().__init__(why)
        self.keys = keys


def named(section: Mapping[str, T], what: str, name: str, *keys: str | int) -> T:
    """The object of this name, which must be there."""
    if name not in section:
        raise Broken(f"there is no {what} {name!r}{suggestion(name, section)}", *keys)
    return section[name]


def require_multiple(value: int, step: int, *keys: str | int) -> None:
    if value % step:
        raise Broken(f"{value} is not a multiple of {step}", *keys)


def refuse_command(ref: CommandRef, why: str) -> InputError:
    path = path_of("commandBuffers", ref.command_buffer, "commands", ref.position or 0)
    return InputError(f"{path}: {ref.cmd} {why}")
