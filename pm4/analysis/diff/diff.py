"""`diff`: how two streams differ in effect."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from pm4.analysis.common.parts import DumpParts
from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.analysis.compare.context import Context, Trust
from pm4.analysis.compare.differences import Difference, Problem, Remark, Unverified, Weight
from pm4.analysis.compare.engine import Engine
from pm4.analysis.compare.steps import Step, side_of_stream
from pm4.analysis.compare.wording import between_two
from pm4.analysis.diff import comparison
from pm4.analysis.diff.addresses import DumpPlaces
from pm4.analysis.diff.comparison import Comparison
from pm4.analysis.diff.own_work import OwnWork
from pm4.analysis.diff.shader_inputs import DumpReference
from pm4.dumps.capture.lines import CaptureLines
from pm4.execution.effects import Effect, Store, Sync
from pm4.execution.sync_actions import CACHE_ACTIONS
from pm4.hardware.flush_bits import in_words
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu
from pm4.radv.driver import Driver
from pm4.radv.versions import mesa_series
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.errors import InputError
from pm4.support.selection import WHOLE_RUN, Window

_ON_A_RANGE = 32  # Actions that are confined to a range are kept this many bits up.
_PLACES_KEPT = 1000


def _is_one_driver(first: Dump, second: Dump) -> bool:
    """Whether one driver may have made both, under the same settings as far as the facts show."""
    if len({mesa_series(dump.driver) for dump in (first, second)} - {None}) > 1:
        return False
    if not (first.facts and second.facts):
        return True
    mine, theirs = first.facts.images, second.facts.images
    return first.facts.settings == second.facts.settings and all(
        mine[key] == theirs[key] for key in mine.keys() & theirs.keys()
    )


def _have_the_same_calls(first: Stream, second: Stream) -> bool:
    mine, theirs = (
        {span.command_buffer: span.names for spans in stream.calls.values() for span in spans}
        for stream in (first, second)
    )
    return bool(mine) and mine == theirs


def _actions_between(effects: Sequence[Effect], start: int, end: int) -> int:
    actions = 0
    for effect in effects[start:end]:
        if isinstance(effect, Sync):
            ranged = 0 if effect.addresses is None else effect.actions & CACHE_ACTIONS
            actions |= effect.actions & ~ranged | ranged << _ON_A_RANGE
    return actions


def _in_words(actions: int) -> str:
    ranged = in_words(actions >> _ON_A_RANGE)
    return ", ".join(filter(None, (in_words(actions), ranged and f"on a range {ranged}")))


class _Diff:
    """Compares two streams part by part, and groups like differences."""

    def __init__(self, result: Comparison, places: DumpPlaces) -> None:
        self._result, self._places = result, places
        self._found: dict[tuple[str, str], comparison.Difference] = {}

    def part(self, first: Stream, second: Stream) -> None:
        result, is_same = self._result, _is_one_driver(first.dump, second.dump)
        mine, theirs = (side_of_stream(stream, result.findings) for stream in (first, second))
        result.counts = result.counts[0] + len(mine.steps), result.counts[1] + len(theirs.steps)
        self._places.note_operands(mine, theirs)
        self._places.memory = next(iter(reversed(first.memories.values())), None)
        context = Context(
            mine,
            theirs,
            self._places.book,
            self._places.at,
            Trust(is_same, False, is_same and bool(first.dump.facts and second.dump.facts), notes_choices=True),
        )
        own_work, since = (
            OwnWork(
                (first, second), self._places, is_same and "lowered" not in (first.dump.format, second.dump.format)
            ),
            None,
        )
        context.has_defaults = bool(first.memories and second.memories)
        for group in Engine(context, DumpReference(context, (first, second), self._places)).groups(
            _have_the_same_calls(first, second)
        ):
            judged = own_work.judged(group) if len(group) > 1 or group[0].remarks else group
            for expected, found, remarks in judged:
                if expected and found and judged is group:
                    self._synchronisation(context, since, expected, found, is_same)
                    since = expected.last, found.last
                    if (
                        isinstance(expected.work, Store)
                        and isinstance(found.work, Store)
                        and expected.work.after != found.work.after
                    ):
                        remarks = [
                            *remarks,
                            Difference(
                                "what it waits for",
                                in_words(expected.work.after) or "nothing",
                                in_words(found.work.after) or "nothing",
                            ),
                        ]
                    if expected.queue is not found.queue and all(
                        stream.dump.format == "capture" for stream in (first, second)
                    ):
                        remarks = [*remarks, Difference("the queue", str(expected.queue), str(found.queue))]
                self._add(cast(Step, expected or found).kind, remarks, expected, found)
        ends = since or (0, 0)
        tail, other_tail = (
            _actions_between(side.effects, start, len(side.effects))
            for side, start in zip((mine, theirs), ends, strict=True)
        )
        self._add(
            "synchronisation at the end",
            self._actions(tail, other_tail, Weight.SPEED if mine.steps or theirs.steps else Weight.RESULT),
            None,
            None,
        )
        if not (mine.steps or theirs.steps):
            self._registers(first, second)

    def _synchronisation(
        self, context: Context, since: tuple[int, int] | None, expected: Step, found: Step, is_same_driver: bool
    ) -> None:
        """What comes before the first work orders nothing of these streams."""
        starts = since or (0, 0)
        if expected.first - starts[0] > 1 or found.first - starts[1] > 1 or since is None:
            actions = (
                _actions_between(context.reference.effects, starts[0], expected.first),
                _actions_between(context.subject.effects, starts[1], found.first),
            )
            weight = Weight.SPEED if since is None else Weight.RESULT
            self._add("synchronisation", self._actions(*actions, weight, is_same_driver), expected, found)

    @staticmethod
    def _actions(mine: int, theirs: int, weight: Weight, is_same_driver: bool = True) -> Iterator[Remark]:
        """Two drivers each do more than is needed, in their own ways. Only `check` knows what is."""
        for problem, only in ((Problem.MISSING, mine & ~theirs), (Problem.EXTRA, theirs & ~mine)):
            if only:
                yield Difference(
                    f"packets that {_in_words(only)}",
                    weight=weight if is_same_driver or weight is Weight.SPEED else Weight.UNSURE,
                    problem=problem,
                )
        if mine == theirs and mine >> _ON_A_RANGE:
            yield Unverified.RANGES

    def _registers(self, first: Stream, second: Stream) -> None:
        """Where nothing is launched, what counts is the state that is left behind."""
        mine, theirs = (
            {write.register: write.value for packet in stream for write in packet.registers}
            for stream in (first, second)
        )
        for register in sorted(mine.keys() | theirs.keys(), key=lambda register: register.offset):
            if (values := (mine.get(register), theirs.get(register)))[0] != values[1]:
                fields = [
                    field
                    for field in register.fields
                    if None not in values and field.mask & ((values[0] or 0) ^ (values[1] or 0))
                ]
                differences = [
                    Difference.of(f"{register.name}.{field.name}", (field.read(value or 0) for value in values))
                    for field in fields
                ]
                self._add("state", differences or [Difference.of(register.name, values)], None, None)

    def _add(self, kind: str, remarks: Iterable[Remark], expected: Step | None, found: Step | None) -> None:
        result = self._result
        for remark in dict.fromkeys(remarks):
            if isinstance(remark, Unverified):
                result.not_compared[remark] += 1
                continue
            if remark.weight is Weight.UNSURE:
                result.not_compared[Unverified.UNSURE] += 1
            key = kind, between_two(remark)
            if key not in self._found:
                self._found[key] = comparison.Difference(*key, remark.weight.name.lower())
                result.differences.append(self._found[key])
            difference = self._found[key]
            difference.count += 1
            if len(difference.places) < _PLACES_KEPT and (expected or found):
                difference.places.append(
                    (expected.packet.place if expected else "", found.packet.place if found else "")
                )
                difference.calls += [step.call for step in (expected, found) if step and step.call][:1]


def _parts(first: DumpParts, second: DumpParts) -> Iterator[tuple[Dump, Dump]]:
    """Two captures with calls are taken a few submits at a time."""
    for mine in first.in_parts() if second.is_divisible else [first.before(None)]:
        yield mine, second.before(None if first.is_exhausted else first.next_submit)


def diff(
    a: Input,
    b: Input,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    drivers: Sequence[Driver | str | None] = (None, None),
    window: Window = WHOLE_RUN,
) -> Comparison:
    """Compare two dumps or traces by their effects. `drivers` are those that lower A and B, if they are traces.

    What changes only speed, and the compiler's choices, are notes.
    """
    divisible = [DumpParts(side, window) if CaptureLines.of_file(side) else None for side in (a, b)]  # type: ignore[arg-type]
    sides = [
        parts.head if parts else read_input(side, window=window) for parts, side in zip(divisible, (a, b), strict=True)
    ]
    # A side that does not name its GPU is taken to share the other's.
    named = [None if isinstance(side, Stream) and side.is_gpu_assumed else side.gpu for side in sides]
    dumps = (side for side in sides if isinstance(side, Stream | Dump))
    common = named[0] or named[1] or next((as_stream(side, None, queue).gpu for side in dumps), None)
    gpus = [gpu or own or common for own in named]
    streams = [
        as_stream(side, own, queue, driver=driver) for side, own, driver in zip(sides, gpus, drivers, strict=True)
    ]
    result = Comparison(streams[0].gpu, list(dict.fromkeys(note for stream in streams for note in stream.assumptions)))
    if common and not (gpu or any(named)):
        result.assumptions.append(f"assumed {as_gpu(common)} from the packets; --gpu sets it")
    if streams[0].gpu.generation != streams[1].gpu.generation:
        raise InputError(
            f"A is of {streams[0].gpu.name} and B of {streams[1].gpu.name}, whose registers cannot be compared"
        )
    comparing = _Diff(result, DumpPlaces(streams[0].dump, streams[1].dump))
    first, second = (parts or DumpParts(stream.dump) for parts, stream in zip(divisible, streams, strict=True))
    for pair in _parts(first, second):
        mine, theirs = (as_stream(dump, stream.gpu, queue) for dump, stream in zip(pair, streams, strict=True))
        comparing.part(mine, theirs)
    if a is b and drivers[0] != drivers[1] and not isinstance(sides[0], Stream | Dump):
        from pm4.analysis.diff.by_call import call_changes
        from pm4.lowering.lower import lower

        result.call_changes = call_changes(*(lower(sides[0], result.gpu, driver=driver) for driver in drivers))
    return result
