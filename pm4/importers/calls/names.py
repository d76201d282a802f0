"""Names for a recorded program's handles. Each object gets its own, since a handle can come back."""

from collections import Counter, defaultdict
from typing import Any

from pm4.importers.calls.values import Args, number
from pm4.trace.record import (
    BUFFER_VIEWS,
    BUFFERS,
    COMMAND_BUFFERS,
    COMMAND_LAYOUTS,
    DESCRIPTOR_SETS,
    EVENTS,
    FRAMEBUFFERS,
    IMAGE_VIEWS,
    IMAGES,
    MODULES,
    PIPELINE_LAYOUTS,
    PIPELINES,
    QUERY_POOLS,
    RENDER_PASSES,
    SAMPLERS,
    SET_LAYOUTS,
    SHADER_OBJECTS,
    STRUCTURES,
    Section,
)
from pm4.trace.scalars import Enumerant, decode_scalar

MEMORY = Section("", "memory")
SEMAPHORES = Section("", "semaphore")
FENCES = Section("", "fence")
_PREFIXES = {
    SHADER_OBJECTS: "shader", BUFFER_VIEWS: "texels", IMAGE_VIEWS: "view", SET_LAYOUTS: "setLayout",
    PIPELINE_LAYOUTS: "layout", DESCRIPTOR_SETS: "set", QUERY_POOLS: "pool", RENDER_PASSES: "pass",
    COMMAND_BUFFERS: "commands", STRUCTURES: "structure", COMMAND_LAYOUTS: "commandsLayout",
}  # fmt: skip
_OBJECT_TYPES = {
    "BUFFER": BUFFERS, "BUFFER_VIEW": BUFFER_VIEWS, "IMAGE": IMAGES, "IMAGE_VIEW": IMAGE_VIEWS, "SAMPLER": SAMPLERS,
    "DESCRIPTOR_SET_LAYOUT": SET_LAYOUTS, "PIPELINE_LAYOUT": PIPELINE_LAYOUTS, "PIPELINE": PIPELINES,
    "SHADER_MODULE": MODULES, "SHADER": SHADER_OBJECTS, "DESCRIPTOR_SET": DESCRIPTOR_SETS, "EVENT": EVENTS,
    "QUERY_POOL": QUERY_POOLS, "RENDER_PASS": RENDER_PASSES, "FRAMEBUFFER": FRAMEBUFFERS,
    "COMMAND_BUFFER": COMMAND_BUFFERS, "ACCELERATION_STRUCTURE": STRUCTURES,
}  # fmt: skip


class ObjectType(Enumerant):
    """Vulkan's VkObjectType."""


class HandleNames:
    """GFXReconstruct's handles are small numbers, and serve in names. With `in_order`, objects are counted instead.

    A capture's facts go by these names, so the count must stay what it is: one for each object that a call makes.
    """

    def __init__(self, in_order: bool) -> None:
        self._in_order = in_order
        self._names: dict[Section, dict[int, str]] = defaultdict(dict)
        self._counts: Counter[str] = Counter()
        self.reuses = 0  # How often a handle has come to stand for another object.

    def known(self, section: Section, handle: Any) -> str | None:
        return self._names[section].get(number(handle))

    def new(self, section: Section, handle: Any) -> str:
        """The name of an object that has just been made."""
        prefix, handle = _PREFIXES.get(section, section.noun), number(handle)
        self.reuses += handle in self._names[section]
        if self._in_order:
            self._counts[prefix] += 1
            name = f"{prefix}_{self._counts[prefix]}"
        elif handle in self._names[section]:
            name = f"{prefix}{handle}"
            self._counts[name] += 1
            name = f"{name}#{self._counts[name] + 1}"
        else:
            name = f"{prefix}{handle}"
        self._names[section][handle] = name
        return name

    def of_unmade(self, section: Section, handle: Any) -> str:
        """The name of an object whose making the file does not show."""
        name = self._names[section][number(handle)] = f"{_PREFIXES.get(section, section.noun)}{number(handle)}"
        return name

    def labelled(self, info: Args) -> list[str]:
        """The objects that a program's call for naming one may mean."""
        handle, sections = info.get("objectHandle", info.get("object")), list(_OBJECT_TYPES.values())
        if self._in_order and "objectHandle" in info:  # These handles are addresses, which objects of any type reuse.
            kind = decode_scalar(ObjectType, info["objectType"])
            sections = [_OBJECT_TYPES[kind]] if kind in _OBJECT_TYPES else []
        return [name for section in sections if (name := self.known(section, handle))]
