"""The driver's own shaders. The commands that may run them are recorded again, without the program's own work.

Lowering says which shader each launch of a command is, so the two are paired launch by launch.
"""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from pm4.capture.graphics_probes.steps import Json, Plan, Results, split
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.registers import Launch
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.trace.captured_facts import KnownCode
from pm4.trace.command import Command
from pm4.trace.commands.queries import CmdCopyQueryPoolResults
from pm4.trace.commands.synchronisation import Synchronising
from pm4.trace.model import Trace
from pm4.trace.work import ClearingTargets, ImageWork, Passing

_COMPUTE_REGISTERS = [f"COMPUTE_PGM_RSRC{i}" for i in (1, 2, 3)]


def _may_run_shaders(command: Command, trace: Trace) -> bool:
    if isinstance(command, Synchronising):
        return command.has_images()
    return isinstance(command, CmdCopyQueryPoolResults) or any(
        isinstance(each, ImageWork | Passing | ClearingTargets) for each in command.work(trace)
    )


def add_own_work(plan: Plan) -> None:
    trace, seen = plan.trace, set[str]()

    def kept(name: str) -> list[tuple[Command, Json]]:
        both = zip(trace.command_buffers[name].commands, plan.document["commandBuffers"][name]["commands"], strict=True)
        return [each for each in both if each[0].called() or _may_run_shaders(each[0], trace)]

    def steps(name: str) -> list[Json]:
        commands = []
        for command, given in kept(name):
            called = [
                plan.add("commandBuffers", plan.document["commandBuffers"][each] | {"commands": steps(each)})
                for each in command.called()
            ]
            commands += plan.step(
                ("own work", len(plan.labels)), given | ({"commandBuffers": called} if called else {})
            )
        return commands

    for name in (each for submit in trace.submits for each in submit.command_buffers):
        if (commands := kept(name)) and (key := repr((trace.queue(name), commands))) not in seen:
            seen.add(key)
            plan.submit(steps(name), str(trace.queue(name)))


def _known(results: Results, launch: Launch, pipeline: GraphicsPipeline | None) -> tuple[list[int], KnownCode]:
    if pipeline is None:
        address, code = results.code(launch, results.value(launch, "COMPUTE_PGM_LO"))
        registers = {each: results.value(launch, each) for each in _COMPUTE_REGISTERS if results.table.find(each)}
        return [address], replace(code, registers=registers, wave_size=dispatch_state(launch).wave_size)
    table = results.table
    names = [
        table.at(table[each.first].offset + 4 * i).name for each in pipeline.writes for i in range(len(each.values))
    ]
    (first, code), (second, fragment) = (
        results.code(launch, results.value(launch, each)) for each in names if "_PGM_LO_" in each
    )
    registers = {each: results.value(launch, each) for each in (*names, "DB_SHADER_CONTROL") if "_PGM_LO_" not in each}
    return [first, second], replace(code, registers=registers, fragment=replace(fragment, instance=second))


def read_own_work(
    results: Results, lowered: Lowered, labels: Sequence[Hashable]
) -> dict[str, tuple[list[int], KnownCode]]:
    """By the name of each, where its code is and what is known of it. `lowered` is the probes' own lowering."""
    found = {}
    for label, packets in split(lowered, lambda each: each, labels).items():
        programs = [(each.origin.program, each.name) for each in packets if each.origin and each.origin.program]
        launches = results.steps[label].launches if label in results.steps else []
        if [name for _, name in programs] == [each.packet.name for each in launches]:
            for (program, _), launch in zip(programs, launches, strict=True):
                if program not in found and program not in lowered.trace.pipelines:
                    found[program] = _known(results, launch, lowered.graphics_pipelines.get(program))
    return found
