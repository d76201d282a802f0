"""The objects that a recorded program makes. Each gets a name of its own, since handles can come back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pm4.hardware.gpus import known_gpu
from pm4.support import dwords
from pm4.trace.scalars import integer, mask_of
from pm4.vk import registry

Args = dict[str, Any]
_FULL_SUBGROUPS = 2
_LARGEST_BUFFER = (1 << 47) - 1


def number(value: Any) -> int:
    """A handle, size or flag word as any of the three forms spells it."""
    if value is None or value == "VK_NULL_HANDLE":
        return 0
    if isinstance(value, str) and value.endswith(("WHOLE_SIZE", "UINT64_MAX")):
        return registry.WHOLE_SIZE
    return integer(value)


def has_flag(value: Any, name: str, bit: int) -> bool:
    is_named = isinstance(value, list) or (isinstance(value, str) and not value[:1].isdigit())
    return name in str(value) if is_named else bool(number(value) & bit)


def blob(value: Any, width: int = 1) -> bytes | None:
    """The bytes of a `void*` or of SPIR-V's words, if the file has them."""
    if isinstance(value, list):
        return bytes(map(number, value)) if width == 1 else dwords.pack([number(each) for each in value])
    return value if isinstance(value, bytes) else None


def chain(struct: Args) -> Iterator[Args]:
    while isinstance(struct := struct.get("pNext"), dict):  # type: ignore[assignment]
        yield struct


def items(args: Args, key: str) -> list[Any]:
    return args.get(key) or []


@dataclass
class LiveSet:
    """A descriptor set. `version` counts its updates, so that a submit can tell whether it has seen this state."""

    name: str
    layout: str
    ranges: dict[int, dict[int, Args]] = field(default_factory=dict)
    version: int = 0


