"""The one place that touches the `vulkan` package.

We use its C declarations and not its Python wrappers, in which a nested struct loses its arrays and some
results come back wrong. Arguments are plain Python: a `Struct`, a list, a string or bytes becomes a pointer
that lives until the call returns.
"""

from functools import cache
from typing import Any

from pm4.support.errors import DriverError
from pm4.vk.registry import TABLES, names_of

try:
    import vulkan
except OSError:
    raise DriverError("there is no Vulkan loader; install libvulkan1 and mesa-vulkan-drivers") from None

ffi = vulkan.ffi
_TYPES = {name: int(number) for number, name in TABLES["chained"].items()}  # The package has some of these wrong.


@cache
def _declared(name: str) -> str:
    """The package's declarations are older than vk.xml, so a struct may still have its extension's ending."""
    stem = name.removesuffix("EXT")
    return next((stem + ending for ending in ("", "KHR", "EXT") if hasattr(vulkan, stem + ending)), name)


class Struct:
    """A Vulkan struct by its name less `Vk`. Its sType is filled in."""

    __slots__ = ("fields", "name")

    def __init__(self, name: str, /, **fields: Any) -> None:
        self.name = _declared(f"Vk{name}")
        self.fields = fields


@cache
def _members(name: str) -> tuple[dict[str, Any], dict[str, int]]:
    types = {member: field.type for member, field in ffi.typeof(name).fields}
    return types, {"sType": _TYPES.get(name) or getattr(vulkan, name)().sType} if "sType" in types else {}


def new(name: str, **fields: Any) -> Any:
    """A struct for the driver to fill in."""
    name = _declared(f"Vk{name}")
    return ffi.new(f"{name}*", _members(name)[1] | fields)


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


def _to_c(value: Any, kind: Any, alive: list[Any]) -> Any:
    if value is None:
        return ffi.NULL if kind.kind == "pointer" else [] if kind.kind in ("array", "struct", "union") else 0
    if isinstance(value, Struct):
        types, defaults = _members(value.name)
        fields = defaults | {name: _to_c(each, types[name], alive) for name, each in value.fields.items()}
        if kind.kind in ("struct", "union"):
            return fields
        alive.append(ffi.new(f"{value.name}*", fields))
    elif isinstance(value, list):
        if kind.kind == "array":
            return [_to_c(each, kind.item, alive) for each in value]
        alive.append(ffi.new(f"{kind.item.cname}[]", [_to_c(each, kind.item, alive) for each in value]))
    elif isinstance(value, str | bytes):
        alive.append(ffi.new("char[]", value.encode() if isinstance(value, str) else value))
        return ffi.cast(kind, alive[-1])
    else:
        return value
    return alive[-1]


class Api:
    """Vulkan's functions by name, less `vk`."""

    def __init__(self) -> None:
        self.instance = ffi.NULL
        self._functions: dict[str, tuple[Any, tuple[Any, ...]]] = {}

    def _function(self, name: str) -> tuple[Any, tuple[Any, ...]]:
        if name not in self._functions:
            address = vulkan.lib.vkGetInstanceProcAddr(self.instance, f"vk{name}".encode())
            if address == ffi.NULL:
                raise DriverError(f"the Vulkan driver lacks vk{name}")
            function = ffi.cast(f"PFN_vk{name}", address)
            self._functions[name] = function, ffi.typeof(function).args
        return self._functions[name]

    def call(self, name: str, *arguments: Any) -> Any:
        function, kinds = self._function(name)
        alive: list[Any] = []
        result = function(
            *(
                each if isinstance(each, int) else _to_c(each, kind, alive)
                for each, kind in zip(arguments, kinds, strict=True)
            )
        )
        if result and name != "GetBufferDeviceAddress" and result != vulkan.VK_INCOMPLETE:
            raise DriverError(f"vk{name} failed: {names_of('VkResult').name(result)}")
        return result

    def make(self, name: str, *arguments: Any) -> Any:
        """Call a function whose last parameter receives one handle or value, and return that."""
        place = ffi.new(self._function(name)[1][-1])
        self.call(name, *arguments, place)
        return place[0]

    def listed(self, name: str, *arguments: Any) -> Any:
        """Call a function that ends in a count and an array, and return the array."""
        count = ffi.new("uint32_t*")
        self.call(name, *arguments, count, None)
        item = self._function(name)[1][-1].item
        defaults = _members(item.cname.removeprefix("struct "))[1] if item.kind == "struct" else None
        items = ffi.new(f"{item.cname}[]", count[0] if defaults is None else [defaults] * count[0])
        self.call(name, *arguments, count, items)
        return items
