"""The text of AMD's umr: the current form, which leaves some dwords out, and the old one, which does not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pm4.dumps import rings
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_target, find_gpu, gpu_of_core, known_gpu
from pm4.hardware.registers import RegisterTable, registers_of, space_of
from pm4.packets.sdma.engine import SDMA
from pm4.packets.type3 import header
from pm4.packets.type3.set_registers import SET_CONFIG_REG, SET_CONTEXT_REG, SET_SH_REG, SET_UCONFIG_REG
from pm4.stream.dump import Dump, DumpBuffer, Ring
from pm4.support import dwords, limits
from pm4.support.errors import LimitError
from pm4.support.text import counted

_NUMBER = r"(?:0x)?([0-9a-fA-F]{1,16})"
_ROW = rf"\[(0x[0-9a-fA-F]{{1,8}}|\d{{1,8}})@{_NUMBER}\s*\+\s*{_NUMBER}\s*\]\s*\[\s*0x([0-9a-fA-F]{{1,16}})\]"
_VIDEO_NAME = re.compile(r"\[(?:mm|reg)?(UVD|VCN|JPEG|VPE|RDECODE|RENCODE|RADEON_VCN)")
_LINE = re.compile(rf"(?m)^[ \t]*(?:{_ROW}(.*)|Decoding IB at.*?(?:\(type (\d{{1,3}})\))?[ \t]*$)")
_OLD_IB_ROW = re.compile(rf"IB\[(\d{{1,3}})@{_NUMBER}\s*\+\s*{_NUMBER}\s*\]\s*=\s*0x([0-9a-fA-F]{{8}})")
_OLD_RING_ROW = re.compile(
    r"(?m)^[ \t]*(\w+)\.([\w.]+)\.(?:(rptr|wptr|drv_wptr)\s*==\s*(\d{1,10})"
    r"|ring\[\s*(\d{1,9})\]\s*==\s*0x([0-9a-fA-F]{8}))"
)
_REGISTER_NAME = re.compile(r"\b\w+\.(?:reg|mm)(\w+)")
ROWS = rf"[ \t]*{_ROW}"
OLD_ROWS = rf".*{_OLD_IB_ROW.pattern}|{_OLD_RING_ROW.pattern.removeprefix('(?m)^')}"
_PM4_TYPE = "4"
_RING_BYTES = 1 << 20  # umr gives a ring's part the address of its offset, and no IB lies this low.
_SETTERS = {schema.opcode for schema in (SET_CONFIG_REG, SET_CONTEXT_REG, SET_SH_REG, SET_UCONFIG_REG)}


class _Section(NamedTuple):
    """The rows of one ring or IB in umr's output."""

    vmid: int
    address: int
    rows: dict[int, tuple[int, str]]  # By offset in dwords: the dword and umr's text for it.
    kind: str | None  # The type that its heading gives.
    queue: Queue | None = None  # Unless it is PM4.


def recognises(text: str) -> bool:
    return "@" in text and bool(re.search(f"(?m)^{ROWS}", text))


def recognises_old(text: str) -> bool:
    return ("IB[" in text and bool(_OLD_IB_ROW.search(text))) or (".ring[" in text and bool(_OLD_RING_ROW.search(text)))


def read(text: str) -> Dump:
    dump = Dump("umr", [], _gpu(text))
    table = registers_of(dump.gpu or find_gpu(DEFAULT_GPU))
    budget = limits.REBUILT_DWORDS
    for section in _sections(text, dump):
        is_ring = section.vmid == 0 and section.address < _RING_BYTES
        kind = "ring" if is_ring else "ib"
        name = f"{kind}{sum(buffer.name.startswith(kind) for buffer in dump.buffers[-1000:])}"
        first, last = min(section.rows), max(section.rows)
        value, words = section.rows[last]
        is_nop = not section.queue and "Opcode" in words and header.OPCODE.number(value) == header.NOP_OPCODE
        end = last + (header.claimed_dwords(value) if is_nop else 1)
        if section.queue is Queue.SDMA and "Opcode" in words and not value & 0xFFFF:
            end = last + SDMA.claimed_dwords([value], as_target(DEFAULT_GPU, Queue.SDMA))
        budget -= end - first - len(section.rows)
        if budget < 0:
            raise LimitError(f"umr's text lacks more than the limit of {limits.REBUILT_DWORDS:,} dwords")
        if section.queue:  # Of these umr leaves out only what a NOP skips.
            missing = [offset for offset in range(first, end) if offset not in section.rows]
            data = dwords.pack([section.rows.get(offset, (0,))[0] for offset in range(first, end)])
        else:
            data, missing = _rebuild(section, range(first, end), table, header.NOP_FILLER if is_ring else 0, dump)
        base = section.address // 4 if is_ring else 0
        buffer = DumpBuffer(
            name, data, section.queue, first=base + first, rebuilt=[base + offset for offset in missing]
        )
        if is_ring:
            buffer.ring = Ring(buffer.first, buffer.first + buffer.size, None)
        else:
            buffer.address, buffer.vmid = section.address + 4 * first, section.vmid
        dump.buffers.append(buffer)
    if count := sum(len(buffer.rebuilt) for buffer in dump.buffers):
        dump.note(
            "rebuilt",
            f"umr prints no row for {count:,} dwords: register indexes are rebuilt from"
            " the names, and NOP bodies are filled in",
        )
    return dump