class Objects:
    """Fills in the sections of a trace's document. Methods are named after the calls that they take."""

    def __init__(self) -> None:
        self.gpu: str | None = None
        self.sections: dict[str, dict[str, Any]] = {
            key: {} for key in ("buffers", "setLayouts", "pipelineLayouts", "pipelines", "queryPools", "modules")
        }
        self.sets: dict[int, LiveSet] = {}
        self.queue_families: list[str | None] = []
        self._names: dict[tuple[str, int], str] = {}
        self._uses: dict[str, int] = {}
        self._host_types: set[int] = set()
        self._host_memory: set[str] = set()
        self._templates: dict[int, list[Args]] = {}

    def new_name(self, kind: str, handle: Any) -> str:
        name = f"{kind}{number(handle)}"
        self._uses[name] = count = self._uses.get(name, 0) + 1
        self._names[kind, number(handle)] = name = name if count == 1 else f"{name}#{count}"
        return name

    def name(self, kind: str, handle: Any) -> str:
        """A trimmed or damaged capture may use an object that it never made; that gets a stand-in."""
        if (kind, number(handle)) not in self._names:
            name = self.new_name(kind, handle)
            stand_ins: dict[str, tuple[str, Any]] = {
                "buffer": ("buffers", {"size": _LARGEST_BUFFER >> 15}),
                "setLayout": ("setLayouts", []),
                "layout": ("pipelineLayouts", {"setLayouts": [None] * registry.MAX_SETS}),
                "pipeline": ("pipelines", {}),
            }
            if kind in stand_ins:
                self.sections[stand_ins[kind][0]][name] = stand_ins[kind][1]
        return self._names[kind, number(handle)]

    def live_set(self, handle: Any) -> LiveSet:
        if number(handle) not in self.sets:
            self.sets[number(handle)] = LiveSet(self.new_name("set", handle), self.name("setLayout", 0))
        return self.sets[number(handle)]

    def buffer_range(self, info: Args) -> Args:
        if not number(info["buffer"]):
            return {"buffer": None}
        return {
            "buffer": self.name("buffer", info["buffer"]),
            "offset": number(info["offset"]),
            "range": number(info["range"]),
        }

    def SetDevicePropertiesCommand(self, args: Args) -> None:
        if (chip := re.search(r"RADV (\w+)", args["device_name"])) and (gpu := known_gpu(chip[1])):
            self.gpu = self.gpu or gpu.name

    def SetDeviceMemoryPropertiesCommand(self, args: Args) -> None:
        flags = [each["property_flags"] for each in items(args, "memory_types")]
        self._host_types = {i for i, each in enumerate(flags) if not has_flag(each, "DEVICE_LOCAL", 1)}

    def vkGetPhysicalDeviceQueueFamilyProperties(self, args: Args) -> None:
        families = [
            each.get("queueFamilyProperties", each)["queueFlags"] for each in items(args, "pQueueFamilyProperties")
        ]
        self.queue_families = [
            "graphics" if has_flag(flags, "GRAPHICS", 1) else "compute" if has_flag(flags, "COMPUTE", 2) else None
            for flags in families
        ] or self.queue_families

    vkGetPhysicalDeviceQueueFamilyProperties2 = vkGetPhysicalDeviceQueueFamilyProperties

    def vkAllocateMemory(self, args: Args) -> None:
        name = self.new_name("memory", args["pMemory"])
        if number(args["pAllocateInfo"]["memoryTypeIndex"]) in self._host_types:
            self._host_memory.add(name)

    def vkCreateBuffer(self, args: Args) -> None:
        size = min(max(number(args["pCreateInfo"]["size"]), 1), _LARGEST_BUFFER)
        self.sections["buffers"][self.new_name("buffer", args["pBuffer"])] = {"size": size}

    def vkBindBufferMemory(self, args: Args) -> None:
        memory = self.name("memory", args["memory"])
        self.sections["buffers"][self.name("buffer", args["buffer"])].update(
            allocation=memory,
            allocationOffset=number(args["memoryOffset"]),
            memory="host" if memory in self._host_memory else "device",
        )

    def vkBindBufferMemory2(self, args: Args) -> None:
        for info in items(args, "pBindInfos"):
            self.vkBindBufferMemory(info)

    def vkCreateQueryPool(self, args: Args) -> None:
        name, info = self.new_name("pool", args["pQueryPool"]), args["pCreateInfo"]
        if info["queryType"] in (2, "VK_QUERY_TYPE_TIMESTAMP"):
            self.sections["queryPools"][name] = {"queryCount": info["queryCount"]}

    def vkCreateDescriptorSetLayout(self, args: Args) -> None:
        keys = ("binding", "descriptorType", "descriptorCount", "stageFlags")
        bindings = [{key: each[key] for key in keys} for each in items(args["pCreateInfo"], "pBindings")]
        bindings.sort(key=lambda each: number(each["binding"]))
        self.sections["setLayouts"][self.new_name("setLayout", args["pSetLayout"])] = bindings

    def vkCreatePipelineLayout(self, args: Args) -> None:
        info = args["pCreateInfo"]
        ends = [number(each["offset"]) + number(each["size"]) for each in items(info, "pPushConstantRanges")]
        self.sections["pipelineLayouts"][self.new_name("layout", args["pPipelineLayout"])] = {
            "setLayouts": [
                self.name("setLayout", each) if number(each) else None for each in items(info, "pSetLayouts")
            ],
            "pushConstantSize": max(ends, default=0),
        }

    def vkCreateShaderModule(self, args: Args) -> None:
        self._add_module(self.new_name("module", args["pShaderModule"]), args["pCreateInfo"])

    def _add_module(self, name: str, info: Args) -> None:
        if code := blob(info["pCode"], 4):
            self.sections["modules"][name] = code

    def vkCreateComputePipelines(self, args: Args) -> None:
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pPipelines"), strict=False):
            name, stage = self.new_name("pipeline", handle), info["stage"]
            pipeline = {"entryPoint": stage["pName"], "layout": self.name("layout", info["layout"])}
            pipeline["requireFullSubgroups"] = has_flag(stage["flags"], "REQUIRE_FULL_SUBGROUPS", _FULL_SUBGROUPS)
            module = self.name("module", stage["module"])
            for link in chain(stage):
                if "requiredSubgroupSize" in link:
                    pipeline["requiredSubgroupSize"] = link["requiredSubgroupSize"]
                if "pCode" in link:
                    self._add_module(module := f"{name}.module", link)
            constants = stage.get("pSpecializationInfo") or {}
            data = blob(constants.get("pData"))
            if data is not None:
                pipeline["specialization"] = {
                    str(number(entry["constantID"])): int.from_bytes(
                        data[number(entry["offset"]) :][: min(number(entry["size"]), 8)], "little"
                    )
                    for entry in items(constants, "pMapEntries")
                }
            if module in self.sections["modules"] and (data is not None or not items(constants, "pMapEntries")):
                pipeline["module"] = module
            self.sections["pipelines"][name] = pipeline

    def vkAllocateDescriptorSets(self, args: Args) -> None:
        layouts = items(args["pAllocateInfo"], "pSetLayouts")
        for layout, handle in zip(layouts, items(args, "pDescriptorSets"), strict=False):
            self.sets[number(handle)] = LiveSet(self.new_name("set", handle), self.name("setLayout", layout))

    def slots(self, layout: str, binding: Any, element: Any, count: int) -> Iterator[tuple[int, int]]:
        """The descriptors that an update reaches: past one binding's end it goes on in the next."""
        element = number(element)
        for each in self.sections["setLayouts"][layout]:
            if number(each["binding"]) >= number(binding):
                taken = range(element, min(number(each["descriptorCount"]), element + count))
                yield from ((number(each["binding"]), i) for i in taken)
                element, count = max(element - number(each["descriptorCount"]), 0), count - len(taken)

    def buffer_writes(self, writes: list[Args], layout: str) -> Iterator[tuple[int, int, Args]]:
        for write in writes:
            infos = items(write, "pBufferInfo") if _is_buffer(write["descriptorType"]) else []
            for (binding, element), info in zip(
                self.slots(layout, write["dstBinding"], write["dstArrayElement"], len(infos)), infos, strict=False
            ):
                yield binding, element, self.buffer_range(info)

    def _write(self, live: LiveSet, writes: list[Args]) -> None:
        for binding, element, written in self.buffer_writes(writes, live.layout):
            live.ranges.setdefault(binding, {})[element] = written
        live.version += 1

    def vkUpdateDescriptorSets(self, args: Args) -> None:
        for write in items(args, "pDescriptorWrites"):
            self._write(self.live_set(write["dstSet"]), [write])
        for copy in items(args, "pDescriptorCopies"):
            source, target = self.live_set(copy["srcSet"]), self.live_set(copy["dstSet"])
            count = min(number(copy["descriptorCount"]), 1 << 16)
            taken = self.slots(source.layout, copy["srcBinding"], copy["srcArrayElement"], count)
            given = self.slots(target.layout, copy["dstBinding"], copy["dstArrayElement"], count)
            for (binding, element), (to_binding, to_element) in zip(taken, given, strict=False):
                if copied := source.ranges.get(binding, {}).get(element):
                    target.ranges.setdefault(to_binding, {})[to_element] = copied
            target.version += 1

    def vkCreateDescriptorUpdateTemplate(self, args: Args) -> None:
        self._templates[number(args["pDescriptorUpdateTemplate"])] = items(
            args["pCreateInfo"], "pDescriptorUpdateEntries"
        )

    def template_writes(self, args: Args) -> list[Args]:
        data = args.get("pData")
        infos, writes = items(data, "bufferInfos") if isinstance(data, dict) else [], []
        for entry in self._templates.get(number(args["descriptorUpdateTemplate"]), []):
            if _is_buffer(entry["descriptorType"]):
                count = number(entry["descriptorCount"])
                writes.append(entry | {"pBufferInfo": infos[:count]})
                infos = infos[count:]
        return writes

    def vkUpdateDescriptorSetWithTemplate(self, args: Args) -> None:
        self._write(self.live_set(args["descriptorSet"]), self.template_writes(args))


def _is_buffer(descriptor_type: Any) -> bool:
    name = registry.DESCRIPTOR_TYPE.name(mask_of(registry.DESCRIPTOR_TYPE, descriptor_type))
    return "_BUFFER" in name and "TEXEL" not in name
