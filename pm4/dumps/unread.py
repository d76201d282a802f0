"""Accounting for lines that look as if they hold dwords, and that no reader has taken."""

import re

from pm4.stream.dump import Dump
from pm4.support.text import counted

_DWORD = r"(?:0[xX])?[0-9a-fA-F]{8}\b"
_HOLDS_DWORDS = (
    rf"\W{{0,8}}{_DWORD}[ \t,]*$"  # Alone on its line.
    rf"|[^;\n]{{0,300}}?(?<![\w.=@-])(?:{_DWORD}[ \t,]+{_DWORD}"  # Two in a row, but no instruction's encoding.
    r"|\d{9,10}, *\d|0x\w+, *0x"  # Of an array.
    r"|[0-9a-f]{8} +[A-Z][A-Z_0-9]+(?::| <-)|0x\w+[ ]?\t[ ]?0x\w+$|\[\w+@\w+ *\+ *\w+ *\]\s*\[)"  # A format's row.
)


def _warn_of_lines(dump: Dump, numbers: list[int], first: str) -> None:
    if numbers:
        more = (
            f", and so do {counted(len(numbers) - 1, 'more line')} up to line {numbers[-1]}" if len(numbers) > 1 else ""
        )
        message = f"line {numbers[0]} looks as if it holds dwords but is no row of this format{more}"
        message += f"; left out: {first.strip()[:60]!r}"
        dump.warn("skipped-text", message)


def account_for(dump: Dump, text: str, rows: str) -> None:
    """`rows` matches the start of each line that has been read."""
    numbers, first, line, at = [], "", 1, 0
    for found in re.finditer(rf"(?m)^(?!{rows})(?:{_HOLDS_DWORDS}).*", text):
        line, at = line + text.count("\n", at, found.start()), found.start()
        numbers.append(line)
        first = first or found[0]
    _warn_of_lines(dump, numbers, first)
