"""One recorded `vkCmd` call as a command of a trace."""

from pm4.importers.gfxr.objects import RecordedObjects
from pm4.importers.gfxr.records import flattened, to_record
from pm4.importers.gfxr.values import Args, items
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands import record_of
from pm4.trace.commands.binding import CmdPushConstants, CmdPushDescriptorSet, DescriptorWrite
from pm4.trace.commands.queries import QueryCommand
from pm4.trace.scalars import mask_of
from pm4.vk.registry import BIND_POINT, SHADER_STAGE, STAGES_OF_BIND_POINT, core_name

# These are imported as the commands that they extend.
OTHER_FORMS = {
    "vkCmdBindDescriptorSets2": "vkCmdBindDescriptorSets",
    "vkCmdPushConstants2": "vkCmdPushConstants",
    "vkCmdPushDescriptorSet2": "vkCmdPushDescriptorSet",
    "vkCmdPushDescriptorSetWithTemplate": "vkCmdPushDescriptorSet",
}


def imported_as(call: str) -> str:
    return OTHER_FORMS.get(core_name(call), call)


def _bind_point(args: Args) -> int | None:
    """That of a command that has one. The newer forms give only stages."""
    if "pipelineBindPoint" in args:
        return mask_of(BIND_POINT, args["pipelineBindPoint"])
    stages = mask_of(SHADER_STAGE, args.get("stageFlags", "COMPUTE"))
    return next((point for point, own in STAGES_OF_BIND_POINT.items() if stages & own), None)


def to_command(objects: RecordedObjects, call: str, args: Args) -> Command:
    cmd = imported_as(call)
    kind = record_of(cmd)
    if kind is None:
        return NotLowered(call, False)
    args = flattened(kind, args)
    if kind is not CmdPushConstants:
        args = args | {"pipelineBindPoint": _bind_point(args)}
        if args["pipelineBindPoint"] not in STAGES_OF_BIND_POINT:
            return NotLowered(call, False)
    if kind is CmdPushDescriptorSet:
        return _pushed(
            objects, to_record(CmdPushDescriptorSet, args, objects.name, cmd=cmd, descriptor_writes=[]), call, args
        )
    command = to_record(kind, args, objects.name, cmd=cmd)
    if isinstance(command, QueryCommand) and command.query_pool not in objects.trace.query_pools:
        return NotLowered(call, False)
    return command


def _pushed(objects: RecordedObjects, command: CmdPushDescriptorSet, call: str, args: Args) -> Command:
    """A write may run on into the next binding, so each descriptor gets one of its own."""
    layout = objects.trace.bindings(command.layout, command.set)
    if not layout:
        return NotLowered(call, False)
    writes = objects.sets.template_writes(args) if "WithTemplate" in call else items(args, "pDescriptorWrites")
    command.descriptor_writes = [DescriptorWrite.of(*each) for each in objects.sets.written(writes, layout)]
    return command
