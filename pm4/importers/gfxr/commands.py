"""One recorded `vkCmd` call as a command of a trace."""

from typing import Any

from pm4.importers.gfxr.call_ids import OTHER_FORMS
from pm4.importers.gfxr.objects import Args, Objects, blob, items, number
from pm4.support import dwords
from pm4.trace.commands import COMMANDS, core_name
from pm4.trace.scalars import mask_of
from pm4.vk import registry

_HANDLES = {
    "pipeline": "pipeline", "layout": "layout", "buffer": "buffer", "srcBuffer": "buffer", "dstBuffer": "buffer",
    "event": "event", "queryPool": "pool",
}  # fmt: skip
_NUMBERS = {
    "firstSet", "set", "offset", "dstOffset", "srcOffset", "size", "data", "query", "firstQuery", "queryCount",
    *(f"{what}{axis}" for what in ("groupCount", "baseGroup") for axis in "XYZ"),
}  # fmt: skip
_MASKS = {
    "srcStageMask",
    "dstStageMask",
    "srcAccessMask",
    "dstAccessMask",
    "stageMask",
    "pipelineStage",
    "stage",
    "flags",
}
_LISTS = {
    "pMemoryBarriers": "memoryBarriers", "pBufferMemoryBarriers": "bufferMemoryBarriers",
    "pImageMemoryBarriers": "imageMemoryBarriers", "pRegions": "regions", "pDependencyInfos": "dependencyInfos",
}  # fmt: skip
_INFO_STRUCTS = (
    "pDependencyInfo", "pCopyBufferInfo", "pConditionalRenderingBegin", "pLabelInfo", "pBindDescriptorSetsInfo",
    "pPushConstantsInfo", "pPushDescriptorSetInfo",
)  # fmt: skip


def not_lowered(name: str) -> Args:
    return {"cmd": name, "lowered": False}


def _fields(objects: Objects, args: Args) -> Args:
    fields: Args = {}
    for key, value in args.items():
        if key in _NUMBERS:
            fields[key] = number(value)
        elif key in _HANDLES:
            fields[key] = objects.name(_HANDLES[key], value)
        elif key in _MASKS:
            fields[key] = value
        elif key in _LISTS and value:
            fields[_LISTS[key]] = [_fields(objects, each) for each in value]
    return fields


def _dwords(data: Any, size: int) -> list[int | None]:
    given = blob(data)
    return [None] * (min(size, 1 << 16) // 4) if given is None else list(dwords.unpack(given))


def _is_for_compute(args: Args) -> bool:
    if "pipelineBindPoint" in args:
        return mask_of(registry.BIND_POINT, args["pipelineBindPoint"]) == registry.COMPUTE_BIND_POINT
    return bool(mask_of(registry.SHADER_STAGE, args.get("stageFlags", "COMPUTE")) & registry.COMPUTE_STAGE)


def to_command(objects: Objects, name: str, args: Args) -> Args:
    """Descriptor sets and secondaries stay as live objects: what they hold counts only at the submit."""
    cmd = OTHER_FORMS.get(core_name(name), name)
    core = core_name(cmd)
    if core not in COMMANDS:
        return not_lowered(name)
    for key in _INFO_STRUCTS:
        if key in args:
            args = args | args[key]
    if core != "vkCmdPushConstants" and not _is_for_compute(args):
        return not_lowered(name)
    command: Args = {"cmd": cmd, **_fields(objects, args)}
    if "queryPool" in command and command["queryPool"] not in objects.sections["queryPools"]:
        return not_lowered(name)
    if core == "vkCmdPushConstants":
        command.update(values=_dwords(args["pValues"], command.pop("size")), stageFlags=args["stageFlags"])
    elif core == "vkCmdUpdateBuffer":
        command["data"] = _dwords(args["pData"], number(args["dataSize"]))
    elif core == "vkCmdBindDescriptorSets":
        command["descriptorSets"] = [
            objects.live_set(each) if number(each) else None for each in items(args, "pDescriptorSets")
        ]
        command["dynamicOffsets"] = items(args, "pDynamicOffsets")
    elif core == "vkCmdPushDescriptorSet":
        layouts = objects.sections["pipelineLayouts"][command["layout"]]["setLayouts"][command["set"] :]
        if not layouts or not objects.sections["setLayouts"].get(layouts[0]):
            return not_lowered(name)
        writes = objects.template_writes(args) if "WithTemplate" in name else items(args, "pDescriptorWrites")
        command["descriptorWrites"] = [
            {"dstBinding": binding, "dstArrayElement": element, "bufferInfo": [written]}
            for binding, element, written in objects.buffer_writes(writes, layouts[0])
        ]
    elif core.startswith("vkCmdWaitEvents"):
        command["events"] = [objects.name("event", each) for each in items(args, "pEvents")]
    elif core == "vkCmdExecuteCommands":
        command["commandBuffers"] = items(args, "pCommandBuffers")
    elif "pLabelName" in args:
        command["labelName"] = args["pLabelName"] or ""
    return command
