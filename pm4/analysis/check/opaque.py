"""Judging the driver's work that pm4 does not imitate: it has to be there, and to be given each of its operands."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Problem, Remark, Unverified
from pm4.analysis.compare.steps import Step
from pm4.execution.dispatch_state import address_at
from pm4.execution.pointers import full_address, words_at
from pm4.execution.registers import Launch
from pm4.lowering.lowered import Lowered
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.work import Opaque, OpaqueKind

_PUSHED_DWORDS = 64


def _given(step: Step, context: Context) -> Iterator[int]:
    """All that may be an address among what a step writes to, has in user data, or finds behind a pointer there."""
    if step.transfer:
        yield step.transfer.destination
    if step.state is None:
        return
    memory, lists = context.subject.memory_of(step), [step.state.user_data]
    for pointer in filter(None, step.state.user_data):
        start = full_address(context.gpu, pointer)
        found = (words_at(memory, start + 4 * i, 1) for i in range(_PUSHED_DWORDS))
        lists.append(tuple(word[0] for word in takewhile(bool, found) if word))
    for words in lists:
        yield from filter(None, words)  # Generated packets lie where 32 bits reach.
        yield from (address_at(words, i) & ADDRESS_MASK for i in range(len(words) - 1))


def _reach(work: Opaque, place: DeviceAddress, lowered: Lowered) -> int:
    """How far behind its start the driver may point into an operand. Offsets for geometry and scratch come on top."""
    if place.buffer is None:
        return 1
    structures = lowered.trace.acceleration_structures.values()
    if sizes := [
        structure.size
        for structure in structures
        if (structure.buffer, structure.offset) == (place.buffer, place.offset)
    ]:
        return max(sizes)
    return 1 if work.kind is OpaqueKind.PREPARE else lowered.trace.buffers[place.buffer].size - place.offset


def judge_opaque(work: Opaque, steps: Sequence[Step], context: Context, lowered: Lowered) -> Iterator[Remark]:
    if not any(isinstance(step.work, Launch) for step in steps):
        yield Difference(f"the dispatches that {work.kind.value}", problem=Problem.MISSING)
        return
    yield Unverified.OPAQUE
    if any(step.state and not (step.state.is_enabled and step.state.shader_address) for step in steps):
        yield Difference(f"each of the dispatches that {work.kind.value}", "enabled, with a shader", "one that is not")
    given = {address for step in steps for address in _given(step, context)}
    masks = [ADDRESS_MASK, DWORD_MASK] if work.kind is OpaqueKind.PREPARE else [ADDRESS_MASK]
    for role, place in work.operands.items():
        address, reach = lowered.addresses.place(place), _reach(work, place, lowered)
        if address.symbol is not None:
            yield Unverified.OPEN_ADDRESSES
        elif not any(0 <= other - (address.stand_in & mask) < reach for other in given for mask in masks):
            has_memory = context.subject.memory_of(steps[0]) is not None
            yield (
                Difference(f"a dispatch that is given {role}", problem=Problem.MISSING)
                if has_memory
                else Unverified.NO_MEMORY
            )
