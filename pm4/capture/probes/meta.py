"""The probe of the driver's own shaders. The commands that may run them are recorded without the program's own work.

Lowering says which shader each launch of a command is, so the two are paired launch by launch.
"""

import json
from collections.abc import Hashable

from msgspec.structs import replace

from pm4.capture.probes.images import first_of_like_images
from pm4.capture.probes.plan import SPARE_BYTES, Json, Labels, Plan, Results, split
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.registers import Launch, is_launch
from pm4.hardware.generations import Queue
from pm4.lowering.lowered import Lowered
from pm4.lowering.meta.opaque import is_opaque
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.lowering.pipeline.stages import COARSE_SHADING_REGISTERS
from pm4.radv.facts import PipelineFacts
from pm4.radv.meta import MetaShader
from pm4.trace.command import Command
from pm4.trace.commands.image_transfers import CmdCopyBufferToImage
from pm4.trace.commands.passes import CmdClearAttachments, PassCommand
from pm4.trace.commands.queries import CmdCopyQueryPoolResults
from pm4.trace.commands.synchronisation import Synchronising
from pm4.trace.json.to_json import record_json
from pm4.trace.model import Trace
from pm4.trace.work import ClearingTargets, ImageWork, Passing
from pm4.vk.registry import COMPUTE_STAGE

_COMPUTE_REGISTERS = [f"COMPUTE_PGM_RSRC{i}" for i in (1, 2, 3)]


def _may_run_shaders(command: Command, trace: Trace) -> bool:
    if isinstance(command, Synchronising):
        return command.has_images()
    return isinstance(command, CmdCopyQueryPoolResults | CmdCopyBufferToImage) or any(
        isinstance(work, ImageWork | Passing | ClearingTargets) for work in command.work(trace)
    )


class MetaProbes:
    """Adds a probe for each command buffer that is unlike all before it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._seen: set[Hashable] = set()
        self._firsts = first_of_like_images(plan.trace)
        half = SPARE_BYTES // 2
        fill = {"cmd": "vkCmdFillBuffer", "dstBuffer": plan.spare, "data": 0}
        region = {"dstOffset": half, "size": half}
        copy = {"cmd": "vkCmdCopyBuffer", "srcBuffer": plan.spare, "dstBuffer": plan.spare, "regions": [region]}
        plan.submit([*self._step(fill), *self._step(copy)], "compute")

    def _step(self, command: Json) -> list[Json]:
        return self._plan.step(("meta", len(self._plan.labels)), command)

    def _kept(self, name: str) -> list[Command]:
        """Of the commands that do the same to like images, only the first."""
        trace, kept = self._plan.trace, dict[Hashable, Command]()
        for position, command in enumerate(trace.command_buffers[name].commands):
            if command.called() or _may_run_shaders(command, trace):
                is_of_pass = isinstance(command, PassCommand | CmdClearAttachments) or command.called()
                kept.setdefault(position if is_of_pass else self._as_for_first_images(command), command)
        return list(kept.values())

    def _as_for_first_images(self, command: Command) -> tuple[str, ...]:
        """Its JSON in pieces, with each image's name replaced by that of the first like it."""
        pieces = record_json(command).split('"')
        return tuple(map(self._firsts.get, pieces, pieces))

    def _steps(self, commands: list[Command]) -> list[Json]:
        steps = []
        for command in commands:
            given = json.loads(record_json(command))
            if command.called():
                given["commandBuffers"] = [self._secondary(called) for called in command.called()]
            steps += self._step(given)
        return steps

    def _secondary(self, name: str) -> str:
        described = json.loads(record_json(replace(self._plan.trace.command_buffers[name], commands=[])))
        return self._plan.add("commandBuffers", described | {"commands": self._steps(self._kept(name))})

    def add(self, name: str) -> None:
        queue, commands = self._plan.trace.queue(name), self._kept(name)
        if (
            commands
            and queue is not Queue.SDMA
            and (key := (queue, *map(self._as_for_first_images, commands))) not in self._seen
        ):
            self._seen.add(key)
            self._plan.submit(self._steps(commands), self._plan.trace.command_buffers[name].queue)


def _facts(results: Results, launch: Launch, pipeline: GraphicsPipeline | None) -> PipelineFacts:
    if pipeline is None:
        code = results.code(launch, results.value(launch, "COMPUTE_PGM_LO"))
        registers = {name: results.value(launch, name) for name in _COMPUTE_REGISTERS if results.table.find(name)}
        wave_size = dispatch_state(launch).wave_size or 64
        return PipelineFacts([replace(code, stages=COMPUTE_STAGE, wave_size=wave_size)], registers)
    table = results.table
    names = [
        table.at(table[write.first].offset + 4 * i).name for write in pipeline.writes for i in range(len(write.values))
    ]
    programs = [
        replace(results.code(launch, results.value(launch, program.code_register)), stages=program.facts.stages)
        for program in pipeline.all_programs
    ]
    kept = [name for name in (*names, "DB_SHADER_CONTROL", "SPI_PS_INPUT_ENA") if "_PGM_LO_" not in name]
    kept += [name for name in COARSE_SHADING_REGISTERS if table.find(name) and results.value(launch, name)]
    return PipelineFacts(programs, {name: results.value(launch, name) for name in kept})


def read_meta_shaders(results: Results, lowered: Lowered, labels: Labels) -> dict[MetaShader, PipelineFacts]:
    """The facts of each shader that was run. `lowered` is the probes' own lowering."""
    found = {}
    for label, packets in split(lowered, lambda packet: packet, labels).items():
        expected = [packet for packet in packets if is_launch(packet.name) or is_opaque(packet)]
        launches = results.steps[label].launches if label in results.steps else []
        names = ["DISPATCH_DIRECT" if is_opaque(packet) else packet.name for packet in expected]
        if names == [launch.packet.name for launch in launches]:
            for packet, launch in zip(expected, launches, strict=True):
                if packet.origin and (shader := packet.origin.meta) and shader not in found and not is_opaque(packet):
                    found[shader] = _facts(results, launch, lowered.meta_pipelines.get(shader))
    return found
