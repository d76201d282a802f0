"""`hang`: where the GPU stopped, and why, from all the files that there are."""

from pm4.analysis.common.sources import Input
from pm4.analysis.hang.advice import advice
from pm4.analysis.hang.blame import tell_blame
from pm4.analysis.hang.causes import tell_causes
from pm4.analysis.hang.cp_position import live_rptr
from pm4.analysis.hang.diagnosis import LISTED, Diagnosis
from pm4.analysis.hang.evidence import Evidence, evidence_of
from pm4.analysis.hang.faults import tell_fault
from pm4.analysis.hang.log import process_words, summaries, tell_log, tell_rest_of_log
from pm4.analysis.hang.position import Position
from pm4.analysis.hang.status import tell_status
from pm4.analysis.hang.waves import tell_waves
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.support.text import listed


def _begin(evidence: Evidence) -> Diagnosis:
    """A diagnosis that has the GPU, the software and the process."""
    stream, record = evidence.stream, evidence.record
    has_packets = any(buffer.size and buffer.queue is not Queue.AQL for buffer in stream.dump.buffers)
    if stream.is_gpu_assumed and not has_packets:
        result = Diagnosis(None, [])
    else:
        result = Diagnosis(stream.gpu, list(stream.gpu_assumptions), record.gpu_words)
    result.ring = record.ring or next((timeout.ring for timeout in record.timeouts), None)
    result.device = evidence.incident.device if evidence.incident else None
    result.kernel, result.timeouts, result.firmware = record.kernel, record.timeouts, record.firmware
    result.incidents, result.shader_names = list(summaries(evidence)), list(dict.fromkeys(record.shader_names))
    if result.gpu and stream.is_gpu_assumed:
        result.say("GPU", f"{stream.gpu}, by the packets", is_inferred=True)
    elif result.gpu:
        result.say("GPU", f"{record.gpu_words or stream.gpu}" + (f" at {result.device}" if result.device else ""))
    elif result.device:
        result.say("GPU", f"at {result.device}; nothing shows which chip it is")
    if versions := ", ".join(filter(None, [record.kernel and f"Linux {record.kernel}", stream.dump.driver])):
        result.say("software", versions)
    if record.firmware:
        result.say("firmware", ", ".join(f"{name} {version}" for name, version in record.firmware.items()))
    if record.process:
        result.process = None if record.process.pid == 0 else str(record.process)
        result.say("process", process_words(record.process))
    if result.shader_names:
        result.say("shader", listed(result.shader_names, LISTED))
    return result


def _update_rings(evidence: Evidence, result: Diagnosis) -> None:
    """Move each ring's rptr on to where the registers have it."""
    for buffer in evidence.stream.dump.buffers:
        if buffer.ring and (live := live_rptr(evidence.record, buffer)):
            if buffer.name == result.ring:
                result.say("rptr", f"{live[0]} is {live[1]}, so the ring's own {buffer.ring.rptr} is out of date")
            buffer.ring = buffer.ring._replace(rptr=live[1])


def diagnose(evidence: Evidence) -> Diagnosis:
    stream, record, result = evidence.stream, evidence.record, _begin(evidence)
    ring = result.ring
    tell_log(evidence, result)
    tell_fault(stream, record, result)
    tell_rest_of_log(evidence, result)
    _update_rings(evidence, result)
    reached = Position(stream, record, result).find()
    tell_status(stream.gpu, record, ring, result)
    tell_causes(stream, reached, result)
    tell_waves(stream, record, result)
    tell_blame(evidence, result)
    result.advice = list(advice(evidence, result))
    return result


def hang(dump: Input, *more: Input, gpu: Gpu | str | None = None, incident: int | None = None) -> Diagnosis:
    """Where the GPU stopped, and why. Give all that there is: dmesg, a devcoredump, a RADV report, umr's text.

    Of several incidents in the logs, `incident` picks one by its number in `Diagnosis.incidents`.
    """
    return diagnose(evidence_of([dump, *more], gpu, incident=incident))
