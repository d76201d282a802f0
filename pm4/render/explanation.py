"""`pm4 explain` as text and as JSON."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from pm4.analysis.explain import Batching, ExplainedDispatch, Explanation
from pm4.lowering.lowered import ESTIMATES
from pm4.render.lowered_text import lowered_text, memory_text, rocm_json, rocm_text
from pm4.render.records import command_json, finding_json
from pm4.render.style import Paint, finding_line, preface, table
from pm4.support.text import by, counted, printable

T = TypeVar("T")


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
    return lines + [f"each group shares {dispatch.lds_bytes:,} bytes of LDS"] * bool(dispatch.lds_bytes)


def _batching_text(paint: Paint, batching: Batching) -> Iterator[str]:
    count, together, apart = batching
    rows = [
        (f"1 submit of {count}", *together[1:]),
        (f"{count} submits of 1", *apart[1:]),
        ("saved", *(b - a for a, b in zip(together[1:], apart[1:], strict=True))),
    ]
    yield from table(paint, ("dispatches", "ring dwords", "IB dwords", "cache flushes", "fences"), rows, "  ")


def explain_text(paint: Paint, explanation: Explanation) -> Iterator[str]:
    lowered = explanation.lowered

    def heading(text: str) -> str:
        return f"\n{paint('bold', f'== {text} ==')}\n"

    yield from preface(paint, lowered.gpu, "modelled on RADV 25.0.7", [*lowered.assumptions, ESTIMATES])
    yield from (finding_line(paint, finding) for finding in lowered.findings)
    yield heading("1. Arguments: from the kernel to the registers")
    for dispatch in first_of_each(explanation.dispatches, lambda each: each.pipeline):
        yield f"\n{paint('good', dispatch.pipeline)}, at {printable(str(dispatch.command))}\n"
        shader = lowered.programs[dispatch.pipeline].shader
        layers = ("code object", "ROCm") if shader and shader.code_object else ("SPIR-V", "Vulkan")
        rows = [each[:5] for each in dispatch.arguments]
        yield from (
            table(paint, ("argument", "kernel", *layers, "register"), rows, "  ") if rows else ["  no arguments\n"]
        )
    yield from rocm_text(paint, lowered) if lowered.rocm_launches else memory_text(paint, lowered)
    yield heading("2. Recording: each vkCmd* call writes packets into an IB")
    yield from lowered_text(paint, lowered, first_of_each(lowered.ibs, lambda ib: ib.command_buffer), is_brief=True)
    yield heading("3. Submit: the kernel's ring only points at the finished IBs")
    for command, ibs in lowered.submissions:
        listed = ", ".join(f"{ib.name} ({counted(ib.size, 'dword')})" for ib in ibs)
        yield printable(f"{command} hands over {listed}") + "\n"
    yield from lowered_text(paint, lowered, lowered.rings, is_brief=True)
    yield heading("4. Groups and waves")
    yield "global_id = group_id x local_size + local_id\n"
    for dispatch in explanation.dispatches:
        yield f"\n{paint('good', str(dispatch.command))} runs {printable(dispatch.pipeline)}\n"
        yield from (f"  {line}\n" for line in arithmetic(dispatch))
    if explanation.batching:
        yield heading("5. One submit or many")
        yield from _batching_text(paint, explanation.batching)


def explain_json(explanation: Explanation) -> dict[str, object]:
    lowered, batching = explanation.lowered, explanation.batching
    numbers = ("pipeline", "groups", "workgroup_size", "work_items", "wave_size", "waves", "idle_lanes", "lds_bytes")
    return {
        "gpu": lowered.gpu.name,
        "assumptions": [*lowered.assumptions, ESTIMATES],
        "dispatches": [
            {"command": command_json(each.command)}
            | {name: getattr(each, name) for name in numbers}
            | {
                "arguments": [
                    path._asdict() | {"commands": list(map(command_json, path.commands))} for path in each.arguments
                ]
            }
            for each in explanation.dispatches
        ],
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
        "findings": list(map(finding_json, lowered.findings)),
    }
