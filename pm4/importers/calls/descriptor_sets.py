"""A recorded program's descriptor sets, whose contents change as it runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.records import Namer, to_record
from pm4.importers.calls.values import Args, blob, items, next_chain, number
from pm4.support import dwords
from pm4.support.errors import LimitError
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Binding, Descriptor, DescriptorSet
from pm4.trace.record import DESCRIPTOR_SETS, SET_LAYOUTS
from pm4.trace.scalars import U64, DescriptorType, decode_scalar

_MAX_ELEMENTS = 1 << 23  # As many as RADV allows in a set.
_NULL = Descriptor()
# For each kind of descriptor: where a write has it, and where a template's data has it.
_BUFFERS, _TEXELS, _IMAGES = (
    ("pBufferInfo", "bufferInfos"),
    ("pTexelBufferView", "bufferViews"),
    ("pImageInfo", "imageInfos"),
)


_USED_BY = {"SAMPLER": ("sampler",), "COMBINED_IMAGE_SAMPLER": ("sampler", "imageView", "imageLayout")}


@dataclass(eq=False)
class LiveSet:
    """A set as the program has written it so far. A submit sees a snapshot, which later writes leave alone."""

    name: str
    layout: str
    address: int | None = None  # Of one in a descriptor buffer.
    _bindings: dict[int, list[Descriptor]] = field(default_factory=dict)
    _unshared: set[int] = field(default_factory=set)  # The bindings whose lists no snapshot has.
    _version: int = 0
    _snapshot: tuple[str, DescriptorSet] | None = None
    _has_been_seen: bool = False

    def read(self, binding: int, element: int) -> Descriptor | None:
        elements = self._bindings.get(binding, [])
        return elements[element] if element < len(elements) else None

    def write(self, binding: int, first: int, descriptors: Sequence[Descriptor]) -> None:
        if binding not in self._unshared:
            self._bindings[binding] = list(self._bindings.get(binding, ()))
            self._unshared.add(binding)
        elements, end = self._bindings[binding], first + len(descriptors)
        if end > _MAX_ELEMENTS:
            raise LimitError(f"a binding has more than the limit of {_MAX_ELEMENTS:,} descriptors")
        elements += [_NULL] * (first - len(elements))
        elements[first:end] = descriptors

    def end_update(self) -> None:
        self._version += 1
        self._snapshot = None

    def snapshot(self) -> tuple[str, DescriptorSet]:
        """The set as it is now, with a name for that state. Bindings that stay the same are shared between states."""
        if self._snapshot is None:
            name = f"{self.name}@{self._version}" if self._has_been_seen else self.name
            described = DescriptorSet(
                dict(self._bindings), self.layout, self.address is not None, U64(self.address or 0)
            )
            self._snapshot, self._has_been_seen = (name, described), True
            self._unshared.clear()
        return self._snapshot


def _runs(layout: list[Binding], binding: Any, element: Any, count: int) -> Iterator[tuple[int, range]]:
    """The elements that an update reaches: past one binding's end it goes on in the next."""
    element = number(element)
    for described in layout:
        if described.binding >= number(binding):
            if taken := range(element, min(described.descriptor_count, element + count)):
                yield described.binding, taken
            element, count = max(element - described.descriptor_count, 0), count - len(taken)


def _slots(layout: list[Binding], binding: Any, element: Any, count: int) -> Iterator[tuple[int, int]]:
    return ((reached, i) for reached, taken in _runs(layout, binding, element, count) for i in taken)


def _keys_of(kind: str) -> tuple[str, str] | None:
    if "TEXEL" in kind:
        return _TEXELS
    if "_BUFFER" in kind:
        return _BUFFERS
    return _IMAGES if kind.endswith(("IMAGE", "SAMPLER", "ATTACHMENT")) else None


