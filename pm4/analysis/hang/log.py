"""What the logs say: the incidents in brief, and the one that is explained from its first cause to what followed."""

from collections import Counter
from collections.abc import Iterator

from pm4.analysis.hang.diagnosis import LISTED, Diagnosis, IncidentSummary
from pm4.analysis.hang.evidence import Evidence
from pm4.analysis.hang.faults import decoded, fault_words
from pm4.stream.incidents import Event, Incident, Process, Role, Timeout
from pm4.support.text import counted, listed

_MOST_QUOTED = 8


def process_words(process: Process) -> str:
    return "none: PID 0 means that the job is the kernel's own" if process.pid == 0 else str(process)


def _event_words(event: Event, incident: Incident) -> str:
    if event.fault:
        gpu = incident.gpu and incident.gpu.gpu
        return f"page fault: {fault_words(decoded(event.fault, gpu))}"
    if event.timeout and event.timeout.signaled is not None and event.timeout.emitted != event.timeout.signaled:
        return f"{event.meaning} at fence {event.timeout.signaled + 1}"
    return event.meaning or event.text


def summaries(evidence: Evidence) -> Iterator[IncidentSummary]:
    has_boots = len({incident.events[0].boot for incident in evidence.incidents}) > 1
    boots = list(dict.fromkeys(incident.events[0].boot for incident in evidence.incidents))
    for number, incident in enumerate(evidence.incidents, 1):
        first = incident.first_cause or incident.events[0]
        when = first.moment and first.moment.text
        if has_boots:
            when = f"boot {boots.index(first.boot) + 1}" + (f", {when}" if when else "")
        timeout = next((event for event in incident.events if event.timeout and not first.timeout), None)
        what = "; then ".join(_event_words(event, incident) for event in (first, timeout) if event)
        process = incident.process if incident.process and incident.process.pid != 0 else None
        yield IncidentSummary(
            number, when, incident.device, process and str(process), what, incident is evidence.incident
        )


def _fences(timeout: Timeout) -> str:
    if timeout.signaled is None or timeout.emitted is None:
        return ", and was recovered without a reset" if timeout.is_recovered else ""
    owed = timeout.emitted - timeout.signaled
    if owed > 0:
        return f": fence {timeout.signaled + 1} is the first unfinished, of {owed} up to {timeout.emitted}"
    return f", though all its fences up to {timeout.emitted} are done"


def _tell_timeouts(timeouts: list[Timeout], result: Diagnosis) -> None:
    counts, firsts = Counter(timeout.ring for timeout in timeouts), dict[str, Timeout]()
    for timeout in timeouts:
        firsts.setdefault(timeout.ring, timeout)
    for place, (ring, timeout) in enumerate(list(firsts.items())[:LISTED]):
        order = "" if len(firsts) == 1 else " later" if place else " first"
        again = f"; and again {counted(counts[ring] - 1, 'time')}" if counts[ring] > 1 else ""
        result.say("timeout", f"{ring} timed out{order}{_fences(timeout)}{again}")
    if len(firsts) > LISTED:
        result.say("timeout", f"and later {listed(list(firsts)[LISTED:], 8)}")


def _tell_errors(events: list[Event], topic: str, result: Diagnosis) -> None:
    firsts: dict[str, Event] = {}
    for event in events:
        firsts.setdefault(event.meaning, event)
    for meaning, event in list(firsts.items())[:_MOST_QUOTED]:
        result.say(topic, f'{meaning}: "{event.text[:200]}"')


def _tell_aftermath(incident: Incident, result: Diagnosis) -> None:
    causes = {id(event) for event in incident.before_reset if event.role is not Role.AFTERMATH}
    later = [
        event for event in incident.events if id(event) not in causes and event.role not in (Role.TIMEOUT, Role.UNKNOWN)
    ]
    is_all_there_is = incident.first_cause is None
    if is_all_there_is:
        _tell_errors(later, "kernel log", result)
    elif later:
        words = ["a page fault during the recovery" if event.fault else event.meaning for event in later]
        result.say("afterwards", "; ".join(list(dict.fromkeys(words))[: 2 * _MOST_QUOTED]))
    if (fault := next((event for event in later if event.fault), None)) and fault.fault:
        where = "in the kernel's own VMID 0" if fault.fault.vmid == 0 else "once recovery had begun"
        result.say(
            "afterwards",
            f"that fault ({fault_words(decoded(fault.fault, result.gpu))}) came {where}, so it is not the cause",
        )
    guilty = incident.process
    bystanders = [str(other) for other in incident.processes if guilty and other.pid not in (guilty.pid, 0)]
    if bystanders:
        result.say(
            "bystanders",
            f"{listed(bystanders, LISTED)}: named only after the first cause, so probably held up by it",
            True,
        )


def tell_log(evidence: Evidence, result: Diagnosis) -> None:
    """All but the page fault."""
    if incident := evidence.incident:
        _tell_errors([event for event in incident.before_reset if event.role is Role.ERROR], "kernel log", result)
        _tell_timeouts(evidence.record.timeouts, result)
    for report in evidence.reports:
        _tell_errors(report.of_role(Role.ERROR, Role.REPORT), "program", result)
    for crumb in evidence.record.breadcrumbs:
        result.say("breadcrumbs", crumb)


def tell_rest_of_log(evidence: Evidence, result: Diagnosis) -> None:
    """What followed the first cause, and the errors that pm4 does not know."""
    if evidence.incident:
        _tell_aftermath(evidence.incident, result)
    listed_ones = {id(incident) for incident in evidence.incidents}
    unlisted = [
        found
        for found in evidence.record.incidents
        if found.is_of_kernel and id(found) not in listed_ones and not found.first_cause
    ]
    for topic, incidents in (("also logged", filter(None, [evidence.incident])), ("at other times", unlisted)):
        lines = list(dict.fromkeys(event.text for incident in incidents for event in incident.of_role(Role.UNKNOWN)))
        for line in lines[:_MOST_QUOTED]:
            result.say(topic, f'"{line[:200]}"')
        if len(lines) > _MOST_QUOTED:
            result.say(topic, f"and {counted(len(lines) - _MOST_QUOTED, 'more line')}, which --json has")
        result.unknown_lines += lines
