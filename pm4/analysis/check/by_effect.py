"""`check` without `--exact`: the dump must do what the trace says, in whatever packets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, product
from typing import NamedTuple

from pm4.analysis.check.address_book import AddressBook
from pm4.analysis.check.barriers import BarrierCheck, Done, Need
from pm4.analysis.check.dispatch_match import DispatchMatch
from pm4.analysis.check.draw_match import DrawMatch
from pm4.analysis.check.expected import (
    Allowance,
    BarrierDemand,
    DispatchDemand,
    DrawDemand,
    ExpectedMetaOp,
    SampleDemand,
    StoreDemand,
    TransferDemand,
    WaitDemand,
    WorkDemand,
    demands_of,
    regions_of,
)
from pm4.analysis.check.model_draws import ModelDraws
from pm4.analysis.check.own_match import judge_own, judge_sample, may_be_own
from pm4.analysis.check.pointees import Pointees
from pm4.analysis.check.report import Report, Row, Status, span
from pm4.analysis.check.rivals import Rivals
from pm4.analysis.check.transfer_match import TransferMatch, judge_store, judge_wait, stored
from pm4.analysis.check.unexplained import Unexplained, in_a_phrase, is_incidental
from pm4.analysis.check.verdict import AddressUse, Verdict
from pm4.analysis.common.alignment import align
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.draw_meaning import DrawRegisters, draw_meaning
from pm4.execution.effects import ObservedWork, Poll, Store, Sync, Transfer, describe, effects_of
from pm4.execution.registers import DispatchLaunch, DrawLaunch, Launch
from pm4.hardware import flush_bits
from pm4.hardware.flush_bits import ACTION_NAMES, in_words
from pm4.lowering.lowered import Lowered
from pm4.packets.packet import Packet
from pm4.stream.memory import CapturedMemory
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import CommandRef
from pm4.support.text import counted
from pm4.trace.objects.subresources import COLOUR

_REACH, _REACH_PAST_GRAPHICS = 64, 2048
_PAST_GRAPHICS = "what barriers need for the commands that are not lowered"
_OWN_ALLOCATIONS = ("event ", "query pool ", "memory ")  # RADV gives each of these a buffer object of its own.
_OPEN_ADDRESSES = "where the buffers, images, events and query pools lie: their addresses were only held to each other"


class _Outcome(NamedTuple):
    command: CommandRef
    verdict: Verdict
    packets: list[Packet]
    detail: str


def _is_alike(demand: WorkDemand, work: ObservedWork) -> bool:
    """Whether this could be the demanded work gone wrong."""
    if isinstance(demand, StoreDemand):
        return (found := stored(work)) is not None and (found[1] is None) == (demand.value is None)
    if isinstance(demand, WaitDemand):
        return isinstance(work, Poll) and not work.is_bookkeeping
    if isinstance(demand, DrawDemand):
        return isinstance(work, DrawLaunch) and not may_be_own(work)
    if isinstance(demand, ExpectedMetaOp):
        return isinstance(work, Launch) and may_be_own(work)
    if isinstance(work, Launch):
        if not work.is_dispatch:
            return False
        state = dispatch_state(work)  # The driver's own shaders have a smaller last group.
        return (
            state.last_group is None or state.groups == demand.groups
            if isinstance(demand, DispatchDemand)
            else state.last_group is not None
        )
    if not isinstance(demand, TransferDemand) or not isinstance(work, Transfer) or work.is_bookkeeping:
        return False
    return (
        (demand.kind == "fill") == (work.source is None)
        if work.is_dma
        else demand.kind == "update" and work.size == demand.size
    )


def _backends(demand: WorkDemand, work: ObservedWork) -> int | None:
    """For a draw, the flushes that its writes to targets need."""
    if not isinstance(work, DrawLaunch):
        return None
    if isinstance(demand, ExpectedMetaOp):
        return flush_bits.FLUSH_COLOUR if demand.aspects == COLOUR else flush_bits.FLUSH_DEPTH
    meaning = draw_meaning(DrawRegisters(work), 0)
    return flush_bits.FLUSH_COLOUR * bool(
        meaning.get("the colour targets' write masks")
    ) | flush_bits.FLUSH_DEPTH * bool(meaning.get("writing depth"))


def _may_cover(addresses: range, first: int | None, size: int) -> bool:
    """Where the bytes' place is not known, any range that is long enough may be the right one."""
    first = addresses.start if first is None else first
    return addresses.start <= first and first + size <= addresses.stop


