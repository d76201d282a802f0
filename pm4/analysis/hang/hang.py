"""`hang`: where the GPU stopped, and why, from all the files that there are."""

from collections.abc import Mapping, Sequence

from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.analysis.hang.advice import advice
from pm4.analysis.hang.causes import tell_causes
from pm4.analysis.hang.cp_position import live_rptr
from pm4.analysis.hang.diagnosis import LISTED, Diagnosis
from pm4.analysis.hang.faults import tell_fault
from pm4.analysis.hang.position import Position
from pm4.analysis.hang.status import tell_status
from pm4.analysis.hang.waves import tell_waves
from pm4.dumps.reader import DumpSource, add_ibs
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.stream.dump import Dump, joined
from pm4.stream.hang_record import HangRecord
from pm4.stream.stream import Stream
from pm4.support.text import counted, listed


def evidence_of(
    sources: Sequence[Input],
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    ibs: Mapping[int, DumpSource] | None = None,
) -> Stream:
    """All the files as one stream, which may have no packets."""
    dumps = []
    for read in map(read_input, sources):
        if not isinstance(read, Dump):
            read = as_stream(read, gpu)
            gpu, queue = gpu or (None if read.is_gpu_assumed else read.gpu), queue or read.given_queue
        dumps.append(read if isinstance(read, Dump) else read.dump)
    return Stream(add_ibs(joined(dumps), ibs or {}), as_gpu(gpu) if gpu else None, as_queue(queue) if queue else None)


def _tell_log(record: HangRecord, result: Diagnosis) -> None:
    firsts = list({each.ring: each for each in reversed(record.timeouts)}.values())
    firsts.sort(key=record.timeouts.index)
    for each in firsts[:LISTED]:
        order = "" if len(firsts) == 1 else " first" if each is firsts[0] else " later"
        fences = ", and was recovered without a reset" * each.is_recovered
        if each.signaled is not None and each.emitted is not None:
            owed = each.emitted - each.signaled
            fences = (
                f": fence {each.signaled + 1} is the first unfinished, of {owed} up to {each.emitted}"
                if owed > 0
                else f", though all its fences up to {each.emitted} are done"
            )
        again = sum(other.ring == each.ring for other in record.timeouts) - 1
        result.say(
            "timeout", f"{each.ring} timed out{order}{fences}" + f"; and again {counted(again, 'time')}" * bool(again)
        )
    if len(firsts) > LISTED:
        result.say("timeout", f"and later {listed([each.ring for each in firsts[LISTED:]], 8)}")
    if record.events:
        result.say("kernel log", listed(list(dict.fromkeys(record.events)), 2 * LISTED))
    if any(each.startswith("Illegal") for each in record.events):
        result.say(
            "cause",
            "the processor met a packet or register that it refuses, so the IB is wrong or was overwritten",
            True,
        )


def diagnose(stream: Stream) -> Diagnosis:
    """It also moves a ring's rptr on to where the registers have it."""
    record = stream.dump.hang or HangRecord()
    ring = record.ring or next((each.ring for each in record.timeouts), None)
    result = Diagnosis(
        stream.gpu, list(stream.gpu_assumptions), record.process, ring, kernel=record.kernel, timeouts=record.timeouts
    )
    if stream.dump.buffers or not stream.is_gpu_assumed:
        result.say("GPU", f"{stream.gpu}{', by the packets' * stream.is_gpu_assumed}", stream.is_gpu_assumed)
    if versions := ", ".join(filter(None, [record.kernel and f"Linux {record.kernel}", stream.dump.driver])):
        result.say("software", versions)
    if record.process:
        result.say("process", record.process)
    _tell_log(record, result)
    tell_fault(stream, record, result)
    for buffer in stream.dump.buffers:
        if buffer.ring and (live := live_rptr(record, buffer)):
            if buffer.name == ring:
                result.say("rptr", f"{live[0]} is {live[1]}, so the ring's own {buffer.ring.rptr} is out of date")
            buffer.ring = buffer.ring._replace(rptr=live[1])
    reached = Position(stream, record, result).find()
    tell_status(stream.gpu, record, ring, result)
    tell_causes(stream, reached, result)
    tell_waves(stream, record, result)
    result.advice = list(advice(record, result))
    return result


def hang(dump: Input, *more: Input, gpu: Gpu | str | None = None) -> Diagnosis:
    """Where the GPU stopped, and why. Give all that there is: dmesg, a devcoredump, a RADV report, umr's text."""
    return diagnose(evidence_of([dump, *more], gpu))
