"""A recorded program's descriptor sets, whose contents change as it runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pm4.importers.calls.records import Namer, to_record
from pm4.importers.calls.values import Args, items, number
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Binding, Descriptor, DescriptorSet
from pm4.trace.record import DESCRIPTOR_SETS, SET_LAYOUTS
from pm4.trace.scalars import DescriptorType, decode_scalar

_MAX_ELEMENTS, _MAX_COPIED = 1 << 20, 1 << 16
# For each kind of descriptor: where a write has it, and where a template's data has it.
_BUFFERS, _TEXELS, _IMAGES = (
    ("pBufferInfo", "bufferInfos"),
    ("pTexelBufferView", "bufferViews"),
    ("pImageInfo", "imageInfos"),
)


@dataclass
class LiveSet:
    """`version` counts a set's updates, so that a submit can tell whether it has seen this state."""

    layout: str
    descriptors: dict[int, dict[int, Descriptor]] = field(default_factory=dict)
    version: int = 0
    is_in_buffer: bool = False

    def snapshot(self) -> DescriptorSet:
        null = Descriptor()
        bindings = {
            binding: [elements.get(i, null) for i in range(min(max(elements) + 1, _MAX_ELEMENTS))]
            for binding, elements in self.descriptors.items()
        }
        return DescriptorSet(bindings, self.layout, self.is_in_buffer)


def _slots(layout: list[Binding], binding: Any, element: Any, count: int) -> Iterator[tuple[int, int]]:
    """The descriptors that an update reaches: past one binding's end it goes on in the next."""
    element = number(element)
    for each in layout:
        if each.binding >= number(binding):
            taken = range(element, min(each.descriptor_count, element + count))
            yield from ((each.binding, i) for i in taken)
            element, count = max(element - each.descriptor_count, 0), count - len(taken)


def _keys_of(kind: str) -> tuple[str, str] | None:
    if "TEXEL" in kind:
        return _TEXELS
    if "_BUFFER" in kind:
        return _BUFFERS
    return _IMAGES if kind.endswith(("IMAGE", "SAMPLER", "ATTACHMENT")) else None


class RecordedSets:
    """Methods are named after the calls that they take."""

    def __init__(self, trace: Trace, name_of: Namer, new_name: Namer) -> None:
        self._trace = trace
        self._name_of = name_of
        self._new_name = new_name
        self._live: dict[str, LiveSet] = {}
        self._templates: dict[int, Args] = {}

    def __getitem__(self, name: str) -> LiveSet:
        if name not in self._live:
            self._live[name] = LiveSet(self._name_of(SET_LAYOUTS, 0))
        return self._live[name]

    def _of(self, handle: Any) -> tuple[LiveSet, list[Binding]]:
        live = self[self._name_of(DESCRIPTOR_SETS, handle)]
        return live, self._trace.set_layouts[live.layout]

    def _descriptor(self, kind: str, info: Any) -> Descriptor:
        if "TEXEL" in kind:
            info = {"bufferView": info}
        elif "_BUFFER" in kind:
            info = info if number(info["buffer"]) else {}
        else:  # What the kind does not use may hold anything.
            used = ("sampler",) * ("SAMPLER" in kind) + ("imageView", "imageLayout") * (kind != "SAMPLER")
            info = {key: info[key] for key in used}
        return to_record(Descriptor, info, self._name_of)

    def written(self, writes: list[Args], layout: list[Binding]) -> Iterator[tuple[int, int, Descriptor]]:
        """Each descriptor that some writes give, after its binding and its element."""
        for write in writes:
            kind = decode_scalar(DescriptorType, write["descriptorType"])
            infos = items(write, keys[0]) if (keys := _keys_of(kind)) else []
            places = _slots(layout, write["dstBinding"], write["dstArrayElement"], len(infos))
            for (binding, element), info in zip(places, infos, strict=False):
                yield binding, element, self._descriptor(kind, info)

    def at(self, address: int, layout: str | None) -> str:
        """The name of the set that a place in a descriptor buffer stands for."""
        name = f"{layout}@{address:#x}"
        self._live.setdefault(name, LiveSet(layout or self._name_of(SET_LAYOUTS, 0), is_in_buffer=True))
        return name

    def template_of(self, args: Args) -> Args:
        """What a push by template does not say itself."""
        template = self._templates.get(number(args.get("descriptorUpdateTemplate")), {})
        return {"pipelineBindPoint": template["pipelineBindPoint"]} if "pipelineBindPoint" in template else {}

    def template_writes(self, args: Args) -> list[Args]:
        data = args.get("pData")
        left, writes = dict(data) if isinstance(data, dict) else {}, []
        for entry in items(
            self._templates.get(number(args.get("descriptorUpdateTemplate")), {}), "pDescriptorUpdateEntries"
        ):
            if keys := _keys_of(decode_scalar(DescriptorType, entry["descriptorType"])):
                count, infos = number(entry["descriptorCount"]), items(left, keys[1])
                writes.append(entry | {keys[0]: infos[:count]})
                left[keys[1]] = infos[count:]
        return writes

    def _write(self, handle: Any, writes: list[Args]) -> None:
        live, layout = self._of(handle)
        for binding, element, descriptor in self.written(writes, layout):
            live.descriptors.setdefault(binding, {})[element] = descriptor
        live.version += 1

    def vkAllocateDescriptorSets(self, args: Args) -> None:
        layouts = items(args["pAllocateInfo"], "pSetLayouts")
        for layout, handle in zip(layouts, items(args, "pDescriptorSets"), strict=False):
            self._live[self._new_name(DESCRIPTOR_SETS, handle)] = LiveSet(self._name_of(SET_LAYOUTS, layout))

    def vkUpdateDescriptorSets(self, args: Args) -> None:
        for write in items(args, "pDescriptorWrites"):
            self._write(write["dstSet"], [write])
        for copy in items(args, "pDescriptorCopies"):
            (source, source_layout), (target, target_layout) = self._of(copy["srcSet"]), self._of(copy["dstSet"])
            count = min(number(copy["descriptorCount"]), _MAX_COPIED)
            taken = _slots(source_layout, copy["srcBinding"], copy["srcArrayElement"], count)
            given = _slots(target_layout, copy["dstBinding"], copy["dstArrayElement"], count)
            for (binding, element), (to_binding, to_element) in zip(taken, given, strict=False):
                if copied := source.descriptors.get(binding, {}).get(element):
                    target.descriptors.setdefault(to_binding, {})[to_element] = copied
            target.version += 1

    def vkCreateDescriptorUpdateTemplate(self, args: Args) -> None:
        self._templates[number(args["pDescriptorUpdateTemplate"])] = args["pCreateInfo"]

    def vkUpdateDescriptorSetWithTemplate(self, args: Args) -> None:
        self._write(args["descriptorSet"], self.template_writes(args))