class RecordedSets:
    """Methods are named after the calls that they take."""

    def __init__(self, trace: Trace, name_of: Namer, names: HandleNames) -> None:
        self._trace = trace
        self._name_of = name_of
        self._names = names
        self._live: dict[str, LiveSet] = {}
        self._of_pool: dict[int, dict[str, None]] = defaultdict(dict)
        self._templates: dict[int, Args] = {}

    def __getitem__(self, name: str) -> LiveSet:
        if name not in self._live:
            self._live[name] = LiveSet(name, self._name_of(SET_LAYOUTS, 0))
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
            used = _USED_BY.get(kind, ("imageView", "imageLayout"))
            info = {key: info[key] for key in used}
        return to_record(Descriptor, info, self._name_of)

    def _descriptors(self, kind: str, infos: list[Any]) -> list[Descriptor]:
        """A bindless set may name one thing many times, and then holds the very same record."""
        if len(infos) == 1 or "TEXEL" in kind:
            return [self._descriptor(kind, info) for info in infos]
        keys = list(map(tuple, map(dict.values, infos)))
        made = {key: self._descriptor(kind, info) for key, info in dict(zip(keys, infos, strict=True)).items()}
        return list(map(made.__getitem__, keys))

    def written(self, writes: list[Args], layout: list[Binding]) -> Iterator[tuple[int, int, list[Descriptor]]]:
        """Each run of descriptors that some writes give, after its binding and its first element."""
        for write in writes:
            kind = decode_scalar(DescriptorType, write["descriptorType"])
            if kind in ("INLINE_UNIFORM_BLOCK", "ACCELERATION_STRUCTURE"):
                yield from ((binding, element, [given]) for binding, element, given in self._chained(write, layout))
                continue
            infos, done = items(write, keys[0]) if (keys := _keys_of(kind)) else [], 0
            for binding, taken in _runs(layout, write["dstBinding"], write["dstArrayElement"], len(infos)):
                yield binding, taken.start, self._descriptors(kind, infos[done : done + len(taken)])
                done += len(taken)

    def _chained(self, write: Args, layout: list[Binding]) -> Iterator[tuple[int, int, Descriptor]]:
        """The elements of an inline uniform block are bytes, so every fourth gets a dword."""
        for link in next_chain(write):
            data, handles = blob(link.get("pData")) or b"", items(link, "pAccelerationStructures")
            given = [Descriptor(data=[word]) for word in dwords.unpack(data)]
            given += [to_record(Descriptor, {"accelerationStructure": handle}, self._name_of) for handle in handles]
            places = _slots(layout, write["dstBinding"], write["dstArrayElement"], len(data) or len(given))
            for (binding, element), descriptor in zip(islice(places, 0, None, 4 if data else 1), given, strict=False):
                yield binding, element, descriptor

    def at(self, address: int, layout: str | None) -> str:
        """The name of the set that a place in a descriptor buffer stands for."""
        name = f"{layout}@{address:#x}"
        self._live.setdefault(name, LiveSet(name, layout or self._name_of(SET_LAYOUTS, 0), address))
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
        for binding, first, descriptors in self.written(writes, layout):
            live.write(binding, first, descriptors)
        live.end_update()

    def vkAllocateDescriptorSets(self, args: Args) -> None:
        layouts = items(args["pAllocateInfo"], "pSetLayouts")
        for layout, handle in zip(layouts, items(args, "pDescriptorSets"), strict=False):
            name = self._names.new(DESCRIPTOR_SETS, handle)
            self._live[name] = LiveSet(name, self._name_of(SET_LAYOUTS, layout))
            self._of_pool[number(args["pAllocateInfo"].get("descriptorPool"))][name] = None

    def vkFreeDescriptorSets(self, args: Args) -> None:
        for handle in items(args, "pDescriptorSets"):
            name = self._names.known(DESCRIPTOR_SETS, handle) or ""
            self._live.pop(name, None)
            self._of_pool[number(args["descriptorPool"])].pop(name, None)

    def vkResetDescriptorPool(self, args: Args) -> None:
        for name in self._of_pool.pop(number(args["descriptorPool"]), ()):
            self._live.pop(name, None)

    vkDestroyDescriptorPool = vkResetDescriptorPool

    def vkUpdateDescriptorSets(self, args: Args) -> None:
        for write in items(args, "pDescriptorWrites"):
            self._write(write["dstSet"], [write])
        for copy in items(args, "pDescriptorCopies"):
            (source, source_layout), (target, target_layout) = self._of(copy["srcSet"]), self._of(copy["dstSet"])
            count = min(number(copy["descriptorCount"]), _MAX_ELEMENTS)
            taken = _slots(source_layout, copy["srcBinding"], copy["srcArrayElement"], count)
            given = _slots(target_layout, copy["dstBinding"], copy["dstArrayElement"], count)
            for (binding, element), (to_binding, to_element) in zip(taken, given, strict=False):
                if copied := source.read(binding, element):
                    target.write(to_binding, to_element, [copied])
            target.end_update()

    def vkCreateDescriptorUpdateTemplate(self, args: Args) -> None:
        self._templates[number(args["pDescriptorUpdateTemplate"])] = args["pCreateInfo"]

    def vkUpdateDescriptorSetWithTemplate(self, args: Args) -> None:
        self._write(args["descriptorSet"], self.template_writes(args))
