"""The text that amdgpu leaves in /sys/class/devcoredump after a hang. Any section may be missing or cut."""

import re

from pm4.dumps import rings
from pm4.hardware.families import gpu_of_family
from pm4.hardware.gpus import Gpu, gpu_of_core, known_gpu
from pm4.stream.dump import Dump, DumpBuffer, Ring
from pm4.stream.hang_record import Fault, HangRecord
from pm4.support import dwords
from pm4.support.text import counted

SOURCE = "the devcoredump"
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
    dump = Dump("devcoredump", [], _gpu(head), hang=_hang_record(head))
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


def _gpu(head: str) -> Gpu | None:
    if version := re.search(r"HWIP: GC\[\d+\]\[\d+\]: v([1-9]\d?)\.(\d)\.(\d\d?)", head):
        return gpu_of_core(*map(int, version.groups()))
    if family := _number(r"SOC Family: (\d{1,4})", head):
        return gpu_of_family(family, _number(r"SOC External Revision id: (\d{1,4})", head))
    version = re.search(r"IP: gfx_v(\d\d?)_(\d)", head)
    return known_gpu(f"gfx{version[1]}.{version[2]}") if version else None


def _hang_record(head: str) -> HangRecord:
    record = HangRecord(sources=["a devcoredump"])
    if process := re.search(r"process_name:[ \t]*(.*)", head):
        record.process = " ".join(process[1].split()) or None
    if kernel := re.search(r"(?m)^[ \t]*kernel:[ \t]*(\S+)", head):
        record.kernel = kernel[1]
    if ring := re.search(r"Ring Name:[ \t]*(\S+)", head):
        record.ring = ring[1]
    address = _number(r"Faulty page starting at address:?\s*" + _HEX, head, 16)
    status = _number(r"Protection fault status register:\s*" + _HEX, head, 16)
    if address or status:  # The kernel prints this section even when there was no fault.
        hub = re.search(r"\[(gfxhub|mmhub)\w*\] Page fault", head)
        record.faults.append(Fault(SOURCE, address or 0, status, hub[1] if hub else None))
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
