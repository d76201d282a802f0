"""Calling Vulkan from Python. It is the one place that touches the `vulkan` package.

The package finds the loader and makes the calls. Its declarations are older than vk.xml, so every signature, layout
and sType comes from the registry. Arguments are plain Python: a `Struct`, a list, a string or bytes becomes a pointer
that lives until the call returns. A handle is an integer.
"""

import struct
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pm4.support.errors import DriverError
from pm4.vk.layouts import POINTER_BYTES, item_size, layout_of
from pm4.vk.registry import TABLES, Member, members_of, names_of, struct_named

try:
    import vulkan
except OSError:
    raise DriverError("there is no Vulkan loader; install libvulkan1 and mesa-vulkan-drivers") from None

ffi = vulkan.ffi
_C_TYPES = {"f": "float", "I": "uint32_t", "i": "int32_t", "H": "uint16_t"}
_INCOMPLETE = 5


class Struct:
    """A Vulkan struct to pass in, by its name less `Vk`. Its sType is filled in, and what is left out is 0."""

    __slots__ = ("fields", "name")

    def __init__(self, name: str, /, **fields: Any) -> None:
        self.name = struct_named(f"Vk{name}")
        self.fields = fields


@cache
def _members(name: str) -> dict[str, tuple[int, Member]]:
    offsets = layout_of(name).offsets
    return {member.name: (offsets[member.name], member) for member in members_of(name)}


class Output:
    """A Vulkan struct in C's memory, for the driver to fill in. Its members are read and set as items."""

    def __init__(self, name: str, memory: memoryview | None = None, **fields: Any) -> None:
        self.name = struct_named(f"Vk{name.removeprefix('Vk')}")
        self.memory = memoryview(bytearray(layout_of(self.name).size)) if memory is None else memory
        self._alive: list[Any] = []
        _pack_struct(self.name, fields, self.memory, 0, self._alive)

    def __getitem__(self, name: str) -> Any:
        offset, member = _members(self.name)[name]
        if not member.array:
            return _unpack(member.type, self.memory[offset:])
        if member.is_text:
            return bytes(self.memory[offset : offset + member.array]).partition(b"\0")[0].decode(errors="replace")
        size = item_size(member.type[1:])
        return [_unpack(member.type[1:], self.memory[offset + size * i :]) for i in range(member.array)]

    def __setitem__(self, name: str, value: Any) -> None:
        _pack_struct(self.name, {name: value}, self.memory, 0, self._alive)


def _unpack(kind: str, memory: memoryview) -> Any:
    return Output(kind, memory) if kind in TABLES["structs"] else struct.unpack_from(kind, memory)[0]


def _pack_struct(name: str, fields: Mapping[str, Any], memory: Any, start: int, alive: list[Any]) -> None:
    members = _members(name)
    if name in TABLES["structure_types"]:
        struct.pack_into("I", memory, start, TABLES["structure_types"][name])
    for key, value in fields.items():
        offset, member = members[key]
        if value is None:
            continue
        if member.array:
            _pack_items(member.type[1:], value[: member.array], memory, start + offset, alive)
        elif isinstance(value, int) and len(member.type) == 1:
            struct.pack_into(member.type, memory, start + offset, value)
        else:
            _pack(member.type, value, memory, start + offset, alive)


def _pack_items(kind: str, values: Iterable[Any], memory: Any, start: int, alive: list[Any]) -> None:
    size = item_size(kind)
    for i, value in enumerate(values):
        if value is not None:
            _pack(kind, value, memory, start + size * i, alive)


def _pack(kind: str, value: Any, memory: Any, at: int, alive: list[Any]) -> None:
    if kind[0] == "*" or kind == "next" or (kind == "Q" and not isinstance(value, int)):
        struct.pack_into("Q", memory, at, _pointer(kind[1:], value, alive))
    elif isinstance(value, Struct):
        _pack_struct(value.name, value.fields, memory, at, alive)
    else:
        struct.pack_into(kind, memory, at, value)


