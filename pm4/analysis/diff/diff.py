"""Pairing the work of two streams, and gathering how it differs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pm4.analysis.common.alignment import align
from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.analysis.diff.addresses import AddressPairs
from pm4.analysis.diff.comparison import Comparison, Difference, Remark
from pm4.analysis.diff.launches import LaunchComparison, register_remarks, words_remarks
from pm4.execution.conditions import Condition
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import ObservedWork, Operation, Poll, Store, Sync, Transfer, describe, effects_of
from pm4.execution.pointers import words_at
from pm4.execution.registers import Launch
from pm4.execution.sync_actions import CACHE_ACTIONS
from pm4.hardware.flush_bits import in_words
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu
from pm4.packets.packet import Packet
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.findings import Finding
from pm4.support.text import number_text

_REACH = 64
_ON_A_RANGE = 32  # Actions that are confined to a range are kept this many bits up.


class _Step(NamedTuple):
    """Work, and all the synchronisation since the work before it."""

    work: ObservedWork
    before: int


def _steps(stream: Stream, findings: list[Finding]) -> tuple[list[_Step], int]:
    """The steps, and the synchronisation after the last. A driver's bookkeeping is left out."""
    steps, actions = [], 0
    for effect in effects_of(stream, findings):
        if isinstance(effect, Sync):
            ranged = 0 if effect.addresses is None else effect.actions & CACHE_ACTIONS
            actions |= effect.actions & ~ranged | ranged << _ON_A_RANGE
        elif isinstance(effect, Launch) or not effect.is_bookkeeping:
            steps.append(_Step(effect, actions))
            actions = 0
    return steps, actions


def _kind(work: ObservedWork) -> str:
    if isinstance(work, Launch):
        return "dispatch" if work.is_dispatch else "draw"
    if isinstance(work, Operation):
        return work.packet.name
    return "transfer" if isinstance(work, Transfer) else "write" if isinstance(work, Store) else "wait"


def _outline(work: ObservedWork) -> object:
    if isinstance(work, Launch):
        return dispatch_state(work)[1:3] if work.is_dispatch else (work.packet.name, work.packet.number("index_count"))
    if isinstance(work, Operation):
        return work.packet.name, work.size
    if isinstance(work, Transfer):
        return work.is_dma, work.source is None, work.size
    return (work.kind, work.size, work.value) if isinstance(work, Store) else work.wait[2:]


def _actions(actions: int) -> str:
    ranged = in_words(actions >> _ON_A_RANGE)
    return ", ".join(filter(None, (in_words(actions), ranged and f"on a range {ranged}")))


def _synchronisation(a: int, b: int, is_note: bool) -> Iterator[Remark]:
    if a != b:
        parts = (f"only {side} does: {_actions(only)}" for side, only in (("A", a & ~b), ("B", b & ~a)) if only)
        yield Remark("; ".join(parts), "note" if is_note else "differs")
    elif a >> _ON_A_RANGE:
        yield Remark("the ranges of cache actions", "unverified")


def _words(work: ObservedWork) -> str:
    return f"a {_kind(work)} of {describe(work).partition(', shader')[0]}" if isinstance(work, Launch) else str(work)


