"""Whether some effects of a dump are the copy, fill, update, event or timestamp that a trace demands."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import cast

from pm4.analysis.check.dispatch_match import launch_problems
from pm4.analysis.check.expected import StoreDemand, TransferDemand, WaitDemand
from pm4.analysis.check.verdict import AddressUse, Verdict
from pm4.execution.dispatch_state import DispatchState, address_at, dispatch_state, with_reserved_registers
from pm4.execution.effects import ObservedWork, Poll, Store, Transfer
from pm4.execution.registers import Launch
from pm4.hardware.chips import DMA_ALIGNMENT
from pm4.hardware.compute import RESERVED_REGISTERS
from pm4.hardware.registers import registers_of
from pm4.support.dwords import DWORD_MASK, ceil_div

_BREAK = 1 << 64  # More than any transfer.
_BYTES_PER_ITEM = (16, 4, 1, 8, 32, 64)


class TransferMatch:
    def __init__(self, works: Sequence[ObservedWork]) -> None:
        self._works = works
        # Running totals over each unbroken row of DMAs keep the search for a transfer's pieces linear.
        self._totals = list(accumulate((each.size if _is_dma(each) else _BREAK for each in works), initial=0))  # type: ignore[union-attr]

    def judge(self, demand: TransferDemand, start: int) -> Verdict:
        work = self._works[start]
        if isinstance(work, Launch) and work.is_dispatch:
            verdict = _own_shader(demand, work)
        elif isinstance(work, Transfer):
            verdict = self._by_dma(demand, work, start) if work.is_dma else _written(demand, work)
        else:
            return Verdict(problems=[f"the dump has {work.packet.name} here"])
        for piece in () if demand.may_be_conditional else self._works[start : start + verdict.taken]:
            verdict.hold_to_condition(None, piece.condition)
        return verdict

    def _by_dma(self, demand: TransferDemand, work: Transfer, start: int) -> Verdict:
        total = self._totals[start] + demand.size
        end = bisect_left(self._totals, total, start)
        is_whole = self._totals[end : end + 1] == [total]
        pieces = (
            cast(list[Transfer], self._works[start:end])
            if is_whole and _may_join(*self._works[start : min(end, start + 2)])
            else []
        )
        ordered = sorted(pieces, key=lambda piece: piece.destination)
        first = ordered[0] if ordered else work
        if (
            not ordered
            or not all(_follows(earlier, later) for earlier, later in pairwise(ordered))
            or (first.may_only_realign and demand.source != demand.destination + DMA_ALIGNMENT)
            or (first.source is None) != (demand.kind == "fill")
            or (demand.kind == "fill" and demand.data[0] is not None and first.data != demand.data)
        ):
            value = f" with {demand.data[0]:#x}" if demand.kind == "fill" and demand.data[0] is not None else ""
            return Verdict(
                problems=[f"this should be a {demand.kind}{value} of {demand.size} bytes, and the dump has {work}"]
            )
        return Verdict(len(pieces), addresses=_ends(demand, first.source, first.destination))


def _is_dma(work: ObservedWork) -> bool:
    return isinstance(work, Transfer) and work.is_dma


def _may_join(first: ObservedWork, second: ObservedWork | None = None) -> bool:
    """A piece is followed by the next or by the one that was left over at the start, never by one that it overlaps."""
    assert isinstance(first, Transfer)
    return not isinstance(second, Transfer) or _follows(first, second) or _follows(second, first)


def _follows(earlier: Transfer, later: Transfer) -> bool:
    source = None if earlier.source is None else earlier.source + earlier.size
    return (later.source, later.destination, later.data) == (source, earlier.destination + earlier.size, earlier.data)


def _ends(demand: TransferDemand, source: int | None, destination: int) -> list[AddressUse]:
    found = (
        [AddressUse("the source", demand.source, source)] if demand.source is not None and source is not None else []
    )
    return [*found, AddressUse("the destination", demand.destination, destination)]


def own_addresses(state: DispatchState) -> tuple[int, int]:
    """The driver's shaders take their one or two addresses first."""
    return address_at(state.user_data, RESERVED_REGISTERS), address_at(state.user_data, RESERVED_REGISTERS + 2)


