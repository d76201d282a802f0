"""umr's dumps of waves, in its present form and as its old table, and its listings of shaders."""

import re

from pm4.stream.dump import Dump
from pm4.stream.hang_record import CodeRow, HangRecord, Source, Wave

_WAVE = re.compile(r"(?m)^[ \t]*(se\d+\.s[ha]\d+\.(?:cu|wgp)\d+\.simd\d+\.wave\d+)")
_CODE = re.compile(r"(?m)^[ \t*]*pgm\[\w+@0x([0-9a-f]{1,16}) \+ 0x([0-9a-f]{1,8})\s*\] = 0x([0-9a-f]{8})(.*)")
_TABLE = re.compile(r"(?m)^[ \t]*(SE S[HA] .*PC_LO.*)\n((?:[ \t]*\d[0-9a-f \t]{20,}\n)+)")
ROWS = r".{0,40}(?:GPRS?\[|TTMP|pgm\[|\[ *\d+\.\. *\d+\] = \{|\[ *\d+\] = \{)|[ \t]*(?:\d+ ){5}[0-9a-f ]+$"


def _register(name: str, text: str) -> int | None:
    found = re.search(rf"(?i)\b(?:(?:ix)?SQ_)?(?:WAVE_)?{name}: ([0-9a-f]{{8}})", text)
    return int(found[1], 16) if found else None


def _waves(text: str) -> list[Wave]:
    _, *parts = _WAVE.split(text)
    waves = []
    for place, body in zip(parts[::2], parts[1::2], strict=True):
        low, high = _register("PC_LO", body), _register("PC_HI", body)
        start = re.search(r"found shader at: (\d{1,2})@0x([0-9a-f]{1,16})", body)
        if low is not None:
            pc, status = ((high or 0) & 0xFFFF) << 32 | low, _register("STATUS", body)
            waves.append(
                Wave(place, pc, status, int(start[2], 16), int(start[1])) if start else Wave(place, pc, status)
            )
    for titles, rows in _TABLE.findall(text):
        for row in (dict(zip(titles.split(), line.split(), strict=False)) for line in rows.splitlines()):
            if {"PC_HI", "PC_LO", "WAVE_STATUS"} <= row.keys():
                place = ".".join(f"{key.lower().rstrip('#')}{value}" for key, value in list(row.items())[:5])
                waves.append(
                    Wave(
                        place,
                        (int(row["PC_HI"], 16) & 0xFFFF) << 32 | int(row["PC_LO"], 16),
                        int(row["WAVE_STATUS"], 16),
                    )
                )
    return waves


def read(text: str, dump: Dump, record: HangRecord) -> None:
    if "PC_LO" in text or "pc_lo" in text:
        record.waves += _waves(text)
    for start, offset, dword, words in _CODE.findall(text) if "pgm[" in text else ():
        record.code.setdefault(int(start, 16), {})[int(offset, 16)] = CodeRow(int(dword, 16), words.strip())
    if record.waves or record.code:
        record.sources.append(Source.UMR_WAVES if record.waves else Source.UMR_SHADERS)
