"""One recorded `vkCmd` call as a command of a trace."""

from functools import cache

from pm4.importers.calls.objects import RecordedObjects
from pm4.importers.calls.records import addresses_in, flattened, to_record
from pm4.importers.calls.values import Args, items, number
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands import generated, rays, record_of
from pm4.trace.commands.binding import (
    CmdBindDescriptorBuffers,
    CmdBindDescriptorSets,
    CmdBindPipeline,
    CmdPushDescriptorSet,
    DescriptorWrite,
)
from pm4.trace.commands.control import CmdWriteBufferMarkerAMD
from pm4.trace.commands.generated import Generates
from pm4.trace.commands.queries import QueryCommand
from pm4.trace.record import PIPELINE_LAYOUTS, fields_of
from pm4.trace.scalars import mask_of
from pm4.vk.registry import BIND_POINT, SHADER_STAGE, STAGES_OF_BIND_POINT, core_name

# These are imported as the commands that they extend.
OTHER_FORMS = {
    "vkCmdBindDescriptorSets2": "vkCmdBindDescriptorSets",
    "vkCmdPushConstants2": "vkCmdPushConstants",
    "vkCmdPushDescriptorSet2": "vkCmdPushDescriptorSet",
    "vkCmdPushDescriptorSetWithTemplate": "vkCmdPushDescriptorSet",
    "vkCmdPushDescriptorSetWithTemplate2": "vkCmdPushDescriptorSet",
    "vkCmdWriteBufferMarker2AMD": "vkCmdWriteBufferMarkerAMD",
    "vkCmdSetDepthBias2": "vkCmdSetDepthBias",
    "vkCmdEndRendering2": "vkCmdEndRendering",
    "vkCmdDrawIndirectCountAMD": "vkCmdDrawIndirectCount",
    "vkCmdDrawIndexedIndirectCountAMD": "vkCmdDrawIndexedIndirectCount",
    "vkCmdDebugMarkerEnd": "vkCmdEndDebugUtilsLabelEXT",
    "vkCmdDebugMarkerBegin": "vkCmdBeginDebugUtilsLabelEXT",
    "vkCmdDebugMarkerInsert": "vkCmdInsertDebugUtilsLabelEXT",
}
_WITH_ADDRESSES = (rays.__name__, generated.__name__)
PLACING_CALLS = ("vkCmdSetDescriptorBufferOffsets", "vkCmdSetDescriptorBufferOffsets2")


@cache
def imported_as(call: str) -> str:
    """The command that stands for a call in a trace."""
    return "vkCmdBindDescriptorSets" if core_name(call) in PLACING_CALLS else OTHER_FORMS.get(core_name(call), call)


def _with_bind_point(args: Args) -> Args | None:
    """The parameters in the first form, if they are for one bind point. None if they are for none that is modelled."""
    if "pipelineBindPoint" in args:
        return args if mask_of(BIND_POINT, args["pipelineBindPoint"]) in STAGES_OF_BIND_POINT else None
    stages = mask_of(SHADER_STAGE, args.get("stageFlags", "COMPUTE"))
    points = [point for point, own in STAGES_OF_BIND_POINT.items() if stages & own]
    if not points:
        return None
    return args | {"pipelineBindPoint": points[0], "stageFlags": stages if len(points) > 1 else 0}


def to_command(objects: RecordedObjects, call: str, args: Args, descriptor_buffers: list[int]) -> Command:
    """`descriptor_buffers` has the addresses of those that the command buffer has bound, and is kept up to date."""
    cmd = imported_as(call)
    kind = record_of(cmd)
    if kind is None:
        return NotLowered(call, False)
    given = flattened(kind, args)
    if "WithTemplate" in call:
        given = objects.sets.template_of(given) | given
    if kind is CmdWriteBufferMarkerAMD and "stage" in given:
        given = given | {"pipelineStage": given["stage"]}
    if issubclass(kind, Generates) and (number(given["indirectExecutionSet"]) or "pipeline" not in given):
        return NotLowered(call, False)
    if "pMarkerName" in given:
        given = given | {"pLabelName": given["pMarkerName"]}
    if "pipelineBindPoint" in fields_of(kind):
        if (for_point := _with_bind_point(given)) is None:
            return NotLowered(call, False)
        given = for_point
    if kind is CmdBindDescriptorBuffers and "pBindingInfos" in given:
        descriptor_buffers[:] = [number(info["address"]) for info in items(given, "pBindingInfos")]
    if kind is CmdBindDescriptorSets and "pBufferIndices" in given:
        return to_record(
            kind, given, objects.name, cmd=cmd, descriptor_sets=_placed(objects, given, descriptor_buffers)
        )
    if kind is CmdPushDescriptorSet:
        if "layout" not in given:
            return NotLowered(call, False)
        pushing = to_record(CmdPushDescriptorSet, given, objects.name, cmd=cmd, descriptor_writes=[])
        return _pushed(objects, pushing, call, given)
    command = to_record(kind, given, objects.name, cmd=cmd)
    if kind.__module__ in _WITH_ADDRESSES:
        for place in addresses_in(command):
            objects.memory.tie_to_buffer(place)
    if isinstance(command, CmdBindPipeline | Generates):
        objects.pipelines.use(command.pipeline)
    elif isinstance(command, QueryCommand) and command.query_pool not in objects.trace.query_pools:
        return NotLowered(call, False)
    return command


def _placed(objects: RecordedObjects, args: Args, addresses: list[int]) -> list[str]:
    """The sets that some places in descriptor buffers stand for. To RADV such a place is a set's address."""
    layouts = objects.trace.pipeline_layouts[objects.name(PIPELINE_LAYOUTS, args["layout"])].set_layouts
    places = zip(
        layouts[number(args["firstSet"]) :], items(args, "pBufferIndices"), items(args, "pOffsets"), strict=False
    )
    starts = dict(enumerate(addresses))
    return [objects.sets.at(starts.get(number(index), 0) + number(offset), layout) for layout, index, offset in places]


def _pushed(objects: RecordedObjects, command: CmdPushDescriptorSet, call: str, args: Args) -> Command:
    """A write may run on into the next binding, so each descriptor gets one of its own."""
    layout = objects.trace.bindings(command.layout, command.set)
    if not layout:
        return NotLowered(call, False)
    writes = objects.sets.template_writes(args) if "WithTemplate" in call else items(args, "pDescriptorWrites")
    command.descriptor_writes = [
        DescriptorWrite.of(binding, element, descriptor)
        for binding, first, descriptors in objects.sets.written(writes, layout)
        for element, descriptor in enumerate(descriptors, first)
    ]
    return command
