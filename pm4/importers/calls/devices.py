"""The devices of a recorded program."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from pm4.hardware.gpus import known_gpu
from pm4.importers.calls.records import to_record
from pm4.importers.calls.values import Args, has_flag, items, next_chain, number
from pm4.trace.objects.device import DeviceSettings
from pm4.vk.registry import TABLES, struct_named, structs_by_type

_USUAL_FAMILIES: list[str | None] = ["graphics", "compute"]


@dataclass
class PhysicalDevice:
    """What a recorded program learnt of its GPU."""

    name: str = ""
    driver: str = ""
    host_types: set[int] = field(default_factory=set)
    families: list[str | None] = field(default_factory=_USUAL_FAMILIES.copy)

    @property
    def gpu(self) -> str | None:
        chip = re.search(r"RADV (\w+)", self.name)
        gpu = known_gpu(chip[1]) if chip else None
        return gpu.name if gpu else None

    def queue(self, family: int) -> str | None:
        """None for a queue of video or of sparse binding."""
        return self.families[family] if family < len(self.families) else None


@dataclass
class LogicalDevice:
    """`settings` is None if the file does not show the device being made."""

    physical: PhysicalDevice
    settings: DeviceSettings | None = None

    @property
    def host_types(self) -> set[int]:
        return self.physical.host_types


class RecordedDevices:
    """Methods are named after the calls that they take."""

    def __init__(self) -> None:
        self._physical: dict[int, PhysicalDevice] = defaultdict(PhysicalDevice)
        self._created: dict[int, LogicalDevice] = {}
        self._program = DeviceSettings()
        self.unknown_to_recorder: dict[str, None] = {}

    def of(self, device: Any) -> LogicalDevice:
        """Where the file does not show a device being made, it is the last that was, or else the likeliest."""
        if found := self._created.get(number(device)) or next(reversed(self._created.values()), None):
            return found
        return LogicalDevice(
            max(self._physical.values(), key=lambda physical: bool(physical.gpu), default=PhysicalDevice())
        )

    @property
    def created(self) -> list[LogicalDevice]:
        return list(self._created.values())

    def vkGetPhysicalDeviceProperties(self, args: Args) -> None:
        properties, device = args["pProperties"], self._physical[number(args.get("physicalDevice"))]
        device.name, version = str(properties["deviceName"]) or device.name, number(properties["driverVersion"])
        if "RADV" in device.name:  # Only Vulkan 1.2 has the driver describe itself.
            major, minor, patch = version >> 22, version >> 12 & 0x3FF, version & 0xFFF
            device.driver = f"radv, Mesa {major}.{minor}.{patch}"

    def vkGetPhysicalDeviceMemoryProperties(self, args: Args) -> None:
        kinds = items(args["pMemoryProperties"], "memoryTypes")
        device = self._physical[number(args.get("physicalDevice"))]
        device.host_types = {
            i for i, kind in enumerate(kinds) if not has_flag(kind["propertyFlags"], "DEVICE_LOCAL", 1)
        }

    def SetDevicePropertiesCommand(self, args: Args) -> None:
        self._physical[number(args.get("physical_device_id"))].name = str(args["device_name"])

    def SetDeviceMemoryPropertiesCommand(self, args: Args) -> None:
        flags = [memory_type["property_flags"] for memory_type in items(args, "memory_types")]
        device = self._physical[number(args.get("physical_device_id"))]
        device.host_types = {i for i, properties in enumerate(flags) if not has_flag(properties, "DEVICE_LOCAL", 1)}

    def vkGetPhysicalDeviceQueueFamilyProperties(self, args: Args) -> None:
        given = items(args, "pQueueFamilyProperties")
        families = [family.get("queueFamilyProperties", family)["queueFlags"] for family in given]
        device = self._physical[number(args.get("physicalDevice"))]
        device.families = [_queue_of(flags) for flags in families] or device.families

    vkGetPhysicalDeviceQueueFamilyProperties2 = vkGetPhysicalDeviceQueueFamilyProperties

    def RecorderLacksStruct(self, args: Args) -> None:
        """GFXReconstruct says when it leaves a struct out.

        If that has an extension's features, it lacks its calls too.
        """
        struct = structs_by_type().get(args["sType"], "")
        owners = (name for name, structs in TABLES["extensions"].items() if struct in map(struct_named, structs))
        self.unknown_to_recorder[next(owners, struct or f"the struct of type {args['sType']}")] = None

    def vkCreateInstance(self, args: Args) -> None:
        self._program = to_record(DeviceSettings, args["pCreateInfo"].get("pApplicationInfo") or {}, lambda *_: "")

    def vkCreateDevice(self, args: Args) -> None:
        info = args["pCreateInfo"]
        groups = [info.get("pEnabledFeatures") or {}, *(link.get("features", link) for link in next_chain(info))]
        features = [
            name for group in groups for name, value in group.items() if value in (1, "VK_TRUE") and name != "sType"
        ]
        extensions = list(map(str, items(info, "ppEnabledExtensionNames")))
        settings = replace(self._program, features=features, extensions=extensions)
        self._created[number(args.get("pDevice"))] = LogicalDevice(
            self._physical[number(args.get("physicalDevice"))], settings
        )


def _queue_of(flags: Any) -> str | None:
    """The most able kind of queue that a family's flags allow."""
    kinds = (("GRAPHICS", 1), ("COMPUTE", 2), ("TRANSFER", 4))
    return next((name.lower() for name, bit in kinds if has_flag(flags, name, bit)), None)