class _Check:
    def __init__(self, lowered: Lowered, stream: Stream, report: Report) -> None:
        self._lowered, self._stream, self._report = lowered, stream, report
        unchecked: list[CommandRef] = []
        models = ModelDraws(lowered)
        wanted = list(demands_of(lowered, models, unchecked))
        self._demands = [each for each in wanted if not isinstance(each, Allowance)]
        # By the number of demands for work that come before each.
        self._allowances: dict[int, list[Allowance]] = defaultdict(list)
        counts = accumulate(not isinstance(each, Allowance | BarrierDemand) for each in wanted)
        for count, each in zip(counts, wanted, strict=True):
            if isinstance(each, Allowance):
                self._allowances[count].append(each)
        for ref in dict.fromkeys(unchecked).keys() - lowered.not_lowered:
            report.add("error", "not-checked", "pm4 has no rule for the work of this command", command=ref)
        self._effects = effects_of(stream, report.findings)
        self._places = [i for i, each in enumerate(self._effects) if not isinstance(each, Sync)]
        self._works = [each for each in self._effects if not isinstance(each, Sync)]
        self._states = {
            i: dispatch_state(each) for i, each in enumerate(self._works) if isinstance(each, DispatchLaunch)
        }
        self._dispatches, self._transfers = (
            DispatchMatch(lowered.gpu, lowered.trace.recorded),
            TransferMatch(self._works),
        )
        self._pointees = Pointees(lowered, stream)
        self._draws = DrawMatch(lowered, models, self._pointees)
        self._book = AddressBook(lowered.addresses.identities)
        self._has_others = bool(lowered.not_lowered)  # Any launch may then be the driver's work for one of them.
        self._shaders: set[int | None] = set()

    def _judge(self, demand: WorkDemand, start: int) -> Verdict:
        work = self._works[start]
        if isinstance(demand, DispatchDemand):
            if isinstance(work, DispatchLaunch):
                return self._dispatches.judge(demand, work, self._states[start])
            return Verdict(problems=[f"the dump has {work.packet.name} here"])
        if isinstance(demand, DrawDemand):
            return self._draws.judge(demand, work)
        if isinstance(demand, ExpectedMetaOp):
            return judge_own(demand, work)
        if isinstance(demand, SampleDemand):
            return judge_sample(demand, work, self._works[start + 1 : start + 2])
        if isinstance(demand, TransferDemand):
            return self._transfers.judge(demand, start)
        return judge_store(demand, work) if isinstance(demand, StoreDemand) else judge_wait(demand, work)

    def _is_incidental(self, work: ObservedWork) -> bool:
        if self._has_others and isinstance(work, Launch):
            return True
        return may_be_own(work) if self._allowances else is_incidental(work)

    def _unpaired(self, pairs: Iterable[tuple[int | None, range]]) -> Iterator[tuple[ObservedWork, list[Allowance]]]:
        """The work that no demand has taken, each with what the driver is allowed there."""
        count = 0
        for i, indexes in pairs:
            if i is None:
                yield self._works[indexes[0]], self._allowances.get(count, [])
            else:
                count = i + 1

    def run(self) -> None:
        work = [each for each in self._demands if not isinstance(each, BarrierDemand)]
        matches: dict[tuple[int, int], Verdict] = {}

        def agreement(i: int, j: int) -> Verdict | None:
            verdict = matches.get((i, j)) or self._judge(work[i], j)
            return None if verdict.problems else matches.setdefault((i, j), verdict)

        pairs = list(
            align(
                (len(work), len(self._works)),
                lambda i, j: verdict.taken if (verdict := agreement(i, j)) else 0,
                lambda i, j: _is_alike(work[i], self._works[j]),
                lambda j: self._is_incidental(self._works[j]),
                _REACH_PAST_GRAPHICS if self._has_others or self._allowances else _REACH,
            )
        )
        rivals = Rivals(pairs, work, agreement)
        rivals.prefer_synchronised(self._places)
        rivals.prefer_placed(self._works, AddressBook(self._lowered.addresses.identities))
        taken = ((i, indexes) for i, indexes in pairs if i is not None)
        barriers = BarrierCheck(self._effects, self._lowered.gpu.chip)
        needs: dict[int, list[Need]] = defaultdict(list)
        outcomes: list[tuple[WorkDemand, _Outcome] | tuple[BarrierDemand, None]] = []
        for demand in self._demands:
            if isinstance(demand, BarrierDemand):
                barriers.barrier(demand)
                outcomes.append((demand, None))
                continue
            i, indexes = next(taken)
            outcomes.append((demand, self._outcome(demand, indexes, matches.pop((i, indexes.start), None))))
            self._report.paired += [(demand.site.submit, demand.site.command, self._works[j].packet) for j in indexes]
            for need in self._needs(barriers, demand, indexes) if indexes else ():
                needs[id(need.barrier)].append(need)
        for demand, outcome in outcomes:
            self._record(
                outcome or self._barrier_outcome(demand.site.command, needs[id(demand)]), needs.get(id(demand), [])
            )
        self._report_rest(
            list(self._unpaired(pairs)),
            {need.at for each in needs.values() for need in each},
        )

    def _needs(self, barriers: BarrierCheck, demand: WorkDemand, indexes: range) -> Iterable[Need]:
        first, start = self._works[indexes[0]], self._places[indexes[0]]
        if isinstance(demand, StoreDemand):
            return barriers.store(demand, start, first.after if isinstance(first, Store) else 0)
        if isinstance(demand, WaitDemand | SampleDemand) or (
            isinstance(demand, ExpectedMetaOp) and demand.may_be_fast and not isinstance(first, DrawLaunch)
        ):
            return ()
        return barriers.work(
            Done(
                demand,
                start,
                self._places[indexes[-1]],
                first if isinstance(first, Transfer) else None,
                _backends(demand, first),
            )
        )

    def _outcome(self, demand: WorkDemand, indexes: range, verdict: Verdict | None) -> _Outcome:
        if not indexes:
            return _Outcome(demand.site.command, Verdict(0, [f"the dump lacks this {demand.kind}"]), [], "")
        works, verdict = self._works[indexes.start : indexes.stop], verdict or self._judge(demand, indexes[0])
        work = works[0]
        if isinstance(demand, DispatchDemand) and isinstance(work, DispatchLaunch):
            state = self._states[indexes[0]]
            self._shaders.add(state.shader_address)
            detail = str(state)
            if not verdict.problems:
                self._pointees.dispatch(demand, work, state, verdict)
        elif isinstance(demand, DrawDemand) and isinstance(work, DrawLaunch):
            detail = describe(work)
            if not verdict.problems:
                self._draws.follow(demand, work, verdict)
        elif isinstance(demand, TransferDemand):
            means = (
                "a shader of the driver"
                if isinstance(work, Launch)
                else "DMA"
                if work.packet.name != "WRITE_DATA"
                else "the packet itself"
            )
            what = work if len(works) == 1 and isinstance(work, Transfer) else f"a {demand.kind} of {demand.size} bytes"
            detail = f"{what}, by {means}"
            if not verdict.problems:
                self._pointees.transfer(demand, works, verdict)
        else:
            detail = in_a_phrase(work)
        for seen in () if verdict.problems else verdict.addresses:
            self._place(seen, work.packet, verdict)
        return _Outcome(demand.site.command, verdict, [each.packet for each in works], detail)

    def _place(self, seen: AddressUse, packet: Packet, verdict: Verdict) -> None:
        symbol, memory = seen.placed.symbol or "", self._stream.memories.get(packet.buffer)
        if problem := self._book.sight(seen, packet):
            verdict.problems.append(problem)
        elif symbol.startswith(_OWN_ALLOCATIONS) and isinstance(memory, CapturedMemory) and seen.mask == ADDRESS_MASK:
            mapped = memory.buffer_at(seen.found)
            if mapped is None or (seen.found & ADDRESS_MASK) - mapped.start != seen.placed.offset:
                verdict.problems.append(
                    f"{seen.what} should be {seen.placed.offset} bytes into {symbol}, and"
                    f" {seen.found & ADDRESS_MASK:#x} is not that far into any allocation"
                )
            verdict.unverified += [_OPEN_ADDRESSES] * symbol.startswith("memory ")
        elif symbol.startswith((*_OWN_ALLOCATIONS, "buffer ", "image ")):
            verdict.unverified.append(_OPEN_ADDRESSES)

    def _barrier_outcome(self, command: CommandRef, needs: list[Need]) -> _Outcome:
        packets = [self._effects[at].packet for at in sorted({need.at for need in needs if need.at is not None})]
        detail = in_words(sum({need.action for need in needs})) or "needs nothing: it has no work on one of its sides"
        return _Outcome(command, Verdict(unverified=[_PAST_GRAPHICS] * self._has_others), packets, detail)

    def _falls_short(self, need: Need) -> bool:
        """Whether actions on ranges surely leave out something that one side writes and the other may read."""
        written, read = (
            list(regions_of(done.demand, self._lowered.trace, self._lowered.addresses, is_write))
            for done, is_write in ((need.earlier, True), (need.later, False))
        )
        for (one, size), (other, other_size) in product(written, read):
            start, end = max(one.stand_in, other.stand_in), min(one.stand_in + size, other.stand_in + other_size)
            base = self._book.address(one.symbol) if one.symbol else one.stand_in - one.offset
            if one.symbol == other.symbol and start < end:
                first = None if base is None else base + one.offset + start - one.stand_in & ADDRESS_MASK
                if not any(_may_cover(each, first, end - start) for each in need.ranges):
                    return True
        return not any(need.ranges)

    def _record(self, outcome: _Outcome, needs: list[Need]) -> None:
        command, verdict, packets, detail = outcome
        status: Status = "differs" if packets else "missing"
        blamed = packets[0] if packets else None
        if unmet := [need for need in needs if need.at is None or (need.ranges and self._falls_short(need))]:
            first, actions = unmet[0], ", ".join(dict.fromkeys(ACTION_NAMES[need.action] for need in unmet))
            where = "" if first.at is None else " for all that they share"
            verdict.problems.append(
                f"between {first.earlier.demand.site.command} and"
                f" {first.later.demand.site.command} the dump does not {actions}{where}"
            )
            status, blamed = "missing", self._effects[first.later.first].packet
        elif any(need.ranges for need in needs):
            verdict.unverified.append("whether cache actions on a range cover all that later work reads")
        report = self._report
        report.compared += 1
        report.equal += not verdict.problems
        for problem in verdict.problems:
            report.add("error", "missing" if status == "missing" else "mismatch", problem, blamed, command)
        for what in dict.fromkeys(verdict.unverified):
            report.leave_unverified(what)
        status = status if verdict.problems else "unverified" if verdict.unverified else "ok"
        report.rows.append(Row(command, status, span(packets), verdict.problems[0] if verdict.problems else detail))

    def _report_rest(self, extra: list[tuple[ObservedWork, list[Allowance]]], used: set[int | None]) -> None:
        report = self._report
        for problem, packet in self._book.overlaps(self._lowered.addresses.sizes):
            report.add("error", "mismatch", problem, packet)
        if not (self._demands or self._allowances or self._lowered.not_lowered) and (
            stray := next((each for each, _ in extra if not is_incidental(each)), None)
        ):
            report.add("error", "extra-work", "the trace has no work at all, and the dump has some", stray.packet)
        if extra:
            Unexplained(self._lowered, self._stream, self._book, self._shaders).report(extra, report)
        spare = [each for i, each in enumerate(self._effects) if isinstance(each, Sync) and i not in used]
        if spare:
            waits = sum(bool(each.actions & flush_bits.WAIT_COMPUTE) for each in spare)
            report.note(
                "more-than-needed",
                f"{counted(len(spare), 'synchronising packet')} of the dump, {waits}"
                " of them waits for dispatches, serve no barrier's need",
            )


def check_by_effect(lowered: Lowered, stream: Stream, report: Report) -> None:
    _Check(lowered, stream, report).run()
