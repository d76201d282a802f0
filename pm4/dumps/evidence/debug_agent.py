"""The waves that ROCm's debug agent (librocm-debug-agent) prints when a queue fails."""

import re

from pm4.stream.dump import Dump
from pm4.stream.hang_record import HangRecord, Source, Wave

_WAVE = re.compile(r"(?m)^[ \t]*(wave_\d+): pc=0x([0-9a-f]{1,16})(.*)")
# Before ROCm 3.6 it gave one line for all the waves at one place.
_OLD_WAVES = re.compile(r"(\d{1,6}) wavefront\(s\) found in (.{0,40}?) ?@PC: 0x([0-9A-Fa-f]{1,16})")
_FUNCTION = re.compile(r"Disassembly for function (.+):|Function:\s+(\S.*)")
_INSTRUCTION = re.compile(r"(?m)^[ \t]*=> 0x([0-9a-f]{1,16}) <\+(\d{1,9})>:[ \t]+(\S.*)")
ROWS = r"[ \t]*(?:\[ ?\d+\] [0-9a-f]{8}|\w+: +(?:0x)?[0-9a-fA-F]{8}|0x[0-9a-fA-F]{4,16}:|Lane +\d+|[ a-z]\w*\d+: )"
_MOST_WAVES = 10_000


def recognises(text: str) -> bool:
    return bool(": pc=0x" in text and _WAVE.search(text)) or "wavefront(s) found in" in text


def read(text: str, dump: Dump, record: HangRecord) -> None:
    if not recognises(text):
        return
    _, *parts = _WAVE.split(text)
    for place, pc, state, body in zip(*(parts[i::4] for i in range(4)), strict=True):
        reason, function, here = re.search(r"reason: (\w+)", state), _FUNCTION.search(body), _INSTRUCTION.search(body)
        name = re.search(r"kernel_code_entry=0x\w+ <(.+?)>,? ", state + " ") or function
        start = int(here[1], 16) - int(here[2]) if here else None
        record.waves.append(
            Wave(
                place,
                int(pc, 16),
                None,
                start,
                None,
                reason and reason[1],
                name and (name[1] or name[2]),
                here and here[3].strip(),
            )
        )
    function = _FUNCTION.search(text)
    for count, state, pc in _OLD_WAVES.findall(text):
        wave = Wave(
            "a wave", int(pc, 16), None, stop_reason=state or None, function=function and (function[1] or function[2])
        )
        record.waves += [wave] * min(int(count), _MOST_WAVES)
    stopped = [wave for wave in record.waves if wave.stop_reason] or record.waves
    record.shader_names += dict.fromkeys(wave.function for wave in stopped if wave.function)
    record.sources.append(Source.DEBUG_AGENT)
