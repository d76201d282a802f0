"""`check`: does a dump carry out a trace?"""

import re
from typing import cast

from pm4.analysis.check.by_effect import check_by_effect
from pm4.analysis.check.exact import check_exact
from pm4.analysis.check.report import Report
from pm4.dumps.reader import DumpSource, read_dump, with_packets
from pm4.hardware.chips import CHIPS
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.hardware.relatives import RELATIVES
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lower import facts_of, lower
from pm4.lowering.lowered import Lowered
from pm4.radv.facts import Facts
from pm4.stream.dump import EVIDENCE, Dump
from pm4.stream.stream import Stream
from pm4.support.errors import InputError
from pm4.support.text import counted
from pm4.trace.model import Trace


def check(
    trace: TraceSource,
    dump: DumpSource | None = None,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    exact: bool = False,
    facts: bool | DumpSource = True,
    strict: bool = False,
) -> Report:
    """Check a dump against a trace: by its effects or, with `exact`, packet by packet.

    A capture of a trace brings buffer addresses and the compiler's facts, which are used unless `facts` is false.
    `facts` may also be such a capture itself, where the dump comes from another run.
    With `strict`, anything that could not be verified is an error.
    """
    dump = cast(DumpSource, trace) if dump is None else dump
    return checked(load_trace(trace), dump, gpu=gpu, queue=queue, exact=exact, facts=facts, strict=strict)[2]


def checked(
    loaded: Trace,
    dump: DumpSource,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    exact: bool = False,
    facts: bool | DumpSource = True,
    strict: bool = False,
) -> tuple[Lowered, Stream, Report]:
    """The report, with the two things that it compares."""
    if isinstance(dump, Stream) and not dump.is_gpu_assumed:
        gpu = gpu or dump.gpu
    dump = read_dump(dump)
    dump = with_packets(dump) if dump.format == EVIDENCE else dump  # An empty capture may be right for an empty trace.
    # A chip's name tells more than a generation does, wherever it comes from.
    named = [as_gpu(each) for each in (dump.gpu, loaded.gpu) if each]
    if loaded.recorded and len(named) == 2 and named[1].chip_name == named[0].name:
        del named[0]  # A recording has the driver's own name for a chip that the drm-shim stood in for.
    stated = gpu or next(
        (each for each in named if each.name in CHIPS | RELATIVES and each.generation == named[0].generation),
        named[0] if named else None,
    )
    stream = Stream(dump, as_gpu(stated) if stated else None, as_queue(queue) if queue else None)
    capture = _capture_with_facts(facts, dump)
    lowered = lower(loaded, stream.gpu, facts=capture)
    needs_facts = exact and lowered.needing_facts
    exact = exact and not needs_facts
    report = Report(
        lowered.gpu,
        "packets" if exact else "commands",
        stream.gpu_assumptions + lowered.assumptions,
        findings=list(lowered.findings),
    )
    if needs_facts:
        message = (
            f"the packets for {needs_facts[0]} depend on the driver's facts, so only effects are compared;"
            f" `pm4 capture --gpu {lowered.gpu.name} -o FILE TRACE` gets them, and --facts FILE gives them"
        )
        report.add("warning", "unverified", message)
        report.leave_unverified("the packets one by one, which needs the driver's facts")
    if not exact:
        check_by_effect(lowered, stream, report)
    else:
        check_exact(lowered, stream, report)
        if report.passed:
            _check_beyond_packets(lowered, stream, report, capture is not None)

    for what, count in report.unverified.items():
        report.add("error" if strict else "note", "unverified", f"could not verify {what} ({counted(count, 'place')})")
    if not report.compared:
        report.add("warning", "nothing-checked", "the trace submits no commands that could be checked")
    return lowered, stream, report


def _capture_with_facts(facts: bool | DumpSource, dump: Dump) -> Facts | None:
    if isinstance(facts, bool):
        return dump.facts if facts else None
    capture = read_dump(facts)
    versions = [found[0] for each in (capture, dump) if (found := re.search(r"Mesa [\d.]+", each.driver or ""))]
    if len(set(versions)) > 1:
        raise InputError(f"the facts are from {versions[0]}, and say nothing of what {versions[1]} compiles")
    return facts_of(capture).without_addresses()


def _check_beyond_packets(lowered: Lowered, stream: Stream, report: Report, has_facts: bool) -> None:
    """Equal packets can still point at the wrong things, or follow a preamble that does harm."""
    trace = lowered.trace
    if not (has_facts or stream.memories or trace.recorded or any(each.address for each in trace.buffers.values())):
        report.leave_unverified(
            "the code, descriptors and constants that the packets point at, which this dump does not hold"
        )
        report.leave_unverified("the preambles and postambles, which only the check by effect looks at")
        return
    effects = Report(report.gpu, "commands")
    check_by_effect(lowered, stream, effects)
    report.findings += [each for each in effects.findings if each.severity == "error"]
    for what, count in effects.unverified.items():
        report.leave_unverified(what, count)
    wrong = {row.command: row for row in effects.rows if row.status in ("differs", "missing")}
    report.rows = [wrong.get(row.command, row) for row in report.rows]
