"""What the evidence points at: the program, the driver, the firmware, the hardware, or a job that was too long."""

from typing import NamedTuple

from pm4.analysis.hang.diagnosis import Diagnosis
from pm4.analysis.hang.evidence import Evidence
from pm4.analysis.hang.faults import first_fault
from pm4.hardware.faults import is_shaders, read_status, tells_nothing
from pm4.stream.incidents import Event, Fault, Role, Suspect

PROGRAM, DRIVER, FIRMWARE, HARDWARE, LONG_JOB = Suspect
_NOUNS = {
    PROGRAM: "the program", DRIVER: "the driver", FIRMWARE: "the firmware", HARDWARE: "the hardware",
    LONG_JOB: "a job that was only too long",
}  # fmt: skip


class _Blame(NamedTuple):
    """With no `suspects`, the evidence cannot tell."""

    suspects: list[Suspect]
    why: str


def _of_fault(fault: Fault, result: Diagnosis) -> _Blame:
    if fault.status == 0xFFFF_FFFF:
        return _Blame(
            [HARDWARE], "the fault's status could not be read, so the GPU is probably powered down or off the bus"
        )
    status = (
        None if tells_nothing(fault.status) else read_status(fault.status or 0, result.gpu and result.gpu.generation)
    )
    if status and status.walker_error:
        return _Blame([DRIVER, HARDWARE], "the walk of the page tables itself failed, which is rare for a stray access")
    if result.fault and result.fault.vmid == 0:
        return _Blame([DRIVER], "the fault is in VMID 0, which only the kernel uses")
    client = result.fault and result.fault.client
    if client and is_shaders(client):
        return _Blame(
            [PROGRAM, DRIVER],
            "a shader used an address that is not mapped; a stray index or a freed buffer is the usual cause, and a"
            " miscompiled shader a rarer one",
        )
    if client:
        return _Blame(
            [PROGRAM, DRIVER],
            "no shader made the access, so either the program freed memory that was in use, or the driver wrote a"
            " wrong address",
        )
    return _Blame([], "nothing says which unit made the access")


def _of_timeout(event: Event, evidence: Evidence) -> _Blame:
    timeout, events = event.timeout, evidence.incident.events if evidence.incident else []
    assert timeout is not None
    if any(other.message.suspect is LONG_JOB for other in events):
        return _Blame([LONG_JOB], "the job finished before the reset began")
    if timeout.is_recovered:
        return _Blame(
            [LONG_JOB, PROGRAM],
            "killing the waves was enough, so a shader was still running: it is slow, or loops for ever",
        )
    if timeout.signaled is not None and timeout.signaled == timeout.emitted:
        return _Blame(
            [LONG_JOB, DRIVER],
            "the job was done when the kernel looked, so it was only late, or its interrupt was lost",
        )
    if event.process and event.process.pid == 0:
        return _Blame([DRIVER, FIRMWARE, HARDWARE], "the job is the kernel's own, so no program's commands are in it")
    return _Blame([], "a timeout alone looks the same for an endless shader, a slow job and a hung GPU")


def tell_blame(evidence: Evidence, result: Diagnosis) -> None:
    causes = [found.first_cause for found in (evidence.incident, *evidence.reports) if found and found.first_cause]
    cause = next((event for event in causes if event.role is not Role.REPORT), None)
    fault = first_fault(evidence.record) if evidence.record.faults else None
    if fault and not fault.may_be_old and (cause is None or cause.message.suspect is None):
        cause = next((event for event in causes if event.fault), None)
        blame = _of_fault(fault, result)
    elif cause is None:
        return
    elif cause.timeout:
        blame = _of_timeout(cause, evidence)
    else:
        blame = _Blame(
            [cause.message.suspect] if cause.message.suspect else [], f"the first sign is that {cause.meaning}"
        )
    result.suspects = blame.suspects
    verdict = " or ".join(_NOUNS[suspect] for suspect in blame.suspects) or "the evidence cannot tell"
    result.say("points at", f"{verdict}: {blame.why}" + (f" (line {cause.line})" if cause else ""), is_inferred=True)
