"""A log as incidents: the kernel's messages, and those that drivers and runtimes print in a process."""

from collections import defaultdict
from collections.abc import Iterator

from pm4.dumps.evidence.events import EventReader
from pm4.dumps.evidence.log_lines import log_lines
from pm4.dumps.evidence.machine import Machine
from pm4.dumps.evidence.messages import SIGNS
from pm4.stream.hang_record import HangRecord, Source
from pm4.stream.incidents import Event, Incident, Role

# A job times out 2 to 10 seconds after it stalls, and a compute job after 60.
_LONGEST_WAIT = 65
_USUAL_WAIT = 15
_CAUSES = (Role.TIMEOUT, Role.FAULT, Role.ERROR)


def _seconds_between(earlier: Event, later: Event) -> float | None:
    if earlier.moment and later.moment and earlier.moment.is_uptime == later.moment.is_uptime:
        return abs(later.moment.seconds - earlier.moment.seconds)
    return None


def _give_devices(events: list[Event]) -> None:
    """A message without a device is about that of the nearest one that has."""
    nearest: list[Event | None] = [None] * len(events)
    for order in (range(len(events)), range(len(events) - 1, -1, -1)):
        named = None
        for i in order:
            event, found = events[i], nearest[i]
            named = event if event.device else named
            if named is None or named.boot != event.boot:
                continue
            gap = _seconds_between(named, event) or 0
            if gap <= _LONGEST_WAIT and (found is None or gap < (_seconds_between(found, event) or 0)):
                nearest[i] = named
    devices = [event.device if event else None for event in nearest]
    for event, device in zip(events, devices, strict=True):
        event.device = device


class _OpenIncident:
    """An incident that later lines of the log may still join."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._last: Event | None = None
        self._pids: set[int | None] = set()
        self._is_recovered = False

    def add(self, event: Event) -> None:
        self.events.append(event)
        if event.role is not Role.UNKNOWN or self._last is None:
            self._last = event
        if event.process:
            self._pids.add(event.process.pid)
        self._is_recovered |= event.role is Role.RECOVERED or bool(event.timeout and event.timeout.is_recovered)

    def takes(self, event: Event) -> bool:
        gap = _seconds_between(self._last, event) if self._last else None
        if gap is not None and gap > _LONGEST_WAIT:
            return False
        if event.role not in _CAUSES:
            return True
        is_of_another = bool(event.process and self._pids and event.process.pid not in self._pids)
        if gap is None:
            return not (self._is_recovered and event.role is not Role.ERROR)
        return gap <= _USUAL_WAIT or not (self._is_recovered or is_of_another)


def _grouped(events: list[Event]) -> Iterator[list[Event]]:
    _give_devices(events)
    groups: defaultdict[tuple[int, str | None], list[_OpenIncident]] = defaultdict(list)
    in_order = []
    for event in events:
        of_device = groups[event.boot, event.device]
        if not of_device or not of_device[-1].takes(event):
            of_device.append(_OpenIncident())
            in_order.append(of_device[-1])
        of_device[-1].add(event)
    return (incident.events for incident in in_order)


def read(text: str, record: HangRecord) -> None:
    """`text` still has its prefixes, which tell the times and the devices."""
    reader, machine = EventReader(), Machine()
    for line in log_lines(text, SIGNS):
        reader.take(line)
        machine.take(line)
    for events in _grouped(reader.kernels):
        record.incidents.append(Incident(events, events[0].device))
        machine.describe(record.incidents[-1])
    if record.incidents:
        record.sources.append(Source.KERNEL_LOG)
    if reader.programs:
        record.incidents.append(Incident(reader.programs, is_of_kernel=False))
        record.sources.append(Source.PROGRAM_OUTPUT)