def _pointer(kind: str, value: Any, alive: list[Any]) -> int:
    """The address of a copy of `value`, whose items are of this kind."""
    if value is None:
        return 0
    memory: bytearray | memoryview
    if isinstance(value, Output):
        memory = value.memory
        alive.append(value)
    elif isinstance(value, Struct):
        memory = bytearray(layout_of(value.name).size)
        _pack_struct(value.name, value.fields, memory, 0, alive)
    elif isinstance(value, list):
        memory = bytearray(item_size(kind) * len(value) + 1)
        _pack_items(kind, value, memory, 0, alive)
    elif isinstance(value, bytearray):
        memory = value
    else:
        memory = bytearray((value.encode() if isinstance(value, str) else value) + b"\0")
    alive.append(ffi.from_buffer(memory))
    return int(ffi.cast("uintptr_t", alive[-1]))


def _packed(arguments: Iterable[Any], parameters: list[Member], alive: list[Any]) -> list[int | float]:
    return [
        given if isinstance(given, (int, float)) else _pointer(member.type[1:], given, alive)
        for given, member in zip(arguments, parameters, strict=True)
    ]


def mapped(address: int, size: int) -> memoryview:
    """The memory that the driver has mapped at an address."""
    return memoryview(ffi.buffer(ffi.cast("char*", address), size))


class _Function(NamedTuple):
    """A Vulkan function, with its signature."""

    call: Callable[..., Any]
    parameters: list[Member]
    returns_result: bool


@dataclass(slots=True)
class _Prepared:
    """A command that lacks only its command buffer. `alive` keeps what its arguments point at."""

    function: Callable[..., Any]
    arguments: list[int | float]
    alive: list[Any]

    def __call__(self, command_buffer: int) -> None:
        self.function(command_buffer, *self.arguments)


class Api:
    """Vulkan's functions by name, less `vk`."""

    def __init__(self) -> None:
        self.instance = 0
        self._functions: dict[str, _Function] = {}

    def _function(self, name: str) -> _Function:
        if name not in self._functions:
            address = vulkan.lib.vkGetInstanceProcAddr(ffi.cast("VkInstance", self.instance), f"vk{name}".encode())
            if address == ffi.NULL:
                raise DriverError(f"the Vulkan driver lacks vk{name}")
            parameters = [member for member in members_of(f"vk{name}") if member.name != "return"]
            result = next((member.type for member in members_of(f"vk{name}") if member.name == "return"), None)
            returned = {None: "void", "I": "int32_t"}.get(result, "uint64_t")
            types = ", ".join(_C_TYPES.get(member.type, "uint64_t") for member in parameters)
            self._functions[name] = _Function(ffi.cast(f"{returned}(*)({types})", address), parameters, result == "I")
        return self._functions[name]

    def call(self, name: str, *arguments: Any) -> Any:
        function, parameters, returns_result = self._function(name)
        alive: list[Any] = []
        result = function(*_packed(arguments, parameters, alive))
        if returns_result and result and result != _INCOMPLETE:
            raise DriverError(f"vk{name} failed: {names_of('VkResult').name(result)}")
        return result

    def prepare(self, name: str, *arguments: Any) -> Callable[[int], object]:
        """A command with its arguments packed, to be given any number of command buffers."""
        function, parameters, _ = self._function(name)
        alive: list[Any] = []
        packed = _packed(arguments, parameters[1:], alive)
        return _Prepared(function, packed, alive)

    def make(self, name: str, *arguments: Any) -> int:
        """Call a function whose last parameter receives one handle or address, and return that."""
        place = bytearray(POINTER_BYTES)
        self.call(name, *arguments, place)
        return int.from_bytes(place, sys.byteorder)

    def listed(self, name: str, *arguments: Any) -> list[Any]:
        """Call a function that ends in a count and an array, and return the array."""
        counter, kind = bytearray(4), self._function(name).parameters[-1].type[1:]
        self.call(name, *arguments, counter, None)
        size = item_size(kind)
        memory = bytearray(size * int.from_bytes(counter, sys.byteorder) + 1)

        def items() -> list[Any]:
            return [
                _unpack(kind, memoryview(memory)[size * i :]) for i in range(int.from_bytes(counter, sys.byteorder))
            ]

        items()  # That gives each struct its sType.
        self.call(name, *arguments, counter, memory)
        return items()