class _Differences:
    def __init__(self, a: Stream, b: Stream) -> None:
        self._streams = a, b
        self._addresses = AddressPairs(a, b)
        self._launches = LaunchComparison(a, b, self._addresses)
        self.found: dict[tuple[str, str, str], Difference] = {}
        self.unverified: Counter[str] = Counter()

    def add(self, kind: str, remarks: Iterable[Remark], places: tuple[str, str]) -> None:
        for message, weight in dict.fromkeys(remarks):
            if weight == "unverified":
                self.unverified[message] += 1
            else:
                self.found.setdefault(
                    (kind, message, weight), Difference(kind, message, weight == "note")
                ).places.append(places)

    def of_work(self, a: ObservedWork, b: ObservedWork) -> Iterator[Remark]:
        yield from self._conditions(a.condition, b.condition)
        if isinstance(a, Launch) and isinstance(b, Launch):
            yield from self._launches.compare(a, b)
        elif isinstance(a, Operation) and isinstance(b, Operation):
            yield from self._operands(a.packet, b.packet)
        elif _outline(a) != _outline(b):
            yield Remark(f"A has {a}, and B {b}")
        elif isinstance(a, Poll) and isinstance(b, Poll):
            yield from self._addresses.compare("the address", a.wait.address, b.wait.address)
        elif isinstance(a, Store) and isinstance(b, Store):
            yield from self._addresses.compare("the destination", a.destination, b.destination)
            yield from _synchronisation(a.after, b.after, is_note=False)
            yield from [Remark("what writes of unknown values write", "unverified")] * (a.kind == "other")
        elif isinstance(a, Transfer) and isinstance(b, Transfer):
            yield from self._transfers(a, b)

    def _operands(self, a: Packet, b: Packet) -> Iterator[Remark]:
        mine, theirs, addresses = a.fields, b.fields, a.addresses().keys() & b.addresses().keys()
        for name in dict.fromkeys([*mine, *theirs]):
            values = mine.get(name, 0), theirs.get(name, 0)
            if name in addresses and all(values):
                yield from self._addresses.compare(name, a.number(name), b.number(name))
            elif values[0] != values[1]:
                first, second = (number_text(each) if isinstance(each, int) else each for each in values)
                yield Remark(f"{name} is {first} in A and {second} in B")
        if a.name == "KERNEL_DISPATCH":
            yield Remark("the code and the arguments that AQL packets point at", "unverified")

    def _transfers(self, a: Transfer, b: Transfer) -> Iterator[Remark]:
        if a.data != b.data:
            yield Remark(f"A has {a}, and B {b if str(a) != str(b) else 'other data'}")
        if a.may_only_realign and b.may_only_realign:
            return
        yield from self._addresses.compare("the destination", a.destination, b.destination)
        if a.source is not None and b.source is not None:
            uploads = [
                words_at(stream.memories.get(each.packet.buffer), each.source or 0, a.size // 4)
                for stream, each in zip(self._streams, (a, b), strict=True)
            ]
            if uploads[0] and uploads[1]:
                yield from words_remarks("the uploaded data", uploads[0], uploads[1])
            else:
                yield from self._addresses.compare("the source", a.source, b.source)

    def _conditions(self, a: Condition | None, b: Condition | None) -> Iterator[Remark]:
        if a and b and a.is_inverted == b.is_inverted:
            yield from self._addresses.compare("the condition", a.address, b.address)
        elif a or b:
            yield Remark(f"it runs {a or 'always'} in A, and {b or 'always'} in B")

    def of_registers(self) -> None:
        """Where nothing is launched, what counts is the state that is left behind."""
        mine, theirs = (
            {write.register: (write.value, packet.place) for packet in stream for write in packet.registers}
            for stream in self._streams
        )
        for register in sorted(mine.keys() | theirs.keys(), key=lambda each: each.offset):
            (a, here), (b, there) = mine.get(register, (None, "")), theirs.get(register, (None, ""))
            if a is None or b is None:
                self.add("state", [Remark(f"only {'B' if a is None else 'A'} sets {register.name}")], (here, there))
            elif a != b:
                self.add("state", register_remarks(register, a, b), (here, there))


def diff(a: Input, b: Input, *, gpu: Gpu | str | None = None, queue: Queue | str | None = None) -> Comparison:
    """Compare two dumps or traces by their effects.

    Addresses and the compiler's choices are notes, and so is what lies before the first work or after the last.
    """
    sides = [read_input(a), read_input(b)]
    # A side that does not name its GPU is taken to share the other's.
    named = [None if isinstance(side, Stream) and side.is_gpu_assumed else side.gpu for side in sides]
    dumps = (side for side in sides if isinstance(side, Stream | Dump))
    common = named[0] or named[1] or next((as_stream(side, None, queue).gpu for side in dumps), None)
    first, second = (as_stream(side, gpu or own or common, queue) for side, own in zip(sides, named, strict=True))
    comparison = _compare(first, second)
    if common and not (gpu or any(named)):
        comparison.assumptions.append(f"assumed {as_gpu(common)} from the packets; --gpu sets it")
    return comparison


def _compare(a: Stream, b: Stream) -> Comparison:
    findings: list[Finding] = []
    (mine, my_tail), (theirs, their_tail) = _steps(a, findings), _steps(b, findings)
    outlines = [[_outline(step.work) for step in steps] for steps in (mine, theirs)]
    differences = _Differences(a, b)
    pairs = align(
        (len(mine), len(theirs)),
        lambda i, j: int(outlines[0][i] == outlines[1][j]),
        lambda i, j: _kind(mine[i].work) == _kind(theirs[j].work),
        lambda j: False,
        _REACH,
    )
    is_first, pending = True, [0, 0]
    for i, taken in pairs:
        one, other = None if i is None else mine[i], theirs[taken[0]] if taken else None
        places = one.work.packet.place if one else "", other.work.packet.place if other else ""
        pending = [actions | (step.before if step else 0) for actions, step in zip(pending, (one, other), strict=True)]
        if one and other:
            differences.add("synchronisation", _synchronisation(pending[0], pending[1], is_first), places)
            differences.add(_kind(one.work), differences.of_work(one.work, other.work), places)
            is_first, pending = False, [0, 0]
        elif lone := one or other:
            differences.add(_kind(lone.work), [Remark(f"only {'A' if one else 'B'} has {_words(lone.work)}")], places)
    differences.add(
        "synchronisation", _synchronisation(my_tail, their_tail, bool(mine or theirs)), ("the end", "the end")
    )
    if not (mine or theirs):
        differences.of_registers()
    counts = [sum(isinstance(step.work, Launch | Transfer | Operation) for step in steps) for steps in (mine, theirs)]
    assumptions = [f"{side}: {each}" for side, stream in (("A", a), ("B", b)) for each in stream.gpu_assumptions]
    found = sorted(differences.found.values(), key=lambda each: each.is_note)
    return Comparison(a.gpu, assumptions, (counts[0], counts[1]), found, findings, dict(differences.unverified))
