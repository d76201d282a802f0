"""The physical devices that a recording saw, of which the program's own is the one that counts."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pm4.hardware.gpus import known_gpu
from pm4.importers.calls.values import Args, has_flag, items, number

_USUAL_FAMILIES: list[str | None] = ["graphics", "compute"]


@dataclass
class PhysicalDevice:
    name: str = ""
    host_types: set[int] = field(default_factory=set)
    families: list[str | None] = field(default_factory=_USUAL_FAMILIES.copy)

    @property
    def gpu(self) -> str | None:
        chip = re.search(r"RADV (\w+)", self.name)
        gpu = known_gpu(chip[1]) if chip else None
        return gpu.name if gpu else None

    def queue(self, family: int) -> str | None:
        """None for one that does not run PM4."""
        return self.families[family] if family < len(self.families) else None


class RecordedDevices:
    """Methods are named after the calls that they take."""

    def __init__(self) -> None:
        self._physical: dict[int, PhysicalDevice] = defaultdict(PhysicalDevice)
        self._created: dict[int, PhysicalDevice] = {}

    def of(self, device: Any) -> PhysicalDevice:
        """Where the file does not show a device being made, it is the last that was, or else the likeliest."""
        likeliest = max(self._physical.values(), key=lambda each: bool(each.gpu), default=PhysicalDevice())
        return self._created.get(number(device)) or next(reversed(self._created.values()), likeliest)

    def SetDevicePropertiesCommand(self, args: Args) -> None:
        self._physical[number(args.get("physical_device_id"))].name = str(args["device_name"])

    def SetDeviceMemoryPropertiesCommand(self, args: Args) -> None:
        flags = [each["property_flags"] for each in items(args, "memory_types")]
        device = self._physical[number(args.get("physical_device_id"))]
        device.host_types = {i for i, each in enumerate(flags) if not has_flag(each, "DEVICE_LOCAL", 1)}

    def vkGetPhysicalDeviceQueueFamilyProperties(self, args: Args) -> None:
        given = items(args, "pQueueFamilyProperties")
        families = [each.get("queueFamilyProperties", each)["queueFlags"] for each in given]
        device = self._physical[number(args.get("physicalDevice"))]
        device.families = [
            "graphics" if has_flag(flags, "GRAPHICS", 1) else "compute" if has_flag(flags, "COMPUTE", 2) else None
            for flags in families
        ] or device.families

    vkGetPhysicalDeviceQueueFamilyProperties2 = vkGetPhysicalDeviceQueueFamilyProperties

    def vkCreateDevice(self, args: Args) -> None:
        self._created[number(args.get("pDevice"))] = self._physical[number(args.get("physicalDevice"))]
