"""Vulkan's own names and numbers, from the table that tools/vulkan_tables.py derives."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from pm4.support.errors import suggestion

with open(os.path.join(os.path.dirname(__file__), "registry.json"), encoding="ascii") as _file:
    TABLES: dict[str, dict[str, Any]] = json.load(_file)


class Names:
    """An enum or a set of flags. A name may come in any case, with or without its prefix, `2` and `BIT`."""

    def __init__(self, what: str, prefix: str, values: Mapping[str, int]) -> None:
        self._what = what
        self._affixes = re.compile(rf"^(?:VK_)?(?:{prefix}_)?(?:2_)?|(?:_BIT)?(?:_(?:KHR|EXT|NV|AMD))?$")
        self._values: dict[str, int] = {}
        self._names: dict[int, str] = {}
        for name, value in values.items():
            self._values.setdefault(self.bare(name), value)
            self._names.setdefault(value, name)

    def bare(self, name: str) -> str:
        return self._affixes.sub("", re.sub(r"[ -]", "_", name.strip().upper()))

    def value(self, name: str) -> int:
        bare = self.bare(name)
        if bare not in self._values:
            raise ValueError(f"unknown {self._what} {name!r}{suggestion(bare, self._values)}")
        return self._values[bare]

    def name(self, value: int) -> str:
        return self._names.get(value, hex(value))

    def __call__(self, names: str) -> int:
        """The mask of some flags, set apart by spaces."""
        return sum({self.value(name) for name in names.split()})

    def flags(self, mask: int) -> list[str]:
        return [self.name(1 << bit) for bit in range(mask.bit_length()) if mask >> bit & 1]

    def in_words(self, mask: int) -> str:
        return " or ".join(self.bare(name) for name in self.flags(mask)) or "NONE"


STAGE = Names("pipeline stage", "PIPELINE_STAGE", TABLES["stages"])
ACCESS = Names("access", "ACCESS", TABLES["accesses"])
DESCRIPTOR_TYPE = Names("descriptor type", "DESCRIPTOR_TYPE", TABLES["descriptor_types"])
BIND_POINT = Names("bind point", "PIPELINE_BIND_POINT", {"GRAPHICS": 0, "COMPUTE": 1, "RAY_TRACING": 1000165000})
SHADER_STAGE = Names(
    "shader stage",
    "SHADER_STAGE",
    {
        "VERTEX": 1, "TESSELLATION_CONTROL": 2, "TESSELLATION_EVALUATION": 4, "GEOMETRY": 8, "FRAGMENT": 0x10,
        "COMPUTE": 0x20, "TASK": 0x40, "MESH": 0x80, "RAYGEN": 0x100, "ANY_HIT": 0x200, "CLOSEST_HIT": 0x400,
        "MISS": 0x800, "INTERSECTION": 0x1000, "CALLABLE": 0x2000, "ALL_GRAPHICS": 0x1F, "ALL": 0x7FFF_FFFF,
    },
)  # fmt: skip
DEPENDENCY = Names(
    "dependency flag", "DEPENDENCY", {"BY_REGION": 1, "VIEW_LOCAL": 2, "DEVICE_GROUP": 4, "FEEDBACK_LOOP": 8}
)
CONDITION = Names("flag", "CONDITIONAL_RENDERING", {"INVERTED": 1})

COMPUTE_STAGE = SHADER_STAGE("COMPUTE")
COMPUTE_BIND_POINT = BIND_POINT("COMPUTE")
WHOLE_SIZE = (1 << 64) - 1
PUSH_CONSTANT_BYTES = 256
MAX_SETS = 32
