"""One recorded `vkCmd` call as a command of a trace."""

from pm4.importers.calls.objects import RecordedObjects
from pm4.importers.calls.records import flattened, to_record
from pm4.importers.calls.values import Args, items, number
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands import record_of
from pm4.trace.commands.binding import CmdBindDescriptorSets, CmdPushDescriptorSet, DescriptorWrite
from pm4.trace.commands.queries import QueryCommand
from pm4.trace.record import PIPELINE_LAYOUTS, fields_of
from pm4.trace.scalars import BindPoint, mask_of
from pm4.vk.registry import BIND_POINT, SHADER_STAGE, STAGES_OF_BIND_POINT, core_name

# These are imported as the commands that they extend.
OTHER_FORMS = {
    "vkCmdBindDescriptorSets2": "vkCmdBindDescriptorSets",
    "vkCmdPushConstants2": "vkCmdPushConstants",
    "vkCmdPushDescriptorSet2": "vkCmdPushDescriptorSet",
    "vkCmdPushDescriptorSetWithTemplate": "vkCmdPushDescriptorSet",
    "vkCmdPushDescriptorSetWithTemplate2": "vkCmdPushDescriptorSet",
    "vkCmdSetDepthBias2": "vkCmdSetDepthBias",
    "vkCmdEndRendering2": "vkCmdEndRendering",
    "vkCmdDrawIndirectCountAMD": "vkCmdDrawIndirectCount",
    "vkCmdDrawIndexedIndirectCountAMD": "vkCmdDrawIndexedIndirectCount",
    "vkCmdDebugMarkerEnd": "vkCmdEndDebugUtilsLabelEXT",
    "vkCmdDebugMarkerBegin": "vkCmdBeginDebugUtilsLabelEXT",
    "vkCmdDebugMarkerInsert": "vkCmdInsertDebugUtilsLabelEXT",
}
DESCRIPTOR_BUFFER_CALLS = (
    "vkCmdBindDescriptorBuffers",
    "vkCmdSetDescriptorBufferOffsets",
    "vkCmdSetDescriptorBufferOffsets2",
    "vkCmdBindDescriptorBufferEmbeddedSamplers",
    "vkCmdBindDescriptorBufferEmbeddedSamplers2",
)


def imported_as(call: str) -> str:
    return OTHER_FORMS.get(core_name(call), call)


def _bind_points(args: Args) -> list[int]:
    """Those of a command that has any. The newer forms give only stages, which may be of both."""
    if "pipelineBindPoint" in args:
        return [mask_of(BIND_POINT, args["pipelineBindPoint"])]
    stages = mask_of(SHADER_STAGE, args.get("stageFlags", "COMPUTE"))
    return [point for point, own in STAGES_OF_BIND_POINT.items() if stages & own] or [-1]


def to_commands(objects: RecordedObjects, call: str, args: Args) -> list[Command]:
    kind = record_of(imported_as(call))
    if kind is None:
        return [NotLowered(call, False)]
    args = flattened(kind, args)
    if "WithTemplate" in call:
        args = objects.sets.template_of(args) | args
    if "pMarkerName" in args:
        args = args | {"pLabelName": args["pMarkerName"]}
    if "pipelineBindPoint" not in fields_of(kind):
        return [_to_command(objects, call, kind, args)]
    return [
        _to_command(objects, call, kind, args | {"pipelineBindPoint": point})
        if point in STAGES_OF_BIND_POINT
        else NotLowered(call, False)
        for point in _bind_points(args)
    ]


def _to_command(objects: RecordedObjects, call: str, kind: type[Command], args: Args) -> Command:
    cmd = imported_as(call)
    if kind is CmdPushDescriptorSet:
        if "layout" not in args:
            return NotLowered(call, False)
        pushing = to_record(CmdPushDescriptorSet, args, objects.name, cmd=cmd, descriptor_writes=[])
        return _pushed(objects, pushing, call, args)
    command = to_record(kind, args, objects.name, cmd=cmd)
    if isinstance(command, QueryCommand) and command.query_pool not in objects.trace.query_pools:
        return NotLowered(call, False)
    return command


def of_descriptor_buffers(objects: RecordedObjects, call: str, args: Args, addresses: dict[int, int]) -> list[Command]:
    """To RADV a place in a descriptor buffer is a set's address. Embedded samplers are compiled into the shaders."""
    if call == "vkCmdBindDescriptorBuffers":
        addresses.update(enumerate(number(each["address"]) for each in items(args, "pBindingInfos")))
    if "Offsets" not in call:
        return []
    args = args.get("pSetDescriptorBufferOffsetsInfo") or args
    layout, first = objects.name(PIPELINE_LAYOUTS, args["layout"]), number(args["firstSet"])
    places = zip(
        objects.trace.pipeline_layouts[layout].set_layouts[first:],
        items(args, "pBufferIndices"),
        items(args, "pOffsets"),
        strict=False,
    )
    sets: list[str | None] = [
        objects.sets.at(addresses.get(number(index), 0) + number(offset), each) for each, index, offset in places
    ]
    return [
        CmdBindDescriptorSets("vkCmdBindDescriptorSets", sets, layout, first, pipeline_bind_point=BindPoint(point))
        if point in STAGES_OF_BIND_POINT
        else NotLowered(f"{call}EXT", False)
        for point in _bind_points(args)
    ]


def _pushed(objects: RecordedObjects, command: CmdPushDescriptorSet, call: str, args: Args) -> Command:
    """A write may run on into the next binding, so each descriptor gets one of its own."""
    layout = objects.trace.bindings(command.layout, command.set)
    if not layout:
        return NotLowered(call, False)
    writes = objects.sets.template_writes(args) if "WithTemplate" in call else items(args, "pDescriptorWrites")
    command.descriptor_writes = [DescriptorWrite.of(*each) for each in objects.sets.written(writes, layout)]
    return command
