"""`diff`: how two streams differ in effect."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pm4.analysis.common.alignment import align
from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import Sync, Transfer, describe, effects_of
from pm4.execution.registers import Launch
from pm4.hardware.compute import COMPUTE_REGISTERS, RESERVED_REGISTERS
from pm4.hardware.flush_bits import in_words
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu
from pm4.hardware.registers import Register, registers_of
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.findings import Finding, has_errors
from pm4.support.text import by

_REACH = 64
_POINTERS = range(1 << 16, 1 << 28)  # Where RADV's heap of descriptors and uploads lies, in its 32-bit window.
_COMPILERS_FIELDS = ("vgprs", "sgprs")
_PLACED_OR_COMPILED = ("PGM_LO", "PGM_HI", "PGM_RSRC3", "PGM_RSRC4", "PGM_CHKSUM", "_BASE", "TMPRING")
_SUMMED_UP = ("COMPUTE_USER_DATA", "COMPUTE_NUM_THREAD", "COMPUTE_START")


@dataclass
class Difference:
    """One way in which B differs from A, and each pair of places where it does. Only a note leaves them equal."""

    kind: str
    message: str
    is_note: bool
    places: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Comparison:
    gpu: Gpu
    assumptions: list[str]
    counts: tuple[int, int]  # Of dispatches, draws and transfers.
    differences: list[Difference]
    findings: list[Finding]

    @property
    def is_same(self) -> bool:
        return all(each.is_note for each in self.differences) and not has_errors(self.findings)


class _Step(NamedTuple):
    """Work, and all the synchronisation since the work before it."""

    work: Launch | Transfer
    before: int


def _steps(stream: Stream, findings: list[Finding]) -> tuple[list[_Step], int]:
    """The steps, and the synchronisation after the last. Writes that only clear a driver's fences are left out."""
    steps, actions = [], 0
    for effect in effects_of(stream, findings):
        if isinstance(effect, Sync):
            actions |= effect.actions
        elif isinstance(effect, Launch) or effect.is_dma or effect.packet.fields["engine_sel"] == "ME":
            steps.append(_Step(effect, actions))
            actions = 0
    return steps, actions


def _kind(work: Launch | Transfer) -> str:
    return "transfer" if isinstance(work, Transfer) else "dispatch" if work.is_dispatch else "draw"


def _outline(work: Launch | Transfer) -> object:
    if isinstance(work, Transfer):
        return work.is_dma, work.source is None, work.size
    return dispatch_state(work)[1:3] if work.is_dispatch else (work.packet.name, work.packet.number("index_count"))


def _is_pointer(a: int | None, b: int | None) -> bool:
    return a is not None and b is not None and (a | b) % 4 == 0 and max(a, b) in _POINTERS


def _is_page(value: int | None) -> bool:
    return value is not None and value >= _POINTERS.start and value % 4096 == 0


def _user_data(a: tuple[int | None, ...], b: tuple[int | None, ...]) -> Iterator[tuple[str, bool]]:
    if len(a) == len(b):
        for number, (mine, theirs) in enumerate(zip(a, b, strict=True)):
            is_scratch = number < RESERVED_REGISTERS and _is_page(mine) and _is_page(theirs)
            if mine != theirs and (is_scratch or _is_pointer(mine, theirs)):
                yield "user data that looks like pointers differs", True
            elif mine != theirs and (number >= RESERVED_REGISTERS or None not in (mine, theirs)):
                yield f"COMPUTE_USER_DATA_{number} is {_hex(mine)} in A and {_hex(theirs)} in B", False
        return
    shorter, longer = sorted((a, b), key=len)
    rest = iter(longer)
    is_kept = all(value in rest for value in shorter if value is not None and not _is_pointer(value, value))
    yield (
        f"the user data takes {len(a)} registers in A and {len(b)} in B{', with the same values' if is_kept else ''}",
        is_kept,
    )


def _hex(value: int | None) -> str:
    return "unknown" if value is None else hex(value)


