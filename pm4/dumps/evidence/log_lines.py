"""The lines of a log, each with its time, its boot and its device, in the order in which they were logged."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from pm4.stream.incidents import Moment

_LONGEST_LINE = 2000
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d(?:[.,]\d{1,9})?)"
_UPTIME = re.compile(r"\[ *(\d{1,9}\.\d{3,9})\]")
_DATES = (
    re.compile(rf"\d{{4}}-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_CLOCK}"),
    re.compile(rf"(?P<month>[^\W\d]{{3,5}})\.? +(?P<day>\d\d?) {_CLOCK}"),
    re.compile(rf"(?P<day>\d\d?)[./](?P<month>\d\d?)[./]\d\d(?:\d\d)?,? {_CLOCK}"),
)
_SINCE_LAST = re.compile(r"\[ *\+ *(\d{1,6}\.\d{6})\]")  # Of dmesg -H, which gives a minute and then steps.
_MINUTE = re.compile(r"\[(?P<month>[A-Z][a-z]{2}) ?(?P<day>\d\d?) (?P<hour>\d\d):(?P<minute>\d\d)(?P<second>)\]")
_DEVICE = re.compile(r"\b(?:amdgpu|radeon) ([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d):|\b(drmn\d+):")
_PREFIXES = re.compile(
    r"(?:\s*(?:\[ *[+\d][\d. ]*\]|\[ *[TC]\d+\]|amdgpu:|kfd kfd:|\[drm\]|\w+ [0-9a-f:.]{12}:|drmn\d+:))*\s*"
)
_NEW_BOOT = re.compile(r"-- (?:Boot \w+|Reboot) --|Linux version \d")
# Lines of which the second directly follows the first in a log that runs forwards.
_IN_ORDER = (
    ("timeout, ", " pid "),
    ("page fault (", " pid "),
    (" pid ", "in page starting"),
    ("in page starting", "FAULT_STATUS"),
    ("FAULT_STATUS", "client ID"),
    ("reset begin", "reset succeeded"),
    ("ring reset", "reset succeeded"),
)


# A web form may join a log's lines with spaces.
_RUN_ON = re.compile(
    r" (?<=\S )(?<!kernel: )(?<!> )(?=[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S+ kernel: |\[ *\d+\.\d{6}\] (?:amdgpu|\[drm))"
)


class LogLine(NamedTuple):
    """`text` is what follows the time, the host and the device."""

    number: int
    text: str
    moment: Moment | None
    device: str | None
    boot: int = 0
    is_of_driver: bool = False


def _seconds_of_date(found: re.Match[str]) -> float | None:
    """The year is left out, since most logs lack it. A month in another language counts as January."""
    name = found["month"].title()[:3]
    month = int(name) if name.isdigit() else _MONTHS.index(name) + 1 if name in _MONTHS else 1
    try:
        moment = datetime(2000, month, int(found["day"]), int(found["hour"]), int(found["minute"]))
    except ValueError:
        return None
    return (moment - datetime(2000, 1, 1)).total_seconds() + float(found["second"].replace(",", ".") or 0)


def _moment(head: str, last: Moment | None) -> tuple[Moment | None, int]:
    """The time at the start of a line, and where it ends."""
    if uptime := _UPTIME.search(head):
        return Moment(float(uptime[1]), f"{float(uptime[1]):.0f} s", True), uptime.end()
    for pattern in (*_DATES, _MINUTE):
        if (date := pattern.search(head)) and (seconds := _seconds_of_date(date)) is not None:
            return Moment(seconds, re.sub(r"[.,]\d+$", "", date[0].strip("[]")), False), date.end()
    if (step := _SINCE_LAST.search(head)) and last:
        return last._replace(seconds=last.seconds + float(step[1])), step.end()
    return None, 0


def _parsed(number: int, line: str, last: Moment | None) -> LogLine:
    moment, end = _moment(line[:80], last)
    device, tag = _DEVICE.search(line), re.search(r"\b(?:kernel|vmunix): ", line[:120])
    rest = line[max(end, tag.end() if tag else 0) :].lstrip("] >")
    prefixes = _PREFIXES.match(rest)
    is_of_driver = bool(device or "[amdgpu]" in line or "amdgpu: " in line or "kfd kfd: " in line)
    return LogLine(
        number,
        rest[prefixes.end() if prefixes else 0 :].rstrip(),
        moment,
        device and (device[1] or device[2]),
        0,
        is_of_driver,
    )


def _runs_backwards(lines: list[LogLine]) -> bool:
    """`journalctl -r` prints the newest line first. Within one second, only the order of a message's lines tells."""
    forwards = backwards = 0
    for one, other in pairwise(lines):
        if one.moment and other.moment and one.moment.is_uptime == other.moment.is_uptime:
            forwards += one.moment.seconds < other.moment.seconds
            backwards += one.moment.seconds > other.moment.seconds
        if one.moment == other.moment:
            forwards += any(first in one.text and second in other.text for first, second in _IN_ORDER)
            backwards += any(first in other.text and second in one.text for first, second in _IN_ORDER)
    return backwards > forwards


def _with_boots(lines: list[LogLine]) -> Iterator[LogLine]:
    boot, uptime = 0, 0.0
    for line in lines:
        now = line.moment.seconds if line.moment and line.moment.is_uptime else uptime
        if _NEW_BOOT.match(line.text) or now < uptime - 30:  # Lines of different CPUs may be a little out of order.
            boot += 1
        uptime = now
        yield line._replace(boot=boot)


def log_lines(text: str, signs: re.Pattern[str]) -> list[LogLine]:
    """The lines that hold one of the signs. A journal is mostly about other things, and those lines cost little."""
    text = _RUN_ON.sub("\n", text)
    lines: list[LogLine] = []
    number, counted_to, last = 1, 0, None
    while found := signs.search(text, counted_to):
        start, end = text.rfind("\n", counted_to, found.start()) + 1, text.find("\n", found.end())
        start, end = max(start, counted_to), len(text) if end < 0 else end
        number += text.count("\n", counted_to, start)
        lines.append(_parsed(number, text[start : min(end, start + _LONGEST_LINE)], last))
        counted_to, last = end, lines[-1].moment or last
    return list(_with_boots(lines[::-1] if _runs_backwards(lines) else lines))
