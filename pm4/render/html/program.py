"""What the page shows of a trace: its commands, their tree of frames and passes, and each kernel's code."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pm4.analysis.common.costs import Cost
from pm4.analysis.explain.explain import Explanation
from pm4.analysis.explain.resources import Resources
from pm4.lowering.lowered import Lowered
from pm4.lowering.submit.ibs import Ib
from pm4.render.code import code_json
from pm4.render.explanation import arithmetic
from pm4.render.frames import own_work_text
from pm4.render.html.data import PageData
from pm4.render.html.steps import Step, Stepper
from pm4.render.lowered_text import arguments, by_command, origin_of, reason
from pm4.support.findings import CommandRef
from pm4.support.text import counted
from pm4.trace.commands.passes import Begins, CmdEndRenderPass
from pm4.trace.model import as_run

_LONGEST_ARGUMENTS = 4000


class Branch(NamedTuple):
    """A frame, a pass or a launch. It stands for a `command` as the `submit` runs it."""

    depth: int
    name: str
    text: int
    command: int | None
    submit: int | None


def add_commands(data: PageData, stepper: Stepper, lowered: Lowered, ibs: list[Ib]) -> dict[CommandRef, int]:
    """List each command with its packets. Returns the commands' numbers."""
    numbers: dict[CommandRef, int] = {}
    not_lowered = set(lowered.not_lowered)

    def add(ref: CommandRef, given: str) -> None:
        numbers[ref], place = len(data.commands), str(ref).rpartition(" ")[0]
        data.commands.append({"name": ref.cmd, "place": place, "text": given, "isSubmit": "Queue" in ref.cmd})

    listed = [(ib, *entry) for ib in ibs for entry in by_command(lowered, ib)]
    for ib, ref, command, packets in listed:
        if ref in numbers or "Queue" in ref.cmd:
            continue
        if ref in not_lowered:
            given, effect = "not lowered", "is not lowered"
        else:
            given = arguments(command, lowered.trace, _LONGEST_ARGUMENTS) if command else ""
            size = sum(len(packet.data) // 4 for packet in packets)
            effect = f"writes {counted(size, 'dword')} into {ib.name}, an indirect buffer (IB)"
            effect = effect if size else "writes nothing yet: the driver only remembers it"
        add(ref, given)
        stepper.steps.append(Step("record", f"{ref.cmd} {effect}.", command=numbers[ref]))
    for ref in dict.fromkeys(
        [*(submission.command for submission in lowered.submissions), *(entry[1] for entry in listed)]
    ):
        if ref not in numbers:
            add(ref, "")
    for _, ref, _, packets in listed:
        for packet in packets:
            row, origin = data.add_packet(packet), origin_of(packet)
            row.command, row.why = numbers[ref], data.texts[reason(origin)]
            row.causes = tuple(numbers[cause] for cause in origin.causes if cause in numbers)
            if origin.meta:
                data.own_work[len(data.packets) - 1] = origin.meta.title
    return numbers


def _counts(cost: Cost) -> str:
    counts = {"draw": cost.draws, "dispatch": cost.dispatches, "dword": cost.dwords, "wait": cost.waits}
    own = [f"the driver's {own_work_text(cost)}"] if cost.own_work else []
    return ", ".join([*(counted(count, noun) for noun, count in counts.items() if count), *own])


def _place(ref: CommandRef) -> tuple[str, int | None]:
    return ref.command_buffer.partition("@")[0], ref.position


class ProgramPanes:
    """Adds to the page's launches what only the trace knows of them."""

    def __init__(
        self, explanation: Explanation, data: PageData, stepper: Stepper, numbers: dict[CommandRef, int]
    ) -> None:
        self._explanation, self._data, self._stepper, self._numbers = explanation, data, stepper, numbers
        self._objects: dict[int | None, list[tuple[str, str]]] = {}  # By command.

    def _tree(self) -> Iterator[Branch]:
        trace, texts, numbers = self._explanation.lowered.trace, self._data.texts, self._numbers
        by_place = {_place(ref): number for ref, number in numbers.items()}
        frames, resources = iter(self._explanation.overview.frames.frames), Resources(trace)
        frame, depth = None, 1
        for index, _, ref, command, bound in as_run(trace):
            submit = by_place.get(("submits", trace.first_submit + index))
            number = numbers.get(ref, by_place.get(_place(ref)))
            if frame is None or frame.number != trace.submits[index].frame:
                frame = next(frames, frame)
                assert frame is not None
                passes = iter(frame.passes)
                yield Branch(0, f"Frame {frame.number}", texts[_counts(frame.cost)], number, submit)
            if isinstance(command, Begins) and (begun := next(passes, None)):
                name, depth = f"Pass to {', '.join(begun.targets) or 'no target'}", 2
                yield Branch(1, name, texts[_counts(begun.cost)], number, submit)
            elif isinstance(command, CmdEndRenderPass):
                depth = 1
            for work in command.work(trace):
                if work.bind_point is not None:
                    objects = self._objects[number] = list(resources.of(work, bound))
                    yield Branch(depth, f"{ref.cmd} [{ref.position}]", texts[objects[0][1]], number, submit)

    def add(self) -> None:
        data, stepper, numbers = self._data, self._stepper, self._numbers
        data.tree = list(self._tree())
        data.code = list(map(code_json, self._explanation.code))
        code_of = {code.pipeline: number for number, code in enumerate(self._explanation.code)}
        dispatches = {numbers.get(dispatch.command): dispatch for dispatch in self._explanation.dispatches}
        before: Counter[str] = Counter()
        for launch in stepper.launches:
            command = data.packets[launch.packet].command
            if purpose := data.own_work.get(launch.packet):
                before[purpose] += 1
                continue
            done = ", ".join(purpose if count == 1 else f"{count} x {purpose}" for purpose, count in before.items())
            before.clear()
            if command in self._objects:
                launch.objects = stepper.rows(
                    [*self._objects[command], ("the driver's work before it", done or "none")]
                )
            if dispatch := dispatches.get(command):
                launch.arithmetic, launch.code = (
                    data.texts["; ".join(arithmetic(dispatch))],
                    code_of.get(dispatch.pipeline),
                )
                launch.arguments = stepper.rows(
                    (*path[:5], tuple(path.registers), tuple(numbers[ref] for ref in path.commands if ref in numbers))
                    for path in dispatch.arguments
                )
