"""Mesa's text: RADV's hang reports and `dumpibs`, and radeonsi's ddebug. Only the column of dwords is read."""

import re
from dataclasses import dataclass, field

from pm4.dumps import rings
from pm4.hardware.gpus import Gpu, known_gpu
from pm4.stream.dump import Dump, DumpBuffer
from pm4.stream.hang_record import HangRecord
from pm4.support import dwords, limits
from pm4.support.errors import LimitError
from pm4.support.text import counted

_LINE = re.compile(
    r"""(?mx)^[ \t]*(?:
          (?P<dword>[0-9a-f]{8})(?=[ \t]*$|[ \t]+(?![0-9a-f]{8}\b)\S)
      | Trace[ ]point[ ]ID:[ ](?P<reached>\d{1,9})\s+!*[ ]?This[ ]is[ ]the[ ]last
        | -{3,}[ ](?P<name>.{1,80}?)[ ](?P<edge>begin|end)
          (?:[ ]-[ ](?P<type>\w+)|[ ]\(dw[ ]=[ ](?P<dw>\d{1,9})\))?[ ]-{3}
        | (?P<label>Cmd\w+(?:[ ]->[ ]\w+)*):
    )"""
)
_CALL_DWORDS = 4
ROWS = r"[ \t]*[0-9a-f]{8}(?:[ \t]*$|[ \t]+(?![0-9a-f]{8}\b))"


@dataclass
class _Open:
    """A buffer whose closing banner has not come yet."""

    buffer: DumpBuffer
    is_readable: bool = True
    words: list[int] = field(default_factory=list)


def recognises(text: str) -> bool:
    if re.search(r"--- .{1,80} begin (?:- \w+|\(dw = \d+\)) ---", text):
        return True
    return bool(re.search(r"(?m)^[ \t]*c0[0-9a-f]{6} [A-Z][A-Z_0-9]+(?:\(.*\))?:", text))


def gpu_named_in(text: str) -> Gpu | None:
    match = re.search(r"(?m)(?<!\w)name = (\w+)|\(RADV (\w+)\)|\(radeonsi, (\w+)", text)
    return known_gpu(match[match.lastindex or 0]) if match else None


def read(text: str) -> Dump:
    dump = Dump("mesa", [], gpu_named_in(text))
    if trace_id := re.search(r"Trace ID: ([0-9a-fA-F]{1,8})", text):
        dump.hang = HangRecord(last_trace_point=int(trace_id[1], 16))
    elif "Trace point ID" in text:
        reached = re.findall(
            r"Trace point ID: (\d{1,9})\s+!* ?This (?:is the last trace point|trace point was reached)", text
        )
        dump.hang = HangRecord(last_trace_point=max(map(int, reached), default=0))
    has_banners = bool(re.search(r" begin (?:- \w+|\(dw = \d+\)) ---", text))
    opened: list[_Open] = []
    stack: list[_Open] = []
    outside = []
    for line in _LINE.finditer(text):
        if line["reached"]:
            if dump.hang and len(stack) > 1:  # Mesa judges a called buffer's trace points by the secondaries' counter.
                dump.hang.last_secondary_trace_point = int(line["reached"])
        elif line["edge"] == "begin":
            if line["name"] != "nested":
                stack.clear()
            stack.append(_begin(line, stack, len(opened), dump))
            opened.append(stack[-1])
        elif line["edge"]:
            del stack[-1 if line["name"] == "nested" else 0 :]
        elif stack or not has_banners:
            if not stack:
                stack.append(_Open(DumpBuffer(f"ib{len(opened)}", b"")))
                opened.append(stack[-1])
            top = stack[-1]
            if line["label"]:
                top.buffer.labels[top.buffer.first + len(top.words)] = line["label"]
            else:
                top.words.append(int(line["dword"], 16))
        elif line["dword"]:
            outside.append(line.start())
    if outside:
        first = text.count("\n", 0, outside[0]) + 1
        dump.warn(
            "skipped-text",
            f"{counted(len(outside), 'dword')} lie outside any IB's banners and are left out, the first on line "
            f"{first}",
        )
    if has_banners and stack:
        dump.warn("cut-short", f"the text ends inside {stack[0].buffer.name}, before its closing banner")
    if dump.hang:
        dump.hang.is_log_cut = has_banners and bool(stack)
    for section in opened:
        section.buffer.data = dwords.pack(section.words)
    dump.buffers = [section.buffer for section in opened if section.is_readable]
    return dump


def _begin(banner: re.Match[str], stack: list[_Open], number: int, dump: Dump) -> _Open:
    if len(stack) > limits.IB_DEPTH * limits.NESTING:
        raise LimitError(f"buffers nest deeper than the limit of {limits.IB_DEPTH * limits.NESTING}")
    if stack:
        caller = stack[-1]
        buffer = DumpBuffer(f"ib{number}", b"", caller.buffer.queue, submission=caller.buffer.submission)
        if len(caller.words) >= _CALL_DWORDS:
            buffer.address = caller.words[-3] | caller.words[-2] << 32
        return _Open(buffer, caller.is_readable)
    kind = (banner["type"] or banner["name"]).upper()
    is_readable = rings.is_readable(kind)
    if not is_readable:
        rings.skip(dump, f"{banner['name']} ({kind})", kind)
    first = int(banner["dw"] or 0)
    return _Open(DumpBuffer(f"ib{number}", b"", rings.queue_of_ring(kind), first=first, submission=number), is_readable)
