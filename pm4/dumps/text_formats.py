"""Text: which format it is in, and what else it tells about a hang."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from pm4.dumps import devcoredump, evidence, mesa, run_list, umr
from pm4.dumps.binary import packet_share
from pm4.dumps.capture import lines
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.capture.reader import read_capture
from pm4.dumps.hang_report import add_about
from pm4.dumps.pasted import reader as pasted
from pm4.dumps.prefixes import without_prefix
from pm4.dumps.unread import account_for
from pm4.stream.dump import EVIDENCE, Dump
from pm4.stream.hang_record import HangRecord, Source
from pm4.stream.incidents import Role
from pm4.support import text
from pm4.support.errors import InputError


class _Format(NamedTuple):
    """A text format: how to recognise it, and how to read it."""

    recognises: Callable[[str], bool]
    read: Callable[[str], Dump]
    rows: str


_FORMATS = (
    _Format(devcoredump.recognises, devcoredump.read, devcoredump.ROWS),
    _Format(mesa.recognises, mesa.read, mesa.ROWS),
    _Format(umr.recognises, umr.read, umr.ROWS),
    _Format(umr.recognises_old, umr.read_old, umr.OLD_ROWS),
    _Format(run_list.recognises, run_list.read, run_list.ROWS),
)


def _is_trace(content: str) -> bool:
    return bool(re.search(r'"(?:pm4-trace|commandBuffers|gfxrecon-version|vkFunc)"', content))


def _is_listing(content: str) -> bool:
    return bool(re.search(r"(?m)^\.(?:version|gpu) ", content))


_HANG_REPORT = "RADV GPU hang report"  # For VK_EXT_device_fault, RADV puts all the logs of its folder into one text.
_KERNEL_LOG = r"amdgpu|\[drm|(?m:^\[ *\d+\.\d{6}\])| kernel: "


def _only_unknown(record: HangRecord) -> bool:
    return all(event.role is Role.UNKNOWN for incident in record.incidents for event in incident.events)


def _as_pasted(content: str, logged: str, name: str, spelling: str | None) -> Dump | None:
    """Any log has some numbers. They are an IB only if they read as packets, or the user says how they are spelt."""
    dump = pasted.read(content, name, spelling)
    if (
        dump
        and not spelling
        and re.search(_KERNEL_LOG, logged)
        and not any(packet_share(buffer.data) > 0.25 for buffer in dump.buffers)
    ):
        return None
    return dump


def read(content: str, name: str, spelling: str | None = None) -> Dump | None:
    """None if it holds neither dwords nor evidence."""
    if (
        lines.recognises(content)
        and content.startswith("{")
        and '\n{"kind"' in content
        and content.isascii()
        and "\x1b" not in content
    ):
        return read_capture(CaptureLines.of_text(content, name))  # As pm4 wrote it, and perhaps very long.
    logged = text.without_colours(text.with_plain_spaces(content))
    content = text.strip_log_noise(logged)
    content = content if (bare := without_prefix(content)) == content else text.strip_log_noise(bare)
    if lines.recognises(content):
        return read_capture(CaptureLines.of_text(content, name))
    if known := next((text_format for text_format in _FORMATS if text_format.recognises(content)), None):
        dump = known.read(content)
        evidence.add_evidence(dump, content, logged)
        if _HANG_REPORT in content:
            add_about(dump, content)
        account_for(dump, content, f"{known.rows}|{evidence.rows_in(content)}")
        return dump
    if _is_trace(content) or _is_listing(content):
        return None
    dump = Dump(EVIDENCE, [])
    if not evidence.add_evidence(dump, content, logged):
        return _as_pasted(content, logged, name, spelling)
    if not dump.buffers and dump.hang and dump.hang.sources == [Source.KERNEL_LOG] and _only_unknown(dump.hang):
        # Dwords may have been pasted from a log that also has some error.
        with suppress(InputError):
            dump = _as_pasted(content, logged, name, spelling) or dump
        if dump.buffers:
            return dump
    account_for(dump, content, evidence.rows_in(content))
    return dump


def what_it_is(content: str) -> str:
    """For text that `read` does not take."""
    if _is_trace(content):
        return "is a trace, not a dump; `pm4 lower` reads it"
    if _is_listing(content):
        return "is a listing, not a dump; `pm4 encode` turns it into one"
    if re.search(_KERNEL_LOG, content):
        return "looks like a kernel log, but has no timeout, fault or reset of amdgpu's in it, and no dwords"
    return "is text in which pm4 finds no dwords, and no row of a format that it knows"
