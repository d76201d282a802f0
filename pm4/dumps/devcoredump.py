"""The text that amdgpu leaves in /sys/class/devcoredump after a hang. Any section may be missing or cut."""

import re

from pm4.dumps import rings
from pm4.dumps.evidence.machine import driven_by
from pm4.hardware.families import gpu_of_family
from pm4.hardware.gpus import gpu_of_core
from pm4.hardware.relatives import CHIP_OF_CORE
from pm4.stream.dump import Dump, DumpBuffer, Ring
from pm4.stream.hang_record import HangRecord, Source
from pm4.stream.incidents import Fault, GpuHint, Process
from pm4.support import dwords
from pm4.support.text import counted

_HEX = r"0x([0-9a-fA-F]{1,16})"
_SECTION = re.compile(r"(?m)^[ \t]*(?:ring name:[ \t]*(\S+)|IB #(\d{1,9})[ \t]+" + _HEX + r"[ \t]+(\d{1,9}) dw)")
_RING_ROW = re.compile(r"(?m)^[ \t]*0x([0-9a-fA-F]{1,8})[ \t]+0x([0-9a-fA-F]{1,8})[ \t]*$")
_IB_ROW = re.compile(r"(?m)^[ \t]*(?:0x([0-9a-fA-F]{1,8})[ \t]*$|(\[?\.\.\.))")
ROWS = r"[ \t]*0x[0-9a-fA-F]{1,8}(?:[ \t]+0x[0-9a-fA-F]{1,8})?[ \t]*$"


def recognises(text: str) -> bool:
    signs = ("AMDGPU Device Coredump", "Ring buffer information", "Ring timed out details", "RB mask:")
    return any(sign in text for sign in signs) or ("IB #" in text and bool(_SECTION.search(text)))


def read(text: str) -> Dump:
    sections = list(_SECTION.finditer(text))
    head = text[: sections[0].start()] if sections else text
    hint = _gpu(head)
    dump = Dump("devcoredump", [], hint and hint.gpu, hang=_hang_record(head, hint))
    for section, end in zip(sections, [*(later.start() for later in sections[1:]), len(text)], strict=False):
        body = text[section.end() : end]
        may_be_cut = end == len(text) and not text.endswith("\n")
        if section[1]:
            _add_ring(dump, section[1], body, may_be_cut)
        else:
            _add_ib(dump, f"ib{int(section[2])}", int(section[3], 16), int(section[4]), body, may_be_cut)
    if stray := len(_RING_ROW.findall(head)):
        dump.warn("skipped-text", f"{counted(stray, 'row')} of a ring come before any ring's name, and are left out")
    if not sections:
        dump.warn("cut-short", "the devcoredump ends before its rings")
    return dump


def _number(pattern: str, text: str, base: int = 10) -> int | None:
    match = re.search(pattern, text)
    return int(match[1], base) if match else None


def _gpu(head: str) -> GpuHint | None:
    if core := re.search(r"HWIP: GC\[\d+\]\[\d+\]: v([1-9]\d?)\.(\d)\.(\d\d?)", head):
        version = ".".join(core.groups())
        if gpu := gpu_of_core(*map(int, core.groups())):
            return GpuHint(gpu, None if version in CHIP_OF_CORE else f"GC {version}, read as {gpu.generation!s}")
        return None
    if family := _number(r"SOC Family: (\d{1,4})", head):
        gpu = gpu_of_family(family, _number(r"SOC External Revision id: (\d{1,4})", head))
        return gpu and GpuHint(gpu)
    block = re.search(r"IP: gfx_v(\d\d?_\d(?:_\d)?)", head)
    return driven_by(block[1]) if block else None