def _own_shader(demand: TransferDemand, launch: Launch) -> Verdict:
    """It has a work-item for each few bytes."""
    state = with_reserved_registers(launch, dispatch_state(launch))
    if state.groups is None or state.workgroup_size is None:
        return Verdict(problems=["the dump has an indirect dispatch here"])
    items = state.groups[0] * state.workgroup_size[0]
    items -= state.workgroup_size[0] - state.last_group[0] if state.last_group else 0
    slack = 1 if state.last_group else state.workgroup_size[0]
    first, second = own_addresses(state)
    is_fill = demand.kind == "fill"
    verdict = Verdict(
        problems=list(launch_problems(launch, state)), addresses=_ends(demand, first, first if is_fill else second)
    )
    rest = state.user_data[RESERVED_REGISTERS + (2 if is_fill else 4) :]
    steps = [step for step in _BYTES_PER_ITEM if 0 <= items - ceil_div(demand.size, step) < slack]
    shapes = filter(None, (state.groups, state.workgroup_size, state.last_group))
    is_flat = all(shape[1:] == (1, 1) for shape in shapes) and not any(state.base)
    rsrc2 = registers_of(launch.packet.layout.target.gpu)["COMPUTE_PGM_RSRC2"]
    if not rsrc2.field("tgid_x_en").number(launch.registers.get(rsrc2.offset, (0,))[0] or 0):
        verdict.problems.append("the driver's shader is not given the work-group's X id")
    if not is_flat or not any(rest[:1] == (demand.size - step & DWORD_MASK,) for step in steps):
        verdict.problems.append(
            f"the dispatch here, of {items} work-items, is not the {demand.kind} of {demand.size} bytes"
        )
    elif is_fill and demand.data[0] is not None and rest[1:] != demand.data:
        verdict.problems.append(f"the driver's fill shader is not given the value {demand.data[0]:#x}")
    return verdict


def _written(demand: TransferDemand, write: Transfer) -> Verdict:
    data = demand.data * (min(demand.size, write.size) // 4) if demand.kind == "fill" else demand.data
    if demand.kind == "copy" or write.is_bookkeeping or write.size != demand.size:
        return Verdict(problems=[f"this should be a {demand.kind} of {demand.size} bytes, and the dump has {write}"])
    for i, (wanted, found) in enumerate(zip(data, write.data, strict=True)):
        if wanted not in (None, found):
            return Verdict(problems=[f"dword {i} of the data should be {wanted:#x}, and the dump has {found:#x}"])
    return Verdict(addresses=_ends(demand, None, write.destination))


def stored(work: ObservedWork) -> tuple[int, int | None] | None:
    """The address and the value of a write such as an event's, or with None of a timestamp."""
    if isinstance(work, Transfer) and not work.is_dma and not work.is_bookkeeping and work.size == 4:
        return work.destination, work.data[0]
    if isinstance(work, Store) and not work.is_bookkeeping and (work.kind, work.size) in (("value", 4), ("clock", 8)):
        return work.destination, work.value
    return None


def judge_store(demand: StoreDemand, work: ObservedWork) -> Verdict:
    found = stored(work)
    if found is None or found[1] != demand.value:
        return Verdict(
            problems=[
                f"this should be the {demand.kind}, and the dump has"
                f" {work.packet.name if isinstance(work, Launch) else work}"
            ]
        )
    verdict = Verdict(addresses=[AddressUse("the destination", demand.destination, found[0])])
    verdict.hold_to_condition(None, work.condition)
    return verdict


def judge_wait(demand: WaitDemand, work: ObservedWork) -> Verdict:
    if not isinstance(work, Poll) or work.is_bookkeeping:
        return Verdict(problems=[f"the dump has {work.packet.name} here"])
    if work.wait.passes(0) or not work.wait.passes(1):
        return Verdict(problems=[f"this should wait until the event is 1, and the dump has {work}"])
    verdict = Verdict(addresses=[AddressUse("the event", demand.address, work.wait.address)])
    verdict.hold_to_condition(None, work.condition)
    return verdict
