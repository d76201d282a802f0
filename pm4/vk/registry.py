"""Vulkan's own names, numbers and signatures, from the table that tools/vulkan_tables.py derives."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from pm4.support.errors import suggestion

TABLES: dict[str, dict[str, Any]] = msgspec.json.decode(Path(__file__).with_suffix(".json").read_bytes())


class Names:
    """An enum or a set of flags. A name may come in any case, with or without its prefix, `2` and `BIT`."""

    def __init__(self, enum: str) -> None:
        values: dict[str, int] = TABLES["enums"][enum]
        words = re.findall(r"[A-Z][a-z]+", re.sub(r"^Vk|FlagBits.*", "", enum))
        prefix, second = "_".join(words).upper(), ("(?:2_)?" if enum.endswith("2") else "")
        self._what = " ".join(words).lower()
        self._affixes = re.compile(rf"^(?:VK_)?(?:{prefix}_)?{second}|(?:_BIT)?(?:_(?:KHR|EXT|NV|AMD))?$")
        self._in_full = values
        self._values: dict[str, int] = {}
        self._names: dict[int, str] = {}
        self.bare = lru_cache(1 << 10)(self._bare)  # A name without its prefix and its suffixes.
        self._mask = lru_cache(1 << 10)(self._joined)
        for name, value in values.items():
            self._names.setdefault(value, name)
        for name in sorted(values, key=lambda name: name.endswith("_NV")):  # A few differ only in that ending.
            self._values.setdefault(self.bare(name), values[name])

    def _bare(self, name: str) -> str:
        return self._affixes.sub("", re.sub(r"[ -]", "_", name.strip().upper()))

    def value(self, name: str) -> int:
        if name in self._in_full:
            return self._in_full[name]
        bare = self.bare(name)
        if bare not in self._values:
            raise ValueError(f"unknown {self._what} {name!r}{suggestion(bare, self._values)}")
        return self._values[bare]

    def name(self, value: int) -> str:
        return self._names.get(value, hex(value))

    def __call__(self, names: str) -> int:
        """The mask of some flags, set apart by spaces."""
        return self._mask(names)

    def _joined(self, names: str) -> int:
        return sum({self.value(name) for name in names.split()})

    def flags(self, mask: int) -> list[str]:
        return [self.name(1 << bit) for bit in range(mask.bit_length()) if mask >> bit & 1]

    def in_words(self, mask: int, between: str = " or ") -> str:
        return between.join(self.bare(name) for name in self.flags(mask)) or "NONE"


names_of = cache(Names)


@cache
def _without_pointer(name: str) -> str:
    return re.sub(r"^p+([A-Z])", lambda match: match[1].lower(), name)


class Member(NamedTuple):
    """A parameter of a call, or a member of a struct."""

    name: str
    type: str  # A struct's name or a code of Python's struct module, after a `*` for each level of pointer or array.
    length: str = ""  # What counts the items that it points at: mostly the name of another member.
    array: int = 0  # The number of items, if they lie in the struct itself.
    bits: int = 0  # The width of a bit field.
    stride: str = ""  # The member that says how far apart its items are.
    selector: str = ""  # Of a union: the member that says which of its own is in use.
    is_text: int = 0
    is_handle: int = 0
    is_output: int = 0
    may_dangle: int = 0  # Whether Vulkan ignores it in some cases, and it may then point anywhere.

    @property
    def key(self) -> str:
        """Its name in a trace, without the `p` of a pointer."""
        return _without_pointer(self.name)

    @property
    def struct(self) -> str | None:
        bare = self.type.lstrip("*")
        return bare if bare in TABLES["structs"] else None


def _member(row: str) -> Member:
    name, kind, *rest = row.split()
    attributes: dict[str, Any] = dict(attribute.split("=") for attribute in rest)
    numbers = {key: int(value) for key, value in attributes.items() if Member.__annotations__[key] is int}
    attributes.update(numbers)
    return Member(name, kind, **attributes)


@cache
def members_of(name: str) -> tuple[Member, ...]:
    """The parameters of a call or the members of a struct."""
    return tuple(map(_member, TABLES["calls" if name.startswith("vk") else "structs"][name]))


@cache
def struct_named(name: str) -> str:
    """The name under which the registry has a struct, whatever ending it is given with."""
    stem = name.removesuffix("KHR").removesuffix("EXT")
    for spelling in (name, stem, f"{stem}KHR", f"{stem}EXT"):
        if (found := TABLES["aliases"].get(spelling, spelling)) in TABLES["structs"]:
            return str(found)
    raise KeyError(name)


@cache
def structs_by_type() -> dict[int, str]:
    """The struct that each value of sType stands for."""
    return {number: name for name, number in TABLES["structure_types"].items()}


@cache
def core_name(call: str) -> str:
    """An extension's call under the name that it has, or would have, in core Vulkan."""
    return call.removesuffix("KHR").removesuffix("EXT")


def spellings(call: str) -> list[str]:
    """The names under which Vulkan has a call, core first."""
    return [name for ending in ("", "KHR", "EXT") if (name := core_name(call) + ending) in TABLES["commands"]]


STAGE = names_of("VkPipelineStageFlagBits2")
ACCESS = names_of("VkAccessFlagBits2")
DESCRIPTOR_TYPE = names_of("VkDescriptorType")
BIND_POINT = names_of("VkPipelineBindPoint")
SHADER_STAGE = names_of("VkShaderStageFlagBits")

COMPUTE_STAGE, GRAPHICS_STAGES = SHADER_STAGE("COMPUTE"), SHADER_STAGE("ALL_GRAPHICS")
COMPUTE_BIND_POINT, GRAPHICS_BIND_POINT = BIND_POINT("COMPUTE"), BIND_POINT("GRAPHICS")
MESH_STAGES = SHADER_STAGE("TASK MESH")
RAY_STAGES = SHADER_STAGE("RAYGEN ANY_HIT CLOSEST_HIT MISS INTERSECTION CALLABLE")
RAY_BIND_POINT = BIND_POINT("RAY_TRACING")
STAGES_OF_BIND_POINT = {
    COMPUTE_BIND_POINT: COMPUTE_STAGE,
    GRAPHICS_BIND_POINT: GRAPHICS_STAGES | MESH_STAGES,
    RAY_BIND_POINT: RAY_STAGES,
}
WHOLE_SIZE: int = TABLES["constants"]["VK_WHOLE_SIZE"]
REMAINING: int = TABLES["constants"]["VK_REMAINING_MIP_LEVELS"]  # Of array layers too.
ANY_FAMILY: int = TABLES["constants"]["VK_QUEUE_FAMILY_IGNORED"]

# RADV's limits.
PUSH_CONSTANT_BYTES = 256
MAX_SETS = 32
