"""Putting the files together: which incident is explained, and which of the other files belong to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pm4.analysis.common.sources import Input, as_stream, read_input
from pm4.dumps.reader import DumpSource, add_ibs
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.stream.dump import Dump, DumpBuffer, joined
from pm4.stream.hang_record import HangRecord, Source
from pm4.stream.incidents import Incident, Role
from pm4.stream.stream import Stream
from pm4.support.errors import InputError
from pm4.support.selection import WHOLE_RUN, Window
from pm4.support.text import counted

if TYPE_CHECKING:
    from pm4.trace.model import Trace
_SAME_TIME = 120  # In seconds: a devcoredump is taken as recovery begins.


class Evidence(NamedTuple):
    """`stream` has the files that belong to the `incident`. `reports` is what programs printed about it."""

    stream: Stream
    incidents: list[Incident]
    incident: Incident | None
    reports: list[Incident]

    @property
    def record(self) -> HangRecord:
        return self.stream.dump.hang or HangRecord()


def _agreement(record: HangRecord, incident: Incident) -> int | None:
    """In how many ways a devcoredump or a report fits an incident. None if something rules it out."""
    checks = []
    rings = [event.timeout.ring for event in incident.events if event.timeout]
    if record.ring and rings:
        checks.append(record.ring in rings)
    uptimes = [event.moment.seconds for event in incident.events if event.moment and event.moment.is_uptime]
    if record.uptime and uptimes:
        checks.append(min(abs(record.uptime - seconds) for seconds in uptimes) < _SAME_TIME)
    if record.process and record.process.pid and incident.processes:
        checks.append(
            any(record.process.pid == other.pid or record.process.name == other.name for other in incident.processes)
        )
    if not all(checks):
        return None
    pages = {event.fault.address >> 12 for event in incident.events if event.fault and event.fault.address}
    faults = [
        *record.faults,
        *(event.fault for own in record.incidents for event in own.events if event.fault and not own.is_of_kernel),
    ]
    names = {process.name.lower() for process in incident.processes}
    is_same_name = bool(record.process and record.process.name.lower()[:15] in names)
    return len(checks) + is_same_name + any(fault.address and fault.address >> 12 in pages for fault in faults)


def _pick(incidents: list[Incident], records: Sequence[HangRecord], number: int | None) -> Incident | None:
    """The one that the other files fit best; else the last hang; else the last."""
    if number is not None:
        if not 1 <= number <= len(incidents):
            raise InputError(f"there is no incident {number}: the logs have {counted(len(incidents), 'incident')}")
        return incidents[number - 1]
    dumped = [record for record in records if Source.DEVCOREDUMP in record.sources]
    fitting = [
        incident
        for incident in incidents
        if not dumped or any(_agreement(record, incident) is not None for record in dumped)
    ]

    def rank(incident: Incident) -> tuple[int, bool, bool]:
        return (
            sum(_agreement(record, incident) or 0 for record in records),
            incident.first_cause is not None,
            incident.is_hang,
        )

    return max(reversed(fitting), key=rank, default=None)


def _distinct(incidents: list[Incident]) -> list[Incident]:
    """The same log may be given twice, as RADV's report holds a part of dmesg."""
    longest: dict[object, Incident] = {}
    for incident in incidents:
        first = incident.first_cause or incident.events[0]
        key = first.text, first.moment, incident.device, first.moment is None and first.line
        if key not in longest or len(incident.events) > len(longest[key].events):
            longest[key] = incident
    known = [
        incident for incident in longest.values() if any(event.role is not Role.UNKNOWN for event in incident.events)
    ]
    return known or list(longest.values())


def _add_incident(dump: Dump, incident: Incident | None, reports: list[Incident]) -> None:
    record = dump.hang = replace(dump.hang or HangRecord())
    told = [incident, *reports] if incident else reports
    record.faults = [event.fault for incident in told for event in incident.before_reset if event.fault] + record.faults
    if incident is None:
        return
    record.timeouts = [event.timeout for event in incident.events if event.timeout]
    record.process, record.kernel = incident.process or record.process, record.kernel or incident.kernel
    record.firmware = incident.firmware | record.firmware
    if hint := incident.gpu:
        if dump.gpu is None:
            dump.gpu, record.gpu_words = hint
        elif hint.words is None and hint.gpu.generation != dump.gpu.generation:
            dump.warn("other-gpu", f"the log is of {hint.gpu} and the dump of {dump.gpu}; the dump counts")
        elif hint.words is None and dump.gpu.name == str(dump.gpu.generation):
            dump.gpu = hint.gpu


def _lend_calls(stream: Stream) -> None:
    """An IB with the very packets of one in a capture was written by the same calls, whatever its addresses."""

    def shape(buffer: DumpBuffer) -> tuple[bytes, ...]:
        framed = stream.framed(buffer)
        return tuple(framed.packet(i).data[:4] for i in range(len(framed)))

    bare = [buffer for buffer in stream.dump.buffers if not buffer.calls and not buffer.ring and buffer.memory is None]
    sizes = {buffer.size for buffer in bare}
    recorded = {shape(buffer): buffer.calls for buffer in stream.dump.buffers if buffer.calls and buffer.size in sizes}
    for buffer in bare if recorded else ():
        buffer.calls = recorded.get(shape(buffer), [])


def _read_all(
    sources: Sequence[Input], spelling: str | None, window: Window
) -> tuple[list["Stream | Dump | Trace"], list[InputError]]:
    read, errors = [], []
    for source in sources:
        try:
            read.append(read_input(source, spelling=spelling, window=window))
        except InputError as error:
            errors.append(error)
    if not read:
        raise errors[0]
    return read, errors


def evidence_of(
    sources: Sequence[Input],
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    ibs: Mapping[int, DumpSource] | None = None,
    *,
    incident: int | None = None,
    spelling: str | None = None,
    window: Window = WHOLE_RUN,
) -> Evidence:
    """All the files, as they bear on one incident. There may be no packets."""
    inputs, errors = _read_all(sources, spelling, window)
    dumps = []
    for read in inputs:
        if not isinstance(read, Dump):
            read = as_stream(read, gpu)
            gpu, queue = gpu or (None if read.is_gpu_assumed else read.gpu), queue or read.given_queue
        dumps.append(read if isinstance(read, Dump) else read.dump)
    records = [dump.hang for dump in dumps if dump.hang]
    logged = [found for record in records for found in record.incidents]
    incidents, reports = (
        _distinct([found for found in logged if found.is_of_kernel]),
        [found for found in logged if not found.is_of_kernel],
    )
    chosen = _pick(incidents, records, incident)
    others = [
        dump
        for dump in dumps
        if chosen and dump.hang and not dump.hang.incidents and _agreement(dump.hang, chosen) is None
    ]
    whole = add_ibs(joined([dump for dump in dumps if not any(dump is other for other in others)]), ibs or {})
    whole.buffers = [replace(buffer) for buffer in whole.buffers if not buffer.is_refused]
    for error in errors:
        whole.warn("unread-file", f"left out: {error}")
    for other in others:
        whole.warn(
            "other-incident", f"left out: a {other.format} whose ring, process or time is that of another incident"
        )
    if incidents and chosen is None:
        whole.warn(
            "other-incident",
            "the devcoredump's ring, process or time fits no incident in the log, so the log is only listed",
        )
    _add_incident(whole, chosen, reports)
    stream = Stream(whole, as_gpu(gpu) if gpu else None, as_queue(queue) if queue else None)
    if gpu and whole.hang:
        whole.hang.gpu_words = None
    _lend_calls(stream)
    return Evidence(stream, incidents, chosen, reports)