def _register(register: Register, a: int | None, b: int | None) -> Iterator[tuple[str, bool]]:
    if any(part in register.name for part in _PLACED_OR_COMPILED) or (
        "USER_DATA" in register.name and _is_pointer(a, b)
    ):
        yield "addresses and the compiler's registers differ", True
    elif a is None or b is None or not register.fields or register.unnamed_bits(a ^ b):
        yield f"{register.name} is {_hex(a)} in A and {_hex(b)} in B", False
    else:
        changed = [each for each in register.fields if (a ^ b) & each.mask and each.name != "user_sgpr"]
        if any(each.name in _COMPILERS_FIELDS for each in changed):
            yield "addresses and the compiler's registers differ", True
        if told := [each for each in changed if each.name not in _COMPILERS_FIELDS]:
            parts = (f"{each.name} is {each.read(a)} in A and {each.read(b)} in B" for each in told)
            yield f"{register.name}.{'; '.join(parts)}", False


def _launches(a: Launch, b: Launch, gpu: Gpu) -> Iterator[tuple[str, bool]]:
    if a.is_dispatch:
        mine, theirs = dispatch_state(a), dispatch_state(b)
        for name in ("groups", "base", "workgroup_size", "last_group", "wave_size"):
            values = [getattr(state, name) for state in (mine, theirs)]
            if values[0] != values[1]:
                first, second = (by(value) if isinstance(value, tuple) else value or "not given" for value in values)
                yield (
                    f"{'the grid' if name == 'groups' else name.replace('_', ' ')} is {first} in A and {second} in B",
                    False,
                )
        yield from _user_data(mine.user_data, theirs.user_data)
    else:
        ours, others = a.packet.fields, b.packet.fields
        for name in (ours.keys() & others.keys()) - a.packet.addresses().keys():
            if ours[name] != others[name]:
                yield f"{name} is {ours[name]} in A and {others[name]} in B", False
    table = registers_of(gpu)
    for offset in sorted(a.registers.keys() | b.registers.keys()):
        if (offset in COMPUTE_REGISTERS) != a.is_dispatch:
            continue
        one, other = a.registers.get(offset), b.registers.get(offset)
        if one and other and one[0] == other[0]:
            continue
        register = table.at(offset)
        if not register.name.startswith(_SUMMED_UP):
            yield from (
                _register(register, one[0], other[0])
                if one and other
                else [(f"only {'A' if one else 'B'} sets some of the registers", True)]
            )


def _synchronisation(a: int, b: int) -> str:
    return "; ".join(f"only {side} does: {in_words(only)}" for side, only in (("A", a & ~b), ("B", b & ~a)) if only)


def _words(work: Launch | Transfer) -> str:
    return f"a {_kind(work)} of {describe(work).partition(', shader')[0]}" if isinstance(work, Launch) else str(work)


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
    found: dict[tuple[str, str], Difference] = {}

    def add(kind: str, message: str, is_note: bool, *places: str) -> None:
        if message:
            seen = found.setdefault((kind, message), Difference(kind, message, is_note)).places
            seen += [(places[0], places[1])] if seen[-1:] != [places] else []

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
        places = [step.work.packet.place if step else "" for step in (one, other)]
        pending = [actions | (step.before if step else 0) for actions, step in zip(pending, (one, other), strict=True)]
        if one is None or other is None:
            lone = one or other
            assert lone is not None
            add(_kind(lone.work), f"only {'A' if one else 'B'} has {_words(lone.work)}", False, *places)
            continue
        add("synchronisation", _synchronisation(*pending), is_first, *places)
        is_first, pending = False, [0, 0]
        if isinstance(one.work, Launch) and isinstance(other.work, Launch):
            for message, is_note in _launches(one.work, other.work, a.gpu):
                add(_kind(one.work), message, is_note, *places)
        elif isinstance(one.work, Transfer) and isinstance(other.work, Transfer):
            if (one.work.size, one.work.data) != (other.work.size, other.work.data):
                add(
                    "transfer",
                    f"A has {one.work}, and B {other.work if str(one.work) != str(other.work) else 'other data'}",
                    False,
                    *places,
                )
            elif one.work[1:3] != other.work[1:3]:
                add("transfer", "addresses differ", True, *places)
    add("synchronisation", _synchronisation(my_tail, their_tail), True, "the end", "the end")
    differences = sorted(found.values(), key=lambda each: each.is_note)
    assumptions = [f"{side}: {each}" for side, stream in (("A", a), ("B", b)) for each in stream.gpu_assumptions]
    return Comparison(a.gpu, assumptions, (len(mine), len(theirs)), differences, findings)
