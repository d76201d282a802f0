"""`check` without `--exact`: the dump must do what the trace says, in whatever packets."""

from collections import Counter, defaultdict

from pm4.analysis.check.barriers import BarrierCheck, Done, Need
from pm4.analysis.check.expected import BarrierDemand, DispatchDemand, WorkDemand, demands_of
from pm4.analysis.check.packet_match import AddressBook
from pm4.analysis.check.report import Report, Row, span
from pm4.analysis.check.work_match import Verdict, is_alike, judge
from pm4.analysis.common.alignment import align
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import Sync, Transfer, describe, effects_of
from pm4.execution.registers import Launch
from pm4.hardware import flush_bits
from pm4.hardware.flush_bits import ACTION_NAMES, in_words
from pm4.lowering.lowered import Lowered
from pm4.packets.packet import Packet
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import CommandRef
from pm4.support.text import counted

_REACH, _REACH_PAST_GRAPHICS = 64, 2048


class _Check:
    def __init__(self, lowered: Lowered, stream: Stream, report: Report) -> None:
        self._lowered, self._report = lowered, report
        unchecked: list[CommandRef] = []
        self._demands = list(demands_of(lowered, unchecked))
        for ref in dict.fromkeys(unchecked).keys() - lowered.not_lowered:
            report.add("error", "not-checked", "pm4 has no rule for the work of this command", command=ref)
        self._effects = effects_of(stream, report.findings)
        self._places = [i for i, each in enumerate(self._effects) if not isinstance(each, Sync)]
        self._works = [each for each in self._effects if not isinstance(each, Sync)]
        self._book = AddressBook({})
        self._unverified: Counter[str] = Counter()
        self._shaders: set[int | None] = set()

    def _judge(self, demand: WorkDemand, start: int) -> Verdict:
        return judge(demand, self._works, start, self._lowered.gpu.chip, self._lowered.trace.recorded)

    def _is_incidental(self, index: int) -> bool:
        """The driver's own bookkeeping: fences, events, and the DMA that only realigns the engine."""
        work = self._works[index]
        if isinstance(work, Launch):
            return not work.is_dispatch
        return not work.is_dma or work.may_only_realign

    def run(self) -> None:
        work = [each for each in self._demands if not isinstance(each, BarrierDemand)]

        def match(i: int, j: int) -> int:
            verdict = self._judge(work[i], j)
            return 0 if verdict.problems else verdict.taken

        reach = _REACH_PAST_GRAPHICS if self._lowered.not_lowered else _REACH
        pairs = list(
            align(
                (len(work), len(self._works)),
                match,
                lambda i, j: is_alike(work[i], self._works[j]),
                self._is_incidental,
                reach,
            )
        )
        taken = (indexes for i, indexes in pairs if i is not None)
        barriers = BarrierCheck(self._effects, self._lowered.gpu.chip)
        needs: dict[int, list[Need]] = defaultdict(list)
        outcomes: list[tuple[Row, list[str], Packet | None] | BarrierDemand] = []
        for demand in self._demands:
            if isinstance(demand, BarrierDemand):
                barriers.barrier(demand)
                outcomes.append(demand)
                continue
            indexes = next(taken)
            outcomes.append(self._outcome(demand, indexes))
            if indexes:
                first = self._works[indexes[0]]
                done = Done(
                    demand,
                    self._places[indexes[0]],
                    self._places[indexes[-1]],
                    first if isinstance(first, Transfer) else None,
                )
                for need in barriers.work(done):
                    needs[id(need.barrier)].append(need)
        for outcome in outcomes:
            self._record(
                *(self._barrier_outcome(outcome, needs[id(outcome)]) if isinstance(outcome, BarrierDemand) else outcome)
            )
        self._report_rest(
            [indexes[0] for i, indexes in pairs if i is None], {need.at for each in needs.values() for need in each}
        )

    def _record(self, row: Row, problems: list[str], packet: Packet | None) -> None:
        report = self._report
        report.rows.append(row)
        report.compared += 1
        report.equal += not problems
        for problem in problems:
            report.add("error", "missing" if row.status == "missing" else "mismatch", problem, packet, row.command)

    def _outcome(self, demand: WorkDemand, indexes: range) -> tuple[Row, list[str], Packet | None]:
        if not indexes:
            problem = f"the dump lacks this {'dispatch' if isinstance(demand, DispatchDemand) else demand.kind}"
            return Row(demand.command, "missing", "", problem), [problem], None
        work, verdict = self._works[indexes[0]], self._judge(demand, indexes[0])
        for placed, found in verdict.addresses if not verdict.problems else ():
            found &= ADDRESS_MASK
            if placed.symbol is None and found != placed.stand_in & ADDRESS_MASK:
                verdict.problems.append(
                    f"an address should be {placed.stand_in & ADDRESS_MASK:#x}, and the dump has {found:#x}"
                )
            elif placed.symbol and (
                clash := self._book.bind(
                    placed.symbol, ADDRESS_MASK, (found - placed.offset) & ADDRESS_MASK, work.packet
                )
            ):
                verdict.problems.append(f"{work.packet.name} {clash}")
        self._unverified.update(verdict.unverified)
        detail = (
            f"{work}, by {'DMA' if work.is_dma else 'the packet itself'}"
            if isinstance(work, Transfer)
            else describe(work)
        )
        if isinstance(demand, DispatchDemand) and isinstance(work, Launch) and work.is_dispatch:
            self._shaders.add(dispatch_state(work).shader_address)
        elif not isinstance(demand, DispatchDemand) and (isinstance(work, Launch) or len(indexes) > 1):
            detail = (
                f"a {demand.kind} of {demand.size} bytes, by"
                f" {'a shader of the driver' if isinstance(work, Launch) else 'DMA'}"
            )
        place = span([self._works[i].packet for i in indexes])
        if verdict.problems:
            return Row(demand.command, "differs", place, verdict.problems[0]), verdict.problems, work.packet
        return Row(demand.command, "unverified" if verdict.unverified else "ok", place, detail), [], work.packet

    def _barrier_outcome(self, demand: BarrierDemand, needs: list[Need]) -> tuple[Row, list[str], Packet | None]:
        place = span([self._effects[at].packet for at in sorted({need.at for need in needs if need.at is not None})])
        unmet = [need for need in needs if need.at is None]
        if not unmet:
            detail = (
                in_words(sum({need.action for need in needs})) or "needs nothing: it has no work on one of its sides"
            )
            return Row(demand.command, "ok", place, detail), [], None
        first = unmet[0]
        actions = ", ".join(dict.fromkeys(ACTION_NAMES[need.action] for need in unmet))
        problem = f"between {first.earlier.demand.command} and {first.later.demand.command} the dump does not {actions}"
        return Row(demand.command, "missing", place, problem), [problem], self._effects[first.later.first].packet

    def _report_rest(self, extra: list[int], used: set[int | None]) -> None:
        report = self._report
        unexplained = [self._works[i] for i in extra if not self._is_incidental(i)]
        if unexplained and not (self._demands or self._lowered.not_lowered):
            message = "the trace has no work at all, and the dump has some"
            report.add("error", "extra-work", message, unexplained[0].packet)
        for work in unexplained:
            if isinstance(work, Launch) and dispatch_state(work).shader_address in self._shaders:
                report.add(
                    "error",
                    "extra-work",
                    f"the dump also runs one of the trace's shaders here: {describe(work)}",
                    work.packet,
                )
            else:
                report.note(
                    "drivers-choice",
                    f"no command accounts for this {work.packet.name}, so it is taken for the driver's own",
                    work.packet,
                )
        waits = [
            i
            for i, each in enumerate(self._effects)
            if isinstance(each, Sync) and each.actions & flush_bits.WAIT_COMPUTE
        ]
        spare = [i for i, each in enumerate(self._effects) if isinstance(each, Sync) and i not in used]
        if spare:
            of_them = len(set(waits).intersection(spare))
            report.note(
                "more-than-needed",
                f"{counted(len(spare), 'synchronising packet')} of the dump, {of_them} of them"
                " waits for dispatches, serve no barrier's need",
            )
        self._unverified["the contents of descriptors and the shaders' code, which a dump of packets does not hold"] = 0
        for what, count in self._unverified.items():
            report.add(
                "note", "unverified", f"could not verify {what}" + (f" ({counted(count, 'command')})" if count else "")
            )


def check_by_effect(lowered: Lowered, stream: Stream, report: Report) -> None:
    _Check(lowered, stream, report).run()
