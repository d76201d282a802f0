"""Registers as they were read after a hang: by the kernel, KFD, umr or RADV."""

import re

from pm4.hardware.gpus import find_gpu, known_gpu
from pm4.hardware.registers import registers_of
from pm4.stream.dump import Dump
from pm4.stream.hang_record import CHIP, HangRecord, Source
from pm4.support.memo import Memo

_VALUE = r"0x([0-9a-fA-F]{1,8})\b"
_DUMPED = re.compile(
    rf"(?m)^[ \t]*(?:(?:reg|mm)([A-Z]\w+)[ \t]+{_VALUE}"
    r"|(?:xcc:(\d{1,2}) )?(mec?)[ :](\d{1,2}), pipe[ :](\d{1,2}), queue[ :](\d{1,2})"
    r"|Instance( id)?:(\d{1,2})|(IP): )"
)
_UMR = re.compile(rf"(?m)^[ \t]*(?:(\w+)\.)?[a-z]\w+\.(?:reg|mm)([A-Z]\w+)[ \t]*=[=>][ \t]*{_VALUE}")
_RADV = re.compile(r"(?m)^[ \t]*((?:GRBM|SRBM|CP|SDMA\d)_\w*STAT\w*) <- (?:(?:\S+ \()?0x([0-9a-f]{1,8})|(\d{1,10})$)")
_KFD_QUEUE = re.compile(
    r"(?m)^[ \t]*(?:Inst (\d+),\s+)?(CP Pipe \d+, Queue \d+|HIQ on MEC.{0,30}|SDMA Engine \d+, RLC \d+)"
)
ROWS = r"[ \t]*[0-9a-fA-F]{8}:(?=(?:[ \t]+[0-9a-fA-F]{8}\b)+[ \t]*$)"
_KFD_ROW = re.compile(r"(?m)^[ \t]*([0-9a-fA-F]{8}):((?:[ \t]+[0-9a-fA-F]{8}\b)+)")
_FIRST_OF_QUEUE = {0xC914: "gfx9", 0xC824: "gfx10.3"}  # Where CP_MQD_BASE_ADDR lies; gfx10 to gfx12 agree.


def has_kfd_queues(text: str) -> bool:
    return bool(_KFD_QUEUE.search(text))


def _dumped(text: str, record: HangRecord) -> None:
    block = CHIP
    for row in _DUMPED.finditer(text):
        name, value, xcc, engine, *place, is_xcc, instance, _ = row.groups()
        if name is None:
            if engine:
                die = f"xcc {xcc} " if xcc else ""
                block = f"{die}{engine} {'.'.join(place)}"
            elif instance:
                block = f"{'xcc' if is_xcc else 'sdma'} {instance}"
            else:
                block = CHIP
        elif name.endswith("_HEADER_DUMP"):
            record.headers.setdefault(block, {}).setdefault(name.split("_")[1], []).append(int(value, 16))
        else:
            record.registers.setdefault(block, {}).setdefault(name, int(value, 16))


def _of_kfd(text: str, dump: Dump, record: HangRecord) -> None:
    queues = list(_KFD_QUEUE.finditer(text))
    rows = _KFD_ROW.findall(text)
    guess = next((_FIRST_OF_QUEUE[offset] for row in rows if (offset := int(row[0], 16)) in _FIRST_OF_QUEUE), "gfx10.3")
    table = registers_of(dump.gpu or find_gpu(guess))
    nodes = [(match.start(), match[1]) for match in re.finditer(r"Node (\d+), gpu_id", text)]
    name_at = Memo[int, str](lambda offset: table.any_at(offset).name)
    for queue, end in zip(queues, [*(queue.start() for queue in queues[1:]), len(text)], strict=True):
        node = next((number for start, number in reversed(nodes) if start < queue.start()), "?")
        instance = f", XCC {queue[1]}" if queue[1] not in (None, "0") else ""
        block = record.registers.setdefault(f"node {node}{instance}, {queue[2].removeprefix('CP ').lower()}", {})
        for offset, values in _KFD_ROW.findall(text, queue.end(), end):
            block |= {name_at[int(offset, 16) + 4 * i]: int(value, 16) for i, value in enumerate(values.split())}


def read(text: str, dump: Dump, record: HangRecord) -> None:
    _dumped(text, record)
    for chip, name, value in _UMR.findall(text) if "==" in text or "=>" in text else ():
        dump.gpu = dump.gpu or known_gpu(chip)
        record.registers.setdefault(CHIP, {})[name] = int(value, 16)
    for name, in_hex, decimal in _RADV.findall(text) if "Memory-mapped registers" in text else ():
        record.registers.setdefault(CHIP, {})[name] = int(in_hex, 16) if in_hex else int(decimal)
    if has_kfd_queues(text):
        _of_kfd(text, dump, record)
    if record.registers or record.headers:
        record.sources.append(Source.REGISTERS)
