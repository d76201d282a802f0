"""`check`: does a dump carry out a trace?"""

from pm4.analysis.exact import check_exact
from pm4.analysis.report import Report
from pm4.dumps.reader import read_dump
from pm4.hardware.gpus import Gpu, as_gpu
from pm4.lower.lowered import lower
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.trace.loader import TraceSource, load_trace


def check(trace: TraceSource, dump: Stream | files.Source, *, gpu: Gpu | str | None = None, exact: bool = False, facts: bool = True) -> Report:
    stream = Stream(read_dump(dump), as_gpu(gpu))
    lowered = lower(load_trace(trace), gpu, facts=stream.dump if facts else None)
    report = Report(lowered.gpu, "packet")
    check_exact(lowered, stream, report)
    return report
