"""Work in a dump that no command accounts for. It fails if it touches what is the trace's, and is listed otherwise."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pm4.analysis.check.address_book import AddressBook
from pm4.analysis.check.expected import Allowance
from pm4.analysis.check.own_match import may_be_own
from pm4.analysis.check.report import Report
from pm4.execution.dispatch_state import address_at, dispatch_state
from pm4.execution.effects import ObservedWork, Poll, Transfer, describe
from pm4.execution.names import AddressNames
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import DrawLaunch, Launch
from pm4.lowering.lowered import Lowered
from pm4.stream.memory import NamedRange
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK

_IMAGE_GROUP = (8, 8, 1)


def is_incidental(work: ObservedWork) -> bool:
    """What may stand between two commands' work without putting the pairing in doubt."""
    if isinstance(work, Launch):
        return not work.is_dispatch
    return not isinstance(work, Transfer) or not work.is_dma or work.may_only_realign or work.is_bookkeeping


def in_a_phrase(work: ObservedWork) -> str:
    return (
        f"a {'dispatch' if work.is_dispatch else 'draw'} of {describe(work)}" if isinstance(work, Launch) else str(work)
    )


class Unexplained:
    def __init__(self, lowered: Lowered, stream: Stream, book: AddressBook, shaders: Collection[int | None]) -> None:
        self._lowered, self._shaders = lowered, shaders
        self._follower = PointerFollower(stream)
        addresses, trace = lowered.addresses, lowered.trace
        ranges, self._is_all_placed = [], True
        for name, placed, size in addresses.objects():
            base = book.address(placed.symbol) if placed.symbol else placed.stand_in - placed.offset
            if base is None:
                self._is_all_placed = False
            else:
                ranges.append(NamedRange(base + placed.offset & ADDRESS_MASK, size, name))
        self._names, self._ranges = AddressNames(ranges), {each.name: each for each in ranges}
        # Any work may be that of a command which pm4 cannot follow.
        self._may_be_the_traces = bool(lowered.not_lowered)
        self._is_recorded = trace.recorded

    def _touched(self, work: ObservedWork, is_allowed: bool) -> Iterator[tuple[int, int]]:
        if isinstance(work, Poll):
            yield work.wait.address, 1
        elif not isinstance(work, Launch):
            yield work.destination, work.size
            yield from [(work.source, work.size)] if isinstance(work, Transfer) and work.source is not None else []
        elif work.is_dispatch:
            state = dispatch_state(work)
            # The driver's shaders for images are given coordinates, and reach memory only through descriptors.
            if not (is_allowed and state.workgroup_size == _IMAGE_GROUP):
                yield from ((address_at(state.user_data, i), 1) for i, high in enumerate(state.user_data[1:]) if high)
            for pointee in self._follower.follow(work):
                # Nothing says where a set of the driver's ends, and the next upload may be the program's descriptors.
                items = pointee.items[:1] if is_allowed and pointee.is_by_look else pointee.items
                yield from (
                    (each.descriptor.address, 1) for each in items if each.descriptor and each.descriptor.address
                )

    def _offence(self, work: ObservedWork, is_allowed: bool, allowed: Collection[str]) -> str | None:
        if isinstance(work, Launch) and work.is_dispatch and dispatch_state(work).shader_address in self._shaders:
            return "runs one of the trace's shaders"
        if self._may_be_the_traces:
            return None
        if isinstance(work, DrawLaunch):
            return (
                None if is_allowed else "is not the driver's own" if not may_be_own(work) else "no command there needs"
            )
        places = self._touched(work, is_allowed)
        its_own = AddressNames([self._ranges[name] for name in allowed if name in self._ranges])
        names = (found.name for each in places if (found := self._names.find(*each)) and not its_own.find(*each))
        return next((f"{'waits on' if isinstance(work, Poll) else 'touches'} {name}" for name in names), None)

    def report(self, works: Iterable[tuple[ObservedWork, Sequence[Allowance]]], report: Report) -> None:
        for work, allowances in works:
            is_own = not isinstance(work, Launch) and (
                work.is_bookkeeping or (isinstance(work, Transfer) and work.may_only_realign)
            )
            is_allowed = bool(allowances) and may_be_own(work)
            # The driver may copy a condition or a grid's size out of the trace's buffers.
            offence = (
                None
                if is_own and self._is_recorded
                else self._offence(work, is_allowed, {name for each in allowances for name in each.names})
            )
            if offence:
                report.add(
                    "error", "extra-work", f"no command accounts for {in_a_phrase(work)}, which {offence}", work.packet
                )
            elif is_allowed and not is_own:
                report.leave_unverified("what more the driver does for layouts, clears, copies and queries")
            elif not is_own:
                report.note(
                    "drivers-choice",
                    f"no command accounts for this {work.packet.name}, which may be the driver's own",
                    work.packet,
                )
                if isinstance(work, Launch | Poll) or not self._is_all_placed:
                    report.leave_unverified("whether work that no command accounts for is harmless")
