"""A log's lines as events. A message may take several lines, and those of different GPUs may be mixed."""

import re
from collections import defaultdict

from pm4.dumps.evidence.log_lines import LogLine
from pm4.dumps.evidence.messages import MESSAGES, NOT_IN_THE_TABLE, message_in
from pm4.stream.incidents import Event, Fault, Message, Process, Role, Stack, Timeout

_HEX = r"0x([0-9a-fA-F]{1,16})\b"
_PAGE_BITS = 12
_PROCESS = re.compile(
    r"\b(?:[Pp]rocess information: process|[Pp]rocess) (.{0,40}?) ?pid (\d{1,10})\b"
    r"|on process (.{1,40}?) tid (\d{1,10})"
)
_ADDRESS = re.compile(rf"(?:in page starting at address|at address|at page) {_HEX}")
_PAGE = re.compile(rf"PROTECTION_FAULT_ADDR\s+{_HEX}")
_STATUS = re.compile(rf"(GCVM_|MMVM_)?\w*PROTECTION_FAULT_STATUS\w*[:\s]\s*{_HEX}")
_CLIENT = re.compile(r"Faulty UTCL2 client ID: (\w[\w/]*(?: \([a-z]+\))?) \(0x|CLIENT_ID: \((.{1,20})\) 0x")
_OLD_FAULT = re.compile(
    r"VM fault \(0x\w+, vmid (\d{1,2}).{0,30}\) at page (\d{1,15}), (read|write) from (?:'([^']{0,8})')?"
)
_STATUS_FIELD = re.compile(r"(?:MORE_FAULTS|WALKER_ERROR|PERMISSION_FAULTS|MAPPING_ERROR|RW): ")
_A_FAULT = next(message for message in MESSAGES if message.role is Role.FAULT)


def _add_to_fault(fault: Fault, text: str) -> bool:
    """Whether the line goes on with a fault."""
    if found := _ADDRESS.search(text):
        fault.address = int(found[1], 16)
    elif found := _PAGE.search(text):
        fault.address = int(found[1], 16) << _PAGE_BITS
    elif found := _STATUS.search(text):
        fault.status = int(found[2], 16)
        fault.hub = fault.hub or ("mmhub" if "MMVM_" in text else "gfxhub" if "GCVM_" in text else None)
    elif found := _CLIENT.search(text):
        fault.client = None if "unknown" in found.groups() else found[1] or found[2]
    elif found := _OLD_FAULT.search(text):
        fault.vmid, fault.address = int(found[1]), int(found[2]) << _PAGE_BITS
        fault.access, fault.client = found[3], found[4]
    return bool(found or _STATUS_FIELD.search(text))


def _fault(message: Message, values: dict[str, str]) -> Fault:
    source = "ROCr" if message.stack is Stack.ROCM else "RADV" if message.stack is Stack.VULKAN else "the kernel's log"
    fault = Fault(source, hub=values.get("hub"), vmid=int(values["vmid"]) if "vmid" in values else None)
    if "address" in values:
        fault.address = 0 if "nil" in values["address"] else int(values["address"], 16)
    if "Write access" in values.get("reason", ""):
        fault.access = "write"
    return fault


def _timeout(values: dict[str, str]) -> Timeout:
    signaled, emitted = (
        int(values[key], 16 if "x" in values[key] else 10) if key in values else None for key in ("signaled", "emitted")
    )
    return Timeout(values["ring"], signaled, emitted, "soft" in values)


class EventReader:
    """Takes a log's lines in order. `kernels` has the kernel's events, and `programs` those that a process printed."""

    def __init__(self) -> None:
        self.kernels: list[Event] = []
        self.programs: list[Event] = []
        self._open: dict[str | None, Event] = {}  # The event that each device's next lines may add to.
        self._latest: Event | None = None

    def take(self, line: LogLine) -> None:
        if "IO_PAGE_FAULT" in line.text and not line.device:  # It is about some other device.
            return
        if known := message_in(line.text):
            self._add(line, *known)
        elif self._goes_on(line):
            return
        elif line.is_of_driver and re.search(NOT_IN_THE_TABLE.pattern, line.text):
            self._add(line, NOT_IN_THE_TABLE, {})

    def _add(self, line: LogLine, message: Message, values: dict[str, str]) -> Event:
        meaning = message.meaning.format_map(defaultdict(str, values))
        event = Event(message, meaning, line.text, line.number, line.moment, line.boot, line.device)
        if message.role is Role.TIMEOUT:
            event.timeout = _timeout(values)
        elif message.role is Role.FAULT:
            event.fault = _fault(message, values)
        is_programs = message.role is Role.REPORT or "address" in values or "HSA_" in line.text
        (self.programs if is_programs else self.kernels).append(event)
        if event.timeout or event.fault:
            self._open[line.device] = self._latest = event
        self._name_process(event, line.text)
        return event

    def _name_process(self, event: Event, text: str) -> bool:
        if found := _PROCESS.search(text):
            event.process = Process((found[1] or found[3] or "").strip(), int(found[2] or found[4]))
            if event.fault:
                event.fault.process = event.process
        return bool(found)

    def _goes_on(self, line: LogLine) -> bool:
        """Whether the line adds to an earlier one. Some of a message's lines name the device, and others do not."""
        event = self._open.get(line.device) if line.device else self._latest
        event = event or (self._latest if self._latest and not self._latest.device else None)
        if event and (event.boot != line.boot or _is_long_after(event, line)):
            event = None
        if (
            _ADDRESS.search(line.text)
            and "page" in line.text
            and not (event and event.fault and event.fault.address is None)
        ):
            event = self._add(line, _A_FAULT, {})  # An excerpt that lacks the fault's first line.
        if event is None:
            return False
        if event.process is None and self._name_process(event, line.text):
            return True
        return event.fault is not None and _add_to_fault(event.fault, line.text)


def _is_long_after(event: Event, line: LogLine) -> bool:
    return bool(event.moment and line.moment and abs(line.moment.seconds - event.moment.seconds) > 5)