def _hang_record(head: str, hint: GpuHint | None) -> HangRecord:
    record = HangRecord(sources=[Source.DEVCOREDUMP], gpu_words=hint and hint.words)
    if process := re.search(r"process_name:[ \t]*(.*?)[ \t]*(?:TG|P)ID:[ \t]*(\d{1,10})", head):
        record.process = Process(process[1], int(process[2]))
    if kernel := re.search(r"(?m)^[ \t]*kernel:[ \t]*(\S+)", head):
        record.kernel = kernel[1]
    if uptime := re.search(r"(?m)^[ \t]*time:[ \t]*(\d{1,10}\.\d+)", head):
        record.uptime = float(uptime[1])
    if ring := re.search(r"Ring Name:[ \t]*(\S+)", head):
        record.ring = ring[1]
    for name, version in re.findall(
        r"(?m)^[ \t]*(ME|PFP|MEC|MES|RLC|SMC|SDMA0) feature version:.{0,40}version: " + _HEX, head
    ):
        if int(version, 16):
            record.firmware[name] = hex(int(version, 16))
    address = _number(r"Faulty page starting at address:?\s*" + _HEX, head, 16)
    status = _number(r"Protection fault status register:\s*" + _HEX, head, 16)
    if address or status:
        hub = re.search(r"\[(gfxhub|mmhub)\w*\] Page fault", head)
        # The kernel calls every hub but the first "mmhub", and a chip with several XCCs has a gfxhub in each.
        is_known = hub and not (hub[1] == "mmhub" and hint and hint.gpu.chip.has_several_xccs)
        record.faults.append(
            Fault("the devcoredump", address or 0, status, hub[1] if hub and is_known else None, may_be_old=True)
        )
    record.shows_no_fault = (address, status) == (0, 0)  # The kernel prints this section even then.
    return record


def _add_ring(dump: Dump, name: str, body: str, may_be_cut: bool) -> None:
    if not rings.is_readable(name):
        rings.skip(dump, f"ring {name}", name)
        return
    mask = _number(r"RB mask:\s*(?:0x)?([0-9a-fA-F]{1,8})", body, 16)
    size = _number(r"Ring size in dwords:\s*(\d{1,9})", body) if mask is None else mask + 1
    rptr, wptr = (_number(rf"{pointer}:\s*{_HEX}", body, 16) for pointer in ("Rptr", "Wptr"))
    rptr, wptr = (pointer % size if size and pointer else pointer for pointer in (rptr, wptr))
    rows = {int(offset, 16) // 4: int(value, 16) for offset, value in _RING_ROW.findall(body)}
    if lost := len(_RING_ROW.findall(body)) - len(rows):
        dump.warn("skipped-text", f"{counted(lost, 'row')} of ring {name} repeat an offset; the last of each counts")
    if len(rows) != size:
        if may_be_cut and rows:
            rows.popitem()
        held = f"{len(rows)} of its {size or 'many'} dwords" if rows else "none of its contents"
        dump.warn("cut-short", f"of ring {name} the file holds {held}")
    if (stray := sum(bool(value) for value, _ in _IB_ROW.findall(body))) > may_be_cut:
        dump.warn(
            "skipped-text",
            f"{counted(stray, 'dword')} after ring {name} have no offset and no IB's heading, and are left out",
        )
    rings.add_ring(dump, name, rows, Ring(rptr, wptr, size or None))


def _add_ib(dump: Dump, name: str, address: int, size: int, body: str, may_be_cut: bool) -> None:
    ring = dump.hang.ring if dump.hang else None
    if ring and not rings.is_readable(ring):
        rings.skip(dump, f"{name}, of ring {ring},", ring)
        return
    parts: list[list[int]] = [[]]
    for value, cut in _IB_ROW.findall(body):
        if cut:
            parts.append([])
        else:
            parts[-1].append(int(value, 16))
    held = sum(map(len, parts))
    if stray := len(_RING_ROW.findall(body)):
        dump.warn(
            "skipped-text", f"{counted(stray, 'row')} of a ring follow {name} without a ring's name, and are left out"
        )
    if held < size:
        if may_be_cut and parts[-1]:
            parts[-1].pop()
        dump.warn("cut-short", f"of {name} at {address:#x} the file holds {sum(map(len, parts))} of its {size} dwords")
    queue = rings.queue_of_ring(ring) if ring else None
    if dump.hang:
        dump.hang.job_ibs.append(address)
    dump.buffers.append(DumpBuffer(name, dwords.pack(parts[0]), queue, address))
    # Rows have no offsets, so where those after a cut belong is not known.
    dump.buffers += [DumpBuffer(f"{name}.after_cut", dwords.pack(part), queue) for part in parts[1:] if part]
