"""Judging the driver's work that pm4 does not imitate: it has to be there, and to be given each of its operands."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby, takewhile

from pm4.analysis.check.ordering import Executed
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Problem, Remark, Unverified
from pm4.analysis.compare.engine import Outcome
from pm4.analysis.compare.pairing import call_key
from pm4.analysis.compare.steps import Step
from pm4.execution.dispatch_state import address_at
from pm4.execution.pointers import full_address, words_at
from pm4.execution.registers import Launch
from pm4.lowering.lowered import Lowered
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.support.findings import CommandRef
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.work import GeometryInput, Opaque, OpaqueKind

_PUSHED_DWORDS = 64
# The dwords at which the members of Mesa's vk_bvh_geometry_data start.
_GEOMETRY_RECORD = {
    "data": 0, "indices": 2, "transform": 4, "geometry_id": 6, "geometry_type": 7, "first_id": 8, "stride": 9,
    "vertex_format": 10, "index_format": 11,
}  # fmt: skip
_Words = tuple[Step, Sequence[int | None]]
_Given = dict[int, list[_Words]]  # For each address, the steps that are given it, with the words from there on.


def _word_lists(step: Step, context: Context) -> Iterator[Sequence[int | None]]:
    """What a step writes, has in user data, or finds behind a pointer there."""
    if step.transfer:
        yield step.transfer.data
    if step.state is None:
        return
    yield step.state.user_data
    memory = context.subject.memory_of(step)
    for pointer in filter(None, step.state.user_data):
        start = full_address(context.gpu, pointer)
        found = (words_at(memory, start + 4 * i, 1) for i in range(_PUSHED_DWORDS))
        yield [word[0] for word in takewhile(bool, found) if word]


def _addresses_in(words: Sequence[int | None]) -> Iterator[int]:
    yield from filter(None, words)  # Generated packets lie where 32 bits reach.
    yield from (address_at(words, i) & ADDRESS_MASK for i in range(len(words) - 1))


def _record_differences(
    geometry: GeometryInput, places: Mapping[str, int], words: Sequence[int | None]
) -> Iterator[Difference]:
    """`words` start with a geometry's record."""
    for name, wanted in {**places, **geometry.form}.items():
        at = _GEOMETRY_RECORD[name]
        found = address_at(words, at) & ADDRESS_MASK if name in places else words[at]
        if found != wanted:
            yield Difference(f"{name} of {geometry.name}", wanted, found)


def _judge_geometry(geometry: GeometryInput, given: _Given, lowered: Lowered) -> list[Remark]:
    """Some step has to hold its record. If that is a direct dispatch, it has a work-item for each primitive."""
    addresses = {name: lowered.addresses.place(place) for name, place in geometry.places.items()}
    if any(address.symbol is not None for address in addresses.values()):
        return [Unverified.OPEN_ADDRESSES]
    places = {name: address.stand_in & ADDRESS_MASK for name, address in addresses.items()}
    length, readings = max(map(_GEOMETRY_RECORD.__getitem__, geometry.form)) + 1, list[list[Remark]]()
    for step, words in given.get(places["data"], ()):
        if len(words) >= length:
            readings.append(list(_record_differences(geometry, places, words)))
            items = step.state.work_items if step.state else ()
            if items and (count := items[0]) != geometry.primitives:
                readings[-1].append(
                    Difference(f"the count of primitives of {geometry.name}", geometry.primitives, count)
                )
    lack = Difference(f"a dispatch that is given {geometry.name}", problem=Problem.MISSING)
    return min(readings, key=len, default=[lack])


def _judge_geometries(work: Opaque, lists: Sequence[_Words], lowered: Lowered) -> Iterator[Remark]:
    given: _Given = defaultdict(list)
    for step, words in lists:
        for i in range(len(words) - 1):
            given[address_at(words, i) & ADDRESS_MASK].append((step, words[i:]))
    for geometry in work.geometries:
        if geometry.primitives:
            yield from _judge_geometry(geometry, given, lowered)


