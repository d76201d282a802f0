"""`check`: does a dump carry out a trace?"""

from dataclasses import replace

from pm4.analysis.check.by_effect import check_by_effect
from pm4.analysis.check.exact import check_exact
from pm4.analysis.check.report import Report
from pm4.dumps.reader import DumpSource, read_dump
from pm4.hardware.chips import CHIPS
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lower import lower
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream


def check(
    trace: TraceSource,
    dump: DumpSource,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    exact: bool = False,
    facts: bool | DumpSource = True,
) -> Report:
    """Check a dump against a trace: by its effects or, with `exact`, packet by packet.

    A capture of a trace brings buffer addresses and the compiler's facts, which are used unless `facts` is false.
    `facts` may also be such a capture itself, where the dump comes from another run.
    """
    loaded = load_trace(trace)
    if isinstance(dump, Stream) and not dump.is_gpu_assumed:
        gpu = gpu or dump.gpu
    dump = read_dump(dump)
    # A chip's name tells more than a generation does, wherever it comes from.
    named = [as_gpu(each) for each in (dump.gpu, loaded.gpu) if each]
    stated = gpu or next(
        (each for each in named if each.name in CHIPS and each.generation == named[0].generation),
        named[0] if named else None,
    )
    stream = Stream(dump, as_gpu(stated) if stated else None, as_queue(queue) if queue else None)
    lowered = lower(loaded, stream.gpu, facts=_capture_with_facts(facts, dump))
    report = Report(
        lowered.gpu,
        "packets" if exact else "commands",
        stream.gpu_assumptions + lowered.assumptions,
        findings=list(lowered.findings),
    )
    (check_exact if exact else check_by_effect)(lowered, stream, report)
    if not report.compared:
        report.add("warning", "nothing-checked", "the trace submits no commands that could be checked")
    return report


def _capture_with_facts(facts: bool | DumpSource, dump: Dump) -> Dump | None:
    if isinstance(facts, bool):
        return dump if facts and dump.replay else None
    capture = read_dump(facts)
    # Its buffers lay where they did in its own run, which says nothing of the dump's.
    return replace(capture, replay=capture.replay and capture.replay | {"addresses": {}})
