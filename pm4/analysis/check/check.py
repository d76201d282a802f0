"""`check`: does a dump carry out a trace?"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import msgspec

from pm4.analysis.check.by_effect import EffectCheck
from pm4.analysis.check.exact import check_exact
from pm4.analysis.check.report import Report
from pm4.analysis.common.parts import DumpParts, parts_of_run
from pm4.analysis.compare.addresses import AddressBook
from pm4.analysis.compare.differences import Unverified
from pm4.dumps.reader import DumpSource, with_packets
from pm4.hardware.chips import CHIPS
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.hardware.relatives import RELATIVES
from pm4.importers.calls.call import Progress
from pm4.importers.load import TraceSource
from pm4.lowering.lower import Lowering, facts_of
from pm4.lowering.lowered import Lowered
from pm4.packets.packet import Packet
from pm4.radv.driver import Driver
from pm4.radv.facts import Facts
from pm4.radv.versions import is_modelled
from pm4.stream.dump import EVIDENCE, Dump
from pm4.stream.stream import Stream
from pm4.support.errors import InputError
from pm4.support.findings import has_errors
from pm4.support.selection import WHOLE_RUN, Window
from pm4.support.text import counted
from pm4.trace.model import Trace


class CheckedPart(NamedTuple):
    """A part of a run as it was checked. `pairs` has the model's packet and the dump's for each piece of work."""

    lowered: Lowered
    stream: Stream
    pairs: list[tuple[Packet, Packet]]


@dataclass
class Checking:
    """What a check is asked for. `report` is complete once `parts` has run out."""

    gpu: Gpu | str | None = None
    queue: Queue | str | None = None
    exact: bool = False
    facts: bool | DumpSource = True
    strict: bool = False
    driver: Driver | str | None = None
    window: Window = WHOLE_RUN
    progress: Progress | None = None
    report: Report = field(init=False)

    def parts(self, trace: TraceSource, dump: DumpParts) -> Iterator[CheckedPart]:
        head = with_packets(dump.head) if dump.head.format == EVIDENCE else dump.head  # An empty capture may be right.
        facts, books = self._facts(head), dict[int, AddressBook]()
        settings = head.facts.settings if head.facts else ()
        lowering: Lowering | None = None
        for part, of_part in parts_of_run(trace, dump, self.window, self.progress):
            stream = Stream(of_part, self._gpu(part, of_part), as_queue(self.queue) if self.queue else None)
            is_first, lowering = (
                lowering is None,
                lowering or Lowering(stream.gpu, facts, self.driver, head.driver, settings),
            )
            lowered = lowering(part)
            if is_first:
                self.report = Report(
                    lowered.gpu, "packets" if self.exact else "commands", stream.gpu_assumptions + lowered.assumptions
                )
            book = books.setdefault(id(lowered.addresses), AddressBook(lowered.addresses.identities))
            yield CheckedPart(lowered, stream, self._check(lowered, stream, book))
            book.forget(lowered.addresses.open_objects.__contains__)
            if not part.goes_on:
                self._finish(lowered)

    def _gpu(self, trace: Trace, dump: Dump) -> Gpu | None:
        """A chip's name tells more than a generation does, wherever it comes from."""
        named = [as_gpu(name) for name in (self.gpu, dump.gpu, trace.gpu) if name]
        if trace.recorded and trace.gpu and dump.gpu and as_gpu(trace.gpu).chip_name == dump.gpu.name and not self.gpu:
            return as_gpu(trace.gpu)  # A recording has the driver's own name for a chip that the drm-shim stood in for.
        chips = (gpu for gpu in named if gpu.name in CHIPS | RELATIVES and gpu.generation == named[0].generation)
        return next(chips, named[0] if named else None)

    def _facts(self, dump: Dump) -> Facts | None:
        if isinstance(self.facts, bool):
            return dump.facts if self.facts else None
        facts = facts_of(self.facts)
        versions = [
            found[0] for driver in (facts.driver, dump.driver) if (found := re.search(r"Mesa [\d.]+", driver or ""))
        ]
        if len(set(versions)) > 1:
            raise InputError(f"the facts are from {versions[0]}, and say nothing of what {versions[1]} compiles")
        own = dump.facts or Facts()  # Addresses hold only for the run that they come from.
        return msgspec.structs.replace(
            facts, buffer_addresses=own.buffer_addresses, image_addresses=own.image_addresses
        )

    def _check(self, lowered: Lowered, stream: Stream, book: AddressBook) -> list[tuple[Packet, Packet]]:
        report = self.report
        report.not_compared.update({Unverified.NOT_LOWERED: len(lowered.not_lowered)} if lowered.not_lowered else {})
        report.findings += [
            finding._replace(severity="warning")
            for finding in lowered.findings
            if finding.code != "trace-note" and finding not in report.findings
        ]
        effects = Report(report.gpu, "commands") if self.exact else report
        by_effect = EffectCheck(lowered, stream, book, effects, waives_code=self.facts is False)
        by_effect.run()
        if self.exact:
            self._check_exactly(lowered, stream, effects)
        return by_effect.pairs

    def _check_exactly(self, lowered: Lowered, stream: Stream, effects: Report) -> None:
        """Equal packets can still point at the wrong things, so what the check by effect found counts too."""
        report, packets = self.report, Report(self.report.gpu, "packets")
        is_modelled_driver = is_modelled(stream.dump.driver)
        if is_modelled_driver:
            check_exact(lowered, stream, packets)
        is_in_doubt = has_errors(packets.findings) and (
            bool(lowered.needing_facts)
            or lowered.doubts_facts
            or bool(lowered.not_lowered)
            or not effects.not_compared.keys().isdisjoint((Unverified.OPAQUE_UNTOLD, Unverified.NO_SPIRV))
        )
        if is_in_doubt or not is_modelled_driver:
            if not is_modelled_driver:
                why = Unverified.EXACT_NEEDS_MODEL
            elif lowered.not_lowered:
                why = Unverified.NOT_LOWERED
            else:
                why = Unverified.EXACT_NEEDS_FACTS
            effects.not_compared[why] += 1
            report.unit, packets = "commands", replace(effects, findings=[], not_compared=Counter())
        wrong = {row.command: row for row in effects.rows if row.status in ("differs", "missing")}
        for row in packets.rows:
            report.add_row(wrong.get(row.command, row) if row.status == "ok" else row)
        blamed = {finding.command for finding in packets.findings if finding.severity == "error"}
        more = [
            finding
            for finding in effects.findings
            if finding not in packets.findings and (finding.command is None or finding.command not in blamed)
        ]
        report.findings += packets.findings + more
        report.equal, report.compared = report.equal + packets.equal, report.compared + packets.compared
        report.not_compared += packets.not_compared + effects.not_compared

    def _finish(self, lowered: Lowered) -> None:
        report = self.report
        report.findings[:0] = [finding for finding in lowered.findings if finding.code == "trace-note"]
        if report.spare_synchronisation:
            report.add(
                "note",
                "more-than-needed",
                f"{report.spare_synchronisation} waits and cache actions of the dump serve no barrier's need",
            )
        for what, count in report.not_compared.items():
            remedy = what.remedy.format(
                facts=f"`pm4 capture --gpu {lowered.gpu.name} -o FILE TRACE` gets the facts, and --facts FILE uses them"
            )
            message = f"could not verify {what.what} ({counted(count, 'place')})" + (
                f"; to settle it: {remedy}" if remedy else ""
            )
            report.add("error" if self.strict else "warning" if remedy else "note", "unverified", message)
        if not report.compared:
            report.add("warning", "nothing-checked", "the trace submits no commands that could be checked")


def check(
    trace: TraceSource,
    dump: DumpSource | None = None,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    exact: bool = False,
    facts: bool | DumpSource = True,
    strict: bool = False,
    driver: Driver | str | None = None,
    window: Window = WHOLE_RUN,
    progress: Progress | None = None,
) -> Report:
    """Check a dump against a trace: by its effects or, with `exact`, packet by packet. A capture with calls is both.

    A capture brings addresses and the compiler's facts, which are used unless `facts` is false.
    `facts` may also be such a capture itself, where the dump comes from another run.
    With `strict`, anything that could not be verified is an error.
    """
    if isinstance(dump, Stream) and not dump.is_gpu_assumed:
        gpu = gpu or dump.gpu
    checking = Checking(gpu, queue, exact, facts, strict, driver, window, progress)
    deque(checking.parts(trace, DumpParts(cast(DumpSource, trace) if dump is None else dump, window)), maxlen=0)
    return checking.report