def _judge_flags(work: Opaque, steps: Sequence[Step], lowered: Lowered) -> Iterator[Remark]:
    """The driver writes a build's flags into the header of the structure."""
    for name, flags in work.build_flags:
        header = lowered.addresses.place(work.operands[name])
        if header.symbol is not None:
            continue  # The check of the operands says that its address is open.
        place = header.stand_in + lowered.driver.build_flags_byte & ADDRESS_MASK
        found = [
            write.data[(place - write.destination) // 4]
            for write in filter(None, (step.transfer for step in steps))
            if 0 <= place - write.destination < 4 * len(write.data)
        ]
        if found[-1:] != [flags]:
            yield Difference(f"the flags in the header of {name}", int(flags), found[-1] if found else None)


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


def _judge_work(work: Opaque, steps: Sequence[Step], context: Context, lowered: Lowered) -> Iterator[Remark]:
    if not any(isinstance(step.work, Launch) for step in steps):
        yield Difference(f"the dispatches that {work.kind.value}", problem=Problem.MISSING)
        return
    yield Unverified.OPAQUE
    if any(step.state and not (step.state.is_enabled and step.state.shader_address) for step in steps):
        yield Difference(f"each of the dispatches that {work.kind.value}", "enabled, with a shader", "one that is not")
    lists = [(step, words) for step in steps for words in _word_lists(step, context)]
    given = {address for step, words in lists if step.state for address in _addresses_in(words)}
    writes = [step.transfer for step in steps if step.transfer]
    for write in writes:
        if write.destination in given:  # On gfx12, an update finds the records of its geometries in scratch memory.
            given.update(_addresses_in(write.data))
    given |= {write.destination for write in writes}
    has_memory = context.subject.memory_of(steps[0]) is not None
    if has_memory:
        yield from _judge_geometries(work, lists, lowered)
    if context.trust.is_same_driver:
        yield from _judge_flags(work, steps, lowered)
    masks = [ADDRESS_MASK, DWORD_MASK] if work.kind is OpaqueKind.PREPARE else [ADDRESS_MASK]
    for role, place in work.operands.items():
        address, reach = lowered.addresses.place(place), _reach(work, place, lowered)
        if address.symbol is not None:
            yield Unverified.OPEN_ADDRESSES
        elif not any(0 <= other - (address.stand_in & mask) < reach for other in given for mask in masks):
            yield (
                Difference(f"a dispatch that is given {role}", problem=Problem.MISSING)
                if has_memory
                else Unverified.NO_MEMORY
            )


class OpaqueCalls:
    """Keeps the dump's steps for such calls out of the comparison, and judges them when their command comes."""

    def __init__(self, lowered: Lowered, context: Context, by_calls: bool) -> None:
        self._lowered, self._context, self._by_calls = lowered, context, by_calls
        self._works = {call_key(call): works for call, works in lowered.opaque.items()}
        self._steps: dict[Hashable, list[list[Step]]] = defaultdict(list)  # For each run of a call.

    def set_aside(self, group: list[Outcome]) -> list[Outcome]:
        """The other outcomes of a group."""
        if not self._by_calls:
            return [
                outcome._replace(found=None, remarks=[]) if outcome.expected is None else outcome for outcome in group
            ]
        kept = []
        for key, outcomes in groupby(group, lambda outcome: outcome.found and call_key(outcome.found.call)):
            lone = list(outcomes)
            if works := self._works.get(key):
                steps = [outcome.found for outcome in lone if outcome.expected is None and outcome.found]
                if works[0].kind.is_one_dispatch:
                    steps = [step for step in steps if step.state][:1]
                if steps:
                    self._steps[key].append(steps)
                lone = [outcome for outcome in lone if outcome.found not in steps]
            kept += lone
        return kept

    def judge(self, command: Executed) -> None:
        """Give a command its steps, and the remarks on them."""
        if not self._by_calls:
            command.remarks.append((Unverified.OPAQUE_UNTOLD, None))
            return
        runs = self._steps[call_key(command.call)]
        command.opaque_steps = steps = runs.pop(0) if runs else []
        for work in self._lowered.opaque[command.call]:
            remarks = _judge_work(work, steps, self._context, self._lowered)
            command.remarks += [(remark, steps[0].packet if steps else None) for remark in remarks]

    def has_own_barriers(self, call: CommandRef | None) -> bool:
        works = self._works.get(call_key(call), ())
        return bool(works) and not works[0].kind.is_one_dispatch