def _gpu(text: str) -> Gpu | None:
    """umr names a register after its block's version: gfx1101 is 11.0.1, gfx10110 is 10.1.10."""
    match = re.search(r"\bgfx(1\d|[6-9])(\d)(\d{0,2})\.(?:reg|mm)", text)
    if match and (match[1], match[2]) in (("9", "4"), ("9", "5"), ("12", "1")):  # These differ from their generations.
        return gpu_of_core(int(match[1]), int(match[2]), int(match[3] or 0))
    return known_gpu(f"gfx{match[1]}.{match[2]}") if match else None


def _sections(text: str, dump: Dump) -> Iterator[_Section]:
    for section in _all_sections(text):
        titles = [words for _, words in section.rows.values() if "Opcode" in words]
        if video := next(filter(None, map(_VIDEO_NAME.search, titles)), None):
            rings.skip(dump, f"the {video[1]} buffer at {section.address:#x}", "video")
        elif any("[MES_" in title for title in titles):
            rings.skip(dump, f"the buffer at {section.address:#x}", "mes")
        elif any("[HSA_" in title for title in titles):
            yield section._replace(queue=Queue.AQL)
        elif any("[PKT" in title for title in titles) or section.kind in (None, _PM4_TYPE):
            yield section
        elif titles and SDMA.schema_of(
            section.rows[min(section.rows)][0], as_target(dump.gpu or DEFAULT_GPU, Queue.SDMA)
        ):
            yield section._replace(queue=Queue.SDMA)
        else:
            rings.skip(dump, f"umr's buffer of type {section.kind}", "")


def _all_sections(text: str) -> Iterator[_Section]:
    section, kind = None, None
    for line in _LINE.finditer(text):
        place = line[1] and (int(line[1], 16 if "x" in line[1] else 10), int(line[2], 16))
        if section and place != section[:2]:
            yield section
            section = None
        if not place:
            kind = line[6]
            continue
        section = section or _Section(place[0], place[1], {}, kind)
        _add_row(section.rows, int(line[3], 16), line[4], line[5])
    if section:
        yield section


def _add_row(rows: dict[int, tuple[int, str]], byte: int, digits: str, words: str) -> None:
    """An AQL packet has a row for each field, of two, four or eight bytes."""
    offset, value = byte // 4, int(digits, 16)
    if byte % 4:
        low, words = rows.get(offset, (0, words))
        rows[offset] = (low & 0xFFFF | value << 16) & dwords.DWORD_MASK, words
    else:
        rows.setdefault(offset, (value & dwords.DWORD_MASK, words))
        if len(digits) > 8:
            rows.setdefault(offset + 1, (value >> 32, ""))


def _rebuild(
    section: _Section, offsets: range, table: RegisterTable, filler: int, dump: Dump
) -> tuple[bytes, list[int]]:
    words, missing, unexplained = [], [], 0
    start, packet = 0, 0
    for offset in offsets:
        if row := section.rows.get(offset):
            if "Opcode" in row[1]:
                start, packet = offset, row[0]
            words.append(row[0])
            continue
        missing.append(offset)
        opcode, end = header.OPCODE.number(packet), start + header.claimed_dwords(packet)
        value = filler if opcode == header.NOP_OPCODE and offset < end else None
        if opcode in _SETTERS and offset == start + 1:
            value = _first_register(section, range(offset + 1, end), table)
        unexplained += value is None
        words.append(value or 0)
    if unexplained:
        dump.warn(
            "not-rebuilt",
            f"0 stands for {counted(unexplained, 'dword')} of the buffer at {section.address:#x} that cannot be"
            " rebuilt; umr leaves out a dispatch's initiator, for one",
        )
    return dwords.pack(words), missing


def _first_register(section: _Section, values: range, table: RegisterTable) -> int | None:
    for distance, offset in enumerate(values):
        if offset not in section.rows:
            break
        name = _REGISTER_NAME.search(section.rows[offset][1])
        register = table.find(as_mesa_names_it(name[1])) if name else None
        if register and (space := space_of(register.offset)) and register.offset - 4 * distance >= space.start:
            return (register.offset - space.start) // 4 - distance
    return None


def as_mesa_names_it(register: str) -> str:
    """umr follows the kernel's headers, which differ from Mesa's in two families of names on gfx10."""
    return register.removesuffix("_UMD").replace("_PREF_PRI_ACCUM_", "_USER_ACCUM_")


def read_old(text: str) -> Dump:
    dump = Dump("umr-old", [])
    pointers: dict[str, dict[str, int]] = {}
    contents: dict[str, dict[int, int]] = {}
    for chip, name, pointer, value, offset, dword in _OLD_RING_ROW.findall(text):
        dump.gpu = dump.gpu or known_gpu(chip)
        rows = contents.setdefault(name, {})
        if pointer:
            pointers.setdefault(name, {})[pointer] = int(value) & dwords.DWORD_MASK
        else:
            rows[int(offset)] = int(dword, 16)
    for name, rows in contents.items():
        if not rings.is_readable(name):
            rings.skip(dump, f"ring {name}", name)
            continue
        has_wrapped = 0 in rows and next(iter(rows)) != 0
        known = pointers.get(name, {})
        ring = Ring(known.get("rptr"), known.get("wptr"), max(rows) + 1 if has_wrapped else None, known.get("drv_wptr"))
        rings.add_ring(dump, name, rows, ring)
    ibs: dict[tuple[int, int], dict[int, int]] = {}
    for vmid, address, offset, dword in _OLD_IB_ROW.findall(text):
        ibs.setdefault((int(vmid), int(address, 16)), {})[int(offset, 16) // 4] = int(dword, 16)
    for number, ((vmid, address), rows) in enumerate(ibs.items()):
        for first, data in rings.stretches(rows):
            dump.buffers.append(DumpBuffer(f"ib{number}", data, None, address + 4 * first, vmid, first=first))
    return dump
