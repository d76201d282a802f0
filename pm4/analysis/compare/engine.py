"""Walking two sides in step, and gathering how each pair differs."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, Protocol, cast

from pm4.analysis.compare import operands
from pm4.analysis.compare.context import Context, Trust
from pm4.analysis.compare.differences import Difference, Problem, Remark, changes_result
from pm4.analysis.compare.pairing import paired
from pm4.analysis.compare.registers import RegisterComparison
from pm4.analysis.compare.steps import RegisterFiles, Side, Step
from pm4.execution.dispatch_state import DispatchState
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.effects import Poll
from pm4.execution.pointers import full_address
from pm4.execution.registers import Launch, Registers
from pm4.packets.unresolved import unknown_bits


class Outcome(NamedTuple):
    """One step of each side, or of only one, and what there is to say."""

    expected: Step | None
    found: Step | None
    remarks: list[Remark]


class Reference(Protocol):
    """What differs between a lowered trace and a dump as the reference."""

    def trust(self, expected: Step, found: Step) -> Trust:
        """How far the reference is to be believed about a launch."""

    def inputs(self, expected: Step, found: Step, touched: set[int]) -> list[Remark]:
        """Compare the code and the user data of two launches, and all that those point at."""

    def uploaded(self, step: Step, address: int, size: int) -> Sequence[int | None] | None:
        """The dwords that a copy reads, if they are the driver's upload and not one of the program's buffers."""

    def behind(self, step: Step, pointer: int, size: int) -> bytes | None:
        """The start of what some user data points at."""


class Engine:
    """Pairs the steps of two sides, and compares each pair."""

    def __init__(self, context: Context, reference: Reference) -> None:
        self._context, self._reference = context, reference
        self._registers = RegisterComparison(context)
        self._files = RegisterFiles(context.reference.steps), RegisterFiles(context.subject.steps)
        self._unseen: tuple[Registers, Registers] = {}, {}  # What launches without a partner have written.

    def groups(self, by_calls: bool) -> Iterator[list[Outcome]]:
        """The outcomes of a pair of the program's launches, or of all that lies between two such pairs.

        Launches that are no anchors keep their registers, so that the caller can take another look at them.
        """
        context = self._context
        for group in paired(context.reference.steps, context.subject.steps, by_calls, self._signatures):
            yield [Outcome(expected, found, self._compare(expected, found)) for expected, found in group]

    def _advance(self, side: int, step: Step | None) -> None:
        if step and isinstance(step.work, Launch):
            self._unseen[side].update(self._files[side].advance(step.work))
            if not step.is_anchor:
                step.work.registers = step.work.registers.copy()

    def _compare(self, expected: Step | None, found: Step | None) -> list[Remark]:
        self._advance(0, expected)
        self._advance(1, found)
        if expected is None or found is None:
            return [Difference(str(expected or found), problem=Problem.MISSING if expected else Problem.EXTRA)]
        context, mine, theirs = self._context, expected.work, found.work
        kind, other_kind = expected.kind, found.kind
        if kind == "transfer" == other_kind:
            remarks = operands.transfers(context, expected, found, self._reference.uploaded)
            if not (
                isinstance(mine, Launch) and isinstance(theirs, Launch) and context.trust.is_same_driver
            ) or changes_result(remarks):
                return remarks + (_launch_problems(found) if found.state else [])
            return remarks + (_launch_problems(found) or self._launches(expected, found))
        if kind != other_kind:
            return [Difference("this", str(expected), str(found))]
        if isinstance(mine, Launch):
            return self._launches(expected, found)
        return (
            operands.waits(context, expected, found)
            if isinstance(mine, Poll)
            else operands.stores(context, expected, found, self._reference.uploaded)
        )

    def _launches(self, expected: Step, found: Step) -> list[Remark]:
        context, mine, theirs = self._context, cast(Launch, expected.work), cast(Launch, found.work)
        context.trust = self._reference.trust(expected, found)
        remarks, touched = self._registers.compare(mine, theirs, *self._unseen)
        self._unseen = {}, {}
        if expected.packet.name == "INDIRECT_BUFFER":
            remarks += operands.generated_calls(context, expected.packet, found.packet)
        elif mine.is_dispatch:
            remarks += operands.dispatches(context, expected, found)
        else:
            remarks += operands.draws(context, mine, theirs)
        if mine.condition or theirs.condition:
            remarks += operands.conditions(context, mine.condition, theirs.condition)
        return remarks + self._reference.inputs(expected, found, touched)

    def _signatures(self, mine: Sequence[Step], theirs: Sequence[Step]) -> tuple[list[Hashable], list[Hashable]]:
        """Keys that tell apart launches of one size: the registers that vary, and what their pointers lead to."""
        context, values = self._context, defaultdict[int, set[int | None]](set)
        for step in mine:
            for offset, value in cast(Launch, step.work).written.items():
                values[offset].add(value)
        varying = [offset for offset, seen in values.items() if len(seen) > 1]

        def pointee(side: Side, step: Step, value: int) -> bytes | None:
            address = full_address(context.gpu, value)
            if side is context.reference:
                return self._reference.behind(step, address, 16)
            return memory.read(address, 16) if (memory := side.memory_of(step)) else None

        sample = {
            offset: (step, value) for step in mine for offset, value in cast(Launch, step.work).written.items() if value
        }
        is_user_data = {offset: "USER_DATA" in context.table.at(offset).name for offset in varying}
        pointers = (
            [
                offset
                for offset in varying
                if is_user_data[offset] and offset in sample and pointee(context.reference, *sample[offset])
            ]
            if context.subject.memories
            else []
        )
        plain = [
            offset
            for offset in varying
            if offset not in pointers
            and not any(map(unknown_bits, values[offset]))
            and "PGM_LO" not in context.table.at(offset).name
        ]

        def of_side(side: Side, steps: Sequence[Step]) -> list[Hashable]:
            files, keys = RegisterFiles(side.steps), list[Hashable]()
            for step in steps:
                files.advance(launch := cast(Launch, step.work))
                behind = ((pointee(side, step, launch.registers.get(offset) or 0) or b"")[:16] for offset in pointers)
                keys.append((step.key, *map(launch.registers.get, plain), *behind))
            return keys

        return of_side(context.reference, mine), of_side(context.subject, theirs)


def _launch_problems(step: Step) -> list[Remark]:
    """What no dispatch of a driver's fill or copy may lack."""
    state, read = cast(DispatchState, step.state), DrawRegisters(cast(Launch, step.work))
    needed = {
        "compute_shader_en": state.is_enabled or read.launch.is_in_doubt,
        "COMPUTE_PGM_LO": state.shader_address,
        "COMPUTE_PGM_RSRC2.tgid_x_en": read.number("COMPUTE_PGM_RSRC2", "tgid_x_en"),
    }
    return [Difference(name, "set", 0) for name, value in needed.items() if not value]
