"""The C source of the layer's tables and wrappers, generated from vk.xml. native.h declares their types."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from pm4.vk.layouts import item_size, layout_of
from pm4.vk.registry import DESCRIPTOR_TYPE, TABLES, Member, members_of

_KINDS = {"f": "FLOAT", "d": "FLOAT", "b": "SIGNED", "h": "SIGNED", "i": "SIGNED", "q": "SIGNED", "next": "NEXT"}
_C_TYPES = {"f": "float", "I": "uint32_t", "i": "uint32_t", "H": "uint16_t"}
_LENGTH = re.compile(r"\(?(?P<name>[A-Za-z]\w*)?(?:->(?P<inner>\w+))?\+?(?P<added>\d+)?\)?(?:/(?P<divisor>\d+))?")
_NO_PLACE = "{0,-1,0}"
# Bytes under any other name are bulk data, such as a pipeline cache's, and are left out.
_KEPT_BYTES = ("pCode", "pValues", "pData", "pDescriptor", "pIdentifier")
_OWN_FUNCTIONS = ("vkCreateDevice", "vkGetInstanceProcAddr", "vkGetDeviceProcAddr")
_ROLES = {
    "vkBeginCommandBuffer": "BEGIN",
    "vkEndCommandBuffer": "END",
    "vkCreateDescriptorUpdateTemplate(KHR)?": "CREATE_TEMPLATE",
    "vkGetQueryPoolResults": "QUERY_RESULTS",
    r"vkCmd(DrawMeshTasks|Execute|CopyBufferToImage|CopyImage)\w*": "COMMAND_WITH_GANG",
    r"vkCmd\w+": "COMMAND",
    r"vk(Destroy|Free|QueueSubmit|QueuePresent|QueueBindSparse|Signal|SetEvent)\w*": "LOGGED_BEFORE",
}
_IMAGE_TYPES = "SAMPLER COMBINED_IMAGE_SAMPLER SAMPLED_IMAGE STORAGE_IMAGE INPUT_ATTACHMENT"
# The commonest pointers that Vulkan may ignore: the member that decides, and the values with which they count.
_USED_WHEN = {
    ("VkWriteDescriptorSet", "pImageInfo"): _IMAGE_TYPES,
    (
        "VkWriteDescriptorSet",
        "pBufferInfo",
    ): "UNIFORM_BUFFER STORAGE_BUFFER UNIFORM_BUFFER_DYNAMIC STORAGE_BUFFER_DYNAMIC",
    ("VkWriteDescriptorSet", "pTexelBufferView"): "UNIFORM_TEXEL_BUFFER STORAGE_TEXEL_BUFFER",
    ("VkDescriptorSetLayoutBinding", "pImmutableSamplers"): "SAMPLER COMBINED_IMAGE_SAMPLER",
}


class _Tables:
    """Writes the C tables from which the layer learns each call's and struct's layout."""

    def __init__(self) -> None:
        types = TABLES["structure_types"]
        self._structs = sorted(TABLES["structs"], key=lambda name: types.get(name, 0))
        self._numbers = {name: i for i, name in enumerate(self._structs)}

    def _place(self, owner: str, offsets: Mapping[str, int], name: str | None, inner: str | None = None) -> str:
        member = next((member for member in members_of(owner) if member.name == name), None)
        if member is None:
            return _NO_PLACE
        if inner and member.struct:
            kind = next(field.type for field in members_of(member.struct) if field.name == inner)
            return f"{{{offsets[member.name]},{layout_of(member.struct).offsets[inner]},{item_size(kind)}}}"
        return f"{{{offsets[member.name]},{0 if member.type[0] == '*' else -1},{item_size(member.type.lstrip('*'))}}}"

    def _member(self, owner: str, member: Member, offsets: Mapping[str, int], cases: Sequence[int]) -> str:
        is_call, base = owner.startswith("vk"), member.type.lstrip("*")
        array = 0 if is_call else member.array  # A call passes an array as a pointer.
        pointers = member.type.count("*") - bool(array)
        kind = _KINDS.get(base, "UNSIGNED")
        if member.struct:
            kind = "STRUCT"
        elif member.is_handle or member.name in ("objectHandle", "object"):
            kind = "HANDLE"
        elif member.is_text or (base == "B" and "*" in member.type) or member.name == "pCode":
            kind = "CHARACTER" if member.is_text else "BYTE"
        elif member.name == "return" and base == "I":
            kind = "SIGNED"
        length = _LENGTH.fullmatch("codeSize" if member.name == "pCode" else member.length)
        assert length, member
        selector, may_dangle = member.selector, member.may_dangle or (member.is_output and not is_call)
        if used_when := _USED_WHEN.get((owner, member.name)):
            selector, may_dangle = "descriptorType", False
            cases = [DESCRIPTOR_TYPE.value(name) for name in used_when.split()]
        is_bulk = (
            member.name not in _KEPT_BYTES or (member.is_output and member.name == "pData") or "LayerSetting" in owner
        )
        flags = {
            "IS_OUTPUT": member.is_output and is_call,
            "MAY_DANGLE": may_dangle,
            "IS_BULK": kind == "BYTE" and pointers and is_bulk,
            "IS_TEMPLATE_DATA": member.name == "pData" and "WithTemplate" in owner,
        }
        fields = (
            json.dumps(f'"{member.name}":'),
            kind,
            pointers,
            "|".join(name for name, is_set in flags.items() if is_set) or 0,
            member.bits,
            layout_of(owner).shifts.get(member.name, 0) if member.bits else 0,
            offsets[member.name],
            1 if kind == "BYTE" else item_size(base),
            array,
            self._numbers.get(base, 0),
            self._place(owner, offsets, length["name"], length["inner"]),
            self._place(owner, offsets, member.stride),
            self._place(owner, offsets, selector),
            length["added"] or (member.array if is_call else 0),
            length["divisor"] or 1,
            f"(const uint32_t[]){{{','.join(map(str, (len(cases), *cases)))}}}" if cases else 0,
        )
        return "{" + ",".join(map(str, fields)) + "}"

    def _layout(self, name: str, offsets: Mapping[str, int], size: int) -> str:
        members = members_of(name)
        cases = TABLES["unions"].get(name, [()] * len(members))
        if name == "VkClearColorValue":  # As integers, its bits cannot change on the way.
            members, cases = members[-1:], [()]
        rows = ",\n".join(self._member(name, member, offsets, own) for member, own in zip(members, cases, strict=True))
        kind, is_union = TABLES["structure_types"].get(name, 0), int(name in TABLES["unions"])
        return f"{{(const struct member[]){{\n{rows}}},{len(members)},{size},{kind},{is_union}}}"

    def _command(self, name: str) -> str:
        members = members_of(name)
        layout = self._layout(name, {member.name: 8 * i for i, member in enumerate(members)}, 8 * len(members))
        role = next((role for pattern, role in _ROLES.items() if re.fullmatch(pattern, name)), "PLAIN")
        wrapper = f"wrap_{name}" if _is_wrapped(name) else 0
        return f'{{"{name}",{layout},{role},{int(members[-1].name == "return")},{wrapper}}}'

    def source(self) -> Iterator[str]:
        calls = sorted(TABLES["calls"])
        yield '#include "native.h"\n#pragma GCC optimize("O0")'
        yield "static uint64_t bits(float value) { uint32_t word; memcpy(&word, &value, 4); return word; }"
        yield from (_wrapper(name, index) for index, name in enumerate(calls) if _is_wrapped(name))
        layouts = (self._layout(name, layout_of(name).offsets, layout_of(name).size) for name in self._structs)
        yield "const struct layout layouts[] = {\n" + ",\n".join(layouts) + "};"
        yield "const struct command commands[] = {\n" + ",\n".join(map(self._command, calls)) + "};"
        yield "const size_t layout_count = COUNT(layouts), command_count = COUNT(commands);"
        yield f"const uint16_t image_info_layout = {self._numbers['VkDescriptorImageInfo']};"
        yield f"const uint16_t buffer_info_layout = {self._numbers['VkDescriptorBufferInfo']};"


def _is_wrapped(name: str) -> bool:
    """Whether its first parameter says which instance or device it is for."""
    first = members_of(name)[0].name
    return first in ("instance", "physicalDevice", "device", "queue", "commandBuffer") and name not in _OWN_FUNCTIONS


def _wrapper(name: str, index: int) -> str:
    types = [_C_TYPES.get(member.type, "uint64_t") for member in members_of(name) if member.name != "return"]
    parameters = ",".join(f"{kind} a{i}" for i, kind in enumerate(types))
    slots = ",".join(f"bits(a{i})" if kind == "float" else f"a{i}" for i, kind in enumerate(types))
    result = _C_TYPES.get(members_of(name)[-1].type, "uint64_t")
    result = result if members_of(name)[-1].name == "return" else "uint64_t"
    call = (
        f"(({result}(*)({','.join(types)}))enter(&call,{index},slots))({','.join(f'a{i}' for i in range(len(types)))})"
    )
    return (
        f"static uint64_t wrap_{name}({parameters}) {{ struct call call; uint64_t slots[] = {{{slots},0}};"
        f" slots[{len(types)}] = {call}; return leave(&call); }}"
    )


def tables_source() -> str:
    return "\n".join(_Tables().source()) + "\n"
