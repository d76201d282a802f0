"""What amdgpu prints to dmesg, in the wordings of Linux 5.x to 7.x."""

import re

from pm4.hardware.gpus import known_gpu
from pm4.stream.dump import Dump
from pm4.stream.hang_record import Fault, HangRecord, Timeout

_HEX = r"0x([0-9a-fA-F]{1,16})\b"
_SIGNS = (
    "amdgpu",
    "timeout",
    "page fault",
    "GPU fault",
    "GPU reset",
    "in command stream",
    "VM fault",
    "PROTECTION_FAULT_STATUS:",
    "[drm",
)
_TIMEOUT = re.compile(
    r"\bring (\S{1,40}) timeout"
    r"(?:, (?:last )?signaled seq=(\d{1,20}), (?:last )?emitted seq=(\d{1,20})|(, but soft recovered))"
)
_FAULT = re.compile(r"\[(gfxhub|mmhub)\w{0,4}\] [\w -]{0,12}page fault \(.{0,60}?vmid:(\d{1,2})|(GPU fault detected:)")
_PROCESS = re.compile(r"\b[Pp]rocess (?:information: process )?(\S.{0,40}?) pid (\d{1,10}) thread")
_EVENT = re.compile(
    r"Illegal (?:register access|instruction|opcode) in command stream|GPU reset(?:\(\d+\))? (?:begin|succeeded|failed)"
    r"|Ring \S{1,40} reset (?:succeeded|failed)|VRAM is lost|MES failed to respond to msg=\w+|device lost from bus"
    r"|GPU Recovery Failed|[Qq]ueue preemption (?:time out|failed)|Failed to evict (?:process )?queues?"
    r"|HW Exception by GPU"
)
_OLD_FAULT = re.compile(
    r"VM fault \(0x\w+, vmid (\d{1,2}).{0,30}\) at page (\d{1,15}), (read|write) from '([^']{0,8})'"
)
_PAGE_BITS = 12


def _add_to_fault(fault: Fault, line: str) -> None:
    if found := re.search(rf"(?:in page starting at address|at address|at page) {_HEX}", line):
        fault.address = int(found[1], 16)
    elif found := re.search(rf"PROTECTION_FAULT_ADDR\s+{_HEX}", line):
        fault.address = int(found[1], 16) << _PAGE_BITS
    elif found := re.search(rf"PROTECTION_FAULT_STATUS\w*[:\s]\s*{_HEX}", line):
        fault.status = int(found[1], 16)
        fault.hub = fault.hub or ("mmhub" if "MMVM_" in line else "gfxhub" if "GCVM_" in line else None)
    elif found := re.search(r"Faulty UTCL2 client ID: (\w[\w/]*(?: \([a-z]+\))?) \(0x", line):
        fault.client = None if found[1] == "unknown" else found[1]
    elif found := _OLD_FAULT.search(line):
        fault.vmid, fault.address, fault.access, fault.client = (
            int(found[1]),
            int(found[2]) << _PAGE_BITS,
            found[3],
            found[4],
        )


def _note_machine(line: str, dump: Dump, record: HangRecord) -> None:
    if found := re.search(r"Linux version (\d\S{0,60})|[Tt]ainted:? [A-Z ]{0,24}(\d+\.\d+\.\d\S{0,50})", line):
        record.kernel = found[1] or found[2]
    elif found := re.search(r"initializing kernel modesetting \((\w+)", line):
        dump.gpu = dump.gpu or known_gpu(found[1])
    elif found := re.search(r"ip block number \d+ <gfx_v(\d\d?)_(\d)", line):
        # One driver serves gfx10 and gfx10.3, and one gfx11 and gfx11.5; their faults read alike.
        dump.gpu = dump.gpu or known_gpu(f"gfx{found[1]}.{found[2]}")


def read(text: str, dump: Dump, record: HangRecord) -> None:
    if not any(sign in text for sign in _SIGNS):
        return
    fault: Fault | None = None
    for line in re.findall(r"(?m)^(?![ \t]*(?:0x|\[\w+@|[0-9a-f]{8}\b)).{12,400}", text):
        starts_bare = re.search(r"in page starting at address 0x", line) and (
            fault is None or fault.address is not None
        )
        if found := _TIMEOUT.search(line):
            signaled, emitted = (int(each) if each else None for each in found.group(2, 3))
            record.timeouts.append(Timeout(found[1], signaled, emitted, bool(found[4])))
            fault = None
        elif (found := _FAULT.search(line)) or starts_bare:
            fault = Fault(
                "the kernel's log", hub=found and found[1], vmid=int(found[2]) if found and found[2] else None
            )
            record.faults.append(fault)
            if found and found[3]:
                dump.gpu = dump.gpu or known_gpu("gfx8")  # Only gfx6 to gfx8 word it so, and their faults read alike.
        elif found := _EVENT.search(line):
            record.events.append(found[0])
        if process := _PROCESS.search(line):
            name = f"{process[1]} PID: {process[2]}"
            record.process = record.process if fault and record.process else name
            if fault:
                fault.process = name
        if fault:
            _add_to_fault(fault, line)
        _note_machine(line, dump, record)
    if record.timeouts or record.faults or record.events:
        record.sources.append("a kernel log")
