"""`pm4 explain` as text and as JSON."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from math import prod
from typing import TypeVar

from pm4.analysis.check.sides import has_the_traces_calls
from pm4.analysis.explain.batching import Batching
from pm4.analysis.explain.dispatches import ExplainedDispatch
from pm4.analysis.explain.explain import DumpExplanation, Explanation
from pm4.analysis.explain.overview import PipelineUse
from pm4.analysis.explain.picking import Pick, command_names
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import describe
from pm4.execution.operations import describe_operation, kernel_dispatch
from pm4.execution.registers import Launch
from pm4.lowering.lowered import ESTIMATES, Lowered
from pm4.lowering.submit.ibs import Ib
from pm4.packets.packet import Packet
from pm4.render.code import code_text
from pm4.render.lowered_text import by_command, lowered_text, memory_text, origin_of, rocm_json, rocm_text
from pm4.render.overview import limit_text, occupancy_text, overview_json, overview_parts, part_text
from pm4.render.records import command_json, finding_json
from pm4.render.state import dispatch_json
from pm4.render.stream_text import about
from pm4.render.style import Paint, finding_line, preface, table
from pm4.support.findings import CommandRef, Finding
from pm4.support.text import by, counted, listed, printable

T = TypeVar("T")
_FINDINGS = 4
_EVERYTHING = Pick()
_PICKING = "Details follow. --summary leaves them out, and --command or --pipeline picks some."


def first_of_each(items: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    firsts: dict[Hashable, T] = {}
    for item in items:
        firsts.setdefault(key(item), item)
    return list(firsts.values())


def arithmetic(dispatch: ExplainedDispatch) -> list[str]:
    """From groups to waves, a step on each line."""
    size, items, waves, width = (
        dispatch.workgroup_size,
        dispatch.items_per_group,
        dispatch.waves_per_group,
        dispatch.wave_size,
    )
    if not (size and items and waves and width):
        return ["the recording lacks this shader, so the size of its groups is unknown"]
    lines = [
        f"a group of {by(size)} = {counted(items, 'work-item')} takes ceil({items} / {width})"
        f" = {counted(waves, 'wave')} of {width} lanes"
    ]
    if dispatch.groups is None or dispatch.group_count is None:
        lines.append("the number of groups is read from a buffer when the GPU gets there")
    else:
        lines.append(
            f"{by(dispatch.groups)} = {counted(dispatch.group_count, 'group')}:"
            f" {counted(dispatch.work_items or 0, 'work-item')} in {counted(dispatch.waves or 0, 'wave')}"
        )
    if items % width:
        total = f", {dispatch.idle_lanes:,} in all" if dispatch.idle_lanes else ""
        lines.append(f"the last wave of each group has {counted(-items % width, 'idle lane')}{total}")
    else:
        lines.append("no lane is idle")
    return lines + ([f"each group shares {dispatch.lds_bytes:,} bytes of LDS"] if dispatch.lds_bytes else [])


def _batching_text(paint: Paint, batching: Batching) -> Iterator[str]:
    count, together, apart = batching
    rows = [
        (f"1 submit of {count}", *together[1:]),
        (f"{count} submits of 1", *apart[1:]),
        ("saved", *(b - a for a, b in zip(together[1:], apart[1:], strict=True))),
    ]
    yield from table(paint, ("dispatches", "ring dwords", "IB dwords", "cache flushes", "fences"), rows, "  ")


def _heading(paint: Paint, text: str) -> str:
    return f"\n{paint('bold', f'== {text} ==')}\n"


def about_explanation(explanation: Explanation) -> tuple[str, list[str]]:
    """What it rests on, and what is assumed."""
    lowered, dump, report = explanation.lowered, explanation.dump, explanation.report
    if dump and report:
        verdict = f"the verdict of `pm4 check` is {report.verdict.name}"
        guessed = "reasons" if has_the_traces_calls(lowered.trace, dump) else "commands and reasons"
        inferred = f"{verdict}; the packets are the dump's, and their {guessed} are inferred from the model"
        return about(dump), [*report.assumptions, inferred]
    return f"modelled on {lowered.driver}", [*lowered.assumptions, ESTIMATES]


def _pipeline_names(lowered: Lowered, name: str) -> list[str]:
    title = lowered.trace.title(name)
    return [name, title, title.removeprefix(name).strip(" ()")] if name else []


def _picked(explanation: Explanation, pick: Pick) -> set[CommandRef]:
    lowered = explanation.lowered
    refs = {ref for ib in explanation.ibs for ref, _, _ in by_command(lowered, ib)}
    pipelines = {name: _pipeline_names(lowered, name) for name in {"", *explanation.pipelines_of.values()}}
    pick.refuse_unknown({name for ref in refs for name in command_names(ref)}, set().union(*pipelines.values()))
    return {ref for ref in refs if pick.takes(command_names(ref), pipelines[explanation.pipelines_of.get(ref, "")])}


def _arguments_text(paint: Paint, lowered: Lowered, dispatches: list[ExplainedDispatch]) -> Iterator[str]:
    for dispatch in first_of_each(dispatches, lambda launch: launch.pipeline):
        yield f"\n{paint('good', lowered.trace.title(dispatch.pipeline))}, at {printable(str(dispatch.command))}\n"
        shader = lowered.programs[dispatch.pipeline].shader
        layers = ("code object", "ROCm") if shader and shader.code_object else ("SPIR-V", "Vulkan")
        rows = [argument[:5] for argument in dispatch.arguments]
        yield from (
            table(paint, ("argument", "kernel", *layers, "register"), rows, "  ") if rows else ["  no arguments\n"]
        )


def _submits_text(paint: Paint, lowered: Lowered) -> Iterator[str]:
    for command, ibs in lowered.submissions:
        names = ", ".join(f"{ib.name} ({counted(ib.size, 'dword')})" for ib in ibs)
        yield printable(f"{command} hands over {names}") + "\n"
    first = {lowered.submissions[0].command} if lowered.submissions else set()
    yield from lowered_text(paint, lowered, lowered.rings, is_brief=True, only=first)
    if len(lowered.submissions) > 1:
        yield "and the like for each later submit; `pm4 lower --ring FILE` writes them all\n"


def _pipeline_text(
    paint: Paint, title: str, use: PipelineUse, work: Iterable[tuple[str, Launch | Packet]]
) -> Iterator[str]:
    """Each of its draws or dispatches comes with its place. Like ones share a line."""
    places: dict[str, list[str]] = {}
    for place, launch in work:
        places.setdefault(describe(launch) if isinstance(launch, Launch) else describe_operation(launch), []).append(
            place
        )
    if not places:
        return
    yield f"\n{paint('good', title)}\n"
    for stage in use.stages:
        needs, limit = stage.needs, limit_text(stage)
        counts = f", {needs.vgprs} VGPRs" if needs.vgprs else ""
        yield (
            f"  {stage.stage}, the {stage.job} shader: waves of {needs.wave_size}{counts},"
            f" occupancy {occupancy_text(stage)}{f', limited by {limit}' if limit else ''}\n"
        )
    yield from (printable(f"  {listed(where, 2)}: {text}") + "\n" for text, where in places.items())


def _packet_of(work: Launch | Packet) -> Packet:
    return work.packet if isinstance(work, Launch) else work


def _waves_text(paint: Paint, explanation: Explanation, picked: set[CommandRef] | None) -> Iterator[str]:
    for name, use in explanation.overview.pipelines.items():
        origins = (
            (explanation.origin_at(_packet_of(work_item).buffer, _packet_of(work_item).offset), work_item)
            for work_item in use.work
        )
        work = ((str(at.command), launch) for at, launch in origins if at and (picked is None or at.command in picked))
        if not use.is_compute:
            yield from _pipeline_text(paint, explanation.lowered.trace.title(name), use, work)
    alike: dict[tuple[str, object], list[ExplainedDispatch]] = {}
    for shown in explanation.dispatches:
        if picked is None or shown.command in picked:
            alike.setdefault((shown.pipeline, shown.groups), []).append(shown)
    yield ("\nglobal_id = group_id x local_size + local_id\n" if alike else "")
    for dispatch, *others in alike.values():
        more = f", as do {counted(len(others), 'other')} of this size" if others else ""
        title = printable(explanation.lowered.trace.title(dispatch.pipeline))
        yield f"\n{paint('good', str(dispatch.command))} runs {title}{more}\n"
        yield from (f"  {line}\n" for line in arithmetic(dispatch))
        found = explanation.overview.pipelines.get(dispatch.pipeline)
        for stage in found.stages if found else ():
            limit = limit_text(stage)
            yield f"  its occupancy is {occupancy_text(stage)}{f', limited by {limit}' if limit else ''}\n"


def _code_text(paint: Paint, explanation: Explanation, picked: set[CommandRef] | None) -> Iterator[str]:
    dispatches = [dispatch for dispatch in explanation.dispatches if picked is None or dispatch.command in picked]
    paths = {dispatch.pipeline: dispatch.arguments for dispatch in reversed(dispatches)}
    shown = [code for code in explanation.code if code.pipeline in paths]
    yield _heading(paint, "From source to machine code")
    if not shown:
        yield "There is no compute kernel here. `pm4 disasm` lists the machine code of every shader in a capture.\n"
    for code in shown:
        yield from code_text(paint, code, paths[code.pipeline])


def _details(paint: Paint, explanation: Explanation, picked: set[CommandRef] | None) -> Iterator[str]:
    lowered, is_modelled = explanation.lowered, picked is None and not explanation.dump
    dispatches = [dispatch for dispatch in explanation.dispatches if picked is None or dispatch.command in picked]
    arguments = list(_arguments_text(paint, lowered, dispatches))
    if is_modelled:
        arguments += (*rocm_text(paint, lowered), *memory_text(paint, lowered))
    ibs = explanation.ibs if explanation.dump or picked else first_of_each(lowered.ibs, _contents)
    sections = {
        "Arguments: from the shader to the registers": iter(arguments),
        "Recording: each vkCmd* call writes packets into an IB (indirect buffer)": lowered_text(
            paint, lowered, ibs, is_brief=True, only=picked
        ),
        "Submit: Linux's ring only points at the finished IBs": _submits_text(paint, lowered)
        if is_modelled
        else iter(()),
        "Groups and waves": filter(None, _waves_text(paint, explanation, picked)),
        "One submit or many": _batching_text(paint, explanation.batching)
        if is_modelled and explanation.batching
        else iter(()),
    }
    number = 0
    for title, lines in sections.items():
        if first := next(lines, None):
            yield _heading(paint, f"{(number := number + 1)}. {title}") + first
            yield from lines


def _contents(ib: Ib) -> Hashable:
    """The same for each submit of one command buffer."""
    return ib.command_buffer, origin_of(ib.packets[0]).command


def _findings_text(paint: Paint, findings: list[Finding]) -> Iterator[str]:
    yield from (
        finding_line(paint, finding)
        for finding in sorted(findings, key=lambda finding: finding.severity != "error")[:_FINDINGS]
    )
    if len(findings) > _FINDINGS:
        yield f"and {counted(len(findings) - _FINDINGS, 'more finding')}; --json has all\n"


def explain_text(
    paint: Paint, explanation: Explanation, pick: Pick = _EVERYTHING, is_brief: bool = False, with_code: bool = False
) -> Iterator[str]:
    """The overview and then the details. `is_brief` keeps to the first, and a `pick` to some of the second."""
    lowered = explanation.lowered
    picked = None if pick.is_all else _picked(explanation, pick)
    yield from preface(paint, lowered.gpu, *about_explanation(explanation))
    yield from _findings_text(paint, explanation.findings)
    if picked is None or is_brief:
        for part in overview_parts(explanation.overview, lowered.trace, explanation.merging):
            yield from part_text(paint, part)
    if not is_brief:
        if picked is None:
            yield f"\n{paint('dim', _PICKING)}\n"
        yield from _details(paint, explanation, picked)
    if with_code:
        yield from _code_text(paint, explanation, picked)


def dump_explanation_text(
    paint: Paint, found: DumpExplanation, pick: Pick = _EVERYTHING, is_brief: bool = False
) -> Iterator[str]:
    """Here a command is a packet, by its name or its place."""
    stream, pipelines = found.stream, found.overview.pipelines
    packets = (_packet_of(work_item) for use in pipelines.values() for work_item in use.work)
    aliases = {name: [name, *name.replace(",", "").split()] for name in pipelines}
    pick.refuse_unknown(
        {name for packet in packets for name in (packet.name, packet.place)}, set().union(*aliases.values())
    )
    yield from preface(paint, stream.gpu, about(stream), stream.assumptions)
    yield from _findings_text(paint, [finding for finding in found.findings if finding.severity != "note"])
    if pick.is_all or is_brief:
        for part in overview_parts(found.overview):
            yield from part_text(paint, part)
    if pipelines and not is_brief:
        yield _heading(paint, "Draws and dispatches, by their shaders")
        for name, use in pipelines.items():
            named = ((_packet_of(work_item), work_item) for work_item in use.work)
            work = ((at.place, launch) for at, launch in named if pick.takes([at.name, at.place], aliases[name]))
            yield from _pipeline_text(paint, name, use, work)


def dump_explanation_json(found: DumpExplanation) -> dict[str, object]:
    dispatches = (
        (
            name,
            _packet_of(work_item),
            dispatch_state(work_item) if isinstance(work_item, Launch) else kernel_dispatch(work_item),
        )
        for name, use in found.overview.pipelines.items()
        for work_item in use.work
        if use.is_compute
    )
    return {
        "gpu": found.stream.gpu.name,
        "assumptions": found.stream.assumptions,
        "overview": overview_json(found.overview),
        "dispatches": [
            {"pipeline": name, "buffer": packet.buffer, "offset": packet.offset}
            | dispatch_json(state)
            | {"work_items": state.groups and state.workgroup_size and prod((*state.groups, *state.workgroup_size))}
            for name, packet, state in dispatches
        ],
        "findings": list(map(finding_json, found.findings)),
    }


def _packets_json(explanation: Explanation, picked: set[CommandRef] | None) -> Iterator[dict[str, object]]:
    for packet in (packet for ib in explanation.ibs for packet in ib.packets):
        if picked is None or origin_of(packet).command in picked:
            where = {"buffer": packet.buffer, "offset": packet.offset, "name": packet.name, "dwords": packet.dwords}
            yield where | {"why": origin_of(packet).why, "command": command_json(origin_of(packet).command)}


def explain_json(explanation: Explanation, pick: Pick = _EVERYTHING) -> dict[str, object]:
    lowered, batching = explanation.lowered, explanation.batching
    picked = None if pick.is_all else _picked(explanation, pick)
    numbers = ("pipeline", "groups", "workgroup_size", "work_items", "wave_size", "waves", "idle_lanes", "lds_bytes")
    return {
        "gpu": lowered.gpu.name,
        "assumptions": about_explanation(explanation)[1],
        "overview": overview_json(explanation.overview, explanation.merging),
        "findings": list(map(finding_json, explanation.findings)),
        "dispatches": [
            {"command": command_json(dispatch.command)}
            | {name: getattr(dispatch, name) for name in numbers}
            | {
                "arguments": [
                    path._asdict() | {"commands": list(map(command_json, path.commands))} for path in dispatch.arguments
                ]
            }
            for dispatch in explanation.dispatches
            if picked is None or dispatch.command in picked
        ],
        "packets": list(_packets_json(explanation, picked)) if explanation.dump or picked else None,
        "submissions": [
            [{"name": ib.name, "role": ib.role, "address": hex(ib.address), "dwords": ib.size} for ib in ibs]
            for _, ibs in lowered.submissions
        ],
        "aql": list(rocm_json(lowered)),
        "batching": batching
        and {
            "dispatches": batching.dispatches,
            "together": batching.together._asdict(),
            "apart": batching.apart._asdict(),
        },
    }
